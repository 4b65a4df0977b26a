//! The world, the record and the faults, as the history and every replica share them.

use std::collections::BTreeMap;

use drover_controller::Clock;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::faults::Faults;
use crate::meter::Meter;
use crate::promises::{Judge, Record};
use crate::world::{Server, World};

#[derive(Clone)]
pub struct State {
    pub world: World,
    pub record: Record,
    pub faults: Faults,
    pub pace: Pace,
}

/// How the world reacts to what happens in it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pace {
    AtOnce,
    /// With each [`State::beat`], and unjudged. That is what a large world can afford.
    InBeats {
        is_stirred: bool,
    },
}

pub struct Stage {
    state: Mutex<State>,
    pub clock: Clock,
    /// For the history's player: its wait may be over, or an event may be due sooner.
    pub attention: Notify,
    /// For each server's watches.
    pub changed: BTreeMap<Server, Notify>,
    pub meter: Meter,
}

impl State {
    pub fn new(world: World, pace: Pace) -> Self {
        Self { world, record: Record::default(), faults: Faults::default(), pace }
    }

    pub fn judge(&mut self) -> Judge<'_> {
        Judge { world: &self.world, record: &mut self.record }
    }

    /// Judges what has happened, and lets the world react to it.
    pub fn settle(&mut self) {
        if let Pace::InBeats { is_stirred } = &mut self.pace {
            *is_stirred = true;
            return;
        }
        self.review();
        self.world.react();
        self.review();
        if std::mem::take(&mut self.world.is_cloud_changed) {
            self.faults.remember(&self.world.cloud, self.world.now);
        }
    }

    /// Reads of AWS show it as it was at the last beat.
    pub fn beat(&mut self) {
        let Self { world, faults, pace, .. } = self;
        if std::mem::replace(pace, Pace::InBeats { is_stirred: false }) == (Pace::InBeats { is_stirred: false }) {
            return;
        }
        world.react();
        world.effects.clear();
        if std::mem::take(&mut world.is_cloud_changed) {
            faults.forget();
            faults.remember(&world.cloud, world.now);
        }
        let seen_by_all = world.after(-5);
        for server in world.servers() {
            world.server_mut(server).changes.retain(|change| change.time > seen_by_all);
        }
    }

    fn review(&mut self) {
        for (effect, grounds) in std::mem::take(&mut self.world.effects) {
            self.judge().review(effect, grounds);
        }
    }

    fn watched_versions(&self) -> impl Iterator<Item = Option<u64>> {
        self.world.servers().map(|server| self.world.server(server).changes.last().map(|change| change.version))
    }
}

impl Stage {
    pub fn new(state: State) -> Self {
        let clock = Clock::Since(state.world.now, Instant::now());
        let changed = state.world.servers().map(|server| (server, Notify::new())).collect();
        Self { state: Mutex::new(state), clock, attention: Notify::new(), changed, meter: Meter::default() }
    }

    /// Brings the world up to now, and lets `visit` read or change it.
    pub fn with<T>(&self, visit: impl FnOnce(&mut State) -> T) -> T {
        let (mut state, _stopwatch) = (self.state.lock(), self.meter.time_the_world());
        let outline = |state: &State| {
            (state.world.next_event(), state.faults.awaited.is_some(), state.record.violation.is_some())
        };
        let (versions, before) = (state.watched_versions().collect::<Vec<_>>(), outline(&state));
        state.world.now = self.clock.now();
        while state.world.take_due_event() {
            state.settle();
        }
        let outcome = visit(&mut state);
        for ((old, new), watches) in versions.into_iter().zip(state.watched_versions()).zip(self.changed.values()) {
            if old != new {
                watches.notify_waiters();
            }
        }
        if outline(&state) != before {
            self.attention.notify_one();
        }
        outcome
    }
}
