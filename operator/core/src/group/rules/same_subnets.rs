//! An edit that names a revision's own subnets in another way needs no new nodes.

use std::collections::BTreeSet;

use drover_crds::{GroupType, Reason};

use super::planner::Planner;
use super::stack_wait::await_settled;
use crate::group::step::{Rule, Step};
use crate::group::{Action, Revision};
use crate::report::Report;
use crate::saturating::count;
use crate::stack::{Phase, Record, Shape};

const SUBNET_FIELDS: [&str; 3] = ["spec.subnets", "spec.availabilityZones", "spec.privateNetworking"];

impl Planner<'_> {
    /// Only AWS can say which subnets a name or a zone stands for. If they are a revision's and nothing else differs,
    /// its record is told so, which makes it the target.
    pub fn keep_revision_in(&mut self, subnets: &[String]) -> Rule {
        let facts = self.facts;
        let fits = |revision: &&Revision| {
            let phase = revision.stack.status.phase();
            matches!(phase, Phase::Creating | Phase::Updating | Phase::Settled | Phase::UpdateUndone)
                && BTreeSet::from_iter(subnets) == BTreeSet::from_iter(&revision.deployed.record.resolved.subnets)
                && facts.differences(revision).iter().all(|field| SUBNET_FIELDS.contains(&field.as_str()))
        };
        let fitting = facts.revisions.iter().filter(fits).max_by_key(|revision| revision.deployed.record.sequence);
        let Some(revision @ Revision { stack, deployed, scaling_group, .. }) = fitting else { return Ok(()) };
        await_settled(stack)?;
        let Some(live) = scaling_group else { return Ok(()) };
        // CloudFormation waits for every instance, and fails the update if EC2 refuses one.
        if deployed.record.type_ == GroupType::SelfManaged && count(live.active()) < live.desired {
            let message = format!("waiting for EC2 to launch the instances of stack {} before updating it", stack.name);
            return Err(Report::waiting(Reason::WaitingForNodes, message).into());
        }
        let mut record = Record { same_network: Some(Shape::of(self.spec).into_network()), ..deployed.record.clone() };
        // Any other bounds would have CloudFormation terminate nodes.
        (record.settings.min_size, record.settings.max_size) = (live.min, live.max);
        let template = deployed.patched(&facts.id, &record)?;
        let report = Report::waiting(Reason::UpdatingStack, format!("waiting for stack {} to be updated", stack.name));
        self.await_eks(revision, &report)?;
        self.await_retry(Reason::UpdateFailed, Some(stack).filter(|it| it.status.phase() == Phase::UpdateUndone))?;
        Err(Step::act(Action::UpdateStack { id: stack.id.clone(), template }, report).into())
    }
}
