//! The rules of `metadata`, which no CRD spells out.

use serde_json::{Value, json};

use super::structure::MAX_VIOLATIONS;
use super::{Kind, Path, Violation};

const MAX_ANNOTATION_BYTES: usize = 256 << 10;

const NAME: &str =
    "must be up to 253 lower-case letters, digits, '-' and '.' that begin and end with a letter or digit";
const NAMESPACE: &str = "must be up to 63 lower-case letters, digits and '-' that begin and end with a letter or digit";
const KEY: &str = "the key must be up to 63 letters, digits, '-', '_' and '.', after an optional DNS prefix and '/'";
const VALUE: &str =
    "must be empty, or up to 63 letters, digits, '-', '_' and '.' that begin and end with a letter or digit";

pub fn schema() -> Value {
    let (text, integer) = (json!({"type": "string"}), json!({"type": "integer"}));
    let texts = json!({"type": "object", "additionalProperties": text});
    let objects = json!({"type": "array", "items": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    json!({"type": "object", "required": ["name"], "properties": {
        "name": text, "namespace": text, "labels": texts, "annotations": texts,
        "finalizers": {"type": "array", "items": text}, "ownerReferences": objects, "generateName": text,
        // What `kubectl get -o yaml` adds.
        "creationTimestamp": text, "deletionGracePeriodSeconds": integer, "deletionTimestamp": text,
        "generation": integer, "managedFields": objects, "resourceVersion": text, "selfLink": text, "uid": text,
    }})
}

pub fn check(kind: Kind, metadata: &Value) -> Vec<Violation> {
    let path = |field: &str| Path::of(&["metadata", field]);
    let entries = |field: &str| metadata[field].as_object().into_iter().flatten();
    let mut violations = Vec::new();
    if metadata["name"].as_str().is_some_and(|name| !is_name(name)) {
        violations.push(Violation::invalid(path("name"), NAME));
    }
    if kind.is_namespaced() && metadata["namespace"].as_str().is_some_and(|it| !it.is_empty() && !is_namespace(it)) {
        violations.push(Violation::invalid(path("namespace"), NAMESPACE));
    }

    let labels = entries("labels").filter_map(|(key, value)| {
        let is_value = value.as_str().is_none_or(|value| value.is_empty() || is_label_word(value));
        let fault = (!is_key(key)).then_some(KEY).or((!is_value).then_some(VALUE))?;
        Some(Violation::invalid(path("labels").key(key), fault))
    });
    let annotations = entries("annotations").filter(|(key, _)| !is_key(&key.to_lowercase()));
    let annotations = annotations.map(|(key, _)| Violation::invalid(path("annotations").key(key), KEY));
    violations.extend(labels.chain(annotations).take(MAX_VIOLATIONS));

    let sizes = entries("annotations").map(|(key, value)| key.len() + value.as_str().map_or(0, str::len));
    if sizes.sum::<usize>() > MAX_ANNOTATION_BYTES {
        violations.push(Violation::invalid(path("annotations"), "may hold 256 KiB in all; remove some"));
    }
    violations
}

pub fn is_name(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_word)
}

pub fn is_namespace(text: &str) -> bool {
    text.len() <= 63 && is_dns_word(text)
}

fn is_key(text: &str) -> bool {
    text.split_once('/').map_or(is_label_word(text), |(prefix, word)| is_name(prefix) && is_label_word(word))
}

fn is_dns_word(text: &str) -> bool {
    is_word(text, "-") && !text.contains(|it: char| it.is_ascii_uppercase())
}

fn is_label_word(text: &str) -> bool {
    text.len() <= 63 && is_word(text, "-_.")
}

fn is_word(text: &str, inner: &str) -> bool {
    let is_plain = |it: char| it.is_ascii_alphanumeric();
    text.starts_with(is_plain) && text.ends_with(is_plain) && text.chars().all(|it| is_plain(it) || inner.contains(it))
}
