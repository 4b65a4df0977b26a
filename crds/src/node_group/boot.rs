//! What a node does before it joins.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::rules;

// Its fields stand directly under `spec`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Boot {
    /// Commands that run before the node joins: bash, or PowerShell on Windows. Anyone who may describe the instance
    /// can read them. A node on which one fails joins with a label that says so, and a new one that fails holds a roll.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::Command>", length(max = 64), extend("x-kubernetes-validations" = rules::commands()))]
    pub pre_bootstrap_commands: Vec<String>,
    /// Runs instead of the image's bootstrap. On Amazon Linux 2023 it is a NodeConfig, which is merged over Drover's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::Command>")]
    pub override_bootstrap_command: Option<String>,
    /// Fields of a KubeletConfiguration, on Amazon Linux and Ubuntu.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kubelet_extra_config: Option<Document>,
    /// The most pods on a node. By default, or if 0, the image goes by the instance's addresses.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 0, max = 10_000))]
    pub max_pods_per_node: Option<u32>,
    /// The pods' name server. Defaults to the cluster's.
    #[serde(rename = "clusterDNS", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::IpAddress>")]
    pub cluster_dns: Option<String>,
    /// For `amiFamily: Bottlerocket`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bottlerocket: Option<Bottlerocket>,
    /// Every image runs containerd; this only lets an eksctl block say so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container_runtime: Option<ContainerRuntime>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bottlerocket {
    /// Runs the admin container. Defaults to whether SSH is allowed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enable_admin_container: Option<bool>,
    /// Bottlerocket's settings, without the leading `settings`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settings: Option<Document>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ContainerRuntime {
    Containerd,
}

/// An object in someone else's format, which Drover passes on.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Document(pub Map<String, Value>);

impl JsonSchema for Document {
    fn schema_name() -> Cow<'static, str> {
        "Document".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        // CEL cannot see into it, so `limits` has the rest.
        json_schema!({"type": "object", "maxProperties": 256, "x-kubernetes-preserve-unknown-fields": true})
    }
}
