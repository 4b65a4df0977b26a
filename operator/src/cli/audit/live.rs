//! A live cluster: its aws-auth and access entries, and what Drover has left there.

use std::collections::BTreeSet;

use anyhow::Result;
use drover_core::access::{Claimant, ClaimantKind, Ledger, audit, findings};
use drover_core::precheck::AsDependent;
use drover_core::stack::{GroupId, Stack};
use drover_crds::{Finding, IdentityMapping, NodeGroup, Severity, WorkloadCluster};
use drover_tools::audit::{findings_in_aws_auth, live_mappings};
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use super::Audit;
use crate::cli::connect::{Which, explain_aws};
use crate::cli::overview::{self, Scope};
use drover_controller::connection::ClusterClient;
use drover_controller::kubernetes;

pub async fn audit(which: &Which) -> Result<Audit> {
    let api = which.connect().await?;
    let overview = overview::read(&api, Scope::Everyone).await?;
    let mut beyond = overview.findings();
    // Most of an audit needs neither CloudFormation nor a management cluster.
    beyond.extend(unclaimed(which, &api, &overview.ledger).await.unwrap_or_else(|error| {
        let message = format!("whether every stack and grant of Drover's still has its resource is unknown: {error:#}");
        vec![Finding { severity: Severity::Info, code: "claims-unchecked".into(), message }]
    }));
    beyond.sort();
    let in_aws_auth = findings_in_aws_auth(&overview).into_iter().map(Into::into);
    Ok(Audit {
        mappings: live_mappings(&overview),
        accounts: if overview.reads_aws_auth { audit::accounts(&overview.aws_auth) } else { Vec::new() },
        findings: in_aws_auth.chain(beyond.into_iter().map(Into::into)).collect(),
        diagnostics: Vec::new(),
    })
}

/// The stacks and grants that no resource claims. They are read before the resources, which are there first.
async fn unclaimed(which: &Which, api: &ClusterClient, ledger: &Ledger) -> Result<Vec<Finding>> {
    let is_here = |group: &GroupId| group.cluster == api.cluster.name;
    let is_wanted = |stack: &Stack| stack.owner().is_some_and(|(group, _)| is_here(&group));
    let groups = findings::left_running(&api.account.describe_stacks(&is_wanted).await.map_err(explain_aws)?);
    if groups.is_empty() && ledger.grants.is_empty() {
        return Ok(Vec::new());
    }
    let claimants = claimants(which, api).await?;
    let is_claimed = |GroupId { namespace, name, .. }: &GroupId| {
        claimants.contains(&Claimant {
            kind: ClaimantKind::NodeGroup,
            namespace: namespace.clone(),
            name: name.clone(),
        })
    };
    let of_stacks = groups.iter().filter(|group| !is_claimed(group)).map(findings::of_unclaimed_stacks);
    let grants = ledger.grants.values();
    let of_grants =
        grants.filter_map(|grant| findings::of_missing_claimants(grant, grant.claimants.difference(&claimants)));
    Ok(of_stacks.chain(of_grants).collect())
}

/// Every resource that names the cluster.
async fn claimants(which: &Which, api: &ClusterClient) -> Result<BTreeSet<Claimant>> {
    let management = which.management.connect().await?;
    let client = management.groups().into_client();
    let read = async {
        let clusters = Api::<WorkloadCluster>::all(client.clone());
        let name_if_here = |it: WorkloadCluster| (it.recorded_arn() == Some(&api.cluster.arn)).then(|| it.name_any());
        let names = kubernetes::list(&clusters, ListParams::default(), name_if_here).await?;
        let mut claimants = naming::<NodeGroup>(Api::all(client.clone()), &names).await?;
        claimants.extend(naming::<IdentityMapping>(Api::all(client.clone()), &names).await?);
        Ok(claimants.into_iter().collect())
    };
    read.await.map_err(|error: kube::Error| management.explain(&error))
}

async fn naming<K>(api: Api<K>, clusters: &[String]) -> kube::Result<Vec<Claimant>>
where
    K: AsDependent + kube::Resource + kubernetes::Decode,
{
    let claimant =
        |it: K| clusters.iter().any(|name| name == it.dependent().cluster).then(|| it.dependent().claimant());
    kubernetes::list(&api, ListParams::default(), claimant).await
}
