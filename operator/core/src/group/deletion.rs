//! The rules for a group that is being deleted, in order. The role goes last: kubelets need it to finish the drain.

use drover_crds::Reason;
use jiff::SignedDuration;

use super::adoption::{contents, kept_stack};
use super::decision::{Planner, Rule, Step};
use super::lifecycle::in_progress;
use super::scaling_group::suspend;
use super::{Action, Facts, Need, Node, Revision};
use crate::access::Arn;
use crate::gate::AsTenant;
use crate::report::Report;
use crate::stack::{Phase, Stack, template};
use crate::text::some_of;

impl Planner<'_> {
    pub fn delete(&mut self) -> Rule<Step> {
        let facts = self.facts;
        self.await_pending_stack()?;
        self.claim_only(None);
        if facts.cluster.is_some() {
            self.finish_adopting()?;
        }
        self.status.rollout = None;
        if let Some(revision) = facts.revisions.first() {
            facts.revisions.iter().try_for_each(|revision| await_deletable(&revision.stack))?;
            if facts.cluster.is_some() {
                self.stop_growth()?;
                self.drain(&nodes_of(facts))?.finish()?;
            }
            return self.delete_stack(&revision.stack);
        }
        self.status.drain_deadline = None;
        facts.role_stacks.iter().filter(|stack| stack.is_eksctls()).try_for_each(await_deletable)?;
        if facts.cluster.is_some() {
            facts.verdict.on_release()?;
        }
        if let Some(stack) = facts.role_stacks.first() {
            await_deletable(stack)?;
            self.await_unused(stack)?;
            return self.delete_stack(stack);
        }
        Ok(Step::act(Action::RemoveFinalizer, Report::waiting(Reason::DeletingStack, "everything is deleted")))
    }

    /// Otherwise an autoscaler adds nodes for the evicted pods, which then die with the stack.
    fn stop_growth(&self) -> Rule {
        let mut capacities = self.facts.revisions.iter().flat_map(|revision| &revision.capacity);
        capacities.try_for_each(|capacity| {
            suspend(
                capacity,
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
            let is_needed = role_of(stack).is_some_and(|role| role.key() == current) || self.borrows_from(stack);
            let users = if is_needed { vec!["this group's nodes".into()] } else { self.users_of(stack)? };
            if users == [facts.group.tenant().claimant().to_string()] {
                let report = Report::waiting(Reason::ReleasingAccess, "waiting for the former role to be released");
                return Err(Step::report(report).until(self.after(SignedDuration::from_secs(1))).into());
            }
            if users.is_empty() {
                return Err(self.delete_stack(stack)?.into());
            }
            kept.extend(stack.is_eksctls().then(|| kept_stack(stack, &users)));
        }
        self.kept_stacks = Some(kept);
        Ok(())
    }

    fn await_unused(&self, stack: &Stack) -> Rule {
        let (name, users) = (&stack.name, some_of(self.users_of(stack)?));
        if users.is_empty() {
            return Ok(());
        }
        let message = if stack.is_eksctls() {
            format!(
                "what stack {name} holds ({}) is used by {users}; give that its own, or set spec.deletionPolicy to \
                 Orphan to keep the stack",
                contents(stack)
            )
        } else {
            format!(
                "the role of stack {name}, which Drover made for this group, is used by {users}; give that another \
                 role, or set spec.deletionPolicy to Orphan to keep this one"
            )
        };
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
        let Some(role) = role_of(stack).map(|role| role.key()) else { return Ok(Vec::new()) };
        if self.facts.cluster.is_some() {
            let grants = &self.facts.access.as_ref().ok_or(Need::Access)?.ledger.grants;
            if let Some(grant) = grants.get(&role).filter(|grant| !grant.claimants.is_empty()) {
                return Ok(grant.claimants.iter().map(ToString::to_string).collect());
            }
        }
        Ok(self.facts.survey.as_ref().ok_or(Need::Survey)?.users_of(&role).iter().map(ToString::to_string).collect())
    }

    pub fn delete_stack(&mut self, stack: &Stack) -> Rule<Step> {
        await_deletable(stack)?;
        let report = Report::waiting(Reason::DeletingStack, format!("waiting for stack {} to be deleted", stack.name));
        let action = self.removal(stack, &report)?;
        let failed =
            if matches!(action, Action::EmptyStack { .. }) { Phase::UpdateUndone } else { Phase::DeleteFailed };
        self.await_retry(Reason::DeleteFailed, Some(stack).filter(|stack| stack.status.phase() == failed))?;
        Ok(Step::act(action, report))
    }
}

/// Deleting in the middle of a create would end nodes that have joined and not been drained.
fn await_deletable(stack: &Stack) -> Rule {
    if stack.status.phase().is_in_progress() { Err(in_progress(stack).into()) } else { Ok(()) }
}

/// Labels can be set by anyone, so they count only when there is no Auto Scaling group to ask.
fn nodes_of(facts: &Facts) -> Vec<&Node> {
    if facts.revisions.iter().any(|revision| revision.capacity.is_none()) {
        return facts.nodes.iter().map(AsRef::as_ref).collect();
    }
    facts.revisions.iter().flat_map(Revision::instances).filter_map(|instance| facts.node_of(instance)).collect()
}

fn role_of(stack: &Stack) -> Option<Arn> {
    stack.outputs.get(template::ROLE_ARN)?.parse().ok()
}
