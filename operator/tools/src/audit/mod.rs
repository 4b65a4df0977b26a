//! What `drover audit` adds to the operator's own audit: aws-auth in a file, and the mappings in effect.

mod manifest;
mod mappings;

use drover_core::access::overview::Overview;
use drover_core::access::{Key, audit};

pub use self::manifest::Manifest;
pub use self::mappings::{Mapping, live_mappings, mappings};

/// What is wrong with aws-auth, as far as it matters in this cluster.
pub fn findings_in_aws_auth(overview: &Overview) -> Vec<audit::Finding> {
    let is_for_nodes = |key: &Key| overview.live_entry(key).is_some_and(|entry| entry.spec.identity.is_any_node());
    let has_node_entry = overview.observations.keys().any(is_for_nodes);
    let mut found = audit::findings(&overview.aws_auth);
    found.retain(|found| overview.reads_aws_auth && !(has_node_entry && found.code == audit::Code::NoNodeMapping));
    found
}
