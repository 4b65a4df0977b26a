//! Tools that owe nothing to Drover or to the sandbox, as a second opinion.

use std::fs;
use std::process::Stdio;

use drover_e2e::{NODE_PROFILE, NODE_ROLE, World, eventually, repository, run};
use drover_sandbox::REGION;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Child;

#[tokio::test]
async fn every_template_passes_cfn_lint_and_the_aws_cli_sees_the_stacks() {
    let world = World::start().await;
    let taints = json!([{"key": "a", "effect": "NoSchedule"}, {"key": "b", "value": "c", "effect": "NoExecute"}]);
    let extras = json!({"labels": {"team": "a"}, "taints": taints});
    let groups = [
        world.apply_group("own", json!({})).await,
        world
            .apply_group("profile", json!({"iam": {"instanceProfileARN": NODE_PROFILE}, "instanceType": "m7g.large"}))
            .await,
        world.apply_group("managed", json!({"type": "Managed"})).await,
        world.apply_group("managed-arm", json!({"type": "Managed", "instanceType": "m7g.large"})).await,
    ];
    for group in &groups {
        group.ready().await;
        group.edit(extras.clone()).await;
        group.ready().await;
    }

    let sent = [world.calls_of("CreateStack"), world.calls_of("UpdateStack")].concat();
    let mut lint = world.tool("cfn-lint");
    for (number, call) in sent.iter().enumerate() {
        let path = world.dir().join(format!("template-{number}.json"));
        fs::write(&path, call.parameters["TemplateBody"].as_str().unwrap()).unwrap();
        lint.arg(path);
    }
    assert_eq!(sent.len(), 17);
    run(lint.args(["--regions", REGION]), "").await.success();

    let names =
        run(world.tool("aws").args(["cloudformation", "list-stacks", "--query", "StackSummaries[].StackName"]), "")
            .await;
    let names: Vec<String> = serde_json::from_str(&names.success()).unwrap();
    assert!(names.len() == 7 && names.contains(&world.revision_of("own").name), "{names:?}");
    let cluster = run(world.tool("aws").args(["eks", "describe-cluster", "--name", "dev"]), "").await.success();
    assert_eq!(serde_json::from_str::<Value>(&cluster).unwrap()["cluster"]["arn"], world.dev().arn());
    world.finish().await;
}

#[tokio::test]
async fn a_self_managed_template_creates_and_deletes_on_moto() {
    let world = World::start().await;
    let (_moto, endpoint) = start_moto(&world).await;
    let aws = async |arguments: &str, more: &[&str]| {
        let mut command = world.tool("aws");
        let command = command.env("AWS_ENDPOINT_URL", &endpoint).args(arguments.split(' ')).args(more);
        run(command.args(["--output", "text"]), "").await.success().trim().to_owned()
    };
    let (dev, subnet) = (world.dev(), world.dev().subnets().private.remove(0));
    world.apply_group_on(NODE_ROLE, "workers", json!({"minSize": 2, "subnets": [subnet]})).await.ready().await;

    // The template names what the sandbox has, so moto's equivalents take their place.
    let mut template = world.revision_of("workers").template.to_string();
    for (ours, theirs) in [
        (subnet, "ec2 describe-subnets --query Subnets[0].SubnetId"),
        (dev.security_group().into(), "ec2 describe-security-groups --query SecurityGroups[0].GroupId"),
        (dev.image_id().unwrap(), "ec2 describe-images --owners amazon --query Images[0].ImageId"),
    ] {
        template = template.replace(&ours, &aws(theirs, &[]).await);
    }
    aws("iam create-role --role-name nodes --assume-role-policy-document {}", &[]).await;

    aws("cloudformation create-stack --stack-name workers --capabilities CAPABILITY_IAM --template-body", &[&template])
        .await;
    let sizes = "autoscaling describe-auto-scaling-groups --query AutoScalingGroups[].length(Instances)";
    assert_eq!(aws(sizes, &[]).await, "2");
    aws("cloudformation delete-stack --stack-name workers", &[]).await;
    assert_eq!(aws("cloudformation list-stacks --query StackSummaries[].StackStatus", &[]).await, "DELETE_COMPLETE");
    assert_eq!(aws(sizes, &[]).await, "");
    world.finish().await;
}

#[tokio::test]
async fn the_examples_become_ready() {
    let mut world = World::installed(drover_sandbox::Options::default()).await;
    world.allow(&format!("--node-role-arn {NODE_ROLE}"));
    world.start_operator();
    world.kubectl(&["apply", "-f", repository("examples").to_str().unwrap()], "").await.success();
    let ready = r#"jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}"#;
    eventually("all four are Ready", async || {
        let found = world.kubectl(&["get", "drover", "--all-namespaces", "-o", ready], "").await.success();
        if found == "True True True True" { Ok(()) } else { Err(found) }
    })
    .await;
    world.finish().await;
}

async fn start_moto(world: &World) -> (Child, String) {
    let mut command = world.tool("moto_server");
    let command = command.args(["--host", "127.0.0.1", "--port", "0"]).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut moto = command.kill_on_drop(true).spawn().unwrap();
    let mut log = BufReader::new(moto.stderr.take().unwrap()).lines();
    loop {
        let line = log.next_line().await.unwrap().expect("moto has exited");
        if let Some((_, endpoint)) = line.split_once("Running on ") {
            tokio::spawn(async move { while let Ok(Some(_)) = log.next_line().await {} });
            return (moto, endpoint.trim().into());
        }
    }
}
