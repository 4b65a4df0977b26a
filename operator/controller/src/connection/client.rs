use std::sync::Arc;

use drover_core::access::{Arn, Data, GrantSnapshot, Ledger};
use drover_core::cluster::Cluster;
use drover_core::report::Report;
use kube::api::ListParams;
use kube::{Api, Client};

use super::signals::Signals;
use crate::aws::Account;
use crate::error::ReconcileError;
use crate::kubernetes::{self, Decode, status_code};
use crate::workload::config_maps::{AWS_AUTH, LEDGER, Stored};

/// A workload cluster's account and its API server.
pub struct ClusterClient {
    pub account: Arc<Account>,
    pub cluster: Arc<Cluster>,
    pub client: Client,
    explain: Explain,
    /// Those of the access pass, if there is one.
    pub(super) signals: Option<Arc<Signals>>,
}

/// Explains a failed request, given the cluster and the caller's ARN. The remedy depends on who the caller is.
type Explain = fn(&kube::Error, &Cluster, &str) -> Report;

impl ClusterClient {
    pub fn new(account: Arc<Account>, cluster: Cluster, client: Client, explain: Explain) -> Self {
        Self { account, cluster: Arc::new(cluster), client, explain, signals: None }
    }

    pub fn diagnose(&self, error: &kube::Error) -> Report {
        (self.explain)(error, &self.cluster, &self.account.caller().arn)
    }

    pub fn error(&self, error: &kube::Error) -> ReconcileError {
        if status_code(error) == Some(409) { ReconcileError::Stale } else { self.diagnose(error).into() }
    }

    /// Of every object of a kind, what `keep` takes.
    pub async fn list<K, T>(&self, keep: impl Fn(K) -> Option<T>) -> Result<Vec<T>, ReconcileError>
    where
        K: kube::Resource<DynamicType = ()> + Decode,
    {
        let all = kubernetes::list(&Api::all(self.client.clone()), ListParams::default(), keep).await;
        all.map_err(|error| self.error(&error))
    }

    pub async fn config_map(&self, name: &'static str) -> Result<Stored, ReconcileError> {
        Stored::read(&self.client, name).await.map_err(|error| self.error(&error))
    }

    /// For a node group that is about to rely on its roles' grants, or whose nodes are missing.
    pub async fn read_grants(&self, roles: &[Arn]) -> Result<GrantSnapshot, ReconcileError> {
        let ledger = Ledger::read(&self.config_map(LEDGER).await?.data)?;
        let ignores_aws_auth = !self.cluster.reads_aws_auth();
        let aws_auth = if ignores_aws_auth { Data::new() } else { self.config_map(AWS_AUTH).await?.data };
        let observations = self.account.observe_node_roles(&self.cluster, &ledger, roles).await?;
        let grants = GrantSnapshot { ledger, aws_auth, observations, ignores_aws_auth };
        if let Some(signals) = &self.signals {
            for role in grants.observations.keys().filter(|role| grants.is_news(role)) {
                signals.doubt_entry(role.clone());
            }
        }
        Ok(grants)
    }
}
