//! Ready means that the nodes work, and it does not flap.

use drover_core::group::NodeHealth;
use drover_core::report::State;
use drover_crds::Reason;
use serde_json::json;

use crate::support::world::{Did, World};
use crate::support::{assert_report, assert_stalled, assert_waiting, at};

/// Of three nodes, one has not joined, one is starting and one is not launched.
fn joining() -> World {
    let mut world = World::authorised(json!({"desiredCapacity": 3}));
    assert_eq!([world.step(), world.step(), world.step(), world.step()][3].did(), "tag");
    world.autoscale(2);
    world.scaling_group().desired = 3;
    world.facts.nodes.remove(0);
    world.node("node-2").health = NodeHealth::Starting;
    world
}

#[test]
fn a_complete_stack_is_not_ready_and_says_what_is_missing() {
    let waiting = joining().step();
    let missing = "0 of 3 nodes are Ready: 1 not launched yet, instance i-1 has not joined, node node-2 is not Ready";
    assert_waiting(&waiting.report, Reason::WaitingForNodes, missing);
    assert_eq!(waiting.recheck_at, Some(at(60)));
}

#[test]
fn the_join_timeout_starts_again_with_each_node_that_joins() {
    let mut world = joining();
    world.step();
    world.wait(899);
    world.node("node-2").health = NodeHealth::Ready;
    world.step();
    world.wait(899);
    assert_waiting(&world.step().report, Reason::WaitingForNodes, "1 of 3");
    world.wait(1);
    assert_stalled(&world.step().report, Reason::NodesNotJoining, "1 of 3 nodes are Ready after 15m");
}

#[test]
fn a_ready_group_stays_ready_while_the_autoscaler_adds_nodes_but_not_for_ever() {
    let mut world = World::ready(json!({"maxSize": 9}));
    world.autoscale(3);
    world.node("node-3").health = NodeHealth::Starting;
    assert_report(&world.step().report, State::Ready, Reason::NodesReady, "2 of 3");
    world.wait(899);
    assert!(world.step().report.is_ready());
    world.wait(1);
    assert_stalled(&world.step().report, Reason::NodesNotReady, "node-3");

    world.node("node-3").health = NodeHealth::Ready;
    assert!(world.step().report.is_ready());
    assert_eq!(world.status().short_since, None);
}

#[test]
fn a_node_that_the_autoscaler_is_ending_does_not_count_but_a_lost_one_does() {
    let mut world = World::ready(json!({"minSize": 1, "desiredCapacity": 2}));
    world.node("node-1").health = NodeHealth::Lost;
    let lost = world.decide();
    assert_waiting(&lost.report, Reason::WaitingForNodes, "node-1 is not Ready");
    assert!(lost.needs_direct_read(&world.facts), "a cache may not know that it is ending");

    world.scaling_group().desired = 1;
    world.scaling_group().instances[0].is_leaving = true;
    assert_report(&world.step().report, State::Ready, Reason::NodesReady, "1 of 1");
}

#[test]
fn a_new_size_is_not_ready_until_its_nodes_are() {
    let mut world = World::ready(json!({}));
    world.edit(json!({"desiredCapacity": 3}));
    world.step();
    world.step();
    assert_waiting(&world.step().report, Reason::WaitingForNodes, "2 of 3");
}

#[test]
fn a_group_is_not_ready_while_its_role_is_unmapped_or_eks_reports_an_issue() {
    let mut world = World::ready(json!({"type": "Managed"}));
    world.managed().issues.push("AccessDenied: no mapping".into());
    assert_stalled(&world.decide().report, Reason::NodeGroupUnhealthy, "AccessDenied: no mapping");
    world.facts.claim_result.claims.clear();
    assert_waiting(&world.decide().report, Reason::WaitingForAccess, "role/nodes");
}
