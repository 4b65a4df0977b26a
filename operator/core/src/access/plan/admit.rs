//! From claims to grants.

use super::Merge;
use crate::access::admission::{self, Incumbent, Room};
use crate::access::aws_auth::size_of;
use crate::access::ledger::{Before, Phase};
use crate::access::{Claim, Claimant, ClaimantKind, Grant, Key, Request};
use crate::report::Report;

impl Merge<'_> {
    /// Oldest first, so that the newest is the one refused.
    pub fn admit_claims(&mut self) {
        let is_mapping = |claimant: &Claimant| claimant.kind == ClaimantKind::IdentityMapping;
        let mappings = self.grants.values().filter(|grant| grant.claimants.iter().any(is_mapping)).count();
        let mut room = Room::left(mappings, self.aws_auth.size(), size_of(&self.inputs.ledger.to_data()));
        let mut requests: Vec<&Request> = self.inputs.requests.iter().collect();
        requests.sort_by_key(|request| (request.created, &request.claimant));
        for request in requests {
            for claim in request.claims() {
                let room = is_mapping(&request.claimant).then_some(&mut room);
                match self.admit(claim, &request.claimant, room) {
                    Ok(()) => self.served.entry(claim.principal.key()).or_default().push(claim),
                    Err(refusal) => _ = self.refusals.insert((&request.claimant, claim.principal.key()), refusal),
                }
            }
        }
    }

    fn admit(&mut self, claim: &Claim, claimant: &Claimant, room: Option<&mut Room>) -> Result<(), Report> {
        let key = claim.principal.key();
        let old = self.grants.get(&key);
        let claimants = || old.into_iter().flat_map(|grant| &grant.claimants);
        let incumbent = Incumbent {
            grant: old,
            holders: claimants().filter(|holder| self.holds(holder, &key)).collect(),
            is_vacating: claimants().any(|holder| self.releases(holder, &key)),
        };
        admission::admit(claim, claimant, &incumbent, &self.aws_auth, self.guarded())?;

        let mut new = match old.filter(|old| old.is_for_nodes() == claim.is_for_nodes()) {
            Some(old) if claim.is_for_nodes() => old.clone(),
            Some(old) => Grant::new(claim, claimant, old.before),
            None => self.first_grant(claim, claimant),
        };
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
        if claim.is_for_nodes() {
            let before = if was_mapped { Before::Unexamined } else { Before::Absent };
            // No count is higher, so the copy is taken as still to be added.
            Grant { phase: Phase::Adding { copies: usize::MAX }, ..Grant::new(claim, claimant, before) }
        } else {
            Grant::new(claim, claimant, if was_mapped { Before::Standing } else { Before::Absent })
        }
    }
}
