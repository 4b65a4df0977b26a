//! What a launch template says about an instance.

use std::collections::BTreeSet;
use std::sync::Arc;

use base64::prelude::*;
use serde_json::Value;

use super::Volume;
use crate::aws::error::require;
use crate::aws::{AwsError, Fields, Result, Tags};

const DATA: &[&str] = &[
    "BlockDeviceMappings",
    "CapacityReservationSpecification",
    "CreditSpecification",
    "EbsOptimized",
    "EnclaveOptions",
    "HibernationOptions",
    "IamInstanceProfile",
    "ImageId",
    "InstanceInitiatedShutdownBehavior",
    "InstanceMarketOptions",
    "InstanceType",
    "KeyName",
    "MetadataOptions",
    "Monitoring",
    "NetworkInterfaces",
    "Placement",
    "SecurityGroupIds",
    "TagSpecifications",
    "UserData",
];
const INTERFACE: &[&str] = &[
    "AssociatePublicIpAddress",
    "DeleteOnTermination",
    "DeviceIndex",
    "Groups",
    "InterfaceType",
    "NetworkCardIndex",
    "SubnetId",
];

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
    /// The `LaunchTemplateData` that it was read from.
    pub data: Arc<Value>,
    pub image_id: Option<String>,
    pub instance_type: Option<String>,
    /// An ARN or a name.
    pub profile: Option<String>,
    pub user_data: Vec<u8>,
    /// What EKS adds for a managed group.
    pub eks_user_data: Option<String>,
    pub security_groups: Vec<String>,
    pub public_address: Option<bool>,
    /// How many network cards it uses, and whether any has a fabric adapter.
    pub cards: (u32, bool),
    pub volumes: Vec<Volume>,
    pub key_name: Option<String>,
    pub placement_group: Option<String>,
    pub reservation: Option<String>,
    pub market: Market,
    pub has_enclave: bool,
    pub tags: Tags,
    pub tags_in_metadata: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Market {
    #[default]
    OnDemand,
    Spot,
    CapacityBlock,
}

impl Launch {
    /// Reads `LaunchTemplateData`. As in EC2, whether the things that it names exist shows only at launch.
    pub fn parse(raw: &Value) -> Result<Self> {
        require!(raw.is_object(), "required key [LaunchTemplateData] not found");
        let data = Fields::new(raw).only(DATA)?;
        data.flag("EbsOptimized")?;
        data.choice("InstanceInitiatedShutdownBehavior", &["stop", "terminate"])?;
        data.object("HibernationOptions", &["Configured"])?.flag("Configured")?;
        data.object("Monitoring", &["Enabled"])?.flag("Enabled")?;
        data.object("CreditSpecification", &["CpuCredits"])?.choice("CpuCredits", &["standard", "unlimited"])?;
        let profile = data.object("IamInstanceProfile", &["Arn", "Name"])?;
        require!(!(profile.has("Arn") && profile.has("Name")), "IamInstanceProfile takes an Arn or a Name, not both");
        require!(profile.text("Arn")?.is_none_or(|arn| arn.starts_with("arn:")), "IamInstanceProfile.Arn is no ARN");
        let user_data = BASE64_STANDARD.decode(data.text("UserData")?.unwrap_or_default());
        let user_data = user_data.map_err(|_| AwsError::invalid("Invalid BASE64 encoding of user data."))?;
        require!(user_data.len() <= 16_384, "User data is limited to 16384 bytes.");
        let market = data.object("InstanceMarketOptions", &["MarketType"])?;
        let mut launch = Self {
            data: Arc::new(raw.clone()),
            image_id: data.text("ImageId")?,
            instance_type: data.text("InstanceType")?,
            profile: profile.text("Arn")?.or(profile.text("Name")?),
            user_data,
            security_groups: data.texts("SecurityGroupIds")?,
            volumes: Volume::parse_all(data)?,
            key_name: data.text("KeyName")?,
            placement_group: data.object("Placement", &["GroupName"])?.text("GroupName")?,
            reservation: reservation(data)?,
            market: match market.choice("MarketType", &["spot", "capacity-block"])?.as_deref() {
                Some("spot") => Market::Spot,
                Some(_) => Market::CapacityBlock,
                None => Market::OnDemand,
            },
            has_enclave: data.object("EnclaveOptions", &["Enabled"])?.flag("Enabled")? == Some(true),
            tags: instance_tags(data)?,
            tags_in_metadata: tags_in_metadata(data)?,
            ..Self::default()
        };
        launch.read_interfaces(&data.objects("NetworkInterfaces", INTERFACE)?)?;
        Ok(launch)
    }

    /// Whether it names a subnet, which groups do not allow.
    pub fn names_subnet(&self) -> bool {
        crate::kubernetes::items(&self.data["NetworkInterfaces"]).iter().any(|it| !it["SubnetId"].is_null())
    }

    fn read_interfaces(&mut self, interfaces: &[Fields]) -> Result<()> {
        let is_beside = !interfaces.is_empty() && !self.data["SecurityGroupIds"].is_null();
        require!(!is_beside, "Security groups may not be specified beside network interfaces");
        let mut slots = BTreeSet::new();
        for interface in interfaces {
            let (card, index) = (interface.number("NetworkCardIndex")?, interface.required_number("DeviceIndex")?);
            let slot = (card.unwrap_or_default(), index);
            require!(slots.insert(slot), "Each network interface requires a unique device index.");
            interface.flag("DeleteOnTermination")?;
            let kind = interface.choice("InterfaceType", &["interface", "efa"])?;
            self.cards = (self.cards.0.max(slot.0 + 1), self.cards.1 || kind.as_deref() == Some("efa"));
            let (groups, public_address) = (interface.texts("Groups")?, interface.flag("AssociatePublicIpAddress")?);
            require!(
                interfaces.len() == 1 || public_address != Some(true),
                "The associatePublicIPAddress parameter cannot be specified with multiple network interfaces."
            );
            if slot == (0, 0) {
                // EC2 gives no public address to an instance with several interfaces, whatever its subnet says.
                self.public_address = if interfaces.len() > 1 { Some(false) } else { public_address };
                self.security_groups = groups;
            }
        }
        require!(slots.is_empty() || slots.contains(&(0, 0)), "The first network interface must have index 0");
        Ok(())
    }
}

/// The id of the capacity reservation that it targets.
fn reservation(data: Fields) -> Result<Option<String>> {
    let (preference, target) = ("CapacityReservationPreference", "CapacityReservationTarget");
    let (id, group) = ("CapacityReservationId", "CapacityReservationResourceGroupArn");
    let specification = data.object("CapacityReservationSpecification", &[preference, target])?;
    let preferred = specification.choice(preference, &["open", "none", "capacity-reservations-only"])?;
    require!(
        !specification.has(target) || preferred.is_none_or(|it| it == "capacity-reservations-only"),
        "Specify a {preference} or a {target}, not both."
    );
    let targeted = specification.object(target, &[id, group])?;
    require!(!specification.has(target) || targeted.has(id) != targeted.has(group), "Specify a {id} or a {group}.");
    require!(targeted.text(group)?.is_none_or(|arn| arn.contains(":resource-groups:")), "{group} is not a group's ARN");
    targeted.text(id)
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
