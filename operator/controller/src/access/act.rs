use std::collections::BTreeSet;
use std::sync::Arc;

use drover_core::access::{Claimant, ClaimantKind, Plan, Restored};
use drover_core::text::some_of;
use drover_crds::{Reason, WorkloadCluster};
use kube::ResourceExt;
use kube::runtime::events::EventType;
use tracing::Instrument;

use super::config_maps::ConfigMaps;
use super::scope::Scope;
use crate::error::ReconcileError;
use crate::kubernetes::status_code;
use crate::management::{Kind, Management};
use crate::metrics;

/// Past this many of one pass, the cluster's own events are enough.
const MAX_EVENTS_ON_CLAIMANTS: usize = 10;

pub enum Failure {
    /// Someone else wrote aws-auth first, so the edit certainly did not land.
    EditConflicted,
    Other(ReconcileError),
}

pub async fn write(scope: Scope<'_>, live: &mut ConfigMaps, plan: &Plan) -> Result<(), Failure> {
    scope.connection.signals.begin_writing();
    let written = write_in_order(scope, live, plan).await;
    scope.connection.signals.end_writing(live.written());
    written
}

/// It is safe to be killed between any two writes: the ledger knows of a grant for as long as it may be in effect.
async fn write_in_order(scope: Scope<'_>, live: &mut ConfigMaps, plan: &Plan) -> Result<(), Failure> {
    let Scope { management, resource, connection, .. } = scope;
    let failed = |error: kube::Error| Failure::Other(connection.api.error(&error));
    let not_edited = |error| if status_code(&error) == Some(409) { Failure::EditConflicted } else { failed(error) };
    let name = resource.name_any();
    let (writes, repairs) =
        (metrics::AWS_AUTH_WRITES.with_label_values(&[&name]), metrics::AWS_AUTH_REPAIRS.with_label_values(&[&name]));

    if plan.needs_version_bump {
        live.aws_auth.bump_resource_version().await.map_err(not_edited)?;
    }
    live.salvage.replace(plan.salvage.clone()).await.map_err(failed)?;
    live.ledger.replace(plan.ledger_before.to_data_over(&live.ledger.data)).await.map_err(failed)?;
    if !plan.edits.is_empty() {
        live.aws_auth.apply(&plan.edits).await.map_err(not_edited)?;
        writes.inc();
        tracing::info!(sections = some_of(plan.edits.keys()), "wrote aws-auth");
    }
    if !plan.restored.is_empty() {
        repairs.inc();
        announce_restored(management, resource, &plan.restored, |principals| {
            format!("someone removed or overrode {principals} in aws-auth, and Drover restored it")
        });
    }
    if plan.ledger_after != plan.ledger_before {
        live.ledger.replace(plan.ledger_after.to_data_over(&live.ledger.data)).await.map_err(failed)?;
    }

    let entry_repairs = metrics::ACCESS_ENTRY_REPAIRS.with_label_values(&[&name]);
    if !plan.restored_entries.is_empty() {
        entry_repairs.inc_by(plan.restored_entries.len() as u64);
        announce_restored(management, resource, &plan.restored_entries, |principals| {
            format!(
                "the access entry of {principals} was removed, changed or outlived its principal; Drover is restoring it"
            )
        });
    }
    for leftover in plan.leftovers.iter().take(MAX_EVENTS_ON_CLAIMANTS) {
        warn(management, Arc::new(resource.clone()), Reason::AccessRemains, leftover.message.clone());
        warn_claimants(management, &leftover.claimants, Reason::AccessRemains, &leftover.message);
    }
    Ok(())
}

fn announce_restored(
    management: &Arc<Management>,
    resource: &WorkloadCluster,
    all: &[Restored],
    message: fn(&str) -> String,
) {
    let principals = some_of(all.iter().map(|restored| &restored.principal));
    warn(management, Arc::new(resource.clone()), Reason::AccessRestored, message(&principals));
    let is_of_groups = |it: &&Restored| it.claimants.iter().any(|claimant| claimant.kind == ClaimantKind::NodeGroup);
    for Restored { principal, claimants } in all.iter().filter(is_of_groups).take(MAX_EVENTS_ON_CLAIMANTS) {
        warn_claimants(management, claimants, Reason::AccessRestored, &message(&principal.to_string()));
    }
}

fn warn_claimants(management: &Arc<Management>, claimants: &BTreeSet<Claimant>, reason: Reason, message: &str) {
    let stores = &management.stores;
    for Claimant { kind, namespace, name } in claimants.iter().take(MAX_EVENTS_ON_CLAIMANTS) {
        if *kind == ClaimantKind::NodeGroup {
            if let Some(group) = stores.groups.get(namespace, name) {
                warn(management, group, reason, message.into());
            }
        } else if let Some(mapping) = stores.mappings.get(namespace, name) {
            warn(management, mapping, reason, message.into());
        }
    }
}

/// The next repair does not wait for the event to be stored.
fn warn<K: Kind>(management: &Arc<Management>, object: Arc<K>, reason: Reason, message: String) {
    let management = management.clone();
    let announcing = async move { management.announce(&*object, EventType::Warning, reason, &message).await };
    tokio::spawn(announcing.in_current_span());
}
