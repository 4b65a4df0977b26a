//! What works today, and needs a person before it stops working.

use drover_crds::{Finding, Severity, keys};

use super::planner::Planner;
use crate::authority::sorted_bundle;
use crate::group::triage::requested;
use crate::group::{Hook, Refusal, Revision};
use crate::report::clip;
use crate::text::some_of;

const IMAGE_EXPIRES: &str = "image-expires";
const GROUPS_KEPT: &str = "security-groups-kept";
const ISSUE_LINGERS: &str = "launch-was-refused";
const NEW_AUTHORITY: &str = "new-certificate-authority";
const NOT_DRAINED: &str = "terminations-not-drained";
const FOREIGN_HOOK: &str = "drained-by-another-hook";
const UNKNOWN_REQUEST: &str = "replace-unknown-instance";
const CODES: [&str; 7] =
    [IMAGE_EXPIRES, GROUPS_KEPT, ISSUE_LINGERS, NEW_AUTHORITY, NOT_DRAINED, FOREIGN_HOOK, UNKNOWN_REQUEST];

impl Planner<'_> {
    pub fn note_warnings(&mut self) {
        let serving = self.target.or(self.facts.base());
        let findings = serving.into_iter().flat_map(|revision| {
            [
                self.expiring_image(revision),
                self.kept_groups(revision),
                lingering_issue(revision),
                self.undrained(revision),
            ]
        });
        let findings: Vec<_> = findings.chain([self.new_authority(), self.unknown_request()]).flatten().collect();
        let all = &mut self.status.progress.findings;
        all.retain(|finding| !CODES.contains(&finding.code.as_str()));
        all.extend(findings);
    }

    fn undrained(&self, revision: &Revision) -> Option<Finding> {
        let facts = self.facts;
        if let Some(hook) = facts.termination_hook(revision).filter(|name| *name != Hook::OF_DROVER) {
            let message = format!(
                "the group has the termination hook {hook}, so Drover leaves Spot notices and all else that AWS \
                 terminates to its owner; delete that hook to have Drover drain them"
            );
            return Some(Finding { severity: Severity::Info, code: FOREIGN_HOOK.into(), message });
        }
        // After a restart, what the status says stands until AWS has been asked.
        let Some(hooks) = facts.hooks_of(revision).filter(|_| {
            facts.notices.has_status || !facts.notices.denied.is_empty() || revision.instances().next().is_none()
        }) else {
            let mut known = facts.group.status.iter().flat_map(|status| &status.progress.findings);
            return known.find(|finding| finding.code == NOT_DRAINED && revision.is_self_managed()).cloned();
        };
        let denied = facts.notices.denied.iter().filter(|_| revision.is_self_managed());
        if let Some(Refusal { action, message: Some(why) }) = &hooks.refusal {
            let message =
                format!("{action} failed, so an instance that AWS terminates may go undrained, or late: {why}");
            return Some(Finding { severity: Severity::Warning, code: NOT_DRAINED.into(), message: clip(&message) });
        }
        let denied = some_of(hooks.refusal.iter().map(|refusal| &refusal.action).chain(denied));
        let message = format!(
            "IAM denies {denied}, so an instance that AWS terminates may go undrained, or late; attach what \
             `drover iam-policy` prints now, and ask for a reconcile"
        );
        (!denied.is_empty()).then(|| Finding { severity: Severity::Warning, code: NOT_DRAINED.into(), message })
    }

    fn new_authority(&self) -> Option<Finding> {
        let (facts, cluster) = (self.facts, self.facts.cluster.as_ref()?);
        let restart = "run `drover rollout restart` before then";
        let untrusted = facts.revisions.iter().find_map(|revision| facts.untrusted_authority(revision));
        let (severity, then) = match untrusted.map(|it| (it, it.activates_at)) {
            Some((authority, _)) if authority.is_signing => {
                (Severity::Error, "it is in use, so they are cut off, and are replaced whatever the windows".into())
            }
            Some((authority, Some(time))) => {
                let when = match authority {
                    _ if authority.is_due(facts.now) => "now, and in the last 7 days whatever the windows",
                    _ if authority.is_distributed => "90 days before",
                    _ => "once EKS has distributed it, at most 90 days before",
                };
                let severity = if authority.is_urgent(facts.now) { Severity::Error } else { Severity::Warning };
                let date = time.strftime("%Y-%m-%d");
                (
                    severity,
                    format!("from {date} EKS may activate it, which would cut them off; they are replaced {when}"),
                )
            }
            Some((_, None)) => {
                (Severity::Warning, format!("EKS gives no date for its activation, which cuts them off; {restart}"))
            }
            None if cluster.newest_authority.is_none() && sorted_bundle(&cluster.certificate_authority).is_some() => {
                let message = format!(
                    "the cluster has several certificate authorities, and Drover cannot read when the next is \
                     activated, which cuts off older nodes; attach what `drover iam-policy` prints now, or {restart}"
                );
                return Some(Finding { severity: Severity::Warning, code: NEW_AUTHORITY.into(), message });
            }
            None => return None,
        };
        let message = format!("the cluster has a new certificate authority that these nodes do not trust; {then}");
        Some(Finding { severity, code: NEW_AUTHORITY.into(), message })
    }

    /// An id that names no instance has been replaced already.
    fn unknown_request(&self) -> Option<Finding> {
        let unknown = some_of(requested(self.facts).filter(|id| !id.starts_with("i-")).map(|id| format!("{id:?}")));
        let message = format!(
            "the annotation {} takes the ids of instances, and not {unknown}; use `drover node replace`",
            keys::REPLACE
        );
        (!unknown.is_empty()).then(|| Finding {
            severity: Severity::Warning,
            code: UNKNOWN_REQUEST.into(),
            message: clip(&message),
        })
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
