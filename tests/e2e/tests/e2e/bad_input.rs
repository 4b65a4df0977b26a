//! Mistakes are refused at apply where the spec alone shows them, and otherwise before any stack exists.

use drover_e2e::{NODE_PROFILE, NODE_ROLE, World, merged, role};
use drover_sandbox::Options;
use serde_json::{Value, json};

/// Field report: ARN never matches.
#[tokio::test]
async fn the_api_server_refuses_what_the_spec_alone_shows_to_be_wrong() {
    let world = World::installed(Options::default()).await;
    let refuses = async |resource: drover_e2e::Resource, good: &Value, cases: Vec<(Value, &str, &str)>| {
        for (changes, field, cause) in cases {
            let message =
                resource.try_apply(&merged(good.clone(), changes.clone())).await.expect_err(&changes.to_string());
            assert!(message.contains(field) && message.contains(cause), "{changes}: {message}");
        }
        resource.try_apply(good).await.unwrap();
        assert_eq!(resource.status().await["observedGeneration"], -1);
    };

    let iam = |arn: &str| json!({"iam": {"instanceRoleARN": arn}});
    let label = |key: &str, value: &str| json!({"labels": {key: value}});
    let taint = |key: &str, value: &str, effect: &str| json!({"key": key, "value": value, "effect": effect});
    let group = json!({"cluster": "dev", "type": "SelfManaged", "labels": {"node-role.kubernetes.io/db": ""}});
    let cases = vec![
        (json!({"type": null}), "spec.type", "Required"),
        (json!({"instancetype": "m5.large"}), "instancetype", "not declared"),
        (json!({"minSize": 3, "maxSize": 2}), "spec.minSize", "minSize is above maxSize"),
        (json!({"desiredCapacity": 3, "maxSize": 2}), "spec.desiredCapacity", "above maxSize"),
        (json!({"minSize": -1}), "spec.minSize", "greater than or equal to 0"),
        (json!({"type": "Managed", "maxSize": 0}), "spec.maxSize", "at least 1"),
        (json!({"instanceType": "m5.large,m5.xlarge"}), "spec.instanceType", "one EC2 instance type"),
        (json!({"instanceType": "{{resolve:ssm:x}}"}), "spec.instanceType", "one EC2 instance type"),
        (json!({"instanceSelector": {"memory": 8_589_934_592_i64}}), "spec.instanceSelector.memory", "number is GiB"),
        (json!({"preBootstrapCommands": vec!["a".repeat(16_000); 9]}), "spec.preBootstrapCommands", "131072"),
        (json!({"amiFamily": "CentOS"}), "spec.amiFamily", "AmazonLinux2023"),
        (json!({"subnets": ["${subnet}"]}), "spec.subnets[0]", "subnet id"),
        (json!({"version": 1.30}), "spec.version", "expected string"),
        (json!({"version": "v1.34"}), "spec.version", "minor version"),
        (json!({"releaseVersion": "latest"}), "spec.releaseVersion", "must be Latest"),
        (json!({"version": "1.33", "releaseVersion": "1.34.1-20260101"}), "spec.releaseVersion", "make them agree"),
        (json!({"rollout": {"maxSurge": 0}}), "spec.rollout", "set maxUnavailable"),
        (json!({"rollout": {"maxSurge": "0%", "maxUnavailable": 0}}), "spec.rollout", "set maxUnavailable"),
        (json!({"rollout": {"maxSurge": "2"}}), "spec.rollout.maxSurge", "such as 25%"),
        (json!({"rollout": {"maxUnavailable": -1}}), "spec.rollout.maxUnavailable", "such as 25%"),
        (json!({"drain": {"timeout": "10"}}), "spec.drain.timeout", "such as 90s"),
        (iam("arn:aws:iam:eu-west-1:111122223333:role/nodes"), "spec.iam.instanceRoleARN", "has a region"),
        (iam("arn:aws:sts::111122223333:assumed-role/nodes/i-1"), "spec.iam.instanceRoleARN", "STS session"),
        (iam(NODE_PROFILE), "spec.iam.instanceRoleARN", "is an instance profile"),
        (iam("arn:aws:iam::${ACCOUNT}:role/nodes"), "spec.iam.instanceRoleARN", "placeholder"),
        (iam("arn:aws:iam::111122223333:role/{{resolve:ssm:x}}"), "spec.iam.instanceRoleARN", "placeholder"),
        (iam(&format!("{NODE_ROLE}\n")), "spec.iam.instanceRoleARN", "must look like"),
        (json!({"iam": {"instanceProfileARN": NODE_ROLE}}), "spec.iam.instanceProfileARN", "instance-profile/NAME"),
        (label("team", "a --max-pods=1"), "spec.labels", "letters, digits"),
        (label("team", "a\n"), "spec.labels", "letters, digits"),
        (label("team", "{{resolve:ssm:x}}"), "spec.labels", "letters, digits"),
        (label("a --v=9", "b"), "spec.labels", "each key"),
        (label("a/b/c", "d"), "spec.labels", "each key"),
        (label("eks.drover.dev/nodegroup", "other"), "spec.labels", "set for you"),
        (json!({"taints": [taint("a b", "", "NoSchedule")]}), "spec.taints[0].key", "must be a name"),
        (json!({"taints": [taint("a", "b:NoExecute,c", "NoSchedule")]}), "spec.taints[0].value", "letters, digits"),
        (json!({"taints": [taint("a", "", "NO_SCHEDULE")]}), "spec.taints[0].effect", "NoSchedule"),
        (json!({"taints": [taint("a", "1", "NoSchedule"), taint("a", "2", "NoSchedule")]}), "spec.taints", "same key"),
        (
            json!({"type": "Managed", "taints": [taint(&format!("{}/a", "b".repeat(63)), "", "NoSchedule")]}),
            "spec.taints",
            "63",
        ),
    ];
    refuses(world.group("workers"), &group, cases).await;
    assert!(world.group(&"a".repeat(64)).try_apply(&group).await.unwrap_err().contains("metadata.name"));
    assert!(
        world
            .group("workers")
            .try_apply(&merged(group, json!({"cluster": "b"})))
            .await
            .unwrap_err()
            .contains("cannot change")
    );

    let cases = vec![
        (json!({"arn": "arn:aws:iam:us-east-1:111122223333:user/a"}), "spec.arn", "has a region"),
        (json!({"arn": "arn:aws:sts::111122223333:assumed-role/a/b"}), "spec.arn", "STS session"),
        (json!({"arn": NODE_PROFILE}), "spec.arn", "is an instance profile"),
        (json!({"arn": "<put the role ARN here>"}), "spec.arn", "placeholder"),
        (json!({"arn": null}), "spec", "either arn or account"),
        (json!({"arn": null, "account": "1111"}), "spec.account", "12 digits"),
        (json!({"arn": null, "account": "111122223333"}), "spec.account", "remove username"),
        (json!({"nodeType": "Linux"}), "spec.nodeType", "remove those"),
        (json!({"username": null}), "spec.arn", "grants nothing"),
        (json!({"username": "dev:{{sessionName}}"}), "spec.username", "unknown template"),
        (json!({"username": "a\n  groups: [system:masters]"}), "spec.username", "control characters"),
        (json!({"permissionSet": "Admin"}), "spec", "or permissionSet in their place"),
        (json!({"arn": null, "permissionSet": "AWSReservedSSO_Admin_0123"}), "spec.permissionSet", "not its role"),
        (json!({"arn": null, "permissionSet": "Admin", "username": null}), "spec.permissionSet", "grants nothing"),
        (json!({"expiresAt": "2027-01-05T18:00:00"}), "spec.expiresAt", "with its offset"),
        (json!({"expiresAt": "2027-13-05T18:00:00Z"}), "spec.expiresAt", "such as"),
        (json!({"expiresAt": "2027-02-29T18:00:00Z"}), "spec.expiresAt", "its month does not have"),
        (
            json!({"username": null, "nodeType": "Linux", "expiresAt": "2027-01-05T18:00:00Z"}),
            "spec.nodeType",
            "must not expire",
        ),
        (json!({"groups": [""]}), "spec.groups[0]", "must not be empty"),
    ];
    refuses(
        world.mapping("team"),
        &json!({"cluster": "dev", "arn": role("team"), "username": "a:{{SessionName}}"}),
        cases,
    )
    .await;

    let cluster = json!({"region": "eu-west-1", "allowedNamespaces": ["platform"]});
    let cases = vec![
        (json!({"allowedNamespaces": null}), "spec.allowedNamespaces", "Required"),
        (json!({"allowedNamespaces": ["*"]}), "spec.allowedNamespaces[0]", "no wildcards"),
        (
            json!({"maintenanceWindows": [{"start": "10pm", "duration": "1h"}]}),
            "spec.maintenanceWindows[0].start",
            "22:00",
        ),
        (json!({"tenants": [{"namespace": "platform"}]}), "spec.tenants", "in allowedNamespaces too"),
        (json!({"tenants": [{"namespace": "system"}]}), "spec.tenants[0].namespace", "prefix of its usernames"),
        (json!({"tenants": [{"namespace": "a", "groups": ["*:a"]}]}), "spec.tenants[0].groups[0]", "as in shop:*"),
        (
            json!({"tenants": [{"namespace": "a", "nodeRoles": [role("*")]}]}),
            "spec.tenants[0].nodeRoles[0]",
            "no wildcards",
        ),
        (
            json!({"freezes": [{"from": "2027-11-25", "until": "2027-11-26T00:00:00Z"}]}),
            "spec.freezes[0].from",
            "with its offset",
        ),
        (
            json!({"freezes": [{"from": "2027-11-25T00:00:00Z", "until": "2027-11-24T00:00:00Z"}]}),
            "spec.freezes[0].until",
            "later than from",
        ),
        (json!({"releases": {"soak": "1h"}}), "spec.releases.soak", "name them in follow"),
        (json!({"releases": {"blocked": ["latest"]}}), "spec.releases.blocked[0]", "must be a release"),
        (json!({"maxConcurrentRollouts": 0}), "spec.maxConcurrentRollouts", "greater than or equal to 1"),
        (json!({"region": "eu-west-1a"}), "spec.region", "AWS region"),
        (json!({"name": "arn:aws:eks:eu-west-1:111122223333:cluster/dev"}), "spec.name", "not its ARN"),
    ];
    refuses(world.workload_cluster("dev"), &cluster, cases).await;
    let dev = world.workload_cluster("dev");
    assert!(
        dev.try_apply(&merged(cluster.clone(), json!({"name": "other"})))
            .await
            .unwrap_err()
            .contains("spec.name cannot change")
    );
    assert!(
        dev.try_apply(&merged(cluster.clone(), json!({"region": "us-east-1"})))
            .await
            .unwrap_err()
            .contains("cannot change")
    );
    dev.try_apply(&merged(cluster, json!({"name": "dev"}))).await.unwrap();
    world.finish().await;
}

#[tokio::test]
async fn what_aws_does_not_have_is_reported_before_any_stack_and_holds_up_no_other() {
    let world = World::start().await;
    let subnets = world.dev().subnets();
    let iam = |role: &str, profile: Option<&str>| {
        let iam = merged(json!({"instanceRoleARN": role}), json!({"instanceProfileARN": profile}));
        json!({"iam": iam})
    };
    let long_labels: serde_json::Map<_, _> =
        (0..100).map(|n| (format!("{}.example.com/{n}", "a".repeat(120)), json!("b".repeat(63)))).collect();
    let cases = [
        ("no-cluster", json!({"cluster": "prod"}), "ClusterNotFound", "correct spec.cluster"),
        ("no-role", iam(&role("later"), None), "RoleNotFound", "correct spec.iam.instanceRoleARN"),
        ("far-role", iam("arn:aws:iam::444455556666:role/nodes", None), "RoleNotFound", "cluster's account"),
        (
            "no-profile",
            iam(NODE_ROLE, Some(&format!("{NODE_PROFILE}-2"))),
            "RoleNotFound",
            "spec.iam.instanceProfileARN",
        ),
        ("mismatch", iam(&role("admin"), Some(NODE_PROFILE)), "RoleNotFound", "holds"),
        ("no-subnet", json!({"subnets": ["subnet-0123456789abcdef0"]}), "SubnetNotFound", "correct spec.subnets"),
        ("far-subnet", json!({"subnets": [subnets.other_vpc]}), "SubnetNotFound", "VPC"),
        (
            "not-private",
            json!({"subnets": subnets.public, "privateNetworking": true}),
            "SubnetNotFound",
            "is not private",
        ),
        ("no-type", json!({"instanceType": "m6i.enormous"}), "InstanceTypeNotFound", "correct spec.instanceType"),
        ("too-long", json!({"labels": long_labels}), "InvalidSpec", "shorten spec.labels"),
    ];
    for (name, spec, ..) in &cases {
        world.apply_group(name, spec.clone()).await;
    }
    world.apply_group("good", json!({})).await.ready().await;
    for (name, _, reason, remedy) in &cases {
        world.group(name).shows("Ready", reason, remedy).await;
        assert_eq!(world.stacks_of(name), [], "{name}");
    }

    world.create_role("later").unwrap();
    world.group("no-role").ready().await;
    for (name, ..) in &cases {
        world.group(name).remove().await;
    }
    world.finish().await;
}
