//! The calls that change an access entry.

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::{AccessEntry, EntryType, Policies, Terms};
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
    pub fn creating(principal: &str, terms: &Terms, old: Option<&AccessEntry>) -> Vec<Self> {
        let identity = (terms.type_ == EntryType::Standard).then(|| terms.identity.clone());
        let mut writes = Vec::from_iter(old.map(Self::deleting));
        writes.push(Self::Create { principal: principal.into(), type_: terms.type_.clone(), identity });
        writes.extend(Self::associating(principal, &Policies::new(), &terms.policies));
        writes
    }

    /// Rights are added before any are taken away, so that what both terms allow is allowed throughout.
    pub fn amending(entry: &AccessEntry, terms: &Terms) -> Vec<Self> {
        let (principal, old) = (&entry.principal, &entry.terms);
        let mut writes: Vec<_> = Self::associating(principal, &old.policies, &terms.policies).collect();
        if !old.identity.means(&terms.identity) {
            writes.push(Self::Update { principal: principal.clone(), identity: terms.identity.clone() });
        }
        let dropped = old.policies.keys().filter(|policy| !terms.policies.contains_key(*policy));
        writes
            .extend(dropped.map(|policy| Self::Disassociate { principal: principal.clone(), policy: policy.clone() }));
        writes
    }

    /// For when EKS refuses an amendment: the next part of it that only takes away, if one is left.
    pub fn withdrawing(entry: &AccessEntry, terms: &Terms) -> Option<Vec<Self>> {
        let mut narrowed = entry.terms.narrowed_to(terms);
        // The new username comes last, since it may be what is refused.
        if narrowed == entry.terms {
            narrowed.identity.username.clone_from(&terms.identity.username);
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
                let terms = Terms::described(type_, identity.unwrap_or_default(), Policies::new());
                entry = Some(AccessEntry { principal, terms, created: now });
            }
            Self::Update { identity, .. } => entry.as_mut()?.terms.identity = identity,
            Self::Associate { policy, namespaces, .. } => _ = entry.as_mut()?.terms.policies.insert(policy, namespaces),
            Self::Disassociate { policy, .. } => _ = entry.as_mut()?.terms.policies.remove(&policy),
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
