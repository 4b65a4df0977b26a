use std::collections::BTreeMap;

use jiff::SignedDuration;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Duration, NodeGroupStatus, Rollout, rules};

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "eks.drover.dev",
    version = "v1alpha1",
    kind = "NodeGroup",
    doc = "A group of like nodes in a workload cluster.",
    namespaced,
    shortname = "ng",
    category = "drover",
    status = "NodeGroupStatus",
    derive = "PartialEq",
    scale(spec_replicas_path = ".spec.desiredCapacity", status_replicas_path = ".status.readyNodes"),
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.cluster"),
    printcolumn(name = "Type", type_ = "string", json_path = ".spec.type"),
    printcolumn(name = "Size", type_ = "integer", json_path = ".status.size"),
    printcolumn(name = "Nodes", type_ = "integer", json_path = ".status.readyNodes"),
    printcolumn(name = "Stack", type_ = "string", json_path = ".status.revisions[*].stackName", priority = 1),
    printcolumn(name = "Role", type_ = "string", json_path = ".status.roleARN", priority = 1)
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::node_group()))]
pub struct NodeGroupSpec {
    /// The name of a WorkloadCluster. Immutable.
    #[schemars(with = "rules::ClusterRef")]
    pub cluster: String,
    /// `SelfManaged` is an Auto Scaling group; `Managed` is an EKS managed node group.
    #[serde(rename = "type")]
    pub type_: GroupType,
    /// The EC2 instance type, which also chooses between x86 and Arm. Defaults to `m5.large`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::InstanceType>")]
    pub instance_type: Option<String>,
    /// The operating system. Defaults to `AmazonLinux2023`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ami_family: Option<AmiFamily>,
    /// The nodes' Kubernetes version, such as `"1.34"`. Defaults to the cluster's when the group is made, and then
    /// stays.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::Version>")]
    pub version: Option<String>,
    /// The image's release, such as `1.34.2-20260108`, or `Latest` to replace nodes whenever AWS publishes one.
    /// Defaults to the latest when the group is made or its version changes, and then stays.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::ReleaseVersion>")]
    pub release_version: Option<String>,
    /// The fewest nodes. Defaults to `desiredCapacity`, or else to 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 0, max = 10_000))]
    pub min_size: Option<u32>,
    /// The most nodes. Defaults to `desiredCapacity`, or else to `minSize`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 0, max = 10_000))]
    pub max_size: Option<u32>,
    /// Applied at creation and when its value changes. In between, the size belongs to the autoscaler.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 0, max = 10_000))]
    pub desired_capacity: Option<u32>,
    /// Node labels, changed in place. Those that a kubelet may not set are added once the node has joined.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(
        with = "BTreeMap<String, rules::LabelValue>",
        extend("maxProperties" = 100, "x-kubernetes-validations" = rules::label_keys())
    )]
    pub labels: BTreeMap<String, String>,
    /// Node taints, changed in place. Adding a `NoExecute` taint evicts pods without regard to their budgets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50), extend("x-kubernetes-validations" = rules::taints()))]
    pub taints: Vec<Taint>,
    /// An existing role for the nodes. Without one, Drover makes a role for this group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iam: Option<Iam>,
    /// Subnet ids in the cluster's VPC. Defaults to the cluster's own subnets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::SubnetId>", length(max = 32))]
    pub subnets: Vec<String>,
    /// Whether the subnets are private or public. By default, private ones are used where the cluster has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private_networking: Option<bool>,
    /// The size in GiB of the root volume, which is encrypted gp3. Defaults to 80.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 20, max = 16_384))]
    pub volume_size: Option<u32>,
    /// How nodes are replaced, after an edit that needs new ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Rollout>,
    /// How nodes are emptied before they end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drain: Option<Drain>,
    /// `Delete`, the default, drains the nodes and deletes the stacks with the resource; `Orphan` leaves everything.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,
    /// Changes nothing in AWS and keeps the role authorised. Edits and deletion wait until it is resumed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum GroupType {
    #[default]
    SelfManaged,
    Managed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AmiFamily {
    #[default]
    AmazonLinux2023,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DeletionPolicy {
    Delete,
    Orphan,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Taint {
    /// The taint's key.
    #[schemars(with = "rules::TaintKey")]
    pub key: String,
    /// The taint's value, which may be empty.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(with = "rules::LabelValue")]
    pub value: String,
    /// What happens to pods that do not tolerate it.
    #[schemars(extend("maxLength" = 16))]
    pub effect: TaintEffect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum TaintEffect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

impl TaintEffect {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::NoSchedule => "NoSchedule",
            Self::PreferNoSchedule => "PreferNoSchedule",
            Self::NoExecute => "NoExecute",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Iam {
    /// The nodes' role. Any number of groups may share one.
    #[serde(rename = "instanceRoleARN", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::RoleArn>")]
    pub instance_role_arn: Option<String>,
    /// An instance profile that holds the role. EKS makes its own for a managed group, so there it only names the role.
    #[serde(rename = "instanceProfileARN", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::ProfileArn>")]
    pub instance_profile_arn: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Drain {
    /// How long a node may take to drain. Defaults to `30m`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<Duration>,
    /// `Stall`, the default, reports the timeout and keeps trying; `Force` ends the node with its pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_timeout: Option<OnDrainTimeout>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum OnDrainTimeout {
    Stall,
    Force,
}

impl NodeGroupSpec {
    pub const DEFAULT_INSTANCE_TYPE: &str = "m5.large";
    pub const DEFAULT_VOLUME_SIZE: u32 = 80;

    pub fn instance_type(&self) -> &str {
        self.instance_type.as_deref().unwrap_or(Self::DEFAULT_INSTANCE_TYPE)
    }

    pub fn volume_size(&self) -> u32 {
        self.volume_size.unwrap_or(Self::DEFAULT_VOLUME_SIZE)
    }

    pub fn role_arn(&self) -> Option<&str> {
        self.iam.as_ref()?.instance_role_arn.as_deref()
    }

    pub fn profile_arn(&self) -> Option<&str> {
        self.iam.as_ref()?.instance_profile_arn.as_deref()
    }

    pub fn supplies_role(&self) -> bool {
        self.role_arn().is_some() || self.profile_arn().is_some()
    }

    pub fn follows_releases(&self) -> bool {
        self.release_version.as_deref() == Some("Latest")
    }

    pub fn join_timeout(&self) -> SignedDuration {
        let timeout = self.rollout.as_ref().and_then(|rollout| rollout.join_timeout);
        timeout.map_or(SignedDuration::from_mins(15), |timeout| timeout.0)
    }

    pub fn drain_timeout(&self) -> SignedDuration {
        let timeout = self.drain.as_ref().and_then(|drain| drain.timeout);
        timeout.map_or(SignedDuration::from_mins(30), |timeout| timeout.0)
    }

    pub fn forces_drain(&self) -> bool {
        self.drain.as_ref().is_some_and(|drain| drain.on_timeout == Some(OnDrainTimeout::Force))
    }
}
