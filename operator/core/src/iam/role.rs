//! A role's policies, and the instance profile that holds one.

use super::arn::Arn;

/// What IAM says that a role may do. A role that is gone has nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RoleRights {
    pub policies: Policies,
    pub boundary: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Policies {
    /// ARNs.
    pub managed: Vec<String>,
    /// Names.
    pub inline: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    pub arn: Arn,
    pub role: Option<Arn>,
}
