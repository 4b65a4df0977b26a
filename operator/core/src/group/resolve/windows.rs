//! What a cluster needs before Windows nodes can run pods. Drover changes none of it.

use drover_crds::{NodeGroupSpec, NodeType, Reason};

use crate::cluster::Cluster;
use crate::report::Report;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WindowsSupport {
    /// `enable-windows-ipam` in the ConfigMap `amazon-vpc-cni`.
    pub has_ipam: bool,
    pub cluster_role: String,
    /// The ARNs of that role's managed policies.
    pub cluster_policies: Vec<String>,
    pub has_linux_nodes: bool,
}

pub(super) fn check(spec: &NodeGroupSpec, cluster: &Cluster, support: &WindowsSupport) -> Result<(), Report> {
    if spec.family().node_type() != NodeType::Windows {
        return Ok(());
    }
    if cluster.is_ipv6() {
        let message = "the cluster uses IPv6, which EKS does not offer for Windows; choose another spec.amiFamily";
        return Err(Report::stalled(Reason::InvalidSpec, message));
    }
    let has_policy = support.cluster_policies.iter().any(|arn| arn.ends_with("/AmazonEKSVPCResourceController"));
    let steps = [
        (!support.has_ipam)
            .then(|| "set enable-windows-ipam to \"true\" in the ConfigMap kube-system/amazon-vpc-cni".into()),
        (!has_policy).then(|| format!("attach AmazonEKSVPCResourceController to its role {}", support.cluster_role)),
    ];
    let steps: Vec<String> = steps.into_iter().flatten().collect();
    if !steps.is_empty() {
        let message = format!("the cluster would give Windows pods no addresses; {}", steps.join(", and "));
        return Err(Report::stalled(Reason::WindowsNotEnabled, message));
    }
    if !support.has_linux_nodes {
        let message = "waiting for the cluster to have a Linux or Fargate node, which CoreDNS needs";
        return Err(Report::waiting(Reason::WindowsNotEnabled, message));
    }
    Ok(())
}
