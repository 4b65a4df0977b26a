//! A `NoExecute` taint evicts without regard to budgets, so it comes after a drain.

use drover_crds::Reason;
use serde_json::{Value, json};

use super::{OLD, three_nodes};
use crate::support::assert_stalled;
use crate::support::world::{World, other_node};

fn tainted(effect: &str) -> Value {
    json!({"taints": [{"key": "team", "effect": effect}]})
}

fn with_effect<'a>(world: &'a World, effect: &str) -> Vec<&'a str> {
    let nodes =
        world.facts.nodes.iter().filter(|node| node.taints.iter().any(|it| it.key == "team" && it.effect == effect));
    nodes.map(|node| node.name.as_str()).collect()
}

#[test]
fn pods_leave_within_their_budgets_and_then_the_node_gets_the_taint() {
    let mut world = three_nodes(json!({}));
    world.deploy("web", &OLD, json!({}));
    world.deploy("own", &OLD, json!({"spec": {"tolerations": [{"key": "team", "operator": "Exists"}]}}));
    world.apps.others.push(other_node("elsewhere"));
    world.protect("web");
    world.edit(tainted("NoExecute"));
    world.run_a_while();
    assert_eq!((with_effect(&world, "NoExecute").len(), world.cordoned().len()), (0, 1));

    world.apps.budgets.clear();
    world.run_checking(|world| {
        assert!(world.running("web").len() >= 2);
        assert!(with_effect(world, "NoExecute").iter().all(|node| !world.running("web").contains(node)));
    });
    assert_eq!((with_effect(&world, "NoExecute"), world.running("own")), (OLD.to_vec(), OLD.to_vec()));
    assert!(world.report().is_ready() && world.facts.nodes.iter().all(|it| !it.is_cordoned && it.taints.len() == 1));
}

#[test]
fn with_nowhere_for_the_pods_neither_old_nodes_nor_future_ones_get_it() {
    let mut world = three_nodes(tainted("NoSchedule"));
    world.deploy("web", &["node-1"], json!({}));
    world.edit(tainted("NoExecute"));
    assert_eq!(world.run_a_while(), [""; 0]);
    assert_stalled(&world.report(), Reason::PodsCannotMove, "the new NoExecute taint would evict apps/web-0");
    assert_eq!((with_effect(&world, "NoSchedule"), with_effect(&world, "NoExecute").len()), (OLD.to_vec(), 0));
}

#[test]
fn a_taint_that_is_added_in_mid_roll_is_drained_for_too() {
    let mut world = three_nodes(json!({}));
    world.deploy("web", &OLD, json!({}));
    world.apps.others.push(other_node("elsewhere"));
    world.roll();
    world.run_to("terminate");
    world.edit(tainted("NoExecute"));
    world.run_checking(|world| {
        assert!(with_effect(world, "NoExecute").iter().all(|node| !world.running("web").contains(node)));
    });
    world.assert_rolled();
    assert_eq!(world.running("web"), ["elsewhere"; 3]);
}
