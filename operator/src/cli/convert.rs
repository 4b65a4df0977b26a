//! `drover convert`: eksctl's ClusterConfig as Drover's manifests.

use std::env;
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueHint};
use drover_tools::eksctl::{self, Options};

use super::output::Exit;
use super::output::{self, ManifestFormat, counted};
use super::{input, management};

/// Several times the longest public key.
const MAX_KEY_BYTES: u64 = 16 << 10;

#[derive(Args)]
#[command(mut_arg("filename", |it| it.required(false)))]
pub struct Arguments {
    /// A ClusterConfig file, a folder of them, or - for standard input.
    #[arg(value_name = "PATH", required_unless_present = "filename", value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    files: input::Files,
    /// The cluster's AWS account, for a mapping that has a serviceName.
    #[arg(long, value_name = "ID", value_parser = account)]
    account: Option<String>,
    /// json gives one List.
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: ManifestFormat,
    #[command(flatten)]
    management: management::Flags,
}

pub fn run(Arguments { paths, files, account, output, management }: &Arguments) -> Result<Exit> {
    let (sources, namespace) = (files.read_with(paths)?, management.namespace()?);
    let read_key = |path: &str| read_key(path).map_err(|error| error.kind().to_string());
    let conversion =
        eksctl::convert(&sources, &Options { namespace: &namespace, account: account.as_deref(), read_key: &read_key });

    output::report(&conversion.diagnostics);
    ensure!(conversion.errors() == 0, "nothing was converted, because of {}", counted(conversion.errors(), "error"));
    ensure!(!conversion.resources.clusters.is_empty(), "the files hold no ClusterConfig");
    output::print_resources(&conversion.resources, *output)?;
    if conversion.losses == 0 {
        return Ok(Exit::Success);
    }
    eprintln!("The manifests differ from the original in {}; see the warnings.", counted(conversion.losses, "place"));
    Ok(Exit::Findings)
}

fn read_key(path: &str) -> io::Result<String> {
    let path = match (path.strip_prefix("~/"), env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    };
    // Opening a pipe or a terminal could wait for ever.
    if !path.metadata()?.is_file() {
        return Err(io::ErrorKind::InvalidInput.into());
    }
    io::read_to_string(File::open(path)?.take(MAX_KEY_BYTES))
}

fn account(text: &str) -> Result<String, &'static str> {
    let is_valid = text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_digit());
    is_valid.then(|| text.into()).ok_or("give the account's 12 digits")
}
