//! Which image a new revision gets, and whether it suits the hardware.

use drover_crds::{AmiFamily, GroupType, NodeGroupSpec, NodeType, Reason};

use super::Lookups;
use super::hardware::{Hardware, field_of, flavour_for};
use super::image_choice::ImageChoice;
use crate::report::Report;
use crate::stack::{Architecture, Image, Record};

/// An image that the user names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CustomImage {
    pub architecture: Architecture,
    pub node_type: NodeType,
    pub root_device: String,
    /// Each device, with the GiB of its snapshot.
    pub volumes: Vec<(String, u32)>,
}

pub(super) fn choose(
    spec: &NodeGroupSpec,
    lookups: &Lookups,
    hardware: &[&Hardware],
    choice: &ImageChoice,
    base: Option<&Record>,
) -> Result<Image, Report> {
    let version = &choice.kubernetes_version;
    if let Some(id) = lookups.custom_ami(spec) {
        check_custom(spec, id, lookups.custom_image.as_ref(), hardware[0])?;
        return Ok(Image::custom(id, version));
    }
    let flavour = flavour_for(spec, hardware);
    let is_chosen = |image: &Image| choice.release.as_ref().is_none_or(|release| *release == image.release_version);
    // The image that the nodes run stays good even if AWS no longer lists it.
    let inherited = base.map(|base| &base.resolved.image).filter(|image| {
        let is_usable = !image.id.is_empty() || spec.type_ == GroupType::Managed;
        let is_alike = flavour.is_some() && image.flavour() == flavour && image.kubernetes_version == *version;
        let is_renewed = choice.release.is_none() && (spec.follows_releases() || choice.is_renewal);
        is_usable && is_alike && is_chosen(image) && !is_renewed
    });
    let published = || {
        Some(Image {
            id: lookups.image_id.clone()?,
            ami_type: flavour?.ami_type(),
            kubernetes_version: version.clone(),
            release_version: lookups.release_version.clone()?,
        })
    };
    let image = inherited.cloned().or_else(|| published().filter(is_chosen)).ok_or_else(|| {
        let (family, name, field) = (spec.family(), &hardware[0].name, field_of(spec));
        let release = choice.release.as_ref().map(|release| format!(", release {release},")).unwrap_or_default();
        let end = if family == AmiFamily::AmazonLinux2 { " (it ends with 1.32)" } else { "" };
        let message = format!(
            "there is no published {family:?} image{end} of Kubernetes {version}{release} for {name}; correct \
             spec.amiFamily, spec.version, spec.releaseVersion or {field}"
        );
        Report::stalled(Reason::ImageNotFound, message)
    })?;
    if spec.launch_template.is_some() && !image.is_known_to_eks() {
        let message =
            "EKS cannot boot this spec.amiFamily by itself; put the image and its user data in spec.launchTemplate";
        return Err(Report::stalled(Reason::InvalidSpec, message));
    }
    Ok(image)
}

fn check_custom(
    spec: &NodeGroupSpec,
    id: &str,
    image: Option<&CustomImage>,
    hardware: &Hardware,
) -> Result<(), Report> {
    let field = if spec.custom_ami().is_some() { "spec.ami" } else { "spec.launchTemplate" };
    let refuse = |reason, message: String| Err(Report::stalled(reason, message));
    let Some(image) = image else {
        let message = format!("the cluster's region has no image {id} that this account may launch; correct {field}");
        return refuse(Reason::ImageNotFound, message);
    };
    if image.architecture != hardware.architecture {
        let (built_for, name, runs) = (image.architecture.name(), &hardware.name, hardware.architecture.name());
        let message = format!("image {id} is {built_for} and {name} is {runs}; correct {field} or {}", field_of(spec));
        return refuse(Reason::ArchitectureMismatch, message);
    }
    if image.node_type != spec.family().node_type() {
        return refuse(
            Reason::InvalidSpec,
            format!("{id} is a {:?} image; set spec.amiFamily to its family", image.node_type),
        );
    }
    let usual = if spec.family() == AmiFamily::Bottlerocket { "/dev/xvdb" } else { &image.root_device };
    let (device, size) = (spec.volume.device.as_deref().unwrap_or(usual), spec.volume.with_defaults().size);
    match image.volumes.iter().find(|(name, needed)| name == device && Some(*needed) > size) {
        Some((_, needed)) if spec.launch_template.is_none() => {
            refuse(Reason::InvalidSpec, format!("image {id} needs {needed} GiB on {device}; raise spec.volumeSize"))
        }
        _ => Ok(()),
    }
}
