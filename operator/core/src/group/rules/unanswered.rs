//! A request that AWS has not answered may still take effect, and no call to AWS has a precondition. It could undo
//! whatever was done after it, or pass for the autoscaler's doing. So nothing is decided until it has been waited out.

use drover_crds::{NodeGroupStatus, Reason, UnansweredCall};
use jiff::SignedDuration;

use crate::group::{Action, Decision, Facts};
use crate::report::{Report, clip, stored};
use crate::saturating::later;

impl Action {
    /// Puts the request on record, to be stored before it is sent and cleared by its answer.
    pub fn note_sending(&self, status: &mut NodeGroupStatus) {
        // A stack's name can be taken only once, so asking for it again is safe: see `pending_stack`.
        if !matches!(self, Self::CreateStack { .. }) {
            status.unanswered_call = Some(UnansweredCall { request: clip(&self.to_string()), settles_at: None });
        }
    }
}

/// The wait begins when the record is found, which is after the request failed or its sender died.
pub(super) fn outwait(facts: &Facts) -> Option<Decision> {
    let mut status = facts.group.status.as_ref().filter(|status| status.unanswered_call.is_some())?.clone();
    let UnansweredCall { request, settles_at } = status.unanswered_call.as_mut()?;
    let rounded_up = || stored(later(facts.now, facts.settle_time + SignedDuration::from_millis(999)));
    let settles_at = settles_at.get_or_insert_with(rounded_up).0;
    let message = format!("waiting until {settles_at} to see what comes of the unanswered request to {request}");
    // A request that has failed so often that the group has stalled does not clear that by failing again.
    let stall = Report::standing_stall(&status.progress, facts.generation()).filter(|it| it.reason == Reason::AwsError);
    let report = stall.unwrap_or_else(|| Report::waiting(Reason::AwsError, message));
    let recheck_at = Some(settles_at);
    (facts.now < settles_at).then(|| Decision { status, node_patches: Vec::new(), action: None, report, recheck_at })
}
