//! A group is Ready when its nodes are, not when its stack is.

use drover_crds::Reason;
use drover_crds::condition::READY;
use jiff::Timestamp;

use super::planner::Planner;
use crate::group::departure::{Flaw, POLL};
use crate::group::step::{Rule, Step};
use crate::group::{AutoScalingGroup, Facts, Instance, Need, NodeHealth, Revision, diagnosis};
use crate::report::{Report, stored};
use crate::saturating::{count, later};
use crate::stack::Phase;
use crate::text::some_of;

pub fn ready_nodes(facts: &Facts) -> u32 {
    let active = facts.revisions.iter().flat_map(|revision| &revision.scaling_group).flat_map(AutoScalingGroup::active);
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
    pub fn await_authorisation(&mut self, revision: &Revision, live: &AutoScalingGroup) -> Rule {
        let Err(refusal) = self.claim_result(&revision.deployed.record.resolved.role.key()) else {
            return Ok(());
        };
        let Some(shortage) = self.shortage(revision, live)? else { return Err(refusal.into()) };
        // Once it costs nodes it has one reason, whether the access pass or a diagnosis was the first to notice.
        let diagnosed = self.with_cause(&shortage).filter(|report| report.reason == Reason::RoleNotAuthorised);
        Err(Step::report(diagnosed.unwrap_or(refusal)).until(shortage.recheck_at).into())
    }

    /// Stops while the revision is short of nodes.
    pub fn await_nodes(&mut self, revision: &Revision, live: &AutoScalingGroup) -> Rule {
        let Some(shortage) = self.shortage(revision, live)? else {
            if revision.issues().is_empty() {
                return Ok(());
            }
            let report = Report::stalled(Reason::NodeGroupUnhealthy, diagnosis::unhealthy(&revision.issues()));
            return Err(Step::report(report).until(self.after(self.facts.first_retry)).into());
        };
        let Shortage { tally, missing, .. } = &shortage;
        let report = if !shortage.is_overdue && self.stays_ready(live) && revision.issues().is_empty() {
            let cause = self.found_cause().map(|(_, cause)| format!(": {cause}")).unwrap_or_default();
            Report::ready(Reason::NodesReady, format!("{tally}{cause}"))
        } else if let Some(report) = self.with_cause(&shortage).or_else(|| self.with_flaw(&shortage)) {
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
        // Pods are not watched.
        let awaits_pods = self.successors.flaws.values().any(|flaw| matches!(flaw, Flaw::DaemonSet(_)));
        let poll = awaits_pods.then(|| self.after(if shortage.is_overdue { self.facts.first_retry } else { POLL }));
        Err(Step::report(report).until(shortage.recheck_at).or_until(poll).into())
    }

    /// Whatever a roll is doing or waiting for, nodes that the group has lost meanwhile are diagnosed.
    pub fn look_into_old_nodes(&mut self, step: Step) -> Result<Step, Need> {
        let is_settled =
            |revision: &Revision| matches!(revision.stack.status.phase(), Phase::Settled | Phase::UpdateUndone);
        // The checklist of a stack that is being made, or has failed, must stay.
        let is_free = !self.has_examined && self.status.failure.is_none() && self.target.is_none_or(is_settled);
        if !is_free || self.facts.group.metadata.deletion_timestamp.is_some() || self.availability().holds() {
            return Ok(step);
        }
        let is_old = |revision: &&Revision| self.target.is_none_or(|target| target.stack.id != revision.stack.id);
        let old = self.facts.revisions.iter().filter(is_old).filter(|revision| is_settled(revision));
        let mut old = old.filter_map(|revision| Some((revision, revision.scaling_group.as_ref()?)));
        let Some((revision, live)) = old.find(|(_, live)| !self.has_enough(live)) else { return Ok(step) };
        match self.shortage(revision, live) {
            Ok(shortage) => Ok(step.or_until(shortage.map(|shortage| shortage.recheck_at))),
            Err(early) => early.into_step(self.facts),
        }
    }

    /// Keeps the time since which nodes have been missing and, once that is long enough, the checklist of why.
    pub fn shortage(&mut self, revision: &Revision, live: &AutoScalingGroup) -> Rule<Option<Shortage>> {
        let facts = self.facts;
        if self.has_enough(live) {
            if facts.revisions.len() == 1 {
                self.status.short_since = None;
            }
            return Ok(None);
        }
        self.has_examined = true;

        // In a roll only a usable successor is progress, and not an old node's replacement.
        let has_more_nodes = facts.revisions.len() == 1 && ready_nodes(facts) > self.status.ready_nodes;
        let is_progressing = has_more_nodes || self.status.progress.observed_generation != facts.generation();
        let since = self.status.short_since.take().filter(|_| !is_progressing).unwrap_or(stored(facts.now));
        let since = self.status.short_since.insert(since).0;
        let deadline = later(since, self.spec.join_timeout());
        let (first_look, is_overdue) = (later(since, diagnosis::grace(facts)).min(deadline), facts.now >= deadline);
        let is_time_to_look = facts.now >= first_look
            || facts.is_nudged
            || !self.status.diagnosis.is_empty()
            || !revision.issues().is_empty();
        let next_look = if is_time_to_look { self.diagnose(revision, is_overdue)? } else { first_look };

        let lacking: Vec<_> = live.active().filter_map(|instance| self.what_lacks(instance)).collect();
        let ready = count(live.active()) - count(&lacking);
        let unlaunched = live.desired.saturating_sub(count(live.active()));
        let unlaunched = (unlaunched > 0).then(|| format!("{unlaunched} not launched yet"));
        let new = if self.status.rollout.is_some() && self.is_target(&revision.stack) { "new " } else { "" };
        Ok(Some(Shortage {
            tally: format!("{ready} of {} {new}nodes are Ready", live.desired),
            missing: some_of(unlaunched.into_iter().chain(lacking)),
            is_overdue,
            recheck_at: if is_overdue { next_look } else { next_look.min(deadline) },
        }))
    }

    pub fn has_enough(&self, live: &AutoScalingGroup) -> bool {
        count(live.active().filter(|instance| self.what_lacks(instance).is_none())) >= live.desired
    }

    /// A cause needs a person at once, unless it is a want of capacity, which often passes.
    pub fn with_cause(&self, shortage: &Shortage) -> Option<Report> {
        let (reason, cause) = self.found_cause()?;
        let message = format!("{}: {cause}{}", shortage.tally, self.way_back());
        let may_pass = reason == Reason::InsufficientCapacity && !shortage.is_overdue;
        Some(if may_pass { Report::waiting(reason, message) } else { Report::stalled(reason, message) })
    }

    /// For a new node that is Ready and not usable. A failed command does not pass by itself.
    fn with_flaw(&self, shortage: &Shortage) -> Option<Report> {
        let is_final = |flaw: &Flaw| matches!(flaw, Flaw::FailedCommand(_));
        let (node, flaw) = self.successors.flaws.iter().find(|(_, flaw)| shortage.is_overdue || is_final(flaw))?;
        let message = format!("{}: node {node} {flaw}; {}{}", shortage.tally, flaw.remedy(), self.way_back());
        Some(Report::stalled(if is_final(flaw) { Reason::BootstrapFailed } else { Reason::NodesNotReady }, message))
    }

    fn way_back(&self) -> &'static str {
        if self.status.rollout.is_some() && self.status.verdict.is_none() {
            ", or revert the spec to roll back"
        } else {
            ""
        }
    }

    pub fn ready(&self, live: &AutoScalingGroup) -> Report {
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

    /// Once this spec has been Ready, nodes that an autoscaler is adding do not change that. Losing one does.
    fn stays_ready(&self, live: &AutoScalingGroup) -> bool {
        let mut nodes = live.active().filter_map(|instance| self.facts.node_of(instance));
        let (progress, generation) = (&self.status.progress, self.facts.generation());
        let was_rolled_back =
            Report::standing_stall(progress, generation).is_some_and(|it| it.reason == Reason::RolledBack);
        (progress.holds(READY, Some(generation)) || was_rolled_back)
            && self.status.rollout.is_none()
            && nodes.all(|node| node.health != NodeHealth::Lost)
            && ready_nodes(self.facts) >= self.status.ready_nodes.min(live.desired)
    }

    pub fn what_lacks(&self, instance: &Instance) -> Option<String> {
        self.facts.why_not_ready(instance).or_else(|| {
            let name = &self.facts.node_of(instance)?.name;
            Some(format!("node {name} {}", self.successors.flaws.get(name.as_str())?))
        })
    }
}
