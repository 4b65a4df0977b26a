use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Duration;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Drain {
    /// How long a node may take to drain, and an evicted pod's replacement to become Ready. Defaults to `30m`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// `Stall`, the default, reports the timeout and keeps trying; `Force` terminates the node with its pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_timeout: Option<OnDrainTimeout>,
    /// How long load balancers get to deregister a node before its pods are evicted. It applies if any Service is of
    /// type `LoadBalancer` or `NodePort`. Defaults to `60s`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub load_balancer_delay: Option<Duration>,
    /// How long an evicted pod's replacement may be unschedulable before the drain is called off. Defaults to `5m`.
    /// For a tenth of this, a replacement that has become Ready is still watched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reschedule_timeout: Option<Duration>,
    /// Evicts pods even if no node that stays can take them. Other pods are still waited for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub allow_stranding: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnDrainTimeout {
    Stall,
    Force,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DrainStatus {
    /// The ReplicaSets and StatefulSets whose evicted pods have to be Ready again before more nodes leave.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub awaited: Vec<AwaitedOwner>,
    /// Present while no pod is evicted, because earlier ones did not arrive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<ArrivalFailure>,
    /// Drover's own memory: how strongly each owner's pods have failed on the revision on trial and recovered off it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, i32>")]
    pub strikes: BTreeMap<String, u32>,
    /// Drover's own memory: when the eviction of each node's pods began. A pod that gets there later has come back, and
    /// goes with the node.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub evicting_since: BTreeMap<String, Time>,
    /// Drover's own memory: in a roll, how many old nodes in each zone held pods that need that zone.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, i32>")]
    pub zonal_nodes: BTreeMap<String, u32>,
    /// Drover's own memory: when the group was last resumed in the middle of a drain. Timeouts count from here.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resumed_at: Option<Time>,
    /// Drover's own memory: when Drover terminated each instance that Auto Scaling still lists.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub terminated: BTreeMap<String, Time>,
}

impl DrainStatus {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AwaitedOwner {
    /// `ReplicaSet` or `StatefulSet`.
    pub kind: String,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// How many of its pods were Ready before the first eviction.
    #[schemars(with = "i32")]
    pub ready: u32,
    /// The nodes that its pods are evicted from.
    pub nodes: Vec<String>,
    /// When the first eviction was asked for.
    pub evicted_at: Time,
    /// Since when fewer of its pods have been Ready.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub short_since: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ArrivalFailure {
    /// Which pod did not arrive, and why.
    pub message: String,
    /// Its owner, such as `ReplicaSet shop/web-6d4b9`.
    pub owner: String,
    /// The generation of the spec. Another one is tried afresh.
    pub generation: i64,
    /// The stack that the spec asked for. Another one is tried afresh.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack_name: Option<String>,
    /// How many nodes could take pods. Pods that found no room are tried again once there are more.
    #[schemars(with = "i32")]
    pub usable_nodes: u32,
    /// The pod found no node, where otherwise it failed on one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_room: bool,
    /// The revision on trial may be to blame, so its nodes are cordoned and the pods are sent back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rejects_revision: bool,
    /// Drover's own memory: what each owner adds to `strikes` if its pods now recover.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "BTreeMap<String, i32>")]
    pub strikes: BTreeMap<String, u32>,
    /// That has happened too often for chance.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_regression: bool,
}
