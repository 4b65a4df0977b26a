//! Whose something is, by Drover's tags.

use super::Tags;

/// A NodeGroup, as a stack's tags name it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner {
    pub cluster: String,
    pub namespace: String,
    pub name: String,
}

impl Owner {
    pub fn of(tags: &Tags) -> Option<Self> {
        let tag = |name| tags.get(&format!("eks.drover.dev/{name}")).cloned();
        Some(Self { cluster: tag("cluster")?, namespace: tag("namespace")?, name: tag("nodegroup")? })
    }
}
