//! A live connection to one workload cluster: its client, its Lease and its watches.

use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use drover_core::cluster::Cluster;
use drover_core::group::NodeHealth;
use drover_core::report::Report;
use drover_crds::Reason;
use k8s_openapi::api::core::v1::{ConfigMap, Node};
use kube::Api;
use kube::api::ListParams;
use kube::runtime::watcher::Event;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::client::ClusterClient;
use super::eks_cluster::EksCluster;
use super::signals::{Signals, Waker};
use crate::aws::ClusterState;
use crate::backoff::Backoff;
use crate::kubernetes;
use crate::kubernetes::lease::{Lease, LeaseState};
use crate::lease_guard::LeaseGuard;
use crate::settings::Settings;
use crate::supervisor::Task;
use crate::workload::nodes::NodeCache;
use crate::workload::{self, config_maps};

/// A workload cluster's Lease must outlast a change of leader, or another installation could slip in.
const LEASE_FACTOR: u32 = 4;

/// This installation, as the holder of workload clusters' Leases.
pub struct Holder {
    pub name: String,
    /// Open while this replica leads.
    pub leading: LeaseGuard,
}

pub enum LeaseStatus {
    Held,
    /// It is being taken or renewed, and the reconciler is woken when that has ended.
    Pending,
    HeldByAnother(Report),
}

pub struct ClusterConnection {
    shared: Arc<Shared>,
    lease: Arc<tokio::sync::Mutex<Lease>>,
    /// They stop when the connection is dropped.
    tasks: Mutex<Vec<Task>>,
}

/// What the connection's tasks and its users both see.
pub struct Shared {
    pub eks: Arc<EksCluster>,
    /// Writable only while this replica leads and this installation holds the cluster's Lease.
    pub api: ClusterClient,
    pub nodes: NodeCache,
    pub holding: LeaseGuard,
    pub waker: Waker,
    pub signals: Arc<Signals>,
    lease_state: Mutex<Option<Result<LeaseState, Report>>>,
    node_watch_error: Mutex<Option<Report>>,
    is_outdated: AtomicBool,
}

impl Deref for ClusterConnection {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

impl ClusterConnection {
    pub async fn start(
        eks: Arc<EksCluster>,
        cluster: Cluster,
        holder: &Holder,
        waker: Waker,
        settings: &Settings,
    ) -> Result<Self, Report> {
        let client = eks.account().sign_in(&cluster).await.map_err(|error| {
            let message = format!("EKS gives an unusable endpoint or certificate: {error}");
            Report::waiting(Reason::ClusterUnreachable, message)
        })?;
        let client = kubernetes::guarded(client, holder.leading.clone());
        let (holding, duration) = (LeaseGuard::default(), settings.lease_duration * LEASE_FACTOR);
        let leases = Api::namespaced(client.clone(), workload::NAMESPACE);
        let lease = Lease::new(leases, workload::LEASE, holder.name.clone(), duration, holding.clone(), settings.clock);
        let lease = Arc::new(tokio::sync::Mutex::new(lease));
        let client = kubernetes::guarded(client, holding.clone());
        let mut api = ClusterClient::new(eks.account().clone(), cluster, client, workload::diagnose);
        let signals = api.signals.insert(Arc::new(Signals::new(waker.clone(), settings.clock))).clone();
        let shared = Arc::new(Shared {
            api,
            eks,
            nodes: NodeCache::default(),
            holding,
            signals,
            waker,
            lease_state: Mutex::default(),
            node_watch_error: Mutex::default(),
            is_outdated: AtomicBool::new(false),
        });

        let (supervisor, name) =
            (&shared.waker.supervisor, |task| format!("the {task} of cluster {}", shared.eks.name));
        let mut tasks = vec![
            supervisor.spawn(name("renewal of the Lease"), shared.clone().hold(lease.clone())),
            supervisor.spawn(name("watch of Nodes"), shared.clone().watch_nodes()),
            supervisor.spawn_finite(name("polling"), shared.clone().watch_eks(settings.resync_interval)),
        ];
        for map in config_maps::ALL {
            tasks.push(supervisor.spawn(name("watch of a ConfigMap"), shared.clone().watch_config_map(map)));
        }
        Ok(Self { shared, lease, tasks: Mutex::new(tasks) })
    }

    /// Lets another installation take the cluster at once.
    pub async fn close(&self) {
        self.tasks.lock().clear();
        if let Err(error) = self.lease.lock().await.release().await {
            tracing::warn!(error = kubernetes::describe(&error), "cannot release the cluster's Lease; it will lapse");
        }
    }
}

impl Shared {
    /// Whether EKS has since described the cluster differently.
    pub fn is_outdated(&self) -> bool {
        self.is_outdated.load(Ordering::Relaxed)
    }

    pub fn lease_status(&self) -> Result<LeaseStatus, Report> {
        match self.lease_state.lock().clone().transpose() {
            _ if self.holding.check().is_ok() => Ok(LeaseStatus::Held),
            Err(report) => Err(report),
            Ok(Some(LeaseState::HeldBy(holder))) => Ok(LeaseStatus::HeldByAnother(Report::stalled(
                Reason::HeldByAnotherInstallation,
                format!(
                    "another installation of Drover, {holder}, holds Lease {}/{} in the cluster; this one takes over \
                     when that one stops or its WorkloadCluster is deleted",
                    workload::NAMESPACE,
                    workload::LEASE
                ),
            ))),
            Ok(None | Some(LeaseState::Held { .. })) => Ok(LeaseStatus::Pending),
        }
    }

    pub fn has_loaded_nodes(&self) -> Result<bool, Report> {
        match self.node_watch_error.lock().clone() {
            Some(report) if !self.nodes.is_loaded() => Err(report),
            _ => Ok(self.nodes.is_loaded()),
        }
    }

    async fn hold(self: Arc<Self>, lease: Arc<tokio::sync::Mutex<Lease>>) {
        let period = lease.lock().await.renewal_period();
        let mut backoff = Backoff::default();
        loop {
            let was_in_doubt = self.holding.check().is_err();
            if was_in_doubt {
                *self.eks.ours_since.lock() = Instant::now();
            }
            let state = lease.lock().await.try_hold().await.map_err(|error| self.api.diagnose(&error));
            let is_held = matches!(state, Ok(LeaseState::Held { .. }));
            if self.lease_state.lock().replace(state.clone()) != Some(state) || (was_in_doubt && is_held) {
                self.waker.wake();
            }
            if is_held {
                backoff.reset();
            }
            tokio::time::sleep(if is_held { period } else { backoff.next_wait(period) }).await;
        }
    }

    async fn watch_config_map(self: Arc<Self>, name: &'static str) {
        let api = Api::<ConfigMap>::namespaced(self.api.client.clone(), workload::NAMESPACE);
        let only_this = ListParams::default().fields(&format!("metadata.name={name}"));
        kubernetes::watch(api, only_this, |event| match event.inspect(|event| self.signals.absence.note(event)) {
            Ok(Event::Init | Event::InitApply(_)) => {}
            Ok(Event::Apply(map)) => self.signals.saw_version(map.metadata.resource_version.unwrap_or_default()),
            // While the watch is down, each of its retries stands in for an event.
            Ok(_) | Err(_) => self.signals.disturb(),
        })
        .await;
    }

    async fn watch_nodes(self: Arc<Self>) {
        let api = Api::<Node>::all(self.api.client.clone());
        kubernetes::watch(api, ListParams::default(), |event| match event {
            Ok(event) => self.absorb_node(event),
            Err(error) => {
                let (cluster, cause) = (&self.waker.resource, kubernetes::describe(&error));
                tracing::warn!(cluster, error = cause, "cannot watch Nodes");
                if self.node_watch_error.lock().replace(self.api.diagnose(&error)).is_none() {
                    self.waker.wake();
                }
            }
        })
        .await;
    }

    fn absorb_node(&self, event: Event<Node>) {
        let is_loaded = matches!(event, Event::InitDone);
        let changed = self.nodes.absorb(event);
        for (namespace, name) in changed.iter().filter_map(|node| node.group()) {
            self.waker.stores.groups.wake(namespace, name);
        }
        // Nothing else tells at once that a node role's access entry has gone.
        let is_lost = matches!(&changed[..], [was, is] if was.health != is.health && is.health == NodeHealth::Lost);
        if is_lost && self.api.cluster.has_access_entries() {
            self.signals.lose_node();
        }
        if is_loaded {
            self.waker.wake();
        }
    }

    /// Notices an upgrade, a new certificate or another authentication mode.
    async fn watch_eks(self: Arc<Self>, interval: Duration) {
        let unchanged = ClusterState::Active(Box::new((*self.api.cluster).clone()));
        while !self.is_outdated() {
            tokio::time::sleep(interval).await;
            let described = self.api.account.cluster(&self.eks.name).await;
            self.is_outdated.store(described.is_ok_and(|described| described != unchanged), Ordering::Relaxed);
        }
        self.waker.wake();
    }
}
