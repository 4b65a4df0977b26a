//! What a resource becomes when its manifest is applied.

use std::collections::BTreeSet;

use drover_crds::validation::{API_VERSION, Kind, Path};
use drover_crds::{Reason, keys};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, ObjectMeta, Time};
use kube::Resource;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::{Change, FieldChange, Remark, Verb};
use crate::document::{Located, names_secret_field};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Clone, Debug)]
pub struct Edit<K> {
    /// As the operator would find it.
    pub resource: K,
    /// Whether the manifests bear on it. The others only take part in deciding access.
    pub is_concerned: bool,
    pub(super) change: Change,
}

impl<K: Resource + Clone + Serialize + DeserializeOwned> Edit<K> {
    pub(super) fn untouched(kind: Kind, resource: K) -> Self {
        let ObjectMeta { namespace, name, deletion_timestamp, .. } = resource.meta().clone();
        let change = Change {
            kind: kind.name(),
            namespace,
            name: name.unwrap_or_default(),
            action: if deletion_timestamp.is_some() { Verb::Delete } else { Verb::None },
            fields: Vec::new(),
            nodes: None,
            waits: Vec::new(),
            blocked_by: None,
            findings: Vec::new(),
        };
        Self { resource, is_concerned: false, change }
    }

    pub(super) fn created(kind: Kind, manifest: &Located<K>) -> Self {
        let mut resource = manifest.resource.clone();
        let ObjectMeta { name, namespace, annotations, .. } = resource.meta().clone();
        let uid = format!("new/{}/{}", namespace.as_deref().unwrap_or_default(), name.as_deref().unwrap_or_default());
        let (uid, generation) = (Some(uid), Some(1));
        *resource.meta_mut() = ObjectMeta { name, namespace, annotations, uid, generation, ..ObjectMeta::default() };
        let mut edit = Self::untouched(kind, resource);
        edit.concern();
        edit.change.action = Verb::Create;
        edit
    }

    pub(super) fn apply(&mut self, kind: Kind, manifest: &Located<K>) {
        self.concern();
        let (mut object, previous) = (json!(self.resource), last_applied(self.resource.meta()));
        let mut merge_at = |pointer: &str| {
            let written = manifest.written.pointer(pointer).filter(|it| it.is_object()).cloned();
            let live = object.pointer_mut(pointer).map(Value::take).unwrap_or_default();
            merged(live, &written.unwrap_or_else(|| json!({})), previous.pointer(pointer).unwrap_or(&Value::Null))
        };
        let (annotations, spec) = (merge_at("/metadata/annotations"), merge_at("/spec"));
        let with = |spec: &Value| {
            let metadata = json!({"name": self.change.name});
            json!({"apiVersion": API_VERSION, "kind": kind.name(), "metadata": metadata, "spec": spec})
        };
        let before = json!(self.resource);
        match kind.admit_update(with(&spec), &with(&before["spec"])) {
            Ok(mut admitted) => {
                (object["spec"], object["metadata"]["annotations"]) = (admitted["spec"].take(), annotations);
            }
            Err(violations) => {
                let causes: Vec<_> = violations.iter().map(|it| format!("{}: {}", it.path, it.message)).collect();
                return self.refuse(causes.join("; ").trim_start_matches(": "));
            }
        }
        match serde_json::from_value(object) {
            Ok(resource) => self.resource = resource,
            Err(error) => return self.refuse(&error.to_string()),
        }

        // The spec that was admitted is one that can be read.
        if let Some(annotations) = &mut self.resource.meta_mut().annotations {
            annotations.retain(|key, cause| key != drover_crds::keys::UNREADABLE || !cause.starts_with("spec"));
        }

        // Through the types, so that writing out `suspend: false` is no change.
        let after = json!(self.resource);
        self.change.fields = differences(&before["spec"], &after["spec"], &Path::of(&["spec"]));
        if !self.change.fields.is_empty() {
            *self.resource.meta_mut().generation.get_or_insert(0) += 1;
            if self.change.action == Verb::None {
                self.change.action = Verb::Update;
            }
        }
    }

    pub(super) fn delete(&mut self, now: Timestamp) {
        self.resource.meta_mut().deletion_timestamp.get_or_insert(Time(now));
        self.concern();
        self.change.action = Verb::Delete;
    }

    /// The operator's first step is to add its finalizer, which a resource needs before it may claim anything.
    pub(super) fn concern(&mut self) {
        self.is_concerned = true;
        let metadata = self.resource.meta_mut();
        if metadata.deletion_timestamp.is_none() {
            metadata.finalizers = Some(vec![keys::FINALIZER.into()]);
        }
    }

    fn refuse(&mut self, message: &str) {
        self.change.action = Verb::Refuse;
        self.change.blocked_by = Some(Remark { reason: Reason::InvalidSpec.as_str(), message: message.into() });
    }
}

/// As kubectl merges: a field that the manifest lacks goes only if an earlier manifest set it. So what `kubectl scale`
/// or `kubectl patch` has set stays.
fn merged(live: Value, written: &Value, previous: &Value) -> Value {
    let Value::Object(written) = written else { return written.clone() };
    let mut fields = if let Value::Object(fields) = live { fields } else { Map::new() };
    fields.retain(|key, _| written.contains_key(key) || previous.get(key).is_none());
    for (key, value) in written {
        let old = fields.remove(key).unwrap_or_default();
        if !value.is_null() {
            fields.insert(key.clone(), merged(old, value, &previous[key]));
        }
    }
    fields.into()
}

/// The fields that earlier manifests set, by client-side apply, server-side apply or Helm. Only the keys matter.
fn last_applied(metadata: &ObjectMeta) -> Value {
    let annotation = metadata.annotations.as_ref().and_then(|all| all.get(LAST_APPLIED));
    let mut fields = annotation.and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    let is_applier = |entry: &&ManagedFieldsEntry| {
        entry.operation.as_deref() == Some("Apply") || entry.manager.as_deref() == Some("helm")
    };
    for owned in metadata.managed_fields.iter().flatten().filter(is_applier).flat_map(|entry| &entry.fields_v1) {
        add_owned(&mut fields, &owned.0);
    }
    fields
}

fn add_owned(fields: &mut Value, owned: &Value) {
    for (key, within) in owned.as_object().into_iter().flatten() {
        if let Some(key) = key.strip_prefix("f:").filter(|_| fields.is_object() || fields.is_null()) {
            add_owned(&mut fields[key], within);
        }
    }
}

fn differences(before: &Value, after: &Value, path: &Path) -> Vec<FieldChange> {
    let is_concealed = names_secret_field(&path.to_string());
    if before == after {
        Vec::new()
    } else if !is_concealed && (before.is_object() || after.is_object()) {
        let keys: BTreeSet<_> = [before, after].into_iter().filter_map(Value::as_object).flat_map(Map::keys).collect();
        keys.into_iter().flat_map(|key| differences(&before[key], &after[key], &path.key(key))).collect()
    } else {
        let shown = |value: &Value| if is_concealed && !value.is_null() { "(not shown)".into() } else { value.clone() };
        vec![FieldChange { field: path.to_string(), before: shown(before), after: shown(after) }]
    }
}
