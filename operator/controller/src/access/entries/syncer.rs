use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use drover_core::access::entries::{Entries, EntryObservation, EntryRecord};
use drover_core::access::{Key, Ledger, Plan};
use drover_core::report::State;
use tokio::time::Instant;

use super::principal::{Call, ConcurrencyLimits, Dispatch, PrincipalSync, RESYNCS_FOR_PEOPLE};
use crate::access::background::{Answer, BackgroundTask};
use crate::aws;
use crate::backoff::Backoff;
use crate::connection::ClusterConnection;
use crate::settings::Settings;

/// An entry for nodes cannot be edited, and their groups look for themselves when nodes are missing.
const RESYNCS_FOR_NODES: u32 = 360;

#[derive(Default)]
pub struct AccessEntrySyncer {
    pub entries: Entries,
    principals: BTreeMap<Key, PrincipalSync>,
    limits: Arc<ConcurrencyLimits>,
    listing: Option<Listing>,
    listed_at: Option<Instant>,
    /// `None` unless the last listing failed.
    retries: Option<Backoff>,
    has_lost_nodes: bool,
    has_inherited: bool,
}

struct Listing {
    task: BackgroundTask<Result<Vec<String>, aws::Error>>,
    /// The principals for which its lacking them counts as a look.
    answers_for: BTreeSet<Key>,
}

impl AccessEntrySyncer {
    /// Takes in what has been learnt since the last pass.
    pub fn collect(&mut self, settings: &Settings) {
        self.entries.fresh.clear();
        self.collect_listing();
        for (key, sync) in &mut self.principals {
            sync.collect(key, &mut self.entries, settings);
        }
    }

    /// Only the first ledger that it is shown counts.
    pub fn inherit(&mut self, ledger: &Ledger, settings: &Settings) {
        if !std::mem::replace(&mut self.has_inherited, true) {
            self.entries.inherit(ledger, settings.clock.after(settings.settle_time));
        }
    }

    /// Has everything read again, without waiting.
    pub fn doubt_everything(&mut self) {
        (self.listing, self.listed_at, self.retries) = (None, None, None);
        self.principals.values_mut().for_each(PrincipalSync::start_over);
    }

    /// Starts what a plan that has been written calls for. Returns when the next listing is due.
    pub fn dispatch(&mut self, plan: &Plan, connection: &ClusterConnection, settings: &Settings) -> Option<Instant> {
        let doubts = connection.signals.take_doubts();
        self.has_lost_nodes |= doubts.has_lost_nodes;
        self.forget_all_but(plan);
        let mut awaiting_listing = BTreeSet::new();
        for (key, look) in &plan.watched {
            let (sync, entries) = (self.principals.entry(key.clone()).or_default(), &mut self.entries);
            sync.review(key, plan, entries);
            let is_read = look.is_direct || entries.spelling(key).is_some();
            let resyncs = if look.is_for_nodes { RESYNCS_FOR_NODES } else { RESYNCS_FOR_PEOPLE };
            // The listing vouches for a node role's entry after a restart, but cannot show that it was replaced.
            let is_suspect = doubts.has_lost_nodes && look.is_for_nodes && !entries.observations.contains_key(key);
            let call = if let Some(writes) = plan.entry_writes.get(key) {
                Call::Write(writes.clone())
            } else if entries.listed.is_none() && look.arn.account() != connection.api.cluster.account() {
                // Only a listing tells the path of another account's principal.
                continue;
            } else if plan.looks.contains(key) && !is_read {
                awaiting_listing.insert(key.clone());
                continue;
            } else if doubts.roles.contains(key) || (plan.looks.contains(key) && !is_only_forgotten(key, plan, entries))
            {
                Call::Look
            } else if plan.looks.contains(key)
                || (is_read && (is_suspect || sync.is_due(settings.resync_interval * resyncs)))
            {
                Call::Check
            } else {
                continue;
            };
            sync.start(call, Dispatch { key, look, entries, limits: &self.limits, connection, settings });
        }
        self.list_if_due(awaiting_listing, connection, settings)
    }

    fn collect_listing(&mut self) {
        let Some(Answer { value, is_fresh }) = self.listing.as_mut().and_then(|it| it.task.answer()) else { return };
        let answers_for = self.listing.take().into_iter().flat_map(|listing| listing.answers_for);
        match value {
            Ok(principals) => {
                (self.listed_at, self.retries) = (Some(Instant::now()), None);
                self.entries.absorb_listing(principals);
                for key in answers_for {
                    if is_fresh && self.entries.lacks(&key) {
                        self.entries.absorb_observation(key, EntryObservation::default());
                    }
                }
            }
            Err(error) => {
                tracing::warn!(%error, "cannot list the access entries");
                self.listed_at = None;
                self.retries.get_or_insert(Backoff::after(1));
                self.entries.listing_failure = Some(error.report());
            }
        }
    }

    fn list_if_due(
        &mut self,
        answers_for: BTreeSet<Key>,
        connection: &ClusterConnection,
        settings: &Settings,
    ) -> Option<Instant> {
        if self.listing.is_some() {
            return None;
        }
        let rest = if self.has_lost_nodes { settings.entry_delay } else { Duration::MAX };
        let due = self.listed_at.map(|at| at + rest.min(settings.resync_interval));
        if answers_for.is_empty() && due.is_some_and(|due| due > Instant::now()) {
            return due;
        }
        let is_denied = self.entries.listing_failure.as_ref().is_some_and(|it| it.state == State::Stalled);
        let longest = if is_denied { settings.resync_interval } else { settings.first_retry };
        let delay = self.retries.as_mut().map_or(Duration::ZERO, |retries| retries.next_wait(longest));
        let eks = connection.eks.clone();
        let list = async move { eks.account().list_access_entries(&eks.name).await };
        self.listing =
            Some(Listing { task: BackgroundTask::start(connection.waker.clone(), delay, list), answers_for });
        self.has_lost_nodes = false;
        None
    }

    fn forget_all_but(&mut self, plan: &Plan) {
        self.principals.retain(|key, sync| plan.watched.contains_key(key) || sync.is_writing());
        self.entries.observations.retain(|key, _| plan.watched.contains_key(key));
        self.entries.failures.retain(|key, _| plan.watched.contains_key(key));
        self.entries.unanswered.retain(|key, _| plan.watched.contains_key(key));
    }
}

/// After a restart each entry is read again. Those that were in effect must not hold up a new one.
fn is_only_forgotten(key: &Key, plan: &Plan, entries: &Entries) -> bool {
    let record = plan.ledger_after.grants.get(key).and_then(|grant| grant.entry.as_ref());
    record.is_some_and(EntryRecord::is_effective) && !entries.observations.contains_key(key) && !entries.lacks(key)
}
