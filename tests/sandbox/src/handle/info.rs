//! Snapshots of AWS resources, for tests to assert on.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use crate::StackStatus;
use crate::aws::Cloud;
use crate::aws::autoscaling::ScalingGroup;
use crate::aws::cloudformation::Stack;
use crate::aws::ec2::{Instance, InstanceState};
use crate::aws::eks::NodeGroup;

#[derive(Clone, Debug, PartialEq)]
pub struct StackInfo {
    pub name: String,
    pub id: String,
    pub status: StackStatus,
    pub reason: Option<String>,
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
    pub role_arn: Option<String>,
    pub scaling_group: Option<String>,
    pub tags: BTreeMap<String, String>,
    pub user_data: String,
    /// What `GetConsoleOutput` returns, which says why a boot failed.
    pub console: String,
    pub launched: Timestamp,
    /// The instances that were not yet terminated when this one was launched.
    pub launched_beside: Vec<String>,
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
            role_arn: instance.role_arn.clone(),
            scaling_group: instance.scaling_group.clone(),
            tags: instance.tags.clone(),
            user_data: String::from_utf8_lossy(&instance.launch.user_data).into_owned(),
            console: instance.console.clone(),
            launched: instance.launched,
            launched_beside: instance.launched_beside.clone(),
            joined: instance.joined.is_some(),
        }
    }

    pub fn is_terminated(&self) -> bool {
        self.state == InstanceState::Terminated.name()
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
