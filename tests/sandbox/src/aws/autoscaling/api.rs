//! Auto Scaling's actions.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::hooks::{self, HOOK};
use super::{Activity, EksHook, NAME, ScalingGroup, named};
use crate::aws::ec2::{Filters, Instance, InstanceState, Launch, tag_values};
use crate::aws::error::require;
use crate::aws::fields::{Fields, check_tags};
use crate::aws::paging::{Paging, newest_first};
use crate::aws::{Action, AwsError, Cloud, Request, Result, action, iso};
use crate::kubernetes::items;

pub const ACTIONS: &[Action] = &[
    action("CompleteLifecycleAction", &[NAME, HOOK, "InstanceId", "LifecycleActionResult"], hooks::complete),
    action("CreateOrUpdateTags", &["Tags"], create_or_update_tags),
    action("DeleteLifecycleHook", &[NAME, HOOK], hooks::delete),
    action("DeleteTags", &["Tags"], delete_tags),
    action(
        "DescribeAutoScalingGroups",
        &["AutoScalingGroupNames", "Filters", "MaxRecords", "NextToken"],
        describe_groups,
    ),
    action("DescribeLifecycleHooks", &[NAME, "LifecycleHookNames"], hooks::describe),
    action("DescribeScalingActivities", &[NAME, "MaxRecords", "NextToken"], describe_activities),
    action("PutLifecycleHook", &[NAME, HOOK, "LifecycleTransition", "HeartbeatTimeout", "DefaultResult"], hooks::put),
    action("RecordLifecycleActionHeartbeat", &[NAME, HOOK, "InstanceId"], hooks::record_heartbeat),
    action("ResumeProcesses", &[NAME, "ScalingProcesses"], resume_processes),
    action("SetDesiredCapacity", &[NAME, "DesiredCapacity", "HonorCooldown"], set_desired_capacity),
    action("SuspendProcesses", &[NAME, "ScalingProcesses"], suspend_processes),
    action(
        "TerminateInstanceInAutoScalingGroup",
        &["InstanceId", "ShouldDecrementDesiredCapacity"],
        terminate_instance,
    ),
    action("UpdateAutoScalingGroup", &[NAME, "MinSize", "MaxSize", "DesiredCapacity"], update_group),
];

const TAG_FIELDS: [&str; 5] = ["ResourceId", "ResourceType", "Key", "Value", "PropagateAtLaunch"];
const PAGING: Paging =
    Paging { token: "NextToken", limit: Some(("MaxRecords", 1..=100)), bad_token: "InvalidNextToken" };
const PROCESSES: [&str; 9] = [
    "AZRebalance",
    "AddToLoadBalancer",
    "AlarmNotification",
    "HealthCheck",
    "InstanceRefresh",
    "Launch",
    "ReplaceUnhealthy",
    "ScheduledActions",
    "Terminate",
];

fn describe_groups(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let input = request.fields();
    let names = input.texts("AutoScalingGroupNames")?;
    let most_names = input.number("MaxRecords")?.unwrap_or(50) as usize;
    require!(names.len() <= most_names, "The number of group names that may be passed in is limited to {most_names}");
    let filters = Filters::parse(input, ("Filters", "Values"), &["tag-value"])?;
    let groups = cloud.scaling_groups.iter().filter(|group| {
        group.scope == request.scope
            && (names.is_empty() || names.contains(&group.name))
            && filters.pass(|filter| tag_values(&group.tags, filter))
    });
    let (page, next) = cloud.page(&PAGING, input, groups.map(|group| (group.name.clone(), group)))?;
    let groups: Value = page.into_iter().map(|group| describe_group(cloud, group)).collect();
    Ok(json!({"AutoScalingGroups": groups, "NextToken": next}))
}

fn describe_group(cloud: &Cloud, group: &ScalingGroup) -> Value {
    let zones: BTreeSet<_> =
        group.subnets.iter().filter_map(|id| Some(&cloud.subnet(&group.scope, id).ok()?.zone)).collect();
    let options = &group.options;
    let tag = |(key, value): (&String, &String)| {
        let propagates = !group.unpropagated.contains(key);
        json!({"ResourceId": group.name, "Key": key, "Value": value, "PropagateAtLaunch": propagates})
    };
    json!({
        NAME: group.name,
        "AutoScalingGroupARN": group.arn,
        "LaunchTemplate": describe_template(&group.launch).filter(|_| options["MixedInstancesPolicy"].is_null()),
        "MixedInstancesPolicy": options["MixedInstancesPolicy"],
        "CapacityRebalance": options["CapacityRebalance"],
        "MaxInstanceLifetime": options["MaxInstanceLifetime"],
        "TargetGroupARNs": items(&options["TargetGroupARNs"]),
        "LoadBalancerNames": items(&options["LoadBalancerNames"]),
        "MinSize": group.size.min,
        "MaxSize": group.size.max,
        "DesiredCapacity": group.size.desired,
        "DefaultCooldown": 300,
        "HealthCheckType": "EC2",
        "AvailabilityZones": zones,
        "VPCZoneIdentifier": group.subnets.join(","),
        "CreatedTime": iso(group.created),
        "Status": group.deleted_by.map(|_| "Delete in progress"),
        "Instances": group.instances(cloud).map(|instance| describe_instance(cloud, instance)).collect::<Value>(),
        "SuspendedProcesses": group.suspended.iter().map(|name| json!({"ProcessName": name})).collect::<Value>(),
        "Tags": group.tags.iter().map(tag).collect::<Value>(),
    })
}

fn describe_instance(cloud: &Cloud, instance: &Instance) -> Value {
    let is_unhealthy = instance.health.calls_for_replacement(cloud.timings.health_replacement);
    json!({
        "InstanceId": instance.id,
        "InstanceType": instance.hardware.name,
        "AvailabilityZone": instance.subnet.zone,
        "LifecycleState": match instance.state {
            _ if !instance.actions.is_empty() => "Terminating:Wait",
            _ if instance.has_met_hooks => "Terminating:Proceed",
            InstanceState::Pending => "Pending",
            InstanceState::Running => "InService",
            InstanceState::ShuttingDown | InstanceState::Terminated => "Terminating",
        },
        "HealthStatus": if is_unhealthy { "Unhealthy" } else { "Healthy" },
        "LaunchTemplate": describe_template(&instance.launch),
        "ProtectedFromScaleIn": false,
    })
}

fn describe_template(launch: &Launch) -> Option<Value> {
    let source = launch.source.as_ref()?;
    Some(json!({"LaunchTemplateId": source.id, "LaunchTemplateName": source.name, "Version": source.version}))
}

fn describe_activities(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let group = cloud.scaling_group(&request.scope, &request.fields().required(NAME)?)?;
    let (page, next) = cloud.page(&PAGING, request.fields(), newest_first(&group.activities))?;
    let activities: Value = page.into_iter().map(|activity| describe_activity(&group.name, activity)).collect();
    Ok(json!({"Activities": activities, "NextToken": next}))
}

fn describe_activity(group: &str, activity: &Activity) -> Value {
    json!({
        "ActivityId": activity.id,
        NAME: group,
        "Description": activity.description,
        "Cause": format!("At {:.0} the desired and the actual capacity differed.", activity.time),
        "StartTime": iso(activity.time),
        "StatusCode": activity.status,
        "StatusMessage": activity.message,
    })
}

fn set_desired_capacity(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let input = request.fields();
    require!(input.flag("HonorCooldown")? != Some(true), "cooldowns are not simulated");
    named(cloud, request)?.set_desired(input.required_number("DesiredCapacity")?, request.cause)?;
    Ok(Value::Null)
}

fn update_group(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let (input, group) = (request.fields(), named(cloud, request)?);
    let size =
        group.size.updated(input.number("MinSize")?, input.number("MaxSize")?, input.number("DesiredCapacity")?)?;
    group.resize(size, request.cause)?;
    Ok(Value::Null)
}

/// An instance that is terminating already lowers the size once more.
fn terminate_instance(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let input = request.fields();
    let (id, decrement) = (input.required("InstanceId")?, input.required_flag("ShouldDecrementDesiredCapacity")?);
    let not_found = || AwsError::invalid(format!("Instance Id not found - No managed instance found for ID: {id}"));
    let mut groups = cloud.scaling_groups.iter();
    let place =
        groups.position(|it| it.scope == request.scope && it.instance_ids.contains(&id)).ok_or_else(not_found)?;
    let group = &mut cloud.scaling_groups[place];
    if decrement {
        require!(
            group.size.desired > group.size.min,
            "Currently, desiredSize equals minSize ({}). Terminating instance without replacement will violate \
             group's min size constraint.",
            group.size.min
        );
        group.size.desired -= 1;
    }
    let mut groups = std::mem::take(&mut cloud.scaling_groups);
    let activity = groups[place].terminate(cloud, &id, EksHook::Holds, request.cause);
    cloud.scaling_groups = groups;
    Ok(json!({"Activity": describe_activity(&cloud.scaling_groups[place].name, &activity)}))
}

fn create_or_update_tags(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    for tag in tags_of(request)? {
        let (group, key) = (tagged(cloud, request, tag)?, tag.required("Key")?);
        let value = tag.text("Value")?.unwrap_or_default();
        // AWS's own tags count towards no limit.
        let mut users = group.tags.clone();
        users.retain(|key, _| !key.starts_with("aws:"));
        users.insert(key.clone(), value.clone());
        check_tags(&users)?;
        group.tags.insert(key.clone(), value);
        if tag.required_flag("PropagateAtLaunch")? {
            group.unpropagated.remove(&key);
        } else {
            group.unpropagated.insert(key);
        }
    }
    Ok(Value::Null)
}

fn delete_tags(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    for tag in tags_of(request)? {
        tagged(cloud, request, tag)?.tags.remove(&tag.required("Key")?);
    }
    Ok(Value::Null)
}

fn tags_of(request: &Request) -> Result<Vec<Fields<'_>>> {
    let tags = request.fields().objects("Tags", &TAG_FIELDS)?;
    require!(tags.len() <= 25, "One call adds or removes at most 25 tags.");
    Ok(tags)
}

fn tagged<'a>(cloud: &'a mut Cloud, request: &Request, tag: Fields) -> Result<&'a mut ScalingGroup> {
    require!(tag.required("ResourceType")? == "auto-scaling-group", "ResourceType must be auto-scaling-group");
    let name = tag.required("ResourceId")?;
    require!(request.input["Tags"][0]["ResourceId"] == name, "tagging several groups at once is not simulated");
    cloud.scaling_group_mut(&request.scope, &name)
}

fn suspend_processes(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    named(cloud, request)?.suspended.extend(processes(request)?);
    Ok(Value::Null)
}

fn resume_processes(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let resumed = processes(request)?;
    named(cloud, request)?.suspended.retain(|process| !resumed.contains(process));
    Ok(Value::Null)
}

/// Naming none means all.
fn processes(request: &Request) -> Result<Vec<String>> {
    let processes = request.fields().texts("ScalingProcesses")?;
    for process in &processes {
        require!(PROCESSES.contains(&process.as_str()), "Invalid ScalingProcess: {process}");
    }
    Ok(if processes.is_empty() { PROCESSES.map(Into::into).into() } else { processes })
}
