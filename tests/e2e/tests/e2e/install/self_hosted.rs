//! Drover on nodes that it manages. The chart's pods meet the real scheduler, while a process does their work.

use drover_e2e::{LowWater, World, repository, run};
use drover_sandbox::{EksctlGroup, Options, REGION};
use serde_json::json;

const VALUES: &str = "image.repository=drover,crds.enabled=false,podLabels.app=drover";

#[tokio::test]
async fn drover_adopts_and_rolls_the_only_node_that_it_runs_on() {
    let world = World::start_with(Options { pods: true, ..Options::default() }).await;
    world.allow("--for-adoption");
    let (dev, pods) = (world.dev(), world.pods());
    dev.eksctl_create(&EksctlGroup { size: 1, ..EksctlGroup::managed("system") }).await.unwrap();
    let mut helm = world.tool("helm");
    helm.env("KUBECONFIG", dev.kubeconfig()).args(["install", "drover"]).arg(repository("charts/drover"));
    run(helm.args(["--namespace", "default", "--set", VALUES]), "").await.success();
    let old = pods.running("drover", 2).await.remove(0);

    let manifests = world.drover(&["import", "--cluster", "dev", "--region", REGION, "-o", "json"]).await.success();
    world.kubectl(&["apply", "-f", "-"], &manifests).await.success();
    let group = world.group("system");
    group.ready_with(1).await;

    let replicas = LowWater::of_pods(dev.client(), "drover").await;
    group.edit(json!({"volumeSize": 100})).await;
    group.ready_with(1).await;
    assert!(!pods.running("drover", 2).await.contains(&old));
    assert_eq!(replicas.lowest().await, 1, "one replica must always run, to go on with the roll");
    world.finish().await;
}
