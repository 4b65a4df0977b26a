//! The size is the autoscaler's, except when the spec's changes.

use drover_core::group::{Action, NodeHealth, Scaler};
use drover_core::stack::Settings;
use drover_crds::Reason;
use serde_json::json;

use crate::support::world::{Did, World, pod};
use crate::support::{assert_waiting, spec};

/// Between 1 and 10.
fn of_size(size: u32) -> World {
    World::ready(json!({"minSize": 1, "desiredCapacity": size, "maxSize": 10}))
}

#[test]
fn missing_sizes_are_filled_in_as_eksctl_does() {
    for (patch, sizes) in [
        (json!({}), [2, 2, 2]),
        (json!({"desiredCapacity": 3}), [3, 3, 3]),
        (json!({"minSize": 4}), [4, 4, 4]),
        (json!({"maxSize": 5}), [2, 2, 5]),
        (json!({"maxSize": 1}), [1, 1, 1]),
        (json!({"minSize": 1, "maxSize": 5}), [1, 1, 5]),
        (json!({"minSize": 1, "desiredCapacity": 3}), [1, 3, 3]),
        (json!({"desiredCapacity": 3, "maxSize": 5}), [3, 3, 5]),
        (json!({"desiredCapacity": 0}), [0, 0, 0]),
        (json!({"desiredCapacity": 0, "type": "Managed"}), [0, 0, 1]),
    ] {
        assert_eq!(World::ready(patch.clone()).sizes(), sizes, "{patch}");
    }
    let inverted = Settings::of(&spec(json!({"minSize": 5, "maxSize": 1})));
    assert_eq!((inverted.min_size, inverted.max_size), (5, 5));
}

#[test]
fn new_bounds_leave_the_autoscalers_size_alone_unless_they_exclude_it() {
    let mut world = of_size(2);
    world.autoscale(9);
    assert!(world.run().is_empty());
    world.edit(json!({"maxSize": 20}));
    assert_eq!(world.run(), ["bound to 1-20", "update revision"]);
    world.edit(json!({"minSize": 10, "desiredCapacity": null}));
    assert_eq!(world.run(), ["resize to 10 in 10-20", "update revision"]);
}

#[test]
fn a_new_desired_capacity_is_applied_once() {
    let mut world = of_size(2);
    world.edit(json!({"desiredCapacity": 4}));
    assert_eq!(world.run(), ["resize to 4 in 1-10", "update revision"]);
    world.autoscale(6);
    assert!(world.run().is_empty());
}

#[test]
fn a_size_that_could_not_be_recorded_is_not_applied_again_over_the_autoscalers() {
    for is_refused in [true, false] {
        let mut world = of_size(2);
        world.edit(json!({"desiredCapacity": 4}));
        world.step();
        world.fill();
        if is_refused {
            world.step_refused("denied");
        } else {
            world.step_in_vain();
            world.undo_update();
            world.step();
        }
        world.autoscale(6);
        assert!(world.run().is_empty() && world.cordoned().is_empty());
        world.wait(30);
        assert_eq!(world.run(), ["update revision"]);
        assert_eq!(world.sizes(), [1, 6, 10]);
    }
}

#[test]
fn a_managed_group_is_resized_through_eks_and_not_while_eks_is_busy() {
    let mut world = World::ready(json!({"type": "Managed"}));
    world.edit(json!({"desiredCapacity": 3}));
    world.managed().is_updating = true;
    assert_eq!(world.step().did(), "nothing");
    world.managed().is_updating = false;
    let scaler = Scaler::ManagedGroup(world.facts.revisions[0].stack.name.clone());
    assert_eq!(world.step().action, Some(Action::Resize { scaler, min: 3, max: 3, desired: Some(3) }));
    world.managed().is_updating = true;
    assert_waiting(&world.step().report, Reason::UpdatingStack, "waiting for EKS");
}

#[test]
fn shrinking_drains_each_node_and_ends_it_by_id_with_the_maximum_following() {
    let mut world = World::ready(json!({"desiredCapacity": 4}));
    world.pods.insert("node-1".into(), vec![pod("web")]);
    world.edit(json!({"desiredCapacity": 2}));
    let steps = [
        "bound to 2-4",
        "terminate i-2",
        "bound to 2-3",
        "evict apps/web",
        "terminate i-1",
        "bound to 2-2",
        "update revision",
    ];
    assert_eq!(world.run(), steps);
    assert_eq!((world.sizes(), world.status().drain_deadline.clone()), ([2, 2, 2], None));
    assert_eq!(world.cordoned(), ["node-1", "node-2"], "a node that is terminating is not put back in service");
}

#[test]
fn places_that_no_instance_has_filled_are_given_up_first() {
    let mut world = of_size(3);
    world.scaling_group().desired = 8;
    world.edit(json!({"desiredCapacity": 2}));
    assert_eq!(world.step().did(), "resize to 3 in 1-10");
}

#[test]
fn the_victims_are_those_that_serve_nothing_and_then_those_of_the_fullest_zone() {
    let mut world = of_size(6);
    world.facts.nodes.retain(|node| node.name != "node-5");
    world.node("node-3").health = NodeHealth::Lost;
    world.edit(json!({"desiredCapacity": 3}));
    assert_eq!(world.run(), ["terminate i-3 i-5 i-2", "update revision"]);
}

#[test]
fn a_node_being_drained_is_kept_if_another_stops_serving() {
    let mut world = of_size(3);
    world.edit(json!({"desiredCapacity": 2}));
    world.step();
    assert_eq!(world.cordoned(), ["node-1"]);
    world.node("node-2").health = NodeHealth::Lost;
    assert_eq!(world.run(), ["terminate i-2", "update revision"]);
    assert_eq!(world.cordoned(), ["node-2"]);
}

#[test]
fn calling_off_a_shrink_uncordons_only_what_drover_cordoned() {
    let mut world = of_size(3);
    world.node("node-2").is_cordoned = true;
    world.edit(json!({"desiredCapacity": 1}));
    world.step();
    assert_eq!(world.cordoned(), ["node-1", "node-2"]);

    world.edit(json!({"desiredCapacity": 3}));
    assert!(world.run().is_empty());
    assert_eq!(world.cordoned(), ["node-2"]);
    assert!(world.facts.nodes.iter().all(|node| node.draining_since().is_none()));
}

#[test]
fn a_shrink_that_is_called_off_half_way_grows_back() {
    let mut world = of_size(3);
    world.edit(json!({"desiredCapacity": 1}));
    world.step();
    assert_eq!(world.step_in_vain().did(), "terminate i-1 i-2");
    world.carry_out(&Action::Terminate { instance_ids: vec!["i-1".into()] });
    world.edit(json!({"desiredCapacity": 3}));
    assert_eq!(world.run(), ["resize to 3 in 1-10"]);
    assert_eq!(world.cordoned(), ["node-1"]);
}

#[test]
fn a_size_that_is_taken_back_before_it_is_recorded_is_undone() {
    let mut world = of_size(2);
    world.edit(json!({"desiredCapacity": 4}));
    assert_eq!(world.step().did(), "resize to 4 in 1-10");
    world.edit(json!({"desiredCapacity": 2}));
    assert_eq!(world.run(), ["resize to 2 in 1-10"]);
    world.autoscale(6);
    assert!(world.run().is_empty());
}

#[test]
fn a_size_that_is_taken_back_while_eks_applies_it_is_undone() {
    let mut world = World::ready(json!({"type": "Managed", "minSize": 1, "desiredCapacity": 2, "maxSize": 10}));
    world.edit(json!({"desiredCapacity": 4}));
    let resize = world.step_in_vain().action.unwrap();
    world.managed().is_updating = true;
    world.edit(json!({"desiredCapacity": 2}));
    assert_waiting(&world.step().report, Reason::Resizing, "waiting for EKS");
    world.carry_out(&resize);
    world.managed().is_updating = false;
    assert_eq!(world.run(), ["resize to 2 in 1-10"]);
}

#[test]
fn a_cache_that_lacks_a_resize_does_not_end_the_memory_of_it() {
    let mut world = of_size(2);
    world.edit(json!({"desiredCapacity": 4}));
    world.step_in_vain();
    world.edit(json!({"desiredCapacity": 2}));
    let decision = world.decide();
    assert_eq!((&decision.action, decision.status.applying_capacity), (&None, None));
    assert!(decision.needs_direct_read(&world.facts));
}

#[test]
fn the_stack_is_not_updated_while_ec2_has_yet_to_launch_an_instance() {
    let mut world = of_size(2);
    world.edit(json!({"desiredCapacity": 4}));
    assert_eq!(world.step().did(), "resize to 4 in 1-10");
    let waiting = world.step();
    assert_eq!(waiting.action, None);
    assert_waiting(&waiting.report, Reason::WaitingForNodes, "2 not launched yet");
    world.run();
    assert_eq!(world.record().settings.desired_capacity, Some(4));
}
