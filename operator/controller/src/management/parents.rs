use drover_core::precheck::{CascadingDeletion, ClusterDependent};
use drover_crds::WorkloadCluster;
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::ObjectMeta;
use kube::{Api, Client};

use super::kind::Kind;
use crate::kubernetes::get_metadata_opt;

/// A resource's namespace, CRD and WorkloadCluster. It goes along when one of them is removed, whether that was meant or not.
pub struct Parents([(String, Option<ObjectMeta>); 3]);

impl Parents {
    /// Never cached: their removal began only just before the resource's.
    pub async fn read<K: Kind>(client: &Client, dependent: ClusterDependent<'_>) -> kube::Result<Self> {
        let (namespace, crd) = (dependent.namespace(), format!("{}.{}", K::plural(&()), K::group(&())));
        let namespaces = Api::<Namespace>::all(client.clone());
        let crds = Api::<CustomResourceDefinition>::all(client.clone());
        let clusters = Api::<WorkloadCluster>::all(client.clone());
        let (of_namespace, of_crd, of_cluster) = tokio::try_join!(
            get_metadata_opt(&namespaces, namespace),
            get_metadata_opt(&crds, &crd),
            get_metadata_opt(&clusters, dependent.cluster)
        )?;
        Ok(Self([
            (format!("namespace {namespace}"), of_namespace),
            (format!("CRD {crd}"), of_crd),
            (format!("WorkloadCluster {}", dependent.cluster), of_cluster),
        ]))
    }

    pub fn cascade(&self, dependent: ClusterDependent) -> Option<CascadingDeletion> {
        let cascades =
            self.0.iter().filter_map(|(what, metadata)| CascadingDeletion::of(what, metadata.as_ref(), dependent));
        cascades.min_by_key(|cascade| cascade.since)
    }
}
