use drover_core::unreadable;
use drover_core::workload::{Node, Pod};
use drover_crds::{IdentityMapping, NodeGroup, WorkloadCluster};
use k8s_openapi::api::core::v1 as k8s;
use serde_json::{Map, Value, json};

use super::*;

/// Stands for JSON that is nested deeper than `Value` may be.
const DEEP: &str = "DEEP";

fn decoded<K: Decode>(object: &Value) -> K {
    let deep = r#"{"a":"#.repeat(5000) + "1" + &"}".repeat(5000);
    decode(&object.to_string().replace(r#""DEEP""#, &deep)).unwrap()
}

fn many(count: usize) -> Map<String, Value> {
    (0..count).map(|number| (format!("k{number}"), json!("v"))).collect()
}

fn group(part: &str, field: &str, value: Value) -> Value {
    let mut group = json!({
        "metadata": {"name": "a", "finalizers": [keys::FINALIZER], "managedFields": [{"fieldsV1": {}}]},
        "spec": {"cluster": "dev", "type": "Managed", "deletionPolicy": "Orphan"},
        "status": {"observedGeneration": 3},
    });
    group[part][field] = value;
    group
}

#[test]
fn a_resource_loses_only_the_field_at_fault_and_names_it() {
    for (part, field, value, cause) in [
        ("spec", "kubeletExtraConfig", json!(DEEP), "spec.kubeletExtraConfig is nested 5000 deep, and the limit is 20"),
        ("spec", "bottlerocket", json!({"settings": many(2000)}), "spec.bottlerocket.settings holds 2001 values"),
        ("spec", "iam", json!({"attachPolicy": {"a": "b".repeat(480_000)}}), "spec.iam.attachPolicy takes 469 KiB"),
        ("spec", "preBootstrapCommands", json!(vec!["a".repeat(16_000); 64]), "mostly for spec.preBootstrapCommands"),
        (
            "spec",
            "instanceSelector",
            json!({"gpus": 1, "memory": 1_i64 << 33}),
            "spec.instanceSelector.memory does not",
        ),
        ("spec", "type", json!("\u{1b}[2J"), r"spec.type does not decode (unknown variant `\u{1b}[2J`"),
        ("status", "size", json!(-1), "status.size does not decode"),
    ] {
        let group: NodeGroup = decoded(&group(part, field, value));
        let found = unreadable::cause(&group.metadata).unwrap();
        assert!(found.contains(cause), "{found}");
        assert_eq!((&*group.spec.cluster, group.metadata.finalizers.unwrap().len()), ("dev", 1));
        assert!(group.spec.deletion_policy.is_some());
        assert_eq!(group.status.unwrap().progress.observed_generation, 3);
    }
}

#[test]
fn a_resource_of_which_nothing_decodes_is_still_there() {
    let nonsense = json!({"metadata": {"name": "a"}, "spec": {"cluster": 1, "region": 1, "suspend": 1}});
    for metadata in [
        decoded::<NodeGroup>(&nonsense).metadata,
        decoded::<IdentityMapping>(&nonsense).metadata,
        decoded::<WorkloadCluster>(&nonsense).metadata,
    ] {
        assert!(metadata.name.is_some() && unreadable::cause(&metadata).is_some(), "{metadata:?}");
    }
}

#[test]
fn what_no_decision_rests_on_makes_nothing_unreadable() {
    let mut deleted = group("spec", "kubeletExtraConfig", json!(DEEP));
    deleted["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
    for group in [
        deleted,
        group("metadata", "labels", many(50_000).into()),
        group("metadata", "managedFields", json!([{"fieldsV1": DEEP}])),
        group("metadata", "annotations", json!({"note": "a".repeat(262_000)})),
    ] {
        assert_eq!(unreadable::cause(&decoded::<NodeGroup>(&group).metadata), None);
    }

    let container =
        json!({"env": [{"name": "A", "value": "a".repeat(500_000)}], "resources": {"requests": {"cpu": "1"}}});
    let annotations = json!({keys::DO_NOT_DISRUPT: "true"});
    let pod = json!({"metadata": {"annotations": annotations}, "spec": {"containers": [container]}});
    let whole = Pod::from(serde_json::from_value::<k8s::Pod>(pod.clone()).unwrap());
    assert_eq!(Pod::from(decoded::<k8s::Pod>(&pod)), whole);
}

#[test]
fn a_resource_within_the_limits_is_whole() {
    let mut object = group("spec", "kubeletExtraConfig", many(1999).into());
    object["spec"]["preBootstrapCommands"] = json!(vec!["a".repeat(16_000); 8]);
    assert_eq!(decoded::<NodeGroup>(&object), serde_json::from_value(object).unwrap());
}

#[test]
fn a_time_out_of_range_becomes_the_nearest_that_there_is() {
    for (time, nearest) in [
        ("9999-12-31T23:59:59Z", "9999-12-30T00:00:00Z"),
        ("10000-01-01T09:59:59Z", "9999-12-30T00:00:00Z"),
        ("-0001-12-31T23:00:00Z", "0001-01-01T00:00:00Z"),
    ] {
        let taint = |time: &str| json!({"key": "a", "effect": "NoExecute", "timeAdded": time});
        let node = json!({"spec": {"taints": [taint(time), taint("2026-01-01T00:00:00Z")]}});
        let node = Node::from(decoded::<k8s::Node>(&node));
        assert_eq!(json!(node.taints), json!([taint(nearest), taint("2026-01-01T00:00:00Z")]));
        assert_eq!(node.unreadable(), None);
    }
}

#[test]
fn a_config_map_loses_nothing() {
    let managers = json!([{"manager": "a", "time": "9999-12-31T23:59:59Z"}]);
    let metadata = json!({"managedFields": managers, "annotations": {"applied": "a".repeat(200_000)}});
    let map: k8s::ConfigMap = decoded(&json!({"metadata": metadata, "data": {"mapRoles": "b".repeat(800_000)}}));
    assert_eq!(json!(map.metadata.annotations), metadata["annotations"]);
    assert_eq!((map.metadata.managed_fields.unwrap().len(), map.data.unwrap()["mapRoles"].len()), (1, 800_000));
}

#[test]
fn an_oversized_node_or_pod_keeps_its_place() {
    let metadata = json!({"name": "a", "labels": many(60_000)});
    let status = json!({"conditions": [{"type": "Ready", "status": "True"}]});
    let node = json!({"metadata": metadata, "spec": {"providerID": "aws:///zone/i-1"}, "status": status});
    let node = Node::from(decoded::<k8s::Node>(&node));
    assert!(node.unreadable().unwrap().ends_with("mostly for metadata.labels"));
    assert_eq!((&*node.instance_id, node.labels.len(), node.is_ready(), node.takes_pods()), ("i-1", 0, true, false));

    let pod = Pod::from(decoded::<k8s::Pod>(&json!({"metadata": metadata, "spec": {"nodeName": "n"}})));
    assert_eq!((pod.node.as_deref(), pod.is_live(), pod.unreadable.is_some()), (Some("n"), true, true));
}
