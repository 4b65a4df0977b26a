//! Making connections, and what the clusters' connections share.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use drover_core::cluster::{self, Cluster};
use drover_core::report::Report;
use drover_crds::WorkloadCluster;
use kube::ResourceExt;
use parking_lot::Mutex;

use crate::aws::{self, Account, Connector, Poller, RoleListings, Target};
use crate::connection::{ClusterConnection, EksCluster, Holder, Waker};
use crate::management::Stores;
use crate::settings::Settings;
use crate::supervisor::Supervisor;

pub struct Dialer {
    connector: Arc<dyn Connector>,
    holder: Holder,
    stores: Arc<Stores>,
    settings: Arc<Settings>,
    supervisor: Supervisor,
    pollers: Mutex<Vec<(Target, Weak<Poller>)>>,
    /// By account.
    role_listings: Mutex<BTreeMap<String, Arc<RoleListings>>>,
    /// Which WorkloadCluster has each ARN. It settles a tie between two that are applied together.
    owners: Mutex<BTreeMap<String, String>>,
}

impl Dialer {
    pub fn new(
        connector: Arc<dyn Connector>,
        holder: Holder,
        stores: Arc<Stores>,
        settings: Arc<Settings>,
        supervisor: Supervisor,
    ) -> Self {
        let (pollers, role_listings, owners) = Default::default();
        Self { connector, holder, stores, settings, supervisor, pollers, role_listings, owners }
    }

    pub(super) async fn locate(&self, name: String, target: &Target) -> aws::Result<EksCluster> {
        let poller = self.poller(target).await?;
        let role_listings = self.role_listings.lock().entry(poller.account.id().into()).or_default().clone();
        Ok(EksCluster::new(name, poller, role_listings))
    }

    /// The poller for these credentials and this region. It stops when the last cluster lets go of it.
    async fn poller(&self, target: &Target) -> aws::Result<Arc<Poller>> {
        let running = |all: &[(Target, Weak<Poller>)]| {
            all.iter().filter(|(other, _)| other == target).find_map(|(_, poller)| poller.upgrade())
        };
        if let Some(poller) = running(&self.pollers.lock()) {
            return Ok(poller);
        }
        let account = Arc::new(Account::connect(&*self.connector, target, self.holder.leading.clone()).await?);
        let mut pollers = self.pollers.lock();
        if let Some(poller) = running(&pollers) {
            return Ok(poller);
        }
        let stores = self.stores.clone();
        let poller = Arc::new(Poller::start(&self.supervisor, account, &self.settings, move |id| {
            stores.groups.wake(&id.namespace, &id.name);
        }));
        pollers.retain(|(_, poller)| poller.strong_count() > 0);
        pollers.push((target.clone(), Arc::downgrade(&poller)));
        Ok(poller)
    }

    /// Refuses a second WorkloadCluster for one cluster.
    pub(super) async fn connect(
        &self,
        resource: &WorkloadCluster,
        eks: Arc<EksCluster>,
        cluster: Cluster,
    ) -> Result<ClusterConnection, Report> {
        cluster::check_sole(resource, &cluster.arn, self.stores.clusters.all().iter().map(AsRef::as_ref))?;
        let owner = self.owners.lock().entry(cluster.arn.clone()).or_insert_with(|| resource.name_any()).clone();
        if owner != resource.name_any() {
            return Err(cluster::duplicate_of(&owner, &cluster.arn));
        }
        let waker = Waker { stores: self.stores.clone(), resource: owner, supervisor: self.supervisor.clone() };
        ClusterConnection::start(eks, cluster, &self.holder, waker, &self.settings).await
    }

    /// Lets another WorkloadCluster have this one's cluster.
    pub(super) fn disown(&self, resource: &str) {
        self.owners.lock().retain(|_, owner| owner != resource);
    }
}
