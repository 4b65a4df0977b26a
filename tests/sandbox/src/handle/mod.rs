//! The handles through which a test starts, steers and inspects a sandbox.

mod assets;
mod aws;
mod cluster;
mod eks;
mod eksctl;
mod info;
mod model;
mod nodes;
mod reserved_ids;
mod terraform;

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use tempfile::TempDir;

pub use self::aws::Aws;
pub use self::cluster::ClusterHandle;
pub use self::eks::{Eks, Subnets};
pub use self::info::{InstanceInfo, NodeGroupInfo, ScalingGroupInfo, StackInfo};
pub use self::model::Model;
use crate::wait::wait_until;
use crate::world::World;
use crate::{
    AnyFault, CLUSTER, Call, Credentials, FaultHandle, KubernetesWrite, Options, REGION, Violation, promises, startup,
    webhooks, witness,
};

/// A running sandbox. Dropping it ends all its processes, and so does the death of this one.
pub struct Sandbox {
    world: Arc<World>,
    aws: Aws,
    creator: Credentials,
    _runtime: OwnRuntime,
    _temporary: Option<TempDir>,
}

impl Sandbox {
    /// Starts everything, and returns once all API servers answer. `env` is the last file written to the folder.
    pub async fn start(options: Options) -> Result<Self> {
        // Another part of this process may have installed a provider already, which serves as well.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let (dir, temporary) = if let Some(dir) = &options.dir {
            (std::path::absolute(dir)?, None)
        } else {
            let temporary = TempDir::with_prefix("drover-sandbox-")?;
            (temporary.path().to_owned(), Some(temporary))
        };
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;
        let starting = runtime.spawn(startup::start(dir, options));
        let runtime = OwnRuntime(Some(runtime));
        let world = starting.await??;
        let creator = world.workload(CLUSTER)?.scope.creator();
        let creator = world.cloud().iam.issue(&creator, "drover", true, None)?;
        let aws = Aws { cloud: world.cloud.clone() };
        let sandbox = Self { world, aws, creator, _runtime: runtime, _temporary: temporary };
        if sandbox.world.options.terraform {
            sandbox.dev().shape_as_terraform().await?;
        }
        sandbox.write_admin_env()?;
        sandbox.write_env("env", &sandbox.creator)?;
        Ok(sandbox)
    }

    /// The folder with `env`, the kubeconfigs, and the programs' logs under `logs/`.
    pub fn dir(&self) -> &Path {
        &self.world.dir
    }

    /// The operator's environment: the management cluster as the user `drover`, and AWS as the creator of `dev`.
    pub fn env(&self) -> Vec<(String, String)> {
        self.env_with(&self.creator)
    }

    /// [`env`](Self::env) with other AWS credentials, from [`credentials_for`](Aws::credentials_for).
    pub fn env_with(&self, credentials: &Credentials) -> Vec<(String, String)> {
        let kubeconfig = self.world.management.operator_kubeconfig.to_string_lossy();
        [
            ("KUBECONFIG", &*kubeconfig),
            ("AWS_ENDPOINT_URL", &self.world.aws_endpoint),
            ("AWS_REGION", REGION),
            ("AWS_DEFAULT_REGION", REGION),
            ("AWS_EC2_METADATA_DISABLED", "true"),
            ("AWS_ACCESS_KEY_ID", &credentials.access_key_id),
            ("AWS_SECRET_ACCESS_KEY", &credentials.secret_access_key),
            // Set even when empty, so that a real session in the caller's shell cannot leak in.
            ("AWS_SESSION_TOKEN", credentials.session_token.as_deref().unwrap_or_default()),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .into()
    }

    /// An administrator of the management cluster, whose writes are not the operator's.
    pub fn management(&self) -> kube::Client {
        self.world.management.server.admin.clone()
    }

    /// The kubeconfig of [`management`](Self::management), for kubectl and Helm.
    pub fn management_kubeconfig(&self) -> &Path {
        &self.world.management.server.admin_kubeconfig
    }

    /// The EKS cluster of this name. Panics if the options named none.
    pub fn cluster(&self, name: &str) -> ClusterHandle {
        let workload = self.world.workload(name).expect("a cluster that the sandbox was started with");
        let eks = Eks { aws: self.aws.clone(), cluster: workload.cluster.clone() };
        ClusterHandle { world: self.world.clone(), workload: workload.clone(), eks }
    }

    /// Every EKS cluster.
    pub fn clusters(&self) -> Vec<ClusterHandle> {
        self.world.workloads.iter().map(|workload| self.cluster(&workload.name)).collect()
    }

    /// The EKS cluster `dev`.
    pub fn dev(&self) -> ClusterHandle {
        self.cluster(CLUSTER)
    }

    /// Injects a [`Fault`](crate::Fault) or a [`StackFault`](crate::StackFault).
    pub fn inject(&self, fault: impl Into<AnyFault>) -> FaultHandle {
        self.world.cloud().faults.inject(fault.into())
    }

    /// From now on each of the operator's writes, but for leases and events, waits for the receiver's word: in
    /// Kubernetes for up to 30 seconds. Once the receiver is dropped, they pass.
    pub async fn intercept_writes(&self) -> Result<tokio::sync::mpsc::UnboundedReceiver<crate::PendingWrite>> {
        self.world.run(webhooks::intercept_writes(self.world.clone())).await
    }

    /// Waits until no lagging read can miss a change that has been made so far.
    pub async fn reads_caught_up(&self) -> Result<()> {
        let now = Instant::now();
        wait_until("reads to catch up", || async { Ok(!self.world.lag.lock().may_predate(now)) }).await
    }

    /// Every call that AWS has authenticated and decoded, in order of arrival, except intercepted writes that the test
    /// has not allowed. The handles' actions are not calls.
    pub fn calls(&self) -> Vec<Call> {
        self.world.journal.lock().clone()
    }

    /// The operator's writes to all API servers, refused ones too, in order of arrival. kubectl and Helm are never
    /// taken for the operator, whatever kubeconfig they use.
    pub fn kubernetes_writes(&self) -> Result<Vec<KubernetesWrite>> {
        self.world.kubernetes_writes()
    }

    /// The promises that the operator has broken so far.
    pub async fn violations(&self) -> Result<Vec<Violation>> {
        let world = self.world.clone();
        self.world.run(async move { Ok(promises::check(&witness::gather(&world).await?)) }).await
    }

    /// Writes [`env_with`](Self::env_with) into the folder, for a shell to source.
    pub fn write_env(&self, file: &str, credentials: &Credentials) -> Result<()> {
        self.write_exports(file, &self.env_with(credentials))
    }

    /// The environment of a person who administers every cluster of `dev`'s account, and is not judged as the operator.
    fn write_admin_env(&self) -> Result<()> {
        let mut variables = self.env_with(&self.credentials_of_person(&self.dev().creator_arn())?);
        variables.retain(|(name, _)| name != "KUBECONFIG");
        variables.push(("KUBECONFIG".into(), self.management_kubeconfig().to_string_lossy().into()));
        self.write_exports("admin-env", &variables)
    }

    fn write_exports(&self, file: &str, variables: &[(String, String)]) -> Result<()> {
        let export = |(name, value): &(String, String)| format!("export {name}='{}'\n", value.replace('\'', r"'\''"));
        // Scripts wait for this file, so it must never be seen half written.
        let partial = self.dir().join("env.partial");
        std::fs::write(&partial, variables.iter().map(export).collect::<String>())?;
        std::fs::rename(partial, self.dir().join(file)).context("writing env")
    }
}

impl Deref for Sandbox {
    type Target = Aws;

    fn deref(&self) -> &Aws {
        &self.aws
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.world.stop();
    }
}

/// The sandbox has threads of its own, so that it keeps serving a test that blocks on a child process.
struct OwnRuntime(Option<tokio::runtime::Runtime>);

impl Drop for OwnRuntime {
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
