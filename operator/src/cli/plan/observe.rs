//! Reading what the operator would read, for a rehearsal.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow};
use drover_core::access::{Ledger, Verdict, salvage};
use drover_core::adopt::Reads;
use drover_core::group::{self, Facts, Node, Revision};
use drover_core::preview::{AccessFacts, Need, Preview, Rehearsal, Scope};
use drover_core::stack::GroupId;
use drover_core::workload::{Pod, Read, Workloads};
use drover_core::{cluster, gate};
use drover_crds::{NodeGroup, NodeType, Reason, WorkloadCluster, keys};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1 as k8s;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use crate::aws::inventory::{Holdings, Inventory};
use crate::aws::survey::Surveyor;
use crate::cli::access::visit::Visit;
use crate::controller::fault::Fault;
use crate::controller::group::{read_holdings, windows};
use crate::kubernetes;
use crate::workload::config_maps::{AWS_AUTH, LEDGER};
use crate::workload::is_rbac_denial;
use crate::workload::reads::Reader;

pub async fn preview(mut scope: Scope, resource: WorkloadCluster, live: &[WorkloadCluster]) -> Result<Preview> {
    let visit = super::visit::read_only(&resource).await?;
    if let Err(duplicate) = cluster::check_sole(&resource, &visit.cluster.arn, live) {
        return Ok(scope.into_stalled_preview(&duplicate));
    }
    let (groups, access) = (groups(&visit, &mut scope, &resource).await?, access(&visit).await?);
    let mut rehearsal = Rehearsal::new(scope, resource, visit.cluster.clone(), groups, access, Timestamp::now());
    while let Err(need) = rehearsal.run() {
        fetch(&visit, need, &mut rehearsal).await?;
    }
    Ok(rehearsal.into_preview())
}

async fn groups(visit: &Visit, scope: &mut Scope, resource: &WorkloadCluster) -> Result<Vec<Facts>> {
    let groups: Vec<NodeGroup> = scope.open_groups().cloned().collect();
    if groups.is_empty() {
        return Ok(Vec::new());
    }
    // Stacks are found by their tags, so a group that is applied again after `Orphan` is seen to keep its nodes.
    let inventory = Inventory::default();
    inventory.absorb(visit.account.stacks(|stack| stack.owner().is_some()).await?, Vec::new(), Instant::now());
    let nodes = list(visit, |node: k8s::Node| Some(Arc::new(Node::from(node)))).await?;

    let (cluster, mut all) = (Arc::new(visit.cluster.clone()), Vec::new());
    for group in groups {
        let (namespace, name) = (group.namespace().unwrap_or_default(), group.name_any());
        let id = GroupId { cluster: cluster.name.clone(), namespace, name };
        let Holdings { role_stacks, revisions } = match read_holdings(&visit.account, &inventory, &id, &group, false)
            .await
        {
            Ok(holdings) => holdings,
            Err(Fault::Failed(report)) if report.reason == Reason::StackConflict => {
                scope.stall(&group, &report);
                continue;
            }
            Err(Fault::Failed(report)) => return Err(anyhow!(report.message)),
            Err(Fault::Stale) => return Err(anyhow!("the stacks of {} changed meanwhile; run this again", id.name)),
        };
        let mut facts = Facts {
            group: Arc::new(group),
            id,
            cluster: Some(cluster.clone()),
            windows: resource.spec.maintenance_windows.clone(),
            is_teardown: gate::confirms_deletion(&resource.metadata),
            now: Timestamp::now(),
            watched_since: Timestamp::now(),
            first_retry: SignedDuration::ZERO,
            settle_time: SignedDuration::ZERO,
            is_nudged: false,
            role_stacks,
            revisions,
            nodes: Vec::new(),
            verdict: Verdict::default(),
            lookups: None,
            access: None,
            survey: None,
            evidence: None,
            rolling_ahead: None,
            workloads: Workloads::default(),
            causes: BTreeMap::new(),
            role_rights: BTreeMap::new(),
            eksctl: Reads::default(),
        };
        if let Err(group::Need::Candidate { stack_name }) = facts.adoption() {
            facts.eksctl.candidate = Some(visit.account.candidate(&cluster, &stack_name).await?);
        }
        let adopted = facts.adoption().ok().flatten().and_then(Result::ok);
        let instances = facts.revisions.iter().chain(&adopted).flat_map(Revision::instances);
        let instances: BTreeSet<_> = instances.map(|instance| &instance.id).collect();
        facts.nodes = nodes.iter().filter(|node| instances.contains(&node.instance_id)).cloned().collect();
        match drover_core::unreadable::check_nodes(&facts.nodes) {
            Ok(()) => all.push(facts),
            Err(report) => scope.stall(&facts.group, &report),
        }
    }
    Ok(all)
}

async fn access(visit: &Visit) -> Result<AccessFacts> {
    let read = |name| visit.config_map(name);
    let (aws_auth, ledger, salvage) = tokio::try_join!(read(AWS_AUTH), read(LEDGER), read(salvage::CONFIG_MAP))?;
    Ok(AccessFacts {
        is_paused: aws_auth.has_annotation(keys::PAUSED),
        aws_auth: aws_auth.data,
        ledger: Ledger::read(&ledger.data).map_err(|report| anyhow!(report.message))?,
        salvage: salvage.data,
        entries: visit.account.entries_of(&visit.cluster, &[]).await?,
    })
}

async fn fetch(visit: &Visit, need: Need, rehearsal: &mut Rehearsal) -> Result<()> {
    let Visit { account, cluster, client } = visit;
    match need {
        Need::Lookups { group, spec, image } => {
            let mut lookups = account.look_up(&spec, cluster, &image).await?;
            if spec.family().node_type() == NodeType::Windows {
                windows::read_into(&mut lookups.windows, client).await.map_err(|error| visit.explain(&error))?;
            }
            rehearsal.absorb_lookups(&group, lookups);
        }
        Need::RoleRights { group, role } => {
            rehearsal.absorb_role_rights(&group, &role, account.rights_of(role.name()).await?);
        }
        Need::Survey => {
            let survey = Surveyor::new(account.clone(), cluster.name.clone()).survey().await?;
            rehearsal.absorb_survey(Arc::unwrap_or_clone(survey));
        }
        Need::Workloads(groups) => rehearsal.absorb_workloads(workloads(visit, groups).await?),
        Need::Principals(principals) => {
            for arn in principals {
                rehearsal.absorb_existence(arn.key(), account.existence_unless_denied(&arn).await?);
            }
        }
        Need::Sightings(principals) => {
            for (arn, listed) in principals {
                rehearsal.absorb_sighting(&arn.key(), &account.sighting(&cluster.name, &arn, listed.as_deref()).await?);
            }
        }
    }
    Ok(())
}

async fn workloads(visit: &Visit, groups: Vec<Arc<NodeGroup>>) -> Result<Workloads> {
    let mut workloads = Workloads::default();
    let nodes = list(visit, |node: k8s::Node| Some(Arc::new(Node::from(node)))).await?;
    for pod in list(visit, |pod: k8s::Pod| Some(Pod::from(pod))).await? {
        workloads.pods.entry(pod.node.clone().unwrap_or_default()).or_default().push(pod);
    }
    let volumes = workloads.require_volumes(workloads.pods.values().flatten()).err();
    let reader = Reader { client: &visit.client, nodes: &|| nodes.clone(), groups: &|| groups.clone() };
    reader.read(Read::Neighbourhood, &mut workloads).await.map_err(|error| visit.explain(&error))?;
    for (read, subject) in volumes.map(|read| (read, "volumes")).into_iter().chain([(Read::Prospects, "autoscalers")]) {
        match reader.read(read, &mut workloads).await {
            Err(error) if is_rbac_denial(&error) => {
                eprintln!("warning: {subject} are left out of where pods could go: {}", kubernetes::describe(&error));
            }
            other => other.map_err(|error| visit.explain(&error))?,
        }
    }
    Ok(workloads)
}

async fn list<K, T>(visit: &Visit, keep: impl Fn(K) -> Option<T>) -> Result<Vec<T>>
where
    K: kube::Resource<DynamicType = ()> + kubernetes::Decode,
{
    let api = Api::all(visit.client.clone());
    kubernetes::list(&api, ListParams::default(), keep).await.map_err(|error| visit.explain(&error))
}
