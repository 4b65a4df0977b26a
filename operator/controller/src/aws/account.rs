//! The direct reads that groups make, shared among those that make them at the same time.

use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use drover_core::access::usage::RoleUsage;
use drover_core::authority::{Authority, sorted_bundle};
use drover_core::cluster::Cluster;
use drover_core::group::resolve::{Hardware, Neighbours, Offerings, Subnet};
use drover_core::group::{AutoScalingGroup, Hook};
use drover_core::stack::{NAME_PREFIX, Stack};
use futures::future::join_all;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::descriptions::{ClusterDescription, PrincipalDescription};
use super::error::{ErrorKind, Result};
use super::port::{Aws, Connector, Target};
use crate::batch::{Batcher, Batchers};
use crate::lease_guard::LeaseGuard;

/// As reported; CloudFormation documents only a size in bytes.
const STACKS_IN_A_PAGE: usize = 100;
/// What `DescribeAutoScalingGroups` takes.
const NAMES_IN_A_CALL: usize = 50;
/// For so long, that Drover may complete one hook shows that it may complete others.
const TRIAL_LASTS: Duration = Duration::from_mins(1);

type Stacks = BTreeMap<String, Result<Option<Stack>>>;

/// The port, and the reads that take several calls or serve several callers.
pub struct Account {
    aws: Arc<dyn Aws>,
    stacks: Batcher<Arc<Stacks>>,
    stacks_in_region: AtomicUsize,
    hook_tried_at: Mutex<Option<Instant>>,
    scaling_groups: Batcher<Result<Arc<Vec<AutoScalingGroup>>>>,
    subnets: Batchers<Result<Vec<Subnet>>>,
    parameters: Batchers<Result<Option<String>>>,
    roles: Batchers<Result<Option<PrincipalDescription>>>,
    pub(super) hardware: Batchers<Result<Vec<Hardware>>>,
    pub(super) offerings: Batchers<Result<Option<Offerings>>>,
    pub(super) neighbours: Batchers<Result<Neighbours>>,
    pub(super) role_usage: Batchers<Result<Arc<RoleUsage>>>,
    /// The recommended releases, by SSM parameter.
    pub(super) releases: Mutex<BTreeMap<String, Option<String>>>,
    /// When each image that AWS withdraws expires, by id.
    pub(super) expiries: Mutex<BTreeMap<String, Option<Timestamp>>>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum ClusterState {
    Active(Box<Cluster>),
    Inactive { status: String },
    NotFound,
}

impl Deref for Account {
    type Target = dyn Aws;

    fn deref(&self) -> &Self::Target {
        &*self.aws
    }
}

impl Account {
    pub async fn connect(connector: &dyn Connector, target: &Target, guard: LeaseGuard) -> Result<Self> {
        Ok(Self {
            aws: connector.connect(target, guard).await?,
            stacks: Batcher::default(),
            stacks_in_region: AtomicUsize::default(),
            hook_tried_at: Mutex::default(),
            scaling_groups: Batcher::default(),
            subnets: Batchers::default(),
            parameters: Batchers::default(),
            roles: Batchers::default(),
            hardware: Batchers::default(),
            offerings: Batchers::default(),
            neighbours: Batchers::default(),
            role_usage: Batchers::default(),
            releases: Mutex::default(),
            expiries: Mutex::default(),
        })
    }

    pub fn id(&self) -> &str {
        &self.caller().account
    }

    pub async fn cluster(&self, name: &str) -> Result<ClusterState> {
        Ok(match self.describe_cluster(name).await? {
            Some(ClusterDescription { cluster: Some(cluster), .. }) => {
                ClusterState::Active(Box::new(self.with_authority(cluster).await?))
            }
            Some(ClusterDescription { status, .. }) => ClusterState::Inactive { status },
            None => ClusterState::NotFound,
        })
    }

    /// Only a cluster with several certificate authorities costs more calls. If they fail, it still has to be reached.
    async fn with_authority(&self, cluster: Cluster) -> Result<Cluster> {
        let Some(certificate_authority) = sorted_bundle(&cluster.certificate_authority) else { return Ok(cluster) };
        let newest_authority = match self.newest_authority(&cluster.name).await {
            Err(error) if error.kind == ErrorKind::Throttled => return Err(error),
            newest => newest.inspect_err(|error| tracing::warn!(%error, "cannot read the certificate authorities")),
        };
        Ok(Cluster { certificate_authority, newest_authority: newest_authority.ok().flatten(), ..cluster })
    }

    async fn newest_authority(&self, cluster: &str) -> Result<Option<Authority>> {
        let Some(newest) = self.list_authorities(cluster).await?.into_iter().max_by_key(|it| it.created) else {
            return Ok(None);
        };
        if newest.is_signing {
            return Ok(Some(newest));
        }
        Ok(Some(Authority { activates_at: self.describe_activation(cluster, &newest.id).await?, ..newest }))
    }

    /// Adds the hook only if Drover may also complete it, which a request for no instance shows.
    pub(crate) async fn add_hook(&self, group: &str) -> Result<()> {
        // The policy has one statement for all the groups that Drover names.
        let is_own = group.starts_with(NAME_PREFIX);
        if !(is_own && self.hook_tried_at.lock().is_some_and(|time| time.elapsed() < TRIAL_LASTS)) {
            self.complete_hook(group, Hook::OF_DROVER, "i-00000000000000000").await?;
            *self.hook_tried_at.lock() = is_own.then(Instant::now);
        }
        self.put_hook(group).await
    }

    /// The stacks with these names. Pages can shift under a listing, so where one lacks a stack that `may_exist`, that
    /// is asked for by name.
    pub(crate) async fn stacks_named(&self, names: &[String], may_exist: impl Fn(&str) -> bool) -> Result<Vec<Stack>> {
        let answers = self.stacks.ask(names, |all| self.read_stacks(all)).await;
        let mut found = Vec::new();
        for name in names {
            found.extend(match answers.get(name) {
                Some(answer) => answer.clone()?,
                None if may_exist(name) => self.describe_stack(name).await?,
                None => None,
            });
        }
        Ok(found)
    }

    /// Lists the region's stacks, and notes how many there are.
    pub(super) async fn list_stacks(&self, keep: impl Fn(&Stack) -> bool + Sync) -> Result<Vec<Stack>> {
        let seen = AtomicUsize::new(0);
        let counted = |stack: &Stack| {
            seen.fetch_add(1, Ordering::Relaxed);
            keep(stack)
        };
        let stacks = self.describe_stacks(&counted).await?;
        self.stacks_in_region.store(seen.into_inner(), Ordering::Relaxed);
        Ok(stacks)
    }

    /// How many calls a listing of the region's stacks takes.
    pub(super) fn stack_pages(&self) -> usize {
        self.stacks_in_region.load(Ordering::Relaxed) / STACKS_IN_A_PAGE + 1
    }

    /// Those with these names, among others.
    pub(crate) async fn scaling_groups(&self, names: &[String]) -> Result<Arc<Vec<AutoScalingGroup>>> {
        let read = async |names: Vec<String>| {
            let mut found = Vec::new();
            for names in names.chunks(NAMES_IN_A_CALL) {
                found.extend(self.describe_scaling_groups(Some(names)).await?);
            }
            Ok(Arc::new(found))
        };
        self.scaling_groups.ask(names, read).await
    }

    pub(super) async fn subnets(&self, vpc_id: &str) -> Result<Vec<Subnet>> {
        let read = async || Ok(self.describe_subnets(vpc_id).await?.into_iter().map(|it| it.placement).collect());
        self.subnets.ask(vpc_id, read).await
    }

    pub(super) async fn parameter(&self, name: &str) -> Result<Option<String>> {
        self.parameters.ask(name, || self.get_parameter(name)).await
    }

    pub(super) async fn role(&self, name: &str) -> Result<Option<PrincipalDescription>> {
        self.roles.ask(name, || self.get_role(name)).await
    }

    /// By name or by listing them all, whichever takes fewer calls.
    async fn read_stacks(&self, names: Vec<String>) -> Arc<Stacks> {
        if names.len() > self.stack_pages() {
            match self.list_stacks(|stack| names.binary_search(&stack.name).is_ok()).await {
                Ok(stacks) => return Arc::new(stacks.into_iter().map(|it| (it.name.clone(), Ok(Some(it)))).collect()),
                // A listing needs a right of its own, and a group's work can go on without.
                Err(error) if error.kind == ErrorKind::Denied => {}
                Err(error) => return Arc::new(names.into_iter().map(|name| (name, Err(error.clone()))).collect()),
            }
        }
        let answers = join_all(names.iter().map(|name| self.describe_stack(name))).await;
        Arc::new(names.into_iter().zip(answers).collect())
    }
}
