//! A batch leaves as one, and its places are filled as one.

use drover_core::group::Action;
use drover_crds::limits::{Extent, NODE_GROUP};
use serde_json::json;

use super::three_nodes;
use crate::support::world::{Did, World};

/// Two old nodes of four have just been terminated, and the first of them has gone.
fn half_gone(rollout: &serde_json::Value) -> World {
    let mut world = three_nodes(json!({"desiredCapacity": 4, "rollout": rollout}));
    world.roll();
    world.run_to("terminate");
    let leaving = world.scaling_group_of(0).instances.iter().filter(|instance| instance.is_leaving);
    let leaving: Vec<_> = leaving.map(|instance| instance.id.clone()).collect();
    assert_eq!(leaving.len(), 2, "one action terminates the batch");
    let (facts, action) = (world.facts.clone(), Action::Terminate { instance_ids: leaving.clone() });
    action.note_accepted(&facts, world.group().status.as_mut().unwrap());
    world.remove_instance(&leaving[0]);
    while world.step().did() != "nothing" {}
    world
}

#[test]
fn places_are_filled_together_unless_one_is_slow_to_come_free() {
    let mut world = half_gone(&json!({"maxSurge": 2}));
    assert_eq!(world.scaling_group_of(1).desired, 2);
    assert!(world.decide().recheck_at.is_some_and(|time| time.duration_since(world.facts.now).as_secs() <= 120));
    world.wait(120);
    while world.step().did() != "nothing" {}
    assert_eq!(world.scaling_group_of(1).desired, 3);
}

#[test]
fn a_place_is_filled_at_once_while_capacity_is_missing() {
    let mut world = half_gone(&json!({"maxSurge": 0, "maxUnavailable": 2}));
    assert_eq!(world.scaling_group_of(1).desired, 1);
}

#[test]
fn a_batch_is_made_smaller_than_the_surge_if_the_status_could_not_hold_its_pods() {
    for (owners_on_a_node, batch) in [(10, 3), (600, 2), (900, 1)] {
        let mut world = three_nodes(json!({"rollout": {"maxSurge": 3}}));
        for (node, number) in super::OLD.into_iter().flat_map(|node| (0..owners_on_a_node).map(move |it| (node, it))) {
            world.deploy(&format!("{node}-{number:0>240}"), &[node], json!({}));
        }
        world.roll_to_first_successor();
        world.run_to("evict");
        assert_eq!(world.cordoned().len(), batch, "{owners_on_a_node} owners on each node");
        let limit = NODE_GROUP.iter().find(|limit| limit.field == "status").unwrap().most;
        let status = Extent::of(&serde_json::to_string(world.status()).unwrap());
        assert!(status.bytes < limit.bytes && status.values < limit.values, "{status:?}");
    }
}
