use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    DrainStatus, DueRoll, GroupType, NodeType, Progress, ReleaseStatus, ReplacementStatus, RollRecord, RolloutStatus,
    Verdict,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeGroupStatus {
    #[serde(flatten)]
    pub progress: Progress,
    /// The nodes' role.
    #[serde(rename = "roleARN", skip_serializing_if = "Option::is_none")]
    pub role_arn: Option<String>,
    /// How many nodes AWS is asked for now, by Drover or by an autoscaler.
    #[serde(default)]
    #[schemars(with = "i32")]
    pub size: u32,
    /// How many nodes are Ready.
    #[serde(default)]
    #[schemars(with = "i32")]
    pub ready_nodes: u32,
    /// The stacks that hold the nodes, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub revisions: Vec<RevisionStatus>,
    /// The release that AWS now recommends for the nodes' version and architecture.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub available_release: Option<String>,
    /// Which releases have served, are on offer, and have failed.
    #[serde(default, skip_serializing_if = "ReleaseStatus::is_empty")]
    pub releases: ReleaseStatus,
    /// The roll that is under way or waiting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub due_roll: Option<DueRoll>,
    /// Present from a rollback until the spec, the release on offer or a restart asks for another try.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// The last 10 rolls, oldest first. `drover rollout history` prints them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<RollRecord>,
    /// Present while nodes are being replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<RolloutStatus>,
    /// Single nodes that are due to be replaced: for repair, for age, on request, or ahead of AWS.
    #[serde(default, skip_serializing_if = "ReplacementStatus::is_empty")]
    pub replacement: ReplacementStatus,
    /// Drover's own memory: every role that this group needs authorised. Absent means not yet known, and releases
    /// nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub claims: Option<Vec<RoleClaim>>,
    /// In a tenant's namespace: how much of `maxNodes` this group has been given.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>")]
    pub reserved_nodes: Option<u32>,
    /// Drover's own memory: a `desiredCapacity` that is being applied, until the stack has it on record.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>")]
    pub applying_capacity: Option<u32>,
    /// Drover's own memory: a stack that was asked for and has not been seen yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pending_stack: Option<PendingStack>,
    /// Drover's own memory: a request that AWS has not answered. It may still take effect, so it is waited out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unanswered_call: Option<UnansweredCall>,
    /// Drover's own memory: what a group at rest needs of its stack's template, so that a new leader need not fetch it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template_summary: Option<String>,
    /// The stack operation that last failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// Drover's own memory: since when nodes have been missing, with none joining.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub short_since: Option<Time>,
    /// While nodes are missing: each possible cause, and what was found. `drover diagnose` prints it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub diagnosis: Vec<Check>,
    /// The value of `spec.adopt.stackName` that has been carried out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adopted_stack: Option<String>,
    /// When the drain under way times out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drain_deadline: Option<Time>,
    /// What Drover remembers while nodes leave.
    #[serde(default, skip_serializing_if = "DrainStatus::is_empty")]
    pub drain: DrainStatus,
}

impl NodeGroupStatus {
    /// How many nodes run an older release than AWS recommends.
    pub fn outdated_nodes(&self) -> u32 {
        let Some(newest) = self.releases.offered.last() else { return 0 };
        let is_outdated = |it: &&RevisionStatus| {
            it.version == newest.release.version && it.release_version != newest.release.release_version
        };
        self.revisions.iter().filter(is_outdated).map(|revision| revision.size).sum()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RevisionStatus {
    /// The stack's name.
    pub stack_name: String,
    /// The stack's status in CloudFormation.
    pub stack_status: String,
    /// The nodes' Kubernetes version.
    pub version: String,
    /// The release of the nodes' image.
    pub release_version: String,
    /// How many nodes AWS is asked for in this revision.
    #[serde(default)]
    #[schemars(with = "i32")]
    pub size: u32,
    /// How many of its nodes are Ready, including any being drained.
    #[serde(default)]
    #[schemars(with = "i32")]
    pub ready_nodes: u32,
    /// For a self-managed revision, the lifecycle hook that holds an instance while it is drained. Drover's is
    /// `drover-drain`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub termination_hook: Option<String>,
    /// Its instances, those whose state is not `Ready` first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = RevisionStatus::MAX_NODES))]
    pub nodes: Vec<NodeStatus>,
}

impl RevisionStatus {
    /// Keeps the resource small however large the group.
    pub const MAX_NODES: usize = 100;
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct NodeStatus {
    /// The Node's name, or the instance's id until there is a Node.
    pub name: String,
    /// The instance's id, once it has had a Node.
    #[serde(rename = "instanceID", skip_serializing_if = "Option::is_none")]
    pub instance_id: Option<String>,
    /// The availability zone.
    pub zone: String,
    /// `Starting` has not been Ready yet, `NotReady` was or has stopped reporting, and `Leaving` is being terminated.
    pub state: NodeState,
}

// In the order in which they are listed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum NodeState {
    NotReady,
    Draining,
    Starting,
    Leaving,
    Ready,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RoleClaim {
    /// The role, with its path.
    #[serde(rename = "roleARN")]
    pub role_arn: String,
    /// The type of the nodes that use it.
    #[serde(rename = "type")]
    pub type_: GroupType,
    /// Their operating system. Absent means `Linux`.
    #[serde(rename = "nodeType", skip_serializing_if = "Option::is_none")]
    pub node_type: Option<NodeType>,
    /// The eksctl stack that these nodes came with. Its own entry in aws-auth is now Drover's to remove.
    #[serde(rename = "adoptedStack", skip_serializing_if = "Option::is_none")]
    pub adopted_stack: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    /// What was checked.
    pub name: String,
    /// `Skipped` does not apply or is a symptom of another check's failure, and `Unknown` could not be told.
    pub result: CheckResult,
    /// If it failed: the reason that the group's conditions give for it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What was found, and what to do.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum CheckResult {
    Passed,
    Failed,
    Unknown,
    Skipped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PendingStack {
    /// The stack's name.
    pub name: String,
    /// When it was last asked for.
    pub requested_at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct UnansweredCall {
    /// What was asked for.
    pub request: String,
    /// When it can no longer take effect. Absent while its answer is still expected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settles_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    /// What failed and why.
    pub message: String,
    /// Failures in a row; each doubles the wait.
    #[schemars(with = "i32")]
    pub count: u32,
    /// The generation of the spec that failed. A new one is tried at once.
    pub generation: i64,
    /// When it is tried again. Absent while a new attempt is under way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_at: Option<Time>,
}
