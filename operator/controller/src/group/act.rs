use drover_core::group::{Action, Facts, Hooks, NodePatch, Scaler, retry};
use drover_core::report::Report;
use drover_core::workload::Pod;
use drover_crds::{NodeGroupStatus, Reason, WorkloadCluster};
use tokio::time::Instant;

use super::observe::Location;
use crate::aws::{self, Account, ErrorKind, Operation, Retagging, Sizes};
use crate::connection::ClusterClient;
use crate::error::ReconcileError;
use crate::kubernetes::{describe, status_code};
use crate::workload::pods::{self, Eviction};
use crate::workload::{events, is_rbac_denial, nodes};

const TAGS_IN_A_CALL: usize = 25;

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
    for patch in patches {
        let Some(seen) = facts.nodes.iter().find(|node| node.name == patch.name) else { continue };
        match nodes::patch(&api.client, seen, patch).await {
            Ok(true) => {
                outcome.nodes.push(patch.name.clone());
                if let Some(event) = &patch.event {
                    events::on_node(&api.client, &patch.name, event.reason, &event.message).await;
                }
            }
            Ok(false) => {}
            Err(error) if status_code(&error) == Some(409) => {}
            Err(error) if matches!(status_code(&error), Some(400 | 403 | 422)) && !is_rbac_denial(&error) => {
                let message = format!(
                    "the cluster refuses a change to node {} ({}); change that policy, or the spec's labels or taints",
                    patch.name,
                    describe(&error)
                );
                outcome.refusal.get_or_insert(Report::stalled(Reason::UpdatingNodes, message));
            }
            Err(error) => return Err(api.error(&error)),
        }
    }
    Ok(outcome)
}

/// Returns the pods that were refused, each with the reason.
pub async fn evict(
    api: Option<&ClusterClient>,
    pods: &[Pod],
    cause: &str,
) -> Result<Vec<(Pod, String)>, ReconcileError> {
    let Some(api) = api else { return Ok(Vec::new()) };
    let mut refusals = Vec::new();
    for pod in pods {
        match pods::evict(&api.client, pod).await.map_err(|error| api.error(&error))? {
            Eviction::Made => {
                tracing::info!(%pod, "evicted");
                events::on_pod(&api.client, pod, "Evicted", &format!("Drover evicted this pod: {cause}")).await;
            }
            Eviction::Needless => {}
            Eviction::Refused(why) => refusals.push((pod.clone(), why)),
        }
    }
    Ok(refusals)
}

async fn announce_termination(api: Option<&ClusterClient>, facts: &Facts, instance_id: &str) {
    let Some(api) = api else { return };
    for node in facts.nodes.iter().filter(|node| node.instance_id == instance_id) {
        events::on_node(&api.client, &node.name, "Terminating", &format!("Drover has terminated {instance_id}")).await;
    }
}

/// Sends the action to AWS. If CloudFormation refuses it outright, notes that in `status` and returns the report.
pub async fn change_aws(
    location: &Location,
    cluster: &WorkloadCluster,
    facts: &Facts,
    action: &Action,
    status: &mut NodeGroupStatus,
) -> Result<Option<Report>, ReconcileError> {
    if let Some(connection) = &location.connection {
        connection.holding.check()?;
    }
    let poller = &location.eks.poller;
    let token = format!("{}{:x}", retry::token_prefix(facts), fastrand::u64(..));
    let operation = Operation { token: &token, service_role: cluster.spec.cloud_formation_role_arn.as_deref() };

    tracing::info!(%action, "changing AWS");
    let outcome = send(&poller.account, &facts.id.cluster, action, operation).await;
    poller.inventory.invalidate(&facts.id);
    poller.hurry();
    let now = Instant::now().into_std();
    if outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::Unknown) {
        poller.inventory.with_filter(&facts.id, |filter| filter.unsettle(now));
    } else {
        status.unanswered_call = None;
    }
    match outcome {
        Ok(new_stack) => {
            poller.inventory.with_filter(&facts.id, |filter| filter.expect(action, now));
            action.note_accepted(facts, status);
            match (action, new_stack) {
                (Action::CreateStack { name, template, .. }, Some(id)) => {
                    poller.inventory.note_created(&facts.id, id, template);
                    // A self-managed revision's Auto Scaling group has its name, and begins without hooks.
                    poller.inventory.note_hooks(&facts.id, name, Hooks { read_at: facts.now, ..Hooks::default() });
                }
                (Action::Terminate { instance_id } | Action::Replace { instance_id }, _) => {
                    announce_termination(location.api(), facts, instance_id).await;
                }
                _ => {}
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
async fn send(aws: &Account, cluster: &str, action: &Action, operation: Operation<'_>) -> aws::Result<Option<String>> {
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
        Action::Terminate { instance_id } => aws.terminate_instance(instance_id, true).await?,
        Action::Replace { instance_id } => aws.terminate_instance(instance_id, false).await?,
        Action::Evict { .. } | Action::Pause | Action::RemoveFinalizer => {}
    }
    Ok(None)
}
