//! Seeing evicted pods arrive. Only ReplicaSets and StatefulSets say how many pods they want, so only they are awaited.

use std::collections::{BTreeMap, BTreeSet};

use drover_crds::{AwaitedOwner, DrainStatus, Reason};
use jiff::{SignedDuration, Timestamp};

use super::{Departure, Keep, POLL, Replacement};
use crate::group::Facts;
use crate::group::step::Step;
use crate::report::{Report, stored};
use crate::saturating::{count, later};
use crate::text::some_of;
use crate::workload::{Node, OwnerKind, OwnerRef, Pod, Read};

/// How far the API server's clock may be behind Drover's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(2);
/// By then the scheduler has tried a Pending pod on a node that has become usable.
const SCHEDULER_RETRY: SignedDuration = SignedDuration::from_secs(15);

pub(super) struct Arrivals<'a> {
    facts: &'a Facts,
    /// By name, but for those whose instances are being terminated or have gone.
    active_nodes: BTreeMap<&'a str, &'a Node>,
    pub all: Vec<Arrival<'a>>,
}

/// How far one owner has got.
pub(super) struct Arrival<'a> {
    pub owner: OwnerRef,
    /// The nodes that its pods are evicted from.
    pub nodes: Vec<String>,
    /// As many as were Ready before, or as it now wants.
    pub goal: u32,
    pub ready: u32,
    /// Those, and the newcomers that have a node to start on.
    pub scheduled: u32,
    /// No newcomer has only just become Ready.
    is_steady: bool,
    /// Its pods that were made since the first eviction.
    pub newcomers: Vec<&'a Pod>,
    /// Its others.
    pub veterans: Vec<&'a Pod>,
    pub short_since: Option<Timestamp>,
}

/// Puts the pod's owner on record. That is stored before the eviction is asked for.
pub(super) fn expect(facts: &Facts, pod: &Pod, node: &Node, memory: &mut DrainStatus) -> Result<(), Read> {
    let Some(reference) = pod.replicated_by() else { return Ok(()) };
    let owner = facts.workloads.owner(reference)?;
    let ready = count(owner.pods.iter().filter(|pod| pod.is_live() && pod.is_ready));
    match memory.awaited.iter_mut().find(|awaited| reference_of(awaited) == *reference) {
        _ if owner.is_pinned || pod.pinned_to().is_some() => give_up(pod, memory),
        Some(awaited) if !awaited.nodes.contains(&node.name) => awaited.nodes.push(node.name.clone()),
        None if ready > 0 => memory.awaited.push(record(reference, ready, vec![node.name.clone()], facts.now)),
        _ => {}
    }
    Ok(())
}

/// For a pod that was Ready on a new node and is failing there, which counts as if it had just been moved.
pub fn expect_recovery(facts: &Facts, pod: &Pod, memory: &mut DrainStatus) -> Result<(), Read> {
    let Some(reference) = pod.replicated_by() else { return Ok(()) };
    if memory.awaited.iter().all(|awaited| reference_of(awaited) != *reference) {
        let ready = count(facts.workloads.owner(reference)?.pods.iter().filter(|pod| pod.is_live() && pod.is_ready));
        memory.awaited.push(record(reference, ready + 1, Vec::new(), pod.created));
    }
    Ok(())
}

fn record(
    OwnerRef { kind, namespace, name }: &OwnerRef,
    ready: u32,
    nodes: Vec<String>,
    at: Timestamp,
) -> AwaitedOwner {
    let (kind, namespace, name) = (format!("{kind:?}"), namespace.clone(), name.clone());
    AwaitedOwner { kind, namespace, name, ready, nodes, evicted_at: stored(at), short_since: None }
}

/// For a pod that is known not to arrive.
pub(super) fn give_up(pod: &Pod, memory: &mut DrainStatus) {
    memory.awaited.retain(|awaited| Some(&reference_of(awaited)) != pod.owner.as_ref());
}

fn reference_of(awaited: &AwaitedOwner) -> OwnerRef {
    let kind = OwnerKind::of("apps/v1", &awaited.kind);
    OwnerRef { kind, namespace: awaited.namespace.clone(), name: awaited.name.clone() }
}

/// At most how many bytes of the status the wait for this owner's pod takes.
pub(super) fn size_on_record(namespace: &str, owner: &str, nodes: &[impl AsRef<str>]) -> usize {
    const FIELDS: usize = 150;
    FIELDS + namespace.len() + owner.len() + nodes.iter().map(|node| node.as_ref().len() + 3).sum::<usize>()
}

impl<'a> Arrivals<'a> {
    pub fn observe(departure: &Departure<'a>, memory: &mut DrainStatus) -> Result<Self, Read> {
        let facts = departure.facts;
        let references: Vec<_> = memory.awaited.iter().map(reference_of).collect();
        facts.workloads.require_owners(&references)?;

        let active = facts.nodes.iter().filter(|node| !references.is_empty() && facts.is_in_service(&node.instance_id));
        let active_nodes: BTreeMap<_, &Node> = active.map(|node| (node.name.as_str(), &**node)).collect();
        let mut all = Vec::new();
        for (awaited, reference) in memory.awaited.iter_mut().zip(references) {
            let owner = facts.workloads.owner(&reference)?;
            // A pod that came back to its node reads as Ready for a while after that was terminated.
            let gone: BTreeSet<_> =
                awaited.nodes.iter().filter(|name| !active_nodes.contains_key(name.as_str())).collect();
            let is_lost = |pod: &Pod| pod.node.as_ref().is_some_and(|name| gone.contains(name));
            let live = || owner.pods.iter().filter(|pod| pod.is_live() && !is_lost(pod));
            let (newcomers, others): (Vec<_>, Vec<_>) =
                live().partition(|pod| later(pod.created, CLOCK_SKEW) >= awaited.evicted_at.0);
            let (arrived, starting): (Vec<&Pod>, Vec<&Pod>) =
                newcomers.iter().partition(|pod| departure.has_arrived(pod));
            let ready = count(&arrived) + count(others.iter().filter(|pod| pod.is_ready));
            let (goal, scheduled) =
                (awaited.ready.min(owner.replicas), ready + count(starting.iter().filter(|it| it.node.is_some())));
            let is_steady = arrived.iter().all(|pod| departure.has_stayed_ready(pod));

            let short_since = (ready < goal).then(|| awaited.short_since.clone().unwrap_or(stored(facts.now)));
            let nodes = awaited.nodes.clone();
            all.push(Arrival {
                owner: reference,
                nodes,
                goal,
                ready,
                scheduled,
                is_steady,
                newcomers,
                veterans: others,
                short_since: short_since.as_ref().map(|it| it.0),
            });
            awaited.short_since = short_since;
        }
        Ok(Self { facts, active_nodes, all })
    }

    pub fn are_complete(&self) -> bool {
        self.short().next().is_none()
    }

    pub fn short(&self) -> impl Iterator<Item = &Arrival<'a>> {
        self.all.iter().filter(|arrival| arrival.ready < arrival.goal)
    }

    /// Whether all are Ready, and some on one of these nodes.
    pub fn have_reached(&self, nodes: &[&Node]) -> bool {
        let is_there = |pod: &&Pod| pod.is_ready && nodes.iter().any(|node| pod.node.as_ref() == Some(&node.name));
        self.are_complete() && self.all.iter().any(|arrival| arrival.newcomers.iter().any(is_there))
    }

    /// Without a surge a node goes before its successor comes. Whether that has come, in the wrong zone for a pod.
    pub fn lack_a_zone(&self, departure: &Departure) -> Result<bool, Read> {
        let can_grow = |it: &&Replacement| it.comes_later && it.may_reach_further;
        let Some(replacement) = departure.replacement.as_ref().filter(can_grow) else { return Ok(false) };
        let is_new =
            |node: &&Node| node.usable_since().is_none_or(|since| self.facts.now < later(since, SCHEDULER_RETRY));
        let moved =
            self.short().filter(|it| it.nodes.iter().all(|name| !self.active_nodes.contains_key(name.as_str())));
        for pod in moved.flat_map(|arrival| &arrival.newcomers).filter(|pod| pod.node.is_none()) {
            let placement = self.facts.workloads.placement(pod)?;
            let may_yet_fit = |node: &&Node| is_new(node) && placement.misfit(node).is_none();
            if placement.is_zonal() && !replacement.successors.iter().any(may_yet_fit) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether the emptied node is to be kept for its pods.
    pub fn need(&self, node: &Node, keep: Keep) -> bool {
        let mut own = self.short().filter(|arrival| arrival.nodes.contains(&node.name));
        own.any(|arrival| {
            // A cordoned node still counts as a domain of a topology spread, so it may be what keeps the pod out.
            let shut_out = count(arrival.newcomers.iter().filter(|pod| pod.is_held_by_spread()));
            let is_starting = arrival.scheduled > arrival.ready;
            (keep.while_unscheduled && arrival.scheduled + shut_out < arrival.goal)
                || (keep.while_unready && is_starting)
        })
    }

    /// An owner is on record until it is whole and steady, and its nodes have gone or are back in service.
    pub fn forget_finished(&self, memory: &mut DrainStatus) {
        let is_draining =
            |name: &String| self.active_nodes.get(name.as_str()).is_some_and(|it| it.draining_since().is_some());
        let is_finished = |it: &&Arrival| it.short_since.is_none() && it.is_steady && !it.nodes.iter().any(is_draining);
        let finished: BTreeSet<_> = self.all.iter().filter(is_finished).map(|arrival| &arrival.owner).collect();
        memory.awaited.retain(|awaited| !finished.contains(&reference_of(awaited)));
    }

    pub fn awaiting(&self) -> Option<Step> {
        let short = some_of(self.short().map(|it| format!("{} ({} of {} Ready)", it.owner, it.ready, it.goal)));
        let report = Report::waiting(Reason::Draining, format!("waiting for evicted pods to arrive: {short}"));
        (!self.are_complete()).then(|| Step::report(report).until(later(self.facts.now, POLL)))
    }
}
