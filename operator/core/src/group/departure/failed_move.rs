//! When evicted pods do not arrive: stop, put back what can be put back, and say why.

use drover_crds::{ArrivalFailure, DrainStatus, Reason, keys};
use jiff::{SignedDuration, Timestamp};

use super::arrival::{Arrival, Arrivals};
use super::{Candidate, Care, Departure, Outcome, POLL, counted_from};
use crate::group::step::Step;
use crate::group::{Action, AutoScalingGroup, Instance};
use crate::report::{Report, clip};
use crate::saturating::{count, later};
use crate::workload::{Node, Pod, Read, Trouble};

/// After this many, which take a kubelet over a minute, a crash is not a slow dependency.
const HOPELESS_RESTARTS: i32 = 4;

struct FailedMove<'a> {
    owner: String,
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
    pub(super) fn handle_failed_move(
        &self,
        arrivals: &Arrivals<'a>,
        is_room_coming: bool,
        memory: &mut DrainStatus,
    ) -> Result<Option<Outcome<'a>>, Read> {
        let is_on_trial_node = |pod: &Pod| self.nodes_on_trial().any(|node| pod.node.as_ref() == Some(&node.name));
        let blames_revision = |failed_move: &FailedMove| failed_move.hopeless.is_some_and(is_on_trial_node);
        let failed_moves = arrivals.short().filter_map(|arrival| self.failed_move_of(arrival, is_room_coming, memory));
        if let Some(failed_move) = failed_moves.min_by_key(|failed_move| !blames_revision(failed_move)) {
            let failure = memory.failure.get_or_insert(ArrivalFailure {
                message: String::new(),
                owner: String::new(),
                generation: self.facts.generation(),
                stack_name: self.wanted_stack(),
                usable_nodes: self.usable_nodes()?,
                rejects_revision: false,
            });
            if !failure.rejects_revision {
                failure.rejects_revision = blames_revision(&failed_move);
                (failure.message, failure.owner) = (clip(&failed_move.message), failed_move.owner);
            }
        }
        let Some(failure) = memory.failure.clone() else { return Ok(None) };

        // Pods that run again only because they are back where they were would fail again.
        let is_back = |arrival: &Arrival| {
            arrival.owner.to_string() == failure.owner
                && arrival.newcomers.iter().flat_map(|pod| &pod.node).any(|name| arrival.nodes.contains(name))
        };
        let then = if failure.rejects_revision {
            "Drover has cordoned the new nodes, and sends the pods back to the old ones; fix the cause"
        } else if !arrivals.are_complete() {
            "nothing more is evicted until it recovers; fix the cause or add nodes"
        } else if arrivals.all.iter().any(is_back) && self.usable_nodes()? <= failure.usable_nodes {
            "it is back on its old node; add nodes, or edit the spec to try again"
        } else {
            memory.failure = None;
            return Ok(None);
        };
        let way_out = if self.facts.group.metadata.deletion_timestamp.is_some() {
            format!("annotate this with {}=true to delete the nodes anyway", keys::CONFIRM_DELETE)
        } else {
            "revert the spec".into()
        };
        let report = Report::stalled(Reason::PodsCannotMove, format!("{}; {then}, or {way_out}", failure.message));

        let mut outcome = Outcome::default();
        if failure.rejects_revision && self.nodes_on_trial().all(|node| node.is_cordoned) {
            self.send_back(arrivals, memory, &mut outcome)?;
        }
        outcome.marks.rejects_target = failure.rejects_revision;
        let wait = if arrivals.are_complete() { self.facts.first_retry } else { POLL };
        let step = outcome.step.take().unwrap_or_else(|| Step::report(report.clone()).until(self.after(wait)));
        Ok(Some(Outcome { step: Some(step.reporting(report)), ..outcome }))
    }

    /// Evicts the pods that fail on the rejected nodes. One that tolerates the cordon would only land there again, so
    /// its node has to go.
    fn send_back(
        &self,
        arrivals: &Arrivals<'a>,
        memory: &mut DrainStatus,
        outcome: &mut Outcome<'a>,
    ) -> Result<(), Read> {
        let is_on = |pod: &Pod, node: &Node| pod.node.as_ref() == Some(&node.name);
        let newcomers = arrivals.short().flat_map(|arrival| arrival.newcomers.iter().copied());
        let failing = newcomers.filter(|pod| !pod.is_ready && self.nodes_on_trial().any(|node| is_on(pod, node)));
        let (clinging, free): (Vec<_>, Vec<_>) = failing.partition(|pod| pod.tolerates_cordon());

        let holds_one =
            |candidate: &Candidate| clinging.iter().any(|pod| candidate.nodes.iter().any(|it| is_on(pod, it)));
        let candidates = self.instances_on_trial().map(|instance| Candidate::on(self.facts, instance));
        let leaving: Vec<_> = candidates.filter(|candidate| candidate.is_begun() || holds_one(candidate)).collect();
        let old = self.candidates.iter().flat_map(|candidate| candidate.nodes.iter().copied());
        let cause = "has a new revision on which pods fail";
        let order =
            Departure { cause, care: Care::Order, staying: old.collect(), ..Departure::none(self.facts, self.spec) };
        order.drain(&Vec::from_iter(&leaving), arrivals, memory, outcome)?;
        outcome.marks.cause = cause;

        if !free.is_empty() && leaving.is_empty() {
            let cause = format!("it is sent back, because {} {cause}", self.facts.resource());
            let action = Action::Evict { pods: free.into_iter().cloned().collect(), cause };
            outcome.step = Some(Step::act(action, Report::waiting(Reason::Draining, "")).until(self.after(POLL)));
        }
        Ok(())
    }

    fn failed_move_of(
        &self,
        arrival: &Arrival<'a>,
        is_room_coming: bool,
        memory: &DrainStatus,
    ) -> Option<FailedMove<'a>> {
        let has_lasted =
            |since: Timestamp, wait: SignedDuration| self.facts.now >= later(counted_from(since, memory), wait);
        let (patience, owner) = (self.spec.reschedule_timeout(), &arrival.owner);
        let mut unready = arrival.newcomers.iter().copied().filter(|pod| !self.has_arrived(pod));
        for pod in unready.clone() {
            match &pod.trouble {
                Some(Trouble::Crashing { reason, restarts }) => {
                    let node = pod.node.as_deref().unwrap_or_default();
                    let is_hopeless = *restarts >= HOPELESS_RESTARTS || has_lasted(pod.created, patience);
                    let message = format!("pod {pod} of {owner} was moved to {node}, and crashes there ({reason})");
                    return Some(FailedMove {
                        owner: owner.to_string(),
                        message,
                        hopeless: is_hopeless.then_some(pod),
                    });
                }
                Some(Trouble::Unschedulable(why))
                    if arrival.scheduled < arrival.goal && has_lasted(pod.created, patience) && !is_room_coming =>
                {
                    let message = format!("pod {pod} of {owner} has been unschedulable for {patience:#}: {why}");
                    return Some(FailedMove { owner: owner.to_string(), message, hopeless: None });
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
            FailedMove {
                owner: owner.to_string(),
                message: format!("{owner} has {ready} of {goal} pods Ready after {timeout:#}{which}"),
                hopeless,
            }
        })
    }

    fn wanted_stack(&self) -> Option<String> {
        self.facts.target().map(|target| target.stack.name.clone())
    }

    fn instances_on_trial(&self) -> impl Iterator<Item = &'a Instance> {
        let on_trial = self.replacement.iter().filter(|replacement| replacement.is_on_trial);
        on_trial.flat_map(|replacement| &replacement.forecast.revision.scaling_group).flat_map(AutoScalingGroup::active)
    }

    fn nodes_on_trial(&self) -> impl Iterator<Item = &'a Node> {
        self.instances_on_trial().filter_map(|instance| self.facts.node_of(instance))
    }

    fn usable_nodes(&self) -> Result<u32, Read> {
        let nodes = self.facts.nodes.iter().map(AsRef::as_ref).chain(self.other_nodes()?);
        Ok(count(nodes.filter(|node: &&Node| node.is_usable())))
    }
}
