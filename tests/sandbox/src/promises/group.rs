//! A NodeGroup at one revision: what its user had asked for and allowed, and which nodes it had.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::aws::Owner;
use crate::kubernetes::objects::{annotation, is_being_deleted, is_ready, is_schedulable, name};
use crate::kubernetes::{Change, History, Kind, Life, text};
use crate::records::{Ending, Records};

#[derive(Clone, Copy)]
pub struct Group<'a> {
    pub owner: &'a Owner,
    pub resource: &'a Value,
    pub history: &'a History,
    records: &'a Records,
    revision: u64,
}

impl Ending {
    pub fn group<'a>(&'a self, records: &'a Records) -> Option<Group<'a>> {
        Group::at(records, self.owner.as_ref()?, self.revision)
    }
}

impl<'a> Group<'a> {
    pub fn at(records: &'a Records, owner: &'a Owner, revision: u64) -> Option<Self> {
        let resource = &records.history_of(owner).rfind(|change| change.revision <= revision)?.object;
        Some(Self { owner, resource, history: records.clusters.get(&owner.cluster)?, records, revision })
    }

    pub fn spec(&self) -> &'a Value {
        &self.resource["spec"]
    }

    /// Every Node that it has ever had.
    pub fn nodes(&self) -> impl Iterator<Item = &'a Life> + use<'a> {
        let Self { records, owner, history, .. } = *self;
        history.lives(Kind::Node).filter(move |node| records.node_owners.get(name(&node.first().object)) == Some(owner))
    }

    /// How many of its Nodes pass a test at a revision.
    pub fn count_nodes(&self, revision: u64, test: impl Fn(&Value) -> bool) -> usize {
        self.nodes().filter_map(|node| node.at(revision)).filter(|node| test(node)).count()
    }

    pub fn forces_drains(&self) -> bool {
        self.records.forces_drains(self.owner)
    }

    pub fn allows_stranding(&self) -> bool {
        self.spec()["drain"]["allowStranding"] == true
    }

    /// A duration under `spec.drain`.
    pub fn drain_setting(&self, field: &str) -> Option<SignedDuration> {
        self.spec()["drain"][field].as_str()?.parse().ok()
    }

    /// Whether the user has ordered nodes gone, whatever becomes of their pods.
    pub fn is_under_orders(&self) -> bool {
        self.is_deletion_confirmed()
            || self.is_lowered("desiredCapacity")
            || self.is_lowered("maxSize")
            || self.has_drifted_above_maximum()
    }

    pub fn is_deletion_confirmed(&self) -> bool {
        is_being_deleted(self.resource) && self.records.is_confirmed(self.resource, self.revision)
    }

    pub fn max_surge(&self) -> usize {
        self.allowance("maxSurge", |share| share.div_ceil(100)).unwrap_or(1)
    }

    pub fn max_unavailable(&self) -> usize {
        let allowed = self.allowance("maxUnavailable", |share| share / 100).unwrap_or_default();
        if self.max_surge() == 0 { allowed.max(1) } else { allowed }
    }

    /// How many nodes may be leaving at once.
    pub fn batch(&self) -> usize {
        self.max_surge() + self.max_unavailable()
    }

    /// The last change that left it Ready for its spec.
    pub fn last_ready(&self) -> Option<&'a Change> {
        self.earlier_changes().find(|change| reports_ready(&change.object))
    }

    /// The last change that left it Ready before the operator added nodes to replace this one within the same spec.
    pub fn ready_before_surge(&self, time: Timestamp, leaving: &Life) -> Option<&'a Change> {
        let surges = self.records.surges_at(self.owner, time);
        surges[surges.len().saturating_sub(self.max_surge())..].iter().find_map(|surge| {
            let ready = self.earlier_changes().find(|it| it.time < surge.since && reports_ready(&it.object))?;
            let was_serving = leaving.at(ready.revision).is_some_and(|node| is_schedulable(node));
            (was_serving && ready.object["spec"] == *self.spec()).then_some(ready)
        })
    }

    /// The revision at which the user next edits, restarts or deletes it.
    pub fn next_edit(&self) -> Option<u64> {
        let asked = |it: &'a Value| (&it["spec"], annotation(it, "eks.drover.dev/restarted-at"), is_being_deleted(it));
        let mut later = self.records.history_of(self.owner).filter(|change| change.revision > self.revision);
        later.find(|change| asked(&change.object) != asked(self.resource)).map(|change| change.revision)
    }

    /// A number under `spec.rollout`, or a percentage of the group's nodes, with any that a roll has taken away.
    fn allowance(&self, field: &str, round: impl Fn(usize) -> usize) -> Option<usize> {
        let value = &self.spec()["rollout"][field];
        let revisions = self.last_ready().map(|ready| ready.revision).into_iter().chain([self.revision]);
        let size = revisions.map(|revision| self.count_nodes(revision, |_| true)).max()?;
        let share = || Some(text(value).strip_suffix('%')?.parse::<usize>().ok()? * size);
        count(value).or_else(|| share().map(round))
    }

    /// Whether the group has had more nodes than this field says, ever since the field was given its value.
    fn is_lowered(&self, field: &str) -> bool {
        let value = &self.spec()[field];
        let set = self.earlier_changes().take_while(|change| change.object["spec"][field] == *value).last();
        let (Some(size), Some(set)) = (count(value), set) else { return false };
        let changes = self.nodes().flat_map(Life::versions).map(|version| version.revision);
        let mut revisions = changes.filter(|at| (set.revision..=self.revision).contains(at)).chain([set.revision]);
        revisions.all(|revision| self.count_nodes(revision, |_| true) > size)
    }

    /// Neither the operator's own surge nor a node that is being reclaimed is drift.
    fn has_drifted_above_maximum(&self) -> bool {
        let versions = self.nodes().flat_map(Life::versions).filter(|version| version.revision <= self.revision);
        let Some((maximum, time)) = count(&self.spec()["maxSize"]).zip(versions.map(|it| it.time).max()) else {
            return false;
        };
        let surge = self.records.surges_at(self.owner, time).iter().filter(|surge| surge.size > maximum).count();
        let stays = |node: &Value| is_ready(node) && !self.records.is_reclaimed(name(node), time);
        self.resource["status"]["rollout"].is_null() && self.count_nodes(self.revision, stays) > maximum + surge
    }

    /// Newest first.
    fn earlier_changes(&self) -> impl Iterator<Item = &'a Change> {
        self.records.history_of(self.owner).rev().filter(|change| change.revision <= self.revision)
    }
}

pub fn reports_ready(resource: &Value) -> bool {
    is_ready(resource) && resource["status"]["observedGeneration"] == resource["metadata"]["generation"]
}

pub fn count(value: &Value) -> Option<usize> {
    value.as_u64()?.try_into().ok()
}
