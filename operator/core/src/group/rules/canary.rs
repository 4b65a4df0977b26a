//! A canary: some new nodes first, with real pods on them, a soak, and an approval if the spec asks for one.

use drover_crds::{Canary, CanaryStatus, Reason, keys};

use super::planner::Planner;
use crate::group::departure::strikes;
use crate::group::step::{Rule, Step};
use crate::group::trial::{self, Trial};
use crate::group::{Node, Revision};
use crate::report::{Report, stored};
use crate::saturating::{count, later};

/// Keeps the status small.
const MAX_WATCHED: usize = 200;

pub(super) enum Stage {
    /// There is none, or it has passed.
    Over,
    /// So many nodes are to be replaced.
    Filling(u32),
    Waiting(Step),
}

impl<'a> Planner<'a> {
    /// Makes the status's canary that of this target, from its record if the status has been lost.
    pub fn take_up_canary(&mut self, target: &Revision) {
        let Some(rollout) = &mut self.status.rollout else { return };
        let (name, recorded) = (&target.stack.name, &target.deployed.record.canary);
        let is_wanted = self.spec.canary().is_some()
            && rollout.target_size > 0
            && !trial::is_way_back(self.facts, target)
            && !self.facts.is_authority_urgent();
        if rollout.canary.as_ref().is_none_or(|it| it.stack_name != *name) {
            let is_new = is_wanted && rollout.proven_stack.as_ref().is_some_and(|proven| proven != name);
            let progress = recorded.clone().or(is_new.then(Default::default));
            rollout.canary =
                progress.map(|progress| CanaryStatus { stack_name: name.clone(), progress, ..CanaryStatus::default() });
        }
        if let Some(CanaryStatus { progress, .. }) = &mut rollout.canary {
            progress.approved |= self.facts.is_ordered(keys::ROLLOUT_APPROVED, name);
            progress.passed |= !is_wanted;
        }
    }

    pub fn follow_canary(&mut self, target: &'a Revision, retiring: &[&'a Revision], size: u32) -> Rule<Stage> {
        let canary = self.status.rollout.as_ref().and_then(|rollout| rollout.canary.clone());
        let (Some(spec), Some(mut canary)) = (self.spec.canary(), canary.filter(|it| !it.progress.passed)) else {
            return Ok(Stage::Over);
        };
        let new = self.ready_nodes_of(&[target]);
        if new.is_empty() || self.status.drain.failure.as_ref().is_some_and(|failure| failure.rejects_revision) {
            canary.progress.soaking_since = None;
        }
        let unfilled =
            if canary.progress.soaking_since.is_none() { self.nodes_to_fill(spec, retiring, size)? } else { None };
        let stage = match unfilled {
            Some(nodes) => Stage::Filling(nodes),
            None => self.soak(spec, &mut canary, &new)?,
        };
        if let Some(rollout) = &mut self.status.rollout {
            if canary.progress.passed {
                canary.watched.clear();
                Trial::pass(target, rollout);
            }
            rollout.canary = Some(canary);
        }
        Ok(stage)
    }

    /// `None` once enough nodes have been replaced, and pods run on them.
    fn nodes_to_fill(&self, spec: &Canary, retiring: &[&'a Revision], size: u32) -> Rule<Option<u32>> {
        let (facts, drain) = (self.facts, &self.status.drain);
        let (wanted, new, old) = (spec.nodes_of(size), self.serving_successors(), self.ready_nodes_of(retiring));
        let old_groups = retiring.iter().flat_map(|old| &old.scaling_group);
        let replaced = size.saturating_sub(old_groups.map(|live| live.desired.max(count(live.active()))).sum());
        let is_quiet = drain.awaited.is_empty() && drain.failure.is_none() && self.status.drain_deadline.is_none();
        if replaced < wanted || count(&new) < replaced || !is_quiet {
            let begun = count(old.iter().filter(|node| node.draining_since().is_some()));
            return Ok(Some(wanted.max(replaced + begun)));
        }
        let runs_replicas = |nodes: &[&Node]| -> Rule<bool> {
            Ok(self.pods_on(nodes)?.iter().any(|pod| pod.is_ready && pod.replicated_by().is_some()))
        };
        let proves_nothing =
            (!runs_replicas(&new)? && runs_replicas(&old)?) || strikes::has_open_suspect(facts, drain, &new, &old)?;
        Ok(proves_nothing.then_some(replaced + 1))
    }

    fn soak(&mut self, spec: &Canary, canary: &mut CanaryStatus, new: &[&Node]) -> Rule<Stage> {
        let now = self.facts.now;
        let until = later(canary.progress.soaking_since.get_or_insert(stored(now)).0, spec.soak());
        let pods = self.pods_on(new)?;
        let working = pods.iter().filter(|pod| pod.is_ready).filter_map(|pod| pod.replicated_by());
        for owner in working {
            if canary.watched.len() < MAX_WATCHED {
                canary.watched.insert(owner.to_string());
            }
        }
        let (next_look, drain) = (self.after(self.facts.first_retry), &self.status.drain);
        let nodes = format!(
            "the canary of {} of {} nodes",
            new.len(),
            self.status.rollout.as_ref().map_or(0, |it| it.target_size)
        );
        let report = if now < until || !drain.awaited.is_empty() || drain.failure.is_some() {
            Report::waiting(Reason::Soaking, format!("{nodes} soaks until {until}"))
        } else if spec.approve && !canary.progress.approved {
            let name = &self.facts.id.name;
            let message =
                format!("{nodes} has soaked; run `drover rollout approve {name}`, or `drover rollout abort {name}`");
            Report::waiting(Reason::AwaitingApproval, message)
        } else {
            canary.progress.passed = true;
            return Ok(Stage::Over);
        };
        Ok(Stage::Waiting(Step::report(report).until(next_look).or_until((now < until).then_some(until))))
    }
}
