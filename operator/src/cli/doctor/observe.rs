//! Reading what the checks rest on, as whoever runs the command.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use drover_aws::{Inspector, SdkConnector};
use drover_controller::aws::Target;
use drover_controller::connection::ClusterClient;
use drover_controller::kubernetes;
use drover_controller::workload::NAMESPACE;
use drover_controller::workload::config_maps::AWS_AUTH;
use drover_core::access::Arn;
use drover_core::group::Node;
use drover_core::group::diagnosis::{Read, Unread};
use drover_core::iam::{Request, Verdict};
use drover_tools::doctor::{Bootstrap, Facts, Holder, Network, Quota, Rights, is_autoscaler, principals_in_group};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1 as k8s;
use kube::Api;

use crate::cli::bootstrap::rbac;
use crate::cli::connect::CALLS_PER_SECOND;
use crate::cli::iam_policy::sample_requests;
use crate::cli::overview::{self, Scope};

const CALLS_AT_ONCE: usize = 8;

pub async fn facts(api: &ClusterClient, target: &Target, role: Option<Arn>, service_role: Option<Arn>) -> Facts {
    let (account, cluster) = (&api.account, &api.cluster);
    let inspector = SdkConnector::new(CALLS_PER_SECOND).inspector(account.id(), target).await;
    let config_maps = Api::<k8s::ConfigMap>::namespaced(api.client.clone(), NAMESPACE);
    let (aws_auth, bootstrap, network, autoscalers, stacks, managed_groups) = tokio::join!(
        kubernetes::get_opt(&config_maps, AWS_AUTH),
        bootstrap(api, role.clone()),
        network(api),
        api.list(|deployment| Some(deployment).filter(is_autoscaler)),
        async { tokio::try_join!(account.describe_stacks(&|_| true), inspector.stack_limit()) },
        async { tokio::try_join!(account.list_managed_groups(&cluster.name), inspector.managed_group_limit()) },
    );
    let admitted = bootstrap.as_ref().map(|it| it.admitted.as_slice());
    let role = role.or(if let Ok([only]) = admitted { Some(only.clone()) } else { None });
    let holders = role.into_iter().flat_map(|role| {
        let of_service = service_role.clone().map(|role| (role, Holder::CloudFormation));
        [(role, Holder::Drover(service_role.clone()))].into_iter().chain(of_service)
    });
    let rights = stream::iter(holders).then(|(role, holder)| rights(api, &inspector, role, holder)).try_collect().await;
    Facts {
        cluster: (**cluster).clone(),
        // One who is only forbidden has been signed in.
        refusal: (aws_auth.as_ref().err())
            .filter(|error| kubernetes::status_code(error) != Some(403))
            .map(|error| api.diagnose(error).message),
        rights: read(rights),
        bootstrap: read(bootstrap),
        network,
        stacks: read(stacks).map(|(all, limit)| Quota { used: all.len(), limit }),
        managed_groups: read(managed_groups).map(|(all, limit)| Quota { used: all.len(), limit }),
        autoscalers: read(autoscalers),
        aws_auth: read(aws_auth.map_err(|error| api.error(&error))).map(|found| found.map(|it| it.metadata)),
    }
}

/// The operator's remedies for a denial are not for a person.
fn read<T>(outcome: Result<T, impl Display>) -> Read<T> {
    outcome.map_err(|error| Unread { why: error.to_string(), is_passing: false })
}

async fn bootstrap(api: &ClusterClient, role: Option<Arn>) -> Result<Bootstrap> {
    let mut outdated = Vec::new();
    for object in rbac::objects() {
        let found = rbac::api_of(&api.client, &object).get_opt(rbac::NAME).await.map_err(|error| api.error(&error))?;
        if found.is_none_or(|found| ["rules", "subjects"].iter().any(|field| found.data[field] != object[field])) {
            outdated.push(rbac::kind_of(&object).into());
        }
    }
    let admitted = principals_in_group(&overview::read(api, Scope::Entries).await?, rbac::GROUP);
    Ok(Bootstrap { role, admitted, outdated })
}

async fn network(api: &ClusterClient) -> Network {
    let (account, cluster) = (&api.account, &api.cluster);
    let (endpoint, subnets, vpc_endpoints, nat_addresses, neighbours) = tokio::join!(
        async { account.describe_cluster(&cluster.name).await?.context("the cluster has gone") },
        account.describe_subnets(&cluster.vpc_id),
        account.describe_vpc_endpoints(&cluster.vpc_id),
        account.describe_nat_gateways(&cluster.vpc_id),
        async {
            let nodes = api.list(|node: k8s::Node| Some(Arc::new(Node::from(node)))).await?;
            anyhow::Ok(account.neighbours(cluster, &nodes).await?)
        },
    );
    let endpoint = read(endpoint).map(|described| described.endpoint);
    let ids: Vec<_> = endpoint.iter().flat_map(|it| &it.security_groups).map(String::as_str).collect();
    Network {
        security_groups: read(account.describe_security_groups(&ids).await),
        endpoint,
        subnets: read(subnets).map(|all| all.into_iter().map(|it| (it.placement, it.routing)).collect()),
        vpc_endpoints: read(vpc_endpoints),
        nat_addresses: read(nat_addresses),
        neighbours: read(neighbours),
    }
}

async fn rights(api: &ClusterClient, inspector: &Inspector, role: Arn, holder: Holder) -> Result<Rights> {
    let account = &api.account;
    ensure!(role.account() == account.id(), "{role} is in another account, where IAM's simulator does not look");
    // aws-auth leaves out a role's path, and the simulator needs it.
    let found =
        if role.is_role() { account.get_role(role.name()).await? } else { account.get_user(role.name()).await? };
    let Some(role) = found.map(|found| found.arn) else { return Ok(Rights { role, holder, lacking: None }) };
    let lack = async |alternatives: Vec<Request>| {
        let mut lack = None;
        for request in alternatives {
            match inspector.simulate(&role, &request).await? {
                Verdict::Allowed => return anyhow::Ok(None),
                verdict => lack = Some((request.action, verdict)),
            }
        }
        Ok(lack)
    };
    let each = stream::iter(sample_requests(&api.cluster, &holder)).map(lack).buffered(CALLS_AT_ONCE);
    let lacking: BTreeMap<_, _> = each.try_collect::<Vec<_>>().await?.into_iter().flatten().collect();
    Ok(Rights { role, holder, lacking: Some(lacking) })
}
