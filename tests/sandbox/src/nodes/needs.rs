//! What a node needs of its role and of the network. Errors are worded for the console.

use std::net::Ipv4Addr;

use anyhow::{Context, Result, ensure};

use crate::Breakage;
use crate::aws::Cloud;
use crate::aws::ec2::{Direction, Family, Instance, cidr_contains};
use crate::aws::eks::Cluster;
use crate::aws::iam::Access;

const HTTPS: u32 = 443;
/// Stands for any address outside the VPC.
const OUTSIDE: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
const NO_NETWORK: &str = "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady \
                          message:Network plugin returns error: cni plugin not initialized";

/// The role that the metadata service has credentials of.
pub fn role<'a>(cloud: &'a Cloud, instance: &Instance) -> Result<&'a str> {
    let profile = instance.profile.as_ref().and_then(|(arn, id)| cloud.iam.profiles.get(arn).filter(|it| it.id == *id));
    let role = profile.and_then(|profile| cloud.iam.roles.get(profile.role_arn.as_ref()?));
    let role = role.context("no EC2 IMDS role found: the instance's profile or its role does not exist")?;
    Ok(&role.arn)
}

/// Every bootstrap asks EC2 about its own instance.
pub fn check_aws(cloud: &Cloud, instance: &Instance) -> Result<()> {
    let role = role(cloud, instance)?;
    let is_trusting = cloud.iam.roles.get(role).is_some_and(|it| it.trusts_service(&instance.scope.ec2_principal()));
    ensure!(is_trusting, "no EC2 IMDS role found: the instance has no role that EC2 may assume");
    let region = &instance.scope.region;
    way_out(cloud, instance).with_context(|| format!("Post \"https://ec2.{region}.amazonaws.com/\": dial tcp"))?;
    for action in ["ec2:DescribeInstances", "eks:DescribeCluster"] {
        ensure!(may(cloud, role, action), "UnauthorizedOperation: {role} is not authorized to perform: {action}");
    }
    Ok(())
}

/// Security groups guard the private endpoint, which a node uses if there is one. The public one has its ranges.
pub fn check_path(cloud: &Cloud, instance: &Instance, cluster: &Cluster) -> Result<()> {
    ensure!(instance.subnet.vpc_id == cluster.network.vpc_id, "i/o timeout (the instance is in another VPC)");
    let access = cluster.endpoint_access.lock().clone();
    if !access.is_private {
        let source = way_out(cloud, instance)?;
        ensure!(access.public_cidrs.iter().any(|cidr| cidr_contains(cidr, source)), "i/o timeout");
        return Ok(());
    }
    let own = &instance.launch.security_groups;
    let theirs = [&access.security_groups[..], std::slice::from_ref(&cluster.security_group)].concat();
    let is_open = cloud.lets_pass(own, Direction::Egress, HTTPS, (Ipv4Addr::new(10, 3, 0, 4), &theirs))
        && cloud.lets_pass(&theirs, Direction::Ingress, HTTPS, (instance.address, own));
    ensure!(is_open, "i/o timeout");
    Ok(())
}

/// Why a registered node is not Ready. The CNI's pods have no role of their own here.
pub fn unreadiness(cloud: &Cloud, instance: &Instance, cluster: &Cluster) -> Option<&'static str> {
    let is_down = cloud.faults.strike_world(|breakage| {
        matches!(breakage, Breakage::NetworkPluginDown { group } if instance.is_of_group(group)).then_some(())
    });
    let assigning = if cluster.is_ipv6 { "ec2:AssignIpv6Addresses" } else { "ec2:AssignPrivateIpAddresses" };
    let runs_plugin = instance.image.family == Family::Windows
        || role(cloud, instance).is_ok_and(|role| may(cloud, role, "ecr:BatchGetImage") && may(cloud, role, assigning));
    (is_down.is_some() || !runs_plugin).then_some(NO_NETWORK)
}

fn may(cloud: &Cloud, role: &str, action: &str) -> bool {
    cloud.iam.authorize(role, &Access::new(action, "*")).is_ok()
}

/// The address from which the instance reaches the internet. Without a security group it has the VPC's default one.
fn way_out(cloud: &Cloud, instance: &Instance) -> Result<Ipv4Addr> {
    let groups = &instance.launch.security_groups;
    let is_open = cloud.default_route(&instance.subnet) == Some("active")
        && (groups.is_empty() || cloud.lets_pass(groups, Direction::Egress, HTTPS, (OUTSIDE, &[])));
    instance.subnet.nat_address().or(instance.public_address()).filter(|_| is_open).context("i/o timeout")
}
