//! Until pods have arrived on the new revision, the old one stays whole.

use drover_core::group::{Action, NodeHealth};
use drover_crds::{Reason, keys};
use serde_json::json;

use super::{OLD, three_nodes};
use crate::support::world::{Did, World};
use crate::support::{assert_stalled, assert_waiting};

impl World {
    /// The new revision's instances never join; the old one's do.
    pub(super) fn run_with_bad_image(&mut self) {
        for _ in 0..12 {
            self.step();
            let launched = self.launch();
            let joining = launched
                .into_iter()
                .filter(|it| self.facts.revisions[0].instances().any(|own| own.id == it.instance_id));
            let joining: Vec<_> = joining.map(std::sync::Arc::new).collect();
            self.facts.nodes.extend(joining);
        }
    }

    /// As cluster-autoscaler does with an instance that has not registered.
    fn remove_surge(&mut self) {
        let instance_id = self.scaling_group_of(1).instances[0].id.clone();
        self.carry_out(&Action::Terminate { instance_ids: vec![instance_id.clone()] });
        self.remove_instance(&instance_id);
    }

    fn retiring(&self) -> Vec<&str> {
        let tainted = self.facts.nodes.iter().filter(|node| node.taints.iter().any(|it| it.key == keys::RETIRING));
        tainted.map(|node| node.name.as_str()).collect()
    }
}

fn shut_window(world: &mut World) {
    world.facts.windows = serde_json::from_value(json!([{"start": "23:00", "duration": "1h"}])).unwrap();
}

#[test]
fn an_autoscaler_that_removes_instances_that_never_join_costs_no_node_and_the_roll_stalls() {
    for type_ in ["SelfManaged", "Managed"] {
        let mut world = World::surging(json!({"type": type_, "rollout": {"onRegression": "Pause"}}));
        for _ in 0..5 {
            world.run_with_bad_image();
            world.wait(200);
            world.remove_surge();
        }
        world.run_with_bad_image();
        world.remove_surge();
        for _ in 0..3 {
            assert_stalled(&world.step().report, Reason::NodesNotJoining, "0 of 1 new nodes");
        }
        assert_eq!(world.target_size(), 3);
        world.assert_untouched();
    }
}

#[test]
fn growth_that_the_autoscaler_takes_back_lowers_the_size_again_and_no_further() {
    let mut world = World::surging(json!({}));
    world.run_with_bad_image();
    for (change, size) in [(2, 5), (-2, 3)] {
        let old = world.scaling_group();
        old.desired = old.desired.saturating_add_signed(change);
        world.step();
        assert_eq!(world.target_size(), size);
    }
    world.remove_surge();
    world.run_with_bad_image();
    assert_eq!(world.target_size(), 3);
}

#[test]
fn the_old_revision_replaces_what_it_loses_and_takes_the_autoscalers_growth() {
    let mut world = World::surging(json!({}));
    world.run_with_bad_image();
    assert_eq!((world.sizes(), world.scaling_group_of(1).max), ([0, 3, 9], 1));

    for id in ["i-1", "i-2", "i-3"] {
        world.remove_instance(id);
    }
    assert_eq!([world.step().did(), world.step().did()], ["nothing", "nothing"]);
    world.run_with_bad_image();
    assert_eq!((world.node_names().len(), world.facts.revisions.len(), world.scaling_group_of(1).desired), (3, 2, 1));
    assert!(world.status().rollout.is_some(), "it keeps its turn");
}

#[test]
fn the_only_revision_that_works_is_not_deleted_at_no_nodes() {
    let mut world = World::ready(json!({"desiredCapacity": 1, "rollout": {"maxSurge": 0, "maxUnavailable": 1}}));
    world.roll();
    world.run_to("terminate");
    world.remove_instance("i-1");
    world.run_with_bad_image();
    assert_eq!((world.node_names().len(), world.facts.revisions.len()), (0, 2));
}

#[test]
fn an_old_revision_that_cannot_launch_is_no_fallback() {
    let mut world = World::surging(json!({}));
    world.fill();
    world.remove_instance("i-1");
    let waiting = world.step();
    assert_eq!((waiting.did().as_str(), world.cordoned().len()), ("nothing", 0));
    world.facts.now = world.step().recheck_at.unwrap();
    world.run_to("suspend AZRebalance, Launch");
    world.run();
    world.assert_rolled();
}

#[test]
fn a_revert_restores_capacity_though_the_window_is_shut() {
    let mut world = World::surging_past_trial(json!({}));
    for id in ["i-1", "i-2"] {
        world.remove_instance(id);
    }
    world.run_with_bad_image();
    assert_eq!((world.node_names().len(), world.scaling_group_of(1).instances.len()), (1, 3));

    shut_window(&mut world);
    world.edit(json!({"volumeSize": null}));
    world.run();
    assert_eq!((world.node_names().len(), world.sizes()), (3, [1, 3, 9]));
}

#[test]
fn a_dead_node_gets_its_successor_though_the_roll_is_paused() {
    let mut world = World::surging(json!({}));
    world.run_to("terminate");
    world.annotate(keys::ROLLOUT_PAUSED, Some("true"));
    world.run();
    world.node("node-1").health = NodeHealth::Lost;
    world.run();
    assert_eq!(world.node_names(), ["node-3", "node-4", "node-5"]);
    assert_waiting(&world.report(), Reason::RolloutPaused, "paused");
}

#[test]
fn the_trial_ends_when_pods_run_on_the_new_revision_and_old_nodes_are_then_avoided() {
    let mut world = three_nodes(json!({}));
    world.deploy("web", &OLD, json!({}));
    world.apps.slow.push("node-4");
    world.roll();
    world.run_a_while();
    assert_waiting(&world.report(), Reason::Draining, "ReplicaSet apps/web (2 of 3 Ready)");
    assert!(world.retiring().is_empty() && !world.scaling_group().suspended.contains("Launch"));
    assert_eq!(world.node_names().len(), 4, "the emptied node is kept");

    world.apps.slow.clear();
    world.run_to("suspend AZRebalance, Launch");
    world.run_to("evict");
    assert_eq!(world.retiring(), ["node-1", "node-3"]);
    world.run_a_while();
    world.assert_rolled();
    assert_eq!(world.apps.evicted.len(), 3, "each pod moves once");
}

#[test]
fn a_trial_begins_with_a_node_that_has_pods_to_prove_it() {
    let mut world = three_nodes(json!({}));
    world.deploy("web", &["node-3"], json!({}));
    world.roll_to_first_successor();
    world.step();
    assert_eq!(world.cordoned(), ["node-3"]);
}

#[test]
fn a_group_that_never_worked_has_no_trial() {
    let mut world = three_nodes(json!({}));
    world.facts.nodes.clear();
    world.roll();
    world.run_to("suspend AZRebalance, Launch");
    assert_eq!(world.scaling_group_of(1).desired, 0);
    world.run();
    world.assert_rolled();
}

#[test]
fn a_second_edit_moves_pods_back_to_make_room_for_its_first_node() {
    let mut world = three_nodes(json!({}));
    world.roll_to_first_successor();
    world.deploy("web", &["node-1", "node-2", "node-3", "node-4"], json!({}));
    world.edit(json!({"volumeSize": 200}));
    world.run_checking(|world| assert!(world.running("web").len() >= 2));
    world.assert_rolled();
}

#[test]
fn stacks_that_edits_have_left_empty_go_while_a_drain_is_blocked() {
    let mut world = three_nodes(json!({}));
    world.deploy("web", &OLD, json!({}));
    world.protect("web");
    for size in 100..108 {
        world.edit(json!({"volumeSize": size}));
        world.run_a_while();
        assert!(world.facts.revisions.len() <= 3, "{} stacks", world.facts.revisions.len());
    }
}

#[test]
fn an_instance_that_the_old_revision_is_starting_is_not_given_up_for_a_node_on_trial() {
    let mut world = World::surging(json!({}));
    world.fill();
    world.remove_instance("i-1");
    world.launch();
    assert_eq!([world.step().did(), world.step().did()], ["nothing", "nothing"]);
    world.wait(300);
    assert_eq!(world.step().did(), "terminate i-5", "one that never joins holds the roll only for a while");
}

#[test]
fn a_size_of_0_in_mid_roll_is_an_order() {
    let mut world = three_nodes(json!({"minSize": 0}));
    world.deploy("web", &OLD, json!({}));
    world.roll();
    world.run_to("create revision");
    world.edit(json!({"desiredCapacity": 0}));
    world.run_a_while();
    assert!(world.report().is_ready() && world.node_names().is_empty());
}
