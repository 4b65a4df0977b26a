//! The checks in the order in which a node meets them, and which of them are only symptoms of an earlier one.

use drover_crds::{Check, CheckResult, Reason};

use super::launch::Refusal;
use super::{Evidence, Machine, Missing, Read, Unread, bootstrap, control_plane, launch, nodes, role, routes};
use crate::group::{Facts, Revision};
use crate::report::clip;

pub struct Case<'a> {
    pub facts: &'a Facts,
    pub revision: &'a Revision,
    pub missing: Missing<'a>,
    pub evidence: &'a Evidence,
    /// The time to join is over, so what a slow node would show too now counts as a cause.
    pub is_overdue: bool,
}

pub enum Outcome {
    Passed(String),
    /// With the cause and the remedy.
    Failed(Reason, String),
    /// The evidence was read, and does not settle it.
    Unknown(String),
    Skipped(String),
}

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

impl Outcome {
    pub fn explained_by(check: &str) -> Self {
        Self::Skipped(format!("mend {check} first"))
    }

    pub fn not_waited_for() -> Self {
        Self::Skipped("no instance is waiting for this".into())
    }

    /// The outcome for a group, from those of its instances.
    pub fn worst(outcomes: impl IntoIterator<Item = Read<Self>>) -> Read<Self> {
        let rank = |outcome: &Read<Self>| match outcome {
            Ok(Self::Failed(..)) => 0,
            Err(_) => 1,
            Ok(Self::Unknown(_)) => 2,
            Ok(Self::Passed(_)) => 3,
            Ok(Self::Skipped(_)) => 4,
        };
        outcomes.into_iter().min_by_key(rank).unwrap_or_else(|| Err(Unread::not_yet()))
    }

    fn named(self, name: &str) -> Check {
        let (result, reason, message) = match self {
            Self::Passed(message) => (CheckResult::Passed, None, message),
            Self::Failed(reason, message) => (CheckResult::Failed, Some(reason.to_string()), message),
            Self::Unknown(message) => (CheckResult::Unknown, None, message),
            Self::Skipped(message) => (CheckResult::Skipped, None, message),
        };
        Check { name: name.into(), result, reason, message: clip(&message) }
    }
}

impl Case<'_> {
    /// Those of these instances that the evidence knows, oldest first.
    pub fn machines<'i>(&self, ids: impl Iterator<Item = &'i str>) -> Read<Vec<&Machine>> {
        let ids: Vec<_> = ids.collect();
        Ok(self.evidence.machines.as_ref()?.iter().filter(|machine| ids.contains(&machine.id.as_str())).collect())
    }

    pub fn subnet(&self, id: &str) -> Read<&super::Subnet> {
        let subnet = self.evidence.subnets.as_ref()?.iter().find(|subnet| subnet.id == id);
        subnet.ok_or_else(|| Unread { why: format!("EC2 lists no {id} in the cluster's VPC"), is_passing: false })
    }

    /// For what a node that is merely slow may show too.
    pub fn failed_if_overdue(&self, reason: Reason, message: String) -> Outcome {
        if self.is_overdue { Outcome::Failed(reason, message) } else { Outcome::Unknown(format!("so far, {message}")) }
    }
}
