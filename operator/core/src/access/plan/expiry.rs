//! Grants that end by themselves: at their time, which the ledger has, or with their permission set's role.

use drover_crds::Reason;
use jiff::Timestamp;

use super::{Merge, Withdrawal};
use crate::access::{Claimant, Grant, Intent, Principal, Request};
use crate::iam::permission_set;
use crate::report::Report;

impl Merge<'_> {
    pub fn withdraw_expired(&mut self) {
        for (key, grant) in self.inputs.ledger.grants.iter().filter(|(_, grant)| !grant.is_for_nodes()) {
            for claimant in grant.all_claimants() {
                let is_due = grant.claimants.contains(claimant) && self.has_passed(grant.expires_at);
                let request = self.requests.get(claimant);
                if is_due || request.is_some_and(|it| self.has_expired(it) || has_lost_its_role(it, grant)) {
                    self.withdraw(claimant, key, Withdrawal::Final);
                }
            }
        }
    }

    pub fn has_expired(&self, request: &Request) -> bool {
        self.has_passed(request.expires_at)
    }

    pub fn has_passed(&self, time: Option<Timestamp>) -> bool {
        time.is_some_and(|time| time <= self.eks.now)
    }

    pub fn next_expiry(&self) -> Option<Timestamp> {
        let granted = self.plan.ledger_after.grants.values().filter_map(|grant| grant.expires_at);
        let asked = self.inputs.requests.iter().filter_map(|request| request.expires_at);
        granted.chain(asked).filter(|time| *time > self.eks.now).min()
    }

    /// `Expired` is said only once the access has gone.
    pub fn report_of_expiry(&self, request: &Request) -> Option<Report> {
        let time = request.expires_at.filter(|_| self.has_expired(request))?;
        Some(match self.grant_of(&request.claimant) {
            Some(grant) => match self.guarded().why(&grant.principal, &self.aws_auth) {
                Some(why) => Report::stalled(
                    Reason::ProtectedPrincipal,
                    format!(
                        "it expired at {time}, but {} keeps its access, because {why}; end that, or remove the access by hand",
                        grant.principal
                    ),
                ),
                None => self.why_still_held(&grant.principal.key(), grant),
            },
            None => Report::ready(Reason::Expired, format!("it expired at {time}, and grants nothing")),
        })
    }

    fn grant_of(&self, claimant: &Claimant) -> Option<&Grant> {
        self.plan.ledger_after.grants.values().find(|grant| grant.claimants.contains(claimant))
    }
}

/// aws-auth drops the path, so whoever made a role of the former name would get in.
fn has_lost_its_role(request: &Request, grant: &Grant) -> bool {
    let (Some(set), Principal::Iam(role)) = (&request.permission_set, &grant.principal) else { return false };
    request.intent != Intent::Frozen
        && permission_set::named_by(role) == Some(&set.name)
        && request.releases(&role.key())
}
