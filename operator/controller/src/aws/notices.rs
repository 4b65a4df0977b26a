//! Watching for what EC2 has in store for instances: one call at a time for an account and region, however many groups
//! there are, and none for a kind of notice that no group could get.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use drover_core::group::{Notice, Notices, Revision};
use drover_core::stack::GroupId;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::account::Account;
use super::error::{ErrorKind, Result};
use super::inventory::Inventory;
use crate::settings::Settings;

/// A Spot notice is two minutes.
const SPOT_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct NoticeBoard(Mutex<Board>);

#[derive(Clone, Default, PartialEq)]
struct Board {
    spot: Answer,
    /// `None` until it has been asked for.
    status: Option<Answer>,
}

#[derive(Clone, Default, PartialEq)]
struct Answer {
    by_instance: BTreeMap<String, Notice>,
    denied: Option<&'static str>,
}

impl NoticeBoard {
    pub fn of(&self, revisions: &[Revision]) -> Notices {
        self.0.lock().of(revisions)
    }

    /// The instances' status is read with each resync's interval, and so is what IAM denies.
    pub(super) async fn watch(
        self: Arc<Self>,
        account: Arc<Account>,
        inventory: Arc<Inventory>,
        Settings { resync_interval: interval, clock, .. }: Settings,
        wake: impl Fn(&GroupId),
    ) {
        let (mut spot_due, mut status_due) = (Instant::now(), Instant::now());
        loop {
            sleep(SPOT_INTERVAL.min(interval)).await;
            let old = self.0.lock().clone();
            let mut new = old.clone();
            let spot = inventory.instances_where(|revision| revision.deployed.has_spot());
            if !spot.is_empty() && Instant::now() >= spot_due {
                new.spot.absorb(account.describe_spot_notices().await);
                // A notice is never taken back, but a later answer can be older.
                new.spot.by_instance.extend(old.spot.by_instance.clone());
                new.spot.by_instance.retain(|id, _| spot.contains(id));
                spot_due = Instant::now() + if new.spot.denied.is_some() { interval } else { Duration::ZERO };
            }
            // Not in the round in which a Spot notice comes, which it would delay.
            if new == old && Instant::now() >= status_due && !inventory.instances_where(|_| true).is_empty() {
                let outcome = account.describe_status_notices().await.map(|mut all| {
                    all.retain(|_, notice| notice.is_lasting(clock.now()));
                    all
                });
                let mut status = new.status.clone().unwrap_or_default();
                let is_answered = status.absorb(outcome);
                new.status = Some(status).filter(|_| is_answered || old.status.is_some());
                status_due = Instant::now() + if is_answered { interval } else { interval / 8 };
            }
            if new != old {
                *self.0.lock() = new.clone();
                inventory.groups_where(|revisions| old.of(revisions) != new.of(revisions)).iter().for_each(&wake);
            }
        }
    }
}

impl Board {
    fn of(&self, revisions: &[Revision]) -> Notices {
        let has_spot = revisions.iter().any(|revision| revision.deployed.has_spot());
        let answers = || self.status.iter().chain(has_spot.then_some(&self.spot));
        let instances = || revisions.iter().flat_map(Revision::instances);
        let of_answer = |answer: &'_ Answer| -> Vec<_> {
            instances().filter_map(|it| Some((it.id.clone(), answer.by_instance.get(&it.id)?.clone()))).collect()
        };
        Notices {
            by_instance: answers().flat_map(of_answer).collect(),
            has_status: self.status.is_some(),
            denied: answers().filter_map(|answer| answer.denied).collect(),
        }
    }
}

impl Answer {
    /// Returns whether there was an answer, if only a denial. Otherwise the last one stands.
    fn absorb(&mut self, outcome: Result<BTreeMap<String, Notice>>) -> bool {
        match outcome {
            Ok(by_instance) => *self = Self { by_instance, denied: None },
            Err(error) if error.kind == ErrorKind::Denied => self.denied = Some(error.action),
            Err(error) => {
                tracing::warn!(%error, "cannot read EC2's notices");
                return false;
            }
        }
        true
    }
}
