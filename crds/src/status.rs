//! What every kind's status has in common.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The condition types.
pub mod condition {
    /// It works.
    pub const READY: &str = "Ready";
    /// Drover is working towards the spec. Absent otherwise.
    pub const RECONCILING: &str = "Reconciling";
    /// Drover cannot go on without help. Absent otherwise.
    pub const STALLED: &str = "Stalled";
    /// On a NodeGroup: it has the usable nodes that it should, whatever a roll is doing or waiting for. `Unknown` while
    /// Drover does not look, as when the group is suspended or its cluster is out of reach.
    pub const AVAILABLE: &str = "Available";
    /// On a WorkloadCluster: false while aws-auth does not parse, or its broken text awaits review.
    pub const AWS_AUTH_INTACT: &str = "AwsAuthIntact";
}

/// The part of a status that kstatus, Argo CD and Flux read.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// The generation that the conditions describe; -1 until Drover has seen the resource.
    #[serde(default = "unobserved")]
    pub observed_generation: i64,
    /// `Ready` always. While it is false there is also `Reconciling` or `Stalled`, unless the resource is suspended.
    /// A NodeGroup also has `Available`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Hazards that do not stop it from working, the most severe first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
    /// The value of the annotation `eks.drover.dev/reconcile-requested-at` that was last acted on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_handled_reconcile_at: Option<String>,
}

fn unobserved() -> i64 {
    -1
}

impl Default for Progress {
    fn default() -> Self {
        Self {
            observed_generation: unobserved(),
            conditions: Vec::new(),
            findings: Vec::new(),
            last_handled_reconcile_at: None,
        }
    }
}

impl Progress {
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == type_)
    }

    pub fn is_true(&self, type_: &str) -> bool {
        self.condition(type_).is_some_and(|condition| condition.status == "True")
    }

    pub fn is_suspended(&self) -> bool {
        self.condition(condition::READY).is_some_and(|ready| ready.reason == crate::Reason::Suspended.as_str())
    }

    /// Whether the condition is true of this generation of the spec.
    pub fn holds(&self, type_: &str, generation: Option<i64>) -> bool {
        Some(self.observed_generation) == generation && self.is_true(type_)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// `error`, `warning` or `info`.
    pub severity: Severity,
    /// A stable name for the kind of finding.
    pub code: String,
    /// The cause and the remedy.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Info,
}
