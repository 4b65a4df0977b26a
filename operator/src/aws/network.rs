//! The paths through a VPC, for a diagnosis.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use aws_sdk_ec2::types::{self, IpPermission, RouteState, RouteTable};
use drover_core::group::diagnosis::{Peer, Permit, Route, SecurityGroup, Subnet};

use super::ec2::{filter, route_table_of};
use super::{Account, Error};

impl Account {
    pub async fn routed_subnets(&self, vpc_id: &str) -> Result<Vec<Subnet>, Error> {
        let (subnets, tables) = self.subnets_and_route_tables(vpc_id).await?;
        Ok(subnets.into_iter().filter_map(|subnet| to_subnet(subnet, &tables)).collect())
    }

    pub async fn vpc_endpoints(&self, vpc_id: &str) -> Result<Vec<String>, Error> {
        let request = self.ec2.describe_vpc_endpoints().filters(filter("vpc-id", &[vpc_id]));
        let endpoints = self.caller.pages(
            "ec2:DescribeVpcEndpoints",
            |token| request.clone().set_next_token(token).send(),
            |page| (page.vpc_endpoints.unwrap_or_default(), page.next_token),
        );
        // The model spells the state with a capital, and the service without.
        let is_available = |state: &types::State| state.as_str().eq_ignore_ascii_case("available");
        let working = endpoints.await?.into_iter().filter(|endpoint| endpoint.state.as_ref().is_some_and(is_available));
        Ok(working.filter_map(|endpoint| endpoint.service_name).collect())
    }

    pub async fn nat_addresses(&self, vpc_id: &str) -> Result<BTreeMap<String, Vec<Ipv4Addr>>, Error> {
        let request = self.ec2.describe_nat_gateways().filter(filter("vpc-id", &[vpc_id]));
        let gateways = self.caller.pages(
            "ec2:DescribeNatGateways",
            |token| request.clone().set_next_token(token).send(),
            |page| (page.nat_gateways.unwrap_or_default(), page.next_token),
        );
        let with_addresses = |gateway: types::NatGateway| {
            let addresses = gateway.nat_gateway_addresses.into_iter().flatten();
            Some((gateway.nat_gateway_id?, addresses.filter_map(|it| it.public_ip?.parse().ok()).collect()))
        };
        Ok(gateways.await?.into_iter().filter_map(with_addresses).collect())
    }

    pub async fn security_groups(&self, ids: &[&str]) -> Result<BTreeMap<String, SecurityGroup>, Error> {
        let request = self.ec2.describe_security_groups().filters(filter("group-id", ids));
        let groups = self.caller.pages(
            "ec2:DescribeSecurityGroups",
            |token| request.clone().set_next_token(token).send(),
            |page| (page.security_groups.unwrap_or_default(), page.next_token),
        );
        let permits = |rules: Option<Vec<IpPermission>>| rules.into_iter().flatten().flat_map(to_permits).collect();
        let with_rules = |group: types::SecurityGroup| {
            let (inbound, outbound) = (permits(group.ip_permissions), permits(group.ip_permissions_egress));
            Some((group.group_id?, SecurityGroup { inbound, outbound }))
        };
        Ok(groups.await?.into_iter().filter_map(with_rules).collect())
    }
}

fn to_subnet(subnet: types::Subnet, tables: &[RouteTable]) -> Option<Subnet> {
    let routes = route_table_of(subnet.subnet_id()?, tables).into_iter().flat_map(RouteTable::routes);
    Some(Subnet {
        routes: routes.filter_map(to_route).collect(),
        id: subnet.subnet_id?,
        cidr: subnet.cidr_block.unwrap_or_default(),
        free_addresses: subnet.available_ip_address_count.and_then(|count| count.try_into().ok()),
    })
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
