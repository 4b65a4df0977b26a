//! The actions that read instances.

use base64::prelude::*;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Listing, tag_set};
use crate::aws::ec2::{Instance, Market, tag_values};
use crate::aws::{AwsError, Cloud, Request, Result, iso};
use crate::kubernetes::text;

pub fn describe(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let listing = Listing {
        id: ("InstanceId", "instanceId"),
        filters: &[
            ("instance-id", "instanceId"),
            ("instance-state-name", "instanceState.name"),
            ("iam-instance-profile.arn", "iamInstanceProfile.arn"),
            ("instance.group-id", "groupSet.groupId"),
            ("private-dns-name", "privateDnsName"),
            ("subnet-id", "subnetId"),
            ("vpc-id", "vpcId"),
        ],
        most_results: 1000,
        not_found,
    };
    // A fleet has too many instances to describe those that ids or tags rule out.
    let (ids, filters) = (request.fields().texts("InstanceId")?, listing.filters(request)?);
    let may_match = |instance: &&Instance| {
        let values = |filter: &str| match filter {
            "instance-id" => Some(vec![instance.id.clone()]),
            _ => filter.starts_with("tag").then(|| tag_values(&instance.tags, filter)),
        };
        instance.scope == request.scope
            && if ids.is_empty() { filters.may_pass(values) } else { ids.contains(&instance.id) }
    };
    let (page, next) = listing.select(cloud, request, cloud.instances.values().filter(may_match).map(one).collect())?;
    let reservation = |instance: Value| {
        let id = text(&instance["instanceId"]).replacen('i', "r", 1);
        json!({"reservationId": id, "ownerId": request.scope.account, "instancesSet": [instance]})
    };
    Ok(json!({"reservationSet": page.into_iter().map(reservation).collect::<Value>(), "nextToken": next}))
}

/// A terminated instance stays listed, without its network and profile.
fn one(instance: &Instance) -> Value {
    let attached = Some(instance).filter(|instance| !instance.is_terminated());
    let groups = attached.iter().flat_map(|instance| &instance.launch.security_groups);
    let profile = attached.and_then(|instance| instance.profile.as_ref());
    let reason = instance.state_reason.as_ref().map(|it| json!({"code": it.code, "message": it.to_string()}));
    json!({
        "instanceId": instance.id,
        "instanceState": {"code": instance.state as u8, "name": instance.state.name()},
        "stateReason": reason,
        "instanceType": instance.hardware.name,
        "instanceLifecycle": (instance.launch.market == Market::Spot).then_some("spot"),
        "spotInstanceRequestId": instance.spot_request_id(),
        "imageId": instance.image.id,
        "keyName": instance.launch.key_name,
        "launchTime": iso(instance.launched),
        "placement": {"availabilityZone": instance.subnet.zone, "groupName": instance.launch.placement_group},
        "privateDnsName": attached.map_or("", |instance| &instance.dns_name),
        "privateIpAddress": attached.map(|instance| instance.address),
        "ipAddress": attached.and_then(Instance::public_address),
        "subnetId": attached.map(|instance| &instance.subnet.id),
        "vpcId": attached.map(|instance| &instance.subnet.vpc_id),
        "groupSet": groups.map(|id| json!({"groupId": id})).collect::<Value>(),
        "iamInstanceProfile": profile.map(|(arn, id)| json!({"arn": arn, "id": id})),
        "tagSet": tag_set(&instance.tags),
    })
}

pub fn get_console_output(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let id = request.fields().required("InstanceId")?;
    let instance = cloud.instances.get(&id).filter(|instance| instance.scope == request.scope);
    let instance = instance.ok_or_else(|| not_found(&id))?;
    if request.fields().flag("Latest")? == Some(true) && instance.hardware.is_previous_generation() {
        let message = "The latest console output is supported only on instances built on the Nitro System.";
        return Err(AwsError::new(400, "UnsupportedOperation", message));
    }
    let output = (!instance.console.is_empty()).then(|| BASE64_STANDARD.encode(&instance.console));
    Ok(json!({"instanceId": id, "timestamp": iso(Timestamp::now()), "output": output}))
}

pub(super) fn not_found(id: &str) -> AwsError {
    AwsError::new(400, "InvalidInstanceID.NotFound", format!("The instance ID '{id}' does not exist"))
}
