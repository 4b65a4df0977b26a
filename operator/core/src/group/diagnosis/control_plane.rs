//! Whether security groups and the endpoint's own list let a kubelet through to the API server.

use std::net::Ipv4Addr;

use drover_crds::Reason;
use ipnet::Ipv4Net;

use super::case::{Case, Outcome};
use super::{Endpoint, Machine, Peer, Permit, Read, SecurityGroup, Unread};
use crate::text::some_of;

const HTTPS: i32 = 443;

/// In the order in which one rule outweighs another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Passes {
    No,
    Perhaps,
    Yes,
}

pub fn check(case: &Case) -> Read<Outcome> {
    if case.missing.silent().next().is_none() {
        return Ok(Outcome::not_waited_for());
    }
    let endpoint = case.evidence.endpoint.as_ref()?;
    let path = if endpoint.is_private { private_path } else { public_path };
    let machines = case.machines(case.missing.silent())?;
    Outcome::worst(machines.into_iter().map(|machine| path(case, endpoint, machine)))
}

fn private_path(case: &Case, endpoint: &Endpoint, machine: &Machine) -> Read<Outcome> {
    let (own, theirs) = (some_of(&machine.security_groups), some_of(&endpoint.security_groups));
    // The endpoint's addresses are somewhere in the cluster's subnets.
    let homes = case.facts.cluster.iter().flat_map(|cluster| &cluster.subnet_ids);
    let homes: Vec<Ipv4Net> = homes.filter_map(|id| case.subnet(id).ok()?.cidr.parse().ok()).collect();
    let leaves = passes(
        case,
        &machine.security_groups,
        |group| &group.outbound,
        &endpoint.security_groups,
        |cidr| homes.is_empty() || homes.iter().any(|home| cidr.contains(home) || home.contains(&cidr)),
    )?;
    let enters = passes(
        case,
        &endpoint.security_groups,
        |group| &group.inbound,
        &machine.security_groups,
        |cidr| machine.private_address.is_none_or(|address| cidr.contains(&address)),
    )?;
    Ok(match (leaves, enters) {
        (_, Passes::No) => failed(format!(
            "the control plane's security groups ({theirs}) do not admit the nodes' ({own}) on port {HTTPS}; add that \
             inbound rule, or leave spec.securityGroups.withShared on"
        )),
        (Passes::No, _) => cannot_leave(machine),
        (Passes::Yes, Passes::Yes) => {
            Outcome::Passed("security groups let the nodes reach the private endpoint".into())
        }
        _ => unfollowed(),
    })
}

fn public_path(case: &Case, endpoint: &Endpoint, machine: &Machine) -> Read<Outcome> {
    let is_outside = |cidr: Ipv4Net| !(cidr.network().is_private() && cidr.broadcast().is_private());
    match passes(case, &machine.security_groups, |group| &group.outbound, &[], is_outside)? {
        Passes::No => return Ok(cannot_leave(machine)),
        Passes::Perhaps => return Ok(unfollowed()),
        Passes::Yes => {}
    }
    let open = Outcome::Passed("the public endpoint admits the nodes".into());
    if !endpoint.picks_by_address() {
        return Ok(open);
    }
    let sources = public_addresses(case, machine)?;
    let admitted: Vec<Ipv4Net> = endpoint.public_cidrs.iter().filter_map(|cidr| cidr.parse().ok()).collect();
    Ok(if sources.is_empty() {
        Outcome::Unknown("the public endpoint admits only some addresses, and the nodes' is not known".into())
    } else if sources.iter().any(|source| admitted.iter().any(|cidr| cidr.contains(source))) {
        open
    } else {
        failed(format!(
            "the cluster has only a public endpoint, whose publicAccessCidrs leave out {}, the nodes' public address; \
             add it, or turn on the private endpoint",
            some_of(sources)
        ))
    })
}

/// Where the machine's requests seem to come from.
fn public_addresses(case: &Case, machine: &Machine) -> Read<Vec<Ipv4Addr>> {
    Ok(match case.subnet(&machine.subnet_id)?.default_route().filter(|route| !route.is_blackhole) {
        Some(route) if route.is_to_internet_gateway() => machine.public_address.into_iter().collect(),
        Some(route) => case.evidence.nat_addresses.as_ref()?.get(&route.target).cloned().unwrap_or_default(),
        None => Vec::new(),
    })
}

/// Whether a rule of one of these groups lets HTTPS pass, for a peer that is in one of `peers` or in a CIDR block.
fn passes(
    case: &Case,
    groups: &[String],
    direction: fn(&SecurityGroup) -> &Vec<Permit>,
    peers: &[String],
    holds_peer: impl Fn(Ipv4Net) -> bool,
) -> Read<Passes> {
    let known = case.evidence.security_groups.as_ref()?;
    let mut best = Passes::No;
    for id in groups {
        let group = known.get(id).ok_or_else(|| Unread { why: format!("EC2 lists no {id}"), is_passing: false })?;
        for permit in direction(group).iter().filter(|permit| permit.ports.contains(&HTTPS)) {
            best = best.max(match &permit.peer {
                Peer::Group(id) if peers.contains(id) => Passes::Yes,
                Peer::Cidr(cidr) if cidr.parse().is_ok_and(&holds_peer) => Passes::Yes,
                Peer::Group(_) | Peer::Cidr(_) => Passes::No,
                Peer::Other => Passes::Perhaps,
            });
        }
    }
    Ok(best)
}

fn cannot_leave(machine: &Machine) -> Outcome {
    failed(format!(
        "the nodes' security groups ({}) let nothing out to the API server on port {HTTPS}; add that outbound rule",
        some_of(&machine.security_groups)
    ))
}

fn unfollowed() -> Outcome {
    Outcome::Unknown("the path depends on a prefix list or an IPv6 rule, which Drover does not follow".into())
}

fn failed(message: String) -> Outcome {
    Outcome::Failed(Reason::ControlPlaneUnreachable, message)
}
