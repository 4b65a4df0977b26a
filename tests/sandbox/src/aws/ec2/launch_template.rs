//! Launch templates, and what they say about an instance.

use base64::prelude::*;
use serde_json::Value;

use crate::aws::error::require;
use crate::aws::{AwsError, Cloud, Fields, Result, Scope, Tags};

const DATA: &[&str] = &[
    "BlockDeviceMappings",
    "EbsOptimized",
    "IamInstanceProfile",
    "ImageId",
    "InstanceType",
    "KeyName",
    "MetadataOptions",
    "Monitoring",
    "NetworkInterfaces",
    "SecurityGroupIds",
    "TagSpecifications",
    "UserData",
];

pub struct LaunchTemplate {
    pub id: String,
    pub name: String,
    pub scope: Scope,
    /// The first is version 1, and stays the default.
    pub versions: Vec<Launch>,
}

/// How a group refers to a launch template.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TemplateChoice {
    pub id: Option<String>,
    pub name: Option<String>,
    pub version: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TemplateVersion {
    pub id: String,
    pub name: String,
    pub version: u32,
}

/// All that decides what an instance will be.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub source: Option<TemplateVersion>,
    pub image_id: Option<String>,
    pub instance_type: Option<String>,
    /// An ARN or a name.
    pub profile: Option<String>,
    pub user_data: Vec<u8>,
    /// What EKS adds for a managed group.
    pub eks_user_data: Option<String>,
    pub security_groups: Vec<String>,
    pub public_address: Option<bool>,
    pub root_gib: Option<u32>,
    pub tags: Tags,
    pub tags_in_metadata: bool,
}

impl Launch {
    /// Reads `LaunchTemplateData`. As in EC2, whether the things that it names exist shows only at launch.
    pub fn parse(data: &Value) -> Result<Self> {
        require!(data.is_object(), "required key [LaunchTemplateData] not found");
        let data = Fields::new(data).only(DATA)?;
        data.flag("EbsOptimized")?;
        data.text("KeyName")?;
        data.object("Monitoring", &["Enabled"])?.flag("Enabled")?;
        let profile = data.object("IamInstanceProfile", &["Arn", "Name"])?;
        require!(!(profile.has("Arn") && profile.has("Name")), "IamInstanceProfile takes an Arn or a Name, not both");
        require!(profile.text("Arn")?.is_none_or(|arn| arn.starts_with("arn:")), "IamInstanceProfile.Arn is no ARN");
        let user_data = BASE64_STANDARD.decode(data.text("UserData")?.unwrap_or_default());
        let user_data = user_data.map_err(|_| AwsError::invalid("Invalid BASE64 encoding of user data."))?;
        require!(user_data.len() <= 16_384, "User data is limited to 16384 bytes.");
        let (security_groups, public_address) = network(data)?;
        Ok(Self {
            source: None,
            image_id: data.text("ImageId")?,
            instance_type: data.text("InstanceType")?,
            profile: profile.text("Arn")?.or(profile.text("Name")?),
            user_data,
            eks_user_data: None,
            security_groups,
            public_address,
            root_gib: root_volume(data)?,
            tags: instance_tags(data)?,
            tags_in_metadata: tags_in_metadata(data)?,
        })
    }
}

fn network(data: Fields) -> Result<(Vec<String>, Option<bool>)> {
    let known = ["AssociatePublicIpAddress", "DeleteOnTermination", "DeviceIndex", "Groups"];
    match data.objects("NetworkInterfaces", &known)?[..] {
        [] => Ok((data.texts("SecurityGroupIds")?, None)),
        [interface] => {
            require!(!data.has("SecurityGroupIds"), "Security groups may not be specified beside network interfaces");
            require!(interface.required_number("DeviceIndex")? == 0, "The first network interface must have index 0");
            interface.flag("DeleteOnTermination")?;
            Ok((interface.texts("Groups")?, interface.flag("AssociatePublicIpAddress")?))
        }
        _ => Err(AwsError::invalid("more than one network interface is not simulated")),
    }
}

fn root_volume(data: Fields) -> Result<Option<u32>> {
    let known = ["DeleteOnTermination", "Encrypted", "Iops", "KmsKeyId", "Throughput", "VolumeSize", "VolumeType"];
    let mut root_gib = None;
    for mapping in data.objects("BlockDeviceMappings", &["DeviceName", "Ebs"])? {
        let volume = mapping.object("Ebs", &known)?;
        let kind = volume.choice("VolumeType", &["gp2", "gp3", "io1", "io2", "sc1", "st1", "standard"])?;
        let kind = kind.as_deref().unwrap_or("gp2");
        let (has_iops, is_encrypted) = (volume.number("Iops")?.is_some(), volume.flag("Encrypted")? == Some(true));
        volume.flag("DeleteOnTermination")?;
        require!(!has_iops || ["gp3", "io1", "io2"].contains(&kind), "Iops is not supported for {kind} volumes.");
        require!(has_iops || !kind.starts_with("io"), "Iops must be specified for {kind} volumes.");
        require!(volume.number("Throughput")?.is_none() || kind == "gp3", "Throughput is only for gp3 volumes.");
        require!(is_encrypted || !volume.has("KmsKeyId"), "KmsKeyId requires Encrypted to be set.");
        let size = volume.number("VolumeSize")?;
        if mapping.required("DeviceName")? == super::Image::ROOT_DEVICE {
            root_gib = size;
        }
    }
    Ok(root_gib)
}

fn instance_tags(data: Fields) -> Result<Tags> {
    let mut instance_tags = Tags::new();
    for specification in data.objects("TagSpecifications", &["ResourceType", "Tags"])? {
        let kind = specification.choice("ResourceType", &["instance", "volume", "network-interface"])?;
        let tags = specification.tags("Tags")?;
        require!(kind.is_some() && !tags.is_empty(), "A tag specification needs a resource type and at least one tag");
        if kind.as_deref() == Some("instance") {
            instance_tags.extend(tags);
        }
    }
    Ok(instance_tags)
}

fn tags_in_metadata(data: Fields) -> Result<bool> {
    let known = ["HttpEndpoint", "HttpPutResponseHopLimit", "HttpTokens", "InstanceMetadataTags"];
    let options = data.object("MetadataOptions", &known)?;
    // A node cannot do without the metadata service.
    options.choice("HttpEndpoint", &["enabled"])?;
    options.choice("HttpTokens", &["optional", "required"])?;
    let hops = options.number("HttpPutResponseHopLimit")?;
    require!(hops.is_none_or(|hops| (1..=64).contains(&hops)), "HttpPutResponseHopLimit must be from 1 to 64");
    Ok(options.choice("InstanceMetadataTags", &["enabled", "disabled"])?.as_deref() == Some("enabled"))
}

impl Cloud {
    pub(in crate::aws) fn template_launch(&self, scope: &Scope, choice: &TemplateChoice) -> Result<Launch> {
        let (id, name) = (choice.id.as_ref(), choice.name.as_ref());
        require!(id.is_some() != name.is_some(), "A launch template is given by its id or by its name, not by both");
        let mut templates = self.launch_templates.values().filter(|template| template.scope == *scope);
        let template = templates.find(|template| id == Some(&template.id) || name == Some(&template.name));
        let template = template.ok_or_else(|| AwsError::invalid("The specified launch template does not exist."))?;
        let version = choice.version.unwrap_or(1);
        let launch = (version as usize).checked_sub(1).and_then(|index| template.versions.get(index));
        let launch =
            launch.ok_or_else(|| AwsError::invalid(format!("Launch template version {version} does not exist.")))?;
        let source = TemplateVersion { id: template.id.clone(), name: template.name.clone(), version };
        Ok(Launch { source: Some(source), ..launch.clone() })
    }
}
