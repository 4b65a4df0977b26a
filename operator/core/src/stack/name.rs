//! Stack names and tags. Users' accounts hold these, so a test pins them.

use std::collections::BTreeMap;

use drover_crds::{NodeGroupSpec, NodeType, keys};
use serde_json::json;

use super::{Shape, Stack};
use crate::iam::names::NAME_PREFIX;
use crate::text::short_hash;

/// A revision's name is also its managed node group's, and EKS allows no more.
const MAX_NAME_LENGTH: usize = 63;

/// A group as AWS knows it. There is no UID in it, so a resource restored from Git finds its stacks.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct GroupId {
    /// The cluster's name in EKS.
    pub cluster: String,
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Role,
    Revision,
}

impl Kind {
    fn as_str(self) -> &'static str {
        match self {
            Self::Role => "role",
            Self::Revision => "revision",
        }
    }
}

impl Stack {
    /// Whose it is, by its tags alone.
    pub fn owner(&self) -> Option<(GroupId, Kind)> {
        let tag = |key: &str| self.tags.get(key).cloned();
        let kind =
            [Kind::Role, Kind::Revision].into_iter().find(|kind| tag(keys::STACK).as_deref() == Some(kind.as_str()))?;
        Some((
            GroupId { cluster: tag(keys::CLUSTER)?, namespace: tag(keys::NAMESPACE)?, name: tag(keys::NODE_GROUP)? },
            kind,
        ))
    }
}

impl GroupId {
    pub fn tags(&self, kind: Kind) -> BTreeMap<String, String> {
        let mut tags = self.labels();
        tags.extend([(keys::CLUSTER.into(), self.cluster.clone()), (keys::STACK.into(), kind.as_str().into())]);
        tags
    }

    /// The labels that every node of the group carries.
    pub fn labels(&self) -> BTreeMap<String, String> {
        [(keys::NAMESPACE.into(), self.namespace.clone()), (keys::NODE_GROUP.into(), self.name.clone())].into()
    }

    pub fn revision_name(&self, shape: &Shape) -> String {
        self.stack_name("v1", shape.lines())
    }

    /// Each type has its own role, since EKS unmaps a managed group's role when it goes. So has each operating
    /// system, since an access entry is for one. A role with a name of the user's can exist only once.
    pub fn role_stack_name(&self, spec: &NodeGroupSpec) -> String {
        if let Some(name) = spec.role_name() {
            return self.stack_name("role", [format!("name={name}")]);
        }
        let system = (spec.family().node_type() == NodeType::Windows).then(|| "os=Windows".into());
        self.stack_name("role", [format!("type={}", json!(spec.type_))].into_iter().chain(system))
    }

    /// The readable part may be cut short or coincide with another group's; the hash covers the whole identity.
    fn stack_name(&self, kind: &str, fields: impl IntoIterator<Item = String>) -> String {
        let Self { cluster, namespace, name } = self;
        let hashed: Vec<String> = [format!("{cluster}/{namespace}/{name}")].into_iter().chain(fields).collect();
        let suffix = format!("-{kind}-{}", short_hash(&hashed.join("\n")));
        let readable = format!("{NAME_PREFIX}{cluster}-{namespace}-{name}");
        let readable =
            readable.chars().map(|character| if character.is_ascii_alphanumeric() { character } else { '-' });
        readable.take(MAX_NAME_LENGTH - suffix.len()).chain(suffix.chars()).collect()
    }
}
