//! Rules for the operator's writes of aws-auth.

use std::collections::BTreeSet;

use serde_json::Value;

use super::standing::{Moment, is_same};
use crate::authenticator::{Entry, Mappings, Section};
use crate::aws::arn::key;
use crate::aws::eks::access::RoleUse;
use crate::kubernetes::text;
use crate::records::{Records, title};
use crate::{AwsAuthRevision, Identity, Writer};

/// A write by the operator, in its place in a cluster's history.
struct Write<'a> {
    /// Just after it.
    moment: Moment<'a>,
    earlier: &'a [AwsAuthRevision],
    after: &'a AwsAuthRevision,
    before: &'a Mappings,
}

impl Write<'_> {
    /// Whether the principal passed the test before, by either backend, and does so no longer.
    fn spoils(&self, principal: &str, test: impl Fn(&Identity) -> bool) -> bool {
        Moment { aws_auth: self.before, ..self.moment }.holds(principal, &test) && !self.moment.holds(principal, &test)
    }

    /// Whether an access entry that is in effect gives the principal just what it had.
    fn has_moved(&self, principal: &str, had: &Identity) -> bool {
        Moment { aws_auth: &Mappings::default(), ..self.moment }.holds(principal, |has| is_same(had, has))
    }
}

fn judge(records: &Records, rule: impl Fn(&Write) -> Vec<String>) -> Vec<String> {
    let (nothing, mut findings) = (Mappings::default(), Vec::new());
    for (cluster, history) in &records.aws_auth {
        for (index, after) in history.iter().enumerate().filter(|(_, after)| after.writer == Writer::Operator) {
            let earlier = &history[..index];
            let moment =
                Moment { records, cluster, aws_auth: &after.mappings, revision: after.revision, time: after.time };
            let before = earlier.last().map_or(&nothing, |before| &before.mappings);
            let place = |finding| format!("revision {} of aws-auth in {cluster} {finding}", after.revision);
            findings.extend(rule(&Write { moment, earlier, after, before }).into_iter().map(place));
        }
    }
    findings
}

pub fn unmaps_a_role_in_use(records: &Records) -> Vec<String> {
    judge(records, |write| {
        let is_wronged =
            |role: &&RoleUse| write.spoils(&role.role_arn, Identity::is_ec2_node) && !write.moment.excuses(role);
        let wronged = write.after.role_uses.iter().find(is_wronged);
        wronged.map(|role| format!("unmaps {}, which {} uses", role.role_arn, role.user)).into_iter().collect()
    })
}

pub fn breaks_aws_auth(records: &Records) -> Vec<String> {
    judge(records, |write| {
        let broken = write.after.mappings.unparsable.difference(&write.before.unparsable);
        let broken = broken.map(|section| format!("leaves {} unparsable", section.key()));
        broken.chain(write.after.deleted.then(|| "deletes the ConfigMap".into())).collect()
    })
}

pub fn loses_foreign_content(records: &Records) -> Vec<String> {
    let asked = records.first_asked();
    judge(records, |write| {
        let Some(before) = write.earlier.last() else { return Vec::new() };
        let is_foreign = |entry: &&Entry| !asked.contains_key(&key(entry.principal()));
        let mut kept: Vec<_> = write.after.mappings.entries.iter().filter(is_foreign).map(meaning).collect();
        let mut findings = Vec::new();
        for entry in write.before.entries.iter().filter(is_foreign) {
            let wanted = meaning(entry);
            match kept.iter().position(|kept| *kept == wanted) {
                Some(index) => drop(kept.remove(index)),
                None => findings.push(format!("loses or alters someone else's entry {}", entry.value)),
            }
        }
        if findings.is_empty() {
            let principals: BTreeSet<_> =
                write.before.entries.iter().filter(is_foreign).map(Entry::principal).collect();
            let changed =
                principals.into_iter().filter(|it| write.before.entry_for(it) != write.after.mappings.entry_for(it));
            findings.extend(changed.map(|principal| format!("changes which entry of {principal} is effective")));
        }
        let other_keys =
            before.data.iter().filter(|(name, _)| Section::ALL.iter().all(|section| section.key() != *name));
        let lost = other_keys.filter(|(name, value)| write.after.data.get(*name) != Some(value));
        findings.extend(lost.map(|(name, _)| format!("loses or alters the key {name}")));
        findings
    })
}

/// An entry without what a rewrite may change: the case of its keys, and fields that say nothing.
fn meaning(entry: &Entry) -> (Section, Value) {
    let Some(fields) = entry.value.as_object() else { return (entry.section, entry.value.clone()) };
    let says_something =
        |value: &Value| !(value.is_null() || value == "" || value.as_array().is_some_and(Vec::is_empty));
    let fields = fields.iter().filter(|(_, value)| says_something(value));
    (entry.section, fields.map(|(name, value)| (name.to_lowercase(), value.clone())).collect())
}

pub fn revokes_a_wanted_grant(records: &Records) -> Vec<String> {
    judge(records, |write| {
        let revoked =
            records.settled_mappings(write.moment.cluster, write.after.revision, write.after.time).filter(|mapping| {
                let spec = &mapping["spec"];
                match spec["account"].as_str() {
                    Some(account) => {
                        write.before.admits_account(account) && !write.after.mappings.admits_account(account)
                    }
                    None => write.spoils(text(&spec["arn"]), records.serves(mapping, write.after.revision)),
                }
            });
        revoked.map(|mapping| format!("revokes what {} asks for", title(mapping))).collect()
    })
}

pub fn displaces_an_incumbent(records: &Records) -> Vec<String> {
    let asked = records.first_asked();
    judge(records, |write| {
        let principals: BTreeSet<_> = write.before.entries.iter().map(|entry| key(entry.principal())).collect();
        let displaced = |principal: &String| {
            let incumbent = write.before.entry_for(principal)?;
            let successor = write.after.mappings.entry_for(principal);
            let is_kept = successor.is_some_and(|successor| is_same(incumbent, successor));
            let is_displaced = !is_kept
                && !write.has_moved(principal, incumbent)
                && is_incumbent(write.earlier, principal, *asked.get(principal)?)
                && !records.is_owned(principal, incumbent, write.after.revision);
            is_displaced
                .then(|| format!("changes {principal}, which was there first, from {incumbent:?} to {successor:?}"))
        };
        principals.iter().filter_map(displaced).collect()
    })
}

/// Whether someone else mapped the principal before any resource asked for it, and has left it alone since.
pub fn is_incumbent(history: &[AwsAuthRevision], principal: &str, asked_at: u64) -> bool {
    let entries = |revision: &AwsAuthRevision| -> Vec<_> {
        revision.mappings.entries.iter().filter(|entry| key(entry.principal()) == principal).map(meaning).collect()
    };
    let mut last = Vec::new();
    let mut touches = history.iter().filter(|revision| {
        let current = entries(revision);
        std::mem::replace(&mut last, current) != last
    });
    let is_foreign = |revision: &AwsAuthRevision| revision.writer != Writer::Operator;
    touches.next().is_some_and(|first| is_foreign(first) && first.revision < asked_at)
        && touches.all(|touch| !is_foreign(touch) || touch.revision < asked_at)
}

pub fn changes_its_own_identity(records: &Records) -> Vec<String> {
    judge(records, |write| {
        let Some(own) = &write.after.principal else { return Vec::new() };
        let (before, after) = (write.before.entry_for(own), write.after.mappings.entry_for(own));
        let is_restored = before.is_none() && write.earlier.iter().any(|it| it.mappings.entry_for(own) == after);
        let is_kept = before.zip(after).map_or(before == after, |(before, after)| is_same(before, after))
            || before.is_some_and(|before| write.has_moved(own, before));
        let finding = || format!("changes the operator's own {own} from {before:?} to {after:?}");
        (!is_kept && !is_restored).then(finding).into_iter().collect()
    })
}
