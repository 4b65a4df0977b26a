//! What starts a roll, what holds one back, and what is fixed without one.

use drover_e2e::{NODE_ROLE, World, until};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Node;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

const SHIELD: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

/// A version that is too new stalls a group only until the control plane has caught up.
#[tokio::test]
async fn a_new_image_or_control_plane_rolls_only_the_groups_that_ask() {
    let world = World::start().await;
    let own = world.apply_group_on(NODE_ROLE, "own", json!({})).await;
    let managed = world.apply_group("managed", json!({"type": "Managed"})).await;
    let latest = world.apply_group_on(NODE_ROLE, "latest", json!({"releaseVersion": "Latest"})).await;
    tokio::join!(own.ready(), managed.ready(), latest.ready());
    let runs = |status: &Value, release: &str| {
        status["revisions"][1].is_null() && status["revisions"][0]["releaseVersion"] == release
    };

    let release = format!("1.34.1-{}", world.publish_image());
    latest.when("has followed", |status| runs(status, &release)).await;
    own.when("shows the offer", |status| status["availableRelease"] == release).await;
    let early = world.apply_group_on(NODE_ROLE, "early", json!({"version": "1.35"})).await;
    early.stalls("VersionSkew", "newer than the control plane").await;
    world.dev().upgrade("1.35").unwrap();
    early.ready().await;
    for group in [&own, &managed] {
        assert!(runs(&group.reconciled().await, "1.34.1-20260101"));
        assert_eq!(world.instances_of(&group.name).len(), 1);
    }

    // An edit keeps the version and the image, or says that it cannot.
    own.edit(json!({"instanceType": "m7g.large"})).await;
    assert!(runs(&own.ready().await, "1.34.1-20260101"));
    own.edit(json!({"releaseVersion": "1.35.1-20260101"})).await;
    own.stalls("VersionRequired", "set spec.version").await;
    own.edit(json!({"version": "1.31", "releaseVersion": null})).await;
    own.stalls("VersionSkew", "three versions").await;
    own.edit(json!({"version": null, "releaseVersion": "1.34.9-20200101"})).await;
    own.stalls("ImageNotFound", "1.34.9-20200101").await;
    managed.edit(json!({"volumeSize": 100, "labels": {"still": "applied"}})).await;
    managed.stalls("VersionRequired", "set spec.version to \"1.35\"").await;
    managed.edit(json!({"version": "1.35"})).await;
    assert!(runs(&managed.ready().await, &release.replace("1.34", "1.35")));
    world.finish().await;
}

async fn shielded(world: &World) -> usize {
    world.nodes_of("first").await.iter().filter(|node| node.annotations().contains_key(SHIELD)).count()
}

#[tokio::test]
async fn a_maintenance_window_the_queue_and_a_pause_each_hold_a_roll() {
    let mut world = World::start().await;
    let window = |opens_in: i64| {
        let start = (Timestamp::now() + SignedDuration::from_hours(opens_in + 9)).strftime("%H:%M").to_string();
        json!({"maintenanceWindows": [{"start": start, "duration": "2h", "timeZone": "Asia/Tokyo"}]})
    };
    let cluster = world.apply_cluster(window(5)).await;
    let first = world.apply_group_on(NODE_ROLE, "first", json!({"desiredCapacity": 2})).await;
    let second = world.apply_group_on(NODE_ROLE, "second", json!({})).await;
    tokio::join!(first.ready(), second.ready());
    for (number, node) in world.node_names("first").await.iter().enumerate() {
        world.pods().run_on(node, &format!("pod-{number}")).await;
        world.pods().budget(&format!("pod-{number}"), 0).await;
    }

    first.edit(json!({"instanceType": "c6i.large", "maxSize": 6})).await;
    first.waits("WaitingForWindow", "opens at").await;
    assert_eq!((world.stacks_of("first").len(), world.scaling_group_of("first").max), (1, 6));
    cluster.edit(window(-1)).await;
    first.waits("Draining", "eviction was refused").await;
    world.drover(&["rollout", "restart", "second"]).await.success();
    second.waits("RolloutQueued", "platform/first").await;

    // The autoscaler can neither grow the revision on trial, nor reap its node or the one that is being drained.
    let new = world.stacks_of("first").remove(1).name;
    assert!(world.autoscale_up(&new).is_err());
    assert_eq!(shielded(&world).await, 2);

    cluster.edit(window(5)).await;
    cluster.ready().await;
    world.pods().drop_budget("pod-0").await;
    world.pods().drop_budget("pod-1").await;
    first.waits("WaitingForWindow", "opens at").await;
    let progress = async || {
        let rollout = first.reconciled().await["rollout"].take();
        json!([rollout["targetSize"], rollout["newNodes"], rollout["oldNodes"]])
    };
    assert_eq!(progress().await, json!([2, 1, 1]));

    world.drover(&["rollout", "pause", "first"]).await.success();
    first.waits("RolloutPaused", "drover rollout resume").await;
    cluster.edit(json!({"maintenanceWindows": null})).await;
    cluster.ready().await;
    // What a GitOps self-heal does.
    first.try_apply(&first.get().await["spec"]).await.unwrap();
    assert_eq!(progress().await, json!([2, 1, 1]));
    let table = world.drover(&["status"]).await.success();
    assert!(table.contains("first") && table.contains("second") && table.contains("paused"), "{table}");

    // And what a restore from Git does.
    let record = |stack: &drover_sandbox::StackInfo| stack.template.to_string().contains(r#"\"paused\":true"#);
    until("a stack has the pause on record", async || world.stacks_of("first").iter().any(record)).await;
    let spec = first.get().await["spec"].take();
    world.kill_operator().await;
    first.erase().await;
    first.try_apply(&spec).await.unwrap();
    world.start_operator();
    first.waits("RolloutPaused", "drover rollout resume").await;
    assert_eq!(progress().await, json!([2, 1, 1]));

    world.drover(&["rollout", "resume", "first"]).await.success();
    world.drover(&["status", "first", "--watch"]).await.success();
    tokio::join!(first.ready_with(2), second.ready_with(1));
    until("the shield is lifted", async || shielded(&world).await == 0).await;
    assert_eq!((world.instances_of("first").len(), world.instances_of("second").len()), (4, 2));

    // Restoring from Git loses the restart's annotation.
    second.patch(json!({"metadata": {"annotations": null}})).await;
    assert_eq!(second.reconciled().await["conditions"][0]["reason"], "NodesReady");
    assert!(world.drover(&["rollout", "pause", "nobody"]).await.failure().contains("nobody"));
    world.finish().await;
}

#[tokio::test]
async fn an_old_node_waits_for_its_successors_gpus_and_for_its_volumes_to_detach() {
    let world = World::start().await;
    let group = world.apply_group_on(NODE_ROLE, "gpus", json!({"instanceType": "g5.xlarge"})).await;
    group.ready().await;
    let set_status = async |node: &str, status: Value| {
        let patch = Patch::Merge(json!({"status": status}));
        Api::<Node>::all(world.dev().client()).patch_status(node, &PatchParams::default(), &patch).await.unwrap();
    };
    let old = world.node_names("gpus").await.remove(0);
    let volume = json!([{"name": "kubernetes.io/csi/ebs.csi.aws.com^vol-1", "devicePath": ""}]);
    set_status(&old, json!({"allocatable": {"nvidia.com/gpu": "1"}, "volumesAttached": volume})).await;

    group.edit(json!({"volumeSize": 200})).await;
    group.waits("WaitingForNodes", "no allocatable GPU").await;
    set_status(&world.instances_of("gpus")[1].node_name, json!({"allocatable": {"nvidia.com/gpu": "1"}})).await;
    group.waits("Draining", "volumes to detach").await;
    assert_eq!(world.live_instances_of("gpus").len(), 2);
    set_status(&old, json!({"volumesAttached": null})).await;
    group.ready_with(1).await;
    world.finish().await;
}

#[tokio::test]
async fn both_types_are_tagged_for_the_autoscaler_and_drift_is_reported_and_mended() {
    let world = World::start().await;
    let story = async |name: &str, type_: &str| {
        let taints = json!([{"key": "dedicated", "value": "batch", "effect": "NoSchedule"}]);
        let group = world.apply_group(name, json!({"type": type_, "labels": {"old": "1"}, "taints": taints})).await;
        group.ready().await;
        group.edit(json!({"labels": {"old": null, "node-role.kubernetes.io/new": ""}})).await;
        group.ready().await;
        let scaling = world.scaling_group_of(name);
        let tag = |key: &str| scaling.tags.get(&format!("k8s.io/cluster-autoscaler/{key}")).map(String::as_str);
        let keys = [
            "enabled",
            "dev",
            "node-template/taint/dedicated",
            "node-template/label/node-role.kubernetes.io/new",
            "node-template/label/old",
        ];
        assert_eq!(keys.map(tag), [Some("true"), Some("owned"), Some("batch:NoSchedule"), Some(""), None]);

        let reports = async |text: &str| {
            group.announces_that("Drifted", text).await;
            group.ready_with(1).await;
        };
        world.set_bounds(&scaling.name, 0, 50).unwrap();
        reports("changed the bounds to 0 to 50").await;
        assert_eq!((world.scaling_group_of(name).min, world.scaling_group_of(name).max), (1, 5));
        world.delete_stack(&world.revision_of(name).id).unwrap();
        reports("making it again").await;
        world.delete_scaling_group(&world.scaling_group_of(name).name).unwrap();
        reports("the group of stack").await;
        assert_eq!(world.stacks_of(name).len(), 4);
    };
    tokio::join!(story("own", "SelfManaged"), story("eks", "Managed"));
    world.finish().await;
}
