//! Stacks, driven and read by the AWS CLI.

use drover_sandbox::{Fault, Operation, Options, Outcome, Sandbox, StackFault, StackStatus};
use serde_json::{Value, json};

use crate::support::{ASG, NODES_ROLE, aws, self_managed, settled, until};

fn update(sandbox: &Sandbox, stack: &str, template: &Value) -> Result<Value, String> {
    aws(&sandbox.env(), &format!("cloudformation update-stack --stack-name {stack} --template-body {template}"))
}

#[tokio::test]
async fn the_cli_creates_scales_and_describes_a_self_managed_group() {
    let sandbox = Sandbox::start(Options { page_size: 2, ..Options::default() }).await.unwrap();
    let (dev, env) = (sandbox.dev(), sandbox.env());
    let aws = |arguments: &str| aws(&env, arguments);
    assert_eq!(aws("eks describe-cluster --name dev").unwrap()["cluster"]["arn"], dev.arn());
    assert!(aws("eks describe-cluster --name dev --region us-east-1").unwrap_err().contains("ResourceNotFound"));
    let parameter = "/aws/service/eks/optimized-ami/1.34/amazon-linux-2023/x86_64/standard/recommended/image_id";
    let image = aws(&format!("ssm get-parameter --name {parameter}"));
    assert_eq!(image.unwrap()["Parameter"]["Value"], dev.image_id().unwrap());

    let mut template = self_managed(&dev, &[]);
    let lost = sandbox.inject(Fault::lose_reply().action("CreateStack").times(1));
    let create = format!(
        "cloudformation create-stack --stack-name workers --tags Key=team,Value=a&b --template-body {template}"
    );
    assert!(aws(&create).unwrap_err().contains("InternalFailure"));
    assert_eq!((lost.hits(), &sandbox.calls().pop().unwrap().outcome), (1, &Outcome::Succeeded));
    let group = settled(&sandbox, "workers", StackStatus::CreateComplete).await.resources["Group"].clone();
    assert_eq!(aws("cloudformation list-stacks").unwrap()["StackSummaries"][0]["StackStatus"], "CREATE_COMPLETE");
    let events = aws("cloudformation describe-stack-events --stack-name workers").unwrap();
    assert_eq!(events["StackEvents"].as_array().unwrap().len(), 6, "all three pages");

    aws(&format!("autoscaling set-desired-capacity --auto-scaling-group-name {group} --desired-capacity 3")).unwrap();
    assert!(update(&sandbox, "workers", &template).unwrap_err().contains("No updates are to be performed"));
    template["Resources"]["Group"]["Properties"]["MaxSize"] = json!("5");
    update(&sandbox, "workers", &template).unwrap();
    settled(&sandbox, "workers", StackStatus::UpdateComplete).await;
    let groups = aws("autoscaling describe-auto-scaling-groups --filters Name=tag:team,Values=a&b").unwrap();
    let live = &groups["AutoScalingGroups"][0];
    assert_eq!((&live["DesiredCapacity"], &live["MaxSize"]), (&json!(3), &json!(5)));
    let instances = aws("ec2 describe-instances --filters Name=tag-key,Values=kubernetes.io/cluster/*").unwrap();
    assert_eq!(instances["Reservations"].as_array().unwrap().len(), 3);
    assert!(
        aws("ec2 describe-instances --filters Name=colour,Values=red").unwrap_err().contains("InvalidParameterValue")
    );

    sandbox.inject(Fault::throttle().service("ec2"));
    assert!(aws("ec2 describe-subnets").unwrap_err().contains("RequestLimitExceeded"));
    let forged: Vec<_> = env.iter().cloned().chain([("AWS_SECRET_ACCESS_KEY".into(), "wrong".into())]).collect();
    assert!(crate::support::aws(&forged, "sts get-caller-identity").unwrap_err().contains("SignatureDoesNotMatch"));
}

#[tokio::test]
async fn failures_roll_back_and_stick_as_in_cloudformation() {
    let sandbox = Sandbox::start(Options::default()).await.unwrap();
    let mut template = self_managed(&sandbox.dev(), &[]);
    let fail = |operation| sandbox.inject(StackFault::fail("work", operation, ASG, "no capacity").times(1));

    fail(Operation::Create);
    sandbox.create_stack("workers", &template, &[]).unwrap();
    assert!(settled(&sandbox, "workers", StackStatus::RollbackComplete).await.resources.is_empty());
    sandbox.delete_stack("workers").unwrap();
    settled(&sandbox, "workers", StackStatus::DeleteComplete).await;

    let hold = sandbox.inject(StackFault::hold_before_launch("workers"));
    sandbox.create_stack("workers", &template, &[]).unwrap();
    until("the hold", async || hold.hits() == 1).await;
    assert_eq!(sandbox.instances(), []);
    hold.clear();
    let original = settled(&sandbox, "workers", StackStatus::CreateComplete).await;

    fail(Operation::Update);
    fail(Operation::Rollback);
    template["Resources"]["Group"]["Properties"]["MaxSize"] = json!("9");
    update(&sandbox, "workers", &template).unwrap();
    settled(&sandbox, "workers", StackStatus::UpdateRollbackFailed).await;
    assert!(update(&sandbox, "workers", &template).unwrap_err().contains("state and can not be updated"));
    aws(&sandbox.env(), "cloudformation continue-update-rollback --stack-name workers").unwrap();
    let restored = settled(&sandbox, "workers", StackStatus::UpdateRollbackComplete).await;
    assert_eq!((restored.template, restored.resources), (original.template, original.resources));

    fail(Operation::Delete);
    sandbox.delete_stack("workers").unwrap();
    assert!(settled(&sandbox, "workers", StackStatus::DeleteFailed).await.reason.unwrap().contains("[Group]"));
    sandbox.delete_stack("workers").unwrap();
    settled(&sandbox, "workers", StackStatus::DeleteComplete).await;
    assert!(sandbox.instances().iter().all(drover_sandbox::InstanceInfo::is_terminated));
}

#[tokio::test]
async fn a_managed_group_follows_the_rules_of_eks() {
    let sandbox = Sandbox::start(Options::default()).await.unwrap();
    let mut template = json!({"Resources": {"Group": {"Type": "AWS::EKS::Nodegroup", "Properties": {
        "ClusterName": "dev",
        "NodegroupName": "apps",
        "NodeRole": NODES_ROLE,
        "Subnets": sandbox.dev().subnets().private,
        "ScalingConfig": {"MinSize": 0, "MaxSize": 3, "DesiredSize": 1},
    }}}});
    sandbox.create_stack("apps", &template, &[]).unwrap();
    settled(&sandbox, "apps", StackStatus::CreateComplete).await;
    sandbox.autoscale(&sandbox.scaling_groups()[0].name, 3).unwrap();
    let eks = |command: &str| aws(&sandbox.env(), &format!("eks {command} --cluster-name dev --nodegroup-name apps"));
    assert_eq!(eks("describe-nodegroup").unwrap()["nodegroup"]["scalingConfig"]["desiredSize"], 3);
    assert!(
        eks("update-nodegroup-config --scaling-config maxSize=2").unwrap_err().contains("InvalidParameterException")
    );
    eks("update-nodegroup-config --scaling-config desiredSize=2").unwrap();
    assert_eq!(sandbox.scaling_groups()[0].desired, 2);

    // A replacement is created first, and collides with the fixed name.
    template["Resources"]["Group"]["Properties"]["InstanceTypes"] = json!(["m5.large"]);
    update(&sandbox, "apps", &template).unwrap();
    settled(&sandbox, "apps", StackStatus::UpdateRollbackComplete).await;
    assert_eq!(sandbox.node_groups()[0].desired, 2);

    sandbox.dev().delete().await.unwrap();
    assert!(eks("describe-nodegroup").unwrap_err().contains("No cluster found"));
    sandbox.delete_stack("apps").unwrap();
    settled(&sandbox, "apps", StackStatus::DeleteComplete).await;
    assert_eq!(sandbox.violations().await.unwrap(), []);
}
