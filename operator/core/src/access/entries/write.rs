//! The calls that change an access entry.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{AccessEntry, EntrySpec, EntryType, Policies};
use crate::access::Identity;

/// `principal` is always spelled with its path.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EntryWrite {
    /// EKS fills in the identity of nodes, and refuses to be told it.
    Create {
        principal: String,
        type_: EntryType,
        identity: Option<Identity>,
    },
    Update {
        principal: String,
        identity: Identity,
    },
    Associate {
        principal: String,
        policy: String,
        namespaces: BTreeSet<String>,
    },
    Disassociate {
        principal: String,
        policy: String,
    },
    Delete {
        principal: String,
    },
}

impl EntryWrite {
    /// Makes an entry, in the place of `old` if there is one: neither its principal nor its type can change.
    pub fn creating(principal: &str, spec: &EntrySpec, old: Option<&AccessEntry>) -> Vec<Self> {
        let identity = (spec.type_ == EntryType::Standard).then(|| spec.identity.clone());
        let mut writes = Vec::from_iter(old.map(Self::deleting));
        writes.push(Self::Create { principal: principal.into(), type_: spec.type_.clone(), identity });
        writes.extend(Self::associating(principal, &Policies::new(), &spec.policies));
        writes
    }

    /// Rights are added before any are taken away, so that what both terms allow is allowed throughout.
    pub fn amending(entry: &AccessEntry, spec: &EntrySpec) -> Vec<Self> {
        let (principal, old) = (&entry.principal, &entry.spec);
        let mut writes: Vec<_> = Self::associating(principal, &old.policies, &spec.policies).collect();
        if !old.identity.means(&spec.identity) {
            writes.push(Self::Update { principal: principal.clone(), identity: spec.identity.clone() });
        }
        let dropped = old.policies.keys().filter(|policy| !spec.policies.contains_key(*policy));
        writes
            .extend(dropped.map(|policy| Self::Disassociate { principal: principal.clone(), policy: policy.clone() }));
        writes
    }

    /// For when EKS refuses an amendment: the next part of it that only takes away, if one is left.
    pub fn withdrawing(entry: &AccessEntry, spec: &EntrySpec) -> Option<Vec<Self>> {
        let mut narrowed = entry.spec.narrowed_to(spec);
        // The new username comes last, since it may be what is refused.
        if narrowed == entry.spec {
            narrowed.identity.username.clone_from(&spec.identity.username);
        }
        let mut writes = Self::amending(entry, &narrowed);
        writes.reverse();
        (!writes.is_empty()).then_some(writes)
    }

    pub fn deleting(entry: &AccessEntry) -> Self {
        Self::Delete { principal: entry.principal.clone() }
    }

    /// What to send if a later write of the same list is refused. A new entry that cannot get its policies would
    /// override aws-auth with less than that grants.
    pub fn undo(&self) -> Option<Self> {
        match self {
            Self::Create { principal, .. } => Some(Self::Delete { principal: principal.clone() }),
            _ => None,
        }
    }

    /// The principal's entry once EKS has accepted this.
    pub fn applied_to(&self, mut entry: Option<AccessEntry>, now: Timestamp) -> Option<AccessEntry> {
        match self.clone() {
            Self::Create { principal, type_, identity } => {
                let spec = EntrySpec::described(type_, identity.unwrap_or_default(), Policies::new());
                entry = Some(AccessEntry { principal, spec, created: now });
            }
            Self::Update { identity, .. } => entry.as_mut()?.spec.identity = identity,
            Self::Associate { policy, namespaces, .. } => _ = entry.as_mut()?.spec.policies.insert(policy, namespaces),
            Self::Disassociate { policy, .. } => _ = entry.as_mut()?.spec.policies.remove(&policy),
            Self::Delete { .. } => entry = None,
        }
        entry
    }

    fn associating(principal: &str, old: &Policies, new: &Policies) -> impl Iterator<Item = Self> {
        new.iter().filter(|(policy, namespaces)| old.get(*policy) != Some(namespaces)).map(|(policy, namespaces)| {
            Self::Associate { principal: principal.into(), policy: policy.clone(), namespaces: namespaces.clone() }
        })
    }
}
