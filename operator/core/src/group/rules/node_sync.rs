//! Labels, taints and annotations on live Nodes. Drover touches only the keys that it set.

use std::collections::BTreeSet;

use drover_crds::{Taint, TaintEffect, keys};
use k8s_openapi::api::core::v1 as k8s;
use serde::{Deserialize, Serialize};

use super::boot_taints;
use super::planner::Planner;
use crate::group::{Node, NodePatch};
use crate::report::stored;
use crate::stack::Record;

/// What Drover has put on a node, kept in an annotation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
            let is_new = self.target.is_some_and(|target| target.instance(&node.instance_id).is_some());
            if let Some(marks) = &self.marks {
                marks.put_on(self.facts, node, is_new, self.record_of(node).is_none(), &mut patch);
            }
            let is_successor = (is_new && self.status.rollout.is_some()) || self.is_newcomer(node);
            self.annotate(node, is_successor && !is_deleted, &mut patch);
            NodePatch { name: node.name.clone(), ..patch }
        });
        let changes = |it: &NodePatch| it.changes_scheduling() || it.cordon.is_some() || !it.annotations.is_empty();
        patches.filter(changes).collect()
    }

    pub fn is_synced(&self, node: &Node) -> bool {
        self.record_of(node).is_none_or(|record| !self.sync(node, record).changes_scheduling())
            && self.taints_to_drain_for(node).is_empty()
    }

    /// The spec's `NoExecute` taints that the node is yet to get.
    pub fn taints_to_drain_for(&self, node: &Node) -> Vec<k8s::Taint> {
        let mut evicting = self.spec.taints.iter().filter(|taint| taint.effect == TaintEffect::NoExecute).peekable();
        let Some(record) = evicting.peek().and_then(|_| self.record_of(node)) else { return Vec::new() };
        let given = self.given_taints(node, record);
        let is_missing = |taint: &&Taint| !given.contains(taint) && !node.taints.iter().any(|it| is_exactly(it, taint));
        evicting.filter(is_missing).map(Taint::on_node).collect()
    }

    /// A taint is given once and not given back: agents such as Cilium's remove theirs when the node is fit for use.
    fn given_taints(&self, node: &Node, record: &Record) -> BTreeSet<Taint> {
        let given = noted_on(node).map_or_else(|| record.constant_taints.clone(), |noted| noted.taints);
        &given - &boot_taints::missed_at_boot(self.spec, record, node)
    }

    /// By instance, never by label: a kubelet may give itself a group's labels, and must not gain its protected ones.
    fn record_of(&self, node: &Node) -> Option<&Record> {
        let mut revisions = self.facts.revisions.iter();
        let revision = revisions
            .find(|revision| revision.instance(&node.instance_id).is_some_and(|instance| !instance.is_leaving))?;
        Some(&revision.deployed.record)
    }

    fn sync(&self, node: &Node, record: &Record) -> NodePatch {
        let mut labels = self.facts.id.labels();
        labels.extend(self.spec.labels.clone());
        let mut wanted = Owned {
            labels: self.spec.labels.keys().cloned().collect(),
            taints: self.spec.taints.iter().cloned().collect(),
        };
        let (noted, given) = (noted_on(node), self.given_taints(node, record));
        let owned = noted.clone().unwrap_or_else(|| Owned {
            labels: record.settings.labels.keys().chain(&record.former_labels).cloned().collect(),
            taints: &record.settings.taints | &record.former_taints,
        });
        let is_drained = self.drained_for_taints.contains(node.name.as_str());
        let waiting = if is_drained { Vec::new() } else { self.taints_to_drain_for(node) };
        // Until its pods have left, the node keeps whatever it has under that key. A tenant's is never without one.
        for waiting in &waiting {
            let is_on_node = |taint: &&Taint| node.taints.iter().any(|live| is_exactly(live, taint));
            wanted.taints.retain(|taint| !is_exactly(waiting, taint));
            let is_kept = |taint: &&Taint| taint.key == waiting.key || self.facts.tenant().is_some();
            wanted.taints.extend(owned.taints.iter().filter(is_kept).filter(is_on_node).cloned());
        }

        let mut patch = NodePatch::default();
        if noted.as_ref() != Some(&wanted) {
            patch.annotations.insert(keys::OWNED_KEYS, serde_json::to_string(&wanted).ok());
        }
        if !boot_taints::missed_at_boot(self.spec, record, node).is_empty() {
            patch.annotations.insert(keys::TAINTS_GIVEN, Some("true".into()));
        }
        let stale = owned.labels.iter().filter(|key| !labels.contains_key(*key) && node.labels.contains_key(*key));
        patch.labels.extend(stale.map(|key| (key.clone(), None)));
        let missing = labels.into_iter().filter(|(key, value)| node.labels.get(key) != Some(value));
        patch.labels.extend(missing.map(|(key, value)| (key, Some(value))));

        let mut taints = node.taints.clone();
        taints.retain(|live| !owned.taints.difference(&wanted.taints).any(|taint| is_exactly(live, taint)));
        for taint in wanted.taints.difference(&given) {
            if !taints.iter().any(|live| is_exactly(live, taint)) {
                taints.retain(|live| !takes_place_of(live, taint));
                taints.push(taint.on_node());
            }
        }
        patch.taints = Some(taints).filter(|taints| *taints != node.taints);
        patch
    }

    fn annotate(&self, node: &Node, is_successor: bool, patch: &mut NodePatch) {
        let has = |key| node.annotations.contains_key(key);
        // An empty node is just what cluster-autoscaler removes: a new one before a drain, and one kept after its own.
        let is_shielded = is_successor
            || patch.annotations.get(keys::DRAINING_SINCE).map_or(has(keys::DRAINING_SINCE), Option::is_some);
        if (is_shielded && !has(keys::NO_SCALE_DOWN)) || (!is_shielded && has(keys::SHIELDED)) {
            let value = is_shielded.then(|| "true".to_owned());
            patch.annotations.extend([keys::NO_SCALE_DOWN, keys::SHIELDED].map(|key| (key, value.clone())));
        }
        let is_usable = || self.successors.usable.iter().any(|usable| usable.name == node.name);
        if is_successor && !has(keys::USABLE_SINCE) && is_usable() {
            patch.annotations.insert(keys::USABLE_SINCE, Some(stored(self.facts.now).0.to_string()));
        } else if has(keys::USABLE_SINCE) && (!is_successor || self.successors.flaws.contains_key(node.name.as_str())) {
            patch.annotations.insert(keys::USABLE_SINCE, None);
        }
    }
}

fn noted_on(node: &Node) -> Option<Owned> {
    serde_json::from_str(node.annotations.get(keys::OWNED_KEYS)?).ok()
}

fn takes_place_of(live: &k8s::Taint, taint: &Taint) -> bool {
    live.key == taint.key && live.effect == taint.effect.as_str()
}

fn is_exactly(live: &k8s::Taint, taint: &Taint) -> bool {
    takes_place_of(live, taint) && live.value.as_deref().unwrap_or_default() == taint.value
}
