//! What one reconcile of a group is to do.

use drover_crds::condition::{AVAILABLE, READY};
use drover_crds::{NodeGroupStatus, Reason};
use jiff::Timestamp;

use super::departure::SHOWS_WITHIN;
use super::{Action, Facts, NodePatch, Revision};
use crate::report::{Report, State};
use crate::saturating::later;

#[derive(Clone, Debug)]
pub struct Decision {
    /// To be stored before acting. Of its conditions only `Available` is new, since the action may fail.
    pub status: NodeGroupStatus,
    pub node_patches: Vec<NodePatch>,
    pub action: Option<Action>,
    pub report: Report,
    /// When to look again even if nothing has changed.
    pub recheck_at: Option<Timestamp>,
}

impl Decision {
    /// Whether it waits for something in AWS, and not for a person, a clock or another group.
    pub fn awaits_aws(&self, facts: &Facts) -> bool {
        const NOT_FOR_AWS: [Reason; 7] = [
            Reason::AwaitingApproval,
            Reason::Frozen,
            Reason::RolloutPaused,
            Reason::RolloutQueued,
            Reason::Soaking,
            Reason::WaitingForPromotion,
            Reason::WaitingForWindow,
        ];
        let is_waiting = self.report.state == State::Reconciling && !NOT_FOR_AWS.contains(&self.report.reason);
        // An instance that Drover or an autoscaler terminates comes to wait in a hook.
        is_waiting
            || self.status.drain.terminated.values().any(|at| facts.now < later(at.0, SHOWS_WITHIN))
            || facts.nodes.iter().any(|node| node.is_being_scaled_down())
    }

    /// Whether it must be made again on a direct read first. Only reports, evictions and Node patches that change no
    /// cordon may rest on caches.
    pub fn needs_direct_read(&self, facts: &Facts) -> bool {
        let old = facts.group.status.clone().unwrap_or_default();
        let new = &self.status;
        let sizes = |status: &NodeGroupStatus| status.rollout.as_ref().map(|it| (it.target_size, it.accounted_size));
        let was_ready = old.progress.holds(READY, Some(facts.generation()));
        let is_available = |status: &NodeGroupStatus| status.progress.is_true(AVAILABLE);
        // No resync notices when these change.
        let mut managed = facts.revisions.iter().flat_map(|revision| &revision.managed);
        let is_unsettled = managed.any(|group| group.is_updating || !group.issues.is_empty());
        self.action.as_ref().is_some_and(Action::changes_aws)
            || self.node_patches.iter().any(|patch| patch.cordon.is_some())
            || (&new.claims, &new.pending_stack, &new.failure) != (&old.claims, &old.pending_stack, &old.failure)
            || (&new.unanswered_call, new.reserved_nodes) != (&old.unanswered_call, old.reserved_nodes)
            || (&new.verdict, &new.releases.failed) != (&old.verdict, &old.releases.failed)
            || (sizes(new), new.applying_capacity) != (sizes(&old), old.applying_capacity)
            || (new.replacement.size, new.replacement.surge) != (old.replacement.size, old.replacement.surge)
            || new.drain.terminated.keys().any(|id| facts.is_in_service(id))
            || (was_ready && !self.report.is_ready())
            || (is_available(&old) && !is_available(new))
            || facts
                .revisions
                .iter()
                .flat_map(Revision::instances)
                .any(|it| !it.is_leaving && facts.deleted_node_of(it).is_some())
            || facts.has_unexplained_node()
            || is_unsettled
    }
}
