//! `drover import`: a live cluster's eksctl stacks and aws-auth as manifests. It only reads.

use std::collections::BTreeSet;

use anyhow::{Result, anyhow};
use clap::Args;
use drover_core::access::{AwsAuth, Data, Key, Ledger};
use drover_core::adopt::StackObservation;
use drover_core::stack::GroupId;
use drover_tools::import::{Grants, import};

use super::bootstrap::rbac;
use super::connect::{connect, explain_aws};
use super::management;
use super::output::Exit;
use super::output::{self, ManifestFormat};
use drover_controller::aws::{self, Target};
use drover_controller::connection::ClusterClient;
use drover_controller::lease_guard::LeaseGuard;
use drover_controller::workload::config_maps::{AWS_AUTH, LEDGER};

#[derive(Args)]
pub struct Arguments {
    /// The cluster's name in EKS.
    #[arg(long, value_name = "NAME")]
    cluster: String,
    /// The cluster's AWS region.
    #[arg(long)]
    region: String,
    /// json gives one List.
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: ManifestFormat,
    #[command(flatten)]
    management: management::Flags,
}

pub async fn run(Arguments { cluster, region, output, management }: Arguments) -> Result<Exit> {
    let namespace = management.namespace()?;
    let api = connect(&cluster, &Target { region, assume_role: None }, LeaseGuard::default()).await?;
    let ClusterClient { account, cluster, .. } = &api;

    let stacks = unadopted_stacks(&api).await.map_err(explain_aws)?;
    let aws_auth = if cluster.reads_aws_auth() { api.config_map(AWS_AUTH).await?.data } else { Data::new() };
    let ledger = api.config_map(LEDGER).await?.data;
    let mut entries = BTreeSet::new();
    if cluster.has_access_entries() {
        let principals = account.list_access_entries(&cluster.name).await.map_err(explain_aws)?;
        entries.extend(principals.iter().map(|principal| Key::of_principal(principal)));
    }
    let role_usage = account.role_usage(&cluster.name).await.map_err(explain_aws)?;
    let grants = Grants {
        aws_auth: &AwsAuth::read(&aws_auth),
        ledger: &Ledger::read(&ledger).map_err(|report| anyhow!(report.message))?,
        entries: &entries,
        role_usage: &role_usage,
        operator_group: rbac::GROUP,
    };

    let import = import(cluster, &namespace, &stacks, grants);
    for (level, messages) in [("note", &import.notes), ("warning", &import.warnings)] {
        for message in messages {
            eprintln!("{level}: {message}");
        }
    }
    output::print_resources(&import.resources, output)?;
    Ok(if import.warnings.is_empty() { Exit::Success } else { Exit::Findings })
}

/// By name, so that the same cluster always gives the same manifests.
async fn unadopted_stacks(
    ClusterClient { account, cluster, .. }: &ClusterClient,
) -> Result<Vec<StackObservation>, aws::Error> {
    let mut stacks = account.describe_stacks(&|stack| stack.eksctl_group(&cluster.name).is_some()).await?;
    stacks.sort_by(|a, b| a.name.cmp(&b.name));
    if stacks.is_empty() {
        eprintln!("note: cluster {} has no eksctl node groups", cluster.name);
    }
    let mut observations = Vec::new();
    for stack in stacks {
        match stack.owner() {
            Some((GroupId { namespace, name, .. }, _)) => {
                eprintln!("note: NodeGroup {namespace}/{name} has already adopted stack {}", stack.name);
            }
            None => observations.push(account.candidate(cluster, &stack.name).await?),
        }
    }
    Ok(observations)
}
