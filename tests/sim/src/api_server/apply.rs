//! Server-side apply with force, for a ConfigMap and one applier. It tracks who owns each key of the data.

use serde_json::{Map, Value, json};

use super::request::Request;

/// Places in `managedFields`: the applier's keys, and those of them that another writer had set to the same value.
const OWNED: usize = 0;
const SHARED: usize = 1;

/// A key that only the applier owned, and that it now leaves out, is deleted.
pub fn applied(stored: &Value, request: &Request) -> Value {
    let is_only_ours = |key: &str| has_key(stored, OWNED, key) && !has_key(stored, SHARED, key);
    let mut new = stored.clone();
    if let Some(data) = new.get_mut("data").and_then(Value::as_object_mut) {
        data.retain(|key, _| !is_only_ours(key));
    }
    json_patch::merge(&mut new, &request.body);
    let keys = || request.body["data"].as_object().into_iter().flat_map(Map::keys);
    let shared = keys().filter(|key| stored["data"][key] == new["data"][key] && !is_only_ours(key));
    let managers = [entry(&request.field_manager, "Apply", keys()), entry("others", "Update", shared)];
    new["metadata"]["managedFields"] = json!(managers);
    new
}

/// Any other write takes over the keys that it changes.
pub fn disown_changed_keys(stored: &Value, new: &mut Value) {
    let Some(mut managers) = stored["metadata"]["managedFields"].as_array().cloned() else { return };
    for keys in managers.iter_mut().filter_map(|manager| manager["fieldsV1"]["f:data"].as_object_mut()) {
        keys.retain(|field, _| stored["data"][&field[2..]] == new["data"][&field[2..]]);
    }
    new["metadata"]["managedFields"] = managers.into();
}

fn entry<'a>(manager: &str, operation: &str, keys: impl Iterator<Item = &'a String>) -> Value {
    let keys: Map<_, _> = keys.map(|key| (format!("f:{key}"), json!({}))).collect();
    json!({"manager": manager, "operation": operation, "fieldsV1": {"f:data": keys}})
}

fn has_key(object: &Value, manager: usize, key: &str) -> bool {
    object["metadata"]["managedFields"][manager]["fieldsV1"]["f:data"][format!("f:{key}")].is_object()
}
