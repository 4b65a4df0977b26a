//! Keeping `status.dueRoll` and `status.history`.

use drover_crds::{DueRoll, Release, RollOutcome, RollRecord, keys};

use super::planner::Planner;
use crate::group::Revision;
use crate::report::{clip, stored};
use crate::text::some_of;

impl Planner<'_> {
    pub fn note_due(&mut self, stack_name: &str, release: &Release) {
        let id = self.facts.roll_id(stack_name);
        let known = self.status.due_roll.take().filter(|roll| roll.id == id);
        let since = known.map_or(stored(self.facts.now), |roll| roll.since);
        self.status.due_roll = Some(DueRoll { id, release_version: release.release_version.clone(), since });
    }

    pub fn note_begun(&mut self, stack_name: &str, release: &Release) {
        let (facts, number) = (self.facts, self.facts.roll_number(stack_name));
        if self.status.history.last().is_some_and(|last| last.number == number) {
            return;
        }
        self.close_roll(RollOutcome::Superseded, None);
        let others = || facts.revisions.iter().filter(|revision| revision.stack.name != stack_name);
        let Some(old) = facts.base().filter(|base| base.stack.name != stack_name).or(others().next()) else { return };
        self.open_roll(stack_name, old, &release.release_version);
    }

    /// For a group that needs no roll. One that was ordered and never began uses up its number, and the order with it.
    pub fn spend_stale_order(&mut self, only: &Revision) {
        let Some((stack_name, _)) = self.facts.annotation(keys::ROLLOUT_NOW).and_then(|id| id.rsplit_once('/')) else {
            return;
        };
        let is_begun = self.status.history.last().is_some_and(|last| last.number == self.facts.roll_number(stack_name));
        if self.facts.is_ordered(keys::ROLLOUT_NOW, stack_name) && !is_begun {
            self.open_roll(&clip(stack_name), only, &only.deployed.record.resolved.image.release_version);
            self.close_roll(RollOutcome::Superseded, None);
        }
    }

    fn open_roll(&mut self, stack_name: &str, old: &Revision, to_release: &str) {
        let history = &mut self.status.history;
        history.push(RollRecord {
            number: self.facts.roll_number(stack_name),
            stack_name: stack_name.into(),
            cause: some_of(self.facts.differences(old)),
            from_release: old.deployed.record.resolved.image.release_version.clone(),
            to_release: to_release.into(),
            started_at: stored(self.facts.now),
            ended_at: None,
            outcome: RollOutcome::InProgress,
            evidence: None,
        });
        history.drain(..history.len().saturating_sub(RollRecord::MAX_KEPT));
    }

    pub fn close_roll(&mut self, outcome: RollOutcome, evidence: Option<&str>) {
        if let Some(open) = self.status.history.last_mut().filter(|last| last.outcome == RollOutcome::InProgress) {
            (open.outcome, open.ended_at, open.evidence) =
                (outcome, Some(stored(self.facts.now)), evidence.map(String::from));
        }
    }

    /// For a group that has no roll under way.
    pub fn note_end_of_roll(&mut self) {
        let ([only], None) = (self.facts.revisions.as_slice(), &self.status.rollout) else { return };
        let has_arrived = self.status.history.last().is_some_and(|last| last.stack_name == only.stack.name);
        if has_arrived {
            self.close_roll(RollOutcome::Completed, None);
        } else if self.target.is_some() {
            self.close_roll(RollOutcome::Superseded, None);
        }
    }
}
