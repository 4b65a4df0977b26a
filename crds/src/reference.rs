//! The manual's pages that are made from the types.

use std::fmt::Write;

use serde_json::Value;

use crate::{Reason, manifest};

const NOTICE: &str = "<!-- Made from crds/src by `make generate`. -->";

/// Every field of every kind.
pub fn api() -> String {
    let mut page = format!(
        "{NOTICE}\n\n# API reference\n\nThe API is `eks.drover.dev/v1alpha1`. `kubectl get drover -A` lists all three \
         kinds, and `kubectl explain` shows the text below.\n"
    );
    for definition in manifest::definitions() {
        let (spec, names) = (&definition["spec"], &definition["spec"]["names"]);
        let schema = &spec["versions"][0]["schema"]["openAPIV3Schema"];
        let scope = if spec["scope"] == "Cluster" { "Cluster-scoped" } else { "Namespaced" };
        _ = writeln!(
            page,
            "\n## {}\n\n{} {scope}; short name `{}`.",
            text(&names["kind"]),
            text(&schema["description"]),
            text(&names["shortNames"][0])
        );
        for part in ["spec", "status"] {
            page.push_str("\n| Field | Type | Meaning |\n|---|---|---|\n");
            write_fields(&mut page, part, &schema["properties"][part]);
        }
    }
    page
}

/// Every reason, with its remedy.
pub fn reasons() -> String {
    let mut page = format!(
        "{NOTICE}\n\n# Reasons\n\nThe reason of a condition or an event. Its message adds the particulars.\n\n\
         | Reason | Meaning and remedy |\n|---|---|\n"
    );
    for reason in Reason::ALL {
        _ = writeln!(page, "| `{reason}` | {} |", reason.explanation());
    }
    page
}

fn write_fields(page: &mut String, path: &str, object: &Value) {
    for (name, field) in object["properties"].as_object().into_iter().flatten() {
        let is_required = path.starts_with("spec")
            && object["required"].as_array().is_some_and(|all| all.contains(&name.as_str().into()));
        let required = if is_required { ", required" } else { "" };
        _ = writeln!(page, "| `{path}.{name}` | {}{required} | {} |", type_of(field), text(&field["description"]));
        // A condition's fields are Kubernetes' own.
        if name != "conditions" {
            write_fields(page, &format!("{path}.{name}"), field);
            write_fields(page, &format!("{path}.{name}[]"), &field["items"]);
        }
    }
}

fn type_of(field: &Value) -> String {
    if let Some(values) = field["enum"].as_array() {
        return values
            .iter()
            .filter_map(Value::as_str)
            .map(|value| format!("`{value}`"))
            .collect::<Vec<_>>()
            .join(" or ");
    }
    if field["x-kubernetes-int-or-string"] == true {
        return "number or string".into();
    }
    let at_most = |limit: &Value| limit.as_u64().map(|limit| format!(" (at most {limit})")).unwrap_or_default();
    match (text(&field["type"]).as_str(), field["minimum"].as_f64().zip(field["maximum"].as_f64())) {
        ("array", _) if field["items"]["enum"].is_array() => {
            format!("list of {}{}", type_of(&field["items"]), at_most(&field["maxItems"]))
        }
        ("array", _) => format!("list of {}s{}", type_of(&field["items"]), at_most(&field["maxItems"])),
        ("object", _) if field["additionalProperties"].is_object() => {
            format!("map{}", at_most(&field["maxProperties"]))
        }
        (_, Some((lowest, highest))) => format!("{lowest} to {highest}"),
        (other, None) => other.into(),
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().replace('\n', " ")
}
