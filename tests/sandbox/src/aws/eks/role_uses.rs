//! What depends on the mapping of a node role.

use super::access::RoleUse;
use super::{Cluster, NodeGroupStatus};
use crate::aws::{Cloud, Owner, Tags};

impl Cloud {
    /// What needs which node role in a cluster now. What is already shutting down needs none.
    pub fn role_uses(&self, cluster: &Cluster) -> Vec<RoleUse> {
        let key = cluster.tag_key();
        let belongs = |scope: &_, tags: &Tags| *scope == cluster.scope && tags.contains_key(&key);
        let role_use = |role_arn: &String, user, since, tags: &Tags| RoleUse {
            role_arn: role_arn.clone(),
            user,
            since,
            is_operators: Owner::of(tags).is_some(),
        };
        let instances = self.instances.values().filter(|it| it.is_powered() && belongs(&it.scope, &it.tags));
        let instances = instances.filter_map(|it| {
            Some(role_use(it.role_arn.as_ref()?, format!("instance {}", it.id), it.launched, &it.tags))
        });
        let groups = self.scaling_groups.iter().filter(|it| it.deleted_by.is_none() && belongs(&it.scope, &it.tags));
        let groups = groups.filter_map(|it| {
            let role_arn = self.iam.find_profile(&it.scope, it.launch.profile.as_ref()?)?.role_arn.as_ref()?;
            Some(role_use(role_arn, format!("Auto Scaling group {}", it.name), it.created, &it.tags))
        });
        let managed = self.node_groups.iter().filter(|it| {
            it.spec.cluster == cluster.name
                && !matches!(it.status, NodeGroupStatus::Deleting | NodeGroupStatus::DeleteFailed)
        });
        let managed =
            managed.map(|it| role_use(&it.spec.role_arn, format!("managed group {}", it.name), it.created, &it.tags));
        managed.chain(groups).chain(instances).collect()
    }
}
