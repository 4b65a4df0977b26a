//! Asking IAM whether the roles and users in aws-auth exist: at once for a new grant, or when a plan waits for the
//! answer. The background audit keeps the answers up to date.

use std::collections::BTreeMap;
use std::time::Duration;

use drover_core::access::entries::Existence;
use drover_core::access::{Arn, ClaimantKind, Grant, Key, Ledger, Plan, Principal};
use tokio::time::Instant;

use super::background::BackgroundTask;
use crate::connection::ClusterConnection;

/// How many are asked about between two passes.
const BATCH: usize = 16;
/// How long a new mapping's status waits for IAM. Its grant never does.
const PATIENCE: Duration = Duration::from_secs(1);
const AFTER_FAILURE: Duration = Duration::from_secs(2);

/// IAM's answer for each principal, or `None` where the call failed.
type Answers = Vec<(Key, Option<Existence>)>;

#[derive(Default)]
pub struct Principals {
    pub known: BTreeMap<Key, Existence>,
    /// Those of new grants, and when each was made.
    unasked: BTreeMap<Key, (Arn, Instant)>,
    task: Option<BackgroundTask<Answers>>,
    has_failed: bool,
    /// When the roles of refused claims are next asked about.
    recheck_at: Option<Instant>,
}

impl Principals {
    pub fn collect(&mut self) {
        let Some(answer) = self.task.as_mut().and_then(BackgroundTask::answer) else { return };
        (self.task, self.has_failed) = (None, answer.value.iter().any(|(_, existence)| existence.is_none()));
        for (key, existence) in answer.value {
            self.unasked.remove(&key);
            self.known.extend(existence.map(|existence| (key, existence)));
        }
    }

    /// Starts what a written plan calls for, and keeps back the results that IAM is about to bear on. Returns when
    /// they can wait no longer.
    pub fn ask(
        &mut self,
        plan: &mut Plan,
        stored: &Ledger,
        connection: &ClusterConnection,
        now: Instant,
    ) -> Option<Instant> {
        let grants = &plan.ledger_after.grants;
        self.unasked.retain(|key, _| grants.contains_key(key));
        for (key, grant) in grants.iter().filter(|(key, grant)| !stored.grants.contains_key(key) && is_unchecked(grant))
        {
            if let Principal::Iam(arn) = &grant.principal {
                self.known.remove(key);
                self.unasked.insert(key.clone(), (arn.clone(), now));
            }
        }
        let wanted = plan.lookups.iter().chain(self.unasked.values().map(|(arn, _)| arn));
        let batch: Vec<_> = wanted.take(BATCH).cloned().collect();
        if self.task.is_none() && !batch.is_empty() {
            self.start(batch, connection);
        }

        let awaited = self.unasked.iter().filter(|(_, (_, made))| now < *made + PATIENCE);
        for (key, _) in awaited.clone() {
            for claimant in &grants[key].claimants {
                let Some(claim_result) = plan.claim_results.get_mut(claimant) else { continue };
                claim_result.claims.retain(|_, answer| answer.is_err());
            }
        }
        awaited.map(|(_, (_, made))| *made + PATIENCE).min()
    }

    /// Asks about the roles of refused claims, `every` so often. Returns when that is next due.
    pub fn recheck(
        &mut self,
        plan: &Plan,
        connection: &ClusterConnection,
        every: Duration,
        now: Instant,
    ) -> Option<Instant> {
        if plan.rechecks.is_empty() {
            self.recheck_at = None;
        } else if *self.recheck_at.get_or_insert(now + every) <= now {
            self.recheck_at = Some(now + every);
            if self.task.is_none() {
                self.start(plan.rechecks.iter().cloned().collect(), connection);
            }
        }
        self.recheck_at
    }

    fn start(&mut self, batch: Vec<Arn>, connection: &ClusterConnection) {
        let account = connection.api.account.clone();
        let work = async move {
            let mut answers = Vec::new();
            for arn in batch {
                let answer = Box::pin(account.existence_unless_denied(&arn)).await;
                let answer = answer.inspect_err(|error| tracing::warn!(principal = %arn, %error, "cannot ask IAM"));
                answers.push((arn.key(), answer.ok()));
            }
            answers
        };
        let delay = if self.has_failed { AFTER_FAILURE } else { Duration::ZERO };
        self.task = Some(BackgroundTask::start(connection.waker.clone(), delay, work));
    }
}

/// A group looks up its own role, and an access entry is made only for a principal that exists.
fn is_unchecked(grant: &Grant) -> bool {
    let is_mappings = grant.claimants.iter().all(|claimant| claimant.kind == ClaimantKind::IdentityMapping);
    is_mappings && grant.entry.is_none() && !grant.only_entry
}
