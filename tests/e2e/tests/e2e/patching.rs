//! The manual's pages on patching and upgrading, with their own commands. Only the soaks are shortened.

use drover_e2e::manual::{follow, steps_of};
use drover_e2e::{App, NAMESPACE, NODE_ROLE, Resource, World, merged, until};
use drover_sandbox::{ACCOUNT, ClusterOptions, ImageFlaw, Options, REGION};
use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

const CLUSTERS: [&str; 3] = ["dev", "staging", "prod"];
const SOAK: SignedDuration = SignedDuration::from_secs(4);

fn shortened(commands: &str) -> String {
    ["24h", "48h", "15m"].iter().fold(commands.into(), |text: String, soak| text.replace(soak, &format!("{SOAK:#}")))
}

/// A pod passes a trial in two seconds.
async fn group_of(world: &World, name: &str, size: u32, changes: Value) -> Resource {
    let spec = json!({"minSize": size, "drain": {"rescheduleTimeout": "20s"}});
    let group = world.apply_group_on(NODE_ROLE, name, merged(spec, changes)).await;
    group.ready_with(size).await;
    group
}

fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

#[tokio::test]
async fn a_bad_image_reaches_one_node_of_the_first_cluster_and_a_good_one_every_cluster_in_order() {
    let extra_clusters = CLUSTERS[1..].iter().map(|name| ClusterOptions::new(name, REGION, ACCOUNT)).collect();
    let world = World::start_with(Options { pods: true, extra_clusters, ..Options::default() }).await;
    let apps = [App::deployment("web", 2).keeping(1), App::deployment("api", 2)];
    let groups = join_all(CLUSTERS.map(async |cluster| {
        world.workload_cluster(cluster).apply(&json!({"region": REGION, "allowedNamespaces": [NAMESPACE]})).await;
        let spec = json!({"cluster": cluster, "rollout": {"joinTimeout": "40s"}});
        let group = group_of(&world, &format!("{cluster}-workers"), if cluster == "dev" { 2 } else { 1 }, spec).await;
        world.pods_in(cluster).run(&apps).await;
        group
    }))
    .await;
    let [set_up, look, refuse] = steps_of("patching");
    follow(&world, &shortened(&set_up)).await;
    let launched = || groups.iter().map(|group| world.instances_of(&group.name).len()).collect::<Vec<_>>();
    let all_running = async || _ = join_all(CLUSTERS.map(async |it| world.pods_in(it).all_running(&apps).await)).await;
    let originals = world.node_names("dev-workers").await;

    for (flaw, evidence, in_dev) in
        [(ImageFlaw::CrashPods, "CrashLoopBackOff", 3), (ImageFlaw::NoJoin, "containerd.sock", 4)]
    {
        let release = format!("1.34.1-{}", world.publish_flawed_image(flaw));
        assert!(groups[0].stalls("RolledBack", &release).await.contains(evidence));
        groups[0].announces_that("RolledBack", evidence).await;
        let is_refused =
            |status: &Value| status["releases"]["waiting"].to_string().contains(&format!("{release} has failed"));
        groups[1].when("has heard of it", is_refused).await;
        all_running().await;
        join_all(groups.iter().map(Resource::reconciled)).await;
        assert_eq!(launched(), [in_dev, 1, 1]);
        until("only the old nodes are left", async || world.node_names("dev-workers").await == originals).await;
    }
    let shown = follow(&world, &look).await.stdout;
    assert!(shown.contains("has yet to serve in cluster staging") && shown.contains("keeps failing"), "{shown}");
    assert!(world.operator().get("/metrics").await.1.contains(r#"drover_rollbacks_total{workload_cluster="dev"} 2"#));
    follow(&world, &refuse).await;
    groups[0].ready().await;

    let good = format!("1.34.1-{}", world.publish_image());
    let mut rolls = Vec::new();
    for group in &groups {
        let last =
            |status: &Value| status["history"].as_array().and_then(|rolls| rolls.last().cloned()).unwrap_or_default();
        let has_rolled = |status: &Value| last(status)["toRelease"] == good && last(status)["outcome"] == "Completed";
        rolls.push(last(&group.when("has taken the good release", has_rolled).await));
    }
    for pair in rolls.windows(2) {
        // Times are stored in whole seconds.
        let served = time(&pair[1]["startedAt"]).duration_since(time(&pair[0]["endedAt"]));
        assert!(served >= SOAK - SignedDuration::from_secs(1), "{rolls:#?}");
    }
    all_running().await;
    assert_eq!(launched(), [6, 2, 2]);
    assert!(world.drover(&["status", "--outdated"]).await.success().is_empty());
    world.finish().await;
}

#[tokio::test]
async fn a_group_moves_to_al2023_on_approval_is_upgraded_after_another_and_gets_a_fix_in_a_freeze() {
    let world = World::start_with(Options { pods: true, ..Options::default() }).await;
    let (workers, system) = tokio::join!(
        group_of(&world, "workers", 2, json!({"amiFamily": "AmazonLinux2", "version": "1.32"})),
        group_of(&world, "system", 1, json!({})),
    );
    let apps = [App::deployment("web", 2).keeping(1).on("workers")];
    world.pods().run(&apps).await;
    let refusal = world.drover(&["rollout", "approve", "workers"]).await.failure();
    assert!(refusal.contains("has no roll that is due"), "{refusal}");

    let [edit, approve] = steps_of("al2-to-al2023");
    assert!(follow(&world, &shortened(&edit)).await.stdout.contains("AwaitingApproval"));
    assert_eq!(world.instances_of("workers").len(), 3);
    follow(&world, &approve).await;

    world.dev().upgrade("1.35").unwrap();
    world.apply_cluster(json!({"maxConcurrentRollouts": 2})).await;
    let [upgrade] = steps_of("upgrading-kubernetes");
    follow(&world, &shortened(&upgrade)).await;
    let (first, second) = (system.ready().await, workers.ready().await);
    assert_eq!([&first["revisions"][0]["version"], &second["revisions"][0]["version"]], ["1.35", "1.35"]);
    assert!(time(&first["history"][0]["endedAt"]) <= time(&second["history"][1]["startedAt"]));

    let freeze = json!({"from": "2020-01-01T00:00:00Z", "until": "2120-01-01T01:00:00+01:00", "reason": "sale"});
    world.apply_cluster(json!({"freezes": [freeze]})).await.ready().await;
    system.edit(json!({"releaseVersion": "Latest"})).await;
    let fix = format!("1.35.1-{}", world.publish_image());
    system.waits("Frozen", "sale").await;
    workers.when("shows the offer", |status| status["availableRelease"] == fix).await;
    let [urgent] = steps_of("urgent-fix");
    assert!(follow(&world, &urgent).await.stdout.contains(&format!("rolls now (release {fix})")));
    assert_eq!(workers.ready().await["revisions"][0]["releaseVersion"], fix);
    assert_eq!(system.reconciled().await["conditions"][0]["reason"], "Frozen");
    world.pods().all_running(&apps).await;
    world.finish().await;
}
