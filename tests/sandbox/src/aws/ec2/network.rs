//! VPCs, their subnets, and the way out of each.

use std::net::Ipv4Addr;

use crate::Breakage;
use crate::aws::{AwsError, Cloud, Result, Scope, Tags, new_id};

/// Of every VPC.
pub const VPC_CIDR: &str = "10.0.0.0/10";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SubnetKind {
    /// Its default route is a NAT gateway.
    Private,
    /// Its default route is an internet gateway.
    Public,
    /// It has no default route.
    Isolated,
    /// A private subnet in a VPC that is not the cluster's.
    OtherVpc,
}

#[derive(Clone, Debug)]
pub struct Subnet {
    pub id: String,
    pub name: String,
    pub scope: Scope,
    pub vpc_id: String,
    pub zone: String,
    pub kind: SubnetKind,
    /// Its addresses are `10.block.0.0/16`.
    pub block: u8,
    pub has_ipv6: bool,
}

impl Subnet {
    pub fn tags(&self) -> Tags {
        let role = if self.kind == SubnetKind::Public { "elb" } else { "internal-elb" };
        Tags::from([(format!("kubernetes.io/role/{role}"), "1".into()), ("Name".into(), self.name.clone())])
    }

    /// The public address of the NAT gateway that a private subnet has to itself.
    pub fn nat_address(&self) -> Option<Ipv4Addr> {
        matches!(self.kind, SubnetKind::Private | SubnetKind::OtherVpc).then(|| Ipv4Addr::new(198, 51, 100, self.block))
    }
}

/// The subnets that were made with one cluster.
pub struct Network {
    pub vpc_id: String,
    pub subnets: Vec<Subnet>,
}

impl Network {
    pub fn subnet_ids(&self, kind: SubnetKind) -> Vec<String> {
        self.subnets.iter().filter(|subnet| subnet.kind == kind).map(|subnet| subnet.id.clone()).collect()
    }
}

impl Cloud {
    pub(in crate::aws) fn create_network(&mut self, scope: &Scope, cluster: &str, has_ipv6: bool) -> Network {
        let vpc_id = new_id("vpc");
        let zones = |kind, name| ['a', 'b', 'c'].map(|zone| (kind, name, zone));
        let (public, private) = (zones(SubnetKind::Public, "public"), zones(SubnetKind::Private, "private"));
        let layout = [&public[..], &private, &[(SubnetKind::OtherVpc, "other", 'a')]].concat();
        let subnet = |((kind, name, zone), block)| Subnet {
            id: new_id("subnet"),
            name: format!("{cluster}-{name}-{zone}"),
            scope: scope.clone(),
            vpc_id: if kind == SubnetKind::OtherVpc { new_id("vpc") } else { vpc_id.clone() },
            zone: format!("{}{zone}", scope.region),
            kind,
            block,
            has_ipv6,
        };
        let subnets: Vec<_> = layout.into_iter().zip(0..).map(subnet).collect();
        self.subnets.extend(subnets.iter().cloned());
        Network { vpc_id, subnets }
    }

    /// Adds a subnet to a network's VPC, and returns its id.
    pub fn add_subnet(&mut self, network: &Network, zone: char, kind: SubnetKind) -> String {
        let (first, id) = (&network.subnets[0], new_id("subnet"));
        let taken = self.subnets.iter().filter(|subnet| subnet.vpc_id == network.vpc_id).map(|subnet| subnet.block);
        // The block after the cluster's own subnets is the other VPC's, so one is skipped.
        let block = taken.max().unwrap_or_default() + 2;
        let (name, zone) = (format!("extra-{block}"), format!("{}{zone}", first.scope.region));
        self.subnets.push(Subnet { id: id.clone(), name, zone, kind, block, ..first.clone() });
        id
    }

    pub fn subnet(&self, scope: &Scope, id: &str) -> Result<&Subnet> {
        self.subnets.iter().find(|subnet| subnet.id == id && subnet.scope == *scope).ok_or_else(|| subnet_not_found(id))
    }

    /// The state of the subnet's default route, if it has one.
    pub fn default_route(&self, subnet: &Subnet) -> Option<&'static str> {
        let is_blackhole = self.faults.is_broken(&Breakage::Blackhole { subnet: subnet.id.clone() });
        let state = if is_blackhole { "blackhole" } else { "active" };
        let has_none = subnet.kind == SubnetKind::Isolated
            || self.faults.is_broken(&Breakage::NoRoute { subnet: subnet.id.clone() });
        (!has_none).then_some(state)
    }
}

/// Whether an IPv4 range holds the address.
pub fn cidr_contains(cidr: &str, address: Ipv4Addr) -> bool {
    let contains = || {
        let (network, length) = cidr.split_once('/')?;
        let differing = network.parse::<Ipv4Addr>().ok()?.to_bits() ^ address.to_bits();
        Some(differing.leading_zeros() >= length.parse::<u32>().ok()?)
    };
    contains().unwrap_or_default()
}

pub(super) fn subnet_not_found(id: &str) -> AwsError {
    AwsError::new(400, "InvalidSubnetID.NotFound", format!("The subnet ID '{id}' does not exist"))
}
