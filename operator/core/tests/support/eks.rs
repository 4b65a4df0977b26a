//! IAM and a cluster's access entries, whose changes reach the authenticator late.

use std::collections::BTreeMap;

use drover_core::access::entries::{
    AccessEntry, Entries, EntryObservation, EntrySpec, EntryType, EntryWrite, Existence, Policies,
};
use drover_core::access::{Arn, Identity, Key, Plan};
use drover_core::report::Report;
use drover_crds::{NodeType, Reason};

use super::identities::{fargate, key};
use super::{arn, at, iam};

/// In seconds. Each pass takes one.
pub const DELAY: i64 = 2;

#[derive(Clone, Debug, Default)]
pub struct Eks {
    pub now: i64,
    /// What the operator remembers.
    pub known: Entries,
    /// Every call fails so.
    pub failure: Option<Report>,
    /// EKS refuses to associate this policy.
    pub unknown_policy: Option<String>,
    pub writes: Vec<EntryWrite>,
    /// Whose last write was refused.
    refused: Option<Key>,
    /// Any other principal exists, without a path.
    principals: BTreeMap<Key, Existence>,
    /// When, whose, and the entry that it left.
    changes: Vec<(i64, Key, Option<AccessEntry>)>,
}

pub fn standard(identity: Identity) -> EntrySpec {
    EntrySpec::described(EntryType::Standard, identity, Policies::new())
}

pub fn linux_entry() -> EntrySpec {
    EntrySpec::for_nodes(NodeType::Linux)
}

pub fn fargate_entry() -> EntrySpec {
    EntrySpec::described("FARGATE_LINUX".into(), fargate(), Policies::new())
}

/// The policy of this short name, for these namespaces or the whole cluster.
pub fn policy(name: &str, namespaces: &[&str]) -> Policies {
    let arn = format!("arn:aws:eks::aws:cluster-access-policy/AmazonEKS{name}Policy");
    [(arn, namespaces.iter().map(ToString::to_string).collect())].into()
}

impl Eks {
    /// Makes a role or user, in the place of any of that name.
    pub fn create(&mut self, resource: &str) {
        let found = Existence::Found {
            arn: arn(resource),
            id: format!("id-{}", self.now),
            created: at(self.now),
            trusts_ec2: true,
        };
        self.principals.insert(arn(resource).key(), found);
    }

    pub fn set_trusts_ec2(&mut self, resource: &str, trusts_ec2: bool) {
        let found = Existence::Found { arn: arn(resource), id: "id".into(), created: at(-100), trusts_ec2 };
        self.principals.insert(arn(resource).key(), found);
    }

    pub fn delete(&mut self, resource: &str) {
        self.principals.insert(arn(resource).key(), Existence::Missing);
    }

    /// As IAM does with another account's.
    pub fn hide(&mut self, resource: &str) {
        self.principals.insert(arn(resource).key(), Existence::Unknown);
    }

    pub fn stranger_puts(&mut self, resource: &str, spec: EntrySpec) {
        let created = self.stored(&key(resource)).map_or(at(self.now), |entry| entry.created);
        self.changes.push((self.now, key(resource), Some(AccessEntry { principal: iam(resource), spec, created })));
    }

    pub fn stranger_deletes(&mut self, resource: &str) {
        self.changes.push((self.now, key(resource), None));
    }

    /// What the API shows.
    pub fn stored(&self, key: &Key) -> Option<&AccessEntry> {
        self.as_of(key, self.now)
    }

    pub fn spec(&self, resource: &str) -> Option<EntrySpec> {
        self.stored(&key(resource)).map(|entry| entry.spec.clone())
    }

    /// What the authenticator goes by.
    pub fn in_effect(&self, resource: &str) -> Option<EntrySpec> {
        let exists_since = |entry: &&AccessEntry| match self.existence(&arn(resource)) {
            Existence::Found { created, .. } => created <= entry.created,
            Existence::Unknown | Existence::Missing => false,
        };
        self.as_of(&key(resource), self.now - DELAY).filter(exists_since).map(|entry| entry.spec.clone())
    }

    pub fn send(&mut self, plan: &Plan) {
        for (key, writes) in &plan.entry_writes {
            if let Some(failure) = self.failure.clone() {
                self.known.failures.insert(key.clone(), failure);
                continue;
            }
            let unknown = self.unknown_policy.clone();
            let is_refused = |write: &EntryWrite| match write {
                EntryWrite::Associate { policy, .. } => Some(policy) == unknown.as_ref(),
                _ => false,
            };
            writes.iter().take_while(|write| !is_refused(write)).for_each(|write| self.apply(key, write));
            self.refused = writes.iter().any(is_refused).then(|| key.clone());
        }
    }

    /// Lists the entries, and looks at whom the plan asks about.
    pub fn look(&mut self, plan: &Plan) {
        self.known.fresh.clear();
        self.known.observations.retain(|key, _| plan.watched.contains_key(key));
        if let Some(failure) = &self.failure {
            self.known.listing_failure = Some(failure.clone());
            return;
        }
        let refusal = |key| (key, Report::stalled(Reason::AccessEntryRefused, "there is no such policy"));
        self.known.failures = self.refused.clone().map(refusal).into_iter().collect();
        let keys = self.changes.iter().map(|(_, key, _)| key);
        let listed = keys.filter_map(|key| self.stored(key)).map(|entry| entry.principal.clone()).collect();
        self.known.absorb_listing(listed);
        for key in plan.looks.iter().chain(plan.entry_writes.keys()) {
            let (look, entry) = (&plan.watched[key], self.stored(key).cloned());
            let existence =
                if look.is_direct || entry.is_some() { self.existence(&look.arn) } else { Existence::Unknown };
            self.known.absorb_observation(key.clone(), EntryObservation { entry, existence });
        }
    }

    pub fn existence(&self, arn: &Arn) -> Existence {
        let ancient =
            || Existence::Found { arn: arn.as_caller(), id: "id".into(), created: at(-100), trusts_ec2: true };
        self.principals.get(&arn.key()).cloned().unwrap_or_else(ancient)
    }

    fn as_of(&self, key: &Key, time: i64) -> Option<&AccessEntry> {
        self.changes.iter().rfind(|(when, whose, _)| whose == key && *when <= time)?.2.as_ref()
    }

    fn apply(&mut self, key: &Key, write: &EntryWrite) {
        let entry = self.stored(key).cloned();
        match write {
            EntryWrite::Create { principal, .. } => {
                let existence = self.existence(&principal.parse().unwrap());
                let exists = matches!(existence, Existence::Found { arn, .. } if arn.to_string() == *principal);
                assert!(exists && entry.is_none(), "EKS refuses {write:?}");
            }
            EntryWrite::Delete { .. } => {}
            _ => assert!(entry.is_some(), "EKS refuses {write:?}"),
        }
        self.writes.push(write.clone());
        self.changes.push((self.now, key.clone(), write.applied_to(entry, at(self.now))));
    }
}
