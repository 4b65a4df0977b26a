//! The user's AWS tags, which change in place.

use std::collections::BTreeMap;

use drover_crds::{NodeGroupSpec, keys};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{GroupId, Shape};

const MAX_VALUE_LENGTH: usize = 256;

/// The fields of a spec that become tags.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tags {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub written: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instance_name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instance_prefix: Option<String>,
}

impl Tags {
    pub fn of(spec: &NodeGroupSpec) -> Self {
        let options = &spec.instance;
        Self {
            written: options.tags.clone(),
            instance_name: options.instance_name.clone(),
            instance_prefix: options.instance_prefix.clone(),
        }
    }

    /// The written tags, and a name.
    pub fn of_instances(&self, id: &GroupId) -> BTreeMap<String, String> {
        let name = self.instance_name.clone().unwrap_or_else(|| format!("{}-{}", id.cluster, id.name));
        let name = self.instance_prefix.iter().cloned().chain([name]).collect::<Vec<_>>().join("-");
        let name = name.chars().take(MAX_VALUE_LENGTH).collect();
        [("Name".into(), name)].into_iter().chain(self.written.clone()).collect()
    }

    /// Whether the revision of this shape was made with them.
    pub(super) fn are_in(&self, shape: &Shape) -> bool {
        shape.has("tags", if self.written.is_empty() { Value::Null } else { json!(self.written) })
            && shape.has("instanceName", json!(self.instance_name))
            && shape.has("instancePrefix", json!(self.instance_prefix))
    }
}

/// Whether eksctl, Kubernetes, AWS or Drover gives a tag with this key to what it makes.
pub fn is_system_tag(key: &str) -> bool {
    let eksctls = ["alpha.eksctl.io/", "eksctl.io/", "eksctl.cluster.k8s.io/"];
    let mut prefixes = eksctls.into_iter().chain(["kubernetes.io/cluster/", "aws:", "eks:", keys::PREFIX]);
    prefixes.any(|prefix| key.starts_with(prefix))
}
