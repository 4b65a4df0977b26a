//! Why nodes are missing.
//!
//! [`Evidence`] is asked for only while they are. Each check judges one cause from it, and the checklist is kept in
//! status, so that it outlives the instances of a stack that fails.

mod bootstrap;
mod case;
pub(super) mod checklist;
mod control_plane;
mod launch;
mod missing;
mod nodes;
mod role;
mod routes;

use jiff::{SignedDuration, Timestamp};

pub(super) use self::case::Case;
pub(super) use self::launch::refusal_in;
pub use self::missing::Missing;
pub(super) use self::nodes::unhealthy;
pub use self::routes::lacking_endpoints;
use super::Facts;
pub use super::evidence::redaction::holds_secret;
pub use super::evidence::{
    Console, Endpoint, Evidence, Launch, LaunchState, Machine, Peer, Permit, Read, Route, SecurityGroup, Subnet, Unread,
};
pub use crate::iam::role::Policies;
use crate::saturating::later;

/// How long nodes may be missing before anyone asks why. Most have joined by then.
pub(super) fn grace(facts: &Facts) -> SignedDuration {
    facts.first_retry.saturating_mul(2)
}

impl Evidence {
    /// The longer nodes have been missing, the less often it is read. What was read before they went missing has
    /// expired by the first look.
    pub fn expires_at(&self, facts: &Facts) -> Timestamp {
        let since = facts.group.status.as_ref().and_then(|status| status.short_since.as_ref());
        let short_for = since.map_or(SignedDuration::ZERO, |since| self.read_at.duration_since(since.0));
        later(self.read_at, (short_for / 4).min(longest_life(facts)).max(grace(facts)))
    }
}

/// No evidence is of use for longer.
pub fn longest_life(facts: &Facts) -> SignedDuration {
    grace(facts).saturating_mul(5)
}
