//! Managed policies: AWS's own, and those that accounts make.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde_json::json;

use super::{Iam, MOST_MANAGED_BYTES, Policy, entity_arn, insert, no_such_entity};
use crate::aws::{AwsError, Result, Scope, arn};

pub(super) const NODE_POLICIES: [&str; 3] =
    ["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly", "AmazonEKS_CNI_Policy"];

const PULLING: &[&str] = &["ecr:GetAuthorizationToken", "ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"];

/// Each with those of its actions that matter here.
const OF_AWS: [(&str, &[&str]); 19] = [
    ("AdministratorAccess", &["*"]),
    ("AmazonEKSWorkerNodePolicy", &["ec2:DescribeInstances", "ec2:DescribeInstanceTypes", "eks:DescribeCluster"]),
    ("AmazonEKS_CNI_Policy", &["ec2:AssignPrivateIpAddresses", "ec2:CreateNetworkInterface", "ec2:DescribeInstances"]),
    ("AmazonEC2ContainerRegistryPullOnly", PULLING),
    ("AmazonEC2ContainerRegistryReadOnly", PULLING),
    ("AmazonEC2ContainerRegistryPowerUser", PULLING),
    ("AmazonEC2ContainerRegistryFullAccess", &["ecr:*"]),
    ("AmazonEKSFargatePodExecutionRolePolicy", PULLING),
    ("AmazonEKSClusterPolicy", &["elasticloadbalancing:*"]),
    ("AmazonEKSVPCResourceController", &["ec2:AssignPrivateIpAddresses", "ec2:CreateNetworkInterface"]),
    ("AmazonS3FullAccess", &["s3:*"]),
    ("AmazonS3ReadOnlyAccess", &["s3:Get*", "s3:List*"]),
    ("AmazonSSMManagedInstanceCore", &["ssm:GetParameter", "ssm:GetParameters", "ssmmessages:*"]),
    ("AWSXRayDaemonWriteAccess", &["xray:Put*"]),
    ("CloudWatchAgentServerPolicy", &["cloudwatch:PutMetricData"]),
    ("ElasticLoadBalancingFullAccess", &["elasticloadbalancing:*"]),
    ("PowerUserAccess", &["autoscaling:*", "cloudformation:*", "ec2:*", "ecr:*", "eks:*", "ssm:*"]),
    ("service-role/AmazonEBSCSIDriverPolicy", &["ec2:AttachVolume", "ec2:CreateVolume"]),
    ("service-role/AmazonEFSCSIDriverPolicy", &["elasticfilesystem:Describe*"]),
];

static PARSED: LazyLock<BTreeMap<&str, Policy>> = LazyLock::new(|| {
    let policy = |actions: &[&str]| json!({"Statement": {"Effect": "Allow", "Action": actions, "Resource": "*"}});
    OF_AWS.into_iter().filter_map(|(name, actions)| Some((name, Policy::parse(&policy(actions)).ok()?))).collect()
});

/// The ARN of one of AWS's own policies.
pub fn aws_policy(partition: &str, name: &str) -> String {
    format!("arn:{partition}:iam::aws:policy/{name}")
}

impl Iam {
    pub fn create_policy(&mut self, scope: &Scope, name_with_path: &str, policy: Policy) -> Result<String> {
        insert(&mut self.policies, "Policy", entity_arn(&scope.arn("iam", "policy"), name_with_path, 128)?, policy)
    }

    /// Replaces all the policies of a role, within IAM's limits of size.
    pub fn set_policies(&mut self, role_arn: &str, inline: Policy, managed: Vec<Policy>) -> Result<()> {
        let mut role =
            self.roles.get(role_arn).ok_or_else(|| no_such_entity(format!("{role_arn} does not exist")))?.clone();
        role.inline = [("inline".into(), inline)].into();
        role.managed.clear();
        for (index, policy) in managed.into_iter().enumerate() {
            if policy.document.to_string().len() > MOST_MANAGED_BYTES {
                let message = format!("Cannot exceed quota for PolicySize: {MOST_MANAGED_BYTES}");
                return Err(AwsError::new(409, "LimitExceeded", message));
            }
            let arn = format!("{}-{index}", role_arn.replace(":role/", ":policy/"));
            self.policies.insert(arn.clone(), policy);
            role.managed.insert(arn);
        }
        self.update_role(role)
    }

    /// A policy that this role could have: AWS's, or its own account's.
    pub(super) fn managed_policy(&self, role_arn: &str, policy_arn: &str) -> Result<&Policy> {
        let policy = match policy_arn.strip_prefix(&aws_policy(arn::partition(role_arn), "")) {
            Some(name) => PARSED.get(name),
            None => self.policies.get(policy_arn).filter(|_| arn::account(policy_arn) == arn::account(role_arn)),
        };
        policy.ok_or_else(|| no_such_entity(format!("Policy {policy_arn} does not exist or is not attachable.")))
    }
}
