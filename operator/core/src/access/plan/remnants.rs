//! A revocation revokes, or says that it has not: access that the ledger does not know of, and access that outlives
//! its grant.

use drover_crds::Reason;

use super::hold::Hold;
use super::{Merge, Withdrawal};
use crate::access::entries::{EntryRecord, EntrySpec};
use crate::access::ledger::{Before, Remnant, WayIn};
use crate::access::{Claim, Claimant, Grant, Key, Principal};
use crate::report::Report;

/// They must fit in what the ledger keeps free of mappings.
const MAX_REMNANTS: usize = 200;

impl Merge<'_> {
    /// A deleted or expired mapping whose access is in effect just as it asked, with no record, takes that into the
    /// ledger.
    pub fn reclaim_unrecorded_grants(&mut self) {
        for request in self.inputs.requests {
            let has_expired = request.was_granted && self.has_expired(request);
            let claim = if has_expired { request.claims().first() } else { request.last_claim.as_deref() };
            let Some(claim) = claim.filter(|claim| !claim.is_for_nodes()) else { continue };
            let key = claim.principal.key();
            if self.grants.contains_key(&key) || self.inputs.ledger.remnants.contains_key(&key) {
                continue;
            }
            if has_expired {
                self.withdraw(&request.claimant, &key, Withdrawal::Final);
            }
            if self.releases(&request.claimant, &key) {
                self.reclaim(key, claim, &request.claimant);
            }
        }
    }

    fn reclaim(&mut self, key: Key, claim: &Claim, claimant: &Claimant) {
        let mut has_entry = false;
        if let (Some(entries), Principal::Iam(arn)) = (self.eks.entries, &claim.principal)
            && self.wants_entry(&claim.policies, false)
        {
            self.watch_claim(arn, claim);
            if !entries.knows(&key) {
                let message = format!("waiting for EKS to say whether {arn} has an access entry");
                let report =
                    entries.failure(&key).cloned().unwrap_or(Report::waiting(Reason::ReleasingAccess, message));
                self.plan.looks.insert(key.clone());
                let hold = self.held.entry(key).or_insert(Hold { claimants: Vec::new(), report });
                return hold.claimants.push(claimant.clone());
            }
            let wanted = EntrySpec::equivalent_to(&claim.principal, &claim.identity, &claim.policies, self.eks.account);
            has_entry = self.live_entry(&key, None).zip(wanted.ok()).is_some_and(|(it, as_)| it.spec.fulfil(&as_, arn));
        }
        let is_in_aws_auth = claim.policies.is_empty() && self.aws_auth.maps(&claim.principal, &claim.identity);
        if (has_entry || is_in_aws_auth) && self.judge(claim, claimant).is_ok() {
            let grant = Grant {
                entry: has_entry.then(|| EntryRecord { was_there: true, ..EntryRecord::default() }),
                only_entry: !is_in_aws_auth,
                full_arn: claim.full_arn.clone(),
                ..Grant::new(claim, claimant, Before::Preexisting)
            };
            self.grants.insert(key, grant);
        }
    }

    /// Keeps in the ledger each person whose grant has ended, for as long as they can sign in some other way.
    pub fn follow_remnants(&mut self) {
        let people = self.plan.ledger_before.grants.iter().filter(|(_, grant)| !grant.is_for_nodes());
        let unexamined = |grant: &Grant| Remnant { principal: grant.principal.clone(), through: WayIn::Unknown };
        let mut candidates: Vec<_> = self.inputs.ledger.remnants.clone().into_iter().collect();
        candidates.extend(people.map(|(key, grant)| (key.clone(), unexamined(grant))));
        candidates.retain(|(key, _)| !self.plan.ledger_after.grants.contains_key(key));
        for (key, remnant) in candidates {
            let Some(through) = self.way_in(&key, &remnant) else { continue };
            if self.plan.ledger_after.remnants.len() < MAX_REMNANTS {
                self.plan.ledger_after.remnants.insert(key, Remnant { through, ..remnant });
            }
        }
    }

    /// What cannot be read now is taken to be as it last was.
    fn way_in(&mut self, key: &Key, Remnant { principal, through: last }: &Remnant) -> Option<WayIn> {
        let is_unread = self.aws_auth.has_broken_section() && matches!(last, WayIn::AwsAuth | WayIn::Account);
        let Principal::Iam(arn) = principal else {
            return (self.aws_auth.mentions(principal) || is_unread).then_some(WayIn::AwsAuth);
        };
        let by_aws_auth = if !self.aws_auth.answers(key).is_empty() {
            Some(WayIn::AwsAuth)
        } else if self.aws_auth.mentions(&Principal::Account(arn.account().into())) {
            Some(WayIn::Account)
        } else {
            is_unread.then_some(*last)
        };
        let had_entry = *last == WayIn::AccessEntry;
        let Some(entries) = self.eks.entries else {
            return if had_entry && self.forbidden.is_some() { Some(*last) } else { by_aws_auth };
        };
        let way = if self.live_entry(key, None).is_some() {
            Some(WayIn::AccessEntry)
        } else if !entries.knows(key) || (had_entry && !entries.observations.contains_key(key)) {
            self.plan.looks.insert(key.clone());
            if had_entry { Some(*last) } else { by_aws_auth.or(Some(WayIn::Unknown)) }
        } else {
            by_aws_auth
        };
        if way.is_some() {
            self.watch_stranger(arn.clone());
        }
        way
    }
}
