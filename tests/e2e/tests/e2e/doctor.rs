//! `drover doctor`: each thing that is broken is named, and no other.

use drover_e2e::{NODE_PROFILE, NODE_ROLE, OPERATOR_ROLE, World, node_entry, run, until};
use drover_sandbox::{Breakage, Fault, Options, REGION};
use serde_json::{Value, json};

async fn checks(world: &World) -> Vec<Value> {
    let mut command = world.drover_command().await;
    command.args(["doctor", "--cluster", "dev", "--region", REGION, "-o", "json"]);
    let output = run(&mut command, "").await;
    let mut report: Value = serde_json::from_str(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let checks: Vec<Value> = serde_json::from_value(report["checks"].take()).unwrap();
    assert_eq!(output.code, Some(if checks.iter().any(|check| check["result"] == "Failed") { 3 } else { 0 }));
    checks
}

async fn finds(world: &World, name: &str, words: &str) {
    let mut failed = checks(world).await;
    failed.retain(|check| check["result"] == "Failed");
    let is_named = |check: &Value| check["name"] == name && check["message"].as_str().unwrap().contains(words);
    assert!(failed.len() == 1 && is_named(&failed[0]), "{name}: {failed:#?}");
}

async fn kubectl(world: &World, words: &str) {
    let mut command = world.tool("kubectl");
    run(command.env("KUBECONFIG", world.dev().kubeconfig()).args(words.split(' ')), "").await.success();
}

#[tokio::test]
async fn each_fault_is_named_alone() {
    let world = World::empty(Options { terraform: true, ..Options::default() }).await;
    let dev = world.dev();
    finds(&world, "Bootstrap", "run `drover bootstrap --cluster dev --region eu-west-1").await;
    world.bootstrap("dev", OPERATOR_ROLE).await;
    let image = "--image=example.com/autoscaling/cluster-autoscaler:v1.34.0";
    let autoscaler = format!("create deployment scaler {image} -- ./cluster-autoscaler");
    kubectl(&world, &format!("{autoscaler} --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/dev")).await;
    let healthy = checks(&world).await;
    assert!(healthy.len() == 9 && healthy.iter().all(|check| check["result"] == "Passed"), "{healthy:#?}");

    let denial = json!({"Effect": "Deny", "Action": "ec2:RunInstances", "Resource": "*"});
    let denial = world.create_policy("no-launches", &json!({"Version": "2012-10-17", "Statement": [denial]})).unwrap();
    world.attach_policy(OPERATOR_ROLE, &denial).unwrap();
    finds(&world, "Rights", "keeps ec2:RunInstances from").await;

    // A read that is denied blinds its own check, and fails none.
    world.inject(Fault::deny().action("SimulatePrincipalPolicy"));
    let blinded = checks(&world).await;
    assert!(blinded[0]["result"] == "Unknown" && blinded[1..] == healthy[1..], "{blinded:#?}");

    dev.set_reachable(false);
    finds(&world, "Endpoint", "does not answer").await;
    dev.set_reachable(true);
    dev.set_endpoint_access(false, &["192.0.2.0/24"]);
    finds(&world, "Endpoint", "publicAccessCidrs leave out 198.51.100.").await;
    dev.set_endpoint_access(true, &["0.0.0.0/0"]);

    let subnet = || dev.subnets().private.remove(0);
    for (breakage, name, words) in [
        (Breakage::Blackhole { subnet: subnet() }, "Subnets", "has no working default route"),
        (Breakage::NoAddresses { subnet: subnet() }, "Subnets", "has 0 free addresses"),
        (Breakage::StackQuota(2), "StackQuota", "Stack count"),
        (Breakage::ManagedGroupQuota(2), "ManagedGroupQuota", "1 of the 2 managed groups"),
    ] {
        let handle = world.cause(breakage);
        finds(&world, name, words).await;
        handle.clear();
    }

    kubectl(&world, "delete deployment scaler").await;
    kubectl(&world, &format!("{autoscaler} --nodes=1:5:workers")).await;
    finds(&world, "Autoscaler", "give it --node-group-auto-discovery=asg:tag=").await;
    kubectl(&world, "delete deployment scaler").await;

    kubectl(&world, "label -n kube-system configmap aws-auth kustomize.toolkit.fluxcd.io/name=auth").await;
    finds(&world, "AwsAuthWriters", "written by Flux").await;
    kubectl(&world, "label -n kube-system configmap aws-auth kustomize.toolkit.fluxcd.io/name-").await;

    kubectl(&world, "delete clusterrolebinding drover:workload").await;
    finds(&world, "Bootstrap", "ClusterRoleBinding must be made").await;
    world.bootstrap("dev", OPERATOR_ROLE).await;

    // A node that has only the cluster security group shares none with Terraform's.
    let stray = dev.launch_instance(NODE_PROFILE).unwrap();
    world.aws_auth().append(&node_entry(NODE_ROLE)).await;
    until("the stray node is Ready", async || checks(&world).await[4]["result"] == "Failed").await;
    finds(&world, "SecurityGroups", "share no group").await;
    dev.terminate(&stray).unwrap();

    assert!(world.calls().iter().all(|call| !call.mutates), "it only reads");
    world.finish().await;
}
