//! The other resources that a group's roll depends on: the groups of its cluster, and of those that it follows.

use std::collections::BTreeSet;
use std::sync::Arc;

use drover_crds::{NodeGroup, ReleasePolicy, ReleaseStatus, RollOutcome, Tenant, WorkloadCluster};
use kube::ResourceExt;

use crate::stack::GroupId;

#[derive(Clone, Debug, Default)]
pub struct Fleet {
    /// All of them.
    pub clusters: Vec<Arc<WorkloadCluster>>,
    /// Those that [`Fleet::bears_on`] picks.
    pub groups: Vec<Arc<NodeGroup>>,
}

impl Fleet {
    /// Whether `other` can hold or release a roll of `group`. A tenant has no say outside its own namespace.
    pub fn bears_on(&self, other: &NodeGroup, group: &NodeGroup) -> bool {
        let is_related = if other.spec.cluster == group.spec.cluster {
            (&other.metadata.namespace, &other.metadata.name) != (&group.metadata.namespace, &group.metadata.name)
        } else {
            let follows = |cluster: &WorkloadCluster| cluster.followed().contains(&other.spec.cluster);
            group.spec.follows_releases() && self.cluster(&group.spec.cluster).is_some_and(follows)
        };
        is_related && (other.metadata.namespace == group.metadata.namespace || self.tenant_of(other).is_none())
    }

    /// The part that bears on the group, with its cluster as an edit would leave it.
    pub fn around(&self, group: &NodeGroup, cluster: &WorkloadCluster) -> Self {
        let others = self.clusters.iter().filter(|it| it.metadata.name != cluster.metadata.name).cloned();
        let fleet = Self { clusters: others.chain([Arc::new(cluster.clone())]).collect(), groups: Vec::new() };
        Self { groups: self.groups.iter().filter(|other| fleet.bears_on(other, group)).cloned().collect(), ..fleet }
    }

    pub fn tenant_of(&self, group: &NodeGroup) -> Option<&Tenant> {
        self.cluster(&group.spec.cluster)?.tenant(group.metadata.namespace.as_deref()?)
    }

    /// For a tenant's group: the names of those in its namespace that have stacks, and no share of `maxNodes` on record.
    pub fn orphans_beside(
        &self,
        group: &NodeGroup,
        id: &GroupId,
        with_stacks: impl FnOnce() -> Vec<GroupId>,
    ) -> Vec<String> {
        if self.tenant_of(group).is_none() {
            return Vec::new();
        }
        let is_sibling =
            |other: &GroupId| (&other.cluster, &other.namespace) == (&id.cluster, &id.namespace) && other != id;
        let names = with_stacks().into_iter().filter(is_sibling).map(|other| other.name);
        names
            .filter(|name| self.sibling(group, name).and_then(|it| it.status.as_ref()?.reserved_nodes).is_none())
            .collect()
    }

    pub fn cluster(&self, name: &str) -> Option<&WorkloadCluster> {
        self.clusters.iter().map(AsRef::as_ref).find(|cluster| cluster.metadata.name.as_deref() == Some(name))
    }

    pub fn policy_of(&self, cluster: &str) -> Option<&ReleasePolicy> {
        self.cluster(cluster)?.spec.releases.as_ref()
    }

    pub fn groups_of<'a>(&'a self, cluster: &'a str) -> impl Iterator<Item = &'a NodeGroup> {
        self.groups.iter().map(AsRef::as_ref).filter(move |group| group.spec.cluster == cluster)
    }

    pub fn releases_in<'a>(&'a self, cluster: &'a str) -> impl Iterator<Item = (&'a NodeGroup, &'a ReleaseStatus)> {
        self.groups_of(cluster).filter_map(|group| Some((group, &group.status.as_ref()?.releases)))
    }

    /// The clusters by which this one comes to follow itself.
    pub fn circle_of_clusters<'a>(&'a self, cluster: &'a str) -> Option<Vec<&'a str>> {
        circle_through(cluster, |name| self.cluster(name).map_or(&[], WorkloadCluster::followed))
    }

    /// The group of that name in the same namespace and cluster.
    pub fn sibling<'a>(&'a self, group: &'a NodeGroup, name: &str) -> Option<&'a NodeGroup> {
        let mut siblings =
            self.groups_of(&group.spec.cluster).filter(|it| it.metadata.namespace == group.metadata.namespace);
        siblings.find(|it| it.metadata.name.as_deref() == Some(name))
    }

    /// The groups by which this one comes to roll after itself.
    pub fn circle_of_groups<'a>(&'a self, group: &'a NodeGroup) -> Option<Vec<&'a str>> {
        let own = group.metadata.name.as_deref()?;
        let named = |name: &str| if name == own { Some(group) } else { self.sibling(group, name) };
        circle_through(own, |name| named(name).map_or(&[], |it| it.spec.rolls_after()))
    }
}

/// As `namespace/name`.
pub fn name_of(group: &NodeGroup) -> String {
    format!("{}/{}", group.namespace().unwrap_or_default(), group.name_any())
}

/// The release that the group is rolling to.
pub fn release_under_way(group: &NodeGroup) -> Option<&str> {
    let last = group.status.as_ref()?.history.last()?;
    (last.outcome == RollOutcome::InProgress && last.to_release != last.from_release).then_some(&last.to_release)
}

/// A path from `start` back to it, with both ends.
fn circle_through<'a>(start: &'a str, next: impl Fn(&str) -> &'a [String]) -> Option<Vec<&'a str>> {
    let (mut paths, mut seen) = (vec![vec![start]], BTreeSet::new());
    while let Some(path) = paths.pop() {
        for name in next(path.last()?) {
            let longer = [path.as_slice(), &[name.as_str()]].concat();
            if name == start {
                return Some(longer);
            }
            paths.extend(seen.insert(name).then_some(longer));
        }
    }
    None
}
