//! A new revision is on trial until pods have arrived on it, or its canary has passed. Until then the one that is known to work stays whole: it
//! replaces the instances that it loses, and takes the autoscaler's growth.

use drover_crds::RolloutStatus;
use jiff::Timestamp;

use super::{AutoScalingGroup, Facts, Node, Revision};
use crate::report::stored;
use crate::saturating::{count, later};
use crate::stack::Phase;

/// How many times [`Facts::settle_time`] the old revision may lack instances before it is taken to be unable to launch.
const LAUNCH_PATIENCE: i32 = 4;
/// Likewise, how long the roll waits for its new instances to join, before it replaces them like dead nodes.
const BOOT_PATIENCE: i32 = 10;

#[derive(Clone, Copy)]
pub(super) struct Trial<'a> {
    /// The revision to fall back on.
    pub fallback: &'a Revision,
    pub live: &'a AutoScalingGroup,
    /// Whether its instances that have yet to join are left to do so.
    pub spares_booting: bool,
    /// Until when the roll waits for the nodes that it is short of.
    pub waits_until: Option<Timestamp>,
}

/// The stack that a roll begins with trust in: the one with the most nodes that work, if any do.
pub(super) fn first_proven(facts: &Facts) -> Option<String> {
    let is_canary = |revision: &Revision| revision.deployed.record.canary.as_ref().is_some_and(|it| !it.passed);
    let base = facts.base().filter(|base| !is_canary(base)).or(facts.revisions.first())?;
    let has_ready_node = base.instances().filter_map(|instance| facts.node_of(instance)).any(Node::is_ready);
    (has_ready_node || facts.revisions.len() > 1).then(|| base.stack.name.clone())
}

/// Whether the target is what the roll began with, or what a verdict has chosen.
pub(super) fn is_way_back(facts: &Facts, target: &Revision) -> bool {
    facts.revisions.first().is_some_and(|oldest| oldest.stack.id == target.stack.id) || facts.verdict().is_some()
}

impl<'a> Trial<'a> {
    /// `None` once it is over, or if there is nothing to fall back on. `usable` counts the target's nodes.
    pub fn of(facts: &'a Facts, target: &Revision, usable: u32, rollout: &mut RolloutStatus) -> Option<Self> {
        let trial = Self::if_needed(facts, target, usable, rollout);
        if trial.is_none() {
            Self::pass(target, rollout);
        }
        trial
    }

    pub fn pass(target: &Revision, rollout: &mut RolloutStatus) {
        rollout.fallback_short_since = None;
        if rollout.new_nodes > 0 {
            rollout.proven_stack = Some(target.stack.name.clone());
        }
    }

    fn if_needed(facts: &'a Facts, target: &Revision, usable: u32, rollout: &mut RolloutStatus) -> Option<Self> {
        let proven = rollout.proven_stack.as_ref().filter(|name| **name != target.stack.name)?;
        if is_way_back(facts, target) {
            return None;
        }
        let fallback = facts.revisions.iter().find(|revision| revision.stack.name == *proven)?;
        let live = fallback.scaling_group.as_ref()?;
        let is_sound = matches!(fallback.stack.status.phase(), Phase::Settled | Phase::Updating | Phase::UpdateUndone);
        let has_canary = rollout.canary.as_ref().is_some_and(|canary| !canary.progress.passed);
        let is_needless = live.desired == 0 && usable >= rollout.target_size && !has_canary;

        let is_unlaunched = count(live.active()) < live.desired;
        let is_short = is_unlaunched || live.active().any(|instance| !facts.has_served(instance));
        let since = (is_short && usable > 0).then(|| rollout.fallback_short_since.clone().unwrap_or(stored(facts.now)));
        let patience = facts.settle_time.saturating_mul(if is_unlaunched { LAUNCH_PATIENCE } else { BOOT_PATIENCE });
        let deadline = since.as_ref().map(|since| later(since.0, patience));
        rollout.fallback_short_since = since;

        let is_overdue = deadline.is_some_and(|time| facts.now >= time);
        let trial = Self { fallback, live, spares_booting: !is_overdue, waits_until: deadline.filter(|_| !is_overdue) };
        (is_sound && !is_needless && !(is_overdue && is_unlaunched)).then_some(trial)
    }

    pub fn keeps(trial: Option<Self>, revision: &Revision) -> bool {
        trial.is_some_and(|trial| trial.fallback.stack.id == revision.stack.id)
    }
}
