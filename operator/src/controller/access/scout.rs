//! Reading and writing a cluster's access entries for the passes.
//!
//! EKS has no watch. A listing each sweep shows entries that come and go, and each entry is read again now and then.

mod case;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use drover_core::access::entries::{Entries, EntryRecord, Sighting};
use drover_core::access::{Key, Ledger, Plan};
use drover_core::report::State;

use self::case::{Case, Dispatch, Lanes, Task};
use super::errand::{Answer, Errand, wait_after};
use crate::aws;
use crate::controller::Settings;
use crate::controller::cluster::Session;

/// After so many sweeps a person's entry is read again, in case someone has edited it: an hour, by default.
pub const SWEEPS_FOR_PEOPLE: u32 = 15;
/// An entry for nodes cannot be edited, and their groups look for themselves when nodes are missing.
const SWEEPS_FOR_NODES: u32 = 360;

#[derive(Default)]
pub struct Scout {
    pub entries: Entries,
    cases: BTreeMap<Key, Case>,
    lanes: Arc<Lanes>,
    listing: Option<Listing>,
    listed_at: Option<Instant>,
    failed_listings: u32,
    has_lost_nodes: bool,
    has_inherited: bool,
}

struct Listing {
    errand: Errand<Result<Vec<String>, aws::Error>>,
    /// The principals for which its lacking them counts as a look.
    answers_for: BTreeSet<Key>,
}

impl Scout {
    /// Takes in what has been learnt since the last pass.
    pub fn collect(&mut self, settings: &Settings) {
        self.entries.fresh.clear();
        self.collect_listing();
        for (key, case) in &mut self.cases {
            case.collect(key, &mut self.entries, settings);
        }
    }

    /// Only the first ledger that it is shown counts.
    pub fn inherit(&mut self, ledger: &Ledger, settings: &Settings) {
        if !std::mem::replace(&mut self.has_inherited, true) {
            self.entries.inherit(ledger, case::landed_by(settings));
        }
    }

    /// Has everything read again, without waiting.
    pub fn doubt_everything(&mut self) {
        (self.listing, self.listed_at, self.failed_listings) = (None, None, 0);
        self.cases.values_mut().for_each(Case::start_over);
    }

    /// Starts what a plan that has been written calls for. Returns when the next listing is due.
    pub fn dispatch(&mut self, plan: &Plan, session: &Session, settings: &Settings) -> Option<Instant> {
        let doubts = session.signals.take_doubts();
        self.has_lost_nodes |= doubts.has_lost_nodes;
        self.forget_all_but(plan);
        let mut awaiting_listing = BTreeSet::new();
        for (key, look) in &plan.watched {
            let (case, entries) = (self.cases.entry(key.clone()).or_default(), &mut self.entries);
            case.review(key, plan, entries);
            let is_read = look.is_direct || entries.spelling(key).is_some();
            let sweeps = if look.is_for_nodes { SWEEPS_FOR_NODES } else { SWEEPS_FOR_PEOPLE };
            // The listing vouches for a node role's entry after a restart, but cannot show that it was replaced.
            let is_suspect = doubts.has_lost_nodes && look.is_for_nodes && !entries.sightings.contains_key(key);
            let task = if let Some(writes) = plan.entry_writes.get(key) {
                Task::Write(writes.clone())
            } else if entries.listed.is_none() && look.arn.account() != session.cluster.account() {
                // Only a listing tells the path of another account's principal.
                continue;
            } else if plan.looks.contains(key) && !is_read {
                awaiting_listing.insert(key.clone());
                continue;
            } else if doubts.roles.contains(key) || (plan.looks.contains(key) && !is_only_forgotten(key, plan, entries))
            {
                Task::Look
            } else if plan.looks.contains(key)
                || (is_read && (is_suspect || case.is_due(settings.sweep_interval * sweeps)))
            {
                Task::Check
            } else {
                continue;
            };
            case.start(task, Dispatch { key, look, entries, lanes: &self.lanes, session, settings });
        }
        self.list_if_due(awaiting_listing, session, settings)
    }

    fn collect_listing(&mut self) {
        let Some(Answer { value, is_fresh }) = self.listing.as_mut().and_then(|it| it.errand.answer()) else { return };
        let answers_for = self.listing.take().into_iter().flat_map(|listing| listing.answers_for);
        match value {
            Ok(principals) => {
                (self.listed_at, self.failed_listings) = (Some(Instant::now()), 0);
                self.entries.absorb_listing(principals);
                for key in answers_for {
                    if is_fresh && self.entries.lacks(&key) {
                        self.entries.absorb_sighting(key, Sighting::default());
                    }
                }
            }
            Err(error) => {
                tracing::warn!(%error, "cannot list the access entries");
                (self.listed_at, self.failed_listings) = (None, self.failed_listings + 1);
                self.entries.listing_failure = Some(error.report());
            }
        }
    }

    fn list_if_due(&mut self, answers_for: BTreeSet<Key>, session: &Session, settings: &Settings) -> Option<Instant> {
        if self.listing.is_some() {
            return None;
        }
        let rest = if self.has_lost_nodes { settings.entry_delay } else { Duration::MAX };
        let due = self.listed_at.map(|at| at + rest.min(settings.sweep_interval));
        if answers_for.is_empty() && due.is_some_and(|due| due > Instant::now()) {
            return due;
        }
        let is_denied = self.entries.listing_failure.as_ref().is_some_and(|it| it.state == State::Stalled);
        let delay =
            wait_after(self.failed_listings, if is_denied { settings.sweep_interval } else { settings.first_retry });
        let site = session.site.clone();
        let list = async move { site.account().list_entries(&site.name).await };
        self.listing = Some(Listing { errand: Errand::start(session.waker.clone(), delay, list), answers_for });
        self.has_lost_nodes = false;
        None
    }

    fn forget_all_but(&mut self, plan: &Plan) {
        self.cases.retain(|key, case| plan.watched.contains_key(key) || case.is_writing());
        self.entries.sightings.retain(|key, _| plan.watched.contains_key(key));
        self.entries.failures.retain(|key, _| plan.watched.contains_key(key));
        self.entries.unanswered.retain(|key, _| plan.watched.contains_key(key));
    }
}

/// After a restart each entry is read again. Those that were in effect must not hold up a new one.
fn is_only_forgotten(key: &Key, plan: &Plan, entries: &Entries) -> bool {
    let record = plan.ledger_after.grants.get(key).and_then(|grant| grant.entry.as_ref());
    record.is_some_and(EntryRecord::is_effective) && !entries.sightings.contains_key(key) && !entries.lacks(key)
}
