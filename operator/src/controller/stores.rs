//! The management cluster's resources, cached, and the queues that wake their reconcilers.

use std::sync::Arc;

use drover_core::gate::AsTenant;
use drover_crds::condition::STALLED;
use drover_crds::{IdentityMapping, NodeGroup, WorkloadCluster};
use futures::FutureExt;
use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use kube::api::{ListParams, ObjectMeta};
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::watcher::Event;
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::resource::Kind;
use crate::kubernetes::{self, describe};
use crate::supervisor::{Supervisor, Task};

#[derive(Clone)]
pub struct Stores {
    pub clusters: Watched<WorkloadCluster>,
    pub groups: Watched<NodeGroup>,
    pub mappings: Watched<IdentityMapping>,
    /// A WorkloadCluster may have gone.
    pub cluster_gone: Arc<Notify>,
}

/// One kind's cache, and the way to have one of its objects reconciled.
#[derive(Clone)]
pub struct Watched<K: Kind> {
    pub store: Store<K>,
    /// `None` on a standby, where nothing would empty the queue.
    queue: Arc<Mutex<Option<UnboundedSender<ObjectRef<K>>>>>,
}

impl<K: Kind> Watched<K> {
    fn new() -> (Self, Writer<K>) {
        let writer = Writer::default();
        (Self { store: writer.as_reader(), queue: Arc::default() }, writer)
    }

    /// Starts queueing, with every object that there is.
    pub fn open_queue(&self) -> UnboundedReceiver<ObjectRef<K>> {
        let (sender, receiver) = unbounded();
        *self.queue.lock() = Some(sender);
        self.wake_where(|_| true);
        receiver
    }

    pub fn wake(&self, object: ObjectRef<K>) {
        if let Some(queue) = &*self.queue.lock() {
            // It fails only during shutdown.
            _ = queue.unbounded_send(object);
        }
    }

    pub fn wake_in(&self, namespace: &str, name: &str) {
        self.wake(ObjectRef::new(name).within(namespace));
    }

    pub fn wake_where(&self, matches: impl Fn(&K) -> bool) {
        self.store.state_filter(matches).iter().for_each(|object| self.wake(ObjectRef::from_obj(&**object)));
    }

    /// Keeps the cache, and tells `changed` of each object as it was and as it is.
    async fn follow(self, client: Client, mut writer: Writer<K>, changed: impl Fn(Option<&K>, Option<&K>)) {
        kubernetes::watch(Api::<K>::all(client), ListParams::default(), |event| {
            let mut event = match event {
                Ok(event) => event,
                Err(error) => {
                    let hint = "are the CRDs installed, and may Drover list them?";
                    return tracing::warn!(kind = %K::kind(&()), error = describe(&error), hint, "cannot watch");
                }
            };
            if let Event::Apply(object) | Event::InitApply(object) = &mut event {
                trim(object);
            }
            let old = match &event {
                Event::Apply(object) | Event::Delete(object) => {
                    self.store.get(&ObjectRef::from_obj(object)).into_iter().collect()
                }
                Event::InitDone => self.store.state(),
                Event::Init | Event::InitApply(_) => Vec::new(),
            };
            writer.apply_watcher_event(&event);
            match &event {
                Event::Apply(new) => {
                    self.wake(ObjectRef::from_obj(new));
                    changed(old.first().map(AsRef::as_ref), Some(new));
                }
                Event::InitDone => {
                    self.wake_where(|_| true);
                    old.iter().chain(&self.store.state()).for_each(|object| changed(None, Some(object)));
                }
                _ => old.iter().for_each(|old| changed(Some(old), None)),
            }
        })
        .await;
    }
}

/// Leaves out what would only fill the cache.
pub fn trim<K: Kind>(object: &mut K) {
    object.annotations_mut().retain(|key, _| key.starts_with(drover_crds::keys::PREFIX));
    let metadata = object.meta_mut();
    (metadata.managed_fields, metadata.labels, metadata.owner_references) = (None, None, None);
}

impl Stores {
    /// The watches run until the returned tasks are dropped.
    pub fn start(client: &Client, supervisor: &Supervisor) -> (Self, Vec<Task>) {
        let ((clusters, cluster_writer), (groups, group_writer)) = (Watched::new(), Watched::new());
        let (mappings, mapping_writer) = Watched::new();
        let stores = Self { clusters, groups, mappings, cluster_gone: Arc::default() };

        let this = stores.clone();
        let clusters = stores.clusters.clone().follow(client.clone(), cluster_writer, move |old, new| {
            if let Some(cluster) = changed(old, new, |cluster| intent(&cluster.metadata)) {
                this.wake_tenants_of(&cluster.name_any());
                if this.cluster(&cluster.name_any()).is_none() {
                    this.cluster_gone.notify_one();
                }
            }
        });
        let this = stores.clone();
        let groups = stores.groups.clone().follow(client.clone(), group_writer, move |old, new| {
            let request = |group: &NodeGroup| {
                let status = group.status.as_ref();
                let is_stalled = status.is_some_and(|status| status.progress.condition(STALLED).is_some());
                (intent(&group.metadata), status.and_then(|status| status.claims.clone()), is_stalled)
            };
            changed(old, new, request).inspect(|group| this.wake_cluster(&group.spec.cluster));
        });
        let this = stores.clone();
        let mappings = stores.mappings.clone().follow(client.clone(), mapping_writer, move |old, new| {
            changed(old, new, |mapping| intent(&mapping.metadata))
                .inspect(|mapping| this.wake_cluster(&mapping.spec.cluster));
        });
        let watches = vec![
            supervisor.spawn("the watch of WorkloadClusters", clusters),
            supervisor.spawn("the watch of NodeGroups", groups),
            supervisor.spawn("the watch of IdentityMappings", mappings),
        ];
        (stores, watches)
    }

    pub async fn loaded(&self) {
        let loaded = tokio::try_join!(
            self.clusters.store.wait_until_ready(),
            self.groups.store.wait_until_ready(),
            self.mappings.store.wait_until_ready()
        );
        // A wait fails only if its watch has ended, and then the process is about to exit.
        if loaded.is_err() {
            std::future::pending::<()>().await;
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.loaded().now_or_never().is_some()
    }

    pub fn cluster(&self, name: &str) -> Option<Arc<WorkloadCluster>> {
        self.clusters.store.get(&ObjectRef::new(name))
    }

    pub fn wake_cluster(&self, name: &str) {
        self.clusters.wake(ObjectRef::new(name));
    }

    pub fn wake_tenants_of(&self, cluster: &str) {
        self.groups.wake_where(|group| group.spec.cluster == cluster);
        self.mappings.wake_where(|mapping| mapping.spec.cluster == cluster);
    }

    /// The resources that hold up a cluster's deletion, as `namespace/name`.
    pub fn dependents_of(&self, cluster: &WorkloadCluster) -> Vec<String> {
        let (groups, mappings) = (self.groups.store.state(), self.mappings.store.state());
        let tenants = groups.iter().map(|group| group.tenant()).chain(mappings.iter().map(|mapping| mapping.tenant()));
        let mut names: Vec<_> = tenants
            .filter(|tenant| tenant.depends_on(cluster))
            .map(|tenant| format!("{}/{}", tenant.namespace(), tenant.name()))
            .collect();
        names.sort();
        names
    }
}

/// The part of an object's metadata that others' reconcilers act on. A write to its status is not in it.
fn intent(metadata: &ObjectMeta) -> ObjectMeta {
    ObjectMeta { resource_version: None, ..metadata.clone() }
}

/// The object, if it has come, gone or changed in what `view` shows.
fn changed<'a, K, V: PartialEq>(old: Option<&'a K>, new: Option<&'a K>, view: impl Fn(&K) -> V) -> Option<&'a K> {
    new.or(old).filter(|_| old.map(&view) != new.map(&view))
}
