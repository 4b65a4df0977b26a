//! A mapping's role is first mapped for nodes only once IAM has said that it trusts EC2. A group checks its own role.

use drover_crds::Reason;

use super::Merge;
use crate::access::entries::{EntryType, Existence};
use crate::access::{Claim, Claimant, ClaimantKind, Grant, Key, Principal};
use crate::iam;
use crate::report::Report;

impl Merge<'_> {
    /// Whether the claim must wait for IAM's answer. An error if the answer refuses it.
    pub fn awaits_trust(&mut self, claim: &Claim, claimant: &Claimant) -> Result<bool, Report> {
        let (key, Principal::Iam(role)) = (claim.principal.key(), &claim.principal) else { return Ok(false) };
        if claimant.kind != ClaimantKind::IdentityMapping || !claim.is_for_nodes() || self.is_mapped_for_nodes(&key) {
            return Ok(false);
        }
        // It may be serving nodes by an access entry.
        if self.eks.entries.is_some_and(|entries| !entries.knows(&key)) {
            return Ok(self.awaits_look(claim));
        }
        let refusal = match self.inputs.principals.get(&key) {
            None => {
                self.plan.lookups.insert(role.clone());
                self.awaits_look(claim);
                return Ok(true);
            }
            // IAM cannot be asked about another account's role.
            Some(Existence::Unknown | Existence::Found { trusts_ec2: true, .. }) => return Ok(false),
            Some(Existence::Found { .. }) => iam::not_for_nodes(role, "spec.arn"),
            Some(Existence::Missing) => Report::stalled(
                Reason::RoleNotFound,
                format!(
                    "IAM has no {role}, and only a role that trusts EC2 is mapped for nodes; create it, or correct spec.arn"
                ),
            ),
        };
        self.plan.rechecks.insert(role.clone());
        Err(refusal)
    }

    fn is_mapped_for_nodes(&self, key: &Key) -> bool {
        let grant = self.grants.get(key);
        grant.is_some_and(Grant::is_for_nodes)
            || self.aws_auth.node_identity(key).is_some()
            || self.live_entry(key, grant).is_some_and(|entry| entry.spec.type_ != EntryType::Standard)
    }
}
