//! Hazards that stop nothing today, but that someone should know of.

use std::collections::{BTreeMap, BTreeSet};

use drover_crds::{Finding, Reason, Severity};

use super::audit::{self, Code};
use super::identity::printable;
use super::ledger::{Remnant, WayIn};
use super::{Arn, AwsAuth, Claim, Claimant, Grant, Key, Ledger, Request};
use crate::report::{Report, clip};
use crate::stack::{GroupId, Phase, Stack};
use crate::text::some_of;

const MAX_FINDINGS: usize = 50;

fn finding(severity: Severity, code: &str, message: &str) -> Finding {
    Finding { severity, code: code.into(), message: clip(&printable(message)) }
}

/// As many as a status holds, the most severe first. Alerts go by codes, so no code is crowded out.
pub fn foremost(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort();
    findings.dedup();
    let mut unseen: BTreeSet<_> = findings.iter().map(|finding| finding.code.clone()).collect();
    let mut repeats = 0..MAX_FINDINGS.saturating_sub(unseen.len());
    findings.retain(|finding| unseen.remove(&finding.code) || repeats.next().is_some());
    findings
}

/// Whether it takes a call to AWS to find it, or to find that it has passed.
pub fn needs_aws(finding: &Finding) -> bool {
    ["principal-missing", "stack-unclaimed", "entry-stale", "grant-shadowed"].contains(&finding.code.as_str())
}

pub fn of_missing_principal(arn: &Arn) -> Finding {
    let message = format!(
        "IAM has no {arn}, so whoever next makes one of that name gets its access; remove the grant, or create it"
    );
    finding(Severity::Warning, "principal-missing", &message)
}

pub fn of_stale_entry(principal: &str) -> Finding {
    let message = format!(
        "the access entry of {principal} admits nobody: the role or user that it was made for has been deleted; \
         delete the entry, and make it again if one of that name should have it"
    );
    finding(Severity::Warning, "entry-stale", &message)
}

/// The groups that have a stack among these which is not on its way out.
pub fn left_running(stacks: &[Stack]) -> BTreeSet<GroupId> {
    let staying = stacks.iter().filter(|stack| !matches!(stack.status.phase(), Phase::Deleting | Phase::Deleted));
    staying.filter_map(|stack| Some(stack.owner()?.0)).collect()
}

pub fn of_unclaimed_stacks(GroupId { namespace, name, .. }: &GroupId) -> Finding {
    let message = format!(
        "the stacks of NodeGroup {namespace}/{name} are left running, and that was orphaned or lost; apply it again to \
         take them back, and then delete it if they should go"
    );
    finding(Severity::Warning, "stack-unclaimed", &message)
}

pub fn of_missing_claimants<'a>(grant: &Grant, missing: impl IntoIterator<Item = &'a Claimant>) -> Option<Finding> {
    let (principal, missing) = (&grant.principal, some_of(missing));
    let message = format!(
        "{principal} is kept for {missing}, which was orphaned or lost; apply that again to take it back, and then \
         delete it if the grant should go"
    );
    (!missing.is_empty()).then(|| finding(Severity::Warning, "claimant-missing", &message))
}

pub(super) fn of_remnant(Remnant { principal, through }: &Remnant) -> Finding {
    let state = match through {
        WayIn::AccessEntry => "can still sign in through an access entry; delete that",
        WayIn::AwsAuth => "can still sign in through aws-auth; remove it from there",
        WayIn::Account => "can still sign in, since its account is in mapAccounts of aws-auth; remove that",
        WayIn::Unknown => "may still have an access entry, which Drover cannot read; look for one",
    };
    let message = format!("Drover's grant to {principal} has ended, but it {state}, or map it again if it should stay");
    finding(Severity::Warning, "access-remains", &message)
}

pub fn of_repeated_repairs() -> Finding {
    let message = "something keeps removing or overriding Drover's entries in aws-auth, and Drover keeps restoring them; \
                   find that writer in the cluster's audit log, and stop it";
    finding(Severity::Error, "aws-auth-contested", message)
}

pub fn of_retention(grant: &Grant) -> Option<Finding> {
    let (principal, users) = (&grant.principal, grant.kept_for.as_ref()?);
    let message = format!("{principal} is claimed by nothing, but {users} used it; it goes once unused");
    Some(finding(Severity::Warning, "role-retained", &message))
}

pub(super) fn of_shadow(shadowed: &Report) -> Finding {
    finding(Severity::Error, "grant-shadowed", &shadowed.message)
}

pub(super) fn of_missing_entry(why: &Report) -> Finding {
    finding(Severity::Warning, "only-in-aws-auth", &why.message)
}

pub(super) fn of_unread_entries(denial: &Report) -> Finding {
    let message = format!("Drover cannot tell whether an access entry overrides a grant: {}", denial.message);
    finding(Severity::Warning, "access-entries-unread", &message)
}

/// What `drover audit` finds, less what has a finding of its own or is Drover's own doing. Lines are left out: they
/// shift with every edit, and a finding that changes is announced again.
pub(super) fn of_audit(aws_auth: &AwsAuth, ledger: &Ledger, has_entries: bool) -> Vec<Finding> {
    let is_told = |found: &audit::Finding| match found.code {
        Code::SectionUnparsable => true,
        // Nodes may have access entries, and a cluster with no roles yet is merely new.
        Code::NoNodeMapping => has_entries || aws_auth.roles.values().next().is_none(),
        Code::DuplicateConflicting | Code::DuplicateIdentical | Code::RolePath => {
            found.principal.as_ref().is_some_and(|text| ledger.grants.contains_key(&Key::of_principal(text)))
        }
        _ => false,
    };
    let found = audit::findings(aws_auth).into_iter().filter(|found| !is_told(found));
    found.map(|found| finding(found.severity, found.code.as_str(), &found.message)).collect()
}

pub(super) fn of_damage(damage: &Report) -> Finding {
    let code = if damage.reason == Reason::AwsAuthDeleted { "aws-auth-deleted" } else { "section-unparsable" };
    finding(Severity::Error, code, &damage.message)
}

/// `claims` are the ones that the grant serves.
pub(super) fn of_grant(
    grant: &Grant,
    claims: &[&Claim],
    aws_auth: &AwsAuth,
    requests: &BTreeMap<&Claimant, &Request>,
) -> Vec<Finding> {
    let principal = &grant.principal;
    let missing = grant.all_claimants().filter(|claimant| !requests.contains_key(claimant));
    let mut findings: Vec<_> = of_missing_claimants(grant, missing).into_iter().chain(of_retention(grant)).collect();
    let mut warn = |code: &str, message: String| findings.push(finding(Severity::Warning, code, &message));

    let managed = claims.iter().filter(|claim| claim.managed_role.is_some()).count();
    // EKS leaves an access entry alone.
    if managed > 0 && managed < claims.len() && grant.entry.is_none() {
        warn(
            "role-shared-with-managed",
            format!(
                "{principal} serves both managed and self-managed nodes; EKS unmaps it with the last managed group, \
                 and they depend on Drover to restore it, so prefer separate roles"
            ),
        );
    }
    let windows = claims.iter().filter(|claim| claim.identity.is_windows_node()).count();
    if windows > 0 && windows < claims.len() {
        let message = "serves both Linux and Windows nodes, so each has the groups of both; prefer separate roles";
        warn("role-shared-with-windows", format!("{principal} {message}"));
    }

    let rivals = aws_auth.roles.entries_of(&principal.key()).map(|(_, entry)| &entry.identity);
    let mut rivals =
        rivals.filter(|rival| if grant.is_for_nodes() { !rival.is_ec2_node() } else { rival.is_any_node() });
    if let Some(rival) = rivals.next() {
        let (code, loser) = if rival.is_fargate() {
            ("fargate-conflict", "Fargate, whose pods cannot start".into())
        } else {
            ("duplicate-conflicting", format!("{rival}, which has no effect"))
        };
        let message = format!(
            "{principal} is also mapped for {loser}: Drover keeps it as {}, which came first; give one of them \
             another role",
            grant.identity
        );
        findings.push(finding(Severity::Error, code, &message));
    }
    findings
}

/// Node roles that are someone else's to remove.
pub(super) fn of_unclaimed_node_roles(aws_auth: &AwsAuth, ledger: &Ledger) -> Vec<Finding> {
    let nodes = aws_auth.roles.entries().filter(|entry| entry.identity.is_ec2_node()).map(|entry| &entry.principal);
    let is_claimed = |text: &str| ledger.grants.contains_key(&Key::of_principal(text));
    let unclaimed: BTreeSet<_> = nodes.filter(|role| !is_claimed(role)).collect();
    let describe = |role| {
        let message = format!(
            "{role} is mapped for nodes and no resource claims it; Drover leaves it alone, and an IdentityMapping with \
             nodeType would protect it"
        );
        finding(Severity::Info, "node-role-unclaimed", &message)
    };
    unclaimed.into_iter().map(describe).collect()
}
