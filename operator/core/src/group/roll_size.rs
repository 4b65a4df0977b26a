//! How large a group is while it rolls, with an autoscaler changing its revisions' sizes at the same time.

use drover_crds::{Amount, NodeGroupSpec, RolloutStatus};

use super::decision::Planner;
use crate::stack::Settings;

/// How far a roll may stray from the group's size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Budget {
    pub surge: u32,
    pub unavailable: u32,
}

impl Budget {
    pub fn of(spec: &NodeGroupSpec, size: u32) -> Self {
        let rollout = spec.rollout.clone().unwrap_or_default();
        let surge = rollout.max_surge.unwrap_or(Amount::Count(1)).hundredths_of(size).div_ceil(100);
        let unavailable = rollout.max_unavailable.map_or(0, |amount| amount.hundredths_of(size) / 100);
        Self { surge, unavailable: unavailable.max((surge == 0).into()) }
    }
}

impl Planner<'_> {
    /// Records the group's size, before anything is surged, and from then on keeps it up with the autoscaler.
    pub fn track_size(&mut self) -> u32 {
        let facts = self.facts;
        let sizes = || facts.revisions.iter().flat_map(|revision| &revision.capacity).map(|capacity| capacity.desired);
        let total: u32 = sizes().sum();
        let mut rollout = self.status.rollout.take().unwrap_or_else(|| self.first_record(total));
        let mut size = rollout.target_size;

        // EKS applies a size late, and until it has, our own change would pass for the autoscaler's.
        if !facts.revisions.iter().flat_map(|revision| &revision.managed).any(|group| group.is_updating) {
            // While one revision has all the nodes, none of them is surge.
            let surge = Budget::of(self.spec, size).surge.min(total - sizes().max().unwrap_or(0));
            size += total.saturating_sub(rollout.accounted_size).min(total.saturating_sub(size + surge));
            size = size.saturating_sub(rollout.accounted_size.saturating_sub(total));
            rollout.accounted_size = total;
        }
        let Settings { min_size, max_size, desired_capacity, .. } = Settings::of(self.spec);
        let asked = desired_capacity.filter(|_| desired_capacity != rollout.desired_capacity);
        rollout.target_size = asked.unwrap_or(size).clamp(min_size, max_size);
        rollout.desired_capacity = desired_capacity;
        self.status.rollout.insert(rollout).target_size
    }

    /// The action about to be sent lowers the total, which must not pass for the autoscaler's doing.
    pub fn account_for_removing(&mut self, count: u32) {
        if let Some(rollout) = &mut self.status.rollout {
            rollout.accounted_size = rollout.accounted_size.saturating_sub(count);
        }
    }

    /// With several revisions already there, the status was lost mid-roll, and the newest remembers the size.
    fn first_record(&self, total: u32) -> RolloutStatus {
        let newest =
            self.facts.revisions.iter().map(|revision| &revision.deployed.record).max_by_key(|record| record.sequence);
        let remembered = newest.and_then(|record| record.roll_size).filter(|_| self.facts.revisions.len() > 1);
        let target_size = remembered.map_or(total, |size| {
            let budget = Budget::of(self.spec, size);
            size.clamp(total.saturating_sub(budget.surge), total + budget.unavailable)
        });
        let desired_capacity = newest.and_then(|record| record.settings.desired_capacity);
        RolloutStatus { target_size, accounted_size: total, desired_capacity, ..RolloutStatus::default() }
    }
}
