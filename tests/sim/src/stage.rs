//! The world, the record and the faults, as the history and every replica share them.

use drover_controller::Clock;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::faults::Faults;
use crate::promises::{Judge, Record};
use crate::world::World;

#[derive(Clone)]
pub struct State {
    pub world: World,
    pub record: Record,
    pub faults: Faults,
}

pub struct Stage {
    state: Mutex<State>,
    pub clock: Clock,
    /// For the history's player: its wait may be over, or an event may be due sooner.
    pub attention: Notify,
    /// For the watches.
    pub changed: Notify,
}

impl State {
    pub fn judge(&mut self) -> Judge<'_> {
        Judge { world: &self.world, record: &mut self.record }
    }

    /// Judges what has happened, and lets the world react to it.
    pub fn settle(&mut self) {
        self.review();
        self.world.react();
        self.review();
        if std::mem::take(&mut self.world.is_cloud_changed) {
            self.faults.remember(&self.world.cloud, self.world.now);
        }
    }

    fn review(&mut self) {
        for (effect, grounds) in std::mem::take(&mut self.world.effects) {
            self.judge().review(effect, grounds);
        }
    }

    fn watched_changes(&self) -> [usize; 3] {
        [&self.world.management, &self.world.rival, &self.world.workload].map(|server| server.changes.len())
    }
}

impl Stage {
    pub fn new(state: State) -> Self {
        let clock = Clock::Since(state.world.now, Instant::now());
        Self { state: Mutex::new(state), clock, attention: Notify::new(), changed: Notify::new() }
    }

    /// Brings the world up to now, and lets `visit` read or change it.
    pub fn with<T>(&self, visit: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let outline = |state: &State| {
            (state.world.next_event(), state.faults.awaited.is_some(), state.record.violation.is_some())
        };
        let (changes, before) = (state.watched_changes(), outline(&state));
        state.world.now = self.clock.now();
        while state.world.take_due_event() {
            state.settle();
        }
        let outcome = visit(&mut state);
        if state.watched_changes() != changes {
            self.changed.notify_waiters();
        }
        if outline(&state) != before {
            self.attention.notify_one();
        }
        outcome
    }
}
