//! Carrying out a group's decisions on its facts, as AWS and Kubernetes would if nothing went wrong.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use drover_core::group::{
    Action, Capacity, Facts, Instance, ManagedGroup, Node, NodeHealth, NodePatch, Revision, Scaler, role_to_be,
};
use drover_core::stack::template::{Deployed, ROLE_ARN};
use drover_core::stack::{Kind, Phase, Stack, Status};
use drover_crds::{DrainStatus, GroupType, keys};
use serde_json::Value;

/// Ends whatever CloudFormation, EKS and Auto Scaling are in the middle of, and forgets any back-off.
pub fn settle(facts: &mut Facts) {
    facts.role_stacks.retain_mut(|stack| finish(stack, false));
    facts.revisions.retain_mut(|revision| finish(&mut revision.stack, revision.capacity.is_some()));
    for revision in &mut facts.revisions {
        if let Some(group) = &mut revision.managed {
            group.is_updating = false;
            group.issues.clear();
        }
    }
    let adopted = to_adopt(facts);
    let staying = facts.revisions.iter().chain(&adopted).flat_map(|it| &it.capacity).flat_map(Capacity::active);
    let staying: BTreeSet<_> = staying.map(|instance| instance.id.clone()).collect();
    facts.nodes.retain(|node| staying.contains(&node.instance_id));
    capacities(facts).for_each(|capacity| capacity.instances.retain(|instance| !instance.is_leaving));
    if let Some(status) = &mut Arc::make_mut(&mut facts.group).status {
        (status.pending_stack, status.failure, status.unanswered_call) = (None, None, None);
        status.drain = DrainStatus::default();
    }
    (facts.is_nudged, facts.rolling_ahead) = (true, Some(Vec::new()));
}

/// The revision that an eksctl stack is about to become.
pub fn to_adopt(facts: &Facts) -> Option<Revision> {
    facts.adoption().ok()??.ok()
}

/// Returns whether the stack is still there. One that is far from made is left to be made again.
fn finish(stack: &mut Stack, is_nearly_made: bool) -> bool {
    match stack.status.phase() {
        Phase::Creating if !is_nearly_made => return false,
        Phase::RollingBack | Phase::Deleting | Phase::Deleted => return false,
        Phase::Creating | Phase::Updating | Phase::UpdateUndone => stack.status = complete(),
        _ => {}
    }
    true
}

pub fn carry_out(facts: &mut Facts, action: &Action) {
    match action {
        Action::CreateStack { name, template, tags } => create(facts, name, template, tags),
        Action::UpdateStack { id, template } => update(facts, id, template),
        Action::AdoptStack { id, template, .. } => {
            let adopted = to_adopt(facts);
            facts.revisions.extend(adopted);
            update(facts, id, template);
        }
        Action::DeleteStack { id } | Action::UnprotectAndDeleteStack { id } => delete(facts, id),
        Action::EmptyStack { id, template, tags } => empty(facts, id, template, tags),
        Action::Resize { scaler, min, max, desired } => {
            let is_meant = |revision: &&mut Revision| match scaler {
                Scaler::ScalingGroup(name) => revision.capacity.as_ref().is_some_and(|it| it.name == *name),
                Scaler::ManagedGroup(name) => revision.group_name() == name,
            };
            for it in facts.revisions.iter_mut().filter(is_meant).flat_map(|revision| &mut revision.capacity) {
                (it.min, it.max, it.desired) = (*min, *max, desired.unwrap_or(it.desired));
            }
        }
        Action::SuspendProcesses { scaling_group, processes } => {
            change(facts, scaling_group, |it| it.suspended.extend(processes.iter().cloned()));
        }
        Action::ResumeProcesses { scaling_group, processes } => {
            change(facts, scaling_group, |it| it.suspended.retain(|process| !processes.contains(process)));
        }
        Action::TagScalingGroup { scaling_group, set, remove } => change(facts, scaling_group, |it| {
            it.tags.retain(|key, _| !remove.contains(key));
            it.tags.extend(set.clone());
        }),
        Action::Terminate { instance_id } => end(facts, &[instance_id.clone()].into()),
        Action::Pause => {
            let annotations = Arc::make_mut(&mut facts.group).metadata.annotations.get_or_insert_default();
            annotations.insert(keys::ROLLOUT_PAUSED.into(), "true".into());
        }
        Action::Evict { .. } | Action::RemoveFinalizer => {}
    }
    launch(facts);
}

/// Takes away a revision that has been rolled off.
pub fn retire(facts: &mut Facts, old: &Revision) {
    match old.template_without_nodes() {
        Ok(template) if old.is_adopted() => empty(facts, &old.stack.id, &template, &old.tags_without_nodes(&facts.id)),
        _ => delete(facts, &old.stack.id),
    }
}

fn delete(facts: &mut Facts, id: &str) {
    facts.role_stacks.retain(|stack| stack.id != id);
    let gone: Vec<_> = facts.revisions.extract_if(.., |revision| revision.stack.id == id).collect();
    end(facts, &gone.iter().flat_map(Revision::instances).map(|instance| instance.id.clone()).collect());
}

/// Of what the stack keeps, only the role is known by name.
fn empty(facts: &mut Facts, id: &str, template: &str, tags: &BTreeMap<String, String>) {
    let Some(Revision { stack, deployed, .. }) = facts.revisions.iter().find(|it| it.stack.id == id).cloned() else {
        return;
    };
    let template: Value = serde_json::from_str(template).unwrap_or_default();
    let outputs = template["Outputs"].as_object().into_iter().flatten().filter_map(|(name, output)| {
        let kept = output["Value"]["Ref"].as_str().map(|logical_id| format!("resource {logical_id}"));
        Some((name.clone(), if name == ROLE_ARN { deployed.record.resolved.role.to_string() } else { kept? }))
    });
    delete(facts, id);
    facts.role_stacks.push(Stack { tags: tags.clone(), outputs: outputs.collect(), ..stack });
}

/// Ends instances and lowers the size with them.
pub fn end(facts: &mut Facts, instances: &BTreeSet<String>) {
    facts.nodes.retain(|node| !instances.contains(&node.instance_id));
    for capacity in capacities(facts) {
        for _ in capacity.instances.extract_if(.., |instance| instances.contains(&instance.id)) {
            capacity.desired = capacity.desired.saturating_sub(1);
        }
    }
}

/// Fills every empty place with an instance and its Ready node.
pub fn launch(facts: &mut Facts) {
    let mut launched = Vec::new();
    for capacity in capacities(facts).filter(|capacity| !capacity.suspended.contains("Launch")) {
        for number in capacity.instances.len()..capacity.desired as usize {
            let id = format!("{}/{number}", capacity.name);
            launched.push(node_on(&id));
            capacity.instances.push(Instance { id, zone: String::new(), is_leaving: false });
        }
    }
    facts.nodes.extend(launched);
}

/// Gives every instance a Ready node. Returns whether any lacked one.
pub fn heal(facts: &mut Facts) -> bool {
    let ailing = facts.nodes.iter_mut().filter(|node| node.health != NodeHealth::Ready);
    let healed = ailing.map(|node| Arc::make_mut(node).health = NodeHealth::Ready).count();
    let missing = facts.revisions.iter().flat_map(Revision::instances).filter(|it| facts.node_of(it).is_none());
    let joined: Vec<_> = missing.map(|instance| node_on(&instance.id)).collect();
    let has_changed = healed > 0 || !joined.is_empty();
    facts.nodes.extend(joined);
    has_changed
}

pub fn patch(node: &mut Node, patch: &NodePatch) {
    fn set(map: &mut BTreeMap<String, String>, key: &str, value: Option<&String>) {
        map.remove(key);
        map.extend(value.map(|value| (key.into(), value.clone())));
    }
    patch.labels.iter().for_each(|(key, value)| set(&mut node.labels, key, value.as_ref()));
    patch.annotations.iter().for_each(|(key, value)| set(&mut node.annotations, key, value.as_ref()));
    if let Some(taints) = &patch.taints {
        node.taints.clone_from(taints);
    }
    node.is_cordoned = patch.cordon.unwrap_or(node.is_cordoned);
}

fn create(facts: &mut Facts, name: &str, template: &str, tags: &BTreeMap<String, String>) {
    let (tags, outputs) = (tags.clone(), literal_outputs(template));
    let mut stack = Stack { id: name.into(), name: name.into(), status: complete(), updated: None, tags, outputs };
    if let Some(((_, Kind::Role), cluster)) = stack.owner().zip(facts.cluster.as_ref()) {
        // CloudFormation names the role, unless the spec does.
        let (role, name) = (role_to_be(cluster), facts.group.spec.role_name().unwrap_or(name));
        stack.outputs.insert(ROLE_ARN.into(), role.to_string().replace(role.name(), name));
        return facts.role_stacks.push(stack);
    }
    let Ok(deployed) = Deployed::read(template).map(Arc::new) else { return };
    let (record, settings) = (&deployed.record, &deployed.record.settings);
    let managed = (record.type_ == GroupType::Managed).then(ManagedGroup::default);
    let (min, max) = (settings.min_size, settings.max_size);
    let desired = if managed.is_some() { record.initial_size() } else { min };
    let subnets = facts.lookups.iter().flat_map(|it| &it.subnets).filter(|it| record.resolved.subnets.contains(&it.id));
    let zones = Vec::from_iter(subnets.map(|subnet| subnet.zone.clone()).collect::<BTreeSet<_>>());
    let capacity = Some(Capacity { name: name.into(), min, max, desired, zones, ..Capacity::default() });
    facts.revisions.push(Revision { stack, deployed, capacity, managed, available_release: None });
}

fn update(facts: &mut Facts, id: &str, template: &str) {
    for stack in facts.role_stacks.iter_mut().filter(|stack| stack.id == id) {
        stack.outputs.retain(|name, _| name == ROLE_ARN);
        stack.outputs.extend(literal_outputs(template));
    }
    if let Some(revision) = facts.revisions.iter_mut().find(|revision| revision.stack.id == id)
        && let Ok(deployed) = Deployed::read(template)
    {
        (revision.deployed, revision.stack.status) = (Arc::new(deployed), complete());
    }
}

fn literal_outputs(template: &str) -> BTreeMap<String, String> {
    let template: Value = serde_json::from_str(template).unwrap_or_default();
    let outputs = template["Outputs"].as_object().into_iter().flatten();
    outputs.filter_map(|(name, output)| Some((name.clone(), output["Value"].as_str()?.into()))).collect()
}

fn change(facts: &mut Facts, scaling_group: &str, change: impl FnMut(&mut Capacity)) {
    capacities(facts).filter(|capacity| capacity.name == scaling_group).for_each(change);
}

fn capacities(facts: &mut Facts) -> impl Iterator<Item = &mut Capacity> {
    facts.revisions.iter_mut().flat_map(|revision| &mut revision.capacity)
}

fn node_on(instance: &str) -> Arc<Node> {
    Arc::new(Node { name: instance.into(), instance_id: instance.into(), health: NodeHealth::Ready, ..Node::default() })
}

fn complete() -> Status {
    Status("UPDATE_COMPLETE".into())
}
