//! What a stack's status and events mean.

use drover_core::stack::{Cause, Event, Phase, Status};

use super::STATUSES;

#[test]
fn every_status_has_its_phase_and_a_new_one_is_never_acted_on() {
    let unheard_of = [("MOVE_IN_PROGRESS", Phase::Updating), ("MOVE_COMPLETE", Phase::Stuck(None))];
    for (status, phase) in STATUSES.into_iter().chain(unheard_of) {
        assert_eq!(Status(status.into()).phase(), phase, "{status}");
    }
}

/// Takes logical id, status and reason, the oldest first. Each event's token is its position.
fn cause(history: &[(&str, &str, &str)]) -> Cause {
    let events = history.iter().enumerate().rev().map(|(position, &(id, status, reason))| Event {
        logical_id: id.into(),
        physical_id: if status == "DELETE_FAILED" { id.to_lowercase() } else { String::new() },
        resource_type: if id == "Stack" { "AWS::CloudFormation::Stack" } else { "Type" }.into(),
        status: status.into(),
        reason: reason.into(),
        request_token: position.to_string(),
    });
    Cause::of(&events.collect::<Vec<_>>())
}

#[test]
fn a_failed_create_blames_the_first_resource_that_really_failed() {
    let cause = cause(&[
        ("Stack", "CREATE_IN_PROGRESS", "User Initiated"),
        ("Profile", "CREATE_FAILED", "Resource creation cancelled"),
        ("NodeGroup", "CREATE_FAILED", "no capacity"),
        ("Stack", "ROLLBACK_IN_PROGRESS", "The following resource(s) failed to create"),
        ("Profile", "DELETE_IN_PROGRESS", ""),
        ("Profile", "DELETE_FAILED", "denied"),
        ("Stack", "ROLLBACK_FAILED", "The following resource(s) failed to delete"),
    ]);
    assert_eq!(cause, Cause { message: "NodeGroup (Type): no capacity".into(), request_token: "0".into() });
}

#[test]
fn an_earlier_operations_failure_is_not_blamed() {
    let cause = cause(&[
        ("Stack", "UPDATE_IN_PROGRESS", "User Initiated"),
        ("NodeGroup", "UPDATE_FAILED", "old news"),
        ("Stack", "UPDATE_IN_PROGRESS", "User Initiated"),
        ("NodeGroup", "UPDATE_IN_PROGRESS", ""),
        ("NodeGroup", "UPDATE_FAILED", "denied"),
        ("Stack", "UPDATE_ROLLBACK_COMPLETE", ""),
    ]);
    assert_eq!(cause, Cause { message: "NodeGroup (Type): denied".into(), request_token: "2".into() });
}

#[test]
fn a_failed_delete_names_everything_that_blocks_it() {
    let cause = cause(&[
        ("Stack", "DELETE_IN_PROGRESS", "User Initiated"),
        ("Role", "DELETE_FAILED", "has policies"),
        ("Group", "DELETE_FAILED", "has dependants"),
        ("Stack", "DELETE_FAILED", "The following resource(s) failed to delete"),
    ]);
    assert_eq!(cause.message, "Role (Type role): has policies, Group (Type group): has dependants");
}

#[test]
fn with_no_resource_to_blame_the_stacks_own_reason_is_given() {
    let begun = ("Stack", "CREATE_IN_PROGRESS", "User Initiated");
    let history = [begun, ("Stack", "ROLLBACK_IN_PROGRESS", "timed out"), ("Stack", "ROLLBACK_COMPLETE", "")];
    assert_eq!(cause(&history).message, "timed out");
    assert_eq!(cause(&[begun]).message, "CloudFormation gives no reason");
    assert_eq!(cause(&[]).message, "CloudFormation gives no reason");
}
