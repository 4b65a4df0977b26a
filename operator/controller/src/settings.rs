use std::time::Duration;

use crate::clock::Clock;

#[derive(Clone, Debug)]
pub struct Settings {
    /// This replica's name in the leader's Lease.
    pub identity: String,
    pub lease_namespace: String,
    pub lease_duration: Duration,
    /// How often AWS is listed while nothing is awaited.
    pub resync_interval: Duration,
    pub first_retry: Duration,
    /// How long a request to AWS may take to land.
    pub settle_time: Duration,
    /// How old AWS's answers are taken to be at most, but for a single one.
    pub read_lag: Duration,
    /// How long a failure may go unreported, or a cluster without another attempt.
    pub grace: Duration,
    /// How long a change to an access entry takes to reach the authenticator.
    pub entry_delay: Duration,
    pub clock: Clock,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            identity: "drover".into(),
            lease_namespace: "default".into(),
            lease_duration: Duration::from_secs(15),
            resync_interval: Duration::from_mins(4),
            first_retry: Duration::from_secs(30),
            settle_time: Duration::from_secs(30),
            read_lag: Duration::from_secs(5),
            grace: Duration::from_secs(30),
            entry_delay: Duration::from_secs(10),
            clock: Clock::System,
        }
    }
}
