//! Giving up on a revision. A verdict makes the old revision the target, and the rest is a roll like any other.

use drover_crds::{Reason, Release, RollOutcome, Verdict, keys};
use jiff::Timestamp;

use super::planner::Planner;
use crate::group::departure::Flaw;
use crate::group::resolve::image_choice::can_join;
use crate::group::step::{Rule, Step};
use crate::group::trial::Trial;
use crate::group::{AutoScalingGroup, Revision};
use crate::report::{Report, State, clip, stored};
use crate::saturating::{count, later};
use crate::stack::Phase;
use crate::text::some_of;

/// How many times `settle_time` nodes get to join after Drover has been away.
const LAST_CHANCE: i32 = 4;

impl<'a> Planner<'a> {
    /// Takes the step that the roll came to, and puts a verdict in its place if the trial has failed.
    pub fn judge_trial(&mut self, step: Step) -> Step {
        let Some((trial, target)) = self.trial.zip(self.target).filter(|_| !step.changes_aws()) else { return step };
        let deadline = self.time_joining(trial, target);
        let failure = self.status.drain.failure.as_ref().filter(|failure| failure.is_regression);
        let evidence = match (failure, deadline) {
            (Some(failure), _) => failure.message.clone(),
            (None, Some(deadline)) if self.facts.now >= deadline => match self.why_unjoined(target) {
                Some(why) => format!("no new node was usable after {:#}: {why}", self.spec.join_timeout()),
                None => return step,
            },
            (None, _) => return step.or_until(deadline),
        };
        self.note_failed(self.sole_change(trial.fallback, target));
        if !self.spec.rolls_back() || self.facts.is_paused() {
            return step;
        }
        match self.unfit(trial.fallback).or_else(|| self.unproven(trial)) {
            None => self.pass_verdict(trial.fallback, Some(target), &evidence, RollOutcome::RolledBack),
            Some(why) => {
                let message = format!("{}; Drover does not roll back, because {why}", step.report.message);
                let report = Report { message, ..step.report.clone() };
                step.reporting(report)
            }
        }
    }

    /// Keeps the time for which the new instances have had every chance to join, and gives its end.
    fn time_joining(&mut self, trial: Trial, target: &Revision) -> Option<Timestamp> {
        let facts = self.facts;
        let instances = || target.scaling_group.iter().flat_map(AutoScalingGroup::active);
        // One that has joined and is lost, or that someone has cordoned, is another matter.
        let has_worked = instances().any(|instance| {
            let flaw = facts.node_of(instance).and_then(|node| self.successors.flaws.get(node.name.as_str()));
            facts.has_served(instance) && flaw.is_none_or(|flaw| *flaw == Flaw::Cordoned)
        });
        let is_excused = has_worked
            || self.is_mostly_down(trial.live)
            || self.status.progress.observed_generation != facts.generation()
            || self.status.progress.is_suspended()
            || self.claim_result(&target.deployed.record.resolved.role.key()).is_err()
            || self.found_cause().is_some_and(|(cause, _)| is_no_fault_of(target, trial.fallback, cause));
        let since = &mut self.status.rollout.as_mut()?.unjoined_since;
        if is_excused {
            *since = None;
        } else if instances().next().is_some() {
            since.get_or_insert(stored(facts.now));
        }
        let last_chance = later(facts.watched_since, facts.settle_time.saturating_mul(LAST_CHANCE));
        Some(later(since.as_ref()?.0, self.spec.join_timeout()).max(last_chance))
    }

    /// `None` while there is no instance, as when an autoscaler has just removed it.
    fn why_unjoined(&self, target: &Revision) -> Option<String> {
        let instances = target.scaling_group.iter().flat_map(AutoScalingGroup::active);
        let lacking = some_of(instances.filter_map(|instance| self.what_lacks(instance)));
        let cause = self.found_cause().map(|(_, cause)| format!(": {cause}")).unwrap_or_default();
        (!lacking.is_empty()).then(|| format!("{lacking}{cause}"))
    }

    /// `drover rollout abort` needs no evidence, and no trial.
    pub fn abort_if_ordered(&mut self) -> Rule {
        match self.survivor_of_abort() {
            Some(survivor) if self.unfit(survivor).is_none() => {
                let evidence = "someone ran `drover rollout abort`";
                Err(self.pass_verdict(survivor, self.target, evidence, RollOutcome::Aborted).into())
            }
            _ => Ok(()),
        }
    }

    pub fn unfit_to_abort(&self, stack_name: &str) -> Option<String> {
        if !self.facts.is_ordered(keys::ROLLOUT_ABORTED, stack_name) {
            return None;
        }
        self.survivor_of_abort().map_or(Some("the old revision has been deleted".into()), |it| self.unfit(it))
    }

    /// The last revision that was proven, or else the one that the roll began with.
    fn survivor_of_abort(&self) -> Option<&'a Revision> {
        let id = &self.status.due_roll.as_ref().filter(|_| self.status.verdict.is_none())?.id;
        let proven = self.status.rollout.as_ref()?.proven_stack.as_ref();
        let others = self
            .facts
            .revisions
            .iter()
            .filter(|it| !self.is_target(&it.stack) && it.stack.status.phase() != Phase::Deleting);
        let survivor = others.min_by_key(|it| Some(&it.stack.name) != proven);
        survivor.filter(|_| self.facts.annotation(keys::ROLLOUT_ABORTED) == Some(id))
    }

    /// Why the revision could not launch nodes that join.
    fn unfit(&self, revision: &Revision) -> Option<String> {
        let (facts, record) = (self.facts, &revision.deployed.record);
        let version = &record.resolved.image.kubernetes_version;
        if revision.scaling_group.is_none() {
            Some("the old revision's group has been deleted".into())
        } else if revision.image_expires.is_some_and(|time| time <= facts.now) {
            Some("AWS has withdrawn the old image".into())
        } else if facts.untrusted_authority(revision).is_some_and(|it| it.is_urgent(facts.now)) {
            Some("the old nodes do not trust the cluster's new certificate authority".into())
        } else if facts.cluster.as_ref().is_some_and(|cluster| !can_join(version, cluster)) {
            Some(format!("a kubelet of {version} is too far behind the control plane"))
        } else {
            let refusal = self.claim_result(&record.resolved.role.key()).err();
            refusal.filter(|it| it.state == State::Stalled).map(|it| it.message)
        }
    }

    /// The old nodes are the control group, so they must be seen to work.
    fn unproven(&self, Trial { live, .. }: Trial) -> Option<String> {
        let (served, ready) = self.served_and_ready(live);
        (served < live.desired || self.is_mostly_down(live))
            .then(|| format!("only {ready} of {} old nodes are Ready", live.desired))
    }

    fn is_mostly_down(&self, live: &AutoScalingGroup) -> bool {
        let (served, ready) = self.served_and_ready(live);
        // Instances that have never joined may be cut off too.
        ready * 2 < served || (ready == 0 && live.desired > 0)
    }

    fn served_and_ready(&self, live: &AutoScalingGroup) -> (u32, u32) {
        let served = live.active().filter(|instance| self.facts.has_served(instance));
        (count(served), count(live.active().filter(|instance| self.facts.why_not_ready(instance).is_none())))
    }

    fn pass_verdict(
        &mut self,
        survivor: &Revision,
        failed: Option<&Revision>,
        evidence: &str,
        outcome: RollOutcome,
    ) -> Step {
        let facts = self.facts;
        let tried = self.status.due_roll.take().map(|roll| roll.release_version);
        let verdict = Verdict {
            survivor: survivor.stack.name.clone(),
            evidence: clip(evidence),
            at: stored(facts.now),
            failed_release: failed.and_then(|failed| self.sole_change(survivor, failed)),
            spec: facts.spec_digest(),
            restart: facts.restart_digest(),
            latest: facts
                .offer(survivor)
                .map(|offer| offer.release_version)
                .or(tried)
                .filter(|_| self.spec.follows_releases()),
        };
        self.close_roll(outcome, Some(&verdict.evidence));
        self.status.verdict = Some(verdict);
        Step::report(self.rolling()).until(facts.now)
    }

    /// The new revision's release, if nothing else tells it from the old one.
    fn sole_change(&self, old: &Revision, new: &Revision) -> Option<Release> {
        let (before, after) = (old.deployed.record.release(), new.deployed.record.release());
        (before != after && before.is_in_line_with(&after) && self.facts.differing_fields(&old.deployed).is_empty())
            .then_some(after)
    }

    /// What a group that is back on its old nodes says in place of Ready.
    pub fn rolled_back(&self) -> Option<Report> {
        let verdict = self.status.verdict.as_ref()?;
        let survivor = self.target.filter(|_| self.status.rollout.is_none())?;
        let wants_release = verdict.failed_release.as_ref().is_some_and(|release| !self.facts.is_blocked(release));
        if !wants_release && self.facts.differences(survivor).is_empty() {
            return None;
        }
        let what =
            verdict.failed_release.as_ref().map(|release| format!(" from release {release}")).unwrap_or_default();
        let next = if self.spec.follows_releases() { "wait for a newer release, " } else { "" };
        let message = format!(
            "rolled back{what} at {}, because {}; {next}edit the spec, or run `drover rollout restart` to try again",
            verdict.at.0, verdict.evidence
        );
        Some(Report::stalled(Reason::RolledBack, message))
    }
}

/// Whether the cause is a lack of capacity, or lies in something that both revisions have.
fn is_no_fault_of(new: &Revision, old: &Revision, cause: Reason) -> bool {
    let (new, old) = (&new.deployed.record, &old.deployed.record);
    match cause {
        Reason::InsufficientCapacity | Reason::QuotaExceeded | Reason::SubnetFull | Reason::RoleNotAuthorised => true,
        Reason::RoleLacksPolicy => new.resolved.role.key() == old.resolved.role.key(),
        Reason::SubnetHasNoRoute => new.resolved.subnets == old.resolved.subnets,
        Reason::ControlPlaneUnreachable => {
            new.resolved.subnets == old.resolved.subnets
                && !new.shape.differences(&old.shape).iter().any(|field| field == "spec.securityGroups")
        }
        _ => false,
    }
}
