//! A self-managed revision's Auto Scaling group.

use drover_crds::{InstancesDistribution, NodeGroupSpec, SpotAllocationStrategy};
use serde_json::{Value, json};

use super::{Revision, own_launch_template, set_properties, unless_empty, without_nulls};
use crate::stack::Settings;

/// It has no `UpdatePolicy`, which would replace nodes undrained, and no `DesiredCapacity`, which updates re-apply.
pub(super) fn resource(revision: Revision) -> Value {
    let Revision { cluster, spec, record, .. } = revision;
    let mut tags = spec.instance.tags.clone();
    tags.insert(format!("kubernetes.io/cluster/{}", cluster.name), "owned".into());
    let tags = tags.iter().map(|(key, value)| json!({"Key": key, "Value": value, "PropagateAtLaunch": true}));
    let mix = distribution(revision);
    without_nulls(json!({"Type": "AWS::AutoScaling::AutoScalingGroup", "Properties": {
        "AutoScalingGroupName": revision.name(),
        "VPCZoneIdentifier": record.resolved.subnets,
        "LaunchTemplate": mix.is_none().then(|| own_launch_template("LaunchTemplateId")),
        "MixedInstancesPolicy": mix.as_ref().map(|mix| mixed_instances(revision, mix)),
        "CapacityRebalance": mix.is_some_and(|mix| mix.capacity_rebalance).then_some(true),
        "Tags": tags.collect::<Vec<_>>(),
    }}))
}

pub(super) fn write_settings(properties: &mut Value, settings: &Settings) {
    let options = &settings.options;
    let metrics = options.asg_metrics_collection.iter();
    let metrics = metrics.map(|it| json!({"Granularity": it.granularity, "Metrics": unless_empty(&it.metrics)}));
    let changes = json!({
        "MinSize": settings.min_size.to_string(),
        "MaxSize": settings.max_size.to_string(),
        "TargetGroupARNs": unless_empty(&options.target_group_arns),
        "LoadBalancerNames": unless_empty(&options.classic_load_balancer_names),
        "MetricsCollection": unless_empty(&metrics.collect::<Vec<_>>()),
        "MaxInstanceLifetime": options.max_instance_lifetime,
    });
    set_properties(properties, changes);
}

/// `None` for one type of On-Demand instances, which needs no policy.
fn distribution(Revision { spec, particulars, .. }: Revision) -> Option<InstancesDistribution> {
    asked_distribution(spec).or((particulars.instance_types.len() > 1).then(InstancesDistribution::default))
}

pub(super) fn asked_distribution(spec: &NodeGroupSpec) -> Option<InstancesDistribution> {
    let all_spot = || InstancesDistribution {
        on_demand_percentage_above_base_capacity: Some(0),
        spot_allocation_strategy: Some(SpotAllocationStrategy::PriceCapacityOptimized),
        ..InstancesDistribution::default()
    };
    spec.purchase.instances_distribution.clone().or(spec.purchase.spot.then(all_spot))
}

fn mixed_instances(revision: Revision, mix: &InstancesDistribution) -> Value {
    let types = revision.particulars.instance_types.iter().map(|name| json!({"InstanceType": name}));
    json!({
        "LaunchTemplate": {
            "LaunchTemplateSpecification": own_launch_template("LaunchTemplateId"),
            "Overrides": types.collect::<Vec<_>>(),
        },
        "InstancesDistribution": shares(mix),
    })
}

pub(super) fn shares(mix: &InstancesDistribution) -> Value {
    json!({
        "OnDemandBaseCapacity": mix.on_demand_base_capacity,
        "OnDemandPercentageAboveBaseCapacity": mix.on_demand_percentage_above_base_capacity.unwrap_or(100),
        "SpotAllocationStrategy": mix.spot_allocation_strategy,
        "SpotInstancePools": mix.spot_instance_pools,
        "SpotMaxPrice": mix.max_price.map(|price| price.to_string()),
    })
}
