//! Nodes join, run pods and fail as real ones do.

use drover_sandbox::{Identity, Options, Sandbox, StackStatus, Writer};
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Node, Pod};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::{Api, ResourceExt};
use serde_json::json;

use crate::support::{
    NODES_PROFILE, NODES_ROLE, eventually, node, node_entry, object, readiness, self_managed, settled, until,
    write_map_roles,
};

async fn console_says(sandbox: &Sandbox, index: usize, text: &str) {
    until(text, async || sandbox.instances().get(index).is_some_and(|instance| instance.console.contains(text))).await;
}

#[tokio::test]
async fn a_node_joins_once_it_is_mapped_runs_pods_and_goes_with_its_instance() {
    let sandbox = Sandbox::start(Options::default()).await.unwrap();
    let dev = sandbox.dev();
    let template = self_managed(&dev, &["--node-labels=team=db", "--register-with-taints=dedicated=db:NoSchedule"]);
    sandbox.create_stack("workers", &template, &[]).unwrap();
    settled(&sandbox, "workers", StackStatus::CreateComplete).await;
    console_says(&sandbox, 0, "Unauthorized").await;

    write_map_roles(dev.client(), &[node_entry(NODES_ROLE)]).await;
    let instance = sandbox.instances().remove(0);
    let joined = readiness(&dev, &instance.node_name, "True").await;
    assert_eq!(joined.labels()["team"], "db");
    let spec = joined.spec.unwrap();
    assert_eq!(spec.provider_id.unwrap(), format!("aws:///eu-west-1a/{}", instance.id));
    assert_eq!(spec.taints.unwrap()[0].key, "dedicated");

    let pods = Api::<Pod>::default_namespaced(dev.client());
    let spec = json!({"nodeName": instance.node_name, "containers": [{"name": "app", "image": "app"}]});
    pods.create(&PostParams::default(), &object(json!({"metadata": {"name": "app"}, "spec": spec}))).await.unwrap();
    until("the pod to run", async || pods.get("app").await.unwrap().status.unwrap().phase.unwrap() == "Running").await;
    pods.delete("app", &DeleteParams::default()).await.unwrap();
    until("the pod to end", async || pods.get_opt("app").await.unwrap().is_none()).await;

    sandbox.create_stack("db", &self_managed(&dev, &["--node-labels=node-role.kubernetes.io/db="]), &[]).unwrap();
    console_says(&sandbox, 1, "unknown 'kubernetes.io' or 'k8s.io' labels").await;
    let mut walled_in = self_managed(&dev, &[]);
    walled_in["Resources"]["Template"]["Properties"]["LaunchTemplateData"]["SecurityGroupIds"] = json!([]);
    sandbox.create_stack("walled-in", &walled_in, &[]).unwrap();
    console_says(&sandbox, 2, "i/o timeout").await;

    sandbox.kill_kubelet(&instance.node_name).unwrap();
    readiness(&dev, &instance.node_name, "Unknown").await;
    sandbox.delete_stack("workers").unwrap();
    settled(&sandbox, "workers", StackStatus::DeleteComplete).await;
    until("the node to go", async || node(&dev, &instance.node_name).await.is_none()).await;
    assert_eq!(sandbox.violations().await.unwrap(), []);
}

#[tokio::test]
async fn eks_breaks_the_nodes_that_share_a_role_with_fargate_or_a_managed_group() {
    let sandbox = Sandbox::start(Options::default()).await.unwrap();
    let dev = sandbox.dev();
    dev.create_managed_group("theirs", NODES_ROLE, 1).await.unwrap();
    assert_eq!(sandbox.node_groups()[0].status, "ACTIVE");
    let id = dev.launch_instance(NODES_PROFILE).unwrap();
    let name = sandbox.instances().into_iter().find(|instance| instance.id == id).unwrap().node_name;
    readiness(&dev, &name, "True").await;

    dev.delete_managed_group("theirs").await.unwrap();
    assert_eq!(dev.identity_of(NODES_ROLE).await.unwrap(), None);
    write_map_roles(dev.client(), &[node_entry(NODES_ROLE)]).await;
    dev.create_fargate_profile("apps", NODES_ROLE).await.unwrap();
    assert_eq!(dev.identity_of(NODES_ROLE).await.unwrap(), Some(Identity::fargate_node()));
    readiness(&dev, &name, "Unknown").await;

    write_map_roles(dev.client(), &[node_entry(NODES_ROLE)]).await;
    readiness(&dev, &name, "True").await;
    let history = dev.aws_auth_history().await.unwrap();
    let summary: Vec<_> =
        history.iter().map(|it| (it.writer == Writer::Eks, it.authorises_nodes(NODES_ROLE))).collect();
    assert_eq!(summary, [(true, true), (true, false), (false, true), (true, false), (false, true)]);
}

#[tokio::test]
async fn deployments_are_scheduled_and_budgets_hold() {
    let sandbox = Sandbox::start(Options { pods: true, ..Options::default() }).await.unwrap();
    let (dev, create) = (sandbox.dev(), PostParams::default());
    dev.create_managed_group("theirs", NODES_ROLE, 2).await.unwrap();
    assert_eq!(Api::<Node>::all(dev.client()).list(&ListParams::default()).await.unwrap().items.len(), 2);
    let (metadata, selector) =
        (json!({"name": "app", "labels": {"app": "app"}}), json!({"matchLabels": {"app": "app"}}));
    let template = json!({"metadata": metadata, "spec": {"containers": [{"name": "app", "image": "app"}]}});
    let deployment = object(json!({"metadata": metadata, "spec": {"selector": selector, "template": template}}));
    Api::<Deployment>::default_namespaced(dev.client()).create(&create, &deployment).await.unwrap();
    let budgets = Api::<PodDisruptionBudget>::default_namespaced(dev.client());
    let budget = object(json!({"metadata": metadata, "spec": {"selector": selector, "minAvailable": 1}}));
    budgets.create(&create, &budget).await.unwrap();
    eventually("a healthy pod", async || {
        let budget = serde_json::to_value(budgets.get("app").await.unwrap()).unwrap();
        (budget["status"]["currentHealthy"] == 1).then_some(())
    })
    .await;

    let pods = Api::<Pod>::default_namespaced(dev.client());
    let pod = pods.list(&ListParams::default()).await.unwrap().items.remove(0);
    let refusal = pods.evict(&pod.name_any(), &kube::api::EvictParams::default()).await.unwrap_err();
    assert!(matches!(refusal, kube::Error::Api(status) if status.code == 429));
}
