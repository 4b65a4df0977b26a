//! VPCs, subnets and security groups.

use crate::aws::{AwsError, Cloud, Result, Scope, Tags, new_id};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SubnetKind {
    /// Its default route is a NAT gateway.
    Private,
    /// Its default route is an internet gateway.
    Public,
    /// A private subnet in a VPC that is not the cluster's.
    OtherVpc,
}

#[derive(Clone, Debug)]
pub struct Subnet {
    pub id: String,
    pub scope: Scope,
    pub vpc_id: String,
    pub zone: String,
    pub kind: SubnetKind,
    /// Its addresses are `10.block.0.0/16`.
    pub block: u8,
}

impl Subnet {
    pub fn tags(&self) -> Tags {
        let role = if self.kind == SubnetKind::Public { "elb" } else { "internal-elb" };
        Tags::from([(format!("kubernetes.io/role/{role}"), "1".into())])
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

pub struct SecurityGroup {
    pub id: String,
    pub scope: Scope,
    pub vpc_id: String,
    pub name: String,
    pub description: String,
    pub tags: Tags,
}

impl Cloud {
    pub(in crate::aws) fn create_network(&mut self, scope: &Scope) -> Network {
        let vpc_id = new_id("vpc");
        let zones = |kind| ['a', 'b', 'c'].map(|zone| (kind, zone));
        let layout =
            [&zones(SubnetKind::Public)[..], &zones(SubnetKind::Private), &[(SubnetKind::OtherVpc, 'a')]].concat();
        let subnet = |((kind, zone), block)| Subnet {
            id: new_id("subnet"),
            scope: scope.clone(),
            vpc_id: if kind == SubnetKind::OtherVpc { new_id("vpc") } else { vpc_id.clone() },
            zone: format!("{}{zone}", scope.region),
            kind,
            block,
        };
        let subnets: Vec<_> = layout.into_iter().zip(0..).map(subnet).collect();
        self.subnets.extend(subnets.iter().cloned());
        Network { vpc_id, subnets }
    }

    pub(in crate::aws) fn subnet(&self, scope: &Scope, id: &str) -> Result<&Subnet> {
        self.subnets.iter().find(|subnet| subnet.id == id && subnet.scope == *scope).ok_or_else(|| subnet_not_found(id))
    }

    pub(in crate::aws) fn security_group(&self, scope: &Scope, id: &str) -> Result<&SecurityGroup> {
        self.security_groups.get(id).filter(|group| group.scope == *scope).ok_or_else(|| group_not_found(id))
    }

    pub(in crate::aws) fn add_security_group(&mut self, group: SecurityGroup) -> Result<String> {
        if !self.subnets.iter().any(|subnet| subnet.vpc_id == group.vpc_id && subnet.scope == group.scope) {
            return Err(AwsError::new(
                400,
                "InvalidVpcID.NotFound",
                format!("The vpc ID '{}' does not exist", group.vpc_id),
            ));
        }
        if self.security_groups.values().any(|other| other.vpc_id == group.vpc_id && other.name == group.name) {
            let message = format!("The security group '{}' already exists for VPC '{}'", group.name, group.vpc_id);
            return Err(AwsError::new(400, "InvalidGroup.Duplicate", message));
        }
        let id = group.id.clone();
        self.security_groups.insert(id.clone(), group);
        Ok(id)
    }

    pub(in crate::aws) fn delete_security_group(&mut self, id: &str) -> Result<()> {
        let mut instances = self.instances.values().filter(|instance| !instance.is_terminated());
        if instances.any(|instance| instance.launch.security_groups.iter().any(|group| group == id)) {
            return Err(AwsError::new(400, "DependencyViolation", format!("resource {id} has a dependent object")));
        }
        self.security_groups.remove(id);
        Ok(())
    }
}

pub(super) fn subnet_not_found(id: &str) -> AwsError {
    AwsError::new(400, "InvalidSubnetID.NotFound", format!("The subnet ID '{id}' does not exist"))
}

pub(super) fn group_not_found(id: &str) -> AwsError {
    AwsError::new(400, "InvalidGroup.NotFound", format!("The security group '{id}' does not exist"))
}
