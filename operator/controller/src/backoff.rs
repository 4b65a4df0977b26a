use std::time::Duration;

use drover_core::backoff::doubled;

const FIRST_WAIT: Duration = Duration::from_millis(200);

/// Waits that double, with jitter so that callers who failed together do not retry together.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backoff {
    attempts: u32,
    /// How many come before the first wait.
    free_attempts: u32,
}

impl Backoff {
    pub const fn after(free_attempts: u32) -> Self {
        Self { attempts: 0, free_attempts }
    }

    pub fn next_wait(&mut self, longest: Duration) -> Duration {
        let earlier_waits = self.attempts.checked_sub(self.free_attempts);
        self.attempts = self.attempts.saturating_add(1);
        let Some(earlier_waits) = earlier_waits else { return Duration::ZERO };
        doubled(FIRST_WAIT, earlier_waits, longest).mul_f64(0.5 + fastrand::f64() / 2.0)
    }

    pub async fn wait(&mut self, longest: Duration) {
        tokio::time::sleep(self.next_wait(longest)).await;
    }

    pub fn reset(&mut self) {
        self.attempts = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_begin_after_the_free_attempts_and_double_up_to_the_limit() {
        let mut backoff = Backoff::after(2);
        for most in [0, 0, 200, 400, 800, 1000, 1000].map(Duration::from_millis) {
            let wait = backoff.next_wait(Duration::from_secs(1));
            assert!((most / 2..=most).contains(&wait), "{wait:?} for {most:?}");
        }
        backoff.reset();
        assert_eq!(backoff.next_wait(Duration::MAX), Duration::ZERO);
    }
}
