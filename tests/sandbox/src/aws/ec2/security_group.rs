//! Security groups, and what their rules let through.

use std::net::{IpAddr, Ipv4Addr};

use super::cidr_contains;
use crate::aws::error::require;
use crate::aws::{AwsError, Cloud, Fields, Result, Scope, Tags, new_id};

pub struct SecurityGroup {
    pub id: String,
    pub scope: Scope,
    pub vpc_id: String,
    pub name: String,
    pub description: String,
    pub tags: Tags,
    pub rules: Vec<Rule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Ingress,
    Egress,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rule {
    pub direction: Direction,
    /// `-1` is any.
    pub protocol: String,
    pub ports: Option<(u32, u32)>,
    pub peer: Peer,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Peer {
    Group(String),
    Cidr(String),
}

impl SecurityGroup {
    /// It lets nothing in, and everything out.
    pub fn new(scope: &Scope, vpc_id: &str, name: &str, description: &str) -> Self {
        Self {
            id: new_id("sg"),
            scope: scope.clone(),
            vpc_id: vpc_id.into(),
            name: name.into(),
            description: description.into(),
            tags: Tags::new(),
            rules: vec![Rule::default_egress()],
        }
    }
}

impl Direction {
    /// The property that names a group at the other end.
    pub fn peer_property(self) -> &'static str {
        if self == Self::Ingress { "SourceSecurityGroupId" } else { "DestinationSecurityGroupId" }
    }
}

impl Rule {
    /// A rule's properties, but for the peer group.
    pub const PROPERTIES: [&str; 6] = ["CidrIp", "CidrIpv6", "Description", "FromPort", "IpProtocol", "ToPort"];

    pub fn default_egress() -> Self {
        Self::everything(Direction::Egress, Peer::Cidr("0.0.0.0/0".into()))
    }

    pub fn everything(direction: Direction, peer: Peer) -> Self {
        Self { direction, protocol: "-1".into(), ports: None, peer }
    }

    pub(in crate::aws) fn parse(direction: Direction, rule: Fields) -> Result<Self> {
        let protocol = rule.choice("IpProtocol", &["-1", "tcp", "udp"])?;
        let protocol = protocol.ok_or_else(|| AwsError::invalid("required key [IpProtocol] not found"))?;
        check_description(&rule.text("Description")?.unwrap_or_default())?;
        let ports = if protocol == "-1" {
            None
        } else {
            Some((rule.required_number("FromPort")?, rule.required_number("ToPort")?))
        };
        require!(ports.is_none_or(|(from, to)| from <= to && to <= 65_535), "Invalid TCP/UDP port range");
        let peer = match (rule.text("CidrIp")?, rule.text("CidrIpv6")?, rule.text(direction.peer_property())?) {
            (Some(cidr), None, None) if is_cidr(&cidr, true) => Peer::Cidr(cidr),
            (None, Some(cidr), None) if is_cidr(&cidr, false) => Peer::Cidr(cidr),
            (None, None, Some(group)) => Peer::Group(group),
            _ => return Err(AwsError::invalid("A rule needs exactly one well-formed CIDR block or security group")),
        };
        Ok(Self { direction, protocol, ports, peer })
    }
}

fn is_cidr(text: &str, is_ipv4: bool) -> bool {
    text.split_once('/').is_some_and(|(address, length)| {
        address.parse::<IpAddr>().is_ok_and(|address| address.is_ipv4() == is_ipv4)
            && length.parse::<u8>().is_ok_and(|length| length <= if is_ipv4 { 32 } else { 128 })
    })
}

fn check_description(text: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || " ._-:/()#,@[]+=&;{}!$*".contains(c);
    require!(text.len() < 256 && text.chars().all(is_allowed), "Invalid security group name or description: {text}");
    Ok(())
}

impl Cloud {
    pub(in crate::aws) fn security_group(&self, scope: &Scope, id: &str) -> Result<&SecurityGroup> {
        self.security_groups.get(id).filter(|group| group.scope == *scope).ok_or_else(|| group_not_found(id))
    }

    pub fn add_security_group(&mut self, group: SecurityGroup) -> Result<String> {
        check_description(&group.name).and(check_description(&group.description))?;
        if !self.subnets.iter().any(|subnet| subnet.vpc_id == group.vpc_id && subnet.scope == group.scope) {
            let message = format!("The vpc ID '{}' does not exist", group.vpc_id);
            return Err(AwsError::new(400, "InvalidVpcID.NotFound", message));
        }
        if self.security_groups.values().any(|other| other.vpc_id == group.vpc_id && other.name == group.name) {
            let message = format!("The security group '{}' already exists for VPC '{}'", group.name, group.vpc_id);
            return Err(AwsError::new(400, "InvalidGroup.Duplicate", message));
        }
        let id = group.id.clone();
        self.security_groups.insert(id.clone(), group);
        Ok(id)
    }

    pub fn authorize_rule(&mut self, scope: &Scope, id: &str, rule: Rule) -> Result<()> {
        let group = self.security_group(scope, id)?;
        if let Peer::Group(peer) = &rule.peer {
            let is_in_vpc = self.security_group(scope, peer)?.vpc_id == group.vpc_id;
            require!(is_in_vpc, "You have specified two resources that belong to different networks.");
        }
        if group.rules.contains(&rule) {
            return Err(AwsError::new(400, "InvalidPermission.Duplicate", "the specified rule already exists"));
        }
        let alike = group.rules.iter().filter(|other| other.direction == rule.direction).count();
        require!(alike < 60, "The maximum number of rules per security group has been reached.");
        self.security_groups.entry(id.into()).and_modify(|group| group.rules.push(rule));
        Ok(())
    }

    pub fn revoke_rule(&mut self, id: &str, rule: &Rule) {
        self.security_groups.entry(id.into()).and_modify(|group| group.rules.retain(|other| other != rule));
    }

    /// Whether any of these groups lets TCP on this port pass, from or to a peer that has this address and groups.
    pub fn lets_pass(&self, groups: &[String], direction: Direction, port: u32, peer: (Ipv4Addr, &[String])) -> bool {
        let mut rules = groups.iter().filter_map(|id| self.security_groups.get(id)).flat_map(|group| &group.rules);
        rules.any(|rule| {
            let names_peer = match &rule.peer {
                Peer::Group(id) => peer.1.contains(id),
                Peer::Cidr(cidr) => cidr_contains(cidr, peer.0),
            };
            let has_port = rule.protocol != "udp" && rule.ports.is_none_or(|(from, to)| (from..=to).contains(&port));
            rule.direction == direction && names_peer && has_port
        })
    }

    /// An instance that has the group stands in the way, and so does another group's rule that names it.
    pub(in crate::aws) fn delete_security_group(&mut self, id: &str) -> Result<()> {
        let mut instances = self.instances.values().filter(|instance| !instance.is_terminated());
        let mut rules = self.security_groups.values().filter(|other| other.id != id).flat_map(|other| &other.rules);
        if instances.any(|instance| instance.launch.security_groups.iter().any(|group| group == id))
            || rules.any(|rule| matches!(&rule.peer, Peer::Group(peer) if peer == id))
        {
            return Err(AwsError::new(400, "DependencyViolation", format!("resource {id} has a dependent object")));
        }
        self.security_groups.remove(id);
        Ok(())
    }
}

pub(super) fn group_not_found(id: &str) -> AwsError {
    AwsError::new(400, "InvalidGroup.NotFound", format!("The security group '{id}' does not exist"))
}
