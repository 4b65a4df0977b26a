use std::collections::BTreeMap;

use async_trait::async_trait;
use aws_sdk_autoscaling::types::builders::TagBuilder;
use aws_sdk_autoscaling::types::{self, Activity, ScalingActivityStatusCode, Tag};
use drover_controller::aws::{AutoScaling, Result, Sizes};
use drover_core::adopt::Live;
use drover_core::autoscaler::AUTOSCALER_TAGS;
use drover_core::group::diagnosis::{Launch, LaunchState};
use drover_core::group::{AutoScalingGroup, Hook, Instance};
use drover_crds::LaunchTemplate;
use jiff::Timestamp;

use crate::action::Action;
use crate::convert::{count, signed};
use crate::error::OrAbsent;
use crate::sdk::Sdk;

/// Only the latest matter, so one page is all that is read.
const ACTIVITIES: i32 = 20;
const TERMINATING: &str = "autoscaling:EC2_INSTANCE_TERMINATING";
/// The other result would skip the group's other hooks.
const CONTINUE: &str = "CONTINUE";
/// Auto Scaling has no other code for a hook, a group or a waiting instance that is not there.
const NOT_THERE: &str = "ValidationError";

#[async_trait]
impl AutoScaling for Sdk {
    async fn describe_scaling_groups(&self, names: Option<&[String]>) -> Result<Vec<AutoScalingGroup>> {
        let request = self.autoscaling.describe_auto_scaling_groups().max_records(100);
        let request = request.set_auto_scaling_group_names(names.map(Vec::from));
        self.caller
            .pages(
                Action::DescribeAutoScalingGroups,
                |token| request.clone().set_next_token(token).send(),
                |page| {
                    (page.auto_scaling_groups.into_iter().flatten().map(to_scaling_group).collect(), page.next_token)
                },
            )
            .await
    }

    async fn describe_scaling_group(&self, name: &str) -> Result<Option<(AutoScalingGroup, Live)>> {
        let send = || self.autoscaling.describe_auto_scaling_groups().auto_scaling_group_names(name).send();
        let described = self.caller.call(Action::DescribeAutoScalingGroups, send).await?;
        Ok(described.auto_scaling_groups.and_then(|mut groups| groups.pop()).map(|group| {
            let live = to_live(&group);
            (to_scaling_group(group), live)
        }))
    }

    async fn describe_hooks(&self, name: &str) -> Result<Vec<Hook>> {
        let send = || self.autoscaling.describe_lifecycle_hooks().auto_scaling_group_name(name).send();
        let described = self.caller.call(Action::DescribeLifecycleHooks, send).await?;
        let hooks = described.lifecycle_hooks.into_iter().flatten().map(|hook| Hook {
            is_for_termination: hook.lifecycle_transition() == Some(TERMINATING),
            name: hook.lifecycle_hook_name.unwrap_or_default(),
        });
        Ok(hooks.collect())
    }

    async fn describe_launches(&self, scaling_group: &str) -> Result<Vec<Launch>> {
        let request = self.autoscaling.describe_scaling_activities().auto_scaling_group_name(scaling_group);
        let request = request.max_records(ACTIVITIES);
        let page = self.caller.call(Action::DescribeScalingActivities, || request.clone().send()).await?;
        Ok(page.activities.into_iter().flatten().filter_map(to_launch).collect())
    }

    async fn resize_scaling_group(&self, name: &str, Sizes { min, max, desired }: Sizes) -> Result<()> {
        let request = self.autoscaling.update_auto_scaling_group().auto_scaling_group_name(name);
        let request = request.min_size(signed(min)).max_size(signed(max)).set_desired_capacity(desired.map(signed));
        self.caller.call(Action::UpdateAutoScalingGroup, || request.clone().send()).await.map(drop)
    }

    async fn suspend_processes(&self, name: &str, processes: &[String]) -> Result<()> {
        let request = self.autoscaling.suspend_processes().auto_scaling_group_name(name);
        let request = request.set_scaling_processes(Some(processes.into()));
        self.caller.call(Action::SuspendProcesses, || request.clone().send()).await.map(drop)
    }

    async fn resume_processes(&self, name: &str, processes: &[String]) -> Result<()> {
        let request = self.autoscaling.resume_processes().auto_scaling_group_name(name);
        let request = request.set_scaling_processes(Some(processes.into()));
        self.caller.call(Action::ResumeProcesses, || request.clone().send()).await.map(drop)
    }

    async fn tag_scaling_group(&self, name: &str, tags: &BTreeMap<String, String>) -> Result<()> {
        let tags = tags.iter().map(|(key, value)| {
            tag(name, key).value(value).propagate_at_launch(!key.starts_with(AUTOSCALER_TAGS)).build()
        });
        let request = self.autoscaling.create_or_update_tags().set_tags(Some(tags.collect()));
        self.caller.call(Action::CreateOrUpdateTags, || request.clone().send()).await.map(drop)
    }

    async fn untag_scaling_group(&self, name: &str, keys: &[String]) -> Result<()> {
        let request =
            self.autoscaling.delete_tags().set_tags(Some(keys.iter().map(|key| tag(name, key).build()).collect()));
        self.caller.call(Action::DeleteTags, || request.clone().send()).await.map(drop)
    }

    async fn terminate_instance(&self, instance_id: &str, lowers_size: bool) -> Result<()> {
        let request = self.autoscaling.terminate_instance_in_auto_scaling_group().instance_id(instance_id);
        let request = request.should_decrement_desired_capacity(lowers_size);
        self.caller.call(Action::TerminateInstanceInAutoScalingGroup, || request.clone().send()).await.map(drop)
    }

    async fn put_hook(&self, name: &str) -> Result<()> {
        let request = self.autoscaling.put_lifecycle_hook().auto_scaling_group_name(name);
        let request = request.lifecycle_hook_name(Hook::OF_DROVER).lifecycle_transition(TERMINATING);
        let request = request.set_heartbeat_timeout(Hook::TIMEOUT.as_secs().try_into().ok()).default_result(CONTINUE);
        self.caller.call(Action::PutLifecycleHook, || request.clone().send()).await.map(drop)
    }

    async fn delete_hook(&self, name: &str) -> Result<()> {
        let request = self.autoscaling.delete_lifecycle_hook().auto_scaling_group_name(name);
        let request = request.lifecycle_hook_name(Hook::OF_DROVER);
        self.caller.call(Action::DeleteLifecycleHook, || request.clone().send()).await.absent_on(NOT_THERE).map(drop)
    }

    async fn record_heartbeat(&self, name: &str, instance_id: &str) -> Result<()> {
        let request = self.autoscaling.record_lifecycle_action_heartbeat().auto_scaling_group_name(name);
        let request = request.lifecycle_hook_name(Hook::OF_DROVER).instance_id(instance_id);
        let recorded = self.caller.call(Action::RecordLifecycleActionHeartbeat, || request.clone().send()).await;
        recorded.absent_on(NOT_THERE).map(drop)
    }

    async fn complete_hook(&self, name: &str, hook: &str, instance_id: &str) -> Result<()> {
        let request = self.autoscaling.complete_lifecycle_action().auto_scaling_group_name(name);
        let request = request.lifecycle_hook_name(hook).instance_id(instance_id).lifecycle_action_result(CONTINUE);
        let completed = self.caller.call(Action::CompleteLifecycleAction, || request.clone().send()).await;
        completed.absent_on(NOT_THERE).map(drop)
    }
}

fn tag(group: &str, key: &str) -> TagBuilder {
    Tag::builder().resource_id(group).resource_type("auto-scaling-group").key(key)
}

fn to_scaling_group(group: types::AutoScalingGroup) -> AutoScalingGroup {
    let instances = group.instances.into_iter().flatten().map(|instance| {
        let state = instance.lifecycle_state.map(|state| state.to_string()).unwrap_or_default();
        Instance {
            id: instance.instance_id.unwrap_or_default(),
            zone: instance.availability_zone.unwrap_or_default(),
            is_leaving: state != "InService" && !state.starts_with("Pending"),
            is_in_hook: state == "Terminating:Wait",
        }
    });
    let mut instances: Vec<_> = instances.collect();
    instances.sort();
    let mut zones = group.availability_zones.unwrap_or_default();
    zones.sort();
    let tags = group.tags.into_iter().flatten().filter_map(|tag| Some((tag.key?, tag.value.unwrap_or_default())));
    AutoScalingGroup {
        name: group.auto_scaling_group_name.unwrap_or_default(),
        min: count(group.min_size),
        max: count(group.max_size),
        desired: count(group.desired_capacity),
        instances: instances.into(),
        zones,
        tags: tags.filter(|(key, _)| !key.starts_with("aws:")).collect(),
        suspended: group.suspended_processes.into_iter().flatten().filter_map(|process| process.process_name).collect(),
    }
}

fn to_live(group: &types::AutoScalingGroup) -> Live {
    let mixed = || group.mixed_instances_policy()?.launch_template()?.launch_template_specification();
    let subnets = group.vpc_zone_identifier().unwrap_or_default().split(',').map(str::trim);
    Live {
        subnets: subnets.filter(|id| !id.is_empty()).map(String::from).collect(),
        launch_template: group.launch_template().or_else(mixed).and_then(|template| {
            Some(LaunchTemplate { id: template.launch_template_id.clone()?, version: template.version.clone() })
        }),
        target_groups: group.target_group_arns().into(),
        load_balancers: group.load_balancer_names().into(),
        ..Live::default()
    }
}

/// Activities have no type, only a description.
fn to_launch(activity: Activity) -> Option<Launch> {
    activity.description.filter(|description| description.starts_with("Launching"))?;
    let state = match activity.status_code? {
        ScalingActivityStatusCode::Successful => LaunchState::Done,
        ScalingActivityStatusCode::Failed | ScalingActivityStatusCode::Cancelled => {
            LaunchState::Failed(activity.status_message?)
        }
        _ => LaunchState::UnderWay,
    };
    Some(Launch { began: Timestamp::from_second(activity.start_time?.secs()).ok()?, state })
}
