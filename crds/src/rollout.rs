use std::borrow::Cow;
use std::collections::BTreeSet;

use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::{Duration, rules};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::rollout()))]
pub struct Rollout {
    /// How many instances there may be above the group's size while nodes are replaced. A percentage is rounded up.
    /// Defaults to 1. To reach a zone that a pod needs, a roll may add one more for each other zone of the group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_surge: Option<Amount>,
    /// How many usable nodes there may be below the group's size while nodes are replaced. A percentage is rounded
    /// down, but to 1 if there is no surge. Defaults to 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_unavailable: Option<Amount>,
    /// How long nodes may be missing before the group stalls, or its roll is rolled back. Defaults to `15m`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub join_timeout: Option<Duration>,
    /// Replaces some nodes first, and watches pods on them before the rest follow. Off if absent; `canary: {}` takes
    /// the defaults.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canary: Option<Canary>,
    /// What to do when new nodes do not join, or pods fail on them and not on old ones. `Rollback`, the default, goes
    /// back to the old nodes; `Pause` stalls and keeps the new ones for you to look at.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_regression: Option<OnRegression>,
    /// NodeGroups of this namespace and cluster that must be Ready before this one begins a roll.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::GroupRef>", length(max = 16))]
    pub after: Vec<String>,
    /// As `drover rollout pause`, but kept in Git.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub paused: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = rules::canary()))]
pub struct Canary {
    /// How many nodes go first. A percentage is rounded up. Defaults to 1. More follow until pods run on one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nodes: Option<Amount>,
    /// How long their pods are watched. Defaults to `15m`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soak: Option<Duration>,
    /// The rest also wait for `drover rollout approve`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub approve: bool,
}

impl Canary {
    pub fn nodes_of(&self, size: u32) -> u32 {
        self.nodes.as_ref().map_or(1, |nodes| nodes.hundredths_of(size).div_ceil(100)).max(1).min(size)
    }

    pub fn soak(&self) -> SignedDuration {
        self.soak.map_or(SignedDuration::from_mins(15), |soak| soak.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnRegression {
    Rollback,
    Pause,
}

/// A number of nodes, or a percentage of the group such as `25%`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Amount {
    Count(u32),
    Percentage(String),
}

impl Amount {
    /// In hundredths of a node, so that the caller chooses how to round.
    pub fn hundredths_of(&self, size: u32) -> u32 {
        match self {
            Self::Count(count) => count.saturating_mul(100),
            Self::Percentage(text) => text.trim_end_matches('%').parse().map_or(0, |share| size.saturating_mul(share)),
        }
    }
}

impl JsonSchema for Amount {
    fn schema_name() -> Cow<'static, str> {
        "Amount".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "x-kubernetes-int-or-string": true,
            "x-kubernetes-validations": [{
                "rule": "type(self) == int ? self >= 0 && self <= 10000 : self.matches('^(100|[1-9]?[0-9])%$')",
                "message": "must be a number of nodes up to 10000, or a percentage such as 25%",
            }],
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutStatus {
    /// The size that the group has without its surge, and ends with. It follows the autoscaler.
    #[schemars(with = "i32")]
    pub target_size: u32,
    /// How many new nodes are usable.
    #[schemars(with = "i32")]
    pub new_nodes: u32,
    /// How many old instances are left.
    #[schemars(with = "i32")]
    pub old_nodes: u32,
    /// Drover's own memory: the revisions' total size as Drover left it. Any difference is the autoscaler's doing.
    #[schemars(with = "i32")]
    pub accounted_size: u32,
    /// Drover's own memory: each revision as it was then, which shows whether the autoscaler has removed a node or only
    /// an empty place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accounted_revisions: Vec<AccountedRevision>,
    /// Drover's own memory: how much of `targetSize` the autoscaler has asked for and not yet got.
    #[serde(default, skip_serializing_if = "is_zero")]
    #[schemars(with = "i32")]
    pub pending_growth: u32,
    /// The last stack whose nodes are known to work. While that is an old one, the new one is on trial.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proven_stack: Option<String>,
    /// Drover's own memory: since when that stack has been short of nodes, during a trial.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback_short_since: Option<Time>,
    /// Drover's own memory: nodes were added beyond `maxSurge` to reach a zone. The spare ones leave at the end.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_spare_nodes: bool,
    /// Drover's own memory: the `desiredCapacity` that `targetSize` has taken in.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>")]
    pub desired_capacity: Option<u32>,
    /// Drover's own memory: since when the revision on trial has had instances, and none that is a usable node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unjoined_since: Option<Time>,
    /// How far `spec.rollout.canary` has got.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canary: Option<CanaryStatus>,
    /// It is stalled or waits for long, so it does not count towards `maxConcurrentRollouts`, and queues to go on.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub gave_up_turn: bool,
    /// The first pod that may not be evicted, or whose eviction is being refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked_by: Option<BlockedBy>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CanaryStatus {
    /// The revision that it tries.
    pub stack_name: String,
    #[serde(flatten)]
    pub progress: CanaryProgress,
    /// Drover's own memory: the ReplicaSets and StatefulSets that have had a Ready pod on it during the soak.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(with = "Vec<String>")]
    pub watched: BTreeSet<String>,
}

// A revision's record holds this too.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CanaryProgress {
    /// Since when pods have run on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soaking_since: Option<Time>,
    /// Someone has run `drover rollout approve`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub approved: bool,
    /// The rest of the nodes may follow.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub passed: bool,
}

#[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
pub(crate) fn is_zero(count: &u32) -> bool {
    *count == 0
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AccountedRevision {
    /// The stack's name.
    pub stack_name: String,
    /// How many nodes AWS was asked for.
    #[schemars(with = "i32")]
    pub size: u32,
    /// How many of them had joined.
    #[schemars(with = "i32")]
    pub joined: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BlockedBy {
    /// The node being drained.
    pub node: String,
    /// The pod, as `namespace/name`.
    pub pod: String,
    /// The PodDisruptionBudget, if the API server names one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget: Option<String>,
    /// When the node's drain began.
    pub since: Time,
}
