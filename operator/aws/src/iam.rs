use async_trait::async_trait;
use aws_sdk_iam::types::{InstanceProfile, Role, User};
use drover_controller::aws::{Iam, PrincipalDescription, Result};
use drover_core::access::Arn;
use drover_core::group::resolve::Profile;
use drover_core::iam::trusts_ec2;
use drover_crds::keys;
use jiff::Timestamp;

use crate::action::Action;
use crate::convert::timestamp;
use crate::error::{OrAbsent, incomplete};
use crate::sdk::Sdk;

const NOT_FOUND: &str = "NoSuchEntity";
const MOST_ROLES_IN_A_PAGE: i32 = 1000;

#[async_trait]
impl Iam for Sdk {
    async fn get_role(&self, name: &str) -> Result<Option<PrincipalDescription>> {
        let found = self.caller.call(Action::GetRole, || self.iam.get_role().role_name(name).send()).await;
        let Some(found) = found.absent_on(NOT_FOUND)? else { return Ok(None) };
        found.role.and_then(of_role).ok_or_else(|| incomplete(Action::GetRole)).map(Some)
    }

    async fn get_user(&self, name: &str) -> Result<Option<PrincipalDescription>> {
        let found = self.caller.call(Action::GetUser, || self.iam.get_user().user_name(name).send()).await;
        let Some(found) = found.absent_on(NOT_FOUND)? else { return Ok(None) };
        found.user.and_then(of_user).ok_or_else(|| incomplete(Action::GetUser)).map(Some)
    }

    async fn get_instance_profile(&self, name: &str) -> Result<Option<Profile>> {
        const ACTION: Action = Action::GetInstanceProfile;
        let send = || self.iam.get_instance_profile().instance_profile_name(name).send();
        let Some(found) = self.caller.call(ACTION, send).await.absent_on(NOT_FOUND)? else { return Ok(None) };
        found.instance_profile.as_ref().and_then(to_profile).ok_or_else(|| incomplete(ACTION)).map(Some)
    }

    async fn list_roles(&self, path: &str) -> Result<Vec<(Arn, Timestamp)>> {
        let describe = |role: Role| Some((role.arn.parse().ok()?, timestamp(role.create_date)?));
        let pages = self.caller.pages(
            Action::ListRoles,
            |marker| self.iam.list_roles().path_prefix(path).max_items(MOST_ROLES_IN_A_PAGE).set_marker(marker).send(),
            |page| (page.roles.into_iter().map(describe).collect(), page.marker),
        );
        pages.await?.into_iter().collect::<Option<_>>().ok_or_else(|| incomplete(Action::ListRoles))
    }

    async fn list_attached_role_policies(&self, role: &str) -> Result<Option<Vec<String>>> {
        let pages = self.caller.pages(
            Action::ListAttachedRolePolicies,
            |marker| self.iam.list_attached_role_policies().role_name(role).set_marker(marker).send(),
            |page| (page.attached_policies.into_iter().flatten().filter_map(|it| it.policy_arn).collect(), page.marker),
        );
        pages.await.absent_on(NOT_FOUND)
    }

    async fn list_role_policies(&self, role: &str) -> Result<Option<Vec<String>>> {
        let pages = self.caller.pages(
            Action::ListRolePolicies,
            |marker| self.iam.list_role_policies().role_name(role).set_marker(marker).send(),
            |page| (page.policy_names, page.marker),
        );
        pages.await.absent_on(NOT_FOUND)
    }
}

fn of_role(role: Role) -> Option<PrincipalDescription> {
    Some(PrincipalDescription {
        arn: role.arn.parse().ok()?,
        trusts_ec2: trusts_ec2(role.assume_role_policy_document()?)?,
        made_for: role.tags().iter().find(|tag| tag.key == keys::CLUSTER).map(|tag| tag.value.clone()),
        id: role.role_id,
        created: timestamp(role.create_date)?,
        permissions_boundary: role.permissions_boundary.and_then(|boundary| boundary.permissions_boundary_arn),
    })
}

fn of_user(user: User) -> Option<PrincipalDescription> {
    Some(PrincipalDescription {
        arn: user.arn.parse().ok()?,
        trusts_ec2: false,
        made_for: None,
        id: user.user_id,
        created: timestamp(user.create_date)?,
        permissions_boundary: user.permissions_boundary.and_then(|boundary| boundary.permissions_boundary_arn),
    })
}

fn to_profile(profile: &InstanceProfile) -> Option<Profile> {
    let role = profile.roles.first().map(|role| role.arn.parse()).transpose().ok()?;
    Some(Profile { arn: profile.arn.parse().ok()?, role })
}
