//! What `kubectl apply` makes of a manifest and the live resource.

use drover_tools::eksctl::Resources;
use drover_tools::preview::{Change, Scope, Verb};
use serde_json::{Value, json};

use super::{manifest, read};
use crate::support::{merged, node_group, workload_cluster};

fn applied(metadata: &Value, live: &Value, written: Value) -> Change {
    let groups = vec![node_group(json!({"metadata": metadata, "spec": live}))];
    let live = Resources { clusters: vec![workload_cluster(json!({}))], groups, mappings: Vec::new() };
    let written = manifest("NodeGroup", "workers", &merged(json!({"cluster": "dev", "type": "SelfManaged"}), written));
    Scope::all(&read(&[written]), live).remove(0).into_preview().resources.remove(0)
}

fn fields(change: &Change) -> Vec<String> {
    change.fields.iter().map(|it| format!("{} {} {}", it.field, it.before, it.after)).collect()
}

#[test]
fn a_field_that_the_manifest_lacks_goes_only_if_a_manifest_set_it() {
    let live = json!({"desiredCapacity": 4, "labels": {"a": "1", "by-hand": "2"}});
    let last = json!({"spec": {"labels": {"a": "1"}}}).to_string();
    let managed = |manager: &str, operation: &str| {
        json!({"managedFields": [
            {"manager": manager, "operation": operation, "fieldsV1": {"f:spec": {"f:labels": {".": {}, "f:a": {}}}}},
            {"manager": "kubectl", "operation": "Update", "fieldsV1": {"f:spec": {"f:desiredCapacity": {}}}},
        ]})
    };
    let client_side = json!({"annotations": {"kubectl.kubernetes.io/last-applied-configuration": last}});
    for metadata in [client_side, managed("kustomize-controller", "Apply"), managed("helm", "Update")] {
        let change = applied(&metadata, &live, json!({"labels": {"b": "3"}}));
        assert_eq!(fields(&change), ["spec.labels.a \"1\" null", "spec.labels.b null \"3\""], "{metadata}");
    }
}

#[test]
fn a_default_that_is_written_out_overrides_a_patch_and_is_otherwise_no_change() {
    let resumed = applied(&json!({}), &json!({"suspend": true}), json!({"suspend": false}));
    assert_eq!(fields(&resumed), ["spec.suspend true null"]);
    assert_eq!(applied(&json!({}), &json!({}), json!({"suspend": false, "taints": []})).action, Verb::None);
}

#[test]
fn commands_are_not_shown() {
    let change = applied(&json!({}), &json!({}), json!({"preBootstrapCommands": ["login hunter2"]}));
    assert_eq!(fields(&change), ["spec.preBootstrapCommands null \"(not shown)\""]);
}

#[test]
fn an_edit_that_the_api_server_would_refuse_is_refused() {
    for (live, written, words) in [
        (json!({}), json!({"cluster": "prod"}), "spec.cluster: cannot change"),
        (json!({"desiredCapacity": 9}), json!({"maxSize": 3}), "maxSize"),
    ] {
        let change = applied(&json!({}), &live, written);
        assert_eq!(change.action, Verb::Refuse);
        assert!(change.blocked_by.as_ref().unwrap().message.contains(words), "{change:?}");
    }
}

#[test]
fn a_resource_waits_for_a_missing_cluster_and_stalls_in_a_refused_namespace() {
    let group = read(&[manifest("NodeGroup", "workers", &json!({"cluster": "dev", "type": "Managed"}))]);
    let with = |clusters| Scope::all(&group, Resources { clusters, ..Resources::default() }).remove(0).into_preview();
    assert_eq!(with(Vec::new()).resources[0].waits[0].reason, "ClusterNotFound");
    let refused = with(vec![workload_cluster(json!({"spec": {"allowedNamespaces": ["other"]}}))]);
    assert_eq!(refused.resources[0].blocked_by.as_ref().unwrap().reason, "NamespaceNotAllowed");
}
