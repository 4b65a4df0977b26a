//! Events in a workload cluster, where an application's owner can see why a pod moved. A lost one fails nothing.

use drover_core::report::clip;
use drover_core::workload::Pod;
use k8s_openapi::api::core::v1::ObjectReference;
use kube::Client;
use kube::runtime::events::{Event, EventType, Recorder};

use crate::kubernetes::describe;

pub async fn on_node(client: &Client, name: &str, reason: &str, message: &str) {
    // A kubelet gives the name for the UID, so that is what `kubectl describe node` looks for.
    let node = ObjectReference { uid: Some(name.into()), ..reference("Node", name) };
    publish(client, &node, reason, message).await;
}

pub async fn on_pod(client: &Client, pod: &Pod, reason: &str, message: &str) {
    let (namespace, uid) = (Some(pod.namespace.clone()), Some(pod.uid.clone()));
    publish(client, &ObjectReference { namespace, uid, ..reference("Pod", &pod.name) }, reason, message).await;
}

fn reference(kind: &str, name: &str) -> ObjectReference {
    let (api_version, kind, name) = (Some("v1".into()), Some(kind.into()), Some(name.into()));
    ObjectReference { api_version, kind, name, ..ObjectReference::default() }
}

async fn publish(client: &Client, about: &ObjectReference, reason: &str, message: &str) {
    let (type_, action) = (EventType::Normal, "Drain".into());
    let event = Event { type_, reason: reason.into(), note: Some(clip(message)), action, secondary: None };
    if let Err(error) = Recorder::new(client.clone(), "drover".into()).publish(&event, about).await {
        tracing::debug!(error = describe(&error), "cannot publish the event");
    }
}
