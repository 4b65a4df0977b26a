//! The condition `Available`: whether the group has the usable nodes that it should, whatever else it is doing.

use drover_crds::{NodeGroupStatus, Reason};

use super::budget::Budget;
use super::departure::Successors;
use super::{AutoScalingGroup, Facts, Instance};
use crate::report::Report;
use crate::saturating::count;
use crate::stack::Settings;
use crate::text::some_of;
use crate::workload::taint_text;

pub(super) struct Availability {
    usable: u32,
    /// The group's size, less what a roll may take away.
    needed: u32,
    size: u32,
    /// What is wrong with each of the rest.
    missing: String,
}

impl Availability {
    pub fn of(facts: &Facts, status: &NodeGroupStatus, successors: &Successors) -> Self {
        let rolling_to = status.rollout.as_ref().map(|rollout| rollout.target_size).or(status.replacement.size);
        let scaling_groups = || facts.revisions.iter().flat_map(|revision| &revision.scaling_group);
        let instances = || scaling_groups().flat_map(AutoScalingGroup::active);
        let lacking: Vec<_> = instances().filter_map(|instance| what_lacks(facts, instance, successors)).collect();
        let unlaunched: u32 = scaling_groups().map(|live| live.desired.saturating_sub(count(live.active()))).sum();

        // The revisions' sizes include a roll's surge, and the nodes that a lower size has yet to terminate.
        let is_draining = |it: &&Instance| facts.node_of(it).is_some_and(|node| node.draining_since().is_some());
        let was_shrinking = facts.group.status.iter().chain([status]).any(|status| status.drain_deadline.is_some());
        let surplus = if was_shrinking { count(instances().filter(is_draining)) } else { 0 };
        let size = rolling_to.unwrap_or_else(|| facts.total_size().saturating_sub(surplus).max(first_size(facts)));
        let allowed = rolling_to.map_or(0, |size| Budget::of(&facts.group.spec, size).unavailable);
        let is_built = scaling_groups().next().is_some();
        let unlaunched = (unlaunched > 0).then(|| format!("{unlaunched} not launched yet"));
        Self {
            usable: count(instances()) - count(&lacking),
            // Whatever the roll may do, a group that should have nodes and has none is not available.
            needed: size.saturating_sub(allowed).max((size > 0 || !is_built).into()),
            size,
            missing: if is_built {
                some_of(unlaunched.into_iter().chain(lacking))
            } else if facts.group.spec.adopt.is_some() && status.adopted_stack.is_none() {
                "the stack is not adopted yet, so its nodes are not counted".into()
            } else {
                "it has no stack with nodes".into()
            },
        }
    }

    pub fn holds(&self) -> bool {
        self.usable >= self.needed
    }

    /// Whether it has even the nodes that a roll may take away.
    pub fn is_whole(&self) -> bool {
        self.usable >= self.size
    }

    /// `cause` is what a diagnosis has found.
    pub fn report(&self, cause: Option<(Reason, &str)>) -> Report {
        let tally = format!("{} of {} nodes are usable", self.usable.min(self.size), self.size);
        match cause {
            _ if self.holds() => Report::ready(Reason::NodesReady, tally),
            Some((reason, cause)) => Report::waiting(reason, format!("{tally}: {cause}")),
            None if self.missing.is_empty() => Report::waiting(Reason::WaitingForNodes, tally),
            None if self.size == 0 => Report::waiting(Reason::WaitingForNodes, self.missing.clone()),
            None => Report::waiting(Reason::WaitingForNodes, format!("{tally}: {}", self.missing)),
        }
    }
}

/// What a revision that was made empty has yet to be grown to.
fn first_size(facts: &Facts) -> u32 {
    let [only] = facts.revisions.as_slice() else { return 0 };
    if facts.total_size() > 0 || facts.group.metadata.deletion_timestamp.is_some() {
        return 0;
    }
    let (asked, recorded) = (Settings::of(&facts.spec_in_effect()), &only.deployed.record.settings);
    match asked.desired_capacity {
        Some(desired) if recorded.desired_capacity.is_none() => desired,
        _ => asked.min_size,
    }
}

fn what_lacks(facts: &Facts, instance: &Instance, successors: &Successors) -> Option<String> {
    let Some(node) = facts.node_of(instance).filter(|node| node.is_ready()) else {
        return facts.why_not_ready(instance);
    };
    if let Some(flaw) = successors.flaws.get(node.name.as_str()) {
        Some(format!("node {} {flaw}", node.name))
    } else if let Some(taint) = node.startup_taint() {
        Some(format!("node {} has the taint {}", node.name, taint_text(taint)))
    } else {
        // cluster-autoscaler cordons a node that it is about to take off the size.
        (node.is_cordoned && !node.is_being_scaled_down()).then(|| format!("node {} is cordoned", node.name))
    }
}
