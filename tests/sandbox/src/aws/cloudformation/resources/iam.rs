//! `AWS::IAM::Role` and `AWS::IAM::InstanceProfile`.

use super::{Definition, Physical, ROLE, ResourceType, Work};
use crate::aws::iam::{self, Access};
use crate::aws::{AwsError, Result, Tags, arn};

pub struct Role;

impl Role {
    fn build(work: &Work, name: &str) -> Result<iam::Role> {
        let known =
            ["AssumeRolePolicyDocument", "Description", "ManagedPolicyArns", "Path", "Policies", "RoleName", "Tags"];
        let properties = work.properties(&known)?;
        let trust = iam::parse_document(properties.raw("AssumeRolePolicyDocument"))?;
        let mut role = iam::Role::new(work.scope, &iam::with_path(properties.text("Path")?, name)?, trust)?;
        role.tags = work.tags(properties.tags("Tags")?);
        work.need(&["iam:GetRole"], &role.arn, &role.tags)?;
        if !role.tags.is_empty() {
            work.need(&["iam:TagRole"], &role.arn, &role.tags)?;
        }
        for policy in properties.texts("ManagedPolicyArns")? {
            let attaching = Access::new("iam:AttachRolePolicy", &role.arn).with_resource_tags(&role.tags);
            work.need_access(attaching.with("iam:PolicyARN", &policy))?;
            role.attach(&policy)?;
        }
        for policy in properties.objects("Policies", &["PolicyName", "PolicyDocument"])? {
            policy.required("PolicyName")?;
            work.need(&["iam:PutRolePolicy"], &role.arn, &role.tags)?;
            role.inline.push(iam::parse_document(policy.raw("PolicyDocument"))?);
        }
        Ok(role)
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
        let name = work.name("RoleName", 64)?;
        let role = Self::build(work, &name)?;
        work.need(&["iam:CreateRole"], &role.arn, &role.tags)?;
        let physical = Physical::new(&name, [("Arn", &role.arn), ("RoleId", &role.id)]);
        work.cloud.iam.add_role(role).map(|_| physical)
    }

    fn update(&self, work: &mut Work, physical: &mut Physical, _: &Definition) -> Result<()> {
        let role = Self::build(work, &physical.id)?;
        let actions = ["iam:UpdateRole", "iam:UpdateAssumeRolePolicy", "iam:UntagRole"];
        work.need(&actions, &role.arn, &role.tags)?;
        work.cloud.iam.update_role(role)
    }

    fn delete(&self, work: &mut Work, physical: &Physical) -> Result<()> {
        let Some(role) = work.cloud.iam.roles.get(physical.arn()) else { return Ok(()) };
        work.need(&["iam:ListAttachedRolePolicies", "iam:ListRolePolicies", "iam:DeleteRole"], &role.arn, &role.tags)?;
        for policy in crate::aws::Fields::new(&work.definition.properties).texts("ManagedPolicyArns")? {
            let detaching = Access::new("iam:DetachRolePolicy", &role.arn).with_resource_tags(&role.tags);
            work.need_access(detaching.with("iam:PolicyARN", &policy))?;
        }
        if !role.inline.is_empty() {
            work.need(&["iam:DeleteRolePolicy"], &role.arn, &role.tags)?;
        }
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
