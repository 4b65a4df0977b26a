//! What runs in a workload cluster, trimmed to what decides whether a node can leave.
//!
//! Only Nodes are watched. The rest is read for nodes that leave, when a decision asks for it with a [`Read`].

mod budget;
mod node;
mod owner;
mod owner_ref;
mod placement;
mod pod;
mod prospect;
mod resources;

use std::collections::BTreeMap;
use std::sync::Arc;

use drover_crds::NodeGroup;

pub use self::budget::DisruptionBudget;
pub use self::node::{Node, NodeFault, NodeHealth, is_startup_taint, is_zone_label, taint_text};
pub use self::owner::Owner;
pub use self::owner_ref::{OwnerKind, OwnerRef};
pub use self::placement::{Misfit, Placement, Volume};
pub use self::pod::{Pod, Trouble};
pub use self::prospect::Prospect;
pub use self::resources::Resources;
use crate::dependent::AsDependent;
use crate::report::Report;

/// What has been read so far.
#[derive(Clone, Debug, Default)]
pub struct Workloads {
    /// By node name.
    pub pods: BTreeMap<String, Vec<Pod>>,
    pub unscheduled: Option<Vec<Pod>>,
    /// One that is gone wants no pods.
    pub owners: BTreeMap<OwnerRef, Owner>,
    /// By the `namespace/name` of the claim. One that is not bound yet can be anywhere.
    pub volumes: BTreeMap<String, Volume>,
    pub neighbourhood: Option<Neighbourhood>,
    /// What the cluster's autoscalers could add.
    pub prospects: Option<Vec<Prospect>>,
    /// Whether any Service has node ports, which makes every node a possible target of a load balancer.
    pub has_node_ports: Option<bool>,
    /// RBAC refused a read.
    pub denied: Option<Report>,
}

/// The rest of the cluster.
#[derive(Clone, Debug, Default)]
pub struct Neighbourhood {
    /// Every Node but those of groups that are being deleted.
    pub nodes: Vec<Arc<Node>>,
    pub budgets: Vec<DisruptionBudget>,
}

impl Neighbourhood {
    pub fn new(mut nodes: Vec<Arc<Node>>, groups: &[Arc<NodeGroup>], budgets: Vec<DisruptionBudget>) -> Self {
        let going = groups.iter().map(|group| group.dependent()).filter(|group| group.is_deleted() && !group.orphans);
        let going: Vec<_> = going.map(|group| Some((group.namespace(), group.name()))).collect();
        nodes.retain(|node| !going.contains(&node.group()));
        Self { nodes, budgets }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Read {
    Pods { nodes: Vec<String> },
    Unscheduled,
    Owners(Vec<OwnerRef>),
    Volumes { claims: Vec<String> },
    Neighbourhood,
    Prospects,
    Services,
}

impl Workloads {
    /// Asks for all that are missing at once.
    pub fn require_pods<'a>(&self, nodes: impl IntoIterator<Item = &'a Node>) -> Result<(), Read> {
        let nodes = missing(&self.pods, nodes.into_iter().map(|node| &node.name));
        if nodes.is_empty() { Ok(()) } else { Err(Read::Pods { nodes }) }
    }

    pub fn require_owners<'a>(&self, owners: impl IntoIterator<Item = &'a OwnerRef>) -> Result<(), Read> {
        let owners = missing(&self.owners, owners);
        if owners.is_empty() { Ok(()) } else { Err(Read::Owners(owners)) }
    }

    pub fn require_volumes<'a>(&self, pods: impl IntoIterator<Item = &'a Pod>) -> Result<(), Read> {
        let claims = missing(&self.volumes, pods.into_iter().flat_map(|pod| &pod.claims));
        if claims.is_empty() { Ok(()) } else { Err(Read::Volumes { claims }) }
    }

    pub fn pods_on(&self, node: &Node) -> Result<&[Pod], Read> {
        self.pods.get(&node.name).map(Vec::as_slice).ok_or_else(|| Read::Pods { nodes: vec![node.name.clone()] })
    }

    pub fn owner(&self, owner: &OwnerRef) -> Result<&Owner, Read> {
        self.owners.get(owner).ok_or_else(|| Read::Owners(vec![owner.clone()]))
    }

    /// Everything that limits where the pod can run.
    pub fn placement<'a>(&'a self, pod: &'a Pod) -> Result<Placement<'a>, Read> {
        self.require_volumes([pod])?;
        Ok(Placement { pod, volumes: pod.claims.iter().filter_map(|claim| self.volumes.get(claim)).collect() })
    }

    pub fn neighbourhood(&self) -> Result<&Neighbourhood, Read> {
        self.neighbourhood.as_ref().ok_or(Read::Neighbourhood)
    }

    pub fn prospects(&self) -> Result<&[Prospect], Read> {
        self.prospects.as_deref().ok_or(Read::Prospects)
    }
}

fn missing<'a, K: Ord + Clone + 'a, V>(known: &BTreeMap<K, V>, keys: impl IntoIterator<Item = &'a K>) -> Vec<K> {
    let mut missing: Vec<K> = keys.into_iter().filter(|key| !known.contains_key(key)).cloned().collect();
    missing.sort();
    missing.dedup();
    missing
}
