//! How the reconcile of a NodeGroup and of an IdentityMapping both begin.

use drover_core::gate::{self, AsTenant, Gate, Sweep, Tenant};
use drover_core::report::Report;
use drover_crds::WorkloadCluster;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::ObjectMeta;
use kube::{Api, Client};

use super::fault::Fault;
use super::link::Link;
use super::resource::{Kind, Subject};
use crate::kubernetes::get_metadata_opt;

/// Passes the gate, or deals with not passing it. Returns the cluster's link if there is work to do: up, or gone while
/// the resource is being deleted.
pub async fn enter<K: Kind + AsTenant>(subject: &mut Subject<'_, K>) -> Result<Option<Link>, Fault> {
    let (context, object) = (subject.context, subject.object.clone());
    let tenant = object.tenant();
    let (cluster, link) = (context.stores.cluster(tenant.cluster), context.link(tenant.cluster));
    // Once the cluster is gone there is nothing left to protect.
    let sweep = if tenant.is_deleted() && !matches!(link, Some(Link::Gone { .. })) {
        Homes::read::<K>(&context.client, tenant).await?.sweep(tenant)
    } else {
        None
    };
    let report = match gate::check(tenant, cluster.as_deref(), sweep.as_ref()) {
        // While it is still connecting there is no link yet, and the connection wakes the resource.
        Gate::Abandon
            if gate::may_tidy_up(tenant, cluster.as_deref()) && matches!(link, None | Some(Link::Up { .. })) =>
        {
            return Ok(link);
        }
        Gate::Abandon => return subject.set_finalizer(false).await.map(|()| None),
        Gate::Closed(report) => report,
        Gate::Open => match link {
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
    subject.report_blind(&report).await.map(|()| None)
}

/// A resource's namespace, CRD and WorkloadCluster. It goes along when one of them is removed, whether that was meant or not.
pub struct Homes([(String, Option<ObjectMeta>); 3]);

impl Homes {
    /// Never cached: their removal began only just before the resource's.
    pub async fn read<K: Kind>(client: &Client, tenant: Tenant<'_>) -> Result<Self, Fault> {
        let (namespace, crd) = (tenant.namespace(), format!("{}.{}", K::plural(&()), K::group(&())));
        let namespaces = Api::<Namespace>::all(client.clone());
        let crds = Api::<CustomResourceDefinition>::all(client.clone());
        let clusters = Api::<WorkloadCluster>::all(client.clone());
        let (of_namespace, of_crd, of_cluster) = tokio::try_join!(
            get_metadata_opt(&namespaces, namespace),
            get_metadata_opt(&crds, &crd),
            get_metadata_opt(&clusters, tenant.cluster)
        )?;
        Ok(Self([
            (format!("namespace {namespace}"), of_namespace),
            (format!("CRD {crd}"), of_crd),
            (format!("WorkloadCluster {}", tenant.cluster), of_cluster),
        ]))
    }

    pub fn sweep(&self, tenant: Tenant) -> Option<Sweep> {
        let sweeps = self.0.iter().filter_map(|(what, metadata)| Sweep::of(what, metadata.as_ref(), tenant));
        sweeps.min_by_key(|sweep| sweep.since)
    }
}
