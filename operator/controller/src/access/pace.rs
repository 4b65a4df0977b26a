//! Gathering a stream of new or deleted mappings into few writes. Each write of aws-auth is a chance to collide with
//! another writer, and makes every authenticator read it all again.

use std::time::Duration;

use tokio::time::Instant;

/// So many writes in quick succession go at once.
const UNPACED: u32 = 10;
const SHORTEST_GAP: Duration = Duration::from_millis(250);
const LONGEST_GAP: Duration = Duration::from_secs(2);
/// A stream that pauses for this long has ended.
const PAUSE: Duration = Duration::from_secs(4);

#[derive(Default)]
pub struct Pace(Option<Stream>);

struct Stream {
    began: Instant,
    writes: u32,
    not_before: Instant,
}

impl Pace {
    /// How long the next pass should wait, unless it is for a repair.
    pub fn wait(&self, now: Instant) -> Duration {
        self.0.as_ref().map_or(Duration::ZERO, |stream| stream.not_before.saturating_duration_since(now))
    }

    /// A pass has added or removed this many people. The gap grows with the stream, so it adds an eighth at most.
    pub fn note(&mut self, changes: usize, now: Instant) {
        if changes == 0 {
            return;
        }
        // Whoever waits for each mapping before making the next gains nothing from a gap.
        self.0.take_if(|stream| now > stream.not_before + PAUSE || (stream.writes >= UNPACED && changes == 1));
        let stream = self.0.get_or_insert(Stream { began: now, writes: 0, not_before: now });
        stream.writes += 1;
        let gap = (now.duration_since(stream.began) / 8).clamp(SHORTEST_GAP, LONGEST_GAP);
        stream.not_before = if stream.writes < UNPACED { now } else { now + gap };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PASS: Duration = Duration::from_millis(10);

    #[test]
    fn a_thousand_mappings_take_few_writes_at_any_usual_rate() {
        for interval in [1, 5, 20, 50, 100].map(Duration::from_millis) {
            let (began, mut pace) = (Instant::now(), Pace::default());
            let (mut now, mut granted, mut writes) = (began, 0, 0);
            while granted < 1000 {
                now += pace.wait(now) + PASS;
                let made = usize::try_from((now - began).as_millis() / interval.as_millis()).unwrap().min(1000);
                pace.note(made - granted, now);
                writes += usize::from(made > granted);
                granted = made;
            }
            assert!(writes <= 100, "{writes} writes at {interval:?}");
            assert!(now - began <= interval * 1000 * 9 / 8 + SHORTEST_GAP + PASS, "{interval:?}");
        }
    }

    #[test]
    fn one_mapping_after_another_is_hardly_held_up() {
        let (mut now, mut pace, mut waited) = (Instant::now(), Pace::default(), Duration::ZERO);
        for _ in 0..100 {
            waited += pace.wait(now);
            now += pace.wait(now) + PASS;
            pace.note(1, now);
        }
        assert_eq!(waited, SHORTEST_GAP * 9);
    }
}
