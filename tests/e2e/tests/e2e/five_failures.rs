//! The five failures that Drover exists to end. Where the old mistake can be made by hand, it is, to show that the
//! sandbox does break.

use std::time::Duration;

use drover_e2e::{NODE_PROFILE, NODE_ROLE, World, eventually, node_entry, run, until};
use drover_sandbox::{Fault, Operation, Options, StackFault, StackStatus, Timings, Writer};
use k8s_openapi::api::core::v1::Node;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

#[tokio::test]
async fn nodes_that_join_after_the_token_has_expired_still_become_ready() {
    let world = World::start_with(Options { token_lifetime: Duration::from_secs(15), ..Options::default() }).await;
    world.set_boot_delay(Duration::from_hours(1));
    let group = world.apply_group("slow", json!({"labels": {"node-role.kubernetes.io/slow": ""}})).await;
    group.waits("WaitingForNodes", "has not joined").await;

    // The mistake: one token, made before the wait. It is younger than any that the operator has used so far.
    let dev = world.dev();
    let one_token = Api::<Node>::all(dev.client_with_token(&dev.token_for(&dev.creator_arn()).unwrap()).await.unwrap());
    one_token.list(&ListParams::default()).await.unwrap();
    until("the one token gets 401", async || {
        matches!(one_token.list(&ListParams::default()).await, Err(kube::Error::Api(status)) if status.code == 401)
    })
    .await;

    world.set_boot_delay(Duration::ZERO);
    group.ready_with(1).await;
    let statuses =
        world.kubernetes_writes().unwrap().into_iter().filter(|write| write.subresource.as_deref() == Some("status"));
    let statuses: Vec<_> = statuses.map(|write| write.request.to_string()).collect();
    assert!(statuses.iter().any(|status| status.contains("WaitingForNodes")));
    assert!(statuses.iter().all(|status| !status.contains("Unauthorized") && !status.contains("(401)")));
    world.finish().await;
}

#[tokio::test]
async fn one_failed_group_and_a_killed_operator_do_not_strand_the_other_two() {
    let mut world = World::start().await;
    world.inject(StackFault::fail(
        "-broken-",
        Operation::Create,
        "AWS::EC2::LaunchTemplate",
        "out of launch templates",
    ));
    let creating = world.inject(StackFault::hold("-role-", Operation::Create));
    let launching = world.inject(Fault::hold_reply().action("CreateStack").containing("-v1-").times(1));
    let (first, broken, second) = tokio::join!(
        world.apply_group("first", json!({})),
        world.apply_group("broken", json!({})),
        world.apply_group("second", json!({"type": "Managed"})),
    );

    until("all three role stacks are being made", async || creating.hits() == 3).await;
    world.kill_operator().await;
    creating.clear();
    world.start_operator();
    until("a revision has been asked for", async || launching.hits() == 1).await;
    world.restart_operator().await;
    launching.clear();

    for group in [first, second] {
        let status = group.ready_with(1).await;
        assert!(world.aws_auth().authorises_nodes(status["roleARN"].as_str().unwrap()).await);
        assert_eq!(world.stacks_of(&group.name).len(), 2, "one role stack and one revision");
    }
    broken.stalls("CreateFailed", "out of launch templates").await;
    world.finish().await;
}

#[tokio::test]
async fn a_shared_role_outlives_one_of_its_groups_and_goes_with_the_last() {
    let world = World::start().await;
    let old = world.apply_group_on(NODE_ROLE, "old", json!({})).await;
    old.ready().await;

    let throttling = world.inject(Fault::throttle().service("cloudformation").share(0.5));
    let creating = world.inject(StackFault::hold_before_launch("-new-"));
    let new = world.apply_group_on(NODE_ROLE, "new", json!({})).await;
    old.remove().await;
    until("the new group's stack is part-way", async || creating.hits() == 1).await;
    creating.clear();
    new.ready_with(1).await;
    assert_eq!(world.aws_auth().story_of(NODE_ROLE).await, [false, true]);

    new.remove().await;
    assert_eq!(world.aws_auth().story_of(NODE_ROLE).await, [false, true, false]);
    assert!(throttling.hits() > 0);
    world.finish().await;
}

#[tokio::test]
async fn fargate_on_the_nodes_role_does_not_rename_their_kubelets() {
    // The API server remembers a token's name for 10 seconds, which no repair can shorten. A real node has 50.
    let timings = Timings { node_grace: Duration::from_secs(20), ..Timings::default() };
    let world = World::start_with(Options { timings, ..Options::default() }).await;
    let (dev, aws_auth) = (world.dev(), world.aws_auth());
    let group = world.apply_group_on(NODE_ROLE, "workers", json!({"minSize": 2})).await;
    group.ready_with(2).await;

    // The mistake: a node that Drover does not look after, whose role is given to Fargate below too.
    let unguarded = world.create_role("unguarded").unwrap();
    aws_auth.append(&node_entry(&unguarded)).await;
    let instance = dev.launch_instance(&world.create_instance_profile("unguarded", &unguarded).unwrap()).unwrap();
    let victim = world.instances().into_iter().find(|found| found.id == instance).unwrap().node_name;
    until("the unguarded node is Ready", async || is_ready(&world, &victim).await).await;

    let create = "eks create-fargate-profile --cluster-name dev --fargate-profile-name apps --pod-execution-role-arn";
    let repair = dev.hold_next_aws_auth_write();
    run(world.tool("aws").args(create.split(' ')).arg(NODE_ROLE), "").await.success();
    repair.arrived().await.unwrap();
    until("a kubelet has signed in under Fargate's name, just ahead of the repair", async || {
        world.instances_of("workers").iter().any(|it| it.console.contains(&format!("system:node:{}", it.id)))
    })
    .await;
    repair.release();
    dev.create_fargate_profile("others", &unguarded).await.unwrap();
    until("the unguarded node is lost", async || !is_ready(&world, &victim).await).await;

    assert!(group.finds("fargate-conflict").await.contains("give one of them another role"));
    world.workload_cluster("dev").finds("fargate-conflict").await;
    group.ready_with(2).await;
    assert!(group.events("WaitingForNodes").await.iter().all(|note| !note.contains("is not Ready")));
    assert!(aws_auth.authorises_nodes(NODE_ROLE).await);
    assert_eq!(aws_auth.copies(NODE_ROLE).await, 2, "Fargate's entry is kept");

    // The other order.
    let fargates = world.create_role("fargate").unwrap();
    dev.create_fargate_profile("first", &fargates).await.unwrap();
    world.apply_group_on(&fargates, "late", json!({})).await.stalls("RoleConflict", "already used by Fargate").await;
    assert_eq!(world.stacks_of("late"), []);
    assert_eq!(aws_auth.username(&fargates).await.unwrap(), "system:node:{{SessionName}}");
    assert!(aws_auth.history().await.iter().any(|revision| revision.writer == Writer::Eks));
    world.finish().await;
}

#[tokio::test]
async fn nodes_of_either_type_join_and_carry_a_node_role_label() {
    let timings = Timings { managed_join: Duration::from_secs(15), ..Timings::default() };
    let world = World::start_with(Options { timings, ..Options::default() }).await;
    for (name, type_, value) in [("own", "SelfManaged", ""), ("eks", "Managed", "true")] {
        let labels = json!({"node-role.kubernetes.io/db": value});
        world.apply_group(name, json!({"type": type_, "labels": labels})).await.ready_with(1).await;
        assert_eq!(world.nodes_of(name).await[0].labels()["node-role.kubernetes.io/db"], value);
    }

    // The mistake: handing the label to the kubelet, directly or through EKS.
    world.aws_auth().append(&node_entry(NODE_ROLE)).await;
    world.create_stack("by-hand", &self_managed_with_label(&world), &[]).unwrap();
    world.create_stack("by-hand-managed", &managed_with_label(&world), &[]).unwrap();
    eventually("both kubelets have exited", async || {
        let instances =
            world.instances().into_iter().filter(|instance| instance.role_arn.as_deref() == Some(NODE_ROLE));
        let failed =
            instances.filter(|instance| !instance.joined && instance.console.contains("node-role.kubernetes.io/db"));
        let failed: Vec<_> = failed.collect();
        if failed.len() == 2 { Ok(()) } else { Err(failed) }
    })
    .await;
    let status_of = |name: &str| world.stacks().into_iter().find(|stack| stack.name == name).unwrap().status;
    until("EKS gives up", async || status_of("by-hand-managed") == StackStatus::RollbackComplete).await;
    world.finish().await;
}

async fn is_ready(world: &World, node: &str) -> bool {
    let node = Api::<Node>::all(world.dev().client()).get_opt(node).await.unwrap();
    let conditions = node.and_then(|node| node.status?.conditions).unwrap_or_default();
    conditions.iter().any(|condition| condition.type_ == "Ready" && condition.status == "True")
}

fn self_managed_with_label(world: &World) -> Value {
    let dev = world.dev();
    json!({"Resources": {
        "Template": {"Type": "AWS::EC2::LaunchTemplate", "Properties": {"LaunchTemplateData": {
            "ImageId": dev.image_id().unwrap(),
            "InstanceType": "m6i.large",
            "IamInstanceProfile": {"Arn": NODE_PROFILE},
            "SecurityGroupIds": [dev.security_group()],
            "MetadataOptions": {"InstanceMetadataTags": "disabled"},
            "UserData": {"Fn::Base64": dev.user_data(&["--node-labels=node-role.kubernetes.io/db="])},
        }}},
        "Group": {"Type": "AWS::AutoScaling::AutoScalingGroup", "Properties": {
            "MinSize": "1",
            "MaxSize": "1",
            "VPCZoneIdentifier": dev.subnets().private,
            "LaunchTemplate": {
                "LaunchTemplateId": {"Ref": "Template"},
                "Version": {"Fn::GetAtt": ["Template", "LatestVersionNumber"]},
            },
            "Tags": [{"Key": "kubernetes.io/cluster/dev", "Value": "owned", "PropagateAtLaunch": true}],
        }},
    }})
}

fn managed_with_label(world: &World) -> Value {
    json!({"Resources": {"Group": {"Type": "AWS::EKS::Nodegroup", "Properties": {
        "ClusterName": "dev",
        "NodeRole": NODE_ROLE,
        "Subnets": world.dev().subnets().private,
        "AmiType": "AL2023_x86_64_STANDARD",
        "ScalingConfig": {"MinSize": 1, "MaxSize": 1, "DesiredSize": 1},
        "Labels": {"node-role.kubernetes.io/db": "true"},
    }}}})
}
