use std::io::{IsTerminal, stderr};
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use jiff::SignedDuration;
use kube::Client;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::controller::{self, Settings};

#[derive(Args)]
pub struct Arguments {
    /// Where to serve /metrics, /healthz and /readyz.
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:8080")]
    metrics_address: SocketAddr,
    /// This replica's name in the leader's Lease; no two running replicas may share one. [default: random]
    #[arg(long, env = "POD_NAME")]
    identity: Option<String>,
    /// The namespace of the leader's Lease. [default: the pod's, or the kubeconfig's]
    #[arg(long, value_name = "NAMESPACE")]
    lease_namespace: Option<String>,
    /// How long a dead leader keeps the lead. A workload cluster's Lease lasts four times as long.
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = duration)]
    lease_duration: Duration,
    /// How often AWS is swept for changes made outside Drover, while nothing else is going on.
    #[arg(long, value_name = "DURATION", default_value = "4m", value_parser = duration)]
    sweep_interval: Duration,
    /// The wait after a failed stack operation. It doubles each time, up to 30 minutes.
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    retry_after: Duration,
    /// How long a change to an access entry is given to take effect.
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    access_entry_delay: Duration,
    /// Calls a second to each AWS service, for each account and region.
    #[arg(long, value_name = "CALLS", default_value = "5")]
    aws_rate: NonZeroU32,
    /// error, warn, info or debug.
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
    /// [default: text on a terminal, otherwise json]
    #[arg(long, value_name = "FORMAT")]
    log_format: Option<LogFormat>,
    #[command(flatten)]
    management: super::management::Flags,
}

#[derive(Clone, Copy, ValueEnum)]
enum LogFormat {
    Json,
    Text,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    start_logging(arguments.log_level, arguments.log_format);
    let config = arguments.management.config().await?;
    let settings = Settings {
        metrics_address: arguments.metrics_address,
        identity: arguments.identity.unwrap_or_else(|| format!("drover-{:x}", fastrand::u64(..))),
        lease_namespace: arguments.lease_namespace.unwrap_or_else(|| config.default_namespace.clone()),
        lease_duration: arguments.lease_duration,
        sweep_interval: arguments.sweep_interval,
        first_retry: arguments.retry_after,
        entry_delay: arguments.access_entry_delay,
        aws_rate: arguments.aws_rate,
    };
    let client = Client::try_from(config).context("cannot use the management cluster's kubeconfig")?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), identity = settings.identity, "starting");
    controller::run(client, settings, shutdown_signal()?).await
}

pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text.parse::<SignedDuration>().ok().and_then(|duration| Duration::try_from(duration).ok());
    let allowed = Duration::from_secs(1)..=Duration::from_hours(24);
    duration.filter(|duration| allowed.contains(duration)).ok_or("give a time from 1s to 24h, such as 30s or 4m")
}

fn start_logging(level: Level, format: Option<LogFormat>) {
    // The libraries stay quiet at every level: what they log includes tokens, credentials and user data.
    let only_drover = Targets::new().with_target("drover", level);
    let is_terminal = stderr().is_terminal();
    let layer = tracing_subscriber::fmt::layer().with_writer(stderr).with_target(false);
    let layer = match format.unwrap_or(if is_terminal { LogFormat::Text } else { LogFormat::Json }) {
        LogFormat::Json => layer.json().flatten_event(true).with_span_list(false).boxed(),
        LogFormat::Text => layer.with_ansi(is_terminal).boxed(),
    };
    tracing_subscriber::registry().with(layer).with(only_drover).init();
}

fn shutdown_signal() -> Result<CancellationToken> {
    let shutdown = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, shutdown) = (signal(kind)?, shutdown.clone());
        tokio::spawn(async move {
            signals.recv().await;
            tracing::info!("shutting down");
            shutdown.cancel();
        });
    }
    Ok(shutdown)
}
