use drover_core::access::overview::Overview;
use drover_core::access::{Arn, Identity, audit};
use drover_core::group::diagnosis::Read;
use drover_core::text::some_of;

use super::{Facts, Outcome, failed, passed};

#[derive(Clone, Debug)]
pub struct Bootstrap {
    /// Drover's role, if it was named.
    pub role: Option<Arn>,
    /// Who signs in as one of Drover's operators.
    pub admitted: Vec<Arn>,
    /// The kinds of the RBAC objects that are missing, or not as this release makes them.
    pub outdated: Vec<String>,
}

/// An access entry overrides aws-auth.
pub fn principals_in_group(overview: &Overview, group: &str) -> Vec<Arn> {
    let is_member = |identity: &Identity| identity.groups.iter().any(|it| it == group);
    let entries = overview.observations.keys().filter_map(|key| overview.live_entry(key));
    let by_entry = entries.filter(|it| is_member(&it.spec.identity)).filter_map(|it| it.principal.parse().ok());
    let is_mapped = |arn: &Arn| {
        overview.reads_aws_auth
            && overview.live_entry(&arn.key()).is_none()
            && overview.aws_auth.answers(&arn.key()).first().is_some_and(|entry| is_member(&entry.identity))
    };
    by_entry.chain(audit::principals_in(&overview.aws_auth, &overview.account).into_iter().filter(is_mapped)).collect()
}

pub(super) fn check(facts: &Facts) -> Read<Outcome> {
    let Bootstrap { role, admitted, outdated } = facts.bootstrap.as_ref()?;
    let fault = match role {
        Some(role) if admitted.iter().all(|it| it.key() != role.key()) => format!("the cluster does not admit {role}"),
        None if admitted.is_empty() => "the cluster admits no role as Drover's".into(),
        _ if !outdated.is_empty() => format!("Drover's {} must be made, or brought up to date", outdated.join(", ")),
        _ => return Ok(passed(format!("the cluster admits {}, with the rights of this release", some_of(admitted)))),
    };
    let role = role.as_ref().or(admitted.first()).map_or("ARN".into(), Arn::to_string);
    let (name, region) = (&facts.cluster.name, facts.cluster.region());
    Ok(failed(format!("{fault}; run `drover bootstrap --cluster {name} --region {region} --role-arn {role}`")))
}
