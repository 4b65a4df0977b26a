//! What the resources and the cluster are told.

use drover_crds::{AccessBackend, Finding, Reason};

use super::hold::Hold;
use super::keep_entry::shadowed;
use super::{Merge, Plan};
use crate::access::entries::{EntryRecord, Existence};
use crate::access::ledger::WayIn;
use crate::access::{Claim, ClaimResult, ClaimResults, ClaimantKind, Grant, Intent, Key, Request, findings, salvage};
use crate::report::{Report, State};
use crate::text::some_of;

impl<'a> Merge<'a> {
    pub fn conclude(mut self) -> Plan {
        let mut claim_results: ClaimResults =
            self.inputs.requests.iter().map(|r| (r.claimant.clone(), self.claim_result(r))).collect();
        let mut all_findings = Vec::new();
        for (key, grant) in &self.plan.ledger_after.grants {
            let claims = self.served.get(key).map_or(&[][..], Vec::as_slice);
            let mut found = findings::of_grant(grant, claims, &self.aws_auth, &self.requests);
            found.extend(self.finding_on_entry(key, grant, claims));
            let is_unread = self.plan.looks.contains(key) && self.eks.entries.is_some_and(|it| !it.knows(key));
            for claimant in grant.all_claimants() {
                let Some(claim_result) = claim_results.get_mut(claimant) else { continue };
                claim_result.findings.extend(found.iter().cloned());
                claim_result.findings.sort();
                claim_result.has_unread_entry |= is_unread;
                if let Some(release) = &mut claim_result.release {
                    *release = Err(self.why_still_held(key, grant));
                }
            }
            all_findings.extend(found);
        }
        for Hold { claimants, report } in self.held.values() {
            for claimant in claimants {
                let Some(claim_result) = claim_results.get_mut(claimant) else { continue };
                claim_result.held = Some(report.clone());
                claim_result.release = claim_result.release.take().map(|_| Err(report.clone()));
            }
        }
        for (key, remnant) in &self.plan.ledger_after.remnants {
            let has_failed = self.eks.entries.is_some_and(|entries| entries.failure(key).is_some());
            if remnant.through != WayIn::Unknown || has_failed {
                all_findings.push(findings::of_remnant(remnant));
            }
        }
        if self.inputs.cluster_reads_aws_auth {
            let damage = salvage::damage(&self.aws_auth, &self.plan.salvage);
            all_findings.extend(damage.iter().map(findings::of_damage));
            all_findings.extend(findings::of_unclaimed_node_roles(&self.aws_auth, &self.plan.ledger_after));
            let has_entries = self.eks.entries.is_some() || self.forbidden.is_some();
            all_findings.extend(findings::of_audit(&self.aws_auth, &self.plan.ledger_after, has_entries));
            self.plan.damage = damage.into_iter().next();
            if self.aws_auth.has_broken_section() {
                self.plan.blocked_by = self.plan.blocked_by.take().or(self.plan.damage.clone());
            }
        }
        all_findings.extend(self.forbidden.map(findings::of_unread_entries));
        self.plan.blocked_by = self.plan.blocked_by.take().or_else(|| self.backend_blocker());
        Plan { claim_results, next_expiry: self.next_expiry(), findings: findings::foremost(all_findings), ..self.plan }
    }

    fn claim_result(&self, request: &'a Request) -> ClaimResult {
        let answer = |claim: &Claim| Some((claim.principal.key(), self.answer(&request.claimant, claim)?));
        ClaimResult {
            uid: request.uid.clone(),
            generation: request.generation,
            claims: request.claims().iter().filter_map(answer).collect(),
            release: (request.intent == Intent::Leaving).then_some(Ok(())),
            held: None,
            principal: request.claims().first().map(|claim| claim.principal.clone()),
            report: (self.report_of_expiry(request))
                .or_else(|| request.past_limit.as_deref().cloned())
                .or_else(|| request.permission_set.as_ref()?.wait.clone())
                .or_else(|| self.report_of_standing(request)),
            principal_exists: self.principal_exists(request),
            findings: Vec::new(),
            has_unread_entry: false,
        }
    }

    fn principal_exists(&self, request: &Request) -> Option<bool> {
        let (ClaimantKind::IdentityMapping, [claim]) = (request.claimant.kind, request.claims()) else { return None };
        match self.existence(&claim.principal.key())? {
            Existence::Found { .. } => Some(true),
            Existence::Missing => Some(false),
            Existence::Unknown => None,
        }
    }

    fn finding_on_entry(&self, key: &Key, grant: &Grant, claims: &[&Claim]) -> Option<Finding> {
        if grant.entry.is_none()
            && let Some(entry) = claims.iter().find_map(|claim| self.overriding_entry(key, Some(grant), claim))
        {
            return Some(findings::of_shadow(&shadowed(&grant.principal, entry)));
        }
        // One that Drover is about to make again is not worth a word.
        let observation = self.eks.entries.and_then(|entries| entries.observations.get(key));
        let is_dead = self.live_entry(key, Some(grant)).is_none()
            && (grant.entry.is_none() || observation.is_some_and(|it| it.existence == Existence::Missing));
        if let Some(entry) = observation.and_then(|observation| observation.entry.as_ref()).filter(|_| is_dead) {
            return Some(findings::of_stale_entry(&entry.principal));
        }
        self.why_no_entry(key, grant).filter(|_| !grant.only_entry).map(findings::of_missing_entry)
    }

    /// What a person has to fix before the grant can have the entry that is wanted for it.
    fn why_no_entry(&self, key: &Key, grant: &Grant) -> Option<&Report> {
        let failure = self.eks.entries?.failures.get(key).filter(|_| grant.entry.is_some());
        let blocker = self.blockers.get(key).filter(|_| self.eks.backend != AccessBackend::Auto);
        blocker.or(failure).filter(|report| report.state == State::Stalled)
    }

    /// The cluster is Ready once `accessBackend` has taken effect for every grant, so a move can be waited for.
    fn backend_blocker(&self) -> Option<Report> {
        let backend = self.eks.backend;
        let Some(entries) = self.eks.entries else {
            return (backend != AccessBackend::Auto).then(|| self.entries_required("spec.accessBackend"));
        };
        if let Some(failure) = entries.listing_failure.as_ref().filter(|failure| failure.state == State::Stalled) {
            return Some(failure.clone());
        }
        let is_behind = |grant: &Grant| match backend {
            AccessBackend::Auto => false,
            AccessBackend::Both => !grant.only_entry && !grant.entry.as_ref().is_some_and(EntryRecord::is_effective),
            // A role that is kept for others' nodes stays in both.
            AccessBackend::AccessEntries => {
                !grant.only_entry
                    && (grant.kept_for.is_none() || !grant.entry.as_ref().is_some_and(EntryRecord::is_effective))
            }
        };
        let behind: Vec<_> = self.plan.ledger_after.grants.iter().filter(|(_, grant)| is_behind(grant)).collect();
        let waiting = || {
            let principals = some_of(behind.iter().map(|(_, grant)| &grant.principal));
            Report::waiting(Reason::WaitingForAccess, format!("waiting for {principals} to move to access entries"))
        };
        let stuck = behind.iter().find_map(|(key, grant)| self.why_no_entry(key, grant)).cloned();
        stuck.or_else(|| (!behind.is_empty()).then(waiting))
    }
}
