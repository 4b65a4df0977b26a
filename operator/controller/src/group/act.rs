use std::collections::BTreeMap;
use std::time::Duration;

use drover_core::group::{Action, Facts, Hooks, Node, NodePatch, Scaler, retry};
use drover_core::report::Report;
use drover_core::workload::Pod;
use drover_crds::{NodeGroupStatus, Reason, WorkloadCluster};
use futures::future::join_all;
use jiff::Timestamp;
use tokio::time::Instant;

use super::observe::Location;
use crate::aws::{self, ErrorKind, Operation, Retagging, Sizes};
use crate::connection::ClusterClient;
use crate::error::ReconcileError;
use crate::kubernetes::{describe, several_at_once, status_code};
use crate::workload::pods::{self, Eviction};
use crate::workload::{events, is_rbac_denial, nodes};

const TAGS_IN_A_CALL: usize = 25;
/// After this long, the terminations that are left wait for another direct read.
const DECISION_KEEPS: Duration = Duration::from_secs(8);

#[derive(Default)]
pub struct Patched {
    /// The names of the nodes that were changed.
    pub nodes: Vec<String>,
    /// An admission policy has refused a patch. Like a node that keeps changing, that holds up no other.
    pub refusal: Option<Report>,
}

pub async fn patch_nodes(
    api: Option<&ClusterClient>,
    facts: &Facts,
    patches: &[NodePatch],
) -> Result<Patched, ReconcileError> {
    let mut outcome = Patched::default();
    let Some(api) = api else { return Ok(outcome) };
    let nodes: BTreeMap<_, _> = facts.nodes.iter().map(|node| (&node.name, node)).collect();
    // One node is back in service before another is taken out.
    let (returning, others): (Vec<_>, Vec<_>) = patches.iter().partition(|patch| patch.cordon == Some(false));
    let mut may_cordon = true;
    for patches in [returning, others] {
        let allowed = patches.iter().filter(|patch| may_cordon || patch.cordon != Some(true));
        let seen = allowed.filter_map(|patch| Some(patch_node(api, nodes.get(&patch.name)?, patch)));
        for Patched { nodes, refusal } in several_at_once(seen.collect()).await? {
            outcome.nodes.extend(nodes);
            outcome.refusal = outcome.refusal.or(refusal);
        }
        may_cordon = outcome.nodes.len() == patches.len();
    }
    Ok(outcome)
}

async fn patch_node(api: &ClusterClient, seen: &Node, patch: &NodePatch) -> Result<Patched, ReconcileError> {
    match nodes::patch(&api.client, seen, patch).await {
        Ok(true) => {
            if let Some(event) = &patch.event {
                events::on_node(&api.client, &patch.name, event.reason, &event.message).await;
            }
            Ok(Patched { nodes: vec![patch.name.clone()], refusal: None })
        }
        Ok(false) => Ok(Patched::default()),
        Err(error) if status_code(&error) == Some(409) => Ok(Patched::default()),
        Err(error) if matches!(status_code(&error), Some(400 | 403 | 422)) && !is_rbac_denial(&error) => {
            let message = format!(
                "the cluster refuses a change to node {} ({}); change that policy, or the spec's labels or taints",
                patch.name,
                describe(&error)
            );
            Ok(Patched { nodes: Vec::new(), refusal: Some(Report::stalled(Reason::UpdatingNodes, message)) })
        }
        Err(error) => Err(api.error(&error)),
    }
}

/// Returns the pods that were refused, each with the reason.
pub async fn evict(
    api: Option<&ClusterClient>,
    pods: &[Pod],
    cause: &str,
) -> Result<Vec<(Pod, String)>, ReconcileError> {
    let Some(api) = api else { return Ok(Vec::new()) };
    let refusals = several_at_once(pods.iter().map(|pod| evict_one(api, pod, cause)).collect()).await?;
    Ok(pods.iter().zip(refusals).filter_map(|(pod, why)| Some((pod.clone(), why?))).collect())
}

/// Returns why, if it is refused.
pub async fn evict_one(api: &ClusterClient, pod: &Pod, cause: &str) -> Result<Option<String>, ReconcileError> {
    match pods::evict(&api.client, pod).await.map_err(|error| api.error(&error))? {
        Eviction::Made => {
            tracing::info!(%pod, "evicted");
            events::on_pod(&api.client, pod, "Evicted", &format!("Drover evicted this pod: {cause}")).await;
            Ok(None)
        }
        Eviction::Needless => Ok(None),
        Eviction::Refused(why) => Ok(Some(why)),
    }
}

async fn announce_termination(api: Option<&ClusterClient>, facts: &Facts, instance_id: &str) {
    let Some(api) = api else { return };
    for node in facts.nodes.on(instance_id) {
        events::on_node(&api.client, &node.name, "Terminating", &format!("Drover has terminated {instance_id}")).await;
    }
}

/// Sends the action to AWS, and notes in `status` what has been accepted. Returns a report if CloudFormation refuses it
/// outright.
pub async fn change_aws(
    location: &Location,
    cluster: &WorkloadCluster,
    facts: &Facts,
    action: &Action,
    status: &mut NodeGroupStatus,
) -> Result<Option<Report>, ReconcileError> {
    location.check_lease()?;
    let poller = &location.eks.poller;
    let token = format!("{}{:x}", retry::token_prefix(facts), fastrand::u64(..));
    let operation = Operation { token: &token, service_role: cluster.spec.cloud_formation_role_arn.as_deref() };

    tracing::info!(%action, "changing AWS");
    let mut terminated = Vec::new();
    let outcome = send(location, action, operation, &mut terminated).await;
    action.note_sent(terminated.len() + usize::from(outcome.is_err()), facts, status);
    let part = Action::Terminate { instance_ids: terminated };
    let accepted = if part.terminated().is_empty() { outcome.is_ok().then_some(action) } else { Some(&part) };
    poller.inventory.invalidate(&facts.id);
    poller.hurry();
    let now = Instant::now().into_std();
    if let Some(accepted) = accepted {
        poller.inventory.with_filter(&facts.id, |filter| filter.expect(accepted, now));
        accepted.note_accepted(facts, status);
    }
    if outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::Unknown) {
        poller.inventory.with_filter(&facts.id, |filter| filter.unsettle(now));
    } else {
        status.unanswered_call = None;
    }
    join_all(
        accepted.into_iter().flat_map(Action::terminated).map(|id| announce_termination(location.api(), facts, id)),
    )
    .await;
    if let Action::CreateStack { name, .. } = action {
        // A self-managed revision's Auto Scaling group has its name, and none of the hooks of an earlier namesake.
        let read_at = if matches!(outcome, Ok(Some(_))) { facts.now } else { Timestamp::UNIX_EPOCH };
        poller.inventory.note_hooks(&facts.id, name, Hooks { read_at, ..Hooks::default() });
    }
    match outcome {
        Ok(new_stack) => {
            if let (Action::CreateStack { template, .. }, Some(id)) = (action, new_stack) {
                poller.inventory.note_created(&facts.id, id, template);
            }
            Ok(None)
        }
        Err(error) if matches!(error.kind, ErrorKind::Refused | ErrorKind::Denied) => {
            retry::note_refusal(status, facts, action, &error.to_string()).map(Some).ok_or_else(|| error.into())
        }
        Err(error) => Err(error.into()),
    }
}

/// Returns the id of the stack, if it has made one. A name that is taken is no failure: an earlier request has landed,
/// and the next read shows it.
async fn send(
    location: &Location,
    action: &Action,
    operation: Operation<'_>,
    terminated: &mut Vec<String>,
) -> aws::Result<Option<String>> {
    let (aws, cluster) = (location.eks.account(), &location.id.cluster);
    match action {
        Action::CreateStack { name, template, tags } => return aws.create_stack(name, template, tags, operation).await,
        Action::UpdateStack { id, template } => aws.update_stack(id, template, None, operation).await?,
        Action::DeleteStack { id } => aws.delete_stack(id, operation).await?,
        Action::AdoptStack { id, template, tags } => {
            aws.update_stack(id, template, Some(Retagging { tags, rolls_back: false }), operation).await?;
        }
        Action::EmptyStack { id, template, tags } => {
            aws.update_stack(id, template, Some(Retagging { tags, rolls_back: true }), operation).await?;
        }
        Action::UnprotectAndDeleteStack { id } => {
            aws.lift_termination_protection(id).await?;
            aws.delete_stack(id, operation).await?;
        }
        &Action::Resize { ref scaler, min, max, desired } => match scaler {
            Scaler::ScalingGroup(name) => aws.resize_scaling_group(name, Sizes { min, max, desired }).await?,
            Scaler::ManagedGroup(name) => aws.resize_managed_group(cluster, name, Sizes { min, max, desired }).await?,
        },
        Action::SuspendProcesses { scaling_group, processes } => {
            aws.suspend_processes(scaling_group, processes).await?;
        }
        Action::ResumeProcesses { scaling_group, processes } => aws.resume_processes(scaling_group, processes).await?,
        // A group takes only so many tags, so those that go make room first.
        Action::TagScalingGroup { scaling_group, set, remove } => {
            for keys in remove.chunks(TAGS_IN_A_CALL) {
                aws.untag_scaling_group(scaling_group, keys).await?;
            }
            for tags in Vec::from_iter(set.clone()).chunks(TAGS_IN_A_CALL) {
                aws.tag_scaling_group(scaling_group, &tags.iter().cloned().collect()).await?;
            }
        }
        Action::Terminate { instance_ids } => {
            let began = Instant::now();
            for id in instance_ids {
                aws.terminate_instance(id, true).await?;
                terminated.push(id.clone());
                if began.elapsed() > DECISION_KEEPS || location.check_lease().is_err() {
                    break;
                }
            }
        }
        Action::Replace { instance_id } => aws.terminate_instance(instance_id, false).await?,
        Action::Evict { .. } | Action::Pause | Action::RemoveFinalizer => {}
    }
    Ok(None)
}
