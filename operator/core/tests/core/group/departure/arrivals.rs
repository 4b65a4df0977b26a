//! Evicted pods are seen to arrive. If they do not, it costs one batch at most.

use drover_crds::{Reason, keys};
use serde_json::{Value, json};

use super::{OLD, three_nodes};
use crate::support::world::{Did, World};
use crate::support::{assert_stalled, assert_waiting, merged};

/// A roll of three nodes, each with a pod of `web`. Only new nodes have room for more.
fn rolling(spec: Value, pod: Value) -> World {
    let mut world = three_nodes(merged(json!({"rollout": {"onRegression": "Pause"}}), spec));
    world.deploy("web", &OLD, pod);
    world.apps.full.extend(OLD);
    world.roll();
    world
}

#[test]
fn after_the_trial_a_node_goes_once_its_pods_are_scheduled_and_the_next_waits_until_they_are_ready() {
    let mut world = rolling(json!({}), json!({}));
    world.apps.slow.push("node-5");
    world.run_a_while();
    assert_waiting(&world.report(), Reason::Draining, "ReplicaSet apps/web (2 of 3 Ready)");
    assert_eq!((world.node_names(), world.cordoned().len()), (vec!["node-3", "node-4", "node-5", "node-6"], 0));

    world.wait(1500);
    assert_waiting(&world.report(), Reason::Draining, "2 of 3 Ready");
    world.apps.slow.clear();
    world.run_a_while();
    world.assert_rolled();
}

#[test]
fn a_roll_is_not_over_until_its_last_pods_run() {
    let mut world = rolling(json!({}), json!({}));
    world.apps.slow.push("node-6");
    world.run_a_while();
    world.wait(1800);
    world.run();
    assert_stalled(&world.report(), Reason::PodsCannotMove, "has 2 of 3 pods Ready after 30m: pod apps/web-new-3");
}

#[test]
fn with_pause_pods_that_keep_crashing_on_trial_are_sent_back_and_stay_there_until_an_edit() {
    let mut world = rolling(json!({}), json!({}));
    world.apps.full.clear();
    world.apps.crashing.push("node-4");
    world.run_a_while();
    world.wait(3600);
    world.run_a_while();
    assert_stalled(
        &world.report(),
        Reason::PodsCannotMove,
        "was moved to node-4, and crashes there (CrashLoopBackOff)",
    );
    world.assert_untouched();
    assert_eq!((world.running("web").len(), world.cordoned(), world.apps.evicted.len()), (3, vec!["node-4"], 6));
    assert!(world.status().progress.is_true("Available"));

    world.edit(json!({"volumeSize": null}));
    world.run_a_while();
    assert_eq!((world.node_names(), world.running("web").len()), (OLD.to_vec(), 3));
    assert!(world.report().is_ready() && world.status().drain.is_empty());
}

#[test]
fn a_rejected_node_stays_cordoned_while_the_roll_off_it_waits() {
    let mut world = rolling(json!({}), json!({}));
    world.apps.full.clear();
    world.apps.crashing.push("node-4");
    world.run_a_while();
    world.annotate(keys::RESTARTED_AT, Some("again"));
    world.run_checking(|world| assert!(world.pods.get("node-4").is_none_or(Vec::is_empty)));
    world.assert_rolled();
}

#[test]
fn a_pod_that_crashes_for_a_moment_stops_the_roll_only_until_it_recovers() {
    let mut world = rolling(json!({}), json!({}));
    world.apps.crashing.push("node-4");
    world.run_to("evict");
    world.run_apps();
    world.run_apps();
    assert_stalled(&world.step().report, Reason::PodsCannotMove, "nothing more is evicted until it recovers");
    assert!(world.cordoned().is_empty());
    world.apps.crashing.clear();
    world.run_a_while();
    world.assert_rolled();
}

#[test]
fn a_pod_that_finds_no_room_gets_its_node_back_and_is_not_evicted_again() {
    let mut world = rolling(json!({"drain": {"rescheduleTimeout": "10m"}}), json!({}));
    world.apps.full = vec!["node-1", "node-3", "node-4"];
    world.run_a_while();
    assert_eq!((world.cordoned(), world.running("web").len()), (vec!["node-2"], 2));
    world.wait(600);
    world.run_a_while();
    assert_stalled(&world.report(), Reason::PodsCannotMove, "unschedulable for 10m: no node has room; it is back");
    assert_eq!((world.running("web").len(), world.apps.evicted.len()), (3, 1));
    world.assert_untouched();

    world.apps.others.push(crate::support::world::other_node("added"));
    world.run_a_while();
    world.assert_rolled();
}

#[test]
fn an_emptied_node_is_not_kept_for_a_pod_that_it_may_be_keeping_out() {
    for (why, is_kept) in
        [("1 node(s) didn't match pod topology spread constraints", false), ("Insufficient cpu", true)]
    {
        let mut world = rolling(json!({}), json!({}));
        world.apps.full.extend(["node-4", "node-5"]);
        world.apps.why_unschedulable = Some(why);
        world.run_a_while();
        assert_eq!((world.node_names().contains(&"node-2"), world.apps.evicted.len()), (is_kept, 1), "{why}");
    }
}

#[test]
fn a_node_is_not_kept_for_room_that_only_its_successor_can_bring() {
    let mut world = rolling(json!({"rollout": {"maxSurge": 1, "maxUnavailable": 1}}), json!({}));
    world.run_checking(|world| {
        let taken = ["node-4", "node-5", "node-6"]
            .into_iter()
            .filter(|it| world.pods.get(*it).is_some_and(|it| !it.is_empty()));
        world.apps.full = OLD.into_iter().chain(taken).collect();
    });
    world.assert_rolled();
}

#[test]
fn an_owner_is_awaited_only_for_what_was_ready_and_what_it_still_wants() {
    let mut shrinks = rolling(json!({}), json!({}));
    shrinks.apps.full.push("node-4");
    shrinks.run_to("evict");
    shrinks.scale("web", 2);
    assert_eq!(shrinks.step().did(), "terminate i-2");

    let mut half_broken = rolling(json!({}), json!({}));
    half_broken.scale("web", 5);
    half_broken.apps.crashing.push("node-3");
    half_broken.apps.full.retain(|node| *node != "node-3");
    half_broken.run_apps();
    half_broken.wait(600);
    half_broken.run_checking(|world| assert_ne!(world.report().reason, Reason::PodsCannotMove));
    half_broken.assert_rolled();
}

#[test]
fn a_restore_from_git_in_a_trial_keeps_the_old_revision() {
    let mut world = rolling(json!({}), json!({}));
    world.apps.slow.push("node-4");
    world.run_to("resize");
    world.group().status = None;
    world.run_a_while();
    assert!(!world.scaling_group().suspended.contains("Launch") && world.node_names().len() == 4);
}

#[test]
fn a_pod_that_is_ready_for_a_moment_and_dies_has_not_arrived() {
    for (node, is_trial) in [("node-4", true), ("node-5", false)] {
        let mut world = rolling(json!({}), json!({}));
        world.apps.keeps_time = true;
        let mut has_died = false;
        world.run_checking(|world| {
            let now = world.facts.now;
            let pods = world.pods.entry(node.into()).or_default();
            if let Some(pod) =
                pods.iter_mut().find(|pod| pod.is_ready && now.duration_since(pod.ready_changed).as_secs() >= 8)
            {
                (pod.is_pending, has_died) = (true, true);
                world.apps.crashing.push(node);
            }
            world.apps.slow.push("node-6");
        });
        assert!(has_died);
        assert_stalled(&world.report(), Reason::PodsCannotMove, &format!("was moved to {node}, and crashes"));
        assert_eq!(OLD.iter().all(|old| world.node_names().contains(old)), is_trial);
    }
}

#[test]
fn a_rejected_node_goes_if_a_failing_pod_tolerates_its_cordon() {
    let mut world = three_nodes(json!({}));
    world.deploy("anywhere", &["node-2"], json!({"spec": {"tolerations": [{"operator": "Exists"}]}}));
    world.apps.crashing.extend(["node-4", "node-5", "node-6"]);
    world.roll();
    world.run_a_while();
    assert_stalled(&world.report(), Reason::RolledBack, "crashes there");
    assert_eq!((world.node_names(), world.running("anywhere").len()), (OLD.to_vec(), 1));
}

#[test]
fn fixing_the_spec_moves_on_from_a_rejected_node_that_still_has_pods() {
    let mut world = rolling(json!({}), json!({}));
    world.apps.full.clear();
    world.apps.crashing.push("node-4");
    world.run_a_while();
    world.deploy("healthy", &["node-4"], json!({}));
    world.edit(json!({"volumeSize": 200}));
    world.run_a_while();
    world.assert_rolled();
    assert_eq!((world.running("web").len(), world.running("healthy").len()), (3, 1));
}

#[test]
fn another_applications_pod_that_returns_does_not_keep_a_recovered_roll_stalled() {
    let mut world = rolling(json!({}), json!({}));
    world.deploy("anywhere", &["node-2"], json!({"spec": {"tolerations": [{"operator": "Exists"}]}}));
    world.apps.crashing.push("node-4");
    world.run_to("evict");
    world.run_apps();
    world.wait(2);
    world.step();
    world.apps.full = vec!["node-1", "node-3", "node-4"];
    world.run_apps();
    assert_stalled(&world.step().report, Reason::PodsCannotMove, "apps/web");
    world.apps.crashing.clear();
    world.run_apps();
    assert_eq!(world.running("anywhere"), ["node-2"]);
    assert_ne!(world.step().report.reason, Reason::PodsCannotMove);
}
