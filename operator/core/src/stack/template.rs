//! Templates. User text stays text: user data is encoded beforehand, and nothing passes through `Fn::Sub`.

use base64::prelude::{BASE64_STANDARD, Engine};
use drover_crds::{GroupType, NodeGroupSpec, Reason, TaintEffect};
use serde_json::{Value, json};

use super::labels::eks_may_set;
use super::{GroupId, Record, Settings, al2023};
use crate::cluster::Cluster;
use crate::report::Report;

/// The output of a role stack.
pub const ROLE_ARN: &str = "RoleARN";

const RECORD_VERSION: &str = "1";
const MAX_TEMPLATE_BYTES: usize = 51_200;
const MAX_USER_DATA_BYTES: usize = 16_384;

pub fn role(cluster: &Cluster, id: &GroupId) -> Result<String, Report> {
    let partition = cluster.partition();
    let service = if partition == "aws-cn" { "ec2.amazonaws.com.cn" } else { "ec2.amazonaws.com" };
    let policies = ["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly", "AmazonEKS_CNI_Policy"];
    to_text(json!({
        "AWSTemplateFormatVersion": "2010-09-09",
        "Description": description("The node role", id),
        "Resources": {"Role": {"Type": "AWS::IAM::Role", "Properties": {
            "AssumeRolePolicyDocument": {
                "Version": "2012-10-17",
                "Statement": [{"Effect": "Allow", "Principal": {"Service": service}, "Action": "sts:AssumeRole"}],
            },
            "ManagedPolicyArns": policies.map(|policy| format!("arn:{partition}:iam::aws:policy/{policy}")),
        }}},
        "Outputs": {ROLE_ARN: {"Value": {"Fn::GetAtt": ["Role", "Arn"]}}},
    }))
}

pub fn revision(cluster: &Cluster, id: &GroupId, spec: &NodeGroupSpec, record: &Record) -> Result<String, Report> {
    let name = id.revision_name(&record.shape);
    let mut resources = json!({"LaunchTemplate": launch_template(&name, id, spec)});
    match record.type_ {
        GroupType::SelfManaged => add_scaling_group(&mut resources, &name, cluster, spec, record),
        GroupType::Managed => add_managed_group(&mut resources, &name, cluster, spec, record),
    }
    let mut template = json!({
        "AWSTemplateFormatVersion": "2010-09-09",
        "Description": description("Nodes", id),
        "Resources": resources,
    });
    write_settings(&mut template, cluster, id, record)?;
    to_text(template)
}

/// Refuses labels and taints that no revision could hold, so that no role is made in vain.
pub fn check_settings(cluster: &Cluster, id: &GroupId, spec: &NodeGroupSpec) -> Result<(), Report> {
    if spec.type_ == GroupType::Managed {
        return Ok(());
    }
    check_size("user data", al2023::user_data(cluster, id, &Settings::of(spec)).len(), MAX_USER_DATA_BYTES)
}

/// A revision's template as it is in AWS. Updates patch it, so a newer Drover's rendering never reaches old nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deployed {
    template: Value,
    pub record: Record,
}

impl Deployed {
    pub fn read(text: &str) -> Result<Self, String> {
        let template: Value = serde_json::from_str(text).map_err(|_| "its template is not JSON")?;
        let is_whole = ["LaunchTemplate/Properties/LaunchTemplateData", "NodeGroup/Properties"]
            .iter()
            .all(|path| template.pointer(&format!("/Resources/{path}")).is_some_and(Value::is_object));
        let stored = &template["Resources"]["NodeGroup"]["Metadata"]["Drover"];
        let record: Record = match (stored["Version"].as_str(), stored["Record"].as_str()) {
            (Some(RECORD_VERSION), Some(record)) => serde_json::from_str(record).map_err(|error| error.to_string())?,
            (None, _) | (Some(RECORD_VERSION), None) => return Err("its template has no record".into()),
            (Some(version), _) => return Err(format!("its record has version {version}, from a newer Drover")),
        };
        let scaling = &template["Resources"]["NodeGroup"]["Properties"]["ScalingConfig"];
        if !is_whole || scaling.is_object() != (record.type_ == GroupType::Managed) {
            return Err("its template has been rewritten".into());
        }
        Ok(Self { template, record })
    }

    /// EKS needs a size at creation, which a later update or rollback would apply again over the autoscaler's.
    pub fn has_size(&self) -> bool {
        !self.template["Resources"]["NodeGroup"]["Properties"]["ScalingConfig"]["DesiredSize"].is_null()
    }

    pub fn patched(&self, cluster: &Cluster, id: &GroupId, record: &Record) -> Result<String, Report> {
        let mut template = self.template.clone();
        if let Some(Value::Object(scaling)) = template.pointer_mut("/Resources/NodeGroup/Properties/ScalingConfig") {
            scaling.remove("DesiredSize");
        }
        write_settings(&mut template, cluster, id, record)?;
        to_text(template)
    }
}

fn description(what: &str, id: &GroupId) -> String {
    format!("{what} of NodeGroup {}/{} in cluster {}. Drover manages this stack.", id.namespace, id.name, id.cluster)
}

fn launch_template(name: &str, id: &GroupId, spec: &NodeGroupSpec) -> Value {
    // Stack tags reach neither volumes nor a managed group's instances.
    let tags = [("Name".into(), format!("{}-{}", id.cluster, id.name))].into_iter().chain(id.labels());
    let tags: Vec<_> = tags.map(|(key, value): (String, _)| json!({"Key": key, "Value": value})).collect();
    json!({"Type": "AWS::EC2::LaunchTemplate", "Properties": {
        "LaunchTemplateName": name,
        "LaunchTemplateData": {
            "BlockDeviceMappings": [{
                "DeviceName": "/dev/xvda",
                "Ebs": {"VolumeType": "gp3", "VolumeSize": spec.volume_size(), "Encrypted": true},
            }],
            // If an account's default turned metadata tags on, tag keys with a slash would fail the launch.
            "MetadataOptions": {
                "HttpTokens": "required",
                "HttpPutResponseHopLimit": 2,
                "InstanceMetadataTags": "disabled",
            },
            "TagSpecifications": [{"ResourceType": "instance", "Tags": tags}, {"ResourceType": "volume", "Tags": tags}],
        },
    }})
}

/// It has no `UpdatePolicy`, which would replace nodes undrained, and no `DesiredCapacity`, which updates re-apply.
fn add_scaling_group(resources: &mut Value, name: &str, cluster: &Cluster, spec: &NodeGroupSpec, record: &Record) {
    let resolved = &record.resolved;
    let profile =
        resolved.profile.as_ref().map_or_else(|| json!({"Fn::GetAtt": ["InstanceProfile", "Arn"]}), |arn| json!(arn));
    if resolved.profile.is_none() {
        resources["InstanceProfile"] =
            json!({"Type": "AWS::IAM::InstanceProfile", "Properties": {"Roles": [resolved.role.name()]}});
    }
    let data = &mut resources["LaunchTemplate"]["Properties"]["LaunchTemplateData"];
    data["ImageId"] = json!(resolved.image.id);
    data["InstanceType"] = json!(spec.instance_type());
    data["IamInstanceProfile"] = json!({"Arn": profile});
    data["SecurityGroupIds"] = json!([cluster.security_group_id]);
    resources["NodeGroup"] = json!({"Type": "AWS::AutoScaling::AutoScalingGroup", "Properties": {
        "AutoScalingGroupName": name,
        "VPCZoneIdentifier": resolved.subnets,
        "LaunchTemplate": {"LaunchTemplateId": {"Ref": "LaunchTemplate"}, "Version": latest_version()},
        "Tags": [
            {"Key": format!("kubernetes.io/cluster/{}", cluster.name), "Value": "owned", "PropagateAtLaunch": true},
        ],
    }});
}

fn add_managed_group(resources: &mut Value, name: &str, cluster: &Cluster, spec: &NodeGroupSpec, record: &Record) {
    let resolved = &record.resolved;
    resources["NodeGroup"] = json!({"Type": "AWS::EKS::Nodegroup", "Properties": {
        "ClusterName": cluster.name,
        "NodegroupName": name,
        "NodeRole": resolved.role,
        "Subnets": resolved.subnets,
        "InstanceTypes": [spec.instance_type()],
        "AmiType": resolved.image.ami_type,
        "Version": resolved.image.kubernetes_version,
        "ReleaseVersion": resolved.image.release_version,
        "LaunchTemplate": {"Id": {"Ref": "LaunchTemplate"}, "Version": latest_version()},
        "ScalingConfig": {"DesiredSize": record.initial_size()},
    }});
}

fn latest_version() -> Value {
    json!({"Fn::GetAtt": ["LaunchTemplate", "LatestVersionNumber"]})
}

/// Everything that changes in place. A managed revision's launch template is not among it: EKS would roll the nodes.
fn write_settings(template: &mut Value, cluster: &Cluster, id: &GroupId, record: &Record) -> Result<(), Report> {
    let settings = &record.settings;
    let resources = &mut template["Resources"];
    // On a resource, because a change to the template's own metadata counts as no update.
    let mut stored = json!(record);
    stored.sort_all_objects();
    resources["NodeGroup"]["Metadata"]["Drover"] = json!({"Version": RECORD_VERSION, "Record": stored.to_string()});
    let group = &mut resources["NodeGroup"]["Properties"];
    match record.type_ {
        GroupType::SelfManaged => {
            group["MinSize"] = json!(settings.min_size.to_string());
            group["MaxSize"] = json!(settings.max_size.to_string());
            let user_data = al2023::user_data(cluster, id, settings);
            check_size("user data", user_data.len(), MAX_USER_DATA_BYTES)?;
            resources["LaunchTemplate"]["Properties"]["LaunchTemplateData"]["UserData"] =
                json!(BASE64_STANDARD.encode(user_data));
        }
        GroupType::Managed => {
            group["ScalingConfig"]["MinSize"] = json!(settings.min_size);
            group["ScalingConfig"]["MaxSize"] = json!(settings.max_size);
            let mut labels = id.labels();
            labels.extend(settings.labels.clone().into_iter().filter(|(key, value)| eks_may_set(key, value)));
            group["Labels"] = json!(labels);
            let taints = settings.taints.iter();
            let taints =
                taints.map(|taint| json!({"Key": taint.key, "Value": taint.value, "Effect": eks_effect(taint.effect)}));
            group["Taints"] = taints.collect();
        }
    }
    Ok(())
}

fn eks_effect(effect: TaintEffect) -> &'static str {
    match effect {
        TaintEffect::NoSchedule => "NO_SCHEDULE",
        TaintEffect::PreferNoSchedule => "PREFER_NO_SCHEDULE",
        TaintEffect::NoExecute => "NO_EXECUTE",
    }
}

fn to_text(mut template: Value) -> Result<String, Report> {
    template.sort_all_objects();
    let text = template.to_string();
    // The CRD's rules let neither through. CloudFormation would resolve the one, and garble the other.
    if text.contains("{{resolve:") || !text.is_ascii() {
        let message = "the spec holds {{resolve: or text that is not ASCII; remove it, and apply Drover's current CRDs";
        return Err(Report::stalled(Reason::InvalidSpec, message));
    }
    check_size("template", text.len(), MAX_TEMPLATE_BYTES)?;
    Ok(text)
}

fn check_size(what: &str, bytes: usize, limit: usize) -> Result<(), Report> {
    if bytes <= limit {
        return Ok(());
    }
    let message =
        format!("the {what} would be {bytes} bytes and AWS takes {limit}; shorten spec.labels or spec.taints");
    Err(Report::stalled(Reason::InvalidSpec, message))
}
