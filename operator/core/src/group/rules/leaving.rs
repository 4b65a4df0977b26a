//! Where the rules hand a [`Departure`] its turn, and take in what comes of it.

use drover_crds::{Finding, Reason, Severity};

use super::planner::{PODS_STRANDED, Planner};
use crate::group::budget::Budget;
use crate::group::departure::{Candidate, Departure, Exit, Marks, Outcome, Quota};
use crate::group::step::{Rule, Step};
use crate::group::{Action, AutoScalingGroup, Instance};
use crate::report::{Report, clip, stored};
use crate::text::some_of;

/// So many rest on one direct read. Their ids have to fit into `status.unansweredCall`.
const TERMINATIONS_AT_ONCE: usize = 40;

impl<'a> Planner<'a> {
    /// Exactly this departure's nodes are drained: any other that was is put back in service.
    pub fn depart(&mut self, departure: &Departure<'a>) -> Rule<Outcome<'a>> {
        let mut outcome = departure.advance(&mut self.status.drain)?;
        let reasons = self.triage.cleared.iter().map(|it| (it.instance.id.as_str(), it.message.clone())).collect();
        self.marks = Some(Marks { reasons, ..std::mem::take(&mut outcome.marks) });
        self.status.drain_deadline = outcome.deadline.filter(|_| departure.exit == Exit::Terminate).map(stored);
        if let Some(rollout) = &mut self.status.rollout {
            rollout.blocked_by = outcome.held.take();
        }
        if !outcome.stranded.is_empty() && self.stranded.is_none() {
            let pods = some_of(&outcome.stranded);
            let message = clip(&format!("pods were evicted with nowhere to go: {pods}; add nodes that can take them"));
            self.stranded = Some(Finding { severity: Severity::Warning, code: PODS_STRANDED.into(), message });
        }
        Ok(outcome)
    }

    /// Each termination lowers the size with it.
    pub fn terminate<'i>(&mut self, drained: impl IntoIterator<Item = &'i Instance>, report: Report) -> Rule {
        let mut instance_ids = Vec::new();
        for instance in drained.into_iter().take(TERMINATIONS_AT_ONCE) {
            self.account_for(0, 1);
            self.note_replaced(instance);
            instance_ids.push(instance.id.clone());
        }
        if instance_ids.is_empty() { Ok(()) } else { Err(Step::act(Action::Terminate { instance_ids }, report).into()) }
    }

    /// The instance is about to be terminated. After a storm, the next repair waits.
    pub fn note_replaced(&mut self, instance: &Instance) {
        let (next, memory) = (stored(self.after(self.spec.repair_after())), &mut self.status.replacement);
        self.triage.note_progress(self.facts, instance, memory);
        if self.triage.find(instance).is_some_and(|it| it.cause.is_fault()) && memory.next_repair_at.is_some() {
            memory.next_repair_at = Some(next);
        }
    }

    /// How many nodes with pods a deletion or a taint empties at once: as many as a roll would.
    pub fn batch(&self) -> Quota {
        let budget = Budget::of(self.spec, self.facts.total_size());
        Quota::BusyNodes(budget.surge + budget.unavailable)
    }

    /// A `NoExecute` taint evicts without regard to PodDisruptionBudgets, so a node gets it once those pods have left.
    pub fn drain_for_taints(&mut self) -> Rule {
        let instances =
            self.facts.revisions.iter().flat_map(|revision| &revision.scaling_group).flat_map(AutoScalingGroup::active);
        let candidates = instances.flat_map(|instance| self.facts.nodes_of(instance)).filter_map(|node| {
            let taints = self.taints_to_drain_for(node);
            (!taints.is_empty()).then(|| Candidate { taints, ..Candidate::of_node(node) })
        });
        let staying = self.facts.nodes.iter().map(AsRef::as_ref).filter(|it| self.taints_to_drain_for(it).is_empty());
        let departure = Departure {
            cause: "has a new NoExecute taint",
            candidates: candidates.collect(),
            quota: self.batch(),
            exit: Exit::Taint,
            staying: staying.collect(),
            ..Departure::none(self.facts, self.spec)
        };
        if departure.candidates.is_empty() {
            return Ok(());
        }
        let outcome = self.depart(&departure)?;
        self.drained_for_taints = outcome.done.iter().flat_map(|it| &it.nodes).map(|node| node.name.as_str()).collect();
        if let Some(marks) = &mut self.marks {
            marks.draining.retain(|name| !self.drained_for_taints.contains(name));
        }
        let step = outcome.step.unwrap_or_else(|| match outcome.blocked {
            Some(pods) => {
                let remedy = "give them a toleration or other nodes, or set spec.drain.allowStranding";
                let message = format!("the new NoExecute taint would evict {pods}, with nowhere to go; {remedy}");
                Step::report(Report::stalled(Reason::PodsCannotMove, message)).until(self.after(self.facts.first_retry))
            }
            None => Step::report(Report::waiting(Reason::UpdatingNodes, "putting labels and taints on the nodes")),
        });
        Err(step.into())
    }
}
