//! No wait hides an outage.

use drover_core::group::NodeHealth;
use drover_crds::condition::AVAILABLE;
use drover_crds::{Reason, keys};
use serde_json::json;

use super::{OLD, taint, three_nodes};
use crate::support::eksctl::self_managed;
use crate::support::world::World;
use crate::support::{assert_stalled, assert_waiting};

fn available(world: &World) -> (&str, &str) {
    let condition = world.status().progress.condition(AVAILABLE).unwrap();
    (&condition.status, &condition.message)
}

#[test]
fn nodes_that_are_lost_while_a_roll_waits_make_the_group_unavailable_and_are_diagnosed() {
    type Wait = fn(&mut World);
    let waits: [(Reason, Wait); 4] = [
        (Reason::RolloutQueued, |world| world.rolling_ahead = vec!["platform/other".into()]),
        (Reason::RolloutPaused, |world| world.annotate(keys::ROLLOUT_PAUSED, Some("true"))),
        (Reason::WaitingForWindow, |world| {
            world.facts.windows = serde_json::from_value(json!([{"start": "23:00", "duration": "1h"}])).unwrap();
        }),
        (Reason::InstanceTypeNotFound, |world| world.edit(json!({"instanceType": "m0.large"}))),
    ];
    for (reason, wait) in waits {
        let mut world = three_nodes(json!({}));
        wait(&mut world);
        world.roll();
        world.run();
        assert_eq!(available(&world), ("True", "3 of 3 nodes are usable"));

        for name in OLD {
            world.node(name).health = NodeHealth::Lost;
        }
        assert!(world.decide().needs_direct_read(&world.facts));
        world.step();
        assert!(matches!(available(&world), ("False", message) if message.starts_with("0 of 3")), "{reason}");
        world.wait(900);
        assert_eq!(world.step().report.reason, reason);
        assert_eq!(world.status().progress.condition(AVAILABLE).unwrap().reason, "NodesNotReady");
        assert!(!world.status().diagnosis.is_empty());

        for name in OLD {
            world.node(name).health = NodeHealth::Ready;
        }
        world.step();
        assert!(available(&world).0 == "True" && world.status().diagnosis.is_empty(), "{reason}");
    }
}

#[test]
fn a_healthy_roll_or_shrink_is_available_throughout() {
    for rollout in [json!({}), json!({"maxSurge": 0, "maxUnavailable": 1})] {
        for edit in [json!({"volumeSize": 100}), json!({"desiredCapacity": 1})] {
            let mut world = three_nodes(json!({"rollout": rollout}));
            world.deploy("web", &OLD, json!({}));
            world.edit(edit);
            world.run_checking(|world| assert_eq!(available(world).0, "True", "{:?}", available(world)));
        }
    }
}

#[test]
fn a_node_that_is_ready_and_takes_no_pods_is_not_usable() {
    let mut world = three_nodes(json!({}));
    world.node("node-1").is_cordoned = true;
    world.node("node-2").taints.push(taint("node.cilium.io/agent-not-ready", "NoExecute"));
    world.node("node-3").is_cordoned = true;
    world.node("node-3").taints.push(taint("ToBeDeletedByClusterAutoscaler", "NoSchedule"));
    assert!(world.step().report.is_ready());
    let message = "1 of 3 nodes are usable: node node-1 is cordoned, node node-2 has the taint \
                   node.cilium.io/agent-not-ready:NoExecute";
    assert_eq!(available(&world), ("False", message));
}

#[test]
fn an_empty_group_is_available_and_one_without_a_stack_is_not() {
    assert_eq!(available(&World::ready(json!({"minSize": 0, "maxSize": 3}))).0, "True");
    let mut new = World::authorised(json!({}));
    new.step_in_vain();
    assert_eq!(available(&new), ("False", "it has no stack with nodes"));
}

#[test]
fn nodes_that_await_adoption_are_not_said_to_be_missing() {
    let mut world = World::adopting(self_managed(json!({})), json!({}));
    world.step();
    world.step_in_vain();
    assert_eq!(available(&world).1, "the stack is not adopted yet, so its nodes are not counted");
}

#[test]
fn a_deleted_node_is_named_at_once() {
    let mut world = three_nodes(json!({}));
    world.facts.nodes.remove(0);
    assert_waiting(&world.step().report, Reason::WaitingForNodes, "node node-1 has been deleted");
    world.wait(60);
    assert_stalled(
        &world.step().report,
        Reason::NodesNotReady,
        "restart the kubelet, or run `drover node replace i-1`",
    );
}

#[test]
fn losing_every_instance_is_not_ready_at_once() {
    let mut world = three_nodes(json!({}));
    for id in ["i-1", "i-2", "i-3"] {
        world.remove_instance(id);
    }
    for _ in 0..2 {
        assert_waiting(&world.step().report, Reason::WaitingForNodes, "0 of 3 nodes are Ready: 3 not launched yet");
    }
}
