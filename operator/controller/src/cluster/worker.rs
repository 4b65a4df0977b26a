//! From a WorkloadCluster's spec to a working connection and an access pass, and back again when something changes.

use std::sync::Arc;
use std::time::Duration;

use drover_core::access::Plan;
use drover_core::cluster::{self, Cluster};
use drover_core::report::Report;
use drover_crds::{Reason, WorkloadCluster};
use kube::ResourceExt;
use tokio::time::Instant;

use super::dialer::Dialer;
use crate::access::{AccessPass, Scope};
use crate::aws::{ClusterState, Target};
use crate::connection::{ClusterConnection, EksCluster, LeaseStatus};
use crate::error::ReconcileError;
use crate::management::{Management, nudge};
use crate::settings::Settings;

/// How far a reconcile got.
pub enum Progress {
    Synced(Arc<ClusterConnection>, Box<Plan>),
    Gone(Arc<EksCluster>, Report),
    HeldByAnother(Report),
    /// The connection is starting, and wakes the reconciler when it has.
    Connecting,
}

/// What one WorkloadCluster's reconciles leave for the next.
#[derive(Default)]
pub struct Worker {
    /// The resource's UID and the credentials that everything below belongs to.
    identity: Option<(Option<String>, Target)>,
    eks: Option<Arc<EksCluster>>,
    connection: Option<Arc<ClusterConnection>>,
    access: AccessPass,
    /// The last request to reconcile that the access pass was told of.
    nudge: Option<String>,
    failing_since: Option<Instant>,
    has_been_up: bool,
}

impl Worker {
    pub fn cluster(&self) -> Option<&Cluster> {
        self.connection.as_ref().map(|connection| &*connection.api.cluster)
    }

    pub async fn sync(
        &mut self,
        dialer: &Dialer,
        management: &Arc<Management>,
        settings: &Settings,
        resource: &WorkloadCluster,
        is_nudged: bool,
    ) -> Result<Progress, ReconcileError> {
        let eks = self.locate(dialer, resource).await?;
        if is_nudged && self.nudge.as_ref() != nudge(resource) {
            self.nudge = nudge(resource).cloned();
            self.access.note_nudge(settings);
        }
        let connection = match self.connection.clone() {
            // While all is well EKS is not asked here, so that its throttling cannot delay a repair of aws-auth.
            Some(connection) if !is_nudged && !connection.is_outdated() && self.failing_since.is_none() => connection,
            known => match (eks.account().cluster(&eks.name).await, known) {
                (Ok(ClusterState::Active(cluster)), _) => self.connect(dialer, resource, eks, *cluster).await?,
                (Err(error), Some(connection)) if error.is_transient() => connection,
                (unusable, _) => {
                    (self.connection, self.has_been_up) = (None, false);
                    return explain_unusable(&unusable?, resource, eks);
                }
            },
        };
        let progress = self.sync_access(Scope { management, settings, resource, connection: &connection }).await;
        match &progress {
            Ok(progress) => {
                self.failing_since = None;
                self.has_been_up |= matches!(progress, Progress::Synced(..));
            }
            Err(ReconcileError::Failed(_)) => _ = self.failing_since.get_or_insert_with(Instant::now),
            Err(ReconcileError::Stale) => {}
        }
        progress
    }

    /// A blip on a working cluster is retried in silence, so that its resources do not all flap.
    pub fn tolerates(&self, error: &ReconcileError, grace: Duration) -> bool {
        self.has_been_up && error.is_transient() && self.failing_since.is_some_and(|since| since.elapsed() < grace)
    }

    pub async fn close(self) {
        if let Some(connection) = self.connection {
            connection.close().await;
        }
    }

    async fn locate(&mut self, dialer: &Dialer, resource: &WorkloadCluster) -> Result<Arc<EksCluster>, ReconcileError> {
        let target = Target { region: resource.spec.region.clone(), assume_role: resource.spec.assume_role.clone() };
        let identity = Some((resource.uid(), target.clone()));
        if self.identity != identity {
            *self = Self { identity, ..Self::default() };
        }
        let eks = match self.eks.clone() {
            Some(eks) => eks,
            None => Arc::new(dialer.locate(resource.eks_name(), &target).await?),
        };
        cluster::check_account(resource, eks.account().id())?;
        Ok(self.eks.insert(eks).clone())
    }

    /// Keeps the connection if the cluster is still as it was.
    async fn connect(
        &mut self,
        dialer: &Dialer,
        resource: &WorkloadCluster,
        eks: Arc<EksCluster>,
        cluster: Cluster,
    ) -> Result<Arc<ClusterConnection>, Report> {
        let connection = match self.connection.take() {
            Some(connection) if *connection.api.cluster == cluster && !connection.is_outdated() => connection,
            _ => Arc::new(dialer.connect(resource, eks, cluster).await?),
        };
        Ok(self.connection.insert(connection).clone())
    }

    async fn sync_access(&mut self, scope: Scope<'_>) -> Result<Progress, ReconcileError> {
        let connection = scope.connection;
        match connection.lease_status()? {
            LeaseStatus::Held => {}
            LeaseStatus::Pending => return Ok(Progress::Connecting),
            LeaseStatus::HeldByAnother(report) => return Ok(Progress::HeldByAnother(report)),
        }
        let plan = self.access.run(scope).await?;
        Ok(if connection.has_loaded_nodes()? {
            Progress::Synced(connection.clone(), Box::new(plan))
        } else {
            Progress::Connecting
        })
    }
}

fn explain_unusable(
    state: &ClusterState,
    resource: &WorkloadCluster,
    eks: Arc<EksCluster>,
) -> Result<Progress, ReconcileError> {
    let report = match state {
        ClusterState::Inactive { status } => {
            Report::waiting(Reason::ClusterNotActive, format!("waiting for the EKS cluster, which is {status}"))
        }
        _ => cluster::not_found(resource, eks.account().id()),
    };
    if report.reason == Reason::ClusterGone { Ok(Progress::Gone(eks, report)) } else { Err(report.into()) }
}
