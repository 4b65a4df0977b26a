//! The autoscaler, agents, volumes, load balancers and images behave as real ones do.

use std::time::Duration;

use drover_sandbox::{
    AutoscalerTimings, Breakage, CLEARS_TAINT, ImageFlaw, Model, Options, STORAGE_CLASS, Sandbox, Scaling, StackStatus,
    Timings, find_program,
};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::support::{
    NODES_ROLE, eventually, node_entry, readiness, self_managed, self_managed_with, settled, until, write_map_roles,
};

const AGENT_TAINT: &str = "node.cilium.io/agent-not-ready";

async fn start(options: Options) -> Sandbox {
    let sandbox = Sandbox::start(Options { pods: true, ..options }).await.unwrap();
    write_map_roles(sandbox.dev().client(), &[node_entry(NODES_ROLE)]).await;
    sandbox
}

/// Runs kubectl in `dev` with these space-separated arguments.
async fn kubectl(sandbox: &Sandbox, arguments: &str) -> String {
    let mut command = Command::new(find_program("kubectl").unwrap());
    command.env_clear().env("HOME", sandbox.dir()).env("KUBECONFIG", sandbox.dev().kubeconfig());
    let output = command.args(arguments.split(' ')).output().await.unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

async fn get(sandbox: &Sandbox, path: &str) -> Value {
    sandbox.dev().client().request(http::Request::get(path).body(Vec::new()).unwrap()).await.unwrap_or_default()
}

async fn create(sandbox: &Sandbox, object: &Value) {
    let file = sandbox.dir().join("object.json");
    std::fs::write(&file, object.to_string()).unwrap();
    kubectl(sandbox, &format!("create -f {}", file.display())).await;
}

/// A controller whose pods have this spec, with one container unless it has its own.
fn workload(kind: &str, name: &str, mut pod: Value) -> Value {
    pod.as_object_mut().unwrap().entry("containers").or_insert(json!([{"name": "app", "image": "app"}]));
    let labels = json!({"app": name});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// Waits until the app has one pod, and that passes a test.
async fn pod_of(sandbox: &Sandbox, app: &str, what: &str, test: impl Fn(&Value) -> bool) -> Value {
    eventually(&format!("a pod of {app} that {what}"), async || {
        let pods = get(sandbox, &format!("/api/v1/pods?labelSelector=app%3D{app}")).await["items"].take();
        (pods[1].is_null() && test(&pods[0])).then(|| pods[0].clone())
    })
    .await
}

fn runs(pod: &Value) -> bool {
    pod["status"]["containerStatuses"][0]["ready"] == true
}

#[test]
fn a_group_launches_in_the_zone_where_it_has_fewest_instances() {
    let model = Model::new(&Options::default()).unwrap();
    let private = model.dev().subnets().private;
    let subnets = [private[0].clone(), model.dev().create_subnet('a'), private[1].clone()];
    let group = json!({"VPCZoneIdentifier": subnets, "MinSize": "4", "MaxSize": "4"});
    model.deploy("workers", &self_managed_with(model.dev(), &json!({}), &group)).unwrap();
    let used: Vec<_> = model.instances().into_iter().map(|instance| instance.subnet_id).collect();
    assert_eq!(used, [0, 2, 1, 2].map(|index| subnets[index].clone()));
}

#[tokio::test]
async fn pods_wait_for_agents_and_volumes_complete_and_crash_and_nodes_are_targets() {
    // Long enough that polling sees each stage of a volume's move.
    let (unmount, detach) = (Duration::from_secs(15), Duration::from_secs(10));
    let timings = Timings { unmount, detach, ..Timings::default() };
    let sandbox = start(Options { timings, ..Options::default() }).await;
    let dev = sandbox.dev();
    let launch = async |stack: &str, flags: &[&str]| {
        sandbox.create_stack(stack, &self_managed(&dev, flags), &[]).unwrap();
        settled(&sandbox, stack, StackStatus::CreateComplete).await;
        let name = sandbox.instances().pop().unwrap().node_name;
        readiness(&dev, &name, "True").await;
        name
    };
    let node = async |name: &str| get(&sandbox, &format!("/api/v1/nodes/{name}")).await;

    sandbox.set_agent_delay(Duration::MAX);
    let first = launch("first", &[&format!("--register-with-taints={AGENT_TAINT}=true:NoSchedule")]).await;
    assert_eq!(node(&first).await["status"]["allocatable"]["cpu"], "1930m");
    let mut agent =
        workload("DaemonSet", "agent", json!({"tolerations": [{"key": AGENT_TAINT, "operator": "Exists"}]}));
    agent["spec"]["template"]["metadata"]["annotations"] = json!({CLEARS_TAINT: AGENT_TAINT});
    create(&sandbox, &agent).await;
    let mut db = workload("StatefulSet", "db", json!({}));
    let claim = json!({
        "storageClassName": STORAGE_CLASS,
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
    });
    db["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": claim}]);
    create(&sandbox, &db).await;
    pod_of(&sandbox, "agent", "runs", runs).await;
    pod_of(&sandbox, "db", "waits", |pod| pod["status"]["conditions"].to_string().contains("untolerated taint")).await;
    sandbox.set_agent_delay(Duration::ZERO);
    pod_of(&sandbox, "db", "runs", runs).await;
    let volume = get(&sandbox, "/api/v1/persistentvolumes").await["items"][0].take();
    assert!(volume["spec"]["nodeAffinity"].to_string().contains("eu-west-1a"), "{volume}");

    kubectl(&sandbox, "create job report --image app -- sleep 0.5").await;
    kubectl(&sandbox, "wait job report --for condition=Complete --timeout 2m").await;

    kubectl(&sandbox, "create service loadbalancer db --tcp 80").await;
    kubectl(&sandbox, &format!("cordon {first}")).await;
    let second = launch("second", &[]).await;
    until("both nodes to be targets", async || dev.load_balancer_targets().len() == 2).await;
    until("the cordon's taint", async || node(&first).await["spec"].to_string().contains("io/unschedulable")).await;
    kubectl(&sandbox, &format!("label node {first} node.kubernetes.io/exclude-from-external-load-balancers=")).await;
    until("one target to be left", async || dev.load_balancer_targets() == [second.clone()]).await;

    kubectl(&sandbox, "delete pod db-0 --wait=false").await;
    let mut stages = Vec::new();
    until("the pod to run on the second node", async || {
        let pod = get(&sandbox, "/api/v1/namespaces/default/pods/db-0").await;
        let has_moved = pod["spec"]["nodeName"] == second;
        let status = node(&first).await["status"].take();
        if has_moved {
            stages.push((!status["volumesInUse"].is_null(), !status["volumesAttached"].is_null(), runs(&pod)));
        }
        has_moved && runs(&pod)
    })
    .await;
    stages.dedup();
    stages.retain(|stage| *stage != (false, false, false));
    assert_eq!(stages, [(true, true, false), (false, true, false), (false, false, true)]);

    sandbox.publish_flawed_image(ImageFlaw::CrashPods);
    let third = launch("third", &[]).await;
    create(&sandbox, &workload("Deployment", "web", json!({"nodeName": third}))).await;
    let restarts = |pod: &Value| pod["status"]["containerStatuses"][0]["restartCount"].as_u64() > Some(1);
    let pod = pod_of(&sandbox, "web", "restarts", restarts).await;
    assert!(!runs(&pod) && pod["status"].to_string().contains("CrashLoopBackOff"), "{pod}");
}

#[tokio::test]
async fn the_autoscaler_grows_from_zero_shrinks_and_gives_up_on_what_does_not_come() {
    let sandbox = start(Options::default()).await;
    let dev = sandbox.dev();
    let create_group = async |name: &str, tags: &[&str]| {
        let mut template = self_managed(&dev, &[&format!("--node-labels=pool={name}")]);
        let tag =
            |key| json!({"Key": format!("k8s.io/cluster-autoscaler/{key}"), "Value": name, "PropagateAtLaunch": true});
        let group = &mut template["Resources"]["Group"]["Properties"];
        (group["MinSize"], group["MaxSize"]) = ("0".into(), "2".into());
        group["Tags"].as_array_mut().unwrap().extend(tags.iter().map(tag));
        sandbox.create_stack(name, &template, &[]).unwrap();
        settled(&sandbox, name, StackStatus::CreateComplete).await.resources["Group"].clone()
    };
    let scaling_group = create_group("batch", &["enabled", "dev", "node-template/label/pool"]).await;
    create_group("hidden", &["node-template/label/pool"]).await;
    create_group("unlabelled", &["enabled", "dev"]).await;
    let autoscaler = dev.start_autoscaler(AutoscalerTimings::default()).await.unwrap();
    let status =
        kubectl(&sandbox, "get configmap cluster-autoscaler-status -n kube-system -o jsonpath={.data.status}").await;
    assert!(status.contains("autoscalerStatus: Running"), "{status}");
    let sizes = || sandbox.scaling_groups().iter().map(|group| group.desired).collect::<Vec<_>>();
    let does =
        async |action: Scaling| until(&format!("{action:?}"), async || autoscaler.actions().contains(&action)).await;

    // Each pod takes more than half a node.
    for pool in ["hidden", "unlabelled", "batch"] {
        let container = json!({"name": "app", "image": "app", "resources": {"requests": {"cpu": "1"}}});
        create(
            &sandbox,
            &workload("Deployment", pool, json!({"nodeSelector": {"pool": pool}, "containers": [container]})),
        )
        .await;
    }
    pod_of(&sandbox, "batch", "runs", runs).await;
    assert_eq!(sizes(), [1, 0, 0]);
    kubectl(&sandbox, "scale deployment batch --replicas 3").await;
    kubectl(&sandbox, "wait deployment batch --for jsonpath={.status.readyReplicas}=2 --timeout 2m").await;
    assert_eq!(sizes(), [2, 0, 0]);

    let [kept, spare] = sandbox.instances().try_into().unwrap();
    let disabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled=true";
    kubectl(&sandbox, &format!("annotate node {} {disabled}", kept.node_name)).await;
    kubectl(&sandbox, "scale deployment batch --replicas 0").await;
    does(Scaling::RemovedUnneeded { node: spare.node_name }).await;

    let no_capacity = sandbox.cause(Breakage::NoCapacity { instance_type: "m6i.large".into() });
    sandbox.autoscale(&scaling_group, 2).unwrap();
    does(Scaling::DroppedFailedLaunches { scaling_group: scaling_group.clone(), to: 1 }).await;
    no_capacity.clear();

    // Of three instances that cannot join, the minimum keeps two.
    sandbox.publish_flawed_image(ImageFlaw::NoJoin);
    let broken = create_group("broken", &["enabled", "dev"]).await;
    sandbox.set_bounds(&broken, 2, 3).unwrap();
    sandbox.autoscale(&broken, 3).unwrap();
    let oldest = eventually("a launch", async || sandbox.instances().into_iter().nth(2)).await;
    does(Scaling::RemovedUnregistered { instance_id: oldest.id }).await;
    sandbox.set_bounds(&broken, 2, 4).unwrap();
    until("a later scan", async || {
        get(&sandbox, "/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status")
            .await
            .to_string()
            .contains("maxSize: 4")
    })
    .await;
    assert_eq!((sizes(), autoscaler.actions().len()), (vec![1, 0, 0, 2], 5), "{:?}", autoscaler.actions());
}
