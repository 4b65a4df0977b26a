//! What a cluster's reconciler tells the resources that name it.

use std::sync::Arc;

use drover_core::access::{ClaimantKind, Verdict, Verdicts};
use drover_core::gate::Tenant;
use drover_core::report::Report;

use super::cluster::{Session, Site};
use super::context::Context;

#[derive(Clone)]
pub enum Link {
    Up {
        session: Arc<Session>,
        verdicts: Arc<Verdicts>,
    },
    /// EKS has said, in the recorded account, that the cluster is no more.
    Gone {
        site: Arc<Site>,
        report: Report,
    },
    Down(Report),
}

impl Link {
    /// The verdict on this very object; an empty one if there is none yet.
    pub fn verdict(&self, tenant: Tenant) -> Verdict {
        let Self::Up { verdicts, .. } = self else { return Verdict::default() };
        verdicts
            .get(&tenant.claimant())
            .filter(|verdict| verdict.is_about(tenant.metadata))
            .cloned()
            .unwrap_or_default()
    }

    /// Makes this the cluster's link, and wakes whom the change concerns.
    pub fn publish(self, context: &Context, cluster: &str) {
        let stores = &context.stores;
        let old = context.links.lock().insert(cluster.into(), self.clone());
        match (old, self) {
            (Some(Self::Up { session: was, verdicts: old }), Self::Up { session, verdicts })
                if Arc::ptr_eq(&was, &session) =>
            {
                for (claimant, _) in verdicts.iter().filter(|(claimant, verdict)| old.get(claimant) != Some(verdict)) {
                    match claimant.kind {
                        ClaimantKind::NodeGroup => stores.groups.wake_in(&claimant.namespace, &claimant.name),
                        ClaimantKind::IdentityMapping => stores.mappings.wake_in(&claimant.namespace, &claimant.name),
                    }
                }
            }
            (Some(Self::Gone { .. }), Self::Gone { .. }) => {}
            (Some(Self::Down(old)), Self::Down(new)) if old == new => {}
            _ => stores.wake_tenants_of(cluster),
        }
    }
}
