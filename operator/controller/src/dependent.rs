//! How the reconcile of a NodeGroup and of an IdentityMapping both begin.

use drover_core::gate::{self, AsTenant, Gate};
use drover_core::report::Report;

use crate::connection::ConnectionState::{self, Down, Gone, Up};
use crate::connection::ConnectionStates;
use crate::error::ReconcileError;
use crate::management::{Kind, Parents, Subject};

/// Returns the cluster's state if there is work to do: up, or gone while the resource is being deleted. Otherwise it
/// has reported why not.
pub async fn precheck<K: Kind + AsTenant>(
    subject: &mut Subject<'_, K>,
    states: &ConnectionStates,
) -> Result<Option<ConnectionState>, ReconcileError> {
    let (management, object) = (subject.management, subject.object.clone());
    let tenant = object.tenant();
    let (cluster, state) = (management.stores.cluster(tenant.cluster), states.of(tenant.cluster));
    // Once the cluster is gone there is nothing left to protect.
    let sweep = if tenant.is_deleted() && !matches!(state, Some(Gone { .. })) {
        Parents::read::<K>(&management.client, tenant).await?.sweep(tenant)
    } else {
        None
    };
    let report = match gate::check(tenant, cluster.as_deref(), sweep.as_ref()) {
        // While it is still connecting there is no state yet, and the connection wakes the resource.
        Gate::Abandon if gate::may_tidy_up(tenant, cluster.as_deref()) && matches!(state, None | Some(Up { .. })) => {
            return Ok(state);
        }
        Gate::Abandon => return subject.set_finalizer(false).await.map(|()| None),
        Gate::Closed(report) => report,
        Gate::Open => match state {
            // Still connecting, as after a restart. What the status says stands until there is news.
            None => return Ok(None),
            Some(state @ Gone { .. }) if tenant.is_deleted() => return Ok(Some(state)),
            Some(Gone { report, .. } | Down(report)) if tenant.is_deleted() => {
                let way_out = "or set spec.deletionPolicy to Orphan to leave everything as it is";
                Report { message: format!("{}; {way_out}", report.message), ..report }
            }
            Some(Gone { report, .. } | Down(report)) => report,
            Some(state) => {
                if !tenant.is_deleted() {
                    subject.set_finalizer(true).await?;
                }
                return Ok(Some(state));
            }
        },
    };
    subject.report_blind(&report).await.map(|()| None)
}
