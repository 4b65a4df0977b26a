//! A tenant's group that is past a limit stays exactly as it is. Only its deletion goes ahead.

use drover_crds::condition::{AVAILABLE, READY};

use super::planner::Planner;
use super::readiness::ready_nodes;
use crate::group::Decision;
use crate::group::revision_status::describe;
use crate::precheck::AsDependent;

impl Planner<'_> {
    /// Notes the group's share of `maxNodes`, which is stored before any action. Returns the decision if it is refused.
    pub fn hold_to_limits(&mut self) -> Option<Decision> {
        let facts = self.facts;
        if facts.group.dependent().is_deleted() {
            return None;
        }
        let report = match facts.check_tenancy(self.spec) {
            Ok(reserved) => {
                self.status.reserved_nodes = reserved;
                return None;
            }
            Err(report) => report,
        };
        let (availability, mut status) = (self.availability().report(self.found_cause()), self.status.clone());
        if status.progress.condition(READY).is_some() && !facts.revisions.is_empty() {
            let holds = availability.is_ready();
            availability.write_condition(AVAILABLE, holds, &mut status.progress, facts.generation(), facts.now);
        }
        status.reserved_nodes = status.reserved_nodes.max((!facts.revisions.is_empty()).then(|| facts.nodes_held()));
        status.revisions = facts.revisions.iter().map(|revision| describe(facts, revision)).collect();
        (status.size, status.ready_nodes) = (facts.total_size(), ready_nodes(facts));
        // Nothing announces that a sibling has made room.
        let recheck_at = Some(self.after(facts.first_retry));
        Some(Decision { status, node_patches: Vec::new(), action: None, report, recheck_at })
    }
}
