//! Beside cluster-autoscaler: its tags, and its sizes during a roll.

use drover_core::autoscaler::AUTOSCALER_TAGS;
use drover_core::group::Action;
use drover_crds::{Reason, keys};
use serde_json::{Value, json};

use crate::support::assert_waiting;
use crate::support::world::{Did, World};

fn tags(world: &mut World) -> Value {
    world.scaling_group().tags.iter().map(|(key, value)| (key.replace(AUTOSCALER_TAGS, ""), value.clone())).collect()
}

fn shielded(world: &World) -> Vec<&str> {
    let nodes = world.facts.nodes.iter().filter(|node| node.annotations.contains_key(keys::NO_SCALE_DOWN));
    nodes.map(|node| node.name.as_str()).collect()
}

#[track_caller]
fn final_size(world: &mut World) -> u32 {
    world.run();
    assert!(world.decide().report.is_ready() && world.facts.revisions.len() == 1);
    world.scaling_group().desired
}

#[test]
fn both_types_get_tags_that_follow_the_spec_and_others_tags_stay() {
    for type_ in ["SelfManaged", "Managed"] {
        let taint = |key: &str| json!([{"key": key, "value": "x", "effect": "NoSchedule"}]);
        let mut world = World::ready(json!({"type": type_, "labels": {"old": "a"}, "taints": taint("old")}));
        world.scaling_group().tags.insert(format!("{AUTOSCALER_TAGS}node-template/label/theirs"), "x".into());
        let too_long = format!("{}.example.com/{}", "a".repeat(50), "b".repeat(50));
        world.edit(json!({"labels": {"old": null, "new": "b", too_long: "c"}, "taints": taint("new")}));
        world.run();
        let expected = json!({
            "enabled": "true",
            "dev": "owned",
            "node-template/label/eks.drover.dev/namespace": "platform",
            "node-template/label/eks.drover.dev/nodegroup": "workers",
            "node-template/label/new": "b",
            "node-template/label/theirs": "x",
            "node-template/taint/new": "x:NoSchedule",
        });
        assert_eq!(tags(&mut world), expected);
    }
}

#[test]
fn tags_that_no_longer_fit_make_room_for_those_that_do() {
    let taints = |prefixes: &[&str]| {
        let keys = prefixes.iter().flat_map(|prefix| (0..25).map(move |number| format!("{prefix}{number}")));
        json!({"taints": keys.map(|key| json!({"key": key, "effect": "NoSchedule"})).collect::<Value>()})
    };
    let mut world = World::ready(taints(&["z"]));
    world.edit(taints(&["a", "z"]));
    world.run();
    assert_eq!(world.scaling_group().tags.len(), 35);
}

#[test]
fn new_nodes_are_shielded_from_scale_down_during_the_roll_and_others_shields_stay() {
    let mut world = World::surging(json!({"rollout": {"maxSurge": 2}}));
    world.fill();
    world.node("node-5").annotations.insert(keys::NO_SCALE_DOWN.into(), "true".into());
    world.step();
    assert_eq!(shielded(&world), [world.cordoned(), vec!["node-4", "node-5"]].concat());
    assert_eq!(world.cordoned().len(), 2, "so are the nodes that are being drained");
    world.run();
    assert_eq!(shielded(&world), ["node-5"]);
}

#[test]
fn after_the_trial_the_old_revision_cannot_grow_and_the_new_one_can_up_to_the_groups_maximum() {
    let mut world = World::surging_past_trial(json!({}));
    assert!(world.scaling_group().suspended.contains("Launch"));
    assert_eq!((world.sizes(), world.scaling_group_of(1).max), ([0, 3, 3], 7));
}

#[test]
fn a_node_added_between_one_surge_and_the_next_is_not_taken_for_the_surge() {
    let mut world = World::surging(json!({}));
    world.run_to("terminate");
    world.step();
    world.scaling_group_of(1).desired += 1;
    assert_eq!(final_size(&mut world), 4);
}

#[test]
fn a_node_added_for_the_pods_that_the_roll_displaced_does_not_enlarge_the_group() {
    let mut world = World::surging(json!({"rollout": {"maxSurge": 0, "maxUnavailable": 1}}));
    world.run_to("terminate");
    world.step();
    world.scaling_group_of(1).desired += 1;
    assert_eq!(final_size(&mut world), 3);
}

#[test]
fn an_old_node_that_the_autoscaler_removes_is_not_replaced() {
    let mut world = World::surging(json!({}));
    world.step();
    world.carry_out(&Action::Terminate { instance_ids: vec!["i-1".into()] });
    assert_eq!(final_size(&mut world), 2);
}

#[test]
fn a_lost_request_does_not_pass_for_the_autoscaler() {
    let mut world = World::surging(json!({"desiredCapacity": 6}));
    world.edit(json!({"desiredCapacity": 2}));
    for _ in 0..60 {
        world.step_in_vain();
        world.step();
        world.pass_time();
    }
    assert_eq!(final_size(&mut world), 2);
}

#[test]
fn a_size_that_eks_applies_late_or_never_does_not_pass_for_the_autoscaler() {
    for is_applied in [true, false] {
        let mut world = World::surging(json!({"type": "Managed"}));
        world.scaling_group_of(1).desired = 0;
        world.facts.revisions[1].managed.as_mut().unwrap().is_updating = true;
        assert!(world.run().is_empty());
        assert_waiting(&world.decide().report, Reason::RollingOut, "waiting for EKS to finish updating drover-");
        world.scaling_group_of(1).desired = is_applied.into();
        world.facts.revisions[1].managed.as_mut().unwrap().is_updating = false;
        assert_eq!(final_size(&mut world), 3);
    }
}

#[test]
fn a_size_asked_for_as_the_roll_ends_is_applied_once_even_if_recording_it_fails() {
    for is_refused in [false, true] {
        let mut world = World::surging(json!({}));
        world.run_to("delete revision");
        world.edit(json!({"desiredCapacity": 4}));
        world.run_to("resize to 4");
        world.fill();
        if is_refused {
            world.step_refused("denied");
        }
        world.step_in_vain();
        assert_eq!(world.status().rollout.is_none(), is_refused, "a stalled update holds no turn");
        world.autoscale(6);
        world.wait(30);
        assert_eq!(final_size(&mut world), 6);
    }
}

#[test]
fn the_autoscalers_size_survives_a_restore_from_git_in_mid_roll() {
    let mut world = World::surging_past_trial(json!({}));
    world.scaling_group_of(1).desired += 3;
    assert_eq!((world.step().did().as_str(), world.target_size()), ("update revision", 6));
    world.run_to("terminate");
    world.group().status = None;
    assert_eq!(final_size(&mut world), 6);
}

#[test]
fn a_node_that_is_removed_just_as_another_of_its_revision_joins_lowers_the_size() {
    let mut world = World::surging(json!({}));
    world.scaling_group().desired += 1;
    let joining = world.launch().remove(0);
    world.step_in_vain();
    assert_eq!(world.target_size(), 4);

    world.facts.nodes.push(joining.into());
    world.carry_out(&Action::Terminate { instance_ids: vec!["i-1".into()] });
    world.step_in_vain();
    assert_eq!(world.target_size(), 3);
}

#[test]
fn a_batch_of_terminations_hides_no_change_of_the_autoscalers() {
    for (sent, change, expected) in [(1, 0, 8), (2, 0, 8), (4, 0, 8), (2, -2, 6), (4, -2, 6), (2, 1, 9)] {
        let mut world =
            World::surging_past_trial(json!({"desiredCapacity": 8, "maxSize": 12, "rollout": {"maxSurge": 4}}));
        world.fill();
        let action = (0..20).find_map(|_| world.step_in_vain().action).unwrap();
        assert_eq!(action.terminated().len(), 4);
        let facts = world.facts.clone();
        action.note_sent(sent, &facts, world.group().status.as_mut().unwrap());
        world.carry_out(&Action::Terminate { instance_ids: action.terminated()[..sent].into() });

        let others = world.scaling_group_of(0).active().map(|it| it.id.clone());
        let others: Vec<_> = others.filter(|id| !action.terminated().contains(id)).take(2).collect();
        match change {
            -2 => world.carry_out(&Action::Terminate { instance_ids: others }),
            // As ever, one node can pass for the last termination's having been lost.
            1 => world.scaling_group_of(1).desired += 2,
            _ => {}
        }
        assert_eq!(final_size(&mut world), expected, "{sent} sent, and a change of {change}");
    }
}
