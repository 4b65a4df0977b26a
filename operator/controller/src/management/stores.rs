//! The management cluster's resources, cached, and whom a change to each of them wakes.

use std::collections::BTreeSet;
use std::sync::Arc;

use drover_core::fleet::{Fleet, release_under_way};
use drover_core::precheck::AsDependent;
use drover_crds::condition::STALLED;
use drover_crds::{IdentityMapping, NodeGroup, WorkloadCluster};
use futures::FutureExt;
use kube::api::ObjectMeta;
use kube::{Client, ResourceExt};
use tokio::sync::Notify;

use super::cache::Cache;
use crate::supervisor::{Supervisor, Task};

#[derive(Default)]
pub struct Stores {
    pub clusters: Cache<WorkloadCluster>,
    pub groups: Cache<NodeGroup>,
    pub mappings: Cache<IdentityMapping>,
    /// A WorkloadCluster may have gone.
    pub cluster_gone: Notify,
}

impl Stores {
    /// The watches run until the returned tasks are dropped.
    pub fn follow(self: &Arc<Self>, client: &Client, supervisor: &Supervisor) -> [Task; 3] {
        [
            supervisor.spawn("the watch of WorkloadClusters", self.clone().follow_clusters(client.clone())),
            supervisor.spawn("the watch of NodeGroups", self.clone().follow_groups(client.clone())),
            supervisor.spawn("the watch of IdentityMappings", self.clone().follow_mappings(client.clone())),
        ]
    }

    async fn follow_clusters(self: Arc<Self>, client: Client) {
        let on_change = |old: Option<&WorkloadCluster>, new: Option<&WorkloadCluster>| {
            if let Some(cluster) = changed(old, new, |cluster| intent(&cluster.metadata)) {
                self.wake_dependents_of(&cluster.name_any());
                self.groups.wake_where(|group| group.spec.follows_releases());
                if self.cluster(&cluster.name_any()).is_none() {
                    self.cluster_gone.notify_one();
                }
            }
        };
        self.clusters.follow(client, on_change).await;
    }

    async fn follow_groups(self: Arc<Self>, client: Client) {
        let request = |group: &NodeGroup| {
            let status = group.status.as_ref();
            let is_stalled = status.is_some_and(|status| status.progress.condition(STALLED).is_some());
            (intent(&group.metadata), status.and_then(|status| status.claims.clone()), is_stalled)
        };
        let on_change = |old: Option<&NodeGroup>, new: Option<&NodeGroup>| {
            if let Some(group) = changed(old, new, request) {
                self.wake_cluster(&group.spec.cluster);
            }
            if let Some(group) = changed(old, new, record_of_releases) {
                self.wake_followers_of(group);
            }
        };
        self.groups.follow(client, on_change).await;
    }

    async fn follow_mappings(self: Arc<Self>, client: Client) {
        let on_change = |old: Option<&IdentityMapping>, new: Option<&IdentityMapping>| {
            if let Some(mapping) = changed(old, new, |mapping| intent(&mapping.metadata)) {
                self.wake_cluster(&mapping.spec.cluster);
            }
        };
        self.mappings.follow(client, on_change).await;
    }

    pub async fn loaded(&self) {
        tokio::join!(self.clusters.loaded(), self.groups.loaded(), self.mappings.loaded());
    }

    pub fn is_loaded(&self) -> bool {
        self.loaded().now_or_never().is_some()
    }

    pub fn cluster(&self, name: &str) -> Option<Arc<WorkloadCluster>> {
        self.clusters.get("", name)
    }

    pub fn fleet_of(&self, group: &NodeGroup) -> Fleet {
        let fleet = Fleet { clusters: self.clusters.all(), groups: Vec::new() };
        let followed = fleet.cluster(&group.spec.cluster).map_or(&[][..], WorkloadCluster::followed);
        let clusters: BTreeSet<_> = followed.iter().chain([&group.spec.cluster]).collect();
        let groups = clusters.into_iter().flat_map(|cluster| self.groups.of_cluster(cluster));
        Fleet { groups: groups.filter(|other| fleet.bears_on(other, group)).collect(), ..fleet }
    }

    /// The groups that may be waiting for what this one makes of a release.
    fn wake_followers_of(&self, leader: &NodeGroup) {
        let clusters = self.clusters.matching(|cluster| cluster.followed().contains(&leader.spec.cluster));
        let clusters: Vec<_> = clusters.iter().map(|it| it.name_any()).chain([leader.spec.cluster.clone()]).collect();
        self.groups.wake_where(|group| {
            let is_waiting =
                group.spec.follows_releases() || group.status.as_ref().is_some_and(|it| it.due_roll.is_some());
            is_waiting && clusters.contains(&group.spec.cluster)
        });
    }

    pub fn wake_cluster(&self, name: &str) {
        self.clusters.wake("", name);
    }

    pub fn wake_dependents_of(&self, cluster: &str) {
        self.groups.wake_where(|group| group.spec.cluster == cluster);
        self.mappings.wake_where(|mapping| mapping.spec.cluster == cluster);
    }

    /// The resources that hold up a cluster's deletion, as `namespace/name`.
    pub fn dependents_of(&self, cluster: &WorkloadCluster) -> Vec<String> {
        let (groups, mappings) = (self.groups.all(), self.mappings.all());
        let dependents =
            groups.iter().map(|group| group.dependent()).chain(mappings.iter().map(|mapping| mapping.dependent()));
        let mut names: Vec<_> = dependents
            .filter(|dependent| dependent.depends_on(cluster))
            .map(|dependent| format!("{}/{}", dependent.namespace(), dependent.name()))
            .collect();
        names.sort();
        names
    }
}

/// The part of an object's metadata that others' reconcilers act on. A write to its status is not in it.
fn intent(metadata: &ObjectMeta) -> ObjectMeta {
    ObjectMeta { resource_version: None, ..metadata.clone() }
}

/// What other groups go by when they consider a release.
fn record_of_releases(group: &NodeGroup) -> impl PartialEq + use<> {
    let releases = group.status.as_ref().map(|status| (status.releases.served.clone(), status.releases.failed.clone()));
    (releases, release_under_way(group).map(String::from))
}

/// The object, if it has come, gone or changed in what `view` shows.
fn changed<'a, K, V: PartialEq>(old: Option<&'a K>, new: Option<&'a K>, view: impl Fn(&K) -> V) -> Option<&'a K> {
    if old.map(&view) == new.map(&view) { None } else { new.or(old) }
}
