//! One object that cannot be decoded, or is too large to be, stops nothing but itself.

use drover_e2e::hostile::{far_future_taint, too_deep, too_large, too_many_labels};
use drover_e2e::{NAMESPACE, NODE_ROLE, World, eventually};
use drover_sandbox::StackInfo;
use serde_json::json;

#[tokio::test]
async fn an_unreadable_object_stalls_by_name_and_keeps_what_it_has() {
    let mut world = World::start().await;
    let (workers, deep) =
        (world.apply_group_on(NODE_ROLE, "workers", json!({})).await, world.apply_group("deep", json!({})).await);
    let (_, status) = tokio::join!(workers.ready(), deep.ready());
    let (role, node) = (status["roleARN"].as_str().unwrap(), &world.node_names("workers").await[0]);
    let (usual_mib, aws_writes) = (world.operator().mib("VmHWM"), world.aws_writes());
    let stalls = async |world: &World, causes: &[&str]| {
        eventually("each group names its cause", async || {
            let all = world.unreadable_groups().await;
            let is_named = |cause: &&str| all.iter().any(|message| message.contains(cause));
            if all.len() == causes.len() && causes.iter().all(is_named) { Ok(()) } else { Err(all) }
        })
        .await;
    };

    // These come in a list.
    world.kill_operator().await;
    world.spoil_group("deep", json!({"kubeletExtraConfig": too_deep()})).await;
    world.spoil_group("large", json!({"kubeletExtraConfig": too_large(&json!({"a": 0}))})).await;
    world.spoil_node("future", far_future_taint()).await;
    world.aws_auth().strip(role).await;
    world.start_operator();
    let is_deep = "NodeGroup deep cannot be read: spec.kubeletExtraConfig is nested 130 deep";
    let is_large = "NodeGroup large cannot be read: spec.kubeletExtraConfig takes 469 KiB";
    stalls(&world, &[is_deep, is_large]).await;
    world.aws_auth().until_authorised(role).await;

    // This comes in a watch.
    world.spoil_node(node, too_many_labels()).await;
    stalls(&world, &[is_deep, is_large, &format!("Node {node} cannot be read: metadata takes")]).await;
    world.aws_auth().strip(NODE_ROLE).await;
    world.aws_auth().until_authorised(NODE_ROLE).await;
    let listed = world.drover(&["status"]).await.success();
    assert!(["deep", "large", "workers"].iter().all(|name| listed.contains(name)), "{listed}");
    let growth = world.operator().mib("VmHWM") - usual_mib;
    assert!(growth < 24.0, "{growth} MiB, and the large group alone decodes to 40");

    world.spoil_node(node, json!({})).await;
    world.spoil_group("deep", json!({})).await;
    tokio::join!(workers.ready(), deep.ready());
    assert_eq!(world.aws_writes(), aws_writes);

    world.spoil_group("deep", json!({"kubeletExtraConfig": too_deep()})).await;
    stalls(&world, &[is_deep, is_large]).await;
    world.kubectl(&["delete", "nodegroup", "-n", NAMESPACE, "--timeout=2m", "deep", "large"], "").await.success();
    assert!(world.stacks_of("deep").iter().all(StackInfo::is_deleted));
    assert!(!world.aws_auth().authorises_nodes(role).await);

    world.spoil_group("workers", json!({"kubeletExtraConfig": too_deep()})).await;
    stalls(&world, &["NodeGroup workers cannot be read"]).await;
    let orphan = r#"{"spec":{"deletionPolicy":"Orphan"}}"#;
    world
        .kubectl(&["patch", "nodegroup", "-n", NAMESPACE, "workers", "--type=merge", "-p", orphan], "")
        .await
        .success();
    world.kubectl(&["delete", "nodegroup", "-n", NAMESPACE, "--timeout=2m", "workers"], "").await.success();
    assert_eq!(world.live_instances_of("workers").len(), 1);
    world.finish().await;
}
