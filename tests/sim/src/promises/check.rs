use std::fmt;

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
    TerminatesUndrainedNode,
    TakesTooManyNodes,
    SurgesTooFar,
    DeletesPodEarly,
    IgnoresNotice,
    LeavesInHook,
    CreatesSecondStack,
    ReplacesGoodNodes,
    ResetsSize,
    LeaksStack,
    LeaksGrant,
    WritesWithoutLease,
    NeverSettles,
    WritesWhenSettled,
    WritesWhileHeld,
    StallsWithoutCause,
    ReadyButNotAsAsked,
    HidesOutage,
    Panic,
    LosesCapacity,
    StrandsPods,
    EndsNodesInStorm,
    OutrunsCanary,
    RetriesVerdict,
    DestroysUnasked,
    LocksOut,
    RestoresRevoked,
    KeepsWhatWasTakenAway,
    HidesAccess,
    OutlivesItsTime,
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
            Self::TerminatesUndrainedNode
            | Self::TakesTooManyNodes
            | Self::SurgesTooFar
            | Self::DeletesPodEarly
            | Self::IgnoresNotice
            | Self::LeavesInHook => 5,
            Self::CreatesSecondStack
            | Self::ReplacesGoodNodes
            | Self::ResetsSize
            | Self::LeaksStack
            | Self::LeaksGrant
            | Self::WritesWithoutLease => 6,
            Self::NeverSettles | Self::WritesWhenSettled | Self::WritesWhileHeld => 7,
            Self::StallsWithoutCause | Self::ReadyButNotAsAsked | Self::HidesOutage | Self::Panic => 8,
            Self::LosesCapacity
            | Self::StrandsPods
            | Self::EndsNodesInStorm
            | Self::OutrunsCanary
            | Self::RetriesVerdict => 9,
            Self::DestroysUnasked
            | Self::LocksOut
            | Self::RestoresRevoked
            | Self::KeepsWhatWasTakenAway
            | Self::HidesAccess
            | Self::OutlivesItsTime => 10,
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
