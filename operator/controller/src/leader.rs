//! Leader election. Even one replica overlaps with its successor during an upgrade.

use std::time::Duration;

use anyhow::anyhow;
use kube::{Api, Client};

use crate::kubernetes::describe;
use crate::kubernetes::lease::{Lease, LeaseState};
use crate::lease_guard::LeaseGuard;
use crate::settings::Settings;

pub const LEASE: &str = "drover";

/// Short, so that there is time for another attempt before the lead is in doubt.
const AFTER_FAILED_RENEWAL: Duration = Duration::from_millis(200);

pub struct Election {
    lease: Lease,
    guard: LeaseGuard,
    namespace: String,
}

impl Election {
    pub fn new(client: Client, settings: &Settings, guard: LeaseGuard) -> Self {
        let namespace = settings.lease_namespace.clone();
        let api = Api::namespaced(client, &namespace);
        let lease =
            Lease::new(api, LEASE, settings.identity.clone(), settings.lease_duration, guard.clone(), settings.clock);
        Self { lease: lease.for_one_process(), guard, namespace }
    }

    /// Waits for the lead, and returns a name for the installation that all its replicas agree on.
    pub async fn win(&mut self) -> String {
        let mut leader = None;
        loop {
            match self.lease.try_hold().await {
                Ok(LeaseState::Held { lease_uid }) => {
                    tracing::info!("leading");
                    return format!("{}/{LEASE}/{lease_uid}", self.namespace);
                }
                Ok(LeaseState::HeldBy(holder)) => {
                    if leader.replace(holder.clone()).as_ref() != Some(&holder) {
                        tracing::info!(leader = holder, "standing by");
                    }
                }
                Err(error) => tracing::warn!(error = describe(&error), "cannot read or write the leader's Lease"),
            }
            tokio::time::sleep(self.lease.renewal_period()).await;
        }
    }

    /// Renews the lease, and returns once it may have been lost. What is in memory is then no longer to be trusted.
    pub async fn keep(&mut self) -> anyhow::Error {
        let mut pause = self.lease.renewal_period();
        loop {
            tokio::time::sleep(pause).await;
            if self.guard.check().is_err() {
                return anyhow!(
                    "the leader's Lease was not renewed in time; exiting, so that another replica can lead"
                );
            }
            match self.lease.try_hold().await {
                Ok(LeaseState::Held { .. }) => pause = self.lease.renewal_period(),
                Ok(LeaseState::HeldBy(holder)) => return anyhow!("{holder} has taken the leader's Lease; exiting"),
                Err(error) => {
                    tracing::warn!(error = describe(&error), "cannot renew the leader's Lease");
                    pause = AFTER_FAILED_RENEWAL;
                }
            }
        }
    }

    pub async fn resign(self) {
        match self.lease.release().await {
            Ok(()) => tracing::info!("released the leader's Lease"),
            Err(error) => tracing::warn!(error = describe(&error), "cannot release the leader's Lease; it will lapse"),
        }
    }
}
