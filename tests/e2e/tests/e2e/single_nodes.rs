//! Nodes look after themselves: repair, age, requests, EC2's events and a new certificate authority.

use std::time::Duration;

use drover_e2e::{App, NODE_ROLE, Resource, World, until};
use drover_sandbox::{Options, StatusCheck};
use serde_json::{Value, json};

const HOUR: Duration = Duration::from_hours(1);

#[tokio::test]
async fn a_bad_node_is_replaced_and_its_applications_run_on() {
    let world = World::start_with(Options { pods: true, ..Options::default() }).await;
    tokio::join!(
        a_dead_kubelet(&world),
        by_hand_and_ahead_of_aws(&world),
        a_detector_that_marks_every_node(&world),
        age(&world)
    );
    let (_, metrics) = world.operator().get("/metrics").await;
    for cause in ["NotReady", "Requested", "ScheduledEvent", "StatusCheck", "Age"] {
        assert!(metrics.contains(&format!(r#"drover_node_replacements_total{{cause="{cause}""#)), "{cause}");
    }
    world.finish().await;
}

/// A group with no room to grow, and a replicated application on it.
async fn serving(world: &World, name: &str, size: u32, changes: Value) -> (Resource, [App; 1]) {
    let spec =
        drover_e2e::merged(json!({"minSize": size, "maxSize": size, "drain": {"rescheduleTimeout": "20s"}}), changes);
    let group = world.apply_group_on(NODE_ROLE, name, spec).await;
    group.ready_with(size).await;
    let apps = [App::deployment(name, 2).on(name).keeping(1)];
    world.pods().run(&apps).await;
    (group, apps)
}

async fn is_replaced(world: &World, group: &Resource, node: &String, why: &str) {
    group.announces_that("NodeReplaced", &format!("node {node} has been replaced, because {why}")).await;
    until(&format!("{node} is gone"), async || !world.node_names(&group.name).await.contains(node)).await;
}

/// On a managed group, whose hook must not hold it.
async fn a_dead_kubelet(world: &World) {
    let (group, apps) = serving(world, "dead", 2, json!({"type": "Managed", "repair": {"after": "30s"}})).await;
    let node = world.node_names("dead").await.remove(0);
    world.kill_kubelet(&node).unwrap();
    group.waits("ReplacingNodes", "unless it recovers").await;
    is_replaced(world, &group, &node, "it has been NotReady since").await;
    group.ready_with(2).await;
    world.pods().all_running(&apps).await;
    assert_eq!(world.scaling_group_of("dead").max, 2);
}

async fn by_hand_and_ahead_of_aws(world: &World) {
    let (group, apps) = serving(world, "asked", 1, json!({})).await;
    let the_node = async || {
        group.ready_with(1).await;
        world.node_names("asked").await.remove(0)
    };
    assert!(
        world.drover(&["node", "replace", "no-such-node"]).await.failure().contains("there is no node no-such-node")
    );
    let node = the_node().await;
    world.leave_completed_event(&node, "instance-reboot").unwrap();
    world.drover(&["node", "replace", &node]).await.success();
    is_replaced(world, &group, &node, "someone has asked").await;

    let node = the_node().await;
    world.schedule_event(&node, "instance-retirement", 24 * HOUR).unwrap();
    is_replaced(world, &group, &node, "EC2 has scheduled instance-retirement").await;

    let node = the_node().await;
    world.impair(&node, StatusCheck::System, HOUR).unwrap();
    is_replaced(world, &group, &node, "its instance has failed EC2's status checks").await;
    group.ready_with(1).await;
    world.pods().all_running(&apps).await;
    assert_eq!(world.instances_of("asked").len(), 4);
}

async fn a_detector_that_marks_every_node(world: &World) {
    let (group, _) = serving(world, "marked", 3, json!({"repair": {"after": "30s"}})).await;
    let (cluster, nodes) = (world.dev(), world.node_names("marked").await);
    for node in &nodes {
        cluster.set_node_condition(node, "KernelReady", false, Duration::ZERO).await.unwrap();
    }
    group.stalls("RepairStopped", "3 of 3 nodes are unhealthy").await;
    let stopped =
        r#"drover_nodegroup_repair_stopped{name="marked",resource_namespace="platform",workload_cluster="dev"} 1"#;
    until("the metric shows it", async || world.operator().get("/metrics").await.1.contains(stopped)).await;
    for node in &nodes {
        cluster.set_node_condition(node, "KernelReady", true, Duration::ZERO).await.unwrap();
    }
    group.ready_with(3).await;
    assert_eq!(world.instances_of("marked").len(), 3);
}

async fn age(world: &World) {
    let (group, apps) = serving(world, "aged", 1, json!({})).await;
    let node = world.node_names("aged").await.remove(0);
    group.edit(json!({"maxNodeAge": "45s", "rollout": {"joinTimeout": "14s"}, "drain": {"timeout": "30s"}})).await;
    is_replaced(world, &group, &node, "it joined at").await;
    group.edit(json!({"maxNodeAge": null})).await;
    group.ready_with(1).await;
    world.pods().all_running(&apps).await;
}

#[tokio::test]
async fn nodes_and_drover_outlive_a_new_certificate_authority() {
    let world = World::start().await;
    let groups = [
        world.apply_group_on(NODE_ROLE, "own", json!({})).await,
        world.apply_group("managed", json!({"type": "Managed"})).await,
    ];
    let rotate = async || world.dev().rotate_authority(60 * 24 * HOUR).await.unwrap();
    for group in &groups {
        group.ready_with(1).await;
    }
    rotate().await;
    for group in &groups {
        assert!(group.finds("new-certificate-authority").await.contains("do not trust"));
        assert_eq!(world.instances_of(&group.name).len(), 1);
    }
    rotate().await;
    for group in &groups {
        until("the old node is gone", async || world.instances_of(&group.name)[0].is_terminated()).await;
        assert!(!group.ready_with(1).await["findings"].to_string().contains("new-certificate-authority"));
    }
    // It is activated, and the old one is retired.
    for size in [2, 3] {
        rotate().await;
        groups[0].edit(json!({"desiredCapacity": size})).await;
        groups[0].ready_with(size).await;
    }
    groups[1].reconciled().await;
    groups[1].ready_with(1).await;
    assert_eq!([world.instances_of("own").len(), world.instances_of("managed").len()], [4, 2]);
    world.finish().await;
}
