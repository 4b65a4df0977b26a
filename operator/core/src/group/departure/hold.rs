//! Why a pod is still on a node that is being drained, and what a person could do about it.

use std::fmt;

use drover_crds::{BlockedBy, NodeGroupStatus, keys};
use jiff::Timestamp;

use crate::group::Facts;
use crate::report::{Report, stored};
use crate::text::some_of;
use crate::workload::{Node, OwnerRef, Pod};

/// In the order of how likely each is to need a person.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hold {
    Unreadable(String),
    NoController,
    DoNotDisrupt,
    Finalizer(String),
    /// Its eviction is being asked for.
    Eviction,
    LastReady(OwnerRef),
    /// It can only go to a node that an autoscaler has yet to add.
    Autoscaler,
    Terminating,
    Critical,
}

impl Hold {
    /// What keeps the pod from being evicted, whatever other pods do.
    pub fn of_its_own(pod: &Pod, node: &Node, now: Timestamp) -> Option<Self> {
        let is_node_marked = node.annotations.get(keys::DO_NOT_DISRUPT).is_some_and(|value| value == "true");
        if !pod.is_live() {
            None
        } else if let Some(cause) = &pod.unreadable {
            Some(Self::Unreadable(cause.clone()))
        } else if pod.owner.is_none() {
            Some(Self::NoController)
        } else if is_node_marked || pod.undisturbed_until.is_some_and(|time| now < time) {
            Some(Self::DoNotDisrupt)
        } else {
            None
        }
    }

    pub(super) fn of_terminating(pod: &Pod, now: Timestamp) -> Option<Self> {
        let is_overdue = pod.gone_by? <= now;
        Some(match pod.finalizers.first() {
            Some(finalizer) if is_overdue => Self::Finalizer(finalizer.clone()),
            _ => Self::Terminating,
        })
    }

    pub fn remedy(&self) -> &'static str {
        match self {
            Self::Unreadable(_) | Self::NoController => "delete the pod when it can go",
            Self::DoNotDisrupt => "remove the annotation when the pod can go",
            Self::Finalizer(_) => "see why the finalizer's controller does not remove it",
            Self::Eviction => "remove what refuses the eviction, such as by relaxing a PodDisruptionBudget",
            Self::LastReady(_) => "see why its other pods are not Ready",
            Self::Autoscaler => "see why the autoscaler adds no node",
            Self::Terminating | Self::Critical => "see why the pod does not stop",
        }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unreadable(cause) => write!(f, "it cannot be read: {cause}"),
            Self::NoController => f.write_str("it has no controller, so nothing would make it again"),
            Self::DoNotDisrupt => write!(f, "it is marked {}", keys::DO_NOT_DISRUPT),
            Self::Finalizer(name) => write!(f, "the finalizer {name} holds it"),
            Self::Eviction => f.write_str("evicting"),
            Self::LastReady(owner) => write!(f, "it is the last Ready pod of {owner}"),
            Self::Autoscaler => f.write_str("the autoscaler has yet to add a node for it"),
            Self::Terminating => f.write_str("terminating"),
            Self::Critical => f.write_str("it is critical, and goes last"),
        }
    }
}

pub(super) fn blocked_by(pod: &Pod, node: &Node, budget: Option<&str>, now: Timestamp) -> BlockedBy {
    let since = stored(node.draining_since().unwrap_or(now));
    BlockedBy { node: node.name.clone(), pod: pod.to_string(), budget: budget.map(String::from), since }
}

/// Adds the API server's reasons for refusing evictions, which name the budgets.
pub fn explain_refusals(facts: &Facts, refusals: &[(Pod, String)], status: &mut NodeGroupStatus, report: &mut Report) {
    let Some((pod, why)) = refusals.first() else { return };
    let all = some_of(refusals.iter().map(|(pod, why)| format!("{pod} ({why})")));
    report.message = format!("{}; eviction was refused for {all}", report.message);

    let node = facts.nodes.iter().find(|node| facts.workloads.pods_on(node).is_ok_and(|pods| pods.contains(pod)));
    if let Some((rollout, node)) = status.rollout.as_mut().zip(node) {
        let budget = why.strip_prefix("The disruption budget ").and_then(|rest| rest.split(' ').next());
        rollout.blocked_by = Some(blocked_by(pod, node, budget, facts.now));
    }
}
