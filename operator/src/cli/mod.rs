//! The command line: one file for each subcommand.

mod crds;
mod run;

use std::io::{ErrorKind, Write};

use anyhow::Result;
use clap::Parser;

/// A Kubernetes operator for EKS node groups and cluster access.
#[derive(Parser)]
#[command(name = "drover", version)]
pub enum Command {
    /// Run the operator.
    Run(run::Arguments),
    /// Print the CustomResourceDefinitions, for `kubectl apply --server-side -f -`.
    Crds,
}

impl Command {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Run(arguments) => run::run(arguments).await,
            Self::Crds => crds::run(),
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
