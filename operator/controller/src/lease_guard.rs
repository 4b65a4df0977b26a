use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Says whether a lease is certainly still held. It is checked before every write, so a process that was frozen, or
/// that cannot renew, stops writing before anyone else can take over. A new one is closed.
#[derive(Clone, Debug, Default)]
pub struct LeaseGuard(Arc<Mutex<Option<Instant>>>);

#[derive(Debug, thiserror::Error)]
#[error("the write was not sent, because Drover's lease is in doubt")]
pub struct LeaseInDoubt;

impl LeaseGuard {
    /// For a command, which holds no lease.
    pub fn open_for(time: Duration) -> Self {
        Self(Arc::new(Mutex::new(Some(Instant::now() + time))))
    }

    pub fn open_until(&self, deadline: Instant) {
        *self.0.lock() = Some(deadline);
    }

    pub fn close(&self) {
        *self.0.lock() = None;
    }

    pub fn check(&self) -> Result<(), LeaseInDoubt> {
        match *self.0.lock() {
            Some(deadline) if Instant::now() < deadline => Ok(()),
            _ => Err(LeaseInDoubt),
        }
    }
}
