//! Instances, and what can stop one from starting.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use jiff::Timestamp;

use super::{
    Health, Image, InstanceType, Launch, LifecycleAction, Market, SpotNotice, Subnet, SubnetKind, TerminationStage,
};
use crate::aws::error::require;
use crate::aws::{AwsError, Cause, Cloud, Result, Scope, Tags, new_id};
use crate::{Boot, Breakage};

/// Why EC2 ends an instance whose volumes it cannot encrypt.
const KMS_REFUSAL: &str = "Client.InvalidKMSKey.InvalidState";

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
    /// Why EC2 itself has ended it.
    pub state_reason: Option<AwsError>,
    pub launch: Launch,
    pub image: Image,
    pub hardware: &'static InstanceType,
    pub subnet: Subnet,
    pub address: Ipv4Addr,
    pub dns_name: String,
    /// The profile's ARN and id.
    pub profile: Option<(String, String)>,
    pub role_arn: Option<String>,
    pub tags: Tags,
    pub scaling_group: Option<String>,
    pub launched: Timestamp,
    pub terminated: Option<Timestamp>,
    pub console: String,
    pub boot: Option<Boot>,
    /// When its node registered.
    pub joined: Option<Timestamp>,
    pub has_been_ready: bool,
    pub kubelet_killed: bool,
    pub health: Health,
    pub spot_notice: Option<SpotNotice>,
    /// Who decided to terminate it.
    pub ended_by: Option<Cause>,
    /// The hooks that hold it in `Terminating:Wait`, by name.
    pub actions: BTreeMap<String, LifecycleAction>,
    pub has_met_hooks: bool,
    /// When it got a Spot notice, or someone other than the operator put it in a hook.
    pub reclaimed: Option<Timestamp>,
    /// The stages of its termination that the promise checks have yet to see.
    pub unwitnessed: Vec<(TerminationStage, Cause)>,
}

impl Instance {
    /// Neither terminated nor on the way there.
    pub fn is_up(&self) -> bool {
        self.ended_by.is_none()
    }

    /// Whether it has yet to shut down. One that a hook holds runs on, though it is not [up](Self::is_up).
    pub fn is_powered(&self) -> bool {
        matches!(self.state, InstanceState::Pending | InstanceState::Running)
    }

    pub fn spot_request_id(&self) -> Option<String> {
        (self.launch.market == Market::Spot).then(|| format!("sir-{}", &self.id[self.id.len() - 8..]))
    }

    pub fn is_terminated(&self) -> bool {
        self.state == InstanceState::Terminated
    }

    pub fn public_address(&self) -> Option<Ipv4Addr> {
        let has_one = self.launch.public_address.unwrap_or(self.subnet.kind == SubnetKind::Public);
        has_one.then(|| Ipv4Addr::new(203, 0, 113, self.address.octets()[3]))
    }

    /// Whether its Auto Scaling group's name contains this text.
    pub fn is_of_group(&self, name_part: &str) -> bool {
        self.scaling_group.as_ref().is_some_and(|name| name.contains(name_part))
    }

    pub fn start(&mut self) {
        if self.is_powered() {
            self.state = InstanceState::Running;
        }
    }
}

impl Cloud {
    /// Returns the id of the instance, which has ended already if it has a `state_reason`.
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
        for key in instance.tags.keys().filter(|_| launch.tags_in_metadata) {
            require!(!key.contains(['/', ' ']), "'{key}' is not a valid tag key when tags are in instance metadata.");
        }
        let own_tags = instance.tags.keys().filter(|key| !key.starts_with("aws:")).count();
        require!(own_tags <= 50, "The maximum number of tags for an instance, 50, has been exceeded.");
        let (kind, zone) = (&instance.hardware.name, &instance.subnet.zone);
        if !instance.hardware.is_offered_in(zone) {
            let message = format!(
                "Your requested instance type ({kind}) is not supported in your requested Availability Zone ({zone})."
            );
            return Err(AwsError::new(400, "Unsupported", message));
        }
        if let Some(refusal) = self.faults.strike_world(|breakage| self.refusal(breakage, &instance)) {
            return Err(refusal);
        }
        let id = instance.id.clone();
        let mut keys = launch.volumes.iter().filter_map(|volume| volume.kms_key.as_ref());
        if keys.all(|key| self.may_use_key(scope, key)) && !self.faults.is_broken(&Breakage::DefaultKmsKeyRefuses) {
            self.launched.push(id.clone());
        } else {
            let message = "The KMS key provided is in an incorrect state";
            instance.state_reason = Some(AwsError::new(400, KMS_REFUSAL, message));
            instance.terminate(Cause::other());
            instance.finish_terminating();
        }
        self.instances.insert(id.clone(), instance);
        Ok(id)
    }

    fn may_use_key(&self, scope: &Scope, key: &str) -> bool {
        self.kms_key(scope, key).is_some_and(|arn| !self.faults.is_broken(&Breakage::KmsKeyRefuses { key: arn }))
    }

    fn prepare_instance(&self, scope: &Scope, launch: &Launch, subnet_id: &str) -> Result<Instance> {
        let subnet = self.subnet(scope, subnet_id)?.clone();
        let (image, hardware) = self.dry_run(launch, &subnet)?;
        let profile = launch.profile.as_ref().and_then(|profile| self.iam.find_profile(scope, profile));
        // Addresses are never used again, so that a node's name always means one instance.
        let host = u16::try_from(self.instances.len() + 10);
        let [high, low] = host.map_err(|_| no_addresses(subnet_id))?.to_be_bytes();
        let domain = if scope.region == "us-east-1" { "ec2".into() } else { format!("{}.compute", scope.region) };
        Ok(Instance {
            id: new_id("i"),
            scope: scope.clone(),
            state: InstanceState::Pending,
            state_reason: None,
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
            terminated: None,
            console: String::new(),
            boot: None,
            joined: None,
            has_been_ready: false,
            kubelet_killed: false,
            health: Health::default(),
            spot_notice: None,
            ended_by: None,
            actions: BTreeMap::new(),
            has_met_hooks: false,
            reclaimed: None,
            unwitnessed: Vec::new(),
        })
    }

    /// What no dry run foresees.
    fn refusal(&self, breakage: &Breakage, instance: &Instance) -> Option<AwsError> {
        let (kind, zone) = (&instance.hardware.name, &instance.subnet.zone);
        let running = || self.instances.values().filter(|it| it.is_up() && it.hardware.name == *kind).count();
        let is_spot = instance.launch.market == Market::Spot;
        match breakage {
            Breakage::NoCapacity { instance_type } if kind.starts_with(instance_type) => {
                Some(no_capacity(kind, zone, is_spot))
            }
            Breakage::LittleCapacity { instance_type, instances }
                if instance_type == kind && running() >= *instances =>
            {
                Some(no_capacity(kind, zone, is_spot))
            }
            Breakage::NoQuota { instance_type } if kind.starts_with(instance_type) => Some(no_quota(is_spot)),
            Breakage::NoAddresses { subnet } if *subnet == instance.subnet.id => Some(no_addresses(subnet)),
            _ => None,
        }
    }
}

fn no_capacity(kind: &str, zone: &str, is_spot: bool) -> AwsError {
    let message = if is_spot {
        "There is no Spot capacity available that matches your request.".into()
    } else {
        format!(
            "We currently do not have sufficient {kind} capacity in the Availability Zone you requested ({zone}). Our \
             system will be working on provisioning additional capacity."
        )
    };
    AwsError::new(400, "InsufficientInstanceCapacity", message)
}

fn no_quota(is_spot: bool) -> AwsError {
    if is_spot {
        return AwsError::new(400, "MaxSpotInstanceCountExceeded", "Max spot instance count exceeded.");
    }
    let message = "You have requested more vCPU capacity than your current vCPU limit of 0 allows for the instance \
                   bucket that the specified instance type belongs to. Please visit \
                   http://aws.amazon.com/contact-us/ec2-request to request an adjustment to this limit.";
    AwsError::new(400, "VcpuLimitExceeded", message)
}

fn no_addresses(subnet: &str) -> AwsError {
    let message = format!(
        "There are not enough free addresses in subnet '{subnet}' to satisfy the requested number of instances."
    );
    AwsError::new(400, "InsufficientFreeAddressesInSubnet", message)
}
