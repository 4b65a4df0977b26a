//! The rules for a group that is meant to exist, in order.

use drover_crds::condition::READY;
use drover_crds::{CanaryProgress, GroupType, Reason, Verdict};

use super::pause::takes_update;
use super::planner::Planner;
use super::stack_wait::{await_settled, in_progress};
use crate::cluster::Cluster;
use crate::group::departure::Marks;
use crate::group::step::{Rule, Step};
use crate::group::{Action, AutoScalingGroup, Revision, diagnosis, interruption};
use crate::report::Report;
use crate::saturating::count;
use crate::stack::{Phase, Record, Settings, Stack};

impl<'a> Planner<'a> {
    pub fn converge(&mut self) -> Rule<Step> {
        let gone = || Report::stalled(Reason::ClusterGone, "the EKS cluster has been deleted; delete this resource");
        let cluster = self.facts.cluster.as_deref().ok_or_else(gone)?;
        self.inherit_pause()?;
        self.track_size();
        self.await_pending_stack()?;
        self.adopt()?;
        self.notice_deleted_stack()?;
        self.abort_if_ordered()?;
        self.triage();
        let is_retiring = |revision: &&Revision| self.target.is_none_or(|target| target.stack.id != revision.stack.id);
        let retiring: Vec<_> = self.facts.revisions.iter().filter(is_retiring).collect();
        match (self.target, retiring.as_slice()) {
            (Some(target), []) => self.serve(cluster, target),
            (Some(target), _) => {
                // The new nodes may be waiting for a policy.
                self.update_policies(cluster)?;
                self.roll(target, &retiring)
            }
            (None, &[current]) if self.status.rollout.is_none() => {
                // The roll may be days off. A stack that takes no more updates can still be rolled off.
                let is_stuck = match current.stack.status.phase() {
                    Phase::CreateFailed | Phase::DeleteFailed => self.has_nodes(current),
                    phase => matches!(phase, Phase::Stuck(_)),
                };
                if !is_stuck {
                    self.maintain(current)?;
                    self.update_policies(cluster)?;
                }
                self.launch(cluster)
            }
            (None, _) => {
                // The next successor is a new stack away, if it can be made at all.
                self.marks = Some(Marks::default());
                self.launch(cluster)
            }
        }
    }

    fn serve(&mut self, cluster: &Cluster, revision: &'a Revision) -> Rule<Step> {
        let live = self.maintain(revision)?;
        self.await_authorisation(revision, live)?;
        self.update_policies(cluster)?;
        self.await_nodes(revision, live)?;
        self.delete_former_roles(revision)?;
        // A group that has been Ready, as before an upgrade, gains the hook in passing.
        if interruption::awaits_hook(self.facts, revision) && !self.status.progress.is_true(READY) {
            return Err(Report::waiting(Reason::UpdatingStack, "adding the termination hook").into());
        }
        Ok(Step::report(self.ready(live)))
    }

    /// Everything that changes in place, for a group with one revision.
    fn maintain(&mut self, revision: &'a Revision) -> Rule<&'a AutoScalingGroup> {
        self.clear_if_failed(&revision.stack, Some(revision))?;
        self.claim_only(None);
        self.prepare_while_creating(revision)?;
        self.diagnose_unsettled(revision)?;
        await_settled(&revision.stack)?;
        let live = self.scaling_group_of(revision)?;
        if self.status.rollout.is_some() {
            self.await_sizes()?;
        }
        self.set_processes(revision, live)?;
        // A later update that was rolled back would apply the template's size again, and end every node.
        if revision.deployed.has_size() && !revision.refuses_updates() {
            let record = &revision.deployed.record;
            self.update_template(revision, record.settings.clone(), record.roll_size)?;
        }
        self.resize(revision, live)?;
        self.record_settings(revision, live)?;
        self.tag_for_autoscaler(revision, live)?;
        Ok(live)
    }

    fn record_settings(&mut self, revision: &Revision, live: &AutoScalingGroup) -> Rule {
        // CloudFormation waits for every instance. If EC2 refuses one, the update fails and so does its rollback.
        if revision.deployed.record.type_ == GroupType::SelfManaged && count(live.active()) < live.desired {
            return Ok(());
        }
        // The spec's maximum may not hold the surge.
        if self.status.replacement.surge > 0 && live.desired > self.settings_for(revision).max_size {
            return Ok(());
        }
        if revision.refuses_updates() {
            self.note_unrecorded_size(revision);
            // Whatever it waits for, the roll is what will cure it.
            if self.target.is_none() {
                return Ok(());
            }
        }
        let recorded = self.update_template(revision, self.settings_for(revision), None);
        // Only the roll knows that it has applied a new `desiredCapacity`, until the stack or a failure says so.
        if recorded.is_ok() || self.status.failure.as_ref().is_some_and(|failure| failure.retry_at.is_some()) {
            self.status.rollout = None;
        }
        recorded
    }

    fn has_nodes(&self, revision: &Revision) -> bool {
        revision.instances().any(|instance| self.facts.node_of(instance).is_some())
    }

    /// Says so once, before the stack is made again.
    fn notice_deleted_stack(&mut self) -> Rule {
        let is_missing = self.facts.revisions.is_empty();
        self.status.rollout.take_if(|_| is_missing);
        match self.status.revisions.first().filter(|_| is_missing && self.status.failure.is_none()) {
            Some(gone) => {
                let message = format!("stack {} has been deleted; making it again", gone.stack_name);
                Err(Step::report(Report::waiting(Reason::Drifted, message)).until(self.facts.now).into())
            }
            None => Ok(()),
        }
    }

    /// A stack whose group someone has deleted serves nothing, and CloudFormation would never notice.
    pub fn scaling_group_of(&mut self, revision: &'a Revision) -> Rule<&'a AutoScalingGroup> {
        let Revision { stack, scaling_group, .. } = revision;
        if let Some(live) = scaling_group {
            return Ok(live);
        }
        let drifted = |then: &str| {
            Report::waiting(Reason::Drifted, format!("the group of stack {} has been deleted; {then}", stack.name))
        };
        if self.facts.has_unexplained_node() {
            return Err(drifted("waiting for its nodes to go").into());
        }
        self.await_retry(Reason::DeleteFailed, None)?;
        let report = drifted("deleting the stack to make it again");
        Err(Step::act(self.removal(stack, &report)?, report).into())
    }

    /// Deletes a stack that never served, or that someone else's deletion left half gone, so that it can be made again.
    pub fn clear_if_failed(&mut self, stack: &Stack, revision: Option<&Revision>) -> Rule {
        let reason = match stack.status.phase() {
            Phase::Deleting | Phase::Deleted => return Err(in_progress(stack).into()),
            Phase::RollingBack => return Err(self.rolling_back(stack)?.into()),
            Phase::CreateFailed => Reason::CreateFailed,
            Phase::DeleteFailed => Reason::DeleteFailed,
            _ => return Ok(()),
        };
        if revision.is_some_and(|revision| self.has_nodes(revision)) {
            let message = format!(
                "stack {} is {} and still has nodes, so Drover will not delete it to recover; run `drover rollout \
                 restart`, which replaces them",
                stack.name, stack.status
            );
            return Err(Report::stalled(Reason::StackStuck, message).into());
        }
        self.await_retry(reason, Some(stack))?;
        let message = format!("deleting the failed stack {} to make it again", stack.name);
        let report = Report::waiting(Reason::DeletingStack, message);
        Err(Step::act(self.removal(stack, &report)?, report).into())
    }

    /// What of the status the revision is to have on record, in case the resource is lost.
    fn memory_for(&self, revision: &Revision) -> (Option<Verdict>, Option<CanaryProgress>) {
        let name = &revision.stack.name;
        let canary = self.status.rollout.as_ref().and_then(|rollout| rollout.canary.as_ref());
        let canary = canary.filter(|canary| canary.stack_name == *name && self.facts.revisions.len() > 1);
        (self.status.verdict.clone().filter(|verdict| verdict.survivor == *name), canary.map(|it| it.progress.clone()))
    }

    /// The bounds in `settings` must hold the live size, so that CloudFormation terminates no node.
    pub fn update_template(&mut self, revision: &Revision, settings: Settings, roll_size: Option<u32>) -> Rule {
        let Revision { stack, deployed, .. } = revision;
        let (verdict, canary) = self.memory_for(revision);
        let remembers = (&verdict, &canary) == (&deployed.record.verdict, &deployed.record.canary);
        let is_current = deployed.record.has_settings(&settings) && roll_size == deployed.record.roll_size;
        if is_current && !deployed.has_size() && (remembers || !takes_update(revision)) {
            return Ok(());
        }
        if revision.refuses_updates() {
            let report = Report::stalled(Reason::NodeGroupUnhealthy, diagnosis::unhealthy(&revision.issues()));
            // A diagnosis may know the cause behind EKS's words.
            if let Some(live) = &revision.scaling_group {
                self.await_authorisation(revision, live)?;
                self.await_nodes(revision, live)?;
            }
            return Err(Step::report(report).until(self.after(self.facts.first_retry)).into());
        }
        self.make_room_for_tags(revision)?;
        let record = Record { roll_size, verdict, canary, ..deployed.record.with_settings(settings) };
        let template = deployed.patched(&self.facts.id, &record)?;
        let report = Report::waiting(Reason::UpdatingStack, format!("waiting for stack {} to be updated", stack.name));
        self.await_eks(revision, &report)?;
        self.await_retry(
            Reason::UpdateFailed,
            Some(stack).filter(|stack| stack.status.phase() == Phase::UpdateUndone),
        )?;
        Err(Step::act(Action::UpdateStack { id: stack.id.clone(), template }, report).into())
    }
}
