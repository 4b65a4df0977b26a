//! NodeGroups: observe, let `drover_core::group` decide, act.

mod act;
mod observe;
mod slots;

use std::sync::Arc;
use std::time::Duration;

use drover_core::group::{Action, Decision, drain};
use drover_crds::NodeGroup;
use jiff::Timestamp;

pub use self::observe::LookupCache;
use self::observe::Observer;
pub use self::slots::Slots;
use super::context::Context;
use super::fault::Fault;
use super::resource::Subject;
use super::runner::Outcome;
use super::tenant;

/// Sweeps and watches notice nearly everything. This is for what they cannot see, such as a managed group's health.
const RESYNC: Duration = Duration::from_hours(1);
/// Lets a write show in the next read.
const AFTER_ACTING: Duration = Duration::from_millis(200);

pub async fn reconcile(group: Arc<NodeGroup>, context: Arc<Context>) -> Outcome {
    let mut subject = Subject { context: &context, object: group };
    let Some(link) = tenant::enter(&mut subject).await? else { return Ok(None) };
    let Some(observer) = Observer::new(&context, &subject.object, link) else { return Ok(None) };
    let outcome = step(&mut subject, &observer).await;
    if subject.object.status.as_ref().is_none_or(|status| status.rollout.is_none()) {
        context.roll_slots.give_back(&subject.object);
    }
    // A passing error says nothing against a group that was working.
    if let Err(fault @ Fault::Failed(report)) = &outcome
        && !(fault.is_transient() && subject.is_ready())
    {
        subject.report(report).await?;
    }
    outcome
}

async fn step(subject: &mut Subject<'_, NodeGroup>, observer: &Observer<'_>) -> Outcome {
    let (facts, decision) = observer.decide(subject).await?;
    let awaits_aws = decision.awaits_aws();
    let Decision { mut status, node_patches, action, mut report, recheck_at } = decision;
    act::patch_nodes(observer, &facts, &node_patches).await?;

    let mut wait =
        recheck_at.map_or(RESYNC, |time| Timestamp::now().duration_until(time).try_into().unwrap_or_default());
    if !node_patches.is_empty() {
        wait = wait.min(AFTER_ACTING);
    }
    match &action {
        None => {}
        Some(Action::RemoveFinalizer) => {
            subject.set_finalizer(false).await?;
            observer.forget();
            return Ok(None);
        }
        Some(Action::Evict(pods)) => {
            drain::explain_refusals(&facts, &act::evict(observer, pods).await?, &mut status, &mut report);
        }
        Some(action) => {
            // What the action may bring about is on record before it is sent.
            subject.store(&status).await?;
            if let Some(refusal) = act::change_aws(observer, &facts, action, &mut status).await? {
                report = refusal;
            }
            wait = AFTER_ACTING;
        }
    }
    observer.await_changes(awaits_aws);
    subject.report_with(status, &report).await?;
    Ok(Some(wait))
}
