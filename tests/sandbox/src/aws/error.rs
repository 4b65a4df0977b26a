//! Errors as AWS reports them.

pub type Result<T> = std::result::Result<T, AwsError>;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{code}: {message}")]
pub struct AwsError {
    pub status: u16,
    pub code: &'static str,
    pub message: String,
}

/// The codes that every service has are spelt here as CloudFormation does. The wire gives each its own spelling.
impl AwsError {
    pub const INVALID: &'static str = "ValidationError";
    pub const DENIED: &'static str = "AccessDenied";
    pub const THROTTLED: &'static str = "Throttling";
    pub const INTERNAL: &'static str = "InternalFailure";

    pub fn new(status: u16, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into() }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, Self::INVALID, message)
    }

    pub fn denied(caller: &str, action: &str, resource: &str) -> Self {
        let message = format!("User: {caller} is not authorized to perform: {action} on resource: {resource}");
        Self::new(403, Self::DENIED, message)
    }
}

/// Returns a validation error with this message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::aws::AwsError::invalid(format!($($message)+)));
        }
    };
}
pub(super) use require;
