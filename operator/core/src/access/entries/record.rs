//! The ledger's record of a grant's access entry.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{AccessEntry, Existence};

/// It is written before the entry is, and goes only after the entry has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EntryRecord {
    pub state: EntryState,
    /// When the entry that the state describes was made, in milliseconds. It tells that entry from a later one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub made: Option<i64>,
    /// The hidden id of the role or user that the entry was found to serve.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Someone else made the entry.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_there: bool,
    /// The authenticator may still be going by other terms, which override aws-auth.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_changing: bool,
}

/// EKS does not say when a change has reached the authenticator, so each is given time. The times are here so that a
/// successor neither cuts the wait short nor begins it again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum EntryState {
    /// Not yet seen as it should be.
    #[default]
    Pending,
    Settling {
        since: Timestamp,
    },
    Effective,
    /// Not yet seen to be gone.
    Removing,
    /// A node role's, awaiting a second look at AWS in case something took up the role just as it was dropped.
    Removed,
    Fading {
        since: Timestamp,
    },
}

impl EntryRecord {
    /// The most that it adds to a grant's line.
    pub(in crate::access) const MAX_BYTES: usize = 180;

    pub fn is_effective(&self) -> bool {
        self.state == EntryState::Effective
    }

    pub(in crate::access) fn is_leaving(&self) -> bool {
        matches!(self.state, EntryState::Removing | EntryState::Removed | EntryState::Fading { .. })
    }

    pub(in crate::access) fn describes(&self, entry: &AccessEntry) -> bool {
        self.made == Some(entry.created.as_millisecond())
    }

    /// Whether an entry that it does not describe may still be the one that Drover asked for. The look that began the
    /// settling may have been a stale one, and have shown its predecessor.
    pub(in crate::access) fn may_be_for(&self, entry: &AccessEntry) -> bool {
        match self.state {
            EntryState::Pending => true,
            EntryState::Settling { since } => entry.created <= since,
            _ => false,
        }
    }

    /// The entry has just been seen as it should be.
    pub(in crate::access) fn settle(&mut self, entry: &AccessEntry, existence: &Existence, now: Timestamp) {
        self.state = EntryState::Settling { since: now };
        self.made = Some(entry.created.as_millisecond());
        self.id = if let Existence::Found { id, .. } = existence { Some(id.clone()) } else { None };
    }
}
