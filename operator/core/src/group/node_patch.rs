//! A change to one Node.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1 as k8s;

use crate::workload::Node;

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
    /// What the API server makes of it.
    pub fn apply_to(&self, node: &mut Node) {
        fn set(map: &mut BTreeMap<String, String>, key: &str, value: Option<&String>) {
            map.remove(key);
            map.extend(value.map(|value| (key.into(), value.clone())));
        }
        self.labels.iter().for_each(|(key, value)| set(&mut node.labels, key, value.as_ref()));
        self.annotations.iter().for_each(|(key, value)| set(&mut node.annotations, key, value.as_ref()));
        if let Some(taints) = &self.taints {
            node.taints.clone_from(taints);
        }
        node.is_cordoned = self.cordon.unwrap_or(node.is_cordoned);
    }

    pub(super) fn changes_scheduling(&self) -> bool {
        !self.labels.is_empty() || self.taints.is_some()
    }
}
