//! Stacks as eksctl makes them, and groups that adopt one.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use drover_core::adopt::{Candidate, Live, StackObservation, Template};
use drover_core::group::resolve::Profile;
use drover_core::group::{Action, AutoScalingGroup, Instance, ManagedGroup};
use drover_core::stack::{Stack, Status};
use drover_crds::NodeGroupSpec;
use serde_json::{Value, json};

use super::world::World;
use super::{arn, cluster, lookups, merged};

pub const STACK: &str = "eksctl-dev-nodegroup-old";
pub const ROLE: &str = "role/eksctl-dev-nodegroup-old-NodeInstanceRole-A";
pub const GROUP_LABEL: &str = "alpha.eksctl.io/nodegroup-name";
const PROFILE: &str = "eksctl-dev-nodegroup-old-NodeInstanceProfile-B";

pub fn strings<const N: usize>(pairs: [(&str, &str); N]) -> BTreeMap<String, String> {
    pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

pub fn multipart(parts: &[(&str, &str)]) -> String {
    let parts = parts.iter().map(|(type_, body)| format!("--B\r\nContent-Type: {type_}\r\n\r\n{body}\r\n"));
    format!(
        "MIME-Version: 1.0\r\nContent-Type: multipart/mixed; boundary=B\r\n\r\n{}--B--\r\n",
        parts.collect::<String>()
    )
}

fn launch_template(more: Value) -> Value {
    let ebs = json!({"Iops": 3000, "Throughput": 125, "VolumeSize": 80, "VolumeType": "gp3"});
    let data = json!({
        "BlockDeviceMappings": [{"DeviceName": "/dev/xvda", "Ebs": ebs}],
        "MetadataOptions": {"HttpPutResponseHopLimit": 2, "HttpTokens": "required"},
        "TagSpecifications": [{"ResourceType": "instance", "Tags": [{"Key": "Name", "Value": "dev-old-Node"}]}],
    });
    json!({"Type": "AWS::EC2::LaunchTemplate", "Properties": {"LaunchTemplateData": merged(data, more)}})
}

/// Its template says 2 nodes, and `eksctl scale` has since made that 3 in 1-5. The patch is to its resources.
pub fn self_managed(patch: Value) -> Candidate {
    let node_config = "spec:\n  cluster: {name: dev}\n  kubelet:\n    config: {clusterDNS: [10.100.0.10]}\n    flags:\n    \
                       - --node-labels=alpha.eksctl.io/nodegroup-name=old,team=a\n    \
                       - --register-with-taints=dedicated=batch:NoSchedule\n";
    let resources = json!({
        "NodeGroup": {
            "Type": "AWS::AutoScaling::AutoScalingGroup",
            "UpdatePolicy": {"AutoScalingRollingUpdate": {}},
            "Properties": {
                "DesiredCapacity": "2",
                "MinSize": "2",
                "MaxSize": "2",
                "LaunchTemplate": {"Version": {"Fn::GetAtt": ["NodeGroupLaunchTemplate", "LatestVersionNumber"]}},
                "VPCZoneIdentifier": {"Fn::Split": [",", {"Fn::ImportValue": "eksctl-dev-cluster::SubnetsPublic"}]},
            },
        },
        "NodeGroupLaunchTemplate": launch_template(json!({
            "IamInstanceProfile": {"Arn": {"Fn::GetAtt": ["NodeInstanceProfile", "Arn"]}},
            "ImageId": "ami-0old",
            "InstanceType": "m6i.large",
            "NetworkInterfaces": [
                {"Groups": [{"Fn::ImportValue": "eksctl-dev-cluster::SharedNodeSecurityGroup"}, {"Ref": "SG"}]},
            ],
            "UserData": BASE64_STANDARD.encode(multipart(&[("application/node.eks.aws", node_config)])),
        })),
        "NodeInstanceProfile": {"Type": "AWS::IAM::InstanceProfile", "Properties": {"Roles": [{"Ref": "NodeInstanceRole"}]}},
        "NodeInstanceRole": {"Type": "AWS::IAM::Role", "Properties": {"Policies": [{"PolicyName": "NodeGroup"}]}},
        "SG": {"Type": "AWS::EC2::SecurityGroup", "Properties": {}},
    });
    let outputs = json!({"InstanceRoleARN": {"Value": {"Fn::GetAtt": ["NodeInstanceRole", "Arn"]}, "Export": {}}});
    Candidate {
        profile: Some(Profile { arn: arn(&format!("instance-profile/{PROFILE}")), role: Some(arn(ROLE)) }),
        image_name: Some("amazon-eks-node-al2023-x86_64-standard-1.34-v20251201".into()),
        image_release: Some("1.34.1-20251201".into()),
        ..candidate(&json!({"Resources": merged(resources, patch), "Outputs": outputs}))
    }
}

/// Likewise. `eksctl set labels` has also added a label.
pub fn managed(patch: Value) -> Candidate {
    let resources = json!({
        "LaunchTemplate": launch_template(
            json!({"SecurityGroupIds": [{"Fn::ImportValue": "eksctl-dev-cluster::ClusterSecurityGroupId"}]}),
        ),
        "ManagedNodeGroup": {"Type": "AWS::EKS::Nodegroup", "Properties": {
            "AmiType": "AL2023_x86_64_STANDARD",
            "InstanceTypes": ["m6i.large"],
            "Labels": {GROUP_LABEL: "old"},
            "LaunchTemplate": {"Id": {"Ref": "LaunchTemplate"}},
            "NodegroupName": "old",
            "ScalingConfig": {"DesiredSize": 2, "MinSize": 2, "MaxSize": 2},
        }},
        "NodeInstanceRole": {"Type": "AWS::IAM::Role", "Properties": {}},
    });
    let mut candidate = candidate(&json!({"Resources": merged(resources, patch)}));
    candidate.managed = Some(ManagedGroup::default());
    candidate.live = Live {
        role: Some(arn(ROLE)),
        ami_type: Some("AL2023_x86_64_STANDARD".into()),
        version: Some("1.34".into()),
        release_version: Some("1.34.1-20251201".into()),
        labels: strings([(GROUP_LABEL, "old"), ("team", "a")]),
        ..candidate.live
    };
    candidate
}

/// A self-managed group with this patch to its launch template's data.
pub fn launching(patch: &Value) -> Candidate {
    self_managed(json!({"NodeGroupLaunchTemplate": {"Properties": {"LaunchTemplateData": patch}}}))
}

pub fn candidate(template: &Value) -> Candidate {
    let is_managed = template["Resources"]["ManagedNodeGroup"].is_object();
    let mut resources = strings([
        ("NodeGroup", "eksctl-dev-nodegroup-old-NodeGroup-C"),
        ("ManagedNodeGroup", "dev/old"),
        ("NodeInstanceRole", "eksctl-dev-nodegroup-old-NodeInstanceRole-A"),
        ("NodeInstanceProfile", PROFILE),
        ("SG", "sg-0own"),
    ]);
    resources.retain(|id, _| template["Resources"][id].is_object());
    let instance = |number| Instance { id: format!("i-old-{number}"), zone: "0".into(), ..Instance::default() };
    Candidate {
        stack: Stack {
            id: format!("id/{STACK}"),
            name: STACK.into(),
            status: Status("CREATE_COMPLETE".into()),
            created: jiff::Timestamp::UNIX_EPOCH,
            updated: None,
            tags: strings([("alpha.eksctl.io/cluster-name", "dev"), (GROUP_LABEL, "old"), ("cost-centre", "7")]),
            outputs: BTreeMap::new(),
        },
        template: Template::read(&template.to_string()).unwrap(),
        exports: strings([
            ("eksctl-dev-cluster::SubnetsPublic", "subnet-public"),
            ("eksctl-dev-cluster::SharedNodeSecurityGroup", "sg-0shared"),
            ("eksctl-dev-cluster::ClusterSecurityGroupId", "sg-1"),
        ]),
        scaling_group: AutoScalingGroup {
            name: if is_managed { "old".into() } else { resources["NodeGroup"].clone() },
            min: 1,
            desired: 3,
            max: 5,
            instances: (1..=3).map(instance).collect(),
            ..AutoScalingGroup::default()
        },
        resources,
        hooks: Some(Vec::new()),
        managed: None,
        live: Live { subnets: vec!["subnet-public".into()], ..Live::default() },
        profile: None,
        launch_template: None,
        image_name: None,
        image_release: None,
        available_release: None,
        subnets: lookups().subnets,
    }
}

pub fn imported(candidate: &Candidate) -> NodeGroupSpec {
    NodeGroupSpec { cluster: "dev".into(), ..candidate.describe(&cluster()).unwrap().spec }
}

impl World {
    /// A new group with the spec that `import` prints, but for the patch.
    pub fn adopting(candidate: Candidate, patch: Value) -> Self {
        let mut world = Self::new(json!({}));
        world.group().spec = crate::support::spec(merged(json!(imported(&candidate)), patch));
        world.candidate = StackObservation::Found(Box::new(candidate));
        world
    }

    pub fn adopted(candidate: Candidate, patch: Value) -> Self {
        let mut world = Self::adopting(candidate, patch);
        world.run();
        assert!(world.decide().report.is_ready(), "{:?}", world.decide().report);
        world
    }

    /// The template and the tags of the next update that has tags.
    pub fn next_retagging(&mut self) -> (Value, BTreeMap<String, String>) {
        for _ in 0..80 {
            if let Some(Action::AdoptStack { template, tags, .. } | Action::EmptyStack { template, tags, .. }) =
                self.step().action
            {
                return (serde_json::from_str(&template).unwrap(), tags);
            }
            self.pass_time();
        }
        panic!("no stack was tagged: {:?}", self.decide().report);
    }
}
