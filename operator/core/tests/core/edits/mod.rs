//! What an edit does to a group that exists, and what it leaves alone.

mod bounds;
mod commands;
mod exposure;
mod policies;
mod quoting;
mod spelling;
mod tags;
mod taints;

use std::sync::Arc;

use drover_core::stack::template::Deployed;
use serde_json::{Value, json};

use crate::stack::region::Region;
use crate::support::world::World;

const TYPES: [&str; 2] = ["SelfManaged", "Managed"];

impl World {
    /// A new group, in a region that has whatever its spec names.
    fn in_region(fields: Value) -> Self {
        let mut world = Self::new(fields.clone());
        world.lookups = Region::new(fields).lookups;
        world
    }

    fn run_until_ready(mut self) -> Self {
        self.run();
        assert!(self.decide().report.is_ready(), "{:?}", self.decide().report);
        self
    }

    fn into_version_1_if(mut self, is_upgraded: bool) -> Self {
        if is_upgraded {
            self.store_records_as_version_1();
            assert_eq!(self.run(), [""; 0], "an upgrade updates no stack");
        }
        self
    }

    /// Makes each revision's record what the first release would have written.
    fn store_records_as_version_1(&mut self) {
        for revision in &mut self.facts.revisions {
            let mut record = json!(revision.deployed.record);
            record["settings"].as_object_mut().unwrap().retain(|name, _| !["bounds", "tags"].contains(&name.as_str()));
            record.as_object_mut().unwrap().remove("commands");
            if let Some(adopted) = record.get_mut("adopted") {
                adopted.as_object_mut().unwrap().remove("ssh");
            }
            let mut template = revision.deployed.json();
            let mut resources = template["Resources"].as_object_mut().unwrap().values_mut();
            let group = resources.find(|resource| resource["Metadata"].is_object()).unwrap();
            group["Metadata"]["Drover"] = json!({"Version": "1", "Record": record.to_string()});
            revision.deployed = Arc::new(Deployed::read(&template.to_string()).unwrap());
        }
    }
}
