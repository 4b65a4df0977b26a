//! What an access entry grants, and the entry that is equivalent to a mapping in aws-auth.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use drover_crds::{NodeType, Reason};

use crate::access::identity::{MASTERS, printable};
use crate::access::usage::name_in;
use crate::access::{Arn, Identity, Principal};
use crate::report::Report;

const CLUSTER_ADMIN: &str = "AmazonEKSClusterAdminPolicy";
const RESERVED_PREFIXES: [&str; 5] = ["system:", "eks:", "aws:", "amazon:", "iam:"];

/// The namespaces of each access policy, by its ARN. An empty set means the whole cluster.
pub type Policies = BTreeMap<String, BTreeSet<String>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EntryType {
    Standard,
    Ec2(NodeType),
    /// For nodes that Drover does not look after, such as `FARGATE_LINUX`.
    Other(String),
}

impl EntryType {
    pub fn as_str(&self) -> &str {
        match self {
            Self::Standard => "STANDARD",
            Self::Ec2(NodeType::Linux) => "EC2_LINUX",
            Self::Ec2(NodeType::Windows) => "EC2_WINDOWS",
            Self::Other(name) => name,
        }
    }
}

impl From<&str> for EntryType {
    fn from(name: &str) -> Self {
        let known = [Self::Standard, Self::Ec2(NodeType::Linux), Self::Ec2(NodeType::Windows)];
        known.into_iter().find(|known| known.as_str() == name).unwrap_or_else(|| Self::Other(name.into()))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EntrySpec {
    pub type_: EntryType,
    pub identity: Identity,
    pub policies: Policies,
}

impl EntrySpec {
    /// As EKS describes an entry. Which groups it lists for EC2 nodes is undocumented, so the type decides.
    pub fn described(type_: EntryType, identity: Identity, policies: Policies) -> Self {
        match type_ {
            EntryType::Ec2(nodes) => Self::for_nodes(nodes),
            _ => Self { type_, identity, policies },
        }
    }

    pub fn for_nodes(nodes: NodeType) -> Self {
        Self { type_: EntryType::Ec2(nodes), identity: Identity::node(nodes), policies: Policies::new() }
    }

    /// The entry that grants this in a cluster of `account`, or the name of what no entry can express.
    pub fn equivalent_to(
        principal: &Principal,
        identity: &Identity,
        policies: &Policies,
        account: &str,
    ) -> Result<Self, Report> {
        let spec = match principal {
            Principal::Account(_) => Err("it is a whole account; map its roles and users one by one".into()),
            Principal::Iam(arn) if arn.is_role() && arn.name().starts_with("AWSServiceRoleFor") => {
                Err("it is a service-linked role; let its service make the entry".into())
            }
            Principal::Iam(arn) if identity.is_ec2_node() => of_nodes(arn, identity, account),
            Principal::Iam(arn) => of_person(arn, identity, policies),
        };
        spec.map_err(|why| no_equivalent(principal, &why))
    }

    /// Whether an entry on these terms gives the principal what is `wanted`: for a person, that and no more.
    pub fn fulfil(&self, wanted: &Self, principal: &Arn) -> bool {
        if wanted.type_ != EntryType::Standard {
            return matches!(self.type_, EntryType::Ec2(_)) && self.identity.covers(&wanted.identity);
        }
        // A mapping that names no username is content with EKS's default as well as with Drover's.
        let is_default = wanted.identity.username == principal.as_caller().to_string()
            && self.identity.username == principal.default_entry_username();
        let username = if is_default { &self.identity.username } else { &wanted.identity.username };
        self.type_ == EntryType::Standard
            && self.identity.means(&Identity { username: username.clone(), groups: wanted.identity.groups.clone() })
            && self.policies == wanted.policies
    }

    /// A person's terms as they are written, which no entry may be able to express.
    pub(in crate::access) fn as_written(identity: &Identity, policies: &Policies) -> Self {
        Self { type_: EntryType::Standard, identity: identity.clone(), policies: policies.clone() }
    }

    pub(in crate::access) fn administer(&self) -> bool {
        self.identity.is_in_masters() || self.policies.iter().any(is_cluster_admin)
    }

    /// Whether the other terms give all that these do. RBAC may bind rights to a username.
    pub(in crate::access) fn is_within(&self, other: &Self) -> bool {
        self.identity.username == other.identity.username && self.narrowed_to(other) == *self
    }

    /// Its own username, with only those of its groups and policies that the other terms give too.
    pub(in crate::access) fn narrowed_to(&self, other: &Self) -> Self {
        let mut narrowed = self.clone();
        let keeps_group =
            |group: &String| other.identity.groups.contains(group) || (group == MASTERS && other.administer());
        narrowed.identity.groups.retain(keeps_group);
        narrowed.policies.retain(|policy, namespaces| match other.policies.get(policy) {
            _ if is_cluster_admin((policy, namespaces)) && other.administer() => true,
            None => false,
            Some(allowed) if allowed.is_empty() => true,
            Some(allowed) => {
                *namespaces = if namespaces.is_empty() { allowed.clone() } else { &*namespaces & allowed };
                !namespaces.is_empty()
            }
        });
        narrowed
    }

    pub(in crate::access) fn shared_by_both_systems(role: &Principal) -> Report {
        no_equivalent(role, "one role would serve both Linux and Windows nodes; give one of them another role")
    }
}

impl fmt::Display for EntrySpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.type_ {
            EntryType::Standard if self.policies.is_empty() => self.identity.fmt(f),
            EntryType::Standard => {
                write!(f, "{} with [{}]", self.identity, printable(&policy_names(&self.policies).join(", ")))
            }
            nodes => write!(f, "nodes of type {}", nodes.as_str()),
        }
    }
}

/// Each policy by its name, with its namespaces if it has any.
pub fn policy_names(policies: &Policies) -> Vec<String> {
    let describe = |(arn, namespaces): (&String, &BTreeSet<String>)| {
        let (name, namespaces) = (name_in(arn), namespaces.iter().map(String::as_str).collect::<Vec<_>>());
        if namespaces.is_empty() { name.into() } else { format!("{name} in {}", namespaces.join(" and ")) }
    };
    policies.iter().map(describe).collect()
}

fn is_cluster_admin((policy, namespaces): (&String, &BTreeSet<String>)) -> bool {
    name_in(policy) == CLUSTER_ADMIN && namespaces.is_empty()
}

fn no_equivalent(principal: &Principal, why: &str) -> Report {
    let why = printable(why);
    Report::stalled(Reason::NoEntryEquivalent, format!("no access entry can grant this to {principal}: {why}"))
}

fn of_nodes(role: &Arn, identity: &Identity, account: &str) -> Result<EntrySpec, String> {
    if role.account() != account || !role.is_role() {
        return Err(format!("nodes need a role in the cluster's account, {account}; use one"));
    }
    let spec = EntrySpec::for_nodes(if identity.is_windows_node() { NodeType::Windows } else { NodeType::Linux });
    match identity.groups.iter().find(|group| !spec.identity.groups.contains(group)) {
        Some(group) => Err(format!("its nodes are also in the group {group}; move them to another role")),
        None => Ok(spec),
    }
}

fn of_person(arn: &Arn, identity: &Identity, policies: &Policies) -> Result<EntrySpec, String> {
    let fill = |text: &String| text.replace("{{AccountID}}", arn.account());
    let username = fill(&identity.username);
    check_name("username", &username, &username.replace("{{SessionName}}", "").replace("{{SessionNameRaw}}", ""))?;
    if username.split_once("{{SessionName").is_some_and(|(before, _)| !before.contains(':')) {
        return Err(format!("the username {username} needs a colon before the session name; write user:{username}"));
    }
    let mut spec = EntrySpec {
        type_: EntryType::Standard,
        identity: Identity { username, groups: Vec::new() },
        policies: policies.clone(),
    };
    for group in identity.groups.iter().map(fill) {
        if group == MASTERS {
            let admin = format!("arn:{}:eks::aws:cluster-access-policy/{CLUSTER_ADMIN}", arn.partition());
            spec.policies.insert(admin, BTreeSet::new());
        } else if !spec.identity.groups.contains(&group) {
            check_name("group", &group, &group)?;
            spec.identity.groups.push(group);
        }
    }
    Ok(spec)
}

/// `rest` is the name without the templates that EKS fills in.
fn check_name(what: &str, name: &str, rest: &str) -> Result<(), String> {
    if let Some(prefix) = RESERVED_PREFIXES.iter().find(|prefix| name.starts_with(**prefix)) {
        Err(format!("the {what} {name} begins with {prefix}, which EKS reserves; bind its rights to another name"))
    } else if rest.contains("{{") {
        Err(format!("the {what} {name} has a template that EKS does not fill in there; remove it"))
    } else if name.is_empty() {
        Err(format!("the {what} is empty; give it a name"))
    } else {
        Ok(())
    }
}
