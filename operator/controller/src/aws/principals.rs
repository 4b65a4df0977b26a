//! What IAM says of a role or a user.

use drover_core::access::Arn;
use drover_core::access::entries::Existence;
use drover_core::group::RoleRights;
use drover_core::group::diagnosis::Policies;

use super::account::Account;
use super::descriptions::PrincipalDescription;
use super::error::{Result, unless_denied};

impl Account {
    /// For what can do without IAM.
    pub async fn existence_unless_denied(&self, principal: &Arn) -> Result<Existence> {
        Ok(unless_denied(self.existence(principal).await)?.unwrap_or_default())
    }

    /// Whether it exists, and which one of that name it is. IAM answers only for its own account.
    pub(super) async fn existence(&self, principal: &Arn) -> Result<Existence> {
        if principal.account() != self.id() {
            return Ok(Existence::Unknown);
        }
        let name = principal.name();
        let found = if principal.is_role() { self.get_role(name).await? } else { self.get_user(name).await? };
        Ok(match found {
            // A user of that name at another path signs in under another ARN.
            Some(PrincipalDescription { arn, id, created, trusts_ec2, .. }) if arn.key() == principal.key() => {
                Existence::Found { arn, id, created, trusts_ec2 }
            }
            _ => Existence::Missing,
        })
    }

    /// `None` if there is no such role.
    pub(crate) async fn policies_of(&self, role: &str) -> Result<Option<Policies>> {
        let (managed, inline) =
            tokio::try_join!(self.list_attached_role_policies(role), self.list_role_policies(role))?;
        Ok(managed.zip(inline).map(|(managed, inline)| Policies { managed, inline }))
    }

    pub(crate) async fn rights_of(&self, role: &str) -> Result<RoleRights> {
        let boundary = self.get_role(role).await?.and_then(|role| role.permissions_boundary);
        Ok(RoleRights { boundary, policies: self.policies_of(role).await?.unwrap_or_default() })
    }
}
