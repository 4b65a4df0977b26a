//! `drover status`: node groups as their resources describe them, so it needs only the management cluster.

pub(super) mod render;
pub(super) mod summary;
#[cfg(test)]
mod tests;
mod watch;

use anyhow::Result;
use clap::Args;
use kube::api::ListParams;

use self::summary::Summary;
use super::layout::Style;
use super::management;
use super::output::{Format, print};
use drover_controller::kubernetes;

#[derive(Args)]
pub struct Arguments {
    /// A NodeGroup, to show its revisions and nodes.
    #[arg(value_parser = management::object_name)]
    name: Option<String>,
    /// List the groups of every namespace.
    #[arg(short = 'A', long, conflicts_with = "name")]
    all_namespaces: bool,
    /// List only the groups for whose nodes AWS has a newer release.
    #[arg(long, conflicts_with_all = ["name", "watch"])]
    outdated: bool,
    /// Show changes as they happen. With a name, exit once the group is Ready.
    #[arg(short, long)]
    watch: bool,
    /// With --watch, json gives one object to a line.
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    management: management::Flags,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let Arguments { name, all_namespaces, outdated, watch, output, management } = arguments;
    let management = management.connect().await?;
    let api = if all_namespaces { management.groups_everywhere() } else { management.groups() };

    // Read even before a watch, which would retry a mistake for ever.
    let groups = match &name {
        Some(name) => kubernetes::get(&api, name).await.map(|group| vec![Summary::of(&group)]),
        None => kubernetes::list(&api, ListParams::default(), |group| Some(Summary::of(&group))).await,
    };
    let mut groups = groups.map_err(|error| management.explain(&error))?;
    if groups.is_empty() && output == Format::Text {
        if all_namespaces {
            eprintln!("There are no node groups.");
        } else {
            eprintln!("There are no node groups in namespace {}; -A shows every namespace.", management.namespace());
        }
    }
    if outdated && !groups.is_empty() {
        groups.retain(|group| group.outdated_since.is_some());
        if groups.is_empty() && output == Format::Text {
            eprintln!("Every group runs the release that AWS recommends, or an image of its own.");
        }
    }
    if watch {
        return watch::run(&management, api, name.as_deref(), output).await;
    }
    print(&match (output, groups.as_slice()) {
        (Format::Json, [group]) if name.is_some() => serde_json::to_string_pretty(group)? + "\n",
        (Format::Json, _) => serde_json::to_string_pretty(&groups)? + "\n",
        (Format::Text, [group]) if name.is_some() => render::details(group, Style::of_stdout()),
        (Format::Text, _) => render::list(&groups, all_namespaces, Style::of_stdout()),
    })
}
