//! Kubelets, an agent that clears each node's start-up taint, and the controller that taints cordoned nodes.

use std::collections::BTreeMap;
use std::sync::Arc;

use drover_core::group::{Node, NodeHealth};
use drover_core::report::stored;
use k8s_openapi::api::core::v1 as k8s;
use serde::Deserialize;
use serde_json::{Value, json};

use super::access::View;
use super::events::{Effect, Event};
use super::machines::{BootStage, CORDON_TAINT};
use super::state::World;
use super::write::Server;
use crate::api_server::Path;
use crate::history::{Flaw, Storm, Trouble};

const STARTUP_TAINT: &str = "node.cilium.io/agent-not-ready";

fn path(id: &str) -> Path {
    Path::new("nodes", "", id)
}

impl World {
    pub(super) fn boot(&mut self, id: &str) {
        if let Some(machine) = self.machines.get_mut(id).filter(|machine| !machine.is_leaving) {
            machine.stage = BootStage::Booted;
        }
    }

    /// A kubelet registers and stays Ready only while its role can sign in.
    pub(super) fn register_nodes(&mut self) {
        let (mut joining, mut events) = (Vec::new(), Vec::new());
        for (id, machine) in &mut self.machines {
            let is_admitted = self.access.admits_nodes(&machine.role, View::InEffect)
                && self.storms.get(&machine.group) != Some(&Storm::CutNetwork)
                && !machine.troubles.contains(&Trouble::DeadKubelet)
                && !machine.troubles.contains(&Trouble::DeletedNode);
            if machine.node.is_none() {
                let can_join = machine.stage == BootStage::Booted && machine.flaw != Some(Flaw::NeverJoins);
                joining.extend((can_join && is_admitted).then(|| id.clone()));
            } else if is_admitted == machine.is_locked_out {
                machine.is_locked_out = !is_admitted;
                events.push(if is_admitted { (10, Event::Ready(id.clone())) } else { (40, Event::Silent(id.clone())) });
            }
        }
        for (seconds, event) in events {
            self.later(seconds, event);
        }
        for id in joining {
            self.register(id);
        }
    }

    fn register(&mut self, id: String) {
        let machine = &self.machines[&id];
        let mut node = self.new_node(&id, &machine.zone, machine.labels.clone(), "False");
        node["spec"]["taints"] = json!([{"key": STARTUP_TAINT, "effect": "NoSchedule"}]);
        if machine.flaw != Some(Flaw::KeepsTaint) {
            self.later(12, Event::AgentStarted(id.clone()));
        }
        if self.storms.get(&self.machines[&id].group) == Some(&Storm::FalseAlarm) {
            self.later(45, Event::Marked(id.clone()));
        }
        self.put_node(&id, &node);
        self.later(10, Event::Ready(id));
    }

    /// There a node is Ready at once and for ever, and runs no pods.
    pub(super) fn join_neighbour(&mut self, server: Server, id: &str, zone: &str, labels: BTreeMap<String, String>) {
        let (node, now) = (self.new_node(id, zone, labels, "True"), self.now);
        self.server_mut(server).put(path(id), &node, now);
    }

    fn new_node(&self, id: &str, zone: &str, mut labels: BTreeMap<String, String>, ready: &str) -> Value {
        labels.insert("topology.kubernetes.io/zone".into(), zone.into());
        let condition = json!({"type": "Ready", "status": ready, "lastTransitionTime": stored(self.now)});
        json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"labels": labels},
            "spec": {"providerID": format!("aws:///{zone}/{id}")},
            "status": {"allocatable": {"cpu": "2", "memory": "8Gi"}, "conditions": [condition]},
        })
    }

    pub(super) fn clear_startup_taint(&mut self, id: &str) {
        if let Some(node) = self.machines.get(id).and_then(|machine| machine.node.as_ref()) {
            let taints: Vec<_> = node.taints.iter().filter(|taint| taint.key != STARTUP_TAINT).collect();
            self.put_node(id, &json!({"spec": {"taints": taints}}));
        }
    }

    pub(super) fn match_cordon_taint(&mut self, id: &str) {
        if let Some(node) = self.machines.get(id).and_then(|machine| machine.node.as_ref()) {
            let others = node.taints.iter().filter(|taint| taint.key != CORDON_TAINT).map(|taint| json!(taint));
            let own = node.is_cordoned.then(|| json!({"key": CORDON_TAINT, "effect": "NoSchedule"}));
            let taints: Vec<_> = others.chain(own).collect();
            self.put_node(id, &json!({"spec": {"taints": taints}}));
        }
    }

    pub(super) fn set_health(&mut self, id: &str, health: NodeHealth) {
        let is_lost = health == NodeHealth::Lost;
        let Some(machine) = self.machines.get(id).filter(|machine| machine.is_locked_out == is_lost) else { return };
        if machine.node.as_ref().is_some_and(|node| node.health != health) {
            if is_lost {
                self.note(Effect::NodeLost(machine.group));
            }
            self.set_condition(id, "Ready", if is_lost { "Unknown" } else { "True" });
        }
    }

    pub(super) fn set_condition(&mut self, id: &str, type_: &str, status: &str) {
        let mut conditions = self.workload.get(&path(id)).unwrap()["status"]["conditions"].as_array().unwrap().clone();
        conditions.retain(|condition| condition["type"] != type_);
        conditions.push(json!({"type": type_, "status": status, "lastTransitionTime": stored(self.now)}));
        self.put_node(id, &json!({"status": {"conditions": conditions}}));
    }

    pub(super) fn remove_instance(&mut self, id: &str) {
        self.agenda
            .retain(|(_, event)| !matches!(event, Event::HookExpires(other) | Event::Reclaimed(other) if other == id));
        let Some(machine) = self.machines.remove(id) else { return };
        if let Ok(live) = self.cloud_mut().scaling_group_mut(&machine.scaling_group) {
            live.instances.retain(|instance| instance.id != id);
        }
        self.remove_node(id);
    }

    pub(super) fn remove_node(&mut self, id: &str) {
        self.workload.remove(&path(id), self.now);
        self.remove_pods_on(id);
    }

    pub(super) fn remove_pods_on(&mut self, id: &str) {
        for name in self.pods.iter().filter(|(_, pod)| pod.is_on(id)).map(|(name, _)| name.clone()).collect::<Vec<_>>()
        {
            self.remove_pod(&name);
        }
    }

    /// Takes in a write to the Node.
    pub(super) fn absorb_node(&mut self, id: &str) {
        let node = Arc::new(Node::from(k8s::Node::deserialize(&**self.workload.get(&path(id)).unwrap()).unwrap()));
        let before = self.machines.get_mut(id).unwrap().node.replace(node.clone());
        if before.is_some_and(|before| before.is_cordoned != node.is_cordoned) {
            self.later(1, Event::CordonNoticed(id.into()));
            if node.is_cordoned && self.cause.is_some() {
                self.note(Effect::Cordoned(id.into()));
            }
        }
    }

    pub(super) fn put_node(&mut self, id: &str, patch: &Value) {
        self.workload.put(path(id), patch, self.now);
        self.absorb_node(id);
    }
}
