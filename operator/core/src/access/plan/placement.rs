//! Which backend holds each grant, and what a cluster's access entries mean for a new claim.

use drover_crds::{AccessBackend, NodeType, Reason};
use jiff::{SignedDuration, Timestamp};

use super::Merge;
use crate::access::admission::{self, Incumbent};
use crate::access::entries::{AccessEntry, Entries, EntrySpec, EntryType, Look, Policies};
use crate::access::ledger::Phase;
use crate::access::{Arn, Claim, Grant, Key, Principal};
use crate::report::Report;

/// The inputs that concern access entries.
#[derive(Clone, Copy, Default)]
pub struct EntryInputs<'a> {
    pub backend: AccessBackend,
    /// `None` in `CONFIG_MAP` mode.
    pub entries: Option<&'a Entries>,
    /// The cluster's.
    pub account: &'a str,
    pub now: Timestamp,
    /// How long a change is given to reach the authenticator.
    pub delay: SignedDuration,
}

impl<'a> Merge<'a> {
    /// Whether aws-auth cannot, or is not to, hold a grant with these policies.
    pub fn needs_entry(&self, policies: &Policies) -> bool {
        !self.inputs.cluster_reads_aws_auth
            || (self.eks.entries.is_some()
                && (self.eks.backend == AccessBackend::AccessEntries || !policies.is_empty()))
    }

    /// A node role always gets an entry where it can. Otherwise EKS would make one for the next Fargate profile on the
    /// role, which would override aws-auth and rename the kubelets.
    pub fn wants_entry(&self, policies: &Policies, is_for_nodes: bool) -> bool {
        self.eks.entries.is_some()
            && (self.needs_entry(policies) || self.eks.backend == AccessBackend::Both || is_for_nodes)
    }

    /// Whether the grant may change backends. One that no resource is asking for now is left where it is, unless nodes
    /// depend on it.
    pub fn may_move(&self, key: &Key, grant: &Grant) -> bool {
        let is_unattended = !self.inputs.is_suspended && !grant.claimants.iter().any(|it| self.holds(it, key));
        let is_asked_for = self.served.contains_key(key)
            || self.is_over(key, grant)
            || (is_unattended && grant.is_for_nodes() && self.eks.backend != AccessBackend::Auto);
        !self.inputs.cluster_reads_aws_auth
            || (is_asked_for && self.guarded().why(&grant.principal, &self.aws_auth).is_none())
    }

    /// The principal's entry, if one is known and admits anybody.
    pub fn live_entry(&self, key: &Key, grant: Option<&Grant>) -> Option<&'a AccessEntry> {
        self.eks.entries?.observations.get(key)?.live_entry(grant.and_then(|grant| grant.entry.as_ref()))
    }

    /// The conflict rules, where the incumbent is an access entry or the claim needs one.
    pub fn admit_beside_entries(&self, claim: &Claim, incumbent: &Incumbent) -> Result<(), Report> {
        let (principal, grant) = (&claim.principal, incumbent.grant);
        if self.eks.entries.is_none() {
            return if claim.policies.is_empty() { Ok(()) } else { Err(self.entries_required("spec.accessPolicies")) };
        }
        let spec = EntrySpec::equivalent_to(principal, &claim.identity, &claim.policies, self.eks.account);
        let needs_entry = self.needs_entry(&claim.policies);
        if needs_entry {
            spec.as_ref().map_err(Report::clone)?;
        }
        let entry = self.live_entry(&principal.key(), grant).map(|entry| &entry.spec);
        if claim.is_for_nodes() {
            let nodes = if claim.identity.is_windows_node() { NodeType::Windows } else { NodeType::Linux };
            let is_other_system = |grant: &Grant| {
                let is_served_by_aws_auth = grant.entry.is_none() && !needs_entry && admission::serves(grant, claim);
                grant.identity.is_windows_node() != claim.identity.is_windows_node() && !is_served_by_aws_auth
            };
            let grant = grant.filter(|grant| grant.is_for_nodes() && grant.phase != Phase::Removed);
            return match entry {
                Some(other) if !matches!(other.type_, EntryType::Ec2(_)) => {
                    Err(admission::role_conflict(principal, &other.identity, "whose access entry EC2 nodes cannot use"))
                }
                Some(other) if other.type_ != EntryType::Ec2(nodes) => {
                    Err(EntrySpec::shared_by_both_systems(principal))
                }
                _ if grant.is_some_and(is_other_system) => Err(EntrySpec::shared_by_both_systems(principal)),
                _ => Ok(()),
            };
        }
        let (Some(other), Principal::Iam(arn)) = (entry, principal) else { return Ok(()) };
        if other.type_ != EntryType::Standard {
            return Err(admission::role_conflict(principal, &other.identity, "whose access entry overrides any other"));
        }
        // The entry of a claimant that has vanished is nobody's to change unasked.
        let is_attended = !incumbent.holders.is_empty() || incumbent.is_vacating;
        let is_own = is_attended && grant.is_some_and(|grant| grant.entry.is_some());
        let is_taken =
            self.wants_entry(&claim.policies, false) && !is_own && !spec.is_ok_and(|spec| other.fulfil(&spec, arn));
        if is_taken && !claim.adopt {
            let message =
                format!("{principal} already has an access entry, as {other}; set spec.adopt to true to replace that");
            return Err(Report::stalled(Reason::AlreadyMapped, message));
        }
        Ok(())
    }

    /// Whether a first grant must wait for a look at the principal's entry, which is then asked for.
    pub fn awaits_look(&mut self, claim: &Claim) -> bool {
        let (key, Some(entries), Principal::Iam(arn)) = (claim.principal.key(), self.eks.entries, &claim.principal)
        else {
            return false;
        };
        let is_awaited = entries.fresh(&key).is_none();
        if is_awaited {
            self.watch_claim(arn, claim);
            self.plan.looks.insert(key);
        }
        is_awaited
    }

    /// Has what is known of a principal kept up to date, even while the claim on it is refused.
    pub fn watch_claim(&mut self, arn: &Arn, claim: &Claim) {
        let is_for_nodes = claim.is_for_nodes();
        let is_direct = self.wants_entry(&claim.policies, is_for_nodes);
        self.plan
            .watched
            .insert(arn.key(), Look { arn: claim.full_arn.as_ref().unwrap_or(arn).clone(), is_direct, is_for_nodes });
    }

    pub fn watch_grant(&mut self, grant: &Grant) {
        let (Some(_), Principal::Iam(arn)) = (self.eks.entries, &grant.principal) else { return };
        let is_for_nodes = grant.is_for_nodes();
        let is_direct = grant.entry.is_some() || self.wants_entry(&grant.policies, is_for_nodes);
        self.plan
            .watched
            .insert(arn.key(), Look { arn: grant.full_arn.as_ref().unwrap_or(arn).clone(), is_direct, is_for_nodes });
    }

    pub fn entries_required(&self, field: &str) -> Report {
        self.forbidden.cloned().unwrap_or_else(|| {
            let message = format!(
                "{field} needs access entries, and the cluster's authentication mode is CONFIG_MAP; change that to \
                 API_AND_CONFIG_MAP in EKS, or remove the field"
            );
            Report::stalled(Reason::AccessEntriesRequired, message)
        })
    }
}
