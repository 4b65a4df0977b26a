//! The fields from eksctl that change in place, under the running nodes.

use drover_core::autoscaler::AUTOSCALER_TAGS;
use drover_core::group::Action;
use drover_crds::NodeType;
use serde_json::{Value, json};

use crate::support::merged;
use crate::support::world::World;

/// The properties of a resource in the next update, which is all that the edit takes.
fn updated_by(world: &mut World, edit: Value, resource: &str) -> Value {
    let nodes = world.facts.nodes.clone();
    world.edit(edit);
    let Some(Action::UpdateStack { template, .. }) = world.step().action else { panic!("no stack is updated") };
    assert!(world.run().is_empty() && world.decide().report.is_ready());
    assert_eq!(world.facts.nodes, nodes);
    serde_json::from_str::<Value>(&template).unwrap()["Resources"][resource]["Properties"].take()
}

#[test]
fn an_option_of_the_group_is_set_and_unset_without_new_nodes() {
    let metrics = json!([{"granularity": "1Minute"}]);
    for (type_, field, value, property, expected) in [
        ("SelfManaged", "targetGroupARNs", json!(["a"]), "TargetGroupARNs", json!(["a"])),
        ("SelfManaged", "classicLoadBalancerNames", json!(["a"]), "LoadBalancerNames", json!(["a"])),
        ("SelfManaged", "asgMetricsCollection", metrics, "MetricsCollection", json!([{"Granularity": "1Minute"}])),
        ("SelfManaged", "maxInstanceLifetime", json!(86_400), "MaxInstanceLifetime", json!(86_400)),
        ("Managed", "updateConfig", json!({"maxUnavailable": 2}), "UpdateConfig", json!({"MaxUnavailable": 2})),
        ("Managed", "nodeRepairConfig", json!({"enabled": true}), "NodeRepairConfig", json!({"Enabled": true})),
    ] {
        let mut world = World::ready(json!({"type": type_}));
        assert_eq!(updated_by(&mut world, json!({field: value}), "NodeGroup")[property], expected);
        assert_eq!(updated_by(&mut world, json!({field: null}), "NodeGroup").get(property), None);
    }
}

#[test]
fn the_policies_of_a_role_that_drover_made_are_set_and_unset_without_new_nodes() {
    let mut world = World::ready(json!({"iam": null}));
    let edit = json!({"iam": {"withAddonPolicies": {"autoScaler": true}}, "ssh": {"enableSsm": true}});
    let role = updated_by(&mut world, edit, "Role").to_string();
    assert!(role.contains("autoscaling:SetDesiredCapacity") && role.contains("AmazonSSMManagedInstanceCore"), "{role}");
    let role = updated_by(&mut world, json!({"iam": null, "ssh": null}), "Role");
    assert_eq!((role.get("Policies"), role["ManagedPolicyArns"].as_array().unwrap().len()), (None, 3));
}

#[test]
fn only_the_processes_that_the_spec_suspended_are_resumed_and_never_rebalancing() {
    let mut world = World::ready(json!({"asgSuspendProcesses": ["AZRebalance", "HealthCheck"]}));
    assert_eq!(json!(world.scaling_group().suspended), json!(["AZRebalance", "HealthCheck"]));
    world.scaling_group().suspended.insert("ScheduledActions".into());
    world.edit(json!({"asgSuspendProcesses": ["AlarmNotification"]}));
    world.run();
    assert_eq!(json!(world.scaling_group().suspended), json!(["AZRebalance", "AlarmNotification", "ScheduledActions"]));
}

#[test]
fn propagation_decides_which_tags_a_managed_groups_scaling_group_gets() {
    let mut world = World::ready(json!({"type": "Managed", "labels": {"team": "a"}, "tags": {"owner": "b"}}));
    let label = format!("{AUTOSCALER_TAGS}node-template/label/team");
    for (propagates, has_label, has_tag) in [(Some(false), false, false), (None, true, false), (Some(true), true, true)]
    {
        world.edit(json!({"propagateASGTags": propagates}));
        world.run();
        let tags = &world.scaling_group().tags;
        assert_eq!((tags.contains_key(&label), tags.contains_key("owner")), (has_label, has_tag), "{propagates:?}");
    }
}

#[test]
fn a_change_to_windows_gets_another_role_and_claims_it_for_windows() {
    let mut world = World::ready(json!({"iam": null}));
    let windows = &mut world.lookups.windows;
    (windows.has_ipam, windows.has_linux_nodes) = (true, true);
    windows.cluster_policies.push("arn:aws:iam::aws:policy/AmazonEKSVPCResourceController".into());
    let linux_role = world.status().role_arn.clone();
    world.edit(json!({"amiFamily": "WindowsServer2022CoreContainer"}));
    world.run();
    let claims = world.status().claims.clone().unwrap();
    assert_eq!(claims.iter().map(|claim| claim.node_type).collect::<Vec<_>>(), [Some(NodeType::Windows)]);
    assert!(world.decide().report.is_ready() && world.status().role_arn != linux_role);
}

#[test]
fn no_role_is_made_for_nodes_that_could_not_boot() {
    let commands = json!({"preBootstrapCommands": ["a".repeat(16_384)]});
    let mut world = World::new(merged(json!({"iam": {"instanceRoleARN": null}}), commands));
    assert!(world.run().is_empty() && world.decide().report.message.contains("spec.preBootstrapCommands"));
}
