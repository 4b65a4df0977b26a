//! Fetching what a decision says that it needs. Nothing is cached here, so `drover plan` reads as the operator does.

use std::sync::Arc;

use drover_core::group::resolve::Lookups;
use drover_core::group::{Facts, Need};
use drover_core::report::Report;
use drover_core::workload::Node;
use drover_crds::{NodeGroup, NodeType, Reason};

use super::evidence;
use crate::aws::Account;
use crate::connection::ClusterClient;
use crate::error::ReconcileError;
use crate::workload::reads::Reader;
use crate::workload::{is_rbac_denial, windows};

pub struct FactReader<'a> {
    pub account: &'a Account,
    /// `None` when the cluster is gone.
    pub api: Option<&'a ClusterClient>,
    /// Every Node of the cluster.
    pub nodes: &'a (dyn Fn() -> Vec<Arc<Node>> + Sync),
    /// Every NodeGroup of the cluster.
    pub groups: &'a (dyn Fn() -> Vec<Arc<NodeGroup>> + Sync),
}

impl FactReader<'_> {
    pub async fn fetch(&self, need: Need, facts: &mut Facts) -> Result<(), ReconcileError> {
        let account = self.account;
        match (need, self.api) {
            // Only the operator hands out turns, and it does so before it comes here.
            (Need::RollSlot, _) => facts.rolling_ahead = Some(Vec::new()),
            (Need::RoleUsage, _) => facts.role_usage = Some(account.role_usage(&facts.id.cluster).await?),
            (Need::RoleRights(role), _) => {
                _ = facts.role_rights.insert(role.key(), account.rights_of(role.name()).await?);
            }
            (Need::Cause { stack_id }, _) => {
                let events = account.describe_stack_events(&stack_id).await?;
                facts.causes.insert(stack_id, drover_core::stack::Cause::of(&events));
            }
            (Need::Borrowers { stack_id }, _) => {
                let lender =
                    facts.role_stacks.iter().find(|stack| stack.id == stack_id).ok_or(ReconcileError::Stale)?;
                let borrowers = account.borrowers(&facts.id.cluster, lender).await?;
                facts.eksctl.borrowers.insert(stack_id, borrowers);
            }
            (Need::Candidate { stack_name }, Some(api)) => {
                facts.eksctl.candidate = Some(account.candidate(&api.cluster, &stack_name).await?);
            }
            (Need::Evidence { stack_id }, Some(api)) => {
                let revision =
                    facts.revisions.iter().find(|it| it.stack.id == stack_id).ok_or(ReconcileError::Stale)?;
                facts.evidence = Some(Box::pin(evidence::read(api, facts, revision)).await);
            }
            (Need::Lookups, Some(api)) => facts.lookups = Some(Box::pin(look_up(api, &(self.nodes)(), facts)).await?),
            (Need::Access, Some(api)) => facts.access = Some(api.read_grants(&facts.roles()).await?),
            (Need::Workloads(read), Some(api)) => {
                let reader = Reader { client: &api.client, nodes: self.nodes, groups: self.groups };
                // Boxed, so that the reconciles of groups at rest do not carry it.
                match Box::pin(reader.read(read, &mut facts.workloads)).await {
                    // A right that a newer release needs holds only the drain, until `drover bootstrap` is run again.
                    Err(error) if is_rbac_denial(&error) => facts.workloads.denied = Some(api.diagnose(&error)),
                    other => other.map_err(|error| api.error(&error))?,
                }
            }
            (_, None) => return Err(Report::stalled(Reason::ClusterGone, "the EKS cluster has been deleted").into()),
        }
        Ok(())
    }
}

async fn look_up(api: &ClusterClient, nodes: &[Arc<Node>], facts: &Facts) -> Result<Lookups, ReconcileError> {
    let spec = &facts.group.spec;
    let mut lookups = api.account.look_up(spec, &api.cluster, nodes, &facts.image_choice(&api.cluster)?).await?;
    if spec.family().node_type() == NodeType::Windows {
        windows::read_into(&mut lookups.windows, &api.client).await.map_err(|error| api.error(&error))?;
    }
    Ok(lookups)
}
