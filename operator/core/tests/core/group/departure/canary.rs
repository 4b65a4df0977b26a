//! Some nodes go first, and the rest wait for a soak and an approval.

use drover_core::workload::Trouble;
use drover_crds::{Reason, keys};
use serde_json::{Value, json};

use super::{OLD, three_nodes};
use crate::support::world::World;
use crate::support::{assert_stalled, assert_waiting};

impl World {
    fn old_and_new(&self) -> (usize, usize) {
        let old = self.node_names().iter().filter(|name| OLD.contains(name)).count();
        (old, self.node_names().len() - old)
    }

    /// The application's Ready pods on this node begin to crash.
    fn crash_pods_on(&mut self, node: &'static str) {
        self.apps.crashing.push(node);
        for pod in self.pods.entry(node.into()).or_default() {
            (pod.is_ready, pod.is_pending, pod.ready_changed) = (false, true, self.facts.now);
            pod.trouble = Some(Trouble::Crashing { reason: "CrashLoopBackOff".into(), restarts: 1 });
        }
    }
}

/// A roll of three nodes, each with a pod of `web`, that has come to its first wait.
fn soaking(rollout: Value) -> World {
    let mut world = three_nodes(Value::from_iter([("rollout", rollout)]));
    world.deploy("web", &OLD, json!({}));
    world.roll();
    world.run_a_while();
    assert_waiting(&world.report(), Reason::Soaking, "soaks until");
    world
}

#[test]
fn only_the_canary_is_replaced_until_it_has_soaked_whatever_the_surge() {
    for (surge, unavailable) in [(json!(1), 0), (json!("100%"), 0), (json!("100%"), 3), (json!(0), 3)] {
        for (nodes, count) in [(json!(1), 1), (json!("50%"), 2)] {
            let mut world =
                soaking(json!({"canary": {"nodes": nodes}, "maxSurge": surge, "maxUnavailable": unavailable}));
            // Without a surge, the first pod has nowhere new to go.
            let count = count + usize::from(surge == 0);
            assert_eq!(world.old_and_new(), (3 - count, count), "{surge} and {unavailable}");
            assert!(world.running("web").iter().any(|node| !OLD.contains(node)));
            world.wait(900);
            world.run_a_while();
            world.assert_rolled();
        }
    }
}

#[test]
fn a_canary_grows_until_pods_run_on_it_and_soaks_empty_only_if_the_group_has_none() {
    let mut world = three_nodes(json!({"rollout": {"canary": {}}}));
    world.deploy("web", &OLD, json!({}));
    world.apps.full.push("node-4");
    world.roll();
    world.run_a_while();
    assert_eq!((world.report().reason, world.old_and_new()), (Reason::Soaking, (1, 2)));

    let mut idle = three_nodes(json!({"rollout": {"canary": {}}}));
    idle.roll();
    idle.run_a_while();
    assert_eq!((idle.report().reason, idle.old_and_new()), (Reason::Soaking, (2, 1)));
}

#[test]
fn a_soak_and_an_approval_outlive_a_restore_and_the_approval_is_for_one_roll() {
    let mut world = soaking(json!({"canary": {"soak": "1h", "approve": true}}));
    let before = world.report();
    world.wait(1800);
    world.restore();
    world.run();
    assert_eq!(world.report(), before);

    world.order(keys::ROLLOUT_APPROVED);
    world.run();
    let annotations = world.group().metadata.annotations.clone();
    world.restore();
    world.wait(1800);
    world.run_a_while();
    world.assert_rolled();

    world.group().metadata.annotations = annotations;
    world.edit(json!({"volumeSize": 200}));
    world.run_a_while();
    world.wait(3600);
    world.run();
    assert_waiting(&world.report(), Reason::AwaitingApproval, "drover rollout approve workers");
    assert!(world.status().rollout.as_ref().unwrap().gave_up_turn);
}

#[test]
fn a_group_of_one_keeps_its_way_back_until_the_approval_even_through_a_restore() {
    let mut world = World::ready(json!({"desiredCapacity": 1, "rollout": {"canary": {"soak": "0s", "approve": true}}}));
    world.deploy("web", &["node-1"], json!({}));
    world.roll();
    world.run_a_while();
    world.restore();
    world.run_a_while();
    assert_eq!((world.report().reason, world.facts.revisions.len()), (Reason::AwaitingApproval, 2));
    world.order(keys::ROLLOUT_ABORTED);
    world.run_a_while();
    assert_eq!((world.report().reason, world.running("web")), (Reason::RolledBack, vec!["node-3"]));
}

#[test]
fn pods_that_fail_only_during_the_soak_roll_the_group_back() {
    let mut world = soaking(json!({"canary": {}}));
    world.wait(600);
    world.crash_pods_on("node-4");
    world.run_a_while();
    assert_stalled(&world.report(), Reason::RolledBack, "apps/web keeps failing");
    assert_eq!((world.running("web").len(), world.node_names().len()), (3, 3));
}

#[test]
fn a_canary_is_cordoned_only_once_the_old_node_that_it_replaced_is_back() {
    let mut world = soaking(json!({"canary": {}}));
    world.crash_pods_on("node-4");
    while world.scaling_groups().next().unwrap().desired < 3 {
        world.wait(60);
        world.step();
        assert!(world.cordoned().is_empty());
    }
    world.fill();
    world.step();
    assert_eq!(world.cordoned(), ["node-4"]);
}

#[test]
fn a_restart_late_in_a_soak_is_no_strike() {
    let mut world = soaking(json!({"canary": {}}));
    world.wait(600);
    world.crash_pods_on("node-4");
    world.step();
    world.apps.crashing.clear();
    world.run_a_while();
    assert_eq!((world.report().reason, world.apps.evicted.len()), (Reason::Soaking, 1));
}

#[test]
fn an_application_that_fails_on_old_nodes_too_does_not_hold_a_soak() {
    let mut world = soaking(json!({"canary": {}}));
    for node in ["node-1", "node-3", "node-4"] {
        world.crash_pods_on(node);
    }
    world.wait(900);
    world.run_a_while();
    world.assert_rolled();
}

#[test]
fn a_dead_old_node_is_replaced_during_a_soak_and_a_revert_has_no_canary() {
    let mut world = soaking(json!({"canary": {}}));
    world.node("node-1").health = drover_core::group::NodeHealth::Lost;
    world.run_a_while();
    assert_eq!((world.report().reason, world.old_and_new()), (Reason::Soaking, (1, 2)));
    world.edit(json!({"volumeSize": null}));
    world.run_a_while();
    assert!(world.report().is_ready());
}
