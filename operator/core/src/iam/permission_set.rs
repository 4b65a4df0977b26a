//! The roles that IAM Identity Center makes, one for each permission set that is assigned in an account.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::arn::Arn;
use crate::report::Report;
use crate::saturating::later;

/// A region may follow.
pub const PATH: &str = "/aws-reserved/sso.amazonaws.com/";

/// The permission set that a role is named for. The set's name may hold underscores, and the suffix has none.
pub fn named_by(role: &Arn) -> Option<&str> {
    let (name, suffix) = role.name().strip_prefix("AWSReservedSSO_")?.rsplit_once('_')?;
    (role.is_role() && !suffix.is_empty()).then_some(name)
}

/// What listings of an account have shown. One can lag, so a role is absent only when two lack it.
#[derive(Clone, Debug, Default)]
pub struct PermissionSets {
    roles: BTreeMap<String, Listed>,
    first_listed: Option<Timestamp>,
    knows_absences: bool,
    /// Why the last listing failed.
    pub failure: Option<Report>,
}

#[derive(Clone, Debug)]
struct Listed {
    role: Arn,
    created: Timestamp,
    missing_since: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lookup<'a> {
    Found(&'a Arn),
    Absent,
    /// The only listing so far lacks it.
    Unconfirmed,
    Unknown,
}

impl PermissionSets {
    /// Takes in a listing of roles, each with the time of its making. IAM's answers are at most `lag` old.
    pub fn absorb(&mut self, listing: &[(Arn, Timestamp)], now: Timestamp, lag: SignedDuration) {
        let mut listed = BTreeMap::<&str, Listed>::new();
        for (role, created) in listing.iter().filter(|(role, _)| is_identity_centers(role)) {
            let Some(name) = named_by(role) else { continue };
            // Of two at once, the incumbent stays.
            if listed.get(name).is_none_or(|other| *created < other.created) {
                listed.insert(name, Listed { role: role.clone(), created: *created, missing_since: None });
            }
        }
        self.roles.retain(|name, known| {
            let is_outdated = listed.get(name.as_str()).is_some_and(|new| new.created >= known.created);
            !is_outdated && now < later(*known.missing_since.get_or_insert(now), lag)
        });
        for (name, role) in listed {
            self.roles.entry(name.into()).or_insert(role);
        }
        self.knows_absences |= now >= later(*self.first_listed.get_or_insert(now), lag);
        self.failure = None;
    }

    pub fn role_of(&self, name: &str) -> Lookup<'_> {
        match self.roles.get(name) {
            Some(listed) => Lookup::Found(&listed.role),
            None if self.knows_absences => Lookup::Absent,
            None if self.first_listed.is_some() => Lookup::Unconfirmed,
            None => Lookup::Unknown,
        }
    }
}

/// Anyone who may make a role can give it such a name under another path.
fn is_identity_centers(role: &Arn) -> bool {
    role.path().strip_prefix(PATH).is_some_and(|region| region.matches('/').count() <= 1)
}
