//! Which revision the spec asks for, and which image a new one gets.

use drover_crds::{AmiFamily, GroupType, NodeGroupSpec, Reason, System, keys};

use super::{Facts, NodeHealth, Revision};
use crate::adopt::policies_of;
use crate::cluster::Cluster;
use crate::report::Report;
use crate::stack::{Image, Shape};

/// A kubelet may be this many minor versions behind its API server, and none ahead.
const MAX_SKEW: u32 = 3;

/// The image that a new revision is to have.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ImageChoice {
    pub kubernetes_version: String,
    /// `None` is whichever AWS recommends.
    pub release: Option<String>,
}

impl Facts {
    /// The spec's shape, with the token of a restart.
    pub fn shape(&self) -> Shape {
        Shape::of(&self.spec_of_nodes()).with_restart(self.restart_token())
    }

    /// The revision whose nodes are as the spec asks. If several are, one made with the spec's pins, so that
    /// reverting an edit rolls back; otherwise the newest, so that losing the restart annotation does not.
    pub fn target(&self) -> Option<&Revision> {
        let fitting = self.revisions.iter().filter(|revision| self.differences(revision).is_empty());
        fitting.max_by_key(|revision| {
            let record = &revision.deployed.record;
            (record.shape.has_pins_of(&self.group.spec), record.sequence)
        })
    }

    /// Why the revision's nodes will not do. A pin is compared with what they run, so pinning that replaces nothing,
    /// and neither does losing the restart annotation.
    pub fn differences(&self, revision: &Revision) -> Vec<String> {
        let (spec, record) = (&self.group.spec, &revision.deployed.record);
        let image = &record.resolved.image;
        let is_wrong_release = if spec.follows_releases() {
            revision.available_release.as_ref().is_some_and(|latest| image.is_older_than(latest))
        } else {
            spec.release_version.as_ref().is_some_and(|release| *release != image.release_version)
        };
        let policies = record.adopted.as_ref().and_then(|adopted| adopted.policies.as_ref());
        let pins = [
            ("spec.iam", policies.is_some_and(|adopted| policies_of(spec).is_some_and(|asked| asked != *adopted))),
            ("spec.version", spec.version.as_ref().is_some_and(|version| *version != image.kubernetes_version)),
            ("spec.releaseVersion", is_wrong_release),
            ("a restart", self.restart_token().is_some_and(|token| !record.shape.has_restart(token))),
        ];
        let mut differences = self.differing_fields(&revision.deployed);
        differences.extend(pins.into_iter().filter(|(_, differs)| *differs).map(|(pin, _)| pin.into()));
        differences
    }

    /// The revision that a new one inherits from: the one that serves most, not one that never worked.
    pub fn base(&self) -> Option<&Revision> {
        self.revisions.iter().max_by_key(|revision| {
            let nodes = revision.instances().filter_map(|instance| self.node_of(instance));
            let ready = nodes.filter(|node| node.health == NodeHealth::Ready).count();
            (ready, std::cmp::Reverse(revision.deployed.record.sequence))
        })
    }

    pub fn image_choice(&self, cluster: &Cluster) -> Result<ImageChoice, Report> {
        choose_image(&self.group.spec, cluster, self.base().map(|base| &base.deployed.record.resolved.image))
    }

    fn restart_token(&self) -> Option<&str> {
        self.group.metadata.annotations.as_ref()?.get(keys::RESTARTED_AT).map(String::as_str)
    }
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
    Ok(ImageChoice { kubernetes_version: version.into(), release: release.map(String::from) })
}

fn minor(version: &str) -> u32 {
    version.split('.').nth(1).and_then(|minor| minor.parse().ok()).unwrap_or_default()
}
