//! Snapshots of AWS resources, for tests to assert on.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use crate::aws::Cloud;
use crate::aws::autoscaling::ScalingGroup;
use crate::aws::cloudformation::Stack;
use crate::aws::ec2::{Instance, InstanceState, Market};
use crate::aws::eks::NodeGroup;
use crate::{Boot, StackStatus};

#[derive(Clone, Debug, PartialEq)]
pub struct StackInfo {
    pub name: String,
    pub id: String,
    pub status: StackStatus,
    pub reason: Option<String>,
    /// Against termination.
    pub is_protected: bool,
    pub tags: BTreeMap<String, String>,
    pub template: Value,
    pub outputs: BTreeMap<String, String>,
    /// Physical ids by logical id.
    pub resources: BTreeMap<String, String>,
}

impl StackInfo {
    pub(super) fn of(stack: &Stack) -> Self {
        Self {
            name: stack.name.clone(),
            id: stack.id.clone(),
            status: stack.status,
            reason: stack.reason.clone(),
            is_protected: stack.is_protected,
            tags: stack.tags.clone(),
            template: stack.template.json.clone(),
            outputs: stack.outputs.clone(),
            resources: stack.physical_ids().map(|(logical, physical)| (logical.into(), physical.into())).collect(),
        }
    }

    pub fn is_deleted(&self) -> bool {
        self.status == StackStatus::DeleteComplete
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct InstanceInfo {
    pub id: String,
    /// `pending`, `running`, `shutting-down` or `terminated`.
    pub state: &'static str,
    /// The private DNS name, which is also the node's.
    pub node_name: String,
    pub instance_type: String,
    pub image_id: String,
    pub subnet_id: String,
    pub zone: String,
    pub is_spot: bool,
    /// The `LaunchTemplateData` that it was launched from.
    pub launch_data: Value,
    pub role_arn: Option<String>,
    pub scaling_group: Option<String>,
    pub tags: BTreeMap<String, String>,
    pub user_data: String,
    /// What `GetConsoleOutput` returns, which says why a boot failed.
    pub console: String,
    pub launched: Timestamp,
    pub terminated: Option<Timestamp>,
    /// What its user data came to, once its kubelet has started.
    pub boot: Option<Boot>,
    pub joined: bool,
}

impl InstanceInfo {
    pub(super) fn of(instance: &Instance) -> Self {
        Self {
            id: instance.id.clone(),
            state: instance.state.name(),
            node_name: instance.dns_name.clone(),
            instance_type: instance.hardware.name.clone(),
            image_id: instance.image.id.clone(),
            subnet_id: instance.subnet.id.clone(),
            zone: instance.subnet.zone.clone(),
            is_spot: instance.launch.market == Market::Spot,
            launch_data: Value::clone(&instance.launch.data),
            role_arn: instance.role_arn.clone(),
            scaling_group: instance.scaling_group.clone(),
            tags: instance.tags.clone(),
            user_data: String::from_utf8_lossy(&instance.launch.user_data).into_owned(),
            console: instance.console.clone(),
            launched: instance.launched,
            terminated: instance.terminated,
            boot: instance.boot.clone(),
            joined: instance.joined.is_some(),
        }
    }

    pub fn is_terminated(&self) -> bool {
        self.state == InstanceState::Terminated.name()
    }

    /// Whether the other had been launched, and not yet terminated, when this one was launched.
    pub fn was_launched_beside(&self, other: &Self) -> bool {
        other.launched < self.launched && other.terminated.is_none_or(|terminated| terminated > self.launched)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct ScalingGroupInfo {
    pub name: String,
    pub min: u32,
    pub max: u32,
    pub desired: u32,
    pub instance_ids: Vec<String>,
    pub subnet_ids: Vec<String>,
    pub suspended_processes: Vec<String>,
    /// The names of its termination hooks.
    pub hooks: Vec<String>,
    /// Its load balancers, metrics, instance lifetime and mixed instances policy, under their names in a template.
    pub options: Value,
    pub tags: BTreeMap<String, String>,
}

impl ScalingGroupInfo {
    pub(super) fn of(group: &ScalingGroup) -> Self {
        Self {
            name: group.name.clone(),
            min: group.size.min,
            max: group.size.max,
            desired: group.size.desired,
            instance_ids: group.instance_ids.clone(),
            subnet_ids: group.subnets.clone(),
            suspended_processes: group.suspended.iter().cloned().collect(),
            hooks: group.hooks.keys().cloned().collect(),
            options: group.options.clone(),
            tags: group.tags.clone(),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct NodeGroupInfo {
    pub cluster: String,
    pub name: String,
    /// As EKS spells it, such as `ACTIVE`.
    pub status: &'static str,
    pub role_arn: String,
    pub min: u32,
    pub max: u32,
    pub desired: u32,
    pub labels: BTreeMap<String, String>,
    /// Each as `key=value:Effect`.
    pub taints: Vec<String>,
    pub scaling_group: Option<String>,
    /// The code of its health issue.
    pub issue: Option<&'static str>,
    pub tags: BTreeMap<String, String>,
}

impl NodeGroupInfo {
    pub(super) fn of(group: &NodeGroup, cloud: &Cloud) -> Self {
        let size = group.size(cloud);
        Self {
            cluster: group.spec.cluster.clone(),
            name: group.name.clone(),
            status: group.status.name(),
            role_arn: group.spec.role_arn.clone(),
            min: size.min,
            max: size.max,
            desired: size.desired,
            labels: group.spec.labels.clone(),
            taints: group.spec.taints.iter().map(ToString::to_string).collect(),
            scaling_group: group.scaling_group.clone(),
            issue: group.issue.as_ref().map(|issue| issue.code),
            tags: group.tags.clone(),
        }
    }
}
