//! The running parts of one EKS cluster.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use base64::prelude::*;
use tokio_util::sync::CancellationToken;

use crate::ClusterOptions;
use crate::authenticator::AwsAuthLog;
use crate::aws::eks::Cluster;
use crate::aws::{Cloud, Scope};
use crate::kubernetes::{ApiServer, Etcd, Gate, History, Hooks, Mirror};

pub struct Workload {
    pub name: String,
    pub scope: Scope,
    pub cluster: Arc<Cluster>,
    pub server: ApiServer,
    pub gate: Gate,
    pub aws_auth: AwsAuthLog,
    pub mirror: Mirror,
    pub stopped: CancellationToken,
}

impl Workload {
    pub async fn start(
        dir: &Path,
        options: &ClusterOptions,
        etcd: &Etcd,
        hooks: &Hooks,
        cloud: &mut Cloud,
    ) -> Result<Self> {
        let name = options.name.clone();
        let is_well_formed = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let is_taken = ["management", "operator"].contains(&&*name) || cloud.clusters.iter().any(|c| c.name == name);
        ensure!(is_well_formed && !is_taken, "{name:?} cannot name another cluster");

        let server = ApiServer::start(dir, &name, etcd, Some(hooks.configs(&name))).await?;
        let gate = Gate::open(server.address())?;
        let endpoint = format!("https://{}", gate.address);
        let cluster = cloud.create_cluster(options, endpoint, BASE64_STANDARD.encode(server.authority_pem()))?;
        Ok(Self {
            name,
            scope: cluster.scope.clone(),
            cluster,
            aws_auth: AwsAuthLog::new(server.rest.clone()),
            mirror: Mirror::new(&server.rest),
            server,
            gate,
            stopped: CancellationToken::new(),
        })
    }

    /// Waits until the history of aws-auth has every write that has been answered.
    pub async fn catch_up(&self) -> Result<()> {
        self.stopped.run_until_cancelled(self.aws_auth.feed.catch_up()).await.unwrap_or(Ok(()))
    }

    /// The history of its Nodes and pods, with every write that has been answered.
    pub async fn history(&self) -> Result<History> {
        self.stopped.run_until_cancelled(self.mirror.catch_up()).await.unwrap_or(Ok(()))?;
        Ok(self.mirror.history().clone())
    }

    pub fn stop(&self) {
        self.stopped.cancel();
        self.gate.set_open(false);
        self.server.stop();
    }
}
