//! From a resource that Drover manages to one that is gone, in steps after each of which it is safe to stop.

use std::collections::BTreeMap;
use std::fmt;

use drover_crds::condition::READY;
use drover_crds::{Reason, keys};
use serde::Deserialize;
use serde::de::IgnoredAny;

/// While a WorkloadCluster has one of these, Drover releases its orphans without touching their nodes.
const DISCONNECTED: [Reason; 11] = [
    Reason::AccountChanged,
    Reason::AwsAccessDenied,
    Reason::ClusterForbidden,
    Reason::ClusterNotActive,
    Reason::ClusterUnauthorized,
    Reason::ClusterUnreachable,
    Reason::CredentialsUnavailable,
    Reason::DuplicateCluster,
    Reason::HeldByAnotherInstallation,
    Reason::KubernetesError,
    Reason::LedgerUnreadable,
];

/// Labels and annotations by which Argo CD and Flux know what they have applied.
const GITOPS_KEYS: [&str; 4] = [
    "argocd.argoproj.io/instance",
    "argocd.argoproj.io/tracking-id",
    "helm.toolkit.fluxcd.io/name",
    "kustomize.toolkit.fluxcd.io/name",
];

/// The few fields that leaving needs, of any of the three kinds. The rest is skipped unread, so a resource that the
/// operator cannot decode does not stop it.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Resource {
    pub kind: String,
    pub metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: String,
    pub namespace: Option<String>,
    pub uid: String,
    pub resource_version: String,
    deletion_timestamp: Option<IgnoredAny>,
    finalizers: Vec<String>,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    cluster: String,
    deletion_policy: String,
    suspend: bool,
    name: Option<String>,
    region: String,
    allowed_namespaces: Vec<String>,
    tenants: Vec<Tenant>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Tenant {
    namespace: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
    rollout: Option<IgnoredAny>,
    arn: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: String,
    reason: String,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Set the policy, and the annotation that holds even if a GitOps tool reverts the policy.
    Orphan,
    /// Only the version that was seen to be an orphan.
    Delete,
    /// Only once it is deleted, so that no edit that was waiting takes effect.
    Unsuspend,
    /// The operator puts its nodes back in service, and removes the finalizer.
    Wait,
}

/// As a NodeGroup or an IdentityMapping.
impl Resource {
    pub fn next_step(&self) -> Step {
        let is_annotated = self.metadata.annotations.get(keys::ORPHAN).is_some_and(|value| value == "true");
        if !is_annotated || self.spec.deletion_policy != "Orphan" {
            Step::Orphan
        } else if !self.is_deleted() {
            Step::Delete
        } else if self.spec.suspend {
            Step::Unsuspend
        } else {
            Step::Wait
        }
    }

    pub fn names(&self, cluster: &str) -> bool {
        self.spec.cluster == cluster
    }

    /// Whether it is in a namespace that is not allowed, and Drover has never acted on it.
    pub fn is_stranger_to(&self, cluster: Option<&Self>) -> bool {
        !self.has_finalizer() && cluster.is_some_and(|cluster| !cluster.allows(self.namespace()))
    }

    /// Why orphaning it now could leave nodes cordoned or its launches off, with the remedy.
    pub fn blocked_by(&self, cluster: Option<&Self>, has_draining_nodes: bool) -> Option<String> {
        let is_moving_nodes = has_draining_nodes || self.status.rollout.is_some() || self.is_deleted();
        if self.kind != "NodeGroup" || !self.has_finalizer() || !is_moving_nodes {
            return None;
        }
        let (name, namespace) = (&self.spec.cluster, self.namespace());
        let cause = match cluster {
            None => format!("there is no WorkloadCluster {name}; create it again"),
            Some(cluster) if cluster.has_no_eks_cluster() => return None,
            Some(cluster) if cluster.spec.suspend => {
                format!("WorkloadCluster {name} is suspended; unset its spec.suspend")
            }
            Some(cluster) if !cluster.allows(namespace) => {
                format!("WorkloadCluster {name} does not allow namespace {namespace}; add it to spec.allowedNamespaces")
            }
            Some(cluster) => format!("it is not connected: {}", cluster.ready_with(&DISCONNECTED)?.message),
        };
        Some(format!(
            "{self} is in the middle of a roll or a deletion, and Drover cannot put its nodes back in service, because \
             {cause}"
        ))
    }

    /// Why it is still there, though it is deleted.
    pub fn waits_for(&self) -> String {
        if !self.has_finalizer() {
            return format!("{self} (held by the finalizers [{}])", self.metadata.finalizers.join(", "));
        }
        match self.ready() {
            Some(Condition { reason, message, .. }) => format!("{self} (last reported {reason}: {message})"),
            None => self.to_string(),
        }
    }

    pub fn is_deleted(&self) -> bool {
        self.metadata.deletion_timestamp.is_some()
    }

    /// Whether someone has asked for what it made to be destroyed, which orphaning calls off.
    pub fn is_being_destroyed(&self) -> bool {
        self.is_deleted()
            && self.spec.deletion_policy != "Orphan"
            && !self.metadata.annotations.contains_key(keys::ORPHAN)
    }

    pub fn is_from_git(&self) -> bool {
        let Metadata { labels, annotations, .. } = &self.metadata;
        GITOPS_KEYS.iter().any(|key| labels.contains_key(*key) || annotations.contains_key(*key))
    }

    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    fn has_finalizer(&self) -> bool {
        self.metadata.finalizers.iter().any(|finalizer| finalizer == keys::FINALIZER)
    }

    fn ready(&self) -> Option<&Condition> {
        self.status.conditions.iter().find(|condition| condition.r#type == READY)
    }

    fn ready_with(&self, reasons: &[Reason]) -> Option<&Condition> {
        self.ready().filter(|ready| reasons.iter().any(|reason| reason.as_str() == ready.reason))
    }
}

/// As a WorkloadCluster.
impl Resource {
    pub fn eks_name(&self) -> &str {
        self.spec.name.as_ref().unwrap_or(&self.metadata.name)
    }

    pub fn region(&self) -> &str {
        &self.spec.region
    }

    pub fn recorded_arn(&self) -> Option<&str> {
        self.status.arn.as_deref()
    }

    /// Whether the operator has found its EKS cluster deleted, or has never found one.
    pub fn has_no_eks_cluster(&self) -> bool {
        self.ready_with(&[Reason::ClusterGone, Reason::ClusterNotFound]).is_some()
    }

    pub fn is_held_by_another_installation(&self) -> bool {
        self.ready_with(&[Reason::HeldByAnotherInstallation]).is_some()
    }

    fn allows(&self, namespace: &str) -> bool {
        let tenants = self.spec.tenants.iter().map(|tenant| &tenant.namespace);
        self.spec.allowed_namespaces.iter().chain(tenants).any(|allowed| allowed == namespace)
    }
}

impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.metadata.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.metadata.name),
            None => write!(f, "{} {}", self.kind, self.metadata.name),
        }
    }
}
