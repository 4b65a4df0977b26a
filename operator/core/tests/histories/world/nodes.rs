//! Instances, their Nodes and their pods. The cluster is full: a Node that takes pods gets one at once.

use std::collections::BTreeMap;
use std::sync::Arc;

use drover_core::access::Key;
use drover_core::group::{Instance, Node, NodeHealth, NodePatch};
use drover_core::stack::Phase;
use drover_core::workload::{OwnerKind, OwnerRef, Pod};
use drover_crds::condition::READY;
use jiff::Timestamp;

use super::{Event, Grounds, Refusal, View, World, owner_of};
use crate::history::{Name, Service};

/// Its Node and its pod are named by its id.
#[derive(Clone, Debug)]
pub struct Machine {
    pub group: Name,
    pub stack: String,
    pub is_leaving: bool,
    pub node: Option<Arc<Node>>,
    /// With the time at which it came.
    pub pod: Option<(Pod, Timestamp)>,
    role: Key,
    labels: BTreeMap<String, String>,
    has_booted: bool,
    /// Its kubelet's heartbeats are being refused.
    is_locked_out: bool,
}

impl Machine {
    pub fn ready_node(&self) -> Option<&Arc<Node>> {
        self.node.as_ref().filter(|node| node.health == NodeHealth::Ready && !self.is_leaving)
    }
}

impl World {
    /// What Auto Scaling, kubelets and the scheduler do at once.
    pub fn react(&mut self) {
        while let Some(stack) = self.short_of_instances() {
            self.launch(stack);
        }
        let (mut events, mut has_changed) = (Vec::new(), false);
        for (id, machine) in &mut self.machines {
            let is_admitted = self.access.admits_nodes(&machine.role, View::InEffect);
            match &mut machine.node {
                None if machine.has_booted && is_admitted => {
                    let (name, instance_id, labels) = (id.clone(), id.clone(), machine.labels.clone());
                    machine.node = Some(Arc::new(Node { name, instance_id, labels, ..Node::default() }));
                    events.push((10, Event::Ready(id.clone())));
                    has_changed = true;
                }
                Some(_) if is_admitted != machine.is_locked_out => {}
                Some(_) => {
                    machine.is_locked_out = !is_admitted;
                    events.push(if is_admitted {
                        (10, Event::Ready(id.clone()))
                    } else {
                        (40, Event::Silent(id.clone()))
                    });
                }
                None => {}
            }
            if machine.pod.is_none() && machine.ready_node().is_some_and(|node| !node.is_cordoned) {
                let owner = Some(OwnerRef { kind: OwnerKind::Job, namespace: "apps".into(), name: id.clone() });
                let (namespace, uid) = ("apps".into(), self.now.to_string());
                let pod = Pod { namespace, name: id.clone(), uid, owner, ..Pod::default() };
                machine.pod = Some((pod, self.now));
            }
        }
        for (seconds, event) in events {
            self.later(seconds, event);
        }
        if has_changed {
            self.changed(Service::Nodes);
        }
    }

    fn short_of_instances(&self) -> Option<String> {
        let mut all = self.revisions.values().flat_map(|revision| &revision.scaling_group);
        let short =
            all.find(|live| live.active().count() < live.desired as usize && !live.suspended.contains("Launch"));
        short.map(|live| live.name.clone())
    }

    fn launch(&mut self, stack: String) {
        let serial = self.next_serial();
        let (id, revision) = (format!("i-{serial:03}"), self.revisions.get_mut(&stack).unwrap());
        let instance = Instance { id: id.clone(), zone: (serial % 2).to_string(), is_leaving: false };
        revision.scaling_group.as_mut().unwrap().instances.push(instance);
        let (group, record) = (owner_of(&revision.stack), &revision.deployed.record);
        let (role, mut labels) = (record.resolved.role.key(), revision.stack.owner().unwrap().0.labels());
        labels.extend(record.settings.labels.clone());
        let machine = Machine {
            group,
            stack,
            is_leaving: false,
            node: None,
            pod: None,
            role,
            labels,
            has_booted: false,
            is_locked_out: false,
        };
        self.machines.insert(id.clone(), machine);
        self.later(50, Event::Booted(id));
        self.changed(Service::Aws);
    }

    pub fn boot(&mut self, id: &str) {
        if let Some(machine) = self.machines.get_mut(id) {
            machine.has_booted = !machine.is_leaving;
        }
    }

    pub fn set_health(&mut self, id: &str, health: NodeHealth) {
        let is_lost = health == NodeHealth::Lost;
        let Some(machine) = self.machines.get_mut(id).filter(|machine| machine.is_locked_out == is_lost) else {
            return;
        };
        let (group, node) = (machine.group, machine.node.as_mut().unwrap());
        if node.health != health {
            Arc::make_mut(node).health = health;
            self.changed(Service::Nodes);
            if is_lost {
                self.note_disturbed(group);
            }
        }
    }

    /// `grounds` is `None` unless it is the operator's doing.
    pub fn end_instance(&mut self, id: &str, grounds: Option<&Grounds>) {
        let machine = self.machines.get_mut(id).unwrap();
        let before = machine.clone();
        machine.is_leaving = true;
        let instances = &mut self.scaling_group_mut(&before.stack).unwrap().instances;
        instances.iter_mut().find(|instance| instance.id == id).unwrap().is_leaving = true;
        if let Some(grounds) = grounds {
            self.judge_ending(id, &before, grounds);
        }
        self.later(20, Event::Ended(id.into()));
        self.changed(Service::Aws);
    }

    pub fn remove_instance(&mut self, id: &str) {
        let machine = self.machines.remove(id).unwrap();
        if let Ok(live) = self.scaling_group_mut(&machine.stack) {
            live.instances.retain(|instance| instance.id != id);
        }
        self.changed(Service::Aws);
        self.changed(Service::Nodes);
    }

    pub fn patch_node(&mut self, seen: &Node, patch: &NodePatch, grounds: &Grounds) -> Result<(), Refusal> {
        fn set(map: &mut BTreeMap<String, String>, key: &str, value: Option<&String>) {
            map.remove(key);
            map.extend(value.map(|value| (key.into(), value.clone())));
        }
        let node = self.machines.get_mut(&patch.name).and_then(|machine| machine.node.as_mut());
        let node = Arc::make_mut(node.filter(|node| ***node == *seen).ok_or(Refusal::Conflict)?);
        patch.labels.iter().for_each(|(key, value)| set(&mut node.labels, key, value.as_ref()));
        patch.annotations.iter().for_each(|(key, value)| set(&mut node.annotations, key, value.as_ref()));
        node.taints = patch.taints.clone().unwrap_or_else(|| node.taints.clone());
        node.is_cordoned = patch.cordon.unwrap_or(node.is_cordoned);
        if node.is_cordoned && !seen.is_cordoned {
            self.judge_cordon(&patch.name, grounds);
        }
        self.changed(Service::Nodes);
        Ok(())
    }

    pub fn evict(&mut self, evicted: &Pod) -> Result<(), Refusal> {
        if self.now < self.evictions_blocked_until {
            return Err(Refusal::Invalid("The disruption budget apps needs 1 healthy pod"));
        }
        let gone_by = self.after(30);
        let pod = self.machines.get_mut(&evicted.name).and_then(|machine| machine.pod.as_mut());
        if let Some((pod, _)) = pod.filter(|(pod, _)| pod == evicted) {
            pod.gone_by = Some(gone_by);
            self.later(1, Event::PodStopped(evicted.name.clone()));
        }
        Ok(())
    }

    pub fn stop_pod(&mut self, id: &str) {
        if let Some(machine) = self.machines.get_mut(id) {
            machine.pod = None;
        }
    }

    /// Only while the group is at rest. `group/simulation` has the autoscaler in the middle of rolls.
    pub fn autoscale(&mut self, group: Name, size: u32) {
        let is_in_flight = self.agenda.iter().any(|(_, event)| matches!(event, Event::Lands(..) | Event::Applied(..)));
        let is_ready = self.resources.get(&group).is_some_and(|object| object.is(READY));
        let [revision] = self.revisions_of(group).collect::<Vec<_>>()[..] else { return };
        if is_in_flight || !is_ready || revision.stack.status.phase() != Phase::Settled {
            return;
        }
        let live = self.scaling_group_mut(&revision.stack.name.clone()).unwrap();
        live.desired = size;
        for id in live.active().skip(size as usize).map(|instance| instance.id.clone()).collect::<Vec<_>>() {
            self.end_instance(&id, None);
        }
        self.note_autoscaled(group, size);
        self.changed(Service::Aws);
    }

    pub fn interrupt(&mut self, group: Name) {
        let machine = self.machines.iter().find(|(_, machine)| machine.group == group && !machine.is_leaving);
        if let Some(id) = machine.map(|(id, _)| id.clone()) {
            self.end_instance(&id, None);
            self.note_disturbed(group);
        }
    }
}
