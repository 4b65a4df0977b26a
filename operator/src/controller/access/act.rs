use std::collections::BTreeSet;
use std::sync::Arc;

use drover_core::access::{Claimant, ClaimantKind, Plan, Restored};
use drover_core::text::some_of;
use drover_crds::{Reason, WorkloadCluster};
use kube::ResourceExt;
use kube::runtime::events::EventType;
use kube::runtime::reflector::ObjectRef;
use tracing::Instrument;

use super::observe::Live;
use crate::controller::cluster::Session;
use crate::controller::context::Context;
use crate::controller::fault::Fault;
use crate::controller::resource::{Kind, announce};
use crate::kubernetes::status_code;
use crate::metrics;

/// Past this many of one pass, the cluster's own events are enough.
const MAX_EVENTS_ON_CLAIMANTS: usize = 10;

pub enum Failure {
    /// Someone else wrote aws-auth first, so the edit certainly did not land.
    EditConflicted,
    Other(Fault),
}

pub async fn write(
    context: &Arc<Context>,
    resource: &WorkloadCluster,
    session: &Session,
    live: &mut Live,
    plan: &Plan,
) -> Result<(), Failure> {
    session.signals.begin_writing();
    let written = write_in_order(context, resource, session, live, plan).await;
    session.signals.end_writing(live.written());
    written
}

/// It is safe to be killed between any two writes: the ledger knows of a grant for as long as it may be in effect.
async fn write_in_order(
    context: &Arc<Context>,
    resource: &WorkloadCluster,
    session: &Session,
    live: &mut Live,
    plan: &Plan,
) -> Result<(), Failure> {
    let failed = |error: kube::Error| Failure::Other(session.fault(&error));
    let not_edited = |error| if status_code(&error) == Some(409) { Failure::EditConflicted } else { failed(error) };
    let name = resource.name_any();
    let (writes, repairs) =
        (metrics::AWS_AUTH_WRITES.with_label_values(&[&name]), metrics::AWS_AUTH_REPAIRS.with_label_values(&[&name]));

    if plan.needs_fence {
        live.aws_auth.fence().await.map_err(not_edited)?;
    }
    live.salvage.replace(plan.salvage.clone()).await.map_err(failed)?;
    live.ledger.replace(plan.ledger_before.to_data()).await.map_err(failed)?;
    if !plan.edits.is_empty() {
        live.aws_auth.apply(&plan.edits).await.map_err(not_edited)?;
        writes.inc();
        tracing::info!(sections = some_of(plan.edits.keys()), "wrote aws-auth");
    }
    if !plan.restored.is_empty() {
        repairs.inc();
        announce_restored(context, resource, &plan.restored, |principals| {
            format!("someone removed or overrode {principals} in aws-auth, and Drover restored it")
        });
    }
    if plan.ledger_after != plan.ledger_before {
        live.ledger.replace(plan.ledger_after.to_data()).await.map_err(failed)?;
    }

    let entry_repairs = metrics::ACCESS_ENTRY_REPAIRS.with_label_values(&[&name]);
    if !plan.restored_entries.is_empty() {
        entry_repairs.inc_by(plan.restored_entries.len() as u64);
        announce_restored(context, resource, &plan.restored_entries, |principals| {
            format!(
                "the access entry of {principals} was removed, changed or outlived its principal; Drover is restoring it"
            )
        });
    }
    for leftover in plan.leftovers.iter().take(MAX_EVENTS_ON_CLAIMANTS) {
        warn(context, Arc::new(resource.clone()), Reason::AccessRemains, leftover.message.clone());
        warn_claimants(context, &leftover.claimants, Reason::AccessRemains, &leftover.message);
    }
    Ok(())
}

fn announce_restored(
    context: &Arc<Context>,
    resource: &WorkloadCluster,
    all: &[Restored],
    message: fn(&str) -> String,
) {
    let principals = some_of(all.iter().map(|restored| &restored.principal));
    warn(context, Arc::new(resource.clone()), Reason::AccessRestored, message(&principals));
    let is_of_groups = |it: &&Restored| it.claimants.iter().any(|claimant| claimant.kind == ClaimantKind::NodeGroup);
    for Restored { principal, claimants } in all.iter().filter(is_of_groups).take(MAX_EVENTS_ON_CLAIMANTS) {
        warn_claimants(context, claimants, Reason::AccessRestored, &message(&principal.to_string()));
    }
}

fn warn_claimants(context: &Arc<Context>, claimants: &BTreeSet<Claimant>, reason: Reason, message: &str) {
    let stores = &context.stores;
    for Claimant { kind, namespace, name } in claimants.iter().take(MAX_EVENTS_ON_CLAIMANTS) {
        if *kind == ClaimantKind::NodeGroup {
            if let Some(group) = stores.groups.store.get(&ObjectRef::new(name).within(namespace)) {
                warn(context, group, reason, message.into());
            }
        } else if let Some(mapping) = stores.mappings.store.get(&ObjectRef::new(name).within(namespace)) {
            warn(context, mapping, reason, message.into());
        }
    }
}

/// The next repair does not wait for the event to be stored.
fn warn<K: Kind>(context: &Arc<Context>, object: Arc<K>, reason: Reason, message: String) {
    let context = context.clone();
    let announcing = async move { announce(&context, &*object, EventType::Warning, reason, &message).await };
    tokio::spawn(announcing.in_current_span());
}
