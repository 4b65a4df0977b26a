//! AWS and Kubernetes, which take their time.

use std::sync::Arc;

use drover_core::group::{Action, AutoScalingGroup, Node, NodeHealth, Revision, Scaler};
use drover_core::stack::Status;

use super::Simulation;
use crate::support::at;
use crate::support::world::pod;

pub enum Event {
    AccessPass,
    /// A stack, by id.
    Created(String),
    /// One that CloudFormation or EKS had accepted.
    Done(Action),
    Joined(Box<Node>),
    /// A node, by name.
    Ready(String),
    /// An instance, by id.
    Ended(String),
    /// A pod, by name.
    Stopped(String),
}

impl Simulation {
    pub fn later(&mut self, event: Event) {
        self.events.push((self.tick + 1 + self.dice.below(4), event));
    }

    pub fn send(&mut self, action: &Action) {
        match action {
            Action::CreateStack { name, .. } => {
                self.world.carry_out(action);
                let id = format!("id/{name}");
                self.set_status(&id, "CREATE_IN_PROGRESS");
                self.later(Event::Created(id));
            }
            Action::UpdateStack { id, .. } | Action::DeleteStack { id } => {
                let is_update = matches!(action, Action::UpdateStack { .. });
                let former = self.set_status(id, if is_update { "UPDATE_IN_PROGRESS" } else { "DELETE_IN_PROGRESS" });
                assert!(!former.phase().is_in_progress(), "CloudFormation takes one operation at a time");
                self.later(Event::Done(action.clone()));
            }
            Action::Resize { scaler: Scaler::ManagedGroup(name), .. } => {
                let group = self.world.revision(name).managed.as_mut().unwrap();
                assert!(!std::mem::replace(&mut group.is_updating, true), "EKS takes one update at a time");
                self.later(Event::Done(action.clone()));
            }
            Action::Evict { pods, .. } => {
                for evicted in pods {
                    // Otherwise its budget refuses.
                    if !self.dice.one_in(3) {
                        let pods = self.world.pods.values_mut().flatten();
                        pods.filter(|pod| pod.name == evicted.name).for_each(|pod| pod.gone_by = Some(at(86_400)));
                        self.later(Event::Stopped(evicted.name.clone()));
                    }
                }
            }
            Action::Terminate { instance_id } => {
                self.world.carry_out(action);
                self.later(Event::Ended(instance_id.clone()));
            }
            _ => self.world.carry_out(action),
        }
    }

    pub fn let_aws_work(&mut self) {
        let now = self.tick;
        for (_, event) in self.events.extract_if(.., |(due, _)| *due <= now).collect::<Vec<_>>() {
            self.happen(event);
        }
        for node in self.world.launch() {
            self.later(Event::Joined(Box::new(Node { health: NodeHealth::Starting, ..node })));
        }
    }

    fn happen(&mut self, event: Event) {
        match event {
            Event::AccessPass => {
                let former = self.world.access.ledger.clone();
                self.world.access_pass();
                if self.world.access.ledger != former {
                    self.later(Event::AccessPass);
                }
            }
            Event::Created(id) => _ = self.set_status(&id, "CREATE_COMPLETE"),
            Event::Done(action) => self.finish(&action),
            Event::Joined(node) => {
                if self.world.scaling_groups().flat_map(AutoScalingGroup::active).any(|it| it.id == node.instance_id) {
                    self.later(Event::Ready(node.name.clone()));
                    self.world.facts.nodes.push(Arc::from(node));
                }
            }
            Event::Ready(name) => {
                if self.world.facts.nodes.iter().any(|node| node.name == name) {
                    self.world.node(&name).health = NodeHealth::Ready;
                }
            }
            Event::Ended(id) => self.world.remove_instance(&id),
            Event::Stopped(name) => {
                self.world.pods.values_mut().for_each(|pods| pods.retain(|pod| pod.name != name));
                let open: Vec<_> = self.ready_nodes().filter(|node| !node.is_cordoned).cloned().collect();
                if let Some(node) = self.dice.pick(&open) {
                    self.world.pods.entry(node.name.clone()).or_default().push(pod(&name));
                }
            }
        }
    }

    fn finish(&mut self, action: &Action) {
        let bounds = |revision: &Revision| {
            let settings = &revision.deployed.record.settings;
            (settings.min_size, settings.max_size)
        };
        let Action::UpdateStack { id, .. } = action else {
            if let Action::Resize { scaler: Scaler::ManagedGroup(name), .. } = action {
                self.world.revision(name).managed.as_mut().unwrap().is_updating = false;
            }
            return self.world.carry_out(action);
        };
        let former = bounds(self.world.revision(id));
        self.world.carry_out(action);
        let revision = self.world.revision(id);
        let (min, max) = bounds(revision);
        if (min, max) != former {
            let live = revision.scaling_group.as_mut().unwrap();
            assert!((min..=max).contains(&live.desired), "the template's bounds exclude the size");
            (live.min, live.max) = (min, max);
        }
    }

    fn set_status(&mut self, id: &str, status: &str) -> Status {
        let facts = &mut self.world.facts;
        let mut stacks = facts.revisions.iter_mut().map(|revision| &mut revision.stack).chain(&mut facts.role_stacks);
        std::mem::replace(&mut stacks.find(|stack| stack.id == id).unwrap().status, Status(status.into()))
    }
}
