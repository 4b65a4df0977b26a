use std::borrow::Cow;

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
    /// How long nodes may be missing before the group stalls. Defaults to `15m`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub join_timeout: Option<Duration>,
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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MaintenanceWindow {
    /// The days on which it opens. Defaults to every day.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 7))]
    pub days: Vec<Day>,
    /// When it opens, such as `22:00`.
    #[schemars(with = "rules::TimeOfDay")]
    pub start: String,
    /// How long it stays open, up to a week.
    pub duration: Duration,
    /// An IANA time zone, such as `Europe/London`. Defaults to `UTC`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub time_zone: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Day {
    Monday,
    Tuesday,
    Wednesday,
    Thursday,
    Friday,
    Saturday,
    Sunday,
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
    /// The first pod that may not be evicted, or whose eviction is being refused.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked_by: Option<BlockedBy>,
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
