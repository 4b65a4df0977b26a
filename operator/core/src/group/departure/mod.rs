//! The one way for a node to leave.
//!
//! A roll, a repair, a lower size, a deletion, a new `NoExecute` taint and a notice from AWS each describe a
//! [`Departure`], and differ only in that description. The steps are the same:
//!
//! | Step | Where |
//! |---|---|
//! | Choose the nodes | `choice` |
//! | Have a usable successor, in the right zone | `successor`, `forecast` |
//! | Check that each pod has somewhere to go | `destination` |
//! | Cordon, and leave the load balancers | `marks` |
//! | Evict | `drain`, `hold` |
//! | See the pods arrive, or put back what can be | `arrival`, `failed_move`, `strikes` |
//! | Terminate, once the volumes have detached | `drain`, `termination` |
//!
//! What has to be remembered is in `status.drain` and in the Nodes' annotations.

mod arrival;
mod choice;
mod destination;
mod drain;
pub(super) mod failed_commands;
mod failed_move;
mod forecast;
mod hold;
mod marks;
pub(super) mod strikes;
mod successor;
mod termination;

use std::cell::OnceCell;

use drover_crds::{BlockedBy, DrainStatus, NodeGroupSpec};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1 as k8s;

use self::arrival::Arrivals;
pub(super) use self::arrival::expect_recovery;
pub(super) use self::choice::in_order_of_leaving;
use self::destination::OpenNodes;
pub use self::destination::{Destination, Destinations};
pub use self::forecast::Forecast;
pub use self::hold::{Hold, explain_refusals};
pub(super) use self::marks::Marks;
pub(super) use self::successor::{Flaw, Successors, has_started_up};
pub(super) use self::termination::{SHOWS_WITHIN, await_interruptions, await_terminations};
use super::step::Step;
use super::{Facts, Instance};
use crate::report::stored;
use crate::saturating::later;
use crate::workload::{Node, Pod, Read};

/// Pods are not watched, so a drain polls.
pub(super) const POLL: SignedDuration = SignedDuration::from_secs(2);

pub(super) struct Departure<'a> {
    pub facts: &'a Facts,
    pub spec: &'a NodeGroupSpec,
    /// What the group is doing, for events, such as `is being deleted`.
    pub cause: &'static str,
    /// In the order in which they would best leave.
    pub candidates: Vec<Candidate<'a>>,
    pub quota: Quota,
    pub selection: Selection,
    pub exit: Exit,
    pub care: Care,
    /// The group's own nodes that the pods may move to.
    pub staying: Vec<&'a Node>,
    pub replacement: Option<Replacement<'a>>,
    /// Worked out when a pod first needs them.
    pub open_nodes: OnceCell<OpenNodes<'a>>,
}

/// An instance that may leave.
#[derive(Clone, Debug, Default)]
pub(super) struct Candidate<'a> {
    /// `None` if it cannot be terminated by id: it is already going, or its Auto Scaling group is gone.
    pub instance: Option<&'a Instance>,
    /// The healthiest first. A kubelet that registers under a new name leaves its former Node behind.
    pub nodes: Vec<&'a Node>,
    /// It has never served and nothing counts on it, so it takes none of the quota.
    pub is_expendable: bool,
    /// Its revision was given up before it had been proven, so pods had better not move to it.
    pub is_abandoned: bool,
    /// It would have to be replaced even without the roll, so it goes before the rest.
    pub is_due: bool,
    /// For [`Exit::Taint`].
    pub taints: Vec<k8s::Taint>,
}

/// How many may be leaving at once.
#[derive(Clone, Copy, Debug)]
pub(super) enum Quota {
    /// `usable` of them may be nodes that work.
    Nodes { any: u32, usable: u32 },
    /// Those with no pod to move, and dead ones, do not count.
    BusyNodes(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Selection {
    /// Every candidate will have to leave, so a pod with nowhere to go stops it before any does.
    All,
    /// Only as many as the quota.
    Best,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Exit {
    Terminate,
    /// The node stays, and only the pods that do not tolerate its new taints leave.
    Taint,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Care {
    /// Each pod needs somewhere to go, and is seen to arrive before more nodes leave.
    Arrival(Keep),
    /// The user has said that the nodes are to go. PodDisruptionBudgets still hold.
    Order,
    /// The whole cluster is going, so a pod with nowhere to go holds nothing.
    Teardown,
    /// AWS terminates each node at its `ends-at`. Budgets hold for as long as a pod could still stop cleanly.
    Deadline,
}

/// How long an emptied node is kept, so that its pods could come back to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Keep {
    /// Not where its successor can be launched only once it has gone.
    pub while_unscheduled: bool,
    pub while_unready: bool,
}

/// The revision that takes over: in a roll another, and otherwise the same.
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub(super) struct Replacement<'a> {
    pub forecast: Forecast<'a>,
    /// Its usable nodes.
    pub successors: Vec<&'a Node>,
    pub is_on_trial: bool,
    /// It is on trial, and nothing is learnt unless the pods go there.
    pub attracts_pods: bool,
    /// Old nodes go before their successors come, so pods are judged by what those will be like.
    pub comes_later: bool,
    /// Some of its nodes are on their way.
    pub is_growing: bool,
    /// It may still grow past the surge, to reach a zone.
    pub may_reach_further: bool,
}

#[derive(Default)]
pub(super) struct Outcome<'a> {
    pub marks: Marks<'a>,
    /// Those for which only the exit is left.
    pub done: Vec<Candidate<'a>>,
    /// What to do or wait for next, apart from that.
    pub step: Option<Step>,
    /// Why no further node can leave: which pods have nowhere to go.
    pub blocked: Option<String>,
    /// A pod needs a successor in its zone, and the surge has not brought one.
    pub needs_zone: bool,
    /// Pods have arrived on the replacement, and all is well.
    pub has_proved_replacement: bool,
    /// The pods that leave with nowhere to go, each with the cause.
    pub stranded: Vec<String>,
    /// The pods whose time is up. They are deleted if their eviction is refused.
    pub overdue: Vec<Pod>,
    pub held: Option<BlockedBy>,
    pub deadline: Option<Timestamp>,
}

impl<'a> Outcome<'a> {
    /// The instances that are to be terminated.
    pub fn drained(&self) -> impl Iterator<Item = &'a Instance> {
        self.done.iter().filter_map(|candidate| candidate.instance)
    }
}

impl Keep {
    pub const UNTIL_SCHEDULED: Self = Self { while_unscheduled: true, while_unready: false };
}

impl<'a> Candidate<'a> {
    pub fn on(facts: &'a Facts, instance: &'a Instance) -> Self {
        let nodes = facts.nodes_of(instance);
        Self { instance: (!instance.is_leaving).then_some(instance), nodes, ..Self::default() }
    }

    pub fn of_node(node: &'a Node) -> Self {
        Self { nodes: vec![node], ..Self::default() }
    }

    pub fn is_usable(&self) -> bool {
        self.nodes.iter().any(|node| node.is_usable())
    }

    pub fn is_begun(&self) -> bool {
        self.nodes.iter().any(|node| node.draining_since().is_some())
    }

    pub fn is_dead(&self) -> bool {
        !self.nodes.iter().any(|node| node.is_ready())
    }

    fn zone(&self) -> &'a str {
        self.instance.map_or("", |instance| &instance.zone)
    }
}

impl<'a> Departure<'a> {
    /// No node is to leave. That calls off any drain, and still sees earlier pods arrive.
    pub fn none(facts: &'a Facts, spec: &'a NodeGroupSpec) -> Self {
        Self {
            facts,
            spec,
            cause: "",
            candidates: Vec::new(),
            quota: Quota::Nodes { any: 0, usable: 0 },
            selection: Selection::All,
            exit: Exit::Terminate,
            care: Care::Arrival(Keep::UNTIL_SCHEDULED),
            staying: Vec::new(),
            replacement: None,
            open_nodes: OnceCell::new(),
        }
    }

    pub fn advance(&self, memory: &mut DrainStatus) -> Result<Outcome<'a>, Read> {
        self.start_afresh_if_asked(memory);
        let is_draining =
            |name: &str| self.facts.nodes.iter().any(|it| it.name == name && it.draining_since().is_some());
        memory.evicting_since.retain(|name, _| is_draining(name));
        let arrivals = Arrivals::observe(self, memory)?;
        let needs_zone = arrivals.lack_a_zone(self)?;
        if let Some(stalled) = self.handle_failed_move(&arrivals, needs_zone || self.expects_room(), memory)? {
            return Ok(stalled);
        }
        arrivals.forget_finished(memory);

        let mut outcome = Outcome { needs_zone, ..Outcome::default() };
        let leaving = self.choose(arrivals.are_complete(), memory, &mut outcome)?;
        let has_pods_to_move = self.drain(&leaving, &arrivals, memory, &mut outcome)?;
        let old: Vec<_> = self.candidates.iter().flat_map(|candidate| candidate.nodes.iter().copied()).collect();
        outcome.has_proved_replacement = !has_pods_to_move
            && arrivals.have_reached(self.successors())
            && !strikes::has_open_suspect(self.facts, memory, self.successors(), &old)?;
        outcome.step = outcome.step.or_else(|| arrivals.awaiting());
        outcome.marks.cause = self.cause;

        let steers_pods = self.replacement.as_ref().is_none_or(|it| !it.is_on_trial || it.attracts_pods);
        if self.selection == Selection::All && self.keep().is_some() && steers_pods && outcome.blocked.is_none() {
            outcome.marks.retiring.extend(old.iter().map(|node| node.name.as_str()));
        }
        if leaving.is_empty() && memory.awaited.is_empty() {
            memory.resumed_at = None;
        }
        Ok(outcome)
    }

    /// For [`Care::Deadline`]: there is nothing to choose or to await, and so nothing to remember.
    pub fn evacuate(&self) -> Result<Outcome<'a>, Read> {
        let nodes = self.candidates.iter().flat_map(|candidate| &candidate.nodes);
        let evicting_since = nodes.filter_map(|node| Some((node.name.clone(), stored(node.draining_since()?))));
        let mut memory = DrainStatus { evicting_since: evicting_since.collect(), ..DrainStatus::default() };
        let (arrivals, mut outcome) = (Arrivals::observe(self, &mut memory)?, Outcome::default());
        self.drain(&Vec::from_iter(&self.candidates), &arrivals, &mut memory, &mut outcome)?;
        Ok(outcome)
    }

    /// `None` if arrivals are not awaited at all.
    fn keep(&self) -> Option<Keep> {
        if let Care::Arrival(keep) = self.care { Some(keep) } else { None }
    }

    fn successors(&self) -> &[&'a Node] {
        self.replacement.as_ref().map_or(&[], |replacement| &replacement.successors)
    }

    fn replaces_later(&self) -> bool {
        self.replacement.as_ref().is_some_and(|replacement| replacement.comes_later)
    }

    fn is_trial(&self) -> bool {
        self.replacement.as_ref().is_some_and(|replacement| replacement.is_on_trial)
    }

    /// A pod without a readiness probe is Ready as soon as it starts, and may die seconds later.
    fn has_stayed_ready(&self, pod: &Pod) -> bool {
        pod.is_ready && self.facts.now >= later(pod.ready_changed, self.spec.reschedule_timeout() / 10)
    }

    /// Whether a pod that has just been moved counts as running. It has to prove that only if there is cause for doubt.
    fn has_arrived(&self, pod: &Pod) -> bool {
        if self.is_trial() || pod.has_restarted { self.has_stayed_ready(pod) } else { pod.is_ready }
    }

    fn expects_room(&self) -> bool {
        self.replacement.as_ref().is_some_and(|replacement| replacement.is_growing)
    }

    /// The pods that have to be gone before the node's exit, terminating ones included.
    fn pods_to_move(&self, candidate: &Candidate, node: &Node, memory: &DrainStatus) -> Result<Vec<&'a Pod>, Read> {
        let now = self.facts.now;
        let must_move = |pod: &&Pod| {
            // No kubelet is left to confirm that it has stopped, so it would stay Terminating for ever.
            let is_abandoned = !node.is_ready() && pod.gone_by.is_some_and(|time| time <= now);
            let is_concerned = self.exit == Exit::Terminate || candidate.taints.iter().any(|it| pod.is_evicted_by(it));
            let is_passed_over = has_come_back(pod, node, memory) && Hold::of_its_own(pod, node, now).is_none();
            is_concerned && !pod.is_exempt() && !is_abandoned && !is_passed_over
        };
        Ok(self.facts.workloads.pods_on(node)?.iter().filter(must_move).collect())
    }

    fn after(&self, wait: SignedDuration) -> Timestamp {
        later(self.facts.now, wait)
    }
}

/// Time for which the group was suspended does not count.
fn counted_from(time: Timestamp, memory: &DrainStatus) -> Timestamp {
    memory.resumed_at.as_ref().map_or(time, |resumed| time.max(resumed.0))
}

/// It starts again if the drain does.
fn evicting_since(node: &Node, memory: &DrainStatus) -> Option<Timestamp> {
    let began = counted_from(node.draining_since()?, memory);
    memory.evicting_since.get(&node.name).map(|time| time.0).filter(|since| node.is_cordoned && *since >= began)
}

/// A pod that the cordon does not keep off would be evicted for ever, so it goes with the node.
fn has_come_back(pod: &Pod, node: &Node, memory: &DrainStatus) -> bool {
    /// By now the scheduler has seen the cordon, so the pod was put there without it.
    const SCHEDULER_LAG: SignedDuration = SignedDuration::from_secs(10);
    let Some(since) = evicting_since(node, memory) else { return false };
    pod.created > if pod.tolerates_cordon() { since } else { later(since, SCHEDULER_LAG) }
}
