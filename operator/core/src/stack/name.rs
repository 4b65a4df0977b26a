//! Stack names and tags. Users' accounts hold these, so a test pins them.

use std::collections::BTreeMap;

use drover_crds::{GroupType, NodeGroupSpec, keys};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Stack;
use crate::text::short_hash;

pub const NAME_PREFIX: &str = "drover-";
/// A revision's name is also its managed node group's, and EKS allows no more.
const MAX_NAME_LENGTH: usize = 63;

const VERSION: &str = "version";
const RELEASE: &str = "releaseVersion";
const RESTART: &str = "restartedAt";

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
        self.stack_name("v1", shape.0.iter().map(|(field, value)| format!("{field}={value}")))
    }

    /// Each type has its own role, since EKS unmaps a managed group's role when it goes.
    pub fn role_stack_name(&self, type_: GroupType) -> String {
        self.stack_name("role", [format!("type={}", json!(type_))])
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

/// The spec's fields that need new nodes. Defaults are left out, so that neither writing one out nor a later release's
/// new field changes a hash. Nothing resolved or rendered is in it, so a new image replaces no node.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape(BTreeMap<String, Value>);

impl Shape {
    pub fn of(spec: &NodeGroupSpec) -> Self {
        let fields = Self::fields(spec).into_iter().zip(Self::fields(&NodeGroupSpec::default()));
        Self(
            fields.filter(|(field, default)| field != default).map(|((name, value), _)| (name.into(), value)).collect(),
        )
    }

    fn fields(spec: &NodeGroupSpec) -> [(&'static str, Value); 10] {
        [
            ("type", json!(spec.type_)),
            ("instanceType", json!(spec.instance_type())),
            ("amiFamily", json!(spec.ami_family.unwrap_or_default())),
            ("iam.instanceRoleARN", json!(spec.role_arn())),
            ("iam.instanceProfileARN", json!(spec.profile_arn())),
            ("subnets", json!(spec.subnets.iter().collect::<std::collections::BTreeSet<_>>())),
            ("privateNetworking", json!(spec.private_networking)),
            ("volumeSize", json!(spec.volume_size())),
            (VERSION, json!(spec.version)),
            (RELEASE, json!(spec.release_version)),
        ]
    }

    pub fn with_restart(mut self, token: Option<&str>) -> Self {
        self.0.extend(token.map(|token| (RESTART.into(), short_hash(token).into())));
        self
    }

    /// Following `Latest` is the standing request for a new revision with each release, so the release names it.
    pub fn with_release(mut self, release: &str) -> Self {
        self.0.insert(RELEASE.into(), release.into());
        self
    }

    pub fn has_restart(&self, token: &str) -> bool {
        self.0.get(RESTART).is_some_and(|stored| *stored == short_hash(token))
    }

    /// Under `Latest` a shape holds the release of its day, so any will do.
    pub fn has_pins_of(&self, spec: &NodeGroupSpec) -> bool {
        let pin = |field| self.0.get(field).and_then(Value::as_str);
        pin(VERSION) == spec.version.as_deref()
            && (spec.follows_releases() || pin(RELEASE) == spec.release_version.as_deref())
    }

    pub fn has_network_of(&self, other: &Self) -> bool {
        ["subnets", "privateNetworking"].iter().all(|field| self.0.get(*field) == other.0.get(*field))
    }

    /// The fields that differ, but for pins, which are to be compared with what the nodes run.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let fields: std::collections::BTreeSet<_> = self.0.keys().chain(other.0.keys()).map(String::as_str).collect();
        let fields = fields.into_iter().filter(|field| ![VERSION, RELEASE, RESTART].contains(field));
        fields.filter(|field| self.0.get(*field) != other.0.get(*field)).map(|field| format!("spec.{field}")).collect()
    }
}
