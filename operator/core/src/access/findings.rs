//! Hazards that stop nothing today, but that someone should know of.

use std::collections::{BTreeMap, BTreeSet};

use drover_crds::{Finding, Severity};

use super::{AwsAuth, Claim, Claimant, Grant, Key, Ledger, Request};
use crate::report::{Report, clip};
use crate::text::some_of;

fn finding(severity: Severity, code: &str, message: &str) -> Finding {
    Finding { severity, code: code.into(), message: clip(message) }
}

pub fn of_damage(damage: &Report) -> Finding {
    finding(Severity::Error, "section-unparsable", &damage.message)
}

/// `claims` are the ones that the grant serves.
pub fn of_grant(
    grant: &Grant,
    claims: &[&Claim],
    aws_auth: &AwsAuth,
    requests: &BTreeMap<&Claimant, &Request>,
) -> Vec<Finding> {
    let principal = &grant.principal;
    let mut findings = Vec::new();
    let mut warn = |code: &str, message: String| findings.push(finding(Severity::Warning, code, &message));

    let missing: Vec<_> = grant.claimants.iter().filter(|claimant| !requests.contains_key(claimant)).collect();
    if !missing.is_empty() {
        let missing = some_of(missing);
        warn(
            "claimant-missing",
            format!(
                "{principal} is kept for {missing}, which was orphaned or lost; apply that again to take it back, and \
                 then delete it if the grant should go"
            ),
        );
    }
    if let Some(users) = &grant.kept_for {
        warn("role-retained", format!("{principal} is claimed by nothing, but {users} used it; it goes once unused"));
    }
    let managed = claims.iter().filter(|claim| claim.managed_role.is_some()).count();
    if managed > 0 && managed < claims.len() {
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
pub fn of_unclaimed_node_roles(aws_auth: &AwsAuth, ledger: &Ledger) -> Vec<Finding> {
    let nodes = aws_auth.roles.entries().filter(|entry| entry.identity.is_ec2_node()).map(|entry| &entry.principal);
    let is_claimed = |text: &str| {
        ledger.grants.contains_key(&text.parse::<super::Arn>().map_or_else(|_| Key::of(text), |arn| arn.key()))
    };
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
