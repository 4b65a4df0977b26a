//! Replacing single nodes within their revision: add a place, wait for a usable node in it, and let the old one leave
//! with its place.
//!
//! It can take days, so it holds up no other rule. Only a change to AWS stops the list; what it waits for is kept
//! `aside`, and reported if the other rules have nothing more to say.

use std::collections::BTreeSet;

use drover_crds::Reason;

use super::planner::Planner;
use super::resize::Sizes;
use crate::group::budget::Budget;
use crate::group::departure::{
    Candidate, Care, Departure, Forecast, Keep, Outcome, Quota, Replacement, Selection, Successors,
};
use crate::group::step::{Rule, Step, Stop};
use crate::group::triage::Triage;
use crate::group::{Action, AutoScalingGroup, Instance, Node, Revision};
use crate::report::{Report, State, stored};
use crate::saturating::{count, later};
use crate::text::some_of;

/// What a diagnosis can find that new nodes would have too.
const SHARED_CAUSES: [Reason; 5] = [
    Reason::ControlPlaneUnreachable,
    Reason::RoleLacksPolicy,
    Reason::RoleNotAuthorised,
    Reason::SubnetFull,
    Reason::SubnetHasNoRoute,
];

/// The one revision, as it stands.
struct Group<'a> {
    revision: &'a Revision,
    live: &'a AutoScalingGroup,
    /// The spec's bounds, and the size without the surge.
    sizes: Sizes,
    surge: u32,
    budget: Budget,
    /// Places that have no usable node yet.
    unfilled: u32,
}

impl Group<'_> {
    /// The old node counts in its zone, so each other zone may get two launches before that is the emptiest.
    fn may_reach_further(&self) -> bool {
        self.surge < self.budget.surge + 2 * count(&self.live.zones).saturating_sub(1)
    }
}

impl<'a> Planner<'a> {
    pub fn triage(&mut self) {
        let (facts, role) = (self.facts, self.facts.base().map(|base| base.deployed.record.resolved.role.key()));
        let refusal = role.and_then(|role| self.claim_result(&role).err()).filter(|it| it.state == State::Stalled);
        // In a roll, only the new revision gives successors. If it has lost a node, that repair may be what it lacks.
        let is_lost = |instance: &Instance| facts.has_served(instance) && facts.why_not_ready(instance).is_some();
        let has_no_successor = self.status.rollout.as_ref().is_some_and(|rollout| rollout.new_nodes == 0)
            && !self.target.into_iter().flat_map(Revision::instances).any(is_lost);
        let stuck_roll = Report::standing_stall(&self.status.progress, facts.generation()).filter(|_| has_no_successor);
        let diagnosed = self.found_cause().filter(|(reason, _)| SHARED_CAUSES.contains(reason));
        let shared_cause = diagnosed.map(|(_, cause)| cause.to_owned()).or(refusal.or(stuck_roll).map(|it| it.message));
        self.triage = Triage::of(facts, self.spec, shared_cause.as_deref(), &mut self.status);
        if facts.revisions.len() != 1 {
            self.forget_surge();
        }
    }

    pub fn is_replacing_single_nodes(&self) -> bool {
        !self.triage.cleared.is_empty() || self.status.replacement.size.is_some()
    }

    pub fn forget_surge(&mut self) {
        let memory = &mut self.status.replacement;
        (memory.size, memory.surge, memory.since, memory.zone) = (None, 0, None, None);
    }

    /// Whether it has come since the replacing of single nodes began.
    pub fn is_newcomer(&self, node: &Node) -> bool {
        self.status.replacement.since.as_ref().zip(node.registered).is_some_and(|(since, joined)| joined >= since.0)
    }

    pub fn replace_single_nodes(&mut self, revision: &'a Revision, live: &'a AutoScalingGroup, sizes: Sizes) -> Rule {
        self.await_eks(revision, &self.replacing())?;
        let (memory, surge) = (&mut self.status.replacement, live.desired - sizes.desired);
        (memory.size, memory.surge) = (Some(sizes.desired), surge);
        memory.since.get_or_insert(stored(self.facts.now));

        let outcome = self.find_successors(revision, live).and_then(|unfilled| {
            let budget = Budget::of(self.spec, sizes.desired);
            self.advance_replacement(&Group { revision, live, sizes, surge, budget, unfilled })
        });
        match outcome.map_err(|stop| stop.into_step(self.facts)) {
            Ok(()) => {}
            Err(Ok(step)) if !step.changes_aws() => self.aside = Some(step),
            Err(Ok(step)) => return Err(step.into()),
            Err(Err(need)) => return Err(Stop::Need(need)),
        }
        Ok(())
    }

    /// Returns how many places have no usable node yet.
    fn find_successors(&mut self, revision: &'a Revision, live: &'a AutoScalingGroup) -> Rule<u32> {
        let facts = self.facts;
        let staying: Vec<_> = live.active().filter(|instance| self.triage.find(instance).is_none()).collect();
        let ready = live.active().filter_map(|it| facts.node_of(it)).filter(|node| node.is_ready());
        let is_successor = |node: &&Node| self.is_newcomer(node) && staying.iter().any(|it| it.id == node.instance_id);
        let (new, old): (Vec<_>, Vec<_>) = ready.partition(is_successor);
        self.successors = Successors::among(facts, new, &old, revision, &[])?;

        let is_unfilled = |instance: &&&Instance| match facts.node_of(instance).filter(|node| self.is_newcomer(node)) {
            Some(node) => !self.successors.usable.contains(&node) || !self.is_synced(node),
            None => !facts.has_served(instance),
        };
        Ok(live.desired.saturating_sub(count(live.active())) + count(staying.iter().filter(is_unfilled)))
    }

    fn advance_replacement(&mut self, group: &Group<'a>) -> Rule {
        let Group { live, surge, budget, unfilled, .. } = *group;
        let gives_up_at = self.status.replacement.since.as_ref().map(|since| later(since.0, self.spec.join_timeout()));
        let awaits_successor = unfilled > 0 && gives_up_at.is_some_and(|time| self.facts.now < time);
        let lacks_zone = self.status.replacement.zone.iter().any(|zone| live.active().all(|it| it.zone != *zone));
        if lacks_zone && unfilled == 0 && group.may_reach_further() {
            self.surge_by(group, surge + 1)?;
        }
        let is_over = self.triage.cleared.is_empty() && !self.triage.is_stopped && !awaits_successor;

        // One that is still shutting down holds its place: reserved capacity is not free until it has gone.
        let ending = count(live.instances.iter().filter(|it| self.status.drain.terminated.contains_key(&it.id)));
        let wanted = budget.surge.saturating_sub(ending).min(count(&self.triage.cleared));
        self.surge_by(group, if is_over { 0 } else { surge.max(wanted) })?;
        self.drain_for_taints()?;
        if is_over && surge > 0 {
            return self.shed_spare_nodes(live, surge, self.replacing());
        }

        let departure = self.departure_of_due(group);
        let mut outcome = self.depart(&departure)?;
        if let Some(marks) = &mut self.marks {
            let nodes = departure.candidates.iter().flat_map(|candidate| &candidate.nodes);
            marks.retiring.extend(nodes.map(|node| node.name.as_str()).filter(|_| outcome.blocked.is_none()));
        }
        if surge == 0 && self.triage.cleared.is_empty() && !awaits_successor {
            self.forget_surge();
        }
        self.terminate_due(group, &outcome)?;
        if outcome.needs_zone && unfilled == 0 {
            self.surge_by(group, surge + 1)?;
        }
        outcome.step.take().map_or(Ok(()), Err)?;
        if let Some(pods) = outcome.blocked.filter(|_| unfilled == 0) {
            let message = format!(
                "{}; no node that stays can take {pods}; change the pods, or set spec.drain.allowStranding",
                self.replacing().message
            );
            return Err(Step::report(Report::stalled(Reason::PodsCannotMove, message))
                .until(self.after(self.facts.first_retry))
                .into());
        }
        if unfilled == 0 && !self.triage.cleared.is_empty() && self.broken_nodes(live) > 0 && budget.surge == 0 {
            let message = format!(
                "{} has to wait, since another node is not usable; replace that one, or raise spec.rollout.maxSurge",
                self.replacing().message
            );
            return Err(Report::stalled(Reason::NodesNotReady, message).into());
        }
        // A successor that is overdue is for the diagnosis to explain.
        if awaits_successor || (unfilled == 0 && !self.triage.cleared.is_empty()) {
            let step = Step::report(self.replacing()).until(self.after(self.facts.first_retry));
            return Err(step.or_until(gives_up_at.filter(|_| awaits_successor)).into());
        }
        Ok(())
    }

    /// Those that have failed and are not being replaced.
    fn broken_nodes(&self, live: &AutoScalingGroup) -> u32 {
        let is_broken = |instance: &&Instance| {
            let node = self.facts.node_of(instance);
            self.facts.has_served(instance) && node.is_none_or(|node| node.is_broken() && !self.is_newcomer(node))
        };
        count(live.active().filter(|instance| self.triage.find(instance).is_none()).filter(is_broken))
    }

    /// The size falls only by places that no instance has filled.
    fn surge_by(&mut self, group: &Group, surge: u32) -> Rule {
        let Group { revision, live, sizes, .. } = *group;
        let desired = (sizes.desired + surge).max(count(live.active()).min(live.desired));
        if desired > live.desired {
            let memory = &mut self.status.replacement;
            if group.surge == 0 && self.status.drain_deadline.is_none() {
                memory.since = Some(stored(self.facts.now));
                self.status.drain.zonal_nodes.clear();
            }
            memory.surge = desired - sizes.desired;
            if let Some(first) = self.triage.cleared.first() {
                self.triage.note_progress(self.facts, first.instance, memory);
            }
        }
        self.set_sizes(revision, live, Sizes { max: sizes.max.max(desired), desired, ..sizes }, self.replacing())
    }

    fn departure_of_due(&self, group: &Group<'a>) -> Departure<'a> {
        let (facts, Group { revision, live, sizes, surge, budget, unfilled }) = (self.facts, group);
        let candidates: Vec<_> = self.triage.cleared.iter().map(|it| Candidate::on(facts, it.instance)).collect();
        let successors = self.serving_successors();
        let others = live.active().filter(|it| self.triage.find(it).is_none()).filter_map(|it| facts.node_of(it));
        // A node that a person has cordoned is not one that Drover has cost the group.
        let counts = |node: &&Node| if self.is_newcomer(node) { successors.contains(node) } else { !node.is_broken() };
        let staying: Vec<_> = others.filter(counts).collect();
        let usable = count(&staying) + count(candidates.iter().filter(|candidate| candidate.is_usable()));
        // Trading one node for another costs nothing, even if the group is short already.
        let floor = sizes.desired.saturating_sub(budget.unavailable.max(self.broken_nodes(live)));
        let begun = count(candidates.iter().filter(|candidate| candidate.is_begun()));
        let any = (surge + budget.unavailable).saturating_sub(*unfilled).max(begun.min(surge + budget.unavailable));
        let quota = Quota::Nodes { any, usable: usable.saturating_sub(floor) };
        let replacement = Replacement {
            forecast: Forecast { spec: self.spec, revision, model: successors.first().copied(), hardware: Vec::new() },
            successors,
            is_on_trial: false,
            attracts_pods: false,
            comes_later: budget.surge == 0,
            is_growing: *unfilled > 0,
            may_reach_further: group.may_reach_further(),
        };
        Departure {
            cause: "is replacing it",
            candidates,
            quota,
            selection: Selection::Best,
            care: Care::Arrival(Keep { while_unscheduled: budget.unavailable == 0, while_unready: false }),
            staying,
            replacement: Some(replacement),
            ..Departure::none(facts, self.spec)
        }
    }

    /// A dead node that was the last of its zone keeps its place, or the pods with volumes there would have no node.
    fn terminate_due(&mut self, group: &Group, outcome: &Outcome) -> Rule {
        let Some((candidate, instance)) = outcome.done.iter().find_map(|it| Some((it, it.instance?))) else {
            return Ok(());
        };
        let others: BTreeSet<_> = group.live.active().filter(|it| it.id != instance.id).map(|it| &it.zone).collect();
        let empties_zone = group.live.zones.contains(&instance.zone) && !others.contains(&instance.zone);
        if group.surge > 0 && !(empties_zone && candidate.is_dead() && self.facts.has_served(instance)) {
            return self.terminate(outcome.drained().next(), self.replacing());
        }
        self.note_replaced(instance);
        let (memory, had_volumes) =
            (&mut self.status.replacement, candidate.nodes.iter().any(|it| it.attached_volumes > 0));
        memory.since = Some(stored(self.facts.now));
        memory.zone = (empties_zone && had_volumes).then(|| instance.zone.clone());
        Err(Step::act(Action::Replace { instance_id: instance.id.clone() }, self.replacing()).into())
    }

    fn replacing(&self) -> Report {
        let due = some_of(self.triage.cleared.iter().map(|it| it.outline(self.facts)));
        let message = if due.is_empty() { "returning to the group's size".into() } else { format!("replacing {due}") };
        Report::waiting(Reason::ReplacingNodes, message)
    }

    /// Joins what was kept aside to the step that the other rules came to.
    pub fn with_single_nodes(&mut self, step: Step) -> Step {
        const VAGUER: [Reason; 8] = [
            Reason::Frozen,
            Reason::NodesNotJoining,
            Reason::NodesNotReady,
            Reason::RolloutPaused,
            Reason::RolloutQueued,
            Reason::WaitingForNodes,
            Reason::WaitingForPromotion,
            Reason::WaitingForWindow,
        ];
        let mut step = step.or_until(self.triage.recheck_at);
        let mut report = self.triage.report.take().filter(|_| self.status.rollout.is_none());
        let is_vague = step.action.is_none() && (step.report.is_ready() || VAGUER.contains(&step.report.reason));
        if let Some(aside) = self.aside.take() {
            report = report.filter(|it| it.state == State::Stalled).or(Some(aside.report));
            step = step.when_idle(|| aside.action).or_until(aside.recheck_at);
        }
        match report {
            Some(report) if is_vague => step.reporting(report),
            _ => step,
        }
    }
}
