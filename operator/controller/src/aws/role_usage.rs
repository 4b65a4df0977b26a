//! Asking AWS directly what uses a cluster's node roles, whoever made it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use drover_core::access::usage::{self, RoleUsage, User};
use drover_core::stack::{Phase, Stack};
use drover_crds::keys;

use super::account::Account;
use super::error::Result;
use super::port::InstanceFilter;

const EKSCTL_CLUSTER_TAGS: [&str; 2] = ["alpha.eksctl.io/cluster-name", "eksctl.cluster.k8s.io/v1alpha1/cluster-name"];
const EKSCTL_GROUP_TAGS: [&str; 2] = ["alpha.eksctl.io/nodegroup-name", "eksctl.io/v1alpha2/nodegroup-name"];

impl Account {
    /// From reads that began after this call did.
    pub async fn role_usage(&self, cluster: &str) -> Result<Arc<RoleUsage>> {
        self.role_usage.ask(cluster, async || self.read_role_usage(cluster).await.map(Arc::new)).await
    }

    async fn read_role_usage(&self, cluster: &str) -> Result<RoleUsage> {
        let mut usage = RoleUsage::default();
        let mut by_profile = BTreeMap::<String, Vec<User>>::new();
        for stack in self.describe_stacks(&|stack| may_have_nodes(stack, cluster)).await? {
            if let Some(role) = stack.tags.get(keys::ROLE) {
                usage.add(role, User::DroverStack(stack.name));
                continue;
            }
            let user = User::EksctlStack(stack.name.clone());
            if let Some(role) = stack.outputs.get("InstanceRoleARN") {
                usage.add(role, user);
                continue;
            }
            let mentions = usage::mentions(&self.get_template(&stack.id).await?);
            for role in mentions.role_names {
                usage.add(&role, user.clone());
            }
            for profile in mentions.profiles {
                by_profile.entry(profile.to_string()).or_default().push(user.clone());
            }
        }
        for name in self.list_managed_groups(cluster).await? {
            if let Some(role) = self.describe_managed_group(cluster, &name).await?.and_then(|(_, live)| live.role) {
                usage.add(role.name(), User::ManagedGroup(name));
            }
        }
        for (id, profile) in self.instance_profiles(cluster).await? {
            by_profile.entry(profile).or_default().push(User::Instance(id));
        }
        for (profile, users) in by_profile {
            let profile = self.get_instance_profile(usage::name_in(&profile)).await?;
            let Some(role) = profile.and_then(|profile| profile.role) else { continue };
            for user in users {
                usage.add(role.name(), user);
            }
        }
        Ok(usage)
    }

    /// The id and instance profile of each instance that is tagged for the cluster and could still sign in.
    async fn instance_profiles(&self, cluster: &str) -> Result<BTreeSet<(String, String)>> {
        let owned = format!("kubernetes.io/cluster/{cluster}");
        let mut found = BTreeSet::new();
        for filter in [InstanceFilter::TagKey(&owned), InstanceFilter::Tag("eks:cluster-name", cluster)] {
            let staying = self.describe_instances(filter).await?.into_iter().filter(|it| !it.is_shutting_down);
            found.extend(staying.filter_map(|instance| Some((instance.machine.id, instance.profile_arn?))));
        }
        Ok(found)
    }
}

fn may_have_nodes(stack: &Stack, cluster: &str) -> bool {
    let names_cluster = |tag: &str| stack.tags.get(tag).is_some_and(|name| name == cluster);
    let is_ours = names_cluster(keys::CLUSTER) && stack.tags.contains_key(keys::ROLE);
    let is_eksctls = EKSCTL_CLUSTER_TAGS.into_iter().any(names_cluster)
        && EKSCTL_GROUP_TAGS.iter().any(|tag| stack.tags.contains_key(*tag));
    // If a failed stack still has instances, they are found as such.
    (is_ours || is_eksctls) && stack.status.phase() != Phase::CreateFailed
}
