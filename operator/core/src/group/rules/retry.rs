//! Backing off after a failed stack operation. The count is kept in status, so a restart does not reset it.

use std::time::Duration;

use drover_crds::{Failure, NodeGroupStatus, Reason};
use jiff::SignedDuration;

use super::planner::Planner;
use crate::backoff::doubled;
use crate::group::step::{Rule, Step};
use crate::group::{Action, Facts, Need, Revision, diagnosis};
use crate::iam;
use crate::report::{Report, clip, stored};
use crate::saturating::later;
use crate::stack::{Cause, Stack};
use crate::text::short_hash;

const LONGEST_WAIT: Duration = Duration::from_mins(30);

/// How this spec's request tokens begin. CloudFormation stamps them on events, which tells an old failure from a new.
pub fn token_prefix(facts: &Facts) -> String {
    format!("drover-{}-{}-", short_hash(facts.group.metadata.uid.as_deref().unwrap_or_default()), facts.generation())
}

/// Records that CloudFormation refused a request outright, so that it is neither awaited nor sent again at once.
pub fn note_refusal(status: &mut NodeGroupStatus, facts: &Facts, action: &Action, error: &str) -> Option<Report> {
    let reason = match action {
        Action::CreateStack { .. } => Reason::CreateFailed,
        Action::UpdateStack { .. } | Action::AdoptStack { .. } => Reason::UpdateFailed,
        Action::DeleteStack { .. } | Action::EmptyStack { .. } | Action::UnprotectAndDeleteStack { .. } => {
            Reason::DeleteFailed
        }
        _ => return None,
    };
    // An earlier request for the same stack may still be in flight.
    status.pending_stack = facts
        .group
        .status
        .as_ref()
        .and_then(|old| old.pending_stack.clone())
        .filter(|_| reason == Reason::CreateFailed);
    let failure = next_failure(status.failure.as_ref(), &iam::with_remedy(error), facts);
    Some(stalled(reason, status.failure.insert(failure)))
}

impl<'a> Planner<'a> {
    pub fn cause(&self, stack: &Stack) -> Rule<&'a Cause> {
        Ok(self.facts.causes.get(&stack.id).ok_or_else(|| Need::Cause { stack_id: stack.id.clone() })?)
    }

    pub fn rolling_back(&mut self, stack: &Stack) -> Rule<Report> {
        self.diagnose_failure(stack)?;
        let message = format!("stack {} is rolling back: {}", stack.name, self.cause(stack)?.message);
        Ok(self.explained(Report::waiting(Reason::CreatingStack, message), Some(stack)))
    }

    /// A size that has been set and cannot be recorded must not be set again over the autoscaler's.
    pub fn note_unrecorded_size(&mut self, revision: &Revision) {
        if self.status.applying_capacity.is_some() {
            self.status.failure.get_or_insert_with(|| Failure {
                message: clip(&diagnosis::unhealthy(&revision.issues())),
                count: 0,
                generation: self.facts.generation(),
                retry_at: Some(stored(self.facts.now)),
            });
        }
    }

    /// Lets a stack operation go ahead unless the last one failed too recently. `failed` shows such a failure now.
    pub fn await_retry(&mut self, reason: Reason, failed: Option<&Stack>) -> Rule {
        let facts = self.facts;
        if let Some(stack) =
            failed.filter(|_| self.status.failure.as_ref().is_none_or(|failure| failure.retry_at.is_none()))
        {
            self.diagnose_failure(stack)?;
            let cause = self.cause(stack)?;
            let message = format!("stack {} is {}: {}", stack.name, stack.status, cause.message);
            let mut failure = next_failure(self.status.failure.as_ref(), &message, facts);
            let is_of_older_spec = self.status.failure.as_ref().is_none_or(|failure| failure.count == 0)
                && !cause.request_token.starts_with(&token_prefix(facts));
            if is_of_older_spec {
                (failure.count, failure.retry_at) = (0, None);
            }
            self.status.failure = Some(failure);
        }
        let Some(failure) = &mut self.status.failure else { return Ok(()) };
        match &failure.retry_at {
            Some(retry_at) if facts.now < retry_at.0 && !facts.is_nudged => {
                let (report, retry_at) = (stalled(reason, failure), retry_at.0);
                Err(Step::report(self.explained(report, failed)).until(retry_at).into())
            }
            _ => {
                failure.retry_at = None;
                Ok(())
            }
        }
    }
}

fn next_failure(last: Option<&Failure>, message: &str, facts: &Facts) -> Failure {
    let earlier = last.map_or(0, |failure| failure.count);
    let wait =
        SignedDuration::try_from(doubled(facts.first_retry.unsigned_abs(), earlier, LONGEST_WAIT)).unwrap_or_default();
    // Stored times are whole seconds; rounding up keeps the wait from being cut short.
    let retry_at = stored(later(facts.now, wait + SignedDuration::from_millis(999)));
    Failure {
        message: clip(message),
        count: earlier.saturating_add(1),
        generation: facts.generation(),
        retry_at: Some(retry_at),
    }
}

fn stalled(reason: Reason, failure: &Failure) -> Report {
    let when = failure.retry_at.as_ref().map(|time| format!(" at {}, or", time.0)).unwrap_or_default();
    Report::stalled(
        reason,
        format!("{}; fix that, and Drover tries again{when} when the spec changes", failure.message),
    )
}
