//! Reading what the operator would read, through its own code, for a dry run.

use std::sync::Arc;

use anyhow::Result;
use drover_controller::ReconcileError;
use drover_controller::aws::Inventory;
use drover_controller::connection::ClusterClient;
use drover_controller::group::{FactReader, read_stacks};
use drover_controller::kubernetes;
use drover_controller::workload::config_maps::{AWS_AUTH, LEDGER};
use drover_controller::workload::is_rbac_denial;
use drover_controller::workload::reads::Reader;
use drover_core::access::{Ledger, salvage};
use drover_core::fleet::Fleet;
use drover_core::group::{self, Facts, GroupStacks, Node};
use drover_core::iam::permission_set;
use drover_core::stack::GroupId;
use drover_core::workload::{Pod, Read, Workloads};
use drover_core::{cluster, precheck};
use drover_crds::{NodeGroup, Reason, WorkloadCluster, keys};
use drover_tools::preview::{AccessFacts, DryRun, Need, Preview, Scope};
use jiff::Timestamp;
use k8s_openapi::api::core::v1 as k8s;
use kube::ResourceExt;

use crate::cli::connect;

pub async fn preview(
    mut scope: Scope,
    resource: WorkloadCluster,
    live: &[WorkloadCluster],
    fleet: &Fleet,
) -> Result<Preview> {
    let api = connect::read_only(&resource).await?;
    if let Err(duplicate) = cluster::check_sole(&resource, &api.cluster.arn, live) {
        return Ok(scope.into_stalled_preview(&duplicate));
    }
    let (groups, access) = (groups(&api, &mut scope, &resource, fleet).await?, access(&api).await?);
    let mut dry_run = DryRun::new(scope, resource, (*api.cluster).clone(), groups, access, Timestamp::now());
    while let Err(need) = dry_run.run() {
        Box::pin(fetch(&api, need, &mut dry_run)).await?;
    }
    Ok(dry_run.into_preview())
}

async fn groups(
    api: &ClusterClient,
    scope: &mut Scope,
    resource: &WorkloadCluster,
    fleet: &Fleet,
) -> Result<Vec<Facts>> {
    let groups: Vec<NodeGroup> = scope.open_groups().cloned().collect();
    if groups.is_empty() {
        return Ok(Vec::new());
    }
    // Stacks are found by their tags, so a group that is applied again after `Orphan` is seen to keep its nodes.
    let inventory = Inventory::of(&api.account).await?;
    let nodes = all_nodes(api).await?;

    let edited = scope.fleet_within(fleet);
    let mut all = Vec::new();
    for group in groups {
        let (namespace, name) = (group.namespace().unwrap_or_default(), group.name_any());
        let id = GroupId { cluster: api.cluster.name.clone(), namespace, name };
        let fleet = edited.around(&group, resource);
        match read_stacks(&api.account, &inventory, &id, &group, false).await {
            Ok(GroupStacks { role_stacks, revisions }) => all.push(Facts {
                windows: resource.spec.maintenance_windows.clone(),
                orphans: fleet.orphans_beside(&group, &id, || inventory.groups()),
                fleet,
                is_teardown: precheck::confirms_deletion(&resource.metadata),
                role_stacks,
                revisions,
                nodes: nodes.clone().into(),
                ..Facts::new(Arc::new(group), id, Some(api.cluster.clone()), Timestamp::now())
            }),
            Err(ReconcileError::Failed(report)) if report.reason == Reason::StackConflict => {
                scope.stall(&group, &report);
            }
            Err(error) => return Err(error.into()),
        }
    }
    Ok(all)
}

async fn all_nodes(api: &ClusterClient) -> Result<Vec<Arc<Node>>> {
    Ok(api.list(|node: k8s::Node| Some(Arc::new(Node::from(node)))).await?)
}

async fn access(api: &ClusterClient) -> Result<AccessFacts> {
    let read = |name| api.config_map(name);
    let (aws_auth, ledger, salvage) = tokio::try_join!(read(AWS_AUTH), read(LEDGER), read(salvage::CONFIG_MAP))?;
    Ok(AccessFacts {
        is_paused: aws_auth.has_annotation(keys::PAUSED),
        aws_auth: aws_auth.data,
        ledger: Ledger::read(&ledger.data).map_err(ReconcileError::from)?,
        salvage: salvage.data,
        entries: api.account.entries_of(&api.cluster, &[]).await?,
    })
}

async fn fetch(api: &ClusterClient, need: Need, dry_run: &mut DryRun) -> Result<()> {
    let (account, cluster) = (&api.account, &api.cluster.name);
    match need {
        Need::Group { group, need } => {
            // Besides a lookup, only pods need nodes or groups, and those are read once for all the groups.
            let nodes = if *need == group::Need::Lookups { all_nodes(api).await? } else { Vec::new() };
            let reader = FactReader { account, api: Some(api), nodes: &|| nodes.clone(), groups: &Vec::new };
            reader.fetch(*need, dry_run.facts_of(&group)).await?;
        }
        Need::PhysicalIds { group, stack_id } => {
            dry_run.absorb_physical_ids(&group, account.describe_stack_resources(&stack_id).await?);
        }
        Need::PermissionSets => dry_run.absorb_roles(&account.list_roles(permission_set::PATH).await?),
        Need::RoleUsage => dry_run.absorb_role_usage(account.role_usage(cluster).await?),
        Need::Workloads(groups) => dry_run.absorb_workloads(workloads(api, groups).await?),
        Need::Principals(principals) => {
            for arn in principals {
                dry_run.absorb_existence(arn.key(), account.existence_unless_denied(&arn).await?);
            }
        }
        Need::EntryObservations(principals) => {
            for (arn, listed) in principals {
                dry_run.absorb_observation(&arn.key(), &account.observe_entry(cluster, &arn, listed.as_deref()).await?);
            }
        }
    }
    Ok(())
}

async fn workloads(api: &ClusterClient, groups: Vec<Arc<NodeGroup>>) -> Result<Workloads> {
    let mut workloads = Workloads::default();
    let nodes = all_nodes(api).await?;
    for pod in api.list(|pod: k8s::Pod| Some(Pod::from(pod))).await? {
        workloads.pods.entry(pod.node.clone().unwrap_or_default()).or_default().push(pod);
    }
    let volumes = workloads.require_volumes(workloads.pods.values().flatten()).err();
    let reader = Reader { client: &api.client, nodes: &|| nodes.clone(), groups: &|| groups.clone() };
    reader.read(Read::Neighbourhood, &mut workloads).await.map_err(|error| api.error(&error))?;
    for (read, subject) in volumes.map(|read| (read, "volumes")).into_iter().chain([(Read::Prospects, "autoscalers")]) {
        match reader.read(read, &mut workloads).await {
            Err(error) if is_rbac_denial(&error) => {
                eprintln!("warning: {subject} are left out of where pods could go: {}", kubernetes::describe(&error));
            }
            other => other.map_err(|error| api.error(&error))?,
        }
    }
    Ok(workloads)
}
