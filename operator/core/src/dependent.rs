//! NodeGroups and IdentityMappings, as the dependents of a cluster.

use std::fmt;

use drover_crds::{DeletionPolicy, IdentityMapping, NodeGroup, WorkloadCluster, keys};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ClaimantKind {
    NodeGroup,
    IdentityMapping,
}

/// A resource by name, not by UID, so that one restored from Git is the same claimant.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Claimant {
    pub kind: ClaimantKind,
    pub namespace: String,
    pub name: String,
}

impl Claimant {
    /// The kubectl command that gives it this annotation.
    pub fn annotate_command(&self, key: &str, value: &str) -> String {
        format!("kubectl annotate {} --overwrite {key}={value}", self.kubectl_name())
    }

    /// The kubectl command that sets a field of its spec to this JSON value.
    pub fn patch_command(&self, field: &str, value: &str) -> String {
        format!(r#"kubectl patch {} --type merge -p '{{"spec":{{"{field}":{value}}}}}'"#, self.kubectl_name())
    }

    pub fn orphan_command(&self) -> String {
        self.patch_command("deletionPolicy", r#""Orphan""#)
    }

    fn kubectl_name(&self) -> String {
        let kind = match self.kind {
            ClaimantKind::NodeGroup => "nodegroup",
            ClaimantKind::IdentityMapping => "identitymapping",
        };
        format!("{kind} {} -n {}", self.name, self.namespace)
    }
}

impl fmt::Display for Claimant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}/{}", self.kind, self.namespace, self.name)
    }
}

/// What NodeGroups and IdentityMappings have in common: each names a cluster and leaves something in it.
#[derive(Clone, Copy, Debug)]
pub struct ClusterDependent<'a> {
    pub kind: ClaimantKind,
    pub metadata: &'a ObjectMeta,
    pub cluster: &'a str,
    pub suspended: bool,
    pub orphans: bool,
}

pub trait AsDependent {
    fn dependent(&self) -> ClusterDependent<'_>;
}

impl AsDependent for NodeGroup {
    fn dependent(&self) -> ClusterDependent<'_> {
        ClusterDependent::new(
            ClaimantKind::NodeGroup,
            &self.metadata,
            &self.spec.cluster,
            self.spec.suspend,
            self.spec.deletion_policy,
        )
    }
}

impl AsDependent for IdentityMapping {
    fn dependent(&self) -> ClusterDependent<'_> {
        ClusterDependent::new(
            ClaimantKind::IdentityMapping,
            &self.metadata,
            &self.spec.cluster,
            self.spec.suspend,
            self.spec.deletion_policy,
        )
    }
}

impl<'a> ClusterDependent<'a> {
    fn new(
        kind: ClaimantKind,
        metadata: &'a ObjectMeta,
        cluster: &'a str,
        suspended: bool,
        policy: Option<DeletionPolicy>,
    ) -> Self {
        let is_annotated =
            metadata.annotations.as_ref().and_then(|all| all.get(keys::ORPHAN)).is_some_and(|it| it == "true");
        Self { kind, metadata, cluster, suspended, orphans: is_annotated || policy == Some(DeletionPolicy::Orphan) }
    }

    pub fn namespace(&self) -> &'a str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn name(&self) -> &'a str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn claimant(&self) -> Claimant {
        Claimant { kind: self.kind, namespace: self.namespace().into(), name: self.name().into() }
    }

    pub fn is_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    pub fn has_finalizer(&self) -> bool {
        self.metadata.finalizers.iter().flatten().any(|finalizer| finalizer == keys::FINALIZER)
    }

    /// The kubectl command that gives it `confirm-delete` with this value.
    pub fn confirm_command(&self, value: &str) -> String {
        self.claimant().annotate_command(keys::CONFIRM_DELETE, value)
    }

    pub fn orphan_command(&self) -> String {
        self.claimant().orphan_command()
    }

    /// Whether it holds up the cluster's deletion. A stranger's resource in a refused namespace does not.
    pub fn depends_on(&self, cluster: &WorkloadCluster) -> bool {
        cluster.metadata.name.as_deref() == Some(self.cluster)
            && (self.has_finalizer() || cluster.allows(self.namespace()))
    }
}
