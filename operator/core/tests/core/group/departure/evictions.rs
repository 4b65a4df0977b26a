//! From the cordon to the termination.

use std::sync::Arc;

use drover_core::group::{Action, Node, NodeHealth};
use drover_core::report::Report;
use drover_crds::{Reason, keys};
use serde_json::{Value, json};

use super::{OLD, three_nodes};
use crate::support::world::{Did, World, other_node, pod};
use crate::support::{assert_stalled, assert_waiting, at};

/// A roll whose first old node, `node-2`, has just been cordoned at time 0. The closure puts pods there.
fn draining(spec: Value, prepare: impl FnOnce(&mut World)) -> World {
    let mut world = three_nodes(spec);
    world.roll_to_first_successor();
    world.step();
    assert_eq!(world.cordoned(), ["node-2"]);
    prepare(&mut world);
    world
}

fn is_deregistered(world: &mut World) -> bool {
    world.node("node-2").labels.contains_key(keys::NO_LOAD_BALANCERS)
}

#[test]
fn a_node_leaves_its_load_balancers_before_anything_else_happens_to_it() {
    for (drain, has_node_ports, wait) in
        [(json!({}), true, 61), (json!({"loadBalancerDelay": "3m"}), true, 181), (json!({}), false, 0)]
    {
        let mut world = draining(json!({"drain": drain}), |world| world.apps.has_node_ports = has_node_ports);
        assert!(is_deregistered(&mut world));
        world.deploy("web", &["node-2"], json!({}));
        if wait > 0 {
            world.wait(wait - 1);
            assert_waiting(&world.report(), Reason::Draining, "for load balancers to deregister node-2");
            assert_eq!((world.decide().action, world.decide().recheck_at), (None, Some(at(wait))));
            world.wait(1);
        }
        assert_eq!(world.decide().did(), "evict apps/web-0");
    }
}

#[test]
fn a_drain_that_is_called_off_removes_only_drovers_own_label() {
    for was_there in [false, true] {
        let mut world = three_nodes(json!({}));
        world.apps.has_node_ports = true;
        world.node("node-2").labels.extend(was_there.then(|| (keys::NO_LOAD_BALANCERS.into(), String::new())));
        world.roll_to_first_successor();
        world.step();
        assert_eq!(world.decide().did() == "terminate i-2", was_there, "only a target is waited for");
        world.edit(json!({"volumeSize": null}));
        world.run_a_while();
        assert_eq!(is_deregistered(&mut world), was_there);
    }
}

#[test]
fn the_node_and_its_pods_are_told_why() {
    let mut world = three_nodes(json!({}));
    world.deploy("web", &["node-2"], json!({}));
    world.roll_to_first_successor();
    let event = world.step().node_patches.into_iter().find_map(|patch| patch.event).unwrap();
    let cause = "because NodeGroup platform/workers is replacing its nodes";
    assert!(event.reason == "Draining" && event.message.ends_with(cause), "{event:?}");
    assert!(matches!(world.step().action, Some(Action::Evict { cause: said, .. }) if said.ends_with(cause)));
}

#[test]
fn a_pod_that_tolerates_the_cordon_is_evicted_once() {
    let mut world = three_nodes(json!({}));
    world.deploy("everywhere", &["node-1"], json!({"spec": {"tolerations": [{"operator": "Exists"}]}}));
    world.apps.others.push(other_node("elsewhere"));
    world.delete();
    world.run_checking(|world| {
        // It comes back for as long as there is a node to come back to.
        if world.facts.is_in_service("i-1") {
            world.apps.full = vec!["elsewhere", "node-2", "node-3"];
        } else {
            world.remove_instance("i-1");
            world.apps.full = vec!["node-2", "node-3"];
        }
    });
    assert_eq!((world.apps.evicted.len(), world.facts.revisions.len()), (1, 0));
}

#[test]
fn a_pod_that_nothing_would_make_again_or_that_asks_to_stay_holds_the_drain_by_name() {
    let marked =
        |value: &str| json!({"metadata": {"annotations": {keys::DO_NOT_DISRUPT: value}, "creationTimestamp": at(-60)}});
    for (manifest, held) in [
        (json!({"metadata": {"ownerReferences": null}}), Some(("it has no controller", "delete the pod"))),
        (marked("true"), Some(("it is marked karpenter.sh/do-not-disrupt", "remove the annotation"))),
        (marked("2h"), Some(("it is marked karpenter.sh/do-not-disrupt", "remove the annotation"))),
        (
            json!({"metadata": {"annotations": {keys::UNREADABLE: "spec is large"}}}),
            Some(("it cannot be read: spec is large", "delete the pod")),
        ),
        (marked("1m"), None),
        (marked("false"), None),
        (json!({"metadata": {"annotations": {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}}}), None),
    ] {
        let mut world = draining(json!({}), |world| world.deploy("job", &["node-2"], manifest.clone()));
        let Some((cause, remedy)) = held else {
            assert_eq!(world.decide().did(), "evict apps/job-0", "{manifest}");
            continue;
        };
        assert!(world.run().iter().all(|did| did.starts_with("update")), "{manifest}");
        assert_waiting(&world.report(), Reason::Draining, &format!("apps/job-0 on node-2 ({cause}"));
        assert_eq!(world.status().rollout.as_ref().unwrap().blocked_by.as_ref().unwrap().pod, "apps/job-0");
        world.wait(1800);
        assert_stalled(&world.report(), Reason::DrainTimedOut, remedy);
    }
}

#[test]
fn a_node_whose_pods_cannot_leave_now_is_passed_over_while_others_can_go() {
    let mut world = three_nodes(json!({}));
    world.pods.insert("node-2".into(), vec![drover_core::workload::Pod { owner: None, ..pod("bare") }]);
    world.roll();
    world.run();
    assert_eq!(world.node_names(), ["node-2", "node-4", "node-5", "node-6"]);
}

#[test]
fn on_a_dead_node_nothing_holds_a_pod_but_its_budget() {
    let mut world = draining(json!({}), |world| {
        world.apps.has_node_ports = true;
        world.deploy("bare", &["node-2"], json!({"metadata": {"ownerReferences": null}}));
        world.deploy("tied", &["node-2"], json!({"spec": {"nodeSelector": {"no": "where"}}}));
        world.node("node-2").health = NodeHealth::Lost;
        world.node("node-2").attached_volumes = 1;
    });
    assert_eq!([world.step().did(), world.step().did()], ["evict apps/tied-0, apps/bare-0", "terminate i-2"]);
}

#[test]
fn critical_pods_leave_last() {
    let mut world = draining(json!({}), |world| {
        world.deploy("dns", &["node-2"], json!({"spec": {"priorityClassName": "system-cluster-critical"}}));
        world.deploy("web", &["node-2"], json!({}));
    });
    assert_eq!([world.step().did(), world.step().did()], ["evict apps/web-0", "evict apps/dns-0"]);
}

#[test]
fn an_application_without_a_budget_keeps_one_pod_ready_until_another_has_arrived() {
    let mut world = draining(json!({}), |world| world.deploy("web", &["node-2"; 3], json!({})));
    assert_eq!(world.step().did(), "evict apps/web-0, apps/web-1");
    assert_waiting(&world.report(), Reason::Draining, "it is the last Ready pod of ReplicaSet apps/web");
    world.run_checking(|world| assert!(!world.running("web").is_empty()));
    world.assert_rolled();
}

#[test]
fn a_node_is_kept_while_a_volume_is_attached_though_it_still_reads_as_in_use() {
    let mut world = draining(json!({}), |world| world.node("node-2").attached_volumes = 1);
    assert_waiting(&world.report(), Reason::Draining, "volumes to detach from node-2");

    let owner = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "a", "uid": "a", "controller": true});
    let volumes = json!([{"name": "a", "persistentVolumeClaim": {"claimName": "a"}}]);
    world.deploy("agent", &["node-2"], json!({"metadata": {"ownerReferences": [owner]}, "spec": {"volumes": volumes}}));
    assert_eq!(world.decide().did(), "terminate i-2", "a volume of a pod that goes with the node never detaches");
}

#[test]
fn every_node_of_an_instance_is_drained() {
    for is_dead_first in [true, false] {
        let mut world = three_nodes(json!({}));
        let dead = Node { name: "former".into(), health: NodeHealth::Lost, ..world.node("node-1").clone() };
        world.facts.nodes.insert(if is_dead_first { 0 } else { 3 }, Arc::new(dead));
        world.pods.insert("former".into(), vec![pod("stale")]);
        world.deploy("web", &["node-1"], json!({}));
        world.protect("web");
        world.annotate(keys::CONFIRM_DELETE, Some("true"));
        world.delete();
        world.run_a_while();
        assert_eq!((world.running("web"), &world.apps.evicted[..]), (vec!["node-1"], &["stale".to_owned()][..]));
        assert!(
            world.facts.is_in_service("i-1") && ["former", "node-1"].iter().all(|it| world.cordoned().contains(it))
        );
    }
}

#[test]
fn time_in_which_drover_could_not_drain_does_not_count_towards_force() {
    let forced = || {
        draining(json!({"drain": {"onTimeout": "Force"}}), |world| {
            world.deploy("web", &["node-2"], json!({}));
            world.protect("web");
            world.step();
            world.wait(3600);
        })
    };
    assert_eq!(forced().decide().did(), "terminate i-2");

    let mut resumed = forced();
    Report::suspended("").write_to(&mut resumed.group().status.as_mut().unwrap().progress, 2, at(1));
    let mut restarted = forced();
    restarted.facts.watched_since = at(3600);
    for (mut world, more) in [(resumed, 1800), (restarted, 120)] {
        assert_eq!(world.step().did(), "evict apps/web-0");
        world.wait(more - 1);
        assert_eq!(world.step().did(), "evict apps/web-0");
        world.wait(1);
        assert_eq!(world.step().did(), "terminate i-2");
    }
}

#[test]
fn a_finalizer_is_named_as_what_holds_a_pod() {
    let held = json!({"metadata": {"deletionTimestamp": at(30), "finalizers": ["example.com/backup"]}});
    let mut world = draining(json!({}), |world| world.deploy("db", &["node-2"], held));
    world.wait(1800);
    assert_stalled(&world.report(), Reason::DrainTimedOut, "the finalizer example.com/backup holds it");
    assert!(!world.report().message.to_lowercase().contains("budget"));
}

#[test]
fn a_termination_that_auto_scaling_shows_late_is_sent_once() {
    let mut world = draining(json!({}), |_| {});
    let mut sent = world.decide();
    let action = sent.action.unwrap();
    action.note_accepted(&world.facts, &mut sent.status);
    world.group().status = Some(sent.status);
    world.scaling_group().desired -= 1;
    assert_eq!((world.step().did().as_str(), world.cordoned()), ("nothing", vec!["node-2"]));

    world.scaling_group().desired += 1;
    world.carry_out(&action);
    world.run();
    world.assert_rolled();
    assert!(world.status().drain.is_empty() && OLD.len() == world.node_names().len());
}

#[test]
fn a_pod_that_lands_on_the_node_before_evictions_begin_is_evicted_too() {
    let mut world = draining(json!({}), |world| world.apps.has_node_ports = true);
    let late = json!({"metadata": {"creationTimestamp": at(30)}, "spec": {"tolerations": [{"operator": "Exists"}]}});
    world.deploy("late", &["node-2"], late);
    world.wait(61);
    world.step();
    world.wait(2);
    assert_eq!(world.step().did(), "evict apps/late-0");
}
