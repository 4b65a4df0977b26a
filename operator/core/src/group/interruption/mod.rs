//! What AWS terminates is drained, as far as its notice allows.
//!
//! This is decided apart from the group's other rules, since it may wait for none of them. It may rest on caches, too: a
//! Spot notice and a hook are never taken back, so an old answer that shows one is still true. It changes no size and
//! writes no status, and what it has to remember is on the Nodes.

mod hook;

use std::fmt;

use drover_crds::keys;
use jiff::{SignedDuration, Timestamp};

pub(super) use self::hook::{awaits_hook, awaits_removal};
use super::departure::{Candidate, Care, Departure, Marks, POLL};
use super::{Action, Facts, Instance, NodePatch, Revision};
use crate::precheck::AsDependent;
use crate::report::stored;
use crate::saturating::later;
use crate::stack::Phase;
use crate::workload::{Node, Pod, Read};

const CAUSE: &str = "is losing an instance to AWS";
/// How long a node has in the hook. Auto Scaling does not say since when it has been there, so the hook's time is begun again.
const TIME_IN_HOOK: SignedDuration = SignedDuration::from_mins(10);
/// All that EKS's hook has, so that Drover never gives up on a pod before EKS would.
const TIME_IN_HOOK_OF_EKS: SignedDuration = SignedDuration::from_mins(30);

/// All of it is to be done.
#[derive(Clone, Debug, Default)]
pub struct Response {
    /// The nodes whose end is news.
    pub interrupted: Vec<Interrupted>,
    pub node_patches: Vec<NodePatch>,
    pub evictions: Vec<Pod>,
    /// Those of them that are deleted if their eviction is refused.
    pub overdue: Vec<Pod>,
    /// For each pod's event.
    pub cause: String,
    pub calls: Vec<Call>,
    pub recheck_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interrupted {
    pub node: String,
    pub is_spot: bool,
    pub message: String,
}

/// A call to Auto Scaling. Making one twice is harmless.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Call {
    ReadHooks {
        scaling_group: String,
    },
    /// Terminates the instance and keeps its place, so that its successor starts.
    Replace {
        instance_id: String,
    },
    /// Begins the time in Drover's hook again.
    Heartbeat {
        scaling_group: String,
        instance_id: String,
    },
    /// Completes a hook, so that the instance shuts down.
    Release {
        scaling_group: String,
        hook: &'static str,
        instance_id: String,
    },
    /// Only if Drover may also complete it.
    AddHook {
        scaling_group: String,
    },
    RemoveHook {
        scaling_group: String,
    },
}

/// An instance that AWS is terminating, and that is Drover's to drain.
struct Ending<'a> {
    revision: &'a Revision,
    instance: &'a Instance,
    ends_at: Timestamp,
    is_spot: bool,
}

pub fn respond(facts: &Facts) -> Result<Response, Read> {
    let (mut response, mut endings, mut is_eks_draining) = (Response::default(), Vec::new(), false);
    for revision in &facts.revisions {
        let is_watching = facts.is_watching(revision);
        for instance in revision.instances() {
            if instance.is_in_hook && is_drained_already(facts, revision, instance) {
                response.calls.extend(hook::release(facts, revision, instance));
            } else if is_watching {
                endings.extend(Ending::of(facts, revision, instance));
            } else if instance.is_in_hook && !revision.is_self_managed() && facts.was_moving_nodes() {
                // EKS drains it, unless that was begun here. Once empty, it must not hold a place in the surge.
                is_eks_draining = true;
                let is_taken_over = facts.node_of(instance).and_then(Node::ends_at).is_some();
                if !is_taken_over && is_empty(facts, instance)? {
                    response.calls.extend(hook::release(facts, revision, instance));
                } else if is_half_drained(facts, revision, instance) {
                    endings.extend(Ending::of(facts, revision, instance));
                }
            }
        }
    }
    let (marked, unmarked): (Vec<_>, Vec<_>) = endings.iter().partition(|it| it.mark(facts, &mut response));
    let drained = drain(facts, &marked, &mut response)?;
    for ending in marked.into_iter().chain(unmarked) {
        response.calls.extend(ending.next_call(facts, drained.contains(&ending.instance.id.as_str())));
    }
    for revision in &facts.revisions {
        let is_ending = |it: &Ending| it.revision.stack.id == revision.stack.id;
        let is_in_use = endings.iter().any(is_ending) || revision.instances().any(|it| it.is_in_hook);
        response.calls.extend(hook::upkeep(facts, revision, is_in_use));
    }
    response.calls.sort();
    let retries = facts.revisions.iter().filter_map(|revision| hook::retry_at(facts, revision));
    let poll = (is_eks_draining || !endings.is_empty()).then(|| later(facts.now, POLL));
    response.recheck_at = retries.filter(|time| facts.now < *time).chain(poll).min();
    Ok(response)
}

/// Drover has terminated it, or has deleted its stack.
fn is_drained_already(facts: &Facts, revision: &Revision, instance: &Instance) -> bool {
    let is_terminated = facts.group.status.as_ref().is_some_and(|status| {
        let mut requests = status.unanswered_call.iter().flat_map(|call| call.request.split(' '));
        status.drain.terminated.contains_key(&instance.id) || requests.any(|word| word == instance.id)
    });
    let goes_with_stack = revision.is_self_managed()
        && revision.stack.status.phase() == Phase::Deleting
        && facts.group.dependent().is_deleted()
        && facts.node_of(instance).is_some_and(|node| node.draining_since().is_some() && node.ends_at().is_none());
    is_terminated || goes_with_stack
}

/// Drover or an autoscaler had begun on it. What is left may be a pod that has come back, and that EKS would wait for in vain.
fn is_half_drained(facts: &Facts, revision: &Revision, instance: &Instance) -> bool {
    revision.stack.status.phase() != Phase::Deleting
        && facts.node_of(instance).is_some_and(|node| node.draining_since().is_some() || node.is_being_scaled_down())
}

fn is_empty(facts: &Facts, instance: &Instance) -> Result<bool, Read> {
    let Some(node) = facts.node_of(instance).filter(|node| node.is_ready()) else { return Ok(true) };
    Ok(!node.takes_pods() && facts.workloads.pods_on(node)?.iter().all(Pod::is_exempt))
}

/// Returns the instances that have nothing left to wait for.
fn drain<'a>(facts: &'a Facts, endings: &[&Ending<'a>], response: &mut Response) -> Result<Vec<&'a str>, Read> {
    let candidate = |it: &&Ending<'a>| Candidate { instance: Some(it.instance), ..Candidate::on(facts, it.instance) };
    // No kubelet is there to stop a dead node's pods. They are freed when the instance has gone.
    let (dead, candidates): (Vec<_>, _) = endings.iter().map(candidate).partition(Candidate::is_dead);
    let departure =
        Departure { cause: CAUSE, candidates, care: Care::Deadline, ..Departure::none(facts, &facts.group.spec) };
    let outcome = departure.evacuate()?;
    if let Some(Action::Evict { pods, cause }) = outcome.step.and_then(|step| step.action) {
        (response.evictions, response.overdue, response.cause) = (pods, outcome.overdue, cause);
    }
    Ok(dead.iter().chain(&outcome.done).filter_map(|it| Some(it.instance?.id.as_str())).collect())
}

impl<'a> Ending<'a> {
    fn of(facts: &Facts, revision: &'a Revision, instance: &'a Instance) -> Option<Self> {
        let time_in_hook = if revision.is_self_managed() {
            facts.termination_hook(revision).map(|_| TIME_IN_HOOK)
        } else {
            Some(TIME_IN_HOOK_OF_EKS)
        };
        let released_at = time_in_hook.filter(|_| instance.is_in_hook).map(|time| stored(later(facts.now, time)).0);
        let reclaimed_at =
            facts.reclaimed_at(revision, instance).filter(|_| instance.is_in_hook || !instance.is_leaving);
        let ends_at = reclaimed_at.into_iter().chain(released_at).min()?;
        let ends_at = facts.node_of(instance).and_then(Node::ends_at).map_or(ends_at, |noted| noted.min(ends_at));
        Some(Self { revision, instance, ends_at, is_spot: reclaimed_at.is_some() })
    }

    /// Returns whether its Node is cordoned and has the deadline.
    fn mark(&self, facts: &'a Facts, response: &mut Response) -> bool {
        let Some(node) = facts.node_of(self.instance).filter(|node| node.is_ready()) else { return true };
        let what = if self.is_spot { "EC2 takes back the Spot instance" } else { "Auto Scaling terminates" };
        let message = format!("{what} {} by {}", self.instance.id, self.ends_at);
        let marks = Marks {
            cause: CAUSE,
            reasons: [(self.instance.id.as_str(), message.clone())].into(),
            draining: [node.name.as_str()].into(),
            deregisters: true,
            ..Marks::default()
        };
        if marks.has_sealed(node) && node.ends_at() == Some(self.ends_at) {
            return true;
        }
        let mut patch = NodePatch { name: node.name.clone(), ..NodePatch::default() };
        marks.put_on(facts, node, false, true, &mut patch);
        patch.annotations.insert(keys::ENDS_AT, Some(self.ends_at.to_string()));
        response.node_patches.push(patch);
        // An autoscaler has drained the node that it removes, and says so itself.
        if node.ends_at().is_none() && !node.is_being_scaled_down() {
            let message = format!("draining node {}: {message}", node.name);
            response.interrupted.push(Interrupted { node: node.name.clone(), is_spot: self.is_spot, message });
        }
        false
    }

    fn next_call(&self, facts: &Facts, is_drained: bool) -> Option<Call> {
        if self.instance.is_in_hook {
            let (scaling_group, instance_id) = (self.revision.group_name().into(), self.instance.id.clone());
            let needs_time = !self.is_spot
                && self.revision.is_self_managed()
                && facts.node_of(self.instance).is_some_and(|node| node.ends_at().is_some());
            let released = hook::release(facts, self.revision, self.instance).filter(|_| is_drained);
            return released.or(needs_time.then_some(Call::Heartbeat { scaling_group, instance_id }));
        }
        // Without the hook, that would cut the notice short.
        let is_harmless = is_drained || hook::is_surely_there(facts, self.revision);
        is_harmless.then(|| Call::Replace { instance_id: self.instance.id.clone() })
    }
}

impl Call {
    /// The group whose hooks it is about.
    pub fn scaling_group(&self) -> Option<&str> {
        match self {
            Self::Replace { .. } => None,
            Self::ReadHooks { scaling_group }
            | Self::Heartbeat { scaling_group, .. }
            | Self::Release { scaling_group, .. }
            | Self::AddHook { scaling_group }
            | Self::RemoveHook { scaling_group } => Some(scaling_group),
        }
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ReadHooks { .. } => f.write_str("read the hooks"),
            Self::Replace { instance_id } => write!(f, "replace {instance_id}"),
            Self::Release { instance_id, hook, .. } => write!(f, "release {instance_id} from {hook}"),
            Self::Heartbeat { instance_id, .. } => write!(f, "keep {instance_id} in the hook"),
            Self::AddHook { .. } => f.write_str("add the hook"),
            Self::RemoveHook { .. } => f.write_str("remove the hook"),
        }
    }
}
