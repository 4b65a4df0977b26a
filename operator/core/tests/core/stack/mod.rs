mod checks;
mod families;
pub mod fields;
mod names;
mod outcomes;
pub mod region;
mod templates;

use drover_core::stack::Phase;

/// Every status that CloudFormation has.
pub const STATUSES: [(&str, Phase); 23] = [
    ("CREATE_IN_PROGRESS", Phase::Creating),
    ("CREATE_COMPLETE", Phase::Settled),
    ("CREATE_FAILED", Phase::CreateFailed),
    ("ROLLBACK_IN_PROGRESS", Phase::RollingBack),
    ("ROLLBACK_COMPLETE", Phase::CreateFailed),
    ("ROLLBACK_FAILED", Phase::CreateFailed),
    ("REVIEW_IN_PROGRESS", Phase::CreateFailed),
    ("UPDATE_IN_PROGRESS", Phase::Updating),
    ("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", Phase::Updating),
    ("UPDATE_COMPLETE", Phase::Settled),
    ("UPDATE_FAILED", Phase::Stuck(Some("rollback-stack"))),
    ("UPDATE_ROLLBACK_IN_PROGRESS", Phase::Updating),
    ("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS", Phase::Updating),
    ("UPDATE_ROLLBACK_COMPLETE", Phase::UpdateUndone),
    ("UPDATE_ROLLBACK_FAILED", Phase::Stuck(Some("continue-update-rollback"))),
    ("IMPORT_IN_PROGRESS", Phase::Updating),
    ("IMPORT_COMPLETE", Phase::Settled),
    ("IMPORT_ROLLBACK_IN_PROGRESS", Phase::Updating),
    ("IMPORT_ROLLBACK_COMPLETE", Phase::Settled),
    ("IMPORT_ROLLBACK_FAILED", Phase::Stuck(None)),
    ("DELETE_IN_PROGRESS", Phase::Deleting),
    ("DELETE_FAILED", Phase::DeleteFailed),
    ("DELETE_COMPLETE", Phase::Deleted),
];
