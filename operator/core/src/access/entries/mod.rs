//! EKS access entries: what is known of them, what a grant needs of one, and the calls that get there.

mod expectation;
mod record;
mod spec;
mod write;

use std::collections::{BTreeMap, BTreeSet};

use drover_crds::Reason;
use jiff::Timestamp;

pub use self::expectation::Expectation;
pub use self::record::{EntryRecord, EntryState};
pub use self::spec::{EntrySpec, EntryType, Policies, policy_names};
pub use self::write::EntryWrite;
use super::{Arn, Key};
use crate::report::{Report, State};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AccessEntry {
    /// As EKS spells it, path included. The root user's is no [`Arn`].
    pub principal: String,
    pub spec: EntrySpec,
    pub created: Timestamp,
}

/// What IAM says of a role or a user.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Existence {
    /// It was not asked, or the principal is another account's.
    #[default]
    Unknown,
    Missing,
    Found {
        arn: Arn,
        id: String,
        created: Timestamp,
        /// It is a role that instances can have.
        trusts_ec2: bool,
    },
}

/// One direct look at a principal.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EntryObservation {
    pub entry: Option<AccessEntry>,
    pub existence: Existence,
}

impl EntryObservation {
    /// The entry, unless it admits nobody: it is bound to the hidden id of the role or user that it was made for.
    pub fn live_entry(&self, record: Option<&EntryRecord>) -> Option<&AccessEntry> {
        self.entry.as_ref().filter(|entry| match &self.existence {
            Existence::Unknown => true,
            Existence::Missing => false,
            Existence::Found { arn, id, created, .. } => {
                let bound_to = record.filter(|record| record.describes(entry)).and_then(|record| record.id.as_ref());
                arn.to_string().eq_ignore_ascii_case(&entry.principal)
                    && bound_to.map_or(created.as_second() <= entry.created.as_second(), |bound_to| bound_to == id)
            }
        })
    }
}

/// How to look at a principal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Look {
    /// With its path, as far as that is known.
    pub arn: Arn,
    /// IAM and EKS are asked about it by name. Otherwise it is enough that a new listing lacks it.
    pub is_direct: bool,
    pub is_for_nodes: bool,
}

/// What is known of a cluster's entries. Reading one costs several calls, so most of this is remembered.
///
/// What is remembered may refuse a claim or keep a grant. Only a fresh observation may change one.
#[derive(Clone, Debug, Default)]
pub struct Entries {
    /// The principals that have an entry, as EKS spells them. `None` until a listing has succeeded.
    pub listed: Option<BTreeMap<Key, String>>,
    pub observations: BTreeMap<Key, EntryObservation>,
    /// Those observed since the last pass, with no write to them under way.
    pub fresh: BTreeSet<Key>,
    /// Why the last look or write failed.
    pub failures: BTreeMap<Key, Report>,
    pub listing_failure: Option<Report>,
    /// Until when a write that got no answer may still land. EKS takes no precondition that would stop it.
    pub unanswered: BTreeMap<Key, Timestamp>,
}

impl Entries {
    /// Takes in a whole listing, and forgets the observations that it contradicts.
    pub fn absorb_listing(&mut self, principals: Vec<String>) {
        let listed: BTreeMap<_, _> = principals.into_iter().map(|text| (Key::of_principal(&text), text)).collect();
        self.observations.retain(|key, observation| observation.entry.is_some() == listed.contains_key(key));
        (self.listed, self.listing_failure) = (Some(listed), None);
    }

    pub fn absorb_observation(&mut self, key: Key, observation: EntryObservation) {
        match (&mut self.listed, &observation.entry) {
            (Some(listed), Some(entry)) => _ = listed.insert(key.clone(), entry.principal.clone()),
            (Some(listed), None) => _ = listed.remove(&key),
            (None, _) => {}
        }
        self.fresh.insert(key.clone());
        self.observations.insert(key, observation);
    }

    /// Forgets what is remembered of the principal if this look shows otherwise. Returns whether it did.
    pub fn forget_if_contradicted(&mut self, key: &Key, now: &EntryObservation) -> bool {
        let is_contradicted = self.observations.get(key).is_some_and(|was| {
            let has_iam_answered = was.existence != Existence::Unknown && now.existence != Existence::Unknown;
            was.entry != now.entry || (has_iam_answered && was.existence != now.existence)
        });
        if is_contradicted {
            self.observations.remove(key);
        }
        is_contradicted
    }

    pub(super) fn fresh(&self, key: &Key) -> Option<&EntryObservation> {
        self.observations.get(key).filter(|_| self.fresh.contains(key))
    }

    /// How EKS spells the principal, if it is known to have an entry.
    pub fn spelling(&self, key: &Key) -> Option<&str> {
        self.listed.as_ref()?.get(key).map(String::as_str)
    }

    /// Whether the last listing lacked the principal.
    pub fn lacks(&self, key: &Key) -> bool {
        self.listed.as_ref().is_some_and(|listed| !listed.contains_key(key))
    }

    /// Whether it is known what entry the principal has, or that it has none.
    pub(super) fn knows(&self, key: &Key) -> bool {
        self.observations.contains_key(key) || self.lacks(key)
    }

    pub(super) fn failure(&self, key: &Key) -> Option<&Report> {
        self.failures.get(key).or(self.listing_failure.as_ref())
    }

    /// Whether the last call about the principal failed in a way that only a person can fix.
    pub(super) fn is_refused(&self, key: &Key) -> bool {
        self.failures.get(key).is_some_and(|failure| failure.state == State::Stalled)
    }

    /// Whether IAM has never let Drover list them.
    pub(super) fn is_forbidden(&self) -> bool {
        let is_denial = |failure: &Report| failure.reason == Reason::AwsAccessDenied;
        self.listed.is_none() && self.listing_failure.as_ref().is_some_and(is_denial)
    }
}
