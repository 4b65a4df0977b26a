//! `AWS::AutoScaling::AutoScalingGroup`.

use super::{Definition, Physical, ResourceType, Work};
use crate::aws::autoscaling::{ScalingGroup, Size};
use crate::aws::ec2::TemplateChoice;
use crate::aws::{AwsError, Cloud, Result, Scope, Tags, fields};

const PROPERTIES: &[&str] =
    &["AutoScalingGroupName", "DesiredCapacity", "LaunchTemplate", "MaxSize", "MinSize", "Tags", "VPCZoneIdentifier"];

pub struct Group;

impl Group {
    /// A templated `DesiredCapacity` is applied again by every update. Without one, the live size is kept.
    fn build(work: &Work, name: &str, live: Size) -> Result<ScalingGroup> {
        let properties = work.properties(PROPERTIES)?;
        let (min, max) = (properties.required_number("MinSize")?, properties.required_number("MaxSize")?);
        let size = live.updated(Some(min), Some(max), properties.number("DesiredCapacity")?)?;
        let template = properties.object("LaunchTemplate", &["LaunchTemplateId", "LaunchTemplateName", "Version"])?;
        let choice = TemplateChoice {
            id: template.text("LaunchTemplateId")?,
            name: template.text("LaunchTemplateName")?,
            version: Some(template.required_number("Version")?),
        };
        let (launch, subnets) =
            (work.cloud.template_launch(work.scope, &choice)?, properties.texts("VPCZoneIdentifier")?);
        work.cloud.check_launch(work.scope, &launch, &subnets)?;
        work.need_to_launch(&launch)?;
        work.need(
            &["autoscaling:DescribeAutoScalingGroups", "autoscaling:DescribeScalingActivities"],
            "*",
            &Tags::new(),
        )?;

        let mut group = ScalingGroup::new(work.scope, name, size, launch, subnets);
        group.tags = work.tags(Tags::new());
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
        let name = work.name("AutoScalingGroupName", 255)?;
        let mut group = Self::build(work, &name, Size::default())?;
        work.need(&["autoscaling:CreateAutoScalingGroup"], &group.arn, &group.tags)?;
        if work.cloud.scaling_group(work.scope, &name).is_ok() {
            return Err(AwsError::new(
                400,
                "AlreadyExists",
                format!("AutoScalingGroup by this name already exists - {name}"),
            ));
        }
        group.tags.extend(work.system_tags());
        let physical = Physical::new(&name, [("AutoScalingGroupARN", &group.arn)]);
        work.cloud.scaling_groups.push(group);
        Ok(physical)
    }

    fn update(&self, work: &mut Work, physical: &mut Physical, _: &Definition) -> Result<()> {
        let live = work.cloud.scaling_group(work.scope, &physical.id)?;
        let mut wanted = Self::build(work, &physical.id, live.size)?;
        work.need(&["autoscaling:UpdateAutoScalingGroup"], &live.arn, &live.tags)?;
        wanted.tags.extend(work.system_tags());
        let (group, cause) = (work.cloud.scaling_group_mut(work.scope, &physical.id)?, work.stack.order.cause);
        group.resize(wanted.size, cause)?;
        if wanted.subnets != group.subnets
            || (work.definition.rolls_on_update && wanted.launch.source != group.launch.source)
        {
            group.rolled_by = Some(cause);
        }
        (group.launch, group.subnets, group.launch_failure) = (wanted.launch, wanted.subnets, None);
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
        match &group.launch_failure {
            Some((failure, _)) => {
                Err(AwsError::new(400, "NotStabilized", format!("Group did not stabilize. {failure}")))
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
