//! A workload cluster, as whoever runs the command reaches it. No operator is needed.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use anyhow::{Context, Error, Result, anyhow, bail};
use clap::Args;
use drover_core::access::entries::{Existence, Sighting};
use drover_core::access::overview::Overview;
use drover_core::access::{Arn, AwsAuth, Data, Key, Ledger, audit};
use drover_core::cluster::{self, Cluster};
use drover_crds::WorkloadCluster;
use futures::{StreamExt, TryStreamExt, stream};
use kube::{Client, ResourceExt};

use crate::aws::{self, Account, Described, ErrorKind, Limiters, Target};
use crate::cli::management;
use crate::fence::Fence;
use crate::kubernetes::{describe, status_code};
use crate::workload;
use crate::workload::config_maps::{AWS_AUTH, LEDGER, Stored};

const CALLS_PER_SECOND: NonZeroU32 = NonZeroU32::new(10).unwrap();
const CALLS_AT_ONCE: usize = 8;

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

pub struct Visit {
    pub account: Arc<Account>,
    pub cluster: Cluster,
    pub client: Client,
}

/// Whom to ask IAM and EKS about.
#[derive(Clone, Copy)]
pub enum Scope<'a> {
    /// Everyone who has an access entry.
    Entries,
    /// Those, and everyone in aws-auth.
    Everyone,
    Only(&'a Key),
}

impl Which {
    pub async fn visit(&self) -> Result<Visit> {
        if let Some(region) = &self.region {
            let name = self.cluster.as_ref().context("--region needs --cluster, with the cluster's name in EKS")?;
            return Visit::begin(name, &Target { region: region.clone(), assume_role: None }, Fence::default()).await;
        }
        let resource = self.resource().await.map_err(|error| {
            anyhow!("{error:#}; or name the cluster in EKS with --cluster and --region, which needs no operator")
        })?;
        let target = Target { region: resource.spec.region.clone(), assume_role: resource.spec.assume_role.clone() };
        let visit = Visit::begin(&resource.eks_name(), &target, Fence::default()).await?;
        if cluster::check_account(&resource, &visit.account.id).is_err() {
            let (arn, account) = (resource.recorded_arn().unwrap_or_default(), &visit.account.id);
            bail!(
                "the cluster is {arn}, but your credentials are for account {account}; choose others with AWS_PROFILE"
            );
        }
        Ok(visit)
    }

    async fn resource(&self) -> Result<WorkloadCluster> {
        let management = self.management.connect().await?;
        let all = management.all::<WorkloadCluster>().await?;
        let names = all.iter().map(ResourceExt::name_any).collect::<Vec<_>>().join(", ");
        let mut chosen = all.into_iter().filter(|it| self.cluster.as_ref().is_none_or(|name| *name == it.name_any()));
        match (chosen.next(), chosen.next()) {
            (Some(only), None) => {
                drover_core::unreadable::check("WorkloadCluster", &only.metadata).map_err(|it| anyhow!(it.message))?;
                Ok(only)
            }
            _ if names.is_empty() => bail!("there is no WorkloadCluster; create one"),
            _ => bail!("give --cluster one of the WorkloadClusters {names}"),
        }
    }
}

impl Visit {
    /// Nothing in AWS is written while the fence is closed.
    pub async fn begin(name: &str, target: &Target, fence: Fence) -> Result<Self> {
        let account = Account::connect(target, &Limiters::new(CALLS_PER_SECOND), fence).await.map_err(explain_aws)?;
        let account = Arc::new(account);
        let cluster = match account.cluster(name).await.map_err(explain_aws)? {
            Described::Active(cluster) => *cluster,
            Described::Inactive { status } => bail!("cluster {name} is {status}; run this once it is ACTIVE"),
            Described::NotFound => bail!(
                "EKS has no cluster {name} in {} of account {}; correct --cluster or --region, or use credentials of \
                 the cluster's account",
                target.region,
                account.id
            ),
        };
        let client = workload::connect(&cluster, account.clone())
            .map_err(|error| anyhow!("EKS gives an unusable endpoint or certificate: {error}"))?;
        Ok(Self { account, cluster, client })
    }

    pub async fn config_map(&self, name: &'static str) -> Result<Stored> {
        Stored::read(&self.client, name).await.map_err(|error| self.explain(&error))
    }

    /// What cannot be read is an error if it decides who signs in, and otherwise a warning.
    pub async fn overview(&self, scope: Scope<'_>) -> Result<Overview> {
        let cluster = &self.cluster;
        let (aws_auth, ledger) = tokio::join!(self.config_map(AWS_AUTH), self.config_map(LEDGER));
        let aws_auth = match aws_auth {
            Ok(stored) => stored.data,
            Err(error) if cluster.reads_aws_auth() => return Err(error),
            Err(_) => Data::new(),
        };
        let ledger = ledger.and_then(|stored| Ledger::read(&stored.data).map_err(|report| anyhow!(report.message)));
        let ledger = ledger.unwrap_or_else(|error| {
            eprintln!("warning: who claims each grant is unknown: {error}");
            Ledger::default()
        });
        let aws_auth = AwsAuth::read(&aws_auth);
        Ok(Overview {
            sightings: self.sightings(&aws_auth, scope).await.map_err(explain_aws)?,
            aws_auth,
            reads_aws_auth: cluster.reads_aws_auth(),
            has_entries: cluster.has_access_entries(),
            ledger,
            account: cluster.account().into(),
        })
    }

    async fn sightings(&self, aws_auth: &AwsAuth, scope: Scope<'_>) -> Result<BTreeMap<Key, Sighting>, aws::Error> {
        let (account, cluster) = (&self.account, &self.cluster);
        let mut principals = BTreeMap::<Key, Vec<(String, bool)>>::new();
        if matches!(scope, Scope::Everyone) && cluster.reads_aws_auth() {
            let mapped = audit::principals_in(aws_auth, cluster.account());
            principals.extend(mapped.iter().map(|arn| (arn.key(), vec![(arn.to_string(), false)])));
        }
        let listed = if cluster.has_access_entries() { account.list_entries(&cluster.name).await? } else { Vec::new() };
        for text in listed {
            let spellings = principals.entry(Key::of_principal(&text)).or_default();
            spellings.retain(|(_, is_listed)| *is_listed);
            spellings.push((text, true));
        }
        principals.retain(|key, _| !matches!(scope, Scope::Only(only) if only != key));

        let glances = principals.into_values().flatten().map(|(text, is_listed)| async move {
            account.glance(&cluster.name, &text, is_listed).await.map(|sighting| (text, sighting))
        });
        let mut glances: Vec<_> = stream::iter(glances).buffered(CALLS_AT_ONCE).try_collect().await?;
        let is_own = |text: &str| text.parse::<Arn>().is_ok_and(|arn| arn.account() == account.id);
        if glances.iter().any(|(text, sighting)| sighting.existence == Existence::Unknown && is_own(text)) {
            eprintln!("warning: without iam:GetRole and iam:GetUser, roles and users that are gone are not noticed");
        }
        // A role that was made again at another path can have two entries, and the one that works counts.
        glances.sort_by_key(|(_, sighting)| sighting.live_entry(None).is_some());
        Ok(glances.into_iter().map(|(text, sighting)| (Key::of_principal(&text), sighting)).collect())
    }

    /// Not the operator's remedy for a 401 or a 403, which is `drover bootstrap`.
    pub fn explain(&self, error: &kube::Error) -> Error {
        let (name, caller, cause) = (&self.cluster.name, &self.account.caller_arn, describe(error));
        let remedy = "use the AWS credentials of the cluster's creator or of another administrator";
        match status_code(error) {
            Some(401) => anyhow!("cluster {name} does not know {caller} (401); {remedy}"),
            Some(403) => anyhow!("cluster {name} denies {caller} (403: {cause}); {remedy}"),
            Some(_) => anyhow!("cluster {name} failed a request: {cause}; it is safe to run this again"),
            None => anyhow!(
                "cluster {name} does not answer at {} ({cause}); run this where there is a route to it",
                self.cluster.endpoint
            ),
        }
    }
}

pub fn explain_aws(error: aws::Error) -> Error {
    match error.kind {
        ErrorKind::Credentials | ErrorKind::Denied => {
            anyhow!("{error}; use the AWS credentials of the cluster's administrator, for example with AWS_PROFILE")
        }
        _ => error.into(),
    }
}
