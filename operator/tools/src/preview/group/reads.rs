//! What a rehearsed group's decisions ask for. The rehearsal answers what it has changed or assumes, and AWS the rest.

use std::collections::BTreeSet;
use std::sync::Arc;

use drover_core::adopt::Sighting;
use drover_core::gate::AsTenant;
use drover_core::group::Need;
use drover_core::report::Report;
use drover_core::stack::Cause;
use drover_core::workload::Workloads;
use drover_crds::Reason;

use super::GroupRehearsal;
use crate::preview::access::AccessRehearsal;
use crate::preview::cloud;

/// What only a read of the real world can give.
pub enum Lack {
    Fact(Need),
    PhysicalIds { stack_id: String },
    Workloads,
}

impl GroupRehearsal {
    /// Returns whether it could.
    pub(super) fn supply(
        &mut self,
        need: Need,
        access: &AccessRehearsal,
        live: Option<&Workloads>,
    ) -> Result<bool, Lack> {
        match need {
            Need::Survey if access.survey.is_some() => self.facts.survey.clone_from(&access.survey),
            Need::Lookups | Need::RoleRights(_) | Need::Survey | Need::Borrowers { .. } => {
                return Err(Lack::Fact(need));
            }
            Need::Access => self.facts.access = Some(access.standing()),
            Need::Workloads(read) => self.supply_workloads(read, live)?,
            Need::RollSlot => self.facts.rolling_ahead = Some(Vec::new()),
            // One that is yet to be adopted was read at the start, so this is one that the rehearsal has deleted.
            Need::Candidate { .. } => self.facts.eksctl.candidate = Some(Sighting::Missing),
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
        if self.physical_ids.is_some() || (is_target && !facts.group.tenant().is_deleted()) {
            return Ok(());
        }
        Err(Lack::PhysicalIds { stack_id: adopted.stack.id.clone() })
    }

    /// AWS still names the stacks and instances that this group and the others would have deleted by now.
    pub(super) fn forget_departed(&mut self, access: &AccessRehearsal) {
        if self.facts.survey.is_none() && self.facts.eksctl.borrowers.is_empty() {
            return;
        }
        let departed = &self.departed() | &access.departed;
        if let Some(survey) = &mut self.facts.survey {
            *survey = Arc::new(survey.without(&departed));
        }
        let departed: BTreeSet<_> = departed.iter().map(ToString::to_string).collect();
        for borrowers in self.facts.eksctl.borrowers.values_mut() {
            borrowers.retain(|borrower| !departed.contains(borrower));
        }
    }
}
