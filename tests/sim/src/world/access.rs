//! aws-auth, Drover's own ConfigMaps, the access entries, and whom they let in.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use drover_core::access::entries::AccessEntry;
use drover_core::access::{Data, Identity, Key, Ledger};

use crate::history::{Mode, Rights};

/// How many seconds a change to an entry takes to reach the authenticator.
pub const ENTRY_DELAY: i64 = 3;

static ADMIN: LazyLock<Identity> = LazyLock::new(|| Rights::Admin.identity());

#[derive(Clone, Default)]
pub struct Access {
    pub mode: Mode,
    pub aws_auth: Arc<Data>,
    /// While aws-auth does not exist.
    pub absence: Option<Absence>,
    pub ledger: Arc<Data>,
    pub salvage: Arc<Data>,
    /// What the authenticator makes of aws-auth: mapUsers and then mapRoles, so that the last row wins.
    pub rows: Arc<Vec<Row>>,
    pub entries: BTreeMap<Key, AccessEntry>,
    pub entries_in_effect: BTreeMap<Key, AccessEntry>,
}

#[derive(Clone)]
pub struct Absence {
    pub data: Arc<Data>,
    pub rows: Arc<Vec<Row>>,
    /// Whoever deleted it is about to make it again.
    pub is_brief: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Row {
    pub key: Key,
    pub identity: Identity,
    /// It has a field that only its author knows.
    pub has_ticket: bool,
}

#[derive(Clone, Copy, Debug)]
pub enum View {
    /// Once every change to an entry has taken effect.
    Stored,
    InEffect,
}

impl Row {
    pub fn is_user(&self) -> bool {
        self.key.as_str().contains(":user/")
    }
}

impl Access {
    pub fn identity(&self, key: &Key, view: View) -> Option<&Identity> {
        let entries = if let View::Stored = view { &self.entries } else { &self.entries_in_effect };
        let row = || self.rows.iter().rfind(|row| row.key == *key).filter(|_| self.mode != Mode::Api);
        // An entry has a policy in the place of system:masters.
        let by_entry = entries.get(key).map(|entry| &entry.spec.identity);
        let by_entry = by_entry.map(|identity| if identity.username == ADMIN.username { &*ADMIN } else { identity });
        by_entry.or_else(|| Some(&row()?.identity))
    }

    pub fn admits_nodes(&self, role: &Key, view: View) -> bool {
        self.identity(role, view).is_some_and(Identity::is_ec2_node)
    }

    pub fn principals(&self) -> BTreeSet<&Key> {
        self.rows.iter().map(|row| &row.key).chain(self.entries.keys()).chain(self.entries_in_effect.keys()).collect()
    }

    pub fn read_ledger(&self) -> Ledger {
        Ledger::read(&self.ledger).unwrap()
    }
}
