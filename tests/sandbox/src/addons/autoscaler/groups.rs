//! The groups that cluster-autoscaler finds by their tags, and what it expects a new node of each to look like.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{DELETION_CANDIDATE, TO_BE_DELETED};
use crate::aws::Cloud;
use crate::aws::autoscaling::{ScalingGroup, Size};
use crate::aws::ec2::InstanceType;
use crate::aws::eks::Cluster;
use crate::kubernetes::objects::{ZONE, is_ready, is_schedulable, taints};
use crate::kubernetes::{Snapshot, text};

const TAGS: &str = "k8s.io/cluster-autoscaler/";
const STARTUP_TAINTS: &str = "startup-taint.cluster-autoscaler.kubernetes.io/";
/// The beginnings of the keys of taints that a new node is not expected to have.
const PASSING_TAINTS: [&str; 5] = [
    STARTUP_TAINTS,
    "status-taint.cluster-autoscaler.kubernetes.io/",
    "node.kubernetes.io/",
    TO_BE_DELETED,
    DELETION_CANDIDATE,
];

pub struct Group {
    pub name: String,
    pub size: Size,
    /// How many instances it has.
    pub launched: u32,
    /// Whether its last launch failed.
    pub cannot_launch: bool,
    /// Each with its instance's id, oldest first.
    pub nodes: Vec<(String, Arc<Value>)>,
    /// The ids of the instances that have no Node.
    pub unregistered: Vec<String>,
    /// A new node, without a name.
    pub template: Option<Value>,
}

impl Group {
    /// How many nodes have been asked for, and cannot take pods yet.
    pub fn upcoming(&self) -> usize {
        let is_starting = |node: &Value| taints(node).iter().any(|it| text(&it["key"]).starts_with(STARTUP_TAINTS));
        let started = self.nodes.iter().filter(|(_, node)| is_ready(node) && !is_starting(node));
        (self.size.desired as usize).saturating_sub(started.count())
    }
}

pub fn discover(cloud: &Cloud, eks: &Cluster, cluster: &Snapshot) -> Vec<Group> {
    let is_ours = |group: &&ScalingGroup| {
        let is_tagged = ["enabled", &eks.name].iter().all(|key| group.tags.contains_key(&format!("{TAGS}{key}")));
        is_tagged && group.scope == eks.scope && group.deleted_by.is_none()
    };
    cloud.scaling_groups.iter().filter(is_ours).map(|group| describe(cloud, cluster, group)).collect()
}

fn describe(cloud: &Cloud, cluster: &Snapshot, group: &ScalingGroup) -> Group {
    let (mut nodes, mut unregistered, mut launched) = (Vec::new(), Vec::new(), 0);
    for instance in group.instances(cloud).filter(|instance| instance.is_up()) {
        launched += 1;
        match cluster.node(&instance.dns_name) {
            Some(node) => nodes.push((instance.id.clone(), node.clone())),
            None => unregistered.push(instance.id.clone()),
        }
    }
    let live = nodes.iter().find(|(_, node)| is_schedulable(node)).map(|(_, node)| Value::clone(node));
    let template = live.or_else(|| node_from_tags(cloud, group)).map(|mut node| {
        let lasts = |taint: &&Value| !PASSING_TAINTS.iter().any(|prefix| text(&taint["key"]).starts_with(prefix));
        node["spec"]["taints"] = taints(&node).iter().filter(lasts).cloned().collect();
        node
    });
    let cannot_launch = group.launch_failure.is_some();
    Group { name: group.name.clone(), size: group.size, launched, cannot_launch, nodes, unregistered, template }
}

/// Without a live node it knows the first instance type, the first zone and the `node-template` tags. It assumes Linux.
fn node_from_tags(cloud: &Cloud, group: &ScalingGroup) -> Option<Value> {
    let hardware = InstanceType::named(group.mix.types.first().or(group.launch.instance_type.as_ref())?)?;
    let tagged = |kind: &str| {
        let prefix = format!("{TAGS}node-template/{kind}/");
        group.tags.iter().filter_map(move |(key, value)| Some((key.strip_prefix(&prefix)?, value.as_str())))
    };
    let mut labels = json!({
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": hardware.architecture.kubernetes_name(),
        "node.kubernetes.io/instance-type": hardware.name,
        ZONE: cloud.subnet(&group.scope, group.subnets.first()?).ok()?.zone,
    });
    let mut allocatable =
        json!({"cpu": hardware.vcpus.to_string(), "memory": format!("{}Mi", hardware.memory_mib), "pods": "110"});
    for (key, value) in tagged("label") {
        labels[key] = value.into();
    }
    for (resource, amount) in tagged("resources") {
        allocatable[resource] = amount.into();
    }
    let taints = tagged("taint").filter_map(|(key, rest)| {
        let (value, effect) = rest.split_once(':')?;
        Some(json!({"key": key, "value": value, "effect": effect}))
    });
    Some(json!({
        "metadata": {"labels": labels},
        "spec": {"taints": taints.collect::<Value>()},
        "status": {"allocatable": allocatable, "conditions": [{"type": "Ready", "status": "True"}]},
    }))
}
