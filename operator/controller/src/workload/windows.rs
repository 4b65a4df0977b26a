//! What a workload cluster itself knows of its readiness for Windows nodes.

use drover_core::group::resolve::WindowsSupport;
use k8s_openapi::api::core::v1::{ConfigMap, Node};
use kube::api::ListParams;
use kube::{Api, Client};

use super::names::{CNI_CONFIG_MAP, NAMESPACE};
use crate::kubernetes;

pub async fn read_into(support: &mut WindowsSupport, client: &Client) -> kube::Result<()> {
    let config = kubernetes::get_opt(&Api::<ConfigMap>::namespaced(client.clone(), NAMESPACE), CNI_CONFIG_MAP).await?;
    support.has_ipam =
        config.and_then(|config| config.data?.remove("enable-windows-ipam")).is_some_and(|it| it == "true");
    let linux = ListParams::default().labels("kubernetes.io/os=linux");
    support.has_linux_nodes =
        !kubernetes::list(&Api::<Node>::all(client.clone()), linux, |_| Some(())).await?.is_empty();
    Ok(())
}
