//! Drover: a Kubernetes operator for EKS node groups and cluster access.
//!
//! This crate is the command line. `drover_controller` observes and acts, and `drover_core` decides.

mod cli;

use std::process::ExitCode;

// A thread for each core of a large node would cost memory and gain nothing.
#[tokio::main(worker_threads = 2)]
async fn main() -> ExitCode {
    let command = cli::Command::of_process();
    // It fails only if there already is one.
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    match Box::pin(command.run()).await {
        Ok(exit) => exit.into(),
        Err(error) => {
            cli::report_failure(&error);
            ExitCode::FAILURE
        }
    }
}
