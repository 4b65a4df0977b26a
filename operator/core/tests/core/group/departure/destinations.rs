//! A pod is evicted only when it has somewhere to go.

use drover_core::workload::Prospect;
use drover_crds::Reason;
use serde_json::{Value, json};

use super::{OLD, three_nodes};
use crate::support::world::{World, other_node};
use crate::support::{assert_stalled, assert_waiting, merged};

const OF_EKS: &str = "eks.amazonaws.com/nodegroup";

/// `web` runs on the last old node, and needs a label that only old nodes have.
fn tied_to_old_nodes(spec: Value, pod: Value) -> World {
    let mut world = three_nodes(spec);
    for name in OLD {
        world.node(name).labels.insert(OF_EKS.into(), "old".into());
    }
    world.deploy("free", &["node-2"], json!({}));
    world.deploy("web", &["node-3"], merged(json!({"spec": {"nodeSelector": {OF_EKS: "old"}}}), pod));
    world.roll();
    world
}

#[test]
fn a_pod_with_nowhere_to_go_stalls_the_roll_before_any_eviction() {
    for rollout in [json!({}), json!({"maxSurge": 0, "maxUnavailable": 1}), json!({"maxUnavailable": 2})] {
        let mut world = tied_to_old_nodes(json!({"rollout": rollout}), json!({}));
        world.run_a_while();
        let words = format!("apps/web-0 (its nodeSelector needs the label {OF_EKS}=old)");
        assert_stalled(&world.report(), Reason::PodsCannotMove, &words);
        assert_eq!(world.apps.evicted, [""; 0]);
        world.assert_untouched();
    }
}

#[test]
fn the_roll_goes_on_by_itself_when_another_node_fits() {
    let mut world = tied_to_old_nodes(json!({}), json!({}));
    world.run_a_while();
    let mut node = other_node("elsewhere");
    std::sync::Arc::make_mut(&mut node).labels.insert(OF_EKS.into(), "old".into());
    world.apps.others.push(node);
    world.run_a_while();
    world.assert_rolled();
    assert_eq!(world.running("web"), ["elsewhere"]);
}

#[test]
fn a_successor_gets_a_moment_for_labels_that_agents_add() {
    let mut world = tied_to_old_nodes(json!({}), json!({}));
    world.run();
    assert_waiting(&world.report(), Reason::PodsCannotMove, "apps/web-0");
}

#[test]
fn jobs_and_pods_pinned_to_their_node_are_not_checked() {
    let job = json!([{"apiVersion": "batch/v1", "kind": "Job", "name": "a", "uid": "a", "controller": true}]);
    let pinned = json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": "node-3"}}});
    for pod in [json!({"metadata": {"ownerReferences": job}}), pinned] {
        let mut world = tied_to_old_nodes(json!({}), pod);
        world.run_a_while();
        world.assert_rolled();
    }
}

#[test]
fn allow_stranding_passes_that_check_alone_and_says_whom_it_stranded() {
    let mut world = tied_to_old_nodes(json!({"drain": {"allowStranding": true}}), json!({}));
    world.apps.slow.push("node-4");
    world.run_a_while();
    assert_waiting(&world.report(), Reason::Draining, "ReplicaSet apps/free");
    world.apps.slow.clear();
    world.run_a_while();
    world.assert_rolled();
    let finding = &world.status().progress.findings[0];
    assert!(finding.code == "pods-stranded" && finding.message.contains("apps/web-0"), "{finding:?}");
}

#[test]
fn where_an_autoscaler_may_add_a_node_one_pod_is_evicted_to_ask_for_it() {
    let mut world = tied_to_old_nodes(json!({}), json!({}));
    world.deploy("api", &["node-3"], json!({"spec": {"nodeSelector": {OF_EKS: "old"}}}));
    let mut node = (*other_node("added")).clone();
    node.labels.insert(OF_EKS.into(), "old".into());
    world.apps.prospects.push(Prospect::new(node.clone(), Vec::new()));
    world.apps.full.extend(OLD);
    world.run_a_while();
    assert_eq!(world.running("web").len() + world.running("api").len(), 1);

    world.apps.others.push(node.into());
    world.run_a_while();
    world.assert_rolled();
    assert_eq!([world.running("web"), world.running("api")], [["added"], ["added"]]);
}

#[test]
fn without_a_surge_pods_are_judged_by_the_spec_and_hold_only_the_next_batch() {
    let mut world = three_nodes(json!({"labels": {"team": "a"}, "rollout": {"maxSurge": 0, "maxUnavailable": 1}}));
    world.deploy("web", &OLD, json!({"spec": {"nodeSelector": {"team": "a"}}}));
    world.apps.full.extend(OLD);
    world.edit(json!({"instanceType": "m7g.large"}));
    world.run_checking(|world| assert!(world.running("web").len() >= 2 && world.node_names().len() <= 3));
    world.assert_rolled();
}

#[test]
fn with_older_rights_a_drain_waits_before_its_cordon_and_the_group_is_still_watched() {
    let mut world = three_nodes(json!({}));
    world.apps.has_old_rights = true;
    assert!(world.report().is_ready(), "a group at rest reads nothing");
    world.roll();
    world.run();
    assert_stalled(&world.report(), Reason::ClusterForbidden, "drover bootstrap");
    assert!(world.status().progress.is_true("Available"));
    world.assert_untouched();
    world.apps.has_old_rights = false;
    world.run();
    world.assert_rolled();
}

#[test]
fn a_group_at_rest_reads_no_pod() {
    let world = three_nodes(json!({"taints": [{"key": "a", "effect": "NoExecute"}]}));
    assert!(drover_core::group::decide(&world.facts).unwrap().report.is_ready());
}
