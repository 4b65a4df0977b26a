//! `AWS::AutoScaling::AutoScalingGroup`.

use serde_json::{Value, json};

use super::{Definition, Physical, ResourceType, Work};
use crate::aws::autoscaling::{Mix, ScalingGroup, Size};
use crate::aws::ec2::{Launch, Market, TemplateChoice};
use crate::aws::error::require;
use crate::aws::iam::Access;
use crate::aws::{AwsError, Cloud, Fields, Result, Scope, Tags, fields};
use crate::kubernetes::items;

const PROPERTIES: &[&str] =
    &["AutoScalingGroupName", "DesiredCapacity", "LaunchTemplate", "MaxSize", "MinSize", "Tags", "VPCZoneIdentifier"];
/// The further properties, which the group keeps as they are written.
const OPTIONS: &[&str] = &[
    "CapacityRebalance",
    "LoadBalancerNames",
    "MaxInstanceLifetime",
    "MetricsCollection",
    "MixedInstancesPolicy",
    "TargetGroupARNs",
];
/// Each property that takes calls of its own, and those that set and unset it.
const ATTACHMENTS: [(&str, &str, &str); 3] = [
    ("LoadBalancerNames", "autoscaling:AttachLoadBalancers", "autoscaling:DetachLoadBalancers"),
    ("TargetGroupARNs", "autoscaling:AttachLoadBalancerTargetGroups", "autoscaling:DetachLoadBalancerTargetGroups"),
    ("MetricsCollection", "autoscaling:EnableMetricsCollection", "autoscaling:DisableMetricsCollection"),
];

pub struct Group;

impl Group {
    /// A templated `DesiredCapacity` is applied again by every update. Without one, the live size is kept.
    fn build(work: &Work, name: &str, live: Size) -> Result<ScalingGroup> {
        let properties = work.properties(&[PROPERTIES, OPTIONS].concat())?;
        let (min, max) = (properties.required_number("MinSize")?, properties.required_number("MaxSize")?);
        let size = live.updated(Some(min), Some(max), properties.number("DesiredCapacity")?)?;
        let ((launch, mix), subnets) = (Self::launch(work, properties)?, properties.texts("VPCZoneIdentifier")?);
        require!(mix.on_demand_base <= max, "Max bound, {max}, must be greater than or equal to OnDemandBaseCapacity");
        work.cloud.check_launch(work.scope, &launch, &mix.types, &subnets)?;
        work.cloud.check_group_options(work.scope, properties)?;
        // Auto Scaling does not say which right is missing.
        let denied = |_| AwsError::new(403, AwsError::DENIED, "You are not authorized to use launch template");
        work.need_to_launch(&launch).map_err(denied)?;
        work.need(
            &["autoscaling:DescribeAutoScalingGroups", "autoscaling:DescribeScalingActivities"],
            "*",
            &Tags::new(),
        )?;

        let mut group = ScalingGroup::new(work.scope, name, size, launch, subnets);
        let options = OPTIONS.iter().filter(|name| properties.has(name));
        group.options = options.map(|name| (*name, properties.raw(name).clone())).collect();
        (group.mix, group.tags) = (mix, work.tags(Tags::new()));
        for tag in properties.objects("Tags", &["Key", "Value", "PropagateAtLaunch"])? {
            group.tags.insert(tag.required("Key")?, tag.required("Value")?);
            if !tag.required_flag("PropagateAtLaunch")? {
                group.unpropagated.insert(tag.required("Key")?);
            }
        }
        fields::check_tags(&group.tags)?;
        work.need(&["autoscaling:CreateOrUpdateTags"], &group.arn, &group.tags)?;
        Ok(group)
    }

    fn launch(work: &Work, properties: Fields) -> Result<(Launch, Mix)> {
        let is_mixed = properties.has("MixedInstancesPolicy");
        require!(is_mixed != properties.has("LaunchTemplate"), "Give either LaunchTemplate or MixedInstancesPolicy.");
        let policy = properties.object("MixedInstancesPolicy", &["InstancesDistribution", "LaunchTemplate"])?;
        let mixed = policy.object("LaunchTemplate", &["LaunchTemplateSpecification", "Overrides"])?;
        let (parent, name) =
            if is_mixed { (mixed, "LaunchTemplateSpecification") } else { (properties, "LaunchTemplate") };
        let template = parent.object(name, &["LaunchTemplateId", "LaunchTemplateName", "Version"])?;
        let choice = TemplateChoice {
            id: template.text("LaunchTemplateId")?,
            name: template.text("LaunchTemplateName")?,
            version: Some(template.required_number("Version")?),
        };
        let launch = work.cloud.template_launch(work.scope, &choice)?;
        require!(
            !is_mixed || launch.market == Market::OnDemand,
            "Incompatible launch template: a mixed instances policy cannot use one with InstanceMarketOptions."
        );
        Ok((launch, Mix::parse(policy, mixed)?))
    }

    /// The load balancers that a call names are among its condition keys.
    fn access(action: &str, group: &ScalingGroup, named: &Value) -> Access {
        let mut access = Access::new(action, &group.arn).with_request_tags(&group.tags).with_resource_tags(&group.tags);
        for name in ["LoadBalancerNames", "TargetGroupARNs"] {
            for value in items(&named[name]).iter().filter_map(Value::as_str) {
                access = access.with(&format!("autoscaling:{name}"), value);
            }
        }
        access
    }

    fn need_attachments(work: &Work, live: &ScalingGroup, old: &Value, new: &Value) -> Result<()> {
        for (name, attach, detach) in ATTACHMENTS {
            let (old, new) = (items(&old[name]), items(&new[name]));
            for (action, these, others) in [(attach, new, old), (detach, old, new)] {
                let changed: Vec<_> = these.iter().filter(|item| !others.contains(item)).collect();
                if !changed.is_empty() {
                    work.need_access(Self::access(action, live, &json!({name: changed})))?;
                }
            }
        }
        Ok(())
    }
}

impl ResourceType for Group {
    fn name(&self) -> &'static str {
        "AWS::AutoScaling::AutoScalingGroup"
    }

    fn attributes(&self) -> &'static [&'static str] {
        &["AutoScalingGroupARN"]
    }

    fn create_only(&self) -> &'static [&'static str] {
        &["AutoScalingGroupName"]
    }

    fn create(&self, work: &mut Work) -> Result<Physical> {
        let name = work.take_reserved_id().map_or_else(|| work.name("AutoScalingGroupName", 255), Ok)?;
        let mut group = Self::build(work, &name, Size::default())?;
        work.need_access(Self::access("autoscaling:CreateAutoScalingGroup", &group, &group.options))?;
        // Load balancers are part of the call that creates it.
        let metrics = json!({"MetricsCollection": group.options["MetricsCollection"]});
        Self::need_attachments(work, &group, &Value::Null, &metrics)?;
        if work.cloud.scaling_group(work.scope, &name).is_ok() {
            return Err(AwsError::new(
                400,
                "AlreadyExists",
                format!("AutoScalingGroup by this name already exists - {name}"),
            ));
        }
        group.tags.extend(work.system_tags());
        let physical = Physical::new(&name, [("AutoScalingGroupARN", &group.arn)]);
        work.cloud.add_scaling_group(group);
        Ok(physical)
    }

    fn update(&self, work: &mut Work, physical: &mut Physical, before: &Definition) -> Result<()> {
        let live = work.cloud.scaling_group(work.scope, &physical.id)?;
        let mut wanted = Self::build(work, &physical.id, live.size)?;
        work.need(&["autoscaling:UpdateAutoScalingGroup"], &live.arn, &live.tags)?;
        Self::need_attachments(work, live, &live.options, &wanted.options)?;
        wanted.tags.extend(work.system_tags());
        let (group, cause) = (work.cloud.scaling_group_mut(work.scope, &physical.id)?, work.stack.order.cause);
        group.resize(wanted.size, cause)?;
        // Whether a policy still acts in the update that removes it is unconfirmed, so here it does.
        let has_policy = before.rolls_on_update || work.definition.rolls_on_update;
        if wanted.subnets != group.subnets || (has_policy && wanted.launch.source != group.launch.source) {
            group.rolled_by = Some(cause);
        }
        (group.launch, group.subnets, group.launch_failure) = (wanted.launch, wanted.subnets, None);
        (group.mix, group.options) = (wanted.mix, wanted.options);
        (group.tags, group.unpropagated) = (wanted.tags, wanted.unpropagated);
        Ok(())
    }

    fn delete(&self, work: &mut Work, physical: &Physical) -> Result<()> {
        let Ok(group) = work.cloud.scaling_group(work.scope, &physical.id) else { return Ok(()) };
        work.need(
            &["autoscaling:UpdateAutoScalingGroup", "autoscaling:DeleteAutoScalingGroup"],
            &group.arn,
            &group.tags,
        )?;
        work.cloud.scaling_group_mut(work.scope, &physical.id)?.begin_deletion(work.stack.order.cause);
        Ok(())
    }

    fn is_stable(&self, work: &Work, physical: &Physical) -> Result<bool> {
        let group = work.cloud.scaling_group(work.scope, &physical.id)?;
        match group.lasting_failure(work.cloud) {
            Some(failure) => {
                Err(AwsError::new(400, "NotStabilized", format!("Group did not stabilize. {}", failure.message)))
            }
            None => Ok(group.is_settled(work.cloud)),
        }
    }

    fn is_gone(&self, work: &Work, physical: &Physical) -> Result<bool> {
        Ok(work.cloud.scaling_group(work.scope, &physical.id).is_err())
    }

    fn launches_instances(&self) -> bool {
        true
    }

    fn scaling_group(&self, _: &Cloud, _: &Scope, physical_id: &str) -> Option<String> {
        Some(physical_id.into())
    }
}
