use std::fmt::Debug;
use std::time::{Duration, Instant};

/// Only a failing test waits this long. A kill in the middle of an eviction can make Kubernetes hold a
/// PodDisruptionBudget for two minutes.
pub(crate) const PATIENCE: Duration = Duration::from_mins(5);

/// Waits for `Ok`. The last `Err` goes into the failure's message.
pub async fn eventually<T, E: Debug>(what: &str, mut probe: impl AsyncFnMut() -> Result<T, E>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match probe().await {
            Ok(value) => return value,
            Err(last) => assert!(Instant::now() < deadline, "gave up waiting until {what}; last saw {last:#?}"),
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    eventually(what, async || if holds().await { Ok(()) } else { Err("that it was not so") }).await;
}
