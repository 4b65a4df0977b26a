//! EKS's answers as the core's types. `None` means that one lacks what it must have.

use std::collections::BTreeSet;

use aws_sdk_eks::types::{
    self, AssociatedAccessPolicy, CertificateAuthorityDistributionStatus as Distribution,
    CertificateAuthoritySigningStatus as Signing, ClusterStatus, Nodegroup, NodegroupStatus, TaintEffect as EksEffect,
};
use drover_controller::aws::{ClusterDescription, EntryDescription};
use drover_core::access::Identity;
use drover_core::access::entries::EntryType;
use drover_core::adopt::Live;
use drover_core::authority::Authority;
use drover_core::cluster::Cluster;
use drover_core::group::ManagedGroup;
use drover_core::group::diagnosis::Endpoint;
use drover_crds::{LaunchTemplate, Taint, TaintEffect};

use crate::convert::timestamp;

pub fn to_description(cluster: types::Cluster) -> Option<ClusterDescription> {
    let is_active = matches!(cluster.status, Some(ClusterStatus::Active | ClusterStatus::Updating));
    let endpoint = cluster.resources_vpc_config.clone().map(|vpc| Endpoint {
        is_private: vpc.endpoint_private_access,
        public_cidrs: vpc.public_access_cidrs.unwrap_or_default(),
        security_groups: vpc
            .cluster_security_group_id
            .into_iter()
            .chain(vpc.security_group_ids.unwrap_or_default())
            .collect(),
    });
    Some(ClusterDescription {
        status: cluster.status.as_ref().map(ToString::to_string).unwrap_or_default(),
        role_arn: cluster.role_arn.clone().unwrap_or_default(),
        endpoint: endpoint.unwrap_or_default(),
        cluster: if is_active { Some(to_cluster(cluster)?) } else { None },
    })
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
        newest_authority: None,
        service_cidr: network.service_ipv6_cidr.or(network.service_ipv4_cidr)?,
        vpc_id: vpc.vpc_id?,
        subnet_ids,
        security_group_id: vpc.cluster_security_group_id?,
        authentication_mode: mode.map_or_else(|| "CONFIG_MAP".into(), |mode| mode.to_string()),
    })
}

pub fn to_authority(summary: types::CertificateAuthoritySummary) -> Option<Authority> {
    let distribution = summary.distribution_status.filter(|status| *status != Distribution::Deleting)?;
    Some(Authority {
        id: summary.id?,
        created: timestamp(summary.created_at?)?,
        is_distributed: distribution == Distribution::Complete,
        is_signing: matches!(summary.signing_status, Some(Signing::InUse | Signing::Activating)),
        activates_at: summary.activated_at.and_then(timestamp),
    })
}

pub fn to_managed_group(group: Nodegroup) -> ManagedGroup {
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

pub fn to_live(group: Nodegroup) -> Live {
    let taints = group.taints.into_iter().flatten().filter_map(|taint| {
        let effect = match taint.effect? {
            EksEffect::NoExecute => TaintEffect::NoExecute,
            EksEffect::PreferNoSchedule => TaintEffect::PreferNoSchedule,
            _ => TaintEffect::NoSchedule,
        };
        Some(Taint { key: taint.key?, value: taint.value.unwrap_or_default(), effect })
    });
    Live {
        subnets: group.subnets.unwrap_or_default(),
        launch_template: group.launch_template.and_then(|it| Some(LaunchTemplate { id: it.id?, version: it.version })),
        role: group.node_role.and_then(|arn| arn.parse().ok()),
        ami_type: group.ami_type.map(|ami_type| ami_type.to_string()),
        version: group.version,
        release_version: group.release_version,
        labels: group.labels.into_iter().flatten().collect(),
        taints: taints.collect(),
        ..Live::default()
    }
}

pub fn to_entry(entry: types::AccessEntry) -> Option<EntryDescription> {
    Some(EntryDescription {
        type_: EntryType::from(entry.r#type()?),
        principal: entry.principal_arn?,
        identity: Identity {
            username: entry.username.unwrap_or_default(),
            groups: entry.kubernetes_groups.unwrap_or_default(),
        },
        created: timestamp(entry.created_at?)?,
    })
}

pub fn to_policy(policy: AssociatedAccessPolicy) -> Option<(String, BTreeSet<String>)> {
    Some((policy.policy_arn?, policy.access_scope?.namespaces.into_iter().flatten().collect()))
}
