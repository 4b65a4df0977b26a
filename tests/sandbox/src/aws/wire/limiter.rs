//! AWS's limits on the rate of calls: a token bucket for each account, region and service.

use std::collections::HashMap;
use std::time::Instant;

use crate::aws::Scope;

/// A bucket holds one second's calls, and starts full.
#[derive(Default)]
pub struct Limiter {
    calls_per_second: Option<u32>,
    /// The tokens that were left, and when.
    buckets: HashMap<(Scope, &'static str), (f64, Instant)>,
}

impl Limiter {
    pub fn new(calls_per_second: Option<u32>) -> Self {
        Self { calls_per_second, buckets: HashMap::new() }
    }

    pub fn admits(&mut self, scope: &Scope, service: &'static str, now: Instant) -> bool {
        let Some(rate) = self.calls_per_second.map(f64::from) else { return true };
        let (tokens, since) = self.buckets.entry((scope.clone(), service)).or_insert((rate, now));
        let refilled = rate.min(*tokens + rate * now.duration_since(*since).as_secs_f64());
        let is_admitted = refilled >= 1.0;
        (*tokens, *since) = (refilled - f64::from(u8::from(is_admitted)), now);
        is_admitted
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn each_service_takes_a_burst_and_then_its_rate() {
        let (mut limiter, scope, start) = (Limiter::new(Some(4)), Scope::new("1", "eu-west-1"), Instant::now());
        let mut admitted = |service, millis| {
            (0..10).filter(|_| limiter.admits(&scope, service, start + Duration::from_millis(millis))).count()
        };
        assert_eq!([admitted("ec2", 0), admitted("eks", 0), admitted("ec2", 500), admitted("ec2", 9000)], [4, 4, 2, 4]);
    }
}
