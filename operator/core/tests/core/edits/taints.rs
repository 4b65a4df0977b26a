//! A node gets its taints even if its bootstrap does not pass them on.

use std::sync::Arc;

use drover_core::group::resolve::LaunchTemplate;
use drover_crds::keys;
use serde_json::{Value, json};

use crate::stack::region::{Region, WINDOWS};
use crate::support::merged;
use crate::support::world::World;

const START_UP: [&str; 4] = [
    "node.cilium.io/agent-not-ready",
    "ebs.csi.aws.com/agent-not-ready",
    "startup-taint.cluster-autoscaler.kubernetes.io/gpu",
    "example.com/NotReady",
];

/// It has the taint `dedicated`, and start-up taints.
fn group(patch: Value) -> World {
    let keys = START_UP.into_iter().chain(["dedicated"]);
    let taints: Value = keys.map(|key| json!({"key": key, "value": "a", "effect": "NoSchedule"})).collect();
    World::in_region(merged(json!({"minSize": 1, "maxSize": 3, "taints": taints}), patch))
}

fn overridden(family: &str, command: &str) -> World {
    group(json!({"amiFamily": family, "overrideBootstrapCommand": command})).run_until_ready()
}

fn node_config(flag: &str) -> String {
    format!("apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: {{kubelet: {{flags: ['{flag}']}}}}")
}

/// `node-2` joins with no taint: either it never had them, or agents have cleared them.
fn join_untainted(world: &mut World, has_labels: bool) {
    world.scaling_group().desired = 2;
    let mut node = world.launch().remove(0);
    node.taints.clear();
    node.labels.retain(|_, _| has_labels);
    world.facts.nodes.push(Arc::new(node));
}

fn taints_after_a_reconcile(world: &mut World, node: &str) -> Vec<String> {
    world.step();
    world.node(node).taints.iter().map(|taint| taint.key.clone()).collect()
}

#[track_caller]
fn assert_given_once(world: &mut World, node: &str, is_given: bool) {
    let spec = json!(world.facts.group.spec);
    assert_eq!(taints_after_a_reconcile(world, node), Vec::from_iter(is_given.then_some("dedicated")), "{spec}");
    world.node(node).taints.clear();
    assert_eq!(taints_after_a_reconcile(world, node), [""; 0], "{spec}");
}

/// Each override, and whether Drover must put the taint on.
fn overrides() -> Vec<(&'static str, String, bool)> {
    let ubuntu = |before: &str, flags: &str, is_given| {
        ("Ubuntu2404", format!("{before}\n/etc/eks/bootstrap.sh dev --kubelet-extra-args \"{flags}\""), is_given)
    };
    let windows = |before: &str, rest: &str, is_given| {
        (WINDOWS, format!("{before}\n& $EKSBootstrapScriptFile -EKSClusterName dev {rest}"), is_given)
    };
    vec![
        ubuntu("", "--node-labels=$NODE_LABELS", true),
        ubuntu("# Not $KUBELET_EXTRA_ARGS", "--v=2", true),
        ubuntu("KUBELET_EXTRA_ARGS=--v=2", "$KUBELET_EXTRA_ARGS", true),
        ubuntu("", "$KUBELET_EXTRA_ARGS --register-with-taints=other=b:NoSchedule", true),
        ubuntu("", "${KUBELET_EXTRA_ARGS} --v=2", false),
        ubuntu("KUBELET_EXTRA_ARGS=\"$KUBELET_EXTRA_ARGS --v=2\"", "$KUBELET_EXTRA_ARGS", false),
        ubuntu("", "--register-with-taints=${NODE_TAINTS}", false),
        ubuntu("", "--register-with-taints=dedicated=a:NoSchedule", false),
        windows("", "", true),
        windows("$KubeletExtraArgs = '--v=2'", "-KubeletExtraArgs $KubeletExtraArgs", true),
        windows("$KubeletExtraArgs += ' --v=2'", "-KubeletExtraArgs $KubeletExtraArgs", false),
        ("AmazonLinux2023", node_config("--register-with-taints=other=b:NoSchedule"), true),
        ("AmazonLinux2023", node_config("--v=2"), false),
    ]
}

#[test]
fn what_an_override_drops_is_put_on_a_new_node_once_but_never_a_start_up_taint() {
    for (family, command, is_given) in overrides() {
        let mut world = overridden(family, &command);
        join_untainted(&mut world, true);
        assert_given_once(&mut world, "node-2", is_given);
    }
}

#[test]
fn so_it_is_on_a_node_that_the_first_release_noted_as_having_its_taints() {
    for (family, command, is_given) in overrides() {
        let mut world = overridden(family, &command);
        world.store_records_as_version_1();
        world.node("node-1").annotations.retain(|key, _| key == keys::OWNED_KEYS);
        world.node("node-1").taints.clear();
        assert_given_once(&mut world, "node-1", is_given);
    }
}

#[test]
fn while_an_edit_of_the_override_waits_only_new_nodes_get_the_benefit_of_the_doubt() {
    let mut world = overridden("Ubuntu2404", "/etc/eks/bootstrap.sh dev --kubelet-extra-args \"$KUBELET_EXTRA_ARGS\"");
    world.annotate(keys::ROLLOUT_PAUSED, Some("true"));
    world.edit(json!({"overrideBootstrapCommand": "/etc/eks/bootstrap.sh dev"}));
    world.node("node-1").taints.clear();
    assert_given_once(&mut world, "node-1", false);
    join_untainted(&mut world, true);
    assert_given_once(&mut world, "node-2", true);
}

#[test]
fn a_custom_image_has_dropped_the_taints_if_it_has_dropped_the_labels() {
    for has_labels in [true, false] {
        let mut world = group(json!({"ami": "ami-1"})).run_until_ready();
        join_untainted(&mut world, has_labels);
        assert_given_once(&mut world, "node-2", !has_labels);
    }
}

#[test]
fn a_launch_template_with_an_image_boots_without_ekss_help() {
    for image_id in [Some("ami-1".to_owned()), None] {
        let mut world = group(json!({"type": "Managed", "launchTemplate": {"id": "lt-1"}}));
        world.lookups.custom_image = Region::new(json!({"ami": "ami-1"})).lookups.custom_image;
        world.lookups.launch_template =
            Some(LaunchTemplate { version: "1".into(), image_id: image_id.clone(), ..LaunchTemplate::default() });
        let mut world = world.run_until_ready();
        join_untainted(&mut world, true);
        assert_given_once(&mut world, "node-2", image_id.is_some());
    }
}
