//! What each check is given, and what it can find.

use drover_crds::{Check, CheckResult, Reason};

use super::{Evidence, Machine, Missing, Read, Subnet, Unread};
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

impl Outcome {
    pub fn explained_by(check: &str) -> Self {
        Self::Skipped(format!("fix {check} first"))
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

    pub fn named(self, name: &str) -> Check {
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

    pub fn subnet(&self, id: &str) -> Read<&Subnet> {
        let subnet = self.evidence.subnets.as_ref()?.iter().find(|subnet| subnet.id == id);
        subnet.ok_or_else(|| Unread { why: format!("EC2 lists no {id} in the cluster's VPC"), is_passing: false })
    }

    /// For what a node that is merely slow may show too.
    pub fn failed_if_overdue(&self, reason: Reason, message: String) -> Outcome {
        if self.is_overdue { Outcome::Failed(reason, message) } else { Outcome::Unknown(format!("so far, {message}")) }
    }
}
