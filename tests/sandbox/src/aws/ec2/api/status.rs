//! `DescribeInstanceStatus`.

use serde_json::{Value, json};

use super::Listing;
use super::instances::not_found;
use crate::aws::ec2::{Instance, InstanceState, ScheduledEvent, StatusCheck};
use crate::aws::error::require;
use crate::aws::{Cloud, Request, Result, iso};

pub fn describe(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let listing = Listing {
        id: ("InstanceId", "instanceId"),
        filters: &[
            ("availability-zone", "availabilityZone"),
            ("event.code", "eventsSet.code"),
            ("instance-state-name", "instanceState.name"),
            ("instance-status.reachability", "instanceStatus.details.status"),
            ("instance-status.status", "instanceStatus.status"),
            ("system-status.reachability", "systemStatus.details.status"),
            ("system-status.status", "systemStatus.status"),
        ],
        most_results: 1000,
        not_found,
    };
    let input = request.fields();
    let (ids, includes_all) = (input.texts("InstanceId")?, input.flag("IncludeAllInstances")? == Some(true));
    require!(ids.len() <= 100, "At most 100 instance IDs can be specified.");
    let is_candidate = |instance: &&Instance| {
        let is_listed = includes_all || instance.state == InstanceState::Running;
        instance.scope == request.scope && if ids.is_empty() { is_listed } else { ids.contains(&instance.id) }
    };
    let candidates = cloud.instances.values().filter(is_candidate).map(status_of).collect();
    let (mut page, next) = listing.select(cloud, request, candidates)?;
    // The id of an instance that does not run is no error.
    page.retain(|status| includes_all || status["instanceState"]["name"] == InstanceState::Running.name());
    Ok(json!({"instanceStatusSet": page, "nextToken": next}))
}

fn status_of(instance: &Instance) -> Value {
    let events = &instance.health.events;
    json!({
        "instanceId": instance.id,
        "availabilityZone": instance.subnet.zone,
        "instanceState": {"code": instance.state as u8, "name": instance.state.name()},
        "eventsSet": (!events.is_empty()).then(|| events.iter().map(describe_event).collect::<Value>()),
        "systemStatus": summary(instance, StatusCheck::System),
        "instanceStatus": summary(instance, StatusCheck::Instance),
    })
}

fn describe_event(event: &ScheduledEvent) -> Value {
    let prefix = if event.is_completed { "[Completed] " } else { "" };
    json!({
        "instanceEventId": event.id,
        "code": event.code,
        "description": format!("{prefix}The instance is running on degraded hardware"),
        "notBefore": iso(event.not_before),
    })
}

fn summary(instance: &Instance, check: StatusCheck) -> Value {
    if instance.state != InstanceState::Running {
        return json!({"status": "not-applicable"});
    }
    let impairment = instance.health.impairments.iter().find(|impairment| impairment.check == check);
    let (status, reachability) = if impairment.is_some() { ("impaired", "failed") } else { ("ok", "passed") };
    let since = impairment.map(|impairment| iso(impairment.since));
    json!({"status": status, "details": [{"name": "reachability", "status": reachability, "impairedSince": since}]})
}
