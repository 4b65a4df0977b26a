//! Whether a new node is fit to take an old one's pods. Ready is not enough: it is held to what the old ones are like.

use std::collections::BTreeMap;
use std::fmt;

use jiff::SignedDuration;

use super::failed_commands::failed_new_command;
use crate::group::{AutoScalingGroup, Facts, Revision};
use crate::saturating::later;
use crate::workload::{Node, OwnerKind, OwnerRef, Pod, Read, is_startup_taint, taint_text};

/// So many old nodes are asked whether a DaemonSet works on them.
const SAMPLE: usize = 3;
/// A DaemonSet makes its pod only once the node has its labels and has lost its taints, so one look may be too early.
const VETTING: SignedDuration = SignedDuration::from_secs(10);

/// How many times [`Facts::settle_time`] the agents of a node that has just joined may take to start.
const AGENT_PATIENCE: i32 = 6;

/// The Ready nodes of the revision that a roll moves to, or those that have come to replace single nodes.
#[derive(Default)]
pub struct Successors<'a> {
    pub usable: Vec<&'a Node>,
    /// By node name.
    pub flaws: BTreeMap<&'a str, Flaw>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// With the field and the index of the command.
    FailedCommand(String),
    Cordoned,
    Taint(String),
    NoGpus,
    DaemonSet(OwnerRef),
}

impl<'a> Successors<'a> {
    pub fn of(facts: &'a Facts, target: &'a Revision, retiring: &[&'a Revision]) -> Result<Self, Read> {
        let ready_nodes = |revision: &'a Revision| {
            let instances = revision.scaling_group.iter().flat_map(AutoScalingGroup::active);
            instances.filter_map(|instance| facts.node_of(instance)).filter(|node| node.is_ready())
        };
        let old: Vec<_> = retiring.iter().copied().flat_map(ready_nodes).filter(|node| !node.is_rejected()).collect();
        Self::among(facts, ready_nodes(target), &old, target, retiring)
    }

    /// Holds the `new` nodes, which are of `target`, to the `old` ones. All are Ready.
    pub fn among(
        facts: &'a Facts,
        new: impl IntoIterator<Item = &'a Node>,
        old: &[&Node],
        target: &Revision,
        retiring: &[&Revision],
    ) -> Result<Self, Read> {
        let (mut successors, mut unvetted) = (Self::default(), Vec::new());
        for node in new {
            match flaw_of(facts, node, target, retiring, old) {
                Some(flaw) => _ = successors.flaws.insert(&node.name, flaw),
                // An update of a DaemonSet later on is no reason to stop.
                None if node.usable_since().is_none_or(|since| facts.now < later(since, VETTING)) => {
                    unvetted.push(node);
                }
                None => successors.usable.push(node),
            }
        }
        if !unvetted.is_empty() {
            // Unscheduled pods first, so that one that is being bound is in one list or the other.
            facts.workloads.unscheduled.as_ref().ok_or(Read::Unscheduled)?;
            facts.workloads.require_pods(unvetted.iter().copied())?;
        }
        for node in unvetted {
            match failing_daemon_set(facts, node, old)? {
                Some(owner) => _ = successors.flaws.insert(&node.name, Flaw::DaemonSet(owner.clone())),
                None => successors.usable.push(node),
            }
        }
        Ok(successors)
    }
}

fn flaw_of(facts: &Facts, node: &Node, target: &Revision, retiring: &[&Revision], old: &[&Node]) -> Option<Flaw> {
    let former: Vec<_> = retiring.iter().map(|old| &*old.deployed).collect();
    if let Some(command) = failed_new_command(&node.labels, &target.deployed, &former, &facts.group.spec) {
        return Some(Flaw::FailedCommand(command));
    }
    if node.is_set_aside() {
        return Some(Flaw::Cordoned);
    }
    // The spec's taints are put on the old nodes too. Those that most of them lack are ones that an agent clears.
    let is_usual = |key: &str| {
        let (having, lacking): (Vec<&Node>, Vec<_>) =
            old.iter().partition(|old| old.taints.iter().any(|it| it.key == key));
        match (having.iter().filter(|old| has_started_up(facts, old)).count(), lacking.len()) {
            (0, 0) => !is_startup_taint(key),
            (having, lacking) => having >= lacking,
        }
    };
    if let Some(taint) = node.blocking_taints().find(|taint| !is_usual(&taint.key)) {
        return Some(Flaw::Taint(taint_text(taint)));
    }
    // A device plugin starts after Ready. That the cluster runs one shows on the nodes being replaced.
    let needs_gpus = target.deployed.record.resolved.has_gpus && facts.nodes.iter().any(|node| node.offers_gpus());
    (needs_gpus && !node.offers_gpus()).then_some(Flaw::NoGpus)
}

/// What is amiss on an old node that has only just joined, such as a replacement, excuses nothing on a new one.
pub fn has_started_up(facts: &Facts, node: &Node) -> bool {
    node.registered.is_none_or(|time| facts.now >= later(time, facts.settle_time.saturating_mul(AGENT_PATIENCE)))
}

/// One whose pod for this node is not Ready, though the DaemonSet does not fail on the old nodes too.
fn failing_daemon_set<'a>(facts: &'a Facts, node: &Node, old: &[&Node]) -> Result<Option<&'a OwnerRef>, Read> {
    let workloads = &facts.workloads;
    let unscheduled = workloads.unscheduled.iter().flatten().filter(|pod| pod.pinned_to() == Some(&node.name));
    let is_failing = |pod: &&Pod| pod.is_owned_by(OwnerKind::DaemonSet) && !pod.is_ready;
    let sample: Vec<_> = old.iter().copied().filter(|old| has_started_up(facts, old)).take(SAMPLE).collect();
    for owner in workloads.pods_on(node)?.iter().chain(unscheduled).filter(is_failing).flat_map(|pod| &pod.owner) {
        workloads.require_pods(sample.iter().copied())?;
        let is_for_sample = |pod: &&Pod| sample.iter().any(|old| pod.pinned_to() == Some(&old.name));
        let mut on_old: Vec<&Pod> = workloads.unscheduled.iter().flatten().filter(is_for_sample).collect();
        for old in &sample {
            on_old.extend(workloads.pods_on(old)?);
        }
        on_old.retain(|pod| pod.owner.as_ref() == Some(owner));
        if on_old.is_empty() || on_old.iter().any(|pod| pod.is_ready) {
            return Ok(Some(owner));
        }
    }
    Ok(None)
}

impl Flaw {
    pub fn remedy(&self) -> &'static str {
        match self {
            Self::FailedCommand(_) => "see the instance's console and fix the command",
            Self::Cordoned => "uncordon it",
            Self::Taint(_) => "see why the agent that removes this taint does not",
            Self::NoGpus => "see why the device plugin does not work there",
            Self::DaemonSet(_) => "see why that pod does not run there",
        }
    }
}

/// It follows the node's name.
impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FailedCommand(command) => write!(f, "has joined, but {command} failed on it"),
            Self::Cordoned => f.write_str("is cordoned"),
            Self::Taint(taint) => write!(f, "has the taint {taint}"),
            Self::NoGpus => f.write_str("has no allocatable GPU"),
            Self::DaemonSet(owner) => write!(f, "has no Ready pod of {owner}"),
        }
    }
}
