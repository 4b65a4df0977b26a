//! No node is terminated before its pods have left, unless the spec says so.

use drover_core::group::departure::explain_refusals;
use drover_core::group::{self, Need, NodeHealth};
use drover_core::workload::{Pod, Read};
use drover_crds::{Reason, keys};
use k8s_openapi::api::core::v1 as k8s;
use serde_json::json;

use crate::support::world::{Did, World, pod};
use crate::support::{assert_stalled, assert_waiting, at, merged};

/// A group deleted by order, whose two nodes were cordoned at time 0, with these pods on the first.
fn draining(pods: Vec<Pod>) -> World {
    let mut world = World::ready(json!({"drain": {"timeout": "10m"}}));
    world.pods.insert("node-1".into(), pods);
    world.annotate(keys::CONFIRM_DELETE, Some("true"));
    world.delete();
    world.step();
    world.step();
    world
}

#[test]
fn every_node_is_cordoned_before_any_pod_is_evicted() {
    let mut world = World::ready(json!({"rollout": {"maxSurge": 2}}));
    world.pods = [("node-1".into(), vec![pod("a")]), ("node-2".into(), vec![pod("b")])].into();
    world.delete();
    let nodes = vec!["node-1".into(), "node-2".into()];
    assert_eq!(group::decide(&world.facts).unwrap_err(), Need::Workloads(Read::Pods { nodes }));
    world.step();
    let cordoning = world.step();
    assert_waiting(&cordoning.report, Reason::Draining, "cordoning node-1, node-2");
    assert!(cordoning.needs_direct_read(&world.facts));

    world.node("node-2").is_cordoned = false;
    assert_eq!(world.step().did(), "nothing");
    assert_eq!(world.cordoned(), ["node-1", "node-2"]);
}

#[test]
fn daemon_set_mirror_and_finished_pods_are_exempt() {
    let owned_by = |kind: &str| {
        let owner = json!({"apiVersion": "apps/v1", "kind": kind, "name": "a", "uid": "1", "controller": true});
        json!({"metadata": {"ownerReferences": [owner]}})
    };
    for (manifest, next) in [
        (owned_by("DaemonSet"), "delete revision"),
        (json!({"metadata": {"annotations": {"kubernetes.io/config.mirror": "1"}}}), "delete revision"),
        (json!({"status": {"phase": "Succeeded"}}), "delete revision"),
        (json!({"status": {"phase": "Failed"}}), "delete revision"),
        (owned_by("ReplicaSet"), "evict"),
        (merged(owned_by("ReplicaSet"), json!({"status": {"phase": "Pending"}})), "evict"),
    ] {
        let pod = serde_json::from_value::<k8s::Pod>(manifest.clone()).unwrap().into();
        assert!(draining(vec![pod]).decide().did().starts_with(next), "{manifest}");
    }
}

#[test]
fn a_terminating_pod_is_waited_for_unless_it_is_stranded_on_a_lost_node() {
    let mut world = draining(vec![Pod { gone_by: Some(at(30)), ..pod("web") }]);
    for (health, now, next) in [
        (NodeHealth::Ready, 60, "nothing"),
        (NodeHealth::Lost, 29, "nothing"),
        (NodeHealth::Lost, 30, "delete revision"),
    ] {
        (world.node("node-1").health, world.facts.now) = (health, at(now));
        assert_eq!(world.decide().did(), next, "{health:?} at {now}");
    }
}

#[test]
fn a_blocked_drain_stalls_at_a_deadline_that_outlives_the_status_and_keeps_trying() {
    let mut world = draining(vec![pod("web")]);
    world.wait(599);
    assert_waiting(&world.step_in_vain().report, Reason::Draining, "apps/web on node-1");
    world.group().status = None;
    world.wait(1);
    let mut late = world.step_in_vain();
    assert_eq!((late.did().as_str(), late.status.drain_deadline.clone().unwrap().0), ("evict apps/web", at(600)));

    explain_refusals(&world.facts, &[(pod("web"), "budget web needs 2".into())], &mut late.status, &mut late.report);
    assert_stalled(
        &late.report,
        Reason::DrainTimedOut,
        "Force; eviction was refused for apps/web (budget web needs 2)",
    );
}

#[test]
fn force_gives_up_on_the_pods_only_at_the_deadline() {
    let mut world = draining(vec![pod("web")]);
    world.edit(json!({"drain": {"onTimeout": "Force"}}));
    world.wait(599);
    assert_eq!(world.decide().did(), "evict apps/web");
    world.wait(1);
    assert_eq!(world.decide().did(), "delete revision");
}

#[test]
fn a_node_that_joins_late_is_drained_too() {
    let mut world = draining(Vec::new());
    let suspended = std::mem::take(&mut world.scaling_group().suspended);
    world.autoscale(3);
    world.scaling_group().suspended = suspended;
    world.pods.insert("node-3".into(), vec![pod("late")]);
    assert_eq!(world.run()[..2], ["evict apps/late", "delete revision"]);
}
