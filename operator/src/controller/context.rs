use std::collections::HashMap;
use std::sync::{Arc, Weak};

use kube::Client;
use kube::runtime::events::{Recorder, Reporter};
use parking_lot::Mutex;

use super::link::Link;
use super::stores::Stores;
use super::{Settings, cluster, group};
use crate::aws::poller::Poller;
use crate::aws::{self, Account, Limiters, Target};
use crate::fence::Fence;
use crate::kubernetes;
use crate::supervisor::Supervisor;

/// What the reconcilers share.
pub struct Context {
    /// The management cluster, writable only while this replica leads.
    pub client: Client,
    pub recorder: Recorder,
    pub settings: Settings,
    pub stores: Stores,
    pub leading: Fence,
    /// The holder's name in each workload cluster's Lease.
    pub installation: String,
    /// By WorkloadCluster name. There is none until the first attempt to connect has ended.
    pub links: Mutex<HashMap<String, Link>>,
    pub clusters: cluster::Connections,
    pub lookups: group::LookupCache,
    pub evidence: group::EvidenceCache,
    pub roll_slots: group::Slots,
    pub setbacks: group::Setbacks,
    pub supervisor: Supervisor,
    /// Held to write to an unreadable resource, since the answer is the whole of it.
    pub oversized_write: tokio::sync::Mutex<()>,
    limiters: Limiters,
    pollers: Mutex<HashMap<Target, Weak<Poller>>>,
}

impl Context {
    pub fn new(
        client: Client,
        settings: Settings,
        stores: Stores,
        leading: Fence,
        installation: String,
        supervisor: Supervisor,
    ) -> Self {
        // The fence comes after the queue, so that it is checked when a write is sent.
        let client = kubernetes::queued(kubernetes::fenced(client, leading.clone()));
        let reporter = Reporter { controller: "drover".into(), instance: Some(settings.identity.clone()) };
        Self {
            recorder: Recorder::new(client.clone(), reporter),
            limiters: Limiters::new(settings.aws_rate),
            client,
            settings,
            stores,
            leading,
            installation,
            supervisor,
            oversized_write: tokio::sync::Mutex::default(),
            links: Mutex::default(),
            clusters: cluster::Connections::default(),
            lookups: group::LookupCache::default(),
            evidence: group::EvidenceCache::default(),
            roll_slots: group::Slots::default(),
            setbacks: group::Setbacks::default(),
            pollers: Mutex::default(),
        }
    }

    pub fn link(&self, cluster: &str) -> Option<Link> {
        self.links.lock().get(cluster).cloned()
    }

    /// The poller for these credentials and this region. It stops when the last cluster lets go of it.
    pub async fn poller(&self, target: &Target) -> Result<Arc<Poller>, aws::Error> {
        if let Some(running) = self.pollers.lock().get(target).and_then(Weak::upgrade) {
            return Ok(running);
        }
        let account = Arc::new(Account::connect(target, &self.limiters, self.leading.clone()).await?);
        let mut pollers = self.pollers.lock();
        pollers.retain(|_, poller| poller.strong_count() > 0);
        let groups = self.stores.groups.clone();
        let poller = pollers.get(target).and_then(Weak::upgrade).unwrap_or_else(|| {
            Arc::new(Poller::start(&self.supervisor, account, self.settings.sweep_interval, move |id| {
                groups.wake_in(&id.namespace, &id.name);
            }))
        });
        pollers.insert(target.clone(), Arc::downgrade(&poller));
        Ok(poller)
    }
}
