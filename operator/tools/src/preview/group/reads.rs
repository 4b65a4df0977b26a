//! What a rehearsed group's decisions ask for. The dry run answers what it has changed or assumes, and AWS the rest.

use std::collections::BTreeSet;
use std::sync::Arc;

use drover_core::adopt::StackObservation;
use drover_core::group::Need;
use drover_core::precheck::AsDependent;
use drover_core::report::Report;
use drover_core::stack::Cause;
use drover_core::workload::Workloads;
use drover_crds::Reason;

use super::GroupDryRun;
use crate::preview::access::AccessDryRun;
use crate::preview::cloud;

/// What only a read of the real world can give.
pub enum Lack {
    Fact(Need),
    PhysicalIds { stack_id: String },
    Workloads,
}

impl GroupDryRun {
    /// Returns whether it could.
    pub(super) fn supply(&mut self, need: Need, access: &AccessDryRun, live: Option<&Workloads>) -> Result<bool, Lack> {
        match need {
            Need::RoleUsage if access.role_usage.is_some() => self.facts.role_usage.clone_from(&access.role_usage),
            Need::Lookups | Need::RoleRights(_) | Need::RoleUsage | Need::Borrowers { .. } => {
                return Err(Lack::Fact(need));
            }
            Need::Access => self.facts.access = Some(access.grant_snapshot()),
            Need::Workloads(read) => self.supply_workloads(read, live)?,
            Need::RollSlot => self.facts.rolling_ahead = Some(Vec::new()),
            // One that is yet to be adopted was read at the start, so this is one that the dry run has deleted.
            Need::Candidate { .. } => self.facts.eksctl.candidate = Some(StackObservation::Missing),
            // It decides only the words of a failure.
            Need::Cause { stack_id } => _ = self.facts.causes.insert(stack_id, Cause::default()),
            Need::Evidence { .. } => {
                if !cloud::heal(&mut self.facts) && !self.fill() {
                    let message = "its stack launches no nodes, so what follows is unknown; see `drover diagnose`";
                    self.report = Some(Report::waiting(Reason::WaitingForNodes, message));
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// An adopted stack outlives its nodes for as long as others use what it holds, which they know by its id.
    pub(super) fn require_physical_ids(&self) -> Result<(), Lack> {
        let facts = &self.facts;
        let Some(adopted) = facts.revisions.iter().find(|revision| revision.is_adopted()) else { return Ok(()) };
        let is_target = facts.target().is_some_and(|target| target.stack.id == adopted.stack.id);
        if self.physical_ids.is_some() || (is_target && !facts.group.dependent().is_deleted()) {
            return Ok(());
        }
        Err(Lack::PhysicalIds { stack_id: adopted.stack.id.clone() })
    }

    /// AWS still names the stacks and instances that this group and the others would have deleted by now.
    pub(super) fn forget_departed(&mut self, access: &AccessDryRun) {
        if self.facts.role_usage.is_none() && self.facts.eksctl.borrowers.is_empty() {
            return;
        }
        let departed = &self.departed() | &access.departed;
        if let Some(role_usage) = &mut self.facts.role_usage {
            *role_usage = Arc::new(role_usage.without(&departed));
        }
        let departed: BTreeSet<_> = departed.iter().map(ToString::to_string).collect();
        for borrowers in self.facts.eksctl.borrowers.values_mut() {
            borrowers.retain(|borrower| !departed.contains(borrower));
        }
    }
}
