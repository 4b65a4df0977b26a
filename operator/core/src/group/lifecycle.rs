//! The rules for a group that is meant to exist, in order.

use drover_crds::{GroupType, Reason};

use super::decision::{Planner, Rule, Step};
use super::{Action, Capacity, Revision};
use crate::cluster::Cluster;
use crate::report::Report;
use crate::stack::{Phase, Settings, Shape, Stack};

impl<'a> Planner<'a> {
    pub fn converge(&mut self) -> Rule<Step> {
        let gone = || Report::stalled(Reason::ClusterGone, "the EKS cluster has been deleted; delete this resource");
        let cluster = self.facts.cluster.as_deref().ok_or_else(gone)?;
        self.await_pending_stack()?;
        for revision in &self.facts.revisions {
            self.clear_if_failed(&revision.stack, Some(revision))?;
        }
        let Some(revision) = self.current_revision() else { return self.launch(cluster) };

        self.claim_only(None);
        await_settled(&revision.stack)?;
        let capacity = capacity_of(revision)?;
        stop_rebalancing(revision, capacity)?;
        self.resize(revision, capacity)?;
        self.update_template(cluster, revision)?;
        self.refuse_replacement(revision)?;
        self.facts.verdict.on_claim(&revision.deployed.record.resolved.role.key())?;
        Ok(self.readiness(revision, capacity))
    }

    fn current_revision(&self) -> Option<&'a Revision> {
        let (revisions, shape) = (&self.facts.revisions, Shape::of(self.spec));
        revisions.iter().find(|revision| revision.deployed.record.shape == shape).or(revisions.first())
    }

    /// Deletes a stack that never served, or that someone else's deletion left half gone, so that it can be made again.
    pub fn clear_if_failed(&mut self, stack: &Stack, revision: Option<&Revision>) -> Rule {
        let reason = match stack.status.phase() {
            Phase::Deleting | Phase::Deleted => return Err(in_progress(stack).into()),
            Phase::RollingBack => {
                let message = format!("stack {} is rolling back: {}", stack.name, self.cause(stack)?.message);
                return Err(Report::waiting(Reason::CreatingStack, message).into());
            }
            Phase::CreateFailed => Reason::CreateFailed,
            Phase::DeleteFailed => Reason::DeleteFailed,
            _ => return Ok(()),
        };
        if revision.into_iter().flat_map(Revision::instances).any(|instance| self.facts.node_of(instance).is_some()) {
            let message = format!(
                "stack {} is {} and still has nodes, so Drover will not delete it to recover; make another NodeGroup, \
                 then delete this one, which drains them",
                stack.name, stack.status
            );
            return Err(Report::stalled(Reason::StackStuck, message).into());
        }
        self.await_retry(reason, Some(stack))?;
        let message = format!("deleting the failed stack {} to make it again", stack.name);
        Err(Step::act(Action::DeleteStack { id: stack.id.clone() }, Report::waiting(Reason::DeletingStack, message))
            .into())
    }

    /// Comes after resizing, so the new bounds already hold and CloudFormation ends no node.
    fn update_template(&mut self, cluster: &Cluster, Revision { stack, deployed, .. }: &Revision) -> Rule {
        let settings = Settings::of(self.spec);
        if settings == deployed.record.settings && !deployed.has_size() {
            return Ok(());
        }
        let template = deployed.patched(cluster, &self.facts.id, &deployed.record.with_settings(settings))?;
        self.await_retry(
            Reason::UpdateFailed,
            Some(stack).filter(|stack| stack.status.phase() == Phase::UpdateUndone),
        )?;
        let report = Report::waiting(Reason::UpdatingStack, format!("waiting for stack {} to be updated", stack.name));
        Err(Step::act(Action::UpdateStack { id: stack.id.clone(), template }, report).into())
    }

    fn refuse_replacement(&self, revision: &Revision) -> Rule {
        let differences = revision.deployed.record.shape.differences(&Shape::of(self.spec));
        if differences.is_empty() {
            return Ok(());
        }
        let message = format!(
            "changing {} needs new nodes, and Drover does not replace them; revert it, or make another NodeGroup and \
             delete this one",
            differences.join(" and ")
        );
        Err(Report::stalled(Reason::ReplacementRequired, message).into())
    }
}

pub(super) fn in_progress(stack: &Stack) -> Report {
    let (reason, done) = match stack.status.phase() {
        Phase::Creating => (Reason::CreatingStack, "be created"),
        Phase::RollingBack => (Reason::CreatingStack, "roll back"),
        Phase::Deleting | Phase::Deleted => (Reason::DeletingStack, "be deleted"),
        _ => (Reason::UpdatingStack, "be updated"),
    };
    Report::waiting(reason, format!("waiting for stack {} to {done}", stack.name))
}

pub(super) fn await_settled(stack: &Stack) -> Rule {
    let Stack { name, status, .. } = stack;
    let remedy = match status.phase() {
        Phase::Settled | Phase::UpdateUndone => return Ok(()),
        Phase::Stuck(Some(command)) => format!("then run `aws cloudformation {command} --stack-name {name}`"),
        Phase::Stuck(None) => "and bring it to a complete state in CloudFormation".into(),
        _ => return Err(in_progress(stack).into()),
    };
    let message = format!("stack {name} is {status} and takes no update; mend the cause in its events, {remedy}");
    Err(Report::stalled(Reason::StackStuck, message).into())
}

fn capacity_of(revision: &Revision) -> Result<&Capacity, Report> {
    revision.capacity.as_ref().ok_or_else(|| {
        let message = format!(
            "the node group of stack {} was deleted outside CloudFormation; delete the stack, and Drover makes it again",
            revision.stack.name
        );
        Report::stalled(Reason::StackStuck, message)
    })
}

/// Rebalancing between zones ends nodes undrained, and no template property turns it off.
fn stop_rebalancing(revision: &Revision, capacity: &Capacity) -> Rule {
    if revision.deployed.record.type_ == GroupType::Managed {
        return Ok(());
    }
    suspend(capacity, &["AZRebalance"], Report::waiting(Reason::Resizing, "turning off rebalancing between zones"))
}

pub(super) fn suspend(capacity: &Capacity, processes: &[&'static str], report: Report) -> Rule {
    if processes.iter().all(|process| capacity.suspended.contains(*process)) {
        return Ok(());
    }
    let action = Action::SuspendProcesses { scaling_group: capacity.name.clone(), processes: processes.to_vec() };
    Err(Step::act(action, report).into())
}
