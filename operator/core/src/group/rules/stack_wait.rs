//! Waiting for CloudFormation, which takes one operation on a stack at a time.

use drover_crds::Reason;

use crate::group::step::Rule;
use crate::report::Report;
use crate::stack::{Phase, Stack};

pub(super) fn in_progress(stack: &Stack) -> Report {
    let (reason, done) = match stack.status.phase() {
        Phase::Creating => (Reason::CreatingStack, "be created"),
        Phase::RollingBack => (Reason::CreatingStack, "roll back"),
        Phase::Deleting | Phase::Deleted => (Reason::DeletingStack, "be deleted"),
        _ => (Reason::UpdatingStack, "be updated"),
    };
    Report::waiting(reason, format!("waiting for stack {} to {done}", stack.name))
}

pub(super) fn await_settled(stack: &Stack) -> Rule {
    let Stack { name, status, .. } = stack;
    let remedy = match status.phase() {
        Phase::Settled | Phase::UpdateUndone => return Ok(()),
        Phase::Stuck(Some(command)) => format!("then run `aws cloudformation {command} --stack-name {name}`"),
        Phase::Stuck(None) => "and bring it to a complete state in CloudFormation".into(),
        _ => return Err(in_progress(stack).into()),
    };
    let message = format!("stack {name} is {status} and takes no update; fix the cause in its events, {remedy}");
    Err(Report::stalled(Reason::StackStuck, message).into())
}
