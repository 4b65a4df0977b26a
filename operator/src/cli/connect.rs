//! Reaching a workload cluster as whoever runs the command. No operator is needed.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use clap::Args;
use drover_aws::SdkConnector;
use drover_controller::aws::{self, Account, ClusterState, ErrorKind, Target};
use drover_controller::connection::ClusterClient;
use drover_controller::kubernetes::{self, describe, status_code};
use drover_controller::lease_guard::LeaseGuard;
use drover_core::access::Arn;
use drover_core::cluster::{self, Cluster};
use drover_core::report::Report;
use drover_crds::{Reason, WorkloadCluster};
use kube::ResourceExt;

use super::management;

/// AWS's limits are the account's, which the operator shares.
pub const CALLS_PER_SECOND: NonZeroU32 = NonZeroU32::new(10).unwrap();

#[derive(Args)]
pub struct Which {
    /// A WorkloadCluster or, with --region, a cluster's name in EKS. [default: the only WorkloadCluster]
    #[arg(long, global = true, value_name = "NAME")]
    cluster: Option<String>,
    /// The cluster's AWS region. With it, no management cluster is needed.
    #[arg(long, global = true)]
    region: Option<String>,
    #[command(flatten)]
    pub management: management::Flags,
}

impl Which {
    pub async fn connect(&self) -> Result<ClusterClient> {
        if let Some(region) = &self.region {
            let name = self.cluster.as_ref().context("--region needs --cluster, with the cluster's name in EKS")?;
            return connect(name, &Target { region: region.clone(), assume_role: None }, LeaseGuard::default()).await;
        }
        let resource = self.resource().await.map_err(|error| {
            anyhow!("{error:#}; or name the cluster in EKS with --cluster and --region, which needs no operator")
        })?;
        connect_to(&resource).await
    }

    pub async fn all(&self) -> Result<Vec<WorkloadCluster>> {
        ensure!(
            self.cluster.is_none() && self.region.is_none(),
            "--all-clusters takes no --cluster or --region; remove them"
        );
        let all = self.management.connect().await?.all::<WorkloadCluster>().await?;
        ensure!(!all.is_empty(), "there is no WorkloadCluster; check the context of the management cluster");
        Ok(all)
    }

    async fn resource(&self) -> Result<WorkloadCluster> {
        let management = self.management.connect().await?;
        let all = management.all::<WorkloadCluster>().await?;
        let names = all.iter().map(ResourceExt::name_any).collect::<Vec<_>>().join(", ");
        let mut chosen = all.into_iter().filter(|it| self.cluster.as_ref().is_none_or(|name| *name == it.name_any()));
        match (chosen.next(), chosen.next()) {
            (Some(only), None) => Ok(only),
            _ if names.is_empty() => bail!("there is no WorkloadCluster; create one"),
            _ => bail!("give --cluster one of the WorkloadClusters {names}"),
        }
    }
}

pub async fn connect_to(resource: &WorkloadCluster) -> Result<ClusterClient> {
    drover_core::unreadable::check("WorkloadCluster", &resource.metadata).map_err(|it| anyhow!(it.message))?;
    let target = Target { region: resource.spec.region.clone(), assume_role: resource.spec.assume_role.clone() };
    let api = connect(&resource.eks_name(), &target, LeaseGuard::default()).await?;
    if cluster::check_account(resource, api.account.id()).is_err() {
        let (arn, account) = (resource.recorded_arn().unwrap_or_default(), api.account.id());
        bail!("the cluster is {arn}, but your credentials are for account {account}; choose others with AWS_PROFILE");
    }
    Ok(api)
}

/// Nothing in AWS is written while the guard is closed.
pub async fn connect(name: &str, target: &Target, guard: LeaseGuard) -> Result<ClusterClient> {
    let account = Account::connect(&SdkConnector::new(CALLS_PER_SECOND), target, guard).await;
    let account = account.map_err(explain_aws)?;
    match account.cluster(name).await.map_err(explain_aws)? {
        ClusterState::Active(cluster) => sign_in(account, *cluster).await,
        ClusterState::Inactive { status } => bail!("cluster {name} is {status}; run this once it is ACTIVE"),
        ClusterState::NotFound => bail!(
            "EKS has no cluster {name} in {} of account {}; correct --cluster or --region, or use credentials of the \
             cluster's account",
            target.region,
            account.id()
        ),
    }
}

/// `spec.assumeRole` is the operator's own way in, which may write, so it is taken only to get into another account.
pub async fn read_only(resource: &WorkloadCluster) -> Result<ClusterClient> {
    let (closed, connector) = (LeaseGuard::default(), SdkConnector::new(CALLS_PER_SECOND));
    let mut target = Target { region: resource.spec.region.clone(), assume_role: None };
    let connected = Account::connect(&connector, &target, closed.clone()).await;
    let mut account = connected.context("this needs AWS credentials that may read, for example from AWS_PROFILE")?;
    let is_elsewhere = |arn: &str| arn.parse::<Arn>().is_ok_and(|arn| arn.account() != account.id());
    target.assume_role = resource.spec.assume_role.clone().filter(|role| is_elsewhere(&role.arn));
    if target.assume_role.is_some() {
        let assumed = Account::connect(&connector, &target, closed).await;
        account = assumed.context("cannot assume spec.assumeRole; use credentials of the cluster's own account")?;
    }
    if cluster::check_account(resource, account.id()).is_err() {
        let arn = resource.recorded_arn().unwrap_or_default();
        bail!("the cluster is {arn}, and the credentials are for account {}; use ones for its account", account.id());
    }
    match account.cluster(&resource.eks_name()).await? {
        ClusterState::Active(cluster) => sign_in(account, *cluster).await,
        ClusterState::Inactive { status } => bail!("the EKS cluster is {status}; run this once it is ACTIVE"),
        ClusterState::NotFound => bail!(cluster::not_found(resource, account.id()).message),
    }
}

async fn sign_in(account: Account, cluster: Cluster) -> Result<ClusterClient> {
    let client = account.sign_in(&cluster).await;
    let client = client.map_err(|error| anyhow!("EKS gives an unusable endpoint or certificate: {error}"))?;
    // Dry runs and access reviews are sent as writes are.
    let guard = LeaseGuard::open_for(Duration::from_hours(25));
    Ok(ClusterClient::new(Arc::new(account), cluster, kubernetes::guarded(client, guard), explain))
}

/// Not the operator's remedy for a 401 or a 403, which is `drover bootstrap`.
fn explain(error: &kube::Error, Cluster { name, endpoint, .. }: &Cluster, caller: &str) -> Report {
    let cause = describe(error);
    let remedy = "use the AWS credentials of the cluster's creator or of another administrator";
    let (reason, message) = match status_code(error) {
        Some(401) => (Reason::ClusterUnauthorized, format!("cluster {name} does not know {caller} (401); {remedy}")),
        Some(403) => (Reason::ClusterForbidden, format!("cluster {name} denies {caller} (403: {cause}); {remedy}")),
        Some(_) => {
            (Reason::KubernetesError, format!("cluster {name} failed a request: {cause}; it is safe to run this again"))
        }
        None => (
            Reason::ClusterUnreachable,
            format!("cluster {name} does not answer at {endpoint} ({cause}); run this where there is a route to it"),
        ),
    };
    Report::stalled(reason, message)
}

pub fn explain_aws(error: aws::Error) -> Error {
    match error.kind {
        ErrorKind::Credentials | ErrorKind::Denied => {
            anyhow!("{error}; use the AWS credentials of the cluster's administrator, for example with AWS_PROFILE")
        }
        _ => error.into(),
    }
}
