use drover_core::access::Arn;
use drover_core::group::resolve::Profile;
use drover_core::iam::trusts_ec2;
use drover_crds::keys;

use super::error::OrAbsent;
use super::{Account, Error};

const NOT_FOUND: &str = "NoSuchEntity";

#[derive(Clone)]
pub(super) struct Role {
    /// With its real path.
    pub arn: Arn,
    pub trusts_ec2: bool,
    /// The cluster in its tags, which it has from a stack of Drover's.
    pub made_for: Option<String>,
}

impl Account {
    pub(super) async fn role(&self, name: &str) -> Result<Option<Role>, Error> {
        const ACTION: &str = "iam:GetRole";
        let read = async || {
            let found = self.caller.call(ACTION, || self.iam.get_role().role_name(name).send()).await;
            let Some(found) = found.absent_on(NOT_FOUND)? else { return Ok(None) };
            let role = found.role.and_then(|role| {
                let made_for = role.tags().iter().find(|tag| tag.key == keys::CLUSTER).map(|tag| tag.value.clone());
                let trusts_ec2 = trusts_ec2(role.assume_role_policy_document()?)?;
                Some(Role { arn: role.arn.parse().ok()?, trusts_ec2, made_for })
            });
            role.ok_or_else(|| Error::incomplete(ACTION)).map(Some)
        };
        self.shared.roles.ask(name, read).await
    }

    /// The ARNs of the role's managed policies.
    pub(super) async fn role_policies(&self, name: &str) -> Result<Vec<String>, Error> {
        let pages = self.caller.pages(
            "iam:ListAttachedRolePolicies",
            |marker| self.iam.list_attached_role_policies().role_name(name).set_marker(marker).send(),
            |page| (page.attached_policies.into_iter().flatten().filter_map(|it| it.policy_arn).collect(), page.marker),
        );
        pages.await
    }

    pub(super) async fn instance_profile(&self, name: &str) -> Result<Option<Profile>, Error> {
        const ACTION: &str = "iam:GetInstanceProfile";
        let send = || self.iam.get_instance_profile().instance_profile_name(name).send();
        let Some(found) = self.caller.call(ACTION, send).await.absent_on(NOT_FOUND)? else { return Ok(None) };
        let profile = found.instance_profile.and_then(|profile| {
            let role = profile.roles.first().map(|role| role.arn.parse()).transpose().ok()?;
            Some(Profile { arn: profile.arn.parse().ok()?, role })
        });
        profile.ok_or_else(|| Error::incomplete(ACTION)).map(Some)
    }
}
