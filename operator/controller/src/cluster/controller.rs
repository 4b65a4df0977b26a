use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use drover_core::access::Plan;
use drover_core::report::{Report, stored};
use drover_core::text::some_of;
use drover_core::unreadable;
use drover_crds::condition::AWS_AUTH_INTACT;
use drover_crds::{Reason, WorkloadCluster, WorkloadClusterStatus};
use futures::future::join_all;
use kube::ResourceExt;
use parking_lot::Mutex;

use super::dialer::Dialer;
use super::worker::{Progress, Worker};
use crate::connection::{ConnectionState, ConnectionStates};
use crate::error::ReconcileError;
use crate::management::{Kind, Management, Outcome, Reconciler, Subject};
use crate::settings::Settings;

/// In case a watch has died without saying so.
const RESYNC: Duration = Duration::from_mins(1);

pub struct ClusterController {
    management: Arc<Management>,
    states: Arc<ConnectionStates>,
    settings: Arc<Settings>,
    dialer: Dialer,
    /// By WorkloadCluster name. Each is locked for a whole reconcile, and for its release.
    workers: Mutex<BTreeMap<String, Arc<tokio::sync::Mutex<Worker>>>>,
}

impl Reconciler for ClusterController {
    type Kind = WorkloadCluster;

    /// A change to aws-auth is repaired at once, whatever failed before.
    const HOLDS_OFF_AFTER_FAILURE: bool = false;

    async fn reconcile(&self, resource: Arc<WorkloadCluster>) -> Outcome {
        let (name, stores) = (resource.name_any(), &self.management.stores);
        let mut subject = Subject::new(&self.management, resource.clone());
        let slot = self.worker(&name);
        let mut worker = slot.lock().await;
        if stores.cluster(&name).is_none() {
            stores.cluster_gone.notify_one();
            return Ok(None);
        }
        let is_deleted = resource.metadata.deletion_timestamp.is_some();
        if is_deleted && stores.dependents_of(&resource).is_empty() {
            self.disconnect(&name, &mut worker).await;
            return subject.set_finalizer(false).await.map(|()| None);
        }
        if let Err(report) = unreadable::check("WorkloadCluster", &resource.metadata) {
            self.states.publish(&name, ConnectionState::Down(report.clone()), stores);
            return subject.report(&report).await.map(|()| None);
        }
        if !is_deleted {
            subject.set_finalizer(true).await?;
        }
        self.maintain(&mut subject, &mut worker).await
    }
}

impl ClusterController {
    pub fn new(
        management: Arc<Management>,
        states: Arc<ConnectionStates>,
        settings: Arc<Settings>,
        dialer: Dialer,
    ) -> Self {
        Self { management, states, settings, dialer, workers: Mutex::default() }
    }

    /// Lets go of each cluster whose resource has gone, also if its finalizer was removed by force.
    pub async fn release_missing(self: Arc<Self>) {
        let stores = &self.management.stores;
        loop {
            stores.cluster_gone.notified().await;
            let missing: Vec<_> =
                self.workers.lock().keys().filter(|name| stores.cluster(name).is_none()).cloned().collect();
            join_all(missing.iter().map(|name| self.release(name))).await;
            // One that was refused as a duplicate may now take over.
            stores.clusters.wake_where(|_| true);
        }
    }

    async fn release(&self, name: &str) {
        let slot = self.worker(name);
        let mut worker = slot.lock().await;
        // It may have been applied again meanwhile.
        if self.management.stores.cluster(name).is_none() {
            self.disconnect(name, &mut worker).await;
            self.dialer.disown(name);
            // Besides the map's and this one, a reference is that of a reconcile that waits for the lock.
            self.workers.lock().retain(|other, slot| other != name || Arc::strong_count(slot) > 2);
        }
    }

    fn worker(&self, name: &str) -> Arc<tokio::sync::Mutex<Worker>> {
        self.workers.lock().entry(name.into()).or_default().clone()
    }

    async fn disconnect(&self, name: &str, worker: &mut Worker) {
        self.states.remove(name);
        std::mem::take(worker).close().await;
    }

    async fn maintain(&self, subject: &mut Subject<'_, WorkloadCluster>, worker: &mut Worker) -> Outcome {
        let progress =
            worker.sync(&self.dialer, &self.management, &self.settings, &subject.object, subject.is_nudged()).await;
        let mut status = subject.object.status();
        if let Some(cluster) = worker.cluster() {
            status.arn = Some(cluster.arn.clone());
            status.version = Some(cluster.version.clone());
            status.authentication_mode = Some(cluster.authentication_mode.clone());
        }
        let (state, report) = match &progress {
            Ok(Progress::Connecting) => return Ok(Some(RESYNC)),
            Err(error) if worker.tolerates(error, self.settings.grace) => return Err(error.clone()),
            Err(ReconcileError::Stale) => return Err(ReconcileError::Stale),
            Err(ReconcileError::Failed(report)) | Ok(Progress::HeldByAnother(report)) => {
                (ConnectionState::Down(report.clone()), report.clone())
            }
            Ok(Progress::Gone(eks, report)) => {
                (ConnectionState::Gone { eks: eks.clone(), report: report.clone() }, report.clone())
            }
            Ok(Progress::Synced(connection, plan)) => {
                self.describe_access(&mut status, plan, &subject.object);
                let connected =
                    Report::ready(Reason::Connected, format!("connected to {}", connection.api.cluster.arn));
                let state = ConnectionState::Up {
                    connection: connection.clone(),
                    claim_results: Arc::new(plan.claim_results.clone()),
                };
                (
                    state,
                    blocked_by(plan, &subject.object).or_else(|| connection.eks.poller.stall()).unwrap_or(connected),
                )
            }
        };
        // The ARN is stored first: only a recorded cluster can later be known to be gone.
        if status.arn.as_deref() != subject.object.recorded_arn() {
            subject.store(&WorkloadClusterStatus { arn: status.arn.clone(), ..subject.object.status() }).await?;
        }
        self.states.publish(&subject.object.name_any(), state, &self.management.stores);
        subject.report_with(status, &self.overriding_report(&subject.object).unwrap_or(report)).await?;
        progress.map(|_| Some(RESYNC))
    }

    fn describe_access(&self, status: &mut WorkloadClusterStatus, plan: &Plan, resource: &WorkloadCluster) {
        status.next_expiry = plan.ledger_after.next_expiry().map(stored);
        let progress = &mut status.progress;
        progress.findings.clone_from(&plan.findings);
        let is_ignored = status.authentication_mode.as_deref() == Some("API");
        let intact = if is_ignored { "the cluster ignores aws-auth" } else { "every section of aws-auth parses" };
        let report = plan.damage.clone().unwrap_or_else(|| Report::ready(Reason::AwsAuthParses, intact));
        let (generation, now) = (resource.metadata.generation.unwrap_or_default(), self.settings.clock.now());
        report.write_condition(AWS_AUTH_INTACT, plan.damage.is_none(), progress, generation, now);
    }

    /// What matters more to the resource's owner than how the connection is.
    fn overriding_report(&self, resource: &WorkloadCluster) -> Option<Report> {
        if resource.metadata.deletion_timestamp.is_some() {
            let dependents = some_of(self.management.stores.dependents_of(resource));
            let message = format!("deletion waits for {dependents} to be deleted or orphaned");
            return Some(Report::waiting(Reason::ClusterInUse, message));
        }
        let suspended =
            Report::suspended("nothing but repairs to access and expiries happens until spec.suspend is unset");
        resource.spec.suspend.then_some(suspended)
    }
}

/// After a restart, a stall on an access entry stands until that entry has been read again.
fn blocked_by(plan: &Plan, resource: &WorkloadCluster) -> Option<Report> {
    let report = plan.blocked_by.clone()?;
    let is_unread = report.reason == Reason::WaitingForAccess && !plan.looks.is_empty();
    let standing =
        Report::standing_stall(&resource.status().progress, resource.metadata.generation.unwrap_or_default());
    let of_entries = [Reason::AccessShadowed, Reason::PrincipalReplaced, Reason::RoleNotFound];
    Some(standing.filter(|stall| is_unread && of_entries.contains(&stall.reason)).unwrap_or(report))
}
