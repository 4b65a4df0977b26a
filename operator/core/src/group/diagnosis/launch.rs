//! Instances that EC2 will not launch, and subnets with no address left.

use drover_crds::Reason;
use jiff::SignedDuration;

use super::case::{Case, Outcome};
use super::{LaunchState, Read};
use crate::group::evidence::redaction::excerpt;
use crate::revision::is_launch_issue;
use crate::text::some_of;

/// For this long, a launch that is under way is taken for another try at one that failed.
const RETRIED_WITHIN: SignedDuration = SignedDuration::from_mins(15);
const MAX_QUOTE: usize = 450;

/// Auto Scaling gives prose and sometimes a code. These are in lower case.
const KINDS: [(Reason, &[&str], &str); 4] = [
    (
        Reason::InsufficientCapacity,
        &[
            "do not have sufficient",
            "insufficientinstancecapacity",
            "insufficient capacity",
            "unfulfillablecapacity",
            "no spot capacity",
            "reservationcapacityexceeded",
        ],
        "allow more instance types or zones, or wait",
    ),
    (
        Reason::QuotaExceeded,
        &[
            "vcpu limit",
            "vcpulimitexceeded",
            "instancelimitexceeded",
            "max spot instance count",
            "maxspotinstancecountexceeded",
            "your quota allows",
            "volumelimitexceeded",
        ],
        "raise that quota in Service Quotas, or ask for fewer or smaller instances",
    ),
    (
        Reason::KmsKeyUnusable,
        &["invalidkmskey", "kms key", "client error on launch"],
        "enable the volumes' KMS key, which may be the image's or the account's default, and let its policy admit \
         AWSServiceRoleForAutoScaling",
    ),
    (
        Reason::SubnetFull,
        &["not enough free addresses", "insufficientfreeaddresses"],
        "free some addresses, or choose other spec.subnets",
    ),
];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Refusal {
    pub reason: Reason,
    pub message: String,
}

impl Refusal {
    fn of(text: &str) -> Self {
        let lower = text.to_lowercase();
        let kind = KINDS.iter().find(|(_, signs, _)| signs.iter().any(|sign| lower.contains(sign)));
        let other = (Reason::LaunchRefused, "fix that, or the field of the spec that asks for it");
        let (reason, remedy) = kind.map_or(other, |(reason, _, remedy)| (*reason, *remedy));
        Self { reason, message: format!("EC2 refuses to launch: \"{}\"; {remedy}", excerpt(text, MAX_QUOTE)) }
    }
}

/// The refusal that a stack's event tells of, if it tells of one.
pub fn refusal_in(event: &str) -> Option<Refusal> {
    let is_of_group = ["AWS::AutoScaling::AutoScalingGroup", "AWS::EKS::Nodegroup"].iter().any(|it| event.contains(it));
    // After the name of the resource, which takes room and says nothing.
    let refusal = Refusal::of(event.split_once("): ").map_or(event, |(_, text)| text));
    let is_of_launch = refusal.reason != Reason::LaunchRefused
        || ["Launching EC2 instance failed", "AsgInstanceLaunchFailures"].iter().any(|it| event.contains(it));
    (is_of_group && is_of_launch).then_some(refusal)
}

pub fn launches(case: &Case) -> Read<Outcome> {
    let suspended = case.revision.scaling_group.as_ref().filter(|live| live.suspended.contains("Launch"));
    if let Some(live) = suspended.filter(|_| case.missing.unlaunched > 0) {
        let message = format!(
            "Auto Scaling's Launch process is suspended; run `aws autoscaling resume-processes \
             --auto-scaling-group-name {} --scaling-processes Launch`",
            live.name
        );
        return Ok(Outcome::Failed(Reason::LaunchRefused, message));
    }
    Ok(match refusal(case)? {
        Some(Refusal { reason: Reason::SubnetFull, .. }) => Outcome::explained_by("SubnetAddresses"),
        Some(Refusal { reason, message }) => Outcome::Failed(reason, message),
        None => Outcome::Passed("EC2 refuses no launch".into()),
    })
}

pub fn addresses(case: &Case) -> Read<Outcome> {
    if let Ok(Some(Refusal { reason: Reason::SubnetFull, message })) = refusal(case) {
        return Ok(Outcome::Failed(Reason::SubnetFull, message));
    }
    let (own, mut full) = (&case.revision.deployed.record.resolved.subnets, Vec::new());
    for id in own {
        match case.subnet(id)?.free_addresses {
            Some(0) => full.push(id),
            Some(_) => {}
            None => return Ok(Outcome::Unknown(format!("EC2 does not say how many addresses {id} has free"))),
        }
    }
    if full.is_empty() {
        return Ok(Outcome::Passed("every subnet has free addresses".into()));
    }
    let found = format!("no address is free in {}", some_of(&full));
    let remedy = "free some, or choose other spec.subnets";
    if case.missing.unlaunched > 0 && full.len() == own.len() {
        return Ok(Outcome::Failed(Reason::SubnetFull, format!("{found}; {remedy}")));
    }
    // The VPC CNI keeps a node from being Ready until it has addresses for pods.
    let starting = case.machines(case.missing.starting.iter().map(|node| node.instance_id.as_str()))?;
    Ok(if starting.iter().any(|machine| full.contains(&&machine.subnet_id)) {
        case.failed_if_overdue(Reason::SubnetFull, format!("{found}, so new nodes get none for pods; {remedy}"))
    } else {
        Outcome::Passed(format!("{found}, but no missing node depends on that"))
    })
}

fn refusal(case: &Case) -> Read<Option<Refusal>> {
    if case.missing.unlaunched == 0 && case.missing.unjoined.is_empty() {
        return Ok(None);
    }
    let of_activities = refusal_in_activities(case);
    // EKS's word may be newer than the evidence.
    match case.revision.issues().into_iter().find(|issue| is_launch_issue(issue)) {
        Some(issue) if !matches!(of_activities, Ok(Some(_))) => Ok(Some(Refusal::of(issue))),
        _ => of_activities,
    }
}

/// An unusable key terminates each instance just after its launch, so a group may seem complete between two failures.
fn refusal_in_activities(case: &Case) -> Read<Option<Refusal>> {
    let missing = &case.missing;
    let launches = case.evidence.launches.as_ref()?;
    let under_way = launches.iter().take_while(|launch| launch.state == LaunchState::UnderWay).count();
    let ended = &launches[under_way..];
    let is_recent = ended.first().is_some_and(|last| case.facts.now.duration_since(last.began) < RETRIED_WITHIN);
    let is_unseen = || case.machines(missing.silent()).is_ok_and(|seen| seen.len() < missing.unjoined.len());
    let stands = match (under_way, missing.unlaunched) {
        (0, 0) => is_recent && is_unseen(),
        (0, _) => true,
        _ => is_recent,
    };
    let mut refusals = ended.iter().map_while(|launch| match &launch.state {
        LaunchState::Failed(text) => Some(Refusal::of(text)),
        LaunchState::UnderWay | LaunchState::Done => None,
    });
    let Some(latest) = refusals.next().filter(|_| stands) else { return Ok(None) };
    // Each try names another zone. Quoting the same one keeps the status still.
    let reason = latest.reason;
    Ok(refusals.take_while(|earlier| earlier.reason == reason).chain([latest]).min())
}
