//! What only AWS can tell, and `drover audit` also finds: principals that are gone, others' access entries that
//! override aws-auth or admit nobody, and stacks that no resource claims.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use drover_core::access::entries::{Entries, EntryObservation, Existence};
use drover_core::access::overview::Overview;
use drover_core::access::{AwsAuth, ClaimantKind, Data, Grant, Key, Ledger, audit, findings};
use drover_core::stack::{GroupId, Stack};
use drover_crds::Finding;
use kube::ResourceExt;
use tokio::time::Instant;

use super::background::BackgroundTask;
use super::entries::RESYNCS_FOR_PEOPLE;
use super::principals::Principals;
use super::scope::Scope;
use crate::aws::{self, unless_denied};
use crate::connection::EksCluster;
use crate::management::Stores;
use crate::settings::Settings;

/// A missing role or user is often about to be made, so each round asks again about this many.
const MISSING_TO_RECHECK: usize = 16;

#[derive(Default)]
pub struct BackgroundAudit {
    result: AuditResult,
    task: Option<BackgroundTask<Result<AuditResult, aws::Error>>>,
    due: Option<Instant>,
    /// Each round asks about what is new, and now and then one asks about everything.
    rounds: u32,
    /// Until a round has ended, what the status says stands, so that a restart changes none.
    has_result: bool,
}

#[derive(Clone, Default)]
struct AuditResult {
    observations: BTreeMap<Key, EntryObservation>,
    /// Those of the observations that this round made.
    asked: BTreeSet<Key>,
    /// Groups without a resource, of which a resync once saw a stack.
    suspects: BTreeSet<GroupId>,
    /// The suspects that still have a stack.
    unclaimed: BTreeSet<GroupId>,
}

/// The cluster as a pass has left it.
#[derive(Clone, Copy)]
pub struct AuditInputs<'a> {
    pub scope: Scope<'a>,
    pub aws_auth: &'a Data,
    pub ledger: &'a Ledger,
    pub entries: &'a Entries,
}

impl BackgroundAudit {
    pub fn doubt_everything(&mut self) {
        (self.task, self.due, self.rounds) = (None, Some(Instant::now()), 0);
    }

    /// Takes in a round that has ended, and passes on what IAM said in it.
    pub fn collect(&mut self, principals: &mut Principals, settings: &Settings) {
        let Some(answer) = self.task.as_mut().and_then(BackgroundTask::answer) else { return };
        (self.task, self.due) = (None, Some(Instant::now() + settings.resync_interval));
        match answer.value {
            Ok(result) => {
                principals.known.retain(|key, _| result.observations.contains_key(key));
                let news = result.observations.iter().filter(|(key, _)| result.asked.contains(key));
                principals.known.extend(news.map(|(key, observation)| (key.clone(), observation.existence.clone())));
                (self.result, self.rounds, self.has_result) = (result, self.rounds + 1, true);
            }
            Err(error) => tracing::warn!(%error, "cannot look for missing principals and unclaimed stacks"),
        }
    }

    /// Starts a round that is due, and returns when the next is.
    pub fn advance(&mut self, inputs: AuditInputs) -> Option<Instant> {
        let interval = inputs.scope.settings.resync_interval;
        self.result.observations.retain(|key, observation| observation.entry.is_some() == inputs.has_others_entry(key));
        let due = *self.due.get_or_insert_with(|| Instant::now() + interval);
        let Entries { listed, listing_failure, .. } = inputs.entries;
        let awaits_listing =
            inputs.scope.cluster().has_access_entries() && listed.is_none() && listing_failure.is_none();
        if self.task.is_some() || awaits_listing {
            return None;
        }
        if due > Instant::now() {
            return Some(due);
        }
        let mut known =
            if self.rounds.is_multiple_of(RESYNCS_FOR_PEOPLE) { AuditResult::default() } else { self.result.clone() };
        let is_awaited = |key: &Key, it: &mut EntryObservation| {
            it.existence == Existence::Missing && inputs.ledger.grants.contains_key(key)
        };
        known.observations.extract_if(.., is_awaited).take(MISSING_TO_RECHECK).for_each(drop);
        let (eks, stores) = (inputs.scope.connection.eks.clone(), inputs.scope.management.stores.clone());
        let round = audit_aws(eks, stores, inputs.scope.resource.name_any(), inputs.principals(), known);
        self.task = Some(BackgroundTask::start(inputs.scope.connection.waker.clone(), Duration::ZERO, round));
        None
    }

    pub fn findings(&self, inputs: AuditInputs) -> Vec<Finding> {
        if !self.has_result {
            let reported = inputs.scope.resource.status.iter().flat_map(|status| &status.progress.findings);
            return reported.filter(|finding| findings::needs_aws(finding)).cloned().collect();
        }
        let (stores, cluster, name) =
            (&inputs.scope.management.stores, inputs.scope.cluster(), inputs.scope.resource.name_any());
        let unclaimed = self.result.unclaimed.iter().filter(|group| !is_claimed(stores, &name, group));
        let mut found: Vec<_> = unclaimed.map(findings::of_unclaimed_stacks).collect();
        let is_of_note = |it: &EntryObservation| it.entry.is_some() || it.existence == Existence::Missing;
        if self.result.observations.values().any(is_of_note) {
            let overview = Overview {
                aws_auth: AwsAuth::read(inputs.aws_auth),
                reads_aws_auth: cluster.reads_aws_auth(),
                has_entries: cluster.has_access_entries(),
                observations: self.result.observations.clone(),
                ledger: Ledger::default(),
                account: cluster.account().into(),
            };
            found.extend(overview.findings());
        }
        found
    }
}

impl AuditInputs<'_> {
    fn has_others_entry(&self, key: &Key) -> bool {
        self.entries.spelling(key).is_some() && !self.ledger.grants.contains_key(key)
    }

    /// Each principal to ask about, and whether that includes its entry. A group's role, and one with an entry of
    /// Drover's, are looked after already.
    fn principals(&self) -> BTreeMap<Key, (String, bool)> {
        let is_looked_after = |grant: &Grant| {
            grant.entry.is_some() || grant.claimants.iter().any(|claimant| claimant.kind == ClaimantKind::NodeGroup)
        };
        let cluster = self.scope.cluster();
        let mut mapped = audit::principals_in(&AwsAuth::read(self.aws_auth), cluster.account());
        mapped
            .retain(|arn| cluster.reads_aws_auth() && !self.ledger.grants.get(&arn.key()).is_some_and(is_looked_after));
        let mapped = mapped.into_iter().map(|arn| (arn.key(), (arn.to_string(), false)));
        let listed = self.entries.listed.iter().flatten().filter(|(key, _)| self.has_others_entry(key));
        mapped.chain(listed.map(|(key, spelling)| (key.clone(), (spelling.clone(), true)))).collect()
    }
}

/// One call at a time, which leaves the rate limit to those who wait for an answer.
async fn audit_aws(
    eks: Arc<EksCluster>,
    stores: Arc<Stores>,
    resource: String,
    principals: BTreeMap<Key, (String, bool)>,
    mut known: AuditResult,
) -> Result<AuditResult, aws::Error> {
    let (account, mut observations) = (eks.account(), BTreeMap::new());
    let asked = principals.keys().filter(|key| !known.observations.contains_key(key)).cloned().collect();
    for (key, (principal, is_listed)) in principals {
        let observation = match known.observations.remove(&key) {
            Some(observation) => Some(observation),
            None => unless_denied(Box::pin(account.inspect_entry(&eks.name, &principal, is_listed)).await)?,
        };
        observations.extend(observation.map(|observation| (key, observation)));
    }
    eks.inventory_loaded().await?;
    let is_suspect = |group: &GroupId| group.cluster == eks.name && !is_claimed(&stores, &resource, group);
    let mut suspects: BTreeSet<_> = eks.poller.inventory.groups().into_iter().filter(is_suspect).collect();
    let mut unclaimed = &known.unclaimed & &suspects;
    if !suspects.is_subset(&known.suspects) {
        let is_theirs = |stack: &Stack| stack.owner().is_some_and(|(group, _)| suspects.contains(&group));
        let stacks = account.describe_stacks(&is_theirs).await?;
        unclaimed = findings::left_running(&stacks);
        // A deletion may yet fail, so the next round asks again.
        for (group, _) in stacks.iter().filter_map(Stack::owner).filter(|(group, _)| !unclaimed.contains(group)) {
            suspects.remove(&group);
        }
    }
    Ok(AuditResult { observations, asked, suspects, unclaimed })
}

fn is_claimed(stores: &Stores, resource: &str, group: &GroupId) -> bool {
    let found = stores.groups.get(&group.namespace, &group.name);
    found.is_some_and(|found| found.spec.cluster == resource)
}
