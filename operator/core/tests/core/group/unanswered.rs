//! A request that got no answer may land late.

use drover_core::group::Action;
use drover_crds::Reason;
use serde_json::json;

use crate::support::assert_waiting;
use crate::support::world::{Did, World};

/// A reconcile whose request is still in flight when it ends.
fn unanswered(world: &mut World) -> Action {
    let action = world.step_in_vain().action.unwrap();
    action.note_sending(world.group().status.as_mut().unwrap());
    action
}

#[test]
fn a_size_that_lands_late_does_not_undo_the_next() {
    let mut world = World::ready(json!({"minSize": 1, "desiredCapacity": 2, "maxSize": 10}));
    // A short `--retry-after` does not cut the wait short.
    world.facts.first_retry = jiff::SignedDuration::from_secs(1);
    world.edit(json!({"desiredCapacity": 3}));
    let late = unanswered(&mut world);
    world.edit(json!({"desiredCapacity": 5}));
    assert_waiting(&world.step().report, Reason::AwsError, "unanswered request to resize to 3");
    world.wait(29);
    assert_eq!(world.step().did(), "nothing");
    world.carry_out(&late);

    world.wait(1);
    assert!(world.decide().needs_direct_read(&world.facts));
    assert_eq!(world.run(), ["resize to 5 in 1-10", "update revision"]);
    assert_eq!(world.status().unanswered_call, None);
}

#[test]
fn an_instance_that_is_ended_late_is_not_taken_for_the_autoscalers_doing() {
    let mut world = World::surging(json!({}));
    while !world.decide().did().starts_with("terminate") {
        world.step();
        world.pass_time();
    }
    let late = unanswered(&mut world);
    world.step();
    world.carry_out(&late);
    world.step();
    world.wait(30);
    world.run();
    assert_eq!(world.sizes(), [1, 3, 9]);
}
