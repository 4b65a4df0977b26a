//! What was deleted or changed outside Drover is reported and fixed.

use drover_core::group::Action;
use drover_crds::Reason;
use serde_json::json;

use crate::support::assert_waiting;
use crate::support::world::{Did, World};

fn delete_by_hand(world: &mut World, revision: usize) {
    let id = world.facts.revisions[revision].stack.id.clone();
    world.carry_out(&Action::DeleteStack { id });
}

#[test]
fn bounds_that_were_changed_are_set_back_with_the_size_left_alone() {
    for type_ in ["SelfManaged", "Managed"] {
        let mut world = World::ready(json!({"type": type_, "minSize": 1, "maxSize": 5}));
        (world.scaling_group().min, world.scaling_group().max) = (0, 50);
        world.autoscale(4);
        assert_waiting(&world.decide().report, Reason::Drifted, "changed the bounds to 0 to 50");
        assert_eq!(world.run(), ["bound to 1-5"]);
    }
}

#[test]
fn nodes_above_a_maximum_that_was_raised_by_hand_are_drained_first() {
    let mut world = World::ready(json!({}));
    world.scaling_group().max = 3;
    world.autoscale(3);
    assert_eq!(world.run(), ["terminate i-1", "bound to 2-2"]);
    assert_eq!(world.cordoned(), ["node-1"]);
}

#[test]
fn a_stack_that_was_deleted_is_reported_and_made_again() {
    let mut world = World::ready(json!({}));
    delete_by_hand(&mut world, 0);
    assert_waiting(&world.step().report, Reason::Drifted, "has been deleted; making it again");
    assert_eq!(world.run()[0], "create revision");
    assert!(world.decide().report.is_ready());
}

#[test]
fn a_stack_whose_group_was_deleted_is_made_again_once_its_nodes_have_gone() {
    let mut world = World::ready(json!({}));
    world.facts.revisions[0].scaling_group = None;
    assert!(world.run().is_empty());
    assert_waiting(&world.decide().report, Reason::Drifted, "waiting for its nodes to go");
    world.facts.nodes.clear();
    assert_eq!(world.run()[..2], ["delete revision", "create revision"]);
    assert!(world.decide().report.is_ready());
}

#[test]
fn either_stack_deleted_in_mid_roll_leaves_the_group_its_size() {
    for revision in [0, 1] {
        let mut world = World::surging(json!({}));
        world.run_to("terminate");
        world.run_to("terminate");
        world.step();
        delete_by_hand(&mut world, revision);
        world.run();
        assert_eq!((world.sizes(), world.facts.revisions.len()), ([1, 3, 9], 1), "revision {revision}");
    }
}

#[test]
fn an_old_stack_that_someone_is_deleting_has_its_nodes_replaced() {
    for status in ["DELETE_IN_PROGRESS", "DELETE_FAILED"] {
        let mut world = World::surging_past_trial(json!({}));
        world.stack_is(status);
        world.scaling_group().desired = 0;
        for id in ["i-1", "i-2", "i-3"] {
            world.remove_instance(id);
        }
        assert_eq!(world.step().did(), "resize to 3 in 0-9", "{status}");
    }
}

#[test]
fn the_nodes_of_a_stack_that_someone_is_deleting_are_not_counted_on() {
    let mut world = World::surging(json!({}));
    world.fill();
    world.edit(json!({"volumeSize": 200}));
    world.run_to("create");
    world.facts.revisions[1].stack.status.0 = "DELETE_IN_PROGRESS".into();
    world.run();
    assert_eq!(world.node_names(), ["node-1", "node-2", "node-3", "node-4"]);
}

#[test]
fn an_old_stack_whose_group_was_deleted_goes_once_its_nodes_have() {
    let mut world = World::surging(json!({}));
    world.facts.revisions[0].scaling_group = None;
    world.run();
    assert_waiting(&world.decide().report, Reason::RollingOut, "waiting for its nodes to go");
    world.facts.nodes.drain(..3);
    assert_eq!(world.run()[0], "delete revision");
    assert_eq!(world.sizes(), [1, 3, 9]);
}
