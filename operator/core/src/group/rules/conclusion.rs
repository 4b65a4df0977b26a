//! From the step that the rules came to, and all that they noted on the way, to a decision.

use drover_crds::Reason;
use drover_crds::condition::{AVAILABLE, READY};

use super::planner::{Planner, claim_of};
use super::readiness::ready_nodes;
use crate::group::Decision;
use crate::group::departure::POLL;
use crate::group::recall::summarise;
use crate::group::revision_status::describe;
use crate::group::step::Step;
use crate::precheck::AsDependent;

impl Planner<'_> {
    pub fn conclude(mut self, Step { action, report, recheck_at }: Step) -> Decision {
        let facts = self.facts;
        let node_patches = self.node_patches();
        let kept_stacks = self.findings_of_kept_stacks();
        let watches_pods = !self.status.drain.awaited.is_empty() && self.status.drain.failure.is_none();
        let recheck_at = recheck_at
            .into_iter()
            .chain(self.recheck_for_newcomers())
            .chain(watches_pods.then(|| self.after(POLL)))
            .min();
        self.retire_diagnosis(action.as_ref());
        let availability = self.availability().report(self.found_cause());
        let status = &mut self.status;
        let keeps_nodes = report.reason == Reason::DeletionHeld && !facts.revisions.is_empty();
        if facts.group.dependent().is_deleted() && !keeps_nodes {
            status.progress.conditions.retain(|condition| condition.type_ != AVAILABLE);
        } else if status.progress.condition(READY).is_some() {
            // `Ready` comes first: kstatus takes a status that has conditions and lacks that one for healthy.
            let (holds, generation) = (availability.is_ready(), facts.generation());
            availability.write_condition(AVAILABLE, holds, &mut status.progress, generation, facts.now);
        }
        if status.rollout.is_none() && status.replacement.size.is_none() {
            status.drain.zonal_nodes.clear();
        }
        if let Some(origin) = facts.origin() {
            status.adopted_stack = Some(origin.stack_name.clone());
        }
        let role = self.target.map(claim_of).or_else(|| status.claims.as_ref()?.last().cloned());
        status.role_arn = role.map(|claim| claim.role_arn);
        status.available_release = self.target.or(facts.base()).and_then(|revision| revision.available_release.clone());
        status.revisions = facts.revisions.iter().map(|revision| describe(facts, revision)).collect();
        // A roll needs the total from before its last request until EKS has carried that out.
        if status.rollout.is_none() || facts.being_resized().is_none() {
            status.size = facts.total_size();
        }
        status.ready_nodes = ready_nodes(facts);
        status.template_summary = summarise(facts);
        if facts.claim_result.is_about(&facts.group.metadata) {
            status.progress.findings = facts.claim_result.findings_after(&status.progress.findings);
        }
        status.progress.findings.extend(self.stranded.take().into_iter().chain(kept_stacks));
        if report.is_ready() {
            status.failure = None;
        }
        self.note_displaced_policies();
        self.note_exposure();
        self.note_warnings();
        self.note_end_of_roll();
        let is_at_rest = self.status.rollout.is_none() && availability.is_ready();
        let recheck_at = [recheck_at, self.note_releases(is_at_rest), self.give_up_turn_if_idle(&report)];
        let recheck_at = recheck_at.into_iter().flatten().min();
        let report = self.rolled_back().filter(|_| report.is_ready()).unwrap_or(report);
        Decision { status: self.status, node_patches, action, report, recheck_at }
    }
}
