//! One poller for each set of credentials and region. It lists in pages, and only wakes reconcilers.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use drover_core::report::Report;
use drover_core::stack::{GroupId, Kind};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::account::Account;
use super::error::{Error, ErrorKind, Result};
use super::inventory::{Awaited, HealthCheck, Inventory};
use super::notices::NoticeBoard;
use crate::backoff::Backoff;
use crate::settings::Settings;
use crate::supervisor::{Supervisor, Task};

/// The longest pause while AWS is at work for a group.
const BUSY_INTERVAL: Duration = Duration::from_secs(5);
/// While groups wait only for their clusters, an autoscaler may still resize them.
const CALM_INTERVAL: Duration = Duration::from_secs(10);
/// While only instances are awaited, the stacks are listed this seldom.
const STACKS_LAST: Duration = Duration::from_secs(30);
const REST_FOR_A_PAGE: Duration = Duration::from_millis(400);
/// The first resync begins once nobody more has asked for it for this long, or else after the longer time.
const GATHERING: Duration = Duration::from_millis(250);
const GATHERING_AT_MOST: Duration = Duration::from_secs(2);

pub struct Poller {
    pub account: Arc<Account>,
    pub inventory: Arc<Inventory>,
    pub notices: Arc<NoticeBoard>,
    progress: Arc<Progress>,
    _tasks: [Task; 2],
}

/// What the poller's task and its users tell each other. A *resync* is one listing of the stacks and their groups.
#[derive(Default)]
struct Progress {
    hurry: Notify,
    /// Someone waits for the next resync.
    is_wanted: AtomicBool,
    resync_ended: Notify,
    /// When the last resync that succeeded began.
    last_success: Mutex<Option<Instant>>,
    last_failure: Mutex<Option<(Instant, Error)>>,
    /// Set while resyncs have been failing for long, and not by throttling.
    lasting_failure: Mutex<Option<Error>>,
}

impl Poller {
    pub(crate) fn start(
        supervisor: &Supervisor,
        account: Arc<Account>,
        settings: &Settings,
        wake: impl Fn(&GroupId) + Clone + Send + Sync + 'static,
    ) -> Self {
        let (inventory, progress) =
            (Arc::new(Inventory::new(settings.read_lag, settings.clock)), Arc::<Progress>::default());
        let notices = Arc::<NoticeBoard>::default();
        let watching = notices.clone().watch(account.clone(), inventory.clone(), settings.clone(), wake.clone());
        let polling = poll(account.clone(), inventory.clone(), progress.clone(), settings.clone(), wake);
        let tasks =
            [supervisor.spawn("the poller of AWS", polling), supervisor.spawn("the watch of notices", watching)];
        Self { account, inventory, notices, progress, _tasks: tasks }
    }

    /// Something has just been set going, so the next resyncs come soon.
    pub fn hurry(&self) {
        self.progress.hurry.notify_one();
    }

    /// Why Drover notices no change in AWS that it does not look for, if that has lasted.
    pub fn stall(&self) -> Option<Report> {
        let Report { reason, message, .. } = self.progress.lasting_failure.lock().as_ref()?.report();
        Some(Report::stalled(reason, format!("Drover cannot list the region's stacks and their groups: {message}")))
    }

    /// Waits for a whole resync that began after `time`. Until then, a stack that is not known may still exist.
    pub async fn resynced_since(&self, time: Instant) -> Result<()> {
        let (progress, asked) = (&self.progress, Instant::now());
        loop {
            let ended = pin!(progress.resync_ended.notified());
            if *progress.last_success.lock() >= Some(time) {
                return Ok(());
            }
            // An older failure may have passed since.
            if let Some((began, error)) = &*progress.last_failure.lock()
                && *began >= asked
            {
                return Err(error.clone());
            }
            progress.is_wanted.store(true, Ordering::Relaxed);
            self.hurry();
            ended.await;
        }
    }
}

async fn poll(
    account: Arc<Account>,
    inventory: Arc<Inventory>,
    progress: Arc<Progress>,
    settings: Settings,
    wake: impl Fn(&GroupId),
) {
    let (idle_interval, mut failing_since) = (settings.resync_interval, None);
    let (mut pace, busy_interval) = (Backoff::default(), BUSY_INTERVAL.min(idle_interval));
    let mut releases_read = Instant::now();
    _ = timeout(GATHERING_AT_MOST, gather(&progress)).await;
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
        let has_stacks = progress.last_success.lock().is_some_and(|time| began - time < STACKS_LAST.min(idle_interval));
        let is_whole = progress.is_wanted.swap(false, Ordering::Relaxed)
            || !has_stacks
            || inventory.awaited() == Some(Awaited::Stacks)
            || inventory.has_first_answers();
        let outcome = if is_whole {
            resync(&account, &inventory, began).await.inspect(|_| *progress.last_success.lock() = Some(began))
        } else {
            account.describe_scaling_groups(None).await.map(|listed| inventory.absorb_scaling_groups(listed, began))
        };
        let awaited = if outcome.is_err() { Some(Awaited::Stacks) } else { inventory.awaited() };
        match outcome {
            Ok(changed) => {
                (failing_since, *progress.lasting_failure.lock()) = (None, None);
                changed.iter().for_each(&wake);
            }
            Err(error) => {
                tracing::warn!(%error, "cannot list the stacks and their groups");
                if error.kind != ErrorKind::Throttled && failing_since.get_or_insert(began).elapsed() >= settings.grace
                {
                    *progress.lasting_failure.lock() = Some(error.clone());
                    // Nothing else would tell these that their wait is over.
                    inventory.invalidate_awaited().iter().for_each(&wake);
                }
                *progress.last_failure.lock() = Some((began, error));
            }
        }
        progress.resync_ended.notify_waiters();
        // Resting as long as it took leaves most of the rate limit to the reconcilers. Time that it spent waiting
        // behind them does not count.
        let own_time = REST_FOR_A_PAGE.saturating_mul(account.stack_pages().try_into().unwrap_or(u32::MAX));
        sleep(began.elapsed().min(own_time)).await;
        let pause = match awaited {
            Some(Awaited::Stacks | Awaited::Instances) => pace.next_wait(busy_interval),
            Some(Awaited::Nodes) => CALM_INTERVAL.min(idle_interval),
            None => idle_interval,
        };
        if timeout(pause, progress.hurry.notified()).await.is_ok() {
            pace.reset();
            pace.wait(busy_interval).await;
        }
    }
}

/// Each cluster needs a resync that began after it was connected. Those that connect together can share the first.
async fn gather(progress: &Progress) {
    progress.hurry.notified().await;
    while timeout(GATHERING, progress.hurry.notified()).await.is_ok() {}
}

/// Returns the groups that have changed.
async fn resync(account: &Account, inventory: &Inventory, began: Instant) -> Result<Vec<GroupId>> {
    let stacks = account.list_stacks(|stack| stack.owner().is_some()).await?;
    let has_nodes = stacks.iter().any(|stack| matches!(stack.owner(), Some((_, Kind::Revision))));
    let scaling_groups = if has_nodes { account.describe_scaling_groups(None).await? } else { Vec::new() };
    let mut changed = inventory.absorb(stacks, scaling_groups, began);
    for HealthCheck { id, name, last } in inventory.take_health_checks(began) {
        // An error too is for the group's own read to report.
        if !matches!(account.describe_managed_group(&id.cluster, &name).await, Ok(Some((now, _))) if now == last) {
            inventory.invalidate(&id);
            changed.push(id);
        }
    }
    Ok(changed)
}
