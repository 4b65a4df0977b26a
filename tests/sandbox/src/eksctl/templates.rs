//! Templates with eksctl's logical ids, imports, outputs and policies.

use base64::prelude::*;
use serde_json::{Map, Value, json};

use super::{EksctlGroup, cluster_stack, prefixed};
use crate::aws::Tags;
use crate::aws::ec2::{Family, Image, SubnetKind};
use crate::aws::eks::user_data::Registration;
use crate::aws::eks::{Cluster, EFFECTS};
use crate::kubernetes::Taint;

pub(super) const ROLE: &str = "NodeInstanceRole";
const NODE_POLICIES: [&str; 4] = [
    "AmazonEC2ContainerRegistryPullOnly",
    "AmazonEKSWorkerNodePolicy",
    "AmazonEKS_CNI_Policy",
    "AmazonSSMManagedInstanceCore",
];

/// All that a node group's template is made from.
pub struct Blueprint<'a> {
    pub cluster: &'a Cluster,
    pub group: &'a EksctlGroup,
    pub image: Image,
    pub taints: Vec<Taint>,
    /// The given role, or else the given profile's.
    pub role_arn: Option<String>,
}

pub(super) type Resources = Map<String, Value>;

/// The security groups and the exports. The cluster and its VPC, which eksctl's stack also holds, exist already.
pub fn cluster_template(cluster: &Cluster) -> Value {
    let (shared, own) = (json!({"Ref": "ClusterSharedNodeSecurityGroup"}), json!(cluster.security_group));
    let group = |description: &str| {
        resource("EC2::SecurityGroup", &json!({"GroupDescription": description, "VpcId": cluster.network.vpc_id}))
    };
    let admit = |to: &Value, from: &Value| {
        resource(
            "EC2::SecurityGroupIngress",
            &json!({"GroupId": to, "SourceSecurityGroupId": from, "IpProtocol": "-1"}),
        )
    };
    let outputs = [
        ("VPC", json!(cluster.network.vpc_id)),
        ("SecurityGroup", json!({"Ref": "ControlPlaneSecurityGroup"})),
        ("SharedNodeSecurityGroup", shared.clone()),
        ("ClusterSecurityGroupId", own.clone()),
        ("SubnetsPrivate", json!(cluster.network.subnet_ids(SubnetKind::Private).join(","))),
        ("SubnetsPublic", json!(cluster.network.subnet_ids(SubnetKind::Public).join(","))),
    ];
    json!({
        "Description": "EKS cluster [created and managed by eksctl]",
        "Resources": {
            "ControlPlaneSecurityGroup": group("Between the control plane and node groups"),
            "ClusterSharedNodeSecurityGroup": group("Between all nodes"),
            "IngressInterNodeGroupSG": admit(&shared, &shared),
            "IngressDefaultClusterToNodeSG": admit(&shared, &own),
            "IngressNodeToDefaultClusterSG": admit(&own, &shared),
        },
        "Outputs": outputs.into_iter().map(|(name, value)| (name, exported(name, &value))).collect::<Value>(),
    })
}

impl Blueprint<'_> {
    pub fn template(&self) -> anyhow::Result<Value> {
        let (mut resources, user_data) = (Resources::new(), BASE64_STANDARD.encode(self.user_data()?));
        let is_private = self.group.private_networking;
        let mut template = json!({
            "AWSTemplateFormatVersion": "2010-09-09",
            "Mappings": {"ServicePrincipalPartitionMap": {
                "aws": {"EC2": "ec2.amazonaws.com"},
                "aws-cn": {"EC2": "ec2.amazonaws.com.cn"},
                "aws-us-gov": {"EC2": "ec2.amazonaws.com"},
            }},
        });
        if self.role_arn.is_none() {
            resources.insert(ROLE.into(), role());
        }
        if self.group.is_managed {
            template["Description"] = "EKS Managed Nodes (SSH access: false) [created by eksctl]".into();
            self.add_managed(&mut resources, &user_data);
        } else {
            let about =
                format!("AMI family: {}, SSH access: false, private networking: {is_private}", self.family_name());
            template["Description"] = format!("EKS nodes ({about}) [created and managed by eksctl]").into();
            template["Outputs"] = self.add_access(&mut resources);
            self.add_security_group(&mut resources);
            self.add_self_managed(&mut resources, &user_data);
        }
        template["Resources"] = resources.into();
        Ok(template)
    }

    pub(super) fn registration(&self) -> Registration {
        let own = prefixed([("cluster-name", &self.cluster.name), ("nodegroup-name", &self.group.name)]);
        let labels = self.group.labels.clone().into_iter().chain(own).collect();
        Registration { labels, taints: self.taints.clone(), max_pods: self.group.max_pods.map(Into::into) }
    }

    /// Whether user data has to join the cluster, since EKS adds nothing to it.
    pub(super) fn boots_itself(&self) -> bool {
        !self.group.is_managed || self.image.family == Family::Ubuntu
    }

    fn family_name(&self) -> String {
        match self.image.ami_type().split('_').collect::<Vec<_>>()[..] {
            ["WINDOWS", "CORE", year, ..] => format!("WindowsServer{year}CoreContainer"),
            ["WINDOWS", _, year, ..] => format!("WindowsServer{year}FullContainer"),
            ["UBUNTU", "PRO", release, ..] => format!("UbuntuPro{}", release.replace('.', "")),
            ["UBUNTU", release, ..] => format!("Ubuntu{}", release.replace('.', "")),
            _ => self.image.family.name().replace(' ', ""),
        }
    }

    fn add_managed(&self, resources: &mut Resources, user_data: &str) {
        let group = self.group;
        let mut data = self.launch_data(user_data, group.own_tags());
        data["SecurityGroupIds"] = self.with_attached([self.import("ClusterSecurityGroupId")]);
        resources.insert("LaunchTemplate".into(), launch_template(&data));
        let taint = |taint: &Taint| {
            let effect = EFFECTS.iter().find(|(_, effect)| *effect == taint.effect).map(|(spelling, _)| spelling);
            json!({"Key": taint.key, "Value": taint.value, "Effect": effect})
        };
        let properties = json!({
            "AmiType": (!self.boots_itself()).then_some(&group.ami_type),
            "CapacityType": group.spot.then_some("SPOT"),
            "ClusterName": self.cluster.name,
            "InstanceTypes": group.instance_types,
            "Labels": self.registration().labels,
            "LaunchTemplate": {"Id": {"Ref": "LaunchTemplate"}},
            "NodeRole": self.role_reference(),
            "NodegroupName": group.name,
            "ScalingConfig": {"MinSize": group.min, "DesiredSize": group.size, "MaxSize": group.max},
            "Subnets": self.subnets(),
            "Tags": group.own_tags(),
            "Taints": (!self.taints.is_empty()).then(|| self.taints.iter().map(taint).collect::<Value>()),
        });
        resources.insert("ManagedNodeGroup".into(), resource("EKS::Nodegroup", &properties));
    }

    pub(super) fn launch_data(&self, user_data: &str, mut tags: Tags) -> Value {
        tags.insert("Name".into(), self.instance_name());
        let tags: Value = tags.iter().map(|(key, value)| json!({"Key": key, "Value": value})).collect();
        let tagged =
            ["instance", "volume", "network-interface"].map(|kind| json!({"ResourceType": kind, "Tags": tags}));
        let volume =
            json!({"Iops": 3000, "Throughput": 125, "VolumeSize": self.group.volume_size, "VolumeType": "gp3"});
        without_nulls(json!({
            "BlockDeviceMappings": [{"DeviceName": self.image.family.data_device(), "Ebs": volume}],
            "ImageId": self.boots_itself().then_some(&self.image.id),
            "MetadataOptions": {"HttpPutResponseHopLimit": 2, "HttpTokens": "required"},
            "TagSpecifications": tagged,
            "UserData": (!user_data.is_empty()).then_some(user_data),
        }))
    }

    pub(super) fn instance_name(&self) -> String {
        format!("{}-{}-Node", self.cluster.name, self.group.name)
    }

    pub(super) fn role_reference(&self) -> Value {
        self.role_arn.as_deref().map_or(json!({"Fn::GetAtt": [ROLE, "Arn"]}), Into::into)
    }

    pub(super) fn with_attached(&self, own: impl IntoIterator<Item = Value>) -> Value {
        own.into_iter().chain(self.group.security_groups.iter().map(|id| json!(id))).collect()
    }

    pub(super) fn subnets(&self) -> Value {
        let kind = if self.group.private_networking { SubnetKind::Private } else { SubnetKind::Public };
        if self.group.imports_subnets {
            return json!({"Fn::Split": [",", self.import(&format!("Subnets{kind:?}"))]});
        }
        self.cluster.network.subnet_ids(kind).into()
    }

    pub(super) fn import(&self, output: &str) -> Value {
        json!({"Fn::ImportValue": format!("{}::{output}", cluster_stack(&self.cluster.name))})
    }
}

fn role() -> Value {
    let service = json!({"Fn::FindInMap": ["ServicePrincipalPartitionMap", {"Ref": "AWS::Partition"}, "EC2"]});
    let trust = json!({"Effect": "Allow", "Action": ["sts:AssumeRole"], "Principal": {"Service": [service]}});
    let policy = |name| json!({"Fn::Sub": format!("arn:${{AWS::Partition}}:iam::aws:policy/{name}")});
    let properties = json!({
        "AssumeRolePolicyDocument": {"Version": "2012-10-17", "Statement": [trust]},
        "ManagedPolicyArns": NODE_POLICIES.map(policy),
        "Path": "/",
        "Tags": [name_tag(ROLE)],
    });
    resource("IAM::Role", &properties)
}

pub(super) fn launch_template(data: &Value) -> Value {
    let properties = json!({"LaunchTemplateName": {"Fn::Sub": "${AWS::StackName}"}, "LaunchTemplateData": data});
    resource("EC2::LaunchTemplate", &properties)
}

pub(super) fn resource(kind: &str, properties: &Value) -> Value {
    json!({"Type": format!("AWS::{kind}"), "Properties": without_nulls(properties.clone())})
}

fn without_nulls(mut object: Value) -> Value {
    if let Value::Object(fields) = &mut object {
        fields.retain(|_, value| !value.is_null());
    }
    object
}

pub(super) fn exported(name: &str, value: &Value) -> Value {
    json!({"Value": value, "Export": {"Name": {"Fn::Sub": format!("${{AWS::StackName}}::{name}")}}})
}

pub(super) fn name_tag(logical_id: &str) -> Value {
    json!({"Key": "Name", "Value": {"Fn::Sub": format!("${{AWS::StackName}}/{logical_id}")}})
}
