//! What an edit does to a group that exists, and what it leaves alone.

mod bounds;
mod policies;
mod quoting;
mod taints;

use std::sync::Arc;

use drover_core::stack::template::Deployed;
use serde_json::json;

use crate::group::world::World;

const TYPES: [&str; 2] = ["SelfManaged", "Managed"];

impl World {
    /// Makes each revision's record what the first release would have written.
    fn store_records_as_version_1(&mut self) {
        for revision in &mut self.facts.revisions {
            let mut record = json!(revision.deployed.record);
            record["settings"].as_object_mut().unwrap().remove("bounds");
            let mut template = revision.deployed.json();
            let mut resources = template["Resources"].as_object_mut().unwrap().values_mut();
            let group = resources.find(|resource| resource["Metadata"].is_object()).unwrap();
            group["Metadata"]["Drover"] = json!({"Version": "1", "Record": record.to_string()});
            revision.deployed = Arc::new(Deployed::read(&template.to_string()).unwrap());
        }
    }
}
