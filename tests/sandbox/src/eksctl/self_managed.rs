//! The resources and outputs that only a self-managed group's template has.

use serde_json::{Value, json};

use super::Blueprint;
use super::templates::{ROLE, Resources, exported, launch_template, name_tag, resource};
use crate::aws::arn;

const PROFILE: &str = "NodeInstanceProfile";

impl Blueprint<'_> {
    pub(super) fn add_self_managed(&self, resources: &mut Resources, user_data: &str) {
        let group = self.group;
        let mut data = self.launch_data(user_data, group.own_tags());
        let groups = self.with_attached([self.import("SharedNodeSecurityGroup"), json!({"Ref": "SG"})]);
        data["IamInstanceProfile"] = json!({"Arn": self.profile_reference()});
        data["InstanceType"] = json!(group.instance_types.first());
        data["NetworkInterfaces"] = json!([{"DeviceIndex": 0, "NetworkCardIndex": 0, "Groups": groups}]);
        resources.insert("NodeGroupLaunchTemplate".into(), launch_template(&data));

        let template = json!({
            "LaunchTemplateName": {"Fn::Sub": "${AWS::StackName}"},
            "Version": {"Fn::GetAtt": ["NodeGroupLaunchTemplate", "LatestVersionNumber"]},
        });
        let overrides: Value = group.instance_types.iter().map(|kind| json!({"InstanceType": kind})).collect();
        let mix = (group.spot || group.instance_types.len() > 1).then(|| {
            json!({
                "LaunchTemplate": {"LaunchTemplateSpecification": template, "Overrides": overrides},
                "InstancesDistribution": {"OnDemandPercentageAboveBaseCapacity": if group.spot { "0" } else { "100" }},
            })
        });
        let tags = [("Name".into(), self.instance_name()), (self.cluster.tag_key(), "owned".into())];
        let properties = json!({
            "LaunchTemplate": mix.is_none().then_some(&template),
            "MixedInstancesPolicy": mix,
            "MinSize": group.min.to_string(),
            "DesiredCapacity": group.size.to_string(),
            "MaxSize": group.max.to_string(),
            "Tags": tags.map(|(key, value)| json!({"Key": key, "Value": value, "PropagateAtLaunch": "true"})),
            "VPCZoneIdentifier": self.subnets(),
        });
        let mut scaling_group = resource("AutoScaling::AutoScalingGroup", &properties);
        scaling_group["UpdatePolicy"] = json!({"AutoScalingRollingUpdate": {}});
        resources.insert("NodeGroup".into(), scaling_group);
    }

    /// Adds the profile and the access entry where they are the stack's own, and returns the outputs.
    pub(super) fn add_access(&self, resources: &mut Resources) -> Value {
        if self.group.profile_arn.is_none() {
            let role = self.role_arn.as_ref().map_or(json!({"Ref": ROLE}), |role| arn::name(role).into());
            resources.insert(PROFILE.into(), resource("IAM::InstanceProfile", &json!({"Path": "/", "Roles": [role]})));
        }
        let has_entry = self.cluster.auth_mode().reads_access_entries() && self.role_arn.is_none();
        if has_entry {
            let entry = json!({
                "ClusterName": self.cluster.name,
                "PrincipalArn": self.role_reference(),
                "Type": self.image.family.entry_type(),
                "Tags": [name_tag("AccessEntry")],
            });
            resources.insert("AccessEntry".into(), resource("EKS::AccessEntry", &entry));
        }
        json!({
            "FeatureLocalSecurityGroup": {"Value": true},
            "FeaturePrivateNetworking": {"Value": self.group.private_networking},
            "FeatureSharedSecurityGroup": {"Value": true},
            "NodeGroupUsesAccessEntry": {"Value": has_entry},
            "InstanceProfileARN": exported("InstanceProfileARN", &self.profile_reference()),
            "InstanceRoleARN": exported("InstanceRoleARN", &self.role_reference()),
        })
    }

    pub(super) fn add_security_group(&self, resources: &mut Resources) {
        let (own, control_plane) = (json!({"Ref": "SG"}), self.import("SecurityGroup"));
        let (https, high) = ((443, 443), (1025, 65_535));
        let tcp = |ports: (u32, u32), peer: &str, id: &Value| {
            let (from, to) = ports;
            json!({"IpProtocol": "tcp", "FromPort": from, "ToPort": to, peer: id})
        };
        let properties = json!({
            "GroupDescription": format!("Between the control plane and the nodes of {}", self.group.name),
            "VpcId": self.import("VPC"),
            "SecurityGroupIngress": ([high, https].map(|ports| tcp(ports, "SourceSecurityGroupId", &control_plane))),
            "Tags": [{"Key": self.cluster.tag_key(), "Value": "owned"}, name_tag("SG")],
        });
        resources.insert("SG".into(), resource("EC2::SecurityGroup", &properties));
        for (id, kind, ports, peer) in [
            ("IngressInterClusterCP", "EC2::SecurityGroupIngress", https, "SourceSecurityGroupId"),
            ("EgressInterCluster", "EC2::SecurityGroupEgress", high, "DestinationSecurityGroupId"),
            ("EgressInterClusterAPI", "EC2::SecurityGroupEgress", https, "DestinationSecurityGroupId"),
        ] {
            let mut rule = tcp(ports, peer, &own);
            rule["GroupId"] = control_plane.clone();
            resources.insert(id.into(), resource(kind, &rule));
        }
    }

    fn profile_reference(&self) -> Value {
        self.group.profile_arn.as_deref().map_or(json!({"Fn::GetAtt": [PROFILE, "Arn"]}), Into::into)
    }
}
