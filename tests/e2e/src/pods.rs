use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::events::v1::Event;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams};
use kube::core::TypeMeta;
use kube::{Api, Client};
use serde_json::{Value, json};

use crate::app::{NAMESPACE, object, pod_spec};
use crate::{App, eventually, merged};

/// Workloads in a cluster. Each is labelled `app` with its name.
pub struct Pods(pub Client);

impl Pods {
    /// Needs the sandbox's `pods` option.
    pub async fn install(&self, app: &App) {
        for object in app.objects() {
            self.apply(&object).await;
        }
    }

    /// Installs the apps, and waits for all their replicas.
    pub async fn run(&self, apps: &[App]) {
        for app in apps {
            self.install(app).await;
        }
        self.all_running(apps).await;
    }

    pub async fn deploy(&self, app: &str, replicas: usize) {
        self.install(&App::deployment(app, replicas)).await;
    }

    pub async fn scale(&self, deployment: &str, replicas: usize) {
        let patch = Patch::Merge(json!({"spec": {"replicas": replicas}}));
        Api::<Deployment>::namespaced(self.0.clone(), NAMESPACE)
            .patch(deployment, &PatchParams::default(), &patch)
            .await
            .unwrap();
    }

    /// Without the sandbox's `pods` option nothing computes what it allows, so it allows nothing.
    pub async fn budget(&self, app: &str, max_unavailable: u32) {
        let spec = json!({"maxUnavailable": max_unavailable, "selector": {"matchLabels": {"app": app}}});
        self.apply(&object("policy/v1", "PodDisruptionBudget", app, &spec)).await;
    }

    pub async fn drop_budget(&self, app: &str) {
        let budgets = Api::<PodDisruptionBudget>::namespaced(self.0.clone(), NAMESPACE);
        budgets.delete(app, &DeleteParams::default()).await.unwrap();
    }

    /// Runs the pod of a Job that never makes another, and waits for it.
    pub async fn run_on(&self, node: &str, app: &str) {
        self.place_on(node, app).await;
        self.running(app, 1).await;
    }

    /// The same without waiting, for a node on which it may be evicted at once.
    pub async fn place_on(&self, node: &str, app: &str) {
        let template = json!({"spec": merged(pod_spec(), json!({"restartPolicy": "Never"}))});
        let job = object("batch/v1", "Job", app, &json!({"managedBy": "example.com/nobody", "template": template}));
        let uid = self.apply(&job).await.metadata.uid;
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": app, "uid": uid, "controller": true});
        let mut pod = object("v1", "Pod", app, &merged(pod_spec(), json!({"nodeName": node})));
        pod["metadata"]["ownerReferences"] = json!([owner]);
        self.apply(&pod).await;
    }

    /// The nodes of the app's Ready pods.
    pub async fn nodes_of(&self, app: &str) -> Vec<String> {
        let params = ListParams::default().labels(&format!("app={app}"));
        let pods = Api::<Pod>::all(self.0.clone()).list(&params).await.unwrap();
        pods.into_iter().filter(is_serving).filter_map(|pod| pod.spec?.node_name).collect()
    }

    pub async fn running(&self, app: &str, count: usize) -> Vec<String> {
        eventually(&format!("{count} pods of {app} run"), async || {
            let nodes = self.nodes_of(app).await;
            if nodes.len() == count { Ok(nodes) } else { Err(nodes) }
        })
        .await
    }

    pub async fn all_running(&self, apps: &[App]) {
        for app in apps {
            if let Some(replicas) = app.replicas {
                self.running(&app.name, replicas).await;
            }
        }
    }

    /// The notes of Drover's events about the objects of a kind whose names begin so.
    pub async fn events(&self, kind: &str, name: &str) -> Vec<String> {
        let params = ListParams::default().fields(&format!("regarding.kind={kind}"));
        let events = Api::<Event>::all(self.0.clone()).list(&params).await.unwrap();
        let is_wanted = |event: &Event| {
            event.reporting_controller.as_ref().is_some_and(|controller| controller.contains("drover"))
                && event.regarding.as_ref().and_then(|it| it.name.as_ref()).is_some_and(|it| it.starts_with(name))
        };
        events.into_iter().filter(is_wanted).filter_map(|event| event.note).collect()
    }

    async fn apply(&self, object: &Value) -> DynamicObject {
        let types: TypeMeta = serde_json::from_value(object.clone()).unwrap();
        let resource = ApiResource::from_gvk(&GroupVersionKind::try_from(types).unwrap());
        let [namespace, name] = ["namespace", "name"].map(|field| object["metadata"][field].as_str().unwrap());
        let api = Api::<DynamicObject>::namespaced_with(self.0.clone(), namespace, &resource);
        // The namespace's service account may not exist yet.
        eventually("the workload is accepted", async || {
            api.patch(name, &PatchParams::apply("a-user"), &Patch::Apply(object)).await
        })
        .await
    }
}

/// Whether a pod is Ready and not terminating.
pub(crate) fn is_serving(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    pod.metadata.deletion_timestamp.is_none() && conditions.any(|it| it.type_ == "Ready" && it.status == "True")
}
