//! A deletion waits until the pods have somewhere to go, and an orphaned group is left working.

use drover_core::workload::Prospect;
use drover_crds::{Reason, keys};
use serde_json::json;

use super::{OLD, three_nodes};
use crate::support::assert_stalled;
use crate::support::world::{World, other_node};

fn deleted() -> World {
    let mut world = three_nodes(json!({"minSize": 3}));
    world.deploy("web", &OLD, json!({}));
    world.delete();
    world
}

fn is_gone(actions: &[String]) -> bool {
    actions.last().is_some_and(|did| did == "remove the finalizer")
}

#[track_caller]
fn assert_left_working(world: &mut World, min_size: u32) {
    world.edit(json!({"deletionPolicy": "Orphan"}));
    assert!(is_gone(&world.run_a_while()), "{:?}", world.report());
    assert!(world.scaling_groups().all(|live| !live.suspended.contains("Launch")));
    assert_eq!(world.scaling_groups().map(|live| live.min).sum::<u32>(), min_size);
    assert!(world.scaling_groups().any(|live| live.max == 9));
    for node in world.facts.nodes.iter().filter(|node| world.facts.is_in_service(&node.instance_id)) {
        assert!(!node.is_cordoned && node.taints.is_empty() && !node.labels.contains_key(keys::NO_LOAD_BALANCERS));
        assert!(node.annotations.keys().all(|key| key == keys::OWNED_KEYS), "{node:?}");
    }
}

#[test]
fn the_last_group_is_held_and_goes_on_working_until_there_is_another() {
    let mut world = deleted();
    assert_eq!(world.run_a_while(), [""; 0]);
    assert_stalled(&world.report(), Reason::DeletionHeld, "(no other node takes pods)");
    world.assert_untouched();

    world.apps.others.push(other_node("renamed"));
    let actions = world.run_checking(|world| assert!(world.running("web").len() >= 2));
    assert!(is_gone(&actions), "{actions:?}");
    assert_eq!((world.running("web"), world.apps.evicted.len()), (vec!["renamed"; 3], 3));
}

#[test]
fn a_deletion_onto_too_little_room_costs_one_pod_a_wait_and_puts_it_back() {
    let mut world = deleted();
    world.apps.others.push(other_node("small"));
    world.apps.full = vec!["small", "node-2", "node-3"];
    world.run_a_while();
    world.wait(300);
    world.run_a_while();
    assert_stalled(&world.report(), Reason::PodsCannotMove, "it is back on its old node");
    assert!(world.running("web").len() == 3 && !world.scaling_group().suspended.contains("Launch"));
    world.assert_untouched();
}

#[test]
fn a_group_that_scales_from_zero_is_somewhere_to_go() {
    let mut world = deleted();
    world.apps.prospects.push(Prospect::new((*other_node("")).clone(), Vec::new()));
    let actions = world.run_checking(|world| {
        if world.pods.get("").is_some_and(|pending| !pending.is_empty()) && world.apps.others.is_empty() {
            world.apps.others.push(other_node("added"));
        }
    });
    assert!(is_gone(&actions), "{actions:?}");
    assert_eq!(world.running("web"), ["added"; 3]);
}

#[test]
fn confirming_makes_it_an_order_that_budgets_still_hold() {
    let mut world = deleted();
    world.protect("web");
    world.annotate(keys::CONFIRM_DELETE, Some("true"));
    assert!(!is_gone(&world.run_a_while()) && world.running("web").len() == 3);
    world.apps.budgets.clear();
    assert!(is_gone(&world.run_a_while()));
}

#[test]
fn a_teardown_is_held_by_no_pod_that_has_nowhere_to_go() {
    for (others, goes) in [(vec![], true), (vec![other_node("stays")], false)] {
        let mut world = deleted();
        world.protect("web");
        world.deploy("bare", &["node-1"], json!({"metadata": {"ownerReferences": null}}));
        (world.facts.is_teardown, world.apps.others) = (true, others);
        assert_eq!(is_gone(&world.run_a_while()), goes);
        assert_eq!(world.apps.evicted, ["bare-0"]);
    }
}

#[test]
fn orphaning_a_deletion_that_a_budget_holds_leaves_the_group_working() {
    let mut world = deleted();
    world.apps.others.push(other_node("elsewhere"));
    world.run_to("terminate");
    world.protect("web");
    world.run_a_while();
    assert!(world.cordoned().len() > 1 && world.sizes() == [0, 2, 9]);
    assert_left_working(&mut world, 3);
    assert_eq!(world.sizes(), [3, 3, 9]);
}

#[test]
fn orphaning_in_mid_roll_leaves_both_revisions_working() {
    for type_ in ["SelfManaged", "Managed"] {
        let mut world = three_nodes(json!({"type": type_, "minSize": 3}));
        world.deploy("web", &OLD, json!({}));
        world.roll();
        world.run_to("suspend AZRebalance, Launch");
        world.protect("web");
        world.run_a_while();
        assert_eq!(world.cordoned().len(), 1);
        world.delete();
        assert_left_working(&mut world, 3);
    }
}

#[test]
fn orphaning_a_group_at_rest_changes_nothing() {
    let mut world = three_nodes(json!({"deletionPolicy": "Orphan"}));
    world.delete();
    assert_eq!(world.run(), ["remove the finalizer"]);
}
