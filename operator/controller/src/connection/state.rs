//! What a cluster's reconciler tells the resources that name it.

use std::collections::BTreeMap;
use std::sync::Arc;

use drover_core::access::{ClaimResult, ClaimResults, ClaimantKind};
use drover_core::precheck::ClusterDependent;
use drover_core::report::Report;
use parking_lot::Mutex;

use super::eks_cluster::EksCluster;
use super::live::ClusterConnection;
use crate::management::Stores;

#[derive(Clone)]
pub enum ConnectionState {
    Up {
        connection: Arc<ClusterConnection>,
        claim_results: Arc<ClaimResults>,
    },
    /// EKS has said, in the recorded account, that the cluster is no more.
    Gone {
        eks: Arc<EksCluster>,
        report: Report,
    },
    Down(Report),
}

impl ConnectionState {
    /// What the access pass has said of this very object, which is empty if it has said nothing yet.
    pub fn claim_result(&self, dependent: ClusterDependent) -> ClaimResult {
        let Self::Up { claim_results, .. } = self else { return ClaimResult::default() };
        match claim_results.get(&dependent.claimant()) {
            Some(claim_result) if claim_result.is_about(dependent.metadata) => claim_result.clone(),
            _ => ClaimResult::default(),
        }
    }
}

/// By WorkloadCluster name. A cluster has none until the first attempt to connect has ended.
#[derive(Default)]
pub struct ConnectionStates(Mutex<BTreeMap<String, ConnectionState>>);

impl ConnectionStates {
    pub fn of(&self, cluster: &str) -> Option<ConnectionState> {
        self.0.lock().get(cluster).cloned()
    }

    pub fn remove(&self, cluster: &str) {
        self.0.lock().remove(cluster);
    }

    /// Also wakes whom the change concerns.
    pub fn publish(&self, cluster: &str, state: ConnectionState, stores: &Stores) {
        use ConnectionState::{Down, Gone, Up};
        let old = self.0.lock().insert(cluster.into(), state.clone());
        match (old, state) {
            (Some(Up { connection: was, claim_results: old }), Up { connection, claim_results })
                if Arc::ptr_eq(&was, &connection) =>
            {
                for (claimant, _) in
                    claim_results.iter().filter(|(claimant, claim_result)| old.get(claimant) != Some(claim_result))
                {
                    match claimant.kind {
                        ClaimantKind::NodeGroup => stores.groups.wake(&claimant.namespace, &claimant.name),
                        ClaimantKind::IdentityMapping => stores.mappings.wake(&claimant.namespace, &claimant.name),
                    }
                }
            }
            (Some(Gone { .. }), Gone { .. }) => {}
            (Some(Down(old)), Down(new)) if old == new => {}
            _ => stores.wake_dependents_of(cluster),
        }
    }
}
