//! What a plan takes on trust from the resources. A repair may rest on caches; granting and revoking may not.

use std::collections::BTreeSet;

use super::Plan;
use crate::access::ledger::Phase;
use crate::access::{Claimant, Grant, Ledger};

/// The resources that must be read from storage before a plan is written, besides the WorkloadCluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RequiredReads {
    /// Whose grants it makes, changes or revokes. If there are none, nothing need be read.
    Claimants(BTreeSet<Claimant>),
    /// A node role's grant changes, and any resource may have begun to claim that.
    Everything,
}

impl Plan {
    /// `stored` is the ledger as it was read.
    pub fn required_reads(&self, stored: &Ledger) -> RequiredReads {
        let mut claimants = BTreeSet::new();
        for planned in [&self.ledger_before, &self.ledger_after] {
            let dropped = stored.grants.keys().filter(|key| !planned.grants.contains_key(key));
            for key in planned.grants.keys().chain(dropped) {
                let (old, new) = (stored.grants.get(key), planned.grants.get(key));
                if old.zip(new).is_some_and(|(old, new)| old == new || is_progress(old, new)) {
                    continue;
                }
                for grant in old.into_iter().chain(new) {
                    if grant.is_for_nodes() {
                        return RequiredReads::Everything;
                    }
                    claimants.extend(grant.all_claimants().cloned());
                }
            }
        }
        RequiredReads::Claimants(claimants)
    }

    /// Whether it lets a resource go on the word of a ledger that it does not write. An earlier write that is still in
    /// flight could then name that resource again.
    pub fn releases_without_writing(&self, stored: &Ledger) -> bool {
        self.claim_results.values().any(|claim_result| claim_result.release == Some(Ok(())))
            && self.ledger_after == *stored
    }

    /// Whether a grant moves on from a state in which an edit may have been sent for it.
    pub(super) fn outruns_an_edit(&self, stored: &Ledger) -> bool {
        let mut in_aws_auth = stored.grants.iter().filter(|(_, old)| !old.only_entry);
        in_aws_auth.any(|(key, old)| match self.ledger_after.grants.get(key) {
            None => old.phase != Phase::Removed,
            Some(new) => {
                new.only_entry || new.phase != old.phase || (!old.is_for_nodes() && new.claimants != old.claimants)
            }
        })
    }

    /// Whether another pass, with the same resources and answers, would certainly have nothing to do.
    pub fn is_last(&self, stored: &Ledger) -> bool {
        let (old, new) = (&stored.grants, &self.ledger_after.grants);
        old.len() == new.len() && old.values().zip(new.values()).all(|(old, new)| old == new || is_renaming(old, new))
    }
}

/// An access entry that was already decided on is being made, or put back.
fn is_progress(old: &Grant, new: &Grant) -> bool {
    let is_kept = |grant: &Grant| grant.entry.as_ref().is_some_and(|record| !record.is_leaving());
    is_kept(old) && is_kept(new) && *old == Grant { entry: old.entry.clone(), ..new.clone() }
}

/// A person who is only in aws-auth gets another username or other groups, and nothing else changes.
pub fn is_renaming(old: &Grant, new: &Grant) -> bool {
    let is_plain = |grant: &Grant| !grant.is_for_nodes() && grant.entry.is_none() && !grant.only_entry;
    is_plain(old) && is_plain(new) && *old == Grant { identity: old.identity.clone(), ..new.clone() }
}
