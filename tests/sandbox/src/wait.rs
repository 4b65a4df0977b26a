//! Waiting for what must happen.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

/// How long to wait for something that must happen, even on a loaded machine.
pub const PATIENCE: Duration = Duration::from_mins(2);
const TICK: Duration = Duration::from_millis(25);

pub async fn wait_until<Check>(what: &str, mut check: impl FnMut() -> Check) -> Result<()>
where
    Check: Future<Output = Result<bool>>,
{
    let deadline = Instant::now() + PATIENCE;
    while !check().await? {
        ensure!(Instant::now() < deadline, "timed out waiting for {what}");
        tokio::time::sleep(TICK).await;
    }
    Ok(())
}
