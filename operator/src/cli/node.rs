//! `drover node replace`: asks by an annotation on the NodeGroup, so it needs only the management cluster.

use anyhow::{Result, bail};
use clap::{Args, Subcommand};
use drover_controller::kubernetes::{self, status_code};
use drover_core::text::some_of;
use drover_crds::{NodeGroup, NodeStatus, RevisionStatus, keys};
use kube::ResourceExt;
use kube::api::{ListParams, Patch};
use serde_json::json;

use super::management::{self, Management};
use super::output::{Format, print};

#[derive(Args)]
pub struct Arguments {
    #[command(subcommand)]
    request: Request,
    /// The output's format.
    #[arg(short, long, global = true, value_name = "FORMAT", default_value = "text")]
    output: Format,
    #[command(flatten)]
    management: management::Flags,
}

#[derive(Subcommand)]
enum Request {
    /// Start a successor, drain the node and terminate it. No maintenance window is waited for.
    Replace(Replace),
}

#[derive(Args)]
struct Replace {
    /// The Node's name, or its instance's id.
    #[arg(value_parser = management::object_name)]
    node: String,
    /// Its NodeGroup, if nodes of several have that name, or if the group has over 100.
    #[arg(long, value_name = "NAME", value_parser = management::object_name)]
    group: Option<String>,
    /// Take the request back. A drain that has begun is called off.
    #[arg(long)]
    cancel: bool,
}

pub async fn run(Arguments { request: Request::Replace(request), output, management }: Arguments) -> Result<()> {
    let management = management.connect().await?;
    let (group, instance_id) = loop {
        if let Some(done) = request.send(&management).await? {
            break done;
        }
    };
    let (namespace, name, node) = (management.namespace(), group.name_any(), &request.node);
    let result = if request.cancel { "replacement cancelled" } else { "replacement requested" };
    let delay = held_by(&group).filter(|_| !request.cancel);
    if output == Format::Json {
        let answer = json!({
            "namespace": namespace, "name": name, "node": node, "instanceID": instance_id, "result": result, "note": delay,
        });
        return print(&format!("{answer:#}\n"));
    }
    print(&format!("{namespace}/{name}: {result} for {node}\n"))?;
    if let Some(delay) = delay {
        eprintln!("note: {delay}");
    }
    Ok(())
}

impl Replace {
    /// Returns the group and the instance's id, or `None` if the group changed meanwhile.
    async fn send(&self, management: &Management) -> Result<Option<(NodeGroup, String)>> {
        let api = management.groups();
        let groups =
            kubernetes::list(&api, ListParams::default(), Some).await.map_err(|error| management.explain(&error))?;
        let (group, instance_id) = self.find(&groups, management.namespace())?;
        let annotations = json!({keys::REPLACE: self.annotation(group, instance_id)});
        let patch = json!({"metadata": {"resourceVersion": group.resource_version(), "annotations": annotations}});
        match kubernetes::patch(&api, &group.name_any(), &management::patch_params(), &Patch::Merge(patch)).await {
            Ok(group) => Ok(Some((group, instance_id.into()))),
            Err(error) if status_code(&error) == Some(409) => Ok(None),
            Err(error) => Err(management.explain(&error)),
        }
    }

    fn find<'a>(&'a self, groups: &'a [NodeGroup], namespace: &str) -> Result<(&'a NodeGroup, &'a str)> {
        let node = self.node.as_str();
        let groups = || groups.iter().filter(|it| self.group.as_ref().is_none_or(|name| it.name_any() == *name));
        let found =
            groups().filter_map(|group| match nodes_of(group).find(|it| it.name == node || id_of(it) == node) {
                Some(listed) => Some((group, id_of(listed))),
                None => {
                    (self.group.is_some() && is_cut_short(group) && node.starts_with("i-")).then_some((group, node))
                }
            });
        match found.collect::<Vec<_>>()[..] {
            [only] => Ok(only),
            [] if groups().any(is_cut_short) => bail!(
                "no node group in namespace {namespace} lists a node {node}, and a status lists only {}; give the \
                 instance's id, which ends the Node's spec.providerID, and --group",
                RevisionStatus::MAX_NODES
            ),
            [] => bail!(
                "there is no node {node} in {}namespace {namespace}; `drover status NAME` lists a group's nodes, and -n \
                 chooses the namespace",
                self.group.as_ref().map_or("any node group of ".into(), |name| format!("node group {name} of "))
            ),
            ref several => {
                bail!(
                    "{} each have a node {node}; choose with --group",
                    some_of(several.iter().map(|it| it.0.name_any()))
                )
            }
        }
    }

    /// Instances that have gone are dropped from it.
    fn annotation(&self, group: &NodeGroup, instance_id: &str) -> Option<String> {
        let is_there = |id: &&str| is_cut_short(group) || nodes_of(group).any(|node| id_of(node) == *id);
        let listed = group.annotations().get(keys::REPLACE).into_iter().flat_map(|ids| ids.split(',')).map(str::trim);
        let ids: Vec<_> = listed
            .filter(is_there)
            .filter(|id| *id != instance_id)
            .chain((!self.cancel).then_some(instance_id))
            .collect();
        (!ids.is_empty()).then(|| ids.join(","))
    }
}

fn revisions_of(group: &NodeGroup) -> impl Iterator<Item = &RevisionStatus> {
    group.status.iter().flat_map(|status| &status.revisions)
}

fn nodes_of(group: &NodeGroup) -> impl Iterator<Item = &NodeStatus> {
    revisions_of(group).flat_map(|revision| &revision.nodes)
}

fn is_cut_short(group: &NodeGroup) -> bool {
    revisions_of(group).any(|revision| revision.nodes.len() >= RevisionStatus::MAX_NODES)
}

fn id_of(node: &NodeStatus) -> &str {
    node.instance_id.as_ref().unwrap_or(&node.name)
}

fn held_by(group: &NodeGroup) -> Option<&'static str> {
    if group.metadata.deletion_timestamp.is_some() {
        Some("the group is being deleted, so no node will be replaced")
    } else if group.spec.suspend {
        Some("the group is suspended; no node is replaced until spec.suspend is unset")
    } else if group.annotations().contains_key(keys::ROLLOUT_PAUSED) {
        Some("the group is paused; a node that works is not replaced until you run `drover rollout resume`")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn group(name: &str, nodes: usize, asked: &str) -> NodeGroup {
        let node = |n| json!({"name": format!("node-{n}"), "instanceID": format!("i-{name}{n}"), "zone": "a", "state": "Ready"});
        let nodes: Vec<_> = (0..nodes).map(node).collect();
        let revision = json!({"stackName": "", "stackStatus": "", "version": "", "releaseVersion": "", "nodes": nodes});
        serde_json::from_value(json!({
            "metadata": {"name": name, "annotations": {keys::REPLACE: asked}},
            "spec": {"cluster": "dev", "type": "SelfManaged"},
            "status": {"revisions": [revision]},
        }))
        .unwrap()
    }

    fn request(node: &str, group: Option<&str>) -> Replace {
        Replace { node: node.into(), group: group.map(String::from), cancel: false }
    }

    #[test]
    fn a_node_is_found_by_its_name_or_its_id_and_is_otherwise_refused_by_name() {
        let groups = [group("a", 2, ""), group("b", 1, ""), group("big", 100, "")];
        for (groups, node, group, expected) in [
            (&groups[..2], "node-1", None, "i-a1"),
            (&groups[..2], "i-b0", None, "i-b0"),
            (&groups[..2], "node-0", Some("b"), "i-b0"),
            (&groups[..2], "node-0", None, "a, b each have a node node-0; choose with --group"),
            (&groups[..2], "node-7", None, "there is no node node-7 in any node group of namespace platform"),
            (&groups[..], "i-unknown", Some("a"), "there is no node i-unknown in node group a of"),
            (&groups[..], "node-200", None, "no node group in namespace platform lists a node node-200"),
            (&groups[..], "i-big200", Some("big"), "i-big200"),
        ] {
            let request = request(node, group);
            let found = request.find(groups, "platform").map_or_else(|error| error.to_string(), |it| it.1.into());
            assert!(found.starts_with(expected), "{found}");
        }
    }

    #[test]
    fn the_annotation_keeps_other_requests_and_drops_instances_that_have_gone() {
        let (group, asking) = (group("a", 3, "i-gone, i-a0,i-a1"), request("node-1", None));
        assert_eq!(asking.annotation(&group, "i-a1").unwrap(), "i-a0,i-a1");
        assert_eq!(asking.annotation(&group, "i-a2").unwrap(), "i-a0,i-a1,i-a2");
        assert_eq!(Replace { cancel: true, ..asking }.annotation(&group, "i-a0").unwrap(), "i-a1");
    }
}
