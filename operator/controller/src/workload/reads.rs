//! The reads that a node's departure rests on. None is cached, and none is made for a group at rest.

use std::collections::BTreeSet;
use std::sync::Arc;

use drover_core::unreadable;
use drover_core::workload::{Neighbourhood, Node, Owner, OwnerKind, OwnerRef, Prospect, Read, Volume, Workloads};
use drover_crds::NodeGroup;
use k8s_openapi::api::apps::v1::{ReplicaSet, StatefulSet};
use k8s_openapi::api::core::v1::{ConfigMap, PersistentVolume, PersistentVolumeClaim, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::core::Selector;
use kube::{Api, Client, ResourceExt};

use super::names::{AUTOSCALER_CONFIG_MAP, NAMESPACE};
use super::pods;
use crate::kubernetes::{self, Decode, get_opt, several_at_once, status_code};

/// One workload cluster, with what the management cluster knows of it.
pub struct Reader<'a> {
    pub client: &'a Client,
    pub nodes: &'a (dyn Fn() -> Vec<Arc<Node>> + Sync),
    /// Its NodeGroups.
    pub groups: &'a (dyn Fn() -> Vec<Arc<NodeGroup>> + Sync),
}

impl Reader<'_> {
    pub async fn read(&self, read: Read, into: &mut Workloads) -> kube::Result<()> {
        let client = self.client;
        match read {
            Read::Pods { nodes } => into.pods.extend(each(nodes, |node| pods::on(client, node)).await?),
            Read::Unscheduled => into.unscheduled = Some(pods::on(client, String::new()).await?),
            Read::Owners(owners) => into.owners.extend(each(owners, |owner| self.owner(owner)).await?),
            Read::Volumes { claims } => into.volumes.extend(each(claims, |claim| self.volume(claim)).await?),
            Read::Neighbourhood => into.neighbourhood = Some(self.neighbourhood().await?),
            Read::Prospects => into.prospects = Some(self.prospects().await?),
            Read::Services => into.has_node_ports = Some(self.has_node_ports().await?),
        }
        Ok(())
    }

    async fn owner(&self, OwnerRef { kind, namespace, name }: OwnerRef) -> kube::Result<Owner> {
        let spec = if kind == OwnerKind::StatefulSet {
            let found = get_opt(&Api::<StatefulSet>::namespaced(self.client.clone(), &namespace), &name).await?;
            found.filter(is_live).and_then(|it| it.spec).map(|it| (it.replicas, it.selector, it.template.spec))
        } else {
            let found = get_opt(&Api::<ReplicaSet>::namespaced(self.client.clone(), &namespace), &name).await?;
            let spec = found.filter(is_live).and_then(|it| it.spec);
            spec.map(|it| (it.replicas, it.selector, it.template.and_then(|template| template.spec)))
        };
        let Some((replicas, selector, template)) = spec else { return Ok(Owner::default()) };
        let selected = ListParams::default().labels_from(&Selector::try_from(selector).unwrap_or_default());
        let mut pods = pods::list(&Api::namespaced(self.client.clone(), &namespace), selected).await?;
        pods.retain(|pod| pod.owner.as_ref().is_some_and(|owner| owner.kind == kind && owner.name == name));
        Ok(Owner {
            replicas: replicas.unwrap_or(1).try_into().unwrap_or_default(),
            is_pinned: template.is_some_and(|template| template.node_name.is_some()),
            pods,
        })
    }

    async fn volume(&self, claim: String) -> kube::Result<Volume> {
        let (namespace, name) = claim.split_once('/').unwrap_or_default();
        let claim = get_opt(&Api::<PersistentVolumeClaim>::namespaced(self.client.clone(), namespace), name).await?;
        let Some(name) = claim.and_then(|claim| claim.spec?.volume_name) else { return Ok(Volume::default()) };
        let volume = get_opt(&Api::<PersistentVolume>::all(self.client.clone()), &name).await?;
        Ok(volume.map(Volume::from).unwrap_or_default())
    }

    async fn neighbourhood(&self) -> kube::Result<Neighbourhood> {
        let budgets = self.list(|budget: PodDisruptionBudget| Some(budget.into())).await?;
        Ok(Neighbourhood::new((self.nodes)(), &(self.groups)(), budgets))
    }

    /// Karpenter's NodePools, and the groups that cluster-autoscaler may grow if it runs.
    async fn prospects(&self) -> kube::Result<Vec<Prospect>> {
        let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("karpenter.sh", "v1", "NodePool"));
        let of_pool = |pool: DynamicObject| match unreadable::cause(&pool.metadata) {
            // Its taints may be what is missing, so it promises no room.
            Some(_) => None,
            None => Prospect::of_node_pool(&pool.name_any(), &pool.data),
        };
        let pools = kubernetes::list(&Api::all_with(self.client.clone(), &kind), ListParams::default(), of_pool).await;
        let mut prospects = match pools {
            Err(error) if status_code(&error) == Some(404) => Vec::new(),
            pools => pools?,
        };
        let status = Api::<ConfigMap>::namespaced(self.client.clone(), NAMESPACE);
        if kubernetes::get_metadata_opt(&status, AUTOSCALER_CONFIG_MAP).await?.is_some() {
            prospects.extend((self.groups)().iter().filter_map(|group| Prospect::of_growing(group)));
        }
        Ok(prospects)
    }

    async fn has_node_ports(&self) -> kube::Result<bool> {
        let types = BTreeSet::from_iter(self.list(|service: Service| service.spec?.type_).await?);
        Ok(types.contains("LoadBalancer") || types.contains("NodePort"))
    }

    async fn list<K, T>(&self, keep: impl Fn(K) -> Option<T>) -> kube::Result<Vec<T>>
    where
        K: kube::Resource<DynamicType = ()> + Decode,
    {
        kubernetes::list(&Api::all(self.client.clone()), ListParams::default(), keep).await
    }
}

fn is_live(resource: &impl kube::Resource) -> bool {
    resource.meta().deletion_timestamp.is_none()
}

async fn each<K: Clone, V, F>(keys: Vec<K>, read: impl Fn(K) -> F) -> kube::Result<Vec<(K, V)>>
where
    F: Future<Output = kube::Result<V>>,
{
    let reads: Vec<_> = keys.iter().cloned().map(read).collect();
    Ok(keys.into_iter().zip(several_at_once(reads).await?).collect())
}
