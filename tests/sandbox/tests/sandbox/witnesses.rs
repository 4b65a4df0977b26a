//! A stand-in operator that breaks promises, to show that the records reach the rules.

use std::io::{Read, Write};

use base64::prelude::*;
use drover_sandbox::{Options, Promise, Sandbox, StackStatus, Writer};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{ApiResource, DynamicObject, EvictParams, GroupVersionKind, Patch, PatchParams, PostParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};
use serde_json::{Value, json};

use crate::support::{NODES_ROLE, aws, node_entry, object, readiness, self_managed, settled, until, write_map_roles};

fn variable(sandbox: &Sandbox, name: &str) -> String {
    sandbox.env().into_iter().find(|(key, _)| key == name).unwrap().1
}

/// Has the CLI sign a call, and sends it on under another user agent, as the operator would.
fn call_as_operator(sandbox: &Sandbox, arguments: &str) {
    let relay = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let arguments = format!("{arguments} --endpoint-url http://{}", relay.local_addr().unwrap());
    let endpoint = variable(sandbox, "AWS_ENDPOINT_URL").replace("http://", "");
    std::thread::spawn(move || {
        let (mut client, mut server) = (relay.accept().unwrap().0, std::net::TcpStream::connect(endpoint).unwrap());
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            let mut byte = [0];
            client.read_exact(&mut byte).unwrap();
            head.extend(byte);
        }
        server.write_all(String::from_utf8(head).unwrap().replace("aws-cli/", "operator/").as_bytes()).unwrap();
        let (mut body, mut upstream) = (client.try_clone().unwrap(), server.try_clone().unwrap());
        std::thread::spawn(move || std::io::copy(&mut body, &mut upstream));
        std::io::copy(&mut server, &mut client)
    });
    aws(&sandbox.env(), &arguments).unwrap();
}

/// The operator's way into the workload cluster: the endpoint from EKS, and a token from the CLI.
fn workload_client(sandbox: &Sandbox) -> Client {
    let mut env = sandbox.env();
    let cluster = aws(&env, "eks describe-cluster --name dev").unwrap()["cluster"].take();
    // Signing calls nothing, and the token must name the real STS.
    env.retain(|(name, _)| name != "AWS_ENDPOINT_URL");
    let token = aws(&env, "eks get-token --cluster-name dev").unwrap()["status"]["token"].take();
    let authority = BASE64_STANDARD.decode(cluster["certificateAuthority"]["data"].as_str().unwrap()).unwrap();
    let der: String = String::from_utf8(authority).unwrap().lines().filter(|line| !line.starts_with('-')).collect();
    let mut config = Config::new(cluster["endpoint"].as_str().unwrap().parse().unwrap());
    config.root_cert = Some(vec![BASE64_STANDARD.decode(der).unwrap()]);
    config.auth_info = object(json!({"token": token}));
    config.try_into().unwrap()
}

fn node_groups(client: Client) -> Api<DynamicObject> {
    let kind = GroupVersionKind::gvk("eks.drover.dev", "v1alpha1", "NodeGroup");
    Api::default_namespaced_with(client, &ApiResource::from_gvk(&kind))
}

async fn create_node_group(sandbox: &Sandbox) {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let crd = object(json!({"metadata": {"name": "nodegroups.eks.drover.dev"}, "spec": {
        "group": "eks.drover.dev",
        "scope": "Namespaced",
        "names": {"kind": "NodeGroup", "plural": "nodegroups"},
        "versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": schema}],
    }}));
    Api::<CustomResourceDefinition>::all(sandbox.management()).create(&PostParams::default(), &crd).await.unwrap();
    let group = object(json!({
        "apiVersion": "eks.drover.dev/v1alpha1",
        "kind": "NodeGroup",
        "metadata": {"name": "workers"},
        "spec": {"cluster": "dev", "iam": {"instanceRoleARN": NODES_ROLE}},
    }));
    let groups = node_groups(sandbox.management());
    until("the CRD to be served", async || groups.create(&PostParams::default(), &group).await.is_ok()).await;
}

#[tokio::test]
async fn the_operator_is_blamed_for_what_it_does() {
    let sandbox = Sandbox::start(Options::default()).await.unwrap();
    let (dev, workload) = (sandbox.dev(), workload_client(&sandbox));
    let broken = async || -> Vec<_> { sandbox.violations().await.unwrap().iter().map(|it| it.promise).collect() };
    create_node_group(&sandbox).await;
    assert_eq!(broken().await, []);

    let tags = [("cluster", "dev"), ("namespace", "default"), ("nodegroup", "workers"), ("stack", "revision")];
    let tags: Value =
        tags.iter().map(|(key, value)| json!({"Key": format!("eks.drover.dev/{key}"), "Value": value})).collect();
    let template = self_managed(&dev, &[]);
    call_as_operator(
        &sandbox,
        &format!("cloudformation create-stack --stack-name one --tags {tags} --template-body {template}"),
    );
    assert_eq!(broken().await, [Promise::P1]);
    settled(&sandbox, "one", StackStatus::CreateComplete).await;

    // A write without preconditions loses the entry that comes between its read and its arrival.
    write_map_roles(workload.clone(), &[]).await;
    let hold = dev.hold_next_aws_auth_write();
    let theirs = async {
        hold.arrived().await.unwrap();
        write_map_roles(dev.client(), &[node_entry("arn:aws:iam::111122223333:role/karpenter")]).await;
        hold.release();
    };
    let ours = [node_entry(NODES_ROLE)];
    tokio::join!(write_map_roles(workload.clone(), &ours), theirs);
    let writers: Vec<_> = dev.aws_auth_history().await.unwrap().into_iter().map(|it| it.writer).collect();
    assert_eq!(writers, [Writer::Operator, Writer::Other("sandbox:administrator".into()), Writer::Operator]);
    assert_eq!(broken().await, [Promise::P1, Promise::P2]);

    let node = sandbox.instances().remove(0).node_name;
    readiness(&dev, &node, "True").await;
    let pod = object(
        json!({"metadata": {"name": "app"}, "spec": {"nodeName": node, "containers": [{"name": "a", "image": "a"}]}}),
    );
    let pods = Api::<Pod>::default_namespaced(dev.client());
    pods.create(&PostParams::default(), &pod).await.unwrap();
    Api::<Pod>::default_namespaced(workload.clone()).evict("app", &EvictParams::default()).await.unwrap();
    until("the eviction to be judged", async || broken().await == [Promise::P1, Promise::P2, Promise::P9]).await;
    until("the pod to be made again", async || pods.create(&PostParams::default(), &pod).await.is_ok()).await;
    write_map_roles(workload.clone(), &[]).await;
    write_map_roles(workload.clone(), &ours).await;
    call_as_operator(&sandbox, "cloudformation delete-stack --stack-name one");
    settled(&sandbox, "one", StackStatus::DeleteComplete).await;
    assert_eq!(broken().await, [Promise::P1, Promise::P1, Promise::P2, Promise::P4, Promise::P5, Promise::P9]);

    let kubeconfig = Kubeconfig::read_from(variable(&sandbox, "KUBECONFIG")).unwrap();
    let config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await.unwrap();
    let patch = Patch::Merge(json!({"spec": {"version": "1.34"}, "status": {"conditions": [{"type": "Stalled"}]}}));
    node_groups(config.try_into().unwrap()).patch("workers", &PatchParams::default(), &patch).await.unwrap();
    until("the audit log", async || broken().await.ends_with(&[Promise::P7, Promise::P8, Promise::P9])).await;
    let written: Vec<_> = sandbox.kubernetes_writes().unwrap().into_iter().map(|write| write.name).collect();
    assert_eq!(written, ["aws-auth", "aws-auth", "app", "aws-auth", "aws-auth", "workers"]);

    dev.set_reachable(false);
    until("the connection to break", async || workload.apiserver_version().await.is_err()).await;
    dev.set_reachable(true);
    workload.apiserver_version().await.unwrap();
}

#[tokio::test]
async fn the_operator_is_blamed_when_it_completes_its_hook_on_an_undrained_node() {
    let sandbox = Sandbox::start(Options::default()).await.unwrap();
    let dev = sandbox.dev();
    write_map_roles(dev.client(), &[node_entry(NODES_ROLE)]).await;
    sandbox.create_stack("one", &self_managed(&dev, &[]), &[]).unwrap();
    settled(&sandbox, "one", StackStatus::CreateComplete).await;
    let (group, instance) = (sandbox.scaling_groups().remove(0).name, sandbox.instances().remove(0));
    let hook = format!("--auto-scaling-group-name {group} --lifecycle-hook-name drain");
    call_as_operator(
        &sandbox,
        &format!("autoscaling put-lifecycle-hook {hook} --lifecycle-transition autoscaling:EC2_INSTANCE_TERMINATING"),
    );
    readiness(&dev, &instance.node_name, "True").await;
    let pods = Api::<Pod>::default_namespaced(dev.client());
    let spec = json!({"nodeName": instance.node_name, "containers": [{"name": "a", "image": "a"}]});
    pods.create(&PostParams::default(), &object(json!({"metadata": {"name": "app"}, "spec": spec}))).await.unwrap();

    let id = format!("--instance-id {}", instance.id);
    call_as_operator(
        &sandbox,
        &format!("autoscaling terminate-instance-in-auto-scaling-group {id} --no-should-decrement-desired-capacity"),
    );
    until("a successor", async || sandbox.instances().get(1).is_some_and(|successor| successor.joined)).await;
    assert_eq!(sandbox.violations().await.unwrap(), []);
    call_as_operator(
        &sandbox,
        &format!("autoscaling complete-lifecycle-action {hook} {id} --lifecycle-action-result CONTINUE"),
    );
    until("the instance to end", async || sandbox.instances()[0].is_terminated()).await;
    let broken: Vec<_> = sandbox.violations().await.unwrap().iter().map(|it| it.promise).collect();
    assert_eq!(broken, [Promise::P5]);
}
