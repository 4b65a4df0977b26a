//! Whether a group with no network in its spec would get nodes that work.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use drover_core::group::diagnosis::{Endpoint, Peer, Read, SecurityGroup, Subnet, Unread, lacking_endpoints};
use drover_core::group::resolve::{self, Neighbours, default_subnets};
use drover_core::text::some_of;
use drover_crds::NodeGroupSpec;
use ipnet::Ipv4Net;

use super::{Facts, Outcome, failed, passed, unknown};

/// The network plugin takes about as many for one small node, before it has a pod.
const FEWEST_ADDRESSES: u32 = 16;
const HTTPS: i32 = 443;

#[derive(Clone, Debug)]
pub struct Network {
    pub endpoint: Read<Endpoint>,
    /// The endpoint's, by id.
    pub security_groups: Read<BTreeMap<String, SecurityGroup>>,
    /// Every subnet of the VPC.
    pub subnets: Read<Vec<(resolve::Subnet, Subnet)>>,
    pub vpc_endpoints: Read<Vec<String>>,
    pub nat_addresses: Read<BTreeMap<String, Vec<Ipv4Addr>>>,
    pub neighbours: Read<Neighbours>,
}

pub(super) fn endpoint(facts: &Facts) -> Read<Outcome> {
    if let Some(refusal) = &facts.refusal {
        return Ok(failed(refusal));
    }
    let endpoint = facts.network.endpoint.as_ref()?;
    let reached = "it answers here, and Drover's pod needs a route to it too";
    if !endpoint.picks_by_address() {
        return Ok(passed(reached));
    }
    let admitted: Vec<Ipv4Net> = endpoint.public_cidrs.iter().filter_map(|cidr| cidr.parse().ok()).collect();
    let gateways = facts.network.nat_addresses.as_ref()?;
    let subnets = chosen(facts)?;
    let sources = subnets.iter().map(|subnet| gateways.get(&subnet.default_route()?.target));
    let is_refused = |address: &&Ipv4Addr| admitted.iter().all(|cidr| !cidr.contains(*address));
    let mut refused: Vec<_> = sources.clone().flatten().flatten().filter(is_refused).collect();
    refused.dedup();
    Ok(if !refused.is_empty() {
        failed(format!(
            "the cluster has only a public endpoint, whose publicAccessCidrs leave out {}, the nodes' public address; \
             add it, or turn on the private endpoint",
            some_of(refused)
        ))
    } else if sources.into_iter().any(|addresses| addresses.is_none()) {
        unknown("the public endpoint admits only some addresses, and the nodes' is not known")
    } else {
        passed(reached)
    })
}

pub(super) fn subnets(facts: &Facts) -> Read<Outcome> {
    let subnets = chosen(facts)?;
    let (mut faults, mut doubts) = (Vec::new(), Vec::new());
    for subnet @ Subnet { id, .. } in &subnets {
        if let Some(free) = subnet.free_addresses.filter(|free| *free < FEWEST_ADDRESSES) {
            faults.push(format!("{id} has {free} free addresses; free some, or name others in spec.subnets"));
        }
        if let Some(route) = subnet.default_route().filter(|route| !route.is_blackhole) {
            if route.is_to_internet_gateway() && !subnet.assigns_public_addresses {
                faults
                    .push(format!("{id} routes to an internet gateway, and assigns no public addresses; turn that on"));
            }
            continue;
        }
        let lacking = lacking_endpoints(facts.network.vpc_endpoints.as_ref()?, None);
        let otherwise = match (lacking.is_empty(), facts.network.endpoint.as_ref()?.is_private) {
            (true, true) => continue,
            (true, false) => "turn on the cluster's private endpoint".into(),
            (false, _) => format!("add VPC endpoints for {lacking}"),
        };
        let found = format!("{id} has no working default route");
        match subnet.onward_route() {
            Some(route) => doubts.push(format!("{found}, but there may be a way through {}", route.target)),
            None => faults.push(format!("{found}; route 0.0.0.0/0 to a NAT gateway, or {otherwise}")),
        }
    }
    Ok(if !faults.is_empty() {
        failed(faults.join(". "))
    } else if !doubts.is_empty() {
        unknown(doubts.join(". "))
    } else {
        passed(format!("new nodes go into {}, with addresses and a way out", some_of(subnets.iter().map(|it| &it.id))))
    })
}

pub(super) fn security_groups(facts: &Facts) -> Read<Outcome> {
    let neighbours = facts.network.neighbours.as_ref()?;
    let own = match neighbours.security_groups_to_share(&facts.cluster) {
        Ok(groups) if groups.is_empty() => vec![facts.cluster.security_group_id.clone()],
        Ok(groups) => groups,
        Err(report) => return Ok(failed(report.message)),
    };
    let endpoint = facts.network.endpoint.as_ref()?;
    if endpoint.is_private {
        let mut rules = facts.network.security_groups.as_ref()?.values().flat_map(|group| &group.inbound);
        let may_admit = |peer: &Peer| !matches!(peer, Peer::Group(id) if !own.contains(id));
        if !rules.any(|rule| rule.ports.contains(&HTTPS) && may_admit(&rule.peer)) {
            return Ok(failed(format!(
                "the control plane's security groups ({}) do not admit a new node's ({}) on port {HTTPS}; add that \
                 inbound rule",
                some_of(&endpoint.security_groups),
                some_of(&own)
            )));
        }
    }
    let reach = if neighbours.machines.is_empty() { "" } else { " and the running nodes" };
    Ok(passed(format!("new nodes get {}, and reach the control plane{reach}", some_of(&own))))
}

fn chosen(Facts { cluster, network, .. }: &Facts) -> Read<Vec<&Subnet>> {
    let all = network.subnets.as_ref()?;
    let in_vpc: Vec<_> = all.iter().map(|(placement, _)| placement.clone()).collect();
    let chosen = default_subnets(&NodeGroupSpec::default(), cluster, network.neighbours.as_ref()?, &in_vpc);
    let chosen = chosen.map_err(Unread::from)?;
    Ok(all.iter().filter(|(placement, _)| chosen.contains(&placement)).map(|(_, routing)| routing).collect())
}
