//! What works today, and needs a person before it stops working.

use drover_crds::{Finding, Severity};

use super::planner::Planner;
use crate::group::Revision;
use crate::report::clip;
use crate::text::some_of;

const IMAGE_EXPIRES: &str = "image-expires";
const GROUPS_KEPT: &str = "security-groups-kept";
const ISSUE_LINGERS: &str = "launch-was-refused";

impl Planner<'_> {
    pub fn note_warnings(&mut self) {
        let serving = self.target.or(self.facts.base());
        let findings = serving.into_iter().flat_map(|revision| {
            [self.expiring_image(revision), self.kept_groups(revision), lingering_issue(revision)]
        });
        let findings: Vec<_> = findings.flatten().collect();
        let all = &mut self.status.progress.findings;
        all.retain(|finding| ![IMAGE_EXPIRES, GROUPS_KEPT, ISSUE_LINGERS].contains(&finding.code.as_str()));
        all.extend(findings);
    }

    /// Writing out `withShared` has never replaced a node, so it must not cost them their DNS at some later roll.
    fn kept_groups(&self, revision: &Revision) -> Option<Finding> {
        let kept = &revision.deployed.record.resolved.security_groups;
        let is_asked = self.spec.instance.security_groups.as_ref()?.with_shared == Some(true);
        let message = format!(
            "the nodes keep {} in place of the cluster security group; to change that, set \
             spec.securityGroups.withShared to false and name the groups in attachIDs",
            some_of(kept)
        );
        (is_asked && !kept.is_empty()).then(|| Finding {
            severity: Severity::Warning,
            code: GROUPS_KEPT.into(),
            message,
        })
    }

    fn expiring_image(&self, revision: &Revision) -> Option<Finding> {
        if !self.facts.is_image_expiring(revision) {
            return None;
        }
        let (image, expires) = (&revision.deployed.record.resolved.image.id, revision.image_expires?);
        let (severity, when) = if self.facts.now < expires {
            (Severity::Warning, format!("around {}", expires.strftime("%Y-%m-%d")))
        } else {
            (Severity::Error, "by now".into())
        };
        let remedy = if self.spec.release_version.is_some() && !self.spec.follows_releases() {
            "remove spec.releaseVersion, and run `drover rollout restart`"
        } else {
            "run `drover rollout restart`, or set spec.releaseVersion to Latest"
        };
        let message = format!(
            "AWS withdraws a Windows image after four months, and {image} {when}; then the group cannot launch a \
             node; {remedy}"
        );
        Some(Finding { severity, code: IMAGE_EXPIRES.into(), message })
    }
}

fn lingering_issue(revision: &Revision) -> Option<Finding> {
    let issues = revision.lingering_issues();
    if issues.is_empty() {
        return None;
    }
    let message = format!("no instance is missing, but until the group next grows EKS reports {}", some_of(issues));
    Some(Finding { severity: Severity::Warning, code: ISSUE_LINGERS.into(), message: clip(&message) })
}
