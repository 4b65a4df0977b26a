//! The bounds of a group whose spec leaves them out. Defaults are for a new group: one that exists keeps what it has.

use drover_crds::condition::READY;
use drover_crds::{GroupType, Reason};

use crate::group::Facts;
use crate::stack::{Bounds, Record, Settings};

impl Facts {
    /// The values for `minSize` and `maxSize` where the spec has none. `None` if it has both, or the group is new.
    ///
    /// A bound that is left out moves only as far as the sizes that are written need it to.
    pub(in crate::group) fn kept_bounds(&self) -> Option<Bounds> {
        let spec = &self.group.spec;
        if spec.min_size.is_some() && spec.max_size.is_some() {
            return None;
        }
        let record = self.latest_record()?;
        let size = self.size_without_surge(record);
        let had = record.settings.bounds.unwrap_or_else(|| self.bounds_of_version_1(record, size));
        if let (None, Some(desired), None) = (spec.min_size, spec.desired_capacity, spec.max_size)
            && has_fixed_size(record, had)
        {
            return Some(Bounds { min: desired, max: desired });
        }
        let written = [spec.min_size, spec.desired_capacity, spec.max_size].into_iter().flatten();
        // The group may have grown under a maximum that was removed before it could be recorded.
        let least_max = if self.has_recorded_spec() { had.max } else { had.max.max(size) };
        let max = written.clone().fold(least_max, u32::max);
        Some(Bounds { min: written.fold(had.min.min(max), u32::min), max })
    }

    /// Whether this spec has been carried out, so that a size above the recorded maximum is someone else's doing.
    fn has_recorded_spec(&self) -> bool {
        let Some(status) = &self.group.status else { return false };
        let progress = &status.progress;
        let is_fixing_drift = status.drain_deadline.is_some()
            || progress.conditions.iter().any(|it| it.reason == Reason::Drifted.as_str());
        progress.holds(READY, Some(self.generation()))
            || (progress.observed_generation == self.generation() && is_fixing_drift)
    }

    /// A roll records its settings in its target, which after a rollback is not the newest revision.
    fn latest_record(&self) -> Option<&Record> {
        match self.target() {
            Some(target) if target.deployed.record.roll_size.is_some() => Some(&target.deployed.record),
            _ => self.records().max_by_key(|record| record.sequence),
        }
    }

    fn records(&self) -> impl Iterator<Item = &Record> {
        self.revisions.iter().map(|revision| &revision.deployed.record)
    }

    fn size_without_surge(&self, latest: &Record) -> u32 {
        match self.group.status.as_ref().and_then(|status| status.rollout.as_ref()) {
            Some(rollout) => rollout.target_size,
            None => (self.total_size() - self.surge_in_place()).min(latest.roll_size.unwrap_or(u32::MAX)),
        }
    }

    /// Version 1 of the record has only the revision's own bounds, and a roll makes its minimum 0.
    fn bounds_of_version_1(&self, latest: &Record, size: u32) -> Bounds {
        let Settings { min_size, max_size: max, .. } = latest.settings;
        if latest.roll_size.is_none() {
            return Bounds { min: min_size, max };
        }
        let before_roll = self.records().filter(|it| it.roll_size.is_none()).map(|it| it.settings.min_size).max();
        Bounds { min: before_roll.unwrap_or_else(|| Settings::of(&self.group.spec).min_size).min(size), max }
    }
}

/// Whether the bounds are those that one size gives, so that `kubectl scale` is to move both.
fn has_fixed_size(record: &Record, Bounds { min, max }: Bounds) -> bool {
    match record.settings.desired_capacity {
        // EKS refuses a maximum of 0.
        Some(0) if record.type_ == GroupType::Managed => max == 1,
        desired => min == max && desired.is_none_or(|desired| desired == min),
    }
}
