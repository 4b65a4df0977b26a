//! What a policy reaches: what Drover makes, and what the flags name. It holds in every region of its account.

use drover_core::access::Arn;
use drover_core::stack::NAME_PREFIX;

use super::document::{Statement, allow};

pub struct Reach<'a> {
    pub partition: String,
    /// Names in EKS, in which `*` stands for anything.
    pub clusters: &'a [String],
    /// Besides those that Drover makes.
    pub node_roles: &'a [Arn],
    /// Besides those that every node needs.
    pub node_policies: &'a [String],
    /// A role that Drover makes may have any policy within one of these.
    pub node_boundaries: &'a [String],
    /// Drover may make node roles of any name, with any policy.
    pub has_custom_roles: bool,
    /// The ARNs of target groups and the names of Classic Load Balancers, in which `*` stands for anything.
    pub load_balancers: &'a [String],
    /// The policy is for a role that only CloudFormation can assume.
    pub is_service_role: bool,
}

impl Reach<'_> {
    pub fn arn(&self, rest: &str) -> String {
        format!("arn:{}:{rest}", self.partition)
    }

    /// Nodes behind another application's load balancer would get its requests.
    pub fn within_load_balancers(&self, statement: Statement) -> Statement {
        // IAM takes no empty list, and no load balancer has this name.
        let none = ["-".to_owned()];
        let named = if self.load_balancers.is_empty() { &none[..] } else { self.load_balancers };
        let only = |statement: Statement, key| statement.when("ForAllValues:StringLike", key, named);
        ["autoscaling:LoadBalancerNames", "autoscaling:TargetGroupARNs"].into_iter().fold(statement, only)
    }

    pub fn iam(&self, prefix: &str) -> String {
        self.arn(&format!("iam::*:{prefix}*"))
    }

    pub fn ec2(&self, prefix: &str) -> String {
        self.arn(&format!("ec2:*:*:{prefix}*"))
    }

    pub fn stacks(&self, prefix: &str) -> String {
        self.arn(&format!("cloudformation:*:*:stack/{prefix}*/*"))
    }

    pub fn scaling_groups(&self, prefix: &str) -> String {
        self.arn(&format!("autoscaling:*:*:autoScalingGroup:*:autoScalingGroupName/{prefix}*"))
    }

    pub fn managed_groups(&self) -> String {
        self.arn(&format!("eks:*:*:nodegroup/*/{NAME_PREFIX}*/*"))
    }

    pub fn cluster_arns(&self) -> impl Iterator<Item = String> {
        self.clusters.iter().map(|name| self.arn(&format!("eks:*:*:cluster/{name}")))
    }

    /// CloudFormation names a role after its stack and its logical id, so a person's `drover-admin` is not among them.
    pub fn made_roles(&self) -> String {
        self.iam(&format!("role/{NAME_PREFIX}*-Role-"))
    }

    /// Every role that nodes may have.
    pub fn roles_for_nodes(&self) -> Vec<String> {
        if self.has_custom_roles && self.node_roles.is_empty() {
            return vec![self.iam("role/")];
        }
        self.node_roles.iter().map(Arn::to_string).chain([self.made_roles()]).collect()
    }

    /// To instances, to managed groups and to access entries.
    pub fn pass_to_nodes(&self, sid: &str, roles: impl IntoIterator<Item: ToString>) -> Statement {
        let mut services = vec!["ec2.amazonaws.com", "eks.amazonaws.com"];
        if self.partition == "aws-cn" {
            services.push("ec2.amazonaws.com.cn");
        }
        pass_roles(sid, roles, &services)
    }
}

pub fn pass_roles(sid: &str, roles: impl IntoIterator<Item: ToString>, services: &[&str]) -> Statement {
    allow(sid, &["iam:PassRole"], roles).when("StringEquals", "iam:PassedToService", services)
}
