//! `drover validate`: what `kubectl apply` would say of manifests, without a cluster.

use anyhow::{Result, bail};
use clap::Args;
use drover_tools::document::Manifests;
use serde_json::json;

use super::output::{self, counted};
use super::output::{Exit, Format, print};
use super::{input, management};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    files: input::Files,
    /// The output's format.
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    management: management::Flags,
}

pub fn run(Arguments { files, output, management }: &Arguments) -> Result<Exit> {
    let sources = files.read()?;
    let manifests = Manifests::read(&sources, &management.namespace()?);
    let (resources, errors) = (manifests.resources(), manifests.errors());
    // A check that passes because it was pointed at the wrong files is worse than none.
    if resources + errors == 0 {
        output::report(&manifests.diagnostics);
        bail!(input::NO_RESOURCES);
    }
    match output {
        Format::Json => output::print_json(&json!({
            "valid": errors == 0,
            "files": sources.len(),
            "validResources": resources,
            "diagnostics": manifests.diagnostics,
        }))?,
        Format::Text => {
            output::print_diagnostics(&manifests.diagnostics)?;
            let (files, valid) = (counted(sources.len(), "file"), counted(resources, "valid resource"));
            print(&format!("{files}: {valid}, {}\n", counted(errors, "error")))?;
        }
    }
    Ok(if errors == 0 { Exit::Success } else { Exit::Findings })
}
