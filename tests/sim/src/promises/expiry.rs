//! What must hold of a mapping that expires, and of the standing one under it.

use drover_core::access::Key;
use jiff::{SignedDuration, Timestamp};

use super::access::fulfils;
use super::check::Check;
use super::judge::Judge;
use super::record::Intent;
use crate::history::MappingSpec;
use crate::world::{Access, Grounds, View};

/// From the time, or from when a process takes charge after that, to the revoking write.
const DEADLINE: SignedDuration = SignedDuration::from_secs(5);

impl Judge<'_> {
    pub(super) fn judge_expiries(&mut self, before: &Access, grounds: &Grounds) {
        for (spec, end) in self.expiring() {
            let (key, rights) = (spec.who.key(), spec.rights.identity());
            let [had, has] = [before, &self.access].map(|access| fulfils(access.identity(&key, View::Stored), &rights));
            if has && !had && (end <= grounds.began || spec.lasts <= Some(0)) {
                self.fail(Check::OutlivesItsTime, format!("{key} is granted after {end}"));
            }
            if had && !has && end <= self.now {
                let delay = self.now.duration_since(end.max(grounds.in_charge_since.unwrap_or(end)));
                self.record.revoked_after = Some(delay);
                if delay > DEADLINE {
                    self.fail(Check::OutlivesItsTime, format!("{key} is revoked {delay:#} late"));
                }
            }
            let mut wanted = self.record.intents.values().filter(|it| it.is_in_git).filter_map(Intent::mapping);
            let is_standing = wanted.any(|other| other.who == spec.who && other.lasts.is_none());
            if is_standing
                && before.identity(&key, View::Stored).is_some()
                && self.access.identity(&key, View::Stored).is_none()
            {
                self.fail(Check::RevokesUnasked, format!("{key} has a gap in its access"));
            }
        }
    }

    pub(super) fn judge_expiries_at_rest(&mut self) {
        for (spec, end) in self.expiring() {
            let has = self.access.identity(&spec.who.key(), View::InEffect);
            if fulfils(has, &spec.rights.identity()) || self.access.read_ledger().next_expiry().is_some() {
                self.fail(Check::OutlivesItsTime, format!("{:?} is {has:?} after {end}; {}", spec.who, self.summary()));
            }
        }
    }

    /// The `expiresAt` of the principal's mapping that has one.
    pub(super) fn expiry_of(&self, key: &Key) -> Option<Timestamp> {
        self.expiring().into_iter().find(|(spec, _)| spec.who.key() == *key).map(|(_, end)| end)
    }

    fn expiring(&self) -> Vec<(MappingSpec, Timestamp)> {
        self.expiries.iter().filter_map(|(name, end)| Some((self.record.intents.get(name)?.mapping()?, *end))).collect()
    }
}
