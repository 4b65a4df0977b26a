//! What a dry run cannot work out, and has to be told.

use std::sync::Arc;

use drover_core::access::{Arn, Claimant};
use drover_core::group;
use drover_crds::NodeGroup;

/// Something to read before the dry run can go on.
#[derive(Clone, Debug)]
pub enum Need {
    /// To be fetched into `DryRun::facts_of` the group, as its controller would. It is `Lookups`, `RoleRights`,
    /// `RoleUsage`, `Borrowers` or `Candidate`: the dry run answers the others itself.
    Group { group: Claimant, need: Box<group::Need> },
    /// The physical id of each resource of the group's adopted stack, by logical id.
    PhysicalIds { group: Claimant, stack_id: String },
    /// For the access pass.
    RoleUsage,
    /// Every scheduled pod with its volumes, the neighbourhood and the prospects, given these groups.
    Workloads(Vec<Arc<NodeGroup>>),
    /// Each principal, and how the listing of access entries spells it.
    EntryObservations(Vec<(Arn, Option<String>)>),
    /// Whether IAM has each of these.
    Principals(Vec<Arn>),
    /// The listing of Identity Center's roles.
    PermissionSets,
}
