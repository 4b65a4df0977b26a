//! An EKS cluster, and which WorkloadCluster speaks for it.

use std::net::IpAddr;

use drover_crds::{Reason, WorkloadCluster};

use crate::authority::Authority;
use crate::report::Report;

/// What EKS says of an active cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cluster {
    pub name: String,
    pub arn: String,
    pub version: String,
    pub endpoint: String,
    /// Base64, as EKS gives it and as nodes take it.
    pub certificate_authority: String,
    /// `None` if there is only one, or if EKS would not say.
    pub newest_authority: Option<Authority>,
    pub service_cidr: String,
    pub vpc_id: String,
    pub subnet_ids: Vec<String>,
    pub security_group_id: String,
    pub authentication_mode: String,
}

impl Cluster {
    pub fn partition(&self) -> &str {
        arn_field(&self.arn, 1)
    }

    pub fn region(&self) -> &str {
        arn_field(&self.arn, 3)
    }

    pub fn account(&self) -> &str {
        arn_field(&self.arn, 4)
    }

    pub fn is_ipv6(&self) -> bool {
        self.service_cidr.contains(':')
    }

    /// The address that EKS gives the cluster's DNS service.
    pub fn name_server(&self) -> Option<String> {
        let tenth = match self.service_cidr.split('/').next()?.parse().ok()? {
            IpAddr::V4(network) => IpAddr::V4((network.to_bits() & !0xff | 0x0a).into()),
            IpAddr::V6(network) => IpAddr::V6((network.to_bits() | 0x0a).into()),
        };
        Some(tenth.to_string())
    }

    pub fn reads_aws_auth(&self) -> bool {
        self.authentication_mode != "API"
    }

    pub fn has_access_entries(&self) -> bool {
        self.authentication_mode != "CONFIG_MAP"
    }
}

fn arn_field(arn: &str, index: usize) -> &str {
    arn.split(':').nth(index).unwrap_or_default()
}

/// Refuses credentials of another account: there, "no such cluster" or "no such stack" would prove nothing.
pub fn check_account(resource: &WorkloadCluster, account: &str) -> Result<(), Report> {
    match resource.recorded_arn() {
        Some(arn) if arn_field(arn, 4) != account => Err(Report::stalled(
            Reason::AccountChanged,
            format!(
                "the cluster is {arn}, but Drover's credentials are now for account {account}; correct spec.assumeRole"
            ),
        )),
        _ => Ok(()),
    }
}

/// Refuses a second WorkloadCluster for one cluster. The one that recorded the ARN wins, then the older.
pub fn check_sole<'a>(
    resource: &'a WorkloadCluster,
    arn: &str,
    all: impl IntoIterator<Item = &'a WorkloadCluster>,
) -> Result<(), Report> {
    let rank = |candidate: &'a WorkloadCluster| {
        (candidate.recorded_arn().is_none(), &candidate.metadata.creation_timestamp, &candidate.metadata.name)
    };
    let rivals = all.into_iter().filter(|other| other.metadata.name != resource.metadata.name);
    match rivals.filter(|other| other.recorded_arn() == Some(arn)).find(|other| rank(other) < rank(resource)) {
        Some(first) => Err(duplicate_of(first.metadata.name.as_deref().unwrap_or_default(), arn)),
        None => Ok(()),
    }
}

pub fn duplicate_of(first: &str, arn: &str) -> Report {
    let message = format!("WorkloadCluster {first} already points at {arn}; use that one and delete this one");
    Report::stalled(Reason::DuplicateCluster, message)
}

/// EKS has answered that there is no such cluster. That means gone only if it was once there.
pub fn not_found(resource: &WorkloadCluster, account: &str) -> Report {
    match resource.recorded_arn() {
        Some(arn) => {
            Report::stalled(Reason::ClusterGone, format!("{arn} has been deleted; delete the resources that name it"))
        }
        None => Report::stalled(
            Reason::ClusterNotFound,
            format!(
                "EKS has no cluster {} in {} of account {account}; correct spec.name, spec.region or spec.assumeRole",
                resource.eks_name(),
                resource.spec.region
            ),
        ),
    }
}
