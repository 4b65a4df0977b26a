//! Labels, taints and cordons on live Nodes. Drover touches only the keys that it set.

use std::collections::{BTreeMap, BTreeSet};

use drover_crds::{Taint, keys};
use k8s_openapi::api::core::v1 as k8s;
use serde::{Deserialize, Serialize};

use super::decision::Planner;
use super::{Node, Revision, boot_taints};
use crate::report::stored;
use crate::stack::Record;

/// A change to one Node. `None` as a label's or annotation's value removes it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodePatch {
    pub name: String,
    pub labels: BTreeMap<String, Option<String>>,
    pub annotations: BTreeMap<&'static str, Option<String>>,
    /// The whole list, which is one value to the API server, so it is valid only for the Node as it was seen.
    pub taints: Option<Vec<k8s::Taint>>,
    pub cordon: Option<bool>,
}

impl NodePatch {
    fn changes_scheduling(&self) -> bool {
        !self.labels.is_empty() || self.taints.is_some()
    }
}

/// What Drover has put on a node, kept in an annotation.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Owned {
    labels: BTreeSet<String>,
    taints: BTreeSet<Taint>,
}

impl Planner<'_> {
    pub fn node_patches(&self) -> Vec<NodePatch> {
        let is_deleted = self.facts.group.metadata.deletion_timestamp.is_some();
        let patches = self.facts.nodes.iter().map(|node| {
            let record = self.record_of(node).filter(|_| !is_deleted);
            let mut patch = record.map(|record| self.sync(node, record)).unwrap_or_default();
            self.cordon(node, &mut patch);
            self.shield(node, &mut patch);
            NodePatch { name: node.name.clone(), ..patch }
        });
        patches
            .filter(|patch| patch.changes_scheduling() || patch.cordon.is_some() || !patch.annotations.is_empty())
            .collect()
    }

    pub fn is_synced(&self, node: &Node) -> bool {
        self.record_of(node).is_none_or(|record| !self.sync(node, record).changes_scheduling())
    }

    /// By instance, never by label: a kubelet may give itself a group's labels, and must not gain its protected ones.
    fn record_of(&self, node: &Node) -> Option<&Record> {
        let mut revisions = self.facts.revisions.iter();
        let revision = revisions.find(|revision| {
            revision.instances().any(|instance| instance.id == node.instance_id && !instance.is_leaving)
        })?;
        Some(&revision.deployed.record)
    }

    fn sync(&self, node: &Node, record: &Record) -> NodePatch {
        let mut labels = self.facts.id.labels();
        labels.extend(self.spec.labels.clone());
        let wanted = Owned {
            labels: self.spec.labels.keys().cloned().collect(),
            taints: self.spec.taints.iter().cloned().collect(),
        };
        let noted: Option<Owned> =
            node.annotations.get(keys::OWNED_KEYS).and_then(|text| serde_json::from_str(text).ok());
        let at_boot = || Owned {
            labels: record.settings.labels.keys().chain(&record.former_labels).cloned().collect(),
            taints: &record.settings.taints | &record.former_taints,
        };

        let mut patch = NodePatch::default();
        if noted.as_ref() != Some(&wanted) {
            patch.annotations.insert(keys::OWNED_KEYS, serde_json::to_string(&wanted).ok());
        }
        // A taint is given once and not given back: agents such as Cilium's remove theirs when the node is fit for use.
        let given = noted.as_ref().map_or(&record.constant_taints, |noted| &noted.taints);
        let given = given - &boot_taints::make_up_for(self.spec, record, node, &mut patch);
        let owned = noted.unwrap_or_else(at_boot);

        let stale = owned.labels.iter().filter(|key| !labels.contains_key(*key) && node.labels.contains_key(*key));
        patch.labels.extend(stale.map(|key| (key.clone(), None)));
        let missing = labels.into_iter().filter(|(key, value)| node.labels.get(key) != Some(value));
        patch.labels.extend(missing.map(|(key, value)| (key, Some(value))));

        let mut taints = node.taints.clone();
        taints.retain(|live| !owned.taints.difference(&wanted.taints).any(|taint| is_exactly(live, taint)));
        for taint in wanted.taints.difference(&given) {
            if !taints.iter().any(|live| is_exactly(live, taint)) {
                taints.retain(|live| !takes_place_of(live, taint));
                let (key, effect) = (taint.key.clone(), taint.effect.as_str().into());
                taints.push(k8s::Taint {
                    key,
                    effect,
                    value: Some(taint.value.clone()).filter(|value| !value.is_empty()),
                    time_added: None,
                });
            }
        }
        patch.taints = Some(taints).filter(|taints| *taints != node.taints);
        patch
    }

    /// A surged node is empty until an old one is drained, which is just what cluster-autoscaler removes.
    fn shield(&self, node: &Node, patch: &mut NodePatch) {
        let is_new =
            self.target.into_iter().flat_map(Revision::instances).any(|instance| instance.id == node.instance_id);
        let is_wanted = is_new && self.status.rollout.is_some();
        let (is_set, is_ours) =
            (node.annotations.contains_key(keys::NO_SCALE_DOWN), node.annotations.contains_key(keys::SHIELDED));
        if (is_wanted && !is_set) || (!is_wanted && is_ours) {
            patch
                .annotations
                .extend([keys::NO_SCALE_DOWN, keys::SHIELDED].map(|key| (key, is_wanted.then(|| "true".into()))));
        }
    }

    fn cordon(&self, node: &Node, patch: &mut NodePatch) {
        let Some(draining) = &self.draining else { return };
        let is_leaving = self.record_of(node).is_none();
        match (draining.contains(node.name.as_str()), node.draining_since()) {
            (true, None) => {
                patch.cordon = Some(true);
                patch.annotations.insert(keys::DRAINING_SINCE, Some(stored(self.facts.now).0.to_string()));
                patch.annotations.insert(keys::WAS_CORDONED, node.is_cordoned.then(|| "true".into()));
            }
            (true, Some(_)) if !node.is_cordoned => patch.cordon = Some(true),
            (false, Some(_)) if !is_leaving => {
                patch.cordon = Some(node.annotations.contains_key(keys::WAS_CORDONED));
                patch.annotations.extend([(keys::DRAINING_SINCE, None), (keys::WAS_CORDONED, None)]);
            }
            _ => {}
        }
    }
}

fn takes_place_of(live: &k8s::Taint, taint: &Taint) -> bool {
    live.key == taint.key && live.effect == taint.effect.as_str()
}

fn is_exactly(live: &k8s::Taint, taint: &Taint) -> bool {
    takes_place_of(live, taint) && live.value.as_deref().unwrap_or_default() == taint.value
}
