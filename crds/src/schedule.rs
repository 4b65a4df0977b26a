//! When nodes may be replaced.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Duration, rules};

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

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = rules::freeze()))]
pub struct Freeze {
    /// When it begins, such as `2027-11-25T00:00:00Z`.
    #[schemars(with = "rules::Moment")]
    pub from: Time,
    /// When it ends.
    #[schemars(with = "rules::Moment")]
    pub until: Time,
    /// Shown in the status of each group that waits.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 200))]
    pub reason: Option<String>,
}
