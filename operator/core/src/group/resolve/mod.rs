//! Checking a spec against what AWS has, before any stack exists.

mod hardware;
mod image;
pub(super) mod image_choice;
mod neighbours;
mod offerings;
mod role;
mod ssh;
mod subnets;
mod windows;

use drover_crds::{GroupType, NodeGroupSpec, NodeType, Reason};

pub use self::hardware::{Hardware, Wanted, flavour, selected_memory, wanted};
pub use self::image::CustomImage;
use self::image_choice::ImageChoice;
pub use self::neighbours::{Neighbours, OwnNetwork};
pub use self::offerings::Offerings;
use self::offerings::Zones;
pub use self::subnets::default_subnets;
pub use self::windows::WindowsSupport;
use crate::access::Arn;
use crate::cluster::Cluster;
pub use crate::ec2::{LaunchTemplate, Subnet};
pub use crate::iam::role::Profile;
use crate::report::Report;
use crate::stack::template::{Deployed, Particulars};
use crate::stack::{Accelerator, Image, Resolved};

/// AWS's answers about what a spec names. What is missing, AWS said there is none of.
#[derive(Clone, Debug, Default)]
pub struct Lookups {
    pub launch_template: Option<LaunchTemplate>,
    /// The instance types that [`wanted`] asked for.
    pub hardware: Vec<Hardware>,
    /// Of the chosen ones. `None` if IAM denies the call.
    pub offerings: Option<Offerings>,
    pub neighbours: Neighbours,
    /// Of the published image of the spec's [`flavour`].
    pub image_id: Option<String>,
    pub release_version: Option<String>,
    pub custom_image: Option<CustomImage>,
    /// Every subnet in the cluster's VPC.
    pub subnets: Vec<Subnet>,
    /// Read only where SSH is allowed.
    pub vpc_cidrs: Vec<String>,
    /// The role of that name, with its real path.
    pub role: Option<Arn>,
    pub profile: Option<Profile>,
    /// The trust policy of that role, or of the profile's, does not let EC2 assume it.
    pub role_excludes_ec2: bool,
    /// The cluster that Drover made that role for, if it made it.
    pub role_made_for: Option<String>,
    /// Read only for a Windows group.
    pub windows: WindowsSupport,
}

/// A spec's references, resolved. Only a role that Drover has yet to make is missing.
pub struct Found {
    pub role: Option<Arn>,
    pub particulars: Particulars,
    profile: Option<Arn>,
    pub image: Image,
    pub subnets: Vec<String>,
    has_gpus: bool,
    security_groups: Vec<String>,
    pod_addresses: Option<u32>,
}

impl Lookups {
    /// The instance types that the spec gets, or none if it is refused.
    pub fn chosen_hardware(&self, spec: &NodeGroupSpec) -> Vec<&Hardware> {
        hardware::choose(spec, self).unwrap_or_default()
    }

    /// The image that the spec or its launch template names.
    pub fn custom_ami<'a>(&'a self, spec: &'a NodeGroupSpec) -> Option<&'a str> {
        spec.custom_ami().or(self.launch_template.as_ref().and_then(|template| template.image_id.as_deref()))
    }
}

impl Found {
    pub fn with_role(&self, role: Arn) -> Resolved {
        Resolved {
            role,
            profile: self.profile.clone(),
            image: self.image.clone(),
            subnets: self.subnets.clone(),
            has_gpus: self.has_gpus,
            security_groups: self.security_groups.clone(),
            pod_addresses: self.pod_addresses,
        }
    }
}

/// What the spec has not changed is inherited from `base`.
pub fn resolve(
    spec: &NodeGroupSpec,
    cluster: &Cluster,
    lookups: &Lookups,
    choice: &ImageChoice,
    base: Option<&Deployed>,
) -> Result<Found, Report> {
    let inherited = base.map(|base| &base.record);
    check_launch_template(spec, lookups)?;
    let (mut hardware, offerings) = (hardware::choose(spec, lookups)?, lookups.offerings.as_ref());
    offerings::keep_widespread(spec, &mut hardware, offerings);
    let image = image::choose(spec, lookups, &hardware, choice, inherited)?;
    let subnets = subnets::choose(Zones { spec, hardware: &hardware, offerings }, cluster, lookups, inherited)?;
    let security_groups = neighbours::security_groups(spec, cluster, &lookups.neighbours, inherited)?;
    if let Some(inherited) = inherited {
        subnets::check_privacy(spec, &inherited.resolved.subnets, &subnets, &lookups.subnets)?;
    }
    let fabric_cards = hardware.iter().map(|it| it.fabric_cards).min().filter(|_| spec.instance.efa_enabled);
    let fabric_cards = fabric_cards.unwrap_or_default();
    subnets::check_interfaces(fabric_cards, &subnets, &lookups.subnets)?;
    let role = role::supplied(spec, cluster, lookups, inherited.map(|base| &base.resolved.role))?;
    windows::check(spec, cluster, &lookups.windows)?;

    let template = lookups.launch_template.as_ref();
    let is_typed = template.is_some_and(|template| template.instance_type.is_some());
    let particulars = Particulars {
        instance_types: hardware.iter().filter(|_| !is_typed).map(|it| it.name.clone()).collect(),
        root_device: lookups.custom_image.as_ref().map(|image| image.root_device.clone()),
        fabric_cards,
        ssh: ssh::choose(spec, &subnets, lookups, base)?,
        template_version: template.map(|template| template.version.clone()),
    };
    let profile = lookups.profile.as_ref().filter(|_| spec.type_ == GroupType::SelfManaged);
    // A Windows node has one interface, and keeps its first address.
    let pod_addresses = hardware.iter().map(|it| it.addresses_per_interface.saturating_sub(1)).min();
    Ok(Found {
        security_groups,
        pod_addresses: if spec.family().node_type() == NodeType::Windows { pod_addresses } else { None },
        role,
        particulars,
        profile: profile.map(|profile| profile.arn.clone()),
        image,
        subnets,
        has_gpus: hardware.iter().all(|it| it.accelerator == Some(Accelerator::Nvidia)),
    })
}

fn check_launch_template(spec: &NodeGroupSpec, lookups: &Lookups) -> Result<(), Report> {
    let Some(named) = &spec.launch_template else { return Ok(()) };
    let id = &named.id;
    let Some(template) = &lookups.launch_template else {
        let version = named.version.as_ref().map(|version| format!("version {version} of ")).unwrap_or_default();
        let message = format!("the cluster's region has no {version}launch template {id}; correct spec.launchTemplate");
        return Err(Report::stalled(Reason::LaunchTemplateNotFound, message));
    };
    let names_types = !spec.named_instance_types().is_empty() || spec.purchase.instance_selector.is_some();
    let clashes = [
        (template.instance_type.is_some() && names_types).then_some("an instance type, as the spec does"),
        (template.image_id.is_some() && spec.release_version.is_some())
            .then_some("an image, as spec.releaseVersion does"),
    ];
    match template.forbidden.iter().copied().chain(clashes.into_iter().flatten()).next() {
        Some(what) => Err(Report::stalled(
            Reason::InvalidSpec,
            format!("spec.launchTemplate {id} sets {what}, which EKS refuses; use a version without it"),
        )),
        None => Ok(()),
    }
}
