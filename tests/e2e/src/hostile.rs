//! Objects that an API server stores, and that a naive client cannot decode or hold.

use k8s_openapi::api::core::v1::Node;
use kube::api::{Patch, PatchParams};
use kube::core::Request;
use kube::{Client, Resource};
use serde_json::{Map, Value, json};

use crate::{NAMESPACE, World};

/// Deeper than serde goes.
pub fn too_deep() -> Value {
    (1..130).fold(json!({}), |inner, _| json!({"a": inner}))
}

/// 480 KB of this item.
pub fn too_large(item: &Value) -> Value {
    json!({"a": vec![item; 480_000 / (item.to_string().len() + 1)]})
}

/// A Node's fields with a time that Go has and jiff does not.
pub fn far_future_taint() -> Value {
    json!({"spec": {"taints": [{"key": "later", "effect": "PreferNoSchedule", "timeAdded": "9999-12-31T23:59:59Z"}]}})
}

/// A Node's fields with 5,000 labels.
pub fn too_many_labels() -> Value {
    let labels: Map<_, _> = (0..5000).map(|number| (format!("label-{number}"), json!("a".repeat(63)))).collect();
    json!({"metadata": {"labels": labels}})
}

impl World {
    /// Applies these fields of a NodeGroup's spec beside those that others have applied. `{}` takes them back.
    pub async fn spoil_group(&self, name: &str, mut spec: Value) {
        (spec["cluster"], spec["type"]) = (json!("dev"), json!("SelfManaged"));
        let group = json!({"apiVersion": "eks.drover.dev/v1alpha1", "kind": "NodeGroup", "spec": spec});
        let url = format!("/apis/eks.drover.dev/v1alpha1/namespaces/{NAMESPACE}/nodegroups");
        apply(self.management(), url, name, group).await;
    }

    /// Likewise for a Node, which need not exist.
    pub async fn spoil_node(&self, name: &str, mut node: Value) {
        (node["apiVersion"], node["kind"]) = (json!("v1"), json!("Node"));
        apply(self.dev().client(), Node::url_path(&(), None), name, node).await;
    }

    /// The messages of the NodeGroups that have stalled as unreadable. kubectl can read what the tests' client cannot.
    pub async fn unreadable_groups(&self) -> Vec<String> {
        let path =
            r#"jsonpath={range .items[*].status.conditions[?(@.type=="Stalled")]}{.reason} {.message}{"\n"}{end}"#;
        let stalls = self.kubectl(&["get", "nodegroups", "-n", NAMESPACE, "-o", path], "").await.success();
        stalls.lines().filter_map(|line| line.strip_prefix("Unreadable ")).map(String::from).collect()
    }
}

/// Does not decode the answer.
async fn apply(client: Client, url: String, name: &str, mut object: Value) {
    object["metadata"]["name"] = name.into();
    let request = Request::new(url).patch(name, &PatchParams::apply("a-careless-user").force(), &Patch::Apply(object));
    client.request_text(request.unwrap()).await.unwrap();
}
