//! A new revision is on trial until pods have arrived on it. Until then the one that is known to work stays whole: it
//! replaces the instances that it loses, and takes the autoscaler's growth.

use drover_crds::RolloutStatus;
use jiff::Timestamp;

use super::decision::later;
use super::resize::count;
use super::{Capacity, Facts, Revision};
use crate::report::stored;
use crate::stack::Phase;

/// How many times `--retry-after` the old revision may lack instances before it is taken to be unable to launch.
const LAUNCH_PATIENCE: i32 = 4;

#[derive(Clone, Copy)]
pub(super) struct Trial<'a> {
    /// The revision to fall back on.
    pub fallback: &'a Revision,
    pub live: &'a Capacity,
    /// When it is given up, if it still cannot launch.
    pub gives_up_at: Option<Timestamp>,
}

/// The stack that a roll begins with trust in: the one with the most nodes that work, if any do.
pub(super) fn first_proven(facts: &Facts) -> Option<String> {
    let base = facts.base()?;
    let has_ready_node = base.instances().filter_map(|instance| facts.node_of(instance)).any(|node| node.is_ready());
    (has_ready_node || facts.revisions.len() > 1).then(|| base.stack.name.clone())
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
        rollout.unlaunched_since = None;
        if rollout.new_nodes > 0 {
            rollout.proven_stack = Some(target.stack.name.clone());
        }
    }

    fn if_needed(facts: &'a Facts, target: &Revision, usable: u32, rollout: &mut RolloutStatus) -> Option<Self> {
        let proven = rollout.proven_stack.as_ref().filter(|name| **name != target.stack.name)?;
        // A rollback goes to what the roll began with.
        if facts.revisions.first().is_some_and(|oldest| oldest.stack.id == target.stack.id) {
            return None;
        }
        let fallback = facts.revisions.iter().find(|revision| revision.stack.name == *proven)?;
        let live = fallback.capacity.as_ref()?;
        let is_sound = matches!(fallback.stack.status.phase(), Phase::Settled | Phase::Updating | Phase::UpdateUndone);
        let is_needless = live.desired == 0 && usable >= rollout.target_size;

        let is_short = count(live.active()) < live.desired && usable > 0;
        let since = is_short.then(|| rollout.unlaunched_since.clone().unwrap_or(stored(facts.now)));
        let gives_up_at = since.as_ref().map(|since| later(since.0, facts.first_retry.saturating_mul(LAUNCH_PATIENCE)));
        rollout.unlaunched_since = since;
        let can_launch = gives_up_at.is_none_or(|time| facts.now < time);
        (is_sound && can_launch && !is_needless).then_some(Self { fallback, live, gives_up_at })
    }

    pub fn keeps(trial: Option<Self>, revision: &Revision) -> bool {
        trial.is_some_and(|trial| trial.fallback.stack.id == revision.stack.id)
    }
}
