use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Amount, Duration, rules};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::repair()))]
pub struct Repair {
    /// How long a node may be unhealthy before it is replaced. At least `30s`. Defaults to `10m`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Duration>,
    /// With more unhealthy nodes than this, none is replaced. A percentage is rounded down, and one node is always
    /// allowed. Defaults to `20%`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unhealthy: Option<Amount>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReplacementStatus {
    /// The nodes that are due to be replaced, those that go next first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = ReplacementStatus::MAX_NODES))]
    pub nodes: Vec<DueNode>,
    /// Why none of them is being replaced, if that needs a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped: Option<String>,
    /// While nodes are being replaced: the group's size without its surge.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>")]
    pub size: Option<u32>,
    /// Drover's own memory: the most that it has added to `size`, for successors.
    #[serde(default, skip_serializing_if = "crate::rollout::is_zero")]
    #[schemars(with = "i32")]
    pub surge: u32,
    /// Drover's own memory: a node that has registered since then is a successor.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    /// Drover's own memory: the zone of a dead node with volumes, which needs a successor there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone: Option<String>,
    /// Drover's own memory: since when each instance has had no Node.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub without_node_since: BTreeMap<String, Time>,
    /// Drover's own memory: when a repair last began. The nodes of the next hour are on probation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repaired_at: Option<Time>,
    /// After repair has stopped, it goes on one node at a time. This is when the next may go.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_repair_at: Option<Time>,
}

impl ReplacementStatus {
    pub const MAX_NODES: usize = 20;

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct DueNode {
    /// The Node's name, or the instance's id if it has none.
    pub name: String,
    /// The instance's id.
    #[serde(rename = "instanceID")]
    pub instance_id: String,
    /// Why it is due.
    pub cause: ReplacementCause,
    /// The same, in words.
    pub message: String,
}

// The most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum ReplacementCause {
    Requested,
    NotReady,
    NodeDeleted,
    StatusCheck,
    Condition,
    ScheduledEvent,
    Age,
}

impl ReplacementCause {
    /// Whether the node is unhealthy, and not only unwanted.
    pub fn is_fault(self) -> bool {
        !matches!(self, Self::Requested | Self::ScheduledEvent | Self::Age)
    }
}
