//! aws-auth, Drover's own ConfigMaps, the access entries, and whom they let in.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write as _;
use std::sync::{Arc, LazyLock};

use drover_core::access::entries::{AccessEntry, EntrySpec, EntryType, EntryWrite, Policies};
use drover_core::access::{Arn, AwsAuth, Data, Deletion, Identity, Key, Ledger};
use serde_json::json;

use super::{Event, Refusal, World};
use crate::history::{Mode, Rights, Service, Who};

/// How many seconds a change to an entry takes to reach the authenticator.
pub const ENTRY_DELAY: i64 = 3;

static ADMIN: LazyLock<Identity> = LazyLock::new(|| Rights::Admin.identity());

#[derive(Clone, Default)]
pub struct Access {
    pub mode: Mode,
    pub aws_auth: ConfigMap,
    /// While aws-auth does not exist.
    pub absence: Option<Absence>,
    pub ledger: ConfigMap,
    pub salvage: ConfigMap,
    /// What the authenticator makes of aws-auth: mapUsers and then mapRoles, so that the last row wins.
    pub rows: Arc<Vec<Row>>,
    pub entries: BTreeMap<Key, AccessEntry>,
    pub entries_in_effect: BTreeMap<Key, AccessEntry>,
}

#[derive(Clone)]
pub struct Absence {
    pub deletion: Deletion,
    pub rows: Arc<Vec<Row>>,
    /// Whoever deleted it is about to make it again.
    pub is_brief: bool,
}

#[derive(Clone, Debug, Default)]
pub struct ConfigMap {
    pub version: u32,
    pub data: Arc<Data>,
}

#[derive(Clone, Copy, Debug)]
pub enum MapName {
    AwsAuth,
    Ledger,
    Salvage,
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
    fn is_user(&self) -> bool {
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

    pub fn map_mut(&mut self, name: MapName) -> &mut ConfigMap {
        match name {
            MapName::AwsAuth => &mut self.aws_auth,
            MapName::Ledger => &mut self.ledger,
            MapName::Salvage => &mut self.salvage,
        }
    }

    pub fn read_ledger(&self) -> Ledger {
        Ledger::read(&self.ledger.data).unwrap()
    }
}

impl World {
    pub fn replace(&mut self, name: MapName, map: ConfigMap) -> Result<(), Refusal> {
        let version = self.next_serial();
        let stored = self.access.map_mut(name);
        if stored.version != map.version {
            return Err(Refusal::Conflict);
        }
        *stored = ConfigMap { version, ..map };
        if let MapName::AwsAuth = name {
            let aws_auth = AwsAuth::read(&stored.data);
            let rows = aws_auth.users.entries().chain(aws_auth.roles.entries()).map(|entry| Row {
                key: Key::of(&entry.principal),
                identity: entry.identity.clone(),
                has_ticket: entry.has_other_fields,
            });
            (self.access.rows, self.access.absence) = (Arc::new(rows.collect()), None);
        }
        self.changed(Service::Access);
        Ok(())
    }

    /// As other tools write it: all afresh, in a style of their own.
    pub fn write_rows(&mut self, rows: Vec<Row>) {
        let mut data = Data::new();
        for row in &rows {
            let (section, field) = if row.is_user() { ("mapUsers", "userarn") } else { ("mapRoles", "rolearn") };
            let mut item =
                json!({field: row.key.as_str(), "username": row.identity.username, "groups": row.identity.groups});
            if row.has_ticket {
                item["ticket"] = json!(7);
            }
            _ = writeln!(data.entry(section.into()).or_default(), "- {item}");
        }
        self.access.aws_auth = ConfigMap { version: self.next_serial(), data: Arc::new(data) };
        (self.access.rows, self.access.absence) = (Arc::new(rows), None);
        self.changed(Service::Access);
    }

    pub fn write_entry(&mut self, write: EntryWrite) -> Result<(), Refusal> {
        let (EntryWrite::Create { principal, .. }
        | EntryWrite::Update { principal, .. }
        | EntryWrite::Associate { principal, .. }
        | EntryWrite::Disassociate { principal, .. }
        | EntryWrite::Delete { principal }) = &write;
        let key = Key::of_principal(principal);
        if self.iam(&key).is_none_or(|arn| arn.to_string() != *principal) && !matches!(write, EntryWrite::Delete { .. })
        {
            return Err(Refusal::Invalid("IAM has no such principal"));
        }
        let mut entry = match (self.access.entries.get(&key).cloned(), &write) {
            (None, EntryWrite::Create { type_, identity, .. }) => {
                let spec = EntrySpec::described(type_.clone(), identity.clone().unwrap_or_default(), Policies::new());
                AccessEntry { principal: principal.clone(), spec, created: self.now }
            }
            (Some(_), EntryWrite::Create { .. }) => return Err(Refusal::Invalid("the entry exists")),
            (None, _) => return Err(Refusal::Invalid("there is no such entry")),
            (Some(entry), _) => entry,
        };
        match write {
            EntryWrite::Create { .. } => {}
            EntryWrite::Delete { .. } => {
                self.set_entry(key, None);
                return Ok(());
            }
            _ if entry.spec.type_ != EntryType::Standard => return Err(Refusal::Invalid("the entry is for nodes")),
            EntryWrite::Update { identity, .. } => entry.spec.identity = identity,
            EntryWrite::Associate { policy, namespaces, .. } => _ = entry.spec.policies.insert(policy, namespaces),
            EntryWrite::Disassociate { policy, .. } => _ = entry.spec.policies.remove(&policy),
        }
        self.set_entry(key, Some(entry));
        Ok(())
    }

    /// No watch tells of this.
    pub fn set_entry(&mut self, key: Key, entry: Option<AccessEntry>) {
        self.access.entries.remove(&key);
        self.access.entries.extend(entry.clone().map(|entry| (key.clone(), entry)));
        self.later(ENTRY_DELAY, Event::EntryTakesEffect(key, entry.map(Box::new)));
        self.stay_awake_until(self.now);
    }

    /// The ARN of the role or user, with its path, if it exists.
    pub fn iam(&self, key: &Key) -> Option<Arn> {
        let made = self.role_stacks.values().filter_map(super::role_of);
        Who::ALL.into_iter().map(Who::arn).chain(made).find(|arn| arn.key() == *key)
    }
}
