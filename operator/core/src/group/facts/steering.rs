//! What people and earlier verdicts have said about a group's rolls.

use drover_crds::{NodeGroupSpec, RollOutcome, RollRecord, Verdict, keys};
use serde_json::json;

use crate::group::{Facts, Revision};
use crate::text::{digest, short_hash};

impl Facts {
    pub fn is_paused(&self) -> bool {
        self.has_pause_annotation() || self.group.spec.is_paused()
    }

    pub fn has_pause_annotation(&self) -> bool {
        self.annotation(keys::ROLLOUT_PAUSED).is_some()
    }

    /// Its status has yet to show its stacks, so what those have on record counts.
    pub(in crate::group) fn is_restored(&self) -> bool {
        self.group.status.as_ref().is_none_or(|status| status.revisions.is_empty())
    }

    /// The number that the roll to this revision has in the history, or will have.
    pub(in crate::group) fn roll_number(&self, stack_name: &str) -> u32 {
        let last = self.group.status.as_ref().and_then(|status| status.history.last());
        let is_this = |last: &RollRecord| last.outcome == RollOutcome::InProgress && last.stack_name == stack_name;
        last.map_or(1, |last| last.number.saturating_add((!is_this(last)).into()))
    }

    /// A later roll to the same revision has another, so no order carries over to it.
    pub(in crate::group) fn roll_id(&self, stack_name: &str) -> String {
        format!("{stack_name}/{}", self.roll_number(stack_name))
    }

    /// Whether the annotation names the roll to this revision.
    pub(in crate::group) fn is_ordered(&self, key: &str, stack_name: &str) -> bool {
        self.annotation(key).is_some_and(|id| id == self.roll_id(stack_name))
    }

    /// A tenant cannot give this order.
    pub(in crate::group) fn is_ordered_now(&self, stack_name: impl FnOnce() -> String) -> bool {
        self.annotation(keys::ROLLOUT_NOW).is_some()
            && self.tenant().is_none()
            && self.is_ordered(keys::ROLLOUT_NOW, &stack_name())
    }

    /// The last rollback and its survivor, unless something has asked for another try since.
    pub fn verdict(&self) -> Option<(&Verdict, &Revision)> {
        let verdict = if self.is_restored() {
            self.revisions.iter().find_map(|revision| revision.deployed.record.verdict.as_ref())?
        } else {
            self.group.status.as_ref()?.verdict.as_ref()?
        };
        let survivor = self.revisions.iter().find(|revision| revision.stack.name == verdict.survivor)?;
        // A restore from Git loses the restart's annotation, and for a while the offer.
        let is_restarted = self.restart_digest().is_some_and(|restart| Some(restart) != verdict.restart);
        let has_other_release = self.group.spec.follows_releases()
            && self.offer(survivor).is_some_and(|offer| Some(offer.release_version) != verdict.latest);
        let is_cut_off = self.untrusted_authority(survivor).is_some_and(|it| it.is_urgent(self.now));
        let stands = verdict.spec == self.spec_digest() && !is_restarted && !has_other_release && !is_cut_off;
        stands.then_some((verdict, survivor))
    }

    /// Of all that could make new nodes work, or be judged otherwise.
    pub(in crate::group) fn spec_digest(&self) -> String {
        let mut spec = NodeGroupSpec {
            min_size: None,
            max_size: None,
            desired_capacity: None,
            maintenance_windows: None,
            deletion_policy: None,
            suspend: false,
            ..self.group.spec.clone()
        };
        let rollout = spec.rollout.get_or_insert_default();
        (rollout.paused, rollout.after) = (false, Vec::new());
        digest(json!(spec))
    }

    pub(in crate::group) fn restart_digest(&self) -> Option<String> {
        self.annotation(keys::RESTARTED_AT).map(short_hash)
    }
}
