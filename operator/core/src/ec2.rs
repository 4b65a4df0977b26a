//! What EC2 says of a subnet and of a launch template, for a new revision and for one of eksctl's.

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subnet {
    pub id: String,
    pub zone: String,
    pub cidr: Option<String>,
    /// Its `Name` tag.
    pub name: Option<String>,
    /// It has a route to an internet gateway.
    pub is_public: bool,
    pub assigns_ipv6: bool,
}

/// One version of the user's own launch template.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LaunchTemplate {
    pub version: String,
    pub image_id: Option<String>,
    pub instance_type: Option<String>,
    /// What it sets that EKS forbids.
    pub forbidden: Vec<&'static str>,
}
