//! The nodes that a cluster already runs. A new node's pods must reach theirs, CoreDNS first of all.
//!
//! The cluster security group is enough for that where EKS or eksctl made the nodes. terraform-aws-eks gives its nodes a
//! group that admits only itself, and often gives the control plane subnets in which no node can work.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use drover_crds::{NodeGroupSpec, Reason, keys};
use ipnet::Ipv4Net;

use crate::cluster::Cluster;
use crate::group::evidence::{Machine, Peer, SecurityGroup};
use crate::report::Report;
use crate::stack::{Record, Shape};
use crate::text::some_of;
use crate::workload::Node;

const DNS: i32 = 53;
/// What one filter of `DescribeInstances` takes.
const MOST_SAMPLED: usize = 200;
/// Nodes that agree in these are taken to have the same network.
const KIND_LABELS: [&str; 7] = [
    "topology.kubernetes.io/zone",
    "node.kubernetes.io/instance-type",
    "eks.amazonaws.com/nodegroup",
    "alpha.eksctl.io/nodegroup-name",
    "karpenter.sh/nodepool",
    keys::NAMESPACE,
    keys::NODE_GROUP,
];

/// The Ready Linux nodes that others have made, or else Drover's own.
#[derive(Clone, Debug, Default)]
pub struct Neighbours {
    pub are_drovers: bool,
    /// One of each kind.
    pub machines: Vec<Machine>,
    /// Those that [`Self::groups_to_read`] names.
    pub security_groups: BTreeMap<String, SecurityGroup>,
}

/// The network of neighbours that a node with only the cluster security group could not reach.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OwnNetwork {
    pub subnets: Vec<String>,
    /// Empty if what they all have would not let a new node in either.
    pub security_groups: Vec<String>,
}

impl Neighbours {
    /// Nothing read yet, and the instances to read.
    pub fn sample(nodes: &[Arc<Node>]) -> (Self, Vec<&str>) {
        let is_linux = |node: &Node| node.labels.get("kubernetes.io/os").is_some_and(|os| os == "linux");
        let mut nodes: Vec<_> = nodes
            .iter()
            .filter(|node| node.is_ready() && is_linux(node) && node.instance_id.starts_with("i-"))
            .collect();
        let are_drovers = nodes.iter().all(|node| node.group().is_some());
        nodes.retain(|node| are_drovers || node.group().is_none());
        let kinds: BTreeMap<_, _> =
            nodes.iter().map(|node| (KIND_LABELS.map(|key| node.labels.get(key)), node.instance_id.as_str())).collect();
        (Self { are_drovers, ..Self::default() }, kinds.into_values().take(MOST_SAMPLED).collect())
    }

    /// None, if every machine has the cluster security group.
    pub fn groups_to_read<'a>(&'a self, cluster: &'a Cluster) -> Vec<&'a str> {
        if self.machines.iter().all(|machine| machine.security_groups.contains(&cluster.security_group_id)) {
            return Vec::new();
        }
        let all = self.machines.iter().flat_map(|machine| &machine.security_groups).chain([&cluster.security_group_id]);
        Vec::from_iter(all.map(String::as_str).collect::<BTreeSet<_>>())
    }

    pub fn own_network(&self, cluster: &Cluster) -> Option<OwnNetwork> {
        let of_cluster = std::slice::from_ref(&cluster.security_group_id);
        let is_reached =
            |it: &Machine| it.security_groups.contains(&cluster.security_group_id) || self.connects(of_cluster, it);
        if self.machines.iter().all(is_reached) {
            return None;
        }
        // One that goes with a node group's stack could not be deleted while another group had it.
        let is_shared = |id: &&String| {
            self.security_groups.get(*id).is_some_and(|group| !group.is_of_node_group)
                && self.machines.iter().all(|machine| machine.security_groups.contains(id))
        };
        let mut security_groups: Vec<_> = self.security_groups.keys().filter(is_shared).cloned().collect();
        if !self.machines.iter().all(|machine| self.connects(&security_groups, machine)) {
            // Drover's own were set apart by their specs.
            if self.are_drovers {
                return None;
            }
            security_groups.clear();
        }
        let subnets: BTreeSet<_> = self.machines.iter().map(|machine| machine.subnet_id.clone()).collect();
        Some(OwnNetwork { subnets: Vec::from_iter(subnets), security_groups })
    }

    /// What a new group takes in place of the cluster security group. Empty if that will do.
    pub fn security_groups_to_share(&self, cluster: &Cluster) -> Result<Vec<String>, Report> {
        match self.own_network(cluster) {
            None => Ok(Vec::new()),
            Some(network) if !network.security_groups.is_empty() => Ok(network.security_groups),
            Some(_) => {
                let theirs: BTreeSet<_> = self.machines.iter().flat_map(|it| &it.security_groups).collect();
                let message = format!(
                    "some of the cluster's nodes do not admit the cluster security group, and they share no group that \
                 admits a new node (they have {}), so its pods might have no DNS; set spec.securityGroups.withShared to \
                 false and name the groups in spec.securityGroups.attachIDs, or set it to true for the cluster's",
                    some_of(theirs)
                );
                Err(Report::stalled(Reason::InvalidSpec, message))
            }
        }
    }

    /// Whether DNS passes both ways between the machine and a node beside it that has these groups.
    fn connects(&self, groups: &[String], machine: &Machine) -> bool {
        let admits = |own: &[String], peers: &[String]| {
            let mut rules = own.iter().filter_map(|id| self.security_groups.get(id)).flat_map(|group| &group.inbound);
            rules.any(|rule| {
                rule.ports.contains(&DNS)
                    && match &rule.peer {
                        Peer::Group(id) => peers.contains(id),
                        Peer::Cidr(cidr) => cidr
                            .parse::<Ipv4Net>()
                            .is_ok_and(|cidr| machine.private_address.is_some_and(|it| cidr.contains(&it))),
                        Peer::Other => false,
                    }
            })
        };
        admits(&machine.security_groups, groups) && admits(groups, &machine.security_groups)
    }
}

/// What takes the place of the cluster security group, if anything does. It is chosen once, and then inherited.
pub(super) fn security_groups(
    spec: &NodeGroupSpec,
    cluster: &Cluster,
    neighbours: &Neighbours,
    base: Option<&Record>,
) -> Result<Vec<String>, Report> {
    let with_shared = spec.instance.security_groups.as_ref().and_then(|groups| groups.with_shared);
    if with_shared == Some(false) || spec.launch_template.is_some() {
        return Ok(Vec::new());
    }
    // A revision is no guide if its groups came from a field that has since been edited.
    let is_guide = |base: &&Record| {
        let edited = base.shape.differences(&Shape::of(spec));
        let was_overruled = |field: &&str| base.shape.sets(field) && edited.contains(&format!("spec.{field}"));
        !base.resolved.security_groups.is_empty() || !["securityGroups", "launchTemplate"].iter().any(was_overruled)
    };
    if let Some(base) = base.filter(is_guide) {
        return Ok(base.resolved.security_groups.clone());
    }
    if with_shared == Some(true) { Ok(Vec::new()) } else { neighbours.security_groups_to_share(cluster) }
}
