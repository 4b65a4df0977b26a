//! Spot requests. Each Spot instance has one.

use serde_json::{Value, json};

use super::Listing;
use crate::aws::ec2::Instance;
use crate::aws::{AwsError, Cloud, Request, Result, iso};

pub fn describe(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let listing = Listing {
        id: ("SpotInstanceRequestId", "spotInstanceRequestId"),
        filters: &[("instance-id", "instanceId"), ("state", "state"), ("status-code", "status.code")],
        most_results: 1000,
        not_found: |id| {
            let message = format!("The spot instance request ID '{id}' does not exist");
            AwsError::new(400, "InvalidSpotInstanceRequestID.NotFound", message)
        },
    };
    let instances = cloud.instances.values().filter(|instance| instance.scope == request.scope);
    let (page, next) = listing.select(cloud, request, instances.filter_map(request_of).collect())?;
    Ok(json!({"spotInstanceRequestSet": page, "nextToken": next}))
}

/// A notice closes the request at once, while its instance still runs.
fn request_of(instance: &Instance) -> Option<Value> {
    let id = instance.spot_request_id()?;
    let (state, code, updated) = match (instance.spot_notice, instance.terminated) {
        (Some(notice), _) => ("closed", "instance-terminated-no-capacity", notice.given),
        (None, Some(terminated)) => ("closed", "instance-terminated-by-user", terminated),
        (None, None) => ("active", "fulfilled", instance.launched),
    };
    Some(json!({
        "spotInstanceRequestId": id,
        "instanceId": instance.id,
        "type": "one-time",
        "state": state,
        "status": {"code": code, "updateTime": format!("{updated:.0}")},
        "createTime": iso(instance.launched),
        "launchedAvailabilityZone": instance.subnet.zone,
        "instanceInterruptionBehavior": "terminate",
    }))
}
