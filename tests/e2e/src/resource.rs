use k8s_openapi::api::events::v1::Event;
use kube::api::{ApiResource, DeleteParams, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams};
use kube::{Api, Client};
use serde_json::{Value, json};

use crate::{eventually, until};

/// `base` with the top-level fields of `changes`; a null removes one.
pub fn merged(mut base: Value, changes: Value) -> Value {
    let Value::Object(changes) = changes else { panic!("{changes} is not an object") };
    let fields = base.as_object_mut().unwrap();
    fields.extend(changes);
    fields.retain(|_, value| !value.is_null());
    base
}

/// One of Drover's resources, seen as a user sees it: as JSON, with none of the operator's types.
#[derive(Clone)]
pub struct Resource {
    client: Client,
    api: Api<DynamicObject>,
    kind: &'static str,
    pub name: String,
}

impl Resource {
    pub fn new(client: Client, kind: &'static str, namespace: Option<&str>, name: &str) -> Self {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("eks.drover.dev", "v1alpha1", kind));
        let api = match namespace {
            Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
            None => Api::all_with(client.clone(), &resource),
        };
        Self { client, api, kind, name: name.into() }
    }

    /// Fails with the API server's message.
    pub async fn try_apply(&self, spec: &Value) -> Result<(), String> {
        let object = json!({
            "apiVersion": "eks.drover.dev/v1alpha1",
            "kind": self.kind,
            "metadata": {"name": self.name},
            "spec": spec,
        });
        let params = PatchParams::apply("a-user").force().validation_strict();
        match self.api.patch(&self.name, &params, &Patch::Apply(object)).await {
            Ok(_) => Ok(()),
            Err(kube::Error::Api(status)) => Err(status.message),
            Err(error) => panic!("{error}"),
        }
    }

    pub async fn apply(self, spec: &Value) -> Self {
        self.try_apply(spec).await.unwrap();
        self
    }

    pub async fn patch(&self, patch: Value) {
        self.api.patch(&self.name, &PatchParams::default(), &Patch::Merge(patch)).await.unwrap();
    }

    pub async fn edit(&self, spec: Value) {
        self.patch(json!({"spec": spec})).await;
    }

    pub async fn annotate(&self, key: &str, value: &str) {
        self.patch(json!({"metadata": {"annotations": {key: value}}})).await;
    }

    pub async fn delete(&self) {
        self.api.delete(&self.name, &DeleteParams::default()).await.unwrap();
    }

    /// Makes it vanish unseen, as when the management cluster is lost.
    pub async fn erase(&self) {
        self.patch(json!({"metadata": {"finalizers": null}})).await;
        self.delete().await;
    }

    /// Null if it does not exist.
    pub async fn get(&self) -> Value {
        json!(self.api.get_opt(&self.name).await.unwrap())
    }

    pub async fn status(&self) -> Value {
        self.get().await["status"].take()
    }

    /// Waits until a status that describes the current spec satisfies `holds`.
    pub async fn when(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{} {} {what}", self.kind, self.name), async || {
            let mut object = self.get().await;
            let status = object["status"].take();
            let is_current = !status.is_null() && status["observedGeneration"] == object["metadata"]["generation"];
            if is_current && holds(&status) { Ok(status) } else { Err(format!("{status}")) }
        })
        .await
    }

    pub async fn ready(&self) -> Value {
        self.when("is Ready", |status| condition(status, "Ready")["status"] == "True").await
    }

    pub async fn ready_with(&self, nodes: u32) -> Value {
        let is_ready = |status: &Value| condition(status, "Ready")["status"] == "True";
        self.when(&format!("has {nodes} Ready nodes"), |status| {
            is_ready(status) && status["readyNodes"] == nodes && status["size"] == nodes
        })
        .await
    }

    /// Waits for a condition with this reason and this text in its message, and returns the message.
    pub async fn shows(&self, type_: &str, reason: &str, text: &str) -> String {
        let message = |status: &Value| condition(status, type_)["message"].as_str().unwrap_or_default().to_owned();
        let what = format!("shows {type_} {reason} {text:?}");
        message(
            &self
                .when(&what, |status| condition(status, type_)["reason"] == reason && message(status).contains(text))
                .await,
        )
    }

    pub async fn stalls(&self, reason: &str, text: &str) -> String {
        self.shows("Stalled", reason, text).await
    }

    pub async fn waits(&self, reason: &str, text: &str) -> String {
        self.shows("Reconciling", reason, text).await
    }

    /// Waits for a finding with this code, and returns its message.
    pub async fn finds(&self, code: &str) -> String {
        let find = |status: &Value| {
            let finding = status["findings"].as_array()?.iter().find(|finding| finding["code"] == code)?;
            finding["message"].as_str().map(String::from)
        };
        find(&self.when(&format!("finds {code}"), |status| find(status).is_some()).await).unwrap()
    }

    /// Asks for a reconcile and waits for it. After that, what has not happened is not merely late.
    pub async fn reconciled(&self) -> Value {
        let token = jiff::Timestamp::now().to_string();
        self.annotate("eks.drover.dev/reconcile-requested-at", &token).await;
        self.when("has been reconciled", |status| status["lastHandledReconcileAt"] == token).await
    }

    pub async fn gone(&self) {
        eventually(&format!("{} {} is gone", self.kind, self.name), async || match self.get().await {
            Value::Null => Ok(()),
            object => Err(object["status"].to_string()),
        })
        .await;
    }

    pub async fn remove(&self) {
        self.delete().await;
        self.gone().await;
    }

    /// The notes of its events with this reason.
    pub async fn events(&self, reason: &str) -> Vec<String> {
        let selector = format!("regarding.kind={},regarding.name={},reason={reason}", self.kind, self.name);
        let events =
            Api::<Event>::all(self.client.clone()).list(&ListParams::default().fields(&selector)).await.unwrap();
        events.into_iter().filter_map(|event| event.note).collect()
    }

    /// Waits for an event with this text. Unlike a status, it cannot pass unseen.
    pub async fn announces_that(&self, reason: &str, text: &str) {
        let is_announced = async || self.events(reason).await.iter().any(|note| note.contains(text));
        until(&format!("{} has an event {reason} {text:?}", self.name), is_announced).await;
    }

    pub async fn announces(&self, reason: &str) {
        self.announces_that(reason, "").await;
    }
}

fn condition<'a>(status: &'a Value, type_: &str) -> &'a Value {
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == type_).unwrap_or(&Value::Null)
}
