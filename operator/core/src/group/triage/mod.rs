//! Which single nodes are due to be replaced, and which of those may go now.
//!
//! `ailment` says what is the matter with each node, and `brakes` whether replacing nodes is likely to help.

mod ailment;
mod brakes;

use drover_crds::{DueNode, NodeGroupSpec, NodeGroupStatus, Reason, ReplacementCause, ReplacementStatus};
use jiff::Timestamp;

pub(super) use self::ailment::{Ailment, requested};
use super::{Facts, Instance, Node, window};
use crate::report::{Report, clip, stored};
use crate::saturating::later;

#[derive(Default)]
pub(super) struct Triage<'a> {
    /// Those that may go now, in order.
    pub cleared: Vec<Ailment<'a>>,
    /// Those that are due and held.
    pub waiting: Vec<Ailment<'a>>,
    /// A brake holds them, or the slow start after one, and not only a window or a pause.
    pub is_stopped: bool,
    /// What to say of the nodes that wait, or that are about to be due.
    pub report: Option<Report>,
    pub recheck_at: Option<Timestamp>,
}

impl<'a> Triage<'a> {
    /// `shared_cause` is a fault that new nodes would have too. It keeps `status.replacement` up to date.
    pub fn of(
        facts: &'a Facts,
        spec: &NodeGroupSpec,
        shared_cause: Option<&str>,
        status: &mut NodeGroupStatus,
    ) -> Self {
        let is_fresh_start = facts.is_nudged || status.progress.observed_generation != facts.generation();
        let memory = &mut status.replacement;
        if is_fresh_start {
            (memory.stopped, memory.repaired_at, memory.next_repair_at) = (None, None, None);
        }
        let ailments = ailment::of_all(facts, spec, memory);
        let brake = brakes::check(facts, spec, &ailments, shared_cause, memory);
        if brake.is_none() && memory.stopped.is_some() {
            memory.next_repair_at = Some(stored(later(facts.now, spec.repair_after())));
        }
        memory.next_repair_at.take_if(|_| !ailments.iter().any(|it| it.is_unhealthy));

        let (mut due, early): (Vec<_>, Vec<_>) = ailments.into_iter().partition(|it| facts.now >= it.due_at);
        // A successor that never joined makes room first.
        due.sort_by_key(|it| (facts.has_served(it.instance), it.cause, it.draining_since(facts).is_none(), it.due_at));
        let mut triage = Self { recheck_at: early.iter().map(|it| it.due_at).min(), ..Self::default() };
        for ailment in due {
            if triage.find(ailment.instance).is_none()
                && !triage.waiting.iter().any(|it| it.instance == ailment.instance)
            {
                let may_go = triage.may_go(facts, spec, &ailment, brake.is_some(), memory);
                if may_go { &mut triage.cleared } else { &mut triage.waiting }.push(ailment);
            }
        }

        triage.is_stopped = triage.waiting.iter().any(|it| brake.is_some() || it.cause.is_fault());
        let needs_person = triage.waiting.iter().any(|it| it.cause != ReplacementCause::Age);
        memory.stopped = brake.filter(|_| needs_person).map(|why| clip(&why));
        let listed = triage.cleared.iter().chain(&triage.waiting).take(ReplacementStatus::MAX_NODES);
        memory.nodes = listed.map(|it| it.describe(facts)).collect();
        triage.report = triage.explain(facts, &early, memory);
        triage
    }

    /// If the instance may go now.
    pub fn find(&self, instance: &Instance) -> Option<&Ailment<'a>> {
        self.cleared.iter().find(|it| it.instance.id == instance.id)
    }

    /// The instance is about to get a successor, or to be terminated.
    pub fn note_progress(&self, facts: &Facts, instance: &Instance, memory: &mut ReplacementStatus) {
        if self.find(instance).is_some_and(|it| it.cause.is_fault()) {
            brakes::note_repair(facts, memory);
        }
    }

    /// Those before it have been sorted already.
    fn may_go(
        &mut self,
        facts: &Facts,
        spec: &NodeGroupSpec,
        ailment: &Ailment,
        is_braked: bool,
        memory: &ReplacementStatus,
    ) -> bool {
        match ailment.cause {
            // That is the way on when repair has stopped.
            ReplacementCause::Requested
                if ailment.is_unhealthy || !facts.node_of(ailment.instance).is_some_and(Node::is_ready) =>
            {
                true
            }
            _ if is_braked => false,
            ReplacementCause::Requested => {
                let hold = facts.tenant().and_then(|_| window::hold(facts));
                self.look_again_at(hold.as_ref().and_then(|hold| hold.recheck_at));
                ailment.draining_since(facts).is_some() || (hold.is_none() && !facts.is_paused())
            }
            ReplacementCause::ScheduledEvent => true,
            ReplacementCause::Age => {
                let hold = window::hold(facts);
                self.look_again_at(hold.as_ref().and_then(|hold| hold.recheck_at));
                let is_most_urgent = self.cleared.iter().all(|it| it.cause == ReplacementCause::Age);
                // A drain that has begun gives way only once it has timed out.
                let times_out = ailment.draining_since(facts).map(|since| later(since, spec.drain_timeout()));
                times_out.is_some_and(|time| is_most_urgent || facts.now < time)
                    || (is_most_urgent && hold.is_none() && !facts.is_paused())
            }
            _ => memory.next_repair_at.as_ref().is_none_or(|next| {
                self.look_again_at(Some(next.0).filter(|time| facts.now < *time));
                facts.now >= next.0 && !self.cleared.iter().any(|it| it.cause.is_fault())
            }),
        }
    }

    fn look_again_at(&mut self, time: Option<Timestamp>) {
        self.recheck_at = self.recheck_at.into_iter().chain(time).min();
    }

    /// A node that is only old, or only asked for, is no reason for the group not to be Ready.
    fn explain(&self, facts: &Facts, early: &[Ailment], memory: &ReplacementStatus) -> Option<Report> {
        if let Some(why) = &memory.stopped {
            return Some(Report::stalled(Reason::RepairStopped, why));
        }
        let message = if let Some((ailment, next)) =
            self.waiting.iter().find(|it| it.cause.is_fault()).zip(memory.next_repair_at.as_ref())
        {
            format!("{}; repair goes on slowly after its stop, from {}", ailment.outline(facts), next.0)
        } else {
            let has_failed = |it: &&Ailment| it.is_unhealthy && facts.why_not_ready(it.instance).is_some();
            let ailment = early.iter().find(has_failed)?;
            format!("{}; unless it recovers, it is replaced at {}", ailment.outline(facts), ailment.due_at)
        };
        Some(Report::waiting(Reason::ReplacingNodes, message))
    }
}

impl Ailment<'_> {
    /// Such as `node a (it has been NotReady since …)`.
    pub fn outline(&self, facts: &Facts) -> String {
        format!("node {} ({})", self.name(facts), self.message)
    }

    fn draining_since(&self, facts: &Facts) -> Option<Timestamp> {
        facts.node_of(self.instance)?.draining_since()
    }

    fn name<'f>(&'f self, facts: &'f Facts) -> &'f str {
        let name = facts.node_of(self.instance).map(|node| node.name.as_str());
        name.or(facts.deleted_node_of(self.instance)).unwrap_or(&self.instance.id)
    }

    fn describe(&self, facts: &Facts) -> DueNode {
        let (name, instance_id) = (self.name(facts).into(), self.instance.id.clone());
        DueNode { name, instance_id, cause: self.cause, message: self.message.clone() }
    }
}
