//! What a departure puts on Nodes, and takes off again when it is called off.

use std::collections::{BTreeMap, BTreeSet};

use drover_crds::keys;
use k8s_openapi::api::core::v1 as k8s;

use crate::group::{Facts, NodeEvent, NodePatch};
use crate::report::stored;
use crate::workload::Node;

/// The default is a group whose nodes are all in service.
#[derive(Default)]
pub struct Marks<'a> {
    /// What the group is doing, for events.
    pub cause: &'static str,
    /// Why each node in particular has to go, by its instance's id.
    pub reasons: BTreeMap<&'a str, String>,
    pub draining: BTreeSet<&'a str>,
    /// Whether those also leave their load balancers.
    pub deregisters: bool,
    /// The nodes that pods had better not move to, so that they move once.
    pub retiring: BTreeSet<&'a str>,
    /// Whether the nodes of the revision that the spec asks for are to take no pods.
    pub rejects_target: bool,
}

impl Marks<'_> {
    /// Whether the node has all that a drain begins with.
    pub fn has_sealed(&self, node: &Node) -> bool {
        node.is_cordoned
            && node.draining_since().is_some()
            && (!self.deregisters || node.labels.contains_key(keys::NO_LOAD_BALANCERS))
    }

    /// `is_leaving` if its instance is being terminated, which nothing calls off.
    pub fn put_on(&self, facts: &Facts, node: &Node, is_of_target: bool, is_leaving: bool, patch: &mut NodePatch) {
        let is_draining = self.draining.contains(node.name.as_str());
        if is_draining && !self.has_sealed(node) {
            self.seal(facts, node, patch);
        }
        if is_leaving {
            return;
        }
        if !is_draining && node.draining_since().is_some() {
            unseal(node, patch);
        } else if !is_draining && is_of_target {
            self.reject(facts, node, patch);
        }
        self.retire(node, patch);
    }

    /// Its time starts again if someone has undone any of this, since pods and traffic may have come meanwhile.
    fn seal(&self, facts: &Facts, node: &Node, patch: &mut NodePatch) {
        patch.cordon = Some(true);
        patch.annotations.insert(keys::DRAINING_SINCE, Some(stored(facts.now).0.to_string()));
        if node.draining_since().is_none() {
            patch.annotations.insert(keys::WAS_CORDONED, node.is_cordoned.then(|| "true".into()));
        }
        if self.deregisters && !node.labels.contains_key(keys::NO_LOAD_BALANCERS) {
            patch.labels.insert(keys::NO_LOAD_BALANCERS.into(), Some("true".into()));
            patch.annotations.insert(keys::DEREGISTERED, Some("true".into()));
        }
        let reason =
            self.reasons.get(node.instance_id.as_str()).map(|reason| format!(": {reason}")).unwrap_or_default();
        let message = format!("Drover drains this node, because {} {}{reason}", facts.resource(), self.cause);
        patch.event = Some(NodeEvent { reason: "Draining", message });
    }

    fn reject(&self, facts: &Facts, node: &Node, patch: &mut NodePatch) {
        if self.rejects_target && !node.is_cordoned && !node.is_rejected() {
            patch.cordon = Some(true);
            patch.annotations.insert(keys::REJECTED, Some("true".into()));
            let message =
                format!("Drover has cordoned this node, because pods fail on the new nodes of {}", facts.resource());
            patch.event = Some(NodeEvent { reason: "Rejected", message });
        } else if !self.rejects_target && node.is_rejected() && facts.group.metadata.deletion_timestamp.is_none() {
            patch.cordon = Some(false);
            patch.annotations.insert(keys::REJECTED, None);
        }
    }

    fn retire(&self, node: &Node, patch: &mut NodePatch) {
        let is_wanted = self.retiring.contains(node.name.as_str());
        if node.taints.iter().any(|taint| taint.key == keys::RETIRING) == is_wanted {
            return;
        }
        let taints = patch.taints.get_or_insert_with(|| node.taints.clone());
        taints.retain(|taint| taint.key != keys::RETIRING);
        if is_wanted {
            taints.push(k8s::Taint {
                key: keys::RETIRING.into(),
                effect: "PreferNoSchedule".into(),
                ..Default::default()
            });
        }
    }
}

fn unseal(node: &Node, patch: &mut NodePatch) {
    patch.cordon = Some(node.annotations.contains_key(keys::WAS_CORDONED));
    patch.annotations.extend([keys::DRAINING_SINCE, keys::WAS_CORDONED, keys::DEREGISTERED].map(|key| (key, None)));
    patch.annotations.extend(node.ends_at().map(|_| (keys::ENDS_AT, None)));
    if node.annotations.contains_key(keys::DEREGISTERED) {
        patch.labels.entry(keys::NO_LOAD_BALANCERS.into()).or_insert(None);
    }
    patch.event = Some(NodeEvent { reason: "DrainEnded", message: "Drover no longer drains this node".into() });
}
