//! Whether a NodeGroup or IdentityMapping may be worked on at all.

use drover_crds::{Reason, WorkloadCluster, keys};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::dependent::ClaimantKind;
pub use crate::dependent::{AsDependent, ClusterDependent};
use crate::report::Report;
use crate::unreadable;

/// A namespace, CRD or WorkloadCluster that is being removed together with its resources.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CascadingDeletion {
    /// Such as `namespace platform`.
    pub of: String,
    pub since: Timestamp,
}

impl CascadingDeletion {
    /// The removal of one that concerns the dependent. `metadata` is `None` if it does not exist.
    pub fn of(what: &str, metadata: Option<&ObjectMeta>, dependent: ClusterDependent) -> Option<Self> {
        // Someone may have forced a held removal through, and even have made it again. That confirms nothing.
        let was_forced =
            metadata.is_none_or(|metadata| metadata.creation_timestamp > dependent.metadata.deletion_timestamp);
        let since = if was_forced && dependent.is_deleted() {
            Timestamp::MIN
        } else {
            metadata?.deletion_timestamp.as_ref()?.0
        };
        Some(Self { of: what.into(), since })
    }

    pub fn of_cluster(cluster: &WorkloadCluster, dependent: ClusterDependent) -> Option<Self> {
        Self::of(&format!("WorkloadCluster {}", dependent.cluster), Some(&cluster.metadata), dependent)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Precheck {
    Open,
    /// Nothing changes, and whatever it holds is kept.
    Closed(Report),
    /// It goes, leaving behind whatever it made.
    Abandon,
}

pub fn check(
    dependent: ClusterDependent,
    cluster: Option<&WorkloadCluster>,
    cascade: Option<&CascadingDeletion>,
) -> Precheck {
    if dependent.is_deleted() && !dependent.has_finalizer() {
        return Precheck::Abandon;
    }
    if dependent.suspended {
        return suspended(dependent, "spec.suspend");
    }
    if dependent.is_deleted() && dependent.orphans {
        return Precheck::Abandon;
    }
    if let Err(report) = check_readable(dependent, cluster) {
        return Precheck::Closed(report);
    }
    let name = dependent.cluster;
    let Some(cluster) = cluster else {
        // Not a stall: Argo CD and Flux apply in any order, and would fail a sync that is about to succeed.
        let message = format!("waiting for WorkloadCluster {name}; create it, or correct spec.cluster");
        return Precheck::Closed(Report::waiting(Reason::ClusterNotFound, message));
    };
    // Whoever has lost the right to ask for access must still be able to lose the access.
    let only_revokes = dependent.kind == ClaimantKind::IdentityMapping && dependent.is_deleted();
    if !only_revokes && let Err(report) = check_namespace(cluster, dependent.namespace()) {
        return Precheck::Closed(report);
    }
    if cluster.spec.suspend {
        return suspended(dependent, &format!("spec.suspend of WorkloadCluster {name}"));
    }
    match cascade.filter(|cascade| is_swept(dependent, cascade) && !confirms_deletion(&cluster.metadata)) {
        Some(cascade) => {
            let (loss, kept) = match dependent.kind {
                ClaimantKind::NodeGroup => ("terminate this group's nodes", "leave them running"),
                ClaimantKind::IdentityMapping => ("revoke this mapping's access", "keep it"),
            };
            let message = format!(
                "{} is being removed, which would {loss}; {}; to tear the whole cluster down, run `kubectl annotate \
                 workloadcluster {name} --overwrite {}=true`",
                cascade.of,
                ways_on(dependent, "do that", kept),
                keys::CONFIRM_DELETE
            );
            Precheck::Closed(Report::stalled(Reason::DeletionHeld, message))
        }
        None => Precheck::Open,
    }
}

pub(crate) fn check_namespace(cluster: &WorkloadCluster, namespace: &str) -> Result<(), Report> {
    if cluster.allows(namespace) {
        return Ok(());
    }
    let message = format!(
        "WorkloadCluster {} does not allow namespace {namespace}; add it to spec.allowedNamespaces or spec.tenants there",
        cluster.metadata.name.as_deref().unwrap_or_default()
    );
    Err(Report::stalled(Reason::NamespaceNotAllowed, message))
}

fn check_readable(dependent: ClusterDependent, cluster: Option<&WorkloadCluster>) -> Result<(), Report> {
    unreadable::check(&format!("{:?}", dependent.kind), dependent.metadata)?;
    cluster.map_or(Ok(()), |cluster| unreadable::check("WorkloadCluster", &cluster.metadata))
}

/// How a held deletion's message ends: the command that confirms it, and the one that orphans the resource.
pub fn ways_on(dependent: ClusterDependent, destroy: &str, keep: &str) -> String {
    format!(
        "to {destroy}, run `{}`; to {keep}, run `{}`",
        dependent.confirm_command("true"),
        dependent.orphan_command()
    )
}

fn suspended(dependent: ClusterDependent, field: &str) -> Precheck {
    let held = if dependent.is_deleted() { "deletion waits" } else { "nothing changes" };
    Precheck::Closed(Report::suspended(format!("{held} until {field} is unset")))
}

/// A deletion that began before the sweep was somebody's own choice.
fn is_swept(dependent: ClusterDependent, cascade: &CascadingDeletion) -> bool {
    !confirms_deletion(dependent.metadata)
        && dependent.metadata.deletion_timestamp.as_ref().is_some_and(|deleted| deleted.0 >= cascade.since)
}

pub fn confirms_deletion(metadata: &ObjectMeta) -> bool {
    metadata.annotations.as_ref().and_then(|all| all.get(keys::CONFIRM_DELETE)).is_some_and(|value| value == "true")
}

/// Whether what is being abandoned is a group that Drover may still touch, to leave it working.
pub fn may_tidy_up(dependent: ClusterDependent, cluster: Option<&WorkloadCluster>) -> bool {
    let is_open = cluster.is_some_and(|cluster| cluster.allows(dependent.namespace()) && !cluster.spec.suspend);
    dependent.kind == ClaimantKind::NodeGroup
        && dependent.has_finalizer()
        && is_open
        && check_readable(dependent, cluster).is_ok()
}
