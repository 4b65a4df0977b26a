//! `drover leave`: orphans a cluster's resources, and then takes Drover out of the cluster.
//!
//! Drover's rights go last, since the operator needs them to leave the groups working. Each step is worked out from
//! what is there, so the command can be stopped anywhere and run again.

mod journal;
mod resources;
mod workload;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use drover_core::text::some_of;
use drover_tools::leave::Resource;

use self::journal::Journal;
use self::resources::Resources;
use self::workload::Workload;
use super::management;
use super::output::{Exit, Format};

const POLL: Duration = Duration::from_millis(500);

#[derive(Args)]
pub struct Arguments {
    /// The WorkloadCluster.
    #[arg(long, value_name = "NAME")]
    cluster: String,
    /// The cluster's name in EKS, to finish after the WorkloadCluster is gone. [default: that of --cluster]
    #[arg(long, value_name = "NAME", requires = "region")]
    eks_name: Option<String>,
    /// The cluster's AWS region, to finish after the WorkloadCluster is gone.
    #[arg(long)]
    region: Option<String>,
    /// How long to wait for the operator.
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = super::run::duration)]
    timeout: Duration,
    /// Change nothing, and print what would be done.
    #[arg(long)]
    dry_run: bool,
    /// The output's format.
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    management: management::Flags,
}

pub async fn run(arguments: Arguments) -> Result<Exit> {
    let mut journal = Journal::new(arguments.output, arguments.dry_run);
    let outcome = Box::pin(leave(&arguments, &mut journal)).await;
    // What was done before a failure is printed too.
    let exit = journal.finish();
    outcome.and(exit)
}

async fn leave(arguments: &Arguments, journal: &mut Journal) -> Result<()> {
    let management = arguments.management.connect().await?;
    let resources = Resources::new(&management, &arguments.cluster);
    let cluster = resources.cluster().await?;
    let workload = match &cluster {
        Some(cluster) if cluster.has_no_eks_cluster() => None,
        _ => Some(reach(arguments, cluster.as_ref()).await?),
    };

    // Whatever is refused is refused before anything is written.
    let (strangers, dependents): (Vec<_>, Vec<_>) =
        resources.dependents().await?.into_iter().partition(|it| it.is_stranger_to(cluster.as_ref()));
    if let Some(workload) = &workload {
        let draining = workload.draining_groups().await?;
        let is_draining = |it: &Resource| draining.contains(&(it.namespace().into(), it.metadata.name.clone()));
        if let Some(cause) = dependents.iter().find_map(|it| it.blocked_by(cluster.as_ref(), is_draining(it))) {
            bail!("{cause}; nothing was changed");
        }
    }
    let from_git = some_of(cluster.iter().chain(&dependents).filter(|it| it.is_from_git()));
    if !from_git.is_empty() {
        eprintln!("note: Argo CD or Flux applies {from_git}; suspend its sync, and remove them from Git afterwards");
    }
    for stranger in strangers {
        journal.kept(&stranger, "its namespace is not allowed, so Drover has made nothing for it")?;
    }

    let deadline = Instant::now() + arguments.timeout;
    resources.orphan_all(cluster.as_ref(), deadline, journal).await?;
    if let Some(cluster) = &cluster {
        resources.delete_cluster(cluster, deadline, journal).await?;
    }
    let Some(workload) = workload else { return Ok(()) };
    let finish = async {
        match rival(&resources, cluster.as_ref(), &workload, deadline, journal.is_dry_run).await? {
            Some(rival) => journal.kept("Drover's access and ledger", &format!("{rival} manages the cluster too")),
            None => workload.remove_drover(journal).await,
        }
    };
    finish.await.with_context(|| {
        format!("the resources are gone; to finish, run this command again with `{}`", workload.flags())
    })
}

async fn reach(arguments: &Arguments, cluster: Option<&Resource>) -> Result<Workload> {
    let Arguments { cluster: name, eks_name, region, dry_run, .. } = arguments;
    let Some(cluster) = cluster else {
        let region = region.as_ref().with_context(|| {
            format!(
                "there is no WorkloadCluster {name}; correct --cluster or --context, or, to finish leaving, give the \
                 cluster's --region, and its --eks-name if that differs"
            )
        })?;
        return Box::pin(Workload::reach(eks_name.as_ref().unwrap_or(name), region, None, *dry_run)).await;
    };
    let (its_name, its_region) = (cluster.eks_name(), cluster.region());
    let is_same =
        region.as_ref().is_none_or(|it| it == its_region) && eks_name.as_ref().is_none_or(|it| it == its_name);
    ensure!(
        is_same,
        "{cluster} is for {its_name} in {its_region}, and not for the cluster that you give; correct --cluster"
    );
    Box::pin(Workload::reach(its_name, its_region, cluster.recorded_arn(), *dry_run)).await
}

/// Whatever else needs Drover's access to the cluster.
async fn rival(
    resources: &Resources<'_>,
    own: Option<&Resource>,
    workload: &Workload,
    deadline: Instant,
    is_dry_run: bool,
) -> Result<Option<String>> {
    let is_own = |other: &Resource| own.is_some_and(|own| own.metadata.uid == other.metadata.uid);
    if let Some(other) = resources.clusters().await?.iter().find(|it| !is_own(it) && workload.is_target_of(it)) {
        return Ok(Some(other.to_string()));
    }
    let is_held = match own {
        // Its own operator has not been made to let go.
        Some(own) if is_dry_run => own.is_held_by_another_installation(),
        _ => workload.is_lease_renewed(deadline).await?,
    };
    Ok(is_held.then(|| "another installation of Drover".into()))
}
