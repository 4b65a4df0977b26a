//! How the reconcile of a NodeGroup and of an IdentityMapping both begin.

use drover_core::precheck::{self, AsDependent, Precheck};
use drover_core::report::Report;

use crate::connection::ConnectionState::{self, Down, Gone, Up};
use crate::connection::ConnectionStates;
use crate::error::ReconcileError;
use crate::management::{Kind, Parents, Subject};

/// Returns the cluster's state if there is work to do: up, or gone while the resource is being deleted. Otherwise it
/// has reported why not.
pub async fn precheck<K: Kind + AsDependent>(
    subject: &mut Subject<'_, K>,
    states: &ConnectionStates,
) -> Result<Option<ConnectionState>, ReconcileError> {
    let (management, object) = (subject.management, subject.object.clone());
    let dependent = object.dependent();
    let (cluster, state) = (management.stores.cluster(dependent.cluster), states.of(dependent.cluster));
    // Once the cluster is gone there is nothing left to protect.
    let cascade = if dependent.is_deleted() && !matches!(state, Some(Gone { .. })) {
        Parents::read::<K>(&management.client, dependent).await?.cascade(dependent)
    } else {
        None
    };
    let report = match precheck::check(dependent, cluster.as_deref(), cascade.as_ref()) {
        // While it is still connecting there is no state yet, and the connection wakes the resource.
        Precheck::Abandon
            if precheck::may_tidy_up(dependent, cluster.as_deref()) && matches!(state, None | Some(Up { .. })) =>
        {
            return Ok(state);
        }
        Precheck::Abandon => return subject.set_finalizer(false).await.map(|()| None),
        Precheck::Closed(report) => report,
        Precheck::Open => match state {
            // Still connecting, as after a restart. What the status says stands until there is news.
            None => return Ok(None),
            Some(state @ Gone { .. }) if dependent.is_deleted() => return Ok(Some(state)),
            Some(Gone { report, .. } | Down(report)) if dependent.is_deleted() => {
                let way_out = "or set spec.deletionPolicy to Orphan to leave everything as it is";
                Report { message: format!("{}; {way_out}", report.message), ..report }
            }
            Some(Gone { report, .. } | Down(report)) => report,
            Some(state) => {
                if !dependent.is_deleted() {
                    subject.set_finalizer(true).await?;
                }
                return Ok(Some(state));
            }
        },
    };
    subject.report_blind(&report).await.map(|()| None)
}
