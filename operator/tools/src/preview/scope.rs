//! The resources of one cluster, as they would be once the manifests are applied.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use drover_core::fleet::Fleet;
use drover_core::precheck::{self, AsDependent, CascadingDeletion, Precheck};
use drover_core::report::Report;
use drover_crds::validation::Kind;
use drover_crds::{IdentityMapping, NodeGroup, WorkloadCluster};
use jiff::Timestamp;
use kube::{Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Change, Edit, Preview, Verb};
use crate::document::{Located, Manifests};
use crate::eksctl::Resources;

#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// `None` if neither the manifests nor the management cluster have it.
    pub cluster: Option<Edit<WorkloadCluster>>,
    pub groups: Vec<Edit<NodeGroup>>,
    pub mappings: Vec<Edit<IdentityMapping>>,
}

impl Scope {
    /// One for each cluster that the manifests bear on. `live` is all that the management cluster has.
    pub fn all(manifests: &Manifests, live: Resources) -> Vec<Self> {
        let mut scopes = BTreeMap::<String, Self>::new();
        for edit in edits(Kind::WorkloadCluster, &manifests.clusters, live.clusters) {
            let name = edit.change.name.clone();
            scopes.entry(name).or_default().cluster = Some(edit);
        }
        for edit in edits(Kind::NodeGroup, &manifests.groups, live.groups) {
            scopes.entry(edit.resource.spec.cluster.clone()).or_default().groups.push(edit);
        }
        for edit in edits(Kind::IdentityMapping, &manifests.mappings, live.mappings) {
            scopes.entry(edit.resource.spec.cluster.clone()).or_default().mappings.push(edit);
        }
        let mut scopes: Vec<_> = scopes.into_values().filter(|scope| scope.changes().next().is_some()).collect();
        scopes.iter_mut().for_each(Self::widen);
        scopes
    }

    /// Deletes the groups and mappings that the manifests lack, in the manifests' namespaces and in this one.
    pub fn prune(&mut self, manifests: &Manifests, namespace: &str, now: Timestamp) {
        let groups = manifests.groups.iter().map(|it| it.resource.dependent());
        let written: Vec<_> = groups.chain(manifests.mappings.iter().map(|it| it.resource.dependent())).collect();
        let namespaces: BTreeSet<_> =
            written.iter().map(precheck::ClusterDependent::namespace).chain([namespace]).collect();
        let written: BTreeSet<_> = written.iter().map(precheck::ClusterDependent::claimant).collect();
        let is_dropped =
            |it: precheck::ClusterDependent| namespaces.contains(it.namespace()) && !written.contains(&it.claimant());
        self.groups.iter_mut().filter(|it| is_dropped(it.resource.dependent())).for_each(|it| it.delete(now));
        self.mappings.iter_mut().filter(|it| is_dropped(it.resource.dependent())).for_each(|it| it.delete(now));
    }

    /// The groups whose facts a dry run needs.
    pub fn open_groups(&self) -> impl Iterator<Item = &NodeGroup> {
        let concerned = self.groups.iter().filter(|edit| edit.is_concerned).map(|edit| &edit.resource);
        concerned.filter(|group| self.precheck(*group) == Precheck::Open)
    }

    /// The live fleet, with this cluster's groups as the manifests would leave them.
    pub fn fleet_within(&self, live: &Fleet) -> Fleet {
        let edited = self.groups.iter().map(|edit| Arc::new(edit.resource.clone()));
        let is_elsewhere =
            |group: &&Arc<NodeGroup>| self.groups.iter().all(|it| it.resource.spec.cluster != group.spec.cluster);
        Fleet {
            clusters: live.clusters.clone(),
            groups: live.groups.iter().filter(is_elsewhere).cloned().chain(edited).collect(),
        }
    }

    /// For a group whose stacks the operator would refuse to touch.
    pub fn stall(&mut self, group: &NodeGroup, report: &Report) {
        let edits =
            self.groups.iter_mut().filter(|it| it.resource.dependent().claimant() == group.dependent().claimant());
        edits.for_each(|edit| edit.change.ends_with(report));
    }

    /// For a WorkloadCluster that the operator would not work on, and so on none of its resources.
    pub fn into_stalled_preview(mut self, report: &Report) -> Preview {
        self.cluster.iter_mut().for_each(|edit| edit.change.ends_with(report));
        self.groups.iter_mut().for_each(|edit| edit.change.ends_with(report));
        self.mappings.iter_mut().for_each(|edit| edit.change.ends_with(report));
        self.into_preview()
    }

    /// What the API server and the gate make of each resource. Without a cluster there is no more to say.
    pub fn into_preview(self) -> Preview {
        let groups = self.groups.iter().filter(|it| it.is_concerned).map(|it| self.gated(it));
        let mappings = self.mappings.iter().filter(|it| it.is_concerned).map(|it| self.gated(it));
        let cluster = self.cluster.iter().filter(|it| it.is_concerned || it.change.has_news());
        let resources = cluster.map(|it| it.change.clone()).chain(groups).chain(mappings).collect();
        Preview { resources, access: Vec::new() }
    }

    fn precheck(&self, resource: &impl AsDependent) -> Precheck {
        let (dependent, cluster) = (resource.dependent(), self.cluster.as_ref().map(|edit| &edit.resource));
        precheck::check(
            dependent,
            cluster,
            cluster.and_then(|cluster| CascadingDeletion::of_cluster(cluster, dependent)).as_ref(),
        )
    }

    fn gated<K: AsDependent>(&self, edit: &Edit<K>) -> Change {
        let mut change = edit.change.clone();
        if let Precheck::Closed(report) = self.precheck(&edit.resource) {
            change.ends_with(&report);
        }
        change
    }

    fn changes(&self) -> impl Iterator<Item = &Change> {
        let cluster = self.cluster.iter().map(|it| (it.is_concerned, &it.change));
        let groups = self.groups.iter().map(|it| (it.is_concerned, &it.change));
        let mappings = self.mappings.iter().map(|it| (it.is_concerned, &it.change));
        cluster.chain(groups).chain(mappings).filter_map(|(is_concerned, change)| is_concerned.then_some(change))
    }

    /// Resuming a cluster, or allowing a namespace, sets going resources that no manifest names.
    fn widen(&mut self) {
        if self.cluster.as_ref().is_some_and(|edit| edit.change.action != Verb::None) {
            self.groups.iter_mut().for_each(Edit::concern);
            self.mappings.iter_mut().for_each(Edit::concern);
        }
    }
}

fn edits<K>(kind: Kind, manifests: &[Located<K>], live: Vec<K>) -> Vec<Edit<K>>
where
    K: Resource + Clone + Serialize + DeserializeOwned,
{
    let id = |resource: &K| (resource.namespace(), resource.name_any());
    let mut edits: BTreeMap<_, _> = live.into_iter().map(|it| (id(&it), Edit::untouched(kind, it))).collect();
    for manifest in manifests {
        let edit = edits.entry(id(&manifest.resource));
        edit.and_modify(|edit| edit.apply(kind, manifest)).or_insert_with(|| Edit::created(kind, manifest));
    }
    edits.into_values().collect()
}
