//! `AWS::EC2::LaunchTemplate` and `AWS::EC2::SecurityGroup`.

use super::{Definition, Physical, ResourceType, Work};
use crate::aws::ec2::{self, Launch};
use crate::aws::error::require;
use crate::aws::{AwsError, Result, Tags, new_id};

pub struct LaunchTemplate;

impl LaunchTemplate {
    /// Reads the properties, and checks the permission for this action. Stack tags do not reach a launch template.
    fn read(work: &Work, action: &str, id: &str) -> Result<Launch> {
        let properties =
            work.properties(&["LaunchTemplateData", "LaunchTemplateName", "TagSpecifications", "VersionDescription"])?;
        let (arn, mut tags) = (work.scope.arn("ec2", &format!("launch-template/{id}")), Tags::new());
        for specification in properties.objects("TagSpecifications", &["ResourceType", "Tags"])? {
            specification.choice("ResourceType", &["launch-template"])?;
            tags.extend(specification.tags("Tags")?);
            work.need(&["ec2:CreateTags"], &arn, &tags)?;
        }
        work.need(&[action], &arn, &tags)?;
        work.need(&["ec2:DescribeLaunchTemplates"], "*", &Tags::new())?;
        Launch::parse(properties.raw("LaunchTemplateData"))
    }
}

impl ResourceType for LaunchTemplate {
    fn name(&self) -> &'static str {
        "AWS::EC2::LaunchTemplate"
    }

    fn attributes(&self) -> &'static [&'static str] {
        &["DefaultVersionNumber", "LatestVersionNumber", "LaunchTemplateId"]
    }

    fn create_only(&self) -> &'static [&'static str] {
        &["LaunchTemplateName"]
    }

    fn create(&self, work: &mut Work) -> Result<Physical> {
        let (id, name) = (new_id("lt"), work.name("LaunchTemplateName", 128)?);
        let launch = Self::read(work, "ec2:CreateLaunchTemplate", &id)?;
        let is_name =
            (3..=128).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "().-/_".contains(c));
        require!(is_name, "A launch template's name must be 3 to 128 letters, digits and ().-/_");
        if work.cloud.launch_templates.values().any(|other| other.name == name && other.scope == *work.scope) {
            let code = "InvalidLaunchTemplateName.AlreadyExistsException";
            return Err(AwsError::new(400, code, "Launch template name already in use."));
        }
        let template = ec2::LaunchTemplate { id: id.clone(), name, scope: work.scope.clone(), versions: vec![launch] };
        work.cloud.launch_templates.insert(id.clone(), template);
        Ok(Physical::new(&id, [("LaunchTemplateId", &id), ("DefaultVersionNumber", "1"), ("LatestVersionNumber", "1")]))
    }

    fn update(&self, work: &mut Work, physical: &mut Physical, before: &Definition) -> Result<()> {
        if work.definition.properties != before.properties {
            let launch = Self::read(work, "ec2:CreateLaunchTemplateVersion", &physical.id)?;
            let template = work.cloud.launch_templates.get_mut(&physical.id);
            let versions =
                &mut template.ok_or_else(|| AwsError::invalid("The launch template does not exist."))?.versions;
            versions.push(launch);
            physical.attributes.insert("LatestVersionNumber", versions.len().to_string());
        }
        Ok(())
    }

    fn delete(&self, work: &mut Work, physical: &Physical) -> Result<()> {
        Self::read(work, "ec2:DeleteLaunchTemplate", &physical.id)?;
        work.cloud.launch_templates.remove(&physical.id);
        Ok(())
    }
}

/// Its rules are checked, and have no effect.
pub struct SecurityGroup;

impl SecurityGroup {
    fn build(work: &Work, action: &str, id: &str) -> Result<ec2::SecurityGroup> {
        let known = ["GroupDescription", "GroupName", "SecurityGroupEgress", "SecurityGroupIngress", "Tags", "VpcId"];
        let properties = work.properties(&known)?;
        let (arn, tags) = (work.scope.arn("ec2", &format!("security-group/{id}")), work.tags(properties.tags("Tags")?));
        work.need(&[action, "ec2:CreateTags"], &arn, &tags)?;
        for (direction, peer) in [("Ingress", "SourceSecurityGroupId"), ("Egress", "DestinationSecurityGroupId")] {
            let known = ["CidrIp", "CidrIpv6", "Description", "FromPort", "IpProtocol", "ToPort", peer];
            for rule in properties.objects(&format!("SecurityGroup{direction}"), &known)? {
                rule.required("IpProtocol")?;
                rule.text(peer)?.map(|id| work.cloud.security_group(work.scope, &id).map(drop)).transpose()?;
                work.need(&[&format!("ec2:AuthorizeSecurityGroup{direction}")], &arn, &tags)?;
            }
        }
        Ok(ec2::SecurityGroup {
            id: id.into(),
            scope: work.scope.clone(),
            vpc_id: properties.required("VpcId")?,
            name: work.name("GroupName", 255)?,
            description: properties.required("GroupDescription")?,
            tags: tags.into_iter().chain(work.system_tags()).collect(),
        })
    }
}

impl ResourceType for SecurityGroup {
    fn name(&self) -> &'static str {
        "AWS::EC2::SecurityGroup"
    }

    fn attributes(&self) -> &'static [&'static str] {
        &["GroupId", "VpcId"]
    }

    fn create_only(&self) -> &'static [&'static str] {
        &["GroupDescription", "GroupName", "VpcId"]
    }

    fn create(&self, work: &mut Work) -> Result<Physical> {
        let group = Self::build(work, "ec2:CreateSecurityGroup", &new_id("sg"))?;
        let physical = Physical::new(&group.id, [("GroupId", &group.id), ("VpcId", &group.vpc_id)]);
        work.cloud.add_security_group(group).map(|_| physical)
    }

    fn update(&self, work: &mut Work, physical: &mut Physical, _: &Definition) -> Result<()> {
        let tags = Self::build(work, "ec2:RevokeSecurityGroupIngress", &physical.id)?.tags;
        work.cloud.security_groups.entry(physical.id.clone()).and_modify(|group| group.tags = tags);
        Ok(())
    }

    fn delete(&self, work: &mut Work, physical: &Physical) -> Result<()> {
        let Some(group) = work.cloud.security_groups.get(&physical.id) else { return Ok(()) };
        let arn = work.scope.arn("ec2", &format!("security-group/{}", group.id));
        work.need(&["ec2:DeleteSecurityGroup"], &arn, &group.tags)?;
        work.cloud.delete_security_group(&physical.id)
    }
}
