//! Reaching a WorkloadCluster's EKS cluster as whoever runs the command, and unable to write.

use std::num::NonZeroU32;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use drover_core::access::Arn;
use drover_core::cluster;
use drover_crds::WorkloadCluster;

use crate::aws::{Account, Described, Limiters, Target};
use crate::cli::access::visit::Visit;
use crate::fence::Fence;
use crate::{kubernetes, workload};

/// AWS's limits are the account's, which the operator shares.
const CALLS_PER_SECOND: NonZeroU32 = NonZeroU32::new(10).unwrap();

/// `spec.assumeRole` is the operator's own way in, which may write, so it is taken only to get into another account.
pub async fn read_only(resource: &WorkloadCluster) -> Result<Visit> {
    // No lease ever opens it, so no write gets past it.
    let (fence, limiters) = (Fence::default(), Limiters::new(CALLS_PER_SECOND));
    let mut target = Target { region: resource.spec.region.clone(), assume_role: None };
    let connected = Account::connect(&target, &limiters, fence.clone()).await;
    let mut account = connected.context("this needs AWS credentials that may read, for example from AWS_PROFILE")?;
    let is_elsewhere = |arn: &str| arn.parse::<Arn>().is_ok_and(|arn| arn.account() != account.id);
    target.assume_role = resource.spec.assume_role.clone().filter(|role| is_elsewhere(&role.arn));
    if target.assume_role.is_some() {
        let assumed = Account::connect(&target, &limiters, fence.clone()).await;
        account = assumed.context("cannot assume spec.assumeRole; use credentials of the cluster's own account")?;
    }
    if cluster::check_account(resource, &account.id).is_err() {
        let arn = resource.recorded_arn().unwrap_or_default();
        bail!("the cluster is {arn}, and the credentials are for account {}; use ones for its account", account.id);
    }

    let cluster = match account.cluster(&resource.eks_name()).await? {
        Described::Active(cluster) => *cluster,
        Described::Inactive { status } => bail!("the EKS cluster is {status}; run this once it is ACTIVE"),
        Described::NotFound => bail!(cluster::not_found(resource, &account.id).message),
    };
    let account = Arc::new(account);
    let client = workload::connect(&cluster, account.clone())
        .map_err(|error| anyhow!("EKS gives an unusable endpoint or certificate: {error}"))?;
    Ok(Visit { account, cluster, client: kubernetes::fenced(client, fence) })
}
