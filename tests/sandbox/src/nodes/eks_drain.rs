//! How EKS drains a managed group's node that has a Spot notice.

use anyhow::Result;
use serde_json::json;

use crate::aws::autoscaling::EKS_HOOK;
use crate::aws::ec2::Instance;
use crate::kubernetes::Rest;
use crate::kubernetes::objects::{is_being_deleted, name, needs_eviction, pod_path};

pub fn is_due(instance: &Instance) -> bool {
    instance.spot_notice.is_some() && instance.actions.contains_key(EKS_HOOK)
}

/// Cordons the node and evicts what its PodDisruptionBudgets allow now. Returns whether it is empty.
pub async fn attempt(rest: &Rest, node: &str) -> Result<bool> {
    rest.patch(&format!("/api/v1/nodes/{node}"), &json!({"spec": {"unschedulable": true}})).await?;
    let mut pods = rest.pods_on(node).await?;
    pods.retain(needs_eviction);
    for pod in pods.iter().filter(|pod| !is_being_deleted(pod)) {
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name(pod)}});
        if let Err(error) = rest.create(&format!("{}/eviction", pod_path(pod)), &eviction).await {
            tracing::debug!(node, pod = name(pod), "EKS could not evict a pod: {error:#}");
        }
    }
    Ok(pods.is_empty())
}
