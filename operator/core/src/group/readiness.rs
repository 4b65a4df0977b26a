//! A group is Ready when its nodes are, not when its stack is.

use drover_crds::Reason;
use drover_crds::condition::READY;

use super::decision::{Planner, Rule, Step, later};
use super::resize::count;
use super::{Capacity, Facts, Instance, NodeHealth, Revision};
use crate::report::{Report, stored};
use crate::text::some_of;

pub fn ready_nodes(facts: &Facts) -> u32 {
    let active = facts.revisions.iter().flat_map(|revision| &revision.capacity).flat_map(Capacity::active);
    count(active.filter_map(|instance| facts.node_of(instance)).filter(|node| node.health == NodeHealth::Ready))
}

impl Planner<'_> {
    pub fn await_authorisation(&mut self, revision: &Revision, _: &Capacity) -> Rule {
        Ok(self.facts.verdict.on_claim(&revision.deployed.record.resolved.role.key())?)
    }

    /// Stops while the revision is short of nodes.
    pub fn await_nodes(&mut self, revision: &Revision, live: &Capacity) -> Rule {
        let facts = self.facts;
        if let Some(group) = revision.managed.as_ref().filter(|group| !group.issues.is_empty()) {
            let message = format!("EKS reports {}; mend that, and EKS clears it", some_of(&group.issues));
            return Err(Step::report(Report::stalled(Reason::NodeGroupUnhealthy, message))
                .until(self.after(facts.first_retry))
                .into());
        }
        let lacking: Vec<_> = live.active().filter_map(|instance| self.what_lacks(instance)).collect();
        let ready = count(live.active()) - count(&lacking);
        if ready >= live.desired {
            self.status.short_since = None;
            return Ok(());
        }

        let is_progressing = ready_nodes(facts) > self.status.ready_nodes
            || self.status.progress.observed_generation != facts.generation();
        let since = self.status.short_since.take().filter(|_| !is_progressing).unwrap_or(stored(facts.now));
        let (timeout, unlaunched) = (self.spec.join_timeout(), live.desired.saturating_sub(count(live.active())));
        let deadline = later(self.status.short_since.insert(since).0, timeout);
        let missing =
            some_of((unlaunched > 0).then(|| format!("{unlaunched} not launched yet")).into_iter().chain(lacking));
        let is_rolling = self.status.rollout.is_some();
        let tally = format!("{ready} of {} {}nodes are Ready", live.desired, if is_rolling { "new " } else { "" });
        if facts.now >= deadline {
            let message = format!(
                "{tally} after {timeout:#}: {missing}; see the activities of Auto Scaling group {} and the instances' \
                 console output{}",
                live.name,
                if is_rolling { ", or revert the spec to roll back" } else { "" }
            );
            return Err(Report::stalled(Reason::NodesNotJoining, message).into());
        }
        let report = if self.stays_ready(live) {
            Report::ready(Reason::NodesReady, tally)
        } else {
            Report::waiting(Reason::WaitingForNodes, format!("{tally}: {missing}"))
        };
        Err(Step::report(report).until(deadline).into())
    }

    pub fn ready(&self, live: &Capacity) -> Report {
        let mut nodes = live.active().filter_map(|instance| self.facts.node_of(instance));
        if self.stays_ready(live) || nodes.all(|node| self.is_synced(node)) {
            Report::ready(
                Reason::NodesReady,
                format!("{} of {} nodes are Ready", ready_nodes(self.facts), live.desired),
            )
        } else {
            Report::waiting(Reason::UpdatingNodes, "putting labels and taints on the nodes")
        }
    }

    /// Whether the pods of an old node could move to this instance now.
    pub fn is_serving(&self, instance: &Instance) -> bool {
        self.what_lacks(instance).is_none()
            && self.facts.node_of(instance).is_some_and(|node| node.draining_since().is_none() && self.is_synced(node))
    }

    /// Once this spec has been Ready, nodes that an autoscaler or Auto Scaling is bringing in do not change that.
    fn stays_ready(&self, live: &Capacity) -> bool {
        let mut nodes = live.active().filter_map(|instance| self.facts.node_of(instance));
        self.status.progress.holds(READY, Some(self.facts.generation()))
            && self.status.rollout.is_none()
            && nodes.all(|node| node.health != NodeHealth::Lost)
    }

    fn what_lacks(&self, instance: &Instance) -> Option<String> {
        let facts = self.facts;
        let Some(node) = facts.node_of(instance) else {
            return Some(format!("instance {} has not joined", instance.id));
        };
        if node.health != NodeHealth::Ready {
            return Some(format!("node {} is not Ready", node.name));
        }
        // A device plugin starts after Ready. That the cluster runs one shows on the nodes being replaced.
        let needs_gpus = self.status.rollout.is_some()
            && self.target.is_some_and(|target| target.deployed.record.resolved.has_gpus)
            && facts.nodes.iter().any(|node| node.offers_gpus);
        (needs_gpus && !node.offers_gpus).then(|| format!("node {} has no allocatable GPU", node.name))
    }
}
