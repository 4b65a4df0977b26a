//! Whether a claim is in effect, by whichever backend.

use drover_crds::{AccessBackend, Reason};

use super::Merge;
use super::keep_entry::shadowed;
use crate::access::entries::{AccessEntry, EntryRecord, EntrySpec};
use crate::access::{Claim, Claimant, ClaimantKind, Grant, Key, Principal, admission, awaited};
use crate::report::Report;

impl<'a> Merge<'a> {
    /// `None` while a look at EKS that would tell is on its way. What the resource last said stands until then.
    pub fn answer(&self, claimant: &'a Claimant, claim: &Claim) -> Option<Result<(), Report>> {
        let key = claim.principal.key();
        let failure = self.eks.entries.and_then(|entries| entries.failure(&key)).cloned();
        let is_unread = self.eks.entries.is_some_and(|entries| !entries.knows(&key));
        if let Some(refusal) = self.refusals.get(&(claimant, key.clone())) {
            // A rival's claim that awaits the look may change the grounds.
            let is_early = is_unread && failure.is_none() && self.deferred.contains(&key);
            return (!is_early).then(|| Err(refusal.clone()));
        }
        if self.deferred.contains(&key) {
            return failure.map(Err);
        }
        let ledger = &self.plan.ledger_after;
        let grant = ledger.grants.get(&key).filter(|grant| grant.claimants.contains(claimant));
        let record = grant.and_then(|grant| grant.entry.as_ref());
        if record.is_some_and(EntryRecord::is_effective) && grant.is_some_and(|grant| admission::serves(grant, claim)) {
            return Some(Ok(()));
        }
        let blocker = self.blockers.get(&key).cloned();
        // Even while aws-auth lets the newcomer in.
        if blocker.as_ref().is_some_and(|blocker| blocker.reason == Reason::PrincipalReplaced) {
            return blocker.map(Err);
        }
        let is_in_aws_auth = ledger.secures(&key, claimant)
            && self.is_mapped_as(claim)
            && claim.policies.is_empty()
            && !record.is_some_and(|record| record.is_changing);
        let is_mapping = claimant.kind == ClaimantKind::IdentityMapping;
        if !is_in_aws_auth {
            let waiting = || if record.is_some() { entry_awaited(&claim.principal) } else { awaited(&key) };
            let rests_on_entry = record.is_some() || self.needs_entry(&claim.policies);
            return match blocker.or(failure).filter(|_| rests_on_entry).or(self.plan.blocked_by.clone()) {
                None if is_mapping && is_unread && rests_on_entry => None,
                blocker => Some(Err(blocker.unwrap_or_else(waiting))),
            };
        }
        let may_have_entry = matches!(claim.principal, Principal::Iam(_));
        // A group must not stop for this: it looks for itself before it launches, and its nodes show the rest.
        if is_mapping && may_have_entry && is_unread {
            return failure.map(Err);
        }
        Some(match self.overriding_entry(&key, grant, claim) {
            Some(_) if record.is_some() => Err(blocker.or(failure).unwrap_or_else(|| entry_awaited(&claim.principal))),
            Some(entry) => Err(shadowed(&claim.principal, entry)),
            None if is_mapping && self.eks.backend == AccessBackend::AccessEntries => blocker.map_or(Ok(()), Err),
            None => Ok(()),
        })
    }

    /// The principal's access entry, unless it grants the same as the claim.
    pub fn overriding_entry(&self, key: &Key, grant: Option<&Grant>, claim: &Claim) -> Option<&'a AccessEntry> {
        let Principal::Iam(arn) = &claim.principal else { return None };
        self.live_entry(key, grant).filter(|entry| {
            let wanted = EntrySpec::equivalent_to(&claim.principal, &claim.identity, &claim.policies, self.eks.account);
            !wanted.is_ok_and(|wanted| entry.spec.fulfil(&wanted, arn))
        })
    }

    fn is_mapped_as(&self, claim: &Claim) -> bool {
        if claim.is_for_nodes() {
            self.aws_auth.node_identity(&claim.principal.key()).is_some_and(|identity| identity.covers(&claim.identity))
        } else {
            self.aws_auth.maps(&claim.principal, &claim.identity)
        }
    }

    pub fn why_still_held(&self, key: &Key, grant: &Grant) -> Report {
        let failure = self.eks.entries.and_then(|entries| entries.failure(key)).filter(|_| grant.entry.is_some());
        self.plan.blocked_by.as_ref().or(failure).cloned().unwrap_or_else(|| {
            let message = if grant.is_for_nodes() && !grant.entry.as_ref().is_some_and(EntryRecord::is_leaving) {
                let cause = self.inputs.usage_error.map(|error| format!(": {error}")).unwrap_or_default();
                format!("waiting for AWS to say whether anything still uses {}{cause}", grant.principal)
            } else {
                format!("waiting for EKS to have no access entry of Drover's in effect for {}", grant.principal)
            };
            Report::waiting(Reason::ReleasingAccess, message)
        })
    }
}

fn entry_awaited(principal: &Principal) -> Report {
    Report::waiting(Reason::WaitingForAccess, format!("waiting for the access entry of {principal} to take effect"))
}
