//! Telling a fight over aws-auth from the odd collision.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::time::Instant;

/// For how long every edit may conflict before the cluster says so.
const PATIENCE: Duration = Duration::from_secs(2);
/// This many repairs within the window mean another writer.
const MANY_REPAIRS: usize = 5;
const WINDOW: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct Contention {
    conflicting_since: Option<Instant>,
    last_repairs: VecDeque<Instant>,
}

impl Contention {
    pub fn note_conflict(&mut self, now: Instant) {
        self.conflicting_since.get_or_insert(now);
    }

    /// A plan has been written.
    pub fn note_success(&mut self, was_repair: bool, now: Instant) {
        self.conflicting_since = None;
        if was_repair {
            self.last_repairs.push_front(now);
            self.last_repairs.truncate(MANY_REPAIRS);
        }
    }

    pub fn is_blocked(&self, now: Instant) -> bool {
        self.conflicting_since.is_some_and(|since| now.duration_since(since) >= PATIENCE)
    }

    pub fn keeps_repairing(&self, now: Instant) -> bool {
        self.last_repairs.get(MANY_REPAIRS - 1).is_some_and(|oldest| now.duration_since(*oldest) < WINDOW)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conflicts_count_only_while_no_write_lands() {
        let (now, mut contention) = (Instant::now(), Contention::default());
        contention.note_conflict(now);
        contention.note_conflict(now + PATIENCE / 2);
        assert!(!contention.is_blocked(now + PATIENCE / 2) && contention.is_blocked(now + PATIENCE));
        contention.note_success(false, now + PATIENCE);
        assert!(!contention.is_blocked(now + PATIENCE * 2));
    }

    #[test]
    fn repairs_are_a_fight_only_while_they_are_many() {
        let (now, mut contention) = (Instant::now(), Contention::default());
        for _ in 0..MANY_REPAIRS {
            assert!(!contention.keeps_repairing(now));
            contention.note_success(true, now);
        }
        assert!(contention.keeps_repairing(now) && !contention.keeps_repairing(now + WINDOW));
    }
}
