//! The rights over eksctl's node groups. They are a policy of their own, which can be detached once the last of
//! eksctl's stacks is gone. None of it makes a role, or gives one more rights.

use super::document::{Statement, allow};
use super::operator::{HOOKING, ROLLING};
use super::reach::Reach;

/// A stack's tags reach what it holds, whatever that is named.
const CLUSTER_TAG: &str = "alpha.eksctl.io/cluster-name";
/// How much of its stack's name CloudFormation keeps, at least, in the name of a `NodeInstanceRole`.
const KEPT_OF_STACK_NAME: usize = 33;

/// Of the clusters that are named, or else of all.
pub fn statements(reach: &Reach) -> Vec<Statement> {
    let any = ["*".to_owned()];
    let clusters = if reach.clusters.is_empty() { &any[..] } else { reach.clusters };
    let prefixes = || clusters.iter().map(|name| format!("eksctl-{}-nodegroup-", name.replace('_', "-")));
    let roles = prefixes().map(|prefix| reach.iam(&format!("role/{}*-NodeInstance", kept(&prefix))));

    let stacks = [
        "cloudformation:DeleteStack",
        "cloudformation:TagResource",
        "cloudformation:UntagResource",
        "cloudformation:UpdateStack",
        "cloudformation:UpdateTerminationProtection",
    ];
    let rolling = [&ROLLING[..], &["ec2:GetConsoleOutput"]].concat();
    let resizing = [&rolling[..], &HOOKING, &["eks:UpdateNodegroupConfig"]].concat();
    let contents = [
        "autoscaling:DescribeLoadBalancer*",
        "autoscaling:DetachLoadBalancer*",
        "autoscaling:*MetricsCollection",
        "autoscaling:DeleteAutoScalingGroup",
        "ec2:RevokeSecurityGroup*",
        "eks:DeleteAccessEntry",
        "eks:DeleteNodegroup",
        "eks:Describe*",
        "eks:List*",
        "eks:TagResource",
        "eks:UntagResource",
        "eks:UpdateAccessEntry",
        "iam:DeleteRole",
        "iam:DeleteRolePolicy",
        "iam:DetachRolePolicy",
        "iam:GetRolePolicy",
        "iam:TagRole",
        "iam:UntagRole",
        "iam:UpdateAssumeRolePolicy",
        "iam:UpdateRole",
    ];
    let profiles = ["iam:DeleteInstanceProfile", "iam:GetInstanceProfile", "iam:RemoveRoleFromInstanceProfile"];
    vec![
        allow("DriveEksctlStacks", &stacks, prefixes().map(|prefix| reach.stacks(&prefix))),
        allow("ResizeEksctlGroups", &resizing, ["*"]).if_tagged(CLUSTER_TAG, clusters),
        // An adopted managed group keeps its name, and its Auto Scaling group has only EKS's tags.
        allow("RollAdoptedGroups", &rolling, ["*"]).if_tagged("eks:cluster-name", clusters),
        // The cluster's own role and those of its service accounts have the tag too, but are in other stacks.
        allow("KeepEksctlResources", &contents, ["*"])
            .if_tagged(CLUSTER_TAG, clusters)
            .inside_stacks(reach.is_service_role),
        reach.within_load_balancers(
            allow("AttachEksctlGroups", &["autoscaling:AttachLoadBalancer*"], ["*"]).if_tagged(CLUSTER_TAG, clusters),
        ),
        allow("DeleteEksctlProfiles", &profiles, [reach.iam("instance-profile/eksctl-")])
            .inside_stacks(reach.is_service_role),
        reach.pass_to_nodes("PassEksctlRoles", roles),
    ]
}

/// The part of a pattern for stacks that the names of their roles are sure to begin with.
fn kept(pattern: &str) -> String {
    pattern.chars().take_while(|character| *character != '*').take(KEPT_OF_STACK_NAME).collect()
}
