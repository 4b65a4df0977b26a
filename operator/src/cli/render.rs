//! `drover render`: the CloudFormation templates that each NodeGroup would be made from. It only reads.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use drover_controller::connection::ClusterClient;
use drover_controller::kubernetes;
use drover_core::group::{Node, choose_image};
use drover_crds::{NodeGroup, WorkloadCluster};
use drover_tools::document::{Located, Manifests};
use drover_tools::preview::{Template, templates};
use k8s_openapi::api::core::v1 as k8s;
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use super::connect;
use super::output::{Exit, Format, print};
use super::{input, management, output};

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

pub async fn run(Arguments { files, output, management }: Arguments) -> Result<Exit> {
    let manifests = files.manifests(&management.namespace()?)?;
    ensure!(!manifests.groups.is_empty(), "the files hold no NodeGroup, and nothing else has a template");
    let (mut clients, mut all) = (BTreeMap::new(), Vec::new());
    for Located { resource: group, file, line, .. } in &manifests.groups {
        let failed = || format!("cannot render NodeGroup {} at {file}:{line}", group.name_any());
        let api = match clients.entry(&group.spec.cluster) {
            Entry::Occupied(api) => api.into_mut(),
            Entry::Vacant(place) => {
                let cluster = cluster_of(group, &manifests, &management).await.with_context(failed)?;
                place.insert(Box::pin(connect::read_only(&cluster)).await.with_context(failed)?)
            }
        };
        all.extend(render(group, api).await.with_context(failed)?);
    }
    match output {
        Format::Json => output::print_json(&all)?,
        Format::Text => {
            for template in &all {
                let (Template { namespace, name, stack_name, .. }, template) = (template, template.text());
                print(&format!("---\n# Stack {stack_name}, of NodeGroup {namespace}/{name}\n{template}\n"))?;
            }
        }
    }
    Ok(Exit::Success)
}

async fn cluster_of(group: &NodeGroup, manifests: &Manifests, flags: &management::Flags) -> Result<WorkloadCluster> {
    let name = &group.spec.cluster;
    if let Some(written) = manifests.clusters.iter().find(|it| it.resource.name_any() == *name) {
        return Ok(written.resource.clone());
    }
    let lacking = || format!("the files have no WorkloadCluster {name}, which one more -f could add");
    let live: Vec<WorkloadCluster> = async { flags.connect().await?.all().await }.await.with_context(lacking)?;
    let live = live.into_iter().find(|it| it.name_any() == *name);
    live.context("nor has the management cluster").with_context(lacking)
}

async fn render(group: &NodeGroup, api: &ClusterClient) -> Result<Vec<Template>> {
    let ClusterClient { account, cluster, client, .. } = api;
    let image = choose_image(&group.spec, cluster, None).map_err(|report| anyhow!(report.message))?;
    let all = Api::<k8s::Node>::all(client.clone());
    let nodes = kubernetes::list(&all, ListParams::default(), |node| Some(Arc::new(Node::from(node)))).await;
    let nodes = nodes.unwrap_or_else(|error| {
        let cause = api.diagnose(&error).message;
        eprintln!(
            "note: the nodes that run may call for other subnets and security groups, and cannot be read: {cause}"
        );
        Vec::new()
    });
    let lookups = account.look_up(&group.spec, cluster, &nodes, &image).await?;
    templates(group, cluster, lookups, &image).map_err(|report| anyhow!(report.message))
}
