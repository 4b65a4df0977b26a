//! Whether a claim may be granted. The incumbent wins.

use std::collections::BTreeSet;

use drover_crds::Reason;

use super::aws_auth::MAX_BYTES;
use super::entries::EntryRecord;
use super::ledger::Phase;
use super::{Arn, AwsAuth, Claim, Claimant, Grant, Identity, Ledger, Principal};
use crate::report::Report;

const MAX_MAPPINGS: usize = 3000;
/// Kept free of mappings, in aws-auth and in the ledger, for some hundreds of node roles.
const RESERVED_BYTES: usize = 128 << 10;

/// The principals whose access Drover never changes.
#[derive(Clone, Copy)]
pub struct Guarded<'a> {
    pub operator: Option<&'a Arn>,
    pub protected: &'a [Arn],
}

impl Guarded<'_> {
    /// Why the principal is guarded, if it is.
    pub fn why(&self, principal: &Principal, aws_auth: &AwsAuth) -> Option<&'static str> {
        let relies_on_it = |arn: &Arn| match principal {
            Principal::Iam(claimed) => claimed.key() == arn.key(),
            // A caller without an entry of its own may be signing in through its account's.
            Principal::Account(id) => id == arn.account() && aws_auth.answers(&arn.key()).is_empty(),
        };
        if self.operator.is_some_and(relies_on_it) {
            Some("Drover itself signs in through it")
        } else {
            self.protected.iter().any(relies_on_it).then_some("the cluster's spec.protectedARNs covers it")
        }
    }
}

/// Who holds the principal now.
pub struct Incumbent<'a> {
    pub grant: Option<&'a Grant>,
    /// The grant's claimants that exist and have not given it up.
    pub holders: BTreeSet<&'a Claimant>,
    /// The grant's owner is giving it up in this very pass, so a successor takes over without a gap.
    pub is_vacating: bool,
}

pub fn admit(
    claim: &Claim,
    claimant: &Claimant,
    incumbent: &Incumbent,
    aws_auth: &AwsAuth,
    guarded: Guarded,
) -> Result<(), Report> {
    let principal = &claim.principal;
    // A role that was just dropped stays closed to people until the second look: it may have to come back.
    let grant = incumbent.grant.filter(|grant| grant.phase != Phase::Removed || !claim.is_for_nodes());
    let is_holder = grant.is_some_and(|grant| grant.claimants.contains(claimant));
    // Mapping an account for the first time takes nothing from anyone.
    let is_new_account = matches!(principal, Principal::Account(_)) && !aws_auth.mentions(principal);
    let changes_nothing = is_holder && grant.is_some_and(|grant| serves(grant, claim));
    if let Some(why) = guarded.why(principal, aws_auth).filter(|_| !changes_nothing && !is_new_account) {
        return Err(protected(principal, why));
    }

    let answers = aws_auth.answers(&principal.key());
    let current: Vec<&Identity> = match grant {
        Some(grant) if grant.is_for_nodes() || !incumbent.holders.is_empty() => vec![&grant.identity],
        _ => answers.iter().map(|entry| &entry.identity).collect(),
    };
    if claim.is_for_nodes() {
        return current.iter().find(|identity| !identity.is_ec2_node()).map_or(Ok(()), |other| {
            Err(role_conflict(principal, other, "whose access mapping it for EC2 nodes would replace"))
        });
    }
    if let Some(nodes) = current.iter().find(|identity| identity.is_any_node()) {
        return Err(role_conflict(principal, nodes, "whose kubelets this mapping would lock out"));
    }
    if let Some(owner) = incumbent.holders.iter().find(|holder| **holder != claimant) {
        let message = format!("{principal} is owned by {owner}, which came first; delete one of the two");
        return Err(Report::stalled(Reason::MappingConflict, message));
    }
    match current.iter().find(|identity| !identity.means(&claim.identity)) {
        Some(other) if !is_holder && !claim.adopt && !incumbent.is_vacating => Err(Report::stalled(
            Reason::AlreadyMapped,
            format!("{principal} is already mapped, as {other}; set spec.adopt to true to replace that"),
        )),
        _ => Ok(()),
    }
}

pub fn protected(principal: &Principal, why: &str) -> Report {
    let message = format!("Drover never changes the access of {principal}, because {why}; use another principal");
    Report::stalled(Reason::ProtectedPrincipal, message)
}

pub fn serves(grant: &Grant, claim: &Claim) -> bool {
    if claim.is_for_nodes() {
        grant.identity.covers(&claim.identity)
    } else {
        grant.identity.means(&claim.identity) && grant.policies == claim.policies
    }
}

pub fn role_conflict(role: &Principal, user: &Identity, harm: &str) -> Report {
    let user = match user {
        nodes if nodes.is_ec2_node() => "EC2 nodes".into(),
        fargate if fargate.is_fargate() => "Fargate".into(),
        other => other.to_string(),
    };
    Report::stalled(
        Reason::RoleConflict,
        format!("{role} is already used by {user}, {harm}; give one of them another role"),
    )
}

/// What is left for IdentityMappings.
pub struct Room {
    mappings: usize,
    aws_auth_bytes: usize,
    ledger_bytes: usize,
}

impl Room {
    pub fn left(mappings: usize, aws_auth_bytes: usize, ledger_bytes: usize) -> Self {
        let free = |used: usize| (MAX_BYTES - RESERVED_BYTES).saturating_sub(used);
        Self {
            mappings: MAX_MAPPINGS.saturating_sub(mappings),
            aws_auth_bytes: free(aws_auth_bytes),
            ledger_bytes: free(ledger_bytes),
        }
    }

    /// Takes what it costs to go from the `old` grant to the `new`.
    pub fn take(&mut self, old: Option<&Grant>, new: &Grant, aws_auth: &AwsAuth) -> Result<(), Report> {
        let section = aws_auth.section_for(&new.principal);
        let entry_size = |grant: &Grant| section.cost_of(&grant.principal.to_string(), &grant.identity);
        let growth = |size: &dyn Fn(&Grant) -> usize| size(new).saturating_sub(old.map_or(0, size));
        let left = || {
            Some(Self {
                mappings: self.mappings.checked_sub(old.is_none().into())?,
                aws_auth_bytes: self.aws_auth_bytes.checked_sub(growth(&entry_size))?,
                ledger_bytes: self.ledger_bytes.checked_sub(growth(&Grant::size))?,
            })
        };
        *self = left().ok_or_else(full)?;
        Ok(())
    }
}

/// How many more people's entries the ledger can record. Each counts at its largest, since a record grows and shrinks.
pub fn room_for_records(ledger: &Ledger) -> usize {
    let mut bare = ledger.clone();
    let records = bare.grants.values_mut().filter_map(|grant| grant.entry.take()).count();
    let free = (MAX_BYTES - RESERVED_BYTES / 2).saturating_sub(bare.size());
    (free / EntryRecord::MAX_BYTES).saturating_sub(records)
}

pub fn full() -> Report {
    let message = format!(
        "the cluster is at its limit of {MAX_MAPPINGS} mappings, or {} KiB of aws-auth or of the ledger, and the rest is \
         kept for node roles; delete some mappings, or map roles instead of users",
        (MAX_BYTES - RESERVED_BYTES) >> 10
    );
    Report::stalled(Reason::AwsAuthFull, message)
}
