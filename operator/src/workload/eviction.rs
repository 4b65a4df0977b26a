use drover_core::group::drain::Pod;
use k8s_openapi::api::core::v1 as k8s;
use kube::api::{DeleteParams, EvictParams, ListParams, Preconditions};
use kube::{Api, Client};

use crate::kubernetes;

pub async fn pods_on(client: &Client, node: &str) -> kube::Result<Vec<Pod>> {
    let params = ListParams::default().fields(&format!("spec.nodeName={node}"));
    kubernetes::list(&Api::<k8s::Pod>::all(client.clone()), params, |pod| Some(pod.into())).await
}

/// Asks for a pod's eviction, and returns why not if the API server refuses it.
pub async fn evict(client: &Client, pod: &Pod) -> kube::Result<Option<String>> {
    // A StatefulSet's next pod has the same name, and may be on another node.
    let preconditions = Some(Preconditions { uid: Some(pod.uid.clone()), resource_version: None });
    let params = EvictParams {
        delete_options: Some(DeleteParams { preconditions, ..DeleteParams::default() }),
        ..EvictParams::default()
    };
    match Api::<k8s::Pod>::namespaced(client.clone(), &pod.namespace).evict(&pod.name, &params).await {
        Ok(_) => Ok(None),
        Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => Ok(None),
        // A budget says 429, two budgets 500, and an admission webhook what it likes. None must stop the other pods.
        Err(kube::Error::Api(status)) if status.code != 401 => {
            let budget = status.details.as_ref().and_then(|details| details.causes.first());
            Ok(Some(budget.map_or(&status.message, |cause| &cause.message).clone()))
        }
        Err(error) => Err(error),
    }
}
