//! Pods that leave a group for another, and pods that have to come back.

use drover_e2e::{App, LowWater, until};
use drover_sandbox::ImageFlaw;
use serde_json::json;

use super::{evictions_of, group_of, left_of, start};

#[tokio::test]
async fn a_no_execute_taint_and_a_rename_move_pods_once_and_only_when_they_have_somewhere_to_go() {
    let world = start().await;
    let (pods, pool) = (world.pods(), json!({"pool": "apps"}));
    let workers = group_of(&world, "workers", 2, json!({"labels": pool})).await;
    let apps = [
        App::deployment("web", 3).keeping(2),
        App::deployment("api", 2)
            .with(json!({"nodeSelector": pool, "tolerations": [{"key": "dedicated", "operator": "Exists"}]})),
        App::deployment("anywhere", 1).tolerating_everything().preferring("workers"),
    ];
    pods.run(&apps).await;
    let (web, api) =
        (LowWater::of_pods(world.dev().client(), "web").await, LowWater::of_pods(world.dev().client(), "api").await);
    let old = world.live_instances_of("workers");
    let renamed = group_of(&world, "apps", 1, json!({"labels": {"pool": "aps"}})).await;

    workers.edit(json!({"taints": [{"key": "dedicated", "value": "api", "effect": "NoExecute"}]})).await;
    until("the nodes have the taint", async || {
        world.nodes_of("workers").await.iter().all(|node| json!(node.spec).to_string().contains("NoExecute"))
    })
    .await;
    workers.ready().await;
    assert_eq!(pods.running("web", 3).await, vec![world.node_names("apps").await.remove(0); 3]);
    assert_eq!(["web", "api", "anywhere"].map(|app| evictions_of(&world, app)), [3, 0, 0]);

    // The new group's label has a typo.
    workers.delete().await;
    let message = workers.shows("Ready", "DeletionHeld", "default/api-").await;
    assert!(message.contains("pool"), "{message}");
    assert_eq!((left_of(&world, &old), evictions_of(&world, "api")), (2, 0));

    renamed.edit(json!({"labels": pool})).await;
    workers.gone().await;
    pods.all_running(&apps).await;
    // It comes back to a cordoned node, and is evicted from each at most once.
    assert!((1..=2).contains(&evictions_of(&world, "anywhere")));
    assert!(web.lowest().await >= 2 && api.lowest().await >= 1);
    world.finish().await;
}

#[tokio::test]
async fn pods_that_crash_on_a_new_image_go_back_even_with_a_volume_or_a_toleration_of_the_cordon() {
    let world = start().await;
    let group = group_of(&world, "workers", 1, json!({})).await;
    let apps = [
        App::deployment("web", 2).keeping(1),
        App::stateful_set("db", 1),
        App::deployment("anywhere", 1).tolerating_everything(),
    ];
    world.pods().run(&apps).await;
    let (old, web) = (world.live_instances_of("workers"), LowWater::of_pods(world.dev().client(), "web").await);

    world.publish_flawed_image(ImageFlaw::CrashPods);
    group.edit(json!({"releaseVersion": "Latest"})).await;
    group.stalls("RolledBack", "CrashLoopBackOff").await;
    world.pods().all_running(&apps).await;
    assert_eq!((left_of(&world, &old), web.lowest().await), (1, 1));
    world.finish().await;
}
