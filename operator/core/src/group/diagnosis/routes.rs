//! Whether an instance has a way to EC2, ECR and S3.

use drover_crds::{Reason, System};
use serde_json::json;

use super::case::{Case, Outcome};
use super::{Machine, Read};
use crate::group::NodeHealth;

/// What a node calls before it is Ready.
const SERVICES: [&str; 4] = ["ec2", "ecr.api", "ecr.dkr", "s3"];

pub fn check(case: &Case) -> Read<Outcome> {
    if case.missing.instances().next().is_none() {
        return Ok(Outcome::not_waited_for());
    }
    let mut machines = case.machines(case.missing.instances())?;
    machines.sort_by_key(|&machine| &machine.subnet_id);
    Outcome::worst(machines.into_iter().map(|machine| way_out(case, machine)))
}

fn way_out(case: &Case, machine: &Machine) -> Read<Outcome> {
    let (id, subnet) = (&machine.subnet_id, case.subnet(&machine.subnet_id)?);
    if subnet.lets_out(machine) {
        return Ok(Outcome::Passed("the instances have a default route that they can use".into()));
    }
    let endpoints = case.evidence.vpc_endpoints.as_ref()?;
    // Ubuntu's bootstrap asks EKS for the cluster's endpoint.
    let eks = matches!(case.revision.deployed.record.family().system(), System::Ubuntu { .. }).then_some("eks");
    let lacking = lacking_endpoints(endpoints, eks);
    // A public endpoint has no VPC endpoint.
    if lacking.is_empty() && case.evidence.endpoint.as_ref()?.is_private {
        return Ok(Outcome::Passed("the instances reach AWS through VPC endpoints".into()));
    }

    let (found, remedy) = match subnet.default_route() {
        None => (format!("{id} has no default route"), "route 0.0.0.0/0 to a NAT gateway"),
        Some(route) if route.is_blackhole => (
            format!("the default route of {id} leads to {}, which is gone", route.target),
            "route 0.0.0.0/0 to a working NAT gateway",
        ),
        Some(_) => (
            format!("{id} routes to an internet gateway, and its instances have no public address"),
            "have the subnet assign public addresses, or choose private subnets",
        ),
    };
    if let Some(route) = subnet.onward_route() {
        return Ok(Outcome::Unknown(format!("{found}, but there may be a way through {}", route.target)));
    }
    if names_proxy(case) {
        return Ok(Outcome::Unknown(format!("{found}, but the spec names a proxy")));
    }
    let otherwise = if lacking.is_empty() {
        "turn on the cluster's private endpoint".into()
    } else {
        format!("add VPC endpoints for {lacking}")
    };
    let message = format!("{found}; {remedy}, or {otherwise}");
    // A neighbour has found some way, or had one when it joined.
    Ok(if has_ready_neighbour(case, machine) {
        case.failed_if_overdue(Reason::SubnetHasNoRoute, message)
    } else {
        Outcome::Failed(Reason::SubnetHasNoRoute, message)
    })
}

/// The services, of those that every node calls and `also`, that have no VPC endpoint.
pub fn lacking_endpoints(endpoints: &[String], also: Option<&str>) -> String {
    let is_served = |service: &&str| endpoints.iter().any(|name| name.ends_with(&format!(".{service}")));
    SERVICES.into_iter().chain(also).filter(|service| !is_served(service)).collect::<Vec<_>>().join(", ")
}

fn names_proxy(case: &Case) -> bool {
    let boot = json!(case.facts.group.spec.boot).to_string().to_lowercase();
    ["http_proxy", "https_proxy", "https-proxy"].iter().any(|name| boot.contains(name))
}

fn has_ready_neighbour(case: &Case, machine: &Machine) -> bool {
    let zone = case.revision.instances().find(|instance| instance.id == machine.id).map(|instance| &instance.zone);
    let neighbours = case.revision.instances().filter(|instance| Some(&instance.zone) == zone);
    neighbours.filter_map(|instance| case.facts.node_of(instance)).any(|node| node.health == NodeHealth::Ready)
}
