//! What the fields of Nodes and pods mean.

use serde_json::Value;

use super::{items, text};

pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";
/// The taint that follows a cordon.
pub const UNSCHEDULABLE: &str = "node.kubernetes.io/unschedulable";

pub fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn namespace(object: &Value) -> &str {
    text(&object["metadata"]["namespace"])
}

pub fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

/// `namespace/name`.
pub fn full_name(object: &Value) -> String {
    format!("{}/{}", namespace(object), name(object))
}

pub fn label<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["labels"][key].as_str()
}

pub fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

pub fn condition<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    items(&object["status"]["conditions"]).iter().find(|condition| condition["type"] == kind)
}

pub fn is_true(object: &Value, kind: &str) -> bool {
    condition(object, kind).is_some_and(|condition| condition["status"] == "True")
}

pub fn is_ready(object: &Value) -> bool {
    is_true(object, "Ready")
}

pub fn is_being_deleted(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

/// The reference to the owner that would make the object again.
pub fn controller(object: &Value) -> Option<&Value> {
    items(&object["metadata"]["ownerReferences"]).iter().find(|owner| owner["controller"] == true)
}

pub fn is_cordoned(node: &Value) -> bool {
    node["spec"]["unschedulable"] == true
}

/// Whether a node is Ready and not cordoned.
pub fn is_schedulable(node: &Value) -> bool {
    is_ready(node) && !is_cordoned(node)
}

pub fn taints(node: &Value) -> &[Value] {
    items(&node["spec"]["taints"])
}

pub fn has_taint(node: &Value, key: &str) -> bool {
    taints(node).iter().any(|taint| taint["key"] == key)
}

/// The taints that keep pods off a node.
pub fn blocking_taints(node: &Value) -> impl Iterator<Item = &Value> {
    taints(node).iter().filter(|taint| taint["effect"] != "PreferNoSchedule")
}

/// Empty until the pod is scheduled.
pub fn node_of(pod: &Value) -> &str {
    text(&pod["spec"]["nodeName"])
}

pub fn is_finished(pod: &Value) -> bool {
    matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed")
}

/// Whether a pod is Ready and not on its way out.
pub fn is_serving(pod: &Value) -> bool {
    is_ready(pod) && !is_being_deleted(pod)
}

/// Whether the scheduler has tried to place the pod, and found no node.
pub fn is_unschedulable(pod: &Value) -> bool {
    node_of(pod).is_empty()
        && !is_being_deleted(pod)
        && condition(pod, "PodScheduled").is_some_and(|condition| condition["reason"] == "Unschedulable")
}

pub fn is_crashing(pod: &Value) -> bool {
    let containers = items(&pod["status"]["containerStatuses"]);
    !is_being_deleted(pod) && containers.iter().any(|it| it["state"]["waiting"]["reason"] == "CrashLoopBackOff")
}

/// Whether a drain must move the pod. The others go with their node.
pub fn needs_eviction(pod: &Value) -> bool {
    let is_daemon = items(&pod["metadata"]["ownerReferences"]).iter().any(|owner| owner["kind"] == "DaemonSet");
    let is_mirror = annotation(pod, "kubernetes.io/config.mirror").is_some();
    // Without a grace period left, its containers have ended and only a finalizer keeps it.
    let has_stopped = pod["metadata"]["deletionGracePeriodSeconds"] == 0;
    !(is_daemon || is_mirror || is_finished(pod) || has_stopped)
}

pub fn pod_path(pod: &Value) -> String {
    format!("/api/v1/namespaces/{}/pods/{}", namespace(pod), name(pod))
}

/// A resource quantity such as `250m` or `2Gi`, in its base unit. Anything else is 0.
pub fn quantity(value: &Value) -> f64 {
    const SUFFIXES: [(&str, f64); 9] = [
        ("Ki", 1024.0),
        ("Mi", 1_048_576.0),
        ("Gi", 1_073_741_824.0),
        ("Ti", 1_099_511_627_776.0),
        ("m", 1e-3),
        ("k", 1e3),
        ("M", 1e6),
        ("G", 1e9),
        ("T", 1e12),
    ];
    let written = text(value);
    let scaled = SUFFIXES.iter().find_map(|(suffix, scale)| Some((written.strip_suffix(suffix)?, *scale)));
    let (number, scale) = scaled.unwrap_or((written, 1.0));
    number.parse::<f64>().unwrap_or_default() * scale
}
