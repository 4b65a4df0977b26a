//! Labels and taints on live Nodes. Drover touches only what it set.

use std::sync::Arc;

use drover_core::group::{Node, NodeHealth};
use drover_crds::Reason;
use k8s_openapi::api::core::v1 as k8s;
use serde_json::{Value, json};

use crate::support::world::{World, ZONE};
use crate::support::{assert_waiting, at, group_id};

const DB: &str = "node-role.kubernetes.io/db";

fn tainted(taints: &[(&str, &str)]) -> Value {
    let taints = taints.iter().map(|(key, value)| json!({"key": key, "value": value, "effect": "NoSchedule"}));
    json!({"taints": taints.collect::<Value>()})
}

fn taints(world: &mut World, node: &str) -> Vec<String> {
    let taints = world.node(node).taints.iter();
    taints.map(|taint| format!("{}={}", taint.key, taint.value.as_deref().unwrap_or_default())).collect()
}

fn labels(world: &mut World, node: &str) -> Value {
    let labels = world.node(node).labels.clone().into_iter();
    labels.filter(|(key, _)| !group_id().labels().contains_key(key) && key != ZONE).collect()
}

#[test]
fn a_label_that_a_kubelet_may_not_set_is_put_on_before_the_group_is_ready() {
    let mut world = World::authorised(json!({"labels": {DB: ""}}));
    world.step();
    world.step();
    world.step();
    world.fill();
    world.step();
    world.step();
    world.node("node-1").labels.remove(DB);
    assert_waiting(&world.step().report, Reason::UpdatingNodes, "labels");
    assert_eq!(labels(&mut world, "node-1"), json!({DB: ""}));
    assert!(world.step().report.is_ready());
}

#[test]
fn labels_change_in_place_and_others_labels_stay() {
    let mut world = World::ready(json!({"labels": {"team": "a", "old": "x", DB: ""}}));
    world.node("node-1").labels.insert("theirs".into(), "x".into());
    world.edit(json!({"labels": {"team": "b", "old": null, "new": "x"}}));
    assert_eq!(world.run(), ["update revision", "tag"]);
    let expected = json!({"team": "b", "new": "x", DB: "", "theirs": "x"});
    assert_eq!(labels(&mut world, "node-1"), expected);

    world.node("node-1").labels.remove(DB);
    assert!(world.step().report.is_ready());
    assert_eq!(labels(&mut world, "node-1"), expected);
}

#[test]
fn taints_change_in_place_and_others_taints_stay() {
    let mut world = World::ready(tainted(&[("old", ""), ("team", "a")]));
    world.node("node-1").taints.push(k8s::Taint {
        key: "theirs".into(),
        effect: "NoExecute".into(),
        ..k8s::Taint::default()
    });
    world.edit(tainted(&[("new", ""), ("team", "b")]));
    world.run();
    assert_eq!(taints(&mut world, "node-1"), ["theirs=", "new=", "team=b"]);
}

#[test]
fn a_taint_that_an_agent_has_removed_is_not_given_back() {
    let mut world = World::ready(tainted(&[("agent-not-ready", "")]));
    world.scaling_group().max = 3;
    world.autoscale(3);
    for node in ["node-1", "node-3"] {
        world.node(node).taints.clear();
    }
    world.edit(json!({"maxSize": 3}));
    world.run();
    assert!(taints(&mut world, "node-1").is_empty());
    assert!(taints(&mut world, "node-3").is_empty(), "even if the agent was quicker than Drover");
}

#[test]
fn a_node_that_was_booting_during_an_edit_catches_up() {
    let mut world = World::ready(json!({"labels": {"old": "x"}, "taints": tainted(&[("old", "")])["taints"]}));
    let mut booting = world.facts.nodes.pop().unwrap();
    Arc::make_mut(&mut booting).annotations.clear();
    world.edit(json!({"labels": {"old": null, "new": "x"}, "taints": tainted(&[("new", "")])["taints"]}));
    world.run();
    world.facts.nodes.push(booting);
    world.run();
    assert_eq!(
        (labels(&mut world, "node-2"), taints(&mut world, "node-2")),
        (json!({"new": "x"}), vec!["new=".into()])
    );
}

#[test]
fn a_kubelet_that_gives_itself_the_groups_labels_gains_nothing() {
    let mut world = World::ready(json!({"labels": {DB: ""}}));
    let stranger = Node { name: "stranger".into(), labels: group_id().labels(), ..Node::default() };
    world.facts.nodes.push(Arc::new(stranger));
    assert!(world.decide().node_patches.is_empty());
}

#[test]
fn a_node_is_starting_until_it_has_been_ready_and_lost_afterwards() {
    for (ready, health) in [
        (None, NodeHealth::Starting),
        (Some(("False", 0)), NodeHealth::Starting),
        (Some(("True", 20)), NodeHealth::Ready),
        (Some(("False", 90)), NodeHealth::Lost),
        (Some(("Unknown", 0)), NodeHealth::Lost),
    ] {
        let condition = |(status, since)| json!({"type": "Ready", "status": status, "lastTransitionTime": at(since)});
        let manifest = json!({
            "metadata": {"creationTimestamp": at(0)},
            "spec": {"providerID": "aws:///eu-west-1a/i-1"},
            "status": {"conditions": ready.into_iter().map(condition).collect::<Value>()},
        });
        let node = Node::from(serde_json::from_value::<k8s::Node>(manifest).unwrap());
        assert_eq!((node.instance_id.as_str(), node.health), ("i-1", health), "{ready:?}");
    }
}
