//! What the facts say of eksctl's stacks: whether there is one to adopt, and whether one may go.

use drover_crds::keys;

use crate::adopt::{StackObservation, refusal};
use crate::group::{Facts, Need, Revision};
use crate::report::Report;
use crate::stack::{Origin, Phase, Stack};

impl Facts {
    /// The revision that `spec.adopt` would give the group, or why not. `None` if there is nothing left to adopt.
    pub fn adoption(&self) -> Result<Option<Result<Revision, Report>>, Need> {
        let (Some(name), Some(cluster)) = (self.group.spec.adopted_stack(), &self.cluster) else { return Ok(None) };
        let is_held = self.role_stacks.iter().any(|stack| stack.name == name);
        if is_held || self.origin().is_some_and(|origin| origin.stack_name == name) {
            return Ok(None);
        }
        if let Some(Revision { stack, .. }) = self.revisions.first() {
            let why = format!("this group has nodes already, in stack {}; adopt it with a new NodeGroup", stack.name);
            return Ok(Some(Err(refusal(name, &why))));
        }
        let was_adopted = self.group.status.as_ref().is_some_and(|it| it.adopted_stack.as_deref() == Some(name));
        Ok(match self.eksctl.candidate.as_ref().ok_or_else(|| Need::Candidate { stack_name: name.into() })? {
            StackObservation::Missing if was_adopted => None,
            StackObservation::Missing => {
                let why =
                    "the cluster's region has no such stack; correct the name, or remove spec.adopt for new nodes";
                Some(Err(refusal(name, why)))
            }
            StackObservation::Unfit(report) => Some(Err(report.clone())),
            StackObservation::Found(candidate) => Some(candidate.as_revision(self, cluster)),
        })
    }

    pub(in crate::group) fn origin(&self) -> Option<&Origin> {
        self.revisions.iter().find_map(|revision| revision.deployed.record.origin.as_ref())
    }

    /// A stack of eksctl's was there before Drover, and who else relies on it cannot be known.
    pub(in crate::group) fn may_delete(&self, stack: &Stack) -> bool {
        let is_confirmed = self.annotation(keys::CONFIRM_DELETE).is_some_and(|it| it == "true" || it == stack.name);
        // Whoever began a deletion that failed has lifted the protection already.
        let is_half_deleted = stack.status.phase() == Phase::DeleteFailed;
        !stack.is_eksctls() || is_confirmed || is_half_deleted || self.is_teardown || self.cluster.is_none()
    }

    /// Its group is being deleted, and the last instances may still be signing in.
    pub(in crate::group) fn is_emptying_a_stack(&self) -> bool {
        self.role_stacks.iter().any(|stack| stack.is_eksctls() && stack.status.phase() == Phase::Updating)
    }
}
