//! When evicted pods do not arrive: stop, put back what can be put back, and say why.

use drover_crds::{ArrivalFailure, DrainStatus, Reason};
use jiff::{SignedDuration, Timestamp};

use super::arrival::{Arrival, Arrivals};
use super::{Departure, Marks, Outcome, POLL, counted_from};
use crate::group::Action;
use crate::group::decision::{Step, later};
use crate::group::resize::count;
use crate::report::Report;
use crate::workload::{Node, Pod, Read, Trouble};

/// After this many, which take a kubelet over a minute, a crash is not a slow dependency.
const HOPELESS_RESTARTS: i32 = 4;

struct Setback<'a> {
    message: String,
    /// The pod that has had its chance on its new node.
    hopeless: Option<&'a Pod>,
}

impl<'a> Departure<'a> {
    /// An order awaits nothing. After a failure, an edit, a restart or a request to reconcile means "try again".
    pub(super) fn start_afresh_if_asked(&self, memory: &mut DrainStatus) {
        let facts = self.facts;
        let is_outdated = |failure: &ArrivalFailure| {
            facts.is_nudged || failure.generation != facts.generation() || failure.stack_name != self.wanted_stack()
        };
        if self.keep().is_none() || memory.failure.as_ref().is_some_and(is_outdated) {
            memory.failure = None;
            memory.awaited.clear();
        }
    }

    /// While it gives an outcome no node is drained, so those that were are uncordoned.
    pub(super) fn deal_with_setback(
        &self,
        arrivals: &Arrivals<'a>,
        memory: &mut DrainStatus,
    ) -> Result<Option<Outcome<'a>>, Read> {
        let is_on_trial_node = |pod: &Pod| self.nodes_on_trial().any(|node| pod.node.as_ref() == Some(&node.name));
        let blames_revision = |setback: &Setback| setback.hopeless.is_some_and(is_on_trial_node);
        let setbacks = arrivals.short().filter_map(|arrival| self.setback_of(arrival, memory));
        if let Some(setback) = setbacks.min_by_key(|setback| !blames_revision(setback)) {
            let failure = memory.failure.get_or_insert(ArrivalFailure {
                message: String::new(),
                generation: self.facts.generation(),
                stack_name: self.wanted_stack(),
                usable_nodes: self.usable_nodes()?,
                rejects_revision: false,
            });
            if !failure.rejects_revision {
                failure.rejects_revision = blames_revision(&setback);
                failure.message = crate::report::clip(&setback.message);
            }
        }
        let Some(failure) = &memory.failure else { return Ok(None) };

        // Pods that run again only because they are back where they were would fail again.
        let is_back = |arrival: &Arrival| {
            arrival.newcomers.iter().flat_map(|pod| &pod.node).any(|name| arrival.nodes.contains(name))
        };
        let then = if failure.rejects_revision {
            "Drover has cordoned the new nodes, and sends the pods back to the old ones; fix or revert the spec"
        } else if !arrivals.are_complete() {
            "nothing more is evicted until it recovers; fix the cause, add room, or revert the spec"
        } else if arrivals.all.iter().any(is_back) && self.usable_nodes()? <= failure.usable_nodes {
            "it is back on its old node; Drover tries again after an edit or a restart, or when there are more nodes"
        } else {
            memory.failure = None;
            return Ok(None);
        };
        let report = Report::stalled(Reason::PodsCannotMove, format!("{}; {then}", failure.message));

        let marks = Marks { rejects_target: failure.rejects_revision, ..Marks::default() };
        let can_send_back = failure.rejects_revision && self.nodes_on_trial().all(|node| node.is_cordoned);
        let newcomers = arrivals.short().flat_map(|arrival| &arrival.newcomers);
        // One that tolerates the cordon would only land there again.
        let failing = newcomers.filter(|pod| !pod.is_ready && is_on_trial_node(pod) && !pod.tolerates_cordon());
        let pods: Vec<Pod> = if can_send_back { failing.map(|pod| (*pod).clone()).collect() } else { Vec::new() };
        let cause = format!("pods fail on the new nodes of {}, so it is sent back", self.facts.resource());
        let step =
            if pods.is_empty() { Step::report(report) } else { Step::act(Action::Evict { pods, cause }, report) };
        let wait = if arrivals.are_complete() { self.facts.first_retry } else { POLL };
        Ok(Some(Outcome { marks, step: Some(step.until(self.after(wait))), ..Outcome::default() }))
    }

    fn setback_of(&self, arrival: &Arrival<'a>, memory: &DrainStatus) -> Option<Setback<'a>> {
        let has_lasted =
            |since: Timestamp, wait: SignedDuration| self.facts.now >= later(counted_from(since, memory), wait);
        let (patience, owner) = (self.spec.reschedule_timeout(), &arrival.owner);
        let mut unready = arrival.newcomers.iter().copied().filter(|pod| !pod.is_ready);
        for pod in unready.clone() {
            match &pod.trouble {
                Some(Trouble::Crashing { reason, restarts }) => {
                    let node = pod.node.as_deref().unwrap_or_default();
                    let is_hopeless = *restarts >= HOPELESS_RESTARTS || has_lasted(pod.created, patience);
                    let message = format!("pod {pod} of {owner} was moved to {node}, and crashes there ({reason})");
                    return Some(Setback { message, hopeless: is_hopeless.then_some(pod) });
                }
                Some(Trouble::Unschedulable(why))
                    if arrival.scheduled() < arrival.goal
                        && has_lasted(pod.created, patience)
                        && !self.expects_room() =>
                {
                    let message = format!("pod {pod} of {owner} has been unschedulable for {patience:#}: {why}");
                    return Some(Setback { message, hopeless: None });
                }
                _ => {}
            }
        }
        let timeout = self.spec.drain_timeout().max(patience);
        has_lasted(arrival.short_since?, timeout).then(|| {
            let hopeless = unready.find(|pod| pod.node.is_some());
            let which =
                hopeless.map(|pod| format!(": pod {pod} is not Ready on {}", pod.node.as_deref().unwrap_or_default()));
            let (ready, goal, which) = (arrival.ready, arrival.goal, which.unwrap_or_default());
            Setback { message: format!("{owner} has {ready} of {goal} pods Ready after {timeout:#}{which}"), hopeless }
        })
    }

    fn wanted_stack(&self) -> Option<String> {
        self.facts.target().map(|target| target.stack.name.clone())
    }

    fn nodes_on_trial(&self) -> impl Iterator<Item = &'a Node> {
        let on_trial = self.replacement.iter().filter(|replacement| replacement.is_on_trial);
        let capacities = on_trial.flat_map(|replacement| &replacement.forecast.revision.capacity);
        capacities.flat_map(|capacity| capacity.active()).filter_map(|instance| self.facts.node_of(instance))
    }

    fn usable_nodes(&self) -> Result<u32, Read> {
        let nodes = self.facts.nodes.iter().map(AsRef::as_ref).chain(self.other_nodes()?);
        Ok(count(nodes.filter(|node: &&Node| node.is_usable())))
    }
}
