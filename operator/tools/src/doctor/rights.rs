use std::collections::BTreeMap;

use drover_core::access::Arn;
use drover_core::group::diagnosis::Read;
use drover_core::iam::Verdict;
use drover_core::text::some_of;

use super::{Facts, Outcome, failed, passed, skipped, unknown};

/// What IAM's simulator says of one role.
#[derive(Clone, Debug)]
pub struct Rights {
    pub role: Arn,
    pub holder: Holder,
    /// The actions of its policy that it may not take. `None` if IAM has no such role.
    pub lacking: Option<BTreeMap<String, Verdict>>,
}

#[derive(Clone, Debug)]
pub enum Holder {
    /// With the `spec.cloudFormationRoleARN`, if it has one.
    Drover(Option<Arn>),
    CloudFormation,
}

pub(super) fn check(facts: &Facts) -> Read<Outcome> {
    let all = facts.rights.as_ref()?;
    let faults: Vec<_> = all.iter().flat_map(|rights| faults(rights, &facts.cluster.name)).collect();
    let lacking = all.iter().flat_map(|rights| rights.lacking.iter().flatten());
    let vetoed = some_of(lacking.filter(|(_, it)| **it == Verdict::ForbiddenByOrganization).map(|(action, _)| action));
    Ok(if all.is_empty() {
        skipped("give Drover's role with --role-arn")
    } else if faults.is_empty() && !vetoed.is_empty() {
        unknown(format!("a service control policy may deny {vetoed}; the simulator cannot judge its conditions"))
    } else if faults.is_empty() {
        passed(format!("IAM's simulator allows what Drover needs to {}", some_of(all.iter().map(|it| &it.role))))
    } else {
        failed(faults.join(". "))
    })
}

fn faults(Rights { role, holder, lacking }: &Rights, cluster: &str) -> Vec<String> {
    let Some(lacking) = lacking else { return vec![format!("IAM has no {role}; create it, or correct the ARN")] };
    let with = |verdict| {
        let actions: Vec<_> = lacking.iter().filter(|(_, it)| **it == verdict).map(|(action, _)| action).collect();
        (!actions.is_empty()).then(|| some_of(actions))
    };
    let flags = match holder {
        Holder::Drover(None) => String::new(),
        Holder::Drover(Some(service_role)) => format!(" --cloudformation-role-arn {service_role}"),
        Holder::CloudFormation => " --for-cloudformation".into(),
    };
    let not_granted = with(Verdict::NotGranted).map(|actions| {
        format!("{role} lacks {actions}; attach what `drover iam-policy --cluster {cluster}{flags}` prints")
    });
    let forbidden = with(Verdict::Forbidden)
        .map(|actions| format!("a Deny or a permissions boundary keeps {actions} from {role}; lift it"));
    not_granted.into_iter().chain(forbidden).collect()
}
