//! The CustomResourceDefinitions, as `drover crds` prints them.

use kube::CustomResourceExt;
use kube::core::Rule;
use serde_json::{Value, json};

use crate::{IdentityMapping, NodeGroup, WorkloadCluster, rules};

/// Each definition, in the order in which users meet them.
pub fn definitions() -> [Value; 3] {
    [
        definition::<WorkloadCluster>(&rules::workload_cluster_name()),
        definition::<NodeGroup>(&rules::node_group_name()),
        definition::<IdentityMapping>(&[]),
    ]
}

/// One definition as a YAML document.
pub fn to_yaml(definition: &Value) -> String {
    let yaml = serde_saphyr::to_string(definition).expect("JSON can always be written as YAML");
    format!("---\n{yaml}")
}

fn definition<K: CustomResourceExt>(root_rules: &[Rule]) -> Value {
    let mut definition = json!(K::crd());
    let version = &mut definition["spec"]["versions"][0];

    if let Some(columns) = version["additionalPrinterColumns"].as_array_mut() {
        let ready = r#".status.conditions[?(@.type=="Ready")]"#;
        columns.extend([
            json!({"name": "Ready", "type": "string", "jsonPath": format!("{ready}.status")}),
            json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}),
            json!({"name": "Status", "type": "string", "jsonPath": format!("{ready}.message")}),
        ]);
    }

    let schema = &mut version["schema"]["openAPIV3Schema"];
    // kstatus takes a resource without a status for healthy.
    schema["properties"]["status"]["default"] = json!({"observedGeneration": -1});
    bound_counts(&mut schema["properties"]["status"]);
    if !root_rules.is_empty() {
        schema["x-kubernetes-validations"] = json!(root_rules);
    }
    definition.sort_all_objects();
    definition
}

/// Every 32-bit number of a status is a count, which does not decode if it is negative.
fn bound_counts(schema: &mut Value) {
    let Value::Object(keywords) = schema else { return };
    keywords.values_mut().for_each(bound_counts);
    if keywords.get("format").is_some_and(|format| format == "int32") {
        keywords.extend([("minimum".into(), 0.into()), ("maximum".into(), i32::MAX.into())]);
    }
}
