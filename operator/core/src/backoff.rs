use std::time::Duration;

/// The wait after so many earlier ones, each of which was twice as long as the last.
pub fn doubled(first: Duration, earlier_waits: u32, longest: Duration) -> Duration {
    first.saturating_mul(2_u32.saturating_pow(earlier_waits)).min(longest)
}
