//! Telling an answer of EKS that is older than Drover's own writes.

use jiff::Timestamp;

use super::{AccessEntry, EntrySpec, EntryWrite};

/// What a look should show after one principal's writes. While reads may lag, no other answer is believed.
#[derive(Clone, Debug)]
pub struct Expectation {
    before: Option<AccessEntry>,
    effect: Effect,
}

#[derive(Clone, Debug)]
enum Effect {
    Leaves(Option<EntrySpec>),
    /// Any of the writes may have landed.
    Unknown,
}

impl Expectation {
    pub fn of_success(before: Option<AccessEntry>, writes: &[EntryWrite]) -> Self {
        let after = writes.iter().fold(before.clone(), |entry, write| write.applied_to(entry, Timestamp::UNIX_EPOCH));
        Self { before, effect: Effect::Leaves(after.map(|entry| entry.spec)) }
    }

    pub fn of_failure(before: Option<AccessEntry>) -> Self {
        Self { before, effect: Effect::Unknown }
    }

    pub fn is_met_by(&self, entry: Option<&AccessEntry>) -> bool {
        // An entry that is made again has the terms of the old one.
        entry != self.before.as_ref()
            && match &self.effect {
                Effect::Leaves(spec) => entry.map(|entry| &entry.spec) == spec.as_ref(),
                Effect::Unknown => true,
            }
    }
}
