//! What CloudFormation does inside the stacks: as Drover, unless it has a service role.
//!
//! These are the permissions that the resource types' schemas list, less those of features that no template uses.

use drover_core::access::Arn;
use drover_core::stack::NAME_PREFIX;
use serde_json::json;

use super::{Partition, Statement, allow, only_if, pass_roles};

/// What a role that Drover makes may have without `--custom-node-roles`: no more than a node needs.
const NODE_POLICIES: [&str; 5] = [
    "AmazonEKSWorkerNodePolicy",
    "AmazonEKS_CNI_Policy",
    "AmazonEC2ContainerRegistryPullOnly",
    "AmazonEC2ContainerRegistryReadOnly",
    "AmazonSSMManagedInstanceCore",
];

/// Which roles nodes may have.
#[derive(Clone, Copy)]
pub struct NodeRoles<'a> {
    /// Besides those under Drover's prefix. Empty means any.
    pub named: &'a [Arn],
    /// Drover may make any of them, with any policies.
    pub is_custom: bool,
}

impl Partition {
    pub fn stack_contents(&self, node_roles: NodeRoles) -> Vec<Statement> {
        let lookups = ["autoscaling:Describe*", "ec2:Describe*", "iam:GetRole", "iam:ListAttachedRolePolicies"];
        let linked = ["autoscaling.amazonaws.com", "eks-nodegroup.amazonaws.com"];
        let link = allow("LinkServices", &["iam:CreateServiceLinkedRole"], [self.iam("role/aws-service-role/")]);
        let shared = vec![
            allow("LookUp", &lookups, ["*"]),
            only_if(json!({"StringEquals": {"iam:AWSServiceName": linked}}), link),
        ];
        [shared, self.node_roles(node_roles), self.launch_templates(), self.surroundings(), self.groups()].concat()
    }

    /// By default there is no right to put an inline policy.
    fn node_roles(&self, NodeRoles { named, is_custom }: NodeRoles) -> Vec<Statement> {
        let made = self.iam(&format!("role/{NAME_PREFIX}"));
        let roles = [
            "iam:CreateRole",
            "iam:DeleteRole",
            "iam:ListRolePolicies",
            "iam:TagRole",
            "iam:UntagRole",
            "iam:UpdateAssumeRolePolicy",
            "iam:UpdateRole",
        ];
        let attaching = ["iam:AttachRolePolicy", "iam:DetachRolePolicy"];
        let customising = [
            "iam:DeleteRolePermissionsBoundary",
            "iam:DeleteRolePolicy",
            "iam:GetRolePolicy",
            "iam:PutRolePermissionsBoundary",
            "iam:PutRolePolicy",
        ];
        let policies = NODE_POLICIES.map(|policy| self.arn(&format!("iam::aws:policy/{policy}")));
        let profiles = [
            "iam:AddRoleToInstanceProfile",
            "iam:CreateInstanceProfile",
            "iam:DeleteInstanceProfile",
            "iam:GetInstanceProfile",
            "iam:RemoveRoleFromInstanceProfile",
        ];
        let passed = match named {
            [] => vec![self.iam("role/")],
            named => named.iter().map(Arn::to_string).chain([made.clone()]).collect(),
        };
        let mut services = vec!["ec2.amazonaws.com", "eks.amazonaws.com"];
        services.extend((self.0 == "aws-cn").then_some("ec2.amazonaws.com.cn"));
        let mut statements = if is_custom {
            vec![allow("MakeNodeRoles", &[&roles[..], &attaching, &customising].concat(), &passed)]
        } else {
            let attach = allow("AttachNodePolicies", &attaching, [&made]);
            vec![
                allow("MakeNodeRoles", &roles, [&made]),
                only_if(json!({"ArnEquals": {"iam:PolicyARN": policies}}), attach),
            ]
        };
        statements.extend([
            allow("MakeInstanceProfiles", &profiles, [self.iam(&format!("instance-profile/{NAME_PREFIX}"))]),
            pass_roles("PassNodeRoles", passed, &services),
        ]);
        statements
    }

    /// A launch template's ARN holds its id and not its name, so these cannot be limited to Drover's own.
    fn launch_templates(&self) -> Vec<Statement> {
        let tagged = [
            "instance",
            "key-pair",
            "launch-template",
            "network-interface",
            "placement-group",
            "security-group",
            "volume",
        ];
        let templates = [
            "ec2:CreateLaunchTemplate",
            "ec2:CreateLaunchTemplateVersion",
            "ec2:DeleteLaunchTemplate",
            "ec2:DeleteTags",
        ];
        vec![
            allow("MakeLaunchTemplates", &templates, [self.ec2("launch-template/")]),
            // Auto Scaling and EKS launch as themselves, but first check that the caller could have.
            allow("UseLaunchTemplates", &["ec2:RunInstances"], ["*"]),
            allow("TagAtLaunch", &["ec2:CreateTags"], tagged.map(|kind| self.ec2(&format!("{kind}/")))),
        ]
    }

    /// For `ssh`, `securityGroups` and `efaEnabled`. Of these ARNs, too, only a key pair's holds a name that is Drover's.
    fn surroundings(&self) -> Vec<Statement> {
        let actions = [
            "ec2:AuthorizeSecurityGroup*",
            "ec2:CreatePlacementGroup",
            "ec2:CreateSecurityGroup",
            "ec2:DeleteKeyPair",
            "ec2:DeletePlacementGroup",
            "ec2:DeleteSecurityGroup",
            "ec2:ImportKeyPair",
            "ec2:RevokeSecurityGroup*",
        ];
        let resources = [&format!("key-pair/{NAME_PREFIX}"), "placement-group/", "security-group", "vpc/"];
        vec![
            allow("MakeSurroundings", &actions, resources.map(|prefix| self.ec2(prefix))),
            // Deleting a key pair deletes its stored private half, even if it was imported and has none.
            allow("DeleteKeyPairs", &["ssm:DeleteParameter"], [self.arn("ssm:*:*:parameter/ec2/keypair/*")]),
        ]
    }

    fn ec2(&self, prefix: &str) -> String {
        self.arn(&format!("ec2:*:*:{prefix}*"))
    }

    fn groups(&self) -> Vec<Statement> {
        let self_managed = [
            "autoscaling:AttachLoadBalancer*",
            "autoscaling:CreateAutoScalingGroup",
            "autoscaling:CreateOrUpdateTags",
            "autoscaling:DeleteAutoScalingGroup",
            "autoscaling:DeleteTags",
            "autoscaling:DetachLoadBalancer*",
            "autoscaling:DisableMetricsCollection",
            "autoscaling:EnableMetricsCollection",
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
}
