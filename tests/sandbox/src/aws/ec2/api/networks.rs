//! The actions that read networks.

use serde_json::{Value, json};

use super::{Listing, tag_set};
use crate::Breakage;
use crate::aws::ec2::network::subnet_not_found;
use crate::aws::ec2::security_group::group_not_found;
use crate::aws::ec2::{Direction, Peer, Rule, SecurityGroup, Subnet, SubnetKind, VPC_CIDR};
use crate::aws::{AwsError, Cloud, Request, Result};

const VPC_IPV6_CIDR: &str = "2001:db8::/56";

fn subnets<'a>(cloud: &'a Cloud, request: &Request) -> impl Iterator<Item = &'a Subnet> {
    cloud.subnets.iter().filter(|subnet| subnet.scope == request.scope)
}

/// The id of something that a subnet has to itself.
fn own_id(subnet: &Subnet, prefix: &str) -> String {
    subnet.id.replace("subnet", prefix)
}

fn ipv6_blocks(subnet: &Subnet, cidr: &str) -> Option<Value> {
    subnet.has_ipv6.then(|| json!([{"ipv6CidrBlock": cidr, "ipv6CidrBlockState": {"state": "associated"}}]))
}

pub fn describe_vpcs(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let listing = Listing {
        id: ("VpcId", "vpcId"),
        filters: &[("vpc-id", "vpcId")],
        most_results: 1000,
        not_found: |id| AwsError::new(400, "InvalidVpcID.NotFound", format!("The vpc ID '{id}' does not exist")),
    };
    let describe = |subnet: &Subnet| {
        json!({
            "vpcId": subnet.vpc_id,
            "state": "available",
            "cidrBlock": VPC_CIDR,
            "cidrBlockAssociationSet": [{"cidrBlock": VPC_CIDR, "cidrBlockState": {"state": "associated"}}],
            "ipv6CidrBlockAssociationSet": ipv6_blocks(subnet, VPC_IPV6_CIDR),
        })
    };
    let firsts = subnets(cloud, request).filter(|subnet| subnet.block == 0 || subnet.kind == SubnetKind::OtherVpc);
    let (page, next) = listing.select(cloud, request, firsts.map(describe).collect())?;
    Ok(json!({"vpcSet": page, "nextToken": next}))
}

pub fn describe_subnets(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let listing = Listing {
        id: ("SubnetId", "subnetId"),
        filters: &[("subnet-id", "subnetId"), ("vpc-id", "vpcId"), ("availability-zone", "availabilityZone")],
        most_results: 1000,
        not_found: subnet_not_found,
    };
    let describe = |subnet: &Subnet| {
        let is_full = cloud.faults.is_broken(&Breakage::NoAddresses { subnet: subnet.id.clone() });
        json!({
            "subnetId": subnet.id,
            "ownerId": subnet.scope.account,
            "vpcId": subnet.vpc_id,
            "state": "available",
            "availabilityZone": subnet.zone,
            "cidrBlock": format!("10.{}.0.0/16", subnet.block),
            "availableIpAddressCount": if is_full { 0 } else { 65_526_usize.saturating_sub(cloud.instances.len()) },
            "mapPublicIpOnLaunch": subnet.kind == SubnetKind::Public,
            "assignIpv6AddressOnCreation": subnet.has_ipv6,
            "ipv6CidrBlockAssociationSet": ipv6_blocks(subnet, &format!("2001:db8:0:{:x}::/64", subnet.block)),
            "tagSet": tag_set(&subnet.tags()),
        })
    };
    let (page, next) = listing.select(cloud, request, subnets(cloud, request).map(describe).collect())?;
    Ok(json!({"subnetSet": page, "nextToken": next}))
}

pub fn describe_route_tables(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let listing = Listing {
        id: ("RouteTableId", "routeTableId"),
        filters: &[
            ("route-table-id", "routeTableId"),
            ("vpc-id", "vpcId"),
            ("association.subnet-id", "associationSet.subnetId"),
            ("association.main", "associationSet.main"),
        ],
        most_results: 100,
        not_found: |id| AwsError::new(400, "InvalidRouteTableID.NotFound", format!("The table '{id}' does not exist")),
    };
    let tables = subnets(cloud, request).map(|subnet| route_table(cloud, subnet));
    let (page, next) = listing.select(cloud, request, tables.collect())?;
    Ok(json!({"routeTableSet": page, "nextToken": next}))
}

/// Each subnet has a table of its own. One in each VPC is the main table, which does not name its subnet.
fn route_table(cloud: &Cloud, subnet: &Subnet) -> Value {
    let is_main = subnet.kind == SubnetKind::OtherVpc || subnet.name.ends_with("-private-c");
    let (target, prefix) =
        if subnet.kind == SubnetKind::Public { ("gatewayId", "igw") } else { ("natGatewayId", "nat") };
    let local = json!({"destinationCidrBlock": VPC_CIDR, "gatewayId": "local", "state": "active"});
    let default = cloud
        .default_route(subnet)
        .map(|state| json!({"destinationCidrBlock": "0.0.0.0/0", target: own_id(subnet, prefix), "state": state}));
    json!({
        "routeTableId": own_id(subnet, "rtb"),
        "vpcId": subnet.vpc_id,
        "associationSet": [{
            "routeTableAssociationId": own_id(subnet, "rtbassoc"),
            "routeTableId": own_id(subnet, "rtb"),
            "main": is_main,
            "subnetId": (!is_main).then_some(&subnet.id),
            "associationState": {"state": "associated"},
        }],
        "routeSet": std::iter::once(local).chain(default).collect::<Value>(),
    })
}

pub fn describe_nat_gateways(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let listing = Listing {
        id: ("NatGatewayId", "natGatewayId"),
        filters: &[("nat-gateway-id", "natGatewayId"), ("vpc-id", "vpcId"), ("state", "state")],
        most_results: 1000,
        not_found: |id| AwsError::new(400, "NatGatewayNotFound", format!("NAT gateway {id} was not found")),
    };
    let describe = |subnet: &Subnet| {
        let address = subnet.nat_address()?;
        Some(json!({
            "natGatewayId": own_id(subnet, "nat"),
            "vpcId": subnet.vpc_id,
            "state": if cloud.default_route(subnet) == Some("blackhole") { "deleted" } else { "available" },
            "natGatewayAddressSet": [{"publicIp": address}],
        }))
    };
    let (page, next) = listing.select(cloud, request, subnets(cloud, request).filter_map(describe).collect())?;
    Ok(json!({"natGatewaySet": page, "nextToken": next}))
}

/// No VPC has any.
pub fn describe_endpoints(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let listing = Listing {
        id: ("VpcEndpointId", "vpcEndpointId"),
        filters: &[("vpc-id", "vpcId"), ("service-name", "serviceName"), ("vpc-endpoint-state", "state")],
        most_results: 1000,
        not_found: |id| AwsError::new(400, "InvalidVpcEndpointId.NotFound", format!("{id} does not exist")),
    };
    Ok(json!({"vpcEndpointSet": listing.select(cloud, request, Vec::new())?.0}))
}

pub fn describe_security_groups(cloud: &mut Cloud, request: &Request) -> Result<Value> {
    let listing = Listing {
        id: ("GroupId", "groupId"),
        filters: &[("group-id", "groupId"), ("group-name", "groupName"), ("vpc-id", "vpcId")],
        most_results: 1000,
        not_found: group_not_found,
    };
    let describe = |group: &SecurityGroup| {
        let rules = |direction: Direction| {
            group.rules.iter().filter(|rule| rule.direction == direction).map(permission).collect::<Value>()
        };
        json!({
            "groupId": group.id,
            "groupName": group.name,
            "groupDescription": group.description,
            "vpcId": group.vpc_id,
            "ipPermissions": rules(Direction::Ingress),
            "ipPermissionsEgress": rules(Direction::Egress),
            "tagSet": tag_set(&group.tags),
        })
    };
    let all = cloud.security_groups.values().filter(|group| group.scope == request.scope).map(describe).collect();
    let (page, next) = listing.select(cloud, request, all)?;
    Ok(json!({"securityGroupInfo": page, "nextToken": next}))
}

fn permission(rule: &Rule) -> Value {
    let (list, peer) = match &rule.peer {
        Peer::Group(id) => ("groups", json!({"groupId": id})),
        Peer::Cidr(cidr) if cidr.contains(':') => ("ipv6Ranges", json!({"cidrIpv6": cidr})),
        Peer::Cidr(cidr) => ("ipRanges", json!({"cidrIp": cidr})),
    };
    let (from, to) = rule.ports.unzip();
    json!({"ipProtocol": rule.protocol, "fromPort": from, "toPort": to, list: [peer]})
}
