//! The running parts of one EKS cluster.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use crate::ClusterOptions;
use crate::authenticator::AwsAuthLog;
use crate::aws::eks::{Cluster, RotationStep};
use crate::aws::{Cloud, Scope};
use crate::kubernetes::{ApiServer, Authority, Etcd, Gate, History, Hooks, Mirror};

pub struct Workload {
    pub name: String,
    pub scope: Scope,
    pub cluster: Arc<Cluster>,
    pub server: ApiServer,
    pub gate: Gate,
    pub aws_auth: AwsAuthLog,
    pub mirror: Mirror,
    pub stopped: CancellationToken,
    /// The certificate authority that was appended last. It is locked for a whole step of a rotation.
    successor: Mutex<Option<Authority>>,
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
        let cluster = cloud.create_cluster(options, endpoint, server.authority_pem())?;
        Ok(Self {
            name,
            scope: cluster.scope.clone(),
            cluster,
            aws_auth: AwsAuthLog::new(server.rest.clone()),
            mirror: Mirror::new(&server.rest),
            server,
            gate,
            stopped: CancellationToken::new(),
            successor: Mutex::default(),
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

    pub async fn rotate_authority(&self, activation_in: Duration) -> Result<RotationStep> {
        let (mut successor, authorities) = (self.successor.lock().await, &self.cluster.authorities);
        let step = authorities.lock().next_step();
        match step {
            RotationStep::Append => authorities.lock().append(successor.insert(Authority::new(&self.name)?).pem()),
            RotationStep::Distribute => authorities.lock().distribute(Timestamp::now().checked_add(activation_in)?),
            RotationStep::Activate => {
                self.server.serve_under(successor.as_ref().context("no successor was appended")?).await?;
                authorities.lock().activate();
                self.gate.break_connections();
            }
            RotationStep::Retire => authorities.lock().retire(),
        }
        Ok(step)
    }

    pub fn stop(&self) {
        self.stopped.cancel();
        self.gate.set_open(false);
        self.server.stop();
    }
}
