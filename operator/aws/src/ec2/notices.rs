//! What EC2 has in store for an instance, as the core's [`Notice`], with the instance's id.

use aws_sdk_ec2::types::{InstanceStatus, SpotInstanceRequest, SummaryStatus};
use drover_core::group::Notice;
use jiff::SignedDuration;

use crate::convert::timestamp;

/// When EC2 takes capacity back, a request has its final status at once, though the instance runs on.
pub const INTERRUPTED: [&str; 4] =
    ["instance-terminated-no-capacity", "instance-terminated-by-price", "marked-for-termination", "marked-for-stop"];
pub const EVENTS: [&str; 5] =
    ["instance-reboot", "instance-retirement", "instance-stop", "system-maintenance", "system-reboot"];
const SPOT_NOTICE: SignedDuration = SignedDuration::from_mins(2);
/// How the description of an event that is over begins.
const OVER: [&str; 2] = ["[Completed]", "[Canceled]"];

pub fn of_spot_request(request: SpotInstanceRequest) -> Option<(String, Notice)> {
    let ends_at = timestamp(request.status?.update_time?)?.checked_add(SPOT_NOTICE).ok()?;
    Some((request.instance_id?, Notice::Spot { ends_at }))
}

pub fn of_status(status: InstanceStatus) -> Option<(String, Notice)> {
    let checks = status.system_status.into_iter().chain(status.instance_status);
    let failed = checks.filter(|check| check.status == Some(SummaryStatus::Impaired));
    let since =
        failed.flat_map(|check| check.details.unwrap_or_default()).filter_map(|it| timestamp(it.impaired_since?));
    let failed_check = since.min().map(|since| Notice::FailedCheck { since });

    let mut events = status.events.into_iter().flatten();
    let event = events.find(|it| !OVER.iter().any(|mark| it.description().unwrap_or_default().starts_with(mark)));
    let event = event.and_then(|it| {
        Some(Notice::Event { code: it.code?.to_string(), not_before: it.not_before.and_then(timestamp) })
    });
    Some((status.instance_id?, failed_check.or(event)?))
}
