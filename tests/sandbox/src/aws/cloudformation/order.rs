//! Who has asked for the work on a stack, and how.

use crate::aws::Cause;

/// The call on whose behalf CloudFormation is working.
#[derive(Clone)]
pub struct Order {
    pub cause: Cause,
    /// Whose permissions the work needs: the service role's, or else the caller's.
    pub principal: Option<String>,
    pub token: Option<String>,
    pub rolls_back: bool,
}
