//! What a cluster's resources ask for: from the caches, and then from storage as far as a plan rests on it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use drover_core::access::{Claimant, ClaimantKind, Grant, Intent, Ledger, Plan, Request, RequiredReads};
use drover_core::iam::permission_set::PermissionSets;
use drover_core::precheck::AsDependent;
use drover_core::unreadable;
use drover_crds::{IdentityMapping, NodeGroup, WorkloadCluster};
use futures::future::try_join_all;
use kube::api::ListParams;
use kube::core::NamespaceResourceScope;
use kube::{Api, Client, ResourceExt};
use tokio_util::task::AbortOnDropHandle;

use super::scope::Scope;
use crate::error::ReconcileError;
use crate::kubernetes;
use crate::management::{Kind, Parents, trim};

/// More resources than this are cheaper to list than to read one by one.
const FEW: usize = 16;

/// The WorkloadCluster, and the requests of those resources that were asked for and exist.
type Read = (WorkloadCluster, Vec<Request>);

/// What the last pass went by.
#[derive(Default)]
pub struct Memory {
    requests: BTreeMap<Claimant, Request>,
    /// Claimants that storage was seen not to have.
    missing: BTreeSet<Claimant>,
}

pub struct Resources {
    pub cluster: WorkloadCluster,
    pub requests: Vec<Request>,
    storage: Storage,
    /// Who has been read from storage. `None` once everyone has.
    confirmed: Option<BTreeSet<Claimant>>,
    early: Option<EarlyRead>,
}

/// What it takes to read a cluster's requests past the caches.
#[derive(Clone)]
struct Storage {
    client: Client,
    /// The WorkloadCluster's.
    name: String,
    permission_sets: Arc<PermissionSets>,
}

struct EarlyRead {
    claimants: BTreeSet<Claimant>,
    read: AbortOnDropHandle<Result<Read, ReconcileError>>,
}

impl Resources {
    /// Also starts to read the mappings that have changed, which the plan will most likely rest on.
    pub fn cached(scope: Scope, permission_sets: Arc<PermissionSets>, memory: &Memory) -> Self {
        let Scope { management, resource: cluster, .. } = scope;
        let (stores, name) = (&management.stores, cluster.name_any());
        let (groups, mappings) = (stores.groups.of_cluster(&name), stores.mappings.of_cluster(&name));
        let mut requests: Vec<_> =
            mappings.iter().map(|it| Request::of_mapping(it, cluster, None, &permission_sets)).collect();
        let is_new = |it: &&Request| it.intent != Intent::Frozen && memory.requests.get(&it.claimant) != Some(it);
        let changed: BTreeSet<_> = requests.iter().filter(is_new).take(FEW + 1).map(|it| it.claimant.clone()).collect();
        requests.extend(groups.iter().map(|group| Request::of_group(group, cluster)));

        let storage = Storage { client: management.client.clone(), name, permission_sets };
        let early = (1..=FEW).contains(&changed.len()).then(|| {
            let read = tokio::spawn(read_some(storage.clone(), changed.clone()));
            EarlyRead { claimants: changed, read: AbortOnDropHandle::new(read) }
        });
        Self { cluster: cluster.clone(), requests, storage, confirmed: Some(BTreeSet::new()), early }
    }

    /// What is still to be read from storage before the plan may be written and reported.
    pub fn doubt(&self, plan: &Plan, stored: &Ledger, memory: &Memory) -> Option<RequiredReads> {
        let confirmed = self.confirmed.as_ref()?;
        let RequiredReads::Claimants(mut claimants) = plan.required_reads(stored) else {
            return Some(RequiredReads::Everything);
        };
        claimants.extend(missing(plan).filter(|claimant| !memory.missing.contains(claimant)).cloned());
        // The cache cannot tell a deletion that is held, because its namespace is going.
        let is_leaving =
            |it: &&Request| it.intent == Intent::Leaving && it.claimant.kind == ClaimantKind::IdentityMapping;
        claimants.extend(self.requests.iter().filter(is_leaving).map(|request| request.claimant.clone()));
        claimants.retain(|claimant| !confirmed.contains(claimant));
        match claimants.len() {
            0 => None,
            1..=FEW => Some(RequiredReads::Claimants(claimants)),
            _ => Some(RequiredReads::Everything),
        }
    }

    /// Reads from storage. Returns whether that may have changed anything.
    pub async fn confirm(&mut self, doubt: RequiredReads) -> Result<bool, ReconcileError> {
        let RequiredReads::Claimants(doubted) = doubt else { return self.confirm_everything().await };
        let (claimants, (cluster, read)) = match self.early.take().filter(|early| early.claimants.is_superset(&doubted))
        {
            Some(early) => (early.claimants, early.read.await.map_err(|_| ReconcileError::Stale)??),
            None => (doubted.clone(), read_some(self.storage.clone(), doubted).await?),
        };
        if cluster.spec != self.cluster.spec {
            return self.confirm_everything().await;
        }
        let cached: Vec<_> = self.requests.extract_if(.., |request| claimants.contains(&request.claimant)).collect();
        let has_changed = cached.len() != read.len() || !read.iter().all(|request| cached.contains(request));
        self.requests.extend(read);
        self.confirmed.get_or_insert_default().extend(claimants);
        Ok(has_changed)
    }

    async fn confirm_everything(&mut self) -> Result<bool, ReconcileError> {
        let (cluster, requests) = read_all(&self.storage).await?;
        (self.cluster, self.requests, self.confirmed) = (cluster, requests, None);
        Ok(true)
    }

    pub fn into_memory(self, plan: &Plan) -> Memory {
        let requests = self.requests.into_iter().map(|request| (request.claimant.clone(), request)).collect();
        Memory { requests, missing: missing(plan).cloned().collect() }
    }
}

fn missing(plan: &Plan) -> impl Iterator<Item = &Claimant> {
    let claimants = plan.ledger_after.grants.values().flat_map(Grant::all_claimants);
    claimants.filter(|claimant| !plan.claim_results.contains_key(claimant))
}

async fn read_all(storage: &Storage) -> Result<Read, ReconcileError> {
    let (client, name) = (&storage.client, storage.name.as_str());
    let clusters = Api::<WorkloadCluster>::all(client.clone());
    let groups = list(client, |group: &NodeGroup| group.spec.cluster == name);
    let mappings = list(client, |mapping: &IdentityMapping| mapping.spec.cluster == name);
    let (cluster, groups, mappings) = tokio::try_join!(kubernetes::get(&clusters, name), groups, mappings)?;
    unreadable::check("WorkloadCluster", &cluster.metadata)?;
    let requests = requests(storage, &cluster, &groups, &mappings).await;
    Ok((cluster, requests))
}

async fn read_some(storage: Storage, claimants: BTreeSet<Claimant>) -> Result<Read, ReconcileError> {
    let (client, name) = (&storage.client, storage.name.as_str());
    let clusters = Api::<WorkloadCluster>::all(client.clone());
    let (groups, mappings): (Vec<_>, Vec<_>) = claimants.into_iter().partition(|it| it.kind == ClaimantKind::NodeGroup);
    let (cluster, mut groups, mut mappings) = tokio::try_join!(
        kubernetes::get(&clusters, name),
        get::<NodeGroup>(client, groups),
        get::<IdentityMapping>(client, mappings)
    )?;
    unreadable::check("WorkloadCluster", &cluster.metadata)?;
    groups.retain(|group| group.spec.cluster == name);
    mappings.retain(|mapping| mapping.spec.cluster == name);
    let requests = requests(&storage, &cluster, &groups, &mappings).await;
    Ok((cluster, requests))
}

async fn list<K: Kind>(client: &Client, keep: impl Fn(&K) -> bool) -> kube::Result<Vec<K>> {
    let trimmed = |mut object: K| {
        trim(&mut object);
        keep(&object).then_some(object)
    };
    kubernetes::list(&Api::all(client.clone()), ListParams::default(), trimmed).await
}

async fn get<K: Kind<Scope = NamespaceResourceScope>>(client: &Client, all: Vec<Claimant>) -> kube::Result<Vec<K>> {
    let reads = all.into_iter().map(|claimant| {
        let api = Api::<K>::namespaced(client.clone(), &claimant.namespace);
        async move { kubernetes::get_opt(&api, &claimant.name).await }
    });
    Ok(try_join_all(reads).await?.into_iter().flatten().collect())
}

async fn requests(
    Storage { client, permission_sets, .. }: &Storage,
    cluster: &WorkloadCluster,
    groups: &[NodeGroup],
    mappings: &[IdentityMapping],
) -> Vec<Request> {
    let mut requests: Vec<_> = groups.iter().map(|group| Request::of_group(group, cluster)).collect();
    let mut parents = BTreeMap::new();
    for mapping in mappings {
        let mut request = Request::of_mapping(mapping, cluster, None, permission_sets);
        if request.intent == Intent::Leaving {
            let namespace = request.claimant.namespace.clone();
            if !parents.contains_key(&namespace) {
                parents.insert(namespace.clone(), Parents::read::<IdentityMapping>(client, mapping.dependent()).await);
            }
            request = match &parents[&namespace] {
                Ok(parents) => Request::of_mapping(
                    mapping,
                    cluster,
                    parents.cascade(mapping.dependent()).as_ref(),
                    permission_sets,
                ),
                // Unknown, so nothing is revoked. It must not hold up the others.
                Err(_) => Request { intent: Intent::Frozen, ..request },
            };
        }
        requests.push(request);
    }
    requests
}
