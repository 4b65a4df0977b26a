//! What the watches and the node groups tell a cluster's access pass.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use drover_core::access::Key;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::absence::Absence;
use crate::clock::Clock;
use crate::management::Stores;
use crate::supervisor::Supervisor;

/// Asks for a pass. It outlives the connection that it came from.
#[derive(Clone)]
pub struct Waker {
    pub stores: Arc<Stores>,
    /// The WorkloadCluster's name.
    pub resource: String,
    /// For the tasks that are to call it.
    pub supervisor: Supervisor,
}

impl Waker {
    pub fn wake(&self) {
        self.stores.wake_cluster(&self.resource);
    }
}

pub struct Signals {
    pub absence: Absence,
    waker: Waker,
    disturbed: Notify,
    echoes: Mutex<Echoes>,
    doubts: Mutex<Doubts>,
}

/// The watches show Drover's own writes too, at times before the API server has answered them.
#[derive(Default)]
struct Echoes {
    /// The resource versions of the last writes.
    own: Vec<String>,
    /// While a pass is writing: those seen meanwhile.
    held: Option<Vec<String>>,
}

/// Signs that access entries are not as the pass remembers them.
#[derive(Default)]
pub struct Doubts {
    pub roles: BTreeSet<Key>,
    pub has_lost_nodes: bool,
}

impl Signals {
    pub(super) fn new(waker: Waker, clock: Clock) -> Self {
        Self {
            absence: Absence::new(clock),
            waker,
            disturbed: Notify::new(),
            echoes: Mutex::default(),
            doubts: Mutex::default(),
        }
    }

    /// One of the ConfigMaps may have been changed by someone else.
    pub(super) fn disturb(&self) {
        self.disturbed.notify_one();
        self.waker.wake();
    }

    pub(super) fn saw_version(&self, version: String) {
        let mut echoes = self.echoes.lock();
        if echoes.own.contains(&version) {
            return;
        }
        match &mut echoes.held {
            Some(held) => held.push(version),
            None => self.disturb(),
        }
    }

    pub fn begin_writing(&self) {
        self.echoes.lock().held.get_or_insert_default();
    }

    pub fn end_writing(&self, written: Vec<String>) {
        let mut echoes = self.echoes.lock();
        if echoes.held.take().is_some_and(|held| held.iter().any(|version| !written.contains(version))) {
            self.disturb();
        }
        if !written.is_empty() {
            echoes.own = written;
        }
    }

    /// Waits this long, unless there may be something to repair.
    pub async fn rest(&self, wait: Duration) {
        if !wait.is_zero() {
            _ = tokio::time::timeout(wait, self.disturbed.notified()).await;
        }
    }

    pub fn doubt_entry(&self, role: Key) {
        self.doubts.lock().roles.insert(role);
        self.waker.wake();
    }

    pub(super) fn lose_node(&self) {
        self.doubts.lock().has_lost_nodes = true;
        self.waker.wake();
    }

    pub fn take_doubts(&self) -> Doubts {
        std::mem::take(&mut *self.doubts.lock())
    }
}
