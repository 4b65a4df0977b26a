//! What is sent to CloudFormation, and what is read back.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use drover_core::cluster::Cluster;
use drover_core::report::Report;
use drover_core::stack::template::{self, Deployed, Particulars};
use drover_core::stack::{Image, Record, Resolved, Settings};
use drover_crds::{NodeGroupSpec, Reason};
use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::support::{arn, assert_stalled, cluster, group_id, merged, spec};

const USER_DATA: &str = "/Resources/LaunchTemplate/Properties/LaunchTemplateData/UserData";
const RECORD: &str = "/Resources/NodeGroup/Metadata/Drover/Record";

fn typical(patch: Value) -> NodeGroupSpec {
    let fields = json!({
        "instanceType": "m6i.large",
        "minSize": 1,
        "maxSize": 5,
        "desiredCapacity": 2,
        "labels": {"team": "a", "empty": "", "node-role.kubernetes.io/db": ""},
        "taints": [{"key": "dedicated", "value": "batch", "effect": "NoSchedule"}, {"key": "new", "effect": "NoExecute"}],
    });
    spec(merged(fields, patch))
}

fn record(spec: &NodeGroupSpec) -> Record {
    let image = Image {
        id: "ami-1".into(),
        ami_type: "AL2023_x86_64_STANDARD".into(),
        kubernetes_version: "1.34".into(),
        release_version: "1.34.1-20260101".into(),
    };
    let profile = spec.profile_arn().map(|profile| profile.parse().unwrap());
    let (role, subnets) = (arn("role/eks/nodes"), vec!["subnet-a".into()]);
    let (has_gpus, security_groups, pod_addresses) = Default::default();
    Record::new(spec, Resolved { role, profile, image, subnets, has_gpus, security_groups, pod_addresses })
}

fn render(spec: &NodeGroupSpec) -> Result<String, Report> {
    let mut instance_types = spec.named_instance_types();
    instance_types.resize(1, "m5.large".into());
    let particulars = &Particulars { instance_types, ..Particulars::default() };
    template::Revision { cluster: &cluster(), id: &group_id(), spec, record: &record(spec), particulars }.render()
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn pretty(text: Result<String, Report>) -> String {
    format!("{:#}", parse(&text.unwrap()))
}

fn user_data(text: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(parse(text).pointer(USER_DATA).unwrap().as_str().unwrap()).unwrap())
        .unwrap()
}

#[test]
fn a_role_trusts_ec2_and_has_the_node_policies_of_its_partition() {
    assert_snapshot!("role", pretty(template::role(&cluster(), &group_id(), &spec(json!({})))));
    let china = Cluster { arn: "arn:aws-cn:eks:cn-north-1:111122223333:cluster/dev".into(), ..cluster() };
    assert_snapshot!("role_in_china", pretty(template::role(&china, &group_id(), &spec(json!({})))));
}

#[test]
fn a_self_managed_revision_makes_a_profile_unless_it_is_given_one() {
    assert_snapshot!("self_managed", pretty(render(&typical(json!({})))));
    let supplied = spec(json!({"iam": {"instanceProfileARN": arn("instance-profile/nodes")}}));
    assert_snapshot!("self_managed_with_profile", pretty(render(&supplied)));
}

#[test]
fn a_managed_revision_gives_eks_the_full_role_and_only_the_labels_that_it_takes() {
    assert_snapshot!("managed", pretty(render(&typical(json!({"type": "Managed"})))));
}

#[test]
fn user_data_has_the_cluster_the_taints_and_only_the_labels_that_a_kubelet_may_set() {
    assert_snapshot!("user_data", user_data(&render(&typical(json!({}))).unwrap()));
}

#[test]
fn a_version_1_record_opens_and_is_written_back_unchanged() {
    const VERSION_1: &str = concat!(
        r#"{"constantTaints":[{"effect":"NoSchedule","key":"a","value":"b"}],"formerLabels":["old"],"#,
        r#""formerTaints":[{"effect":"NoExecute","key":"old"}],"resolved":{"image":{"amiType":"AL2023_ARM_64_STANDARD","#,
        r#""id":"ami-1","kubernetesVersion":"1.34","releaseVersion":"1.34.1-20260101"},"#,
        r#""profile":"arn:aws:iam::111122223333:instance-profile/p","role":"arn:aws:iam::111122223333:role/eks/nodes","#,
        r#""subnets":["subnet-a"]},"settings":{"desiredCapacity":2,"labels":{"team":"a"},"maxSize":5,"minSize":1,"#,
        r#""taints":[{"effect":"NoSchedule","key":"a","value":"b"}]},"shape":{"instanceType":"m7g.large"},"#,
        r#""type":"SelfManaged"}"#,
    );
    let template = json!({"Resources": {
        "LaunchTemplate": {"Properties": {"LaunchTemplateData": {}}},
        "NodeGroup": {"Properties": {}, "Metadata": {"Drover": {"Version": "1", "Record": VERSION_1}}},
    }});
    let deployed = Deployed::read(&template.to_string()).unwrap();
    assert_eq!(deployed.record.shape, record(&spec(json!({"instanceType": "m7g.large"}))).shape);
    let patched = deployed.patched(&group_id(), &deployed.record).unwrap();
    assert_eq!(parse(&patched).pointer(RECORD).unwrap(), VERSION_1);
}

#[test]
fn a_template_that_someone_else_has_rewritten_is_not_read() {
    assert_eq!(Deployed::read("Resources: {}"), Err("its template is not JSON".into()));
    assert_eq!(Deployed::read("[]"), Err("its template has no record".into()));
    let stored = |patch: Value| json!({"NodeGroup": {"Metadata": {"Drover": patch}}});
    for (resources, why) in [
        (stored(json!(null)), "no record"),
        (stored(json!({"Record": null})), "no record"),
        (stored(json!({"Record": "{}"})), "missing field"),
        (stored(json!({"Version": "3"})), "from a newer Drover"),
        (json!({"LaunchTemplate": null}), "rewritten"),
        (json!({"NodeGroup": {"Properties": {"ScalingConfig": {}}}}), "rewritten"),
    ] {
        let template = merged(parse(&render(&typical(json!({}))).unwrap()), json!({"Resources": resources}));
        let error = Deployed::read(&template.to_string()).unwrap_err();
        assert!(error.contains(why), "{error}");
    }
}

/// The JSON pointers at which two values differ.
fn differences(old: &Value, new: &Value, path: &str) -> Vec<String> {
    match (old.as_object(), new.as_object()) {
        (Some(old_fields), Some(new_fields)) => {
            let names: BTreeSet<_> = old_fields.keys().chain(new_fields.keys()).collect();
            names.into_iter().flat_map(|name| differences(&old[name], &new[name], &format!("{path}/{name}"))).collect()
        }
        _ if old == new => Vec::new(),
        _ => vec![path.into()],
    }
}

/// What changes in a template, which an older Drover rendered differently, when every setting does.
fn changed_by_patching(type_: &str) -> Vec<String> {
    let older =
        json!({"Resources": {"LaunchTemplate": {"Properties": {"LaunchTemplateData": {"MetadataOptions": null}}}}});
    let old = merged(parse(&render(&typical(json!({"type": type_}))).unwrap()), older);
    let deployed = Deployed::read(&old.to_string()).unwrap();
    let edit = json!({"type": type_, "minSize": 2, "maxSize": 9, "labels": {"team": "b"}, "taints": []});
    let record = deployed.record.with_settings(Settings::of(&typical(edit)));
    let new = deployed.patched(&group_id(), &record).unwrap();
    assert_eq!(Deployed::read(&new).unwrap().record, record);
    differences(&old, &parse(&new), "")
}

#[test]
fn patching_a_self_managed_revision_changes_only_its_bounds_and_user_data() {
    let group = |property: &str| format!("/Resources/NodeGroup/Properties/{property}");
    assert_eq!(
        changed_by_patching("SelfManaged"),
        [USER_DATA.into(), RECORD.into(), group("MaxSize"), group("MinSize")]
    );
}

#[test]
fn patching_a_managed_revision_drops_its_size_and_never_touches_its_launch_template() {
    let properties =
        ["Labels/team", "ScalingConfig/DesiredSize", "ScalingConfig/MaxSize", "ScalingConfig/MinSize", "Taints"];
    let mut expected = vec![RECORD.to_owned()];
    expected.extend(properties.map(|property| format!("/Resources/NodeGroup/Properties/{property}")));
    assert_eq!(changed_by_patching("Managed"), expected);
}

#[test]
fn a_record_remembers_a_bounded_number_of_former_labels_and_always_the_latest() {
    let mut record = record(&spec(json!({})));
    for edit in 0..150 {
        record = record.with_settings(Settings::of(&spec(json!({"labels": {format!("label-{edit}"): ""}}))));
    }
    assert_eq!(record.former_labels.len(), 100);
    assert!(record.former_labels.contains("label-148") && !record.former_labels.contains("label-149"));
}

#[test]
fn what_aws_would_refuse_for_its_size_is_refused_first() {
    let labels = |count: usize, prefix: &str| -> Value {
        (0..count).map(|number| (format!("{}.{prefix}/{number:063}", "a".repeat(230)), "v".repeat(63))).collect()
    };
    let taints: Value = (0..50).map(|number| json!({"key": format!("{number:063}"), "effect": "NoSchedule"})).collect();
    assert!(render(&spec(json!({"labels": labels(40, "example.com")}))).is_ok());
    for (patch, words) in [
        (json!({"labels": labels(50, "example.com")}), "AWS takes 16384; shorten spec.labels"),
        (json!({"type": "Managed", "labels": labels(100, "k8s.io"), "taints": taints}), "AWS takes 51200"),
    ] {
        assert_stalled(&render(&spec(patch)).unwrap_err(), Reason::InvalidSpec, words);
    }
}

#[test]
fn a_dynamic_reference_or_text_that_is_not_ascii_is_refused_wherever_it_is() {
    for type_ in ["SelfManaged", "Managed"] {
        for text in ["{{resolve:ssm:name}}", "é"] {
            for patch in [
                json!({"labels": {"a": text}}),
                json!({"labels": {text: "a"}}),
                json!({"taints": [{"key": "a", "value": text, "effect": "NoSchedule"}]}),
                json!({"instanceType": text}),
            ] {
                let refusal = render(&spec(merged(json!({"type": type_}), patch))).unwrap_err();
                assert_stalled(&refusal, Reason::InvalidSpec, "{{resolve:");
            }
        }
    }
}
