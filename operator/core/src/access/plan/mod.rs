//! The merge: every request, the ledger, the live aws-auth and what is known of access entries, folded into one plan.

mod administrators;
mod admit;
mod adoption;
mod answer;
mod conclude;
mod drop_entry;
mod expiry;
mod hold;
mod keep_entry;
mod narrow;
mod node_trust;
mod overlay;
mod placement;
mod rebuild;
mod remnants;
mod required_reads;
mod settle;
mod tenants;

use std::collections::{BTreeMap, BTreeSet};

use drover_crds::{AccessBackend, Finding, Reason, Tenant, keys};
use jiff::Timestamp;

use self::hold::Hold;
pub use self::placement::EntryInputs;
pub use self::required_reads::RequiredReads;
use super::admission::Guarded;
use super::aws_auth::untouchable;
use super::entries::{EntryWrite, Existence, Look};
use super::ledger::Phase;
use super::node_grant::NodeGrant;
use super::usage::User;
use super::{
    Arn, AwsAuth, Claim, ClaimResults, Claimant, Data, Deletion, Grant, Health, Key, Ledger, Principal, Request,
    SectionName, salvage,
};
use crate::report::Report;

#[derive(Clone, Copy)]
pub struct Inputs<'a> {
    /// One for every resource that names the cluster.
    pub requests: &'a [Request],
    /// Empty if the ConfigMap does not exist.
    pub aws_auth: &'a Data,
    /// Set if the ConfigMap does not exist, and its [grace](Deletion::grace_ends) is over.
    pub deletion: Option<&'a Deletion>,
    pub ledger: &'a Ledger,
    pub salvage: &'a Data,
    pub operator: Option<&'a Arn>,
    pub protected: &'a [Arn],
    pub tenants: &'a [Tenant],
    /// What AWS said when asked about a role, since its grant last changed. A role that is not here is unknown.
    pub usage: &'a BTreeMap<Key, Vec<User>>,
    /// Why AWS has not answered, if asking failed.
    pub usage_error: Option<&'a str>,
    /// What IAM has said of principals that are only in aws-auth. One that is not here has not been asked about.
    pub principals: &'a BTreeMap<Key, Existence>,
    pub interference: Option<Interference>,
    pub is_suspended: bool,
    pub cluster_reads_aws_auth: bool,
}

/// Why aws-auth is not to be written now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interference {
    /// It has the annotation.
    Paused,
    /// Every edit for some time has met a conflict.
    Contested,
}

impl Interference {
    fn report(self) -> Report {
        match self {
            Self::Paused => Report::waiting(
                Reason::AwsAuthPaused,
                format!("aws-auth has the annotation {}, so Drover does not write it; remove that", keys::PAUSED),
            ),
            Self::Contested => Report::stalled(
                Reason::AwsAuthContested,
                "something changes the data of aws-auth so often that every edit of Drover's conflicts, so nothing is \
                 granted, revoked or restored there; find that writer in the cluster's audit log, and stop it",
            ),
        }
    }
}

/// The writes, in the order in which they must land, and what is true once they have.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// aws-auth must first get a new resource version, so that an earlier edit that is still in flight cannot land.
    pub needs_version_bump: bool,
    pub salvage: Data,
    /// Has every new grant, and still has every one that is being revoked.
    pub ledger_before: Ledger,
    /// The new text of each section that changes.
    pub edits: Data,
    pub ledger_after: Ledger,
    /// Each principal's calls to EKS, in order. They come last, and count only once a later look shows their effect.
    pub entry_writes: BTreeMap<Key, Vec<EntryWrite>>,
    pub claim_results: ClaimResults,
    pub restored: Vec<Restored>,
    pub restored_entries: Vec<Restored>,
    pub leftovers: Vec<Leftover>,
    /// Every principal whose access entry matters.
    pub watched: BTreeMap<Key, Look>,
    /// Those to look at now, since something waits for a fresh observation.
    pub looks: BTreeSet<Key>,
    /// When a change to an entry will have had time to take effect.
    pub due: Option<Timestamp>,
    /// When a grant or a mapping next expires.
    pub next_expiry: Option<Timestamp>,
    /// Roles to ask AWS about now, since something waits for the answer.
    pub questions: BTreeSet<Key>,
    /// Roles that are about to go, or stay gone, if AWS shows no use.
    pub releasing: BTreeSet<Key>,
    /// Roles that are kept only for others' nodes, to ask about now and then.
    pub retained: BTreeSet<Key>,
    /// Principals to ask IAM about now, since something waits for the answer.
    pub lookups: BTreeSet<Arn>,
    /// Roles to ask IAM about again in a while, since a claim is refused for its last answer.
    pub rechecks: BTreeSet<Arn>,
    /// The administrator who is taken to stay while another goes. What is remembered of them must be read again first.
    pub other_administrator: Option<Arn>,
    pub findings: Vec<Finding>,
    /// The first section that does not parse, or whose saved text awaits review.
    pub damage: Option<Report>,
    /// What keeps the cluster from being Ready.
    pub blocked_by: Option<Report>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Restored {
    pub principal: Principal,
    pub claimants: BTreeSet<Claimant>,
}

impl Restored {
    fn of(grant: &Grant) -> Self {
        Self { principal: grant.principal.clone(), claimants: grant.claimants.clone() }
    }
}

/// A grant has ended, and its principal has another way in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leftover {
    pub claimants: BTreeSet<Claimant>,
    pub message: String,
}

/// For a cluster in `CONFIG_MAP` mode.
pub fn plan(inputs: Inputs) -> Result<Plan, Report> {
    plan_with_entries(inputs, EntryInputs::default())
}

pub fn plan_with_entries<'a>(inputs: Inputs<'a>, mut eks: EntryInputs<'a>) -> Result<Plan, Report> {
    // An installation whose IAM policy says nothing of access entries goes on with aws-auth alone, and is told.
    let can_do_without = inputs.cluster_reads_aws_auth
        && eks.backend == AccessBackend::Auto
        && inputs.ledger.grants.values().all(|grant| grant.entry.is_none());
    let forbidden = eks.entries.take_if(|entries| can_do_without && entries.is_forbidden());
    let aws_auth =
        if inputs.cluster_reads_aws_auth { AwsAuth::read(inputs.aws_auth) } else { AwsAuth::read(&Data::new()) };
    let past_limit = aws_auth.sections().into_iter().find_map(|section| match section.health() {
        Health::PastLimit(why) => Some((section.name(), untouchable(section, why))),
        _ => None,
    });
    let mut merge = Merge {
        inputs,
        eks,
        forbidden: forbidden.and_then(|entries| entries.listing_failure.as_ref()),
        requests: inputs.requests.iter().map(|request| (&request.claimant, request)).collect(),
        aws_auth,
        grants: inputs.ledger.grants.clone(),
        refusals: BTreeMap::new(),
        served: BTreeMap::new(),
        deferred: BTreeSet::new(),
        blockers: BTreeMap::new(),
        held: BTreeMap::new(),
        withdrawn: BTreeMap::new(),
        trusted_claims: BTreeMap::new(),
        room_for_records: 0,
        plan: Plan { salvage: inputs.salvage.clone(), ..Plan::default() },
    };
    if !inputs.cluster_reads_aws_auth {
        merge.write_off_aws_auth();
        merge.serve_requests()?;
    } else if let Some(interference) = inputs.interference {
        merge.stand_still(interference.report());
    } else if let Some((section, blocked_by)) = past_limit {
        if section == SectionName::Roles {
            return Err(blocked_by);
        }
        merge.keep_only_node_roles(blocked_by)?;
    } else {
        merge.rebuild();
        merge.serve_requests()?;
    }
    Ok(merge.conclude())
}

struct Merge<'a> {
    inputs: Inputs<'a>,
    eks: EntryInputs<'a>,
    /// Why the cluster's access entries are being left out of account.
    forbidden: Option<&'a Report>,
    requests: BTreeMap<&'a Claimant, &'a Request>,
    aws_auth: AwsAuth,
    /// The ledger's grants, with those admitted so far.
    grants: BTreeMap<Key, Grant>,
    refusals: BTreeMap<(&'a Claimant, Key), Report>,
    served: BTreeMap<Key, Vec<&'a Claim>>,
    /// Principals whose first grant waits for a look at their access entry.
    deferred: BTreeSet<Key>,
    /// Why a grant cannot have the access entry that is wanted for it.
    blockers: BTreeMap<Key, Report>,
    /// Principals whose access stays as it is, though a mapping would take it away.
    held: BTreeMap<Key, Hold>,
    /// The grants that end whatever their claimants say, or fail to say.
    withdrawn: BTreeMap<Key, Vec<(Claimant, Withdrawal)>>,
    /// Where there are tenants: each principal that nodes or trusted mappings claim, and whether all those claims expire.
    trusted_claims: BTreeMap<Key, bool>,
    room_for_records: usize,
    plan: Plan,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Withdrawal {
    /// Its time is up, or Identity Center has deleted its role. Nothing holds that.
    Final,
    /// It is more than its tenant may have.
    PastLimit,
}

impl<'a> Merge<'a> {
    /// The cluster ignores aws-auth, so nothing in it is in effect and nothing needs revoking.
    fn write_off_aws_auth(&mut self) {
        for grant in self.grants.values_mut() {
            // A role that is kept for others' nodes has no claimant to ask for its entry.
            if grant.is_for_nodes() && !grant.only_entry && grant.kept_for.is_some() {
                grant.entry.get_or_insert_default();
            }
            (grant.only_entry, grant.phase) = (true, Phase::Granted);
        }
    }

    fn serve_requests(&mut self) -> Result<(), Report> {
        self.withdraw_expired();
        self.withdraw_from_tenants();
        self.admit_claims();
        self.reclaim_unrecorded_grants();
        self.settle_overlays();
        self.hold_losses();
        self.settle_grants();
        self.follow_remnants();
        self.record_writes()
    }

    /// With a section unread, nobody's standing is known for certain. But mapRoles is searched first, so nodes' is.
    fn keep_only_node_roles(&mut self, blocked_by: Report) -> Result<(), Report> {
        self.stand_still(blocked_by);
        self.rebuild_lost_sections();
        let is_in_aws_auth =
            |grant: &&Grant| grant.is_for_nodes() && grant.phase == Phase::Granted && !grant.only_entry;
        for grant in self.grants.values().filter(is_in_aws_auth) {
            let outcome = NodeGrant::resume(&mut self.aws_auth.roles, grant.clone()).hold(&grant.identity);
            self.plan.restored.extend(outcome.restored.then(|| Restored::of(grant)));
        }
        self.record_edits()
    }

    /// No grant changes. Node roles' access entries are still kept, which needs nothing of aws-auth.
    fn stand_still(&mut self, blocked_by: Report) {
        self.plan.blocked_by = Some(blocked_by);
        let mut ledger = self.inputs.ledger.clone();
        for (key, grant) in &mut ledger.grants {
            self.watch_grant(grant);
            if grant.is_for_nodes() && grant.entry.as_ref().is_some_and(|record| !record.is_leaving()) {
                self.keep_entry(key, grant);
            } else {
                self.look_for_shadow(key, grant);
            }
        }
        (self.plan.ledger_before, self.plan.ledger_after) = (ledger.clone(), ledger);
    }

    fn record_writes(&mut self) -> Result<(), Report> {
        self.remember_aws_auth();
        let Plan { ledger_before: before, ledger_after: after, .. } = &mut self.plan;
        if after.grants.values().any(|grant| grant.spec().administer()) {
            after.operator = self.inputs.operator.cloned();
        }
        *before = Ledger { grants: std::mem::take(&mut before.grants), ..self.inputs.ledger.clone() };
        before.fit_others();
        after.fit_others();
        self.record_edits()?;
        if self.plan.edits.is_empty() {
            self.plan.ledger_before = self.plan.ledger_after.clone();
            self.plan.needs_version_bump =
                self.inputs.cluster_reads_aws_auth && self.plan.outruns_an_edit(self.inputs.ledger);
            return Ok(());
        }
        let is_person_in_aws_auth = |grant: &Grant| !grant.is_for_nodes() && !grant.only_entry;
        for (key, grant) in &mut self.plan.ledger_before.grants {
            let Some(stored) = self.inputs.ledger.grants.get(key).filter(|stored| *stored != grant) else { continue };
            if required_reads::is_renaming(stored, grant) {
                // The ledger already knows whose the principal is, so the new identity can be recorded after the write.
                grant.clone_from(stored);
            } else if is_person_in_aws_auth(stored) && is_person_in_aws_auth(grant) && grant.expires_at.is_none() {
                // One that expires stays on record until then, whatever aws-auth has.
                grant.is_changing = stored.is_changing || stored.identity != grant.identity;
            }
        }
        Ok(())
    }

    fn record_edits(&mut self) -> Result<(), Report> {
        self.plan.edits.extend(self.aws_auth.edits()?);
        self.plan.salvage = salvage::with_replaced(&self.plan.salvage, self.inputs.aws_auth, &self.aws_auth);
        Ok(())
    }

    /// A claimant that has vanished neither holds nor releases.
    fn holds(&self, claimant: &Claimant, key: &Key) -> bool {
        self.requests.contains_key(claimant) && !self.releases(claimant, key)
    }

    fn releases(&self, claimant: &Claimant, key: &Key) -> bool {
        self.withdrawal(claimant, key).is_some() || self.requests.get(claimant).is_some_and(|it| it.releases(key))
    }

    fn withdrawal(&self, claimant: &Claimant, key: &Key) -> Option<Withdrawal> {
        self.withdrawn.get(key)?.iter().find(|(other, _)| other == claimant).map(|(_, why)| *why)
    }

    fn withdraw(&mut self, claimant: &Claimant, key: &Key, why: Withdrawal) {
        self.withdrawn.entry(key.clone()).or_default().push((claimant.clone(), why));
    }

    /// The claimant has asked anew, and been admitted.
    fn reinstate(&mut self, claimant: &Claimant, key: &Key) {
        if let Some(withdrawn) = self.withdrawn.get_mut(key) {
            withdrawn.retain(|(other, _)| other != claimant);
        }
    }

    /// Whether every claimant has given it up.
    fn is_released(&self, key: &Key, grant: &Grant) -> bool {
        grant.claimants.iter().all(|claimant| self.releases(claimant, key))
    }

    /// The mapping of a person's grant, unless it has vanished.
    fn owner_of(&self, grant: &Grant) -> Option<&'a Request> {
        grant.claimants.iter().find_map(|claimant| self.requests.get(claimant)).copied()
    }

    /// What IAM has said of the principal, if it was asked.
    fn existence(&self, key: &Key) -> Option<&'a Existence> {
        let sighted = self.eks.entries.and_then(|entries| entries.observations.get(key)).map(|it| &it.existence);
        sighted.filter(|existence| **existence != Existence::Unknown).or(self.inputs.principals.get(key))
    }

    fn guarded(&self) -> Guarded<'a> {
        Guarded { operator: self.inputs.operator, protected: self.inputs.protected }
    }
}
