//! Carrying out actions by the core's [`effect`], with names that a test can write and a check of what AWS would refuse.

use std::sync::Arc;

use drover_core::adopt::StackObservation;
use drover_core::group::{Action, AutoScalingGroup, Instance, Node, NodeHealth, Scaler, effect, retry};
use drover_core::stack::Settings;
use drover_core::stack::template::{Deployed, ROLE_ARN};
use drover_crds::Taint;

use super::{OWN_ROLE, SECOND_ROLE, World, ZONE};
use crate::support::{group_id, iam};

impl World {
    pub fn autoscale(&mut self, size: u32) {
        self.scaling_group().desired = size;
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
        let (mut nodes, registered) = (Vec::new(), self.apps.dates_nodes.then_some(self.facts.now));
        effect::launch(&mut self.facts, |record, scaling_group| {
            self.launched += 1;
            let in_zone = |zone: &&String| scaling_group.active().filter(|it| it.zone == **zone).count();
            let zone =
                scaling_group.zones.iter().min_by_key(in_zone).cloned().unwrap_or((self.launched % 2).to_string());
            let instance = Instance { id: format!("i-{}", self.launched), zone: zone.clone(), ..Instance::default() };
            let mut node = node_on(&instance, &record.settings);
            node.labels.retain(|key, _| !key.contains("kubernetes.io/"));
            node.labels.extend(group_id().labels());
            node.labels.insert(ZONE.into(), zone);
            node.registered = registered;
            nodes.push(node);
            instance
        });
        nodes
    }

    /// The instance has shut down, and its node goes with it.
    pub fn remove_instance(&mut self, id: &str) {
        effect::shut_down(&mut self.facts, &[id.into()].into());
    }

    pub fn carry_out(&mut self, action: &Action) {
        if action.to_string().contains(" stack ") {
            self.token = retry::token_prefix(&self.facts);
        }
        self.assert_aws_takes(action);
        if let Action::CreateStack { template, .. } | Action::UpdateStack { template, .. } = action {
            self.templates.push(template.clone());
        }
        match action {
            Action::CreateStack { name, .. } => self.create(action, name),
            Action::AdoptStack { .. } => self.adopt(action),
            Action::Evict { pods, .. } => pods.iter().for_each(|pod| self.evict(pod)),
            _ => self.apply(action),
        }
    }

    /// The last update, which was carried out in vain, has failed and been rolled back.
    pub fn undo_update(&mut self) {
        self.token = retry::token_prefix(&self.facts);
        self.stack_is("UPDATE_ROLLBACK_COMPLETE");
    }

    fn apply(&mut self, action: &Action) {
        effect::apply(&mut self.facts, action, &self.physical_ids);
    }

    fn assert_aws_takes(&mut self, action: &Action) {
        match action {
            Action::Resize { scaler: Scaler::ScalingGroup(name) | Scaler::ManagedGroup(name), min, max, desired } => {
                let scaling_group = self.named_group(name);
                let desired = desired.unwrap_or(scaling_group.desired);
                assert!((*min..=*max).contains(&desired), "EKS refuses bounds that exclude the size");
                assert!(scaling_group.active().count() <= desired as usize, "AWS would terminate a node undrained");
            }
            Action::Terminate { instance_ids } => {
                for id in instance_ids {
                    let live = self.named_group(id);
                    let ended = live.instances.iter().filter(|instance| instance_ids.contains(&instance.id)).count();
                    assert!(live.desired as usize >= live.min as usize + ended, "AWS refuses to go below the minimum");
                }
            }
            Action::UpdateStack { id, template } | Action::AdoptStack { id, template, .. } => {
                let is_role = self.facts.role_stacks.iter().any(|stack| stack.id == *id);
                assert!(is_role || Deployed::read(template).is_ok(), "{id} would lose its record");
            }
            _ => {}
        }
    }

    fn named_group(&mut self, key: &str) -> &AutoScalingGroup {
        self.revision(key).scaling_group.as_ref().unwrap()
    }

    fn create(&mut self, action: &Action, name: &str) {
        let is_taken = self.facts.role_stacks.iter().any(|other| other.outputs.get(ROLE_ARN) == Some(&iam(OWN_ROLE)));
        self.apply(action);
        match self.facts.role_stacks.iter_mut().find(|stack| stack.name == name) {
            Some(made) => _ = made.outputs.insert(ROLE_ARN.into(), iam(if is_taken { SECOND_ROLE } else { OWN_ROLE })),
            None => {
                self.facts
                    .revisions
                    .last_mut()
                    .unwrap()
                    .scaling_group
                    .as_mut()
                    .unwrap()
                    .zones
                    .clone_from(&self.apps.zones);
            }
        }
    }

    /// The stack's nodes are the group's from now on.
    fn adopt(&mut self, action: &Action) {
        let observation = std::mem::replace(&mut self.candidate, StackObservation::Missing);
        self.facts.eksctl.candidate = Some(observation);
        self.apply(action);
        if let Some(StackObservation::Found(candidate)) = self.facts.eksctl.candidate.take() {
            let settings = self.record().settings.clone();
            self.facts
                .nodes
                .extend(candidate.scaling_group.instances.iter().map(|it| Arc::new(node_on(it, &settings))));
            self.physical_ids = candidate.resources;
        }
    }
}

fn node_on(instance: &Instance, settings: &Settings) -> Node {
    Node {
        name: instance.id.replace("i-", "node-"),
        instance_id: instance.id.clone(),
        health: NodeHealth::Ready,
        labels: settings.labels.clone(),
        taints: settings.taints.iter().map(Taint::on_node).collect(),
        ..Node::default()
    }
}
