use drover_core::report::{Report, State};
use drover_crds::Reason;

use crate::aws;
use crate::kubernetes::{describe, status_code};
use crate::lease_guard::LeaseInDoubt;

/// Why a reconcile could not finish. It means unknown, never absent.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReconcileError {
    /// What was read has since changed. That is no failure; the reconcile just starts again.
    #[error("something changed meanwhile; it is safe to run this again")]
    Stale,
    #[error("{}", .0.message)]
    Failed(Report),
}

impl ReconcileError {
    /// Whether it is likely to pass by itself, and so is no reason to doubt what was working.
    pub fn is_transient(&self) -> bool {
        match self {
            Self::Stale => true,
            Self::Failed(report) => report.state == State::Reconciling,
        }
    }
}

impl From<Report> for ReconcileError {
    fn from(report: Report) -> Self {
        Self::Failed(report)
    }
}

impl From<aws::Error> for ReconcileError {
    fn from(error: aws::Error) -> Self {
        error.report().into()
    }
}

impl From<LeaseInDoubt> for ReconcileError {
    fn from(doubt: LeaseInDoubt) -> Self {
        Report::waiting(Reason::KubernetesError, doubt.to_string()).into()
    }
}

/// An error of the management cluster. A workload cluster's goes through `ClusterClient::error`.
impl From<kube::Error> for ReconcileError {
    fn from(error: kube::Error) -> Self {
        if matches!(status_code(&error), Some(404 | 409)) {
            return Self::Stale;
        }
        let message = format!("the management cluster failed a request: {}; trying again", describe(&error));
        Report::waiting(Reason::KubernetesError, message).into()
    }
}
