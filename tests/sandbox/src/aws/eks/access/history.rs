//! Every change of a cluster's mode and access entries. The API shows the latest, and the authenticator lags behind.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::AccessEntry;
use crate::aws::arn;
use crate::{AuthMode, Writer};

/// An entry with what EKS keeps about it.
#[derive(Clone, Debug)]
pub struct StoredEntry {
    pub entry: AccessEntry,
    pub arn: String,
    pub created: Timestamp,
    pub modified: Timestamp,
    /// The `clientRequestToken` of its creation.
    pub token: Option<String>,
    /// When the role or user to which it is bound was deleted.
    pub unbound: Option<Timestamp>,
}

/// Who changes an entry.
#[derive(Clone, Debug)]
pub struct Author {
    pub writer: Writer,
    pub principal: Option<String>,
    /// etcd's revision at the operator's call.
    pub revision: u64,
}

/// Something in a cluster that needs a node role.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RoleUse {
    pub role_arn: String,
    /// Such as `instance i-0123`.
    pub user: String,
    pub since: Timestamp,
    pub is_operators: bool,
}

#[derive(Clone, Debug)]
pub struct EntryChange {
    pub principal_arn: String,
    /// `None` for a deletion.
    pub after: Option<StoredEntry>,
    pub author: Author,
    pub time: Timestamp,
    pub effective: Timestamp,
    /// What used the role then.
    pub role_uses: Vec<RoleUse>,
}

impl EntryChange {
    /// The entry that this change left, if its principal still existed at that time.
    pub fn bound_at(&self, time: Timestamp) -> Option<&AccessEntry> {
        self.after.as_ref().filter(|it| it.unbound.is_none_or(|unbound| time < unbound)).map(|it| &it.entry)
    }
}

#[derive(Clone, Debug, Default)]
pub struct AccessHistory {
    pub modes: Vec<(Timestamp, AuthMode)>,
    /// By [`arn::key`].
    pub changes: BTreeMap<String, Vec<EntryChange>>,
}

impl AccessHistory {
    pub fn mode_at(&self, time: Timestamp) -> AuthMode {
        self.modes.iter().rfind(|(since, _)| *since <= time).map(|(_, mode)| *mode).unwrap_or_default()
    }

    pub fn changes_of(&self, principal: &str) -> &[EntryChange] {
        self.changes.get(&arn::key(principal)).map(Vec::as_slice).unwrap_or_default()
    }

    /// What the API shows for exactly this ARN.
    pub fn stored(&self, principal_arn: &str) -> Option<&StoredEntry> {
        self.changes_of(principal_arn).iter().rfind(|it| it.principal_arn == principal_arn)?.after.as_ref()
    }

    pub fn all_stored(&self) -> impl Iterator<Item = &StoredEntry> {
        self.changes.values().flat_map(|changes| latest(changes.iter())).filter_map(|change| change.after.as_ref())
    }

    /// The entry by which the authenticator admits a caller at that time.
    pub fn in_effect(&self, caller_arn: &str, time: Timestamp) -> Option<&AccessEntry> {
        latest(self.changes_of(caller_arn).iter().filter(|it| it.effective <= time)).find_map(|it| it.bound_at(time))
    }

    /// The entry that will be in effect once all changes made by that time are.
    pub fn destined(&self, caller_arn: &str, time: Timestamp) -> Option<&AccessEntry> {
        latest(self.changes_of(caller_arn).iter().filter(|it| it.time <= time)).find_map(|it| it.bound_at(time))
    }

    pub fn is_settled(&self) -> bool {
        let now = Timestamp::now();
        self.changes.values().flatten().all(|change| change.effective <= now)
    }

    /// A change never overtakes an earlier one of its principal.
    pub fn push(&mut self, mut change: EntryChange) {
        let changes = self.changes.entry(arn::key(&change.principal_arn)).or_default();
        change.effective = changes.last().map_or(change.effective, |last| last.effective.max(change.effective));
        changes.push(change);
    }

    pub fn unbind(&mut self, principal_arn: &str) {
        let changes = self.changes.get_mut(&arn::key(principal_arn)).into_iter().flatten();
        for stored in changes.filter(|it| it.principal_arn == principal_arn).filter_map(|it| it.after.as_mut()) {
            stored.unbound.get_or_insert_with(Timestamp::now);
        }
    }
}

/// The last change of each spelling: a role that was made again at another path can have two entries.
fn latest<'a>(changes: impl Iterator<Item = &'a EntryChange>) -> impl Iterator<Item = &'a EntryChange> {
    changes.map(|change| (&change.principal_arn, change)).collect::<BTreeMap<_, _>>().into_values()
}
