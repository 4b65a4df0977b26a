//! Which revision the spec asks for, and which one a new revision inherits from.

use drover_crds::{Release, keys};
use jiff::SignedDuration;

use super::takeover::policies_of;
use crate::authority::Authority;
use crate::cluster::Cluster;
use crate::group::resolve::image_choice::{ImageChoice, choose_image};
use crate::group::{Facts, NodeHealth, Revision};
use crate::report::Report;
use crate::saturating::later;
use crate::stack::Shape;

const NOTICE_OF_EXPIRY: SignedDuration = SignedDuration::from_hours(30 * 24);
/// A stack that was made this soon after a certificate authority may have been given the bundle without it.
const DISTRIBUTION: SignedDuration = SignedDuration::from_hours(24);

impl Facts {
    /// The spec's shape, with the token of a restart.
    pub fn shape(&self) -> Shape {
        Shape::of(&self.spec_of_nodes()).with_restart(self.restart_token())
    }

    /// The shape of a new revision with this release.
    pub(in crate::group) fn shape_with(&self, release: &Release) -> Shape {
        let mut shape = self.shape();
        if self.group.spec.follows_releases() {
            shape = shape.with_release(&release.release_version);
        }
        let authority = self.cluster.as_ref().and_then(|cluster| cluster.newest_authority.as_ref());
        match authority.filter(|it| it.is_distributed || it.is_signing) {
            Some(authority) => shape.with_authority(&authority.id),
            None => shape,
        }
    }

    pub(in crate::group) fn revision_name(&self, release: &Release) -> String {
        self.id.revision_name(&self.shape_with(release))
    }

    /// The survivor of a rollback, or else the revision whose nodes are as the spec asks. If several are, one made with
    /// the spec's pins, so that reverting an edit rolls back, and one whose release is not blocked. Otherwise the
    /// newest, so that losing the restart annotation does not roll back.
    pub fn target(&self) -> Option<&Revision> {
        if let Some((_, survivor)) = self.verdict() {
            return Some(survivor);
        }
        let fitting = self.revisions.iter().filter(|revision| self.differences(revision).is_empty());
        fitting.max_by_key(|revision| {
            let record = &revision.deployed.record;
            (record.shape.has_pins_of(&self.group.spec), !self.is_blocked(&record.release()), record.sequence)
        })
    }

    /// Why the revision's nodes will not do. A pin is compared with what they run, so pinning that replaces nothing,
    /// and neither does losing the restart annotation.
    pub fn differences(&self, revision: &Revision) -> Vec<String> {
        let (spec, record) = (&self.group.spec, &revision.deployed.record);
        let image = &record.resolved.image;
        let is_wrong_release = if spec.follows_releases() {
            self.offer(revision).is_some()
        } else {
            spec.release_version.as_ref().is_some_and(|release| *release != image.release_version)
        };
        let policies = record.adopted.as_ref().and_then(|adopted| adopted.policies.as_ref());
        let pins = [
            ("spec.iam", policies.is_some_and(|adopted| policies_of(spec).is_some_and(|asked| asked != *adopted))),
            ("spec.version", spec.version.as_ref().is_some_and(|version| *version != image.kubernetes_version)),
            ("spec.releaseVersion", is_wrong_release),
            ("a restart", self.restart_token().is_some_and(|token| !record.shape.has_restart(token))),
            ("a new certificate authority", self.untrusted_authority(revision).is_some_and(|it| it.is_due(self.now))),
        ];
        let mut differences = self.differing_fields(&revision.deployed);
        differences.extend(pins.into_iter().filter(|(_, differs)| *differs).map(|(pin, _)| pin.into()));
        differences
    }

    /// The revision that a new one inherits from: the one that serves most, not one that never worked.
    pub fn base(&self) -> Option<&Revision> {
        if let [only] = &self.revisions[..] {
            return Some(only);
        }
        self.revisions.iter().max_by_key(|revision| {
            let nodes = revision.instances().filter_map(|instance| self.node_of(instance));
            let ready = nodes.filter(|node| node.health == NodeHealth::Ready).count();
            (ready, std::cmp::Reverse(revision.deployed.record.sequence))
        })
    }

    pub fn image_choice(&self, cluster: &Cluster) -> Result<ImageChoice, Report> {
        let base = self.base();
        let mut choice =
            choose_image(&self.group.spec, cluster, base.map(|base| &base.deployed.record.resolved.image))?;
        if self.group.spec.follows_releases() {
            choice.release = self.release_to_take(&choice.kubernetes_version);
        }
        Ok(ImageChoice { is_renewal: base.is_some_and(|base| self.is_image_expiring(base)), ..choice })
    }

    /// Whether AWS has withdrawn the revision's image, or soon will.
    pub fn is_image_expiring(&self, revision: &Revision) -> bool {
        revision.image_expires.is_some_and(|time| later(self.now, NOTICE_OF_EXPIRY) >= time)
    }

    /// The cluster's newest certificate authority, if the revision's nodes do not trust it.
    pub fn untrusted_authority(&self, revision: &Revision) -> Option<&Authority> {
        let authority = self.cluster.as_ref()?.newest_authority.as_ref()?;
        // A node that lacked it could not have joined since it began to sign, or have stayed Ready for long.
        let ready = || revision.instances().filter_map(|it| self.node_of(it)).filter(|node| node.is_ready());
        let is_proven = authority.activates_at.filter(|_| authority.is_signing).is_some_and(|since| {
            ready().any(|node| node.registered > Some(since) || self.now >= later(since, DISTRIBUTION))
        });
        let margin = if authority.is_signing && ready().next().is_some() { SignedDuration::ZERO } else { DISTRIBUTION };
        let is_newer = revision.stack.created >= later(authority.created, margin);
        (!is_proven && !is_newer && !revision.deployed.record.shape.has_authority(&authority.id)).then_some(authority)
    }

    /// Whether some nodes are about to be cut off, so that their roll waits for no window and no turn.
    pub fn is_authority_urgent(&self) -> bool {
        self.revisions.iter().filter_map(|it| self.untrusted_authority(it)).any(|it| it.is_urgent(self.now))
    }

    fn restart_token(&self) -> Option<&str> {
        self.group.metadata.annotations.as_ref()?.get(keys::RESTARTED_AT).map(String::as_str)
    }
}
