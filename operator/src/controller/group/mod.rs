//! NodeGroups: observe, let `drover_core::group` decide, act.

mod act;
mod evidence;
mod holdings;
mod observe;
mod setbacks;
mod slots;
pub mod windows;

use std::sync::Arc;
use std::time::Duration;

use drover_core::gate::AsTenant;
use drover_core::group::{Action, Decision, departure};
use drover_core::report::Report;
use drover_crds::{NodeGroup, NodeGroupStatus, Reason, keys};
use jiff::Timestamp;

pub use self::evidence::EvidenceCache;
pub use self::holdings::read_holdings;
pub use self::observe::LookupCache;
use self::observe::Observer;
pub use self::setbacks::Setbacks;
pub use self::slots::Slots;
use super::context::Context;
use super::fault::Fault;
use super::resource::Subject;
use super::runner::Outcome;
use super::tenant;

/// In case a wake-up was lost.
const RESYNC: Duration = Duration::from_hours(1);
/// Lets a write show in the next read.
const AFTER_ACTING: Duration = Duration::from_millis(200);
/// How many times the grace period a group stays Ready while it cannot be looked at.
const PATIENCE: u32 = 10;
/// EKS accepts an update before it tries it, so one that fails shows only by being needed again.
const MAX_REPEATS: u32 = 5;

pub async fn reconcile(group: Arc<NodeGroup>, context: Arc<Context>) -> Outcome {
    let mut subject = Subject { context: &context, object: group.clone() };
    let entered = tenant::enter(&mut subject).await?;
    let Some(observer) = entered.and_then(|link| Observer::new(&context, &group, link)) else {
        context.setbacks.clear(&group);
        let observer = context.link(&group.spec.cluster).and_then(|link| Observer::new(&context, &group, link));
        observer.inspect(|observer| observer.await_changes(false));
        return Ok(None);
    };
    let outcome = Box::pin(step(&mut subject, &observer)).await;
    if subject.object.status.as_ref().is_none_or(|status| status.rollout.is_none()) {
        context.roll_slots.give_back(&group);
    }
    match &outcome {
        Ok(None) => context.setbacks.clear(&group),
        // `Orphan` is also the way out when Drover can do nothing for a group.
        Err(fault) if !fault.is_transient() && group.tenant().is_deleted() && group.tenant().orphans => {
            observer.forget();
            return subject.set_finalizer(false).await.map(|()| None);
        }
        Err(fault @ Fault::Failed(report)) => {
            // A passing error says nothing against a group that was working.
            let is_brief = context.setbacks.note_failure(&group) < context.settings.grace * PATIENCE;
            if !is_brief || !fault.is_transient() {
                subject.report_blind(report).await?;
            } else if !subject.is_ready() {
                subject.report(report).await?;
            }
        }
        Ok(Some(_)) | Err(Fault::Stale) => {}
    }
    outcome
}

async fn step(subject: &mut Subject<'_, NodeGroup>, observer: &Observer<'_>) -> Outcome {
    let (facts, decision) = observer.decide(subject).await?;
    let awaits_aws = decision.awaits_aws();
    let Decision { mut status, node_patches, action, mut report, recheck_at } = decision;
    let refused_patch = act::patch_nodes(observer, &facts, &node_patches).await?;

    let mut wait =
        recheck_at.map_or(RESYNC, |time| Timestamp::now().duration_until(time).try_into().unwrap_or_default());
    if let Some(refusal) = refused_patch {
        if facts.group.tenant().is_deleted() && facts.group.tenant().orphans {
            return Err(refusal.into());
        }
        (report, wait) = (refusal, wait.min(observer.context.settings.first_retry));
    } else if !node_patches.is_empty() {
        wait = wait.min(AFTER_ACTING);
    }
    match &action {
        None if report.is_ready() => observer.context.setbacks.clear(&facts.group),
        None => {}
        Some(Action::RemoveFinalizer) => {
            subject.set_finalizer(false).await?;
            observer.forget();
            return Ok(None);
        }
        Some(Action::Pause) => {
            subject.annotate(keys::ROLLOUT_PAUSED, "true").await?;
            return Ok(Some(AFTER_ACTING));
        }
        Some(Action::Evict { pods, cause }) => {
            // Whose pods to await is on record before any is evicted. The rest of the status depends on the answers.
            let stored = subject.object.status.clone().unwrap_or_default();
            subject.store(&NodeGroupStatus { drain: status.drain.clone(), ..stored }).await?;
            departure::explain_refusals(&facts, &act::evict(observer, pods, cause).await?, &mut status, &mut report);
        }
        Some(action) => {
            // Such a size did hold, until an autoscaler gave up on its instance.
            let is_replacing_unjoined = status.rollout.is_some() && status.short_since.is_some();
            // What the action may bring about is on record before it is sent.
            action.note_sending(&mut status);
            subject.store(&status).await?;
            let outcome = act::change_aws(observer, &facts, action, &mut status).await;
            if outcome.is_err() {
                subject.store(&status).await?;
            }
            if let Some(refusal) = outcome? {
                report = refusal;
            } else if matches!(action, Action::Resize { .. })
                && !is_replacing_unjoined
                && observer.context.setbacks.note_sent(&facts.group, action) > MAX_REPEATS
            {
                subject.store(&status).await?;
                let message = format!(
                    "AWS keeps accepting the request to {action}, and it does not hold; see `aws eks list-updates` for \
                     a managed group, or stop whatever else sets these sizes"
                );
                return Err(Report::stalled(Reason::AwsError, message).into());
            }
            wait = AFTER_ACTING;
        }
    }
    observer.await_changes(awaits_aws);
    subject.report_with(status, &report).await?;
    Ok(Some(wait))
}
