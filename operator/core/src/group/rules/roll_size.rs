//! How large a group is while it rolls, with an autoscaler changing its revisions' sizes at the same time.

use std::collections::BTreeSet;

use drover_crds::{AccountedRevision, NodeGroupStatus, NodeState, Reason, RolloutStatus};

use super::planner::Planner;
use crate::group::budget::Budget;
use crate::group::step::Rule;
use crate::group::{Action, AutoScalingGroup, Facts, trial};
use crate::report::Report;
use crate::saturating::count;
use crate::stack::{Phase, Settings};

impl Facts {
    fn accounted_revisions(&self) -> Vec<AccountedRevision> {
        let accounted = self.revisions.iter().filter_map(|revision| {
            let live = revision.scaling_group.as_ref()?;
            let joined = live.active().filter(|instance| self.has_served(instance));
            Some(AccountedRevision {
                stack_name: revision.stack.name.clone(),
                size: live.desired,
                joined: count(joined),
            })
        });
        accounted.collect()
    }

    /// How many nodes that had joined have gone together with their places.
    fn removed_nodes(&self, before: &[AccountedRevision], now: &[AccountedRevision]) -> u32 {
        let removed = before.iter().filter_map(|before| {
            let now = now.iter().find(|now| now.stack_name == before.stack_name)?;
            let gone = (before.joined + self.newly_joined(&now.stack_name)).saturating_sub(now.joined);
            Some(before.size.saturating_sub(now.size).min(gone))
        });
        removed.sum()
    }

    /// How many of the revision's instances have joined since the status showed them starting.
    fn newly_joined(&self, stack_name: &str) -> u32 {
        let shown = self.group.status.iter().flat_map(|status| &status.revisions);
        let nodes = shown.filter(|revision| revision.stack_name == stack_name).flat_map(|revision| &revision.nodes);
        let starting = nodes.filter(|node| node.state == NodeState::Starting);
        let starting: BTreeSet<_> = starting.map(|node| node.instance_id.as_ref().unwrap_or(&node.name)).collect();
        let instances =
            self.revisions.iter().flat_map(|revision| &revision.scaling_group).flat_map(AutoScalingGroup::active);
        count(instances.filter(|instance| starting.contains(&instance.id) && self.has_served(instance)))
    }
}

impl Action {
    /// Takes in that only the first `sent` of its terminations were sent, of which all but the last were accepted. So
    /// only that one can pass for a change of the autoscaler's.
    pub fn note_sent(&self, sent: usize, facts: &Facts, status: &mut NodeGroupStatus) {
        let (Self::Terminate { instance_ids }, Some(rollout)) = (self, &mut status.rollout) else { return };
        rollout.accounted_size += count(instance_ids.iter().skip(sent));
        for id in instance_ids.iter().take(sent.saturating_sub(1)) {
            status.size = status.size.saturating_sub(1);
            for (revision, instance) in facts.revisions.iter().filter_map(|it| Some((it, it.instance(id)?))) {
                for accounted in
                    rollout.accounted_revisions.iter_mut().filter(|it| it.stack_name == revision.stack.name)
                {
                    accounted.size = accounted.size.saturating_sub(1);
                    accounted.joined = accounted.joined.saturating_sub(facts.has_served(instance).into());
                }
            }
        }
    }
}

impl Planner<'_> {
    /// The group's size, which is recorded before anything is surged.
    pub fn roll_size(&mut self) -> Rule<u32> {
        if self.status.rollout.is_none() {
            self.await_sizes()?;
            self.status.rollout = Some(self.first_record());
            self.track_size();
        }
        Ok(self.status.rollout.as_ref().map_or(0, |rollout| rollout.target_size))
    }

    /// Keeps the recorded size up with the autoscaler and the spec.
    pub fn track_size(&mut self) {
        let Some(mut rollout) = self.status.rollout.take() else { return };
        // A roll that an earlier release began has no record of what works.
        if rollout.proven_stack.is_none() && rollout.accounted_revisions.is_empty() {
            rollout.proven_stack = trial::first_proven(self.facts);
        }
        let (mut size, deleted) = (rollout.target_size, self.newly_deleted());
        self.status.size = self.status.size.saturating_sub(deleted);
        rollout.accounted_size = rollout.accounted_size.saturating_sub(deleted);
        if self.facts.being_resized().is_none() {
            // Our last request may have been lost, so any total from the one before it to the one after is our doing.
            let (total, before, after) = (self.facts.total_size(), self.status.size, rollout.accounted_size);
            // Up to the group's size, the autoscaler only fills a gap that the roll has made.
            let added = total.saturating_sub(before.max(after).max(size));
            // It also removes instances that never join. That says nothing about how many nodes the pods need.
            let (removed, now) = (before.min(after).saturating_sub(total), self.facts.accounted_revisions());
            let nodes = self
                .facts
                .removed_nodes(&rollout.accounted_revisions, &now)
                .saturating_sub(before.saturating_sub(after));
            let withdrawn = removed.saturating_sub(nodes).min(rollout.pending_growth);
            size = (size + added).saturating_sub(removed.min(nodes) + withdrawn);

            let unmet = size.saturating_sub(now.iter().map(|revision| revision.joined).sum());
            rollout.pending_growth = (rollout.pending_growth + added - withdrawn).min(unmet);
            rollout.accounted_revisions = now;
            rollout.accounted_size = total;
        }
        let Settings { min_size, max_size, desired_capacity, .. } = Settings::of(self.spec);
        let asked = desired_capacity.filter(|_| desired_capacity != rollout.desired_capacity);
        rollout.target_size = asked.unwrap_or(size).clamp(min_size, max_size);
        rollout.desired_capacity = desired_capacity;
        self.status.rollout = Some(rollout);
    }

    /// One change of size at a time, or ours could not be told from the autoscaler's.
    pub fn await_sizes(&self) -> Rule {
        let Some(revision) = self.facts.being_resized() else { return Ok(()) };
        let is_begun = self.status.rollout.is_some();
        let report = if is_begun { self.growing() } else { Report::waiting(Reason::RollingOut, "replacing nodes") };
        self.await_eks(revision, &report)
    }

    /// The action about to be sent changes the total, which must not pass for the autoscaler's doing.
    pub fn account_for(&mut self, added: u32, removed: u32) {
        if let Some(rollout) = &mut self.status.rollout {
            rollout.accounted_size = (rollout.accounted_size + added).saturating_sub(removed);
        }
    }

    /// Nodes that go because someone deleted their stack or group are to be replaced, not given up.
    fn newly_deleted(&self) -> u32 {
        let lost = self.status.revisions.iter().map(|known| {
            let revision = self.facts.revisions.iter().find(|revision| revision.stack.name == known.stack_name);
            match revision.and_then(|revision| Some((revision.stack.status.phase(), revision.scaling_group.as_ref()?)))
            {
                None => known.size,
                Some((Phase::Deleting, live)) => known.size.saturating_sub(live.desired),
                Some((Phase::DeleteFailed, live)) if known.stack_status != "DELETE_FAILED" => {
                    known.size.saturating_sub(live.desired)
                }
                Some(_) => 0,
            }
        });
        lost.sum()
    }

    /// With several revisions already there, the status was lost mid-roll, and the last target remembers the size.
    fn first_record(&mut self) -> RolloutStatus {
        let (revisions, total) = (&self.facts.revisions, self.facts.total_size());
        let newest = revisions.iter().max_by_key(|revision| revision.deployed.record.sequence);
        let last = self.target.filter(|target| target.deployed.record.roll_size.is_some()).or(newest);
        let record = last.map(|revision| &revision.deployed.record);
        let remembered = record.and_then(|record| record.roll_size).filter(|_| revisions.len() > 1);
        let desired_capacity = record.and_then(|record| record.settings.desired_capacity);
        let target_size = remembered.map_or(total - self.facts.surge_in_place(), |size| {
            let budget = Budget::of(self.spec, size);
            // Fewer nodes than the user asked for may mean that the roll had yet to make them.
            let most = if desired_capacity == Some(size) { u32::MAX } else { total + budget.unavailable };
            size.clamp(total.saturating_sub(budget.surge), most)
        });
        self.status.size = total;
        let proven_stack = trial::first_proven(self.facts);
        RolloutStatus { target_size, accounted_size: total, desired_capacity, proven_stack, ..RolloutStatus::default() }
    }
}
