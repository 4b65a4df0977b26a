//! What a process has read, and when. A write is judged by this, and not by what the operator says of itself.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use tokio::task::Id;

use crate::faults::{Faults, LAG};
use crate::history::{Mode, Service};
use crate::world::Grounds;

/// For how long the access pass goes by an answer of AWS's, and how long it may take to ask for one.
const ANSWER_KEEPS: SignedDuration = SignedDuration::from_secs(15);

#[derive(Default)]
pub struct Journal {
    /// Each reconcile is a task, and so is each piece of work that an access pass starts.
    tasks: BTreeMap<Id, Task>,
    pass_began: Timestamp,
    /// When the last look at what uses the node roles began and ended.
    usage_read: Option<(Timestamp, Timestamp)>,
    /// Reconciles share these reads, so one task may make another's.
    pub stacks_read: Timestamp,
    pub scaling_group_read: Timestamp,
    pub in_charge_since: Option<Timestamp>,
    pub saw_deletion: bool,
    pub mode: Mode,
}

#[derive(Clone, Copy)]
pub struct Task {
    began: Timestamp,
    /// When the last access pass before it began, unless it is one itself.
    pass_began: Timestamp,
    /// When it read its group from storage.
    pub group_read: Option<Timestamp>,
    pub has_listed_nodes: bool,
}

impl Journal {
    /// The task that is calling.
    pub fn task(&mut self, now: Timestamp) -> &mut Task {
        let new = Task { began: now, pass_began: self.pass_began, group_read: None, has_listed_nodes: false };
        self.tasks.entry(tokio::task::id()).or_insert(new)
    }

    pub fn note_pass(&mut self, now: Timestamp) {
        (self.pass_began, self.task(now).pass_began) = (now, now);
    }

    pub fn note_usage_read(&mut self, now: Timestamp) {
        self.usage_read = Some((self.task(now).began, now));
    }

    /// Those of the calling task's write. `needs_scaling_group` says that the write is about one.
    pub fn grounds(&mut self, service: Service, needs_scaling_group: bool, faults: &Faults, now: Timestamp) -> Grounds {
        let task = *self.task(now);
        let is_direct = task.group_read.is_some_and(|read| {
            task.has_listed_nodes
                && self.stacks_read >= read
                && (!needs_scaling_group || self.scaling_group_read >= read)
        });
        let mut began = task.group_read.unwrap_or(task.began);
        let mut knows_usage = false;
        if service == Service::Access {
            let looked = task.pass_began - ANSWER_KEEPS;
            // An answer that was held back counts as new when it comes.
            let held =
                faults.holds.values().filter(|(_, until)| *until >= looked).map(|(since, _)| *since - ANSWER_KEEPS);
            began = held.fold(looked, Timestamp::min);
            if let Some((usage_began, _)) = self.usage_read.filter(|(_, ended)| *ended >= began) {
                (began, knows_usage) = (began.min(usage_began), true);
            }
        }
        let Self { in_charge_since, saw_deletion, mode, .. } = *self;
        Grounds { began: began - LAG, is_direct, knows_usage, holds_leases: false, in_charge_since, saw_deletion, mode }
    }
}
