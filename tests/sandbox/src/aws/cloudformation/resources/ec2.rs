//! `AWS::EC2::LaunchTemplate`, `AWS::EC2::KeyPair` and `AWS::EC2::PlacementGroup`.

use base64::prelude::*;

use super::{Definition, Physical, ResourceType, Work};
use crate::aws::ec2::{Asset, Launch};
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
        work.cloud.add_launch_template(work.scope, &id, &name, launch)?;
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
        Self::read(work, "ec2:DeleteTags", &physical.id)?;
        work.cloud.launch_templates.remove(&physical.id);
        Ok(())
    }
}

pub struct KeyPair;

impl ResourceType for KeyPair {
    fn name(&self) -> &'static str {
        "AWS::EC2::KeyPair"
    }

    fn attributes(&self) -> &'static [&'static str] {
        &[]
    }

    fn create_only(&self) -> &'static [&'static str] {
        &["KeyName", "PublicKeyMaterial"]
    }

    fn create(&self, work: &mut Work) -> Result<Physical> {
        let properties = work.properties(self.create_only())?;
        let (name, material) = (properties.required("KeyName")?, properties.required("PublicKeyMaterial")?);
        need_to_make(work, "ImportKeyPair", &format!("key-pair/{name}"))?;
        work.need(&["ec2:DescribeKeyPairs"], "*", &Tags::new())?;
        require!(is_public_key(&material), "Key is not in valid OpenSSH public key format");
        work.cloud.assets.add(work.scope, &name, Asset::KeyPair)?;
        Ok(Physical::new(&name, []))
    }

    fn update(&self, _: &mut Work, _: &mut Physical, _: &Definition) -> Result<()> {
        Ok(())
    }

    fn delete(&self, work: &mut Work, physical: &Physical) -> Result<()> {
        let arn = work.scope.arn("ec2", &format!("key-pair/{}", physical.id));
        work.need(&["ec2:DeleteKeyPair"], &arn, &work.tags(Tags::new()))?;
        // The private half is stored under the pair's id, which nobody can know beforehand.
        let parameter = work.scope.arn("ssm", &format!("parameter/ec2/keypair/{}", new_id("key")));
        work.need(&["ssm:DeleteParameter"], &parameter, &Tags::new())?;
        work.cloud.assets.remove(work.scope, &physical.id, &Asset::KeyPair);
        Ok(())
    }
}

/// EC2 takes RSA and ED25519 keys, whose data begins with their type.
fn is_public_key(material: &str) -> bool {
    let mut words = material.split_whitespace();
    let (kind, data) = (words.next().unwrap_or_default(), BASE64_STANDARD.decode(words.next().unwrap_or_default()));
    ["ssh-rsa", "ssh-ed25519"].contains(&kind)
        && data.is_ok_and(|data| data.get(4..).is_some_and(|rest| rest.starts_with(kind.as_bytes())))
}

/// The stack's tags go on it.
fn need_to_make(work: &Work, action: &str, resource: &str) -> Result<()> {
    work.need_to_create(action, &work.scope.arn("ec2", resource), &work.tags(Tags::new()))
}

pub struct PlacementGroup;

impl ResourceType for PlacementGroup {
    fn name(&self) -> &'static str {
        "AWS::EC2::PlacementGroup"
    }

    fn attributes(&self) -> &'static [&'static str] {
        &["GroupName"]
    }

    fn create_only(&self) -> &'static [&'static str] {
        &["Strategy"]
    }

    fn create(&self, work: &mut Work) -> Result<Physical> {
        let strategy = work.properties(&["Strategy"])?.choice("Strategy", &["cluster", "partition", "spread"])?;
        let name = work.name("GroupName", 255)?;
        need_to_make(work, "CreatePlacementGroup", &format!("placement-group/{name}"))?;
        work.need(&["ec2:DescribePlacementGroups"], "*", &Tags::new())?;
        let is_cluster = strategy.is_none_or(|strategy| strategy == "cluster");
        work.cloud.assets.add(work.scope, &name, Asset::PlacementGroup { is_cluster })?;
        Ok(Physical::new(&name, [("GroupName", &name)]))
    }

    fn update(&self, _: &mut Work, _: &mut Physical, _: &Definition) -> Result<()> {
        Ok(())
    }

    fn delete(&self, work: &mut Work, physical: &Physical) -> Result<()> {
        let (name, arn) = (&physical.id, work.scope.arn("ec2", &format!("placement-group/{}", physical.id)));
        work.need(&["ec2:DeletePlacementGroup"], &arn, &work.tags(Tags::new()))?;
        let mut instances = work.cloud.instances.values().filter(|instance| !instance.is_terminated());
        let is_used = instances.any(|instance| instance.launch.placement_group.as_ref() == Some(name));
        require!(!is_used, "The placement group '{name}' is in use and may not be deleted.");
        work.cloud.assets.remove(work.scope, name, &Asset::PlacementGroup { is_cluster: true });
        Ok(())
    }
}
