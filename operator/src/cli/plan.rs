//! `drover plan`: what applying manifests would do. It only reads.

mod observe;
mod text;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};
use drover_core::fleet::Fleet;
use drover_crds::{NodeGroup, WorkloadCluster};
use drover_tools::eksctl::Resources;
use drover_tools::preview::{Preview, Scope, Verb};
use jiff::Timestamp;
use serde_json::json;

use super::layout::Style;
use super::output::{self, counted};
use super::output::{Exit, print};
use super::{input, management};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    files: input::Files,
    /// Take as deleted the groups and mappings that the files lack, of the same clusters and namespaces.
    #[arg(long)]
    prune: bool,
    /// Exit with 3 if anything would change or stall.
    #[arg(long)]
    exit_code: bool,
    /// The output's format. `markdown` is for a comment on a pull request.
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    management: management::Flags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
}

pub async fn run(Arguments { files, prune, exit_code, output, management }: Arguments) -> Result<Exit> {
    let management = management.connect().await?;
    let manifests = files.manifests(management.namespace())?;
    let (clusters, groups, mappings) =
        tokio::try_join!(management.all::<WorkloadCluster>(), management.all::<NodeGroup>(), management.all())?;
    let live = Fleet {
        clusters: clusters.iter().cloned().map(Arc::new).collect(),
        groups: groups.iter().cloned().map(Arc::new).collect(),
    };

    let mut preview = Preview::default();
    for mut scope in Scope::all(&manifests, Resources { clusters: clusters.clone(), groups, mappings }) {
        if prune {
            scope.prune(&manifests, management.namespace(), Timestamp::now());
        }
        preview.extend(match scope.cluster.clone().map(|edit| edit.resource) {
            Some(cluster) => {
                let failed =
                    format!("cannot plan for WorkloadCluster {}", cluster.metadata.name.as_deref().unwrap_or_default());
                Box::pin(observe::preview(scope, cluster, &clusters, &live)).await.context(failed)?
            }
            None => scope.into_preview(),
        });
    }

    match output {
        Format::Text => print(&text::render(&preview, Style::of_stdout()))?,
        Format::Markdown => print(&text::markdown(&preview))?,
        Format::Json => output::print_json(&json!({
            "hasChanges": preview.has_changes(),
            "resources": preview.resources,
            "access": preview.access,
        }))?,
    }
    let refused = preview.resources.iter().filter(|change| change.action == Verb::Refuse).count();
    ensure!(refused == 0, "the API server would refuse {}", counted(refused, "resource"));
    Ok(if exit_code && preview.has_changes() { Exit::Findings } else { Exit::Success })
}
