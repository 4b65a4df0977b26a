//! An outcome, and the kstatus conditions that say it.

use drover_crds::condition::{AVAILABLE, READY, RECONCILING, STALLED};
use drover_crds::{Progress, Reason};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

/// An event's note may be no longer, and a condition's message becomes one.
const MAX_MESSAGE_BYTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Ready,
    /// Will get there by itself.
    Reconciling,
    /// Needs a person, though Drover keeps looking.
    Stalled,
    Suspended,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub state: State,
    pub reason: Reason,
    pub message: String,
}

impl Report {
    pub fn ready(reason: Reason, message: impl Into<String>) -> Self {
        Self { state: State::Ready, reason, message: message.into() }
    }

    /// The message says what is waited for.
    pub fn waiting(reason: Reason, message: impl Into<String>) -> Self {
        Self { state: State::Reconciling, reason, message: message.into() }
    }

    /// The message gives the cause and the remedy.
    pub fn stalled(reason: Reason, message: impl Into<String>) -> Self {
        Self { state: State::Stalled, reason, message: message.into() }
    }

    pub fn suspended(message: impl Into<String>) -> Self {
        Self { state: State::Suspended, reason: Reason::Suspended, message: message.into() }
    }

    /// The stall that the conditions have for this generation.
    pub fn standing_stall(progress: &Progress, generation: i64) -> Option<Self> {
        let stalled = progress.condition(STALLED).filter(|_| progress.observed_generation == generation)?;
        Some(Self::stalled(Reason::named(&stalled.reason)?, &stalled.message))
    }

    pub fn is_ready(&self) -> bool {
        self.state == State::Ready
    }

    /// Rewrites the kstatus conditions. The same report twice changes nothing.
    pub fn write_to(&self, progress: &mut Progress, generation: i64, now: Timestamp) {
        progress.observed_generation = generation;
        self.write_condition(READY, self.is_ready(), progress, generation, now);
        for (type_, state) in [(RECONCILING, State::Reconciling), (STALLED, State::Stalled)] {
            if self.state == state {
                self.write_condition(type_, true, progress, generation, now);
            } else {
                progress.conditions.retain(|condition| condition.type_ != type_);
            }
        }
    }

    pub fn write_condition(&self, type_: &str, holds: bool, progress: &mut Progress, generation: i64, now: Timestamp) {
        self.write_status(type_, if holds { "True" } else { "False" }, progress, generation, now);
    }

    /// For when Drover cannot look: what it last saw of the nodes must not pass for the present.
    pub fn cast_doubt_on_availability(&self, progress: &mut Progress, generation: i64, now: Timestamp) {
        if progress.condition(AVAILABLE).is_some() {
            self.write_status(AVAILABLE, "Unknown", progress, generation, now);
        }
    }

    fn write_status(&self, type_: &str, status: &str, progress: &mut Progress, generation: i64, now: Timestamp) {
        let unchanged = progress.condition(type_).filter(|previous| previous.status == status);
        let condition = Condition {
            type_: type_.into(),
            status: status.into(),
            reason: self.reason.to_string(),
            message: clip(&self.message),
            observed_generation: Some(generation),
            last_transition_time: unchanged
                .map_or_else(|| stored(now), |previous| previous.last_transition_time.clone()),
        };
        match progress.conditions.iter_mut().find(|previous| previous.type_ == type_) {
            Some(previous) => *previous = condition,
            None => progress.conditions.push(condition),
        }
    }
}

/// The time as the API server will hand it back, so that comparing statuses settles.
pub fn stored(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}

/// Shortens a long message in the middle: the cause is at its start and the remedy at its end.
pub fn clip(message: &str) -> String {
    const GAP: &str = " ... ";
    if message.len() <= MAX_MESSAGE_BYTES {
        return message.into();
    }
    let half = (MAX_MESSAGE_BYTES - GAP.len()) / 2;
    let (start, end) = (message.floor_char_boundary(half), message.ceil_char_boundary(message.len() - half));
    format!("{}{GAP}{}", &message[..start], &message[end..])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn summary(progress: &Progress) -> Vec<(&str, &str, i64)> {
        let conditions = progress.conditions.iter();
        conditions.map(|c| (c.type_.as_str(), c.status.as_str(), c.last_transition_time.0.as_second())).collect()
    }

    #[test]
    fn reconciling_and_stalled_never_coexist_and_times_move_only_on_a_flip() {
        let mut progress = Progress::default();
        Report::waiting(Reason::CreatingStack, "a").write_to(&mut progress, 1, at(1));
        assert_eq!(summary(&progress), [(READY, "False", 1), (RECONCILING, "True", 1)]);
        Report::stalled(Reason::CreateFailed, "b").write_to(&mut progress, 1, at(2));
        assert_eq!(summary(&progress), [(READY, "False", 1), (STALLED, "True", 2)]);
        Report::ready(Reason::NodesReady, "c").write_to(&mut progress, 2, at(3));
        assert_eq!(summary(&progress), [(READY, "True", 3)]);
        assert_eq!(progress.observed_generation, 2);
    }

    #[test]
    fn a_long_message_keeps_its_cause_and_its_remedy() {
        let clipped = clip(&format!("cause {} remedy", "é".repeat(2000)));
        assert!(clipped.len() <= MAX_MESSAGE_BYTES);
        assert!(clipped.starts_with("cause") && clipped.ends_with("remedy"));
    }
}
