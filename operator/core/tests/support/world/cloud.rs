//! What AWS does: it carries out actions, and launches and ends instances.

use std::collections::BTreeMap;
use std::sync::Arc;

use drover_core::group::{Action, Capacity, Facts, Instance, ManagedGroup, Node, NodeHealth, Revision, Scaler, retry};
use drover_core::stack::template::{Deployed, ROLE_ARN};
use drover_core::stack::{Kind, Stack, Status};
use drover_crds::GroupType;
use k8s_openapi::api::core::v1 as k8s;
use serde_json::{Value, json};

use super::{OWN_ROLE, SECOND_ROLE, World, ZONE};
use crate::support::{group_id, iam};

impl World {
    pub fn autoscale(&mut self, size: u32) {
        self.capacity().desired = size;
        self.fill();
    }

    /// Launches what is missing. Each node joins at once.
    pub fn fill(&mut self) {
        let nodes = self.launch();
        self.facts.nodes.extend(nodes.into_iter().map(Arc::new));
    }

    /// Launches what is missing, in the emptiest of [`Apps::zones`](super::Apps) or else in two zones by turns.
    /// Gives the nodes to be, with the record's labels and taints.
    pub fn launch(&mut self) -> Vec<Node> {
        let mut nodes = Vec::new();
        for Revision { capacity, deployed, .. } in &mut self.facts.revisions {
            let Some(capacity) = capacity.as_mut().filter(|it| !it.suspended.contains("Launch")) else { continue };
            while capacity.active().count() < capacity.desired as usize {
                self.launched += 1;
                let (number, settings) = (self.launched, deployed.record.settings.clone());
                let in_zone = |zone: &&String| capacity.active().filter(|it| it.zone == **zone).count();
                let zone = capacity.zones.iter().min_by_key(in_zone).cloned().unwrap_or((number % 2).to_string());
                let instance = Instance { id: format!("i-{number}"), zone: zone.clone(), is_leaving: false };
                let mut labels = group_id().labels();
                labels.insert(ZONE.into(), zone);
                labels.extend(settings.labels.into_iter().filter(|(key, _)| !key.contains("kubernetes.io/")));
                nodes.push(Node {
                    name: format!("node-{number}"),
                    instance_id: instance.id.clone(),
                    health: NodeHealth::Ready,
                    labels,
                    taints: serde_json::from_value::<Vec<k8s::Taint>>(json!(settings.taints)).unwrap(),
                    ..Node::default()
                });
                capacity.instances.push(instance);
            }
        }
        nodes
    }

    /// The instance has shut down, and its node goes with it.
    pub fn remove_instance(&mut self, id: &str) {
        for capacity in self.facts.revisions.iter_mut().flat_map(|revision| &mut revision.capacity) {
            capacity.instances.retain(|instance| instance.id != id);
        }
        self.facts.nodes.retain(|node| node.instance_id != id);
    }

    fn scaling_group(&mut self, key: &str) -> &mut Capacity {
        self.revision(key).capacity.as_mut().unwrap()
    }

    pub fn carry_out(&mut self, action: &Action) {
        if action.to_string().contains(" stack ") {
            self.token = retry::token_prefix(&self.facts);
        }
        match action {
            Action::CreateStack { name, template, tags } => self.create(name, template, tags),
            Action::UpdateStack { id, template } if id.contains("-role-") => {
                let stack = self.facts.role_stacks.iter_mut().find(|stack| stack.id == *id).unwrap();
                stack.outputs.retain(|name, _| name == ROLE_ARN);
                stack.outputs.extend(literal_outputs(template));
            }
            Action::UpdateStack { id, template } => {
                let revision = self.revision(id);
                revision.deployed = Arc::new(Deployed::read(template).unwrap());
                revision.stack.status = Status("UPDATE_COMPLETE".into());
            }
            Action::AdoptStack { id, template, tags } => self.adopt_stack(id, template, tags),
            Action::EmptyStack { id, template, tags } => self.empty_stack(id, template, tags),
            Action::DeleteStack { id } | Action::UnprotectAndDeleteStack { id } => {
                let Facts { role_stacks, revisions, nodes, .. } = &mut self.facts;
                role_stacks.retain(|stack| stack.id != *id);
                for revision in revisions.extract_if(.., |revision| revision.stack.id == *id) {
                    nodes.retain(|node| revision.instances().all(|instance| instance.id != node.instance_id));
                }
            }
            &Action::Resize {
                scaler: Scaler::ScalingGroup(ref name) | Scaler::ManagedGroup(ref name),
                min,
                max,
                desired,
            } => {
                let capacity = self.scaling_group(name);
                (capacity.min, capacity.max, capacity.desired) = (min, max, desired.unwrap_or(capacity.desired));
                assert!((min..=max).contains(&capacity.desired), "EKS refuses bounds that exclude the size");
                assert!(capacity.active().count() <= capacity.desired as usize, "AWS would end a node undrained");
            }
            Action::SuspendProcesses { scaling_group, processes } => {
                self.scaling_group(scaling_group).suspended.extend(processes.iter().map(ToString::to_string));
            }
            Action::ResumeProcesses { scaling_group, processes } => {
                self.scaling_group(scaling_group).suspended.retain(|process| !processes.contains(process));
            }
            Action::TagScalingGroup { scaling_group, set, remove } => {
                let tags = &mut self.scaling_group(scaling_group).tags;
                tags.retain(|key, _| !remove.contains(key));
                tags.extend(set.clone());
            }
            Action::Evict { pods, .. } => pods.iter().for_each(|pod| self.evict(pod)),
            Action::Terminate { instance_id } => {
                let capacity = self.scaling_group(instance_id);
                assert!(capacity.desired > capacity.min, "AWS refuses to go below the minimum");
                capacity.desired -= 1;
                capacity.instances.iter_mut().find(|instance| instance.id == *instance_id).unwrap().is_leaving = true;
            }
            Action::Pause => self.annotate(drover_crds::keys::ROLLOUT_PAUSED, Some("true")),
            Action::RemoveFinalizer => {}
        }
    }

    /// The last update, which was carried out in vain, has failed and been rolled back.
    pub fn undo_update(&mut self) {
        self.token = retry::token_prefix(&self.facts);
        self.stack_is("UPDATE_ROLLBACK_COMPLETE");
    }

    fn create(&mut self, name: &str, template: &str, tags: &BTreeMap<String, String>) {
        let mut stack = Stack {
            id: format!("id/{name}"),
            name: name.into(),
            status: Status("CREATE_COMPLETE".into()),
            updated: None,
            tags: tags.clone(),
            outputs: BTreeMap::new(),
        };
        if stack.owner() == Some((group_id(), Kind::Role)) {
            let is_taken = self.facts.role_stacks.iter().any(|other| other.outputs[ROLE_ARN] == iam(OWN_ROLE));
            stack.outputs.insert(ROLE_ARN.into(), iam(if is_taken { SECOND_ROLE } else { OWN_ROLE }));
            stack.outputs.extend(literal_outputs(template));
            return self.facts.role_stacks.push(stack);
        }
        let deployed = Arc::new(Deployed::read(template).unwrap());
        let settings = &deployed.record.settings;
        let managed = (deployed.record.type_ == GroupType::Managed).then(ManagedGroup::default);
        let desired = if managed.is_some() { deployed.record.initial_size() } else { settings.min_size };
        let (min, max) = (settings.min_size, settings.max_size);
        let capacity = Some(Capacity {
            name: name.into(),
            min,
            max,
            desired,
            zones: self.apps.zones.clone(),
            ..Capacity::default()
        });
        self.facts.revisions.push(Revision { stack, deployed, capacity, managed, available_release: None });
    }
}

fn literal_outputs(template: &str) -> Vec<(String, String)> {
    let template: Value = serde_json::from_str(template).unwrap();
    let outputs = template["Outputs"].as_object().unwrap().iter();
    outputs.filter_map(|(name, output)| Some((name.clone(), output["Value"].as_str()?.into()))).collect()
}
