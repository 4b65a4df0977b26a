//! Taking a stack over without touching a node.

use drover_core::adopt::{StackObservation, check_stack};
use drover_core::report::State;
use drover_core::stack::{GroupId, Kind, Stack, Status};
use drover_crds::{Reason, keys};
use serde_json::{Value, json};

use crate::support::eksctl::{GROUP_LABEL, ROLE, STACK, launching, managed, self_managed, strings};
use crate::support::world::{Did, World};
use crate::support::{assert_report, assert_stalled, assert_waiting, group_id, iam};

const OLD_NODES: [&str; 3] = ["node-old-1", "node-old-2", "node-old-3"];

#[test]
fn an_imported_group_of_either_type_is_adopted_by_one_update_with_its_nodes_and_its_live_size() {
    for (candidate, actions) in [
        (self_managed(json!({})), &["adopt revision", "suspend AZRebalance", "tag"][..]),
        (managed(json!({})), &["adopt revision", "tag"]),
    ] {
        let mut world = World::adopting(candidate, json!({}));
        assert_eq!(world.run(), actions);
        assert!(world.decide().report.is_ready());
        assert_eq!((world.sizes(), world.node_names()), ([1, 3, 5], OLD_NODES.into()));
        assert_eq!(world.node("node-old-1").group(), Some(("platform", "workers")));
        assert_eq!(world.status().adopted_stack.as_deref(), Some(STACK));
        assert_eq!(world.status().revisions[0].release_version, "1.34.1-20251201");
    }
}

#[test]
fn the_role_is_claimed_first_and_eksctls_copy_only_once_the_stack_is_taken() {
    let mut world = World::adopting(self_managed(json!({})), json!({}));
    assert_waiting(&world.step().report, Reason::WaitingForAccess, "");
    assert_eq!(json!(world.status().claims), json!([{"roleARN": iam(ROLE), "type": "SelfManaged"}]));
    world.run();
    assert_eq!(
        json!(world.status().claims),
        json!([{"roleARN": iam(ROLE), "type": "SelfManaged", "adoptedStack": STACK}])
    );
}

#[test]
fn the_update_disarms_the_rolling_policy_and_the_stale_size_and_changes_no_other_resource() {
    let (template, tags) = World::adopting(self_managed(json!({})), json!({})).next_retagging();
    let group = &template["Resources"]["NodeGroup"];
    assert_eq!((&group["UpdatePolicy"], &group["Properties"]["DesiredCapacity"]), (&Value::Null, &Value::Null));
    assert_eq!((&group["Properties"]["MinSize"], &group["Properties"]["MaxSize"]), (&json!("1"), &json!("5")));
    let mut undone = template.clone();
    undone["Resources"]["NodeGroup"] = json!({"Type": group["Type"], "UpdatePolicy": {"AutoScalingRollingUpdate": {}}, "Properties": {
        "DesiredCapacity": "2",
        "MinSize": "2",
        "MaxSize": "2",
        "LaunchTemplate": group["Properties"]["LaunchTemplate"],
        "VPCZoneIdentifier": group["Properties"]["VPCZoneIdentifier"],
    }});
    assert_eq!(crate::support::eksctl::candidate(&undone).template, self_managed(json!({})).template);

    let mut expected = self_managed(json!({})).stack.tags;
    expected.extend(group_id().tags(Kind::Revision));
    expected.insert(keys::ROLE.into(), iam(ROLE));
    assert_eq!(tags, expected);
}

#[test]
fn a_managed_group_keeps_its_name_and_every_label_that_eks_has() {
    let reserved = "node.kubernetes.io/lifecycle";
    let mut candidate = managed(json!({"ManagedNodeGroup": {"Properties": {"Labels": {reserved: "normal"}}}}));
    candidate.live.labels.insert(reserved.into(), "normal".into());
    let mut world = World::adopting(candidate, json!({}));
    let (template, _) = world.next_retagging();
    let group = &template["Resources"]["ManagedNodeGroup"]["Properties"];
    assert_eq!(
        (&group["NodegroupName"], &group["ScalingConfig"]),
        (&json!("old"), &json!({"MinSize": 1, "MaxSize": 5}))
    );
    assert_eq!(
        group["Labels"],
        json!({GROUP_LABEL: "old", "team": "a", reserved: "normal", keys::NAMESPACE: "platform", keys::NODE_GROUP: "workers"})
    );

    world.edit(json!({"desiredCapacity": 4}));
    let action = world.step().action;
    assert!(format!("{action:?}").contains(r#"ManagedGroup("old")"#), "{action:?}");
}

#[test]
fn a_files_stale_size_is_not_applied_until_it_is_edited() {
    let mut world = World::adopted(self_managed(json!({})), json!({"desiredCapacity": 2}));
    assert_eq!(world.sizes(), [1, 3, 5]);
    world.edit(json!({"desiredCapacity": 4}));
    world.run();
    assert_eq!(world.sizes(), [1, 4, 5]);
}

#[test]
fn a_spec_that_would_replace_or_strip_the_nodes_stalls_and_names_the_fields() {
    for (patch, words) in [
        (json!({"instanceType": "m6i.xlarge", "volumeSize": 100}), "in spec.instanceType, spec.volumeSize;"),
        (json!({"type": "Managed"}), "in spec.type;"),
        (json!({"volumeEncrypted": null}), "in spec.volumeEncrypted;"),
        (json!({"version": "1.33"}), "in spec.version;"),
        (json!({"releaseVersion": "1.34.1-20260101"}), "in spec.releaseVersion;"),
        (json!({"ami": "ami-0other"}), "in spec.ami;"),
        (json!({"subnets": ["subnet-private-a"]}), "in spec.subnets;"),
        (json!({"subnets": null, "privateNetworking": true}), "spec.privateNetworking"),
        (json!({"iam": {"instanceRoleARN": iam("role/other")}}), "in spec.iam.instanceRoleARN;"),
        (json!({"iam": {"instanceRoleARN": null, "instanceRoleName": "a"}}), "spec.iam.instanceRoleName"),
        (json!({"securityGroups": {"attachIDs": ["sg-0other"]}}), "in spec.securityGroups;"),
        (json!({"preBootstrapCommands": ["true"]}), "in spec.preBootstrapCommands;"),
        (json!({"labels": {"team": null}}), "in spec.labels (it lacks team);"),
        (json!({"taints": null}), "in spec.taints (it lacks dedicated);"),
        (json!({"maxSize": 2}), "in spec.maxSize (the group has 3 nodes);"),
    ] {
        let mut world = World::adopting(self_managed(json!({})), patch);
        assert_eq!(world.run(), [""; 0]);
        assert_stalled(&world.decide().report, Reason::AdoptionMismatch, words);
        assert_eq!(world.status().claims, Some(Vec::new()));
    }
}

#[test]
fn following_the_latest_release_stalls_only_if_the_nodes_are_behind() {
    for (available, reason) in
        [("1.34.1-20251201", Reason::WaitingForAccess), ("1.34.1-20260101", Reason::AdoptionMismatch)]
    {
        let mut candidate = self_managed(json!({}));
        candidate.available_release = Some(available.into());
        assert_eq!(World::adopting(candidate, json!({"releaseVersion": "Latest"})).decide().report.reason, reason);
    }
}

#[test]
fn a_converted_spec_may_leave_out_what_eksctl_looked_up_or_made() {
    for patch in [
        json!({"iam": null, "version": null, "securityGroups": null, "subnets": null, "privateNetworking": false}),
        json!({"subnets": null, "availabilityZones": ["eu-west-1a"], "clusterDNS": "10.100.0.10"}),
        json!({"subnets": ["public"], "instanceType": null, "instanceTypes": ["m6i.large"], "ami": "ami-0old"}),
    ] {
        assert_eq!(World::adopted(self_managed(json!({})), patch).node_names(), OLD_NODES);
    }
}

#[test]
fn what_the_user_gave_eksctl_may_not_be_left_out() {
    let attached = launching(&json!({"NetworkInterfaces": [{"Groups": [{"Ref": "SG"}, "sg-0db"]}]}));
    let lodger = self_managed(json!({"NodeInstanceRole": null}));
    let mut balanced = self_managed(json!({}));
    balanced.live.target_groups = vec!["web".into()];
    for (candidate, field) in [(attached, "securityGroups"), (lodger, "iam"), (balanced, "targetGroupARNs")] {
        let report = World::adopting(candidate, json!({field: null})).decide().report;
        assert_stalled(&report, Reason::AdoptionMismatch, &format!("spec.{field}"));
    }
}

#[test]
fn labels_and_taints_change_in_place_and_reach_nodes_that_boot_from_eksctls_user_data() {
    let mut world = World::adopted(self_managed(json!({})), json!({}));
    world.edit(json!({"labels": {"team": null, "tier": "b"}, "taints": null}));
    assert_eq!(world.run(), ["update revision", "tag"]);

    world.scaling_group().desired = 4;
    let mut newcomer = world.launch().remove(0);
    assert_eq!(world.decide().recheck_at.map(|time| time.duration_since(world.facts.now).as_secs()), Some(2));
    newcomer.labels = strings([(GROUP_LABEL, "old"), ("team", "a")]);
    newcomer.taints =
        serde_json::from_value(json!([{"key": "dedicated", "value": "batch", "effect": "NoSchedule"}])).unwrap();
    world.facts.nodes.push(newcomer.into());
    world.run();
    let mut labels = group_id().labels();
    labels.extend(strings([(GROUP_LABEL, "old"), ("tier", "b")]));
    assert!(world.facts.nodes.iter().all(|node| node.labels == labels && node.taints.is_empty()));
}

#[test]
fn a_failed_adoption_is_sent_again_with_the_live_bounds_and_never_rolled_back() {
    let mut world = World::adopting(self_managed(json!({})), json!({}));
    world.next_retagging();
    world.stack_is("UPDATE_FAILED");
    let report = world.step().report;
    assert_stalled(&report, Reason::UpdateFailed, "no capacity");
    assert!(!report.message.contains("rollback"));

    world.scaling_group().max = 9;
    world.wait(31);
    assert_eq!(world.next_retagging().0["Resources"]["NodeGroup"]["Properties"]["MaxSize"], "9");
}

#[test]
fn a_lost_request_is_repeated_and_a_lost_status_changes_nothing() {
    let mut world = World::adopting(self_managed(json!({})), json!({}));
    world.step();
    world.access_pass();
    assert_eq!([world.step_in_vain().did(), world.step().did()], ["adopt revision"; 2]);
    world.run();

    world.group().status = None;
    assert_eq!(world.run(), [""; 0]);
    assert!(world.decide().report.is_ready());
    assert_eq!(world.status().adopted_stack.as_deref(), Some(STACK));
}

#[test]
fn a_stack_that_is_not_this_groups_to_take_is_refused_by_name() {
    let eksctls = self_managed(json!({})).stack;
    let tagged = |tags| Stack { tags, ..eksctls.clone() };
    let in_status = |status: &str| Stack { status: Status(status.into()), ..eksctls.clone() };
    let mut held = eksctls.tags.clone();
    held.extend(GroupId { name: "rival".into(), ..group_id() }.tags(Kind::Revision));
    for (stack, state, words) in [
        (tagged(strings([("alpha.eksctl.io/cluster-name", "prod")])), State::Stalled, "belongs to cluster prod"),
        (
            tagged(strings([("alpha.eksctl.io/cluster-name", "dev")])),
            State::Stalled,
            "lacks the tags of an eksctl node",
        ),
        (tagged(strings([])), State::Stalled, "lacks the tags of an eksctl node"),
        (tagged(held), State::Stalled, "NodeGroup platform/rival holds it"),
        (in_status("ROLLBACK_COMPLETE"), State::Stalled, "it is ROLLBACK_COMPLETE"),
        (in_status("UPDATE_IN_PROGRESS"), State::Reconciling, "which is UPDATE_IN_PROGRESS"),
    ] {
        let mut world = World::adopting(self_managed(json!({})), json!({}));
        world.candidate = StackObservation::Unfit(check_stack(&stack, "dev").unwrap_err());
        assert_eq!(world.run(), [""; 0]);
        let decision = world.decide();
        let reason = if state == State::Stalled { Reason::AdoptionRefused } else { Reason::UpdatingStack };
        assert_report(&decision.report, state, reason, words);
        assert!(decision.report.message.contains(STACK) && decision.recheck_at.is_some());
    }
    assert_eq!(check_stack(&eksctls, "dev"), Ok(()));
}

#[test]
fn a_misspelt_stack_makes_no_nodes_and_a_group_with_nodes_adopts_nothing() {
    let adopt = json!({"adopt": {"stackName": STACK}});
    let mut world = World::new(adopt.clone());
    assert_eq!(world.run(), [""; 0]);
    assert_stalled(&world.decide().report, Reason::AdoptionRefused, "has no such stack");

    let mut world = World::ready(json!({}));
    world.edit(adopt);
    assert_stalled(&world.step().report, Reason::AdoptionRefused, "has nodes already");
    assert_eq!(world.status().claims.as_ref().map(Vec::len), Some(1));
}

#[test]
fn deleting_a_group_that_never_adopted_leaves_the_stack_alone() {
    let mut world = World::adopting(self_managed(json!({})), json!({"volumeSize": 100}));
    world.run();
    world.delete();
    assert_eq!(world.run(), ["remove the finalizer"]);
}

#[test]
fn a_tag_that_was_added_outside_the_stack_is_neither_taken_off_nor_lost_in_a_roll() {
    const TAG: &str = "aws-node-termination-handler/managed";
    let mut candidate = self_managed(json!({}));
    candidate.scaling_group.tags.insert(TAG.into(), "true".into());
    let mut without = World::adopting(candidate.clone(), json!({"tags": {TAG: null}}));
    assert_eq!(without.run(), [""; 0]);
    assert_stalled(&without.decide().report, Reason::AdoptionMismatch, &format!("spec.tags (it lacks {TAG})"));

    let mut world = World::adopted(candidate, json!({}));
    assert_eq!(world.scaling_group().tags[TAG], "true");
    world.edit(json!({"volumeSize": 100}));
    world.run();
    assert!(!world.facts.revisions[0].is_adopted() && world.scaling_group().tags[TAG] == "true");
}
