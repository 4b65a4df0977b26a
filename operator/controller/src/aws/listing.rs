//! What a resync has listed, arranged by group.

use std::collections::BTreeMap;

use drover_core::group::AutoScalingGroup;
use drover_core::stack::{Kind, Stack};
use tokio::time::Instant;

pub(super) struct ScalingGroups {
    by_name: BTreeMap<String, AutoScalingGroup>,
    /// EKS chooses the name of a managed group's, and tags it with the cluster and the group.
    managed: BTreeMap<(String, String), String>,
}

/// A group that has one revision.
pub struct Listing {
    pub role_stacks: Vec<Stack>,
    pub stack: Stack,
    pub scaling_group: AutoScalingGroup,
    pub began: Instant,
}

impl ScalingGroups {
    pub fn new(listed: Vec<AutoScalingGroup>) -> Self {
        let managed = listed.iter().filter_map(|group| {
            let tag = |key| group.tags.get(key).cloned();
            Some((tag("eks:cluster-name").zip(tag("eks:nodegroup-name"))?, group.name.clone()))
        });
        Self { managed: managed.collect(), by_name: listed.into_iter().map(|it| (it.name.clone(), it)).collect() }
    }

    pub fn named(&self, name: &str) -> Option<&AutoScalingGroup> {
        self.by_name.get(name)
    }

    /// That of the self-managed or managed group with this name.
    pub fn of(&self, cluster: &str, name: &str) -> Option<&AutoScalingGroup> {
        self.named(self.managed.get(&(cluster.into(), name.into())).map_or(name, String::as_str))
    }
}

impl Listing {
    pub(super) fn of(
        cluster: &str,
        stacks: BTreeMap<String, Stack>,
        scaling_groups: &ScalingGroups,
        began: Instant,
    ) -> Option<Self> {
        let (role_stacks, revisions): (Vec<_>, Vec<_>) =
            stacks.into_values().partition(|stack| matches!(stack.owner(), Some((_, Kind::Role))));
        let [stack] = <[Stack; 1]>::try_from(revisions).ok()?;
        Some(Self { scaling_group: scaling_groups.of(cluster, &stack.name)?.clone(), role_stacks, stack, began })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_managed_groups_scaling_group_is_found_by_its_tags() {
        let tagged = |name: &str, cluster: &str, group: &str| AutoScalingGroup {
            name: name.into(),
            tags: [("eks:cluster-name".into(), cluster.into()), ("eks:nodegroup-name".into(), group.into())].into(),
            ..AutoScalingGroup::default()
        };
        let own = AutoScalingGroup { name: "own".into(), ..AutoScalingGroup::default() };
        let listed = ScalingGroups::new(vec![own, tagged("eks-1", "dev", "web"), tagged("eks-2", "prod", "web")]);
        let found = [("dev", "own"), ("dev", "web"), ("prod", "web"), ("test", "web"), ("dev", "other")]
            .map(|(cluster, name)| listed.of(cluster, name).map(|group| group.name.as_str()));
        assert_eq!(found, [Some("own"), Some("eks-1"), Some("eks-2"), None, None]);
    }
}
