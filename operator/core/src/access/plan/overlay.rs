//! A grant that expires may lie over a standing one.
//!
//! When the overlay is over, the grant first takes the standing terms, and is the standing mapping's again only once
//! those are in effect. So until the overlay's rights have gone, the ledger still says whose they are.

use drover_crds::{Reason, keys};

use super::Merge;
use super::administrators::Other;
use super::admit::succeeding;
use super::hold::{Hold, may_take_earlier_access};
use crate::access::admission::{self, Incumbent};
use crate::access::entries::EntrySpec;
use crate::access::{Claim, Claimant, Consent, Grant, Key, Request, Standing};
use crate::report::Report;

impl Merge<'_> {
    /// Whether the claim is a standing one, and another mapping's overlay has the principal.
    pub fn lies_under(&self, claim: &Claim, claimant: &Claimant) -> bool {
        let is_overlay = |grant: &Grant| grant.expires_at.is_some() && !grant.claimants.contains(claimant);
        claim.expires_at.is_none()
            && !claim.is_for_nodes()
            && self.grants.get(&claim.principal.key()).is_some_and(is_overlay)
    }

    /// Whether the claim expires, and the principal has another mapping's standing grant.
    pub fn lies_over(claim: &Claim, claimant: &Claimant, grant: &Grant) -> bool {
        claim.expires_at.is_some()
            && grant.expires_at.is_none()
            && !grant.is_for_nodes()
            && !grant.claimants.contains(claimant)
    }

    pub fn admit_as_standing(&mut self, claim: &Claim, claimant: &Claimant) -> Result<(), Report> {
        let key = claim.principal.key();
        let grant = &self.grants[&key];
        let asked = Standing {
            claimant: claimant.clone(),
            identity: claim.identity.clone(),
            policies: claim.policies.clone(),
            is_adopted: claim.adopt && grant.predates_drover(),
        };
        if grant.standing.as_deref() != Some(&asked) {
            let holders = grant.standing.iter().map(|it| &it.claimant).filter(|it| self.holds(it, &key)).collect();
            let incumbent = Incumbent { grant: Some(grant), holders, is_vacating: true };
            admission::admit(claim, claimant, &incumbent, &self.aws_auth, self.guarded())?;
            self.admit_beside_entries(claim, &incumbent)?;
            self.grants.entry(key.clone()).and_modify(|grant| grant.standing = Some(asked.into()));
        }
        self.reinstate(claimant, &key);
        Ok(())
    }

    /// A refused edit of a standing mapping still takes away what it removes.
    pub fn narrow_standing(&mut self, refused: &Claim, claimant: &Claimant) {
        let standing = self.grants.get_mut(&refused.principal.key()).and_then(|grant| grant.standing.as_mut());
        if let Some(standing) = standing.filter(|standing| standing.claimant == *claimant) {
            EntrySpec { identity: standing.identity, policies: standing.policies, .. } =
                standing.spec().narrowed_to(&refused.spec());
        }
    }

    /// Lets go of the standing mappings that have left, and gives their terms back to those whose overlay is over.
    pub fn settle_overlays(&mut self) {
        let overlaid: Vec<_> =
            self.grants.iter().filter(|(_, it)| it.standing.is_some()).map(|(key, _)| key.clone()).collect();
        for key in overlaid {
            let mut grant = self.grants[&key].clone();
            grant.standing.take_if(|standing| self.releases(&standing.claimant, &key));
            self.hold_standing(&key, &mut grant);
            if let Some(standing) = grant.standing.as_ref().filter(|_| self.is_over(&key, &grant)) {
                let terms = Claim {
                    policies: standing.policies.clone(),
                    ..Claim::plain(grant.principal.clone(), standing.identity.clone())
                };
                let returning = succeeding(&grant, &terms, &standing.claimant);
                grant = Grant {
                    claimants: grant.claimants,
                    expires_at: grant.expires_at,
                    standing: grant.standing,
                    ..returning
                };
            }
            self.grants.insert(key, grant);
        }
    }

    /// What would be held if the standing mapping were in effect is held now.
    fn hold_standing(&mut self, key: &Key, grant: &mut Grant) {
        let Some(had) = self.inputs.ledger.grants.get(key).and_then(Grant::lasting) else { return };
        let owner = self.requests.get(&had.claimant).copied().filter(|owner| owner.consent < Consent::Anything);
        let Some(owner) = owner.filter(|_| self.withdrawal(&had.claimant, key).is_none()) else { return };
        let left = grant.standing.as_ref().map(|standing| standing.spec());
        let loses_earlier = grant.predates_drover()
            && !may_take_earlier_access(owner, key, had.is_adopted)
            && !left.as_ref().is_some_and(|left| had.spec().is_within(left));
        let is_demoted = had.spec().administer() && !left.is_some_and(|left| left.administer());
        let (why, confirmation) = if loses_earlier {
            ("had its access before this mapping", grant.principal.to_string())
        } else if is_demoted && self.other_administrator(&[&had.claimant]) != Other::Found {
            ("may be the last administrator", "true".into())
        } else {
            return;
        };
        let message = format!(
            "{} {why}, and would not get that back when its temporary grant ends; to go on, run `{}`",
            grant.principal,
            had.claimant.annotate_command(keys::CONFIRM_DELETE, &confirmation)
        );
        let report = Report::stalled(Reason::DeletionHeld, message);
        self.held.insert(key.clone(), Hold { claimants: vec![had.claimant.clone()], report });
        grant.standing = Some(had.into());
    }

    /// Whether the grant is an overlay whose mapping has given it up, or has gone in the middle of a change.
    pub fn is_over(&self, key: &Key, grant: &Grant) -> bool {
        let Some(standing) = &grant.standing else { return false };
        let is_unattended = self.owner_of(grant).is_none_or(|owner| owner.lapse.is_some());
        self.is_released(key, grant)
            || (is_unattended && (standing.spec() == grant.spec() || !self.still_stands(key, grant)))
    }

    /// The standing mapping's grant, if the overlay that is over has left nothing in effect.
    pub fn uncovered(&self, key: &Key, grant: &Grant) -> Option<Grant> {
        let is_entry_done = grant.entry.as_ref().is_none_or(|record| {
            let admits_nobody = self.blockers.contains_key(key) && self.live_entry(key, Some(grant)).is_none();
            record.is_effective() || admits_nobody
        });
        let is_in_effect = is_entry_done && (grant.only_entry || self.aws_auth.maps(&grant.principal, &grant.identity));
        let standing = grant.standing.as_ref().filter(|standing| standing.spec() == grant.spec())?;
        let claimants = [standing.claimant.clone()].into();
        let is_adopted = standing.is_adopted;
        is_in_effect.then(|| Grant { claimants, is_adopted, expires_at: None, standing: None, ..grant.clone() })
    }

    /// What a standing mapping says while it is overlaid. The person can sign in, so it is Ready.
    pub fn report_of_standing(&self, request: &Request) -> Option<Report> {
        let key = request.claims().first()?.principal.key();
        let grant = self.plan.ledger_after.grants.get(&key)?;
        let is_standing = grant.standing.as_ref()?.claimant == request.claimant;
        let message = format!(
            "{} has the access of {} until {}, and then this",
            grant.principal,
            grant.claimants.first()?,
            grant.expires_at?
        );
        (is_standing && !self.refusals.contains_key(&(&request.claimant, key)))
            .then(|| Report::ready(Reason::Granted, message))
    }
}
