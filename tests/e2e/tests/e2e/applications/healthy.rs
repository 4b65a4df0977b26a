//! Work that nothing should hold.

use drover_e2e::{App, NODE_ROLE, Resource, World, merged, until};
use drover_sandbox::{AutoscalerTimings, Scaling, StackInfo};
use serde_json::{Value, json};

use super::{evictions_of, group_of, left_of, start};

async fn was_never_held(group: &Resource) {
    for reason in ["PodsCannotMove", "NodesNotJoining", "DrainTimedOut", "DeletionHeld"] {
        assert_eq!(group.events(reason).await, [""; 0], "{}", group.name);
    }
}

async fn roll(world: &World, group: &Resource, edit: Value, size: u32) {
    let (old, revision) = (world.live_instances_of(&group.name), world.revision_of(&group.name).id);
    group.edit(edit).await;
    group.ready_with(size).await;
    assert!(left_of(world, &old) == 0 && world.revision_of(&group.name).id != revision, "{}", group.name);
    was_never_held(group).await;
}

#[tokio::test]
async fn rolls_are_not_held_by_jobs_a_scale_down_no_nodes_another_architecture_or_a_volumes_zone() {
    let world = start().await;
    world.apply_cluster(json!({"maxConcurrentRollouts": 5})).await;
    let (pods, larger) = (world.pods(), || json!({"volumeSize": 100}));
    let group_of = async |name, size, changes| {
        group_of(&world, name, size, merged(json!({"iam": {"instanceRoleARN": NODE_ROLE}}), changes)).await
    };

    let jobs = async {
        let group = group_of("jobs", 1, json!({})).await;
        pods.install(&App::job("report", 2).on("jobs")).await;
        pods.running("report", 1).await;
        roll(&world, &group, larger(), 1).await;
    };
    let scale_down = async {
        let group = group_of("shop", 2, json!({})).await;
        pods.run(&[App::deployment("cart", 6).on("shop").spread()]).await;
        // The spread lets only one of a node's three pods arrive, so the others are awaited when this happens.
        let scale = async {
            until("a pod is evicted", async || evictions_of(&world, "cart") > 0).await;
            pods.scale("cart", 2).await;
        };
        tokio::join!(roll(&world, &group, larger(), 2), scale);
        pods.running("cart", 2).await;
    };
    let empty = async {
        let group = group_of("empty", 0, json!({"desiredCapacity": 0})).await;
        roll(&world, &group, larger(), 0).await;
        assert_eq!(world.instances_of("empty"), []);
    };
    let architecture = async {
        let group = group_of("arm", 1, json!({})).await;
        let app = App::deployment("portable", 2).with(json!({"nodeSelector": {
            "eks.drover.dev/nodegroup": "arm",
            "kubernetes.io/os": "linux",
        }}));
        pods.run(&[app]).await;
        roll(&world, &group, json!({"instanceType": "m7g.large"}), 1).await;
        pods.running("portable", 2).await;
    };
    let zone = async {
        // Auto Scaling comes to the last zone last.
        let subnets = world.dev().subnets().private;
        let group = group_of("storage", 1, json!({"subnets": [subnets[2]], "privateNetworking": true})).await;
        pods.run(&[App::stateful_set("db", 1).on("storage")]).await;
        roll(&world, &group, json!({"subnets": subnets}), 1).await;
        let [instance] = world.live_instances_of("storage").try_into().unwrap();
        assert_eq!((pods.running("db", 1).await, &*instance.zone), (vec![instance.node_name], "eu-west-1c"));
    };
    tokio::join!(jobs, scale_down, empty, architecture, zone);
    world.finish().await;
}

#[tokio::test]
async fn a_deletion_waits_for_a_group_that_scales_from_zero_and_one_confirmation_tears_a_cluster_down() {
    let world = start().await;
    let (pods, pool) = (world.pods(), json!({"pool": "apps"}));
    let (old, new) = tokio::join!(
        group_of(&world, "old", 1, json!({"labels": pool})),
        group_of(&world, "new", 0, json!({"labels": pool, "desiredCapacity": 0, "type": "Managed"})),
    );
    let apps = [App::deployment("web", 2).keeping(1).balanced(), App::deployment("api", 2)];
    let apps = apps.map(|app| app.with(json!({"nodeSelector": pool})));
    pods.run(&apps).await;
    let autoscaler = world.dev().start_autoscaler(AutoscalerTimings::default()).await.unwrap();

    old.remove().await;
    pods.all_running(&apps).await;
    let growth = Scaling::Grew { scaling_group: world.scaling_group_of("new").name, to: 1 };
    assert!(autoscaler.actions().contains(&growth), "{:?}", autoscaler.actions());

    // A confirmation does not overrule a PodDisruptionBudget.
    pods.drop_budget("web").await;
    let cluster = world.workload_cluster("dev");
    cluster.annotate("eks.drover.dev/confirm-delete", "true").await;
    tokio::join!(cluster.remove(), new.remove());
    assert!(world.stacks().iter().all(StackInfo::is_deleted));
    world.finish().await;
}
