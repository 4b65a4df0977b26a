//! The checks. They go by what the user asked for and what the world has. The operator's ledger, conditions and
//! [`Grounds`] say what it claims and what it could have known, and excuse some writes.

mod access;
mod nodes;
mod record;
mod rest;

use std::fmt;

use drover_core::group::Action;

pub use self::record::Record;
use crate::world::{Grounds, World, Write};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Check {
    LaunchesUnauthorised,
    UnmapsRoleInUse,
    DeletesRoleInUse,
    LeavesRoleUnrestored,
    RemovesOthersEntry,
    RevokesUnasked,
    LosesBrokenText,
    DisplacesIncumbent,
    ChangesGuardedPrincipal,
    ActsOnCaches,
    DropsRoleWithoutAnswer,
    EndsUndrainedNode,
    TakesTooManyNodes,
    SurgesTooFar,
    CreatesSecondStack,
    ReplacesGoodNodes,
    ResetsSize,
    LeaksStack,
    LeaksGrant,
    NeverSettles,
    WritesWhenSettled,
    StallsWithoutCause,
    ReadyButNotAsAsked,
    Panic,
    LocksOut,
    RestoresRevoked,
    KeepsWhatWasTakenAway,
    HidesAccess,
}

impl Check {
    fn promise(self) -> u8 {
        match self {
            Self::LaunchesUnauthorised
            | Self::UnmapsRoleInUse
            | Self::DeletesRoleInUse
            | Self::LeavesRoleUnrestored => 1,
            Self::RemovesOthersEntry | Self::RevokesUnasked | Self::LosesBrokenText => 2,
            Self::DisplacesIncumbent | Self::ChangesGuardedPrincipal => 3,
            Self::ActsOnCaches | Self::DropsRoleWithoutAnswer => 4,
            Self::EndsUndrainedNode | Self::TakesTooManyNodes | Self::SurgesTooFar => 5,
            Self::CreatesSecondStack
            | Self::ReplacesGoodNodes
            | Self::ResetsSize
            | Self::LeaksStack
            | Self::LeaksGrant => 6,
            Self::NeverSettles | Self::WritesWhenSettled => 7,
            Self::StallsWithoutCause | Self::ReadyButNotAsAsked | Self::Panic => 8,
            Self::LocksOut | Self::RestoresRevoked | Self::KeepsWhatWasTakenAway | Self::HidesAccess => 10,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub check: Check,
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "P{} {:?}: {}", self.check.promise(), self.check, self.detail)
    }
}

impl World {
    /// Only the first counts.
    pub fn fail(&mut self, check: Check, detail: impl fmt::Display) {
        let violation = Violation { check, detail: detail.to_string() };
        self.tell(|| violation.to_string());
        self.violation.get_or_insert(violation);
    }

    /// What can be said of a write whether or not it succeeds.
    pub fn judge_write(&mut self, write: &Write, grounds: &Grounds) {
        if self.record.is_settled {
            self.fail(Check::WritesWhenSettled, write);
        }
        let creates_or_removes = matches!(
            write,
            Write::Aws(
                Action::CreateStack { .. }
                    | Action::DeleteStack { .. }
                    | Action::Terminate { .. }
                    | Action::Resize { .. },
                _
            )
        );
        if creates_or_removes && !grounds.is_direct {
            self.fail(Check::ActsOnCaches, write);
        }
    }
}
