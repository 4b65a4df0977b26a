//! The reads behind a diagnosis.

use drover_core::stack::NAME_PREFIX;
use serde_json::json;

use super::{Partition, Statement, allow, only_if};

impl Partition {
    /// A console may hold secrets, so only those in groups made by Drover, EKS or eksctl can be read.
    pub(super) fn diagnosis_reads(&self) -> Vec<Statement> {
        let listings = [
            "autoscaling:DescribeScalingActivities",
            "ec2:DescribeNatGateways",
            "ec2:DescribeSecurityGroups",
            "ec2:DescribeVpcEndpoints",
            "iam:ListRolePolicies",
        ];
        let groups = [format!("{NAME_PREFIX}*"), "eks*".into()];
        let of_nodes = json!({"StringLike": {"aws:ResourceTag/aws:autoscaling:groupName": groups}});
        vec![
            allow("Diagnose", &listings, ["*"]),
            only_if(of_nodes, allow("ReadConsoles", &["ec2:GetConsoleOutput"], [self.arn("ec2:*:*:instance/*")])),
        ]
    }
}
