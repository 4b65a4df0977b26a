//! `AWS::IAM::Role` and `AWS::IAM::InstanceProfile`.

use super::{Definition, Physical, ROLE, ResourceType, Work};
use crate::aws::error::require;
use crate::aws::iam::{self, Access};
use crate::aws::{AwsError, Fields, Result, Tags, arn};

pub struct Role;

const PROPERTIES: &[&str] = &[
    "AssumeRolePolicyDocument",
    "Description",
    "ManagedPolicyArns",
    "Path",
    "PermissionsBoundary",
    "Policies",
    "RoleName",
    "Tags",
];

impl Role {
    fn read(work: &Work, definition: &Definition, name: &str) -> Result<iam::Role> {
        let properties = Fields::new(&definition.properties).only(PROPERTIES)?;
        let trust = iam::parse_document(properties.raw("AssumeRolePolicyDocument"))?;
        let mut role = iam::Role::new(work.scope, &iam::with_path(properties.text("Path")?, name)?, trust)?;
        role.tags = definition.stack_tags.clone().into_iter().chain(properties.tags("Tags")?).collect();
        role.boundary = properties.text("PermissionsBoundary")?;
        for policy in properties.texts("ManagedPolicyArns")? {
            require!(role.managed.insert(policy), "ManagedPolicyArns: array items are not unique");
        }
        for policy in properties.objects("Policies", &["PolicyName", "PolicyDocument"])? {
            role.inline.insert(policy.required("PolicyName")?, iam::parse_document(policy.raw("PolicyDocument"))?);
        }
        Ok(role)
    }

    /// IAM's conditions can test the boundary that the role has, or is getting, and the tags that it had so far.
    fn need(work: &Work, role: &iam::Role, action: &str, policy: Option<&String>) -> Result<()> {
        let live = work.cloud.iam.roles.get(&role.arn).unwrap_or(role);
        let mut access = Access::new(action, &role.arn).with_request_tags(&role.tags).with_resource_tags(&live.tags);
        for (key, value) in [("iam:PolicyARN", policy), ("iam:PermissionsBoundary", role.boundary.as_ref())] {
            access = value.into_iter().fold(access, |access, value| access.with(key, value));
        }
        work.need_access(access)
    }

    /// Needs the calls that turn the one's policies and tags into the other's.
    fn need_changes(work: &Work, old: &iam::Role, new: &iam::Role) -> Result<()> {
        let need = |action: &str, policy: Option<&String>| Self::need(work, new, action, policy);
        let is_put = |(name, policy): (&String, &iam::Policy)| {
            old.inline.get(name).is_none_or(|old| old.document != policy.document)
        };
        let calls = [
            ("iam:TagRole", new.tags.iter().any(|(key, value)| old.tags.get(key) != Some(value))),
            ("iam:UntagRole", old.tags.keys().any(|key| !new.tags.contains_key(key))),
            ("iam:UpdateAssumeRolePolicy", old.trust.document != new.trust.document),
            ("iam:PutRolePermissionsBoundary", old.boundary != new.boundary && new.boundary.is_some()),
            ("iam:DeleteRolePermissionsBoundary", old.boundary.is_some() && new.boundary.is_none()),
            ("iam:PutRolePolicy", new.inline.iter().any(is_put)),
            ("iam:DeleteRolePolicy", old.inline.keys().any(|name| !new.inline.contains_key(name))),
        ];
        calls.into_iter().filter(|(_, is_made)| *is_made).try_for_each(|(action, _)| need(action, None))?;
        new.managed.difference(&old.managed).try_for_each(|policy| need("iam:AttachRolePolicy", Some(policy)))?;
        old.managed.difference(&new.managed).try_for_each(|policy| need("iam:DetachRolePolicy", Some(policy)))
    }

    fn without_policies(role: &iam::Role) -> iam::Role {
        let mut bare = role.clone();
        bare.inline.clear();
        bare.managed.clear();
        bare
    }
}

impl ResourceType for Role {
    fn name(&self) -> &'static str {
        ROLE
    }

    fn attributes(&self) -> &'static [&'static str] {
        &["Arn", "RoleId"]
    }

    fn create_only(&self) -> &'static [&'static str] {
        &["Path", "RoleName"]
    }

    fn create(&self, work: &mut Work) -> Result<Physical> {
        let name = work.take_reserved_id().map_or_else(|| work.name("RoleName", 64), Ok)?;
        let role = Self::read(work, work.definition, &name)?;
        ["iam:GetRole", "iam:CreateRole"].iter().try_for_each(|action| Self::need(work, &role, action, None))?;
        let mut nothing = Self::without_policies(&role);
        nothing.tags.clear();
        Self::need_changes(work, &nothing, &role)?;
        let physical = Physical::new(&name, [("Arn", &role.arn), ("RoleId", &role.id)]);
        work.cloud.iam.add_role(role).map(|_| physical)
    }

    fn update(&self, work: &mut Work, physical: &mut Physical, before: &Definition) -> Result<()> {
        let (old, mut new) =
            (Self::read(work, before, &physical.id)?, Self::read(work, work.definition, &physical.id)?);
        // Whether the handler skips these when nothing calls for them is unconfirmed.
        let always = ["iam:GetRole", "iam:UpdateRole", "iam:UpdateAssumeRolePolicy", "iam:UntagRole"];
        always.iter().try_for_each(|action| Self::need(work, &new, action, None))?;
        Self::need_changes(work, &old, &new)?;
        // Only the difference is applied, so what others have attached or detached stays so.
        let live = &work.cloud.iam.role(work.scope, &physical.id)?.managed;
        new.managed = &(live - &(&old.managed - &new.managed)) | &(&new.managed - &old.managed);
        work.cloud.iam.update_role(new)
    }

    fn delete(&self, work: &mut Work, physical: &Physical) -> Result<()> {
        let Some(role) = work.cloud.iam.roles.get(physical.arn()) else { return Ok(()) };
        work.need(&["iam:ListAttachedRolePolicies", "iam:ListRolePolicies", "iam:DeleteRole"], &role.arn, &role.tags)?;
        Self::need_changes(work, role, &Self::without_policies(role))?;
        work.cloud.delete_principal(physical.arn())
    }
}

pub struct InstanceProfile;

impl InstanceProfile {
    /// The ARN of the one role that it holds.
    fn role(work: &Work, profile_arn: &str) -> Result<String> {
        let names = work.properties(&["InstanceProfileName", "Path", "Roles"])?.texts("Roles")?;
        let [name] = &names[..] else { return Err(AwsError::invalid("Roles must name exactly one role")) };
        let role_arn = work.cloud.iam.role(work.scope, name)?.arn.clone();
        work.need(&["iam:GetInstanceProfile", "iam:AddRoleToInstanceProfile"], profile_arn, &Tags::new())?;
        work.need_access(Access::pass_role(&role_arn, &work.scope.ec2_principal()))?;
        Ok(role_arn)
    }
}

impl ResourceType for InstanceProfile {
    fn name(&self) -> &'static str {
        "AWS::IAM::InstanceProfile"
    }

    fn attributes(&self) -> &'static [&'static str] {
        &["Arn"]
    }

    fn create_only(&self) -> &'static [&'static str] {
        &["InstanceProfileName", "Path"]
    }

    fn create(&self, work: &mut Work) -> Result<Physical> {
        let path = work.definition.properties["Path"].as_str().map(Into::into);
        let name = iam::with_path(path, &work.name("InstanceProfileName", 128)?)?;
        let arn = work.scope.arn("iam", &format!("instance-profile/{name}"));
        work.need(&["iam:CreateInstanceProfile"], &arn, &Tags::new())?;
        let role_arn = Self::role(work, &arn)?;
        work.cloud.iam.create_profile_of(&name, &role_arn)?;
        Ok(Physical::new(arn::name(&arn), [("Arn", &arn)]))
    }

    fn update(&self, work: &mut Work, physical: &mut Physical, before: &Definition) -> Result<()> {
        if work.definition.properties != before.properties {
            work.need(&["iam:RemoveRoleFromInstanceProfile"], physical.arn(), &Tags::new())?;
            let role_arn = Self::role(work, physical.arn())?;
            work.cloud
                .iam
                .profiles
                .entry(physical.arn().into())
                .and_modify(|profile| profile.role_arn = Some(role_arn));
        }
        Ok(())
    }

    fn delete(&self, work: &mut Work, physical: &Physical) -> Result<()> {
        work.need(&["iam:RemoveRoleFromInstanceProfile", "iam:DeleteInstanceProfile"], physical.arn(), &Tags::new())?;
        work.cloud.iam.profiles.remove(physical.arn());
        Ok(())
    }
}
