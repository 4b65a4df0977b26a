//! The rights over a cluster's access entries.

use super::{Partition, Statement, allow, pass_roles};

impl Partition {
    pub(super) fn access_reads(&self) -> Vec<Statement> {
        let entries = ["eks:DescribeAccessEntry", "eks:ListAccessEntries", "eks:ListAssociatedAccessPolicies"];
        vec![allow(
            "ReadAccess",
            &[&entries[..], &["iam:GetUser"]].concat(),
            [self.arn("eks:*:*:*"), self.iam("user/")],
        )]
    }

    /// They amount to administration of each of these clusters, or of every one if none is named.
    pub fn access_writes(&self, clusters: &[String]) -> Vec<Statement> {
        let actions = [
            "eks:AssociateAccessPolicy",
            "eks:CreateAccessEntry",
            "eks:DeleteAccessEntry",
            "eks:DisassociateAccessPolicy",
            "eks:UpdateAccessEntry",
        ];
        let any = ["*".to_owned()];
        let clusters = if clusters.is_empty() { &any[..] } else { clusters };
        let arns = |name| [format!("eks:*:*:cluster/{name}"), format!("eks:*:*:access-entry/{name}/*")];
        vec![allow("GrantAccess", &actions, clusters.iter().flat_map(arns).map(|rest| self.arn(&rest)))]
    }

    /// An entry for nodes passes their role to EKS. Drover has that right already, unless a service role makes its stacks.
    pub fn node_entries(&self) -> Vec<Statement> {
        vec![pass_roles("PassRolesToEntries", [self.iam("role/")], &["eks.amazonaws.com"])]
    }
}
