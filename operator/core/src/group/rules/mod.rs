//! The rules of a group, as methods of one `Planner`.
//!
//! Start with `lifecycle`, `rollout` and `deletion`, which list them in order. The other files each have those of one
//! concern.

mod adoption;
mod boot_taints;
mod canary;
mod conclusion;
mod deletion;
mod diagnosing;
mod exposure;
mod history;
mod holds;
mod launch;
mod leaving;
mod lifecycle;
mod limits;
mod node_sync;
mod orphaning;
mod pause;
mod planner;
mod readiness;
mod releases;
mod replacing;
mod resize;
pub mod retry;
mod role;
mod roll_size;
mod rollback;
mod rollout;
mod same_subnets;
mod scaling_group;
mod single_nodes;
mod stack_wait;
mod unanswered;
mod warnings;
mod watching;

pub use self::launch::role_to_be;
use self::planner::Planner;
use super::departure::{await_interruptions, await_terminations};
use super::step::{Rule, Step};
use super::{Decision, Facts, Need};
use crate::precheck::AsDependent;

pub fn decide(facts: &Facts) -> Result<Decision, Need> {
    if let Some(waiting) = unanswered::outwait(facts) {
        return Ok(waiting);
    }
    let spec = facts.spec_in_effect();
    let mut planner = Planner::new(facts, &spec);
    if let Some(refusal) = planner.hold_to_limits() {
        return Ok(refusal);
    }
    let step = planner.follow_rules().or_else(|stop| stop.into_step(facts))?;
    let step = planner.look_into_old_nodes(step)?;
    let step = planner.judge_trial(step);
    let step = planner.with_single_nodes(step).when_idle(|| planner.record_pause());
    Ok(planner.conclude(step))
}

impl Planner<'_> {
    fn follow_rules(&mut self) -> Rule<Step> {
        await_terminations(self.facts, &mut self.status.drain)?;
        let dependent = self.facts.group.dependent();
        if !(dependent.is_deleted() && dependent.orphans) {
            await_interruptions(self.facts)?;
        }
        match (dependent.is_deleted(), dependent.orphans) {
            (false, _) => self.converge(),
            (true, false) => self.delete(),
            (true, true) => self.orphan(),
        }
    }
}
