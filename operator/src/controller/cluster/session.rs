//! A live connection to one workload cluster: its client, its lease and its watches.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use drover_core::cluster::Cluster;
use drover_core::group::NodeHealth;
use drover_core::report::Report;
use drover_crds::Reason;
use k8s_openapi::api::core::v1::{ConfigMap, Node};
use kube::api::ListParams;
use kube::runtime::watcher::Event;
use kube::{Api, Client};
use parking_lot::Mutex;

use super::connection::Reached;
use super::signals::{Signals, Waker};
use crate::aws::poller::Poller;
use crate::aws::survey::Surveyor;
use crate::aws::{Account, Described};
use crate::backoff::Backoff;
use crate::controller::context::Context;
use crate::controller::fault::Fault;
use crate::fence::Fence;
use crate::kubernetes::lease::{Lease, Standing};
use crate::kubernetes::{self, status_code};
use crate::supervisor::Task;
use crate::workload::nodes::NodeCache;
use crate::workload::{self, config_maps};

/// A workload cluster's lease must outlast a change of leader, or another installation could slip in.
const LEASE_FACTOR: u32 = 4;

/// A cluster's place in AWS, which outlives the cluster.
pub struct Site {
    /// The cluster's name in EKS.
    pub name: String,
    pub poller: Arc<Poller>,
    pub surveyor: Surveyor,
    /// Before this, someone else may have been making this cluster's stacks.
    pub ours_since: Mutex<Instant>,
}

impl Site {
    pub fn new(poller: Arc<Poller>, name: String) -> Self {
        let surveyor = Surveyor::new(poller.account.clone(), name.clone());
        Self { name, poller, surveyor, ours_since: Mutex::new(Instant::now()) }
    }

    pub fn account(&self) -> &Arc<Account> {
        &self.poller.account
    }
}

pub struct Session {
    shared: Arc<Shared>,
    lease: Arc<tokio::sync::Mutex<Lease>>,
    /// They stop when the session is dropped.
    tasks: Mutex<Vec<Task>>,
}

/// What the session's tasks and its users both see.
pub struct Shared {
    pub site: Arc<Site>,
    pub cluster: Arc<Cluster>,
    /// Writable only while this replica leads and this installation holds the cluster's lease.
    pub client: Client,
    pub nodes: NodeCache,
    pub holding: Fence,
    pub waker: Waker,
    pub signals: Signals,
    standing: Mutex<Option<Result<Standing, Report>>>,
    node_watch_error: Mutex<Option<Report>>,
    is_outdated: AtomicBool,
}

impl std::ops::Deref for Session {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.shared
    }
}

impl Session {
    pub fn start(context: &Context, resource: String, site: Arc<Site>, cluster: Cluster) -> Result<Arc<Self>, Report> {
        let client = workload::connect(&cluster, site.account().clone()).map_err(|error| {
            Report::waiting(
                Reason::ClusterUnreachable,
                format!("EKS gives an unusable endpoint or certificate: {error}"),
            )
        })?;
        let client = kubernetes::fenced(client, context.leading.clone());
        let (holding, duration) = (Fence::default(), context.settings.lease_duration * LEASE_FACTOR);
        let leases = Api::default_namespaced(client.clone());
        let lease = Lease::new(leases, workload::LEASE, context.installation.clone(), duration, holding.clone());
        let lease = Arc::new(tokio::sync::Mutex::new(lease));
        let waker = Waker { stores: context.stores.clone(), resource, supervisor: context.supervisor.clone() };
        let shared = Arc::new(Shared {
            site,
            cluster: Arc::new(cluster),
            client: kubernetes::fenced(client, holding.clone()),
            nodes: NodeCache::default(),
            holding,
            signals: Signals::new(waker.clone()),
            waker,
            standing: Mutex::default(),
            node_watch_error: Mutex::default(),
            is_outdated: AtomicBool::new(false),
        });

        let (supervisor, name) = (&context.supervisor, |task| format!("the {task} of cluster {}", shared.site.name));
        let mut tasks = vec![
            supervisor.spawn(name("renewal of the Lease"), shared.clone().hold(lease.clone())),
            supervisor.spawn(name("watch of Nodes"), shared.clone().watch_nodes()),
            supervisor.spawn_finite(name("polling"), shared.clone().watch_eks(context.settings.sweep_interval)),
        ];
        for map in config_maps::ALL {
            tasks.push(supervisor.spawn(name("watch of a ConfigMap"), shared.clone().watch_config_map(map)));
        }
        Ok(Arc::new(Self { shared, lease, tasks: Mutex::new(tasks) }))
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
    pub fn fault(&self, error: &kube::Error) -> Fault {
        if status_code(error) == Some(409) { Fault::Stale } else { self.diagnose(error).into() }
    }

    /// Whether EKS has since described the cluster differently.
    pub fn is_outdated(&self) -> bool {
        self.is_outdated.load(Ordering::Relaxed)
    }

    /// `None` while the lease is certainly held.
    pub(super) fn check_lease(&self) -> Result<Option<Reached>, Fault> {
        match self.standing.lock().clone() {
            _ if self.holding.check().is_ok() => Ok(None),
            Some(Err(report)) => Err(report.into()),
            Some(Ok(Standing::HeldBy(holder))) => Ok(Some(Reached::Refused(Report::stalled(
                Reason::HeldByAnotherInstallation,
                format!(
                    "another installation of Drover, {holder}, holds Lease {}/{} in the cluster; this one takes over \
                     when that one stops or its WorkloadCluster is deleted",
                    workload::NAMESPACE,
                    workload::LEASE
                ),
            )))),
            None | Some(Ok(Standing::Held { .. })) => Ok(Some(Reached::NotYet)),
        }
    }

    pub fn has_loaded_nodes(&self) -> Result<bool, Fault> {
        match self.node_watch_error.lock().clone() {
            Some(report) if !self.nodes.is_loaded() => Err(report.into()),
            _ => Ok(self.nodes.is_loaded()),
        }
    }

    pub fn wake(&self) {
        self.waker.wake();
    }

    pub fn diagnose(&self, error: &kube::Error) -> Report {
        workload::diagnose(error, &self.cluster, &self.site.account().caller_arn)
    }

    async fn hold(self: Arc<Self>, lease: Arc<tokio::sync::Mutex<Lease>>) {
        let period = lease.lock().await.renewal_period();
        let mut backoff = Backoff::up_to(period);
        loop {
            let was_in_doubt = self.holding.check().is_err();
            if was_in_doubt {
                *self.site.ours_since.lock() = Instant::now();
            }
            let standing = lease.lock().await.try_hold().await.map_err(|error| self.diagnose(&error));
            let is_held = matches!(standing, Ok(Standing::Held { .. }));
            if self.standing.lock().replace(standing.clone()) != Some(standing) || (was_in_doubt && is_held) {
                self.wake();
            }
            if is_held {
                backoff.reset();
            }
            tokio::time::sleep(if is_held { period } else { backoff.next_wait() }).await;
        }
    }

    async fn watch_config_map(self: Arc<Self>, name: &'static str) {
        let api = Api::<ConfigMap>::default_namespaced(self.client.clone());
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
        kubernetes::watch(Api::<Node>::all(self.client.clone()), ListParams::default(), |event| match event {
            Ok(event) => {
                let is_loaded = matches!(event, Event::InitDone);
                let changed = self.nodes.absorb(event);
                for node in &changed {
                    node.group().inspect(|(namespace, name)| self.waker.stores.groups.wake_in(namespace, name));
                }
                // Nothing else tells at once that a node role's access entry has gone.
                let is_lost =
                    matches!(&changed[..], [was, is] if was.health != is.health && is.health == NodeHealth::Lost);
                if is_lost && self.cluster.has_access_entries() {
                    self.signals.lose_node();
                }
                if is_loaded {
                    self.wake();
                }
            }
            Err(error) => {
                tracing::warn!(
                    cluster = self.waker.resource,
                    error = kubernetes::describe(&error),
                    "cannot watch Nodes"
                );
                if self.node_watch_error.lock().replace(self.diagnose(&error)).is_none() {
                    self.wake();
                }
            }
        })
        .await;
    }

    /// Notices an upgrade, a new certificate or another authentication mode.
    async fn watch_eks(self: Arc<Self>, interval: Duration) {
        let unchanged = Described::Active(Box::new((*self.cluster).clone()));
        while !self.is_outdated() {
            tokio::time::sleep(interval).await;
            let described = self.site.account().cluster(&self.site.name).await;
            self.is_outdated.store(described.is_ok_and(|described| described != unchanged), Ordering::Relaxed);
        }
        self.wake();
    }
}
