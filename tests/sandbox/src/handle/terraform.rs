//! What terraform-aws-eks makes of a cluster.

use anyhow::Result;
use serde_json::json;

use super::ClusterHandle;
use crate::aws::ec2::{Direction, Peer, Rule, SecurityGroup, SubnetKind};

impl ClusterHandle {
    /// See [`Options::terraform`](crate::Options::terraform).
    pub(super) async fn shape_as_terraform(&self) -> Result<()> {
        let nodes = self.make_network()?;
        let template = self.eks.aws.create_launch_template("terraform", &json!({"SecurityGroupIds": [nodes]}))?;
        let role = self.create_role("terraform-nodes")?;
        self.create_group_of("terraform", &role, 3, json!({"LaunchTemplate": {"Id": template}})).await
    }

    /// Returns the nodes' security group.
    fn make_network(&self) -> Result<String> {
        let (cluster, mut cloud) = (&self.eks.cluster, self.eks.aws.cloud());
        let group = |name: &str| SecurityGroup::new(&cluster.scope, &cluster.network.vpc_id, name, name);
        let control_plane = cloud.add_security_group(group("terraform-cluster"))?;
        let tags = [(cluster.tag_key(), "owned".into())].into();
        let nodes = cloud.add_security_group(SecurityGroup { tags, ..group("terraform-node") })?;
        for (to, from, protocol, ports) in [
            (&control_plane, &nodes, "tcp", (443, 443)),
            (&nodes, &control_plane, "tcp", (443, 443)),
            (&nodes, &control_plane, "tcp", (10_250, 10_250)),
            (&nodes, &nodes, "tcp", (53, 53)),
            (&nodes, &nodes, "udp", (53, 53)),
            (&nodes, &nodes, "tcp", (1025, 65_535)),
        ] {
            let (protocol, peer) = (protocol.into(), Peer::Group(from.clone()));
            let rule = Rule { direction: Direction::Ingress, protocol, ports: Some(ports), peer };
            cloud.authorize_rule(&cluster.scope, to, rule)?;
        }
        let subnets = ['a', 'b'].map(|zone| cloud.add_subnet(&cluster.network, zone, SubnetKind::Isolated));
        let mut access = cluster.endpoint_access.lock();
        access.security_groups.push(control_plane);
        access.subnets = subnets.into();
        Ok(nodes)
    }
}
