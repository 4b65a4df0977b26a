//! Writes to aws-auth and to the access entries.

use std::fmt::Write as _;
use std::sync::Arc;

use drover_core::access::entries::{AccessEntry, EntrySpec, EntryType, EntryWrite, Policies};
use drover_core::access::{AwsAuth, Data, Key};
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::{ENTRY_DELAY, Row};
use super::events::{Effect, Event};
use super::state::World;
use crate::api_server::Path;

const AWS_AUTH: &str = "aws-auth";

fn path(name: &str) -> Path {
    Path::new("configmaps", "kube-system", name)
}

impl World {
    /// Takes in the operator's write.
    pub(super) fn absorb_config_map(&mut self, name: &str) {
        let stored = &self.workload.get(&path(name)).unwrap()["data"];
        let data = Arc::new(Option::<Data>::deserialize(stored).unwrap().unwrap_or_default());
        match name {
            AWS_AUTH => {
                self.note(Effect::AccessWritten(Box::new(self.access.clone())));
                let aws_auth = AwsAuth::read(&data);
                let rows = aws_auth.users.entries().chain(aws_auth.roles.entries()).map(|entry| Row {
                    key: Key::of(&entry.principal),
                    identity: entry.identity.clone(),
                    has_ticket: entry.has_other_fields,
                });
                (self.access.rows, self.access.aws_auth, self.access.absence) = (Arc::new(rows.collect()), data, None);
            }
            "drover-ledger" => self.access.ledger = data,
            _ => self.access.salvage = data,
        }
    }

    /// As other tools write it: all afresh, in a style of their own.
    pub(super) fn write_rows(&mut self, rows: Vec<Row>) {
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
        self.access.rows = Arc::new(rows);
        self.put_aws_auth(data);
    }

    pub(super) fn put_aws_auth(&mut self, data: Data) {
        let mut patch: serde_json::Map<_, _> =
            self.access.aws_auth.keys().map(|key| (key.clone(), Value::Null)).collect();
        patch.extend(data.iter().map(|(key, text)| (key.clone(), json!(text))));
        self.workload.put(path(AWS_AUTH), &json!({"apiVersion": "v1", "kind": "ConfigMap", "data": patch}), self.now);
        (self.access.aws_auth, self.access.absence) = (Arc::new(data), None);
    }

    pub(super) fn remove_aws_auth(&mut self) {
        self.workload.remove(&path(AWS_AUTH), self.now);
        (self.access.aws_auth, self.access.rows) = Default::default();
    }

    pub(super) fn write_entry(&mut self, write: EntryWrite) -> Result<(), &'static str> {
        let (EntryWrite::Create { principal, .. }
        | EntryWrite::Update { principal, .. }
        | EntryWrite::Associate { principal, .. }
        | EntryWrite::Disassociate { principal, .. }
        | EntryWrite::Delete { principal }) = &write;
        let key = Key::of_principal(principal);
        if self.cloud.principal(|arn| arn.key() == key).is_none_or(|arn| arn.to_string() != *principal)
            && !matches!(write, EntryWrite::Delete { .. })
        {
            return Err("IAM has no such principal");
        }
        let mut entry = match (self.access.entries.get(&key).cloned(), &write) {
            (None, EntryWrite::Create { type_, identity, .. }) => {
                let spec = EntrySpec::described(type_.clone(), identity.clone().unwrap_or_default(), Policies::new());
                AccessEntry { principal: principal.clone(), spec, created: self.now }
            }
            (Some(_), EntryWrite::Create { .. }) => return Err("the entry exists"),
            (None, EntryWrite::Delete { .. } | EntryWrite::Disassociate { .. }) => return Ok(()),
            (None, _) => return Err("there is no such entry"),
            (Some(entry), _) => entry,
        };
        match write {
            EntryWrite::Create { .. } => {}
            EntryWrite::Delete { .. } => {
                self.set_entry(key, None);
                return Ok(());
            }
            _ if entry.spec.type_ != EntryType::Standard => return Err("the entry is for nodes"),
            EntryWrite::Update { identity, .. } => entry.spec.identity = identity,
            EntryWrite::Associate { policy, namespaces, .. } => _ = entry.spec.policies.insert(policy, namespaces),
            EntryWrite::Disassociate { policy, .. } => _ = entry.spec.policies.remove(&policy),
        }
        self.set_entry(key, Some(entry));
        Ok(())
    }

    /// No watch tells of this.
    pub(super) fn set_entry(&mut self, key: Key, entry: Option<AccessEntry>) {
        if self.cause.is_some() {
            self.note(Effect::AccessWritten(Box::new(self.access.clone())));
        }
        self.access.entries.remove(&key);
        self.access.entries.extend(entry.clone().map(|entry| (key.clone(), entry)));
        self.later(ENTRY_DELAY, Event::EntryTakesEffect(key, entry.map(Box::new)));
        self.cloud_mut().entries = self.access.entries.clone();
    }
}
