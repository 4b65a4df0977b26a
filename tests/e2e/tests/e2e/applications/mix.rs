//! Rolls under the workloads of a real cluster, with cluster-autoscaler running.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use drover_e2e::{App, LowWater, Resource, World, until};
use drover_sandbox::{AutoscalerHandle, AutoscalerTimings, ImageFlaw, Scaling};
use serde_json::json;

use super::{evictions_of, group_of, left_of, start};

const AGENT_TAINT: &str = "node.cilium.io/agent-not-ready";
const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";

fn mix() -> [App; 8] {
    [
        App::agent("cilium", AGENT_TAINT),
        App::deployment("web", 4).keeping(3).balanced(),
        // The autoscaler would take both replicas of these two at once.
        App::deployment("api", 2).together().annotated(SAFE_TO_EVICT, "false"),
        App::stateful_set("db", 2).annotated(SAFE_TO_EVICT, "false"),
        // One node has two, and the second can go nowhere while that node counts as a domain.
        App::deployment("spread", 4).spread(),
        App::deployment("apart", 3).apart(),
        App::deployment("anywhere", 1).tolerating_everything(),
        App::job("report", 3),
    ]
}

/// Three nodes that run the mix.
struct Cluster {
    world: World,
    group: Resource,
    autoscaler: AutoscalerHandle,
    /// For each app of several replicas.
    ready_pods: Vec<(String, LowWater)>,
}

impl Cluster {
    async fn start(type_: &str, timings: AutoscalerTimings) -> Self {
        let world = start().await;
        let [agent, apps @ ..] = mix();
        world.pods().install(&agent).await;
        let taints = json!([{"key": AGENT_TAINT, "value": "true", "effect": "NoSchedule"}]);
        let group = group_of(&world, "workers", 3, json!({"type": type_, "maxSize": 6, "taints": taints})).await;
        world.pods().run(&apps).await;
        until("every node is a target", async || world.dev().load_balancer_targets().len() == 3).await;
        let autoscaler = world.dev().start_autoscaler(timings).await.unwrap();
        let mut ready_pods = Vec::new();
        for app in apps.into_iter().filter(|app| app.replicas > Some(1)) {
            let low_water = LowWater::of_pods(world.dev().client(), &app.name).await;
            ready_pods.push((app.name, low_water));
        }
        Self { world, group, autoscaler, ready_pods }
    }

    /// Rolls to a new image, and kills the operator at seeded times until the old nodes are gone.
    async fn roll_under_fire(&mut self, seed: u64) {
        let (old, mut dice) = (self.world.live_instances_of("workers"), fastrand::Rng::with_seed(seed));
        self.world.publish_image();
        self.roll_to_the_newest_image().await;
        // Each kill in the middle of an eviction can make Kubernetes hold a PodDisruptionBudget for two minutes.
        let deadline = Instant::now() + Duration::from_mins(12);
        while left_of(&self.world, &old) > 0 {
            assert!(Instant::now() < deadline, "the roll does not end: {}", self.group.status().await);
            tokio::time::sleep(Duration::from_millis(dice.u64(1500..8000))).await;
            self.world.restart_operator().await;
            self.world.operator().logged("leading").await;
        }
        self.group.ready().await;
        assert_eq!(self.group.events("PodsCannotMove").await, [""; 0]);

        assert!(!self.world.calls_of("TerminateInstanceInAutoScalingGroup").is_empty(), "the autoscaler did it all");

        let pods = self.world.pods();
        // A kill can cut off an eviction's answer, so all count but those that were refused.
        let mut writes = self.world.kubernetes_writes().unwrap();
        writes.retain(|write| !(400..500).contains(&write.code));
        let evictions = writes.iter().filter(|write| write.subresource.as_deref() == Some("eviction"));
        let evicted: BTreeSet<_> = evictions.map(|write| write.name.as_str()).collect();
        assert!(evicted.is_superset(&["db-0", "db-1"].into()), "{evicted:?}");
        assert_ne!(pods.events("Pod", "db-").await, [""; 0]);
        let mut explained = 0;
        for instance in &old {
            let removed = Scaling::RemovedUnneeded { node: instance.node_name.clone() };
            let has_event = !pods.events("Node", &instance.node_name).await.is_empty();
            explained += usize::from(has_event || self.autoscaler.actions().contains(&removed));
        }
        assert_eq!(explained, old.len());
    }

    async fn roll_to_the_newest_image(&self) {
        self.group.edit(json!({"releaseVersion": self.world.dev().recommended_release().unwrap()})).await;
    }

    async fn finish(self) {
        self.world.pods().all_running(&mix()).await;
        for (app, low_water) in self.ready_pods {
            let fewest = if app == "web" { 3 } else { 1 };
            assert!(low_water.lowest().await >= fewest, "{app} had fewer than {fewest} Ready pods");
        }
        assert!(self.world.nodes_of("workers").await.len() >= 3);
        self.world.finish().await;
    }
}

#[tokio::test]
async fn a_self_managed_roll_ends_by_itself_and_every_application_survives() {
    let mut cluster = Cluster::start("SelfManaged", AutoscalerTimings::default()).await;
    cluster.roll_under_fire(1).await;
    cluster.finish().await;
}

#[tokio::test]
async fn a_managed_roll_ends_by_itself_and_every_application_survives() {
    let mut cluster = Cluster::start("Managed", AutoscalerTimings::default()).await;
    cluster.roll_under_fire(2).await;
    cluster.finish().await;
}

#[tokio::test]
async fn a_roll_to_nodes_on_which_nothing_works_stalls_with_the_cause_and_every_application_runs() {
    // The autoscaler is quick to give up on an instance, and leaves the nodes alone.
    let timings = AutoscalerTimings {
        provision: Duration::from_secs(8),
        unneeded: Duration::from_hours(1),
        ..AutoscalerTimings::default()
    };
    let cluster = Cluster::start("SelfManaged", timings).await;
    let Cluster { world, group, autoscaler, .. } = &cluster;
    let (old, good) = (world.live_instances_of("workers"), world.dev().recommended_release().unwrap());
    let is_untouched = || left_of(world, &old) == 3 && mix().iter().all(|app| evictions_of(world, &app.name) == 0);
    group.edit(json!({"rollout": {"joinTimeout": "10s", "onRegression": "Pause"}})).await;

    world.publish_flawed_image(ImageFlaw::NoJoin);
    cluster.roll_to_the_newest_image().await;
    group.stalls("BootstrapFailed", "containerd.sock").await;
    let removals =
        || autoscaler.actions().iter().filter(|it| matches!(it, Scaling::RemovedUnregistered { .. })).count();
    until("the autoscaler has removed a second successor", async || removals() >= 2).await;
    assert_eq!(group.reconciled().await["rollout"]["targetSize"], 3);
    assert!(is_untouched());

    world.set_agent_delay(Duration::MAX);
    world.publish_image();
    cluster.roll_to_the_newest_image().await;
    group.stalls("NodesNotReady", AGENT_TAINT).await;
    assert!(is_untouched());

    world.publish_flawed_image(ImageFlaw::CrashPods);
    cluster.roll_to_the_newest_image().await;
    let image = world.dev().image_id().unwrap();
    until("the last image's node has gone", async || {
        let live = world.live_instances_of("workers");
        live.iter().all(|instance| instance.image_id == image || instance.image_id == old[0].image_id)
    })
    .await;
    world.set_agent_delay(Duration::ZERO);
    group.stalls("PodsCannotMove", "keeps failing on new nodes").await;
    group.announces("PodsCannotMove").await;
    assert_eq!(left_of(world, &old), 3);
    for app in mix().iter().filter(|app| app.replicas.is_some()) {
        until(&format!("{} runs", app.name), async || !world.pods().nodes_of(&app.name).await.is_empty()).await;
    }

    group.edit(json!({"releaseVersion": good})).await;
    group.ready().await;
    assert_eq!(left_of(world, &old), 3);
    cluster.finish().await;
}
