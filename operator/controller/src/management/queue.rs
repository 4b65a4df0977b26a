//! Which objects are to be reconciled, and when. Equals are served in the order in which they came, so that a
//! simulation replays.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

/// A namespace, which is empty for a WorkloadCluster, and a name.
pub type ObjectKey = (String, String);

/// When an object is due, and its place among those that are due together.
type Turn = (Instant, u64);

/// An object is in it once, for the earliest time that was asked, and is never handed out while it is being reconciled.
#[derive(Default)]
pub struct WorkQueue {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    turns: BTreeMap<ObjectKey, Turn>,
    /// Those with a turn that are not being reconciled.
    waiting: BTreeMap<Turn, ObjectKey>,
    running: BTreeSet<ObjectKey>,
    added: u64,
}

impl WorkQueue {
    pub fn add(&self, key: ObjectKey, due: Instant) {
        let mut state = self.state.lock();
        if state.turns.get(&key).is_some_and(|(earlier, _)| *earlier <= due) {
            return;
        }
        state.added += 1;
        let turn = (due, state.added);
        if let Some(later) = state.turns.insert(key.clone(), turn) {
            state.waiting.remove(&later);
        }
        if !state.running.contains(&key) {
            state.waiting.insert(turn, key);
            self.changed.notify_one();
        }
    }

    /// Waits for an object to be due. It is not handed out again before [`Self::finish`].
    pub async fn next(&self) -> ObjectKey {
        loop {
            match self.take_due() {
                Ok(key) => return key,
                Err(Some(due)) => _ = timeout_at(due, self.changed.notified()).await,
                Err(None) => self.changed.notified().await,
            }
        }
    }

    pub fn finish(&self, key: ObjectKey) {
        let mut state = self.state.lock();
        state.running.remove(&key);
        if let Some(&turn) = state.turns.get(&key) {
            state.waiting.insert(turn, key);
            self.changed.notify_one();
        }
    }

    /// The first object, or when that is due.
    fn take_due(&self) -> Result<ObjectKey, Option<Instant>> {
        let mut state = self.state.lock();
        let first = state.waiting.first_entry().ok_or(None)?;
        let (due, _) = *first.key();
        if due > Instant::now() {
            return Err(Some(due));
        }
        let key = first.remove();
        state.turns.remove(&key);
        state.running.insert(key.clone());
        Ok(key)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use futures::FutureExt;

    use super::*;

    fn key(name: &str) -> ObjectKey {
        (String::new(), name.into())
    }

    #[tokio::test(start_paused = true)]
    async fn an_object_comes_once_at_the_earliest_time_and_equals_keep_their_order() {
        let (queue, start) = (WorkQueue::default(), Instant::now());
        for (name, seconds) in [("late", 9), ("b", 5), ("b", 1), ("a", 1), ("b", 3)] {
            queue.add(key(name), start + Duration::from_secs(seconds));
        }
        for (name, seconds) in [("b", 1), ("a", 1), ("late", 9)] {
            assert_eq!((queue.next().await, start.elapsed().as_secs()), (key(name), seconds));
            queue.finish(key(name));
        }
        assert_eq!(queue.next().now_or_never(), None);
    }

    #[tokio::test(start_paused = true)]
    async fn an_object_that_is_woken_during_its_reconcile_comes_again_afterwards() {
        let queue = WorkQueue::default();
        queue.add(key("a"), Instant::now());
        queue.next().await;
        queue.add(key("a"), Instant::now());
        assert_eq!(queue.next().now_or_never(), None);
        queue.finish(key("a"));
        assert_eq!(queue.next().now_or_never(), Some(key("a")));
    }
}
