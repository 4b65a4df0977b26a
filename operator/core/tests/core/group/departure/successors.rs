//! No old node is drained for a new one that could not run its pods.

use drover_core::stack::failure_label;
use drover_core::workload::Pod;
use drover_crds::Reason;
use serde_json::{Value, json};

use super::{OLD, taint, three_nodes};
use crate::support::world::World;
use crate::support::{assert_stalled, assert_waiting};

const CILIUM: &str = "node.cilium.io/agent-not-ready";

fn daemon() -> Value {
    let owner = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": "a", "controller": true});
    json!({"metadata": {"ownerReferences": [owner]}})
}

fn agent_on<'a>(world: &'a mut World, node: &str) -> &'a mut Pod {
    &mut world.pods.get_mut(node).unwrap()[0]
}

#[test]
fn a_taint_that_the_old_nodes_have_had_cleared_holds_the_roll_by_name() {
    for key in [CILIUM, "example.com/warming-up"] {
        let mut world = three_nodes(
            json!({"taints": [{"key": key, "effect": "NoSchedule"}], "rollout": {"onRegression": "Pause"}}),
        );
        for name in OLD {
            world.node(name).taints.clear();
        }
        world.roll_to_first_successor();
        world.run();
        assert_waiting(&world.report(), Reason::WaitingForNodes, &format!("node-4 has the taint {key}:NoSchedule"));
        world.wait(900);
        world.run();
        assert_stalled(&world.report(), Reason::NodesNotReady, &format!("{key}:NoSchedule; see why the agent"));
        world.assert_untouched();

        world.run_checking(|world| {
            for node in &mut world.facts.nodes {
                std::sync::Arc::make_mut(node).taints.retain(|it| it.key != key);
            }
        });
        world.assert_rolled();
    }
}

#[test]
fn a_taint_that_the_edit_adds_or_that_old_nodes_have_holds_nothing() {
    let taints = json!({"taints": [{"key": "team", "effect": "NoSchedule"}]});
    for (before, edit) in [(taints.clone(), json!({})), (json!({}), taints)] {
        let mut world = three_nodes(before);
        world.edit(edit);
        world.roll();
        world.run();
        world.assert_rolled();
    }
}

#[test]
fn a_new_node_that_someone_has_cordoned_or_tainted_is_no_successor() {
    for is_cordoned in [true, false] {
        let mut world = three_nodes(json!({}));
        world.roll_to_first_successor();
        world.node("node-4").is_cordoned = is_cordoned;
        world.node("node-4").taints.extend((!is_cordoned).then(|| taint("broken", "NoExecute")));
        world.run();
        let words = if is_cordoned { "node-4 is cordoned" } else { "node-4 has the taint broken" };
        assert_waiting(&world.report(), Reason::WaitingForNodes, words);
        world.assert_untouched();
    }
}

#[test]
fn a_daemon_set_must_run_on_a_successor_unless_it_fails_on_old_nodes_too() {
    for (old, works_there, holds) in [(&OLD[..], true, true), (&OLD, false, false), (&[], true, true)] {
        let mut world = three_nodes(json!({}));
        world.roll_to_first_successor();
        world.deploy("agent", &[old, &["node-4"]].concat(), daemon());
        for node in old {
            agent_on(&mut world, node).is_ready = works_there;
        }
        agent_on(&mut world, "node-4").is_ready = false;
        let decision = world.step();
        assert_eq!(decision.report.message.contains("node-4 has no Ready pod of DaemonSet apps/agent"), holds);
        assert_eq!(world.cordoned().is_empty(), holds, "{old:?} {works_there}");
    }
}

#[test]
fn a_daemon_sets_pod_that_does_not_fit_the_new_node_holds_the_roll() {
    let mut world = three_nodes(json!({}));
    world.roll_to_first_successor();
    world.deploy("agent", &OLD, daemon());
    let affinity = serde_json::from_value(
        json!([{"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["node-4"]}]}]),
    );
    let unscheduled =
        Pod { node: None, is_ready: false, affinity: affinity.unwrap(), ..agent_on(&mut world, "node-1").clone() };
    world.pods.insert(String::new(), vec![unscheduled]);
    assert_waiting(&world.step().report, Reason::WaitingForNodes, "no Ready pod of DaemonSet apps/agent");
}

#[test]
fn a_daemon_sets_pod_may_appear_a_moment_late_and_a_later_restart_calls_off_no_drain() {
    let mut world = three_nodes(json!({}));
    world.roll_to_first_successor();
    world.deploy("agent", &["node-4"], daemon());
    world.deploy("web", &OLD, json!({}));
    world.protect("web");
    world.step();
    for (seconds, cordoned) in [(9, 0), (10, 1)] {
        agent_on(&mut world, "node-4").is_ready = true;
        world.step();
        world.wait(seconds);
        agent_on(&mut world, "node-4").is_ready = false;
        world.step();
        assert_eq!(world.cordoned().len(), cordoned, "after {seconds}s");
    }
}

#[test]
fn a_command_that_the_edit_added_and_that_failed_stalls_the_roll_at_once() {
    for (failed, holds) in [(0, false), (1, true)] {
        let mut world = three_nodes(json!({"preBootstrapCommands": ["as before"]}));
        world.edit(json!({"preBootstrapCommands": ["as before", "exit 1"]}));
        world.run_to("resize");
        world.fill();
        world.node("node-4").labels.insert(failure_label(failed), "true".into());
        world.run();
        if holds {
            assert_stalled(&world.report(), Reason::BootstrapFailed, "spec.preBootstrapCommands[1] failed");
            world.assert_untouched();
        } else {
            world.assert_rolled();
        }
    }
}

#[test]
fn old_nodes_that_have_only_just_joined_do_not_excuse_a_start_up_taint() {
    let mut world = three_nodes(json!({"taints": [{"key": CILIUM, "effect": "NoSchedule"}]}));
    for name in OLD {
        world.node(name).registered = Some(world.facts.now);
    }
    world.roll_to_first_successor();
    world.run();
    assert_waiting(&world.report(), Reason::WaitingForNodes, &format!("node-4 has the taint {CILIUM}:NoSchedule"));
    world.assert_untouched();
}
