use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::aws::{self, Account, Poller, RoleListings};

/// A cluster's place in AWS, which outlives the cluster.
pub struct EksCluster {
    pub name: String,
    pub poller: Arc<Poller>,
    pub role_listings: Arc<RoleListings>,
    /// Before this, another replica or installation may have been making this cluster's stacks.
    pub ours_since: Mutex<Instant>,
}

impl EksCluster {
    pub fn new(name: String, poller: Arc<Poller>, role_listings: Arc<RoleListings>) -> Self {
        Self { name, poller, role_listings, ours_since: Mutex::new(Instant::now()) }
    }

    pub fn account(&self) -> &Arc<Account> {
        &self.poller.account
    }

    /// Waits until the inventory has every stack that anyone else made.
    pub async fn inventory_loaded(&self) -> aws::Result<()> {
        let ours_since = *self.ours_since.lock();
        self.poller.resynced_since(ours_since).await
    }
}
