use drover_core::group::{Action, Facts, NodePatch, Scaler, retry};
use drover_core::report::Report;
use drover_core::workload::Pod;
use drover_crds::{NodeGroupStatus, Reason};

use super::observe::Observer;
use crate::aws::{ErrorKind, OnFailure, Operation};
use crate::controller::fault::Fault;
use crate::kubernetes::{describe, status_code};
use crate::workload::pods::{self, Eviction};
use crate::workload::{events, is_rbac_denial, nodes};

/// Returns a report if an admission policy refused a patch. Like a node that keeps changing, that holds up no other.
pub async fn patch_nodes(
    observer: &Observer<'_>,
    facts: &Facts,
    patches: &[NodePatch],
) -> Result<Option<Report>, Fault> {
    let Some(session) = observer.session() else { return Ok(None) };
    let mut refusal = None;
    for patch in patches {
        let Some(seen) = facts.nodes.iter().find(|node| node.name == patch.name) else { continue };
        match (nodes::patch(&session.client, seen, patch).await, &patch.event) {
            (Ok(true), Some(event)) => {
                events::on_node(&session.client, &patch.name, event.reason, &event.message).await;
            }
            (Ok(_), _) => {}
            (Err(error), _) if status_code(&error) == Some(409) => {}
            (Err(error), _) if matches!(status_code(&error), Some(400 | 403 | 422)) && !is_rbac_denial(&error) => {
                let message = format!(
                    "the cluster refuses a change to node {} ({}); change that policy, or the spec's labels or taints",
                    patch.name,
                    describe(&error)
                );
                refusal.get_or_insert(Report::stalled(Reason::UpdatingNodes, message));
            }
            (Err(error), _) => return Err(session.fault(&error)),
        }
    }
    Ok(refusal)
}

/// Returns the pods that were refused, each with the reason.
pub async fn evict(observer: &Observer<'_>, pods: &[Pod], cause: &str) -> Result<Vec<(Pod, String)>, Fault> {
    let Some(session) = observer.session() else { return Ok(Vec::new()) };
    let mut refusals = Vec::new();
    for pod in pods {
        match pods::evict(&session.client, pod).await.map_err(|error| session.fault(&error))? {
            Eviction::Made => {
                tracing::info!(%pod, "evicted");
                events::on_pod(&session.client, pod, "Evicted", &format!("Drover evicted this pod: {cause}")).await;
            }
            Eviction::Needless => {}
            Eviction::Refused(why) => refusals.push((pod.clone(), why)),
        }
    }
    Ok(refusals)
}

async fn announce_termination(observer: &Observer<'_>, facts: &Facts, instance_id: &str) {
    let Some(session) = observer.session() else { return };
    for node in facts.nodes.iter().filter(|node| node.instance_id == instance_id) {
        events::on_node(&session.client, &node.name, "Terminating", &format!("Drover has terminated {instance_id}"))
            .await;
    }
}

/// Sends the action to AWS. If CloudFormation refuses it outright, notes that in `status` and returns the report.
pub async fn change_aws(
    observer: &Observer<'_>,
    facts: &Facts,
    action: &Action,
    status: &mut NodeGroupStatus,
) -> Result<Option<Report>, Fault> {
    if let Some(session) = observer.session() {
        session.holding.check()?;
    }
    let (account, poller) = (observer.site.account(), &observer.site.poller);
    let cluster = observer.context.stores.cluster(&facts.group.spec.cluster).ok_or(Fault::Stale)?;
    let token = format!("{}{:x}", retry::token_prefix(facts), fastrand::u64(..));
    let operation = Operation { token: &token, service_role: cluster.spec.cloud_formation_role_arn.as_deref() };

    tracing::info!(%action, "changing AWS");
    let outcome = match action {
        Action::CreateStack { name, template, tags } => {
            let created = account.create_stack(name, template, tags, operation).await;
            created.map(|id| id.into_iter().for_each(|id| poller.inventory.note_created(&facts.id, id, template)))
        }
        Action::UpdateStack { id, template } => account.update_stack(id, template, operation).await,
        Action::DeleteStack { id } => account.delete_stack(id, operation).await,
        Action::AdoptStack { id, template, tags } => {
            account.retag_stack(id, template, tags, OnFailure::Stay, operation).await
        }
        Action::EmptyStack { id, template, tags } => {
            account.retag_stack(id, template, tags, OnFailure::RollBack, operation).await
        }
        Action::UnprotectAndDeleteStack { id } => account.unprotect_and_delete_stack(id, operation).await,
        &Action::Resize { scaler: Scaler::ScalingGroup(ref name), min, max, desired } => {
            account.resize_scaling_group(name, min, max, desired).await
        }
        &Action::Resize { scaler: Scaler::ManagedGroup(ref name), min, max, desired } => {
            account.resize_managed_group(&facts.id.cluster, name, min, max, desired).await
        }
        Action::SuspendProcesses { scaling_group, processes } => {
            account.suspend_processes(scaling_group, processes).await
        }
        Action::ResumeProcesses { scaling_group, processes } => {
            account.resume_processes(scaling_group, processes).await
        }
        Action::TagScalingGroup { scaling_group, set, remove } => {
            account.tag_scaling_group(scaling_group, set, remove).await
        }
        Action::Terminate { instance_id } => account.terminate_and_shrink(instance_id).await,
        Action::Evict { .. } | Action::Pause | Action::RemoveFinalizer => Ok(()),
    };
    poller.inventory.invalidate(&facts.id);
    poller.hurry();
    if !outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::Unknown) {
        status.unanswered_call = None;
    }
    match outcome {
        Ok(()) => {
            action.note_accepted(facts, status);
            if let Action::Terminate { instance_id } = action {
                announce_termination(observer, facts, instance_id).await;
            }
            Ok(None)
        }
        Err(error) if matches!(error.kind, ErrorKind::Refused | ErrorKind::Denied) => {
            retry::note_refusal(status, facts, action, &error.to_string()).map(Some).ok_or_else(|| error.into())
        }
        Err(error) => Err(error.into()),
    }
}
