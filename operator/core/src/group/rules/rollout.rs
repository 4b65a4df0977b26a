//! Replacing nodes: grow the target revision by the surge, wait for usable nodes, let old ones leave, and repeat.
//!
//! Every other revision is retiring, however it came to be. So a rollback or a change of mind is the same roll with
//! another target, within the same surge.

use drover_crds::Reason;
use jiff::{SignedDuration, Timestamp};

use super::canary::Stage;
use super::planner::Planner;
use super::replacing::Roll;
use super::resize::Sizes;
use super::scaling_group::{resume, suspend};
use super::stack_wait::await_settled;
use crate::group::budget::Budget;
use crate::group::departure::Successors;
use crate::group::step::{Rule, Step, Stop};
use crate::group::trial::Trial;
use crate::group::{AutoScalingGroup, Revision};
use crate::report::Report;
use crate::saturating::{count, later};
use crate::stack::{Phase, Settings};
use crate::text::some_of;

/// How long a terminated instance may keep the others' places empty.
const SHUTDOWN: SignedDuration = SignedDuration::from_mins(2);

impl<'a> Planner<'a> {
    pub fn roll(&mut self, target: &'a Revision, retiring: &[&'a Revision]) -> Rule<Step> {
        let size = self.roll_size()?;
        self.successors = Successors::of(self.facts, target, retiring)?;
        if self.status.verdict.is_none() {
            let (name, release) = (&target.stack.name, target.deployed.record.release());
            self.note_due(name, &release);
            self.note_begun(name, &release);
        }
        self.take_up_canary(target);
        let trial = self.note_progress(target, retiring);
        if trial.is_some() {
            self.watch_new_nodes(target, retiring)?;
        }
        let (canary_nodes, canary_wait) = match self.follow_canary(target, retiring, size)? {
            Stage::Over => (None, None),
            Stage::Filling(nodes) => (Some(nodes), None),
            Stage::Waiting(step) => (None, Some(step)),
        };
        self.claim_only(None);
        self.clear_if_failed(&target.stack, Some(target))?;
        self.diagnose_unsettled(target)?;
        await_settled(&target.stack)?;
        let new = self.scaling_group_of(target)?;
        self.await_sizes()?;
        let settings = self.settings_for(target);
        let settings = Settings { min_size: 0, max_size: settings.max_size.max(new.desired), ..settings };
        self.set_processes(target, new)?;
        // After a lost status, a recorded `desiredCapacity` passes for applied, so the size is recorded with it.
        let record = &target.deployed.record;
        let is_resized = settings.desired_capacity != record.settings.desired_capacity;
        self.update_template(target, settings.clone(), if is_resized { Some(size) } else { record.roll_size })?;
        self.tag_for_autoscaler(target, new)?;
        self.await_authorisation(target, new)?;

        let hold = self.hold(&target.stack.name, canary_wait)?;
        let mut budget = Budget::of(self.spec, size);
        let canary = canary_nodes.map(|nodes| nodes.max(new.desired));
        if let Some(nodes) = canary {
            // Pods can try a new node only if it is there first.
            let early = if budget.surge > 0 { 0 } else { nodes.saturating_sub(count(self.serving_successors())) };
            budget.unavailable = budget.unavailable.min(early);
        }
        let (due, is_held) = (&self.triage.cleared.iter().map(|it| it.instance).collect::<Vec<_>>(), hold.is_some());
        let roll = Roll { facts: self.facts, target, new, retiring, size, budget, trial, canary, due, is_held };
        self.trial = trial;
        for old in retiring {
            match trial.filter(|_| Trial::keeps(trial, old)) {
                Some(trial) => self.stand_by(trial, &roll)?,
                None => self.retire(old)?,
            }
        }
        let gathers_until = self.gathers_places_until();
        if gathers_until.is_none() {
            self.grow(&roll, 0)?;
        }
        self.is_surged = true;
        self.drain_for_taints()?;
        let departure = self.replace_nodes(&roll);

        // What follows can wait, and must not hold up the nodes if it fails or the autoscaler never rests.
        if let Err(Stop::Step(step)) = &departure
            && !step.changes_aws()
            && let Err(Stop::Step(deletion)) = self.delete_emptied(&roll, |phase| phase != Phase::DeleteFailed)
            && deletion.changes_aws()
        {
            return Ok(*deletion);
        }
        departure?;
        self.delete_emptied(&roll, |phase| phase != Phase::DeleteFailed)?;
        self.update_template(target, settings, Some(size))?;
        self.await_nodes(target, new)?;
        if retiring.iter().all(|old| old.instances().next().is_none()) {
            self.delete_emptied(&roll, |phase| phase == Phase::DeleteFailed)?;
            retiring.iter().try_for_each(|old| await_settled(&old.stack))?;
        }
        let step = hold.unwrap_or_else(|| Step::report(self.awaiting_departures()));
        Ok(step.or_until(trial.and_then(|trial| trial.waits_until)).or_until(gathers_until))
    }

    /// A batch's places come free one by one. While no capacity is missing they are filled together, so that the next
    /// batch is one too.
    fn gathers_places_until(&self) -> Option<Timestamp> {
        let last = self.status.drain.terminated.values().map(|time| time.0).max()?;
        Some(later(last, SHUTDOWN)).filter(|time| self.facts.now < *time && self.availability().is_whole())
    }

    /// Keeps the revision that is known to work able to launch and to grow.
    fn stand_by(&mut self, Trial { fallback, live, .. }: Trial, roll: &Roll) -> Rule {
        await_settled(&fallback.stack)?;
        suspend(live, &["AZRebalance"], self.rolling())?;
        // The pods that are sent back need the room that the roll has taken.
        let is_rejected = self.status.drain.failure.as_ref().is_some_and(|failure| failure.rejects_revision);
        let desired = if is_rejected { live.desired.max(roll.size) } else { live.desired };
        let headroom = Settings::of(self.spec).max_size.saturating_sub(roll.size);
        self.set_sizes(fallback, live, Sizes { min: 0, max: desired + headroom, desired }, self.rolling())?;
        resume(live, &["Launch"], self.rolling())
    }

    /// Keeps an old revision from growing.
    fn retire(&mut self, old: &Revision) -> Rule {
        match old.stack.status.phase() {
            // It has nodes, and until the update is over CloudFormation may put its bounds back.
            Phase::Updating => return await_settled(&old.stack),
            phase if phase.is_in_progress() => return Ok(()),
            _ => {}
        }
        if let Some(live) = &old.scaling_group {
            // Launches stop first. If the autoscaler slips in before the maximum does, it then takes no node with it.
            suspend(live, &["AZRebalance", "Launch"], self.rolling())?;
            let size = live.desired.min(count(live.active()));
            if live.desired > 0 {
                self.set_sizes(old, live, Sizes { min: 0, max: size, desired: size }, self.rolling())?;
            }
        }
        Ok(())
    }

    fn delete_emptied(&mut self, roll: &Roll, is_due: impl Fn(Phase) -> bool) -> Rule {
        let is_emptied = |old: &&&Revision| {
            let phase = old.stack.status.phase();
            is_due(phase)
                && !phase.is_in_progress()
                && old.instances().next().is_none()
                && !Trial::keeps(roll.trial, old)
        };
        let Some(old) = roll.retiring.iter().find(is_emptied) else { return Ok(()) };
        // Labels can be set by anyone, so they count only when there is no Auto Scaling group to ask.
        if old.scaling_group.is_none() && self.facts.has_unexplained_node() {
            let message = format!("the group of stack {} is gone; waiting for its nodes to go", old.stack.name);
            return Err(Report::waiting(Reason::RollingOut, message).into());
        }
        Err(self.delete_stack(&old.stack)?.into())
    }

    /// Grows the target as far as the surge allows, and by `extra` beyond that.
    pub fn grow(&mut self, roll: &Roll, extra: u32) -> Rule {
        let Roll { target, new, size, budget, .. } = *roll;
        // While it is held, only nodes that were begun on or that are broken get successors.
        let is_stopped = roll.is_held || self.status.drain.failure.is_some();
        let for_broken = budget.surge.min(roll.broken_nodes());
        let room = |size: u32, surge: u32| (size + surge).saturating_sub(roll.places_taken()).min(size);
        let room_within = |size: u32| {
            let most = if is_stopped { 0 } else { roll.canary.unwrap_or(u32::MAX) };
            room(size, budget.surge).min(most).max(room(size, for_broken)).max(new.desired + extra)
        };
        let desired = room_within(size);
        let max = if roll.trial.is_some() { desired } else { room_within(Settings::of(self.spec).max_size) };
        self.set_sizes(target, new, Sizes { min: 0, max, desired }, self.growing())
    }

    fn note_progress(&mut self, target: &Revision, retiring: &[&Revision]) -> Option<Trial<'a>> {
        let new_nodes = count(self.serving_successors());
        let rollout = self.status.rollout.as_mut()?;
        // A long drain may follow, in which nothing else looks at the join timeout.
        if new_nodes > rollout.new_nodes {
            self.status.short_since = None;
        }
        rollout.new_nodes = new_nodes;
        rollout.old_nodes =
            count(retiring.iter().flat_map(|old| &old.scaling_group).flat_map(AutoScalingGroup::active));
        let trial = Trial::of(self.facts, target, new_nodes, rollout);
        if trial.is_none() {
            rollout.unjoined_since = None;
            self.status.drain.strikes.clear();
        }
        trial
    }

    /// An instance that someone has put on standby never leaves by itself, so it is named.
    fn awaiting_departures(&self) -> Report {
        let mut report = self.rolling();
        let leaving = self.facts.revisions.iter().flat_map(Revision::instances).filter(|instance| instance.is_leaving);
        let leaving = some_of(leaving.map(|instance| &instance.id));
        if !leaving.is_empty() {
            report.message = format!("{}; waiting for {leaving} to terminate, or to leave standby", report.message);
        }
        report
    }

    /// Asking again for an instance that would not join, after an autoscaler has removed it, ends no stall.
    pub fn growing(&self) -> Report {
        let stall = Report::standing_stall(&self.status.progress, self.facts.generation());
        stall.filter(|_| self.status.short_since.is_some()).unwrap_or_else(|| self.rolling())
    }

    pub fn rolling(&self) -> Report {
        if let Some(verdict) = &self.status.verdict {
            return Report::waiting(Reason::RollingOut, format!("rolling back, because {}", verdict.evidence));
        }
        let rollout = self.status.rollout.clone().unwrap_or_default();
        let causes =
            self.facts.revisions.iter().map(|revision| self.facts.differences(revision)).find(|all| !all.is_empty());
        let cause = causes.map(|causes| format!(" for {}", some_of(causes))).unwrap_or_default();
        let message = format!(
            "replacing nodes{cause}: {} of {} new ones are Ready, and {} old ones are left",
            rollout.new_nodes, rollout.target_size, rollout.old_nodes
        );
        Report::waiting(Reason::RollingOut, message)
    }
}
