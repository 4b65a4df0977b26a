//! An access entry, and EKS's rules for one.

use std::collections::BTreeMap;

use crate::Identity;
use crate::aws::error::require;
use crate::aws::{AwsError, Result, Tags, arn, fields};

pub const STANDARD: &str = "STANDARD";
pub const CLUSTER_ADMIN: &str = "AmazonEKSClusterAdminPolicy";
const AUTO_NODE: &str = "AmazonEKSAutoNodePolicy";
pub const POLICIES: [&str; 6] = [
    "AmazonEKSAdminPolicy",
    "AmazonEKSAdminViewPolicy",
    AUTO_NODE,
    CLUSTER_ADMIN,
    "AmazonEKSEditPolicy",
    "AmazonEKSViewPolicy",
];
const RESERVED_PREFIXES: [&str; 5] = ["system:", "eks:", "aws:", "amazon:", "iam:"];

/// An access entry, as `DescribeAccessEntry` and `ListAssociatedAccessPolicies` show it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AccessEntry {
    /// With its path.
    pub principal_arn: String,
    /// Such as `STANDARD` or `EC2_LINUX`.
    pub kind: String,
    pub username: String,
    pub groups: Vec<String>,
    /// The namespaces of each policy, by its name. An empty list means the whole cluster.
    pub policies: BTreeMap<String, Vec<String>>,
    pub tags: BTreeMap<String, String>,
    /// The principal has been deleted since, so the entry admits nobody. No API shows this.
    pub is_stale: bool,
}

impl AccessEntry {
    /// An entry of type `STANDARD`, with the default username.
    pub fn standard(principal_arn: &str) -> Self {
        Self::of_type(principal_arn, STANDARD)
    }

    /// An entry of a type such as `EC2_LINUX`, with the username and groups that EKS fills in.
    pub fn of_type(principal_arn: &str, kind: &str) -> Self {
        let Identity { username, groups } = default_identity(principal_arn, kind).unwrap_or_default();
        let (principal_arn, kind) = (principal_arn.into(), kind.into());
        Self { principal_arn, kind, username, groups, policies: BTreeMap::new(), tags: Tags::new(), is_stale: false }
    }

    pub fn with_username(self, username: &str) -> Self {
        Self { username: username.into(), ..self }
    }

    pub fn with_groups(self, groups: &[&str]) -> Self {
        Self { groups: groups.iter().map(ToString::to_string).collect(), ..self }
    }

    /// Adds a policy by its name, for these namespaces or, given none, for the whole cluster.
    pub fn with_policy(mut self, name: &str, namespaces: &[&str]) -> Self {
        self.policies.insert(name.into(), namespaces.iter().map(ToString::to_string).collect());
        self
    }

    pub fn with_tag(mut self, key: &str, value: &str) -> Self {
        self.tags.insert(key.into(), value.into());
        self
    }

    /// With templates left as they are written.
    pub fn identity(&self) -> Identity {
        Identity { username: self.username.clone(), groups: self.groups.clone() }
    }

    /// Takes the username and groups of a request. Whether an update clears what it omits is unconfirmed, so it does.
    pub(in crate::aws) fn named(self, username: Option<String>, groups: Vec<String>) -> Result<Self> {
        let plain = Self::of_type(&self.principal_arn, &self.kind);
        if self.kind != STANDARD {
            let is_bare = username.is_none() && groups.is_empty();
            require!(is_bare, "setting username or kubernetesGroups is not allowed when the type is {}", self.kind);
            return Ok(self);
        }
        Ok(Self { username: username.unwrap_or(plain.username), groups, ..self })
    }

    pub(super) fn check(&self) -> Result<()> {
        let default = default_identity(&self.principal_arn, &self.kind);
        let default = default.ok_or_else(|| AwsError::invalid(format!("{} is not a simulated type", self.kind)))?;
        if self.kind == STANDARD {
            check_names(&self.username, &self.groups)?;
        } else {
            require!(self.identity() == default, "An entry of type {} takes no username or groups", self.kind);
        }
        for (name, namespaces) in &self.policies {
            require!(POLICIES.contains(&name.as_str()), "The specified policyArn could not be found: {name}");
            require!(
                self.kind == STANDARD || (self.kind == "EC2" && name == AUTO_NODE),
                "This operation can only be performed on Access Entries with a type of \"STANDARD\"."
            );
            require!(namespaces.iter().all(|it| !it.is_empty()), "A namespace must not be empty");
        }
        fields::check_tags(&self.tags)
    }
}

fn default_identity(principal_arn: &str, kind: &str) -> Option<Identity> {
    Some(match kind {
        STANDARD if arn::is_role(principal_arn) => Identity::new(&arn::session(principal_arn, "{{SessionName}}"), &[]),
        STANDARD => Identity::new(principal_arn, &[]),
        "EC2_LINUX" => Identity::ec2_node(),
        "EC2_WINDOWS" => Identity::windows_node(),
        "FARGATE_LINUX" => Identity::fargate_node(),
        "HYBRID_LINUX" | "EC2" => Identity { groups: Identity::ec2_node().groups, ..Identity::fargate_node() },
        _ => return None,
    })
}

fn check_names(username: &str, groups: &[String]) -> Result<()> {
    for name in groups.iter().map(String::as_str).chain([username]) {
        require!(!name.is_empty(), "A username or a group must not be empty");
        let reserved = RESERVED_PREFIXES.iter().find(|prefix| name.starts_with(**prefix));
        require!(reserved.is_none(), "The name {name} is invalid, it cannot start with {}", reserved.unwrap_or(&""));
    }
    let before_session = username.split_once("{{SessionName").map(|(before, _)| before);
    require!(
        before_session.is_none_or(|before| before.contains(':')),
        "The username {username} must have a colon before its session name"
    );
    Ok(())
}

pub fn policy_arn(partition: &str, name: &str) -> String {
    format!("arn:{partition}:eks::aws:cluster-access-policy/{name}")
}
