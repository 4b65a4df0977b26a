//! An edit that is refused grants nothing, but what it takes away still goes.

use super::Merge;
use super::admit::succeeding;
use crate::access::entries::EntrySpec;
use crate::access::{Claim, Claimant, Grant, Identity, admission};
use crate::tenant::owns_username;

impl Merge<'_> {
    /// Leaves the claimant's grant with only what the refused claim asks for too.
    pub fn narrow(&mut self, refused: &Claim, claimant: &Claimant) {
        self.narrow_standing(refused, claimant);
        let key = refused.principal.key();
        let is_its_own = |grant: &&Grant| !grant.is_for_nodes() && grant.claimants.contains(claimant);
        let Some(old) = self.grants.get(&key).filter(is_its_own) else { return };
        if self.guarded().why(&old.principal, &self.aws_auth).is_some() || self.is_over(&key, old) {
            return;
        }
        let EntrySpec { identity, policies, .. } = old.spec().narrowed_to(&refused.spec());
        let mut username = self.username_after(old, refused);
        if self.tenant_of(claimant).is_some_and(|tenant| !owns_username(tenant, &username)) {
            username.clone_from(&old.identity.username);
        }
        let expires_at = old.expires_at.into_iter().chain(refused.expires_at).min();
        let narrowed = Claim { identity: Identity { username, ..identity }, policies, expires_at, ..refused.clone() };
        if !admission::serves(old, &narrowed) || expires_at != old.expires_at {
            self.grants.insert(key, succeeding(old, &narrowed, claimant));
        }
    }

    /// RBAC may bind rights to the old username, so it goes even if the new one cannot be had. The default is the ARN.
    fn username_after(&self, old: &Grant, refused: &Claim) -> String {
        let bare = Identity { username: refused.identity.username.clone(), groups: Vec::new() };
        let fits_entry = EntrySpec::equivalent_to(&old.principal, &bare, &old.policies, self.eks.account).is_ok();
        let is_usable = !refused.identity.is_any_node() && (fits_entry || (old.entry.is_none() && !old.only_entry));
        if is_usable || bare.username == old.identity.username { bare.username } else { old.principal.to_string() }
    }
}
