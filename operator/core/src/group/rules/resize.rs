//! Changing a revision's size and bounds by API. Auto Scaling would pick its own victims, so Drover terminates them itself.

use drover_crds::{GroupType, Reason};
use jiff::SignedDuration;

use super::planner::Planner;
use crate::group::departure::{Care, Departure, Quota, Selection, in_order_of_leaving};
use crate::group::step::{Rule, Step};
use crate::group::{Action, AutoScalingGroup, Instance, Node, Revision, Scaler};
use crate::report::{Report, State};
use crate::saturating::count;
use crate::stack::{Phase, Settings};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Sizes {
    pub min: u32,
    pub max: u32,
    pub desired: u32,
}

impl<'a> Planner<'a> {
    pub fn resize(&mut self, revision: &'a Revision, live: &'a AutoScalingGroup) -> Rule {
        let settings = self.settings_for(revision);
        let Settings { min_size: min, max_size: max, desired_capacity, .. } = settings;
        let after_roll = self.status.rollout.as_ref().map(|rollout| rollout.target_size);
        let asked = after_roll.or(desired_capacity.filter(|&desired| self.is_still_to_apply(desired, revision, live)));
        let size = live.desired - self.facts.surge_in_place();
        let target = asked.unwrap_or(size).clamp(min, max);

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

        if self.is_replacing_single_nodes() && target == size && after_roll.is_none() {
            self.replace_single_nodes(revision, live, Sizes { min, max, desired: size })?;
        } else {
            self.forget_surge();
            // The size may drop by the places that no instance has filled. The maximum follows it down.
            let desired = target.max(count(live.active()).min(live.desired));
            self.set_sizes(revision, live, Sizes { min, max: max.max(desired), desired }, report.clone())?;
            self.shed(live, live.desired - target, report.clone())?;
        }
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
    fn is_still_to_apply(&self, desired: u32, revision: &Revision, live: &AutoScalingGroup) -> bool {
        // A size is recorded only once it is reached, so one that is taken back before then looks like no change.
        let is_taken_back = self.status.applying_capacity.is_some_and(|begun| begun != desired);
        let is_shrinking = self.status.drain_deadline.is_some() && self.status.replacement.size.is_none();
        let calls_off_shrink = is_shrinking && desired > live.desired;
        // An update that was refused or undone means that the size was set and only recording it is outstanding.
        let is_undone = revision.stack.status.phase() == Phase::UpdateUndone;
        let is_unrecorded = self.status.failure.as_ref().is_some_and(|failure| is_undone || failure.retry_at.is_some());
        is_taken_back
            || calls_off_shrink
            || (revision.deployed.record.settings.desired_capacity != Some(desired) && !is_unrecorded)
    }

    pub fn set_sizes(&mut self, revision: &Revision, live: &AutoScalingGroup, sizes: Sizes, report: Report) -> Rule {
        let Sizes { min, max, desired } = Sizes { max: sizes.max.max(lowest_max(revision)), ..sizes };
        if (min, max, desired) == (live.min, live.max, live.desired) {
            return Ok(());
        }
        self.await_eks(revision, &report)?;
        let scaler = match revision.deployed.record.type_ {
            GroupType::Managed if !revision.refuses_updates() => Scaler::ManagedGroup(revision.group_name().into()),
            GroupType::Managed | GroupType::SelfManaged => Scaler::ScalingGroup(live.name.clone()),
        };
        self.account_for(desired, live.desired);
        // EKS learns late of an instance terminated directly, and until then refuses a maximum that has followed it.
        let is_following = matches!(scaler, Scaler::ManagedGroup(_)) && max < live.max && max == desired;
        let desired = Some(desired).filter(|desired| *desired != live.desired || is_following);
        Err(Step::act(Action::Resize { scaler, min, max, desired }, report).into())
    }

    /// EKS takes one update of a managed group at a time.
    pub fn await_eks(&self, revision: &Revision, report: &Report) -> Rule {
        if revision.managed.as_ref().is_some_and(|group| group.is_updating) {
            let mut report = report.clone();
            if report.state != State::Stalled {
                report.message =
                    format!("{}; waiting for EKS to finish updating {}", report.message, revision.group_name());
            }
            return Err(Step::report(report).until(self.after(SignedDuration::from_secs(1))).into());
        }
        Ok(())
    }

    /// A lower size is the user's order.
    fn shed(&mut self, live: &'a AutoScalingGroup, surplus: u32, report: Report) -> Rule {
        let departure = if surplus == 0 {
            self.drain_for_taints()?;
            Departure::none(self.facts, self.spec)
        } else if self.status.rollout.as_ref().is_some_and(|rollout| rollout.has_spare_nodes) {
            return self.shed_spare_nodes(live, surplus, report);
        } else {
            Departure {
                cause: "is shrinking",
                care: Care::Order,
                ..self.shedding(live, live.active().collect(), surplus)
            }
        };
        let outcome = self.depart(&departure)?;
        self.terminate(outcome.drained(), report)?;
        outcome.step.map_or(Ok(()), |step| Err(step.into()))
    }

    /// Spare nodes are Drover's own doing, so their pods are looked after, and no zone loses its last node for it.
    pub fn shed_spare_nodes(&mut self, live: &'a AutoScalingGroup, surplus: u32, report: Report) -> Rule {
        let is_usable = |instance: &Instance| self.facts.node_of(instance).is_some_and(Node::is_usable);
        let is_needed = |instance: &Instance| {
            is_usable(instance) && !live.active().any(|it| it != instance && it.zone == instance.zone && is_usable(it))
        };
        let has_choice = !live.active().all(is_needed);
        let awaited = self.status.replacement.zone.as_ref().filter(|zone| live.active().any(|it| it.zone != **zone));
        let is_kept = |instance: &Instance| is_needed(instance) && (has_choice || awaited == Some(&instance.zone));
        let spare = live.active().filter(|instance| !is_kept(instance)).collect();
        let outcome = self.depart(&Departure { cause: "has a node to spare", ..self.shedding(live, spare, 1) })?;
        self.terminate(outcome.drained(), report)?;
        outcome.step.map_or(Ok(()), Err)?;
        let Some(pods) = outcome.blocked else { return Ok(()) };
        let message = format!(
            "replacing nodes has left {surplus} to spare, and no other can take {pods}; raise the size, or set \
             spec.drain.allowStranding"
        );
        Err(Step::report(Report::stalled(Reason::PodsCannotMove, message))
            .until(self.after(self.facts.first_retry))
            .into())
    }

    fn shedding(&self, live: &'a AutoScalingGroup, among: Vec<&'a Instance>, at_once: u32) -> Departure<'a> {
        Departure {
            candidates: in_order_of_leaving(self.facts, among, &[]),
            quota: Quota::Nodes { any: at_once, usable: at_once },
            selection: Selection::Best,
            staying: live.active().filter_map(|instance| self.facts.node_of(instance)).collect(),
            ..Departure::none(self.facts, self.spec)
        }
    }
}

/// EKS refuses a maximum of 0, and Auto Scaling one below the On-Demand base.
fn lowest_max(Revision { deployed, .. }: &Revision) -> u32 {
    deployed.on_demand_base().max((deployed.record.type_ == GroupType::Managed).into())
}
