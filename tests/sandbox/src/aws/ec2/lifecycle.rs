//! What holds an instance on its way out, and what hurries it.

use std::time::{Duration, Instant};

use jiff::Timestamp;

/// One termination hook's hold on one instance.
pub struct LifecycleAction {
    timeout: Duration,
    /// Whether its timeout also ends the other hooks' actions.
    pub(super) abandons: bool,
    /// Whether the operator made the hook.
    pub(super) is_operators: bool,
    began: Instant,
    heartbeat: Instant,
}

impl LifecycleAction {
    pub fn new(timeout: Duration, abandons: bool, is_operators: bool) -> Self {
        Self { timeout, abandons, is_operators, began: Instant::now(), heartbeat: Instant::now() }
    }

    pub fn record_heartbeat(&mut self) {
        self.heartbeat = Instant::now();
    }

    pub(super) fn has_timed_out(&self) -> bool {
        let longest = self.timeout.saturating_mul(100).min(Duration::from_hours(48));
        self.heartbeat.elapsed() >= self.timeout || self.began.elapsed() >= longest
    }
}

/// The part of a termination that one call brings about. A hook of the operator's splits it in two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TerminationStage {
    #[default]
    Whole,
    /// The group loses the instance, which runs on.
    Decision,
    /// Its pods lose it.
    Release,
}

/// EC2's notice that it takes a Spot instance back.
#[derive(Clone, Copy)]
pub struct SpotNotice {
    pub given: Timestamp,
    pub deadline: Timestamp,
}
