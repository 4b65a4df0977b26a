//! What is known of a group. A failed read of its stacks or nodes never gets this far, so one that is missing is truly
//! absent. The fields of [`Facts`] from `lookups` on are empty until a `Need` has had them fetched.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use drover_crds::{GroupType, MaintenanceWindow, NodeGroup, keys};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1 as k8s;

use super::diagnosis::Evidence;
use super::drain::Pod;
use super::resolve::Lookups;
use crate::access::usage::Survey;
use crate::access::{Arn, Standing, Verdict};
use crate::adopt;
use crate::cluster::Cluster;
use crate::stack::template::{self, Deployed};
use crate::stack::{Cause, GroupId, Stack};

#[derive(Clone, Debug)]
pub struct Facts {
    pub group: Arc<NodeGroup>,
    pub id: GroupId,
    /// `None` when EKS has said that it is gone.
    pub cluster: Option<Arc<Cluster>>,
    pub windows: Vec<MaintenanceWindow>,
    pub now: Timestamp,
    /// The wait after a first failure. It is also how long an unanswered request is waited out, and it paces rechecks
    /// and diagnoses.
    pub first_retry: SignedDuration,
    /// Someone has asked for a reconcile, so no back-off applies.
    pub is_nudged: bool,
    /// Also what is left of an adopted stack once its nodes have gone.
    pub role_stacks: Vec<Stack>,
    pub revisions: Vec<Revision>,
    /// Those with the group's labels or on its instances.
    pub nodes: Vec<Arc<Node>>,
    pub verdict: Verdict,

    pub lookups: Option<Lookups>,
    pub access: Option<Standing>,
    pub survey: Option<Arc<Survey>>,
    pub evidence: Option<Evidence>,
    /// The groups whose rolls this one's must wait for. If there are none, it has been given its turn.
    pub rolling_ahead: Option<Vec<String>>,
    /// By node name.
    pub pods: BTreeMap<String, Vec<Pod>>,
    /// By stack id.
    pub causes: BTreeMap<String, Cause>,
    pub eksctl: adopt::Reads,
}

/// A fact to fetch before the decision can be made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Need {
    Lookups,
    Access,
    Survey,
    RollSlot,
    Pods { nodes: Vec<String> },
    Cause { stack_id: String },
    Evidence { stack_id: String },
    Candidate { stack_name: String },
    Borrowers { stack_id: String },
}

#[derive(Clone, Debug)]
pub struct Revision {
    pub stack: Stack,
    pub deployed: Arc<Deployed>,
    pub capacity: Option<Capacity>,
    pub managed: Option<ManagedGroup>,
    /// The release that AWS recommends for its version and architecture.
    pub available_release: Option<String>,
}

/// An Auto Scaling group: a self-managed revision's own, or the one that EKS keeps under a managed one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Capacity {
    pub name: String,
    pub min: u32,
    pub max: u32,
    pub desired: u32,
    pub instances: Vec<Instance>,
    pub suspended: BTreeSet<String>,
    /// All but AWS's own.
    pub tags: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instance {
    pub id: String,
    pub zone: String,
    /// It no longer counts towards the size.
    pub is_leaving: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ManagedGroup {
    pub scaling_group: Option<String>,
    pub is_updating: bool,
    /// EKS's health issues, each as `code: message`.
    pub issues: Vec<String>,
}

impl Capacity {
    pub fn active(&self) -> impl Iterator<Item = &Instance> {
        self.instances.iter().filter(|instance| !instance.is_leaving)
    }
}

impl Revision {
    /// The name of its Auto Scaling group if it is self-managed, and otherwise of its managed group.
    pub fn group_name(&self) -> &str {
        self.deployed.record.adopted.as_ref().map_or(&self.stack.name, |adopted| &adopted.group_name)
    }

    /// Whether this is its Auto Scaling group. EKS chooses the name of a managed group's, and tags it.
    pub fn runs_on(&self, cluster: &str, capacity: &Capacity) -> bool {
        let is_tagged = |key: &str, value: &str| capacity.tags.get(key).is_some_and(|found| found == value);
        match self.deployed.record.type_ {
            GroupType::SelfManaged => capacity.name == self.group_name(),
            GroupType::Managed => {
                is_tagged("eks:cluster-name", cluster) && is_tagged("eks:nodegroup-name", self.group_name())
            }
        }
    }

    pub fn is_adopted(&self) -> bool {
        self.deployed.record.adopted.is_some()
    }

    pub fn instances(&self) -> impl Iterator<Item = &Instance> {
        self.capacity.iter().flat_map(|capacity| &capacity.instances)
    }
}

impl Facts {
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

    pub fn node_of(&self, instance: &Instance) -> Option<&Node> {
        self.nodes.iter().find(|node| node.instance_id == instance.id).map(AsRef::as_ref)
    }

    /// Whether a node has come that the Auto Scaling groups, as read, do not know: a sign that the read is old.
    pub fn has_unexplained_node(&self) -> bool {
        let instances: BTreeSet<_> =
            self.revisions.iter().flat_map(Revision::instances).map(|instance| &instance.id).collect();
        self.nodes.iter().any(|node| node.health != NodeHealth::Lost && !instances.contains(&node.instance_id))
    }
}

/// The little of a Node that matters here; thousands are kept in memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub name: String,
    pub instance_id: String,
    pub health: NodeHealth,
    pub is_cordoned: bool,
    pub offers_gpus: bool,
    /// A volume that no pod uses is still attached, so no other node can have it yet.
    pub is_detaching: bool,
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<k8s::Taint>,
    /// Only those that Drover sets.
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeHealth {
    /// It was Ready, or has stopped reporting.
    Lost,
    /// It has not been Ready yet.
    #[default]
    Starting,
    Ready,
}

impl From<k8s::Node> for Node {
    fn from(node: k8s::Node) -> Self {
        let health = NodeHealth::of(&node);
        let spec = node.spec.unwrap_or_default();
        let mut annotations = node.metadata.annotations.unwrap_or_default();
        annotations.retain(|key, _| key.starts_with(keys::PREFIX) || key == keys::NO_SCALE_DOWN);
        let status = node.status.unwrap_or_default();
        let in_use = status.volumes_in_use.unwrap_or_default();
        Self {
            name: node.metadata.name.unwrap_or_default(),
            instance_id: spec.provider_id.as_deref().and_then(|id| id.rsplit('/').next()).unwrap_or_default().into(),
            health,
            is_cordoned: spec.unschedulable.unwrap_or(false),
            offers_gpus: status
                .allocatable
                .iter()
                .flatten()
                .any(|(name, amount)| name.ends_with("/gpu") && amount.0 != "0"),
            is_detaching: status.volumes_attached.iter().flatten().any(|volume| !in_use.contains(&volume.name)),
            labels: node.metadata.labels.unwrap_or_default(),
            taints: spec.taints.unwrap_or_default(),
            annotations,
        }
    }
}

impl Node {
    /// The namespace and name in its labels.
    pub fn group(&self) -> Option<(&str, &str)> {
        Some((self.labels.get(keys::NAMESPACE)?, self.labels.get(keys::NODE_GROUP)?))
    }

    pub fn draining_since(&self) -> Option<Timestamp> {
        self.annotations.get(keys::DRAINING_SINCE)?.parse().ok()
    }
}

impl NodeHealth {
    fn of(node: &k8s::Node) -> Self {
        let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let Some(ready) = conditions.find(|condition| condition.type_ == "Ready") else { return Self::Starting };
        let times = ready.last_transition_time.as_ref().zip(node.metadata.creation_timestamp.as_ref());
        let is_as_registered =
            times.is_none_or(|(changed, created)| changed.0.duration_since(created.0).as_secs() <= 1);
        match ready.status.as_str() {
            "True" => Self::Ready,
            "False" if is_as_registered => Self::Starting,
            _ => Self::Lost,
        }
    }
}
