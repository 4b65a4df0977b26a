use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

/// Says whether a lease is certainly still held. It is checked before every write, so a process that was frozen, or
/// that cannot renew, stops writing before anyone else can take over.
#[derive(Clone, Debug, Default)]
pub struct Fence(Arc<Mutex<Option<Instant>>>);

#[derive(Debug, thiserror::Error)]
#[error("the write was not sent, because Drover's lease is in doubt")]
pub struct LeaseInDoubt;

impl Fence {
    pub fn open_until(&self, deadline: Instant) {
        *self.0.lock() = Some(deadline);
    }

    pub fn close(&self) {
        *self.0.lock() = None;
    }

    pub fn check(&self) -> Result<(), LeaseInDoubt> {
        self.0.lock().is_some_and(|deadline| Instant::now() < deadline).then_some(()).ok_or(LeaseInDoubt)
    }
}
