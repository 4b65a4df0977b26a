//! One poller for each set of credentials and region. It sweeps in pages and only wakes reconcilers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use drover_core::stack::GroupId;
use tokio::sync::{Notify, watch};

use super::inventory::{HealthCheck, Inventory};
use super::{Account, Error};
use crate::backoff::Backoff;
use crate::supervisor::{Supervisor, Task};

/// The longest pause while something is awaited.
const BUSY_INTERVAL: Duration = Duration::from_secs(5);
const REST_FOR_A_PAGE: Duration = Duration::from_millis(400);

/// When the last sweep began, and how it ended.
type LastSweep = Option<(Instant, Result<(), Error>)>;

pub struct Poller {
    pub account: Arc<Account>,
    pub inventory: Arc<Inventory>,
    hurry: Arc<Notify>,
    swept: watch::Receiver<Option<Instant>>,
    last: watch::Receiver<LastSweep>,
    _task: Task,
}

impl Poller {
    pub fn start(
        supervisor: &Supervisor,
        account: Arc<Account>,
        idle_interval: Duration,
        wake: impl Fn(&GroupId) + Send + Sync + 'static,
    ) -> Self {
        let (inventory, hurry) = (Arc::new(Inventory::default()), Arc::new(Notify::new()));
        let (tell_swept, swept) = watch::channel(None);
        let (tell_last, last) = watch::channel(None);
        let task = supervisor.spawn("the poller of AWS", {
            let (account, inventory, hurry) = (account.clone(), inventory.clone(), hurry.clone());
            async move {
                let mut pace = Backoff::up_to(BUSY_INTERVAL.min(idle_interval));
                let mut releases_read = Instant::now();
                loop {
                    if releases_read.elapsed() >= idle_interval {
                        releases_read = Instant::now();
                        match account.refresh_releases().await {
                            Ok(true) => inventory.invalidate_all().iter().for_each(&wake),
                            Ok(false) => {}
                            Err(error) => tracing::warn!(%error, "cannot look for new images"),
                        }
                    }
                    let began = Instant::now();
                    let outcome = sweep(&account, &inventory, began).await;
                    match &outcome {
                        Ok(changed) => {
                            tell_swept.send_replace(Some(began));
                            changed.iter().for_each(&wake);
                        }
                        Err(error) => tracing::warn!(%error, "the sweep of AWS failed"),
                    }
                    let is_busy = outcome.is_err() || inventory.is_anything_awaited();
                    tell_last.send_replace(Some((began, outcome.map(drop))));
                    // Resting as long as it took leaves most of the rate limit to the reconcilers. Time that it spent
                    // waiting behind them does not count.
                    let own_time = REST_FOR_A_PAGE.saturating_mul(account.stack_pages().try_into().unwrap_or(u32::MAX));
                    tokio::time::sleep(began.elapsed().min(own_time)).await;
                    let pause = if is_busy { pace.next_wait() } else { idle_interval };
                    if tokio::time::timeout(pause, hurry.notified()).await.is_ok() {
                        pace.reset();
                        pace.wait().await;
                    }
                }
            }
        });
        Self { account, inventory, hurry, swept, last, _task: task }
    }

    /// Something has just been set going, so the next sweeps come soon.
    pub fn hurry(&self) {
        self.hurry.notify_one();
    }

    /// Waits for a whole sweep that began after `time`. Until then, a stack that is not known may still exist.
    pub async fn swept_since(&self, time: Instant) -> Result<(), Error> {
        if self.swept.borrow().is_some_and(|began| began >= time) {
            return Ok(());
        }
        self.hurry();
        let (mut last, asked) = (self.last.clone(), Instant::now());
        let is_answer = |last: &LastSweep| match last {
            Some((began, Ok(()))) => *began >= time,
            // An old failure may have passed since.
            Some((began, Err(_))) => *began >= asked,
            None => false,
        };
        let answer = last.wait_for(is_answer).await.expect("the task lives as long as the poller");
        answer.clone().map_or(Ok(()), |(_, outcome)| outcome)
    }
}

async fn sweep(account: &Account, inventory: &Inventory, began: Instant) -> Result<Vec<GroupId>, Error> {
    let stacks = account.list_stacks(|stack| stack.owner().is_some()).await?;
    let capacities = if inventory.has_scaling_groups() { account.scaling_groups(None).await? } else { Vec::new() };
    let mut changed = inventory.absorb(stacks, capacities, began);
    for HealthCheck { id, name, last } in inventory.take_health_checks(began) {
        // An error too is for the group's own read to report.
        if !account.managed_group(&id.cluster, &name).await.is_ok_and(|now| now == Some(last)) {
            inventory.invalidate(&id);
            changed.push(id);
        }
    }
    Ok(changed)
}
