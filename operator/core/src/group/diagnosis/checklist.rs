//! The checks in the order in which a node meets them, and which of them are only symptoms of an earlier one.

use drover_crds::{Check, CheckResult, Reason};

use super::case::{Case, Outcome};
use super::launch::{self, Refusal};
use super::{Read, bootstrap, control_plane, nodes, role, routes};

/// Judges one cause, given the checks that have failed before it.
type Judge = fn(&Case, &[&'static str]) -> Read<Outcome>;

const LAUNCH: &str = "Launch";
const ADDRESSES: &str = "SubnetAddresses";
const ACCESS: &str = "RoleAccess";
const POLICIES: &str = "RolePolicies";
const ROUTES: &str = "SubnetRoutes";
const PATH: &str = "ControlPlanePath";

const CHECKS: [(&str, Judge); 9] = [
    (LAUNCH, |case, _| launch::launches(case)),
    (ADDRESSES, |case, _| launch::addresses(case)),
    (ACCESS, |case, _| role::access(case)),
    (POLICIES, |case, _| role::policies(case)),
    (ROUTES, |case, _| routes::check(case)),
    (PATH, |case, _| control_plane::check(case)),
    ("Bootstrap", |case, failed| {
        unless_explained(failed, &[ACCESS, POLICIES, ROUTES, PATH], || bootstrap::check(case))
    }),
    ("NodeReadiness", |case, failed| {
        let mut causes = vec![ROUTES];
        causes.extend([ADDRESSES, POLICIES].into_iter().filter(|_| !case.missing.starting.is_empty()));
        causes.extend([ACCESS, PATH].into_iter().filter(|_| !case.missing.lost.is_empty()));
        unless_explained(failed, &causes, || Ok(nodes::readiness(case)))
    }),
    ("EksHealth", |case, failed| Ok(nodes::eks_health(case, failed.first().copied()))),
];

/// A cause that was found stands while its evidence is out of reach for a moment, so that throttling flips no status.
pub fn of(case: &Case, previous: &[Check]) -> Vec<Check> {
    let (mut checks, mut failed) = (Vec::new(), Vec::new());
    for (name, judge) in CHECKS {
        let earlier = previous.iter().find(|check| check.name == name && check.result == CheckResult::Failed);
        let check = match (judge(case, &failed), earlier) {
            (Ok(outcome), _) => outcome.named(name),
            (Err(unread), Some(earlier)) if unread.is_passing => earlier.clone(),
            (Err(unread), _) => Outcome::Unknown(unread.why).named(name),
        };
        failed.extend((check.result == CheckResult::Failed).then_some(name));
        checks.push(check);
    }
    checks
}

/// For a stack that failed because nothing could be launched.
pub fn of_refusal(Refusal { reason, message }: Refusal) -> Vec<Check> {
    let culprit = if reason == Reason::SubnetFull { ADDRESSES } else { LAUNCH };
    let mut failure = Some(Outcome::Failed(reason, message));
    let check = |(name, _): (&str, Judge)| {
        let outcome = failure.take_if(|_| name == culprit);
        outcome.unwrap_or_else(|| Outcome::Skipped(format!("the stack failed at {culprit}"))).named(name)
    };
    CHECKS.map(check).into()
}

fn unless_explained(failed: &[&str], causes: &[&str], judge: impl FnOnce() -> Read<Outcome>) -> Read<Outcome> {
    failed.iter().find(|name| causes.contains(name)).map_or_else(judge, |cause| Ok(Outcome::explained_by(cause)))
}
