//! Replacing nodes: grow the target revision by the surge, wait for Ready, drain old nodes and end them, and repeat.
//!
//! Every other revision is retiring, however it came to be. So a rollback or a change of mind is the same roll with
//! another target, within the same budget.

use drover_crds::{Reason, keys};
use jiff::SignedDuration;

use super::decision::{Planner, Rule, Step};
use super::lifecycle::await_settled;
use super::resize::{Sizes, count};
use super::roll_size::Budget;
use super::scaling_group::suspend;
use super::{Capacity, Instance, Need, NodeHealth, Revision, window};
use crate::report::Report;
use crate::stack::{Phase, Settings};
use crate::text::some_of;

/// Nothing announces that another group's roll has ended.
const SLOT_POLL: SignedDuration = SignedDuration::from_secs(5);

impl<'a> Planner<'a> {
    /// Waits for the roll's turn, unless it has begun. Returns the group's size.
    pub fn begin_roll(&mut self) -> Rule<u32> {
        if self.status.rollout.is_none() && self.facts.revisions.len() == 1 {
            self.hold().map_or(Ok(()), Err)?;
            let others = self.facts.rolling_ahead.as_ref().ok_or(Need::RollSlot)?;
            if !others.is_empty() {
                let message =
                    format!("waiting for {} to finish, by the cluster's spec.maxConcurrentRollouts", some_of(others));
                return Err(Step::report(Report::waiting(Reason::RolloutQueued, message))
                    .until(self.after(SLOT_POLL))
                    .into());
            }
        }
        self.roll_size()
    }

    pub fn roll(&mut self, target: &'a Revision, retiring: &[&'a Revision]) -> Rule<Step> {
        let size = self.roll_size()?;
        self.note_progress(target, retiring);
        self.claim_only(None);
        self.clear_if_failed(&target.stack, Some(target))?;
        self.diagnose_unsettled(target)?;
        await_settled(&target.stack)?;
        let new = self.capacity_of(target)?;
        self.await_sizes()?;
        let settings = Settings::of(self.spec);
        let settings = Settings { min_size: 0, max_size: settings.max_size.max(new.desired), ..settings };
        self.set_processes(target, new)?;
        // After a lost status, a recorded `desiredCapacity` passes for applied, so the size is recorded with it.
        let record = &target.deployed.record;
        let is_resized = settings.desired_capacity != record.settings.desired_capacity;
        self.update_template(target, settings.clone(), if is_resized { Some(size) } else { record.roll_size })?;
        self.tag_for_autoscaler(target, new)?;
        self.await_authorisation(target, new)?;

        retiring.iter().try_for_each(|old| self.retire(old))?;
        let hold = self.hold();
        // While it is held, nodes that were begun on are finished and replaced, and nothing else begins.
        let surge = if hold.is_some() { 0 } else { Budget::of(self.spec, size).surge };
        self.grow(target, new, retiring, size, surge)?;
        let victims = self.replaceable(new, retiring, size, hold.is_some());
        self.end_when_drained(&victims, self.rolling())?;

        // What follows can wait, and must not hold up the nodes if it fails or the autoscaler never rests.
        self.delete_emptied(retiring, |phase| phase != Phase::DeleteFailed)?;
        self.update_template(target, settings, Some(size))?;
        self.await_nodes(target, new)?;
        if retiring.iter().all(|old| old.instances().next().is_none()) {
            self.delete_emptied(retiring, |phase| phase == Phase::DeleteFailed)?;
            retiring.iter().try_for_each(|old| await_settled(&old.stack))?;
        }
        Ok(hold.unwrap_or_else(|| Step::report(self.awaiting_departures())))
    }

    /// Why no further node may be started on, if there is a reason.
    fn hold(&self) -> Option<Step> {
        if self.facts.group.metadata.annotations.as_ref().is_some_and(|all| all.contains_key(keys::ROLLOUT_PAUSED)) {
            let message = "replacing nodes is paused; run `drover rollout resume`";
            return Some(Step::report(Report::waiting(Reason::RolloutPaused, message)));
        }
        match window::next_opening(&self.facts.windows, self.facts.now) {
            Err(invalid) => Some(Step::report(invalid)),
            Ok(opening) => opening.map(|opening| {
                let message = format!("replacing nodes waits for the maintenance window that opens at {opening}");
                Step::report(Report::waiting(Reason::WaitingForWindow, message)).until(opening)
            }),
        }
    }

    /// Keeps an old revision from growing.
    fn retire(&mut self, old: &Revision) -> Rule {
        match old.stack.status.phase() {
            // It has nodes, and until the update is over CloudFormation may put its bounds back.
            Phase::Updating => return await_settled(&old.stack),
            phase if phase.is_in_progress() => return Ok(()),
            _ => {}
        }
        if let Some(live) = &old.capacity {
            // Launches stop first. If the autoscaler slips in before the maximum does, it then takes no node with it.
            suspend(live, &["AZRebalance", "Launch"], self.rolling())?;
            let size = live.desired.min(active(old));
            if live.desired > 0 {
                self.set_sizes(old, live, Sizes { min: 0, max: size, desired: size }, self.rolling())?;
            }
        }
        Ok(())
    }

    fn delete_emptied(&mut self, retiring: &[&Revision], is_due: impl Fn(Phase) -> bool) -> Rule {
        let is_emptied = |old: &&&Revision| {
            let phase = old.stack.status.phase();
            is_due(phase) && !phase.is_in_progress() && old.instances().next().is_none()
        };
        let Some(old) = retiring.iter().find(is_emptied) else { return Ok(()) };
        // Labels can be set by anyone, so they count only when there is no Auto Scaling group to ask.
        if old.capacity.is_none() && self.facts.has_unexplained_node() {
            let message = format!("the group of stack {} is gone; waiting for its nodes to go", old.stack.name);
            return Err(Report::waiting(Reason::RollingOut, message).into());
        }
        Err(self.delete_stack(&old.stack)?.into())
    }

    /// An instance that is still shutting down counts: reserved capacity is not free until it has gone.
    fn grow(&mut self, target: &Revision, new: &Capacity, retiring: &[&Revision], size: u32, surge: u32) -> Rule {
        let leaving = new.instances.iter().filter(|instance| instance.is_leaving);
        let others = count(retiring.iter().flat_map(|old| old.instances()).chain(leaving));
        let room_within = |size: u32| (size + surge).saturating_sub(others).min(size).max(new.desired);
        let sizes = Sizes { min: 0, max: room_within(Settings::of(self.spec).max_size), desired: room_within(size) };
        if sizes.desired > new.desired {
            self.status.short_since = None;
        }
        self.set_sizes(target, new, sizes, self.rolling())
    }

    /// The old instances that can go now. One that was begun on is finished even if the roll has since been held.
    fn replaceable(&self, new: &'a Capacity, retiring: &[&'a Revision], size: u32, is_held: bool) -> Vec<&'a Instance> {
        let facts = self.facts;
        let successors: Vec<_> = new.active().filter(|instance| self.is_serving(instance)).collect();
        // The nodes of a stack that someone is deleting cannot be counted on.
        let old = retiring.iter().filter(|old| old.stack.status.phase() != Phase::Deleting);
        let old = old.flat_map(|old| &old.capacity).flat_map(Capacity::active);
        let is_ready =
            |instance: &Instance| facts.node_of(instance).is_some_and(|node| node.health == NodeHealth::Ready);
        let candidates = self.in_order_of_leaving(old.collect(), &successors);

        let mut all = count(successors.iter().chain(&candidates));
        let mut ready = count(&successors) + count(candidates.iter().filter(|instance| is_ready(instance)));
        let floor = size.saturating_sub(Budget::of(self.spec, size).unavailable);
        let mut victims = Vec::new();
        for instance in candidates {
            let is_begun = facts.node_of(instance).is_some_and(|node| node.draining_since().is_some());
            // Even a node that is not Ready waits for a successor, or an outage would have them all replaced at once.
            if (is_begun || !is_held) && (if is_ready(instance) { ready } else { all }) > floor {
                (all, ready) = (all - 1, ready - u32::from(is_ready(instance)));
                victims.push(instance);
            }
        }
        victims
    }

    fn note_progress(&mut self, target: &Revision, retiring: &[&Revision]) {
        let new = target.capacity.iter().flat_map(Capacity::active);
        let new_nodes = count(new.filter(|instance| self.is_serving(instance)));
        if let Some(rollout) = &mut self.status.rollout {
            // A long drain may follow, in which nothing else looks at the join timeout.
            self.status.short_since.take_if(|_| new_nodes > rollout.new_nodes);
            (rollout.new_nodes, rollout.old_nodes) = (new_nodes, retiring.iter().map(|old| active(old)).sum());
        }
    }

    /// An instance that someone has put on standby never leaves by itself, so it is named.
    fn awaiting_departures(&self) -> Report {
        let mut report = self.rolling();
        let leaving = self.facts.revisions.iter().flat_map(Revision::instances).filter(|instance| instance.is_leaving);
        let leaving = some_of(leaving.map(|instance| &instance.id));
        if !leaving.is_empty() {
            report.message = format!("{}; waiting for {leaving} to end, or to leave standby", report.message);
        }
        report
    }

    pub fn rolling(&self) -> Report {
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

fn active(revision: &Revision) -> u32 {
    count(revision.capacity.iter().flat_map(Capacity::active))
}
