use std::io::{IsTerminal, stderr};
use std::net::SocketAddr;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use drover_aws::SdkConnector;
use drover_controller::{Clock, Operator, Settings, metrics};
use jiff::SignedDuration;
use kube::Client;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// The last third of a lease is for writes that are on their way.
const SHORTEST_LEASE: Duration = Duration::from_secs(15);
/// How long a request that AWS did not answer may take to land. EKS acts on an access entry in a third of that.
const SETTLE_TIME: Duration = Duration::from_secs(30);
const LONGEST_GRACE: Duration = Duration::from_secs(30);

#[derive(Args)]
pub struct Arguments {
    /// Where to serve /metrics, /healthz and /readyz.
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:8080")]
    metrics_address: SocketAddr,
    /// This replica's name in the leader's Lease; of two that share one, the older exits. [default: random]
    #[arg(long, env = "POD_NAME")]
    identity: Option<String>,
    /// The namespace of the leader's Lease. [default: the pod's, or the kubeconfig's]
    #[arg(long, value_name = "NAMESPACE")]
    lease_namespace: Option<String>,
    /// How long a dead leader keeps the lead; at least 15s. A workload cluster's Lease lasts four times as long.
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = duration)]
    lease_duration: Duration,
    /// How often AWS is checked for changes made outside Drover, while nothing else is going on.
    #[arg(long, value_name = "DURATION", default_value = "4m", value_parser = duration)]
    sweep_interval: Duration,
    /// The wait after a failed stack operation. It doubles each time, up to 30 minutes.
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    retry_after: Duration,
    /// How long a change to an access entry is given to take effect; at least 10s.
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    access_entry_delay: Duration,
    /// How long a request that AWS did not answer may take to land. Lower it only for an emulator of AWS.
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    unsafe_settle_time: Duration,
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
    let settings = arguments.settings(&config.default_namespace);
    let client = Client::try_from(config).context("cannot use the management cluster's kubeconfig")?;
    let (version, commit) = (env!("CARGO_PKG_VERSION"), env!("DROVER_COMMIT"));
    tracing::info!(version, commit, identity = settings.identity, "starting");
    metrics::BUILD_INFO.with_label_values(&[version, commit]).set(1);
    let address = arguments.metrics_address;
    let listener =
        TcpListener::bind(address).await.with_context(|| format!("cannot listen on --metrics-address {address}"))?;
    let operator = Operator::new(client, Arc::new(SdkConnector::new(arguments.aws_rate)), settings);
    operator.run(Some(listener), shutdown_signal()?).await
}

impl Arguments {
    /// A tuning flag can make Drover more careful than its defaults, and never less.
    fn settings(&self, namespace: &str) -> Settings {
        if self.unsafe_settle_time < SETTLE_TIME {
            tracing::warn!("--unsafe-settle-time is too short for AWS, where a late write could then undo a later one");
        }
        Settings {
            identity: self.identity.clone().unwrap_or_else(|| format!("drover-{:x}", fastrand::u64(..))),
            lease_namespace: self.lease_namespace.clone().unwrap_or_else(|| namespace.into()),
            lease_duration: at_least(SHORTEST_LEASE, "--lease-duration", self.lease_duration),
            resync_interval: self.sweep_interval,
            first_retry: self.retry_after,
            settle_time: self.retry_after.max(self.unsafe_settle_time),
            read_lag: self.unsafe_settle_time / 6,
            grace: self.retry_after.min(LONGEST_GRACE),
            entry_delay: at_least(self.unsafe_settle_time / 3, "--access-entry-delay", self.access_entry_delay),
            clock: Clock::System,
        }
    }
}

fn at_least(floor: Duration, flag: &str, given: Duration) -> Duration {
    if given < floor {
        tracing::warn!("{flag} is raised to {floor:?}, the least that is safe");
    }
    given.max(floor)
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

#[cfg(test)]
mod tests {
    use clap::{Command, FromArgMatches};

    use super::*;

    /// The lease, the three waits for AWS, and how long a failure may go unreported.
    fn guards(time: &str) -> [u64; 5] {
        let flags = ["lease-duration", "sweep-interval", "retry-after", "access-entry-delay"];
        let command = Arguments::augment_args(Command::new("run").no_binary_name(true));
        let matches = command.get_matches_from(flags.map(|flag| format!("--{flag}={time}")));
        let settings = Arguments::from_arg_matches(&matches).unwrap().settings("default");
        [settings.lease_duration, settings.settle_time, settings.entry_delay, settings.read_lag, settings.grace]
            .map(|it| it.as_secs())
    }

    #[test]
    fn no_tuning_flag_weakens_a_guard() {
        assert_eq!(guards("1s"), [15, 30, 10, 5, 1]);
        assert_eq!(guards("1h"), [3600, 3600, 3600, 5, 30]);
    }
}
