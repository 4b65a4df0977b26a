//! The rights over eksctl's stacks.

use drover_crds::keys;
use serde_json::json;

use super::{Partition, Statement, allow, only_if};

impl Partition {
    pub(super) fn adoption_reads(&self) -> Vec<Statement> {
        vec![
            allow("ReadEksctl", &["cloudformation:DescribeStackResources"], [self.stacks("eksctl-")]),
            allow("FindImports", &["cloudformation:ListImports"], ["*"]),
        ]
    }

    /// A policy of its own, which can be detached once the last of eksctl's stacks is gone. None of it gives a role
    /// more rights, or makes one.
    pub fn adoption(&self) -> Vec<Statement> {
        let stacks = [
            "cloudformation:DeleteStack",
            "cloudformation:TagResource",
            "cloudformation:UntagResource",
            "cloudformation:UpdateStack",
            "cloudformation:UpdateTerminationProtection",
        ];
        let scaling = [
            "autoscaling:CreateOrUpdateTags",
            "autoscaling:DeleteTags",
            "autoscaling:ResumeProcesses",
            "autoscaling:SuspendProcesses",
            "autoscaling:TerminateInstanceInAutoScalingGroup",
        ];
        let contents = [
            "autoscaling:AttachLoadBalancerTargetGroups",
            "autoscaling:AttachLoadBalancers",
            "autoscaling:DeleteAutoScalingGroup",
            "autoscaling:DetachLoadBalancerTargetGroups",
            "autoscaling:DetachLoadBalancers",
            "autoscaling:DisableMetricsCollection",
            "autoscaling:EnableMetricsCollection",
            "autoscaling:UpdateAutoScalingGroup",
            "ec2:CreateTags",
            "ec2:DeletePlacementGroup",
            "ec2:DeleteSecurityGroup",
            "ec2:DeleteTags",
            "ec2:RevokeSecurityGroupEgress",
            "ec2:RevokeSecurityGroupIngress",
            "eks:DeleteAccessEntry",
            "eks:DeleteNodegroup",
            "eks:DescribeAccessEntry",
            "eks:DescribeUpdate",
            "eks:ListAssociatedAccessPolicies",
            "eks:ListUpdates",
            "eks:TagResource",
            "eks:UntagResource",
            "eks:UpdateAccessEntry",
            "eks:UpdateNodegroupConfig",
            "iam:DeleteRole",
            "iam:DeleteRolePolicy",
            "iam:DetachRolePolicy",
            "iam:GetRolePolicy",
            "iam:ListRolePolicies",
        ];
        let updating = ["iam:TagRole", "iam:UntagRole", "iam:UpdateAssumeRolePolicy", "iam:UpdateRole"];
        let profiles = ["iam:DeleteInstanceProfile", "iam:RemoveRoleFromInstanceProfile"];
        let tagged = |key: &str| json!({"Null": {format!("aws:ResourceTag/{key}"): "false"}});
        vec![
            allow("DriveEksctlStacks", &stacks, [self.stacks("eksctl-*-nodegroup-")]),
            // A stack's tags reach what it holds, whatever that is named.
            only_if(
                tagged("alpha.eksctl.io/cluster-name"),
                allow("KeepEksctlResources", &[&scaling[..], &contents].concat(), ["*"]),
            ),
            // Not the cluster's or a service account's role, since a trust policy says who may use it.
            only_if(tagged("alpha.eksctl.io/nodegroup-name"), allow("RetagNodeRoles", &updating, [self.iam("role/")])),
            // Emptying a stack takes that tag away midway.
            only_if(tagged(keys::STACK), allow("RetagKeptRoles", &updating, [self.iam("role/")])),
            // An adopted managed group keeps its name, and its Auto Scaling group has only EKS's tags.
            only_if(tagged("eks:nodegroup-name"), allow("RollAdoptedGroups", &scaling, [self.scaling_groups("")])),
            allow("DeleteEksctlProfiles", &profiles, [self.iam("instance-profile/eksctl-")]),
        ]
    }
}
