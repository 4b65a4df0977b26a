//! What CloudFormation does inside the stacks: as Drover, unless it has a service role.
//!
//! These are the permissions that the resource types' schemas list, less those of features that no template uses.

use drover_core::stack::NAME_PREFIX;
use drover_crds::keys;

use super::document::{Statement, allow};
use super::reach::Reach;

/// What every role that Drover makes may have: no more than a node needs. Session Manager's policy is not among them,
/// since it reads every parameter of the account.
const NODE_POLICIES: [&str; 4] = [
    "AmazonEKSWorkerNodePolicy",
    "AmazonEKS_CNI_Policy",
    "AmazonEC2ContainerRegistryPullOnly",
    "AmazonEC2ContainerRegistryReadOnly",
];

pub fn statements(reach: &Reach) -> Vec<Statement> {
    let lookups = [
        "autoscaling:Describe*",
        "ec2:Describe*",
        "iam:GetRole",
        "iam:ListAttachedRolePolicies",
        "iam:ListRolePolicies",
    ];
    let linked = ["autoscaling.amazonaws.com", "eks-nodegroup.amazonaws.com"];
    let link = allow("LinkServices", &["iam:CreateServiceLinkedRole"], [reach.iam("role/aws-service-role/")]);
    let shared = vec![allow("LookUp", &lookups, ["*"]), link.when("StringEquals", "iam:AWSServiceName", linked)];
    [shared, node_roles(reach), launching(reach), security_group_rules(reach), groups(reach)].concat()
}

fn node_roles(reach: &Reach) -> Vec<Statement> {
    // None of these gives a role a right.
    let keeping = [
        "iam:CreateRole",
        "iam:DeleteRole",
        "iam:DeleteRolePolicy",
        "iam:DetachRolePolicy",
        "iam:GetRolePolicy",
        "iam:TagRole",
        "iam:UntagRole",
        "iam:UpdateAssumeRolePolicy",
        "iam:UpdateRole",
    ];
    let granting = ["iam:AttachRolePolicy", "iam:PutRolePermissionsBoundary", "iam:PutRolePolicy"];
    let profiles = [
        "iam:AddRoleToInstanceProfile",
        "iam:CreateInstanceProfile",
        "iam:DeleteInstanceProfile",
        "iam:GetInstanceProfile",
        "iam:RemoveRoleFromInstanceProfile",
    ];
    let mut statements = if reach.has_custom_roles {
        let anything = [&keeping[..], &granting, &["iam:DeleteRolePermissionsBoundary"]].concat();
        vec![allow("MakeAnyNodeRoles", &anything, reach.roles_for_nodes())]
    } else {
        let usual = NODE_POLICIES.map(|policy| reach.arn(&format!("iam::aws:policy/{policy}")));
        let on_made_roles = |sid, actions: &[_]| allow(sid, actions, [reach.made_roles()]);
        vec![
            on_made_roles("MakeNodeRoles", &keeping),
            on_made_roles("AttachNodePolicies", &["iam:AttachRolePolicy"]).when(
                "ArnEquals",
                "iam:PolicyARN",
                usual.iter().chain(reach.node_policies),
            ),
            on_made_roles("GrantWithinBoundaries", &granting).when(
                "StringEquals",
                "iam:PermissionsBoundary",
                reach.node_boundaries,
            ),
        ]
    };
    statements.extend([
        allow("MakeInstanceProfiles", &profiles, [reach.iam(&format!("instance-profile/{NAME_PREFIX}"))]),
        reach.pass_to_nodes("PassNodeRoles", reach.roles_for_nodes()),
    ]);
    statements
}

/// A launch template has no name in its ARN, and gets no tags from its stack.
fn launching(reach: &Reach) -> Vec<Statement> {
    let actions = [
        "ec2:CreateLaunchTemplate",
        "ec2:CreateLaunchTemplateVersion",
        "ec2:CreatePlacementGroup",
        "ec2:CreateSecurityGroup",
        "ec2:CreateTags",
        "ec2:DeleteKeyPair",
        "ec2:DeleteLaunchTemplate",
        "ec2:DeletePlacementGroup",
        "ec2:DeleteSecurityGroup",
        "ec2:DeleteTags",
        "ec2:ImportKeyPair",
        // Deleting a key pair deletes its stored private half, even if it was imported and has none.
        "ssm:DeleteParameter",
    ];
    let kinds = [&format!("key-pair/{NAME_PREFIX}"), "launch-template/", "placement-group/", "security-group/", "vpc/"];
    let resources = kinds.into_iter().map(|kind| reach.ec2(kind)).chain([reach.arn("ssm:*:*:parameter/ec2/keypair/*")]);
    vec![
        allow("MakeLaunchTemplates", &actions, resources).inside_stacks(reach.is_service_role),
        // Auto Scaling and EKS launch as themselves, but first check that the caller could have.
        allow("Launch", &["ec2:RunInstances"], ["*"]),
        allow("TagAtLaunch", &["ec2:CreateTags"], ["*"]).when("StringEquals", "ec2:CreateAction", ["RunInstances"]),
    ]
}

/// A stack can hold a rule of any security group, so these go by the group's tags.
fn security_group_rules(reach: &Reach) -> Vec<Statement> {
    let groups = [reach.ec2("security-group/")];
    let of_cluster = ["ec2:AuthorizeSecurityGroupIngress", "ec2:RevokeSecurityGroup*"];
    vec![
        allow("OpenOwnGroups", &["ec2:AuthorizeSecurityGroup*", "ec2:RevokeSecurityGroup*"], &groups)
            .if_tagged(keys::STACK, ["*"]),
        // Nodes without the cluster's security group are let into it. Only EKS can set this tag.
        allow("OpenClusterGroups", &of_cluster, &groups).if_tagged("aws:eks:cluster-name", reach.clusters),
        // A new rule is a resource too, and has no tags yet.
        allow("MakeRules", &["ec2:AuthorizeSecurityGroup*"], [reach.ec2("security-group-rule/")]),
    ]
}

fn groups(reach: &Reach) -> Vec<Statement> {
    let actions = [
        "autoscaling:CreateOrUpdateTags",
        "autoscaling:DeleteAutoScalingGroup",
        "autoscaling:DeleteTags",
        "autoscaling:DetachLoadBalancer*",
        "autoscaling:*MetricsCollection",
        "autoscaling:UpdateAutoScalingGroup",
        "eks:DeleteNodegroup",
        "eks:DescribeNodegroup",
        "eks:DescribeUpdate",
        "eks:ListUpdates",
        "eks:TagResource",
        "eks:UntagResource",
        "eks:UpdateNodegroupConfig",
    ];
    let joining = ["autoscaling:AttachLoadBalancer*", "autoscaling:CreateAutoScalingGroup"];
    vec![
        reach.within_load_balancers(allow("MakeGroups", &joining, [reach.scaling_groups(NAME_PREFIX)])),
        allow("KeepGroups", &actions, [reach.scaling_groups(NAME_PREFIX), reach.managed_groups()]),
        // A group that does not exist yet is authorised as its cluster.
        allow("MakeManagedGroups", &["eks:CreateNodegroup", "eks:TagResource"], reach.cluster_arns()),
    ]
}
