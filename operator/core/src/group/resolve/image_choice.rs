//! Which Kubernetes version and which release a new revision is to have.

use drover_crds::{AmiFamily, GroupType, NodeGroupSpec, Reason, System};

use crate::cluster::Cluster;
use crate::report::Report;
use crate::stack::Image;

/// A kubelet may be this many minor versions behind its API server, and none ahead.
const MAX_SKEW: u32 = 3;

/// The image that a new revision is to have.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ImageChoice {
    pub kubernetes_version: String,
    /// `None` is whichever AWS recommends.
    pub release: Option<String>,
    /// The nodes' present image is expiring, so it is kept only if it is pinned.
    pub is_renewal: bool,
}

/// The version changes only when `spec.version` says so.
pub fn choose_image(spec: &NodeGroupSpec, cluster: &Cluster, inherited: Option<&Image>) -> Result<ImageChoice, Report> {
    let pinned = spec.release_version.as_deref().filter(|_| !spec.follows_releases());
    // Bottlerocket numbers its releases apart from Kubernetes.
    let of_release = pinned.filter(|_| spec.family() != AmiFamily::Bottlerocket);
    let of_release = of_release.and_then(|release| Some(release.rsplit_once('.')?.0));
    // What a custom image runs is the user's business, and EKS is not told.
    let is_custom = spec.custom_ami().is_some();
    let is_by_eks =
        spec.type_ == GroupType::Managed && !is_custom && !matches!(spec.family().system(), System::Ubuntu { .. });
    let inherited = inherited.filter(|_| !is_custom);
    let running = inherited.map(|image| image.kubernetes_version.as_str());
    let version = spec.version.as_deref().or(running).or(of_release).unwrap_or(&cluster.version);
    let control_plane = &cluster.version;

    let refuse = |reason, message: String| Err(Report::stalled(reason, message));
    if let Some(implied) = of_release.filter(|implied| *implied != version) {
        let message = format!(
            "spec.releaseVersion would change the nodes from {version} to {implied}; to confirm, set spec.version \
             to \"{implied}\""
        );
        return refuse(Reason::VersionRequired, message);
    }
    match minor(control_plane).checked_sub(minor(version)) {
        None => {
            let message = format!(
                "nodes of {version} may not be newer than the control plane, {control_plane}; upgrade that first, or \
                 lower spec.version"
            );
            return refuse(Reason::VersionSkew, message);
        }
        Some(behind) if behind > MAX_SKEW || (behind > 0 && is_by_eks) => {
            let rule = if behind > MAX_SKEW {
                "a kubelet may be at most three versions behind"
            } else {
                "EKS makes managed groups only at the version of"
            };
            let message = format!(
                "new nodes cannot run {version}: {rule} the control plane, {control_plane}; set spec.version to \
                 \"{control_plane}\""
            );
            return refuse(if spec.version.is_some() { Reason::VersionSkew } else { Reason::VersionRequired }, message);
        }
        Some(_) => {}
    }

    let kept = inherited.filter(|image| image.kubernetes_version == version && !spec.follows_releases());
    let kept = kept.filter(|image| image.flavour().is_some_and(|flavour| flavour.family == spec.family()));
    let release = pinned.or(kept.and_then(Image::named_release));
    Ok(ImageChoice { kubernetes_version: version.into(), release: release.map(String::from), is_renewal: false })
}

/// Whether a new kubelet of this version could join the cluster.
pub fn can_join(version: &str, cluster: &Cluster) -> bool {
    minor(&cluster.version).checked_sub(minor(version)).is_some_and(|behind| behind <= MAX_SKEW)
}

fn minor(version: &str) -> u32 {
    version.split('.').nth(1).and_then(|minor| minor.parse().ok()).unwrap_or_default()
}
