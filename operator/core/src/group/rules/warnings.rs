//! What works today, and needs a person before it stops working.

use drover_crds::{Finding, Severity};

use super::planner::Planner;
use crate::group::Revision;
use crate::report::clip;
use crate::text::some_of;

const IMAGE_EXPIRES: &str = "image-expires";
const ISSUE_LINGERS: &str = "launch-was-refused";

impl Planner<'_> {
    pub fn note_warnings(&mut self) {
        let serving = self.target.or(self.facts.base());
        let findings =
            serving.into_iter().flat_map(|revision| [self.expiring_image(revision), lingering_issue(revision)]);
        let findings: Vec<_> = findings.flatten().collect();
        let all = &mut self.status.progress.findings;
        all.retain(|finding| ![IMAGE_EXPIRES, ISSUE_LINGERS].contains(&finding.code.as_str()));
        all.extend(findings);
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
