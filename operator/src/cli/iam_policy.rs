//! `drover iam-policy`: what the operator, and CloudFormation on its behalf, may do in AWS.

mod adoption;
mod document;
mod operator;
mod reach;
mod samples;
mod stack_contents;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use drover_core::access::{Arn, PARTITIONS};
use drover_core::stack::NAME_PREFIX;

use self::document::{MAX_INLINE, Policy};
use self::reach::Reach;
pub(super) use self::samples::sample_requests;
use super::output::print;

/// IAM's default quota of managed policies on one role.
const MAX_PARTS: usize = 10;

#[derive(Args)]
#[expect(clippy::struct_excessive_bools, reason = "they are flags")]
pub struct Arguments {
    /// Allow access entries and managed groups in the cluster of this name in EKS. `*` stands for anything. May be
    /// repeated.
    #[arg(long, value_name = "NAME", value_parser = cluster_name, conflicts_with_all = ["read_only", "assume_role_arn"])]
    cluster: Vec<String>,
    /// Let nodes have this role, besides those that Drover makes. Give it with its path. May be repeated.
    #[arg(long, value_name = "ARN", value_parser = role)]
    #[arg(conflicts_with_all = ["read_only", "assume_role_arn", "for_adoption"])]
    node_role_arn: Vec<Arn>,
    /// Let the roles that Drover makes have this managed policy, besides those that every node needs. May be repeated.
    #[arg(long, value_name = "ARN", value_parser = managed_policy, conflicts_with_all = MAKE_NO_ROLES)]
    node_policy_arn: Vec<String>,
    /// Let the roles that Drover makes have any policy, inline ones too, if they have this permissions boundary. May be
    /// repeated.
    #[arg(long, value_name = "ARN", value_parser = managed_policy, conflicts_with_all = MAKE_NO_ROLES)]
    node_boundary_arn: Vec<String>,
    /// Let Drover make node roles with any policies, and of any name unless --node-role-arn is given. That amounts to
    /// administering the account.
    #[arg(long, conflicts_with_all = MAKE_NO_ROLES, conflicts_with_all = ["node_policy_arn", "node_boundary_arn"])]
    custom_node_roles: bool,
    /// Let groups join this target group, by its ARN, or this Classic Load Balancer, by its name. `*` stands for
    /// anything. May be repeated.
    #[arg(long, value_name = "ARN|NAME", value_parser = load_balancer)]
    #[arg(conflicts_with_all = ["read_only", "cloudformation_role_arn", "assume_role_arn"])]
    load_balancer: Vec<String>,
    /// Leave the stacks' contents to this spec.cloudFormationRoleARN, and only pass it. May be repeated.
    #[arg(long, value_name = "ARN", value_parser = role, conflicts_with = "read_only")]
    cloudformation_role_arn: Vec<Arn>,
    /// Print the policy of the spec.cloudFormationRoleARN instead of Drover's own.
    #[arg(long, conflicts_with_all = ["read_only", "cloudformation_role_arn", "assume_role_arn"])]
    for_cloudformation: bool,
    /// Print only the further policy for adopting eksctl's node groups, of every cluster unless --cluster is given.
    /// With --for-cloudformation, it is that role's.
    #[arg(long, conflicts_with_all = ["read_only", "cloudformation_role_arn", "assume_role_arn"])]
    for_adoption: bool,
    /// Print only the right to assume this spec.assumeRole.arn, which has the main policy. May be repeated.
    #[arg(long, value_name = "ARN", value_parser = role, conflicts_with_all = ["read_only", "cloudformation_role_arn"])]
    assume_role_arn: Vec<Arn>,
    /// Only the reads: Drover can report on AWS, and change nothing there.
    #[arg(long)]
    read_only: bool,
    /// The AWS partition. [default: that of the ARNs given, or aws]
    #[arg(long, value_parser = PARTITIONS, hide_possible_values = true)]
    partition: Option<String>,
    /// Write the policy into this folder, in parts that each fit a managed policy, and print their paths.
    #[arg(long, value_name = "DIR")]
    split: Option<PathBuf>,
    /// A policy is always JSON.
    #[arg(short = 'o', long = "output", value_name = "FORMAT", value_parser = ["json"])]
    _output: Option<String>,
}

/// The flags of the policies under which no role is made.
const MAKE_NO_ROLES: [&str; 4] = ["read_only", "cloudformation_role_arn", "assume_role_arn", "for_adoption"];

pub fn run(arguments: &Arguments) -> Result<()> {
    let policy = arguments.policy()?;
    if let Some(folder) = &arguments.split {
        return write_parts(policy, folder, arguments.file_stem());
    }
    if let Some(warning) = arguments.check_size(&policy)? {
        eprintln!("{warning}");
    }
    print(&text(&policy)?)
}

fn write_parts(policy: Policy, folder: &Path, stem: &str) -> Result<()> {
    let parts = policy.into_parts();
    ensure!(
        parts.len() <= MAX_PARTS,
        "the policy takes {} managed policies, and a role may have {MAX_PARTS}; name clusters by a pattern, such as \
         --cluster 'prod-*', or share them among several roles with spec.assumeRole",
        parts.len()
    );
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    for (number, part) in (1..).zip(&parts) {
        let path = folder.join(format!("{stem}-{number}.json"));
        fs::write(&path, text(part)?).with_context(|| format!("cannot write {}", path.display()))?;
        print(&format!("{}\n", path.display()))?;
    }
    Ok(())
}

fn text(policy: &Policy) -> Result<String> {
    Ok(serde_json::to_string_pretty(policy)? + "\n")
}

impl Arguments {
    fn policy(&self) -> Result<Policy> {
        let reach = &self.reach()?;
        Ok(if !self.assume_role_arn.is_empty() {
            Policy::new(operator::assuming(&self.assume_role_arn))
        } else if self.for_adoption {
            Policy::new(adoption::statements(reach))
        } else if self.read_only {
            // For people too, who may diagnose any group of EKS's or eksctl's.
            Policy::new([operator::reads(reach), vec![operator::consoles(reach, &[NAME_PREFIX, "eks"])]].concat())
        } else if self.for_cloudformation {
            Policy::new(stack_contents::statements(reach))
        } else if self.cloudformation_role_arn.is_empty() {
            main_policy(reach)
        } else {
            delegating_policy(reach, &self.cloudformation_role_arn)
        })
    }

    /// Refuses what no role could take inline. The adoption policy shares that room, and gets a warning if it cannot.
    fn check_size(&self, policy: &Policy) -> Result<Option<String>> {
        const REMEDY: &str = "add --split DIR, and attach each part as a managed policy";
        let size = policy.size();
        ensure!(
            size <= MAX_INLINE,
            "the policy has {size} characters, and IAM takes {MAX_INLINE} in a role's inline policies; {REMEDY}"
        );
        let together = size + main_policy(&self.reach()?).size();
        Ok((self.for_adoption && together > MAX_INLINE).then(|| {
            format!(
                "warning: this policy and Drover's main one have at least {together} characters, and IAM takes \
                 {MAX_INLINE} in a role's inline policies; {REMEDY}"
            )
        }))
    }

    fn file_stem(&self) -> &'static str {
        match (self.for_cloudformation, self.for_adoption) {
            (false, false) => "drover",
            (false, true) => "drover-adoption",
            (true, false) => "drover-cloudformation",
            (true, true) => "drover-cloudformation-adoption",
        }
    }

    fn reach(&self) -> Result<Reach<'_>> {
        Ok(Reach {
            partition: self.partition()?,
            clusters: &self.cluster,
            node_roles: &self.node_role_arn,
            node_policies: &self.node_policy_arn,
            node_boundaries: &self.node_boundary_arn,
            has_custom_roles: self.custom_node_roles,
            load_balancers: &self.load_balancer,
            is_service_role: self.for_cloudformation,
        })
    }

    fn partition(&self) -> Result<String> {
        let roles = self.node_role_arn.iter().chain(&self.cloudformation_role_arn).chain(&self.assume_role_arn);
        let policies = self.node_policy_arn.iter().chain(&self.node_boundary_arn);
        let arns: Vec<String> = roles.map(Arn::to_string).chain(policies.cloned()).collect();
        let partition = self.partition.as_deref().or(arns.first().map(|arn| partition_of(arn))).unwrap_or("aws");
        if let Some(stranger) = arns.iter().find(|arn| partition_of(arn) != partition) {
            bail!("{stranger} is not in partition {partition}, and no policy reaches into another; print one for each");
        }
        Ok(partition.into())
    }
}

fn main_policy(reach: &Reach) -> Policy {
    Policy::new([operator::reads_and_writes(reach), stack_contents::statements(reach)].concat())
}

fn delegating_policy(reach: &Reach, service_roles: &[Arn]) -> Policy {
    Policy::new([operator::reads_and_writes(reach), operator::delegating(reach, service_roles)].concat())
}

fn partition_of(arn: &str) -> &str {
    arn.split(':').nth(1).unwrap_or_default()
}

pub(super) fn role(text: &str) -> Result<Arn, &'static str> {
    text.parse().ok().filter(Arn::is_role).ok_or("give a role's ARN, such as arn:aws:iam::111122223333:role/name")
}

fn managed_policy(text: &str) -> Result<String, &'static str> {
    let is_account = |owner: &str| owner == "aws" || (owner.len() == 12 && owner.bytes().all(|it| it.is_ascii_digit()));
    let is_policy = |resource: &str| resource.strip_prefix("policy/").is_some_and(|name| is_word(name, "_+=,.@-/"));
    match text.split(':').collect::<Vec<_>>()[..] {
        ["arn", partition, "iam", "", owner, resource]
            if PARTITIONS.contains(&partition) && is_account(owner) && is_policy(resource) =>
        {
            Ok(text.into())
        }
        _ => Err("give one managed policy's ARN, such as arn:aws:iam::aws:policy/CloudWatchAgentServerPolicy"),
    }
}

fn cluster_name(text: &str) -> Result<String, &'static str> {
    if is_word(text, "-_*") { Ok(text.into()) } else { Err("give a cluster's name in EKS, not its ARN") }
}

fn load_balancer(text: &str) -> Result<String, &'static str> {
    if is_word(text, "-:/*") {
        Ok(text.into())
    } else {
        Err("give a target group's ARN, or a Classic Load Balancer's name")
    }
}

fn is_word(text: &str, punctuation: &str) -> bool {
    !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || punctuation.contains(it))
}

#[cfg(test)]
mod tests;
