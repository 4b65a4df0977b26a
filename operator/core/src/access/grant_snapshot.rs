//! What a node group reads for itself before it relies on a grant.

use std::collections::BTreeMap;

use drover_crds::NodeType;

use super::entries::{AccessEntry, EntryObservation, EntryRecord, EntrySpec};
use super::{Arn, AwsAuth, Claimant, Data, Identity, Key, Ledger};

/// An uncached read of the ledger and, after it, of the grants.
#[derive(Clone, Debug, Default)]
pub struct GrantSnapshot {
    pub ledger: Ledger,
    pub aws_auth: Data,
    /// For each role that was asked about, if the cluster has access entries.
    pub observations: BTreeMap<Key, EntryObservation>,
    pub ignores_aws_auth: bool,
}

impl GrantSnapshot {
    /// Whether the ledger names the claimant, and the role's instances would sign in as such nodes.
    pub fn authorises(&self, role: &Arn, nodes: NodeType, claimant: &Claimant) -> bool {
        let key = role.key();
        let grant = self.ledger.grants.get(&key).filter(|grant| grant.claimants.contains(claimant));
        // An entry shows before it works, and only the ledger knows that it has had time to.
        let record = grant.and_then(|grant| grant.entry.as_ref()).filter(|record| record.is_effective());
        let is_by_entry = record.zip(self.entry(&key)).is_some_and(|(record, entry)| record.describes(entry));
        // While an entry is being replaced, the old one may still override aws-auth.
        let is_changing = grant.and_then(|grant| grant.entry.as_ref()).is_some_and(|record| record.is_changing);
        let is_by_aws_auth = self.ledger.secures(&key, claimant) && self.aws_auth_maps(&key, nodes) && !is_changing;
        (is_by_entry || is_by_aws_auth) && self.blocked_by(role, nodes).is_none()
    }

    /// Why the role's instances would not sign in as such nodes, with the remedy.
    pub fn blocked_by(&self, role: &Arn, nodes: NodeType) -> Option<String> {
        let key = role.key();
        let has_dead_entry = self.observations.get(&key).is_some_and(|observation| observation.entry.is_some());
        let cause = match self.entry(&key) {
            Some(entry) if entry.spec.fulfil(&EntrySpec::for_nodes(nodes), role) => return None,
            // Whoever was told to delete this one would more likely hit the entry that has taken its place.
            Some(entry) if self.record(&key).is_some_and(|record| !record.describes(entry)) => {
                let spec = &entry.spec;
                return Some(format!(
                    "someone gave {role} another access entry, as {spec}, and Drover is restoring the nodes' entry; \
                     if this lasts, see the WorkloadCluster's status"
                ));
            }
            Some(entry) => {
                let spec = &entry.spec;
                return Some(format!(
                    "{role} has an access entry, as {spec}, which overrides its grant; delete that entry, or use \
                     another role"
                ));
            }
            None if self.aws_auth_maps(&key, nodes) => return None,
            None if has_dead_entry => {
                format!("the access entry of {role} was made for a role that has since been deleted")
            }
            None if self.ignores_aws_auth => format!("{role} has no access entry"),
            None => format!("aws-auth does not map {role} as a node role"),
        };
        Some(format!("{cause}; see the WorkloadCluster's status"))
    }

    /// Whether the role's entry is other than the ledger has it, which the access pass may not know yet.
    pub fn is_news(&self, role: &Key) -> bool {
        match (self.record(role), self.entry(role)) {
            (Some(record), entry) => record.is_effective() && !entry.is_some_and(|entry| record.describes(entry)),
            (None, entry) => entry.is_some(),
        }
    }

    fn entry(&self, role: &Key) -> Option<&AccessEntry> {
        self.observations.get(role)?.live_entry(self.record(role))
    }

    fn record(&self, role: &Key) -> Option<&EntryRecord> {
        self.ledger.grants.get(role)?.entry.as_ref()
    }

    fn aws_auth_maps(&self, role: &Key, nodes: NodeType) -> bool {
        let covers = |mapped: &Identity| mapped.covers(&Identity::node(nodes));
        !self.ignores_aws_auth && AwsAuth::read(&self.aws_auth).node_identity(role).is_some_and(covers)
    }
}
