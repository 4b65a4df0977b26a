//! The other resources that a group's roll depends on: the groups of its cluster, and of those that it follows.

use std::collections::BTreeSet;
use std::sync::Arc;

use drover_crds::{NodeGroup, ReleasePolicy, ReleaseStatus, RollOutcome, WorkloadCluster};
use kube::ResourceExt;

#[derive(Clone, Debug, Default)]
pub struct Fleet {
    /// All of them.
    pub clusters: Vec<Arc<WorkloadCluster>>,
    /// Those that [`Fleet::bears_on`] picks.
    pub groups: Vec<Arc<NodeGroup>>,
}

impl Fleet {
    /// Whether `other` can hold or release a roll of `group`, which is in `cluster`.
    pub fn bears_on(other: &NodeGroup, group: &NodeGroup, cluster: Option<&WorkloadCluster>) -> bool {
        if other.spec.cluster == group.spec.cluster {
            (&other.metadata.namespace, &other.metadata.name) != (&group.metadata.namespace, &group.metadata.name)
        } else {
            group.spec.follows_releases() && cluster.is_some_and(|it| it.followed().contains(&other.spec.cluster))
        }
    }

    /// The part that bears on the group, with its cluster as an edit would leave it.
    pub fn around(&self, group: &NodeGroup, cluster: &WorkloadCluster) -> Self {
        let others = self.clusters.iter().filter(|it| it.metadata.name != cluster.metadata.name).cloned();
        Self {
            clusters: others.chain([Arc::new(cluster.clone())]).collect(),
            groups: self.groups.iter().filter(|other| Self::bears_on(other, group, Some(cluster))).cloned().collect(),
        }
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
