//! The rest of the port: EC2, IAM and SSM, in a region where every network is sound and every image exists.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use async_trait::async_trait;
use drover_controller::aws::{
    Ec2, Iam, ImageDescription, InstanceDescription, InstanceFilter, PrincipalDescription, Result, Ssm,
    SubnetDescription,
};
use drover_core::access::Arn;
use drover_core::group::Notice;
use drover_core::group::diagnosis::{self, Machine, Route, SecurityGroup};
use drover_core::group::resolve::{self, Hardware, LaunchTemplate, Offerings, Profile, Wanted};
use drover_core::stack::Architecture;
use jiff::Timestamp;

use super::aws::{RELEASE, SUBNETS, SimulatedAws};
use crate::history::{Actor, Outsider};
use crate::world::{ACCOUNT, Cloud, CloudStack, ZONES};

/// Each role has an instance profile of its own name.
fn profile_of(role: &Arn) -> String {
    format!("arn:aws:iam::{ACCOUNT}:instance-profile/{}", role.name())
}

/// Each with its role.
fn instances(cloud: &Cloud, filter: InstanceFilter) -> Vec<(String, Arn, bool)> {
    let matches = |id: &str| !matches!(filter, InstanceFilter::Ids(ids) if !ids.contains(&id));
    let is_in_cluster = |stack: &&CloudStack| match filter {
        InstanceFilter::Ids(_) => true,
        InstanceFilter::TagKey(text) | InstanceFilter::Tag(_, text) => text.ends_with(stack.cluster()),
    };
    let in_stacks = cloud.stacks.values().filter(is_in_cluster).flat_map(|stack| &stack.nodes).flat_map(|nodes| {
        let instances = nodes.scaling_group.iter().flat_map(|group| &group.instances);
        instances
            .filter(|it| matches(&it.id))
            .map(|instance| (instance.id.clone(), nodes.role.clone(), instance.is_leaving))
    });
    let others = cloud.foreign.iter().filter(|it| it.outsider == Outsider::Instances);
    let others = others.map(|it| (format!("i-theirs-{:?}", it.role), it.role.arn(), false));
    in_stacks.chain(others.filter(|(id, ..)| matches(id))).collect()
}

#[async_trait]
impl Ec2 for SimulatedAws {
    async fn describe_instances(&self, filter: InstanceFilter<'_>) -> Result<Vec<InstanceDescription>> {
        let all = self.call("ec2:DescribeInstances", Some(Actor::RoleUsage), |state, journal| {
            // This is the last call of a look at what uses the roles.
            if matches!(filter, InstanceFilter::Tag(..)) {
                journal.note_usage_read(state.world.now);
            }
            instances(&state.faults.view(state.world.now), filter)
        });
        let described = all.await?.into_iter().map(|(id, role, is_shutting_down)| {
            let (subnet_id, security_groups) = (SUBNETS[0].into(), vec!["sg-cluster".into()]);
            InstanceDescription {
                machine: Machine { id, subnet_id, security_groups, ..Machine::default() },
                is_shutting_down,
                profile_arn: Some(profile_of(&role)),
                ..InstanceDescription::default()
            }
        });
        Ok(described.collect())
    }

    async fn describe_spot_notices(&self) -> Result<BTreeMap<String, Notice>> {
        self.notices("ec2:DescribeSpotInstanceRequests", true).await
    }

    async fn describe_status_notices(&self) -> Result<BTreeMap<String, Notice>> {
        self.notices("ec2:DescribeInstanceStatus", false).await
    }

    async fn describe_instance_types(&self, _: &Wanted) -> Result<Option<Vec<Hardware>>> {
        let hardware = Hardware {
            name: "m5.large".into(),
            architecture: Architecture::X86,
            accelerator: None,
            devices: 0,
            vcpus: 2,
            memory_mib: 8192,
            is_current: true,
            is_burstable: false,
            has_enclaves: false,
            fabric_cards: 0,
            addresses_per_interface: 10,
        };
        self.read("ec2:DescribeInstanceTypes", None, |_| Some(vec![hardware])).await
    }

    async fn describe_offerings(&self, instance_types: &[&str]) -> Result<Offerings> {
        let everywhere = |name: &&str| ((*name).into(), ZONES.map(String::from).into());
        self.read("ec2:DescribeInstanceTypeOfferings", None, |_| instance_types.iter().map(everywhere).collect()).await
    }

    async fn describe_image(&self, _: &str) -> Result<Option<ImageDescription>> {
        self.read("ec2:DescribeImages", None, |_| None).await
    }

    async fn describe_launch_template(&self, _: &drover_crds::LaunchTemplate) -> Result<Option<LaunchTemplate>> {
        self.read("ec2:DescribeLaunchTemplateVersions", None, |_| None).await
    }

    async fn get_console_output(&self, _: &str) -> Result<String> {
        self.read("ec2:GetConsoleOutput", None, |_| String::new()).await
    }

    async fn describe_vpc_cidrs(&self, _: &str) -> Result<Vec<String>> {
        self.read("ec2:DescribeVpcs", None, |_| vec!["10.0.0.0/16".into()]).await
    }

    async fn describe_subnets(&self, _: &str) -> Result<Vec<SubnetDescription>> {
        let subnet = |(id, zone): (&str, &str)| {
            let route = Route { destination: "0.0.0.0/0".into(), target: "nat-1".into(), is_blackhole: false };
            SubnetDescription {
                placement: resolve::Subnet {
                    id: id.into(),
                    zone: zone.into(),
                    cidr: None,
                    name: None,
                    is_public: false,
                    assigns_ipv6: false,
                },
                routing: diagnosis::Subnet {
                    id: id.into(),
                    routes: vec![route],
                    free_addresses: Some(200),
                    assigns_public_addresses: false,
                    cidr: "10.0.0.0/24".into(),
                },
            }
        };
        self.read("ec2:DescribeSubnets", None, |_| SUBNETS.into_iter().zip(ZONES).map(subnet).collect()).await
    }

    async fn describe_vpc_endpoints(&self, _: &str) -> Result<Vec<String>> {
        self.read("ec2:DescribeVpcEndpoints", None, |_| Vec::new()).await
    }

    async fn describe_nat_gateways(&self, _: &str) -> Result<BTreeMap<String, Vec<Ipv4Addr>>> {
        self.read("ec2:DescribeNatGateways", None, |_| BTreeMap::new()).await
    }

    async fn describe_security_groups(&self, ids: &[&str]) -> Result<BTreeMap<String, SecurityGroup>> {
        let all = vec![diagnosis::Permit { ports: 0..=65_535, peer: diagnosis::Peer::Cidr("0.0.0.0/0".into()) }];
        let open = SecurityGroup { inbound: all.clone(), outbound: all, is_of_node_group: false };
        self.read("ec2:DescribeSecurityGroups", None, |_| ids.iter().map(|id| (id.to_string(), open.clone())).collect())
            .await
    }
}

impl SimulatedAws {
    async fn principal(&self, action: &'static str, name: &str, is_role: bool) -> Result<Option<PrincipalDescription>> {
        let found = self.read(action, None, |cloud| cloud.principal_named(name, is_role));
        Ok(found.await?.map(|arn| PrincipalDescription {
            id: format!("ID-{name}"),
            created: Timestamp::UNIX_EPOCH,
            trusts_ec2: is_role,
            made_for: None,
            permissions_boundary: None,
            arn,
        }))
    }
}

#[async_trait]
impl Iam for SimulatedAws {
    async fn get_role(&self, name: &str) -> Result<Option<PrincipalDescription>> {
        self.principal("iam:GetRole", name, true).await
    }

    async fn get_user(&self, name: &str) -> Result<Option<PrincipalDescription>> {
        self.principal("iam:GetUser", name, false).await
    }

    async fn get_instance_profile(&self, name: &str) -> Result<Option<Profile>> {
        let role = self.principal("iam:GetInstanceProfile", name, true).await?;
        Ok(role.map(|role| Profile { arn: profile_of(&role.arn).parse().unwrap(), role: Some(role.arn) }))
    }

    async fn list_roles(&self, _: &str) -> Result<Vec<(Arn, Timestamp)>> {
        self.read("iam:ListRoles", None, |_| Vec::new()).await
    }

    async fn list_attached_role_policies(&self, role: &str) -> Result<Option<Vec<String>>> {
        let policies = ["AmazonEKSWorkerNodePolicy", "AmazonEC2ContainerRegistryPullOnly", "AmazonEKS_CNI_Policy"];
        let role = self.principal("iam:ListAttachedRolePolicies", role, true).await?;
        Ok(role.map(|_| policies.map(|name| format!("arn:aws:iam::aws:policy/{name}")).into()))
    }

    async fn list_role_policies(&self, role: &str) -> Result<Option<Vec<String>>> {
        Ok(self.principal("iam:ListRolePolicies", role, true).await?.map(|_| Vec::new()))
    }
}

#[async_trait]
impl Ssm for SimulatedAws {
    async fn get_parameter(&self, name: &str) -> Result<Option<String>> {
        let value = if name.ends_with("/image_id") { "ami-1" } else { RELEASE };
        self.read("ssm:GetParameter", None, |_| Some(value.into())).await
    }
}
