//! Repair, age, requests and EC2's events: single nodes are replaced within their revision.

use std::collections::BTreeSet;

use drover_core::group::{Node, NodeFault, NodeHealth, Notice};
use drover_core::report::State;
use drover_crds::{Check, CheckResult, Reason, ReplacementCause, keys};
use serde_json::{Value, json};

use crate::support::merged;
use crate::support::world::{Did, World};

/// Its nodes joined an hour ago, in zones `a` and `b` by turns. It has no room to grow.
fn group(size: u32, patch: Value) -> World {
    in_zones(&["a", "b"], size, patch)
}

fn in_zones(zones: &[&str], size: u32, patch: Value) -> World {
    let mut world =
        World::new(merged(json!({"minSize": size, "desiredCapacity": size, "maxSize": size, "repair": {}}), patch));
    world.apps.zones = zones.iter().map(ToString::to_string).collect();
    (world.apps.dates_nodes, world.facts.notices.has_status) = (true, true);
    world.run();
    world.wait(3600);
    world
}

fn fail(world: &mut World, node: &str, condition: &'static str) {
    let since = world.facts.now;
    let node = world.node(node);
    node.fault = Some(NodeFault { condition, since });
    node.health = if condition == "Ready" { NodeHealth::Lost } else { NodeHealth::Ready };
}

fn recover(world: &mut World, node: &str) {
    let node = world.node(node);
    (node.fault, node.health) = (None, NodeHealth::Ready);
}

/// Runs until nothing more happens, while what is terminated shuts down.
fn settle(world: &mut World) -> Vec<String> {
    let mut actions = Vec::new();
    loop {
        actions.extend(world.run());
        let leaving = world.scaling_groups().flat_map(|it| &it.instances).find(|it| it.is_leaving);
        let Some(id) = leaving.map(|it| it.id.clone()) else { return actions };
        world.remove_instance(&id);
    }
}

fn stop_of(world: &World) -> &str {
    world.status().replacement.stopped.as_deref().unwrap_or_default()
}

#[test]
fn each_cause_gets_a_successor_first_and_leaves_the_group_as_it_was() {
    type Befall = fn(&mut World);
    fn notice(world: &mut World, notice: Notice) {
        world.facts.notices.by_instance.insert("i-1".into(), notice);
    }
    let causes: [(ReplacementCause, i64, Befall); 6] = [
        (ReplacementCause::NotReady, 600, |world| fail(world, "node-1", "Ready")),
        (ReplacementCause::Condition, 600, |world| fail(world, "node-1", "KernelDeadlock")),
        (ReplacementCause::NodeDeleted, 600, |world| world.facts.nodes.retain(|node| node.name != "node-1")),
        (ReplacementCause::StatusCheck, 0, |world| notice(world, Notice::FailedCheck { since: world.facts.now })),
        (ReplacementCause::ScheduledEvent, 0, |world| {
            notice(world, Notice::Event { code: "x".into(), not_before: None });
        }),
        (ReplacementCause::Requested, 0, |world| world.annotate(keys::REPLACE, Some("i-gone, i-1"))),
    ];
    for (cause, patience, befall) in causes {
        let mut world = group(4, json!({}));
        befall(&mut world);
        if patience > 0 {
            assert_eq!(world.run(), [""; 0], "{cause:?}");
            world.wait(patience - 1);
            assert_eq!(world.step().did(), "nothing", "{cause:?}");
            world.wait(1);
        }
        assert_eq!(world.step().did(), "resize to 5 in 4-5", "{cause:?}");
        assert_eq!(world.status().replacement.nodes[0].cause, cause);
        assert_eq!((world.step().did(), world.cordoned().len()), ("nothing".into(), 0), "{cause:?}");
        assert_eq!(settle(&mut world), ["terminate i-1", "bound to 4-4"], "{cause:?}");
        assert!(world.decide().report.is_ready() && world.status().replacement.size.is_none(), "{cause:?}");
    }
}

#[test]
fn without_repair_a_dead_node_stays() {
    let mut world = group(2, json!({"repair": null}));
    fail(&mut world, "node-1", "Ready");
    world.wait(86_400);
    assert_eq!(world.run(), [""; 0]);
}

#[test]
fn only_the_conditions_of_known_agents_are_faults() {
    for (type_, status, is_fault) in [
        ("KernelReady", "False", true),
        ("KernelReady", "True", false),
        ("KernelReady", "Unknown", false),
        ("ReadonlyFilesystem", "True", true),
        ("ReadonlyFilesystem", "False", false),
        ("DiskPressure", "True", false),
    ] {
        let condition = json!({"type": type_, "status": status, "lastTransitionTime": "1970-01-01T00:00:00Z"});
        let registered = "2026-01-01T00:00:00Z";
        let node = json!({"metadata": {"creationTimestamp": registered}, "status": {"conditions": [condition]}});
        let node = Node::from(serde_json::from_value::<k8s_openapi::api::core::v1::Node>(node).unwrap());
        assert_eq!(node.fault.map(|it| it.since), is_fault.then(|| registered.parse().unwrap()), "{type_} {status}");
    }
}

#[test]
fn a_node_that_recovers_stays_and_its_successor_goes() {
    let mut world = group(4, json!({}));
    world.deploy("web", &["node-1", "node-2", "node-3", "node-4"], json!({}));
    fail(&mut world, "node-1", "Ready");
    world.wait(600);
    world.run_to("resize");
    recover(&mut world, "node-1");
    assert_eq!(settle(&mut world), ["terminate i-5", "bound to 4-4"]);
    assert_eq!(world.apps.evicted, [""; 0]);
}

#[test]
fn without_a_surge_the_node_goes_first_and_keeps_its_place() {
    let mut world = group(2, json!({"rollout": {"maxSurge": 0, "maxUnavailable": 1}}));
    world.annotate(keys::REPLACE, Some("i-1,i-2"));
    assert_eq!(settle(&mut world), ["replace i-1", "replace i-2"]);
    assert_eq!(world.sizes(), [2, 2, 2]);
}

#[test]
fn the_autoscalers_size_outlives_a_replacement_and_a_lost_request() {
    let mut world = group(1, json!({"desiredCapacity": 4, "maxSize": 9}));
    world.scaling_group().instances.truncate(2);
    world.facts.nodes.truncate(2);
    world.autoscale(2);
    world.run();
    world.deploy("web", &["node-1"], json!({}));
    world.annotate(keys::REPLACE, Some("i-1"));
    assert_eq!(world.step_in_vain().did(), "resize to 3 in 1-9");
    assert_eq!(world.step().did(), "resize to 3 in 1-9");
    world.autoscale(5);
    settle(&mut world);
    assert_eq!((world.sizes(), world.running("web").len()), ([1, 4, 9], 1));
}

#[test]
fn a_dead_node_that_was_the_last_of_its_zone_gets_a_successor_there() {
    for size in [1, 3] {
        let mut world = in_zones(&["a", "b", "c"], size, json!({}));
        world.scaling_group().zones = ["b", "c", "a"].map(String::from).into();
        world.node("node-1").attached_volumes = 1;
        fail(&mut world, "node-1", "Ready");
        world.wait(600);
        settle(&mut world);
        let zones: BTreeSet<_> = world.scaling_group().instances.iter().map(|it| it.zone.clone()).collect();
        assert_eq!((zones.len(), zones.contains("a"), world.sizes()), (size as usize, true, [size; 3]));
    }
}

#[test]
fn a_pod_with_a_volume_is_evicted_only_once_its_zone_has_a_successor() {
    for size in [1, 3] {
        let mut world = in_zones(&["a", "b", "c"], size, json!({}));
        // Among equals, the volume's zone is now the last to get a launch.
        world.scaling_group().zones = ["b", "c", "a"].map(String::from).into();
        world.deploy_with_volume("db", "node-1");
        world.annotate(keys::REPLACE, Some("i-1"));
        world.run_to("evict");
        assert_eq!(world.scaling_group().active().filter(|it| it.zone == "a").count(), 2);
        settle(&mut world);
        assert_eq!((world.sizes(), world.running("db").len(), world.apps.evicted.len()), ([size; 3], 1, 1));
    }
}

#[test]
fn repair_stops_and_says_why_and_one_node_is_always_allowed() {
    for (size, patch, dead, why) in [
        (2, json!({}), &[1][..], ""),
        (2, json!({"maxUnhealthy": 0}), &[1], ""),
        (10, json!({}), &[1, 2], ""),
        (10, json!({}), &[1, 2, 3], "3 of 10 nodes are unhealthy, and spec.repair.maxUnhealthy allows 2"),
        (4, json!({"maxUnhealthy": "100%"}), &[1, 2], ""),
        (4, json!({"maxUnhealthy": "100%"}), &[1, 3], "every node in zone a is unhealthy"),
    ] {
        let mut world = group(size, json!({"repair": patch}));
        for number in dead {
            fail(&mut world, &format!("node-{number}"), "Ready");
        }
        world.wait(600);
        let decision = world.step();
        assert_eq!(decision.action.is_some(), why.is_empty(), "{dead:?} of {size}");
        assert!(stop_of(&world).contains(why) && stop_of(&world).is_empty() == why.is_empty(), "{}", stop_of(&world));
        assert_eq!(decision.report.reason == Reason::RepairStopped, !why.is_empty(), "{:?}", decision.report);
    }
}

#[test]
fn a_cause_that_new_nodes_would_share_stops_it() {
    let mut world = group(3, json!({}));
    fail(&mut world, "node-1", "Ready");
    world.run();
    world.wait(600);
    let (name, reason, message) = ("routes".into(), Some("SubnetHasNoRoute".into()), "no way out".into());
    world.group().status.as_mut().unwrap().diagnosis =
        vec![Check { name, result: CheckResult::Failed, reason, message }];
    assert_eq!(world.step().did(), "nothing");
    assert_eq!(stop_of(&world), "no node is replaced, because new nodes would fail too: no way out");
}

#[test]
fn a_successor_that_fails_too_stops_it_until_someone_asks() {
    let mut world = group(1, json!({}));
    fail(&mut world, "node-1", "KernelDeadlock");
    world.wait(600);
    settle(&mut world);
    fail(&mut world, "node-2", "KernelDeadlock");
    world.wait(86_400);
    assert_eq!((world.run().len(), world.decide().report.state), (0, State::Stalled));
    assert!(stop_of(&world).contains("the successor of a repaired node has failed too: node node-2"));
    world.annotate(keys::REPLACE, Some("i-2"));
    assert!(settle(&mut world).contains(&"terminate i-2".into()));
}

#[test]
fn after_a_storm_it_goes_on_one_node_at_a_time() {
    let mut world = group(10, json!({"rollout": {"maxSurge": 5}}));
    (1..=4).for_each(|number| fail(&mut world, &format!("node-{number}"), "Ready"));
    world.wait(600);
    assert_eq!(world.run(), [""; 0]);
    recover(&mut world, "node-3");
    recover(&mut world, "node-4");
    for terminated in [0, 1, 1] {
        let actions = settle(&mut world);
        assert_eq!(actions.iter().filter(|it| it.starts_with("terminate")).count(), terminated, "{actions:?}");
        world.wait(600);
    }
    assert!(world.decide().report.is_ready() && world.status().replacement.next_repair_at.is_none());
}

#[test]
fn nodes_born_together_go_apart_in_the_last_tenth_of_their_age() {
    let mut world = group(20, json!({"maxNodeAge": "100h"}));
    let mut replaced = Vec::new();
    world.wait(88 * 3600);
    for _ in 0..12 {
        replaced.push(settle(&mut world).iter().filter(|it| it.starts_with("terminate")).count());
        world.wait(3600);
    }
    assert_eq!((replaced[0] + replaced[1], replaced.iter().sum()), (0, 20), "{replaced:?}");
    assert!(replaced.iter().all(|count| *count <= 6), "{replaced:?}");
}

#[test]
fn a_window_and_a_pause_hold_age_and_not_repair() {
    let holds: [fn(&mut World); 2] = [
        |world| world.annotate(keys::ROLLOUT_PAUSED, Some("true")),
        |world| {
            let start = (world.facts.now + jiff::SignedDuration::from_hours(6)).strftime("%H:%M").to_string();
            world.facts.windows = vec![serde_json::from_value(json!({"start": start, "duration": "1h"})).unwrap()];
        },
    ];
    for hold in holds {
        let mut world = group(4, json!({"maxNodeAge": "1h"}));
        hold(&mut world);
        assert!(!world.run().iter().any(|it| it.starts_with("resize")));
        assert!(world.decide().report.is_ready() && world.status().replacement.nodes.len() == 4);
        fail(&mut world, "node-2", "Ready");
        world.wait(600);
        assert_eq!(settle(&mut world), ["resize to 5 in 4-5", "terminate i-2", "bound to 4-4"]);
    }
}

#[test]
fn a_drain_that_is_held_holds_up_no_roll_and_the_roll_takes_its_surge_over() {
    let mut world = group(2, json!({"maxSize": 9}));
    world.deploy("web", &["node-1"], json!({}));
    world.protect("web");
    world.annotate(keys::REPLACE, Some("i-1"));
    world.run_to("evict");
    world.edit(json!({"volumeSize": 100}));
    world.run_to("create");
    assert_eq!(world.target_size(), 2);
    world.apps.budgets.clear();
    settle(&mut world);
    assert_eq!((world.sizes(), world.running("web").len()), ([2, 2, 9], 1));
}

#[test]
fn a_new_node_that_dies_in_a_paused_roll_is_replaced_within_the_rolls_budget() {
    let mut world = group(3, json!({"maxSize": 9}));
    world.edit(json!({"volumeSize": 100}));
    world.run_to("terminate");
    world.annotate(keys::ROLLOUT_PAUSED, Some("true"));
    settle(&mut world);
    fail(&mut world, "node-4", "Ready");
    world.wait(600);
    assert!(settle(&mut world).contains(&"terminate i-4".into()));
    assert_eq!(world.facts.nodes.iter().filter(|node| node.is_ready()).count(), 3);
    assert_eq!(world.scaling_group().desired, 2);
}

#[test]
fn a_dead_node_that_stays_holds_no_other_replacement_unless_there_is_no_surge() {
    for (rollout, goes) in [(json!({}), true), (json!({"maxSurge": 0, "maxUnavailable": 1}), false)] {
        let mut world = group(4, json!({"repair": null, "rollout": rollout}));
        fail(&mut world, "node-2", "Ready");
        world.annotate(keys::REPLACE, Some("i-1"));
        settle(&mut world);
        assert_eq!((world.node_names().contains(&"node-1"), world.sizes()), (!goes, [4; 3]));
        assert_eq!(world.decide().report.message.contains("another node is not usable"), !goes);
    }
}

#[test]
fn a_node_that_the_autoscaler_removes_meanwhile_is_not_made_up_for() {
    let mut world = group(1, json!({"desiredCapacity": 4, "maxSize": 9}));
    world.deploy("web", &["node-1"], json!({}));
    world.protect("web");
    world.annotate(keys::REPLACE, Some("i-1"));
    world.run_to("evict");
    world.remove_instance("i-2");
    world.scaling_group().desired -= 1;
    world.apps.budgets.clear();
    assert_eq!(settle(&mut world), ["evict apps/web-0", "terminate i-1"]);
    assert_eq!(world.sizes(), [1, 3, 9]);
}

#[test]
fn a_pause_before_the_drain_gives_the_surge_back() {
    let mut world = group(2, json!({"maxNodeAge": "1h"}));
    world.deploy("web", &["node-1", "node-2"], json!({}));
    world.run_to("resize");
    world.annotate(keys::ROLLOUT_PAUSED, Some("true"));
    settle(&mut world);
    assert_eq!((world.sizes(), world.apps.evicted.len()), ([2; 3], 0));
}

#[test]
fn a_roll_that_gives_no_successor_is_a_stop() {
    let mut world = group(3, json!({}));
    world.edit(json!({"volumeSize": 100}));
    world.run_to("create");
    world.facts.revisions[1].stack.status = drover_core::stack::Status("ROLLBACK_COMPLETE".into());
    fail(&mut world, "node-1", "Ready");
    world.wait(600);
    assert_eq!([world.step().report.reason, world.step().report.reason], [Reason::CreateFailed; 2]);
    assert!(stop_of(&world).contains("new nodes would fail too"), "{}", stop_of(&world));
}
