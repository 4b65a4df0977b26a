use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

/// Tells the time of day. Waits and timeouts go by tokio's clock.
#[derive(Clone, Copy, Debug)]
pub enum Clock {
    System,
    /// It showed this time at that instant, and runs with tokio's clock, which a test can pause.
    Since(Timestamp, Instant),
}

impl Clock {
    #[expect(clippy::disallowed_methods, reason = "this is the one place that reads the system's clock")]
    pub fn now(self) -> Timestamp {
        match self {
            Self::System => Timestamp::now(),
            Self::Since(time, instant) => time + instant.elapsed(),
        }
    }

    pub fn after(self, wait: Duration) -> Timestamp {
        self.now().saturating_add(wait).unwrap_or(Timestamp::MAX)
    }

    /// Zero for a time that has passed.
    pub fn until(self, time: Timestamp) -> Duration {
        self.now().duration_until(time).try_into().unwrap_or_default()
    }
}
