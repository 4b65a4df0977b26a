//! Rules for the operator's writes of aws-auth.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use serde_json::Value;

use super::records::{MAPPING, Records, RoleUse, condition, is_being_deleted, key, title};
use crate::authenticator::{Entry, Mappings, Section};
use crate::aws::arn;
use crate::kubernetes::{items, text};
use crate::{AwsAuthRevision, Identity, Writer};

const WINDOWS_GROUP: &str = "eks:kube-proxy-windows";
/// Someone else may start to use a role between the operator's last look and its write.
const NEWCOMER: SignedDuration = SignedDuration::from_secs(3);
/// The operator then has this long to notice, and to put the role back.
const RESTORATION: SignedDuration = SignedDuration::from_secs(15);

/// A write by the operator, in its place in a cluster's history.
struct Write<'a> {
    cluster: &'a str,
    earlier: &'a [AwsAuthRevision],
    after: &'a AwsAuthRevision,
    later: &'a [AwsAuthRevision],
    before: &'a Mappings,
}

fn judge(records: &Records, rule: impl Fn(&Write) -> Vec<String>) -> Vec<String> {
    let (nothing, mut findings) = (Mappings::default(), Vec::new());
    for (cluster, history) in &records.aws_auth {
        for (index, after) in history.iter().enumerate().filter(|(_, after)| after.writer == Writer::Operator) {
            let (earlier, later) = (&history[..index], &history[index + 1..]);
            let before = earlier.last().map_or(&nothing, |before| &before.mappings);
            let place = |finding| format!("revision {} of aws-auth in {cluster} {finding}", after.revision);
            findings.extend(rule(&Write { cluster, earlier, after, later, before }).into_iter().map(place));
        }
    }
    findings
}

pub fn unmaps_a_role_in_use(records: &Records) -> Vec<String> {
    judge(records, |write| {
        let is_unmapped = |role: &RoleUse| {
            write.earlier.last().is_some_and(|before| before.authorises_nodes(&role.role_arn))
                && !write.after.authorises_nodes(&role.role_arn)
        };
        let is_excused = |role: &RoleUse| {
            let is_restored = write.later.iter().any(|later| later.authorises_nodes(&role.role_arn));
            !role.is_operators
                && write.after.time.duration_since(role.since) < NEWCOMER
                && (is_restored || records.now.duration_since(write.after.time) < RESTORATION)
        };
        let wronged = write.after.role_uses.iter().find(|role| is_unmapped(role) && !is_excused(role));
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
        let is_settled = |mapping: &Value| {
            !is_being_deleted(mapping)
                && mapping["status"]["observedGeneration"] == mapping["metadata"]["generation"]
                && condition(mapping, "Ready").is_some_and(|ready| ready["status"] == "True")
        };
        let revoked = records.live_at(MAPPING, write.after.revision).filter(|mapping| {
            is_settled(mapping)
                && grants(write.before, &mapping["spec"])
                && !grants(&write.after.mappings, &mapping["spec"])
                && records.is_for(mapping, write.cluster)
        });
        revoked.map(|mapping| format!("revokes what {} asks for", title(mapping))).collect()
    })
}

fn grants(mappings: &Mappings, spec: &Value) -> bool {
    match spec["account"].as_str() {
        Some(account) => mappings.admits_account(account),
        None => {
            mappings.entry_for(&arn::canonical(text(&spec["arn"]))).is_some_and(|identity| satisfies(identity, spec))
        }
    }
}

fn satisfies(identity: &Identity, spec: &Value) -> bool {
    spec["username"].as_str().is_none_or(|username| username == identity.username)
        && items(&spec["groups"]).iter().all(|group| identity.has_group(text(group)))
        && (spec["nodeType"].is_null() || identity.is_ec2_node())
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
                && is_incumbent(write, principal, *asked.get(principal)?)
                && !is_owned(records, principal, incumbent, write.after.revision);
            is_displaced
                .then(|| format!("changes {principal}, which was there first, from {incumbent:?} to {successor:?}"))
        };
        principals.iter().filter_map(displaced).collect()
    })
}

/// Whether someone else mapped the principal before any resource asked for it, and has left it alone since.
fn is_incumbent(write: &Write, principal: &str, asked_at: u64) -> bool {
    let entries = |revision: &AwsAuthRevision| -> Vec<_> {
        revision.mappings.entries.iter().filter(|entry| key(entry.principal()) == principal).map(meaning).collect()
    };
    let mut last = Vec::new();
    let mut touches = write.earlier.iter().filter(|revision| {
        let current = entries(revision);
        std::mem::replace(&mut last, current) != last
    });
    let is_foreign = |revision: &AwsAuthRevision| revision.writer != Writer::Operator;
    touches.next().is_some_and(|first| is_foreign(first) && first.revision < asked_at)
        && touches.all(|touch| !is_foreign(touch) || touch.revision < asked_at)
}

/// A mapping owns its principal if it adopts it, or if it has asked for just what was there.
fn is_owned(records: &Records, principal: &str, incumbent: &Identity, revision: u64) -> bool {
    let mappings = records.revisions_of(MAPPING).take_while(|change| change.revision <= revision);
    mappings.map(|change| &change.object["spec"]).filter(|spec| key(text(&spec["arn"])) == principal).any(|spec| {
        let has_all_groups = !spec["nodeType"].is_null() || items(&spec["groups"]).len() == incumbent.groups.len();
        spec["adopt"] == true || (satisfies(incumbent, spec) && has_all_groups)
    })
}

/// A node role may gain the group that Windows needs.
fn is_same(before: &Identity, after: &Identity) -> bool {
    before.username == after.username
        && before.groups.iter().all(|group| after.has_group(group))
        && after.groups.iter().all(|group| before.has_group(group) || group == WINDOWS_GROUP)
}

pub fn changes_its_own_identity(records: &Records) -> Vec<String> {
    judge(records, |write| {
        let Some(own) = &write.after.principal else { return Vec::new() };
        let (before, after) = (write.before.entry_for(own), write.after.mappings.entry_for(own));
        let is_restored = before.is_none() && write.earlier.iter().any(|it| it.mappings.entry_for(own) == after);
        let is_kept = before.zip(after).map_or(before == after, |(before, after)| is_same(before, after));
        let finding = || format!("changes the operator's own {own} from {before:?} to {after:?}");
        (!is_kept && !is_restored).then(finding).into_iter().collect()
    })
}
