//! Auto Scaling shows a termination late. Asking again meanwhile would lower the size twice, and calling the drain off
//! would send pods to a dying node.

use drover_crds::{DrainStatus, NodeGroupStatus, Reason};
use jiff::SignedDuration;

use crate::group::step::{Rule, Step};
use crate::group::{Action, Facts, Revision};
use crate::report::{Report, stored};
use crate::saturating::later;

/// An instance that is still in service after this long was never terminated.
const SHOWS_WITHIN: SignedDuration = SignedDuration::from_mins(5);

impl Action {
    /// Puts on record what AWS has accepted.
    pub fn note_accepted(&self, facts: &Facts, status: &mut NodeGroupStatus) {
        if let Self::Terminate { instance_id } = self {
            status.drain.terminated.insert(instance_id.clone(), stored(facts.now));
        }
    }
}

pub fn await_terminations(facts: &Facts, memory: &mut DrainStatus) -> Rule {
    let listed = |id: &str| facts.revisions.iter().flat_map(Revision::instances).find(|instance| instance.id == id);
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
