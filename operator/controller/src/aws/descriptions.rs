//! The answers of calls that serve more than one of the core's types.

use drover_core::access::entries::EntryType;
use drover_core::access::{Arn, Identity};
use drover_core::cluster::Cluster;
use drover_core::group::diagnosis::{self, Endpoint, Machine};
use drover_core::group::resolve::{self, CustomImage};
use jiff::Timestamp;

#[derive(Clone, Debug)]
pub struct ClusterDescription {
    pub status: String,
    /// `None` unless it is active or being updated.
    pub cluster: Option<Cluster>,
    pub role_arn: String,
    pub endpoint: Endpoint,
}

/// An access entry, without its policies.
#[derive(Clone, Debug)]
pub struct EntryDescription {
    pub principal: String,
    pub type_: EntryType,
    pub identity: Identity,
    pub created: Timestamp,
}

#[derive(Clone, Debug, Default)]
pub struct InstanceDescription {
    pub machine: Machine,
    pub launched: Timestamp,
    pub is_shutting_down: bool,
    pub profile_arn: Option<String>,
    pub placement_group: Option<String>,
}

#[derive(Clone, Debug)]
pub struct ImageDescription {
    pub name: Option<String>,
    pub created: Option<Timestamp>,
    pub image: CustomImage,
}

#[derive(Clone, Debug)]
pub struct SubnetDescription {
    pub placement: resolve::Subnet,
    pub routing: diagnosis::Subnet,
}

/// A role or a user.
#[derive(Clone, Debug)]
pub struct PrincipalDescription {
    /// With its real path.
    pub arn: Arn,
    pub id: String,
    pub created: Timestamp,
    pub trusts_ec2: bool,
    /// The cluster in its tags, which it has from a stack of Drover's.
    pub made_for: Option<String>,
    pub permissions_boundary: Option<String>,
}
