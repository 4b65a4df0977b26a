//! A live group in every state that a stack can be in.

use drover_core::report::State;
use drover_core::stack::Phase;
use drover_crds::Reason;
use serde_json::json;

use crate::stack::STATUSES;
use crate::support::world::{Did, World};
use crate::support::{assert_stalled, assert_waiting, at};

/// Its revision's creation has just been rolled back.
fn failed() -> World {
    let mut world = World::authorised(json!({}));
    world.step();
    world.stack_is("ROLLBACK_COMPLETE");
    world
}

#[test]
fn a_stack_with_nodes_is_updated_only_when_settled_and_never_deleted_to_recover() {
    for (status, phase) in STATUSES {
        let mut world = World::ready(json!({}));
        world.edit(json!({"labels": {"team": "a"}}));
        world.stack_is(status);
        let decision = world.step_in_vain();
        let expected = match phase {
            Phase::Settled | Phase::UpdateUndone => ("update revision", State::Reconciling, Reason::UpdatingStack),
            Phase::Creating | Phase::RollingBack => ("nothing", State::Reconciling, Reason::CreatingStack),
            Phase::Updating => ("nothing", State::Reconciling, Reason::UpdatingStack),
            Phase::Deleting | Phase::Deleted => ("nothing", State::Reconciling, Reason::DeletingStack),
            Phase::CreateFailed | Phase::DeleteFailed | Phase::Stuck(_) => {
                ("nothing", State::Stalled, Reason::StackStuck)
            }
        };
        assert_eq!((decision.did().as_str(), decision.report.state, decision.report.reason), expected, "{status}");
        assert_eq!(decision.status.claims.unwrap().len(), 1, "{status} keeps its role");
        assert_eq!(decision.status.revisions[0].stack_status, status);
        if let Phase::Stuck(Some(command)) = phase {
            assert_stalled(&decision.report, Reason::StackStuck, &format!("aws cloudformation {command} --stack-name"));
        }
    }
}

#[test]
fn a_stack_without_nodes_is_deleted_only_if_it_can_never_serve() {
    for (status, phase) in STATUSES {
        let mut world = failed();
        world.stack_is(status);
        world.facts.is_nudged = true;
        let is_hopeless = matches!(phase, Phase::CreateFailed | Phase::DeleteFailed);
        assert_eq!(world.decide().did() == "delete revision", is_hopeless, "{status}");
    }
}

#[test]
fn the_cause_is_reported_as_soon_as_the_rollback_begins() {
    let mut world = failed();
    world.stack_is("ROLLBACK_IN_PROGRESS");
    assert_waiting(&world.decide().report, Reason::CreatingStack, "rolling back: no capacity");
}

#[test]
fn each_failed_create_doubles_the_wait_up_to_half_an_hour() {
    let mut world = failed();
    for wait in [30, 60, 120, 240, 480, 960, 1800, 1800] {
        let stalled = world.step();
        assert_stalled(&stalled.report, Reason::CreateFailed, "is ROLLBACK_COMPLETE: no capacity");
        assert_eq!(stalled.recheck_at.unwrap().duration_since(world.facts.now).as_secs(), wait);
        world.wait(wait - 1);
        assert_eq!(world.step().did(), "nothing");
        world.wait(1);
        assert_eq!([world.step().did(), world.step().did()], ["delete revision", "create revision"]);
        world.stack_is("ROLLBACK_COMPLETE");
    }
    world.stack_is("CREATE_COMPLETE");
    world.run();
    assert_eq!(world.status().failure, None);
}

#[test]
fn an_edit_tries_again_at_once_with_one_delete_and_one_create() {
    let mut world = failed();
    world.step();
    world.edit(json!({"instanceType": "m6i.large"}));
    let growing = ["suspend AZRebalance", "resize to 2 in 2-2", "update revision", "tag"];
    assert_eq!(world.run(), [&["delete revision", "create revision"][..], &growing].concat());
}

#[test]
fn a_lost_request_does_not_make_an_older_specs_failure_count_against_the_new_one() {
    let mut world = failed();
    world.step();
    world.edit(json!({"instanceType": "m6i.large"}));
    assert_eq!([world.step_in_vain().did(), world.step().did()], ["delete revision"; 2]);
}

#[test]
fn a_refused_create_backs_off_and_leaves_no_stack_to_wait_for() {
    let mut world = World::authorised(json!({}));
    assert_stalled(&world.step_refused("limit exceeded"), Reason::CreateFailed, "limit exceeded");
    let waiting = world.step();
    assert_eq!((waiting.action, waiting.recheck_at), (None, Some(at(30))));
    world.delete();
    assert_eq!(world.run(), ["remove the finalizer"]);
}

#[test]
fn a_create_that_was_refused_because_the_first_got_through_holds_nothing_up() {
    let mut world = World::authorised(json!({"minSize": 1, "desiredCapacity": 3}));
    let first = world.step_in_vain().action.unwrap();
    world.step_refused("already exists");
    world.carry_out(&first);
    assert_eq!(world.run(), ["suspend AZRebalance", "resize to 3 in 1-3", "update revision", "tag"]);
}

#[test]
fn an_update_that_was_rolled_back_is_retried_after_a_wait_or_forgotten_on_a_revert() {
    let mut world = World::ready(json!({}));
    world.edit(json!({"labels": {"team": "a"}}));
    world.step_in_vain();
    world.undo_update();
    assert_stalled(&world.step().report, Reason::UpdateFailed, "no capacity");
    world.wait(30);
    assert_eq!(world.decide().did(), "update revision");

    world.edit(json!({"labels": null}));
    assert!(world.run().is_empty() && world.decide().report.is_ready());
}

#[test]
fn a_deleted_cluster_is_reported() {
    let mut world = World::ready(json!({}));
    world.facts.cluster = None;
    assert_stalled(&world.decide().report, Reason::ClusterGone, "delete this resource");
}
