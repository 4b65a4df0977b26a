//! The sandbox broken in each way that keeps nodes from joining, with a group for each.

use std::time::Duration;

use drover_e2e::{NODE_ROLE, Resource, World, until};
use drover_sandbox::{AccessEntry, AuthMode, Breakage, Call, Fault, Options, StackFault, Timings};
use futures::future::join_all;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

const CAUSES: [&str; 12] = [
    "InsufficientCapacity",
    "QuotaExceeded",
    "KmsKeyUnusable",
    "LaunchRefused",
    "SubnetFull",
    "RoleNotAuthorised",
    "RoleLacksPolicy",
    "SubnetHasNoRoute",
    "ControlPlaneUnreachable",
    "BootstrapFailed",
    "NodesNotReady",
    "NodeGroupUnhealthy",
];
/// One that is written in the group's commands, and one that they fetch.
const SECRETS: [&str; 2] = ["swordfish", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"];

fn failed_checks(checks: &Value) -> Vec<&str> {
    let failed = checks.as_array().into_iter().flatten().filter(|check| check["result"] == "Failed");
    failed.map(|check| check["reason"].as_str().unwrap()).collect()
}

/// Waits for the cause, and checks that no other is blamed or ever was.
async fn shows_only(group: &Resource, reason: &str, text: &str) {
    let shows = |status: &Value| {
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        conditions.any(|it| it["reason"] == reason && it["message"].as_str().unwrap().contains(text))
    };
    let status = group.when(&format!("shows {reason} {text:?}"), shows).await;
    let failed = failed_checks(&status["diagnosis"]);
    // EKS may find fault with a group that misses no node, and then nothing else is checked.
    assert!(failed == [reason] || (failed.is_empty() && status["readyNodes"] == status["size"]), "{status:#}");
    for other in CAUSES.into_iter().filter(|other| *other != reason) {
        assert_eq!(group.events(other).await, [""; 0], "{} was blamed on {other}", group.name);
    }
}

async fn recovers(group: &Resource, nodes: u32) {
    // Asking for a reconcile ends the wait after a failed stack.
    let is_backing_off = |status: &Value| !status["failure"]["retryAt"].is_null();
    let has_nodes = |status: &Value| status["readyNodes"] == nodes;
    while is_backing_off(&group.when("has its nodes or backs off", |it| has_nodes(it) || is_backing_off(it)).await) {
        group.reconciled().await;
    }
    assert_eq!(group.ready_with(nodes).await["diagnosis"], Value::Null);
}

/// Every look begins with the subnets.
fn looks_since(world: &World, time: Timestamp) -> Vec<Call> {
    let is_first_page = |call: &Call| call.parameters["NextToken"].is_null();
    world.calls_of("DescribeSubnets").into_iter().filter(|call| call.time > time && is_first_page(call)).collect()
}

#[tokio::test]
async fn each_new_group_that_gets_no_node_shows_its_own_cause_and_recovers() {
    let world = World::start().await;
    let dev = world.dev();
    let (key, full, cut_off) = (world.create_kms_key(), dev.create_subnet('a'), dev.create_subnet('b'));
    let breakages = [
        Breakage::NoCapacity { instance_type: "c5.large".into() },
        Breakage::NoQuota { instance_type: "r5.large".into() },
        Breakage::KmsKeyRefuses { key: key.clone() },
        Breakage::NoAddresses { subnet: full.clone() },
        Breakage::NoRoute { subnet: cut_off.clone() },
        Breakage::NetworkPluginDown { group: "-plugin-".into() },
        Breakage::BootstrapFails {
            group: "-script-".into(),
            output: format!("+ enrol {0}\nenrol: error: {0} was refused, and so was {1}", SECRETS[0], SECRETS[1]),
        },
    ];
    let breakages = breakages.map(|breakage| world.cause(breakage));
    let lacking = [("no-worker", "AmazonEKSWorkerNodePolicy"), ("no-registry", "AmazonEC2ContainerRegistryPullOnly")];
    let lacking = lacking.map(|(name, policy)| (world.create_role(name).unwrap(), policy));
    for (role, policy) in &lacking {
        world.detach_policy(role, policy).unwrap();
    }
    let on_role = |index: usize| json!({"iam": {"instanceRoleARN": lacking[index].0}});
    let closed = dev.create_security_group("closed").unwrap();
    let apart = json!({"securityGroups": {"withShared": false, "withLocal": false, "attachIDs": [closed]}});
    let enrolling = json!({"preBootstrapCommands": [format!("enrol {}", SECRETS[0])]});

    let table = [
        ("capacity", json!({"instanceType": "c5.large"}), "InsufficientCapacity", "sufficient c5.large capacity"),
        ("quota", json!({"instanceType": "r5.large", "type": "Managed"}), "QuotaExceeded", "Service Quotas"),
        ("key", json!({"volumeKmsKeyID": key}), "KmsKeyUnusable", "AWSServiceRoleForAutoScaling"),
        ("addresses", json!({"subnets": [full]}), "SubnetFull", full.as_str()),
        ("route", json!({"subnets": [cut_off], "type": "Managed"}), "SubnetHasNoRoute", cut_off.as_str()),
        ("worker", on_role(0), "RoleLacksPolicy", lacking[0].1),
        ("registry", on_role(1), "RoleLacksPolicy", lacking[1].1),
        ("path", apart, "ControlPlaneUnreachable", closed.as_str()),
        ("script", enrolling, "BootstrapFailed", "error: [hidden] was refused"),
        ("plugin", json!({"rollout": {"joinTimeout": "1s"}}), "NodesNotReady", "cni plugin not initialized"),
    ];
    join_all(table.iter().map(async |(name, spec, reason, text)| {
        shows_only(&world.apply_group_on(NODE_ROLE, name, spec.clone()).await, reason, text).await;
    }))
    .await;

    assert!(SECRETS.iter().all(|secret| world.instances_of("script")[0].console.contains(secret)));
    let script = world.group("script");
    script.announces("BootstrapFailed").await;
    let told =
        format!("{}{:?}{}", script.status().await, script.events("BootstrapFailed").await, world.operator().log());
    assert!(SECRETS.iter().all(|secret| !told.contains(secret)));

    let (text, json) = tokio::join!(world.drover(&["diagnose", "path"]), world.drover(&["diagnose", "path", "-ojson"]));
    assert_eq!((text.code, json.code), (Some(3), Some(3)), "{text:?}");
    assert!(text.stdout.contains("FAILED   ControlPlanePath  ControlPlaneUnreachable: "), "{}", text.stdout);
    let checks = serde_json::from_str::<Value>(&json.stdout).unwrap()["checks"].take();
    assert_eq!((failed_checks(&checks), checks.as_array().unwrap().len()), (vec!["ControlPlaneUnreachable"], 9));
    assert!(world.drover(&["diagnose", "nobody"]).await.failure().contains("there is no node group nobody"));

    for breakage in breakages {
        breakage.clear();
    }
    for (role, policy) in &lacking {
        world.attach_policy(role, policy).unwrap();
    }
    world.group("path").edit(json!({"securityGroups": null})).await;
    script.edit(json!({"preBootstrapCommands": null})).await;
    join_all(table.iter().map(async |(name, ..)| recovers(&world.group(name), 1).await)).await;
    assert!(world.drover(&["diagnose", "path"]).await.success().contains("No node is missing"));

    // A role is unmapped while Drover may not put it back.
    let (aws_auth, group) = (world.aws_auth(), world.group("worker"));
    aws_auth.edit(|map| _ = map.annotations_mut().insert("eks.drover.dev/paused".into(), "true".into())).await;
    aws_auth.strip(&lacking[0].0).await;
    world.autoscale(&world.scaling_group_of("worker").name, 2).unwrap();
    group.stalls("RoleNotAuthorised", "eks.drover.dev/paused").await;
    assert_eq!(failed_checks(&group.status().await["diagnosis"]), ["RoleNotAuthorised"]);
    aws_auth.edit(|map| map.annotations_mut().clear()).await;
    recovers(&group, 2).await;
    world.finish().await;
}

#[tokio::test]
async fn a_stack_that_was_read_before_it_had_a_group_shows_its_cause_before_it_fails() {
    // The stack's status never changes, so only a sweep can show that the group has come.
    let timings = Timings { managed_join: Duration::from_hours(1), ..Timings::default() };
    let world = World::start_with(Options { timings, ..Options::default() }).await;
    let cut_off = world.dev().create_subnet('b');
    let breakage = world.cause(Breakage::NoRoute { subnet: cut_off.clone() });
    let launch = world.inject(StackFault::hold_before_launch("-route-"));
    let group = world.apply_group_on(NODE_ROLE, "route", json!({"type": "Managed", "subnets": [cut_off]})).await;
    group.when("has read its stack", |status| status["revisions"][0]["stackStatus"] == "CREATE_IN_PROGRESS").await;
    launch.clear();

    shows_only(&group, "SubnetHasNoRoute", &cut_off).await;
    breakage.clear();
    recovers(&group, 1).await;
    assert_eq!(world.calls_of("CreateStack").len(), 1);
    world.finish().await;
}

#[tokio::test]
async fn nodes_whose_access_entry_is_replaced_show_why_and_get_it_back_unasked() {
    let world = World::start_with(Options { auth_mode: AuthMode::ApiAndConfigMap, ..Options::default() }).await;
    let (dev, group) = (world.dev(), world.apply_group_on(NODE_ROLE, "workers", json!({})).await);
    group.ready_with(1).await;
    // aws-auth alone is enough for Ready.
    until("the entry is in effect", async || world.aws_auth().grants().await.contains(r#""state":"effective""#)).await;
    let own = dev.access_entry(NODE_ROLE).unwrap();

    // The look that finds the cause also starts the repair, which would soon take the cause out of the status.
    let repair = world.inject(Fault::hold().action("DeleteAccessEntry"));
    dev.delete_access_entry(NODE_ROLE).unwrap();
    dev.put_access_entry(AccessEntry::standard(NODE_ROLE)).unwrap();
    shows_only(&group, "RoleNotAuthorised", "Drover is restoring the nodes' entry").await;
    repair.clear();

    recovers(&group, 1).await;
    group.announces_that("AccessRestored", "the access entry of").await;
    assert_eq!(dev.access_entry(NODE_ROLE), Some(own));
    world.finish().await;
}

#[tokio::test]
async fn a_running_group_that_cannot_grow_shows_why_and_is_looked_into_only_meanwhile() {
    let world = World::start_with(Options { auth_mode: AuthMode::ApiAndConfigMap, ..Options::default() }).await;
    let key = world.create_kms_key();
    let (capacity, quota, keyed, managed) = tokio::join!(
        world.apply_group_on(NODE_ROLE, "capacity", json!({"instanceType": "c5.large"})),
        world.apply_group_on(NODE_ROLE, "quota", json!({"instanceType": "r5.large"})),
        world.apply_group_on(NODE_ROLE, "key", json!({"volumeKmsKeyID": key})),
        world.apply_group("eks", json!({"type": "Managed"})),
    );
    let all = [&capacity, &quota, &keyed, &managed];
    join_all(all.map(|group| group.ready_with(1))).await;
    let grow = |group: &Resource, size| world.autoscale(&world.scaling_group_of(&group.name).name, size).unwrap();

    let mismatch = "Ec2LaunchTemplateVersionMismatch";
    let breakages = [
        Breakage::NoCapacity { instance_type: "c5.large".into() },
        Breakage::NoQuota { instance_type: "r5.large".into() },
        Breakage::KmsKeyRefuses { key },
        Breakage::HealthIssue { group: "-eks-".into(), code: mismatch, message: "It was changed by hand".into() },
    ];
    let breakages = breakages.map(|breakage| world.cause(breakage));
    for group in [&capacity, &quota, &keyed] {
        grow(group, 2);
    }
    capacity.shows("Ready", "NodesReady", "1 of 2 nodes are Ready: EC2 refuses to launch").await;
    for group in [&capacity, &quota, &keyed] {
        group.edit(json!({"rollout": {"joinTimeout": "1s"}})).await;
    }
    managed.reconciled().await;
    tokio::join!(
        shows_only(&capacity, "InsufficientCapacity", "allow more instance types"),
        shows_only(&quota, "QuotaExceeded", "vCPU limit"),
        shows_only(&keyed, "KmsKeyUnusable", "InvalidKMSKey"),
        shows_only(&managed, "NodeGroupUnhealthy", mismatch),
    );
    for breakage in breakages {
        breakage.clear();
    }
    join_all(all.into_iter().zip([2, 2, 2, 1]).map(|(group, nodes)| recovers(group, nodes))).await;

    // A healthy group is not looked into, even when it is asked to reconcile.
    let healthy = Timestamp::now();
    join_all(all.map(Resource::reconciled)).await;
    assert_eq!(looks_since(&world, healthy).len(), 0);

    // Nothing is wrong but a slow boot, and one check is denied.
    let denial = world.inject(Fault::deny().action("DescribeSecurityGroups"));
    world.set_boot_delay(Duration::from_hours(1));
    grow(&capacity, 3);
    let lists = "(checked Launch, SubnetAddresses, RoleAccess, RolePolicies, SubnetRoutes, ";
    let message = capacity.stalls("NodesNotJoining", lists).await;
    assert!(message.contains("could not check ControlPlanePath"), "{message}");

    // Looks keep their distance however often the group is woken, and rewrite nothing.
    let (stalled, version) = (Timestamp::now(), capacity.get().await["metadata"]["resourceVersion"].take());
    let node = world.node_names("capacity").await.remove(0);
    let nodes = Api::<Node>::all(world.dev().client());
    until("it has been looked into three more times", async || {
        let wake = json!({"metadata": {"labels": {"woken": Timestamp::now().as_millisecond().to_string()}}});
        nodes.patch(&node, &PatchParams::default(), &Patch::Merge(wake)).await.unwrap();
        looks_since(&world, stalled).len() >= 3
    })
    .await;
    let looks = looks_since(&world, stalled);
    assert!(looks[2].time.duration_since(looks[0].time).as_secs() >= 4, "{looks:#?}");
    assert_eq!(capacity.get().await["metadata"]["resourceVersion"], version);
    denial.clear();
    world.set_boot_delay(Duration::ZERO);
    recovers(&capacity, 3).await;
    world.finish().await;
}
