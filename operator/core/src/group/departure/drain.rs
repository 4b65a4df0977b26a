//! Emptying the chosen nodes by eviction, so that PodDisruptionBudgets hold.

use std::collections::{BTreeMap, BTreeSet};

use drover_crds::{DrainStatus, Reason, keys};
use jiff::{SignedDuration, Timestamp};

use super::arrival::{self, Arrivals};
use super::hold::blocked_by;
use super::{Candidate, Care, Departure, Destination, Exit, Hold, Outcome, POLL, counted_from, evicting_since};
use crate::group::Action;
use crate::group::step::Step;
use crate::report::{Report, stored};
use crate::saturating::{count, later};
use crate::text::some_of;
use crate::workload::{DisruptionBudget, Node, OwnerRef, Pod, Read, Trouble};

/// Stored times are whole seconds.
const TICK: SignedDuration = SignedDuration::from_secs(1);
/// After a restart or a lost connection, pods get up to this long to be evicted before `Force` gives up on them.
const LAST_CHANCE: SignedDuration = SignedDuration::from_mins(2);
/// A pod is told to stop this long before its grace period would begin, since Drover only looks now and then.
const HEAD_START: SignedDuration = SignedDuration::from_secs(10);
/// A longer grace period would leave its budget none of the time in a hook.
const LONGEST_GRACE: SignedDuration = SignedDuration::from_mins(5);

/// One look at the nodes that are being drained.
struct Drain<'d, 'a> {
    departure: &'d Departure<'a>,
    arrivals: &'d Arrivals<'a>,
    memory: &'d mut DrainStatus,
    /// The pods that are still there.
    remaining: Vec<(Hold, &'a Node, &'a Pod)>,
    /// How many Ready pods each owner has left, after the evictions of this look.
    ready: BTreeMap<&'a OwnerRef, u32>,
    stranded: Vec<(&'a Pod, String)>,
    /// A pod is Pending, or about to be, so an autoscaler has its cue.
    has_cued_autoscaler: bool,
    /// What nodes wait for apart from their pods, and until when at most.
    waits: Vec<(String, Timestamp)>,
    is_deregistering: bool,
}

impl<'a> Departure<'a> {
    /// Returns whether any of the nodes may still have pods to move.
    pub(super) fn drain(
        &self,
        leaving: &[&Candidate<'a>],
        arrivals: &Arrivals<'a>,
        memory: &mut DrainStatus,
        outcome: &mut Outcome<'a>,
    ) -> Result<bool, Read> {
        let mut busy = Vec::new();
        for &candidate in leaving {
            if self.exit == Exit::Taint && !candidate.is_begun() && self.is_empty(candidate, memory)? {
                outcome.done.push(candidate.clone());
            } else {
                busy.push(candidate);
            }
        }
        let nodes = || busy.iter().flat_map(|candidate| candidate.nodes.iter().copied());
        outcome.marks.draining = nodes().map(|node| node.name.as_str()).collect();
        outcome.marks.deregisters = self.exit == Exit::Terminate;
        outcome.deadline = nodes().map(|node| self.deadline(node, memory)).min();

        // All are cordoned before any is emptied, so that no pod moves from one to the next, or arrives unseen.
        if !nodes().all(|node| outcome.marks.has_sealed(node)) {
            let message = format!("cordoning {}", some_of(nodes().map(|node| &node.name)));
            outcome.step = Some(Step::report(Report::waiting(Reason::Draining, message)).until(self.after(POLL)));
            return Ok(true);
        }
        // Until then the pods would go to other old nodes, and cost this one without trying the new.
        let reopening = self.nodes_on_trial().find(|node| node.is_reopening());
        if let Some(node) = reopening.filter(|_| !busy.is_empty() && self.keep().is_some()) {
            outcome.step = Some(Step::report(self.await_reopening(node, outcome.deadline)).until(self.after(POLL)));
            return Ok(true);
        }
        self.facts.workloads.require_pods(nodes())?;

        let mut drain = Drain {
            departure: self,
            arrivals,
            memory,
            remaining: Vec::new(),
            ready: BTreeMap::new(),
            stranded: Vec::new(),
            has_cued_autoscaler: !arrivals.are_complete(),
            waits: Vec::new(),
            is_deregistering: false,
        };
        for &candidate in &busy {
            let mut is_done = true;
            for node in &candidate.nodes {
                is_done &= drain.look_at(candidate, node)?;
            }
            if is_done {
                outcome.done.push(candidate.clone());
            }
        }
        Ok(drain.conclude(outcome))
    }

    fn await_reopening(&self, node: &Node, deadline: Option<Timestamp>) -> Report {
        let wait = format!("waiting for Kubernetes to remove the taint of its cordon from {}", node.name);
        let Some(deadline) = deadline.filter(|deadline| self.facts.now >= *deadline) else {
            return Report::waiting(Reason::Draining, wait);
        };
        let remedy = format!("run `kubectl taint node {} node.kubernetes.io/unschedulable-`", node.name);
        Report::stalled(Reason::DrainTimedOut, format!("the drain timed out at {deadline}, {wait}; {remedy}"))
    }

    fn is_empty(&self, candidate: &Candidate, memory: &DrainStatus) -> Result<bool, Read> {
        for node in &candidate.nodes {
            if !self.pods_to_move(candidate, node, memory)?.is_empty() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the pod has to be told to stop now, if it is to have done so when AWS terminates its node.
    fn is_overdue(&self, pod: &Pod, node: &Node) -> bool {
        let stopped_at = later(self.after(HEAD_START), pod.grace.min(LONGEST_GRACE));
        self.care == Care::Deadline && node.ends_at().is_some_and(|ends_at| stopped_at >= ends_at)
    }

    fn deadline(&self, node: &Node, memory: &DrainStatus) -> Timestamp {
        if let Some(ends_at) = node.ends_at().filter(|_| self.care == Care::Deadline) {
            return ends_at;
        }
        let since = node.draining_since().unwrap_or(stored(self.facts.now).0);
        later(counted_from(since, memory), self.spec.drain_timeout())
    }
}

impl<'a> Drain<'_, 'a> {
    /// Returns whether nothing keeps the node any more.
    fn look_at(&mut self, candidate: &Candidate, node: &'a Node) -> Result<bool, Read> {
        let Departure { facts, spec, exit, care, .. } = *self.departure;
        if let Some(until) = self.deregistering_until(node)? {
            self.is_deregistering = true;
            self.waits.push((format!("waiting until {until} for load balancers to deregister {}", node.name), until));
            return Ok(false);
        }
        let deadline = self.departure.deadline(node, self.memory);
        let has_had_a_chance = facts.now >= later(facts.watched_since, spec.drain_timeout().min(LAST_CHANCE));
        if (spec.forces_drain() || care == Care::Deadline) && facts.now >= deadline && has_had_a_chance {
            return Ok(true);
        }

        let before = self.remaining.len();
        self.look_at_pods(candidate, node)?;
        if self.remaining.len() > before {
            return Ok(false);
        }
        if !node.is_ready() {
            return Ok(true);
        }
        if self.departure.keep().is_some_and(|keep| self.arrivals.need(node, keep)) {
            return Ok(false);
        }
        // Terminating it now would leave a pod's successor waiting minutes for its volume.
        if exit == Exit::Terminate && facts.now < deadline && self.has_volumes_to_detach(node)? {
            self.waits.push((format!("waiting for volumes to detach from {}", node.name), deadline));
            return Ok(false);
        }
        Ok(true)
    }

    fn deregistering_until(&self, node: &Node) -> Result<Option<Timestamp>, Read> {
        let Departure { facts, spec, care, .. } = self.departure;
        let delay = spec.load_balancer_delay();
        let until = later(node.draining_since().unwrap_or(facts.now), delay + TICK);
        let was_a_target = node.is_ready() && node.annotations.contains_key(keys::DEREGISTERED);
        if !was_a_target || *care == Care::Deadline || delay.is_zero() || facts.now >= until {
            return Ok(None);
        }
        Ok(facts.workloads.has_node_ports.ok_or(Read::Services)?.then_some(until))
    }

    fn has_volumes_to_detach(&self, node: &Node) -> Result<bool, Read> {
        let staying = self.departure.facts.workloads.pods_on(node)?.iter().filter(|pod| !pod.is_finished);
        let in_use: BTreeSet<_> = staying.flat_map(|pod| &pod.claims).collect();
        Ok(node.is_detaching || node.attached_volumes > in_use.len())
    }

    fn look_at_pods(&mut self, candidate: &Candidate, node: &'a Node) -> Result<(), Read> {
        let facts = self.departure.facts;
        let mut pods = self.departure.pods_to_move(candidate, node, self.memory)?;
        if node.is_ready() {
            let live = pods.iter().filter(|pod| pod.is_live());
            facts.workloads.require_owners(live.filter_map(|pod| pod.replicated_by()))?;
        }
        if !pods.is_empty() && evicting_since(node, self.memory).is_none() {
            self.memory.evicting_since.insert(node.name.clone(), stored(facts.now));
        }
        // An autoscaler's cue should be a pod whose arrival can be seen.
        pods.sort_by_key(|pod| (pod.is_critical, pod.replicated_by().is_none()));
        let mut has_ordinary_pods = false;
        for pod in pods {
            let hold = match Hold::of_terminating(pod, facts.now) {
                Some(hold) => Some(hold),
                None if !node.is_ready() || self.departure.is_overdue(pod, node) => Some(Hold::Eviction),
                None if pod.is_critical && has_ordinary_pods => Some(Hold::Critical),
                None => self.evict_unless_held(pod, node)?,
            };
            if let Some(hold) = hold {
                has_ordinary_pods |= !pod.is_critical;
                self.remaining.push((hold, node, pod));
            }
        }
        Ok(())
    }

    /// `None` if the pod is given up, and goes with the node.
    fn evict_unless_held(&mut self, pod: &'a Pod, node: &'a Node) -> Result<Option<Hold>, Read> {
        let Departure { facts, care, .. } = *self.departure;
        let destination = if care == Care::Deadline {
            Destination::Unchecked
        } else {
            self.departure.destinations()?.of(pod, node)?
        };
        if care == Care::Teardown {
            let is_refused = !DisruptionBudget::refusing(&facts.workloads.neighbourhood()?.budgets, pod).is_empty();
            if is_refused && matches!(destination, Destination::Nowhere(_) | Destination::Unchecked) {
                return Ok(None);
            }
        } else if let Some(hold) = Hold::of_its_own(pod, node, facts.now) {
            return Ok(Some(hold));
        }
        // Within the same second, its replacement could not be told from it if that came back here.
        let since = evicting_since(node, self.memory).unwrap_or(facts.now);
        if pod.tolerates_cordon() && facts.now < later(since, TICK) {
            return Ok(Some(Hold::Terminating));
        }
        let is_cue = destination == Destination::Autoscaler && self.departure.keep().is_some();
        if is_cue && self.has_cued_autoscaler {
            return Ok(Some(Hold::Autoscaler));
        }
        if let Some(owner) = self.spare_last_ready(pod)? {
            return Ok(Some(Hold::LastReady(owner.clone())));
        }

        self.has_cued_autoscaler |= is_cue;
        if let Destination::Nowhere(cause) = destination {
            self.stranded.push((pod, cause));
        } else if self.departure.keep().is_some() {
            arrival::expect(facts, pod, node, self.memory)?;
        }
        Ok(Some(Hold::Eviction))
    }

    /// Stands in for the PodDisruptionBudget that an owner with several replicas lacks. Gives the owner if the pod has
    /// to stay, and otherwise counts it as gone.
    fn spare_last_ready(&mut self, pod: &'a Pod) -> Result<Option<&'a OwnerRef>, Read> {
        let (departure, facts) = (self.departure, self.departure.facts);
        let Some(reference) = pod.replicated_by().filter(|_| pod.is_ready) else { return Ok(None) };
        let owner = facts.workloads.owner(reference)?;
        let has_budget = facts.workloads.neighbourhood()?.budgets.iter().any(|budget| budget.covers(pod));
        if has_budget || owner.replicas < 2 || owner.is_pinned {
            return Ok(None);
        }

        let live = || owner.pods.iter().filter(|pod| pod.is_live());
        let is_waiting_in_vain = live().any(|other| match (&other.trouble, self.departure.keep()) {
            (Some(_), None) => true,
            (Some(Trouble::Unschedulable(_)), Some(keep)) => !keep.while_unscheduled && !self.departure.expects_room(),
            _ => false,
        });
        let placement = facts.workloads.placement(pod)?;
        let mut nodes = facts.nodes.iter().map(AsRef::as_ref).chain(departure.open_nodes()?.others.iter().copied());
        let has_somewhere = nodes.any(|node: &Node| node.takes_pods() && placement.misfit(node).is_none());

        let ready = self.ready.entry(reference).or_insert_with(|| {
            let has_moved = |pod: &Pod| departure.successors().iter().any(|node| pod.node.as_ref() == Some(&node.name));
            count(live().filter(|pod| departure.has_arrived(pod) || (pod.is_ready && !has_moved(pod))))
        });
        if *ready <= 1 && has_somewhere && !is_waiting_in_vain {
            return Ok(Some(reference));
        }
        *ready = ready.saturating_sub(1);
        Ok(None)
    }

    fn conclude(mut self, outcome: &mut Outcome) -> bool {
        let departure = self.departure;
        let now = departure.facts.now;
        for (pod, cause) in &self.stranded {
            arrival::give_up(pod, self.memory);
            outcome.stranded.push(format!("{pod} ({cause})"));
        }
        self.remaining.sort_by(|a, b| a.0.cmp(&b.0));
        let deadlines = self.remaining.iter().map(|(_, node, _)| departure.deadline(node, self.memory));
        let Some(((hold, node, pod), deadline)) = self.remaining.first().zip(deadlines.min()) else {
            let until = self.waits.iter().map(|(_, until)| *until).min();
            outcome.step = self.waits.into_iter().next().zip(until).map(|((message, _), until)| {
                let until = if self.arrivals.are_complete() { until } else { departure.after(POLL) };
                Step::report(Report::waiting(Reason::Draining, message)).until(until)
            });
            return self.is_deregistering;
        };

        let pods = some_of(self.remaining.iter().map(|(hold, node, pod)| match hold {
            Hold::Eviction | Hold::Terminating => format!("{pod} on {}", node.name),
            _ => format!("{pod} on {} ({hold})", node.name),
        }));
        let report = if now < deadline {
            Report::waiting(Reason::Draining, format!("waiting until {deadline} for pods to leave: {pods}"))
        } else {
            let remedy = format!("{}, or set spec.drain.onTimeout to Force", hold.remedy());
            Report::stalled(Reason::DrainTimedOut, format!("the drain timed out at {deadline} on {pods}; {remedy}"))
        };
        if *hold < Hold::Eviction {
            outcome.held = Some(blocked_by(pod, node, None, now));
        }
        let evicted = self.remaining.iter().filter(|(hold, ..)| *hold == Hold::Eviction);
        let overdue = evicted.clone().filter(|(_, node, pod)| departure.is_overdue(pod, node));
        outcome.overdue = overdue.map(|(.., pod)| (*pod).clone()).collect();
        let pods: Vec<Pod> = evicted.map(|(.., pod)| (*pod).clone()).collect();
        let cause = format!("its node is being drained, because {} {}", departure.facts.resource(), departure.cause);
        let step =
            if pods.is_empty() { Step::report(report) } else { Step::act(Action::Evict { pods, cause }, report) };
        outcome.step = Some(step.until(departure.after(POLL)));
        true
    }
}
