//! The command line: one file for each subcommand.

mod bootstrap;
mod crds;
mod iam_policy;
mod management;
mod rollout;
mod run;
mod status;

use std::io::{ErrorKind, Write};

use anyhow::Result;
use clap::Parser;
use drover_core::access::Arn;

/// A Kubernetes operator for EKS node groups and cluster access.
#[derive(Parser)]
#[command(name = "drover", version)]
pub enum Command {
    /// Run the operator.
    Run(run::Arguments),
    /// Print the CustomResourceDefinitions, for `kubectl apply --server-side -f -`.
    Crds,
    /// Print the IAM policy that the operator needs.
    IamPolicy(iam_policy::Arguments),
    /// Admit the operator's role to a workload cluster. Run it with the AWS credentials of the cluster's administrator.
    Bootstrap(bootstrap::Arguments),
    /// Show node groups, or one group's revisions and nodes.
    Status(status::Arguments),
    /// Pause, resume or restart the replacing of a group's nodes.
    Rollout(rollout::Arguments),
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Run(arguments) => run::run(arguments).await,
            Self::Crds => crds::run(),
            Self::IamPolicy(arguments) => iam_policy::run(&arguments),
            Self::Bootstrap(arguments) => bootstrap::run(arguments).await,
            Self::Status(arguments) => status::run(arguments).await,
            Self::Rollout(arguments) => rollout::run(arguments).await,
        }
    }
}

/// Unlike `print!`, it does not panic when a pipe's reader has had enough.
fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn partition_of(arn: &Arn) -> String {
    arn.to_string().split(':').nth(1).unwrap_or_default().into()
}
