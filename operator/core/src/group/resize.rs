//! Changing a revision's size and bounds by API. Auto Scaling would pick its own victims, so Drover ends them itself.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use drover_crds::{GroupType, Reason};
use jiff::SignedDuration;

use super::decision::{Planner, Rule, Step};
use super::{Action, Capacity, Instance, NodeHealth, Revision, Scaler};
use crate::report::Report;
use crate::stack::{Phase, Settings};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Sizes {
    pub min: u32,
    pub max: u32,
    pub desired: u32,
}

pub(super) fn count<T>(items: impl IntoIterator<Item = T>) -> u32 {
    items.into_iter().count().try_into().unwrap_or(u32::MAX)
}

impl<'a> Planner<'a> {
    pub fn resize(&mut self, revision: &Revision, live: &'a Capacity) -> Rule {
        let settings = self.settings_for(revision);
        let Settings { min_size: min, max_size: max, desired_capacity, .. } = settings;
        let after_roll = self.status.rollout.as_ref().map(|rollout| rollout.target_size);
        let asked = after_roll.or(desired_capacity.filter(|&desired| self.is_still_to_apply(desired, revision, live)));
        let target = asked.unwrap_or(live.desired).clamp(min, max);

        let recorded = &revision.deployed.record.settings;
        if desired_capacity != recorded.desired_capacity {
            self.status.applying_capacity = desired_capacity;
        }
        let has_drifted = asked.is_none()
            && (min, max) == (recorded.min_size, recorded.max_size)
            && self.status.drain_deadline.is_none();
        let report = if has_drifted && (min, max) != (live.min, live.max) {
            let message = format!(
                "someone changed the bounds to {} to {}; setting them back to {min} to {max}",
                live.min, live.max
            );
            Report::waiting(Reason::Drifted, message)
        } else {
            Report::waiting(Reason::Resizing, format!("resizing to {target}, within {min} to {max}"))
        };

        // The size may drop by the places that no instance has filled. The maximum follows it down.
        let desired = target.max(count(live.active()).min(live.desired));
        self.set_sizes(revision, live, Sizes { min, max: max.max(desired), desired }, report.clone())?;
        let mut victims = self.in_order_of_leaving(live.active().collect(), &[]);
        victims.truncate((live.desired - target) as usize);
        self.end_when_drained(&victims, report.clone())?;
        if desired_capacity == recorded.desired_capacity && self.status.applying_capacity.is_some() {
            // EKS may be about to apply the size that was taken back.
            self.await_eks(revision, &report)?;
            self.status.applying_capacity = None;
        }
        Ok(())
    }

    /// The spec's settings, as a revision of this type can take them.
    pub fn settings_for(&self, revision: &Revision) -> Settings {
        let settings = Settings::of(self.spec);
        // While a change of type waits its turn, the old nodes stay in their load balancers.
        let record = &revision.deployed.record;
        let options = if record.type_ == self.spec.type_ { &self.spec.options } else { &record.settings.options };
        Settings { max_size: settings.max_size.max(lowest_max(revision)), options: options.clone(), ..settings }
    }

    /// Whether `desiredCapacity` has changed since it was last applied.
    fn is_still_to_apply(&self, desired: u32, revision: &Revision, live: &Capacity) -> bool {
        // A size is recorded only once it is reached, so one that is taken back before then looks like no change.
        let is_taken_back = self.status.applying_capacity.is_some_and(|begun| begun != desired);
        let calls_off_shrink = self.status.drain_deadline.is_some() && desired > live.desired;
        // An update that was refused or undone means that the size was set and only recording it is outstanding.
        let is_undone = revision.stack.status.phase() == Phase::UpdateUndone;
        let is_unrecorded = self.status.failure.as_ref().is_some_and(|failure| is_undone || failure.retry_at.is_some());
        is_taken_back
            || calls_off_shrink
            || (revision.deployed.record.settings.desired_capacity != Some(desired) && !is_unrecorded)
    }

    pub fn set_sizes(&mut self, revision: &Revision, live: &Capacity, sizes: Sizes, report: Report) -> Rule {
        let Sizes { min, max, desired } = Sizes { max: sizes.max.max(lowest_max(revision)), ..sizes };
        if (min, max, desired) == (live.min, live.max, live.desired) {
            return Ok(());
        }
        self.await_eks(revision, &report)?;
        let scaler = match revision.deployed.record.type_ {
            GroupType::SelfManaged => Scaler::ScalingGroup(live.name.clone()),
            GroupType::Managed => Scaler::ManagedGroup(revision.group_name().into()),
        };
        self.account_for(desired, live.desired);
        // EKS learns late of an instance ended directly, and until then refuses a maximum that has followed it.
        let is_following = matches!(scaler, Scaler::ManagedGroup(_)) && max < live.max && max == desired;
        let desired = Some(desired).filter(|desired| *desired != live.desired || is_following);
        Err(Step::act(Action::Resize { scaler, min, max, desired }, report).into())
    }

    /// EKS takes one update of a managed group at a time.
    pub fn await_eks(&self, revision: &Revision, report: &Report) -> Rule {
        if revision.managed.as_ref().is_some_and(|group| group.is_updating) {
            let message = format!("{}; waiting for EKS to finish updating {}", report.message, revision.group_name());
            let report = Report { message, ..report.clone() };
            return Err(Step::report(report).until(self.after(SignedDuration::from_secs(1))).into());
        }
        Ok(())
    }

    pub fn end_when_drained(&mut self, victims: &[&Instance], report: Report) -> Rule {
        let nodes: Vec<_> = victims.iter().filter_map(|instance| self.facts.node_of(instance)).collect();
        let drain = self.drain(&nodes)?;
        let is_empty = |instance: &&&Instance| self.facts.node_of(instance).is_none_or(|node| drain.has_emptied(node));
        let Some(instance) = victims.iter().find(is_empty) else { return drain.finish() };
        self.account_for(0, 1);
        Err(Step::act(Action::Terminate { instance_id: instance.id.clone() }, report).into())
    }

    /// Those that serve nothing, then those already being drained, then from the fullest zone that has a successor:
    /// a pod's EBS volume cannot follow it to another.
    pub fn in_order_of_leaving(&self, instances: Vec<&'a Instance>, successors: &[&Instance]) -> Vec<&'a Instance> {
        let mut per_zone = BTreeMap::<&str, usize>::new();
        for successor in successors {
            *per_zone.entry(&successor.zone).or_default() += 1;
        }
        let with_successors = per_zone.clone();
        let standing = |instance: &Instance| {
            let node = self.facts.node_of(instance);
            let health = node.map(|node| node.health);
            (health == Some(NodeHealth::Ready), node.is_none_or(|node| node.draining_since().is_none()), health)
        };
        let mut ranked: Vec<_> = instances.into_iter().map(|instance| (standing(instance), instance)).collect();
        // From the last to go, so that each learns how full its zone will be when its turn comes.
        ranked.sort_by_key(|(standing, instance)| Reverse((*standing, &instance.id)));
        let ranked = ranked.into_iter().map(|(standing, instance)| {
            let fullness = per_zone.entry(&instance.zone).and_modify(|count| *count += 1).or_insert(1);
            (standing, !with_successors.contains_key(instance.zone.as_str()), Reverse(*fullness), instance)
        });
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort();
        ranked.into_iter().map(|(.., instance)| instance).collect()
    }
}

/// EKS refuses a maximum of 0.
fn lowest_max(revision: &Revision) -> u32 {
    (revision.deployed.record.type_ == GroupType::Managed).into()
}
