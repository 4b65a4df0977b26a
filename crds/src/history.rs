//! A group's rolls: the one that is due, those that were, and one that is not to be tried again.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DueRoll {
    /// What `drover rollout now`, `approve` and `abort` name it by: its revision, and its number in the history.
    pub id: String,
    /// The release that it moves to.
    pub release_version: String,
    /// Since when it has been due.
    pub since: Time,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RollRecord {
    /// One more than the last.
    #[schemars(with = "i32")]
    pub number: u32,
    /// The revision that it moves to.
    pub stack_name: String,
    /// What needed new nodes, such as `spec.releaseVersion`.
    pub cause: String,
    /// The release of the old nodes.
    pub from_release: String,
    /// That of the new ones.
    pub to_release: String,
    /// When it began.
    pub started_at: Time,
    /// When it came to its outcome.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Time>,
    /// `Superseded` means that the spec came to ask for something else.
    pub outcome: RollOutcome,
    /// Why it was rolled back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<String>,
}

impl RollRecord {
    pub const MAX_KEPT: usize = 10;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum RollOutcome {
    InProgress,
    Completed,
    RolledBack,
    Aborted,
    Superseded,
}

// A revision's record holds this too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verdict {
    /// The revision that the group stays on.
    pub survivor: String,
    /// What went wrong.
    pub evidence: String,
    /// When that was decided.
    pub at: Time,
    /// The release, if that was all that had changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed_release: Option<crate::Release>,
    /// Drover's own memory: a digest of the spec that was tried. Another is tried afresh.
    pub spec: String,
    /// Drover's own memory: likewise, of the last `drover rollout restart`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restart: Option<String>,
    /// Drover's own memory: likewise, the release that `Latest` stood for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub latest: Option<String>,
}
