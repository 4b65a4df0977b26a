//! A revision that does not work is given up, once.

use drover_crds::{Reason, RollOutcome, keys};
use serde_json::{Value, json};

use super::{OLD, taint, three_nodes};
use crate::support::world::World;
use crate::support::{assert_stalled, assert_waiting, at};

type Change = fn(&mut World);

const BAD: &str = "1.34.2-20270101";

/// A group on `Latest`, for which AWS has just published [`BAD`].
fn offered_a_release(spec: Value) -> World {
    let mut world = three_nodes(spec);
    world.edit(json!({"releaseVersion": "Latest"}));
    world.deploy("web", &OLD, json!({}));
    world.releases.push(BAD);
    world
}

fn rolled_back() -> World {
    let mut world = offered_a_release(json!({}));
    world.apps.crashing.push("node-4");
    world.run_a_while();
    world
}

fn outcomes(world: &World) -> Vec<RollOutcome> {
    world.status().history.iter().map(|roll| roll.outcome).collect()
}

#[test]
fn pods_that_keep_failing_on_new_nodes_and_recovering_on_old_ones_roll_the_group_back() {
    let mut world = rolled_back();
    assert_stalled(&world.report(), Reason::RolledBack, &format!("from release {BAD}"));
    assert_stalled(&world.report(), Reason::RolledBack, "ReplicaSet apps/web keeps failing on new nodes");
    assert_eq!((world.sizes(), world.node_names(), world.running("web").len()), ([1, 3, 9], OLD.to_vec(), 3));
    assert_eq!((outcomes(&world), world.status().releases.failed.len()), (vec![RollOutcome::RolledBack], 1));
    assert!(world.status().progress.is_true("Available") && world.status().rollout.is_none());
}

#[test]
fn a_verdict_outlives_a_restore_and_a_change_of_size_and_yields_to_an_edit_a_release_or_a_restart() {
    let asks: [Change; 3] = [
        |world| world.edit(json!({"labels": {"fixed": "yes"}})),
        |world| world.releases.push("1.34.2-20270108"),
        |world| world.annotate(keys::RESTARTED_AT, Some("again")),
    ];
    for ask in asks {
        let mut world = rolled_back();
        world.restore();
        world.edit(json!({"maxSize": 8}));
        world.run_a_while();
        assert_stalled(&world.report(), Reason::RolledBack, BAD);
        assert_eq!((world.node_names(), world.status().releases.failed.len()), (OLD.to_vec(), 1));

        ask(&mut world);
        world.run_a_while();
        world.assert_rolled();
        assert!(world.status().verdict.is_none() && world.record().verdict.is_none());
    }
}

#[test]
fn blocking_or_pinning_past_the_release_makes_the_group_ready_where_it_is() {
    let ways: [Change; 2] = [
        |world| world.edit_cluster(json!({"releases": {"blocked": [BAD]}})),
        |world| world.edit(json!({"releaseVersion": null})),
    ];
    for way in ways {
        let mut world = rolled_back();
        way(&mut world);
        world.run_a_while();
        assert!(world.report().is_ready() && world.node_names() == OLD, "{:?}", world.report());
        assert_eq!(world.status().releases.failed.len(), 1, "those that follow must still hear of it");
    }
}

#[test]
fn blocking_the_second_bad_release_does_not_bring_the_first_back() {
    let mut world = rolled_back();
    world.apps.crashing.push("node-5");
    world.releases.push("1.34.2-20270108");
    world.run_a_while();
    world.edit_cluster(json!({"releases": {"blocked": ["1.34.2-20270108"]}}));
    world.run_a_while();
    assert_eq!((world.report().reason, outcomes(&world)), (Reason::NodesReady, vec![RollOutcome::RolledBack; 2]));
}

#[test]
fn a_pod_that_was_crashing_on_a_new_node_at_a_restore_is_still_judged() {
    let mut world = offered_a_release(json!({}));
    world.apps.crashing.push("node-4");
    world.run_to("evict");
    (0..2).for_each(|_| world.run_apps());
    world.restore();
    world.run_checking(|world| assert!(world.running("web").len() >= 2));
    assert_eq!((world.report().reason, world.node_names()), (Reason::RolledBack, OLD.to_vec()));
}

#[test]
fn a_rollback_of_an_edit_blames_no_release() {
    let mut world = offered_a_release(json!({}));
    world.apps.crashing.push("node-4");
    world.roll();
    world.run_a_while();
    assert_stalled(&world.report(), Reason::RolledBack, "rolled back at");
    assert!(world.status().releases.failed.is_empty());
}

#[test]
fn a_pod_that_fails_once_on_a_new_node_is_no_regression() {
    let mut world = offered_a_release(json!({}));
    world.apps.crashing.push("node-4");
    world.run_checking(|world| {
        if !world.status().drain.strikes.is_empty() {
            world.apps.crashing.clear();
        }
    });
    world.assert_rolled();
    assert_eq!(outcomes(&world), [RollOutcome::Completed]);
}

#[test]
fn another_try_waits_until_the_new_node_has_lost_the_taint_of_its_cordon() {
    let mut world = offered_a_release(json!({}));
    world.apps.crashing.push("node-4");
    let actions = world.run_checking(|world| {
        if world.cordoned().contains(&"node-4") {
            world.node("node-4").taints = vec![taint("node.kubernetes.io/unschedulable", "NoSchedule")];
        }
    });
    let evictions = actions.iter().filter(|action| action.starts_with("evict")).count();
    assert_eq!(evictions, 2, "the pod goes there and back: {actions:#?}");
    assert_waiting(&world.report(), Reason::Draining, "the taint of its cordon from node-4");
    world.wait(3600);
    world.run_a_while();
    assert_stalled(&world.report(), Reason::DrainTimedOut, "kubectl taint node node-4");

    world.node("node-4").taints.clear();
    world.run_a_while();
    assert_eq!((world.report().reason, world.node_names()), (Reason::RolledBack, OLD.to_vec()));
}

#[test]
fn an_application_that_fails_everywhere_is_no_regression_even_when_it_is_fixed() {
    let mut world = offered_a_release(json!({}));
    world.apps.crashing.extend(["node-1", "node-2", "node-3", "node-4"]);
    world.run_a_while();
    assert_stalled(&world.report(), Reason::PodsCannotMove, "it fails on old nodes too");
    world.apps.crashing.clear();
    world.run_a_while();
    world.assert_rolled();
}

#[test]
fn nodes_that_do_not_join_are_given_up_at_the_timeout_whatever_the_window() {
    for type_ in ["SelfManaged", "Managed"] {
        let mut world = World::surging(json!({"type": type_}));
        world.run_with_bad_image();
        world.edit_cluster(json!({"freezes": [{"from": at(0), "until": at(9000)}]}));
        world.wait(899);
        assert!(world.step().status.verdict.is_none());
        world.wait(1);
        world.step();
        world.run();
        assert_stalled(
            &world.report(),
            Reason::RolledBack,
            "no new node was usable after 15m: instance i-4 has not joined",
        );
        assert_eq!((world.node_names(), world.facts.revisions.len()), (OLD.to_vec(), 1));
    }
}

#[test]
fn time_without_an_instance_does_not_count_against_a_revision() {
    let mut world = World::surging(json!({}));
    for _ in 0..3 {
        world.step();
        world.wait(900);
    }
    world.run_with_bad_image();
    assert!(world.status().verdict.is_none());
}

#[test]
fn a_roll_is_not_rolled_back_to_a_revision_that_could_not_take_over_nor_while_it_is_paused() {
    let lose_nodes =
        |world: &mut World| OLD.iter().for_each(|name| world.node(name).health = drover_core::group::NodeHealth::Lost);
    let cases: [(Change, &str); 4] = [
        (|world| world.facts.revisions[0].image_expires = Some(at(0)), "AWS has withdrawn the old image"),
        (|world| world.upgrade_control_plane("1.38"), "too far behind"),
        (lose_nodes, "has not joined"),
        (|world| world.annotate(keys::ROLLOUT_PAUSED, Some("true")), "has not joined"),
    ];
    for (change, why) in cases {
        let mut world = World::surging(json!({}));
        world.run_with_bad_image();
        change(&mut world);
        world.run_with_bad_image();
        world.wait(900);
        world.run_with_bad_image();
        assert_stalled(&world.report(), Reason::NodesNotJoining, why);
        assert!(world.status().verdict.is_none());
    }
}

#[test]
fn a_stalled_trial_keeps_its_turn_until_its_verdict_is_due() {
    let mut world = offered_a_release(json!({"rollout": {"onRegression": "Pause"}}));
    world.apps.crashing.push("node-4");
    world.run_checking(|world| assert!(world.status().rollout.as_ref().is_none_or(|it| !it.gave_up_turn)));
    assert_eq!(world.status().releases.failed.len(), 1);
    world.wait(900);
    assert!(world.decide().status.rollout.unwrap().gave_up_turn);
}

#[test]
fn an_abort_goes_back_after_the_trial_too_though_the_group_is_paused() {
    let mut world = offered_a_release(json!({}));
    world.run_to("terminate");
    world.run_to("terminate");
    world.annotate(keys::ROLLOUT_PAUSED, Some("true"));
    world.order(keys::ROLLOUT_ABORTED);
    world.step();
    world.run_a_while();
    assert_stalled(&world.report(), Reason::RolledBack, "drover rollout abort");
    assert_eq!((outcomes(&world), world.running("web").len()), (vec![RollOutcome::Aborted], 3));
    assert_ne!(world.record().resolved.image.release_version, BAD);

    world.annotate(keys::ROLLOUT_PAUSED, None);
    world.edit(json!({"labels": {"again": "yes"}}));
    world.run_a_while();
    assert_eq!(outcomes(&world), [RollOutcome::Aborted, RollOutcome::Completed], "the abort does not carry over");
}
