//! What EC2 knows of an instance's health: scheduled events and status checks.

use std::time::{Duration, Instant};

use jiff::Timestamp;

pub const EVENT_CODES: [&str; 5] =
    ["instance-reboot", "instance-retirement", "instance-stop", "system-maintenance", "system-reboot"];

/// One of EC2's status checks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StatusCheck {
    /// Of the host: `systemStatus`.
    System,
    /// Of the guest: `instanceStatus`.
    Instance,
}

pub struct ScheduledEvent {
    pub id: String,
    pub code: String,
    pub not_before: Timestamp,
    pub is_completed: bool,
}

pub struct Impairment {
    pub check: StatusCheck,
    /// As EC2 reports it, which a test may set in the past.
    pub since: Timestamp,
    pub noticed: Instant,
}

#[derive(Default)]
pub struct Health {
    pub events: Vec<ScheduledEvent>,
    pub impairments: Vec<Impairment>,
    /// As by `SetInstanceHealth`.
    pub is_marked_unhealthy: bool,
}

impl Health {
    /// Whether Auto Scaling, which bears an impairment for `patience`, would replace the instance now.
    pub fn calls_for_replacement(&self, patience: Duration) -> bool {
        self.is_marked_unhealthy
            || self.events.iter().any(|event| !event.is_completed && event.not_before <= Timestamp::now())
            || self.impairments.iter().any(|impairment| impairment.noticed.elapsed() >= patience)
    }
}
