use std::collections::HashMap;
use std::sync::Arc;

use drover_core::access::{Arn, Ledger, Request, Stance, Standing, salvage};
use drover_core::gate::AsTenant;
use drover_crds::{IdentityMapping, NodeGroup, WorkloadCluster};
use kube::api::ListParams;
use kube::core::DeserializeGuard;
use kube::{Api, ResourceExt};

use crate::controller::cluster::Session;
use crate::controller::context::Context;
use crate::controller::fault::Fault;
use crate::controller::resource::Kind;
use crate::controller::stores::decoded;
use crate::controller::tenant::Homes;
use crate::kubernetes;
use crate::workload::config_maps::{AWS_AUTH, LEDGER, Stored};

pub struct Live {
    pub aws_auth: Stored,
    pub ledger: Stored,
    pub salvage: Stored,
}

impl Live {
    pub async fn read(session: &Session) -> Result<Self, Fault> {
        let read = |name| Stored::read(&session.client, name);
        let all = tokio::try_join!(read(AWS_AUTH), read(LEDGER), read(salvage::CONFIG_MAP));
        let (aws_auth, ledger, salvage) = all.map_err(|error| session.fault(&error))?;
        Ok(Self { aws_auth, ledger, salvage })
    }
}

/// For a node group that is about to rely on its roles' grants.
pub async fn read_standing(session: &Session, _roles: &[Arn]) -> Result<Standing, Fault> {
    let read = async |name| Stored::read(&session.client, name).await.map_err(|error| session.fault(&error));
    Ok(Standing { ledger: Ledger::read(&read(LEDGER).await?.data)?, aws_auth: read(AWS_AUTH).await?.data })
}

pub async fn cached_requests(context: &Context, resource: &WorkloadCluster) -> Vec<Request> {
    requests(context, resource, context.stores.groups.store.state(), context.stores.mappings.store.state()).await
}

/// The resource and the requests as they are in storage now.
pub async fn current_requests(
    context: &Context,
    resource: &WorkloadCluster,
) -> Result<(WorkloadCluster, Vec<Request>), Fault> {
    let (api, name) = (resource.api(&context.client), resource.name_any());
    let (current, groups, mappings) = tokio::try_join!(api.get(&name), list(context), list(context))?;
    let requests = requests(context, &current, groups, mappings).await;
    Ok((current, requests))
}

async fn list<K: Kind>(context: &Context) -> kube::Result<Vec<Arc<K>>> {
    let api = Api::<DeserializeGuard<K>>::all(context.client.clone());
    kubernetes::list(&api, ListParams::default(), |object| decoded(object).map(Arc::new)).await
}

async fn requests(
    context: &Context,
    resource: &WorkloadCluster,
    mut groups: Vec<Arc<NodeGroup>>,
    mut mappings: Vec<Arc<IdentityMapping>>,
) -> Vec<Request> {
    let name = resource.name_any();
    groups.retain(|group| group.spec.cluster == name);
    mappings.retain(|mapping| mapping.spec.cluster == name);
    let mut requests: Vec<_> = groups.iter().map(|group| Request::of_group(group, resource)).collect();
    let mut homes = HashMap::new();
    for mapping in &mappings {
        let mut request = Request::of_mapping(mapping, resource, None);
        if request.stance == Stance::Leaving {
            let namespace = request.claimant.namespace.clone();
            if !homes.contains_key(&namespace) {
                homes.insert(namespace.clone(), Homes::read::<IdentityMapping>(&context.client, &namespace).await);
            }
            request = match &homes[&namespace] {
                Ok(homes) => Request::of_mapping(mapping, resource, homes.sweep(mapping.tenant()).as_ref()),
                // Unknown, so nothing is revoked. It must not hold up the others.
                Err(_) => Request { stance: Stance::Frozen, ..request },
            };
        }
        requests.push(request);
    }
    requests
}
