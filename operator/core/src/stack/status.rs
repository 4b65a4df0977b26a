use std::fmt;

/// A stack's status, as CloudFormation spells it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status(pub String);

/// What a status allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Creating,
    /// Its creation has failed and is being undone.
    RollingBack,
    /// It never served. Only deletion is left.
    CreateFailed,
    /// It serves and takes updates.
    Settled,
    /// The same, but its last update was undone.
    UpdateUndone,
    /// It serves, and must be waited for.
    Updating,
    /// It serves but takes no update until a person runs this `aws cloudformation` command, if there is one.
    Stuck(Option<&'static str>),
    Deleting,
    DeleteFailed,
    Deleted,
}

impl Phase {
    pub fn is_in_progress(self) -> bool {
        matches!(self, Self::Creating | Self::RollingBack | Self::Updating | Self::Deleting | Self::Deleted)
    }
}

impl Status {
    pub fn phase(&self) -> Phase {
        match self.0.as_str() {
            "CREATE_IN_PROGRESS" => Phase::Creating,
            "ROLLBACK_IN_PROGRESS" => Phase::RollingBack,
            "CREATE_FAILED" | "ROLLBACK_COMPLETE" | "ROLLBACK_FAILED" | "REVIEW_IN_PROGRESS" => Phase::CreateFailed,
            "CREATE_COMPLETE" | "UPDATE_COMPLETE" | "IMPORT_COMPLETE" | "IMPORT_ROLLBACK_COMPLETE" => Phase::Settled,
            "UPDATE_ROLLBACK_COMPLETE" => Phase::UpdateUndone,
            "UPDATE_FAILED" => Phase::Stuck(Some("rollback-stack")),
            "UPDATE_ROLLBACK_FAILED" => Phase::Stuck(Some("continue-update-rollback")),
            "DELETE_IN_PROGRESS" => Phase::Deleting,
            "DELETE_FAILED" => Phase::DeleteFailed,
            "DELETE_COMPLETE" => Phase::Deleted,
            other if other.ends_with("_IN_PROGRESS") => Phase::Updating,
            // IMPORT_ROLLBACK_FAILED, and whatever AWS adds.
            _ => Phase::Stuck(None),
        }
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
