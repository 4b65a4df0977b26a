//! The statements of the policies. They hold in whichever account they are attached, and in all its regions.

mod access;
mod adoption;
mod diagnosis;

use drover_core::access::Arn;
use drover_core::stack::NAME_PREFIX;
use serde::Serialize;
use serde_json::{Value, json};

/// What the template of a node role attaches, and so all that Drover may.
const NODE_POLICIES: [&str; 3] =
    ["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly", "AmazonEKS_CNI_Policy"];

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
        let own = vec![
            allow("DriveStacks", &stacks, [self.stacks(NAME_PREFIX)]),
            allow("ResizeSelfManagedGroups", &scaling, [self.scaling_groups(NAME_PREFIX)]),
            allow("ResizeManagedGroups", &["eks:UpdateNodegroupConfig"], [self.managed_groups()]),
            only_if(under_ours, allow("RollManagedGroups", &of_both_types, [self.scaling_groups("")])),
        ];
        [own, self.access_writes(), self.adoption_writes()].concat()
    }

    /// What CloudFormation does inside the stacks: as Drover, unless it has a service role.
    ///
    /// These are the permissions that the resource types' schemas list, less those of features that no template uses.
    pub fn stack_contents(&self, node_roles: &[Arn]) -> Vec<Statement> {
        let lookups = ["autoscaling:Describe*", "ec2:Describe*", "iam:GetRole", "iam:ListAttachedRolePolicies"];
        let linked = ["autoscaling.amazonaws.com", "eks-nodegroup.amazonaws.com"];
        let link = allow("LinkServices", &["iam:CreateServiceLinkedRole"], [self.iam("role/aws-service-role/")]);
        let shared = vec![
            allow("LookUp", &lookups, ["*"]),
            only_if(json!({"StringEquals": {"iam:AWSServiceName": linked}}), link),
        ];
        [shared, self.node_roles(node_roles), self.launch_templates(), self.groups()].concat()
    }

    /// There is no right to put an inline policy or to change a trust policy, so no role gets more than a node's.
    fn node_roles(&self, supplied: &[Arn]) -> Vec<Statement> {
        let made = self.iam(&format!("role/{NAME_PREFIX}"));
        let roles = ["iam:CreateRole", "iam:DeleteRole", "iam:ListRolePolicies", "iam:TagRole", "iam:UntagRole"];
        let attach = allow("AttachNodePolicies", &["iam:AttachRolePolicy", "iam:DetachRolePolicy"], [&made]);
        let policies = NODE_POLICIES.map(|policy| self.arn(&format!("iam::aws:policy/{policy}")));
        let profiles = [
            "iam:AddRoleToInstanceProfile",
            "iam:CreateInstanceProfile",
            "iam:DeleteInstanceProfile",
            "iam:GetInstanceProfile",
            "iam:RemoveRoleFromInstanceProfile",
        ];
        let passed = match supplied {
            [] => vec![self.iam("role/")],
            named => named.iter().map(Arn::to_string).chain([made.clone()]).collect(),
        };
        let mut services = vec!["ec2.amazonaws.com", "eks.amazonaws.com"];
        services.extend((self.0 == "aws-cn").then_some("ec2.amazonaws.com.cn"));
        vec![
            allow("MakeNodeRoles", &roles, [&made]),
            only_if(json!({"ArnEquals": {"iam:PolicyARN": policies}}), attach),
            allow("MakeInstanceProfiles", &profiles, [self.iam(&format!("instance-profile/{NAME_PREFIX}"))]),
            pass_roles("PassNodeRoles", passed, &services),
        ]
    }

    /// A launch template's ARN holds its id and not its name, so these cannot be limited to Drover's own.
    fn launch_templates(&self) -> Vec<Statement> {
        let ec2 = |kind: &str| self.arn(&format!("ec2:*:*:{kind}/*"));
        let templates = [
            "ec2:CreateLaunchTemplate",
            "ec2:CreateLaunchTemplateVersion",
            "ec2:DeleteLaunchTemplate",
            "ec2:DeleteTags",
        ];
        vec![
            allow("MakeLaunchTemplates", &templates, [ec2("launch-template")]),
            // Auto Scaling and EKS launch as themselves, but first check that the caller could have.
            allow("UseLaunchTemplates", &["ec2:RunInstances"], ["*"]),
            allow("TagAtLaunch", &["ec2:CreateTags"], ["instance", "launch-template", "volume"].map(ec2)),
        ]
    }

    fn groups(&self) -> Vec<Statement> {
        let self_managed = [
            "autoscaling:CreateAutoScalingGroup",
            "autoscaling:CreateOrUpdateTags",
            "autoscaling:DeleteAutoScalingGroup",
            "autoscaling:DeleteTags",
            "autoscaling:UpdateAutoScalingGroup",
        ];
        let managed = [
            "eks:DeleteNodegroup",
            "eks:DescribeNodegroup",
            "eks:DescribeUpdate",
            "eks:ListUpdates",
            "eks:TagResource",
            "eks:UntagResource",
            "eks:UpdateNodegroupConfig",
        ];
        vec![
            allow("MakeSelfManagedGroups", &self_managed, [self.scaling_groups(NAME_PREFIX)]),
            // A group that does not exist yet is authorised as its cluster.
            allow("MakeManagedGroups", &["eks:CreateNodegroup", "eks:TagResource"], [self.arn("eks:*:*:cluster/*")]),
            allow("KeepManagedGroups", &managed, [self.managed_groups()]),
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
