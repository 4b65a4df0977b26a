//! Runs a sandbox from the command line.

mod causes;
mod control;

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{CommandFactory, Parser};
use clap_complete::Shell;
use drover_sandbox::{ACCOUNT, AuthMode, CLUSTER, ClusterOptions, ImageFlaw, Options, REGION, Sandbox, Violation};
use tokio::signal::unix::{SignalKind, signal};
use tracing::{error, info, warn};
use tracing_subscriber::EnvFilter;

use self::causes::Cause;
use self::control::{Request, Server};

/// A local EKS: real Kubernetes API servers and a strict simulation of AWS.
#[derive(Parser)]
#[command(version)]
enum Command {
    /// Runs until SIGTERM or SIGINT, and then fails if the operator has broken a promise.
    Up {
        /// Where to write each cluster's `NAME.kubeconfig`, the logs and, once everything answers, `env`.
        dir: PathBuf,
        /// The authentication mode of every cluster.
        #[arg(long, value_enum, default_value_t)]
        auth_mode: AuthMode,
        /// One more cluster besides `dev`. May be repeated.
        #[arg(long = "cluster", value_name = "NAME")]
        clusters: Vec<String>,
        /// Shapes `dev` as terraform-aws-eks does, with a managed group of three nodes.
        #[arg(long)]
        terraform: bool,
    },
    /// Makes a group of two nodes in `dev` as eksctl would, and prints its stack's name.
    EksctlGroup {
        /// The folder that `up` was given.
        dir: PathBuf,
        name: String,
        /// Makes a managed group.
        #[arg(long)]
        managed: bool,
    },
    /// Moves a cluster's control plane on by a version, and prints it.
    Upgrade {
        /// The folder that `up` was given.
        dir: PathBuf,
        cluster: String,
    },
    /// Moves a cluster's certificate authority on by a step (append, distribute, activate, retire), and prints it.
    RotateCa {
        /// The folder that `up` was given.
        dir: PathBuf,
        cluster: String,
    },
    /// Gives a Spot node its notice of two minutes.
    Interrupt {
        /// The folder that `up` was given.
        dir: PathBuf,
        node: String,
    },
    /// Stops a node's kubelet, while its instance runs on.
    StopKubelet {
        /// The folder that `up` was given.
        dir: PathBuf,
        node: String,
    },
    /// Makes Identity Center's role for a permission set, or makes it again with a new suffix, and prints its ARN.
    PermissionSet {
        /// The folder that `up` was given.
        dir: PathBuf,
        name: String,
    },
    /// Keeps new nodes from launching, joining or working, until `fix`.
    Break {
        /// The folder that `up` was given.
        dir: PathBuf,
        #[arg(value_enum)]
        cause: Cause,
    },
    /// Undoes every `break`.
    Fix {
        /// The folder that `up` was given.
        dir: PathBuf,
    },
    /// Publishes a release of every image in a running sandbox, and prints that of Amazon Linux 2023.
    PublishImage {
        /// The folder that `up` was given.
        dir: PathBuf,
        /// What is wrong with the release.
        #[arg(long, value_enum)]
        flaw: Option<ImageFlaw>,
    },
    /// Makes a role for the operator with the policies on standard input, writes `NAME.env` with its credentials,
    /// and prints its ARN.
    CreateRole {
        /// The folder that `up` was given.
        dir: PathBuf,
        name: String,
    },
    /// Prints a shell's completion script.
    Completions { shell: Shell },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let (dir, request) = match Command::parse() {
        Command::Up { dir, auth_mode, clusters, terraform } => {
            let extra_clusters = extra_clusters(&clusters, auth_mode)?;
            return up(dir, Options { auth_mode, terraform, extra_clusters, ..Options::default() }).await;
        }
        Command::Completions { shell } => {
            clap_complete::generate(shell, &mut Command::command(), "drover-sandbox", &mut std::io::stdout());
            return Ok(ExitCode::SUCCESS);
        }
        Command::EksctlGroup { dir, name, managed } => (dir, Request::EksctlGroup { name, is_managed: managed }),
        Command::Upgrade { dir, cluster } => (dir, Request::Upgrade { cluster }),
        Command::RotateCa { dir, cluster } => (dir, Request::RotateCa { cluster }),
        Command::Interrupt { dir, node } => (dir, Request::Interrupt { node }),
        Command::StopKubelet { dir, node } => (dir, Request::StopKubelet { node }),
        Command::PermissionSet { dir, name } => (dir, Request::PermissionSet { name }),
        Command::Break { dir, cause } => (dir, Request::Break(cause)),
        Command::Fix { dir } => (dir, Request::Fix),
        Command::PublishImage { dir, flaw } => (dir, Request::PublishImage { flaw }),
        Command::CreateRole { dir, name } => {
            let policies = serde_json::Deserializer::from_reader(std::io::stdin().lock()).into_iter();
            (dir, Request::CreateRole { name, policies: policies.collect::<Result<_, _>>()? })
        }
    };
    println!("{}", request.send(&dir).await?);
    Ok(ExitCode::SUCCESS)
}

fn extra_clusters(names: &[String], auth_mode: AuthMode) -> Result<Vec<ClusterOptions>> {
    // Each name is also a file's, beside the management cluster's and the operator's.
    let mut taken = vec![CLUSTER, "management", "operator"];
    for name in names {
        let is_plain = name.starts_with(|it: char| it.is_ascii_alphanumeric())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || "-_".contains(it));
        ensure!(is_plain, "--cluster {name:?} must be letters, digits, - and _, and begin with a letter or a digit");
        ensure!(!taken.contains(&name.as_str()), "--cluster {name} is taken; choose another name");
        taken.push(name);
    }
    Ok(names.iter().map(|name| ClusterOptions { auth_mode, ..ClusterOptions::new(name, REGION, ACCOUNT) }).collect())
}

async fn up(dir: PathBuf, options: Options) -> Result<ExitCode> {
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
    let options = Options { dir: Some(dir), pods: true, management_controllers: true, ..options };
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
