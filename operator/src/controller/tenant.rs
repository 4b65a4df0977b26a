//! How the reconcile of a NodeGroup and of an IdentityMapping both begin.

use drover_core::gate::{self, AsTenant, Gate, Sweep};
use drover_core::report::Report;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{Api, Client};

use super::fault::Fault;
use super::link::Link;
use super::resource::{Kind, Subject};

/// Passes the gate, or deals with not passing it. Returns the cluster's link if there is work to do: up, or gone while
/// the resource is being deleted.
pub async fn enter<K: Kind + AsTenant>(subject: &mut Subject<'_, K>) -> Result<Option<Link>, Fault> {
    let (context, object) = (subject.context, subject.object.clone());
    let tenant = object.tenant();
    let sweep = if tenant.is_deleted() { sweep_of::<K>(&context.client, tenant.namespace()).await? } else { None };
    let report = match gate::check(tenant, context.stores.cluster(tenant.cluster).as_deref(), sweep.as_ref()) {
        Gate::Abandon => return subject.set_finalizer(false).await.map(|()| None),
        Gate::Closed(report) => report,
        Gate::Open => match context.link(tenant.cluster) {
            // Still connecting, as after a restart. What the status says stands until there is news.
            None => return Ok(None),
            Some(link @ Link::Gone { .. }) if tenant.is_deleted() => return Ok(Some(link)),
            Some(Link::Gone { report, .. } | Link::Down(report)) if tenant.is_deleted() => {
                let way_out = "or set spec.deletionPolicy to Orphan to leave everything as it is";
                Report { message: format!("{}; {way_out}", report.message), ..report }
            }
            Some(Link::Gone { report, .. } | Link::Down(report)) => report,
            Some(link) => {
                if !tenant.is_deleted() {
                    subject.set_finalizer(true).await?;
                }
                return Ok(Some(link));
            }
        },
    };
    subject.report(&report).await.map(|()| None)
}

/// The earlier of the namespace's and the CRD's removal, if either is under way. Never cached: they began just before.
pub async fn sweep_of<K: Kind>(client: &Client, namespace: &str) -> Result<Option<Sweep>, Fault> {
    let crd = format!("{}.{}", K::plural(&()), K::group(&()));
    let (namespaces, crds) =
        (Api::<Namespace>::all(client.clone()), Api::<CustomResourceDefinition>::all(client.clone()));
    let (of_namespace, of_crd) = tokio::try_join!(namespaces.get_metadata(namespace), crds.get_metadata(&crd))?;
    let sweeps = [(format!("namespace {namespace}"), of_namespace.metadata), (format!("CRD {crd}"), of_crd.metadata)];
    let sweeps =
        sweeps.into_iter().filter_map(|(of, metadata)| Some(Sweep { of, since: metadata.deletion_timestamp?.0 }));
    Ok(sweeps.min_by_key(|sweep| sweep.since))
}
