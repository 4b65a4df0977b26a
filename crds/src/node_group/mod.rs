mod boot;
mod iam;
mod instance;
mod options;
mod purchase;
mod status;
mod volume;

use std::collections::BTreeMap;

use jiff::SignedDuration;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

pub use self::boot::*;
pub use self::iam::*;
pub use self::instance::*;
pub use self::options::*;
pub use self::purchase::*;
pub use self::status::*;
pub use self::volume::*;
use crate::{
    AmiFamily, Canary, DeletionPolicy, Drain, Duration, MaintenanceWindow, OnDrainTimeout, OnRegression, Repair,
    Rollout, rules,
};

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
    /// Lets an eksctl block be pasted whole. It must equal `metadata.name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63))]
    pub name: Option<String>,
    /// The EC2 instance type, which also chooses the image for Arm, NVIDIA or Neuron. Defaults to `m5.large`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::InstanceTypeOrMixed>")]
    pub instance_type: Option<String>,
    #[serde(flatten)]
    pub purchase: Purchase,
    /// The operating system. Defaults to `AmazonLinux2023`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ami_family: Option<AmiFamily>,
    /// An image of your own, which boots as `amiFamily` does. By default, or if `auto` or `auto-ssm`, the published one
    /// is used.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::Ami>")]
    pub ami: Option<String>,
    /// The nodes' Kubernetes version, such as `"1.34"`. Defaults to the cluster's when the group is made, and then
    /// stays.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::Version>")]
    pub version: Option<String>,
    /// The image's release, such as `1.34.2-20260108` or Bottlerocket's `1.52.0-b7ac6e1a`, or
    /// `Latest` to replace nodes whenever AWS publishes one that the cluster's `releases` allows.
    /// Defaults to the latest when the group is made or its version changes, and then stays.
    #[serde(default, deserialize_with = "unless_empty", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::ReleaseVersion>")]
    pub release_version: Option<String>,
    /// The fewest nodes. A new group defaults to `desiredCapacity`, or else to the lower of 2 and `maxSize`; one that
    /// exists keeps its minimum.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 0, max = 10_000))]
    pub min_size: Option<u32>,
    /// The most nodes. A new group defaults to `desiredCapacity`, or else to `minSize`, and if managed to at least 1;
    /// one that exists keeps its maximum.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 0, max = 10_000))]
    pub max_size: Option<u32>,
    /// Applied at creation and when its value changes. In between, the size belongs to the autoscaler. Removing it
    /// changes nothing.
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
    /// Node taints, changed in place. A node gets a new `NoExecute` taint once the pods that do not tolerate it have
    /// been drained off it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 50), extend("x-kubernetes-validations" = rules::taints()))]
    pub taints: Vec<Taint>,
    /// The nodes' role. Unless an existing one is named, Drover makes one for this group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub iam: Option<Iam>,
    /// Subnets in the cluster's VPC, each by its id, its CIDR block or its `Name` tag. Defaults to the cluster's own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::Subnet>", length(max = 32))]
    pub subnets: Vec<String>,
    /// Uses only the cluster's subnets in these zones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::Zone>", length(max = 16))]
    pub availability_zones: Vec<String>,
    /// Whether the subnets are private or public. By default, private ones are used where the cluster has them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private_networking: Option<bool>,
    #[serde(flatten)]
    pub volume: Volume,
    /// Further EBS volumes, which are deleted with their instance.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub additional_volumes: Vec<AdditionalVolume>,
    #[serde(flatten)]
    pub instance: InstanceOptions,
    #[serde(flatten)]
    pub boot: Boot,
    /// A launch template of your own, instead of the fields for images, volumes, instances and booting. Managed only.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch_template: Option<LaunchTemplate>,
    #[serde(flatten)]
    pub options: GroupOptions,
    /// Refused: Drover does not make nodes on Outposts.
    #[serde(rename = "outpostARN", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::Outpost>")]
    pub outpost_arn: Option<String>,
    /// Refused: name the Local Zone's subnets in `subnets`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::LocalZones>")]
    pub local_zones: Option<Vec<String>>,
    /// Takes over an eksctl node group with its nodes, instead of making new ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adopt: Option<Adopt>,
    /// How nodes are replaced, after an edit that needs new ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Rollout>,
    /// When nodes may be replaced, in place of the cluster's windows. An empty list means always.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32))]
    pub maintenance_windows: Option<Vec<MaintenanceWindow>>,
    /// How nodes are drained before they are terminated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drain: Option<Drain>,
    /// Replaces a node that stays NotReady, has a bad condition, or whose Node was deleted. Off if absent; `repair: {}`
    /// takes the defaults.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repair: Option<Repair>,
    /// Replaces each node in the last tenth of this age, in maintenance windows. Off if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_node_age: Option<Duration>,
    /// `Delete`, the default, drains the nodes and deletes the stacks with the resource; `Orphan` leaves them running.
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

impl Taint {
    /// As a Node has it.
    pub fn on_node(&self) -> k8s_openapi::api::core::v1::Taint {
        let value = (!self.value.is_empty()).then(|| self.value.clone());
        k8s_openapi::api::core::v1::Taint {
            key: self.key.clone(),
            value,
            effect: self.effect.as_str().into(),
            time_added: None,
        }
    }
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
#[serde(rename_all = "camelCase")]
pub struct Adopt {
    /// The stack, such as `eksctl-dev-nodegroup-workers`. `drover import` fills it in.
    #[schemars(with = "rules::StackName")]
    pub stack_name: String,
}

/// `eksctl --dry-run` writes some fields that are unset as `""` or `{}`.
fn unless_empty<'de, D, T>(deserializer: D) -> Result<Option<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de> + Default + PartialEq,
{
    Ok(Option::<T>::deserialize(deserializer)?.filter(|value| *value != T::default()))
}

/// It writes others as null, which server-side apply passes on.
fn false_if_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or(false))
}

impl NodeGroupSpec {
    pub const DEFAULT_INSTANCE_TYPE: &str = "m5.large";

    /// The types that are named, in whichever field. Empty where a selector, a launch template or the default decides.
    pub fn named_instance_types(&self) -> Vec<String> {
        let Purchase { instance_types, instances_distribution, .. } = &self.purchase;
        let single = self.instance_type.iter().filter(|name| *name != "mixed");
        let mixed = instances_distribution.iter().flat_map(|distribution| &distribution.instance_types);
        single.chain(instance_types).chain(mixed).cloned().collect()
    }

    pub fn family(&self) -> AmiFamily {
        self.ami_family.unwrap_or_default()
    }

    pub fn custom_ami(&self) -> Option<&str> {
        self.ami.as_deref().filter(|ami| ami.starts_with("ami-"))
    }

    pub fn allowed_ssh(&self) -> Option<&Ssh> {
        self.instance.ssh.as_ref().filter(|ssh| ssh.is_allowed())
    }

    pub fn adopted_stack(&self) -> Option<&str> {
        self.adopt.as_ref().map(|adopt| adopt.stack_name.as_str())
    }

    pub fn role_name(&self) -> Option<&str> {
        self.iam.as_ref()?.instance_role_name.as_deref()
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

    pub fn canary(&self) -> Option<&Canary> {
        self.rollout.as_ref()?.canary.as_ref()
    }

    pub fn rolls_back(&self) -> bool {
        self.rollout.as_ref().and_then(|rollout| rollout.on_regression) != Some(OnRegression::Pause)
    }

    pub fn rolls_after(&self) -> &[String] {
        self.rollout.as_ref().map_or(&[], |rollout| &rollout.after)
    }

    pub fn is_paused(&self) -> bool {
        self.rollout.as_ref().is_some_and(|rollout| rollout.paused)
    }

    pub fn drain_timeout(&self) -> SignedDuration {
        let timeout = self.drain.as_ref().and_then(|drain| drain.timeout);
        timeout.map_or(SignedDuration::from_mins(30), |timeout| timeout.0)
    }

    pub fn load_balancer_delay(&self) -> SignedDuration {
        let delay = self.drain.as_ref().and_then(|drain| drain.load_balancer_delay);
        delay.map_or(SignedDuration::from_mins(1), |delay| delay.0)
    }

    pub fn reschedule_timeout(&self) -> SignedDuration {
        let timeout = self.drain.as_ref().and_then(|drain| drain.reschedule_timeout);
        timeout.map_or(SignedDuration::from_mins(5), |timeout| timeout.0)
    }

    /// Also how far apart repairs are after a storm, so it has a value even if `repair` is off.
    pub fn repair_after(&self) -> SignedDuration {
        let after = self.repair.as_ref().and_then(|repair| repair.after);
        after.map_or(SignedDuration::from_mins(10), |after| after.0)
    }

    pub fn allows_stranding(&self) -> bool {
        self.drain.as_ref().is_some_and(|drain| drain.allow_stranding)
    }

    pub fn forces_drain(&self) -> bool {
        self.drain.as_ref().is_some_and(|drain| drain.on_timeout == Some(OnDrainTimeout::Force))
    }
}
