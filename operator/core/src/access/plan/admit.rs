//! From claims to grants.

use std::collections::BTreeSet;

use drover_crds::Reason;

use super::Merge;
use crate::access::admission::{self, Incumbent, Room};
use crate::access::entries::{EntryRecord, EntryState};
use crate::access::ledger::Before;
use crate::access::{Claim, Claimant, ClaimantKind, Grant, Identity, Intent, Key, Ledger, Principal, Request};
use crate::report::Report;

impl<'a> Merge<'a> {
    /// Oldest first, so that the newest is the one refused, and overlays last.
    pub fn admit_claims(&mut self) {
        let is_mapping = |claimant: &Claimant| claimant.kind == ClaimantKind::IdentityMapping;
        let mappings = self.grants.values().filter(|grant| grant.claimants.iter().any(is_mapping)).count();
        let mut room = Room::left(mappings, self.aws_auth.size(), self.inputs.ledger.size());
        let mut requests: Vec<_> = self.inputs.requests.iter().filter(|request| !self.has_expired(request)).collect();
        requests.sort_by_key(|request| (request.expires_at.is_some(), request.created, &request.claimant));
        for request in requests {
            if let Intent::Invalid(claim) = &request.intent {
                self.narrow(claim, &request.claimant);
            }
            for claim in request.claims() {
                if let Err(refusal) = self.consider(claim, request, is_mapping(&request.claimant).then_some(&mut room))
                {
                    self.refusals.insert((&request.claimant, claim.principal.key()), refusal);
                    self.narrow(claim, &request.claimant);
                    if let (Some(_), Principal::Iam(arn)) = (self.eks.entries, &claim.principal) {
                        self.watch_claim(arn, claim);
                    }
                }
            }
        }
        // A claim that waits for a look may also wait for another administrator to be found, and needs both at once.
        if !self.deferred.is_empty() {
            self.keep_observations();
        }
        if self.eks.entries.is_some() {
            let last_seen = self.inputs.ledger.last_seen.clone();
            let ledger = Ledger { grants: self.grants.clone(), last_seen, ..Ledger::default() };
            self.room_for_records = admission::room_for_records(&ledger);
        }
    }

    fn consider(&mut self, claim: &'a Claim, request: &Request, room: Option<&mut Room>) -> Result<(), Report> {
        let (key, claimant) = (claim.principal.key(), &request.claimant);
        self.check_tenancy(claim, request)?;
        if self.lies_under(claim, claimant) {
            return self.admit_as_standing(claim, claimant);
        }
        self.judge(claim, claimant)?;
        if self.awaits_trust(claim, claimant)? || self.must_wait(claim) {
            self.deferred.insert(key);
            return Ok(());
        }
        self.admit(claim, claimant, room)?;
        self.reinstate(claimant, &key);
        self.served.entry(key).or_default().push(claim);
        Ok(())
    }

    pub fn judge(&self, claim: &Claim, claimant: &Claimant) -> Result<(), Report> {
        let key = claim.principal.key();
        let old = self.grants.get(&key);
        let claimants = || old.into_iter().flat_map(|grant| &grant.claimants);
        let mut incumbent = Incumbent {
            grant: old,
            holders: claimants().filter(|holder| self.holds(holder, &key)).collect(),
            is_vacating: claimants().any(|holder| self.releases(holder, &key))
                && !old.is_some_and(|old| !old.is_for_nodes() && old.standing.is_none() && self.needs_adopting(old)),
        };
        if old.is_some_and(|old| Self::lies_over(claim, claimant, old)) {
            incumbent = Incumbent { grant: old, holders: BTreeSet::new(), is_vacating: true };
        } else if claim.expires_at.is_none() {
            // An overlay that no longer expires would keep the standing mapping out for good.
            let standing = old.into_iter().flat_map(|old| &old.standing).map(|standing| &standing.claimant);
            incumbent.holders.extend(standing.filter(|holder| !self.releases(holder, &key)));
        }
        let is_served = old.is_some_and(|old| old.claimants.contains(claimant) && admission::serves(old, claim));
        admission::admit(claim, claimant, &incumbent, &self.aws_auth, self.guarded())
            .and_then(|()| if is_served { Ok(()) } else { self.admit_beside_entries(claim, &incumbent) })
            .map_err(|refusal| in_its_own_way(refusal, old, claim, claimant))
    }

    /// A first grant waits until its principal's entry has been looked at, and any that served another purpose is gone.
    fn must_wait(&mut self, claim: &Claim) -> bool {
        let is_orphaned = |old: &Grant| !old.claimants.iter().any(|claimant| self.requests.contains_key(claimant));
        match self.grants.get(&claim.principal.key()) {
            Some(old) if !old.is_for_nodes() && !claim.is_for_nodes() && is_orphaned(old) => self.awaits_look(claim),
            // What was refused for someone else's entry must not get through just after a restart.
            Some(old) if !old.is_for_nodes() && !claim.is_for_nodes() && !admission::serves(old, claim) => {
                self.eks.entries.is_some_and(|entries| !entries.knows(&claim.principal.key()))
                    && self.awaits_look(claim)
            }
            Some(old) if old.is_for_nodes() == claim.is_for_nodes() => false,
            Some(old) if old.entry.is_some() => {
                // Nothing else looks at an orphan's entry, which may be a reason to refuse.
                if self.eks.entries.is_some_and(|entries| !entries.knows(&claim.principal.key())) {
                    self.awaits_look(claim);
                }
                true
            }
            _ => self.awaits_look(claim),
        }
    }

    fn admit(&mut self, claim: &Claim, claimant: &Claimant, room: Option<&mut Room>) -> Result<(), Report> {
        let key = claim.principal.key();
        let old = self.grants.get(&key);
        let mut new = match old.filter(|old| old.is_for_nodes() == claim.is_for_nodes()) {
            Some(old) if claim.is_for_nodes() => old.clone(),
            Some(old) => succeeding(old, claim, claimant),
            None => self.first_grant(claim, claimant),
        };
        if self.wants_entry(&claim.policies, claim.is_for_nodes()) && claim.full_arn.is_some() {
            // Those who share a role need not agree on its path, and IAM has the last word anyway.
            new.full_arn = new.full_arn.take().filter(|_| claim.is_for_nodes()).or(claim.full_arn.clone());
        }
        new.is_adopted = claim.adopt && !claim.is_for_nodes() && new.predates_drover();
        new.adopted.extend(claim.adopted_stack.clone());
        new.claimants.insert(claimant.clone());
        new.kept_for = None;
        let with_path = claim.managed_role.as_ref().filter(|role| **role != role.as_caller());
        if let Some(role) = with_path.filter(|role| new.with_path.as_ref() != Some(role)) {
            new.path_was_there = self.aws_auth.roles.entries_of(&Key::of(&role.to_string())).next().is_some();
            new.with_path = Some(role.clone());
        }
        if old != Some(&new) {
            room.map_or(Ok(()), |room| room.take(old, &new, &self.aws_auth))?;
            self.grants.insert(key, new);
        }
        Ok(())
    }

    fn first_grant(&self, claim: &Claim, claimant: &Claimant) -> Grant {
        let was_mapped = self.aws_auth.mentions(&claim.principal);
        let mut grant = Grant::new(claim, claimant, if was_mapped { Before::Preexisting } else { Before::Absent });
        if self.needs_entry(&claim.policies) {
            grant.only_entry = true;
            if claim.is_for_nodes() {
                // Others' copies are left in aws-auth, where they serve again once the entry has gone.
                grant.before = Before::Absent;
            }
        } else if claim.is_for_nodes() {
            grant.begin_in_aws_auth(was_mapped);
        }
        grant
    }
}

/// A mapping whose edit conflicts with nothing but its own earlier grant needs another remedy.
fn in_its_own_way(refusal: Report, old: Option<&Grant>, claim: &Claim, claimant: &Claimant) -> Report {
    let kind = |identity: &Identity| (identity.is_ec2_node(), identity.is_windows_node());
    let is_own = |old: &&Grant| claimant.kind == ClaimantKind::IdentityMapping && old.claimants.iter().eq([claimant]);
    let is_conflict = matches!(refusal.reason, Reason::RoleConflict | Reason::NoEntryEquivalent);
    let Some(old) = old.filter(is_own).filter(|old| is_conflict && kind(&old.identity) != kind(&claim.identity)) else {
        return refusal;
    };
    let message = format!(
        "no edit can change whether {} is for people or for nodes, or for which nodes; delete this mapping and make it \
         again",
        old.principal
    );
    Report { message, ..refusal }
}

/// A person's grant on new terms or for a new owner, in the backends where it is now.
pub fn succeeding(old: &Grant, claim: &Claim, claimant: &Claimant) -> Grant {
    let entry = old.entry.clone().map(|record| match admission::serves(old, claim) {
        true => record,
        // One that is on its way out may go on: aws-auth has the new terms.
        false if record.is_leaving() => EntryRecord { is_changing: true, ..record },
        false => EntryRecord { state: EntryState::Pending, is_changing: true, ..record },
    });
    let standing = old.lasting().filter(|standing| claim.expires_at.is_some() && standing.claimant != *claimant);
    Grant {
        entry,
        standing: standing.map(Box::new),
        is_adopted: claim.adopt && old.predates_drover(),
        only_entry: old.only_entry,
        full_arn: old.full_arn.clone(),
        ..Grant::new(claim, claimant, old.before)
    }
}
