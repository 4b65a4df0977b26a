//! Runs a sandbox from the command line.

mod control;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::Parser;
use drover_sandbox::{AuthMode, ImageFlaw, Options, Sandbox, Violation};
use tokio::signal::unix::{SignalKind, signal};
use tracing::{error, info, warn};
use tracing_subscriber::EnvFilter;

use self::control::{Request, Server};

/// A local EKS: real Kubernetes API servers and a strict simulation of AWS.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Runs until SIGTERM or SIGINT, and then fails if the operator has broken a promise.
    Up {
        /// Where to write `dev.kubeconfig`, the logs and, once everything answers, `env`.
        dir: PathBuf,
        /// The authentication mode of the cluster `dev`.
        #[arg(long, value_enum, default_value_t)]
        auth_mode: AuthMode,
    },
    /// Publishes a release of every image in a running sandbox, and prints that of Amazon Linux 2023.
    PublishImage {
        /// The folder that `up` was given.
        dir: PathBuf,
        /// What is wrong with the release.
        #[arg(long, value_enum)]
        flaw: Option<ImageFlaw>,
    },
    /// Makes a role for the operator with the policy on standard input, writes `NAME.env` with its credentials, and
    /// prints its ARN.
    CreateRole {
        /// The folder that `up` was given.
        dir: PathBuf,
        name: String,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let (dir, request) = match Command::parse() {
        Command::Up { dir, auth_mode } => return up(dir, auth_mode).await,
        Command::PublishImage { dir, flaw } => (dir, Request::PublishImage { flaw }),
        Command::CreateRole { dir, name } => {
            (dir, Request::CreateRole { name, policy: serde_json::from_reader(std::io::stdin())? })
        }
    };
    println!("{}", request.send(&dir).await?);
    Ok(ExitCode::SUCCESS)
}

async fn up(dir: PathBuf, auth_mode: AuthMode) -> Result<ExitCode> {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("drover_sandbox=info"));
    let colour = std::io::stderr().is_terminal();
    tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_ansi(colour).init();

    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let mut stop = std::pin::pin!(async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    });
    let server = Server::bind(&dir).await?;
    let options = Options { dir: Some(dir), auth_mode, pods: true, management_controllers: true, ..Options::default() };
    let sandbox = tokio::select! {
        sandbox = Sandbox::start(options) => sandbox?,
        () = &mut stop => return Ok(ExitCode::SUCCESS),
    };
    info!("ready: source {}", sandbox.dir().join("env").display());

    let mut reported = Vec::new();
    let judge = async {
        while tokio::time::timeout(Duration::from_secs(5), &mut stop).await.is_err() {
            if let Err(error) = report(&sandbox, &mut reported).await {
                warn!("could not check the promises: {error:#}");
            }
        }
    };
    tokio::select! {
        () = judge => {}
        never = server.serve(&sandbox) => match never {},
    }
    report(&sandbox, &mut reported).await?;
    Ok(if reported.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// Logs each violation once.
async fn report(sandbox: &Sandbox, reported: &mut Vec<Violation>) -> Result<()> {
    for violation in sandbox.violations().await? {
        if !reported.contains(&violation) {
            error!("{violation}");
            reported.push(violation);
        }
    }
    Ok(())
}
