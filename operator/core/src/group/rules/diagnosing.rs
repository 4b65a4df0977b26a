//! When to ask why nodes are missing, and what becomes of the answer.

use drover_crds::{CheckResult, Reason};
use jiff::Timestamp;

use super::planner::Planner;
use super::stack_wait::await_settled;
use crate::group::diagnosis::{Case, Missing, checklist, grace, refusal_in};
use crate::group::step::{Rule, Step, Stop};
use crate::group::{Action, Need, Revision};
use crate::report::{Report, stored};
use crate::stack::{Phase, Stack};

impl Planner<'_> {
    /// Puts the checklist in status, and gives the time of the next look.
    pub fn diagnose(&mut self, revision: &Revision, is_overdue: bool) -> Rule<Timestamp> {
        let facts = self.facts;
        self.has_examined = true;
        let evidence = facts.evidence.as_ref().ok_or_else(|| Need::Evidence { stack_id: revision.stack.id.clone() })?;
        let case = Case { facts, revision, evidence, missing: Missing::of(facts, revision), is_overdue };
        self.status.diagnosis = checklist::of(&case, &self.status.diagnosis);
        let expires_at = evidence.expires_at(facts);
        // Reading it may have taken all that time.
        Ok(if expires_at > facts.now { expires_at } else { self.after(grace(facts)) })
    }

    /// For a stack that waits for its nodes, and takes the evidence with it when it gives up, or that is stuck for want
    /// of them. Their cause has to be fixed first.
    pub fn diagnose_unsettled(&mut self, revision: &Revision) -> Rule {
        let stack = &revision.stack;
        let is_held_up = self.is_target(stack) && matches!(stack.status.phase(), Phase::Creating | Phase::Stuck(_));
        let Some(live) = revision.scaling_group.as_ref().filter(|_| is_held_up) else { return Ok(()) };
        let Some(shortage) = self.shortage(revision, live)? else { return Ok(()) };
        match (self.with_cause(&shortage), await_settled(stack)) {
            (Some(report), _) => Err(Step::report(report).until(shortage.recheck_at).into()),
            (None, Err(Stop::Step(step))) => Err(step.until(shortage.recheck_at).into()),
            (None, other) => other,
        }
    }

    /// A launch that was refused shows in the stack's events. Any other cause must be found while there are instances.
    pub fn diagnose_failure(&mut self, stack: &Stack) -> Rule {
        let Some(revision) = self.target.filter(|_| self.is_target(stack)) else { return Ok(()) };
        if let Some(refusal) = refusal_in(&self.cause(stack)?.message) {
            self.status.diagnosis = checklist::of_refusal(refusal);
        } else if never_served(stack)
            && self.found_cause().is_none()
            && Missing::of(self.facts, revision).instances().next().is_some()
        {
            self.diagnose(revision, true)?;
        }
        if !self.status.diagnosis.is_empty() {
            self.status.short_since.get_or_insert(stored(self.facts.now));
        }
        Ok(())
    }

    /// The report of a failed stack, with the cause in place of CloudFormation's account if one was found.
    pub fn explained(&self, report: Report, failed: Option<&Stack>) -> Report {
        // An update may fail for something that has nothing to do with the missing nodes.
        let is_refusal = refusal_in(&report.message).is_some();
        let failed = failed.filter(|stack| self.is_target(stack) && (never_served(stack) || is_refusal));
        let Some((stack, (reason, cause))) = failed.zip(self.found_cause()) else { return report };
        let retry_at = self.status.failure.as_ref().and_then(|failure| failure.retry_at.as_ref());
        let retry = retry_at
            .map_or(String::new(), |time| format!(", and Drover tries again at {}, or when the spec changes", time.0));
        Report { reason, message: format!("{cause}; stack {} is {}{retry}", stack.name, stack.status), ..report }
    }

    /// The first check that failed.
    pub fn found_cause(&self) -> Option<(Reason, &str)> {
        self.status
            .diagnosis
            .iter()
            .find_map(|check| Some((Reason::named(check.reason.as_deref()?)?, check.message.as_str())))
    }

    /// For when no check failed.
    pub fn what_was_checked(&self) -> String {
        let names = |result| {
            let checks = self.status.diagnosis.iter().filter(|check| check.result == result);
            checks.map(|check| check.name.as_str()).collect::<Vec<_>>().join(", ")
        };
        let lists = [("checked", names(CheckResult::Passed)), ("could not check", names(CheckResult::Unknown))];
        let lists = lists.iter().filter(|(_, names)| !names.is_empty()).map(|(verb, names)| format!("{verb} {names}"));
        format!("found no cause ({})", lists.collect::<Vec<_>>().join("; "))
    }

    /// A checklist is about one shortage in one stack. It ends with either, whichever rule the decision came from.
    pub fn retire_diagnosis(&mut self, action: Option<&Action>) {
        let is_whole = |revision: &Revision| {
            matches!(revision.stack.status.phase(), Phase::Settled | Phase::UpdateUndone)
                && revision.scaling_group.as_ref().is_some_and(|live| self.has_enough(live))
        };
        let is_over = self.status.short_since.is_some()
            && match (self.target, self.facts.revisions.as_slice()) {
                (_, [only]) => is_whole(only) && (self.target.is_some() || self.status.failure.is_none()),
                // An autoscaler that takes away the instance that will not join has not ended the wait for one.
                (Some(target), _) => is_whole(target) && self.is_surged && !self.has_examined,
                (None, _) => false,
            };
        if is_over || matches!(action, Some(Action::CreateStack { .. })) {
            self.status.short_since = None;
        }
        if self.status.short_since.is_none() {
            self.status.diagnosis.clear();
        }
    }

    pub fn is_target(&self, stack: &Stack) -> bool {
        self.target.is_some_and(|target| target.stack.id == stack.id)
    }
}

fn never_served(stack: &Stack) -> bool {
    matches!(stack.status.phase(), Phase::RollingBack | Phase::CreateFailed)
}
