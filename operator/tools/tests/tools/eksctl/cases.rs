//! Whole files, as people save them.

use std::fs;

use drover_crds::{GroupType, NodeGroup};
use drover_tools::document::Source;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{HEADER, assert_said, convert, convert_source, said};
use crate::document::{saved, source};
use crate::support::seeded;

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/data/eksctl");

fn text_of(name: &str) -> String {
    fs::read_to_string(format!("{CASES}/{name}")).unwrap()
}

fn expected() -> serde_json::Map<String, Value> {
    let mut all: Value = serde_json::from_str(&text_of("expected.json")).unwrap();
    serde_json::from_value(all["files"].take()).unwrap()
}

/// In the terms of expected.json.
fn described(NodeGroup { spec, .. }: &NodeGroup) -> Value {
    let mut labels = spec.labels.clone();
    assert!(labels.remove("alpha.eksctl.io/cluster-name").is_some());
    labels.remove("node-lifecycle");
    json!({
        "name": labels.remove("alpha.eksctl.io/nodegroup-name"),
        "managed": spec.type_ == GroupType::Managed,
        "sizes": {"min": spec.min_size, "max": spec.max_size, "desired": spec.desired_capacity},
        "instance_types": Some(spec.named_instance_types()).filter(|types| !types.is_empty()),
        "spot": spec.purchase.spot,
        "ami_family": spec.ami_family,
        "labels": labels,
        "taints": spec.taints,
        "instance_role_arn": spec.role_arn(),
        "instance_profile_arn": spec.profile_arn(),
    })
}

#[test]
fn each_file_means_what_it_means_to_eksctl() {
    for (name, expected) in expected() {
        let conversion = convert_source(source(&text_of(&name)));
        assert_eq!((conversion.errors(), conversion.losses), (0, 0), "{name}: {}", said(&conversion));
        let list = |value: &Value| value.as_array().cloned().unwrap_or_default();

        let (cluster, resources) = (&expected["cluster"], conversion.resources);
        assert_eq!(
            json!([resources.clusters[0].eks_name(), resources.clusters[0].spec.region]),
            json!([cluster["name"], cluster["region"]])
        );
        assert_eq!(json!(resources.groups[0].spec.version), cluster["version"], "{name}");

        let mut groups = [list(&expected["nodegroups"]), list(&expected["ignored_by_eksctl"]["nodegroups"])].concat();
        for group in &mut groups {
            group.as_object_mut().unwrap().remove("sizes_written");
        }
        assert_eq!(resources.groups.iter().map(described).collect::<Vec<_>>(), groups, "{name}");

        let mappings = list(&expected["mappings"]);
        let arns: Vec<_> =
            mappings.iter().map(|it| it["arn"].clone()).chain(list(&expected["access_entries"])).collect();
        assert_eq!(resources.mappings.iter().map(|it| json!(it.spec.arn)).collect::<Vec<_>>(), arns, "{name}");
        for (mapping, expected) in resources.mappings.iter().zip(mappings) {
            assert_eq!(
                json!([mapping.spec.username, mapping.spec.groups]),
                json!([expected["username"], expected["groups"]])
            );
        }
    }
}

#[test]
fn what_is_not_carried_over_as_it_stands_is_named() {
    let report =
        expected().into_iter().map(|(name, _)| format!("{name}\n{}\n", said(&convert_source(source(&text_of(&name))))));
    insta::assert_snapshot!(report.collect::<String>());
}

#[test]
fn the_manifests_read_as_a_person_would_write_them() {
    insta::assert_snapshot!(convert_source(source(&text_of("13-api-mode-miscased-key.yaml"))).resources.to_yaml());
}

#[test]
fn a_file_converts_alike_however_it_was_saved() {
    for name in ["05-anchors-override.yaml", "06-unquoted-version.yaml", "08-multi-document.yaml"] {
        let clean = convert_source(source(&text_of(name))).resources;
        for (form, bytes) in saved::forms(&text_of(name)) {
            assert_eq!(convert_source(Source::decode(form, &bytes).unwrap()).resources, clean, "{name} with {form}");
        }
    }
}

#[test]
fn configs_share_a_cluster_only_if_it_is_the_same_one() {
    let config = |metadata: &str, group: &str| {
        format!("---\n{}nodeGroups: [{{name: {group}}}]\n", HEADER.replace("dev, region: eu-west-1", metadata))
    };
    let (ireland, ohio) = ("Dev_1, region: eu-west-1", "Dev_1, region: us-east-2");
    let text = [config(ireland, "a"), config(ireland, "b"), config(ohio, "a")].concat();
    let resources = convert_source(source(&text)).resources;
    let clusters = resources.clusters.iter().map(|it| json!([it.metadata.name, it.spec.name]));
    assert_eq!(clusters.collect::<Value>(), json!([["dev-1", "Dev_1"], ["us-east-2-dev-1", "Dev_1"]]));
    let groups = resources.groups.iter().map(|it| json!([it.metadata.name, it.spec.cluster]));
    assert_eq!(
        groups.collect::<Value>(),
        json!([["a", "dev-1"], ["b", "dev-1"], ["us-east-2-dev-1-a", "us-east-2-dev-1"]])
    );
}

#[test]
fn a_misplaced_or_misspelled_section_is_a_loss_and_a_cluster_section_is_not() {
    assert_said(
        &convert("nodeGroup: [{name: a}]"),
        1,
        "nodeGroup: not carried over, since Drover has no such field; did you mean nodeGroups?",
    );
    assert_said(
        &convert("nodeGroups:\n- name: a\ninstanceType: t3.small"),
        1,
        "Warning 6: instanceType: not carried over",
    );
    assert_said(&convert("somethingNew: true"), 0, "somethingNew: not carried over");
    assert_said(&convert("vpc: {cidr: 10.0.0.0/16}\naddons: [{name: '${X}'}]"), 0, "the cluster itself: vpc, addons");
}

#[test]
fn a_file_whose_meaning_is_unknown_is_refused_with_the_line() {
    let changed = |from: &str, to: &str| convert_source(source(&HEADER.replace(from, to)));
    for (conversion, words) in [
        (changed("dev", "'${CLUSTER}'"), "Error 3: metadata.name: ${CLUSTER} is an unrendered template"),
        (changed(", region: eu-west-1", ""), "Error 3: metadata: has no region"),
        (changed("region", "regoin"), "did you mean region?"),
        (changed("eu-west-1", "Ireland"), "Error 3: metadata.region: must be an AWS region"),
        (changed("kind: ClusterConfig\n", ""), "Error 1: this needs"),
        (convert("nodeGroups:\n  name: a"), "Error 4: nodeGroups: must be a list"),
        (convert("nodeGroups:\n- minSize: 1"), "Error 5: nodeGroups[0]: has no name"),
        (convert("nodeGroups: [{name: a}]\nmanagedNodeGroups: [{name: a}]"), "already has a node group a"),
        (
            convert("nodeGroups:\n- name: a\n  minSize: 1\n  minsize: 2"),
            "Error 7: nodeGroups[0].minsize: minSize is also set on line 6",
        ),
        (
            convert("nodeGroups:\n- name: a\n  minSize: $MIN_SIZE"),
            "Error 6: nodeGroups[0].minSize: $MIN_SIZE is an unrendered",
        ),
        (
            convert("nodeGroups:\n- name: a\n  tags: {env: '{{ env }}'}"),
            "Error 6: nodeGroups[0].tags.env: {{ env }} is an unrendered",
        ),
        (convert("nodeGroups:\n- name: a\n  volumeSize: 0100"), "write either 64 or 100"),
    ] {
        assert!(conversion.errors() == 1 && said(&conversion).contains(words), "{words}: {}", said(&conversion));
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_damaged_file_gives_valid_manifests_or_says_why_not(
        bytes in saved::damaged(expected().keys().map(|name| text_of(name)).collect())
    ) {
        let conversion = convert_source(Source::decode("file.yaml", &bytes).unwrap());
        prop_assert!(!conversion.resources.clusters.is_empty() || !conversion.diagnostics.is_empty());
    }
}
