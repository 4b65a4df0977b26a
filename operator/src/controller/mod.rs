//! The operator: three controllers around shared caches, run while this replica leads.
//!
//! - [`cluster`] keeps the connection to each workload cluster, and runs [`access`], the only writer of its aws-auth.
//! - [`group`] drives each NodeGroup's stacks and nodes.
//! - [`mapping`] reports what [`access`] made of each IdentityMapping.

pub mod access;
mod cluster;
mod context;
pub mod fault;
pub mod group;
mod leader;
mod link;
mod mapping;
mod resource;
mod runner;
mod server;
mod stores;
mod tenant;

use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use kube::Client;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use self::context::Context;
use self::leader::Election;
use self::stores::Stores;
use crate::fence::Fence;
use crate::supervisor::Supervisor;

/// Kubernetes allows 30 seconds by default, and the lease must be released within them.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(20);

#[derive(Clone, Debug)]
pub struct Settings {
    pub metrics_address: SocketAddr,
    pub identity: String,
    pub lease_namespace: String,
    pub lease_duration: Duration,
    pub sweep_interval: Duration,
    pub first_retry: Duration,
    /// How long a request to AWS may take to land.
    pub settle_time: Duration,
    /// How long a failure may go unreported, or a cluster without another attempt.
    pub grace: Duration,
    pub entry_delay: Duration,
    pub aws_rate: NonZeroU32,
}

/// Runs until `shutdown`, or fails as soon as the lead is in doubt or a background task has stopped.
pub async fn run(client: Client, settings: Settings, shutdown: CancellationToken) -> Result<()> {
    let supervisor = Supervisor::default();
    tokio::select! {
        biased;
        failure = supervisor.failure() => Err(failure),
        outcome = Box::pin(operate(client, settings, &supervisor, shutdown)) => outcome,
    }
}

async fn operate(
    client: Client,
    settings: Settings,
    supervisor: &Supervisor,
    shutdown: CancellationToken,
) -> Result<()> {
    let (stores, _watches) = Stores::start(&client, supervisor);
    let fence = Fence::default();
    let address = settings.metrics_address;
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on --metrics-address {address}"))?;
    let _server = supervisor.spawn("the metrics server", server::serve(listener, stores.clone(), fence.clone()));

    let mut election = Election::new(client.clone(), &settings, fence.clone());
    // Nothing is removed, and no lead taken, until every list has loaded.
    let campaign = async {
        stores.loaded().await;
        election.win().await
    };
    let Some(installation) = shutdown.run_until_cancelled(campaign).await else { return Ok(()) };

    let context = Arc::new(Context::new(client, settings, stores, fence, installation, supervisor.clone()));
    let _releaser = supervisor.spawn("the release of deleted clusters", cluster::release_missing(context.clone()));
    let grace = async {
        shutdown.cancelled().await;
        tokio::time::sleep(SHUTDOWN_GRACE).await;
    };
    tokio::select! {
        () = reconcile_all(context, &shutdown) => {}
        // Whatever is still in flight must not meet a successor, so the lease is left to lapse.
        () = grace => return Ok(()),
        lost = election.keep() => return Err(lost),
    }
    election.resign().await;
    Ok(())
}

async fn reconcile_all(context: Arc<Context>, shutdown: &CancellationToken) {
    let stores = &context.stores;
    tokio::join!(
        runner::run(&context, &stores.clusters, shutdown, cluster::reconcile),
        runner::run(&context, &stores.groups, shutdown, group::reconcile),
        runner::run(&context, &stores.mappings, shutdown, mapping::reconcile),
    );
}

#[cfg(test)]
mod tests {
    use http::{Request, Response};
    use kube::client::Body;
    use tower::{BoxError, service_fn};

    use super::*;

    #[tokio::test]
    async fn the_operator_fails_when_a_watch_ends() {
        let server = service_fn(async |request: Request<Body>| {
            assert!(!request.uri().path().ends_with("/nodegroups"), "a bug in one watch");
            std::future::pending::<Result<Response<Body>, BoxError>>().await
        });
        let time = Duration::from_mins(1);
        let settings = Settings {
            metrics_address: ([127, 0, 0, 1], 0).into(),
            identity: "a".into(),
            lease_namespace: "default".into(),
            lease_duration: time,
            sweep_interval: time,
            first_retry: time,
            settle_time: time,
            grace: time,
            entry_delay: time,
            aws_rate: NonZeroU32::MIN,
        };
        let running = run(Client::new(server, "default"), settings, CancellationToken::new());
        let error = tokio::time::timeout(time, running).await.expect("it runs on").unwrap_err();
        assert!(error.to_string().starts_with("the watch of NodeGroups has stopped"), "{error}");
    }
}
