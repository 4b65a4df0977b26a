//! AWS counts in signed integers, and has a type of its own for times.

use aws_smithy_types::DateTime;
use jiff::Timestamp;

pub fn count(value: Option<i32>) -> u32 {
    value.and_then(|value| value.try_into().ok()).unwrap_or(0)
}

pub fn signed(count: u32) -> i32 {
    count.try_into().unwrap_or(i32::MAX)
}

pub fn timestamp(time: DateTime) -> Option<Timestamp> {
    Timestamp::from_nanosecond(time.as_nanos()).ok()
}
