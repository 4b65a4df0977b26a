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
    /// By a `Deny`, a permissions boundary or a service control policy, so no further policy would help.
    Forbidden,
}
