//! CloudFormation. A stack operation takes 10 to 40 seconds.

use std::collections::BTreeMap;

use drover_controller::aws::Sizes;
use drover_core::group::{AutoScalingGroup, ManagedGroup};
use drover_core::stack::template::{Deployed, ROLE_ARN};
use drover_core::stack::{Kind, Phase, Stack, Status};
use drover_crds::keys;
use serde_json::Value;

use super::cloud::{ACCOUNT, CloudStack, NEW_AUTHORITY, NodeGroup, ZONES};
use super::events::{Effect, Event};
use super::recipe::Recipe;
use super::state::World;
use super::write::{AwsWrite, Server};

impl World {
    /// Returns the id, unless the name is taken.
    pub(super) fn create(
        &mut self,
        name: String,
        template: &str,
        tags: BTreeMap<String, String>,
        token: String,
    ) -> Option<String> {
        if self.cloud.stacks.contains_key(&name) {
            return None;
        }
        let serial = self.next_serial();
        let (id, group) = (format!("{name}/{serial}"), tags[keys::NODE_GROUP].chars().next().unwrap());
        let status = Status("CREATE_IN_PROGRESS".into());
        let mut stack = Stack {
            id: id.clone(),
            name: name.clone(),
            status,
            created: self.now,
            updated: None,
            tags,
            outputs: BTreeMap::new(),
        };
        let fails = std::mem::take(&mut self.fails_next_stack);
        if fails {
            self.later(10, Event::Advances(id.clone(), "CREATE_IN_PROGRESS", "ROLLBACK_IN_PROGRESS"));
            self.later(20, Event::Advances(id.clone(), "ROLLBACK_IN_PROGRESS", "ROLLBACK_COMPLETE"));
        } else {
            self.later(10, Event::Built(id.clone()));
            self.later(40, Event::Advances(id.clone(), "CREATE_IN_PROGRESS", "CREATE_COMPLETE"));
        }
        let is_role = matches!(stack.owner(), Some((_, Kind::Role)));
        if is_role && !fails {
            stack.outputs = literal_outputs(template);
            stack.outputs.insert(ROLE_ARN.into(), format!("arn:aws:iam::{ACCOUNT}:role/made-{serial}"));
        }
        let nodes = (!is_role).then(|| node_group(&name, template));
        let stack = CloudStack { stack, group, template: template.into(), token, is_protected: false, nodes };
        self.cloud_mut().stacks.insert(name.clone(), stack);
        self.note(Effect::StackCreated(name));
        Some(id)
    }

    pub(super) fn build(&mut self, id: &str) {
        let stack = self.cloud_mut().stack_mut(id).filter(|stack| stack.phase() == Phase::Creating);
        let Some((cluster, Some(nodes))) = stack.map(|stack| (stack.cluster().to_owned(), &mut stack.nodes)) else {
            return;
        };
        let (name, (min, max), desired) = (nodes.name.clone(), nodes.bounds, nodes.initial_size);
        let zones = ZONES.map(String::from).into();
        let group = nodes.scaling_group.insert(AutoScalingGroup {
            name,
            min,
            max,
            desired,
            zones,
            ..AutoScalingGroup::default()
        });
        if nodes.recipe.is_managed {
            group.tags =
                [("eks:cluster-name".into(), cluster.clone()), ("eks:nodegroup-name".into(), nodes.name.clone())]
                    .into();
            nodes.managed = Some(ManagedGroup { scaling_group: Some(nodes.name.clone()), ..ManagedGroup::default() });
            let role = nodes.role.key();
            if Server::of_cluster(&cluster) == Server::Workload {
                self.eks_maps_nodes(&role);
            }
        }
    }

    pub(super) fn advance(&mut self, id: &str, from: &str, to: &str) {
        if let Some(CloudStack { stack, .. }) = self.cloud_mut().stack_mut(id).filter(|it| it.stack.status.0 == from) {
            stack.status = Status(to.into());
        }
    }

    pub(super) fn begin_update(&mut self, write: AwsWrite) -> Result<(), &'static str> {
        let AwsWrite::UpdateStack { id, template, tags, token } = &write else { unreachable!() };
        let now = self.now;
        let stack = self.cloud_mut().stack_mut(id).ok_or("there is no such stack")?;
        if !matches!(stack.phase(), Phase::Settled | Phase::UpdateUndone) {
            return Err("the stack takes no update now");
        }
        if *stack.template == **template && tags.as_ref().is_none_or(|tags| *tags == stack.stack.tags) {
            return Err("No updates are to be performed.");
        }
        (stack.stack.status, stack.stack.updated) = (Status("UPDATE_IN_PROGRESS".into()), Some(now));
        stack.token.clone_from(token);
        self.later(10, Event::Updated(Box::new(write), self.cause.unwrap()));
        Ok(())
    }

    pub(super) fn finish_update(&mut self, write: AwsWrite) {
        let AwsWrite::UpdateStack { id, template, tags, .. } = write else { unreachable!() };
        // Adoption's update is never rolled back, which is a state that only the sandbox has.
        let fails = tags.is_none() && std::mem::take(&mut self.fails_next_stack);
        if fails || !self.update_resources(&id, &template) {
            return self.advance(&id, "UPDATE_IN_PROGRESS", "UPDATE_ROLLBACK_COMPLETE");
        }
        let stack = self.cloud_mut().stack_mut(&id).unwrap();
        stack.template = template.into();
        if let Some(tags) = tags {
            stack.stack.tags = tags;
        }
        self.advance(&id, "UPDATE_IN_PROGRESS", "UPDATE_COMPLETE");
    }

    /// Only bounds that differ from the last template's are applied. Returns whether it could.
    fn update_resources(&mut self, id: &str, template: &str) -> bool {
        let stack = self.cloud_mut().stack_mut(id).unwrap();
        let Some(old) = &mut stack.nodes else { return true };
        if Deployed::read(template).is_err() {
            self.terminate_all(id);
            let nodes = self.cloud_mut().stack_mut(id).unwrap().nodes.take().unwrap();
            self.eks_unmaps(&nodes.role.key());
            return true;
        }
        let NodeGroup { name, labels, bounds: (min, max), .. } = node_group(&old.name, template);
        let is_rebounded = old.bounds != (min, max);
        let holds_size = old.scaling_group.iter().all(|live| (min..=max).contains(&live.desired));
        if is_rebounded && old.managed.is_some() && !holds_size {
            return false;
        }
        (old.labels, old.bounds) = (labels, (min, max));
        !is_rebounded || self.resize(&name, Sizes { min, max, desired: None }).is_ok()
    }

    pub(super) fn begin_deletion(&mut self, id: &str) -> Result<(), &'static str> {
        let Some(stack) = self.cloud_mut().stack_mut(id).filter(|stack| stack.phase() != Phase::Deleting) else {
            return Ok(());
        };
        if stack.phase() == Phase::Updating || stack.is_protected {
            return Err("the stack is being updated, or is protected");
        }
        stack.stack.status = Status("DELETE_IN_PROGRESS".into());
        let name = stack.stack.name.clone();
        self.note(Effect::StackDeleted(name));
        self.terminate_all(id);
        self.later(30, Event::Deleted(id.into()));
        Ok(())
    }

    fn terminate_all(&mut self, id: &str) {
        if let Some(AutoScalingGroup { name, max, .. }) =
            self.cloud.stack(id).and_then(CloudStack::scaling_group).cloned()
        {
            self.resize(&name, Sizes { min: 0, max, desired: Some(0) }).unwrap();
        }
    }

    pub(super) fn remove_stack(&mut self, id: &str) {
        let stack = self.cloud.stack(id).unwrap();
        if stack.scaling_group().is_some_and(|live| !live.instances.is_empty()) {
            return self.later(10, Event::Deleted(id.into()));
        }
        let name = stack.stack.name.clone();
        let nodes = self.cloud_mut().stacks.remove(&name).unwrap().nodes;
        if let Some(nodes) = nodes.filter(|nodes| nodes.managed.is_some()) {
            self.eks_unmaps(&nodes.role.key());
        }
    }
}

/// What a revision's template describes, before it is built.
fn node_group(name: &str, template: &str) -> NodeGroup {
    let record = Deployed::read(template).unwrap().record;
    let recipe = Recipe::of_template(&serde_json::from_str(template).unwrap(), &record.resolved.role);
    NodeGroup {
        name: name.into(),
        initial_size: record.settings.min_size,
        has_hook: false,
        trusts_new_authority: record.shape.has_authority(NEW_AUTHORITY),
        recipe,
        role: record.resolved.role,
        bounds: (record.settings.min_size, record.settings.max_size),
        labels: record.settings.labels,
        scaling_group: None,
        managed: None,
    }
}

fn literal_outputs(template: &str) -> BTreeMap<String, String> {
    let template: Value = serde_json::from_str(template).unwrap();
    let outputs = template["Outputs"].as_object().unwrap().iter();
    outputs.filter_map(|(name, output)| Some((name.clone(), output["Value"].as_str()?.into()))).collect()
}
