//! Which subnets a new revision gets.

use drover_crds::{GroupType, NodeGroupSpec, Reason};

use super::offerings::Zones;
use super::{Lookups, Neighbours};
use crate::cluster::Cluster;
use crate::ec2::Subnet;
use crate::report::Report;
use crate::stack::{Record, Shape};

/// Those of `base` stay, as far as the spec chooses them in the same way and they offer its instance types.
pub(super) fn choose(
    zones: Zones,
    cluster: &Cluster,
    lookups: &Lookups,
    base: Option<&Record>,
) -> Result<Vec<String>, Report> {
    let spec = zones.spec;
    if let Some(base) = base.filter(|base| base.has_network_of(&Shape::of(spec))) {
        let mut usable = base.resolved.subnets.clone();
        usable.retain(|id| lookups.subnets.iter().all(|subnet| subnet.id != *id || zones.offer(subnet)));
        // Auto Scaling passes over a zone that it cannot launch in, so such a group has worked as it is written.
        let is_named = !spec.subnets.is_empty() || !spec.availability_zones.is_empty();
        let is_refused = is_named && spec.type_ == GroupType::Managed && usable != base.resolved.subnets;
        if !usable.is_empty() && !is_refused {
            return Ok(usable);
        }
    }
    choose_anew(zones, cluster, lookups)
}

fn choose_anew(zones: Zones, cluster: &Cluster, lookups: &Lookups) -> Result<Vec<String>, Report> {
    let (spec, in_vpc) = (zones.spec, &lookups.subnets);
    let mut chosen = if spec.subnets.is_empty() {
        default_subnets(spec, cluster, &lookups.neighbours, in_vpc)?
    } else {
        spec.subnets.iter().map(|written| named(written, spec, cluster, in_vpc)).collect::<Result<_, _>>()?
    };
    chosen.sort_by_key(|subnet| &subnet.id);
    chosen.dedup();
    zones.narrow(&mut chosen)?;
    // Fabric adapters reach each other only within a zone.
    if spec.instance.efa_enabled && spec.instance.placement.is_none() {
        let zone = &chosen[0].zone;
        let is_asked_for = !spec.subnets.is_empty() || !spec.availability_zones.is_empty();
        if is_asked_for && chosen.iter().any(|subnet| subnet.zone != *zone) {
            let message = "spec.efaEnabled needs a single zone; name one in spec.availabilityZones or spec.subnets";
            return Err(Report::stalled(Reason::InvalidSpec, message));
        }
        chosen.retain(|subnet| subnet.zone == *zone);
    }
    if let Some(subnet) = chosen.iter().find(|subnet| cluster.is_ipv6() && !subnet.assigns_ipv6) {
        return Err(refusal(format!(
            "the cluster uses IPv6, and subnet {} does not assign IPv6 addresses; turn that on, or set spec.subnets",
            subnet.id
        )));
    }
    Ok(chosen.into_iter().map(|subnet| subnet.id.clone()).collect())
}

/// Where a group goes whose spec names no subnets.
pub fn default_subnets<'a>(
    spec: &NodeGroupSpec,
    cluster: &Cluster,
    neighbours: &Neighbours,
    in_vpc: &'a [Subnet],
) -> Result<Vec<&'a Subnet>, Report> {
    match neighbours.own_network(cluster) {
        Some(network) => among(&network.subnets, "the cluster's nodes use", spec, in_vpc),
        None => among(&cluster.subnet_ids, "the cluster has", spec, in_vpc),
    }
}

/// EC2 gives no public address to an instance with several interfaces, and a public subnet has no other way out.
pub(super) fn check_interfaces(count: u32, chosen: &[String], in_vpc: &[Subnet]) -> Result<(), Report> {
    match in_vpc.iter().find(|subnet| count > 1 && subnet.is_public && chosen.contains(&subnet.id)) {
        Some(Subnet { id, .. }) => Err(Report::stalled(
            Reason::InvalidSpec,
            format!(
                "spec.efaEnabled gives each node {count} interfaces, and so no address in the public subnet {id}; set \
                 spec.privateNetworking to true"
            ),
        )),
        None => Ok(()),
    }
}

/// As in eksctl: the VPC may reach private nodes, and anyone public ones.
pub(super) fn are_public(ids: &[String], in_vpc: &[Subnet]) -> bool {
    ids.iter().all(|id| in_vpc.iter().any(|subnet| subnet.id == *id && subnet.is_public))
}

/// Nodes move from private subnets to public ones only if the spec names those.
pub(super) fn check_privacy(
    spec: &NodeGroupSpec,
    former: &[String],
    chosen: &[String],
    in_vpc: &[Subnet],
) -> Result<(), Report> {
    let were_private = in_vpc.iter().any(|subnet| former.contains(&subnet.id) && !subnet.is_public);
    if spec.subnets.is_empty() && spec.private_networking.is_none() && were_private && are_public(chosen, in_vpc) {
        let message = format!(
            "without spec.subnets the nodes would move from private subnets to public ones; set it to [{}], or set \
             spec.privateNetworking to false",
            former.join(", ")
        );
        return Err(Report::stalled(Reason::InvalidSpec, message));
    }
    Ok(())
}

fn named<'a>(
    written: &str,
    spec: &NodeGroupSpec,
    cluster: &Cluster,
    in_vpc: &'a [Subnet],
) -> Result<&'a Subnet, Report> {
    let is_named =
        |it: &&Subnet| [Some(&it.id), it.cidr.as_ref(), it.name.as_ref()].into_iter().flatten().any(|it| it == written);
    let vpc = &cluster.vpc_id;
    match (in_vpc.iter().filter(is_named).collect::<Vec<_>>().as_slice(), spec.private_networking) {
        ([], _) => Err(refusal(format!("the cluster's VPC {vpc} has no subnet {written}; correct spec.subnets"))),
        ([subnet], Some(private)) if subnet.is_public == private => Err(refusal(format!(
            "subnet {written} is not {}; correct spec.subnets or spec.privateNetworking",
            kind(private)
        ))),
        ([subnet], _) => Ok(subnet),
        _ => Err(refusal(format!("several subnets in {vpc} are named {written}; give ids in spec.subnets"))),
    }
}

/// `whose` begins a sentence about these subnets.
fn among<'a>(
    ids: &[String],
    whose: &str,
    spec: &NodeGroupSpec,
    in_vpc: &'a [Subnet],
) -> Result<Vec<&'a Subnet>, Report> {
    let mut all: Vec<_> = in_vpc.iter().filter(|subnet| ids.contains(&subnet.id)).collect();
    let private = spec.private_networking.unwrap_or_else(|| all.iter().any(|subnet| !subnet.is_public));
    let zones = &spec.availability_zones;
    all.retain(|subnet| subnet.is_public != private && (zones.is_empty() || zones.contains(&subnet.zone)));
    let kind = kind(private);
    if let Some(zone) = zones.iter().find(|zone| all.iter().all(|subnet| subnet.zone != **zone)) {
        return Err(refusal(format!(
            "{whose} no {kind} subnet in {zone}; correct spec.availabilityZones, or set spec.subnets instead"
        )));
    }
    if all.is_empty() {
        return Err(refusal(format!("{whose} no {kind} subnet; set spec.subnets, or change spec.privateNetworking")));
    }
    Ok(all)
}

fn kind(private: bool) -> &'static str {
    if private { "private" } else { "public" }
}

fn refusal(message: String) -> Report {
    Report::stalled(Reason::SubnetNotFound, message)
}
