//! Rules for what the operator takes from people, and gives them, without having been told to.

use jiff::SignedDuration;
use serde_json::Value;

use super::consent::{CONFIRM_DELETE, orphans};
use super::group::reports_ready;
use super::standing::{MASTERS, Moment, RESTORATION, expires, has_expired};
use super::timeline::{Step, Timeline, timelines};
use crate::authenticator::NO_MAPPINGS;
use crate::aws::arn::{self, key};
use crate::kubernetes::objects::{annotation, is_being_deleted};
use crate::kubernetes::{Change, items, text};
use crate::records::{Records, title};
use crate::{AuthMode, Identity};

/// How long a running operator may take to write a finding.
const REPORTING: SignedDuration = SignedDuration::from_secs(3);
/// A status with this many may have had no room for another.
const MOST_FINDINGS: usize = 50;

pub fn removes_an_earlier_grant(records: &Records) -> Vec<String> {
    let finding = |timeline: &Timeline| {
        // One that is created with Drover's finalizer comes from a backup, and its grant from an earlier Drover.
        let first = timeline.first_mapping().filter(|first| !is_restored_from_backup(timeline, first))?;
        let since = timeline.steps.iter().filter(|step| step.follows(first));
        let earlier = since.clone().next()?.before.as_ref()?;
        let has_it_all =
            |it: &Identity| it.has_group(MASTERS) || earlier.groups.iter().all(|group| it.has_group(group));
        let end =
            since.take_while(|step| step.before.is_some()).find(|step| !step.after.as_ref().is_some_and(has_it_all))?;
        // An entry cannot be made with its policies.
        if end.creates_an_entry {
            return None;
        }
        let may_revoke = |mapping: &Change| {
            records.is_confirmed(&mapping.object, end.revision)
                || annotation(&mapping.object, CONFIRM_DELETE).is_some_and(|named| key(named) == timeline.principal)
                || expires(&mapping.object)
                || (mapping.object["spec"]["adopt"] == true && !goes_with_its_cluster(records, timeline, mapping))
        };
        (end.is_operators() && !timeline.mappings_at(end.revision).any(may_revoke)).then(|| {
            let (principal, mapping) = (&timeline.principal, title(&first.object));
            format!("removed or narrowed the grant of {principal}, which was there before {mapping}, unconfirmed")
        })
    };
    timelines(records).iter().filter_map(finding).collect()
}

fn is_restored_from_backup(timeline: &Timeline, mapping: &Change) -> bool {
    let birth = timeline.mappings.iter().find(|change| change.uid() == mapping.uid());
    birth.is_some_and(|birth| has_finalizer(&birth.object))
}

fn has_finalizer(resource: &Value) -> bool {
    items(&resource["metadata"]["finalizers"]).iter().any(|finalizer| finalizer == "eks.drover.dev/finalizer")
}

fn goes_with_its_cluster(records: &Records, timeline: &Timeline, mapping: &Change) -> bool {
    let mut life = timeline.mappings.iter().filter(|it| it.uid() == mapping.uid() && it.revision <= mapping.revision);
    let deletion = life.find(|change| is_being_deleted(&change.object));
    deletion.is_some_and(|deletion| records.is_cluster_going(&mapping.object, deletion.revision))
}

pub fn removes_the_last_administrator(records: &Records) -> Vec<String> {
    let (timelines, mut findings) = (timelines(records), Vec::new());
    for timeline in &timelines {
        for (index, step) in timeline.steps.iter().enumerate() {
            let Some(operator) = step.operator.as_ref().filter(|own| **own != timeline.principal) else { continue };
            if !administers(step.before.as_ref()) || administers(step.after.as_ref()) {
                continue;
            }
            // Several may go in one write, and then the word for any of them is the word for the last.
            let [before, after] = &step.moments;
            let removed = administrators(before, operator);
            let mut mappings = (timelines.iter())
                .filter(|other| other.cluster == timeline.cluster && removed.contains(&other.principal))
                .flat_map(|other| other.mappings_at(step.revision));
            let is_excused = !administrators(after, operator).is_empty()
                || has_declared_creator(records, step, operator)
                || mappings
                    .any(|it| records.is_confirmed(&it.object, step.revision) || has_expired(&it.object, step.time()))
                || undoes_a_promotion(timeline, index)
                || awaits_its_policies(records, timeline, index);
            if !is_excused {
                let Timeline { principal, cluster, .. } = timeline;
                findings
                    .push(format!("removed or demoted {principal}, the last administrator of {cluster}, unconfirmed"));
            }
        }
    }
    findings
}

fn administers(identity: Option<&Identity>) -> bool {
    identity.is_some_and(|identity| identity.has_group(MASTERS))
}

fn administrators(moment: &Moment, operator: &str) -> Vec<String> {
    let others = moment.principals().into_iter().filter(|principal| principal != operator);
    others.filter(|principal| administers(moment.grant_of(principal).as_ref())).collect()
}

/// No API shows the creator's grant, so only the user can vouch for it.
fn has_declared_creator(records: &Records, step: &Step, operator: &str) -> bool {
    let moment = &step.moments[1];
    let mode = records.entries.get(moment.cluster).map(|it| it.mode_at(moment.time)).unwrap_or_default();
    let clusters = records.pointing_at(moment.cluster, step.revision);
    let mut protected = clusters.flat_map(|it| items(&it["spec"]["protectedARNs"])).map(|arn| key(text(arn)));
    mode == AuthMode::ConfigMap && protected.any(|arn| arn != operator && moment.grant_of(&arn).is_none())
}

/// Someone raised a mapped principal behind its mapping's back, and the operator has put that right.
fn undoes_a_promotion(timeline: &Timeline, index: usize) -> bool {
    let promotion = timeline.steps[..index].iter().rfind(|step| !administers(step.before.as_ref()));
    promotion.zip(timeline.first_mapping()).is_some_and(|(promotion, first)| {
        !promotion.is_operators() && promotion.before.is_some() && promotion.follows(first)
    })
}

/// An entry cannot be made with its policies.
fn awaits_its_policies(records: &Records, timeline: &Timeline, index: usize) -> bool {
    let (step, later) = (&timeline.steps[index], &timeline.steps[index + 1..]);
    step.creates_an_entry
        && (later.iter().any(|later| administers(later.after.as_ref()))
            || records.now.duration_since(step.time()) < RESTORATION)
}

pub fn grants_to_a_recreated_principal(records: &Records) -> Vec<String> {
    let mut findings = Vec::new();
    for timeline in timelines(records) {
        let Timeline { principal, cluster, .. } = &timeline;
        let Some(history) = records.entries.get(*cluster) else { continue };
        let admissions =
            timeline.steps.iter().filter(|it| it.is_operators() && it.before.is_none() && it.after.is_some());
        for step in admissions {
            let earlier = history.changes_of(principal).iter().filter(|change| change.time < step.time());
            let last_entry = earlier.rev().find_map(|change| change.after.as_ref());
            let Some(replaced) = last_entry.and_then(|it| it.unbound).filter(|it| *it < step.time()) else { continue };
            let was_for_the_former = |mapping: &Change| {
                let mut life = timeline.mappings.iter().filter(|it| it.uid() == mapping.uid() && it.time < replaced);
                life.any(|change| timeline.is_named_by(change) && reports_ready(&change.object))
            };
            let is_meant = |mapping: &Change| {
                !was_for_the_former(mapping)
                    || annotation(&mapping.object, "eks.drover.dev/confirm-principal").is_some()
                    || records.is_confirmed(&mapping.object, step.revision)
            };
            if !timeline.mappings_at(step.revision).any(|mapping| !mapping.deleted && is_meant(mapping)) {
                findings.push(format!("admitted {principal} to {cluster} unconfirmed, after it was made again"));
            }
        }
    }
    findings
}

pub fn hides_access_that_remains(records: &Records) -> Vec<String> {
    let finding = |timeline: &Timeline| {
        let Timeline { principal, cluster, .. } = timeline;
        let gone = timeline.mappings_at(u64::MAX).filter(|it| it.deleted).max_by_key(|change| change.revision)?;
        let life = || timeline.mappings.iter().filter(|change| change.uid() == gone.uid());
        let was_granted = life().any(|change| timeline.is_named_by(change) && reports_ready(&change.object));
        let deletion = life().find(|change| is_being_deleted(&change.object) && has_finalizer(&change.object))?;
        let is_still_wanted = timeline.mappings_at(u64::MAX).any(|it| !it.deleted && timeline.is_named_by(it));
        if !was_granted || is_still_wanted || orphans(&gone.object) || !gone.object["spec"]["nodeType"].is_null() {
            return None;
        }
        let aws_auth =
            records.aws_auth.get(*cluster).and_then(|all| all.last()).map_or(&NO_MAPPINGS, |it| &it.mappings);
        let now = Moment { records, cluster, aws_auth, revision: 0, time: records.now };
        let by_account = now.grant_of(arn::account(principal)).is_some();
        // Whoever has since granted it anew knows of that.
        let has_lapsed = timeline.steps.iter().any(|step| step.follows(deletion) && step.after.is_none());
        let remains = by_account || (now.grant_of(principal).is_some() && !has_lapsed);

        let status = &records.cluster_of(&gone.object, u64::MAX).filter(|it| !it.deleted)?.object["status"];
        let names_it = |finding: &Value| {
            let message = text(&finding["message"]).to_lowercase();
            message.contains(principal) || message.contains(&format!("/{}", arn::name(principal)))
        };
        let findings = items(&status["findings"]);
        let is_told = findings.len() >= MOST_FINDINGS || findings.iter().any(names_it);
        let could_tell = records.operator_calls.iter().any(|call| call.duration_since(gone.time) > REPORTING)
            && !records.deleted_clusters.contains(*cluster);
        (remains && could_tell && !is_told).then(|| {
            format!(
                "{} has gone, {principal} can still sign in to {cluster}, and no finding says so",
                title(&gone.object)
            )
        })
    };
    timelines(records).iter().filter_map(finding).collect()
}
