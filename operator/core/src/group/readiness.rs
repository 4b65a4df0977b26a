//! A group is Ready when its nodes are, not when its stack is.

use drover_crds::Reason;
use drover_crds::condition::READY;
use jiff::Timestamp;

use super::decision::{Planner, Rule, Step, later};
use super::resize::count;
use super::{Capacity, Facts, Instance, NodeHealth, Revision, diagnosis};
use crate::report::{Report, stored};
use crate::text::some_of;

pub fn ready_nodes(facts: &Facts) -> u32 {
    let active = facts.revisions.iter().flat_map(|revision| &revision.capacity).flat_map(Capacity::active);
    count(active.filter_map(|instance| facts.node_of(instance)).filter(|node| node.health == NodeHealth::Ready))
}

/// A revision has fewer Ready nodes than it should.
pub struct Shortage {
    /// Such as `1 of 3 nodes are Ready`.
    tally: String,
    /// Which are not, and how far they have got.
    missing: String,
    is_overdue: bool,
    pub recheck_at: Timestamp,
}

impl Planner<'_> {
    pub fn await_authorisation(&mut self, revision: &Revision, live: &Capacity) -> Rule {
        let Err(refusal) = self.facts.verdict.on_claim(&revision.deployed.record.resolved.role.key()) else {
            return Ok(());
        };
        let Some(shortage) = self.shortage(revision, live)? else { return Err(refusal.into()) };
        // Once it costs nodes it has one reason, whether the access pass or a diagnosis was the first to notice.
        let diagnosed = self.with_cause(&shortage).filter(|report| report.reason == Reason::RoleNotAuthorised);
        Err(Step::report(diagnosed.unwrap_or(refusal)).until(shortage.recheck_at).into())
    }

    /// Stops while the revision is short of nodes.
    pub fn await_nodes(&mut self, revision: &Revision, live: &Capacity) -> Rule {
        let Some(shortage) = self.shortage(revision, live)? else {
            if issues(revision).is_empty() {
                return Ok(());
            }
            let report = Report::stalled(Reason::NodeGroupUnhealthy, diagnosis::unhealthy(issues(revision)));
            return Err(Step::report(report).until(self.after(self.facts.first_retry)).into());
        };
        let Shortage { tally, missing, .. } = &shortage;
        let report = if !shortage.is_overdue && self.stays_ready(live) && issues(revision).is_empty() {
            let cause = self.found_cause().map(|(_, cause)| format!(": {cause}")).unwrap_or_default();
            Report::ready(Reason::NodesReady, format!("{tally}{cause}"))
        } else if let Some(report) = self.with_cause(&shortage) {
            report
        } else if shortage.is_overdue {
            let message = format!(
                "{tally} after {:#}: {missing}; {}; see `drover diagnose {}` and the instances' logs{}",
                self.spec.join_timeout(),
                self.what_was_checked(),
                self.facts.id.name,
                self.way_back()
            );
            Report::stalled(Reason::NodesNotJoining, message)
        } else {
            Report::waiting(Reason::WaitingForNodes, format!("{tally}: {missing}"))
        };
        Err(Step::report(report).until(shortage.recheck_at).into())
    }

    /// Keeps the time since which nodes have been missing and, once that is long enough, the checklist of why.
    pub fn shortage(&mut self, revision: &Revision, live: &Capacity) -> Rule<Option<Shortage>> {
        let facts = self.facts;
        if self.has_enough(live) {
            self.status.short_since = None;
            return Ok(None);
        }

        let is_progressing = ready_nodes(facts) > self.status.ready_nodes
            || self.status.progress.observed_generation != facts.generation();
        let since = self.status.short_since.take().filter(|_| !is_progressing).unwrap_or(stored(facts.now));
        let since = self.status.short_since.insert(since).0;
        let deadline = later(since, self.spec.join_timeout());
        let (first_look, is_overdue) = (later(since, diagnosis::grace(facts)).min(deadline), facts.now >= deadline);
        let is_time_to_look = facts.now >= first_look
            || facts.is_nudged
            || !self.status.diagnosis.is_empty()
            || !issues(revision).is_empty();
        let next_look = if is_time_to_look { self.diagnose(revision, is_overdue)? } else { first_look };

        let lacking: Vec<_> = live.active().filter_map(|instance| self.what_lacks(instance)).collect();
        let ready = count(live.active()) - count(&lacking);
        let unlaunched = live.desired.saturating_sub(count(live.active()));
        let unlaunched = (unlaunched > 0).then(|| format!("{unlaunched} not launched yet"));
        let new = if self.status.rollout.is_some() { "new " } else { "" };
        Ok(Some(Shortage {
            tally: format!("{ready} of {} {new}nodes are Ready", live.desired),
            missing: some_of(unlaunched.into_iter().chain(lacking)),
            is_overdue,
            recheck_at: if is_overdue { next_look } else { next_look.min(deadline) },
        }))
    }

    pub fn has_enough(&self, live: &Capacity) -> bool {
        count(live.active().filter(|instance| self.what_lacks(instance).is_none())) >= live.desired
    }

    /// A cause needs a person at once, unless it is a want of capacity, which often passes.
    pub fn with_cause(&self, shortage: &Shortage) -> Option<Report> {
        let (reason, cause) = self.found_cause()?;
        let message = format!("{}: {cause}{}", shortage.tally, self.way_back());
        let may_pass = reason == Reason::InsufficientCapacity && !shortage.is_overdue;
        Some(if may_pass { Report::waiting(reason, message) } else { Report::stalled(reason, message) })
    }

    fn way_back(&self) -> &'static str {
        if self.status.rollout.is_some() { ", or revert the spec to roll back" } else { "" }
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

fn issues(revision: &Revision) -> &[String] {
    revision.managed.as_ref().map_or(&[], |group| group.issues.as_slice())
}
