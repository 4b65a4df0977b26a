//! A tenant maps only principals that nobody else has, and gives way to whoever comes later.

use drover_crds::Tenant;

use super::{Merge, Withdrawal};
use crate::access::{Claim, Claimant, ClaimantKind, Grant, Identity, Key, Principal, Request};
use crate::report::Report;
use crate::tenant::{self, check_terms, owns_username};

impl<'a> Merge<'a> {
    /// Of a mapping. A group's limits are for its own reconciler.
    pub fn tenant_of(&self, claimant: &Claimant) -> Option<&'a Tenant> {
        let is_mapping = claimant.kind == ClaimantKind::IdentityMapping;
        self.inputs.tenants.iter().find(|tenant| is_mapping && tenant.namespace == claimant.namespace)
    }

    /// It goes by the ledger, so that suspending or orphaning a mapping keeps nothing past a limit.
    pub fn withdraw_from_tenants(&mut self) {
        if self.inputs.tenants.is_empty() || self.inputs.is_suspended {
            return;
        }
        self.note_trusted_claims();
        for (key, grant) in self.inputs.ledger.grants.iter().filter(|(_, grant)| !grant.is_for_nodes()) {
            let own =
                grant.claimants.iter().map(|it| (it, &grant.identity, &grant.policies, grant.expires_at.is_some()));
            let standing = grant.standing.iter().map(|it| (&it.claimant, &it.identity, &it.policies, false));
            for (claimant, Identity { username, groups }, policies, expires) in own.chain(standing) {
                let Some(tenant) = self.tenant_of(claimant) else { continue };
                let is_allowed = policies.is_empty() && check_terms(tenant, username, groups).is_ok();
                if !is_allowed
                    || self.is_claimed_by_others(key, expires)
                    || self.is_mapped_by_others(tenant, key, grant)
                {
                    self.withdraw(claimant, key, Withdrawal::PastLimit);
                }
            }
        }
    }

    pub fn check_tenancy(&self, claim: &Claim, request: &Request) -> Result<(), Report> {
        let Some(tenant) = self.tenant_of(&request.claimant) else { return Ok(()) };
        request.past_limit.as_deref().map_or(Ok(()), |report| Err(report.clone()))?;
        let key = claim.principal.key();
        let is_taken = match self.grants.get(&key) {
            Some(grant) => {
                let is_own = |claimant: &Claimant| self.tenant_of(claimant) == Some(tenant);
                grant.is_for_nodes()
                    || !grant.all_claimants().any(is_own)
                    || self.is_mapped_by_others(tenant, &key, grant)
            }
            // After a lost ledger, only its status shows that what is there is its own.
            None => self.has_access(&claim.principal) && !request.was_granted,
        };
        if is_taken || self.is_claimed_by_others(&key, claim.expires_at.is_some()) {
            let field = if request.permission_set.is_some() { "spec.permissionSet" } else { "spec.arn" };
            let problem = format!(
                "names {}, which is mapped already, and a tenant may map only a free one; use another",
                claim.principal
            );
            return Err(tenant::refusal(tenant, field, &problem));
        }
        Ok(())
    }

    /// Whether nodes or a trusted mapping ask for the principal. An overlay leaves a standing mapping its place.
    fn is_claimed_by_others(&self, key: &Key, expires: bool) -> bool {
        self.trusted_claims.get(key).is_some_and(|all_expire| expires || !all_expire)
    }

    fn is_mapped_by_others(&self, tenant: &Tenant, key: &Key, grant: &Grant) -> bool {
        let is_overlaid = grant.claimants.iter().any(|claimant| self.tenant_of(claimant).is_none());
        let mut entries = self.aws_auth.sections().into_iter().flat_map(|section| section.entries_of(key));
        !is_overlaid
            && (entries.any(|(_, it)| !is_tenants(tenant, grant, &it.identity)) || self.has_others_entry(key, grant))
    }

    /// Whether someone has made a tenant's access entry into what no tenant could have, or made another in its place.
    pub fn has_others_entry(&self, key: &Key, grant: &Grant) -> bool {
        let tenant = grant.claimants.first().and_then(|claimant| self.tenant_of(claimant));
        let observation = self.eks.entries.and_then(|entries| entries.observations.get(key));
        let (Some(tenant), Some(observation), Some(record)) = (tenant, observation, &grant.entry) else { return false };
        observation.entry.as_ref().is_some_and(|entry| {
            let is_not_of_drovers_making = record.is_effective() || (record.made.is_some() && !record.describes(entry));
            let is_foreign = !owns_username(tenant, &entry.spec.identity.username) || !entry.spec.policies.is_empty();
            is_not_of_drovers_making && is_foreign && !self.is_as_made(grant, observation)
        })
    }

    /// An entry of its own would replace the name that mapAccounts gives it.
    fn has_access(&self, principal: &Principal) -> bool {
        let Principal::Iam(arn) = principal else { return true };
        self.aws_auth.mentions(principal)
            || self.aws_auth.mentions(&Principal::Account(arn.account().into()))
            || self.live_entry(&arn.key(), None).is_some()
    }

    /// Of a tenant's grant it takes only the tenant's own entries out of aws-auth.
    pub fn revoke_in_aws_auth(&mut self, grant: &Grant) {
        match grant.claimants.first().and_then(|claimant| self.tenant_of(claimant)) {
            Some(tenant) => self.aws_auth.revoke_where(&grant.principal, |entry| is_tenants(tenant, grant, entry)),
            None => self.aws_auth.revoke(&grant.principal),
        }
    }

    fn note_trusted_claims(&mut self) {
        for request in self.inputs.requests {
            if self.tenant_of(&request.claimant).is_none() && !self.has_expired(request) {
                for claim in request.claims() {
                    *self.trusted_claims.entry(claim.principal.key()).or_insert(true) &= claim.expires_at.is_some();
                }
            }
        }
    }
}

/// A namespace that was trusted may have been given any username.
fn is_tenants(tenant: &Tenant, grant: &Grant, entry: &Identity) -> bool {
    owns_username(tenant, &entry.username) || entry.means(&grant.identity)
}
