//! A question for IAM's policy simulator, and its answer.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Request {
    pub action: String,
    /// An ARN, or `*`.
    pub resource: String,
    /// Condition keys, and their values.
    pub context: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allowed,
    NotGranted,
    /// By a `Deny` or a permissions boundary, so no further policy would help.
    Forbidden,
    /// The simulator does not judge their conditions as IAM does.
    ForbiddenByOrganization,
}
