//! What a mapping does not take away unless it says so: access that was there before it, and the last administrator's.

use drover_crds::{Reason, keys};

use super::administrators::Other;
use super::{Merge, Withdrawal};
use crate::access::entries::{EntryRecord, EntryType};
use crate::access::{Claimant, Consent, Grant, Intent, Key, Principal, Request};
use crate::report::Report;

pub struct Hold {
    /// The mappings that wait.
    pub claimants: Vec<Claimant>,
    pub report: Report,
}

impl Merge<'_> {
    /// Looks at every person's grant that is about to be revoked, changed or taken over, and puts back those that wait.
    pub fn hold_losses(&mut self) {
        let (mut earlier, mut administrators) = (Vec::new(), Vec::new());
        for (key, grant) in self.grants.iter().filter(|(_, grant)| !grant.is_for_nodes()) {
            let is_released = self.is_released(key, grant);
            let stored = self.inputs.ledger.grants.get(key);
            let is_unchanged = stored.is_some_and(|it| it.identity == grant.identity && it.policies == grant.policies);
            if (is_unchanged && !is_released) || self.guarded().why(&grant.principal, &self.aws_auth).is_some() {
                continue;
            }
            let Some(owner) = self.owner_of(grant).filter(|owner| owner.consent < Consent::Anything) else { continue };
            let withdrawal = self.withdrawal(&owner.claimant, key);
            // Whatever follows it, a grant that has run out is not put back.
            let has_ended = |it: &Grant| self.has_passed(it.expires_at) || self.is_over(key, it);
            if withdrawal == Some(Withdrawal::Final) || self.is_over(key, grant) || stored.is_some_and(has_ended) {
                continue;
            }
            let loses = is_released || stored.is_some_and(|stored| !stored.spec().is_within(&grant.spec()));
            let is_unasked = loses && withdrawal.is_none() && grant.standing.is_none();
            if is_unasked && self.needs_adopting(grant) && self.has_access_to_revoke(key, grant) {
                earlier.push((key.clone(), earlier_grant(&grant.principal, key, owner)));
            } else if self.ends_administration(key, grant) {
                administrators.push((key.clone(), owner));
            }
        }
        if !administrators.is_empty() {
            let other =
                self.other_administrator(&administrators.iter().map(|(_, it)| &it.claimant).collect::<Vec<_>>());
            for (key, owner) in administrators.into_iter().filter(|_| other != Other::Found) {
                let report = last_administrator(&self.grants[&key].principal, &key, owner, other);
                self.hold(key, report);
            }
        }
        for (key, report) in earlier {
            self.hold(key, report);
        }
    }

    /// Whether the access is older than its mapping, which has not said that it takes that over.
    pub fn needs_adopting(&self, grant: &Grant) -> bool {
        let may_take = |owner| may_take_earlier_access(owner, &grant.principal.key(), grant.is_adopted);
        grant.predates_drover() && self.owner_of(grant).is_some_and(|owner| !may_take(owner))
    }

    /// Once it is gone or on its way, whoever removed it, there is nothing left to hold.
    fn has_access_to_revoke(&self, key: &Key, grant: &Grant) -> bool {
        let has_begun = grant.entry.as_ref().is_some_and(EntryRecord::is_leaving);
        let may_have_entry = self.eks.entries.is_some_and(|entries| {
            let entry = self.live_entry(key, Some(grant));
            !entries.knows(key) || entry.is_some_and(|entry| entry.spec.type_ == EntryType::Standard)
        });
        (self.aws_auth.has_person(key) && !(grant.only_entry && has_begun))
            || (grant.entry.is_some() && !has_begun && may_have_entry)
    }

    fn hold(&mut self, key: Key, report: Report) {
        let Some(wanted) = self.grants.remove(&key) else { return };
        let stored = self.inputs.ledger.grants.get(&key);
        let claimants = stored.into_iter().chain([&wanted]).flat_map(|grant| grant.claimants.clone()).collect();
        self.served.remove(&key);
        self.watch_grant(&wanted);
        self.look_for_shadow(&key, &wanted);
        if self.is_released(&key, &wanted) {
            self.grants.insert(key.clone(), wanted);
        } else if let Some(stored) = stored {
            let only_entry = stored.only_entry || !self.inputs.cluster_reads_aws_auth;
            let asked = wanted.expires_at.filter(|_| wanted.claimants == stored.claimants);
            let expires_at = stored.expires_at.into_iter().chain(asked).min();
            self.grants.insert(key.clone(), Grant { only_entry, expires_at, ..stored.clone() });
        }
        self.held.insert(key, Hold { claimants, report });
    }
}

/// Whether the mapping may take away what the principal had before it. `spec.adopt` counts for one that it no longer
/// names only if it was set while it did: it may have been set for the next.
pub fn may_take_earlier_access(owner: &Request, key: &Key, was_adopted: bool) -> bool {
    owner.confirmed_loss.as_ref() == Some(key)
        || match owner.consent {
            Consent::OwnGrant => false,
            Consent::EarlierGrant => was_adopted || !owner.names_another(key),
            Consent::Anything => true,
        }
}

fn earlier_grant(principal: &Principal, key: &Key, owner: &Request) -> Report {
    let (loss, keep) = if owner.releases(key) {
        ("it", way_back(principal, owner))
    } else {
        ("its username, a group or a policy", "ask for those rights in spec".into())
    };
    let revoke = if owner.names_another(key) {
        owner.claimant.annotate_command(keys::CONFIRM_DELETE, &principal.to_string())
    } else {
        owner.claimant.patch_command("adopt", "true")
    };
    let message = format!(
        "{principal} had its access before this mapping, or before a ledger that was lost, and would lose {loss}; to \
         revoke it, run `{revoke}`; to leave it, {keep}"
    );
    Report::stalled(Reason::DeletionHeld, message)
}

fn last_administrator(principal: &Principal, key: &Key, owner: &Request, other: Other) -> Report {
    let confirm = owner.claimant.annotate_command(keys::CONFIRM_DELETE, "true");
    if other == Other::Unknown {
        let message = format!(
            "waiting to see from EKS and IAM that {principal} is not the cluster's last administrator; to go on \
             regardless, run `{confirm}`"
        );
        return Report::waiting(Reason::ReleasingAccess, message);
    }
    let keep = if owner.releases(key) { way_back(principal, owner) } else { "ask for those rights in spec".into() };
    let message = format!(
        "{principal} is the last administrator that Drover can see, apart from itself, and would no longer be one; this \
         goes on by itself once there is another; to go on without, run `{confirm}`; to keep it, {keep}"
    );
    Report::stalled(Reason::DeletionHeld, message)
}

fn way_back(principal: &Principal, owner: &Request) -> String {
    if owner.intent == Intent::Leaving {
        format!("run `{}`", owner.claimant.orphan_command())
    } else {
        format!("revert the edit, or apply another mapping of {principal}")
    }
}
