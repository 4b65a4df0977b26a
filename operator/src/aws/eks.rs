use aws_sdk_eks::types::{self, ClusterStatus, NodegroupScalingConfig, NodegroupStatus};
use drover_core::cluster::Cluster;
use drover_core::group::ManagedGroup;

use super::error::OrAbsent;
use super::{Account, Error, signed};

const NOT_FOUND: &str = "ResourceNotFoundException";

#[derive(Debug, PartialEq, Eq)]
pub enum Described {
    Active(Box<Cluster>),
    Inactive { status: String },
    NotFound,
}

impl Account {
    pub async fn cluster(&self, name: &str) -> Result<Described, Error> {
        const ACTION: &str = "eks:DescribeCluster";
        let described = self.caller.call(ACTION, || self.eks.describe_cluster().name(name).send()).await;
        let Some(described) = described.absent_on(NOT_FOUND)? else { return Ok(Described::NotFound) };
        let cluster = described.cluster.ok_or_else(|| Error::incomplete(ACTION))?;
        match &cluster.status {
            Some(ClusterStatus::Active | ClusterStatus::Updating) => {
                Ok(Described::Active(Box::new(to_cluster(cluster).ok_or_else(|| Error::incomplete(ACTION))?)))
            }
            status => Ok(Described::Inactive { status: status.as_ref().map(ToString::to_string).unwrap_or_default() }),
        }
    }

    pub async fn managed_group(&self, cluster: &str, name: &str) -> Result<Option<ManagedGroup>, Error> {
        Ok(self.describe_nodegroup(cluster, name).await?.map(to_managed_group))
    }

    /// The name and role of each of the cluster's managed groups, whoever made it.
    pub async fn managed_group_roles(&self, cluster: &str) -> Result<Vec<(String, String)>, Error> {
        let names = self.caller.pages(
            "eks:ListNodegroups",
            |token| self.eks.list_nodegroups().cluster_name(cluster).set_next_token(token).send(),
            |page| (page.nodegroups.unwrap_or_default(), page.next_token),
        );
        let mut roles = Vec::new();
        for name in names.await.absent_on(NOT_FOUND)?.unwrap_or_default() {
            let role = self.describe_nodegroup(cluster, &name).await?.and_then(|group| group.node_role);
            roles.extend(role.map(|role| (name, role)));
        }
        Ok(roles)
    }

    pub async fn resize_managed_group(
        &self,
        cluster: &str,
        name: &str,
        min: u32,
        max: u32,
        desired: Option<u32>,
    ) -> Result<(), Error> {
        let sizes = NodegroupScalingConfig::builder().min_size(signed(min)).max_size(signed(max));
        let request = self.eks.update_nodegroup_config().cluster_name(cluster).nodegroup_name(name);
        let request = request.scaling_config(sizes.set_desired_size(desired.map(signed)).build());
        self.caller.call("eks:UpdateNodegroupConfig", || request.clone().send()).await.map(drop)
    }

    pub(super) async fn describe_nodegroup(
        &self,
        cluster: &str,
        name: &str,
    ) -> Result<Option<types::Nodegroup>, Error> {
        const ACTION: &str = "eks:DescribeNodegroup";
        let send = || self.eks.describe_nodegroup().cluster_name(cluster).nodegroup_name(name).send();
        let described = self.caller.call(ACTION, send).await.absent_on(NOT_FOUND)?;
        described.map(|described| described.nodegroup.ok_or_else(|| Error::incomplete(ACTION))).transpose()
    }
}

fn to_cluster(cluster: types::Cluster) -> Option<Cluster> {
    let (vpc, network) = (cluster.resources_vpc_config?, cluster.kubernetes_network_config?);
    let mode = cluster.access_config.and_then(|access| access.authentication_mode);
    let mut subnet_ids = vpc.subnet_ids?;
    subnet_ids.sort();
    Some(Cluster {
        name: cluster.name?,
        arn: cluster.arn?,
        version: cluster.version?,
        endpoint: cluster.endpoint?,
        certificate_authority: cluster.certificate_authority?.data?,
        service_cidr: network.service_ipv6_cidr.or(network.service_ipv4_cidr)?,
        vpc_id: vpc.vpc_id?,
        subnet_ids,
        security_group_id: vpc.cluster_security_group_id?,
        authentication_mode: mode.map_or_else(|| "CONFIG_MAP".into(), |mode| mode.to_string()),
    })
}

pub(super) fn to_managed_group(group: types::Nodegroup) -> ManagedGroup {
    let scaling_groups = group.resources.and_then(|resources| resources.auto_scaling_groups);
    let issues = group.health.and_then(|health| health.issues).into_iter().flatten().map(|issue| {
        let code = issue.code.map(|code| code.to_string()).unwrap_or_default();
        format!("{code}: {}", issue.message.unwrap_or_default())
    });
    ManagedGroup {
        scaling_group: scaling_groups.into_iter().flatten().find_map(|group| group.name),
        is_updating: group.status == Some(NodegroupStatus::Updating),
        issues: issues.collect(),
    }
}
