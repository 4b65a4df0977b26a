//! What the operator's calls to AWS cost, and how much of the real time is not the operator's.

use std::collections::BTreeMap;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

const SECOND: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Meter(Mutex<Readings>);

#[derive(Default)]
struct Readings {
    calls: BTreeMap<&'static str, usize>,
    calls_per_second: Option<u32>,
    /// By service: when the calls so far will have been paid for.
    paid_until: BTreeMap<&'static str, Instant>,
    world_time: Duration,
}

pub struct Stopwatch<'a>(&'a Meter, std::time::Instant);

impl Meter {
    /// As the operator's rate limiter does below the port: for each service, with a burst of one second.
    pub fn limit_to(&self, calls_per_second: u32) {
        self.0.lock().calls_per_second = Some(calls_per_second);
    }

    /// Counts the calls, and waits for their turn.
    pub async fn charge(&self, action: &'static str, calls: usize) {
        for _ in 0..calls {
            if let Some(turn) = self.book(action) {
                sleep_until(turn).await;
            }
        }
    }

    fn book(&self, action: &'static str) -> Option<Instant> {
        let mut readings = self.0.lock();
        *readings.calls.entry(action).or_default() += 1;
        let (price, now) = (SECOND / readings.calls_per_second?, Instant::now());
        let paid_until = readings.paid_until.entry(action.split_once(':')?.0).or_insert(now);
        *paid_until = now.max(*paid_until) + price;
        Some(*paid_until - SECOND)
    }

    pub fn time_the_world(&self) -> Stopwatch<'_> {
        #[expect(clippy::disallowed_methods, reason = "nothing is decided by it")]
        Stopwatch(self, std::time::Instant::now())
    }

    /// The calls by action, and the world's real time, since they were last taken.
    pub fn take(&self) -> (BTreeMap<&'static str, usize>, Duration) {
        let mut readings = self.0.lock();
        (std::mem::take(&mut readings.calls), std::mem::take(&mut readings.world_time))
    }
}

impl Drop for Stopwatch<'_> {
    fn drop(&mut self) {
        self.0.0.lock().world_time += self.1.elapsed();
    }
}
