//! A roll, as a departure: which old nodes may go, how many, and what takes their place.

use drover_crds::Reason;

use super::planner::Planner;
use crate::group::budget::Budget;
use crate::group::departure::{
    Candidate, Care, Departure, Forecast, Keep, POLL, Quota, Replacement, has_started_up, in_order_of_leaving,
};
use crate::group::step::{Rule, Step};
use crate::group::trial::Trial;
use crate::group::{AutoScalingGroup, Facts, Instance, Need, Revision};
use crate::report::Report;
use crate::saturating::{count, later};
use crate::stack::Phase;
use crate::workload::{Node, NodeHealth};

/// A roll as it stands.
#[derive(Clone, Copy)]
pub(super) struct Roll<'r, 'a> {
    pub facts: &'a Facts,
    pub target: &'a Revision,
    pub new: &'a AutoScalingGroup,
    pub retiring: &'r [&'a Revision],
    pub size: u32,
    pub budget: Budget,
    pub trial: Option<Trial<'a>>,
    /// While a canary is being filled, the most nodes that the target may have.
    pub canary: Option<u32>,
    /// The instances of any revision that would have to be replaced even without the roll.
    pub due: &'r [&'a Instance],
    /// It is paused, or outside its window.
    pub is_held: bool,
}

impl<'a> Roll<'_, 'a> {
    /// What the size and the surge have to hold besides the target's size. An instance that is still shutting down
    /// counts: reserved capacity is not free until it has gone.
    pub fn places_taken(&self) -> u32 {
        let leaving = self.new.instances.iter().filter(|instance| instance.is_leaving);
        let unlaunched = self.trial.map_or(0, |trial| trial.live.desired.saturating_sub(count(trial.live.active())));
        count(self.retiring.iter().flat_map(|old| old.instances()).chain(leaving)) + unlaunched
    }

    pub fn broken_nodes(&self) -> u32 {
        let is_broken = |it: &&Instance| self.due.contains(it) || self.facts.node_of(it).is_some_and(has_broken_down);
        count(self.old_instances().chain(self.due_new_instances()).filter(is_broken))
    }

    /// They leave as old ones do, within the same budget, and the revision grows back.
    fn due_new_instances(&self) -> impl Iterator<Item = &'a Instance> {
        self.new.active().filter(|instance| self.due.contains(instance))
    }

    /// The nodes of a stack that someone is deleting cannot be counted on.
    fn old_instances(&self) -> impl Iterator<Item = &'a Instance> {
        let old = self.retiring.iter().copied().filter(|old| old.stack.status.phase() != Phase::Deleting);
        old.flat_map(|old| &old.scaling_group).flat_map(AutoScalingGroup::active)
    }

    fn candidates(&self, successors: &[&Node]) -> Vec<Candidate<'a>> {
        let trial_of = |instance: &Instance| self.trial.filter(|trial| trial.fallback.instance(&instance.id).is_some());
        let is_spared =
            |it: &&Instance| trial_of(it).is_some_and(|trial| trial.spares_booting) && !self.facts.has_served(it);
        let instances = self.old_instances().filter(|it| !is_spared(it)).chain(self.due_new_instances()).collect();
        let mut candidates = in_order_of_leaving(self.facts, instances, successors);
        for candidate in &mut candidates {
            candidate.is_due = candidate.instance.is_some_and(|it| self.due.contains(&it));
            candidate.is_abandoned = self.trial.is_some()
                && candidate
                    .instance
                    .is_some_and(|it| trial_of(it).is_none() && self.target.instance(&it.id).is_none());
            candidate.is_expendable =
                candidate.instance.is_some_and(|it| !self.facts.has_served(it) && trial_of(it).is_none());
        }
        candidates
    }

    /// Even a node that is not Ready waits for a successor, or an outage would have them all replaced at once.
    fn quota(&self, candidates: &[Candidate], successors: u32) -> Quota {
        let floor = self.size.saturating_sub(self.budget.unavailable);
        let above_floor = |old: u32| (successors + old).saturating_sub(floor);
        Quota::Nodes {
            any: above_floor(count(candidates.iter().filter(|candidate| !candidate.is_expendable))),
            usable: above_floor(count(candidates.iter().filter(|candidate| candidate.is_usable()))),
        }
    }

    /// A canary has taken the place of old nodes, so those have to be back before it is cordoned.
    fn can_spare_new_nodes(&self) -> bool {
        let is_up = |node: &Node| node.is_usable() || has_started_up(self.facts, node);
        let is_back = |it: &&Instance| self.facts.has_served(it) && self.facts.node_of(it).is_none_or(is_up);
        let old = count(self.old_instances().filter(is_back));
        let has_begun = self.new.active().filter_map(|instance| self.facts.node_of(instance)).any(Node::is_rejected);
        self.trial.is_none() || has_begun || old + self.budget.unavailable >= self.size
    }

    /// Auto Scaling launches in the emptiest zone, so one more node for each other zone reaches the one that is needed.
    fn may_reach_further(&self) -> bool {
        let other_zones = count(&self.new.zones).saturating_sub(1);
        let is_replaced = self.new.desired + count(self.old_instances()) >= self.size;
        other_zones > 0
            && is_replaced
            && self.new.desired + self.places_taken() < self.size + self.budget.surge + other_zones
    }
}

fn has_broken_down(node: &Node) -> bool {
    node.is_broken() && node.health != NodeHealth::Starting
}

impl<'a> Planner<'a> {
    pub fn serving_successors(&self) -> Vec<&'a Node> {
        let usable = self.successors.usable.iter().copied();
        usable.filter(|node| node.draining_since().is_none() && self.is_synced(node)).collect()
    }

    fn staying_successors(&self, roll: &Roll) -> Vec<&'a Node> {
        let mut successors = self.serving_successors();
        successors.retain(|node| roll.due.iter().all(|instance| instance.id != node.instance_id));
        successors
    }

    pub fn replace_nodes(&mut self, roll: &Roll<'_, 'a>) -> Rule {
        let is_growing = count(self.staying_successors(roll)) + count(roll.due_new_instances()) < roll.new.desired;
        let departure = self.departure_of(roll, is_growing)?;
        let outcome = self.depart(&departure)?;
        if let Some(marks) = &mut self.marks {
            marks.rejects_target &= roll.can_spare_new_nodes();
        }
        if outcome.has_proved_replacement
            && let Some(rollout) = &mut self.status.rollout
            && rollout.canary.as_ref().is_none_or(|canary| canary.progress.passed)
        {
            Trial::pass(roll.target, rollout);
        }
        let stall = outcome.step.as_ref().and_then(Step::stall).cloned();
        self.terminate(outcome.drained(), stall.unwrap_or_else(|| self.rolling()))?;
        if outcome.needs_zone
            && !is_growing
            && let Some(rollout) = &mut self.status.rollout
        {
            rollout.has_spare_nodes = true;
            self.grow(roll, 1)?;
        }
        outcome.step.map_or(Ok(()), Err)?;
        let Some(pods) = outcome.blocked else { return Ok(()) };
        // Its successors may be what the pods lack.
        self.await_nodes(roll.target, roll.new)?;
        let remedy = "change the pods or the spec, or set spec.drain.allowStranding";
        let message = format!("no node that stays can take {pods}; {remedy}");
        // Agents go on adding labels and resources to a node for a little while.
        let settled = self.successors.usable.iter().map(|node| node.usable_since().unwrap_or(self.facts.now)).max();
        Err(if settled.is_some_and(|time| self.facts.now < later(time, self.facts.first_retry)) {
            Step::report(Report::waiting(Reason::PodsCannotMove, message)).until(self.after(POLL)).into()
        } else {
            Step::report(Report::stalled(Reason::PodsCannotMove, message))
                .until(self.after(self.facts.first_retry))
                .into()
        })
    }

    fn departure_of(&self, roll: &Roll<'_, 'a>, is_growing: bool) -> Rule<Departure<'a>> {
        let (facts, successors) = (self.facts, self.staying_successors(roll));
        let mut candidates = roll.candidates(&successors);
        let mut quota = roll.quota(&candidates, count(&successors));

        // After a change of mind or of size, old nodes have to make room before any new one can come.
        // They go one at a time, or each could count on another that is about to be cordoned.
        let mut staying = successors.clone();
        let is_overfull = count(candidates.iter().filter(|candidate| !candidate.is_expendable)) > roll.size;
        if successors.is_empty() && is_overfull && roll.size > 0 {
            staying =
                candidates.iter().flat_map(|it| it.nodes.iter().copied()).filter(|node| node.is_usable()).collect();
            quota = quota.at_most(1);
        }
        let is_retrial = !self.status.drain.strikes.is_empty();
        if is_retrial {
            quota = quota.at_most(1);
        }
        if roll.is_held {
            let is_broken = |it: &Candidate| it.nodes.first().is_some_and(|node| has_broken_down(node));
            candidates.retain(|it| it.is_begun() || it.is_expendable || it.is_due || is_broken(it));
        }

        let comes_later = roll.budget.surge == 0;
        let model = successors.first().copied();
        // After a rollback, the spec is not the target's.
        let can_look_up = self.status.verdict.is_none()
            && facts.cluster.as_ref().is_some_and(|cluster| facts.image_choice(cluster).is_ok());
        let hardware = if model.is_none() && comes_later && can_look_up && !candidates.is_empty() {
            facts.lookups.as_ref().ok_or(Need::Lookups)?.chosen_hardware(self.spec)
        } else {
            Vec::new()
        };
        let is_on_trial = roll.trial.is_some();
        let while_unready = is_on_trial && (!comes_later || is_retrial);
        let keep = Keep { while_unscheduled: roll.budget.unavailable == 0, while_unready };
        let replacement = Replacement {
            forecast: Forecast { spec: self.spec, revision: roll.target, model, hardware },
            successors,
            is_on_trial,
            attracts_pods: is_retrial || roll.canary.is_some(),
            comes_later,
            is_growing,
            may_reach_further: roll.may_reach_further(),
        };
        Ok(Departure {
            cause: "is replacing its nodes",
            candidates,
            quota,
            care: if roll.size == 0 { Care::Order } else { Care::Arrival(keep) },
            staying,
            replacement: (roll.size > 0).then_some(replacement),
            ..Departure::none(facts, self.spec)
        })
    }
}
