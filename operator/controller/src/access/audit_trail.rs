//! Who had what: one log line and one event for each grant, change and revocation.

use drover_core::access::changes::{self, Change};
use drover_core::access::{Claimant, ClaimantKind, Ledger};
use drover_crds::WorkloadCluster;
use kube::ResourceExt;
use kube::runtime::events::EventType;
use tracing::Instrument;

use super::scope::Scope;
use crate::management::Management;

#[derive(Default)]
pub struct AuditTrail {
    /// The ledger from before a pass that failed, and may have written a part of its plan.
    unreported: Option<Ledger>,
}

impl AuditTrail {
    pub fn note_failure(&mut self, before: &Ledger) {
        self.unreported.get_or_insert_with(|| before.clone());
    }

    pub fn note_success(&mut self, scope: Scope, before: &Ledger, after: &Ledger) {
        let changes = changes::between(self.unreported.take().as_ref().unwrap_or(before), after);
        for change in &changes {
            let Change { principal, before, after, resource } = change;
            tracing::info!(
                reason = %change.reason(),
                cluster = scope.resource.name_any(),
                %principal,
                before = before.as_deref().unwrap_or_default(),
                after = after.as_deref().unwrap_or_default(),
                requested_by = resource.as_ref().map(ToString::to_string),
                "access changed"
            );
        }
        if !changes.is_empty() {
            let (management, cluster) = (scope.management.clone(), scope.resource.clone());
            // One at a time, and the next pass does not wait for them.
            let publishing = async move {
                for change in changes {
                    publish(&management, &cluster, &change).await;
                }
            };
            tokio::spawn(publishing.in_current_span());
        }
    }
}

/// On the resource that asked, or on the cluster once that has gone.
async fn publish(management: &Management, cluster: &WorkloadCluster, change: &Change) {
    let (stores, reason, message) = (&management.stores, change.reason(), change.message());
    let of_kind = |kind| change.resource.as_ref().filter(|resource: &&Claimant| resource.kind == kind);
    if let Some(group) = of_kind(ClaimantKind::NodeGroup).and_then(|it| stores.groups.get(&it.namespace, &it.name)) {
        management.publish(&*group, EventType::Normal, reason, &message).await;
    } else if let Some(mapping) =
        of_kind(ClaimantKind::IdentityMapping).and_then(|it| stores.mappings.get(&it.namespace, &it.name))
    {
        management.publish(&*mapping, EventType::Normal, reason, &message).await;
    } else {
        management.publish(cluster, EventType::Normal, reason, &message).await;
    }
}
