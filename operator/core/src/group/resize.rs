//! Changing a revision's size and bounds by API. Auto Scaling would pick its own victims, so Drover drains and ends them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use drover_crds::{GroupType, Reason};
use jiff::SignedDuration;

use super::decision::{Planner, Rule, Step};
use super::{Action, Capacity, Instance, Revision, Scaler};
use crate::report::Report;
use crate::stack::{Phase, Settings};

impl<'a> Planner<'a> {
    pub fn resize(&mut self, revision: &Revision, live: &'a Capacity) -> Rule {
        let Settings { min_size: min, max_size, desired_capacity, .. } = Settings::of(self.spec);
        let record = &revision.deployed.record;
        let asked = desired_capacity.filter(|&desired| self.is_still_to_apply(desired, revision, live));
        let target = asked.unwrap_or(live.desired).clamp(min, max_size);
        let active = u32::try_from(live.active().count()).unwrap_or(u32::MAX);

        // The size may drop by the places that no instance has filled. The maximum follows it down.
        let desired = target.max(active.min(live.desired));
        let max = max_size.max(desired);
        let report = Report::waiting(Reason::Resizing, format!("resizing to {target}, within {min} to {max_size}"));
        if (min, max, desired) != (live.min, live.max, live.desired) {
            if revision.managed.as_ref().is_some_and(|group| group.is_updating) {
                return Err(Step::report(report).until(self.after(SignedDuration::from_secs(2))).into());
            }
            let scaler = match record.type_ {
                GroupType::SelfManaged => Scaler::ScalingGroup(live.name.clone()),
                GroupType::Managed => Scaler::ManagedGroup(revision.stack.name.clone()),
            };
            let desired = Some(desired).filter(|desired| *desired != live.desired);
            return Err(Step::act(Action::Resize { scaler, min, max, desired }, report).into());
        }
        self.shed(live, (live.desired - target) as usize, report)?;
        if revision.managed.as_ref().is_some_and(|group| group.is_updating)
            && Settings::of(self.spec) != record.settings
        {
            let report = Report::waiting(Reason::Resizing, "waiting for EKS to finish updating the node group");
            return Err(Step::report(report).until(self.after(SignedDuration::from_secs(2))).into());
        }
        Ok(())
    }

    /// Whether `desiredCapacity` has changed since it was last applied.
    fn is_still_to_apply(&self, desired: u32, revision: &Revision, live: &Capacity) -> bool {
        // A shrink is recorded only once it is over, so one that is called off half-way looks like no change.
        let calls_off_shrink = self.status.drain_deadline.is_some() && desired > live.desired;
        // An update that was refused or undone means that the size was set and only recording it is outstanding.
        let is_undone = revision.stack.status.phase() == Phase::UpdateUndone;
        let is_unrecorded = self.status.failure.as_ref().is_some_and(|failure| is_undone || failure.retry_at.is_some());
        calls_off_shrink || (revision.deployed.record.settings.desired_capacity != Some(desired) && !is_unrecorded)
    }

    fn shed(&mut self, live: &'a Capacity, count: usize, report: Report) -> Rule {
        let victims = self.victims(live, count);
        let nodes: Vec<_> = victims.iter().filter_map(|instance| self.facts.node_of(instance)).collect();
        let drain = self.drain(&nodes)?;
        let is_empty = |instance: &&&Instance| self.facts.node_of(instance).is_none_or(|node| drain.has_emptied(node));
        match victims.iter().find(is_empty) {
            Some(instance) => Err(Step::act(Action::Terminate { instance_id: instance.id.clone() }, report).into()),
            None => drain.finish(),
        }
    }

    /// Those already being drained, then those that serve nothing, then from the fullest zone.
    fn victims(&self, live: &'a Capacity, count: usize) -> Vec<&'a Instance> {
        let mut left: Vec<&Instance> = live.active().collect();
        let mut victims = Vec::new();
        while victims.len() < count {
            let mut per_zone = BTreeMap::<&str, usize>::new();
            for instance in &left {
                *per_zone.entry(&instance.zone).or_default() += 1;
            }
            let rank = |instance: &'a Instance| {
                let node = self.facts.node_of(instance);
                let is_draining = node.is_some_and(|node| node.draining_since().is_some());
                (!is_draining, node.map(|node| node.health), Reverse(per_zone[instance.zone.as_str()]), &instance.id)
            };
            let Some(next) = (0..left.len()).min_by_key(|&index| rank(left[index])) else { break };
            victims.push(left.swap_remove(next));
        }
        victims
    }
}
