//! The rules for a group that is being deleted, in order. The role goes last: kubelets need it to finish the drain.

use drover_crds::Reason;
use jiff::SignedDuration;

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
        if facts.cluster.is_some() {
            facts.verdict.on_release()?;
        }
        if let Some(stack) = facts.role_stacks.first() {
            await_deletable(stack)?;
            self.await_role_unused(stack)?;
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

    /// After a change of role or type. If another's nodes have taken the role up, it stays until the group goes.
    pub fn delete_former_role(&mut self, revision: &Revision) -> Rule {
        let current = revision.deployed.record.resolved.role.key();
        let facts = self.facts;
        for stack in facts.role_stacks.iter().filter(|stack| role_of(stack).is_none_or(|role| role.key() != current)) {
            let users = self.users_of_role(stack)?;
            if users == [facts.group.tenant().claimant().to_string()] {
                let report = Report::waiting(Reason::ReleasingAccess, "waiting for the former role to be released");
                return Err(Step::report(report).until(self.after(SignedDuration::from_secs(1))).into());
            }
            if users.is_empty() {
                return Err(self.delete_stack(stack)?.into());
            }
        }
        Ok(())
    }

    fn await_role_unused(&self, stack: &Stack) -> Rule {
        let users = self.users_of_role(stack)?;
        if users.is_empty() {
            return Ok(());
        }
        let message = format!(
            "the role of stack {}, which Drover made for this group, is used by {}; give that another role, or set \
             spec.deletionPolicy to Orphan to keep this one",
            stack.name,
            some_of(users)
        );
        Err(Step::report(Report::stalled(Reason::RoleInUse, message)).until(self.after(self.facts.first_retry)).into())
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
        self.await_retry(
            Reason::DeleteFailed,
            Some(stack).filter(|stack| stack.status.phase() == Phase::DeleteFailed),
        )?;
        let report = Report::waiting(Reason::DeletingStack, format!("waiting for stack {} to be deleted", stack.name));
        Ok(Step::act(Action::DeleteStack { id: stack.id.clone() }, report))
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
