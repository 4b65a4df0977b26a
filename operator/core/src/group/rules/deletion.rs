//! The rules for a group that is being deleted, in order. The role goes last: kubelets need it to finish the drain.

use drover_crds::{Reason, ReplacementStatus};
use jiff::SignedDuration;

use super::adoption::{contents, kept_stack};
use super::planner::Planner;
use super::resize::Sizes;
use super::scaling_group::{resume, suspend};
use super::stack_wait::in_progress;
use crate::group::departure::{Candidate, Care, Departure, Keep, Marks, POLL, Quota};
use crate::group::step::{Rule, Step};
use crate::group::{Action, Facts, Need, Revision};
use crate::precheck::{self, AsDependent};
use crate::report::Report;
use crate::stack::{Phase, Stack};
use crate::text::some_of;

impl Planner<'_> {
    pub fn delete(&mut self) -> Rule<Step> {
        let facts = self.facts;
        self.status.replacement = ReplacementStatus::default();
        self.await_pending_stack()?;
        self.await_adoption_under_way()?;
        self.claim_only(None);
        if facts.cluster.is_some() {
            self.finish_adopting()?;
        }
        if let Some(held) = self.hold_for_adopted_nodes() {
            return self.hold_deletion(Some(held), None);
        }
        self.status.rollout = None;
        if let Some(revision) = facts.revisions.first() {
            facts.revisions.iter().try_for_each(|revision| await_deletable(&revision.stack))?;
            if facts.cluster.is_some() {
                self.empty_nodes()?;
            }
            return self.delete_stack(&revision.stack);
        }
        (self.status.drain_deadline, self.status.drain) = Default::default();
        facts.role_stacks.iter().filter(|stack| stack.is_eksctls()).try_for_each(await_deletable)?;
        if facts.cluster.is_some() {
            facts.claim_result.on_release()?;
        }
        // Drover's own go first, since eksctl's may be kept.
        if let Some(stack) = facts.role_stacks.iter().min_by_key(|stack| stack.is_eksctls()) {
            await_deletable(stack)?;
            self.await_unused(stack)?;
            self.await_confirmation(stack)?;
            return self.delete_stack(stack);
        }
        Ok(Step::act(Action::RemoveFinalizer, Report::waiting(Reason::DeletingStack, "everything is deleted")))
    }

    /// The last nodes are left to go with their stack.
    fn empty_nodes(&mut self) -> Rule {
        let facts = self.facts;
        let care = match (facts.is_teardown, precheck::confirms_deletion(&facts.group.metadata)) {
            (true, _) => Care::Teardown,
            (false, true) => Care::Order,
            (false, false) => Care::Arrival(Keep::UNTIL_SCHEDULED),
        };
        let departure = Departure {
            cause: "is being deleted",
            candidates: candidates(facts),
            quota: if matches!(care, Care::Arrival(_)) { self.batch() } else { Quota::BusyNodes(u32::MAX) },
            care,
            ..Departure::none(facts, self.spec)
        };
        let outcome = self.depart(&departure)?;
        if outcome.blocked.is_some() || self.status.drain.failure.is_some() {
            let held = outcome.blocked.map(|pods| {
                let ways_on =
                    precheck::ways_on(facts.group.dependent(), "delete the nodes anyway", "leave them running");
                format!("no node that stays can take {pods}; the deletion goes on when there is one; {ways_on}")
            });
            return Err(self.hold_deletion(held, outcome.step)?.into());
        }

        let marks = self.marks.take();
        self.stop_growth()?;
        self.marks = marks;
        let needs_emptying = self.has_adopted_instances_to_release();
        if outcome.done.len() == departure.candidates.len() && outcome.step.is_none() && !needs_emptying {
            return Ok(());
        }
        let report = Report::waiting(Reason::Draining, "terminating a drained node");
        let is_last_batch = self.marks.as_ref().is_some_and(|marks| {
            departure.candidates.iter().flat_map(|it| &it.nodes).all(|node| marks.draining.contains(node.name.as_str()))
        });
        // An emptied node can be what keeps a pod from being scheduled, or from moving on.
        let is_in_the_way = !is_last_batch || !self.status.drain.awaited.is_empty() || needs_emptying;
        if let Some(instance) = outcome.drained().next().filter(|_| is_in_the_way) {
            let own = facts.revisions.iter().filter_map(|revision| Some((revision, revision.scaling_group.as_ref()?)));
            for (revision, live) in own.filter(|(_, live)| live.instances.contains(instance)) {
                self.set_sizes(revision, live, Sizes { min: 0, max: live.max, desired: live.desired }, report.clone())?;
                self.await_eks(revision, &report)?;
                self.terminate(outcome.drained().filter(|it| revision.instance(&it.id).is_some()), report.clone())?;
            }
        }
        Err(outcome.step.unwrap_or_else(|| Step::report(report).until(self.after(POLL))).into())
    }

    /// An adopted stack is no revision once its update begins, so nobody would release its instances from the hook.
    fn has_adopted_instances_to_release(&self) -> bool {
        let adopted = self.facts.revisions.iter().filter(|it| it.is_adopted() && it.is_self_managed());
        adopted.flat_map(Revision::instances).any(|instance| {
            let is_ending = instance.is_in_hook || self.status.drain.terminated.contains_key(&instance.id);
            is_ending || (!instance.is_leaving && self.facts.node_of(instance).is_some())
        })
    }

    /// Meanwhile the group goes on working, for however long that is.
    fn hold_deletion(&mut self, why: Option<String>, failure: Option<Step>) -> Rule<Step> {
        self.marks = Some(Marks::default());
        self.status.drain_deadline = None;
        let held = why.map(|why| {
            Step::report(Report::stalled(Reason::DeletionHeld, why)).until(self.after(self.facts.first_retry))
        });
        let report = Report::waiting(Reason::Draining, "letting the group launch again");
        let mut scaling_groups = self.facts.revisions.iter().flat_map(|revision| &revision.scaling_group);
        scaling_groups.try_for_each(|live| resume(live, &["Launch"], report.clone()))?;
        Ok(held.or(failure).unwrap_or(Step::report(report)))
    }

    /// Otherwise an autoscaler adds nodes for the evicted pods, which then die with the stack.
    fn stop_growth(&self) -> Rule {
        let mut scaling_groups = self.facts.revisions.iter().flat_map(|revision| &revision.scaling_group);
        scaling_groups.try_for_each(|scaling_group| {
            suspend(
                scaling_group,
                &["AZRebalance", "Launch"],
                Report::waiting(Reason::Draining, "stopping the group from growing"),
            )
        })
    }

    /// After a change of role or type, or a roll off an adopted stack. What another's nodes have taken up stays.
    pub fn delete_former_roles(&mut self, revision: &Revision) -> Rule {
        let current = revision.deployed.record.resolved.role.key();
        let (facts, mut kept) = (self.facts, Vec::new());
        for stack in &facts.role_stacks {
            if stack.is_eksctls() {
                await_deletable(stack)?;
            }
            let is_needed = stack.role().is_some_and(|role| role.key() == current) || self.borrows_from(stack);
            let users = if is_needed { vec!["this group's nodes".into()] } else { self.users_of(stack)? };
            if users == [facts.group.dependent().claimant().to_string()] {
                let report = Report::waiting(Reason::ReleasingAccess, "waiting for the former role to be released");
                return Err(Step::report(report).until(self.after(SignedDuration::from_secs(1))).into());
            }
            if users.is_empty() && facts.may_delete(stack) {
                return Err(self.delete_stack(stack)?.into());
            }
            kept.extend(stack.is_eksctls().then(|| kept_stack(facts, stack, &users)));
        }
        self.kept_stacks = Some(kept);
        Ok(())
    }

    fn await_unused(&self, stack: &Stack) -> Rule {
        let (name, users) = (&stack.name, some_of(self.users_of(stack)?));
        if users.is_empty() {
            return Ok(());
        }
        let message = format!(
            "{} of stack {name} is still used by {users}; move that off it, or run `{}` to keep the stack",
            contents(stack),
            self.facts.group.dependent().orphan_command()
        );
        Err(Step::report(Report::stalled(Reason::RoleInUse, message)).until(self.after(self.facts.first_retry)).into())
    }

    fn users_of(&self, stack: &Stack) -> Rule<Vec<String>> {
        let users = self.users_of_role(stack)?;
        if !users.is_empty() || !stack.is_eksctls() {
            return Ok(users);
        }
        let borrowers = self.facts.eksctl.borrowers.get(&stack.id);
        Ok(borrowers.ok_or_else(|| Need::Borrowers { stack_id: stack.id.clone() })?.clone())
    }

    /// Anyone may have given their own nodes the role that Drover made. The ledger is the cheaper place to look.
    fn users_of_role(&self, stack: &Stack) -> Rule<Vec<String>> {
        let Some(role) = stack.role().map(|role| role.key()) else { return Ok(Vec::new()) };
        if self.facts.cluster.is_some() {
            let grants = &self.facts.access.as_ref().ok_or(Need::Access)?.ledger.grants;
            if let Some(grant) = grants.get(&role).filter(|grant| !grant.claimants.is_empty()) {
                return Ok(grant.claimants.iter().map(ToString::to_string).collect());
            }
        }
        Ok(self
            .facts
            .role_usage
            .as_ref()
            .ok_or(Need::RoleUsage)?
            .users_of(&role)
            .iter()
            .map(ToString::to_string)
            .collect())
    }

    pub fn delete_stack(&mut self, stack: &Stack) -> Rule<Step> {
        await_deletable(stack)?;
        let name = &stack.name;
        let report = match self.revision_to_empty(stack) {
            Some(_) => Report::waiting(
                Reason::UpdatingStack,
                format!("removing the node group from stack {name}, which stays"),
            ),
            None => Report::waiting(Reason::DeletingStack, format!("waiting for stack {name} to be deleted")),
        };
        let action = self.removal(stack, &report)?;
        let failed =
            if matches!(action, Action::EmptyStack { .. }) { Phase::UpdateUndone } else { Phase::DeleteFailed };
        self.await_retry(Reason::DeleteFailed, Some(stack).filter(|stack| stack.status.phase() == failed))?;
        Ok(Step::act(action, report))
    }
}

/// Deleting in the middle of a create would terminate nodes that have joined and not been drained.
fn await_deletable(stack: &Stack) -> Rule {
    if stack.status.phase().is_in_progress() { Err(in_progress(stack).into()) } else { Ok(()) }
}

/// Labels can be set by anyone, so they count only when there is no Auto Scaling group to ask.
fn candidates(facts: &Facts) -> Vec<Candidate<'_>> {
    if facts.revisions.iter().any(|revision| revision.scaling_group.is_none()) {
        return facts.nodes.iter().map(|node| Candidate::of_node(node)).collect();
    }
    let all = facts.revisions.iter().flat_map(Revision::instances).map(|instance| Candidate::on(facts, instance));
    all.filter(|candidate| !candidate.nodes.is_empty()).collect()
}
