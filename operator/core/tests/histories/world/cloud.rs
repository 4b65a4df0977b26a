//! CloudFormation, Auto Scaling and EKS's managed groups. A stack operation takes 10 to 40 seconds.

use std::collections::BTreeMap;
use std::sync::Arc;

use drover_core::access::Arn;
use drover_core::group::{Action, AutoScalingGroup, ManagedGroup, Revision, Scaler};
use drover_core::stack::template::{Deployed, ROLE_ARN};
use drover_core::stack::{Kind, Phase, Stack, Status};
use drover_crds::{GroupType, keys};
use serde_json::Value;

use super::{Event, Grounds, Refusal, World};
use crate::history::{Name, Service};
use crate::support::iam;

pub fn owner_of(stack: &Stack) -> Name {
    stack.tags[keys::NODE_GROUP].parse().unwrap()
}

pub fn role_of(stack: &Stack) -> Option<Arn> {
    stack.outputs.get(ROLE_ARN)?.parse().ok()
}

impl World {
    pub fn stacks(&self) -> impl Iterator<Item = &Stack> {
        self.role_stacks.values().chain(self.revisions.values().map(|revision| &revision.stack))
    }

    pub fn revisions_of(&self, group: Name) -> impl Iterator<Item = &Revision> {
        self.revisions.values().filter(move |revision| owner_of(&revision.stack) == group)
    }

    pub fn request(&mut self, action: Action, token: String, grounds: &Grounds) -> Result<(), Refusal> {
        self.changed(Service::Aws);
        match &action {
            Action::CreateStack { name, template, tags } => self.create(name, template, tags, token, grounds),
            Action::DeleteStack { id } => self.begin_deletion(id, grounds)?,
            Action::UpdateStack { id, .. } => {
                let stack = self.stack_mut(id).ok_or(Refusal::Invalid("there is no such stack"))?;
                if !matches!(stack.status.phase(), Phase::Settled | Phase::UpdateUndone) {
                    return Err(Refusal::Invalid("the stack takes no update now"));
                }
                stack.status = Status("UPDATE_IN_PROGRESS".into());
                self.record.tokens.insert(id.clone(), token);
                self.later(10, Event::Applied(action.into(), grounds.clone().into()));
            }
            Action::Resize { scaler: Scaler::ManagedGroup(name), min, max, desired } => {
                let size = desired.unwrap_or(self.scaling_group_mut(name)?.desired);
                let group = self.revisions.get_mut(name).and_then(|revision| revision.managed.as_mut()).unwrap();
                if group.is_updating || !(*min..=*max).contains(&size) {
                    return Err(Refusal::Invalid("EKS takes one update at a time, with bounds that hold the size"));
                }
                group.is_updating = true;
                self.later(2, Event::Applied(action.into(), grounds.clone().into()));
            }
            &Action::Resize { scaler: Scaler::ScalingGroup(ref name), min, max, desired } => {
                self.resize(name, (min, max), desired, grounds)?;
            }
            Action::SuspendProcesses { scaling_group, processes } => {
                self.scaling_group_mut(scaling_group)?.suspended.extend(processes.iter().cloned());
            }
            Action::ResumeProcesses { scaling_group, processes } => {
                self.scaling_group_mut(scaling_group)?.suspended.retain(|process| !processes.contains(process));
            }
            Action::TagScalingGroup { scaling_group, set, remove } => {
                let tags = &mut self.scaling_group_mut(scaling_group)?.tags;
                tags.retain(|key, _| !remove.contains(key));
                tags.extend(set.clone());
            }
            Action::Terminate { instance_id } => {
                let machine = self.machines.get(instance_id).filter(|machine| !machine.is_leaving);
                let stack = machine.ok_or(Refusal::Invalid("the instance is not in service"))?.stack.clone();
                let scaling_group = self.scaling_group_mut(&stack)?;
                if scaling_group.desired <= scaling_group.min {
                    return Err(Refusal::Invalid("the size would be below the minimum"));
                }
                scaling_group.desired -= 1;
                self.end_instance(instance_id, Some(grounds));
            }
            _ => unreachable!("nothing here leads to {action}"),
        }
        Ok(())
    }

    /// A name that is taken is no failure to the operator.
    fn create(
        &mut self,
        name: &str,
        template: &str,
        tags: &BTreeMap<String, String>,
        token: String,
        grounds: &Grounds,
    ) {
        if self.stack_mut(name).is_some() {
            return;
        }
        let serial = self.next_serial();
        let (id, status) = (format!("{name}/{serial}"), Status("CREATE_IN_PROGRESS".into()));
        self.record.tokens.insert(id.clone(), token);
        let mut stack =
            Stack { id, name: name.into(), status, updated: None, tags: tags.clone(), outputs: BTreeMap::new() };
        let fails = std::mem::take(&mut self.fails_next_stack);
        if fails {
            self.later(10, Event::RollsBack(stack.id.clone()));
            self.later(20, Event::RolledBack(stack.id.clone()));
        } else {
            self.later(10, Event::Built(stack.id.clone()));
            self.later(40, Event::Created(stack.id.clone()));
        }
        if let Some((_, Kind::Role)) = stack.owner() {
            let template: Value = serde_json::from_str(template).unwrap();
            let policies = template["Outputs"]["Policies"]["Value"].as_str().map(|it| ("Policies".into(), it.into()));
            let role = (ROLE_ARN.into(), iam(&format!("role/made-{serial}")));
            stack.outputs.extend([role].into_iter().chain(policies).filter(|_| !fails));
            self.role_stacks.insert(name.into(), stack);
        } else {
            let deployed = Arc::new(Deployed::read(template).unwrap());
            let revision = Revision { stack, deployed, scaling_group: None, managed: None, available_release: None };
            self.judge_launch(&revision, grounds);
            self.revisions.insert(name.into(), revision);
        }
    }

    pub fn build(&mut self, id: &str) {
        let is_it =
            |revision: &&mut Revision| revision.stack.id == id && revision.stack.status.phase() == Phase::Creating;
        let Some(revision) = self.revisions.values_mut().find(is_it) else { return };
        let (name, record) = (revision.stack.name.clone(), &revision.deployed.record);
        let (min, max, role) = (record.settings.min_size, record.settings.max_size, record.resolved.role.key());
        let is_managed = record.type_ == GroupType::Managed;
        let desired = if is_managed { record.initial_size() } else { min };
        revision.managed =
            is_managed.then(|| ManagedGroup { scaling_group: Some(name.clone()), ..ManagedGroup::default() });
        revision.scaling_group = Some(AutoScalingGroup { name, min, max, desired, ..AutoScalingGroup::default() });
        if is_managed {
            self.eks_maps_nodes(&role);
        }
        self.changed(Service::Aws);
    }

    pub fn advance(&mut self, id: &str, from: &str, to: &str) {
        if let Some(stack) = self.stack_mut(id).filter(|stack| stack.status.0 == from) {
            stack.status = Status(to.into());
            self.changed(Service::Aws);
        }
    }

    pub fn carry_out(&mut self, action: Action, grounds: &Grounds) {
        self.changed(Service::Aws);
        match action {
            Action::Resize { scaler: Scaler::ManagedGroup(name), min, max, desired } => {
                if let Some(group) = self.revisions.get_mut(&name).and_then(|revision| revision.managed.as_mut()) {
                    group.is_updating = false;
                    _ = self.resize(&name, (min, max), desired, grounds);
                }
            }
            Action::UpdateStack { id, template } => {
                let is_done =
                    !std::mem::take(&mut self.fails_next_stack) && self.update_revision(&id, &template, grounds);
                self.advance(
                    &id,
                    "UPDATE_IN_PROGRESS",
                    if is_done { "UPDATE_COMPLETE" } else { "UPDATE_ROLLBACK_COMPLETE" },
                );
            }
            _ => unreachable!("{action} takes effect at once"),
        }
    }

    /// Only bounds that differ from the last template's are applied.
    fn update_revision(&mut self, id: &str, template: &str, grounds: &Grounds) -> bool {
        let revision = self.revisions.values_mut().find(|revision| revision.stack.id == id).unwrap();
        let bounds = |deployed: &Deployed| (deployed.record.settings.min_size, deployed.record.settings.max_size);
        let deployed = Arc::new(Deployed::read(template).unwrap());
        let (old, (min, max)) = (bounds(&revision.deployed), bounds(&deployed));
        let holds_size = revision.scaling_group.iter().all(|live| (min..=max).contains(&live.desired));
        if old != (min, max) && revision.managed.is_some() && !holds_size {
            return false;
        }
        (revision.deployed, revision.stack.updated) = (deployed, Some(self.now));
        let name = revision.stack.name.clone();
        old == (min, max) || self.resize(&name, (min, max), None, grounds).is_ok()
    }

    /// Auto Scaling ends the oldest instances, drained or not.
    fn resize(
        &mut self,
        name: &str,
        (min, max): (u32, u32),
        desired: Option<u32>,
        grounds: &Grounds,
    ) -> Result<(), Refusal> {
        let live = self.scaling_group_mut(name)?;
        if desired.is_some_and(|desired| !(min..=max).contains(&desired)) {
            return Err(Refusal::Invalid("the bounds exclude the size"));
        }
        let old = live.desired;
        (live.min, live.max, live.desired) = (min, max, desired.unwrap_or(old).clamp(min, max));
        let (has_grown, excess) = (live.desired > old, live.active().count().saturating_sub(live.desired as usize));
        for id in live.active().take(excess).map(|instance| instance.id.clone()).collect::<Vec<_>>() {
            self.end_instance(&id, Some(grounds));
        }
        if has_grown {
            self.judge_growth(owner_of(&self.revisions[name].stack));
        }
        Ok(())
    }

    fn begin_deletion(&mut self, id: &str, grounds: &Grounds) -> Result<(), Refusal> {
        let Some(stack) = self.stack_mut(id).filter(|stack| stack.status.phase() != Phase::Deleting) else {
            return Ok(());
        };
        if stack.status.phase() == Phase::Updating {
            return Err(Refusal::Invalid("the stack is being updated"));
        }
        stack.status = Status("DELETE_IN_PROGRESS".into());
        let stack = stack.clone();
        self.judge_deletion(&stack, grounds);
        if let Ok(live) = self.scaling_group_mut(&stack.name) {
            (live.min, live.desired) = (0, 0);
            for id in live.active().map(|instance| instance.id.clone()).collect::<Vec<_>>() {
                self.end_instance(&id, Some(grounds));
            }
        }
        self.later(30, Event::Deleted(stack.name));
        Ok(())
    }

    pub fn remove_stack(&mut self, name: &str) {
        self.role_stacks.remove(name);
        if let Some(revision) = self.revisions.remove(name).filter(|revision| revision.managed.is_some()) {
            self.eks_unmaps(&revision.deployed.record.resolved.role.key());
        }
        self.changed(Service::Aws);
    }

    /// By name or by id.
    fn stack_mut(&mut self, key: &str) -> Option<&mut Stack> {
        let mut stacks = self.role_stacks.values_mut().chain(self.revisions.values_mut().map(|it| &mut it.stack));
        stacks.find(|stack| stack.name == key || stack.id == key)
    }

    pub fn scaling_group_mut(&mut self, name: &str) -> Result<&mut AutoScalingGroup, Refusal> {
        let revision = self.revisions.get_mut(name);
        revision.and_then(|revision| revision.scaling_group.as_mut()).ok_or(Refusal::Invalid("there is no such group"))
    }
}
