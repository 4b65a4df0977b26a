//! A change to one Node.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as k8s;

/// `None` as a label's or annotation's value removes it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodePatch {
    pub name: String,
    pub labels: BTreeMap<String, Option<String>>,
    pub annotations: BTreeMap<&'static str, Option<String>>,
    /// The whole list, which is one value to the API server, so it is valid only for the Node as it was seen.
    pub taints: Option<Vec<k8s::Taint>>,
    pub cordon: Option<bool>,
    /// To publish in the workload cluster once the patch is made.
    pub event: Option<NodeEvent>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeEvent {
    pub reason: &'static str,
    pub message: String,
}

impl NodePatch {
    pub(super) fn changes_scheduling(&self) -> bool {
        !self.labels.is_empty() || self.taints.is_some()
    }
}
