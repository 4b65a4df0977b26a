//! Rules for an aws-auth that the operator makes again after someone has deleted it.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use serde_json::Value;

use super::consent::orphans;
use super::standing::{Moment, covers};
use super::timeline::{people_in, principal_of};
use crate::aws::arn::key;
use crate::kubernetes::objects::annotation;
use crate::records::{MAPPING, Records};
use crate::{AwsAuthRevision, Identity, Writer};

/// How long a running operator may take to notice a write.
const NOTICE: SignedDuration = SignedDuration::from_secs(2);

type People = BTreeMap<String, Identity>;

/// Of the people in it, only those who are not a mapping's to grant, nor the operator itself.
struct Recreation<'a> {
    cluster: &'a str,
    /// From the last revision that the operator must have seen, to the one that was deleted.
    candidates: Vec<People>,
    restored: People,
    /// Whether people still belong in aws-auth.
    is_in_use: bool,
}

pub fn leaves_people_out(records: &Records) -> Vec<String> {
    let mut findings = Vec::new();
    for Recreation { cluster, candidates, restored, .. } in recreations(records).iter().filter(|it| it.is_in_use) {
        let has = |people: &People, arn: &str, had: &Identity| people.get(arn).is_some_and(|has| covers(had, has));
        let known = candidates[0].iter().filter(|(arn, had)| candidates.iter().all(|people| has(people, arn, had)));
        let lost = known.filter(|(arn, had)| !has(restored, arn, had));
        findings.extend(lost.map(|(arn, _)| format!("made the aws-auth of {cluster} again without {arn}")));
    }
    findings
}

pub fn brings_back_the_revoked(records: &Records) -> Vec<String> {
    let mut findings = Vec::new();
    for Recreation { cluster, candidates, restored, is_in_use } in &recreations(records) {
        let belongs = |arn: &str, has: &Identity| {
            *is_in_use && candidates.iter().any(|people| people.get(arn).is_some_and(|had| covers(has, had)))
        };
        let revoked = restored.iter().filter(|(arn, has)| !belongs(arn, has));
        findings
            .extend(revoked.map(|(arn, _)| format!("brought {arn}, who was revoked, back into aws-auth of {cluster}")));
    }
    findings
}

fn recreations(records: &Records) -> Vec<Recreation<'_>> {
    let mut all = Vec::new();
    for (cluster, history) in &records.aws_auth {
        let deletions = history.iter().enumerate().filter(|(_, revision)| revision.deleted);
        all.extend(deletions.filter_map(|(index, _)| recreation(records, cluster, history, index)));
    }
    all
}

fn recreation<'a>(
    records: &Records,
    cluster: &'a str,
    history: &[AwsAuthRevision],
    deletion: usize,
) -> Option<Recreation<'a>> {
    // It may be created empty, and filled by the next write.
    let mut own = history[deletion + 1..].iter().take_while(|it| it.writer == Writer::Operator && !it.deleted);
    let write = own.find(|revision| !revision.data.is_empty())?;

    let mappings = records.live_at(MAPPING, write.revision).filter(|mapping| records.is_for(mapping, cluster));
    let exempt: Vec<_> = mappings.map(principal_of).chain(write.principal.as_deref().map(key)).collect();
    let others = |revision: &AwsAuthRevision| {
        let mut people = people_in(&revision.mappings);
        people.retain(|arn, _| !exempt.contains(&key(arn)));
        people
    };
    let earlier = &history[..deletion];
    let seen = earlier.iter().rposition(|revision| was_seen(records, cluster, revision, &history[deletion]));
    let nothing = seen.is_none().then(People::new);
    let mut candidates: Vec<_> = nothing.into_iter().chain(earlier[seen.unwrap_or(0)..].iter().map(others)).collect();

    // A mapping that has gone since the deletion had nothing left to remove.
    let ended = records
        .revisions_of(MAPPING)
        .filter(|change| change.deleted && (history[deletion].revision..write.revision).contains(&change.revision));
    for mapping in ended.filter(|change| !orphans(&change.object)) {
        for people in &mut candidates {
            people.remove(&principal_of(&mapping.object));
        }
    }

    let moment = Moment { records, cluster, aws_auth: &write.mappings, revision: write.revision, time: write.time };
    let has_moved =
        records.pointing_at(cluster, write.revision).any(|it| it["spec"]["accessBackend"] == "AccessEntries");
    let has_entries = records.entries.get(cluster).is_some_and(|it| it.mode_at(write.time).reads_access_entries());
    let is_in_use = moment.reads_aws_auth() && !(has_moved && has_entries);
    Some(Recreation { cluster, candidates, restored: others(write), is_in_use })
}

/// Whether the operator wrote a revision, ran on for a while after it, or was then asked to reconcile and did.
fn was_seen(records: &Records, cluster: &str, revision: &AwsAuthRevision, deletion: &AwsAuthRevision) -> bool {
    let mut calls = records.operator_calls.iter().filter(|call| **call < deletion.time);
    let has_reconciled = |(then, later): (&Value, &Value)| {
        let handled = later["status"]["lastHandledReconcileAt"].as_str();
        handled.is_some() && handled != annotation(then, "eks.drover.dev/reconcile-requested-at")
    };
    let [then, later] = [revision, deletion].map(|it| records.pointing_at(cluster, it.revision).next());
    revision.writer == Writer::Operator
        || calls.any(|call| call.duration_since(revision.time) > NOTICE)
        || then.zip(later).is_some_and(has_reconciled)
}
