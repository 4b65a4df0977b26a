use drover_core::workload::Pod;
use k8s_openapi::api::core::v1 as k8s;
use kube::api::{DeleteParams, EvictParams, ListParams, Preconditions};
use kube::{Api, Client};

use crate::kubernetes;

/// An empty name gives the pods that have no node yet.
pub async fn on(client: &Client, node: String) -> kube::Result<Vec<Pod>> {
    list(&Api::all(client.clone()), ListParams::default().fields(&format!("spec.nodeName={node}"))).await
}

pub async fn list(api: &Api<k8s::Pod>, params: ListParams) -> kube::Result<Vec<Pod>> {
    kubernetes::list(api, params, |pod| Some(pod.into())).await
}

pub enum Eviction {
    Made,
    /// The pod had gone already.
    Needless,
    /// With the API server's reason.
    Refused(String),
}

pub async fn evict(client: &Client, pod: &Pod) -> kube::Result<Eviction> {
    let params = EvictParams { delete_options: Some(only(pod)), ..EvictParams::default() };
    match Api::<k8s::Pod>::namespaced(client.clone(), &pod.namespace).evict(&pod.name, &params).await {
        Ok(_) => Ok(Eviction::Made),
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(Eviction::Needless),
        // A budget says 429, two budgets 500, and an admission webhook what it likes. None must stop the other pods.
        Err(kube::Error::Api(status)) if status.code != 401 => {
            let budget = status.details.as_ref().and_then(|details| details.causes.first());
            Ok(Eviction::Refused(budget.map_or(&status.message, |cause| &cause.message).clone()))
        }
        Err(error) => Err(error),
    }
}

/// Past any PodDisruptionBudget, with the pod's own grace period.
pub async fn delete(client: &Client, pod: &Pod) -> kube::Result<()> {
    match Api::<k8s::Pod>::namespaced(client.clone(), &pod.namespace).delete(&pod.name, &only(pod)).await {
        Err(error) if !matches!(kubernetes::status_code(&error), Some(404 | 409)) => Err(error),
        _ => Ok(()),
    }
}

/// A StatefulSet's next pod has the same name, and may be on another node.
fn only(pod: &Pod) -> DeleteParams {
    DeleteParams::default().preconditions(Preconditions { uid: Some(pod.uid.clone()), resource_version: None })
}
