//! A group is Ready when its nodes are, not when its stack is.

use drover_crds::Reason;
use drover_crds::condition::READY;

use super::decision::{Planner, Step, later};
use super::{Capacity, Facts, Instance, NodeHealth, Revision};
use crate::report::{Report, stored};
use crate::text::some_of;

pub fn ready_nodes(facts: &Facts) -> u32 {
    let active = facts.revisions.iter().flat_map(|revision| &revision.capacity).flat_map(Capacity::active);
    active.filter_map(|instance| facts.node_of(instance)).map(|node| u32::from(node.health == NodeHealth::Ready)).sum()
}

impl Planner<'_> {
    pub fn readiness(&mut self, revision: &Revision, capacity: &Capacity) -> Step {
        let facts = self.facts;
        if let Some(group) = revision.managed.as_ref().filter(|group| !group.issues.is_empty()) {
            let message = format!("EKS reports {}; mend that, and EKS clears it", some_of(&group.issues));
            return Step::report(Report::stalled(Reason::NodeGroupUnhealthy, message))
                .until(self.after(facts.first_retry));
        }

        let (ready, size) = (ready_nodes(facts), capacity.desired);
        let nodes = || capacity.active().filter_map(|instance| facts.node_of(instance));
        // Once this spec has been Ready, nodes that an autoscaler or a replacement is bringing in do not change that.
        let stays_ready = self.status.progress.holds(READY, Some(facts.generation()))
            && nodes().all(|node| node.health != NodeHealth::Lost);
        let count = format!("{ready} of {size} nodes are Ready");
        if ready >= size {
            self.status.short_since = None;
            let is_synced = nodes().all(|node| self.is_synced(node, &revision.deployed.record));
            return Step::report(if is_synced || stays_ready {
                Report::ready(Reason::NodesReady, count)
            } else {
                Report::waiting(Reason::UpdatingNodes, "putting labels and taints on the nodes")
            });
        }

        let is_progressing =
            ready > self.status.ready_nodes || self.status.progress.observed_generation != facts.generation();
        let since = self.status.short_since.take().filter(|_| !is_progressing).unwrap_or(stored(facts.now));
        let deadline = later(self.status.short_since.insert(since).0, self.spec.join_timeout());
        let missing = self.describe_missing(capacity);
        if facts.now >= deadline {
            let message = format!(
                "{count} after {:#}: {missing}; see the activities of Auto Scaling group {} and the instances' console output",
                self.spec.join_timeout(),
                capacity.name
            );
            return Step::report(Report::stalled(Reason::NodesNotJoining, message));
        }
        let report = if stays_ready {
            Report::ready(Reason::NodesReady, count)
        } else {
            Report::waiting(Reason::WaitingForNodes, format!("{count}: {missing}"))
        };
        Step::report(report).until(deadline)
    }

    fn describe_missing(&self, capacity: &Capacity) -> String {
        let describe = |instance: &Instance| match self.facts.node_of(instance) {
            None => Some(format!("instance {} has not joined", instance.id)),
            Some(node) => (node.health != NodeHealth::Ready).then(|| format!("node {} is not Ready", node.name)),
        };
        let unlaunched = (capacity.desired as usize).saturating_sub(capacity.active().count());
        let unlaunched = (unlaunched > 0).then(|| format!("{unlaunched} not launched yet"));
        some_of(unlaunched.into_iter().chain(capacity.active().filter_map(describe)))
    }
}
