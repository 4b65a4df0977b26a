use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::core::NamespaceResourceScope;
use kube::{Api, Client, Resource};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::eventually;

/// Workloads in a cluster's default namespace. Each is labelled `app` with its name.
pub struct Pods(pub Client);

impl Pods {
    /// Needs the sandbox's `pods` option.
    pub async fn deploy(&self, app: &str, replicas: u32) {
        let template = json!({"metadata": {"labels": {"app": app}}, "spec": pod_spec()});
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": app}}, "template": template});
        self.apply::<Deployment>(app, spec).await;
    }

    /// Without the sandbox's `pods` option nothing computes what it allows, so it allows nothing.
    pub async fn budget(&self, app: &str, max_unavailable: u32) {
        let spec = json!({"maxUnavailable": max_unavailable, "selector": {"matchLabels": {"app": app}}});
        self.apply::<PodDisruptionBudget>(app, spec).await;
    }

    pub async fn drop_budget(&self, app: &str) {
        let budgets = Api::<PodDisruptionBudget>::namespaced(self.0.clone(), "default");
        budgets.delete(app, &DeleteParams::default()).await.unwrap();
    }

    /// Runs a pod that no controller owns, and waits for it.
    pub async fn run_on(&self, node: &str, app: &str) {
        self.place_on(node, app).await;
        self.running(app, 1).await;
    }

    /// The same without waiting, for a node on which it may be evicted at once.
    pub async fn place_on(&self, node: &str, app: &str) {
        self.apply::<Pod>(app, crate::merged(pod_spec(), json!({"nodeName": node}))).await;
    }

    /// The nodes of the app's running pods.
    pub async fn nodes_of(&self, app: &str) -> Vec<String> {
        let params = ListParams::default().labels(&format!("app={app}")).fields("status.phase=Running");
        let pods = Api::<Pod>::namespaced(self.0.clone(), "default").list(&params).await.unwrap();
        pods.into_iter()
            .filter(|pod| pod.metadata.deletion_timestamp.is_none())
            .filter_map(|pod| pod.spec?.node_name)
            .collect()
    }

    pub async fn running(&self, app: &str, count: usize) -> Vec<String> {
        eventually(&format!("{count} pods of {app} run"), async || {
            let nodes = self.nodes_of(app).await;
            if nodes.len() == count { Ok(nodes) } else { Err(nodes) }
        })
        .await
    }

    async fn apply<K>(&self, name: &str, spec: Value)
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + DeserializeOwned + std::fmt::Debug,
    {
        let metadata = json!({"name": name, "labels": {"app": name}});
        let object =
            json!({"apiVersion": K::api_version(&()), "kind": K::kind(&()), "metadata": metadata, "spec": spec});
        let api = Api::<K>::namespaced(self.0.clone(), "default");
        // The namespace's service account may not exist yet.
        eventually("the workload is accepted", async || {
            api.patch(name, &PatchParams::apply("a-user"), &Patch::Apply(&object)).await
        })
        .await;
    }
}

fn pod_spec() -> Value {
    json!({"containers": [{"name": "app", "image": "app"}], "terminationGracePeriodSeconds": 1})
}
