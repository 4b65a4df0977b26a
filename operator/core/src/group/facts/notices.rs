//! What AWS has in store for a group's instances, and who drains them first.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use crate::group::{Facts, Hook, Instance, Revision};

/// What EC2 says of an instance.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    Spot { ends_at: Timestamp },
    FailedCheck { since: Timestamp },
    Event { code: String, not_before: Option<Timestamp> },
}

impl Notice {
    /// Whether an answer of this time is reason to act. A status check that fails briefly is often a reboot.
    pub fn is_lasting(&self, read_at: Timestamp) -> bool {
        !matches!(self, Self::FailedCheck { since } if read_at.duration_since(*since) < SignedDuration::from_mins(2))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Notices {
    /// The most urgent of each instance, by its id.
    pub by_instance: BTreeMap<String, Notice>,
    /// Whether this process has read the instances' status yet.
    pub has_status: bool,
    /// The reads that IAM denies.
    pub denied: BTreeSet<&'static str>,
}

/// An Auto Scaling group's termination hooks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hooks {
    pub names: Vec<String>,
    pub read_at: Timestamp,
    /// The call about them that AWS has refused since.
    pub refusal: Option<Refusal>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// As IAM names it.
    pub action: &'static str,
    /// The service's words. `None` if it was IAM that said no.
    pub message: Option<String>,
}

impl Hooks {
    pub fn has_own(&self) -> bool {
        self.names.iter().any(|name| name == Hook::OF_DROVER)
    }

    pub fn foreign(&self) -> Option<&str> {
        self.names.iter().map(String::as_str).find(|name| *name != Hook::OF_DROVER)
    }
}

impl Facts {
    /// Whether a process that has just started is to decide nothing yet. Without the instances' status, it would take
    /// nodes that were due for recovered.
    pub fn awaits_instance_status(&self) -> bool {
        let had_due_nodes = self.group.status.as_ref().is_some_and(|status| !status.replacement.nodes.is_empty());
        let is_polled = self.revisions.iter().any(|it| it.is_self_managed() && it.instances().next().is_some());
        let is_overdue = self.now.duration_since(self.watched_since) > SignedDuration::from_mins(2);
        had_due_nodes && is_polled && !self.notices.has_status && !is_overdue
    }

    /// As this process last read them.
    pub fn hooks_of(&self, revision: &Revision) -> Option<&Hooks> {
        self.hooks.as_ref()?.get(&revision.scaling_group.as_ref()?.name)
    }

    /// The hook that drains a self-managed revision, as read or else as the status has it.
    pub fn termination_hook(&self, revision: &Revision) -> Option<&str> {
        if let Some(hooks) = self.hooks_of(revision) {
            return hooks.foreign().or(hooks.has_own().then_some(Hook::OF_DROVER));
        }
        let mut shown = self.group.status.iter().flat_map(|status| &status.revisions);
        shown.find(|shown| shown.stack_name == revision.stack.name)?.termination_hook.as_deref()
    }

    /// Whether draining what AWS terminates is left to Drover, and not to EKS or to someone else's hook.
    pub fn is_watching(&self, revision: &Revision) -> bool {
        revision.is_self_managed() && self.termination_hook(revision).is_none_or(|name| name == Hook::OF_DROVER)
    }

    pub fn notice_of(&self, revision: &Revision, instance: &Instance) -> Option<&Notice> {
        self.notices.by_instance.get(&instance.id).filter(|_| self.is_watching(revision))
    }

    /// When EC2 takes a Spot instance back.
    pub fn reclaimed_at(&self, revision: &Revision, instance: &Instance) -> Option<Timestamp> {
        match self.notice_of(revision, instance) {
            Some(Notice::Spot { ends_at }) => Some(*ends_at),
            _ => None,
        }
    }
}
