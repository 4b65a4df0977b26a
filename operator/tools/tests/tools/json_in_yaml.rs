//! Wherever Drover writes other people's keys into YAML, they read back: however long, and whatever is in them.

use drover_core::access::{Section, SectionName};
use drover_core::json_in_yaml::compact;
use drover_tools::document::Manifests;
use drover_tools::eksctl::Resources;
use drover_tools::preview::Template;
use serde_json::{Value, json};

use crate::document::source;

/// Keys on both sides of YAML's limit, which an escape reaches with fewer characters.
fn documents() -> impl Iterator<Item = Value> {
    let scraps = ["a", "é", "😀", "\u{2028}", "\u{ffff}", "\"", "\\", "\":"];
    let lengths = [1, 99, 103, 166, 171, 512, 998, 999, 1023, 3000];
    let keys = scraps.into_iter().flat_map(move |scrap| lengths.map(|length| scrap.repeat(length)));
    keys.map(|key| json!({&key: [&key, {&key: &key}], "last": 1}))
}

fn assert_both_readers_find(expected: &Value, text: &str) {
    assert_eq!(source(text).documents().unwrap()[0].to_json(), *expected, "{text}");
    let as_go_reads = Section::read(SectionName::Roles, Some(&format!("[{{rolearn: a, note: {text}}}]")));
    assert_eq!(as_go_reads.values().map(|item| &item["note"]).collect::<Vec<_>>(), [expected], "{text}");
}

#[test]
fn compact_json_means_the_same_to_yaml() {
    for document in documents() {
        assert_both_readers_find(&document, &compact(&document));
    }
}

#[test]
fn only_what_yaml_would_misread_is_changed() {
    let long = "a".repeat(2000);
    assert_eq!(compact(&json!({"a": ["é", long]})), format!(r#"{{"a":["\U000000E9","{long}"]}}"#));
    assert_eq!(compact(&json!({&long: 1})), format!(r#"{{? "{long}":1}}"#));
}

#[test]
fn a_rendered_template_is_json_that_yaml_reads_alike() {
    let (namespace, name, stack_name) = Default::default();
    let template = Template { namespace, name, stack_name, template: json!({"é\u{2028}": "a\u{85} \u{a0}\u{ffff}"}) };
    assert_both_readers_find(&template.template, &template.text());
    assert_eq!(serde_json::from_str::<Value>(&template.text()).unwrap(), template.template);
}

#[test]
fn a_printed_manifest_keeps_its_keys() {
    // The longest are past the field's limit.
    for document in documents().filter(|document| document.to_string().len() < 32 * 1024) {
        let group = json!({
            "apiVersion": "eks.drover.dev/v1alpha1",
            "kind": "NodeGroup",
            "metadata": {"name": "workers", "namespace": "platform"},
            "spec": {"cluster": "dev", "type": "SelfManaged", "kubeletExtraConfig": document},
        });
        let resources = Resources { groups: vec![serde_json::from_value(group).unwrap()], ..Resources::default() };
        let manifests = Manifests::read(&[source(&resources.to_yaml())], "platform");
        assert_eq!(manifests.diagnostics, []);
        assert_eq!(manifests.groups[0].resource, resources.groups[0]);
    }
}

#[test]
fn aws_auth_that_is_written_afresh_keeps_the_keys_of_others() {
    for mut entry in documents() {
        entry["rolearn"] = "theirs".into();
        let text = compact(&json!([{"rolearn": "ours"}, entry]));
        let mut section = Section::read(SectionName::Roles, Some(&text));
        section.remove(0);
        let after = Section::read(SectionName::Roles, Some(&section.render().unwrap()));
        assert_eq!(after.values().collect::<Vec<_>>(), [&entry]);
    }
}
