//! The statements of the policies. They hold in whichever account they are attached, and in all its regions.

mod access;
mod adoption;
mod diagnosis;
mod stack_contents;

use drover_core::access::Arn;
use drover_core::stack::NAME_PREFIX;
use serde::Serialize;
use serde_json::{Value, json};

pub use self::stack_contents::NodeRoles;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Statement {
    sid: &'static str,
    effect: &'static str,
    action: Vec<&'static str>,
    resource: Vec<String>,
    #[serde(skip_serializing_if = "Value::is_null")]
    condition: Value,
}

pub struct Partition(pub String);

impl Partition {
    /// Others' stacks, groups and instances are read too: a role stays mapped while any of them uses it.
    pub fn reads(&self) -> Vec<Statement> {
        let listings = [
            "autoscaling:DescribeAutoScalingGroups",
            "cloudformation:DescribeStacks",
            "cloudformation:ListStacks",
            "ec2:DescribeImages",
            "ec2:DescribeInstanceTypes",
            "ec2:DescribeInstances",
            "ec2:DescribeLaunchTemplateVersions",
            "ec2:DescribeRouteTables",
            "ec2:DescribeSubnets",
            "ec2:DescribeVpcs",
            "eks:DescribeCluster",
            "eks:DescribeNodegroup",
            "eks:ListNodegroups",
            "iam:GetInstanceProfile",
            "iam:GetRole",
            "iam:ListAttachedRolePolicies",
        ];
        let stacks = ["cloudformation:DescribeStackEvents", "cloudformation:GetTemplate"];
        let own = vec![
            allow("Survey", &listings, ["*"]),
            allow("ReadStacks", &stacks, [self.stacks(NAME_PREFIX), self.stacks("eksctl-")]),
            allow("FindImages", &["ssm:GetParameter"], [self.arn("ssm:*::parameter/aws/service/*")]),
        ];
        [own, self.access_reads(), self.adoption_reads(), self.diagnosis_reads()].concat()
    }

    /// The changes that Drover makes by its own calls.
    pub fn writes(&self) -> Vec<Statement> {
        let stacks = [
            "cloudformation:CreateStack",
            "cloudformation:DeleteStack",
            "cloudformation:TagResource",
            "cloudformation:UpdateStack",
        ];
        let of_both_types = [
            "autoscaling:CreateOrUpdateTags",
            "autoscaling:DeleteTags",
            "autoscaling:ResumeProcesses",
            "autoscaling:SuspendProcesses",
            "autoscaling:TerminateInstanceInAutoScalingGroup",
        ];
        let scaling = [&of_both_types[..], &["autoscaling:UpdateAutoScalingGroup"]].concat();
        // EKS names a managed group's Auto Scaling group itself, and tags it with the group's name.
        let under_ours = json!({"StringLike": {"aws:ResourceTag/eks:nodegroup-name": format!("{NAME_PREFIX}*")}});
        vec![
            allow("DriveStacks", &stacks, [self.stacks(NAME_PREFIX)]),
            allow("ResizeSelfManagedGroups", &scaling, [self.scaling_groups(NAME_PREFIX)]),
            allow("ResizeManagedGroups", &["eks:UpdateNodegroupConfig"], [self.managed_groups()]),
            only_if(under_ours, allow("RollManagedGroups", &of_both_types, [self.scaling_groups("")])),
        ]
    }

    fn stacks(&self, prefix: &str) -> String {
        self.arn(&format!("cloudformation:*:*:stack/{prefix}*/*"))
    }

    fn scaling_groups(&self, prefix: &str) -> String {
        self.arn(&format!("autoscaling:*:*:autoScalingGroup:*:autoScalingGroupName/{prefix}*"))
    }

    fn managed_groups(&self) -> String {
        self.arn(&format!("eks:*:*:nodegroup/*/{NAME_PREFIX}*/*"))
    }

    fn iam(&self, prefix: &str) -> String {
        self.arn(&format!("iam::*:{prefix}*"))
    }

    fn arn(&self, rest: &str) -> String {
        format!("arn:{}:{rest}", self.0)
    }
}

pub fn delegating(service_roles: &[Arn]) -> Vec<Statement> {
    vec![pass_roles("PassServiceRole", service_roles, &["cloudformation.amazonaws.com"])]
}

/// A Pod Identity session has tags that pass on to the next role.
pub fn assuming(roles: &[Arn]) -> Vec<Statement> {
    vec![allow("AssumeClusterRoles", &["sts:AssumeRole", "sts:TagSession"], roles)]
}

fn pass_roles(sid: &'static str, roles: impl IntoIterator<Item: ToString>, services: &[&str]) -> Statement {
    only_if(json!({"StringEquals": {"iam:PassedToService": services}}), allow(sid, &["iam:PassRole"], roles))
}

fn allow(sid: &'static str, actions: &[&'static str], resources: impl IntoIterator<Item: ToString>) -> Statement {
    let resource = resources.into_iter().map(|resource| resource.to_string()).collect();
    Statement { sid, effect: "Allow", action: actions.into(), resource, condition: Value::Null }
}

fn only_if(condition: Value, statement: Statement) -> Statement {
    Statement { condition, ..statement }
}
