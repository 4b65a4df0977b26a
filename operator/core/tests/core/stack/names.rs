//! Users' accounts hold these names. If one of the pinned values changes, an upgrade loses or replaces their nodes.

use drover_core::stack::{GroupId, Kind, Shape, Stack, Status};
use serde_json::{Value, json};

use crate::support::{group_id, iam, spec};

fn name(patch: Value) -> String {
    group_id().revision_name(&Shape::of(&spec(patch)))
}

#[test]
fn stack_names_never_change() {
    let customised = json!({
        "type": "Managed",
        "instanceType": "m7g.large",
        "iam": {"instanceRoleARN": iam("role/nodes"), "instanceProfileARN": iam("instance-profile/nodes")},
        "subnets": ["subnet-b", "subnet-a"],
        "privateNetworking": true,
        "volumeSize": 100,
    });
    assert_eq!(name(json!({})), "drover-dev-platform-workers-v1-96222b960d");
    assert_eq!(name(customised), "drover-dev-platform-workers-v1-c6c42852ec");
    assert_eq!(group_id().role_stack_name(&spec(json!({}))), "drover-dev-platform-workers-role-a06daccf2e");
    assert_eq!(
        group_id().role_stack_name(&spec(json!({"type": "Managed"}))),
        "drover-dev-platform-workers-role-4854be1313"
    );
}

#[test]
fn the_names_of_pinned_and_restarted_revisions_never_change() {
    let shape = |patch| Shape::of(&spec(patch));
    for (shape, hash) in [
        (shape(json!({"version": "1.34"})), "13a40dd800"),
        (shape(json!({"releaseVersion": "1.34.1-20260101"})), "a32b85ebc7"),
        (shape(json!({"version": "1.34", "releaseVersion": "1.34.1-20260101"})), "ceda103c2a"),
        (shape(json!({"releaseVersion": "Latest"})).with_release("1.34.2-20260201"), "a6cf039c7b"),
        (shape(json!({})).with_restart(Some("2026-01-01T00:00:00Z")), "70c48d9297"),
        (shape(json!({})).with_restart(None), "96222b960d"),
    ] {
        assert_eq!(group_id().revision_name(&shape), format!("drover-dev-platform-workers-v1-{hash}"), "{shape:?}");
    }
}

#[test]
fn neither_writing_out_a_default_nor_what_changes_in_place_renames_a_stack() {
    for patch in [
        json!({"instanceType": "m5.large", "volumeSize": 80, "amiFamily": "AmazonLinux2023", "iam": {}, "subnets": []}),
        json!({"ami": "auto-ssm", "volumeType": "gp3", "volumeEncrypted": true, "maxPodsPerNode": 0, "bottlerocket": {}}),
        json!({"ssh": {"allow": false, "publicKeyName": "ops", "enableSsm": true}, "securityGroups": {"withLocal": false}}),
        json!({"iam": {"attachPolicyARNs": ["a"], "instanceRolePermissionsBoundary": "b", "withAddonPolicies": {"ebs": true}}}),
        json!({"targetGroupARNs": ["a"], "asgSuspendProcesses": ["b"], "maxInstanceLifetime": 86_400, "propagateASGTags": true}),
        json!({"minSize": 1, "maxSize": 9, "desiredCapacity": 3}),
        json!({"labels": {"a": "b"}, "taints": [{"key": "a", "effect": "NoSchedule"}]}),
        json!({"drain": {"timeout": "1m"}, "rollout": {"joinTimeout": "1m", "maxSurge": 2}, "deletionPolicy": "Orphan", "suspend": true}),
    ] {
        assert_eq!(name(patch), name(json!({})));
    }
    assert_eq!(name(json!({"subnets": ["b", "a", "b"]})), name(json!({"subnets": ["a", "b"]})));
}

#[test]
fn groups_whose_names_read_alike_get_different_names_that_eks_accepts() {
    let long = "n".repeat(62);
    let names = [("a-b", "c"), ("a", "b-c"), ("a", "b.c"), (&long, "1"), (&long, "2")].map(|(namespace, name)| {
        GroupId { cluster: "my_cluster".into(), namespace: namespace.into(), name: name.into() }
            .revision_name(&Shape::default())
    });
    for (index, name) in names.iter().enumerate() {
        assert!(name.len() <= 63 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'), "{name}");
        assert!(!names[..index].contains(name), "{name}");
    }
}

#[test]
fn a_stack_belongs_to_a_group_only_by_all_four_tags() {
    let tags = json!({
        "eks.drover.dev/cluster": "dev",
        "eks.drover.dev/namespace": "platform",
        "eks.drover.dev/nodegroup": "workers",
        "eks.drover.dev/stack": "revision",
    });
    let stack = Stack {
        id: "id".into(),
        name: name(json!({})),
        status: Status("CREATE_COMPLETE".into()),
        created: jiff::Timestamp::UNIX_EPOCH,
        updated: None,
        tags: group_id().tags(Kind::Revision),
        outputs: [].into(),
    };
    assert_eq!(json!(stack.tags), tags);
    assert_eq!(stack.owner(), Some((group_id(), Kind::Revision)));
    for key in stack.tags.keys() {
        let mut untagged = stack.clone();
        untagged.tags.remove(key);
        assert_eq!(untagged.owner(), None, "without {key}");
    }
}
