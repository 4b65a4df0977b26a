use anyhow::{Result, bail};
use clap::Args;

use super::Exit;

#[derive(Args)]
pub struct Arguments {}

pub async fn run(_: Arguments) -> Result<Exit> {
    bail!("`drover access` is not built")
}
