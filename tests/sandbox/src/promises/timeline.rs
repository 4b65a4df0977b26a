//! Each person's access to a cluster over time, whichever backend gave it, beside the mappings that named them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::standing::Moment;
use crate::authenticator::{Mappings, NO_MAPPINGS, Section};
use crate::aws::arn::key;
use crate::aws::eks::access::EntryChange;
use crate::kubernetes::{Change, text};
use crate::records::{MAPPING, Records};
use crate::{AwsAuthRevision, Identity, Writer};

/// A role, user or account in one cluster.
pub struct Timeline<'a> {
    pub cluster: &'a str,
    /// By [`key`].
    pub principal: String,
    /// Oldest first.
    pub steps: Vec<Step<'a>>,
    /// Every version of every mapping that has ever named it, oldest first.
    pub mappings: Vec<&'a Change>,
}

/// A write that concerned one principal. An access entry counts from when it is written.
pub struct Step<'a> {
    pub before: Option<Identity>,
    pub after: Option<Identity>,
    /// The cluster just before, and just after.
    pub moments: [Moment<'a>; 2],
    /// The operator's own principal, if the write is the operator's.
    pub operator: Option<String>,
    /// Zero for someone else's change of an access entry.
    pub revision: u64,
    pub creates_an_entry: bool,
}

impl<'a> Step<'a> {
    fn new(principal: &str, moments: [Moment<'a>; 2], writer: &Writer, caller: Option<&str>, revision: u64) -> Self {
        let [before, after] = moments.map(|moment| moment.grant_of(principal));
        let operator = (*writer == Writer::Operator).then(|| key(caller.unwrap_or_default()));
        Self { before, after, moments, operator, revision, creates_an_entry: false }
    }

    pub fn time(&self) -> Timestamp {
        self.moments[1].time
    }

    pub fn is_operators(&self) -> bool {
        self.operator.is_some()
    }

    pub fn follows(&self, change: &Change) -> bool {
        if self.revision == 0 { self.time() > change.time } else { self.revision >= change.revision }
    }
}

impl<'a> Timeline<'a> {
    /// The mappings that had named it by a revision, each as it last was by then.
    pub fn mappings_at(&self, revision: u64) -> impl Iterator<Item = &'a Change> + use<'a> {
        let earlier = || self.mappings.iter().copied().filter(|change| change.revision <= revision);
        let naming: BTreeSet<_> = earlier().filter(|change| self.is_named_by(change)).map(Change::uid).collect();
        let latest = earlier().filter(|change| naming.contains(change.uid())).map(|change| (change.uid(), change));
        latest.collect::<BTreeMap<_, _>>().into_values()
    }

    pub fn first_mapping(&self) -> Option<&'a Change> {
        self.mappings.iter().copied().find(|change| self.is_named_by(change))
    }

    pub fn is_named_by(&self, mapping: &Change) -> bool {
        principal_of(&mapping.object) == self.principal
    }
}

impl Moment<'_> {
    /// What a person has by an entry of their own, once all changes so far have taken effect.
    pub fn grant_of(&self, principal: &str) -> Option<Identity> {
        let history = self.records.entries.get(self.cluster);
        if !principal.starts_with("arn:") {
            return (self.reads_aws_auth() && self.aws_auth.admits_account(principal)).then(Identity::default);
        }
        let entry = history.and_then(|it| it.destined(principal, self.time));
        if entry.is_none() && self.aws_auth.entry_for(principal).is_none() {
            return None;
        }
        self.with_entry(principal, entry).filter(is_person)
    }

    pub fn reads_aws_auth(&self) -> bool {
        self.records.entries.get(self.cluster).is_none_or(|it| it.mode_at(self.time).reads_aws_auth())
    }

    /// All who are named in aws-auth, or have ever had an access entry.
    pub fn principals(&self) -> BTreeSet<String> {
        let with_entries = self.records.entries.get(self.cluster).into_iter().flat_map(|it| it.changes.keys().cloned());
        self.aws_auth.entries.iter().map(|entry| key(entry.principal())).chain(with_entries).collect()
    }
}

pub fn is_person(identity: &Identity) -> bool {
    !identity.has_group("system:nodes")
}

pub fn principal_of(mapping: &Value) -> String {
    key(mapping["spec"]["account"].as_str().unwrap_or(text(&mapping["spec"]["arn"])))
}

/// The people and accounts of an aws-auth, as they are written.
pub fn people_in(aws_auth: &Mappings) -> BTreeMap<String, Identity> {
    let people = aws_auth.entries.iter().filter_map(|entry| {
        let identity = match entry.section {
            Section::Accounts => Identity::default(),
            Section::Roles | Section::Users => aws_auth.entry_for(entry.principal())?.clone(),
        };
        is_person(&identity).then(|| (entry.principal().to_lowercase(), identity))
    });
    people.collect()
}

/// Those of the principals that a mapping has named.
pub fn timelines(records: &Records) -> Vec<Timeline<'_>> {
    let clusters: BTreeSet<_> = records.aws_auth.keys().chain(records.entries.keys()).collect();
    clusters.into_iter().flat_map(|cluster| timelines_of(records, cluster)).collect()
}

fn timelines_of<'a>(records: &'a Records, cluster: &'a str) -> Vec<Timeline<'a>> {
    let mut all = BTreeMap::new();
    for (principal, mappings) in mappings_by_principal(records, cluster) {
        all.insert(principal.clone(), Timeline { cluster, principal, steps: Vec::new(), mappings });
    }
    let revisions = records.aws_auth.get(cluster).map(Vec::as_slice).unwrap_or_default();
    let moment = |aws_auth: Option<&'a AwsAuthRevision>, time| {
        let (aws_auth, revision) = aws_auth.map_or((&NO_MAPPINGS, 0), |it| (&it.mappings, it.revision));
        Moment { records, cluster, aws_auth, revision, time }
    };
    let mut previous = None;
    for write in revisions {
        let moments = [previous.replace(write), Some(write)].map(|aws_auth| moment(aws_auth, write.time));
        let said = |principal: &str| {
            moments.map(|it| (it.aws_auth.entry_for(principal), it.aws_auth.admits_account(principal)))
        };
        for Timeline { principal, steps, .. } in all.values_mut() {
            let [before, after] = said(principal);
            if before != after {
                steps.push(Step::new(principal, moments, &write.writer, write.principal.as_deref(), write.revision));
            }
        }
    }
    for Timeline { principal, steps, .. } in all.values_mut() {
        let mut had_entry = false;
        let changes = records.entries.get(cluster).map(|it| it.changes_of(principal)).unwrap_or_default();
        for EntryChange { author, time, after, .. } in changes {
            let aws_auth = revisions.iter().rfind(|it| it.revision <= author.revision || it.time < *time);
            let moments = [*time - SignedDuration::from_nanos(1), *time].map(|time| moment(aws_auth, time));
            let step = Step::new(principal, moments, &author.writer, author.principal.as_deref(), author.revision);
            steps.push(Step { creates_an_entry: !had_entry && after.is_some(), ..step });
            had_entry = after.is_some();
        }
        steps.sort_by_key(|step| step.moments[1].revision);
    }
    all.into_values().collect()
}

fn mappings_by_principal<'a>(records: &'a Records, cluster: &str) -> BTreeMap<String, Vec<&'a Change>> {
    let mut lives = BTreeMap::<_, Vec<_>>::new();
    for change in records.revisions_of(MAPPING) {
        lives.entry(change.uid()).or_default().push(change);
    }
    let mut all = BTreeMap::<_, Vec<&Change>>::new();
    for life in lives.into_values().filter(|life| records.is_for(&life[0].object, cluster)) {
        for principal in life.iter().map(|change| principal_of(&change.object)).collect::<BTreeSet<_>>() {
            all.entry(principal).or_default().extend(&life);
        }
    }
    for changes in all.values_mut() {
        changes.sort_by_key(|change| change.revision);
    }
    all
}
