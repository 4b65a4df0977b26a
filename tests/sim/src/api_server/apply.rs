//! Server-side apply with force, for a ConfigMap and one applier. It tracks who owns each key of the data.

use serde_json::{Map, Value, json};

use super::request::Request;

/// A key that the applier owned and now leaves out is deleted.
pub fn applied(stored: &Value, request: &Request) -> Value {
    let mut new = stored.clone();
    if let Some(data) = new.get_mut("data").and_then(Value::as_object_mut) {
        data.retain(|key, _| !owned_keys(stored).is_some_and(|owned| owned.contains_key(&format!("f:{key}"))));
    }
    json_patch::merge(&mut new, &request.body);
    let keys = request.body["data"].as_object().into_iter().flat_map(Map::keys);
    let owned: Map<_, _> = keys.map(|key| (format!("f:{key}"), json!({}))).collect();
    new["metadata"]["managedFields"] =
        json!([{"manager": request.field_manager, "operation": "Apply", "fieldsV1": {"f:data": owned}}]);
    new
}

/// Any other write takes over the keys that it changes.
pub fn disown_changed_keys(stored: &Value, new: &mut Value) {
    let Some(mut owned) = owned_keys(stored).cloned() else { return };
    owned.retain(|field, _| stored["data"][&field[2..]] == new["data"][&field[2..]]);
    new["metadata"]["managedFields"] = stored["metadata"]["managedFields"].clone();
    new["metadata"]["managedFields"][0]["fieldsV1"]["f:data"] = owned.into();
}

fn owned_keys(object: &Value) -> Option<&Map<String, Value>> {
    object["metadata"]["managedFields"][0]["fieldsV1"]["f:data"].as_object()
}
