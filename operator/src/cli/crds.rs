//! `drover crds`: the CustomResourceDefinitions.

use anyhow::Result;
use clap::Args;
use drover_crds::manifest;

use super::output::print;
use super::output::{self, ManifestFormat};

#[derive(Args)]
pub struct Arguments {
    /// json gives one List.
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: ManifestFormat,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let definitions = manifest::definitions();
    match arguments.output {
        ManifestFormat::Yaml => print(&definitions.iter().map(manifest::to_yaml).collect::<String>()),
        ManifestFormat::Json => output::print_list(&definitions),
    }
}
