//! When evicted pods do not arrive: stop, put back what can be put back, and say why.

use std::collections::BTreeMap;

use drover_crds::{ArrivalFailure, DrainStatus, Reason, keys};
use jiff::{SignedDuration, Timestamp};

use super::arrival::{Arrival, Arrivals};
use super::{Candidate, Care, Departure, Outcome, POLL, counted_from, strikes};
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
    lacks_room: bool,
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
        self.note_failure(arrivals, is_room_coming, memory)?;
        let Some(mut failure) = memory.failure.take() else { return Ok(None) };
        if failure.rejects_revision && !failure.is_regression {
            let new: Vec<_> = self.nodes_on_trial().collect();
            strikes::excuse_broken(arrivals, &new, &mut failure);
            if arrivals.are_complete() {
                let Some(owner) = strikes::score(arrivals, &new, &failure, memory) else {
                    let message =
                        format!("{}; it runs again, so Drover gives the new nodes another try", failure.message);
                    let step = Step::report(Report::waiting(Reason::RollingOut, message)).until(self.after(POLL));
                    return Ok(Some(Outcome { step: Some(step), ..Outcome::default() }));
                };
                let message =
                    format!("{owner} keeps failing on new nodes and recovering on old ones: {}", failure.message);
                (failure.message, failure.is_regression) = (clip(&message), true);
            }
        }
        memory.failure = Some(failure.clone());

        // Pods that run again only because they are back where they were would fail again. One whose like work on
        // the new nodes was flaky.
        let is_back = |arrival: &Arrival| {
            arrival.owner.to_string() == failure.owner
                && (failure.lacks_room || strikes::ready_on(arrival, self.successors()) == 0)
                && arrival.newcomers.iter().flat_map(|pod| &pod.node).any(|name| arrival.nodes.contains(name))
        };
        let then = if failure.is_regression {
            "Drover has cordoned the new nodes; fix the cause and edit the spec"
        } else if failure.rejects_revision && failure.strikes.is_empty() {
            "it fails on old nodes too, so nothing more is evicted until it recovers; fix the application"
        } else if failure.rejects_revision {
            "Drover cordons the new nodes, and sends the pods back to old ones; fix the cause"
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

    fn note_failure(
        &self,
        arrivals: &Arrivals<'a>,
        is_room_coming: bool,
        memory: &mut DrainStatus,
    ) -> Result<(), Read> {
        let new: Vec<_> = self.nodes_on_trial().collect();
        let is_on_new = |pod: &&Pod| new.iter().any(|node| pod.node.as_ref() == Some(&node.name));
        let accuser = |failed_move: &FailedMove<'a>| failed_move.hopeless.filter(is_on_new);
        let failed_moves = arrivals.short().filter_map(|arrival| self.failed_move_of(arrival, is_room_coming, memory));
        let Some(failed_move) = failed_moves.min_by_key(|it| accuser(it).is_none()) else { return Ok(()) };
        let failure = memory.failure.get_or_insert(ArrivalFailure {
            message: String::new(),
            owner: String::new(),
            generation: self.facts.generation(),
            stack_name: self.wanted_stack(),
            usable_nodes: self.usable_nodes()?,
            lacks_room: false,
            rejects_revision: false,
            strikes: BTreeMap::new(),
            is_regression: false,
        });
        if !failure.rejects_revision {
            if let Some(pod) = accuser(&failed_move) {
                (failure.rejects_revision, failure.strikes) = (true, strikes::at_stake(arrivals, pod, &new));
            }
            (failure.message, failure.owner) = (clip(&failed_move.message), failed_move.owner);
            failure.lacks_room = failed_move.lacks_room;
        }
        Ok(())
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
                    let is_hopeless = *restarts >= HOPELESS_RESTARTS || has_lasted(pod.unready_since(), patience);
                    let message = format!("pod {pod} of {owner} was moved to {node}, and crashes there ({reason})");
                    return Some(FailedMove {
                        owner: owner.to_string(),
                        message,
                        hopeless: is_hopeless.then_some(pod),
                        lacks_room: false,
                    });
                }
                Some(Trouble::Unschedulable(why))
                    if arrival.scheduled < arrival.goal && has_lasted(pod.created, patience) && !is_room_coming =>
                {
                    let message = format!("pod {pod} of {owner} has been unschedulable for {patience:#}: {why}");
                    return Some(FailedMove { owner: owner.to_string(), message, hopeless: None, lacks_room: true });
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
                lacks_room: hopeless.is_none(),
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

    pub(super) fn nodes_on_trial(&self) -> impl Iterator<Item = &'a Node> {
        self.instances_on_trial().filter_map(|instance| self.facts.node_of(instance))
    }

    fn usable_nodes(&self) -> Result<u32, Read> {
        let nodes = self.facts.nodes.iter().map(AsRef::as_ref).chain(self.other_nodes()?);
        Ok(count(nodes.filter(|node: &&Node| node.is_usable())))
    }
}
