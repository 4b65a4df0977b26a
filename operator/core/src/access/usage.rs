//! What, in AWS, uses a node role.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::Value;

use super::{Arn, Key};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum User {
    DroverStack(String),
    EksctlStack(String),
    ManagedGroup(String),
    Instance(String),
}

impl User {
    pub fn is_stack(&self, name: &str) -> bool {
        matches!(self, Self::DroverStack(stack) | Self::EksctlStack(stack) if stack == name)
    }

    /// Whether it has a copy of its own in aws-auth, which goes when it does.
    pub fn has_own_copy(&self) -> bool {
        match self {
            Self::EksctlStack(_) => true,
            Self::ManagedGroup(name) => !name.starts_with(crate::stack::NAME_PREFIX),
            Self::DroverStack(_) | Self::Instance(_) => false,
        }
    }
}

impl fmt::Display for User {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::DroverStack(name) | Self::EksctlStack(name) => write!(f, "stack {name}"),
            Self::ManagedGroup(name) => write!(f, "managed node group {name}"),
            Self::Instance(id) => write!(f, "instance {id}"),
        }
    }
}

/// A complete look at one cluster's stacks, managed groups and instances.
#[derive(Clone, Debug, Default)]
pub struct RoleUsage {
    /// By the role's lower-cased name, since a template may give no more, and node roles are in the cluster's account.
    users: BTreeMap<String, Vec<User>>,
}

impl RoleUsage {
    /// Takes the role's ARN or its name.
    pub fn add(&mut self, role: &str, user: User) {
        self.users.entry(name_in(role).to_lowercase()).or_default().push(user);
    }

    /// As it will be once these have gone.
    pub fn without(&self, gone: &BTreeSet<User>) -> Self {
        let mut rest = self.clone();
        for users in rest.users.values_mut() {
            users.retain(|user| !gone.contains(user));
        }
        rest
    }

    pub fn users_of(&self, role: &Key) -> Vec<User> {
        self.users.get(name_in(&role.to_string())).cloned().unwrap_or_default()
    }
}

/// The name at the end of an ARN or a path.
pub fn name_in(arn: &str) -> &str {
    arn.rsplit('/').next().unwrap_or(arn)
}

/// The roles and profiles that a template gives its nodes.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Mentions {
    pub role_names: Vec<String>,
    pub profiles: Vec<Arn>,
}

/// Reads an eksctl template, for a stack that has no outputs to say which role it uses.
pub fn mentions(template: &str) -> Mentions {
    let mut found = Mentions::default();
    let arns = template.split(['"', '\'', ' ', '\n', '\r']).filter_map(|word| word.parse::<Arn>().ok());
    for arn in arns {
        if arn.is_profile() {
            found.profiles.push(arn);
        } else if arn.is_role() {
            found.role_names.push(arn.name().into());
        }
    }
    // An instance profile takes its role by name, which eksctl may write with the path.
    let template: Value = serde_json::from_str(template).unwrap_or_default();
    let resources = template["Resources"].as_object().into_iter().flat_map(|resources| resources.values());
    let roles = resources.filter_map(|resource| resource["Properties"]["Roles"].as_array()).flatten();
    found.role_names.extend(roles.filter_map(|role| Some(name_in(role.as_str()?).to_owned())));
    found
}
