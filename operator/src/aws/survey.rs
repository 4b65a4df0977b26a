//! Asking AWS directly what uses a cluster's node roles, whoever made it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use drover_core::access::usage::{self, Survey, User};
use drover_core::stack::{Phase, Stack};
use drover_crds::keys;
use tokio::sync::Mutex;

use super::{Account, Error};

const EKSCTL_CLUSTER_TAGS: [&str; 2] = ["alpha.eksctl.io/cluster-name", "eksctl.cluster.k8s.io/v1alpha1/cluster-name"];
const EKSCTL_GROUP_TAGS: [&str; 2] = ["alpha.eksctl.io/nodegroup-name", "eksctl.io/v1alpha2/nodegroup-name"];

pub struct Surveyor {
    account: Arc<Account>,
    cluster: String,
    last: Mutex<Option<(Instant, Arc<Survey>)>>,
}

impl Surveyor {
    pub fn new(account: Arc<Account>, cluster: String) -> Self {
        Self { account, cluster, last: Mutex::default() }
    }

    /// A survey that began after this call did. Callers that wait together share one.
    pub async fn survey(&self) -> Result<Arc<Survey>, Error> {
        let asked = Instant::now();
        let mut last = self.last.lock().await;
        if let Some((_, survey)) = last.as_ref().filter(|(began, _)| *began >= asked) {
            return Ok(survey.clone());
        }
        let began = Instant::now();
        let survey = Arc::new(self.take_survey().await?);
        *last = Some((began, survey.clone()));
        Ok(survey)
    }

    async fn take_survey(&self) -> Result<Survey, Error> {
        let mut survey = Survey::default();
        let mut by_profile = BTreeMap::<String, Vec<User>>::new();
        for stack in self.account.stacks(|stack| self.may_have_nodes(stack)).await? {
            if let Some(role) = stack.tags.get(keys::ROLE) {
                survey.add(role, User::DroverStack(stack.name));
                continue;
            }
            let user = User::EksctlStack(stack.name.clone());
            if let Some(role) = stack.outputs.get("InstanceRoleARN") {
                survey.add(role, user);
                continue;
            }
            let mentions = usage::mentions(&self.account.template(&stack.id).await?);
            for role in mentions.role_names {
                survey.add(&role, user.clone());
            }
            for profile in mentions.profiles {
                by_profile.entry(profile.to_string()).or_default().push(user.clone());
            }
        }
        for (name, role) in self.account.managed_group_roles(&self.cluster).await? {
            survey.add(&role, User::ManagedGroup(name));
        }
        for (id, profile) in self.account.instance_profiles(&self.cluster).await? {
            by_profile.entry(profile).or_default().push(User::Instance(id));
        }
        for (profile, users) in by_profile {
            let profile = self.account.instance_profile(usage::name_in(&profile)).await?;
            let Some(role) = profile.and_then(|profile| profile.role) else { continue };
            for user in users {
                survey.add(role.name(), user);
            }
        }
        Ok(survey)
    }

    fn may_have_nodes(&self, stack: &Stack) -> bool {
        let names_cluster = |tag: &str| stack.tags.get(tag) == Some(&self.cluster);
        let is_ours = names_cluster(keys::CLUSTER) && stack.tags.contains_key(keys::ROLE);
        let is_eksctls = EKSCTL_CLUSTER_TAGS.into_iter().any(names_cluster)
            && EKSCTL_GROUP_TAGS.iter().any(|tag| stack.tags.contains_key(*tag));
        // If a failed stack still has instances, they are found as such.
        (is_ours || is_eksctls) && stack.status.phase() != Phase::CreateFailed
    }
}
