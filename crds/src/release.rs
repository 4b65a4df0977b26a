//! Which releases `Latest` may take, and what a group has seen of them.

use std::fmt;

use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AmiFamily, Duration, rules};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::releases()))]
pub struct ReleasePolicy {
    /// WorkloadClusters in each of which a release must have served first, on the same family and Kubernetes version.
    /// One rollback there blocks it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::ClusterName>", length(max = 16))]
    pub follow: Vec<String>,
    /// For how long it must have served there. Defaults to `24h`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub soak: Option<Duration>,
    /// How long a release must have been on offer, from when Drover first saw it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_age: Option<Duration>,
    /// Releases that `releaseVersion: Latest` never takes, such as `1.34.2-20260108`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::ReleaseName>", length(max = 100))]
    pub blocked: Vec<String>,
}

impl ReleasePolicy {
    pub fn soak(&self) -> SignedDuration {
        self.soak.map_or(SignedDuration::from_hours(24), |soak| soak.0)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Release {
    /// The operating system.
    #[schemars(with = "String")]
    pub ami_family: AmiFamily,
    /// The Kubernetes version.
    pub version: String,
    /// The release, or the image's id where releases have no names.
    pub release_version: String,
}

impl Release {
    /// Whether both are of one family and Kubernetes version.
    pub fn is_in_line_with(&self, other: &Self) -> bool {
        (self.ami_family, &self.version) == (other.ami_family, &other.version)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.release_version)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseStatus {
    /// The last releases that all the nodes have run, oldest first. Clusters that follow this one go by these.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub served: Vec<ReleasePeriod>,
    /// The releases that AWS has recommended since, each with the time at which Drover first saw it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub offered: Vec<ReleasePeriod>,
    /// The last releases that were a regression, or were aborted, in a roll that changed nothing else.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed: Vec<Release>,
    /// Why `Latest` does not take `availableRelease`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiting: Option<String>,
}

impl ReleaseStatus {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Since when AWS has recommended a newer release than the nodes run.
    pub fn outdated_since(&self) -> Option<&Time> {
        self.offered.first().map(|offer| &offer.since)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ReleasePeriod {
    #[serde(flatten)]
    pub release: Release,
    /// When it began.
    pub since: Time,
    /// When it ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
}
