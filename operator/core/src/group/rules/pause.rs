//! A pause is an annotation, which Git does not have. So it is copied to a stack's record, and from there back onto a
//! resource that has been restored.

use drover_crds::{GroupType, Reason};

use super::planner::Planner;
use crate::group::step::{Rule, Step};
use crate::group::{Action, Facts, Revision};
use crate::precheck::AsDependent;
use crate::report::Report;
use crate::saturating::count;
use crate::stack::{Phase, Settings};

impl Facts {
    fn has_recorded_pause(&self) -> bool {
        self.revisions.iter().any(|revision| revision.deployed.record.paused)
    }
}

impl Planner<'_> {
    /// Once its status has shown its stacks, a resource without the annotation has been resumed.
    pub fn inherit_pause(&self) -> Rule {
        let facts = self.facts;
        if facts.is_restored() && facts.has_recorded_pause() && !facts.has_pause_annotation() {
            let report = Report::waiting(Reason::RolloutPaused, "pausing the group, as its stack has on record");
            return Err(Step::act(Action::Pause, report).into());
        }
        Ok(())
    }

    /// The update that puts a pause on one revision's record, or takes it off every one's.
    pub fn record_pause(&self) -> Option<Action> {
        let (facts, paused) = (self.facts, self.facts.has_pause_annotation());
        if paused == facts.has_recorded_pause() || facts.group.dependent().is_deleted() || self.status.failure.is_some()
        {
            return None;
        }
        let mut newest_first = facts.revisions.iter().rev();
        let Revision { stack, deployed, scaling_group, .. } =
            newest_first.find(|revision| revision.deployed.record.paused != paused && takes_update(revision))?;
        let (live, mut record) = (scaling_group.as_ref()?, deployed.record.clone());
        record.paused = paused;
        // Narrower bounds than the live ones could have CloudFormation terminate or launch nodes.
        let settings = &mut record.settings;
        settings.bounds = settings.bounds.or(Settings::of(self.spec).bounds);
        (settings.min_size, settings.max_size) = (settings.min_size.min(live.min), settings.max_size.max(live.max));
        Some(Action::UpdateStack { id: stack.id.clone(), template: deployed.patched(&facts.id, &record).ok()? })
    }
}

/// CloudFormation waits for every instance of a self-managed group, and fails the update if EC2 refuses one.
pub(super) fn takes_update(revision: &Revision) -> bool {
    let Revision { stack, deployed, scaling_group, managed, .. } = revision;
    let is_ready = match deployed.record.type_ {
        GroupType::SelfManaged => scaling_group.as_ref().is_some_and(|live| count(live.active()) >= live.desired),
        GroupType::Managed => managed.as_ref().is_some_and(|group| !group.is_updating && revision.issues().is_empty()),
    };
    is_ready && stack.status.phase() == Phase::Settled
}
