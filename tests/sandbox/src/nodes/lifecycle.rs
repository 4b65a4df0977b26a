//! What the node lifecycle controller, the cloud controller and the pod collector do about lost nodes.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::kubernetes::items;
use crate::kubernetes::objects::pod_path;
use crate::workload::Workload;

const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
const NOT_READY: &str = "node.kubernetes.io/not-ready";
const NODE_NOT_READY: &str = "NodeNotReady";

/// Marks a node that has stopped reporting, and its pods, as not ready.
pub async fn mark_lost(workload: &Workload, node: &str) -> Result<()> {
    let rest = &workload.server.rest;
    let now = format!("{:.0}", Timestamp::now());
    let condition = json!({
        "type": "Ready",
        "status": "Unknown",
        "reason": "NodeStatusUnknown",
        "message": "Kubelet stopped posting node status.",
        "lastTransitionTime": now,
    });
    set_taint(workload, node, Some(UNREACHABLE)).await?;
    rest.patch(&format!("/api/v1/nodes/{node}/status"), &json!({"status": {"conditions": [condition]}})).await?;
    let condition = json!({"type": "Ready", "status": "False", "reason": NODE_NOT_READY, "lastTransitionTime": now});
    for pod in workload.server.rest.pods_on(node).await?.iter().filter(|pod| pod["status"]["phase"] == "Running") {
        rest.patch(&format!("{}/status", pod_path(pod)), &json!({"status": {"conditions": [condition]}})).await?;
    }
    Ok(())
}

pub async fn mark_found(workload: &Workload, node: &str, is_ready: bool) -> Result<()> {
    set_taint(workload, node, (!is_ready).then_some(NOT_READY)).await
}

pub fn was_on_lost_node(pod: &Value) -> bool {
    pod["status"]["phase"] == "Running"
        && items(&pod["status"]["conditions"]).iter().any(|condition| condition["reason"] == NODE_NOT_READY)
}

/// Deletes the Node of a terminated instance, and the pods that were bound to it.
pub async fn remove_node(workload: &Workload, node: &str) {
    let rest = &workload.server.rest;
    let remove = || async {
        rest.delete(&format!("/api/v1/nodes/{node}"), &json!({})).await?;
        for pod in rest.pods_on(node).await? {
            rest.delete(&pod_path(&pod), &json!({"gracePeriodSeconds": 0})).await?;
        }
        anyhow::Ok(())
    };
    while !workload.stopped.is_cancelled() && remove().await.is_err() {
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}

/// Leaves the node with this one of the taints that follow its readiness, or with none.
async fn set_taint(workload: &Workload, node: &str, key: Option<&str>) -> Result<()> {
    let taint = key.map(|key| json!({"key": key, "effect": "NoSchedule"}));
    workload.server.rest.replace_taints(node, &[UNREACHABLE, NOT_READY], taint).await
}
