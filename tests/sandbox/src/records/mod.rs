//! What the checks of the promises get to see.

mod recorder;
mod removals;
mod resizes;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;

pub use self::recorder::Recorder;
pub use self::resizes::{desired_sizes, owner_by_stack};
use crate::aws::Owner;
use crate::aws::arn::key;
use crate::aws::ec2::TerminationStage;
use crate::aws::eks::access::AccessHistory;
use crate::kubernetes::{Change, History, text};
use crate::{AwsAuthRevision, KubernetesWrite};

pub const NODE_GROUP: &str = "NodeGroup";
pub const MAPPING: &str = "IdentityMapping";
pub const WORKLOAD_CLUSTER: &str = "WorkloadCluster";

#[derive(Default)]
pub struct Records {
    pub now: Timestamp,
    /// Every revision of aws-auth, by EKS cluster.
    pub aws_auth: BTreeMap<String, Vec<AwsAuthRevision>>,
    /// Every change of mode and of access entries, by EKS cluster.
    pub entries: BTreeMap<String, AccessHistory>,
    /// Every revision of Drover's resources, in order.
    pub resources: Vec<Arc<Change>>,
    /// The role of each instance profile.
    pub profile_roles: BTreeMap<String, String>,
    /// The roles that the operator's stacks have made.
    pub made_roles: Vec<String>,
    /// Every role that Identity Center has made, after its permission set's name.
    pub permission_sets: Vec<(String, String)>,
    pub stack_calls: Vec<StackCall>,
    pub removals: Vec<Removal>,
    pub openings: Vec<Opening>,
    /// The EKS clusters that are gone.
    pub deleted_clusters: BTreeSet<String>,
    pub endings: Vec<Ending>,
    /// When each node got a Spot notice, or someone other than the operator put it in a hook.
    pub reclaimed: BTreeMap<String, Timestamp>,
    pub resizes: Vec<Resize>,
    pub writes: Vec<KubernetesWrite>,
    /// Every version of the Nodes and pods, by EKS cluster.
    pub clusters: BTreeMap<String, History>,
    /// The NodeGroup of each instance that has one, by its node's name.
    pub node_owners: BTreeMap<String, Owner>,
    /// When the operator called AWS, which shows that it was running.
    pub operator_calls: Vec<Timestamp>,
    /// How long a load balancer takes to deregister a node.
    pub load_balancer_delay: Duration,
}

/// The operator's call to create or delete a stack, with the state of AWS as it took effect.
#[derive(Clone, Debug, Default)]
pub struct StackCall {
    pub is_deletion: bool,
    pub revision: u64,
    pub time: Timestamp,
    pub owner: Owner,
    pub stack: StackState,
    /// The owner's other stacks of the same kind, except those being deleted.
    pub siblings: Vec<StackState>,
    pub supplied_roles: Vec<String>,
    /// How many images had been published by then.
    pub releases: i32,
    /// When its cluster's newest certificate authority was made, if that has been distributed.
    pub authority: Option<Timestamp>,
}

#[derive(Clone, Debug, Default)]
pub struct StackState {
    pub id: String,
    pub name: String,
    /// A revision, and not a role's stack.
    pub is_revision: bool,
    /// Its running instances that have joined the cluster.
    pub nodes: usize,
}

/// The operator's call that lifted a stack's protection, or deleted something of a stack that Drover did not make.
#[derive(Clone, Debug)]
pub struct Removal {
    pub loss: Loss,
    pub stack: String,
    /// Its running instances that had joined the cluster.
    pub nodes: usize,
    pub owner: Option<Owner>,
    pub is_cluster_gone: bool,
    pub revision: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Loss {
    Protection,
    Stack,
    /// Its Auto Scaling group or managed group.
    Nodes,
    /// A role, an instance profile or a security group, by its logical id.
    Resource(String),
}

/// A rule by which a stack let in the whole internet.
#[derive(Clone, Debug)]
pub struct Opening {
    pub stack: String,
    /// The NodeGroup that has made the stack, or has since adopted it.
    pub owner: Option<Owner>,
    pub ports: RangeInclusive<u32>,
    pub cidr: String,
    pub by_operator: bool,
    pub revision: u64,
}

/// A live node whose instance a call by the operator terminated, or released from a hook.
#[derive(Clone, Debug, Default)]
pub struct Ending {
    pub cluster: String,
    pub node: String,
    pub owner: Option<Owner>,
    pub stage: TerminationStage,
    /// When the call arrived.
    pub asked: Timestamp,
    /// When it had taken effect.
    pub revision: u64,
    pub time: Timestamp,
    pub pods: Vec<Value>,
}

impl Records {
    pub fn revisions_of(&self, kind: &str) -> impl DoubleEndedIterator<Item = &Change> {
        self.resources.iter().map(Arc::as_ref).filter(move |change| change.object["kind"] == kind)
    }

    /// The revisions of a NodeGroup, and of its earlier namesakes.
    pub fn history_of<'a, 'o>(&'a self, owner: &'o Owner) -> impl DoubleEndedIterator<Item = &'a Change> + use<'a, 'o> {
        self.revisions_of(NODE_GROUP).filter(|change| {
            let metadata = &change.object["metadata"];
            metadata["namespace"] == owner.namespace && metadata["name"] == owner.name
        })
    }

    /// The resources of a kind that existed at a revision, as they were then.
    pub fn live_at(&self, kind: &str, revision: u64) -> impl Iterator<Item = &Value> {
        let earlier = self.revisions_of(kind).take_while(|change| change.revision <= revision);
        let latest: BTreeMap<_, _> = earlier.map(|change| (change.uid(), change)).collect();
        latest.into_values().filter(|change| !change.deleted).map(|change| &change.object)
    }

    /// Whether a NodeGroup or mapping is for this EKS cluster.
    pub fn is_for(&self, resource: &Value, cluster: &str) -> bool {
        self.revisions_of(WORKLOAD_CLUSTER).map(|change| &change.object).any(|workload| {
            let name = &workload["metadata"]["name"];
            *name == resource["spec"]["cluster"] && workload["spec"]["name"].as_str().unwrap_or(text(name)) == cluster
        })
    }

    /// Each principal that a resource has named or used, by [`key`], with the revision at which one first did.
    pub fn first_asked(&self) -> BTreeMap<String, u64> {
        let mut first = BTreeMap::new();
        for change in &self.resources {
            let (spec, status) = (&change.object["spec"], &change.object["status"]);
            let named = [&spec["arn"], &spec["account"], &spec["iam"]["instanceRoleARN"], &status["roleARN"]];
            let by_profile = self.profile_roles.get(text(&spec["iam"]["instanceProfileARN"])).map(String::as_str);
            let named = named.into_iter().filter_map(Value::as_str).chain(self.roles_of_permission_set(spec));
            for principal in named.chain(by_profile).chain(adopted_role(&change.object)) {
                first.entry(key(principal)).or_insert(change.revision);
            }
        }
        first.extend(self.made_roles.iter().map(|role| (key(role), 0)));
        first
    }

    pub fn roles_of_permission_set<'a>(&'a self, spec: &'a Value) -> impl Iterator<Item = &'a str> {
        self.permission_sets.iter().filter(|(name, _)| spec["permissionSet"] == *name).map(|(_, role)| role.as_str())
    }

    /// Whether a node was on its way out by then, on a deadline that the operator did not set.
    pub fn is_reclaimed(&self, node: &str, time: Timestamp) -> bool {
        self.reclaimed.get(node).is_some_and(|since| *since <= time)
    }

    /// The terminations that the operator chose, at the moment when they cost the group a node.
    pub fn decisions(&self) -> impl Iterator<Item = &Ending> {
        self.endings.iter().filter(|it| it.stage != TerminationStage::Release && !self.is_reclaimed(&it.node, it.time))
    }

    /// The moments at which the operator let a node shut down.
    pub fn shutdowns(&self) -> impl Iterator<Item = &Ending> {
        self.endings.iter().filter(|ending| ending.stage != TerminationStage::Decision)
    }

    pub fn forces_drains(&self, owner: &Owner) -> bool {
        self.history_of(owner).any(|change| is_forcing(&change.object))
    }
}

/// The role of the stack that a NodeGroup's spec adopts.
pub fn adopted_role(node_group: &Value) -> Option<&str> {
    let stack = node_group["spec"]["adopt"]["stackName"].as_str()?;
    let claims = crate::kubernetes::items(&node_group["status"]["claims"]);
    claims.iter().find(|claim| claim["adoptedStack"] == stack)?["roleARN"].as_str()
}

pub fn is_forcing(node_group: &Value) -> bool {
    node_group["spec"]["drain"]["onTimeout"] == "Force"
}

/// Such as `NodeGroup platform/workers`.
pub fn title(object: &Value) -> String {
    let (kind, name) = (text(&object["kind"]), text(&object["metadata"]["name"]));
    match object["metadata"]["namespace"].as_str() {
        Some(namespace) => format!("{kind} {namespace}/{name}"),
        None => format!("{kind} {name}"),
    }
}

/// A call by the operator that changed the desired size of one of a NodeGroup's Auto Scaling groups.
#[derive(Clone, Debug)]
pub struct Resize {
    pub owner: Owner,
    pub time: Timestamp,
    pub from: usize,
    pub to: usize,
}
