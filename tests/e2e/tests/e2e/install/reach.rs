//! What the printed policy lets a stolen role do, by calls of its own and through templates of its own.

use std::fs;

use drover_e2e::{NODE_ROLE, drover, isolated, merged, printed_policy, run};
use drover_sandbox::{ACCOUNT, Model, Options, REGION, StackStatus};
use serde_json::{Value, json};

const ADMINISTRATOR: &str = "arn:aws:iam::aws:policy/AdministratorAccess";

struct Holder {
    model: Model,
    arn: String,
}

impl Holder {
    fn of(flags: &str) -> Self {
        let (model, policy) = (Model::new(&Options::default()).unwrap(), printed_policy(flags));
        let arn =
            model.create_role_with_policy(ACCOUNT, "eks-drover", &policy, "pods.eks.amazonaws.com", None).unwrap();
        Self { model, arn }
    }

    fn may(&self, action: &str, resource: &str, tags: &[(&str, &str)]) -> bool {
        let service = action.split(':').next().unwrap();
        let region = if service == "iam" { "" } else { REGION };
        self.model.may(&self.arn, action, &format!("arn:aws:{service}:{region}:{ACCOUNT}:{resource}"), tags)
    }

    /// Makes a stack of one resource and deletes it again. The error is the action that was denied.
    fn deploy(&self, type_: &str, properties: &Value) -> Result<(), String> {
        // As long as Drover's names get, so that CloudFormation has to shorten it in the name of a role.
        let name = format!("drover-{:0>56}", self.model.stacks().len());
        let template = json!({"Resources": {"Role": {"Type": type_, "Properties": properties}}});
        let input = json!({
            "StackName": name,
            "TemplateBody": template.to_string(),
            "Capabilities": ["CAPABILITY_NAMED_IAM"],
            "Tags": [{"Key": "eks.drover.dev/stack", "Value": "revision"}],
        });
        let id = self.model.call_as(&self.arn, "cloudformation", "CreateStack", input).unwrap()["StackId"].take();
        self.model.settle();
        self.model.call_as(&self.arn, "cloudformation", "DeleteStack", json!({"StackName": name})).unwrap();
        self.model.settle();
        assert_eq!(self.model.stacks().last().unwrap().status, StackStatus::DeleteComplete);

        let (mut events, mut input) = (String::new(), json!({"StackName": id}));
        loop {
            let page = self.model.call("cloudformation", "DescribeStackEvents", input.clone()).unwrap();
            events += &page.to_string();
            if page["NextToken"].is_null() {
                break;
            }
            input["NextToken"] = page["NextToken"].clone();
        }
        if let Some((_, denied)) = events.split_once("not authorized to perform: ") {
            return Err(denied.split(' ').next().unwrap().into());
        }
        assert!(!events.contains("_FAILED"), "{events}");
        Ok(())
    }

    fn make_role(&self, more: Value) -> Result<(), String> {
        let trust =
            json!({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "ec2.amazonaws.com"}});
        let properties = merged(json!({"AssumeRolePolicyDocument": {"Statement": trust}}), more);
        self.deploy("AWS::IAM::Role", &properties)
    }

    fn open(&self, group: &str) -> Result<(), String> {
        let rule = json!({"GroupId": group, "IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "CidrIp": "0.0.0.0/0"});
        self.deploy("AWS::EC2::SecurityGroupIngress", &rule)
    }

    fn network(&self, field: &str) -> String {
        let found = self.model.call("eks", "DescribeCluster", json!({"clusterName": "dev"})).unwrap();
        found["cluster"]["resourcesVpcConfig"][field].as_str().unwrap().into()
    }
}

fn denied(action: &str) -> Result<(), String> {
    Err(action.into())
}

#[test]
fn by_its_own_calls_the_role_changes_nothing_that_drover_did_not_make() {
    let holder = Holder::of("");
    let group = |name: &str| format!("autoScalingGroup:1:autoScalingGroupName/{name}");
    for (action, resource) in [
        ("eks:CreateAccessEntry", "cluster/dev"),
        ("eks:AssociateAccessPolicy", "access-entry/dev/role/111122223333/admin/1"),
        ("eks:CreateNodegroup", "cluster/dev"),
        ("eks:TagResource", "cluster/dev"),
        ("eks:DeleteNodegroup", "nodegroup/dev/theirs/1"),
        ("ec2:AuthorizeSecurityGroupIngress", "security-group/sg-1"),
        ("ec2:RevokeSecurityGroupEgress", "security-group/sg-1"),
        ("ec2:DeleteSecurityGroup", "security-group/sg-1"),
        ("ec2:CreateTags", "security-group/sg-1"),
        ("ec2:CreateTags", "instance/i-1"),
        ("ec2:CreateLaunchTemplateVersion", "launch-template/lt-1"),
        ("ec2:DeleteLaunchTemplate", "launch-template/lt-1"),
        ("ec2:DeletePlacementGroup", "placement-group/theirs"),
        ("ec2:DeleteKeyPair", "key-pair/theirs"),
        ("ssm:DeleteParameter", "parameter/ec2/keypair/key-1"),
        ("iam:UpdateAssumeRolePolicy", "role/drover-admin"),
        ("iam:DeleteRole", "role/drover-admin"),
        ("autoscaling:UpdateAutoScalingGroup", &group("theirs")),
        ("cloudformation:DeleteStack", "stack/eksctl-dev-nodegroup-a/1"),
    ] {
        assert!(!holder.may(action, resource, &[]), "{action} on {resource}");
    }
    let reads_console =
        |group| holder.may("ec2:GetConsoleOutput", "instance/i-1", &[("aws:autoscaling:groupName", group)]);
    assert_eq!(["drover-a", "eks-drover-a-1", "eks-theirs-1"].map(reads_console), [true, true, false]);

    let holder = Holder::of("--cluster dev --cluster prod-*");
    for action in ["eks:CreateAccessEntry", "eks:CreateNodegroup"] {
        let may = |name| holder.may(action, &format!("cluster/{name}"), &[]);
        assert_eq!(["dev", "prod-1", "dev2"].map(may), [true, true, false], "{action}");
    }
}

#[test]
fn no_template_gives_nodes_a_role_or_a_policy_that_no_flag_names() {
    let holder = Holder::of(&format!(
        "--node-role-arn {NODE_ROLE} --node-policy-arn arn:aws:iam::aws:policy/AmazonS3FullAccess"
    ));
    for name in ["deployer", "drover-deployer"] {
        holder.model.attach_policy(&holder.model.create_role(name).unwrap(), "AdministratorAccess").unwrap();
        assert_eq!(holder.deploy("AWS::IAM::InstanceProfile", &json!({"Roles": [name]})), denied("iam:PassRole"));
    }
    assert_eq!(holder.deploy("AWS::IAM::InstanceProfile", &json!({"Roles": ["nodes"]})), Ok(()));

    let attaching = |policy: &str| json!({"ManagedPolicyArns": [policy]});
    let everything = json!({"Statement": {"Effect": "Allow", "Action": "*", "Resource": "*"}});
    let inline = json!({"Policies": [{"PolicyName": "All", "PolicyDocument": everything}]});
    assert_eq!(holder.make_role(attaching("arn:aws:iam::aws:policy/AmazonS3FullAccess")), Ok(()));
    for policy in [ADMINISTRATOR, "arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore"] {
        assert_eq!(holder.make_role(attaching(policy)), denied("iam:AttachRolePolicy"));
    }
    assert_eq!(holder.make_role(inline.clone()), denied("iam:PutRolePolicy"));
    assert_eq!(holder.make_role(json!({"RoleName": "mine"})), denied("iam:CreateRole"));

    let boundary = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess";
    let holder = Holder::of(&format!("--node-boundary-arn {boundary}"));
    let within = |boundary: &str| merged(inline.clone(), json!({"PermissionsBoundary": boundary}));
    assert_eq!(holder.make_role(within(boundary)), Ok(()));
    assert_eq!(holder.make_role(within(ADMINISTRATOR)), denied("iam:PutRolePolicy"));
    assert_eq!(holder.make_role(inline.clone()), denied("iam:PutRolePolicy"));
    assert!(!holder.may("iam:DeleteRolePermissionsBoundary", "role/drover-a-Role-1", &[]));

    assert_eq!(Holder::of("--custom-node-roles").make_role(merged(inline, json!({"RoleName": "mine"}))), Ok(()));
}

#[test]
fn a_stack_makes_and_deletes_a_launch_template_and_a_key_pair_of_its_own() {
    let holder = Holder::of("");
    let template = json!({"LaunchTemplateData": {"InstanceType": "m6i.large"}});
    assert_eq!(holder.deploy("AWS::EC2::LaunchTemplate", &template), Ok(()));
    let material = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA";
    let import = |name| holder.deploy("AWS::EC2::KeyPair", &json!({"KeyName": name, "PublicKeyMaterial": material}));
    assert_eq!(["drover-a", "theirs"].map(import), [Ok(()), denied("ec2:ImportKeyPair")]);
}

#[test]
fn a_group_joins_only_the_load_balancers_that_a_flag_names() {
    for (flags, joining) in
        [("", denied("autoscaling:CreateAutoScalingGroup")), ("--load-balancer *:targetgroup/web/*", Ok(()))]
    {
        let holder = Holder::of(flags);
        let data = json!({"InstanceType": "m6i.large", "ImageId": holder.model.dev().create_custom_image("AL2023_x86_64_STANDARD").unwrap()});
        let template = holder.model.create_launch_template("mine", &data).unwrap();
        let join = |target_groups: &[&str]| {
            let group = json!({
                "MinSize": 0,
                "MaxSize": 1,
                "LaunchTemplate": {"LaunchTemplateId": template, "Version": "1"},
                "VPCZoneIdentifier": holder.model.dev().subnets().private,
                "TargetGroupARNs": target_groups.iter().map(|name| holder.model.create_target_group(name)).collect::<Vec<_>>(),
            });
            holder.deploy("AWS::AutoScaling::AutoScalingGroup", &group)
        };
        assert_eq!(
            [join(&[]), join(&["web"]), join(&["shop"])],
            [Ok(()), joining, denied("autoscaling:CreateAutoScalingGroup")]
        );
    }
}

#[test]
fn a_template_opens_only_its_own_security_group_and_that_of_a_named_cluster() {
    for (flags, of_cluster) in [("", denied("ec2:AuthorizeSecurityGroupIngress")), ("--cluster dev", Ok(()))] {
        let holder = Holder::of(flags);
        let ssh = json!({"IpProtocol": "tcp", "FromPort": 22, "ToPort": 22, "CidrIp": "10.0.0.0/8"});
        let group = json!({"GroupDescription": "a", "VpcId": holder.network("vpcId"), "SecurityGroupIngress": [ssh]});
        assert_eq!(holder.deploy("AWS::EC2::SecurityGroup", &group), Ok(()));
        assert_eq!(holder.open(&holder.network("clusterSecurityGroupId")), of_cluster);

        let resources = json!({"Group": {"Type": "AWS::EC2::SecurityGroup", "Properties": group}});
        let template = json!({"Resources": resources, "Outputs": {"Id": {"Value": {"Ref": "Group"}}}});
        let theirs = holder.model.deploy("database", &template).unwrap();
        assert_eq!(holder.open(&theirs.outputs["Id"]), denied("ec2:AuthorizeSecurityGroupIngress"));
    }
}

#[tokio::test]
async fn a_policy_that_is_too_long_for_a_role_is_refused_and_comes_in_parts_that_iam_takes() {
    let clusters: Vec<_> = (0..40).map(|number| format!("--cluster=production-eu-west-{number}")).collect();
    let print = async |more: &[&str]| run(isolated(drover()).arg("iam-policy").args(&clusters).args(more), "").await;
    assert!(print(&[]).await.failure().contains("--split"));

    let folder = tempfile::tempdir().unwrap();
    let paths = print(&["--split", folder.path().to_str().unwrap()]).await.success();
    let parts: Vec<Value> =
        paths.lines().map(|path| serde_json::from_slice(&fs::read(path).unwrap()).unwrap()).collect();
    let holder = Holder::of("--read-only");
    holder.model.set_role_policies(&holder.arn, &printed_policy("--read-only"), &parts).unwrap();
    assert!((0..40).all(|number| holder.may(
        "eks:CreateAccessEntry",
        &format!("cluster/production-eu-west-{number}"),
        &[]
    )));
    assert_eq!(holder.make_role(json!({})), Ok(()));
}

#[test]
fn the_adoption_policy_reaches_only_the_node_groups_of_the_named_cluster() {
    let holder = Holder::of("--for-adoption --cluster dev");
    let may_delete = |name| holder.may("cloudformation:DeleteStack", &format!("stack/eksctl-{name}/1"), &[]);
    assert_eq!(["dev-nodegroup-a", "dev-cluster", "prod-nodegroup-a"].map(may_delete), [true, false, false]);
    let group = "autoScalingGroup:1:autoScalingGroupName/any";
    for key in ["alpha.eksctl.io/cluster-name", "eks:cluster-name"] {
        let may_terminate = |name| holder.may("autoscaling:TerminateInstanceInAutoScalingGroup", group, &[(key, name)]);
        assert_eq!(["dev", "prod"].map(may_terminate), [true, false], "{key}");
    }
    let tags = [("alpha.eksctl.io/cluster-name", "dev"), ("alpha.eksctl.io/nodegroup-name", "a")];
    for (action, resource) in [
        ("iam:DeleteRole", "role/eksctl-dev-cluster-ServiceRole-1"),
        ("iam:UpdateAssumeRolePolicy", "role/eksctl-dev-nodegroup-a-NodeInstanceRole-1"),
        ("ec2:DeleteSecurityGroup", "security-group/sg-1"),
        ("ec2:RevokeSecurityGroupIngress", "security-group/sg-1"),
    ] {
        assert!(!holder.may(action, resource, &tags), "{action} on {resource}");
    }
}
