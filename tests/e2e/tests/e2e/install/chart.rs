//! The real Helm. The sandbox runs no containers, so a process stands in for the pod, with its arguments and its token.

use std::fs;
use std::path::Path;

use drover_e2e::{
    NODE_ROLE, OPERATOR_ROLE, Operator, Output, World, drover, isolated, merged, repository, role, run, until,
};
use drover_sandbox::{KubernetesWrite, Options};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{of_kind, render};

const HOME: &str = "drover-system";
/// The lease outlasts any stall of a busy machine.
const VALUES: &str = "image.repository=drover,metrics.host=127.0.0.1,operator.leaseDuration=1m";

#[tokio::test]
async fn the_chart_installs_does_the_main_job_upgrades_and_leaves_everything_running() {
    let mut world = World::empty(Options::default()).await;
    world.create_namespace(HOME).await;
    kubectl(&world, &format!("label namespace {HOME} pod-security.kubernetes.io/enforce=restricted"), "")
        .await
        .success();

    // An earlier release, whose CRD lacks something of today's.
    let (chart, earlier) = (repository("charts/drover"), world.dir().join("earlier"));
    run(world.command("cp").arg("-R").args([&chart, &earlier]), "").await.success();
    let crd = earlier.join("files/crds/nodegroups.yaml");
    fs::write(&crd, fs::read_to_string(&crd).unwrap().replace("    - ng\n", "    - former\n")).unwrap();
    helm(&world, "install", &earlier, VALUES).await;
    let listing = async || kubectl(&world, "get workloadclusters,nodegroups,identitymappings", "").await;
    until("the CRDs are served", async || listing().await.code == Some(0)).await;
    let short_names = "get crd nodegroups.eks.drover.dev -o jsonpath={.spec.names.shortNames[*]}";
    assert_eq!(kubectl(&world, short_names, "").await.success(), "former");

    let mut pod = merged(pod_template(&world).await, json!({"apiVersion": "v1", "kind": "Pod"}));
    pod["metadata"]["name"] = "drover".into();
    kubectl(&world, "create --dry-run=server -f -", &pod.to_string()).await.success();
    pod["spec"]["containers"][0]["securityContext"]["capabilities"] = Value::Null;
    let refusal = kubectl(&world, "create --dry-run=server -f -", &pod.to_string()).await.failure();
    assert!(refusal.contains("violates PodSecurity \"restricted"), "{refusal}");
    for excess in ["get secrets", "delete nodegroups", "create identitymappings", "update leases/another"] {
        let question = format!("auth can-i {excess} --as system:serviceaccount:{HOME}:drover");
        assert_eq!(kubectl(&world, &question, "").await.stdout.trim(), "no", "{excess}");
    }

    world.bootstrap("dev", OPERATOR_ROLE).await;
    let mut first = start_pod(&world, "drover-first").await;
    let cluster = world.apply_cluster(json!({})).await;
    let (group, mapping) =
        (world.apply_group("workers", json!({})).await, world.apply_mapping("team", json!({})).await);
    let (brief_group, brief_mapping) =
        (world.apply_group_on(NODE_ROLE, "brief", json!({})).await, world.apply_mapping("brief", json!({})).await);
    tokio::join!(group.ready_with(1), mapping.ready(), brief_group.ready_with(1), brief_mapping.ready());

    // An event that recurs is patched, and a deletion reads its namespace and its CRD.
    for _ in 0..2 {
        world.aws_auth().strip(NODE_ROLE).await;
        world.aws_auth().until_authorised(NODE_ROLE).await;
        cluster.reconciled().await;
        tokio::join!(cluster.announces("AccessRestored"), brief_group.announces("AccessRestored"));
    }
    let patches_event =
        |write: &KubernetesWrite| write.resource == "events" && write.verb == "patch" && write.succeeded();
    until("an event is patched", async || world.kubernetes_writes().unwrap().iter().any(patches_event)).await;
    tokio::join!(brief_group.remove(), brief_mapping.remove());
    assert_eq!(world.aws_auth().identity(&role("brief")).await, None);

    // An upgrade: the new pod is ready while it stands by, and takes over when the old one ends.
    cluster.reconciled().await;
    let before = (world.aws_writes(), world.stacks(), world.aws_auth().data().await);
    helm(&world, "upgrade", &chart, &format!("{VALUES},operator.awsRate=50,dashboard.enabled=true")).await;
    assert_eq!(kubectl(&world, short_names, "").await.success(), "ng");
    let mut second = start_pod(&world, "drover-second").await;
    assert_eq!(second.logged("standing by").await["leader"], "drover-first");
    let container = pod_template(&world).await["spec"]["containers"][0].take();
    assert!(container["args"].as_array().unwrap().contains(&"--aws-rate=50".into()));
    for probe in ["livenessProbe", "readinessProbe"] {
        assert_eq!(second.get(container[probe]["httpGet"]["path"].as_str().unwrap()).await.0, 200);
    }
    first.signal(Signal::SIGTERM);
    assert!(first.exited().await.success());
    first.logged("released the leader's Lease").await;
    group.reconciled().await;
    let refused: Vec<_> = world.kubernetes_writes().unwrap().into_iter().filter(|write| write.code == 403).collect();
    assert_eq!(refused, []);

    run(world.tool("helm").args(["uninstall", "drover", "--namespace", HOME]), "").await.success();
    second.signal(Signal::SIGTERM);
    second.exited().await;
    let installed = "get deployments,serviceaccounts,clusterroles,crds -l app.kubernetes.io/name=drover -o name";
    let left = kubectl(&world, installed, "").await.success();
    assert!(
        left.lines().count() == 3 && left.lines().all(|name| name.starts_with("customresourcedefinition")),
        "{left}"
    );
    for resource in [&cluster, &group, &mapping] {
        let metadata = resource.get().await["metadata"].take();
        assert!(metadata.is_object() && metadata["deletionTimestamp"].is_null(), "{metadata}");
    }

    // Installing again picks everything up. With the same name, the pod need not wait for the lease to lapse.
    helm(&world, "install", &chart, VALUES).await;
    world.operator = Some(start_pod(&world, "drover-second").await);
    tokio::join!(group.reconciled(), mapping.reconciled());
    tokio::join!(group.ready_with(1), mapping.ready());
    assert_eq!((world.aws_writes(), world.stacks(), world.aws_auth().data().await), before);
    world.finish().await;
}

#[tokio::test]
async fn values_take_effect_or_are_refused_by_name() {
    for (values, complaint) in [
        ("replicas=2", "set image.repository"),
        ("image.repository=drover,replica=1", "replica"),
        ("image.repository=drover,operator.logLevel=loud", "logLevel"),
        ("image.repository=drover,serviceAccount.create=false", "set serviceAccount.name"),
        ("image.repository=drover,prometheusRule.enabled=true,prometheusRule.disabled={Typo}", "no such alert: Typo"),
    ] {
        let refusal = render(values).await.failure();
        assert!(refusal.contains(complaint), "{refusal}");
    }

    let usual = render("image.repository=drover").await.success();
    let printed = run(isolated(drover()).arg("crds"), "").await.success();
    let (crds, printed) = (of_kind(&usual, "CustomResourceDefinition"), of_kind(&printed, "CustomResourceDefinition"));
    // Helm writes 20.0 as 20.
    let spec = |crd: &Value| crd["spec"].to_string().replace(".0,", ",").replace(".0}", "}");
    assert!(crds.len() == 3 && printed.iter().all(|crd| crds.iter().any(|ours| spec(ours) == spec(crd))));
    assert_eq!(of_kind(&usual, "Deployment")[0]["spec"]["replicas"], 2);
    assert_eq!(of_kind(&usual, "PodDisruptionBudget")[0]["spec"]["maxUnavailable"], 1);
    assert!(usual.contains("--metrics-address=0.0.0.0:8080") && !usual.contains("monitoring.coreos.com"));
    assert!(!render("image.repository=drover,crds.keep=false").await.success().contains("resource-policy"));

    let digest = format!("sha256:{}", "0".repeat(64));
    let irsa = r"serviceAccount.annotations.eks\.amazonaws\.com/role-arn=irsa";
    let values = format!("image.repository=drover,image.digest={digest},crds.enabled=false,metrics.host=::,{irsa}");
    let changed = render(&values).await.success();
    assert!(changed.contains(&format!("drover@{digest}")) && changed.contains("--metrics-address=[::]:8080"));
    assert_eq!(of_kind(&changed, "CustomResourceDefinition").len(), 0);
    assert_eq!(of_kind(&changed, "ServiceAccount")[0]["metadata"]["annotations"]["eks.amazonaws.com/role-arn"], "irsa");
}

async fn helm(world: &World, verb: &str, chart: &Path, values: &str) {
    let mut helm = world.tool("helm");
    run(helm.args([verb, "drover"]).arg(chart).args(["--namespace", HOME, "--set", values]), "").await.success();
}

async fn kubectl(world: &World, words: &str, input: &str) -> Output {
    world.kubectl(&words.split(' ').chain(["--namespace", HOME]).collect::<Vec<_>>(), input).await
}

async fn pod_template(world: &World) -> Value {
    let template = kubectl(world, "get deployment drover -o jsonpath={.spec.template}", "").await.success();
    serde_json::from_str(&template).unwrap()
}

/// Runs the installed Deployment's container. Only the port differs, since tests run side by side.
async fn start_pod(world: &World, name: &str) -> Operator {
    let pod = pod_template(world).await["spec"].take();
    let account = pod["serviceAccountName"].as_str().unwrap();
    world.use_service_account(HOME, account).await;

    let container = &pod["containers"][0];
    let address = format!("127.0.0.1:{}", container["ports"][0]["containerPort"]);
    let arguments: Vec<String> = serde_json::from_value(container["args"].clone()).unwrap();
    assert!(arguments.contains(&format!("--metrics-address={address}")), "{arguments:?}");
    let variables = container["env"].as_array().unwrap().iter().map(|variable| {
        assert_eq!(variable["valueFrom"]["fieldRef"]["fieldPath"], "metadata.name");
        (variable["name"].as_str().unwrap(), name)
    });
    let arguments = arguments.iter().map(|argument| argument.replace(&address, "127.0.0.1:0"));
    world.spawn_container(OPERATOR_ROLE, arguments, &variables.collect::<Vec<_>>())
}
