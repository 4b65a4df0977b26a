//! Auto Scaling shows a termination late. Asking again meanwhile would lower the size twice, and calling the drain off
//! would send pods to a dying node.

use drover_crds::{DrainStatus, NodeGroupStatus, Reason};
use jiff::SignedDuration;

use crate::group::step::{Rule, Step};
use crate::group::{Action, Facts};
use crate::report::{Report, stored};
use crate::saturating::{count, later};

/// An instance that is still in service after this long was never terminated.
pub const SHOWS_WITHIN: SignedDuration = SignedDuration::from_mins(5);

impl Action {
    /// Puts on record what AWS has accepted.
    pub fn note_accepted(&self, facts: &Facts, status: &mut NodeGroupStatus) {
        status.drain.terminated.extend(self.terminated().iter().map(|id| (id.clone(), stored(facts.now))));
        if let Self::Terminate { instance_ids } = self {
            status.replacement.surge = status.replacement.surge.saturating_sub(count(instance_ids));
        }
    }
}

pub fn await_terminations(facts: &Facts, memory: &mut DrainStatus) -> Rule {
    let listed = |id: &str| facts.revisions.iter().find_map(|revision| revision.instance(id));
    memory
        .terminated
        .retain(|id, at| listed(id).is_some_and(|it| it.is_leaving || facts.now < later(at.0, SHOWS_WITHIN)));
    let Some(id) = memory.terminated.keys().find(|id| listed(id).is_some_and(|it| !it.is_leaving)) else {
        return Ok(());
    };
    let report =
        Report::waiting(Reason::Draining, format!("waiting for Auto Scaling to show that {id} is terminating"));
    Err(Step::report(report).until(later(facts.now, SignedDuration::from_secs(1))).into())
}

/// EC2 is taking an instance back that still counts towards its group's size. Auto Scaling may let go of it at any
/// moment, and a termination that crossed that would lower the size at another's cost.
pub fn await_interruptions(facts: &Facts) -> Rule {
    let instances = facts.revisions.iter().flat_map(|revision| revision.instances().map(move |it| (revision, it)));
    let mut reclaimed = instances.filter(|(_, instance)| !instance.is_leaving).filter_map(|(revision, instance)| {
        // A process that has just started has only the Node to go by.
        let ends_at = facts.reclaimed_at(revision, instance).or_else(|| facts.node_of(instance)?.ends_at())?;
        Some((instance, later(ends_at, SHOWS_WITHIN))).filter(|(_, until)| facts.now < *until)
    });
    let Some((instance, until)) = reclaimed.next() else { return Ok(()) };
    let message = format!("EC2 is taking back the Spot instance {}, which is being drained", instance.id);
    Err(Step::report(Report::waiting(Reason::NodeInterrupted, message)).until(until).into())
}
