//! The settings of the Auto Scaling group or EKS node group as a whole. They all change in place.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules;

// Its fields stand directly under `spec`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct GroupOptions {
    /// The pace of updates that are begun in EKS itself; Drover's own follow `rollout`. Managed only, changed in place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub update_config: Option<UpdateConfig>,
    /// Lets EKS replace unhealthy nodes. Managed only, changed in place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_repair_config: Option<NodeRepairConfig>,
    /// Target groups that the instances join. Self-managed only, changed in place.
    #[serde(rename = "targetGroupARNs", default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::TargetGroupArn>", length(max = 50))]
    pub target_group_arns: Vec<String>,
    /// Classic Load Balancers that the instances join. Self-managed only, changed in place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::AwsName>", length(max = 50))]
    pub classic_load_balancer_names: Vec<String>,
    /// Metrics that the Auto Scaling group publishes. Self-managed only, changed in place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 8))]
    pub asg_metrics_collection: Vec<MetricsCollection>,
    /// Auto Scaling processes to suspend, besides `AZRebalance`. Self-managed only, changed in place.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::ScalingProcess>", length(max = 9))]
    pub asg_suspend_processes: Vec<String>,
    /// Seconds after which Auto Scaling replaces an instance. Drover then has 10 minutes to drain it.
    /// Self-managed only, changed in place.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 86_400, max = 31_536_000))]
    pub max_instance_lifetime: Option<u32>,
    /// By default the Auto Scaling group is tagged with the labels and taints, for cluster-autoscaler. False leaves
    /// those off; true also copies all `tags` to a managed group's. Changed in place.
    #[serde(rename = "propagateASGTags", skip_serializing_if = "Option::is_none")]
    pub propagate_asg_tags: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::update_config()))]
pub struct UpdateConfig {
    /// How many nodes at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 1, max = 100))]
    pub max_unavailable: Option<u32>,
    /// What share of them at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 1, max = 100))]
    pub max_unavailable_percentage: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::node_repair_config()))]
pub struct NodeRepairConfig {
    /// Turns repair on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// Repair stops when more nodes than this are unhealthy.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 1, max = 10_000))]
    pub max_unhealthy_node_threshold_count: Option<u32>,
    /// The same, as a share.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 1, max = 100))]
    pub max_unhealthy_node_threshold_percentage: Option<u32>,
    /// How many nodes are repaired at once.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 1, max = 10_000))]
    pub max_parallel_nodes_repaired_count: Option<u32>,
    /// The same, as a share.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 1, max = 100))]
    pub max_parallel_nodes_repaired_percentage: Option<u32>,
    /// What to do about particular faults.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub node_repair_config_overrides: Vec<RepairOverride>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RepairOverride {
    /// The Node's condition.
    #[schemars(with = "rules::AwsName")]
    pub node_monitoring_condition: String,
    /// The condition's reason.
    #[schemars(with = "rules::AwsName")]
    pub node_unhealthy_reason: String,
    /// How many minutes to wait first.
    #[schemars(with = "i32", range(min = 1, max = 10_000))]
    pub min_repair_wait_time_mins: u32,
    /// What to do. `Terminate` means `Replace`, and `Restart` means `Reboot`.
    pub repair_action: RepairAction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum RepairAction {
    Replace,
    Reboot,
    NoAction,
    Terminate,
    Restart,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MetricsCollection {
    /// Always `1Minute`.
    #[schemars(with = "rules::Granularity")]
    pub granularity: String,
    /// Such as `GroupDesiredCapacity`. Defaults to all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::ScalingMetric>", length(max = 32))]
    pub metrics: Vec<String>,
}
