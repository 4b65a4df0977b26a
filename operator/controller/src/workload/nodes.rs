//! A cluster's Nodes: a trimmed cache, direct reads and patches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use drover_core::group::{Node, NodePatch};
use drover_core::stack::GroupId;
use k8s_openapi::api::core::v1 as k8s;
use kube::api::{ListParams, Patch};
use kube::runtime::watcher::Event;
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use serde_json::json;

use crate::kubernetes::{self, patch_params, status_code};

type ByName = BTreeMap<String, Arc<Node>>;

#[derive(Default)]
pub struct NodeCache {
    /// `None` until the first list has ended.
    nodes: Mutex<Option<ByName>>,
    listing: Mutex<ByName>,
}

impl NodeCache {
    pub fn is_loaded(&self) -> bool {
        self.nodes.lock().is_some()
    }

    /// Returns each node that changed, as it was and as it is. A heartbeat is no change.
    pub fn absorb(&self, event: Event<k8s::Node>) -> Vec<Arc<Node>> {
        let mut nodes = self.nodes.lock();
        match event {
            Event::Init => self.listing.lock().clear(),
            Event::InitApply(node) => _ = self.listing.lock().insert(node.name_any(), Arc::new(node.into())),
            Event::InitDone => {
                let new = std::mem::take(&mut *self.listing.lock());
                let old = nodes.replace(new.clone()).unwrap_or_default();
                let both = old.values().chain(new.values());
                return both.filter(|node| old.get(&node.name) != new.get(&node.name)).cloned().collect();
            }
            Event::Apply(node) => {
                let new = Arc::new(Node::from(node));
                let old = nodes.get_or_insert_default().insert(new.name.clone(), new.clone());
                if old.as_ref() != Some(&new) {
                    return old.into_iter().chain([new]).collect();
                }
            }
            Event::Delete(node) => {
                return nodes.as_mut().and_then(|nodes| nodes.remove(&node.name_any())).into_iter().collect();
            }
        }
        Vec::new()
    }

    pub fn all(&self) -> Vec<Arc<Node>> {
        self.nodes.lock().iter().flat_map(BTreeMap::values).cloned().collect()
    }

    /// The nodes that have the group's labels or run on its instances.
    pub fn of_group(&self, id: &GroupId, instances: &BTreeSet<&str>) -> Vec<Arc<Node>> {
        let belongs = |node: &&Arc<Node>| {
            node.group() == Some((&id.namespace, &id.name)) || instances.contains(node.instance_id.as_str())
        };
        self.nodes.lock().iter().flat_map(BTreeMap::values).filter(belongs).cloned().collect()
    }
}

/// The group's nodes as they are now. `known` adds those whose labels someone has removed.
pub async fn read(client: &Client, id: &GroupId, known: &[Arc<Node>]) -> kube::Result<Vec<Arc<Node>>> {
    let api = Api::<k8s::Node>::all(client.clone());
    let selector: Vec<_> = id.labels().iter().map(|(key, value)| format!("{key}={value}")).collect();
    let params = ListParams::default().labels(&selector.join(","));
    let mut nodes = kubernetes::list(&api, params, |node| Some(Arc::new(Node::from(node)))).await?;
    let listed: BTreeSet<_> = nodes.iter().map(|node| node.name.clone()).collect();
    for known in known.iter().filter(|known| !listed.contains(&known.name)) {
        nodes.extend(kubernetes::get_opt(&api, &known.name).await?.map(|node| Arc::new(node.into())));
    }
    Ok(nodes)
}

/// Does nothing if the node has gone or has changed since it was `seen`: its watch then brings another reconcile.
/// Returns whether it patched.
pub async fn patch(client: &Client, seen: &Node, patch: &NodePatch) -> kube::Result<bool> {
    let api = Api::<k8s::Node>::all(client.clone());
    let Some(live) = kubernetes::get_opt(&api, &patch.name).await? else { return Ok(false) };
    let mut body = json!({
        "metadata": {
            "resourceVersion": live.metadata.resource_version,
            "labels": patch.labels,
            "annotations": patch.annotations,
        },
        "spec": {},
    });
    if Node::from(live) != *seen {
        return Ok(false);
    }
    if let Some(taints) = &patch.taints {
        body["spec"]["taints"] = json!(taints);
    }
    if let Some(cordon) = patch.cordon {
        body["spec"]["unschedulable"] = json!(cordon);
    }
    match kubernetes::patch(&api, &patch.name, &patch_params(), &Patch::Merge(body)).await {
        Err(error) if status_code(&error) != Some(404) => Err(error),
        patched => Ok(patched.is_ok()),
    }
}
