//! Everything in a sandbox: the state that its servers, tasks and handles share.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::{Mutex, MutexGuard};

use crate::authenticator::grant_of;
use crate::aws::Cloud;
use crate::aws::wire::Lag;
use crate::interception::Interception;
use crate::kubernetes::{ApiServer, Etcd, Hooks};
use crate::records::Recorder;
use crate::workload::Workload;
use crate::{Call, Identity, KubernetesWrite, Options};

pub struct World {
    pub dir: PathBuf,
    pub options: Options,
    pub aws_endpoint: String,
    pub hooks: Hooks,
    pub journal: Mutex<Vec<Call>>,
    pub lag: Mutex<Lag>,
    pub management: Management,
    pub workloads: Vec<Arc<Workload>>,
    pub recorder: Recorder,
    pub interception: Interception,
    pub cloud: Arc<Mutex<Cloud>>,
    pub etcd: Etcd,
    pub runtime: tokio::runtime::Handle,
}

pub struct Management {
    pub server: ApiServer,
    pub operator_kubeconfig: PathBuf,
}

impl World {
    pub fn cloud(&self) -> MutexGuard<'_, Cloud> {
        self.cloud.lock()
    }

    pub fn workload(&self, name: &str) -> Result<&Arc<Workload>> {
        self.workloads
            .iter()
            .find(|workload| workload.name == name)
            .with_context(|| format!("no cluster is named {name}"))
    }

    /// Who a caller is to a cluster now. Templates are filled in for a session, or given the key that signed the token.
    pub fn identify(&self, workload: &Workload, caller_arn: &str, access_key_id: Option<&str>) -> Option<Identity> {
        let aws_auth = workload.aws_auth.mappings();
        grant_of(&self.cloud(), &workload.cluster, &aws_auth, caller_arn, access_key_id).map(|grant| grant.identity)
    }

    /// Runs on the sandbox's threads, so that its connections never depend on the caller's runtime.
    pub async fn run<T: Send + 'static>(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Result<T> {
        self.runtime.spawn(work).await.context("the sandbox has stopped")?
    }

    pub fn kubernetes_writes(&self) -> Result<Vec<KubernetesWrite>> {
        let mut writes = self.management.server.operator_writes(None)?;
        for workload in &self.workloads {
            writes.extend(workload.server.operator_writes(Some(&workload.name))?);
        }
        writes.sort_by_key(|write| write.time);
        Ok(writes)
    }

    pub fn stop(&self) {
        for workload in &self.workloads {
            workload.stop();
        }
        self.management.server.stop();
        self.etcd.stop();
    }
}
