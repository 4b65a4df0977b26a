//! `drover iam-policy`: what the operator, and CloudFormation on its behalf, may do in AWS.

mod statements;

use anyhow::{Result, bail};
use clap::Args;
use drover_core::access::{Arn, PARTITIONS};
use serde::Serialize;

use self::statements::{NodeRoles, Partition, Statement};
use super::partition_of;

#[derive(Args)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub struct Arguments {
    /// Only the reads: Drover can report on AWS, and change nothing there.
    #[arg(long, conflicts_with_all = ["cloudformation_role_arn", "for_cloudformation", "node_role_arn"])]
    read_only: bool,
    /// The AWS partition. [default: that of the ARNs given, or aws]
    #[arg(long, value_parser = PARTITIONS, hide_possible_values = true)]
    partition: Option<String>,
    /// Let nodes have only this role and those that Drover makes. May be repeated. [default: any role]
    #[arg(long, value_name = "ARN", value_parser = role, conflicts_with = "cloudformation_role_arn")]
    node_role_arn: Vec<Arn>,
    /// Let Drover make those roles with any policies, as spec.iam and IPv6 clusters need. That amounts to
    /// administering the account.
    #[arg(long, conflicts_with_all = ["read_only", "cloudformation_role_arn", "assume_role_arn"])]
    custom_node_roles: bool,
    /// Let Drover change access entries only in the cluster of this name in EKS. May be repeated. [default: any]
    #[arg(long, value_name = "NAME", value_parser = cluster_name)]
    #[arg(conflicts_with_all = ["read_only", "for_cloudformation", "assume_role_arn"])]
    cluster: Vec<String>,
    /// Leave the stacks' contents to this spec.cloudFormationRoleARN, and only pass it. May be repeated.
    #[arg(long, value_name = "ARN", value_parser = role)]
    cloudformation_role_arn: Vec<Arn>,
    /// Print the policy of the spec.cloudFormationRoleARN instead of Drover's own.
    #[arg(long, conflicts_with_all = ["cloudformation_role_arn", "assume_role_arn"])]
    for_cloudformation: bool,
    /// Print only the further policy for adopting eksctl's stacks, for Drover and for any spec.cloudFormationRoleARN.
    #[arg(long, conflicts_with_all = ["read_only", "node_role_arn", "cloudformation_role_arn"])]
    #[arg(conflicts_with_all = ["for_cloudformation", "assume_role_arn", "cluster", "custom_node_roles"])]
    for_adoption: bool,
    /// Print only the right to assume this spec.assumeRole.arn, which has the main policy. May be repeated.
    #[arg(long, value_name = "ARN", value_parser = role)]
    #[arg(conflicts_with_all = ["read_only", "node_role_arn", "cloudformation_role_arn"])]
    assume_role_arn: Vec<Arn>,
    /// A policy is always JSON.
    #[arg(short = 'o', long = "output", value_name = "FORMAT", value_parser = ["json"])]
    _output: Option<String>,
}

/// A struct, to keep the order: IAM's "legacy parsing" refuses some policies whose version does not come first.
#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Policy {
    version: &'static str,
    statement: Vec<Statement>,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    super::print(&(serde_json::to_string_pretty(&arguments.policy()?)? + "\n"))
}

impl Arguments {
    fn policy(&self) -> Result<Policy> {
        let partition = self.partition()?;
        let node_roles = NodeRoles { named: &self.node_role_arn, is_custom: self.custom_node_roles };
        let own = [partition.reads(), partition.writes(), partition.access_writes(&self.cluster)].concat();
        let statements = if !self.assume_role_arn.is_empty() {
            statements::assuming(&self.assume_role_arn)
        } else if self.for_adoption {
            partition.adoption()
        } else if self.read_only {
            partition.reads()
        } else if self.for_cloudformation {
            partition.stack_contents(node_roles)
        } else if self.cloudformation_role_arn.is_empty() {
            [own, partition.stack_contents(node_roles)].concat()
        } else {
            [own, partition.node_entries(), statements::delegating(&self.cloudformation_role_arn)].concat()
        };
        Ok(Policy { version: "2012-10-17", statement: statements })
    }

    fn partition(&self) -> Result<Partition> {
        let mut roles = self.node_role_arn.iter().chain(&self.cloudformation_role_arn).chain(&self.assume_role_arn);
        let partition = self.partition.clone().or(roles.clone().next().map(partition_of)).unwrap_or("aws".into());
        if let Some(stranger) = roles.find(|role| partition_of(role) != partition) {
            bail!("{stranger} is not in partition {partition}, and no policy reaches into another; print one for each");
        }
        Ok(Partition(partition))
    }
}

fn role(text: &str) -> Result<Arn, &'static str> {
    text.parse().ok().filter(Arn::is_role).ok_or("give a role's ARN, such as arn:aws:iam::111122223333:role/name")
}

fn cluster_name(text: &str) -> Result<String, &'static str> {
    let is_name = !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
    is_name.then(|| text.into()).ok_or("give a cluster's name in EKS, not its ARN")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::fs;

    use clap::Parser;
    use serde_json::{Value, json};

    use super::*;
    use crate::cli::Command;

    const UNPROTECT: &str = "cloudformation:UpdateTerminationProtection";
    const ROLE: &str = "arn:aws:iam::111122223333:role/eks/given";

    fn policy(flags: &[&str]) -> Result<Value> {
        match Command::try_parse_from(["drover", "iam-policy"].iter().chain(flags))? {
            Command::IamPolicy(arguments) => Ok(json!(arguments.policy()?)),
            _ => unreachable!(),
        }
    }

    fn actions(flags: &[&str]) -> BTreeSet<String> {
        let statements = policy(flags).unwrap()["Statement"].as_array().unwrap().clone();
        let actions = statements.iter().flat_map(|statement| statement["Action"].as_array().unwrap());
        actions.map(|action| action.as_str().unwrap().into()).collect()
    }

    /// Every call names its action in a string such as `"eks:DescribeCluster"`.
    fn called_actions() -> BTreeSet<String> {
        let is_action = |text: &&str| {
            text.split_once(':').is_some_and(|(service, operation)| {
                let is_word = |word: &str| word.chars().all(|character| character.is_ascii_alphanumeric());
                is_word(service) && is_word(operation) && operation.starts_with(char::is_uppercase)
            })
        };
        let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src/aws")).unwrap();
        let sources: String = files.map(|file| fs::read_to_string(file.unwrap().path()).unwrap()).collect();
        // No policy can allow or deny asking who one is.
        sources
            .split('"')
            .filter(is_action)
            .filter(|action| *action != "sts:GetCallerIdentity")
            .map(Into::into)
            .collect()
    }

    fn is_read(action: &str) -> bool {
        [":Describe", ":Get", ":List"].iter().any(|verb| action.contains(verb))
    }

    #[test]
    fn the_operator_may_do_exactly_what_it_calls() {
        let mut needed = called_actions();
        assert!(needed.remove(UNPROTECT) && actions(&["--for-adoption"]).contains(UNPROTECT));
        // AWS checks these too: for a nameless DescribeStacks, for a stack's tags, and for its service role.
        needed.extend(["cloudformation:ListStacks", "cloudformation:TagResource", "iam:PassRole"].map(String::from));
        assert_eq!(actions(&["--cloudformation-role-arn", ROLE]), needed);
        assert_eq!(actions(&[]), &needed | &actions(&["--for-cloudformation"]));
        needed.retain(|action| is_read(action));
        assert_eq!(actions(&["--read-only"]), needed);
    }

    #[test]
    fn every_arn_is_in_the_partition_and_the_policy_fits_iams_limit() {
        for partition in PARTITIONS {
            let text = policy(&["--partition", partition]).unwrap().to_string();
            assert_eq!(text.matches("\"arn:").count(), text.matches(&format!("\"arn:{partition}:")).count());
            let size = text.len() + policy(&["--partition", partition, "--for-adoption"]).unwrap().to_string().len();
            assert!(size <= 10_240, "{size} characters in {partition}, too many for one role's inline policies");
            let of_stacks = policy(&["--partition", partition, "--for-cloudformation"]).unwrap().to_string();
            assert!(of_stacks.len() <= 6144, "{} characters in {partition}", of_stacks.len());
        }
    }

    #[test]
    fn only_on_request_may_a_role_that_drover_makes_get_more_than_a_nodes_rights() {
        let attaches_freely = |flags: &[&str]| {
            let attaches = |it: &&Value| it["Action"].as_array().unwrap().contains(&"iam:AttachRolePolicy".into());
            policy(flags).unwrap()["Statement"]
                .as_array()
                .unwrap()
                .iter()
                .filter(attaches)
                .any(|it| it["Condition"].is_null())
        };
        for (flags, is_custom) in [(&[][..], false), (&["--custom-node-roles"], true)] {
            assert_eq!((actions(flags).contains("iam:PutRolePolicy"), attaches_freely(flags)), (is_custom, is_custom));
        }
    }

    #[test]
    fn the_partition_follows_the_roles_and_must_agree_with_them() {
        let in_china = policy(&["--node-role-arn", "arn:aws-cn:iam::111122223333:role/nodes"]).unwrap().to_string();
        assert!(in_china.contains("ec2.amazonaws.com.cn") && !in_china.contains("arn:aws:"));
        let error = policy(&["--partition", "aws-cn", "--node-role-arn", ROLE]).unwrap_err();
        assert!(error.to_string().contains("is not in partition aws-cn"), "{error}");
    }

    #[test]
    fn a_flag_that_would_have_no_effect_is_refused() {
        for flags in [
            &["--read-only", "--node-role-arn", ROLE][..],
            &["--cloudformation-role-arn", ROLE, "--node-role-arn", ROLE],
            &["--cloudformation-role-arn", ROLE, "--for-cloudformation"],
            &["--assume-role-arn", ROLE, "--read-only"],
            &["--for-adoption", "--cluster", "dev"],
            &["--for-adoption", "--custom-node-roles"],
            &["--node-role-arn", "arn:aws:iam::111122223333:user/nodes"],
        ] {
            assert!(policy(flags).is_err(), "{flags:?}");
        }
    }
}
