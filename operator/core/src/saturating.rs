//! Counts and times that stop at their limit instead of overflowing.

use jiff::{SignedDuration, Timestamp};

pub fn count<T>(items: impl IntoIterator<Item = T>) -> u32 {
    items.into_iter().count().try_into().unwrap_or(u32::MAX)
}

pub fn later(time: Timestamp, wait: SignedDuration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}
