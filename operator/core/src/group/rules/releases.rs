//! Keeping `status.releases`, by which other groups promote a release or refuse it.

use drover_crds::{Finding, Release, ReleasePeriod, Severity};
use jiff::Timestamp;

use super::planner::Planner;
use crate::group::facts::promotion::Bar;
use crate::group::step::{Rule, Step};
use crate::group::{Facts, Revision};
use crate::report::{clip, stored};

const MAX_KEPT: usize = 6;
const NEVER_PROMOTED: &str = "never-promoted";

impl Planner<'_> {
    /// Stops a roll to a release that is unproven, or known to be bad. A group without nodes takes an unproven one.
    pub fn await_release(&mut self, stack_name: &str, release: &Release) -> Rule {
        let facts = self.facts;
        if facts.revisions.iter().any(|it| it.deployed.record.release() == *release) || facts.is_authority_urgent() {
            return Ok(());
        }
        let bar = if self.spec.follows_releases() {
            facts.bar(release).filter(|bar| facts.base().is_some() || bar.is_refusal())
        } else {
            let is_held = facts.base().is_some() && !self.is_urgent(stack_name);
            facts.failure_in(&self.spec.cluster, release).or_else(|| facts.restoring()).filter(|_| is_held)
        };
        let Some(bar) = bar else { return Ok(()) };
        self.give_up_launch();
        Err(Step::report(bar.report(release)).or_until(bar.ends_at()).into())
    }

    pub fn note_failed(&mut self, release: Option<Release>) {
        let failed = &mut self.status.releases.failed;
        if let Some(release) = release.filter(|release| !failed.contains(release)) {
            failed.push(release);
            failed.drain(..failed.len().saturating_sub(MAX_KEPT));
        }
    }

    /// Returns when a release that waits may be taken.
    pub fn note_releases(&mut self, is_at_rest: bool) -> Option<Timestamp> {
        self.note_failed(self.status.verdict.as_ref().and_then(|verdict| verdict.failed_release.clone()));
        self.note_served(is_at_rest);
        let facts = self.facts;
        let oldest = facts.revisions.first()?;
        self.note_offered(oldest);

        let follows = self.spec.follows_releases();
        let mistake = follows.then(|| facts.mistake_in_following(&oldest.deployed.record.release())).flatten();
        let findings = &mut self.status.progress.findings;
        findings.retain(|finding| finding.code != NEVER_PROMOTED);
        findings.extend(mistake.filter(Bar::is_mistake).map(|bar| Finding {
            severity: Severity::Warning,
            code: NEVER_PROMOTED.into(),
            message: clip(&format!("a new release {bar}")),
        }));

        let serving = self.target.filter(|_| follows);
        let waiting = serving.and_then(Revision::recommended).and_then(|release| Some((facts.bar(&release)?, release)));
        self.status.releases.waiting = waiting.as_ref().map(|(bar, release)| clip(&bar.report(release).message));
        if self.target.is_some() && facts.revisions.len() == 1 && self.status.rollout.is_none() {
            let was_tried = |it: &Release| {
                self.status.verdict.as_ref().is_some_and(|verdict| verdict.latest.as_ref() == Some(&it.release_version))
            };
            let orderable = waiting.filter(|(bar, release)| *bar != Bar::Blocked && !was_tried(release));
            self.spend_stale_order(oldest);
            match orderable {
                Some((_, release)) => self.note_due(&facts.revision_name(&release), &release),
                None => self.status.due_roll = None,
            }
        }
        facts.newer_releases(serving?).iter().filter_map(|release| facts.bar(release)?.ends_at()).min()
    }

    /// A release serves from when all the nodes run it until none does.
    fn note_served(&mut self, is_at_rest: bool) {
        let (facts, releases) = (self.facts, &mut self.status.releases);
        let is_run = |release: &Release| {
            facts.revisions.iter().any(|it| it.deployed.record.release() == *release && it.instances().next().is_some())
        };
        for period in releases.served.iter_mut().filter(|it| it.until.is_none() && !is_run(&it.release)) {
            period.until = Some(stored(facts.now));
        }
        let [only] = facts.revisions.as_slice() else { return };
        let release = only.deployed.record.release();
        let is_open = releases.served.iter().any(|it| it.until.is_none() && it.release == release);
        if let Some(since) = serving_since(facts, only).filter(|_| is_at_rest && !is_open) {
            let roll = self.status.history.last().filter(|roll| roll.stack_name == only.stack.name);
            let since = roll.and_then(|roll| roll.ended_at.as_ref()).map_or(since, |end| since.max(end.0));
            releases.failed.retain(|failed| *failed != release);
            // A group that is often scaled to zero must not crowd out its other releases.
            let longest =
                releases.served.iter().filter(|it| it.release == release).max_by_key(|it| length(it)).cloned();
            releases.served.retain(|it| it.release != release || Some(it) == longest.as_ref());
            releases.served.push(ReleasePeriod { release, since: stored(since), until: None });
            releases.served.drain(..releases.served.len().saturating_sub(MAX_KEPT));
        }
    }

    fn note_offered(&mut self, oldest: &Revision) {
        let (record, offered) = (&oldest.deployed.record, &mut self.status.releases.offered);
        let (own, recommended) = (record.release(), oldest.recommended());
        offered.retain(|it| {
            recommended.is_some()
                && it.release.is_in_line_with(&own)
                && record.resolved.image.is_older_than(&it.release.release_version)
        });
        if let Some(release) = recommended.filter(|release| offered.iter().all(|it| it.release != *release)) {
            offered.push(ReleasePeriod { release, since: stored(self.facts.now), until: None });
            // The first says since when the nodes have been outdated.
            if offered.len() > MAX_KEPT {
                offered.remove(1);
            }
        }
    }
}

fn length(period: &ReleasePeriod) -> Option<jiff::SignedDuration> {
    Some(period.until.as_ref()?.0.duration_since(period.since.0))
}

/// When its roll ended, as nearly as can be told without the status: a roll ends with its last node and an update of the stack.
fn serving_since(facts: &Facts, revision: &Revision) -> Option<Timestamp> {
    let nodes = revision.instances().filter_map(|instance| facts.node_of(instance)).filter(|node| node.is_ready());
    let joined: Vec<_> = nodes.map(|node| node.registered.unwrap_or(facts.now)).collect();
    let updated = revision.stack.updated.unwrap_or(revision.stack.created);
    Some(updated.clamp(*joined.iter().min()?, *joined.iter().max()?))
}
