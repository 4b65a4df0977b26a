//! Whether a NodeGroup or IdentityMapping may be worked on at all.

use drover_crds::{Reason, WorkloadCluster, keys};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::report::Report;
use crate::tenant::ClaimantKind;
pub use crate::tenant::{AsTenant, Tenant};
use crate::unreadable;

/// A namespace, CRD or WorkloadCluster that is being removed together with its resources.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sweep {
    /// Such as `namespace platform`.
    pub of: String,
    pub since: Timestamp,
}

impl Sweep {
    /// The removal of one that concerns the tenant. `metadata` is `None` if it does not exist.
    pub fn of(what: &str, metadata: Option<&ObjectMeta>, tenant: Tenant) -> Option<Self> {
        // Someone may have forced a held removal through, and even have made it again. That confirms nothing.
        let was_forced =
            metadata.is_none_or(|metadata| metadata.creation_timestamp > tenant.metadata.deletion_timestamp);
        let since =
            if was_forced && tenant.is_deleted() { Timestamp::MIN } else { metadata?.deletion_timestamp.as_ref()?.0 };
        Some(Self { of: what.into(), since })
    }

    pub fn of_cluster(cluster: &WorkloadCluster, tenant: Tenant) -> Option<Self> {
        Self::of(&format!("WorkloadCluster {}", tenant.cluster), Some(&cluster.metadata), tenant)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gate {
    Open,
    /// Nothing changes, and whatever it holds is kept.
    Closed(Report),
    /// It goes, leaving behind whatever it made.
    Abandon,
}

pub fn check(tenant: Tenant, cluster: Option<&WorkloadCluster>, sweep: Option<&Sweep>) -> Gate {
    if tenant.is_deleted() && !tenant.has_finalizer() {
        return Gate::Abandon;
    }
    if tenant.suspended {
        return suspended(tenant, "spec.suspend");
    }
    if tenant.is_deleted() && tenant.orphans {
        return Gate::Abandon;
    }
    if let Err(report) = check_readable(tenant, cluster) {
        return Gate::Closed(report);
    }
    let name = tenant.cluster;
    let Some(cluster) = cluster else {
        // Not a stall: Argo CD and Flux apply in any order, and would fail a sync that is about to succeed.
        let message = format!("waiting for WorkloadCluster {name}; create it, or correct spec.cluster");
        return Gate::Closed(Report::waiting(Reason::ClusterNotFound, message));
    };
    // Whoever has lost the right to ask for access must still be able to lose the access.
    let only_revokes = tenant.kind == ClaimantKind::IdentityMapping && tenant.is_deleted();
    if !cluster.allows(tenant.namespace()) && !only_revokes {
        let message = format!(
            "WorkloadCluster {name} does not allow namespace {}; add it to spec.allowedNamespaces there",
            tenant.namespace()
        );
        return Gate::Closed(Report::stalled(Reason::NamespaceNotAllowed, message));
    }
    if cluster.spec.suspend {
        return suspended(tenant, &format!("spec.suspend of WorkloadCluster {name}"));
    }
    match sweep.filter(|sweep| is_swept(tenant, sweep) && !confirms_deletion(&cluster.metadata)) {
        Some(sweep) => {
            let (loss, kept) = match tenant.kind {
                ClaimantKind::NodeGroup => ("terminate this group's nodes", "leave them running"),
                ClaimantKind::IdentityMapping => ("revoke this mapping's access", "keep it"),
            };
            let message = format!(
                "{} is being removed, which would {loss}; {}; to tear the whole cluster down, run `kubectl annotate \
                 workloadcluster {name} --overwrite {}=true`",
                sweep.of,
                ways_on(tenant, "do that", kept),
                keys::CONFIRM_DELETE
            );
            Gate::Closed(Report::stalled(Reason::DeletionHeld, message))
        }
        None => Gate::Open,
    }
}

fn check_readable(tenant: Tenant, cluster: Option<&WorkloadCluster>) -> Result<(), Report> {
    unreadable::check(&format!("{:?}", tenant.kind), tenant.metadata)?;
    cluster.map_or(Ok(()), |cluster| unreadable::check("WorkloadCluster", &cluster.metadata))
}

/// How a held deletion's message ends: the command that confirms it, and the one that orphans the resource.
pub fn ways_on(tenant: Tenant, destroy: &str, keep: &str) -> String {
    format!("to {destroy}, run `{}`; to {keep}, run `{}`", tenant.confirm_command("true"), tenant.orphan_command())
}

fn suspended(tenant: Tenant, field: &str) -> Gate {
    let held = if tenant.is_deleted() { "deletion waits" } else { "nothing changes" };
    Gate::Closed(Report::suspended(format!("{held} until {field} is unset")))
}

/// A deletion that began before the sweep was somebody's own choice.
fn is_swept(tenant: Tenant, sweep: &Sweep) -> bool {
    !confirms_deletion(tenant.metadata)
        && tenant.metadata.deletion_timestamp.as_ref().is_some_and(|deleted| deleted.0 >= sweep.since)
}

pub fn confirms_deletion(metadata: &ObjectMeta) -> bool {
    metadata.annotations.as_ref().and_then(|all| all.get(keys::CONFIRM_DELETE)).is_some_and(|value| value == "true")
}

/// Whether what is being abandoned is a group that Drover may still touch, to leave it working.
pub fn may_tidy_up(tenant: Tenant, cluster: Option<&WorkloadCluster>) -> bool {
    let is_open = cluster.is_some_and(|cluster| cluster.allows(tenant.namespace()) && !cluster.spec.suspend);
    tenant.kind == ClaimantKind::NodeGroup
        && tenant.has_finalizer()
        && is_open
        && check_readable(tenant, cluster).is_ok()
}
