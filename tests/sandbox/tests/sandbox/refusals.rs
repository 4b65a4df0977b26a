//! What AWS refuses in a template, and the same done right.

use base64::prelude::*;
use serde_json::{Value, json};

use crate::support::{NODES_ROLE, managed_with, model_at, refused, self_managed_with};

fn volume(device: &str, ebs: &Value) -> Value {
    json!({"BlockDeviceMappings": [{"DeviceName": device, "Ebs": ebs}]})
}

fn mixed(types: &[&str], distribution: &Value) -> Value {
    let template = json!({"LaunchTemplateId": {"Ref": "Template"}, "Version": "1"});
    let overrides: Value = types.iter().map(|kind| json!({"InstanceType": kind})).collect();
    let launch = json!({"LaunchTemplateSpecification": template, "Overrides": overrides});
    let policy = json!({"LaunchTemplate": launch, "InstancesDistribution": distribution});
    json!({"LaunchTemplate": null, "MixedInstancesPolicy": policy})
}

#[test]
fn ec2_refuses_a_launch_that_cannot_work() {
    let model = model_at("1.34");
    let (dev, root) = (model.dev(), |ebs: Value| volume("/dev/xvda", &ebs));
    let fabric = json!([{"DeviceIndex": 0, "InterfaceType": "efa", "Groups": [dev.security_group()]}]);
    let reserved = |id: String| {
        let target = json!({"CapacityReservationId": id});
        json!({"CapacityReservationSpecification": {"CapacityReservationTarget": target}})
    };
    let cases = [
        (json!({"InstanceType": "m7g.large"}), "does not match the architecture"),
        (json!({"UserData": BASE64_STANDARD.encode("#".repeat(16_385))}), "limited to 16384 bytes"),
        (json!({"KeyName": "absent"}), "key pair 'absent' does not exist"),
        (json!({"Placement": {"GroupName": "absent"}}), "is unknown"),
        (json!({"CreditSpecification": {"CpuCredits": "unlimited"}}), "CPU credits"),
        (json!({"EnclaveOptions": {"Enabled": true}}), "Nitro Enclaves"),
        (json!({"NetworkInterfaces": fabric}), "beside network interfaces"),
        (json!({"NetworkInterfaces": fabric, "SecurityGroupIds": null}), "EFA interfaces are not supported"),
        (reserved(model.create_capacity_reservation("m6i.large", "eu-west-1a")), "does not match the request"),
        (reserved(model.create_capacity_block("m6i.large", "eu-west-1a")), "market type"),
        (root(json!({"VolumeSize": 10})), "smaller than its snapshot"),
        (root(json!({"VolumeType": "st1", "VolumeSize": 500})), "cannot be booted"),
        (root(json!({"VolumeType": "io1", "Iops": 5000})), "ratio is over 50"),
        (root(json!({"VolumeType": "gp3", "Throughput": 1000})), "maximum is 0.25"),
        (root(json!({"Encrypted": true, "KmsKeyId": "absent"})), "InvalidKMSKey.InvalidState"),
        (volume("/dev/xvdf", &json!({})), "needs a volume size or a snapshot"),
        (volume("/dev/xvdf", &json!({"SnapshotId": model.create_snapshot(90), "VolumeSize": 80})), ">= 90GB"),
    ];
    for (index, (data, complaint)) in cases.iter().enumerate() {
        refused(model.deploy(&format!("case-{index}"), &self_managed_with(dev, data, &json!({}))), complaint);
    }
}

#[test]
fn auto_scaling_checks_a_mix_and_follows_it() {
    let model = model_at("1.34");
    let deploy = |group: &Value| {
        model.deploy(&format!("case-{}", model.stacks().len()), &self_managed_with(model.dev(), &json!({}), group))
    };
    let pools = json!({"SpotInstancePools": 2, "SpotAllocationStrategy": "capacity-optimized"});
    for (group, complaint) in [
        (mixed(&["m5.large", "m6g.large"], &json!({})), "does not match the architecture"),
        (mixed(&["m5.large", "m5.large"], &json!({})), "twice"),
        (mixed(&["m5.large"], &pools), "only available with the lowest-price"),
        (json!({"MaxInstanceLifetime": 3600}), "86400"),
        (json!({"TargetGroupARNs": ["arn:aws:elasticloadbalancing:::targetgroup/a/b"]}), "may not be valid"),
        (json!({"MetricsCollection": [{"Granularity": "1Minute", "Metrics": ["Colour"]}]}), "Invalid metric"),
    ] {
        refused(deploy(&group), complaint);
    }
    let mut group =
        mixed(&["c5.large"], &json!({"OnDemandBaseCapacity": 1, "OnDemandPercentageAboveBaseCapacity": 50}));
    (group["MinSize"], group["TargetGroupARNs"]) = (json!(3), json!([model.create_target_group("web")]));
    deploy(&group).unwrap();
    let launched: Vec<_> = model.instances().into_iter().map(|it| (it.instance_type, it.is_spot)).collect();
    assert_eq!(launched, [false, false, true].map(|is_spot| ("c5.large".to_owned(), is_spot)));
}

#[test]
fn eks_refuses_what_a_managed_group_cannot_have() {
    let model = model_at("1.34");
    let both = json!({"MaxParallelNodesRepairedCount": 1, "MaxParallelNodesRepairedPercentage": 1});
    let cases = [
        (json!({}), json!({"AmiType": "AL2_x86_64"}), "not valid for version 1.34"),
        (json!({}), json!({"InstanceTypes": ["m5.large", "t4g.large"]}), "does not match the architecture"),
        (json!({}), json!({"CapacityType": "CAPACITY_BLOCK"}), "go together"),
        (json!({}), json!({"NodeRepairConfig": both}), "not both"),
        (json!({}), json!({"Tags": {"a": "$b"}}), "character that EKS refuses"),
        (json!({"InstanceMarketOptions": {"MarketType": "spot"}}), json!({}), "Spot options"),
        (json!({"ImageId": model.dev().image_id().unwrap()}), json!({"Version": "1.34"}), "cannot go with an image"),
    ];
    for (index, (data, group, complaint)) in cases.iter().enumerate() {
        refused(model.deploy(&format!("case-{index}"), &managed_with(model.dev(), data, group)), complaint);
    }
}

#[test]
fn a_role_has_limits_and_its_boundary_binds() {
    let model = model_at("1.34");
    let allow = |action: &str| json!({"Statement": {"Effect": "Allow", "Action": action, "Resource": "*"}});
    let deploy = |mut properties: Value| {
        let trust =
            json!({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "ec2.amazonaws.com"}});
        properties["AssumeRolePolicyDocument"] = json!({"Statement": trust});
        let template = json!({"Resources": {"Role": {"Type": "AWS::IAM::Role", "Properties": properties}}});
        model.deploy(&format!("case-{}", model.stacks().len()), &template)
    };
    let inline = |action: &str| json!([{"PolicyName": "own", "PolicyDocument": allow(action)}]);
    let many: Vec<_> = (0..11).map(|n| model.create_policy(&format!("p{n}"), &allow("ec2:*")).unwrap()).collect();
    refused(deploy(json!({"ManagedPolicyArns": many})), "PoliciesPerRole");
    refused(deploy(json!({"Policies": inline(&"a".repeat(10_240))})), "Maximum policy size");
    refused(deploy(json!({"PermissionsBoundary": "arn:aws:iam::111122223333:policy/absent"})), "does not exist");

    deploy(json!({"RoleName": "bound", "Policies": inline("*"), "PermissionsBoundary": many[0]})).unwrap();
    let role = NODES_ROLE.replace("nodes", "bound");
    model.call_as(&role, "ec2", "DescribeVpcs", json!({})).unwrap();
    refused(model.call_as(&role, "eks", "ListClusters", json!({})), "not authorized");
}
