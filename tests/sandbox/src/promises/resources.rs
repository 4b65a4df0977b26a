//! Rules for the operator's writes to its own resources and to pods.

use serde_json::Value;

use super::eviction::target_of;
use crate::KubernetesWrite;
use crate::kubernetes::objects::{condition, node_of};
use crate::kubernetes::{items, text};
use crate::records::{NODE_GROUP, Records, is_forcing, title};

const FIELD_MANAGER: &str = "drover";

/// Deleting a pod that has been evicted already only cuts short the wait for a dead node. On a node that is being
/// reclaimed, it lets the pod shut down cleanly.
pub fn deletes_a_pod(records: &Records) -> Vec<String> {
    let on_pods = || records.writes.iter().filter(|write| write.resource == "pods" && write.succeeded());
    let is_excused = |deletion: &KubernetesWrite| {
        let cluster = deletion.cluster.as_deref().unwrap_or_default();
        let is_eviction = |write: &KubernetesWrite| {
            write.subresource.as_deref() == Some("eviction")
                && (&write.cluster, &write.namespace, &write.name)
                    == (&deletion.cluster, &deletion.namespace, &deletion.name)
        };
        let pod = records.clusters.get(cluster).and_then(|history| target_of(history, deletion));
        on_pods().any(is_eviction)
            || pod.is_some_and(|pod| records.is_reclaimed(node_of(&pod.last().object), deletion.time))
            || records.revisions_of(NODE_GROUP).any(|it| is_forcing(&it.object) && records.is_for(&it.object, cluster))
    };
    let deletions = on_pods().filter(|write| write.verb.starts_with("delete") && !is_excused(write));
    deletions.map(|write| format!("the pod {} was deleted, not evicted", write.name)).collect()
}

/// The audit log shows patches that reach into a spec, and managed fields show whole updates that changed one.
pub fn writes_a_spec(records: &Records) -> Vec<String> {
    let is_own_kind =
        |write: &KubernetesWrite| ["nodegroups", "identitymappings", "workloadclusters"].contains(&&*write.resource);
    let requests = records.writes.iter().filter(|write| is_own_kind(write) && write.succeeded() && reaches_spec(write));
    let requests =
        requests.map(|write| format!("a {} of {} {} wrote to its spec", write.verb, write.resource, write.name));
    let owns_spec = |entry: &Value| entry["manager"] == FIELD_MANAGER && !entry["fieldsV1"]["f:spec"].is_null();
    let objects = records.resources.iter().map(|change| &change.object);
    let owned = objects.filter(|object| items(&object["metadata"]["managedFields"]).iter().any(owns_spec));
    requests
        .chain(owned.map(|object| format!("the operator manages fields of the spec of {}", title(object))))
        .collect()
}

fn reaches_spec(write: &KubernetesWrite) -> bool {
    let changes_spec = |operation: &Value| operation["op"] != "test" && text(&operation["path"]).starts_with("/spec");
    match (write.verb.as_str(), write.subresource.as_deref()) {
        ("create", None) | (_, Some("scale")) => true,
        ("patch", None) => {
            write.request["spec"].as_object().is_some_and(|spec| !spec.is_empty())
                || items(&write.request).iter().any(changes_spec)
        }
        _ => false,
    }
}

pub fn breaks_kstatus(records: &Records) -> Vec<String> {
    let objects = records.resources.iter().map(|change| &change.object);
    let finding = |object: &Value| Some(format!("{} {}", title(object), kstatus_flaw(object)?));
    objects.filter(|object| !items(&object["status"]["conditions"]).is_empty()).filter_map(finding).collect()
}

/// A status may lag behind the spec, which the user can change at any time, but it must agree with itself.
fn kstatus_flaw(object: &Value) -> Option<&'static str> {
    let Some(ready) = condition(object, "Ready") else { return Some("has conditions, but not Ready") };
    let (reconciling, stalled) = (condition(object, "Reconciling"), condition(object, "Stalled"));
    let observed = &object["status"]["observedGeneration"];
    let is_current = |condition: &Value| {
        observed.as_i64().is_some_and(|observed| observed > 0) && condition["observedGeneration"] == *observed
    };
    let flaws = [
        (reconciling.is_some() && stalled.is_some(), "is both Reconciling and Stalled"),
        (
            reconciling.or(stalled).is_some_and(|it| it["status"] != "True"),
            "keeps a Reconciling or Stalled that is not True",
        ),
        (stalled.is_some() && ready["status"] != "False", "is Stalled without Ready=False"),
        (stalled.is_some_and(|stalled| !is_current(stalled)), "is Stalled without advancing observedGeneration"),
        (ready["status"] == "True" && !is_current(ready), "is Ready for another generation than it has observed"),
        (
            observed.as_i64() > object["metadata"]["generation"].as_i64(),
            "has observed a generation that is yet to come",
        ),
        (ready["status"] == "False" && text(&ready["message"]).trim().is_empty(), "is not Ready, and does not say why"),
    ];
    flaws.into_iter().find_map(|(is_flawed, flaw)| is_flawed.then_some(flaw))
}
