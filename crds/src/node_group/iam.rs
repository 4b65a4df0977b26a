//! The nodes' role.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Document, rules};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::iam()))]
pub struct Iam {
    /// An existing role. Any number of groups may share one.
    #[serde(rename = "instanceRoleARN", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::RoleArn>")]
    pub instance_role_arn: Option<String>,
    /// An instance profile that holds the role. EKS makes its own for a managed group, so there it only names the role.
    #[serde(rename = "instanceProfileARN", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::ProfileArn>")]
    pub instance_profile_arn: Option<String>,
    /// The name of the role that Drover makes. Defaults to one made from the stack's.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::RoleName>")]
    pub instance_role_name: Option<String>,
    /// That role's permissions boundary, changed in place. To take one away, set this to `None`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::Boundary>")]
    pub instance_role_permissions_boundary: Option<String>,
    /// Managed policies for the role that Drover makes, besides the worker, registry and CNI policies. Changed in place.
    #[serde(rename = "attachPolicyARNs", default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::PolicyArn>", length(max = 17))]
    pub attach_policy_arns: Vec<String>,
    /// False leaves the VPC CNI's policy off the role that Drover makes, for a CNI that has a role of its own or needs
    /// none. Defaults to true. Changed in place.
    #[serde(rename = "withCNIPolicy", skip_serializing_if = "Option::is_none")]
    pub with_cni_policy: Option<bool>,
    /// An inline policy for the role that Drover makes, changed in place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attach_policy: Option<Document>,
    /// The rights that common add-ons need, changed in place. Every pod on the node gets them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub with_addon_policies: Option<AddonPolicies>,
}

#[expect(clippy::struct_excessive_bools, reason = "they are eksctl's fields")]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AddonPolicies {
    /// Pushing to ECR.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(deserialize_with = "super::false_if_null")]
    #[schemars(with = "Option<bool>")]
    pub image_builder: bool,
    /// cluster-autoscaler.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(deserialize_with = "super::false_if_null")]
    #[schemars(with = "Option<bool>")]
    pub auto_scaler: bool,
    /// ExternalDNS, with Route 53.
    #[serde(rename = "externalDNS", default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(deserialize_with = "super::false_if_null")]
    #[schemars(with = "Option<bool>")]
    pub external_dns: bool,
    /// cert-manager, with Route 53.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(deserialize_with = "super::false_if_null")]
    #[schemars(with = "Option<bool>")]
    pub cert_manager: bool,
    /// App Mesh.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(deserialize_with = "super::false_if_null")]
    #[schemars(with = "Option<bool>")]
    pub app_mesh: bool,
    /// App Mesh's preview channel.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(deserialize_with = "super::false_if_null")]
    #[schemars(with = "Option<bool>")]
    pub app_mesh_preview: bool,
    /// The EBS CSI driver.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(deserialize_with = "super::false_if_null")]
    #[schemars(with = "Option<bool>")]
    pub ebs: bool,
    /// The FSx for Lustre CSI driver.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(deserialize_with = "super::false_if_null")]
    #[schemars(with = "Option<bool>")]
    pub fsx: bool,
    /// The EFS CSI driver.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(deserialize_with = "super::false_if_null")]
    #[schemars(with = "Option<bool>")]
    pub efs: bool,
    /// The AWS Load Balancer Controller.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(deserialize_with = "super::false_if_null")]
    #[schemars(with = "Option<bool>")]
    pub aws_load_balancer_controller: bool,
    /// The former name of `awsLoadBalancerController`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(deserialize_with = "super::false_if_null")]
    #[schemars(with = "Option<bool>")]
    pub alb_ingress: bool,
    /// The X-Ray daemon.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(deserialize_with = "super::false_if_null")]
    #[schemars(with = "Option<bool>")]
    pub x_ray: bool,
    /// The CloudWatch agent.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    #[serde(deserialize_with = "super::false_if_null")]
    #[schemars(with = "Option<bool>")]
    pub cloud_watch: bool,
}

impl Iam {
    pub const WORKER_POLICY: &str = "AmazonEKSWorkerNodePolicy";
    pub const CNI_POLICY: &str = "AmazonEKS_CNI_Policy";

    pub fn boundary(&self) -> Option<&str> {
        self.instance_role_permissions_boundary.as_deref().filter(|boundary| *boundary != "None")
    }

    /// Whether it asks for more than a node needs, which is then for the pods.
    pub fn has_extra_policies(&self) -> bool {
        let has_addons = self.with_addon_policies.as_ref().is_some_and(|addons| *addons != AddonPolicies::default());
        has_addons || self.attach_policy.is_some() || !self.attach_policy_arns.is_empty()
    }

    /// Whether `attachPolicyARNs` has the policy of this name.
    pub fn lists(&self, policy: &str) -> bool {
        self.attach_policy_arns.iter().any(|arn| arn.rsplit('/').next() == Some(policy))
    }

    /// Whether `attachPolicyARNs` is there without this policy. To eksctl, such a list takes the policy away.
    pub fn omits(&self, policy: &str) -> bool {
        !self.attach_policy_arns.is_empty() && !self.lists(policy)
    }
}
