use drover_core::access::{ClaimantKind, Plan, Restored};
use drover_core::text::some_of;
use drover_crds::{Reason, WorkloadCluster};
use kube::ResourceExt;
use kube::runtime::events::EventType;
use kube::runtime::reflector::ObjectRef;

use super::observe::Live;
use crate::controller::cluster::Session;
use crate::controller::context::Context;
use crate::controller::fault::Fault;
use crate::controller::resource::announce;
use crate::kubernetes::status_code;
use crate::metrics;

/// Past this many, the cluster's own event is enough, and more would delay the next repair.
const MAX_EVENTS_ON_GROUPS: usize = 10;

pub enum Failure {
    /// Someone else wrote aws-auth first, so the edit certainly did not land.
    EditConflicted,
    Other(Fault),
}

/// It is safe to be killed between any two writes: the ledger knows of a grant for as long as it may be in effect.
pub async fn write(
    context: &Context,
    resource: &WorkloadCluster,
    session: &Session,
    live: &mut Live,
    plan: &Plan,
) -> Result<(), Failure> {
    let failed = |error: kube::Error| Failure::Other(session.fault(&error));
    let name = resource.name_any();
    let (writes, repairs) =
        (metrics::AWS_AUTH_WRITES.with_label_values(&[&name]), metrics::AWS_AUTH_REPAIRS.with_label_values(&[&name]));

    live.salvage.replace(plan.salvage.clone()).await.map_err(failed)?;
    live.ledger.replace(plan.ledger_before.to_data()).await.map_err(failed)?;
    if !plan.edits.is_empty() {
        let applied = live.aws_auth.apply(&plan.edits).await;
        applied
            .map_err(|error| if status_code(&error) == Some(409) { Failure::EditConflicted } else { failed(error) })?;
        writes.inc();
        tracing::info!(sections = some_of(plan.edits.keys()), "wrote aws-auth");
    }
    let recorded = live.ledger.replace(plan.ledger_after.to_data()).await.map_err(failed);
    if !plan.restored.is_empty() {
        repairs.inc();
        announce_restored(context, resource, plan).await;
    }
    recorded
}

async fn announce_restored(context: &Context, resource: &WorkloadCluster, plan: &Plan) {
    let message =
        |principals: String| format!("someone removed or overrode {principals} in aws-auth, and Drover restored it");
    let all = message(some_of(plan.restored.iter().map(|restored| &restored.principal)));
    announce(context, resource, EventType::Warning, Reason::AccessRestored, &all).await;

    let mut groups = Vec::new();
    for Restored { principal, claimants } in &plan.restored {
        let claimants = claimants.iter().filter(|claimant| claimant.kind == ClaimantKind::NodeGroup);
        let found = claimants
            .filter_map(|group| context.stores.groups.store.get(&ObjectRef::new(&group.name).within(&group.namespace)));
        groups.extend(found.map(|group| (group, message(principal.to_string()))));
    }
    for (group, message) in groups.into_iter().take(MAX_EVENTS_ON_GROUPS) {
        announce(context, &*group, EventType::Warning, Reason::AccessRestored, &message).await;
    }
}
