//! The controllers, run while this replica leads.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use kube::Client;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::aws::Connector;
use crate::cluster::{ClusterController, Dialer};
use crate::connection::{ConnectionStates, Holder};
use crate::group::{GroupController, InterruptionController};
use crate::leader::Election;
use crate::lease_guard::LeaseGuard;
use crate::management::{self, Management, Stores};
use crate::mapping::MappingController;
use crate::server;
use crate::settings::Settings;
use crate::supervisor::Supervisor;

/// Kubernetes allows 30 seconds by default, and the Lease must be released within them.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(20);

/// One replica of Drover.
pub struct Operator {
    /// Of the management cluster.
    client: Client,
    connector: Arc<dyn Connector>,
    settings: Arc<Settings>,
    stores: Arc<Stores>,
    leading: LeaseGuard,
    supervisor: Supervisor,
}

impl Operator {
    pub fn new(client: Client, connector: Arc<dyn Connector>, settings: Settings) -> Self {
        let (stores, leading, supervisor) = Default::default();
        Self { client, connector, settings: Arc::new(settings), stores, leading, supervisor }
    }

    /// Runs until `shutdown`, or fails as soon as the lead is in doubt or a background task has stopped. It serves
    /// metrics and probes on the listener.
    pub async fn run(self, listener: Option<TcpListener>, shutdown: CancellationToken) -> Result<()> {
        let _watches = self.stores.follow(&self.client, &self.supervisor);
        let _server = listener.map(|listener| {
            self.supervisor
                .spawn("the metrics server", server::serve(listener, self.stores.clone(), self.leading.clone()))
        });
        tokio::select! {
            biased;
            failure = self.supervisor.failure() => Err(failure),
            outcome = Box::pin(self.lead(&shutdown)) => outcome,
        }
    }

    async fn lead(&self, shutdown: &CancellationToken) -> Result<()> {
        let mut election = Election::new(self.client.clone(), &self.settings, self.leading.clone());
        // Nothing is removed, and no lead taken, until every list has loaded.
        let campaign = async {
            self.stores.loaded().await;
            election.win().await
        };
        let Some(installation) = shutdown.run_until_cancelled(campaign).await else { return Ok(()) };
        let grace = async {
            shutdown.cancelled().await;
            tokio::time::sleep(SHUTDOWN_GRACE).await;
        };
        tokio::select! {
            biased;
            lost = election.keep() => return Err(lost),
            // Whatever is still in flight must not meet a successor, so the Lease is left to lapse.
            () = grace => return Ok(()),
            () = self.reconcile_all(installation, shutdown) => {}
        }
        election.resign().await;
        Ok(())
    }

    async fn reconcile_all(&self, installation: String, shutdown: &CancellationToken) {
        let Self { client, connector, settings, stores, leading, supervisor } = self;
        let management = Arc::new(Management::new(client.clone(), stores.clone(), leading.clone(), settings));
        let states = Arc::new(ConnectionStates::default());
        let holder = Holder { name: installation, leading: leading.clone() };
        let dialer = Dialer::new(connector.clone(), holder, stores.clone(), settings.clone(), supervisor.clone());

        let clusters = Arc::new(ClusterController::new(management.clone(), states.clone(), settings.clone(), dialer));
        let urgent = stores.groups.subscribe();
        let groups =
            Arc::new(GroupController::new(management.clone(), states.clone(), settings.clone(), urgent.clone()));
        let interruptions = Arc::new(InterruptionController::new(management.clone(), states.clone(), settings.clone()));
        let mappings = Arc::new(MappingController { management, states });
        let _releaser = supervisor.spawn("the release of deleted clusters", clusters.clone().release_missing());
        tokio::join!(
            management::run(clusters, &stores.clusters, stores.clusters.subscribe(), settings, shutdown),
            management::run(groups, &stores.groups, stores.groups.subscribe(), settings, shutdown),
            management::run(interruptions, &stores.groups, urgent, settings, shutdown),
            management::run(mappings, &stores.mappings, stores.mappings.subscribe(), settings, shutdown),
        );
    }
}

#[cfg(test)]
mod tests {
    use async_trait::async_trait;
    use http::{Request, Response};
    use kube::client::Body;
    use tower::{BoxError, service_fn};

    use super::*;
    use crate::aws::{self, Aws, Target};

    struct Unreachable;

    #[async_trait]
    impl Connector for Unreachable {
        async fn connect(&self, _: &Target, _: LeaseGuard) -> aws::Result<Arc<dyn Aws>> {
            std::future::pending().await
        }
    }

    #[tokio::test(start_paused = true)]
    async fn the_operator_fails_when_a_watch_ends() {
        let server = service_fn(async |request: Request<Body>| {
            assert!(!request.uri().path().ends_with("/nodegroups"), "a bug in one watch");
            std::future::pending::<Result<Response<Body>, BoxError>>().await
        });
        let operator = Operator::new(Client::new(server, "default"), Arc::new(Unreachable), Settings::default());
        let running = operator.run(None, CancellationToken::new());
        let error = tokio::time::timeout(Duration::from_mins(1), running).await.expect("it runs on").unwrap_err();
        assert!(error.to_string().starts_with("the watch of NodeGroups has stopped"), "{error}");
    }
}
