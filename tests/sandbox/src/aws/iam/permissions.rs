//! Whether a principal has a permission.

use super::policy::is_allowed;
use super::{Access, Caller, Iam};
use crate::aws::{AwsError, Result, arn};

impl Iam {
    pub fn authorize(&self, principal_arn: &str, access: &Access) -> Result<()> {
        if is_allowed(self.verdicts(principal_arn, access).into_iter()) {
            return Ok(());
        }
        Err(AwsError::denied(principal_arn, &access.action, &access.resource))
    }

    /// The role must trust the caller or its account. The caller needs permission too, unless the role is in its
    /// own account and names it.
    pub fn authorize_assuming(&self, caller: &Caller, role_arn: &str, external_id: Option<&str>) -> Result<()> {
        let access = Access::new("sts:AssumeRole", role_arn);
        let access = external_id.into_iter().fold(access, |access, id| access.with("sts:ExternalId", id));
        let (partition, account) = (arn::partition(&caller.arn), arn::account(&caller.arn));
        let role = self.roles.get(role_arn).filter(|_| arn::partition(role_arn) == partition);
        let trusts = |principal: &str| role.is_some_and(|role| role.trust.trusts(principal, &access));
        let is_named = trusts(&caller.principal_arn);
        let mut verdicts = self.verdicts(&caller.principal_arn, &access);
        verdicts.extend((is_named && arn::account(role_arn) == account).then_some(true));
        if (is_named || trusts(&format!("arn:{partition}:iam::{account}:root"))) && is_allowed(verdicts.into_iter()) {
            return Ok(());
        }
        Err(AwsError::denied(&caller.arn, &access.action, role_arn))
    }

    pub(super) fn verdicts(&self, principal_arn: &str, access: &Access) -> Vec<bool> {
        let Some(role) = self.roles.get(principal_arn) else {
            let policies = self.users.get(principal_arn).into_iter().flat_map(|user| &user.policies);
            return policies.flat_map(|policy| policy.verdicts(access)).collect();
        };
        let managed = |arn: &String| self.managed_policy(principal_arn, arn).ok();
        let policies = role.inline.values().chain(role.managed.iter().filter_map(managed));
        // A boundary grants nothing, and denies whatever it does not allow.
        let bound = role.boundary.as_ref().and_then(managed).filter(|boundary| !is_allowed(boundary.verdicts(access)));
        policies.flat_map(|policy| policy.verdicts(access)).chain(bound.map(|_| false)).collect()
    }
}
