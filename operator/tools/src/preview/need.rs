//! What a rehearsal cannot work out, and has to be told.

use std::sync::Arc;

use drover_core::access::usage::Survey;
use drover_core::access::{Arn, Claimant};
use drover_core::group::resolve::Lookups;
use drover_core::group::{ImageChoice, RoleRights};
use drover_core::workload::Workloads;
use drover_crds::{NodeGroup, NodeGroupSpec};

/// Something to read before the rehearsal can go on.
#[derive(Clone, Debug)]
pub enum Need {
    Lookups {
        group: Claimant,
        spec: Box<NodeGroupSpec>,
        image: ImageChoice,
    },
    RoleRights {
        group: Claimant,
        role: Box<Arn>,
    },
    Survey,
    /// Every scheduled pod with its volumes, the neighbourhood and the prospects, given these groups.
    Workloads(Vec<Arc<NodeGroup>>),
    /// Each principal, and how the listing of access entries spells it.
    Sightings(Vec<(Arn, Option<String>)>),
    /// Whether IAM has each of these.
    Principals(Vec<Arn>),
}
