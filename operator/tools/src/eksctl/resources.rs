//! Resources as manifests for people to read, keep and apply.

use drover_core::json_in_yaml;
use drover_crds::{IdentityMapping, NodeGroup, WorkloadCluster};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Resources {
    pub clusters: Vec<WorkloadCluster>,
    pub groups: Vec<NodeGroup>,
    pub mappings: Vec<IdentityMapping>,
}

impl Resources {
    /// A document for each, with its fields in the API's order.
    pub fn to_yaml(&self) -> String {
        let clusters = self.clusters.iter().map(document);
        clusters.chain(self.groups.iter().map(document)).chain(self.mappings.iter().map(document)).collect()
    }

    pub fn to_json(&self) -> Vec<Value> {
        let clusters = self.clusters.iter().map(|it| json!(it));
        clusters.chain(self.groups.iter().map(|it| json!(it))).chain(self.mappings.iter().map(|it| json!(it))).collect()
    }
}

fn document(resource: &impl Serialize) -> String {
    let json = serde_json::to_string_pretty(resource).expect("a resource is JSON");
    // JSON can escape them anywhere.
    if json.contains(json_in_yaml::is_invisible) {
        return format!("---\n{}\n", json_in_yaml::readable(&json));
    }
    // A long line stays whole, so that it can be searched for.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    let yaml = serde_saphyr::to_string_with_options(resource, options).expect("JSON can always be written as YAML");
    format!("---\n{yaml}")
}
