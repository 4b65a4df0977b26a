//! Removing the nodes that the pods can do without.

use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::{Autoscaler, DELETION_CANDIDATE, Group, Scaling, TO_BE_DELETED};
use crate::kubernetes::Snapshot;
use crate::kubernetes::objects::{
    annotation, controller, has_taint, is_being_deleted, is_ready, name, namespace, needs_eviction, pod_path,
};

const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
const UTILISATION_THRESHOLD: f64 = 0.5;

impl Autoscaler {
    /// Marks the unneeded nodes, and removes one that has been so for long enough.
    pub(super) async fn scale_down(&mut self, groups: &[Group], cluster: &Snapshot) -> Result<()> {
        let above_minimum = groups.iter().filter(|group| group.size.desired > group.size.min);
        let unneeded: Vec<_> =
            above_minimum.flat_map(|group| &group.nodes).filter(|(_, node)| is_unneeded(cluster, node)).collect();
        self.unneeded.keep(unneeded.iter().map(|(_, node)| name(node)));

        let rest = &self.workload.server.rest;
        for node in &cluster.nodes {
            let is_candidate = self.unneeded.is_running(name(node));
            if is_candidate != has_taint(node, DELETION_CANDIDATE) {
                rest.set_taint(name(node), DELETION_CANDIDATE, is_candidate.then_some("PreferNoSchedule")).await?;
            }
        }

        let wait = self.timings.unneeded;
        let is_due = |node: &Value| self.unneeded.has_run(name(node), if is_ready(node) { wait } else { wait * 2 });
        if self.last_growth.elapsed() >= wait
            && let Some((instance_id, node)) = unneeded.into_iter().find(|(_, node)| is_due(node))
        {
            rest.set_taint(name(node), TO_BE_DELETED, Some("NoSchedule")).await?;
            if let Err(error) = self.drain(name(node)).await.and_then(|()| self.terminate(instance_id)) {
                rest.set_taint(name(node), TO_BE_DELETED, None).await?;
                return Err(error);
            }
            self.note(Scaling::RemovedUnneeded { node: name(node).into() });
        }
        Ok(())
    }

    /// Evicts the pods that are on the node now, and waits for them to go.
    async fn drain(&self, node: &str) -> Result<()> {
        let (rest, began) = (&self.workload.server.rest, Instant::now());
        let mut pods = rest.pods_on(node).await?;
        pods.retain(needs_eviction);
        for pod in pods.iter().filter(|pod| !is_being_deleted(pod)) {
            let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name(pod)}});
            rest.create(&format!("{}/eviction", pod_path(pod)), &eviction).await?;
        }
        let was_there = |pod: &Value| pods.iter().any(|it| it["metadata"]["uid"] == pod["metadata"]["uid"]);
        while rest.pods_on(node).await?.iter().any(was_there) {
            ensure!(began.elapsed() < self.timings.unneeded, "the pods of {node} have not gone");
            tokio::time::sleep(self.timings.scan / 2).await;
        }
        Ok(())
    }
}

fn is_unneeded(cluster: &Snapshot, node: &Value) -> bool {
    let is_busy = ["cpu", "memory"].iter().any(|resource| cluster.utilisation(node, resource) >= UTILISATION_THRESHOLD);
    if is_busy || annotation(node, SCALE_DOWN_DISABLED) == Some("true") {
        return false;
    }
    let mut without = cluster.clone();
    without.nodes.retain(|other| name(other) != name(node));
    cluster
        .pods_on(name(node))
        .filter(|pod| needs_eviction(pod))
        .all(|pod| may_evict(cluster, pod) && without.schedule(pod))
}

fn may_evict(cluster: &Snapshot, pod: &Value) -> bool {
    let budgets: Vec<_> = cluster.disruption_budgets_of(pod).collect();
    let is_safe = match annotation(pod, SAFE_TO_EVICT) {
        Some(said) => said == "true",
        None => controller(pod).is_some() && (namespace(pod) != "kube-system" || !budgets.is_empty()),
    };
    is_safe && budgets.iter().all(|budget| budget["status"]["disruptionsAllowed"].as_u64() > Some(0))
}
