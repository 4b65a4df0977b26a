//! Which subnets a new revision gets.

use drover_crds::{NodeGroupSpec, Reason};

use crate::cluster::Cluster;
use crate::ec2::Subnet;
use crate::report::Report;

pub(super) fn choose(spec: &NodeGroupSpec, cluster: &Cluster, in_vpc: &[Subnet]) -> Result<Vec<String>, Report> {
    let mut chosen = if spec.subnets.is_empty() {
        of_cluster(spec, cluster, in_vpc)?
    } else {
        spec.subnets.iter().map(|written| named(written, spec, cluster, in_vpc)).collect::<Result<_, _>>()?
    };
    chosen.sort_by_key(|subnet| &subnet.id);
    chosen.dedup();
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

fn of_cluster<'a>(spec: &NodeGroupSpec, cluster: &Cluster, in_vpc: &'a [Subnet]) -> Result<Vec<&'a Subnet>, Report> {
    let mut all: Vec<_> = in_vpc.iter().filter(|subnet| cluster.subnet_ids.contains(&subnet.id)).collect();
    let private = spec.private_networking.unwrap_or_else(|| all.iter().any(|subnet| !subnet.is_public));
    let zones = &spec.availability_zones;
    all.retain(|subnet| subnet.is_public != private && (zones.is_empty() || zones.contains(&subnet.zone)));
    let kind = kind(private);
    if let Some(zone) = zones.iter().find(|zone| all.iter().all(|subnet| subnet.zone != **zone)) {
        return Err(refusal(format!(
            "the cluster has no {kind} subnet in {zone}; correct spec.availabilityZones, or set spec.subnets instead"
        )));
    }
    if all.is_empty() {
        return Err(refusal(format!(
            "the cluster has no {kind} subnet; set spec.subnets, or change spec.privateNetworking"
        )));
    }
    Ok(all)
}

fn kind(private: bool) -> &'static str {
    if private { "private" } else { "public" }
}

fn refusal(message: String) -> Report {
    Report::stalled(Reason::SubnetNotFound, message)
}
