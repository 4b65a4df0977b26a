//! What Kubernetes does: it answers reads, makes evicted pods again, schedules them and starts them.

use std::collections::BTreeMap;
use std::sync::Arc;

use drover_core::report::Report;
use drover_core::workload::{
    DisruptionBudget, Neighbourhood, Node, NodeHealth, Owner, OwnerKind, OwnerRef, Pod, Prospect, Read, Trouble,
    Volume, Workloads,
};
use drover_crds::{Reason, keys};
use k8s_openapi::api::core::v1 as k8s;
use serde_json::{Value, json};

use super::{World, ZONE};
use crate::support::merged;

/// The key in [`World::pods`] of those that have no node.
const UNSCHEDULED: &str = "";

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Apps {
    /// Where new revisions launch.
    pub zones: Vec<String>,
    /// The nodes outside the group.
    pub others: Vec<Arc<Node>>,
    pub budgets: Vec<DisruptionBudget>,
    pub volumes: BTreeMap<String, Volume>,
    pub prospects: Vec<Prospect>,
    pub has_node_ports: bool,
    /// RBAC is that of an earlier release, which may only list pods.
    pub has_old_rights: bool,
    /// Each application's pod, and how many it wants.
    pub wanted: BTreeMap<OwnerRef, (Pod, u32)>,
    /// Nodes on which a new pod finds no room, on which it never gets Ready, and on which it crashes.
    pub full: Vec<&'static str>,
    pub slow: Vec<&'static str>,
    pub crashing: Vec<&'static str>,
    pub why_unschedulable: Option<&'static str>,
    /// Whether a pod that starts says when. Otherwise it has been Ready for long at once.
    pub keeps_time: bool,
    /// Whether a node says when it registered.
    pub dates_nodes: bool,
    /// The name of each pod that was evicted, in order.
    pub evicted: Vec<String>,
    made: usize,
}

pub fn other_node(name: &str) -> Arc<Node> {
    Arc::new(Node { name: name.into(), health: NodeHealth::Ready, ..Node::default() })
}

impl World {
    /// A ReplicaSet with a Ready pod on each of these nodes. The patch is to its pods' manifest.
    pub fn deploy(&mut self, name: &str, nodes: &[&str], patch: Value) {
        let owner =
            json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name, "uid": name, "controller": true});
        let manifest = json!({
            "metadata": {"namespace": "apps", "name": name, "labels": {"app": name}, "ownerReferences": [owner]},
            "spec": {"containers": []},
        });
        let template = Pod::from(serde_json::from_value::<k8s::Pod>(merged(manifest, patch)).unwrap());
        for (number, node) in nodes.iter().enumerate() {
            let pod = Pod {
                name: format!("{name}-{number}"),
                node: Some((*node).into()),
                is_ready: true,
                ..template.clone()
            };
            self.pods.entry((*node).into()).or_default().push(pod);
        }
        if let Some(owner) = template.replicated_by().cloned() {
            self.apps.wanted.insert(owner, (template, nodes.len().try_into().unwrap()));
        }
    }

    /// One pod, whose volume is in the node's zone.
    pub fn deploy_with_volume(&mut self, name: &str, node: &str) {
        let zone = self.node(node).labels[ZONE].clone();
        let term = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]});
        let volume = Volume { name: format!("pv-{name}"), affinity: vec![serde_json::from_value(term).unwrap()] };
        self.apps.volumes.insert(format!("apps/{name}"), volume);
        self.deploy(
            name,
            &[node],
            json!({"spec": {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}}),
        );
    }

    /// A PodDisruptionBudget that allows no disruption.
    pub fn protect(&mut self, name: &str) {
        let budget = json!({"metadata": {"namespace": "apps", "name": name}, "spec": {"selector": {"matchLabels": {"app": name}}}});
        let budget: k8s_openapi::api::policy::v1::PodDisruptionBudget = serde_json::from_value(budget).unwrap();
        self.apps.budgets.push(budget.into());
    }

    pub fn scale(&mut self, name: &str, replicas: u32) {
        self.apps.wanted.iter_mut().filter(|(owner, _)| owner.name == name).for_each(|(_, it)| it.1 = replicas);
    }

    /// The nodes of the application's Ready pods.
    pub fn running(&self, name: &str) -> Vec<&str> {
        let is_its = |pod: &&Pod| pod.is_ready && pod.labels.get("app").is_some_and(|app| app == name);
        self.pods.values().flatten().filter(is_its).filter_map(|pod| pod.node.as_deref()).collect()
    }

    pub(super) fn evict(&mut self, evicted: &Pod) {
        if DisruptionBudget::refusing(&self.apps.budgets, evicted).is_empty() {
            self.apps.evicted.push(evicted.name.clone());
            self.pods.values_mut().for_each(|pods| pods.retain(|pod| pod != evicted));
        }
    }

    /// One round: scheduled pods start, waiting ones are scheduled, and missing ones are made.
    pub fn run_apps(&mut self) {
        let nodes: Vec<_> = self.facts.nodes.iter().chain(&self.apps.others).cloned().collect();
        for (name, pods) in self.pods.iter_mut().filter(|(name, _)| *name != UNSCHEDULED) {
            pods.retain(|pod| pod.replicated_by().is_none() || nodes.iter().any(|node| node.name == *name));
            for pod in pods.iter_mut().filter(|pod| pod.is_pending) {
                let restarts =
                    if let Some(Trouble::Crashing { restarts, .. }) = pod.trouble { restarts + 1 } else { 0 };
                let crashes = self.apps.crashing.contains(&name.as_str());
                pod.trouble = crashes.then(|| Trouble::Crashing { reason: "CrashLoopBackOff".into(), restarts });
                pod.is_ready = !crashes && !self.apps.slow.contains(&name.as_str());
                pod.is_pending = !pod.is_ready;
                if self.apps.keeps_time {
                    pod.ready_changed = self.facts.now;
                }
            }
        }

        let mut waiting = self.pods.remove(UNSCHEDULED).unwrap_or_default();
        for (owner, (template, replicas)) in &self.apps.wanted {
            let all = self.pods.values().flatten().chain(&waiting);
            for _ in all.filter(|pod| pod.owner.as_ref() == Some(owner)).count()..*replicas as usize {
                self.apps.made += 1;
                let name = format!("{}-new-{}", owner.name, self.apps.made);
                waiting.push(Pod { name, created: self.facts.now, is_pending: true, ..template.clone() });
            }
        }
        for mut pod in waiting {
            pod.node = self.schedule(&pod, &nodes);
            pod.trouble = pod
                .node
                .is_none()
                .then(|| Trouble::Unschedulable(self.apps.why_unschedulable.unwrap_or("no node has room").into()));
            self.pods.entry(pod.node.clone().unwrap_or_default()).or_default().push(pod);
        }
    }

    /// The emptiest node that fits, but a retiring one last. Among equals, the newest.
    fn schedule(&self, pod: &Pod, nodes: &[Arc<Node>]) -> Option<String> {
        let workloads = Workloads { volumes: self.apps.volumes.clone(), ..Workloads::default() };
        let placement = workloads.placement(pod).unwrap();
        let open = nodes.iter().rev().filter(|node| {
            node.is_ready()
                && (!node.is_cordoned || pod.tolerates_cordon())
                && !self.apps.full.contains(&node.name.as_str())
                && placement.misfit(node).is_none()
        });
        let is_retiring =
            |node: &Node| !pod.tolerates_cordon() && node.taints.iter().any(|it| it.key == keys::RETIRING);
        open.min_by_key(|node| (is_retiring(node), self.pods.get(&node.name).map_or(0, Vec::len)))
            .map(|it| it.name.clone())
    }

    pub fn read(&self, read: Read, into: &mut Workloads) {
        let apps = &self.apps;
        let pods_on = |node: &str| self.pods.get(node).cloned().unwrap_or_default();
        match read {
            Read::Pods { nodes } => into.pods.extend(nodes.into_iter().map(|node| (node.clone(), pods_on(&node)))),
            Read::Unscheduled => into.unscheduled = Some(pods_on(UNSCHEDULED)),
            _ if apps.has_old_rights => {
                into.denied = Some(Report::stalled(Reason::ClusterForbidden, "run `drover bootstrap`"));
            }
            Read::Owners(owners) => into.owners.extend(owners.into_iter().map(|it| (it.clone(), self.owner(&it)))),
            Read::Volumes { claims } => {
                into.volumes.extend(claims.into_iter().map(|it| (it.clone(), apps.volumes[&it].clone())));
            }
            Read::Neighbourhood => {
                let nodes = self.facts.nodes.iter().chain(&apps.others).cloned().collect();
                let groups = std::slice::from_ref(&self.facts.group);
                into.neighbourhood = Some(Neighbourhood::new(nodes, groups, apps.budgets.clone()));
            }
            Read::Prospects => into.prospects = Some(apps.prospects.clone()),
            Read::Services => into.has_node_ports = Some(apps.has_node_ports),
        }
    }

    fn owner(&self, owner: &OwnerRef) -> Owner {
        assert!(matches!(owner.kind, OwnerKind::ReplicaSet | OwnerKind::StatefulSet));
        let pods = self.pods.values().flatten().filter(|pod| pod.owner.as_ref() == Some(owner)).cloned().collect();
        Owner { replicas: self.apps.wanted.get(owner).map_or(0, |(_, replicas)| *replicas), is_pinned: false, pods }
    }
}
