//! Resources as manifests for people to read, keep and apply.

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
    let options = serde_saphyr::ser_options! {
        // A long line stays whole, so that it can be searched for.
        folded_wrap_chars: usize::MAX,
        // `drover validate` takes a no-break space outside quotes for a slip.
        quote_all: json!(resource).to_string().contains('\u{a0}'),
    };
    let yaml = serde_saphyr::to_string_with_options(resource, options).expect("JSON can always be written as YAML");
    format!("---\n{yaml}")
}
