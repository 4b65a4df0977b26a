//! Instances, and EC2's checks at launch.

use std::net::Ipv4Addr;

use jiff::Timestamp;

use super::{Image, InstanceType, Launch, Subnet, SubnetKind};
use crate::aws::error::require;
use crate::aws::{AwsError, Cause, Cloud, Result, Scope, Tags, new_id};

/// With EC2's codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InstanceState {
    Pending = 0,
    Running = 16,
    ShuttingDown = 32,
    Terminated = 48,
}

impl InstanceState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::ShuttingDown => "shutting-down",
            Self::Terminated => "terminated",
        }
    }
}

pub struct Instance {
    pub id: String,
    pub scope: Scope,
    pub state: InstanceState,
    pub launch: Launch,
    pub image: Image,
    pub hardware: InstanceType,
    pub subnet: Subnet,
    pub address: Ipv4Addr,
    pub dns_name: String,
    /// The profile's ARN and id.
    pub profile: Option<(String, String)>,
    pub role_arn: Option<String>,
    pub tags: Tags,
    pub scaling_group: Option<String>,
    pub launched: Timestamp,
    pub launched_beside: Vec<String>,
    pub console: String,
    /// When its node registered.
    pub joined: Option<Timestamp>,
    pub kubelet_killed: bool,
    pub ended_by: Option<Cause>,
}

impl Instance {
    /// Neither terminated nor on the way there.
    pub fn is_up(&self) -> bool {
        self.ended_by.is_none()
    }

    pub fn is_terminated(&self) -> bool {
        self.state == InstanceState::Terminated
    }

    pub fn has_way_out(&self) -> bool {
        self.subnet.kind != SubnetKind::Public || self.launch.public_address != Some(false)
    }

    pub fn start(&mut self) {
        if self.is_up() {
            self.state = InstanceState::Running;
        }
    }

    pub fn terminate(&mut self, cause: Cause) {
        if self.is_up() {
            self.state = InstanceState::ShuttingDown;
            self.ended_by = Some(cause);
        }
    }
}

impl Cloud {
    pub fn launch_instance(
        &mut self,
        scope: &Scope,
        launch: &Launch,
        subnet_id: &str,
        tags: Tags,
        scaling_group: Option<&str>,
    ) -> Result<String> {
        let mut instance = self.prepare_instance(scope, launch, subnet_id)?;
        instance.tags.extend(tags);
        instance.scaling_group = scaling_group.map(Into::into);
        if let Some(key) = instance.tags.keys().find(|key| launch.tags_in_metadata && key.contains(['/', ' '])) {
            return Err(AwsError::invalid(format!(
                "'{key}' is not a valid tag key when tags are in instance metadata."
            )));
        }
        let id = instance.id.clone();
        self.instances.insert(id.clone(), instance);
        self.launched.push(id.clone());
        Ok(id)
    }

    /// The instance that this launch would make: EC2's dry run.
    pub(in crate::aws) fn prepare_instance(&self, scope: &Scope, launch: &Launch, subnet_id: &str) -> Result<Instance> {
        let subnet = self.subnet(scope, subnet_id)?.clone();
        let (image, hardware) = self.image_and_hardware(scope, launch)?;
        for id in &launch.security_groups {
            let is_in_vpc = self.security_group(scope, id)?.vpc_id == subnet.vpc_id;
            require!(is_in_vpc, "Security group {id} and subnet {subnet_id} belong to different networks.");
        }
        let profile = launch.profile.as_ref().map(|profile| {
            let invalid =
                || AwsError::invalid(format!("Value ({profile}) for parameter iamInstanceProfile is invalid."));
            self.iam.find_profile(scope, profile).ok_or_else(invalid)
        });
        let profile = profile.transpose()?;
        // Addresses are never used again, so that a node's name always means one instance.
        let host = u16::try_from(self.instances.len() + 10);
        let full = |_| AwsError::new(400, "InsufficientFreeAddressesInSubnet", "There are not enough free addresses.");
        let [high, low] = host.map_err(full)?.to_be_bytes();
        let domain = if scope.region == "us-east-1" { "ec2".into() } else { format!("{}.compute", scope.region) };
        Ok(Instance {
            id: new_id("i"),
            scope: scope.clone(),
            state: InstanceState::Pending,
            launch: launch.clone(),
            image,
            hardware,
            address: Ipv4Addr::new(10, subnet.block, high, low),
            dns_name: format!("ip-10-{}-{high}-{low}.{domain}.internal", subnet.block),
            subnet,
            profile: profile.map(|profile| (profile.arn.clone(), profile.id.clone())),
            role_arn: profile.and_then(|profile| profile.role_arn.clone()),
            tags: launch.tags.clone(),
            scaling_group: None,
            launched: Timestamp::now(),
            launched_beside: self.instances.values().filter(|it| !it.is_terminated()).map(|it| it.id.clone()).collect(),
            console: String::new(),
            joined: None,
            kubelet_killed: false,
            ended_by: None,
        })
    }

    fn image_and_hardware(&self, scope: &Scope, launch: &Launch) -> Result<(Image, InstanceType)> {
        let image_id = launch.image_id.as_deref().unwrap_or_default();
        let image = self.images.find(scope, image_id).ok_or_else(|| image_not_found(image_id))?;
        let name = launch.instance_type.as_deref().unwrap_or_default();
        let hardware = InstanceType::named(name);
        let hardware =
            hardware.ok_or_else(|| AwsError::invalid(format!("Invalid value '{name}' for InstanceType.")))?;
        require!(
            hardware.architecture == image.architecture,
            "The architecture '{}' of the specified instance type does not match the architecture '{}' of the AMI.",
            hardware.architecture.name(),
            image.architecture.name()
        );
        let (size, least) = (launch.root_gib.unwrap_or(Image::ROOT_GIB), Image::ROOT_GIB);
        require!(size >= least, "Volume of size {size}GB is smaller than its snapshot, expect size >= {least}GB");
        Ok((image, hardware))
    }
}

pub(super) fn image_not_found(id: &str) -> AwsError {
    AwsError::new(400, "InvalidAMIID.NotFound", format!("The image id '[{id}]' does not exist"))
}
