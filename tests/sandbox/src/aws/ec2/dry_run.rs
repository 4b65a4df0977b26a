//! EC2's checks of a launch, which Auto Scaling and EKS also make before they take a launch template.

use std::collections::BTreeSet;

use super::{Asset, Image, InstanceType, Launch, Market, Subnet};
use crate::aws::error::require;
use crate::aws::{AwsError, Cloud, Result, Scope};

const MOST_SECURITY_GROUPS: usize = 5;

impl Cloud {
    /// Refuses what a group could never launch. `types` take the place of the launch template's own.
    pub(in crate::aws) fn check_launch(
        &self,
        scope: &Scope,
        launch: &Launch,
        types: &[String],
        subnets: &[String],
    ) -> Result<()> {
        require!(!subnets.is_empty(), "At least one subnet is required.");
        require!(!launch.names_subnet(), "A group's launch template must not specify a subnet.");
        let subnets = subnets.iter().map(|id| self.subnet(scope, id)).collect::<Result<Vec<_>>>()?;
        let types = if types.is_empty() { launch.instance_type.as_slice() } else { types };
        require!(!types.is_empty(), "You must use a valid fully-formed launch template. It has no instance type.");
        let mut has_credits = false;
        for kind in types {
            let launch = Launch { instance_type: Some(kind.clone()), ..launch.clone() };
            for subnet in &subnets {
                has_credits |= self.dry_run(&launch, subnet)?.1.is_burstable();
            }
        }
        require!(has_credits || launch.data["CreditSpecification"].is_null(), "Only T instances have CPU credits.");
        let zones: BTreeSet<_> = subnets.iter().map(|subnet| &subnet.zone).collect();
        require!(
            zones.len() == 1 || !self.is_clustered(scope, launch)?,
            "A cluster placement group cannot span multiple Availability Zones."
        );
        Ok(())
    }

    pub(super) fn dry_run(&self, launch: &Launch, subnet: &Subnet) -> Result<(Image, &'static InstanceType)> {
        let (scope, image_id) = (&subnet.scope, launch.image_id.as_deref().unwrap_or_default());
        let image = self.images.find(scope, image_id).ok_or_else(|| image_not_found(image_id))?;
        let name = launch.instance_type.as_deref().unwrap_or_default();
        let hardware = InstanceType::named(name);
        let hardware =
            hardware.ok_or_else(|| AwsError::invalid(format!("Invalid value '{name}' for InstanceType.")))?;
        check_hardware(launch, &image, hardware)?;
        launch.volumes.iter().try_for_each(|volume| volume.check(self, scope, image.family))?;

        require!(launch.security_groups.len() <= MOST_SECURITY_GROUPS, "An interface takes at most 5 security groups.");
        for id in &launch.security_groups {
            let is_in_vpc = self.security_group(scope, id)?.vpc_id == subnet.vpc_id;
            require!(is_in_vpc, "Security group {id} and subnet {} belong to different networks.", subnet.id);
        }
        if let Some(profile) = &launch.profile {
            let exists = self.iam.find_profile(scope, profile).is_some();
            require!(exists, "Value ({profile}) for parameter iamInstanceProfile is invalid.");
        }
        if let Some(key) = &launch.key_name {
            require!(self.assets.has(scope, key, &Asset::KeyPair), "The key pair '{key}' does not exist");
        }
        require!(
            !self.is_clustered(scope, launch)? || !hardware.is_burstable(),
            "Cluster placement groups are not supported by the '{name}' instance type."
        );
        self.check_reservation(launch, subnet)?;
        Ok((image, hardware))
    }

    fn is_clustered(&self, scope: &Scope, launch: &Launch) -> Result<bool> {
        let Some(name) = &launch.placement_group else { return Ok(false) };
        let found = self.assets.named(scope, name).find_map(|asset| match asset {
            Asset::PlacementGroup { is_cluster } => Some(*is_cluster),
            _ => None,
        });
        found.ok_or_else(|| AwsError::invalid(format!("The Placement Group '{name}' is unknown.")))
    }

    fn check_reservation(&self, launch: &Launch, subnet: &Subnet) -> Result<()> {
        let wants_block = launch.market == Market::CapacityBlock;
        let Some(id) = &launch.reservation else {
            require!(!wants_block, "The market type capacity-block needs the id of a Capacity Block.");
            return Ok(());
        };
        let Some(Asset::Reservation { instance_type, zone, is_block }) = self.assets.named(&subnet.scope, id).next()
        else {
            return Err(AwsError::invalid(format!("The capacity reservation ID '{id}' was not found")));
        };
        require!(*is_block == wants_block, "The market type (purchasing) option is not valid for {id}.");
        require!(
            launch.instance_type.as_ref() == Some(instance_type) && subnet.zone == *zone,
            "The capacity reservation {id} is for {instance_type} in {zone}, which does not match the request."
        );
        Ok(())
    }
}

fn check_hardware(launch: &Launch, image: &Image, hardware: &InstanceType) -> Result<()> {
    let (name, own, needed) = (&hardware.name, hardware.architecture_name(), image.architecture.name());
    require!(
        own == needed,
        "The architecture '{own}' of the specified instance type does not match the architecture '{needed}' of the AMI."
    );
    let (cards, has_fabric) = launch.cards;
    require!(!has_fabric || hardware.fabric_cards > 0, "EFA interfaces are not supported on {name}");
    require!(cards <= hardware.fabric_cards.max(1), "{name} does not have {cards} network cards");
    require!(!launch.has_enclave || hardware.supports_enclaves(), "You cannot enable Nitro Enclaves for {name}.");
    Ok(())
}

pub(super) fn image_not_found(id: &str) -> AwsError {
    AwsError::new(400, "InvalidAMIID.NotFound", format!("The image id '[{id}]' does not exist"))
}
