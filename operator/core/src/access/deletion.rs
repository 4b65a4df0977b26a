//! A deleted aws-auth, and how long whoever deleted it has to make it again.

use jiff::{SignedDuration, Timestamp};

use super::{Data, Ledger};

/// `kubectl replace --force` deletes and then creates, and fails if Drover creates first. Drover cannot wait long: the
/// API server remembers its token for 10 s, and it may have no other way in.
const GRACE: SignedDuration = SignedDuration::from_secs(2);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deletion {
    /// When the ConfigMap was first seen to be absent.
    pub since: Timestamp,
    /// What it held as it went, if the watch saw that.
    pub last_data: Option<Data>,
}

impl Deletion {
    /// Until when no plan may be made. `None` for a cluster that is not known ever to have had an aws-auth.
    pub fn grace_ends(&self, ledger: &Ledger) -> Option<Timestamp> {
        let has_existed = self.is_certain(ledger) || ledger.grants.values().any(|grant| !grant.only_entry);
        has_existed.then(|| self.since.saturating_add(GRACE).unwrap_or(self.since))
    }

    /// A grant alone does not show that there was a ConfigMap, since the ledger is written first.
    pub(super) fn is_certain(&self, ledger: &Ledger) -> bool {
        self.last_data.is_some() || !ledger.last_seen.is_empty() || !ledger.others.is_empty()
    }
}
