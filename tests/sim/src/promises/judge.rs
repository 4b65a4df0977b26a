use std::fmt;
use std::ops::Deref;

use drover_core::access::Key;

use super::check::{Check, Violation};
use super::record::{Principal, Record};
use crate::world::World;

/// Looks at the world, and keeps the record.
pub struct Judge<'a> {
    pub world: &'a World,
    pub record: &'a mut Record,
}

impl Deref for Judge<'_> {
    type Target = World;

    fn deref(&self) -> &World {
        self.world
    }
}

impl Judge<'_> {
    /// Only the first counts.
    pub fn fail(&mut self, check: Check, detail: impl fmt::Display) {
        self.record.violation.get_or_insert(Violation { check, detail: detail.to_string() });
    }

    pub(super) fn principal(&mut self, key: &Key) -> &mut Principal {
        self.record.principals.entry(key.clone()).or_default()
    }
}
