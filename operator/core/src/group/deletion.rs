//! The rules for a group that is being deleted, in order. The role goes last: kubelets need it to finish the drain.

use drover_crds::Reason;

use super::decision::{Planner, Rule, Step};
use super::lifecycle::{in_progress, suspend};
use super::{Action, Facts, Need, Node, Revision};
use crate::access::Arn;
use crate::report::Report;
use crate::stack::{Phase, Stack, template};
use crate::text::some_of;

impl Planner<'_> {
    pub fn delete(&mut self) -> Rule<Step> {
        let facts = self.facts;
        self.await_pending_stack()?;
        self.claim_only(None);
        if let Some(revision) = facts.revisions.first() {
            await_deletable(&revision.stack)?;
            if facts.cluster.is_some() {
                self.stop_growth()?;
                self.drain(&nodes_of(facts, revision))?.finish()?;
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

    /// Anyone may have given their own nodes the role that Drover made.
    fn await_role_unused(&self, stack: &Stack) -> Rule {
        let Some(role) = stack.outputs.get(template::ROLE_ARN).and_then(|arn| arn.parse::<Arn>().ok()) else {
            return Ok(());
        };
        let survey = self.facts.survey.as_ref().ok_or(Need::Survey)?;
        let mut users: Vec<_> = survey.users_of(&role.key()).iter().map(ToString::to_string).collect();
        if self.facts.cluster.is_some() {
            let access = self.facts.access.as_ref().ok_or(Need::Access)?;
            users.extend(
                access
                    .ledger
                    .grants
                    .get(&role.key())
                    .into_iter()
                    .flat_map(|grant| &grant.claimants)
                    .map(ToString::to_string),
            );
        }
        if users.is_empty() {
            return Ok(());
        }
        let message = format!(
            "role {role}, which Drover made for this group, is used by {}; give that another role, or set \
             spec.deletionPolicy to Orphan to keep this one",
            some_of(users)
        );
        Err(Step::report(Report::stalled(Reason::RoleInUse, message)).until(self.after(self.facts.first_retry)).into())
    }

    fn delete_stack(&mut self, stack: &Stack) -> Rule<Step> {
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
    match stack.status.phase() {
        Phase::Creating | Phase::RollingBack | Phase::Updating | Phase::Deleting | Phase::Deleted => {
            Err(in_progress(stack).into())
        }
        _ => Ok(()),
    }
}

/// Labels can be set by anyone, so they count only when there is no Auto Scaling group to ask.
fn nodes_of<'a>(facts: &'a Facts, revision: &Revision) -> Vec<&'a Node> {
    match &revision.capacity {
        Some(capacity) => capacity.instances.iter().filter_map(|instance| facts.node_of(instance)).collect(),
        None => facts.nodes.iter().map(AsRef::as_ref).collect(),
    }
}
