//! What a rule comes to: it is satisfied, or it stops the list with a step or with a need.

use jiff::Timestamp;

use super::{Action, Facts, Need};
use crate::report::{Report, State};
use crate::saturating::later;
use crate::workload::Read;

pub(super) struct Step {
    pub action: Option<Action>,
    pub report: Report,
    pub recheck_at: Option<Timestamp>,
}

impl Step {
    pub fn report(report: Report) -> Self {
        Self { action: None, report, recheck_at: None }
    }

    pub fn act(action: Action, report: Report) -> Self {
        Self { action: Some(action), report, recheck_at: None }
    }

    pub fn reporting(self, report: Report) -> Self {
        Self { report, ..self }
    }

    pub fn until(mut self, time: Timestamp) -> Self {
        self.recheck_at = Some(time);
        self
    }

    /// Looks again at this time too, if that is sooner.
    pub fn or_until(self, time: Option<Timestamp>) -> Self {
        Self { recheck_at: self.recheck_at.into_iter().chain(time).min(), ..self }
    }

    /// Does what can wait, if there is nothing else to do. The report stands.
    pub fn when_idle(self, action: impl FnOnce() -> Option<Action>) -> Self {
        Self { action: self.action.or_else(action), ..self }
    }

    pub fn stall(&self) -> Option<&Report> {
        (self.report.state == State::Stalled).then_some(&self.report)
    }

    pub fn changes_aws(&self) -> bool {
        self.action.iter().any(Action::changes_aws)
    }
}

/// Why a list of rules ends early. Each rule either is satisfied or stops the list, so `?` reads as "and then".
pub(super) enum Stop {
    Step(Box<Step>),
    Need(Need),
}

pub(super) type Rule<T = ()> = Result<T, Stop>;

impl Stop {
    /// A read that RBAC has refused holds only the rule that needs it.
    pub fn into_step(self, facts: &Facts) -> Result<Step, Need> {
        match (self, &facts.workloads.denied) {
            (Self::Step(step), _) => Ok(*step),
            (Self::Need(Need::Workloads(_)), Some(denied)) => {
                Ok(Step::report(denied.clone()).until(later(facts.now, facts.first_retry)))
            }
            (Self::Need(need), _) => Err(need),
        }
    }
}

impl From<Read> for Stop {
    fn from(read: Read) -> Self {
        Self::Need(Need::Workloads(read))
    }
}

impl From<Step> for Stop {
    fn from(step: Step) -> Self {
        Self::Step(Box::new(step))
    }
}

impl From<Report> for Stop {
    fn from(report: Report) -> Self {
        Step::report(report).into()
    }
}

impl From<Need> for Stop {
    fn from(need: Need) -> Self {
        Self::Need(need)
    }
}
