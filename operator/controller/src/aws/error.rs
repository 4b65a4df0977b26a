//! Every AWS failure, sorted by what it allows the caller to conclude.

use std::fmt::Display;

use drover_core::group::diagnosis::Unread;
use drover_core::iam;
use drover_core::report::Report;
use drover_crds::Reason;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// It had no effect, and may work later.
    Throttled,
    /// It had no effect: IAM said no.
    Denied,
    /// It had no effect: there were no credentials, or AWS did not accept them.
    Credentials,
    /// It had no effect: the service said no.
    Refused,
    /// It may or may not have taken effect.
    Unknown,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{action} failed: {message}")]
pub struct Error {
    /// As IAM names it, such as `eks:DescribeCluster`.
    pub action: &'static str,
    pub kind: ErrorKind,
    pub code: String,
    pub message: String,
}

impl Error {
    pub fn new(action: &'static str, kind: ErrorKind, message: impl Display) -> Self {
        Self { action, kind, code: String::new(), message: message.to_string() }
    }

    pub fn is_transient(&self) -> bool {
        matches!(self.kind, ErrorKind::Throttled | ErrorKind::Unknown)
    }

    pub fn report(&self) -> Report {
        match self.kind {
            ErrorKind::Throttled => {
                Report::waiting(Reason::AwsThrottled, format!("waiting for AWS to stop throttling {}", self.action))
            }
            ErrorKind::Denied => {
                let failure = self.to_string();
                // Not every service says what it has denied.
                let remedy = iam::remedy(&failure).unwrap_or("attach what `drover iam-policy` prints".into());
                Report::stalled(Reason::AwsAccessDenied, format!("{failure}; {remedy}"))
            }
            ErrorKind::Credentials => Report::stalled(
                Reason::CredentialsUnavailable,
                format!(
                    "Drover has no working AWS credentials ({}); check its IRSA or Pod Identity role, and the trust \
                     policy of the cluster's spec.assumeRole{}",
                    self.message,
                    iam::remedy(&self.message)
                        .map(|remedy| format!("; if those are right, {remedy}"))
                        .unwrap_or_default()
                ),
            ),
            ErrorKind::Refused | ErrorKind::Unknown => {
                Report::waiting(Reason::AwsError, format!("{self}; trying again"))
            }
        }
    }
}

impl From<Error> for Unread {
    fn from(error: Error) -> Self {
        Self { why: error.report().message, is_passing: error.is_transient() }
    }
}

/// For what is merely reported. `None` means unknown.
pub fn unless_denied<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind == ErrorKind::Denied => Ok(None),
        outcome => outcome.map(Some),
    }
}
