//! What Drover does by its own calls.

use drover_core::access::Arn;
use drover_core::stack::NAME_PREFIX;

use super::document::{Statement, allow};
use super::reach::{Reach, pass_roles};

/// What a roll does to an Auto Scaling group, of a managed group too: a degraded one cannot be resized through EKS.
pub const ROLLING: [&str; 7] = [
    "autoscaling:CompleteLifecycleAction",
    "autoscaling:CreateOrUpdateTags",
    "autoscaling:DeleteTags",
    "autoscaling:ResumeProcesses",
    "autoscaling:SuspendProcesses",
    "autoscaling:TerminateInstanceInAutoScalingGroup",
    "autoscaling:UpdateAutoScalingGroup",
];

/// For a self-managed group only. EKS has its own hook.
pub const HOOKING: [&str; 3] =
    ["autoscaling:DeleteLifecycleHook", "autoscaling:PutLifecycleHook", "autoscaling:RecordLifecycleActionHeartbeat"];

/// Others' stacks, groups and instances are read too: a role stays mapped while any of them uses it.
pub fn reads(reach: &Reach) -> Vec<Statement> {
    let listings = [
        "autoscaling:DescribeAutoScalingGroups",
        "autoscaling:DescribeLifecycleHooks",
        "autoscaling:DescribeScalingActivities",
        "cloudformation:DescribeStacks",
        "cloudformation:ListImports",
        "cloudformation:ListStacks",
        "ec2:DescribeImages",
        "ec2:DescribeInstanceStatus",
        "ec2:DescribeInstanceTypeOfferings",
        "ec2:DescribeInstanceTypes",
        "ec2:DescribeInstances",
        "ec2:DescribeLaunchTemplateVersions",
        "ec2:DescribeNatGateways",
        "ec2:DescribeRouteTables",
        "ec2:DescribeSecurityGroups",
        "ec2:DescribeSpotInstanceRequests",
        "ec2:DescribeSubnets",
        "ec2:DescribeVpcEndpoints",
        "ec2:DescribeVpcs",
        "eks:DescribeAccessEntry",
        "eks:DescribeCertificateAuthority",
        "eks:DescribeCluster",
        "eks:DescribeNodegroup",
        "eks:ListAccessEntries",
        "eks:ListAssociatedAccessPolicies",
        "eks:ListCertificateAuthorities",
        "eks:ListNodegroups",
        "iam:GetInstanceProfile",
        "iam:GetRole",
        "iam:GetUser",
        "iam:ListAttachedRolePolicies",
        "iam:ListRolePolicies",
        "iam:ListRoles",
    ];
    let stacks =
        ["cloudformation:DescribeStackEvents", "cloudformation:DescribeStackResources", "cloudformation:GetTemplate"];
    vec![
        allow("Survey", &listings, ["*"]),
        allow("ReadStacks", &stacks, [reach.stacks(NAME_PREFIX), reach.stacks("eksctl-")]),
        allow("FindImages", &["ssm:GetParameter"], [reach.arn("ssm:*::parameter/aws/service/*")]),
    ]
}

/// A console may hold secrets. These are of the Auto Scaling groups whose names begin so.
pub fn consoles(reach: &Reach, prefixes: &[&str]) -> Statement {
    let groups = prefixes.iter().map(|prefix| format!("{prefix}*"));
    allow("ReadConsoles", &["ec2:GetConsoleOutput"], [reach.ec2("instance/")])
        .if_tagged("aws:autoscaling:groupName", groups)
}

pub fn reads_and_writes(reach: &Reach) -> Vec<Statement> {
    let stacks = [
        "cloudformation:CreateStack",
        "cloudformation:DeleteStack",
        "cloudformation:TagResource",
        "cloudformation:UpdateStack",
    ];
    let resizing = [&ROLLING[..], &HOOKING, &["eks:UpdateNodegroupConfig"]].concat();
    let own = [
        // EKS names a managed group's Auto Scaling group after the group, and tags it with the group's name.
        consoles(reach, &[NAME_PREFIX, &format!("eks-{NAME_PREFIX}")]),
        allow("DriveStacks", &stacks, [reach.stacks(NAME_PREFIX)]),
        allow("ResizeGroups", &resizing, [reach.scaling_groups(NAME_PREFIX), reach.managed_groups()]),
        allow("RollManagedGroups", &ROLLING, [reach.scaling_groups("")])
            .if_tagged("eks:nodegroup-name", [format!("{NAME_PREFIX}*")]),
        access_entries(reach),
    ];
    reads(reach).into_iter().chain(own).collect()
}

/// This amounts to administration of each cluster that is named.
fn access_entries(reach: &Reach) -> Statement {
    let actions = [
        "eks:AssociateAccessPolicy",
        "eks:CreateAccessEntry",
        "eks:DeleteAccessEntry",
        "eks:DisassociateAccessPolicy",
        "eks:UpdateAccessEntry",
    ];
    let entries = reach.clusters.iter().map(|name| reach.arn(&format!("eks:*:*:access-entry/{name}/*")));
    allow("GrantAccess", &actions, reach.cluster_arns().chain(entries))
}

/// In place of the stacks' contents. An access entry for nodes still passes their role to EKS.
pub fn delegating(reach: &Reach, service_roles: &[Arn]) -> Vec<Statement> {
    vec![
        pass_roles("PassServiceRole", service_roles, &["cloudformation.amazonaws.com"]),
        pass_roles("PassRolesToEntries", reach.roles_for_nodes(), &["eks.amazonaws.com"]),
    ]
}

/// A Pod Identity session has tags that pass on to the next role.
pub fn assuming(roles: &[Arn]) -> Vec<Statement> {
    vec![allow("AssumeClusterRoles", &["sts:AssumeRole", "sts:TagSession"], roles)]
}
