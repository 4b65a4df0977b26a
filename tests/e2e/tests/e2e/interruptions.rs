//! What AWS terminates is drained, with no queue and no agent.

use std::time::Duration;

use drover_e2e::{App, NODE_ROLE, World, until};
use drover_sandbox::{Fault, Options};
use serde_json::json;

const HOOK: &str = "drover-drain";

#[tokio::test]
async fn applications_outlive_the_instances_that_aws_ends() {
    let world = World::start_with(Options { pods: true, ..Options::default() }).await;
    a_policy_that_cannot_complete_a_hook(&world).await;
    tokio::join!(a_spot_notice(&world), a_scale_in_by_number(&world), someone_elses_hook(&world));
    world.finish().await;
}

#[tokio::test]
async fn a_roll_does_not_wait_out_ekss_hook_for_a_node_that_is_terminated_in_mid_drain() {
    let world = World::start_with(Options { pods: true, ..Options::default() }).await;
    let group = world.apply_group_on(NODE_ROLE, "workers", json!({"type": "Managed"})).await;
    group.ready_with(1).await;
    let node = world.node_names("workers").await.remove(0);
    let here = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
    let affinity = json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": here}]});
    let clinging = App::deployment("clinging", 1).with(json!({"affinity": {"nodeAffinity": affinity}}));
    let apps = [clinging.tolerating_everything(), App::deployment("stuck", 1).keeping(1)];
    world.pods().run(&apps).await;

    group.edit(json!({"volumeSize": 100})).await;
    until("a pod is evicted", async || !world.pods().events("Pod", "clinging").await.is_empty()).await;
    assert_eq!(world.pods().running("clinging", 1).await, [node.as_str()]);
    world.terminate_in_group(&node, true).unwrap();
    group.when("has seen that", |status| status["revisions"].to_string().contains("Leaving")).await;
    world.pods().drop_budget("stuck").await;
    until_gone(&world, "workers", &node).await;
    group.ready().await;
    world.pods().all_running(&apps).await;
    world.finish().await;
}

async fn until_gone(world: &World, group: &str, node: &String) {
    until(&format!("{node} is gone"), async || !world.node_names(group).await.contains(node)).await;
}

/// `stuck` can never be evicted, and takes so long to stop that its time is soon up.
async fn a_spot_notice(world: &World) {
    let group = world.apply_group_on(NODE_ROLE, "spot", json!({"spot": true, "minSize": 2, "maxSize": 2})).await;
    group.ready_with(2).await;
    let stuck = App::deployment("stuck", 1).on("spot").keeping(1).with(json!({"terminationGracePeriodSeconds": 95}));
    let apps = [App::deployment("web", 3).on("spot").keeping(2).balanced(), stuck];
    world.pods().run(&apps).await;
    let node = world.pods().nodes_of("stuck").await.remove(0);

    world.interrupt(&node, Duration::from_mins(2)).unwrap();
    group.announces_that("NodeInterrupted", &node).await;
    until_gone(world, "spot", &node).await;
    assert!(world.pods().events("Pod", "stuck").await.iter().any(|note| note.contains("deleted this pod")));
    assert!(!world.pods().events("Pod", "web").await.iter().any(|note| note.contains("deleted this pod")));
    group.ready_with(2).await;
    world.pods().all_running(&apps).await;
    let (_, metrics) = world.operator().get("/metrics").await;
    assert!(metrics.contains(r#"drover_node_interruptions_total{cause="Spot",workload_cluster="dev"} 1"#), "{metrics}");
}

async fn a_scale_in_by_number(world: &World) {
    let group = world.apply_group_on(NODE_ROLE, "plain", json!({"desiredCapacity": 2})).await;
    group.ready_with(2).await;
    let apps = [App::deployment("api", 2).on("plain").keeping(1)];
    world.pods().run(&apps).await;
    let node = world.pods().nodes_of("api").await.remove(0);

    world.terminate_in_group(&node, true).unwrap();
    until_gone(world, "plain", &node).await;
    assert!(world.pods().events("Pod", "api").await.iter().any(|note| note.contains("is losing an instance to AWS")));
    group.ready_with(1).await;
    world.pods().all_running(&apps).await;

    assert_eq!(world.scaling_group_of("plain").hooks, [HOOK]);
    group.edit(json!({"deletionPolicy": "Orphan"})).await;
    group.remove().await;
    assert_eq!(world.scaling_group_of("plain").hooks, [""; 0]);
}

async fn someone_elses_hook(world: &World) {
    let group = world.apply_group_on(NODE_ROLE, "theirs", json!({})).await;
    group.ready_with(1).await;
    world.put_termination_hook(&world.scaling_group_of("theirs").name, "handler", Duration::from_hours(1)).unwrap();
    group.reconciled().await;
    assert!(group.finds("drained-by-another-hook").await.contains("handler"));
    until("Drover's hook gives way", async || world.scaling_group_of("theirs").hooks == ["handler"]).await;

    let node = world.node_names("theirs").await.remove(0);
    world.terminate_in_group(&node, false).unwrap();
    group.when("has a successor", |status| status["revisions"].to_string().contains("Leaving")).await;
    group.reconciled().await;
    assert_eq!(
        (world.hooks_holding(&node).unwrap(), world.pods().events("Node", &node).await.len()),
        (vec!["handler".into()], 0)
    );
    world.complete_hook(&node, "handler").unwrap();
}

async fn a_policy_that_cannot_complete_a_hook(world: &World) {
    let denial = world.inject(Fault::deny().action("CompleteLifecycleAction"));
    let group = world.apply_group_on(NODE_ROLE, "denied", json!({})).await;
    assert!(group.finds("terminations-not-drained").await.contains("autoscaling:CompleteLifecycleAction"));
    group.ready_with(1).await;
    assert_eq!(world.scaling_group_of("denied").hooks, [""; 0]);

    denial.clear();
    group.reconciled().await;
    group
        .when("has the hook", |status| {
            status["revisions"][0]["terminationHook"] == HOOK && status["findings"].is_null()
        })
        .await;
    assert_eq!(world.instances_of("denied").len(), 1);
}
