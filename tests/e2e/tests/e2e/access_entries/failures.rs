//! The five failures and the shared roles, in the two modes that `five_failures.rs` and `repair.rs` leave out. Each
//! mode tells all the stories in one sandbox, at once where they do not meet.

use std::time::Duration;

use drover_e2e::{NODE_ROLE, World, until};
use drover_sandbox::{AccessEntry, AuthMode, Fault, Identity, Operation, Options, StackFault, Timings};
use k8s_openapi::api::core::v1::Node;
use kube::api::ListParams;
use kube::{Api, ResourceExt};
use serde_json::json;

use super::in_mode;

#[tokio::test]
async fn the_five_failures_and_shared_roles_in_mixed_mode() {
    every_story(AuthMode::ApiAndConfigMap).await;
}

#[tokio::test]
async fn the_five_failures_and_shared_roles_in_api_mode() {
    every_story(AuthMode::Api).await;
}

async fn every_story(mode: AuthMode) {
    // EKS must still be waiting for the managed node when a token has expired.
    let (token_lifetime, managed_join) = (Duration::from_secs(15), Duration::from_mins(5));
    let timings = Timings { managed_join, ..Timings::default() };
    let mut world = World::start_with(Options { token_lifetime, timings, ..in_mode(mode) }).await;
    slow_nodes_a_failed_group_and_a_killed_operator(&mut world).await;
    tokio::join!(a_shared_role(&world), a_role_shared_with_a_managed_group(&world), fargate(&world));
    if mode == AuthMode::Api {
        assert_eq!(world.aws_auth().history().await.len(), 0);
    }
    world.finish().await;
}

/// Their nodes, of both types, also carry a node-role label.
async fn slow_nodes_a_failed_group_and_a_killed_operator(world: &mut World) {
    let dev = world.dev();
    world.inject(StackFault::fail("-broken-", Operation::Create, "AWS::EC2::LaunchTemplate", "out of templates"));
    let granting = world.inject(Fault::hold_reply().action("CreateAccessEntry").times(1));
    world.set_boot_delay(Duration::from_hours(1));
    let labels = json!({"node-role.kubernetes.io/db": "true"});
    let (own, broken, managed) = tokio::join!(
        world.apply_group("own", json!({"labels": labels})),
        world.apply_group("broken", json!({})),
        world.apply_group("eks", json!({"type": "Managed", "labels": labels})),
    );
    until("an entry has been asked for", async || granting.hits() == 1).await;
    world.restart_operator().await;
    granting.clear();

    until("an instance is booting", async || !world.instances_of("own").is_empty()).await;
    let one_token = Api::<Node>::all(dev.client_with_token(&dev.token_for(&dev.creator_arn()).unwrap()).await.unwrap());
    until("a token made before the wait gets 401", async || {
        matches!(one_token.list(&ListParams::default()).await, Err(kube::Error::Api(status)) if status.code == 401)
    })
    .await;
    world.set_boot_delay(Duration::ZERO);

    for group in [own, managed] {
        let status = group.ready_with(1).await;
        assert_eq!(dev.access_entry(status["roleARN"].as_str().unwrap()).unwrap().kind, "EC2_LINUX");
        assert_eq!(world.stacks_of(&group.name).len(), 2, "one role stack and one revision");
        assert_eq!(world.nodes_of(&group.name).await[0].labels()["node-role.kubernetes.io/db"], "true");
    }
    broken.stalls("CreateFailed", "out of templates").await;
    broken.remove().await;
    assert_eq!(dev.access_entries().len(), 4, "the creator's, Drover's and two roles'");
}

async fn a_shared_role(world: &World) {
    let old = world.apply_group_on(NODE_ROLE, "old", json!({})).await;
    old.ready().await;
    let throttling = world.inject(Fault::throttle().service("eks").containing(NODE_ROLE).share(0.5));
    let creating = world.inject(StackFault::hold_before_launch("-new-"));
    let new = world.apply_group_on(NODE_ROLE, "new", json!({})).await;
    old.remove().await;
    until("the new group's stack is part-way", async || creating.hits() == 1).await;
    creating.clear();
    new.ready_with(1).await;
    assert_eq!(writes_to(world, NODE_ROLE), ["CreateAccessEntry"]);

    new.remove().await;
    assert_eq!(writes_to(world, NODE_ROLE), ["CreateAccessEntry", "DeleteAccessEntry"]);
    until("the role is refused", async || world.dev().identity_of(NODE_ROLE).await.unwrap().is_none()).await;
    assert!(throttling.hits() > 0);
}

async fn a_role_shared_with_a_managed_group(world: &World) {
    let (dev, role) = (world.dev(), world.create_role("eks/both").unwrap());
    let managed = world.apply_group_on(&role, "managed", json!({"type": "Managed"})).await;
    let beside = world.apply_group_on(&role, "beside", json!({})).await;
    tokio::join!(managed.ready(), beside.ready());
    managed.remove().await;
    assert_eq!(dev.identity_of(&role).await.unwrap(), Some(Identity::ec2_node()));
    assert_eq!(writes_to(world, &role), ["CreateAccessEntry"]);

    dev.delete_access_entry(&role).unwrap();
    beside.announces_that("AccessRestored", "the access entry of").await;
    until("the entry is back", async || dev.access_entry(&role).is_some()).await;
    beside.ready_with(1).await;

    // Karpenter's instance keeps the role, which then goes with it.
    let instance = dev.launch_instance(&world.create_instance_profile("both", &role).unwrap()).unwrap();
    beside.remove().await;
    assert!(world.workload_cluster("dev").finds("role-retained").await.contains(&instance));
    dev.terminate(&instance).unwrap();
    until("the role is refused", async || dev.identity_of(&role).await.unwrap().is_none()).await;
}

async fn fargate(world: &World) {
    let (dev, role) = (world.dev(), world.create_role("contested").unwrap());
    let group = world.apply_group_on(&role, "contested", json!({})).await;
    group.ready_with(1).await;
    dev.create_fargate_profile("apps", &role).await.unwrap();
    assert_eq!(dev.identity_of(&role).await.unwrap(), Some(Identity::ec2_node()));
    if dev.auth_mode() == AuthMode::ApiAndConfigMap {
        group.finds("fargate-conflict").await;
    }

    // The other order.
    let fargates = world.create_role("fargate").unwrap();
    dev.create_fargate_profile("first", &fargates).await.unwrap();
    world.apply_group_on(&fargates, "late", json!({})).await.stalls("RoleConflict", "already used by Fargate").await;
    assert_eq!(world.stacks_of("late"), []);
    assert_eq!(dev.access_entry(&fargates), Some(AccessEntry::of_type(&fargates, "FARGATE_LINUX")));
    group.ready_with(1).await;
}

/// The operator's changes to the principal's entry.
fn writes_to(world: &World, principal: &str) -> Vec<String> {
    let writes = world.calls().into_iter().filter(|call| call.by_operator && call.mutates && call.succeeded());
    writes.filter(|call| call.parameters["principalArn"] == principal).map(|call| call.action).collect()
}
