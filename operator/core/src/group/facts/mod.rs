//! What is known of a group. A failed read of its stacks or nodes never gets this far, so one that is missing is truly
//! absent. The fields of [`Facts`] from `lookups` on are empty until a `Need` has had them fetched.

mod adoption;
mod bounds;
mod equivalence;
pub(super) mod notices;
pub(super) mod promotion;
pub(super) mod spec;
mod steering;
mod takeover;
mod target;
mod tenancy;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use drover_crds::{MaintenanceWindow, NodeGroup, NodeState};
use jiff::{SignedDuration, Timestamp};

use self::notices::{Hooks, Notices};
use super::evidence::Evidence;
use super::resolve::Lookups;
use crate::access::usage::RoleUsage;
use crate::access::{Arn, ClaimResult, GrantSnapshot, Key};
use crate::adopt;
use crate::by_instance::ByInstance;
use crate::cluster::Cluster;
use crate::fleet::Fleet;
use crate::iam::role::RoleRights;
use crate::revision::{Instance, Revision};
use crate::saturating::count;
use crate::stack::{Cause, GroupId, Phase, Stack, template};
use crate::workload::{Node, NodeHealth, Read, Workloads};

#[derive(Clone, Debug)]
pub struct Facts {
    pub group: Arc<NodeGroup>,
    pub id: GroupId,
    /// `None` when EKS has said that it is gone.
    pub cluster: Option<Arc<Cluster>>,
    /// The cluster's.
    pub windows: Vec<MaintenanceWindow>,
    pub fleet: Fleet,
    /// For a tenant's group: the names of those in its namespace whose stacks no resource accounts for.
    pub orphans: Vec<String>,
    /// Its WorkloadCluster has `confirm-delete`.
    pub is_teardown: bool,
    pub now: Timestamp,
    /// Since when this process has had the cluster, without a break.
    pub watched_since: Timestamp,
    /// The wait after a first failure. It also paces rechecks and diagnoses, and guards nothing.
    pub first_retry: SignedDuration,
    /// How long a request to AWS may take to land. No flag shortens it.
    pub settle_time: SignedDuration,
    /// Someone has asked for a reconcile, so no back-off applies.
    pub is_nudged: bool,
    /// Also what is left of an adopted stack once its nodes have gone.
    pub role_stacks: Vec<Stack>,
    pub revisions: Vec<Revision>,
    /// Those with the group's labels or on its instances.
    pub nodes: ByInstance<Arc<Node>>,
    pub claim_result: ClaimResult,
    pub notices: Notices,
    /// By the name of the Auto Scaling group. `None` in a preview, where nothing is to wait for them.
    pub hooks: Option<BTreeMap<String, Hooks>>,

    pub lookups: Option<Lookups>,
    pub access: Option<GrantSnapshot>,
    pub role_usage: Option<Arc<RoleUsage>>,
    pub evidence: Option<Evidence>,
    /// The groups whose rolls this one's must wait for. If there are none, it has been given its turn.
    pub rolling_ahead: Option<Vec<String>>,
    pub workloads: Workloads,
    /// By stack id.
    pub causes: BTreeMap<String, Cause>,
    pub role_rights: BTreeMap<Key, RoleRights>,
    pub eksctl: adopt::Reads,
}

/// A fact to fetch before the decision can be made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    Lookups,
    Access,
    RoleUsage,
    RollSlot,
    Workloads(Read),
    RoleRights(Arn),
    Cause { stack_id: String },
    Evidence { stack_id: String },
    Candidate { stack_name: String },
    Borrowers { stack_id: String },
}

impl Facts {
    /// A group that has nothing yet, and of which nothing has been fetched on demand. No wait takes any time.
    pub fn new(group: Arc<NodeGroup>, id: GroupId, cluster: Option<Arc<Cluster>>, now: Timestamp) -> Self {
        Self {
            group,
            id,
            cluster,
            windows: Vec::new(),
            fleet: Fleet::default(),
            orphans: Vec::new(),
            is_teardown: false,
            now,
            watched_since: now,
            first_retry: SignedDuration::ZERO,
            settle_time: SignedDuration::ZERO,
            is_nudged: false,
            role_stacks: Vec::new(),
            revisions: Vec::new(),
            nodes: ByInstance::default(),
            claim_result: ClaimResult::default(),
            notices: Notices::default(),
            hooks: None,
            lookups: None,
            access: None,
            role_usage: None,
            evidence: None,
            rolling_ahead: None,
            workloads: Workloads::default(),
            causes: BTreeMap::new(),
            role_rights: BTreeMap::new(),
            eksctl: adopt::Reads::default(),
        }
    }

    pub fn generation(&self) -> i64 {
        self.group.metadata.generation.unwrap_or_default()
    }

    /// The roles that the group has claimed, that its role stacks hold, or that its revisions use.
    pub fn roles(&self) -> Vec<Arn> {
        let claims = self.group.status.iter().flat_map(|status| status.claims.iter().flatten());
        let made = self.role_stacks.iter().filter_map(|stack| stack.outputs.get(template::ROLE_ARN));
        let written = claims.map(|claim| &claim.role_arn).chain(made).filter_map(|arn| arn.parse().ok());
        let used = self.revisions.iter().map(|revision| revision.deployed.record.resolved.role.clone());
        let mut roles: Vec<Arn> = written.chain(used).collect();
        roles.sort_by_key(Arn::key);
        roles.dedup();
        roles
    }

    /// The group as a person would name it.
    pub fn resource(&self) -> String {
        format!("NodeGroup {}/{}", self.id.namespace, self.id.name)
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.group.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }

    /// Whether its status shows a roll or a drain.
    pub fn was_moving_nodes(&self) -> bool {
        self.group.status.as_ref().is_some_and(|status| {
            status.rollout.is_some() || status.drain_deadline.is_some() || status.replacement.size.is_some()
        })
    }

    pub fn is_in_service(&self, instance_id: &str) -> bool {
        self.revisions.iter().filter_map(|revision| revision.instance(instance_id)).any(|it| !it.is_leaving)
    }

    /// The healthiest of the instance's Nodes.
    pub fn node_of(&self, instance: &Instance) -> Option<&Node> {
        self.nodes.on(&instance.id).max_by_key(|node| node.health).map(AsRef::as_ref)
    }

    /// The healthiest first. A kubelet that registers under a new name leaves its former Node behind.
    pub fn nodes_of(&self, instance: &Instance) -> Vec<&Node> {
        let mut nodes: Vec<&Node> = self.nodes.on(&instance.id).map(AsRef::as_ref).collect();
        nodes.sort_by_key(|node| std::cmp::Reverse(node.health));
        nodes
    }

    /// The name of the Node that the instance had, by the status, and has no more.
    pub fn deleted_node_of(&self, instance: &Instance) -> Option<&str> {
        if self.node_of(instance).is_some() {
            return None;
        }
        let mut known = self.group.status.iter().flat_map(|status| &status.revisions).flat_map(|it| &it.nodes);
        known.find(|node| node.instance_id.as_ref() == Some(&instance.id)).map(|node| node.name.as_str())
    }

    /// Whether it has been a Ready node.
    pub fn has_served(&self, instance: &Instance) -> bool {
        self.node_of(instance).is_some_and(|node| node.health != NodeHealth::Starting)
            || self.deleted_node_of(instance).is_some()
    }

    pub fn why_not_ready(&self, instance: &Instance) -> Option<String> {
        match (self.node_of(instance), self.deleted_node_of(instance)) {
            (Some(node), _) => (!node.is_ready()).then(|| format!("node {} is not Ready", node.name)),
            (None, Some(name)) => {
                Some(format!("node {name} has been deleted, though its instance {} is listed", instance.id))
            }
            (None, None) => Some(format!("instance {} has not joined", instance.id)),
        }
    }

    /// Whether a node has come that the Auto Scaling groups, as read, do not know: a sign that the read is old.
    pub fn has_unexplained_node(&self) -> bool {
        let instances: BTreeSet<_> =
            self.revisions.iter().flat_map(Revision::instances).map(|instance| &instance.id).collect();
        self.nodes.iter().any(|node| node.health != NodeHealth::Lost && !instances.contains(&node.instance_id))
    }

    pub(super) fn total_size(&self) -> u32 {
        self.revisions
            .iter()
            .flat_map(|revision| &revision.scaling_group)
            .map(|scaling_group| scaling_group.desired)
            .sum()
    }

    /// How much of the size is Drover's own, for the successors of single nodes. The status has what it asked for, and a
    /// request that was lost, or a termination that was not, shows as less.
    pub(super) fn surge_in_place(&self) -> u32 {
        let Some(memory) = self.group.status.as_ref().map(|status| &status.replacement) else { return 0 };
        let size = memory.size.filter(|_| self.revisions.len() == 1);
        size.map_or(0, |size| {
            (self.total_size() + self.scaled_down()).saturating_sub(size).min(memory.surge).min(self.total_size())
        })
    }

    /// How many nodes that the status has in service have gone since, together with their places. Drover drains first.
    fn scaled_down(&self) -> u32 {
        let Some(status) = &self.group.status else { return 0 };
        let listed = status.revisions.iter().flat_map(|it| &it.nodes).filter(|node| node.state != NodeState::Leaving);
        let gone = listed.filter(|node| !self.is_in_service(node.instance_id.as_ref().unwrap_or(&node.name)));
        let (serving, others): (Vec<_>, Vec<_>) = gone.partition(|node| node.state == NodeState::Ready);
        // Drover may have given up the others' places, and those of successors that are no longer needed.
        let ready: u32 = status.revisions.iter().map(|it| it.ready_nodes).sum();
        let unneeded = if status.replacement.nodes.is_empty() { status.size.saturating_sub(ready) } else { 0 };
        count(serving).min(status.size.saturating_sub(self.total_size() + count(others).max(unneeded)))
    }

    /// A revision whose size cannot be believed yet: EKS applies a new one late.
    pub(super) fn being_resized(&self) -> Option<&Revision> {
        self.revisions.iter().find(|revision| {
            revision.managed.as_ref().is_some_and(|group| group.is_updating)
                && !matches!(revision.stack.status.phase(), Phase::Creating | Phase::RollingBack | Phase::Deleting)
        })
    }
}
