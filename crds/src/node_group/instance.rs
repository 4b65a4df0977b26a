//! The EC2 settings of each instance.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules;

// Its fields stand directly under `spec`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InstanceOptions {
    /// AWS tags for the group, and its instances, volumes and network interfaces. ASCII only. Changed in place on the
    /// group and for new instances; those that run keep theirs.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(
        with = "BTreeMap<String, rules::TagValue>",
        extend("maxProperties" = 30, "x-kubernetes-validations" = rules::tag_keys())
    )]
    pub tags: BTreeMap<String, String>,
    /// The instances' `Name` tag. Defaults to the cluster's name and the group's. Changed as `tags` are.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::InstanceName>")]
    pub instance_name: Option<String>,
    /// Goes before that name.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::InstanceName>")]
    pub instance_prefix: Option<String>,
    /// Defaults to the cluster security group, or to the running nodes' groups if they do not admit that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub security_groups: Option<SecurityGroups>,
    /// Signing in to the nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ssh: Option<Ssh>,
    /// Dedicated EBS bandwidth. Defaults to the instance type's own setting.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ebs_optimized: Option<bool>,
    /// Requires tokens for instance metadata. Defaults to true.
    #[serde(rename = "disableIMDSv1", skip_serializing_if = "Option::is_none")]
    pub disable_imdsv1: Option<bool>,
    /// Keeps pods that are not on the host's network from the instance's metadata, and so from its role. A new
    /// group defaults to true if Drover makes its role and that has no extra policy; one that exists keeps what it has.
    #[serde(rename = "disablePodIMDS", skip_serializing_if = "Option::is_none")]
    pub disable_pod_imds: Option<bool>,
    /// For burstable instance types.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cpu_credits: Option<CpuCredits>,
    /// Sends EC2's metrics every minute.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub enable_detailed_monitoring: bool,
    /// An existing placement group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub placement: Option<Placement>,
    /// Gives each network card an Elastic Fabric Adapter. Without `placement`, the nodes share one zone and a new
    /// cluster placement group.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub efa_enabled: bool,
    /// Allows Nitro Enclaves.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub enclave_enabled: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecurityGroups {
    /// Further security groups.
    #[serde(rename = "attachIDs", default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::SecurityGroupId>", length(max = 14))]
    pub attach_ids: Vec<String>,
    /// Attaches the cluster security group, which lets nodes reach each other and the control plane. Without this
    /// field, a new group gets the running nodes' groups instead if they do not admit it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub with_shared: Option<bool>,
    /// Without `withShared`, makes a security group for the control plane's traffic alone. Defaults to true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub with_local: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::ssh()))]
pub struct Ssh {
    /// Opens `port`, and installs the key if one is given. Defaults to whether one is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allow: Option<bool>,
    /// An existing EC2 key pair.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::KeyName>")]
    pub public_key_name: Option<String>,
    /// A public key in OpenSSH's format, to make a key pair from. Its comment is ignored.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::PublicKey>")]
    pub public_key: Option<String>,
    /// Refused: the operator cannot read your files. `drover convert` turns it into `publicKey`.
    #[serde(default, deserialize_with = "super::unless_empty", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::KeyPath>")]
    pub public_key_path: Option<String>,
    /// The security groups that may connect.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::SecurityGroupId>", length(max = 16))]
    pub source_security_group_ids: Vec<String>,
    /// The addresses that may connect, such as `0.0.0.0/0` for everyone. A new group with no source of either kind is open
    /// to its VPC; one that exists keeps what it has.
    #[serde(rename = "sourceCIDRs", default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::Cidr>", length(max = 16))]
    pub source_cidrs: Vec<String>,
    /// 22, or 3389 for Remote Desktop. A new group defaults to 3389 on Windows and otherwise to 22; one that exists keeps
    /// what it has.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 22, max = 3389))]
    pub port: Option<u16>,
    /// Gives the role that Drover makes the policy that Session Manager needs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(deserialize_with = "super::false_if_null")]
    #[schemars(with = "Option<bool>")]
    pub enable_ssm: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CpuCredits {
    Standard,
    Unlimited,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Placement {
    /// Its name.
    #[schemars(with = "rules::AwsName")]
    pub group_name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LaunchTemplate {
    /// The launch template.
    #[schemars(with = "rules::LaunchTemplateId")]
    pub id: String,
    /// Its version number, in quotes. Defaults to the default version when nodes are made or replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::LaunchTemplateVersion>")]
    pub version: Option<String>,
}

impl Ssh {
    pub const EVERYONE: [&str; 2] = ["0.0.0.0/0", "::/0"];

    pub fn names_sources(&self) -> bool {
        !self.source_security_group_ids.is_empty() || !self.source_cidrs.is_empty()
    }

    pub fn is_allowed(&self) -> bool {
        self.allow.unwrap_or(self.public_key.is_some() || self.public_key_name.is_some())
    }
}
