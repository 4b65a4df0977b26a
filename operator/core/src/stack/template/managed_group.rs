//! A managed revision's EKS node group.

use drover_crds::{NodeGroupSpec, NodeRepairConfig, RepairAction, TaintEffect};
use serde_json::{Value, json};

use super::{Revision, own_launch_template, set_properties, unless_empty, without_nulls};
use crate::stack::labels::{eks_may_set, is_function};
use crate::stack::{GroupId, Settings};

pub(super) fn resource(revision: Revision) -> Value {
    let Revision { cluster, spec, record, particulars, .. } = revision;
    // With an image in the launch template, EKS refuses any word about it here.
    let image = Some(&record.resolved.image).filter(|image| image.is_known_to_eks());
    let launch_template = match &spec.launch_template {
        Some(template) => json!({"Id": template.id, "Version": particulars.template_version}),
        None => own_launch_template("Id"),
    };
    let mut tags = spec.instance.tags.clone();
    tags.retain(|key, _| !is_function(key));
    without_nulls(json!({"Type": "AWS::EKS::Nodegroup", "Properties": {
        "ClusterName": cluster.name,
        "NodegroupName": revision.name(),
        "NodeRole": record.resolved.role,
        "Subnets": record.resolved.subnets,
        "InstanceTypes": unless_empty(&particulars.instance_types).filter(|_| !is_capacity_block(spec)),
        "CapacityType": Some(capacity_type(spec)).filter(|type_| *type_ != "ON_DEMAND"),
        "AmiType": image.map(|image| &image.ami_type),
        "Version": image.map(|image| &image.kubernetes_version),
        "ReleaseVersion": image.and_then(|image| image.named_release()),
        "LaunchTemplate": launch_template,
        "ScalingConfig": {"DesiredSize": 0},
        "Tags": (!tags.is_empty()).then_some(tags),
    }}))
}

pub(super) fn write_settings(properties: &mut Value, id: &GroupId, settings: &Settings) {
    properties["ScalingConfig"]["MinSize"] = json!(settings.min_size);
    properties["ScalingConfig"]["MaxSize"] = json!(settings.max_size);
    let mut labels = id.labels();
    labels.extend(settings.labels.clone().into_iter().filter(|(key, value)| eks_may_set(key, value)));
    let taints = settings.taints.iter();
    let taints = taints.map(|taint| json!({"Key": taint.key, "Value": taint.value, "Effect": effect(taint.effect)}));
    let changes = json!({
        "Labels": labels,
        "Taints": taints.collect::<Vec<_>>(),
        "UpdateConfig": settings.options.update_config.as_ref().map(|config| json!({
            "MaxUnavailable": config.max_unavailable,
            "MaxUnavailablePercentage": config.max_unavailable_percentage,
        })),
        "NodeRepairConfig": settings.options.node_repair_config.as_ref().map(repair),
    });
    set_properties(properties, changes);
}

pub(super) fn is_capacity_block(spec: &NodeGroupSpec) -> bool {
    spec.purchase.instance_market_options.is_some()
}

pub(super) fn capacity_type(spec: &NodeGroupSpec) -> &'static str {
    match (is_capacity_block(spec), spec.purchase.spot) {
        (true, _) => "CAPACITY_BLOCK",
        (false, true) => "SPOT",
        (false, false) => "ON_DEMAND",
    }
}

fn repair(config: &NodeRepairConfig) -> Value {
    let overrides = config.node_repair_config_overrides.iter().map(|it| {
        let action = match it.repair_action {
            RepairAction::Terminate => RepairAction::Replace,
            RepairAction::Restart => RepairAction::Reboot,
            action => action,
        };
        json!({
            "NodeMonitoringCondition": it.node_monitoring_condition,
            "NodeUnhealthyReason": it.node_unhealthy_reason,
            "MinRepairWaitTimeMins": it.min_repair_wait_time_mins,
            "RepairAction": action,
        })
    });
    json!({
        "Enabled": config.enabled.unwrap_or(false),
        "MaxUnhealthyNodeThresholdCount": config.max_unhealthy_node_threshold_count,
        "MaxUnhealthyNodeThresholdPercentage": config.max_unhealthy_node_threshold_percentage,
        "MaxParallelNodesRepairedCount": config.max_parallel_nodes_repaired_count,
        "MaxParallelNodesRepairedPercentage": config.max_parallel_nodes_repaired_percentage,
        "NodeRepairConfigOverrides": unless_empty(&overrides.collect::<Vec<_>>()),
    })
}

fn effect(effect: TaintEffect) -> &'static str {
    match effect {
        TaintEffect::NoSchedule => "NO_SCHEDULE",
        TaintEffect::PreferNoSchedule => "PREFER_NO_SCHEDULE",
        TaintEffect::NoExecute => "NO_EXECUTE",
    }
}
