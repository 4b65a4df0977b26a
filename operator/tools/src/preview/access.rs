//! A cluster's access passes, on a copy of aws-auth, the ledger and the access entries.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use drover_core::access::entries::{Entries, EntryObservation, Existence};
use drover_core::access::overview::Overview;
use drover_core::access::usage::{RoleUsage, User};
use drover_core::access::{
    self, Arn, AwsAuth, ClaimResult, Claimant, Data, EntryInputs, GrantSnapshot, Inputs, Interference, Key, Ledger,
    Plan, Request,
};
use drover_core::cluster::Cluster;
use drover_core::report::Report;
use drover_crds::WorkloadCluster;
use jiff::{SignedDuration, Timestamp};

use super::{AccessChange, AccessVerb, Need};
use crate::access::{Access, rows};

/// Several times the most that a grant takes to move between backends or to go.
const MAX_PASSES: usize = 30;

/// What an access pass reads.
#[derive(Clone, Debug, Default)]
pub struct AccessFacts {
    pub aws_auth: Data,
    pub ledger: Ledger,
    pub salvage: Data,
    pub is_paused: bool,
    /// With its listing. `None` in `CONFIG_MAP` mode.
    pub entries: Option<Entries>,
}

pub struct AccessDryRun {
    cluster: Cluster,
    now: Timestamp,
    before: AccessFacts,
    after: AccessFacts,
    pub role_usage: Option<Arc<RoleUsage>>,
    /// The users of roles that the survey has, and that would be gone.
    pub departed: BTreeSet<User>,
    pub principals: BTreeMap<Key, Existence>,
    /// What to call each role whose name is not known yet.
    unnamed: BTreeMap<Key, String>,
    unmapped: BTreeSet<Key>,
    /// The last pass.
    pub plan: Plan,
}

impl AccessDryRun {
    pub fn new(cluster: Cluster, facts: AccessFacts, now: Timestamp) -> Self {
        let (role_usage, departed, principals, unnamed, unmapped, plan) = Default::default();
        Self {
            cluster,
            now,
            before: facts.clone(),
            after: facts,
            role_usage,
            departed,
            principals,
            unnamed,
            unmapped,
            plan,
        }
    }

    pub fn claim_result(&self, claimant: &Claimant) -> ClaimResult {
        self.plan.claim_results.get(claimant).cloned().unwrap_or_default()
    }

    pub fn grant_snapshot(&self) -> GrantSnapshot {
        GrantSnapshot {
            ledger: self.after.ledger.clone(),
            aws_auth: self.after.aws_auth.clone(),
            observations: observations(&self.after),
            ignores_aws_auth: !self.cluster.reads_aws_auth(),
        }
    }

    pub fn absorb(&mut self, key: &Key, observation: &EntryObservation) {
        for entries in [&mut self.before.entries, &mut self.after.entries].into_iter().flatten() {
            entries.absorb_observation(key.clone(), observation.clone());
        }
    }

    /// Takes note of a role that a group's dry run has made.
    pub fn add_role(&mut self, role: &Arn, stack: &str) {
        if role.name() == stack {
            self.unnamed.insert(role.key(), format!("the role of stack {stack}"));
        }
        if let Some(entries) = self.after.entries.as_mut().filter(|it| !it.observations.contains_key(&role.key())) {
            let existence =
                Existence::Found { arn: role.clone(), id: stack.into(), created: self.now, trusts_ec2: true };
            entries.absorb_observation(role.key(), EntryObservation { entry: None, existence });
        }
    }

    /// What EKS does, once, when it deletes a managed group. The next pass restores a role that is still needed.
    pub fn unmap(&mut self, role: &Arn) {
        if self.unmapped.insert(role.key()) {
            let mut aws_auth = AwsAuth::read(&self.after.aws_auth);
            let positions: Vec<_> =
                aws_auth.roles.entries_of(&role.key()).rev().map(|(position, _)| position).collect();
            for position in positions {
                aws_auth.roles.remove(position);
            }
            self.after.aws_auth.extend(aws_auth.edits().unwrap_or_default());
        }
    }

    /// Passes until one changes nothing.
    pub fn settle(&mut self, resource: &WorkloadCluster, requests: &[Request]) -> Result<(), Need> {
        for _ in 0..MAX_PASSES {
            if let Some(entries) = &mut self.after.entries {
                entries.fresh = entries.observations.keys().cloned().collect();
            }
            let plan = match self.pass(resource, requests) {
                Ok(plan) => plan,
                Err(blocked_by) => {
                    self.plan = Plan { blocked_by: Some(blocked_by), ..Plan::default() };
                    break;
                }
            };
            self.check_known(&plan)?;
            let is_at_rest =
                plan.edits.is_empty() && plan.entry_writes.is_empty() && plan.ledger_after == self.after.ledger;
            self.write(&plan);
            self.plan = plan;
            if is_at_rest {
                break;
            }
        }
        Ok(())
    }

    /// Whoever would sign in differently.
    pub fn changes(&self, cluster: &str) -> Vec<AccessChange> {
        let (mut before, mut after) = (self.in_effect(&self.before), self.in_effect(&self.after));
        let keys: BTreeSet<_> = before.keys().chain(after.keys()).cloned().collect();
        let changes = keys.into_iter().filter_map(|key| {
            let ((was, before), (is, after)) = (before.remove(&key).unzip(), after.remove(&key).unzip());
            let action = match (&before, &after) {
                _ if before == after => return None,
                (None, _) => AccessVerb::Grant,
                (_, None) => AccessVerb::Revoke,
                _ => AccessVerb::Change,
            };
            let principal = self.unnamed.get(&key).cloned().or(is).or(was)?;
            Some(AccessChange { cluster: cluster.into(), principal, action, before, after })
        });
        changes.collect()
    }

    fn pass(&self, resource: &WorkloadCluster, requests: &[Request]) -> Result<Plan, Report> {
        let AccessFacts { aws_auth, ledger, salvage, is_paused, entries } = &self.after;
        let protected: Vec<Arn> = resource.spec.protected_arns.iter().filter_map(|arn| arn.parse().ok()).collect();
        // The caller is not the operator, but the ledger may name that, or have its entry beside those of nodes.
        let remembered = self.before.ledger.last_seen.iter().find(|seen| !seen.identity.is_any_node());
        let operator = resource.spec.assume_role.as_ref().map(|role| &role.arn).or(remembered.map(|seen| &seen.arn));
        let operator = operator.and_then(|arn| arn.parse().ok()).or(self.before.ledger.operator.clone());
        let users_of = |role_usage: &RoleUsage, role: &Key| {
            role_usage.users_of(role).into_iter().filter(|user| !self.departed.contains(user)).collect()
        };
        let roles = ledger.grants.iter().filter(|(_, grant)| grant.is_for_nodes()).map(|(role, _)| role);
        let usage = roles.filter_map(|role| Some((role.clone(), users_of(self.role_usage.as_ref()?, role)))).collect();
        access::plan_with_entries(
            Inputs {
                requests,
                aws_auth,
                deletion: None,
                ledger,
                salvage,
                operator: operator.as_ref(),
                protected: &protected,
                tenants: &resource.spec.tenants,
                usage: &usage,
                usage_error: None,
                principals: &self.principals,
                interference: is_paused.then_some(Interference::Paused),
                is_suspended: resource.spec.suspend,
                cluster_reads_aws_auth: self.cluster.reads_aws_auth(),
            },
            EntryInputs {
                backend: resource.spec.access_backend.unwrap_or_default(),
                entries: entries.as_ref(),
                account: self.cluster.account(),
                now: self.now,
                delay: SignedDuration::ZERO,
            },
        )
    }

    fn check_known(&self, plan: &Plan) -> Result<(), Need> {
        let is_seen = |key: &Key| self.after.entries.as_ref().is_none_or(|it| it.observations.contains_key(key));
        let unseen = plan.watched.iter().filter(|(key, _)| plan.looks.contains(key) && !is_seen(key));
        let listed = |key: &Key| self.after.entries.as_ref()?.spelling(key).map(String::from);
        let looks: Vec<_> = unseen.map(|(key, look)| (look.arn.clone(), listed(key))).collect();
        if !looks.is_empty() {
            return Err(Need::EntryObservations(looks));
        }
        if !plan.lookups.is_empty() {
            return Err(Need::Principals(plan.lookups.iter().cloned().collect()));
        }
        if !plan.questions.is_empty() && self.role_usage.is_none() { Err(Need::RoleUsage) } else { Ok(()) }
    }

    fn write(&mut self, plan: &Plan) {
        self.after.aws_auth.extend(plan.edits.clone());
        (self.after.ledger, self.after.salvage) = (plan.ledger_after.clone(), plan.salvage.clone());
        let Some(entries) = &mut self.after.entries else { return };
        for (key, writes) in &plan.entry_writes {
            let EntryObservation { entry, existence } = entries.observations.get(key).cloned().unwrap_or_default();
            let entry = writes.iter().fold(entry, |entry, write| write.applied_to(entry, self.now));
            entries.absorb_observation(key.clone(), EntryObservation { entry, existence });
        }
    }

    fn in_effect(&self, facts: &AccessFacts) -> BTreeMap<Key, (String, Access)> {
        let overview = Overview {
            aws_auth: AwsAuth::read(&facts.aws_auth),
            reads_aws_auth: self.cluster.reads_aws_auth(),
            has_entries: facts.entries.is_some(),
            observations: observations(facts),
            ledger: facts.ledger.clone(),
            account: self.cluster.account().into(),
        };
        let rows = rows(&overview).into_iter().filter(|row| row.shadowed_by.is_none()).map(|mut row| {
            row.access.groups.sort();
            (Key::of_principal(&row.principal), (row.principal, row.access))
        });
        rows.collect()
    }
}

fn observations(facts: &AccessFacts) -> BTreeMap<Key, EntryObservation> {
    facts.entries.as_ref().map(|entries| entries.observations.clone()).unwrap_or_default()
}
