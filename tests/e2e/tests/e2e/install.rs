//! Day 0: the chart, the printed IAM policy and `drover bootstrap`.

mod bootstrap;
mod chart;
mod first_run;
mod monitoring;
mod policy;
mod reach;
mod self_hosted;

use drover_e2e::{Output, World, isolated, repository, run};
use drover_sandbox::find_program;
use serde_json::Value;
use tokio::process::Command;

/// `drover` with these words, under the AWS credentials of this principal.
async fn drover_as(world: &World, principal: &str, words: &str) -> Output {
    let credentials = world.credentials_for(principal).unwrap();
    run(world.drover_command().await.envs(world.env_with(&credentials)).args(words.split(' ')), "").await
}

/// A tool that needs no cluster, and is shown none.
pub fn offline(tool: &str) -> Command {
    let mut command = isolated(find_program(tool).unwrap());
    command.env("KUBECONFIG", "/dev/null").env("HOME", std::env::temp_dir());
    command
}

/// `helm template`, with values as `--set` takes them.
async fn render(values: &str) -> Output {
    let mut helm = offline("helm");
    run(helm.args(["template", "drover"]).arg(repository("charts/drover")).args(["--set", values]), "").await
}

/// The objects of one kind among YAML documents.
fn of_kind(documents: &str, kind: &str) -> Vec<Value> {
    let objects: Vec<Value> = serde_saphyr::from_multiple(documents).unwrap();
    objects.into_iter().filter(|object| object["kind"] == kind).collect()
}
