//! When a roll may begin or go on, and when it gives its turn to another group.

use drover_crds::condition::{READY, STALLED};
use drover_crds::{NodeGroup, Reason, keys};
use jiff::{SignedDuration, Timestamp};

use super::planner::Planner;
use crate::group::step::{Rule, Step};
use crate::group::{Need, window};
use crate::report::{Report, State};
use crate::saturating::later;
use crate::tenant;
use crate::text::some_of;

/// Nothing announces that another group's roll has ended.
const SLOT_POLL: SignedDuration = SignedDuration::from_secs(5);

/// The waits of a roll that can last for days.
const LONG_WAITS: [Reason; 4] =
    [Reason::AwaitingApproval, Reason::Frozen, Reason::RolloutPaused, Reason::WaitingForWindow];

impl Planner<'_> {
    /// Waits for the turn of the roll to this revision, unless it has begun. Returns the group's size.
    pub fn begin_roll(&mut self, stack_name: &str) -> Rule<u32> {
        if self.status.rollout.is_none() && self.facts.revisions.len() == 1 {
            self.pause(stack_name).map_or(Ok(()), Err)?;
            if !self.is_urgent(stack_name) {
                self.schedule(stack_name).map_or(Ok(()), Err)?;
                self.await_predecessors()?;
                self.queue()?.map_or(Ok(()), Err)?;
            }
        }
        self.roll_size()
    }

    /// Why no further node may be started on, if there is a reason. `canary` is what that waits for.
    pub fn hold(&mut self, stack_name: &str, canary: Option<Step>) -> Rule<Option<Step>> {
        let mut hold = None;
        if self.status.verdict.is_none() {
            hold = self.pause(stack_name).or(canary);
            if hold.is_none() && !self.is_urgent(stack_name) {
                hold = self.schedule(stack_name);
                if hold.is_none() && self.status.rollout.as_ref().is_some_and(|rollout| rollout.gave_up_turn) {
                    hold = self.queue()?;
                }
            }
        }
        if let (None, Some(rollout)) = (&hold, &mut self.status.rollout) {
            rollout.gave_up_turn = false;
        }
        Ok(hold)
    }

    pub fn is_urgent(&self, stack_name: &str) -> bool {
        self.facts.is_authority_urgent() || self.facts.is_ordered_now(|| stack_name.into())
    }

    /// The wait for a window or a freeze. A tenant that has asked to go past it is told why it cannot.
    fn schedule(&self, stack_name: &str) -> Option<Step> {
        let hold = window::hold(self.facts)?;
        let Some(tenant) = self.facts.tenant().filter(|_| self.facts.is_ordered(keys::ROLLOUT_NOW, stack_name)) else {
            return Some(hold);
        };
        let problem = format!("takes no tenant past a freeze or a window, so {}; remove it", hold.report.message);
        Some(hold.reporting(tenant::refusal(tenant, &format!("annotation {}", keys::ROLLOUT_NOW), &problem)))
    }

    fn pause(&self, stack_name: &str) -> Option<Step> {
        let remedy = if self.spec.is_paused() { "unset spec.rollout.paused" } else { "run `drover rollout resume`" };
        let report = if let Some(why) = self.unfit_to_abort(stack_name) {
            Report::stalled(
                Reason::RolloutPaused,
                format!("the roll cannot be aborted, because {why}; edit the spec, or run `drover rollout resume`"),
            )
        } else if self.facts.is_paused() {
            Report::waiting(Reason::RolloutPaused, format!("replacing nodes is paused; {remedy}"))
        } else {
            return None;
        };
        Some(Step::report(report))
    }

    fn queue(&self) -> Rule<Option<Step>> {
        let others = self.facts.rolling_ahead.as_ref().ok_or(Need::RollSlot)?;
        let message = format!("waiting for {} to finish, by the cluster's spec.maxConcurrentRollouts", some_of(others));
        Ok((!others.is_empty()).then(|| self.queued(message)))
    }

    fn await_predecessors(&self) -> Rule {
        let (facts, names) = (self.facts, self.spec.rolls_after());
        let refuse = |message: String| {
            Err(Step::report(Report::stalled(Reason::InvalidSpec, message)).until(self.after(SLOT_POLL)).into())
        };
        if let Some(circle) = facts.fleet.circle_of_groups(&facts.group) {
            return refuse(format!(
                "groups wait for each other in a circle ({}); correct spec.rollout.after",
                circle.join(" after ")
            ));
        }
        // One commit's edits are applied one by one, and each group notices a release by itself.
        let since = self.status.due_roll.as_ref().map_or(facts.now, |roll| roll.since.0);
        if !names.is_empty() && facts.now < later(since, facts.settle_time) {
            return Err(self
                .queued(format!("waiting to see whether {} will roll, by spec.rollout.after", some_of(names)))
                .into());
        }
        for name in names {
            let Some(group) = facts.fleet.sibling(&facts.group, name) else {
                return refuse(format!(
                    "this namespace has no NodeGroup {name} in the same cluster; correct spec.rollout.after"
                ));
            };
            if !is_ready(group) {
                return Err(self.queued(format!("waiting for {name} to be Ready, by spec.rollout.after")).into());
            }
        }
        Ok(())
    }

    fn queued(&self, message: String) -> Step {
        Step::report(Report::waiting(Reason::RolloutQueued, message)).until(self.after(SLOT_POLL))
    }

    /// A roll that gets nowhere must not starve the others. One that has left its group short keeps them waiting.
    /// Returns when to consider that again.
    pub fn give_up_turn_if_idle(&mut self, report: &Report) -> Option<Timestamp> {
        let (is_whole, status) = (self.availability().is_whole(), &mut self.status);
        let rollout = status.rollout.as_mut()?;
        // A verdict may be on its way, which the other groups must hear of before they try the same release.
        let is_being_judged =
            self.trial.is_some() && (rollout.unjoined_since.is_some() || status.drain.failure.is_some());
        let stalled_since = status.progress.condition(STALLED).map_or(self.facts.now, |it| it.last_transition_time.0);
        let judged_by = later(stalled_since, self.spec.join_timeout().max(self.spec.reschedule_timeout()));
        let is_stalled = report.state == State::Stalled;
        let waits = is_stalled && is_being_judged && self.facts.now < judged_by;
        let is_idle = (is_stalled && !waits) || LONG_WAITS.contains(&report.reason);
        rollout.gave_up_turn |= is_whole && is_idle;
        waits.then_some(judged_by)
    }
}

fn is_ready(group: &NodeGroup) -> bool {
    group.status.as_ref().is_some_and(|status| status.progress.holds(READY, group.metadata.generation))
}
