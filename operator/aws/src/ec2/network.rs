//! EC2's subnets, routes and security groups as the core's types.

use aws_sdk_ec2::types::{self, IpPermission, RouteState, RouteTable};
use drover_controller::aws::SubnetDescription;
use drover_core::group::diagnosis::{self, Peer, Permit, Route, SecurityGroup};
use drover_core::group::resolve;
use drover_crds::keys;

pub fn to_subnet(subnet: types::Subnet, tables: &[RouteTable]) -> Option<SubnetDescription> {
    let id = subnet.subnet_id?;
    let routes = route_table_of(&id, tables).map(RouteTable::routes).unwrap_or_default();
    let routing = diagnosis::Subnet {
        id: id.clone(),
        routes: routes.iter().filter_map(to_route).collect(),
        cidr: subnet.cidr_block.clone().unwrap_or_default(),
        assigns_public_addresses: subnet.map_public_ip_on_launch.unwrap_or(false),
        free_addresses: subnet.available_ip_address_count.and_then(|count| count.try_into().ok()),
    };
    let placement = resolve::Subnet {
        id,
        is_public: routes.iter().any(|route| route.gateway_id().is_some_and(|gateway| gateway.starts_with("igw-"))),
        zone: subnet.availability_zone.unwrap_or_default(),
        cidr: subnet.cidr_block,
        name: subnet.tags.into_iter().flatten().find(|tag| tag.key() == Some("Name")).and_then(|tag| tag.value),
        assigns_ipv6: subnet.assign_ipv6_address_on_creation.unwrap_or(false),
    };
    Some(SubnetDescription { placement, routing })
}

pub fn to_security_group(group: types::SecurityGroup) -> Option<(String, SecurityGroup)> {
    let permits = |rules: Option<Vec<IpPermission>>| rules.into_iter().flatten().flat_map(to_permits).collect();
    let mut tags = group.tags.iter().flatten().filter_map(|tag| tag.key());
    let is_of_node_group = tags.any(|key| [keys::STACK, "alpha.eksctl.io/nodegroup-name"].contains(&key));
    let (inbound, outbound) = (permits(group.ip_permissions), permits(group.ip_permissions_egress));
    Some((group.group_id?, SecurityGroup { inbound, outbound, is_of_node_group }))
}

/// A subnet without a route table of its own uses the VPC's main one.
fn route_table_of<'a>(subnet_id: &str, tables: &'a [RouteTable]) -> Option<&'a RouteTable> {
    let own = tables.iter().find(|table| table.associations().iter().any(|link| link.subnet_id() == Some(subnet_id)));
    let main = || tables.iter().find(|table| table.associations().iter().any(|link| link.main() == Some(true)));
    own.or_else(main)
}

fn to_route(route: &types::Route) -> Option<Route> {
    let targets = [
        route.nat_gateway_id(),
        route.gateway_id(),
        route.transit_gateway_id(),
        route.vpc_peering_connection_id(),
        route.network_interface_id(),
    ];
    Some(Route {
        destination: route.destination_cidr_block().or(route.destination_prefix_list_id())?.into(),
        target: targets.into_iter().flatten().next().unwrap_or("another gateway").into(),
        is_blackhole: route.state == Some(RouteState::Blackhole),
    })
}

fn to_permits(rule: IpPermission) -> Vec<Permit> {
    let ports = match rule.ip_protocol() {
        Some("-1") => 0..=65_535,
        Some("tcp" | "6") => rule.from_port.unwrap_or(0)..=rule.to_port.unwrap_or(65_535),
        _ => return Vec::new(),
    };
    let other = (!rule.prefix_list_ids().is_empty() || !rule.ipv6_ranges().is_empty()).then_some(Peer::Other);
    let groups = rule.user_id_group_pairs.into_iter().flatten().filter_map(|pair| pair.group_id.map(Peer::Group));
    let cidrs = rule.ip_ranges.into_iter().flatten().filter_map(|range| range.cidr_ip.map(Peer::Cidr));
    groups.chain(cidrs).chain(other).map(|peer| Permit { ports: ports.clone(), peer }).collect()
}
