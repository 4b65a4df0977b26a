//! What an [`Action`] does to a group's facts if nothing goes wrong, and what Auto Scaling does next.
//!
//! No decision uses this. `drover plan` plays the decisions out on it, and so do their tests.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use drover_crds::{GroupType, keys};
use serde_json::Value;

use super::{Action, AutoScalingGroup, Facts, Instance, ManagedGroup, Revision, Scaler, role_to_be};
use crate::stack::template::{Deployed, ROLE_ARN};
use crate::stack::{Kind, Record, Stack, Status};

/// A stack operation is complete at once. Instances come and go only with [`launch`] and [`shut_down`].
///
/// `physical_ids` are those of the adopted stack's resources, by logical id. Only emptying it needs them.
pub fn apply(facts: &mut Facts, action: &Action, physical_ids: &BTreeMap<String, String>) {
    match action {
        Action::CreateStack { name, template, tags } => create(facts, name, template, tags),
        Action::UpdateStack { id, template } => update(facts, id, template),
        Action::AdoptStack { id, template, .. } => {
            let adopted = to_adopt(facts);
            facts.revisions.extend(adopted);
            update(facts, id, template);
        }
        Action::DeleteStack { id } | Action::UnprotectAndDeleteStack { id } => delete(facts, id),
        Action::EmptyStack { id, template, tags } => empty(facts, id, template, tags, physical_ids),
        Action::Resize { scaler, min, max, desired } => {
            let is_meant = |revision: &&mut Revision| match scaler {
                Scaler::ScalingGroup(name) => revision.scaling_group.as_ref().is_some_and(|it| it.name == *name),
                Scaler::ManagedGroup(name) => revision.group_name() == name,
            };
            for it in facts.revisions.iter_mut().filter(is_meant).flat_map(|revision| &mut revision.scaling_group) {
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
        Action::Terminate { instance_ids } => instance_ids.iter().for_each(|id| terminate(facts, id, 1)),
        Action::Replace { instance_id } => terminate(facts, instance_id, 0),
        Action::Pause => {
            let annotations = Arc::make_mut(&mut facts.group).metadata.annotations.get_or_insert_default();
            annotations.insert(keys::ROLLOUT_PAUSED.into(), "true".into());
        }
        Action::Evict { .. } | Action::RemoveFinalizer => {}
    }
}

/// Fills every empty place with the instance that `make` gives for it.
pub fn launch(facts: &mut Facts, mut make: impl FnMut(&Record, &AutoScalingGroup) -> Instance) {
    for Revision { deployed, scaling_group, .. } in &mut facts.revisions {
        let Some(scaling_group) = scaling_group.as_mut().filter(|it| !it.suspended.contains("Launch")) else {
            continue;
        };
        for _ in scaling_group.active().count()..scaling_group.desired as usize {
            let instance = make(&deployed.record, scaling_group);
            scaling_group.instances.push(instance);
        }
    }
}

/// These instances are gone, and their Nodes with them. The size stays.
pub fn shut_down(facts: &mut Facts, instance_ids: &BTreeSet<String>) {
    facts.nodes.retain(|node| !instance_ids.contains(&node.instance_id));
    for scaling_group in scaling_groups(facts) {
        scaling_group.instances.retain(|instance| !instance_ids.contains(&instance.id));
    }
}

/// The revision that an eksctl stack is about to become.
pub fn to_adopt(facts: &Facts) -> Option<Revision> {
    facts.adoption().ok()??.ok()
}

fn terminate(facts: &mut Facts, instance_id: &str, places: u32) {
    for scaling_group in scaling_groups(facts) {
        if let Some(instance) = scaling_group.instances.iter_mut().find(|instance| instance.id == instance_id) {
            instance.is_leaving = true;
            scaling_group.desired = scaling_group.desired.saturating_sub(places);
        }
    }
}

fn create(facts: &mut Facts, name: &str, template: &str, tags: &BTreeMap<String, String>) {
    let mut stack = Stack {
        id: format!("id/{name}"),
        name: name.into(),
        status: Status("CREATE_COMPLETE".into()),
        created: facts.now,
        updated: None,
        tags: tags.clone(),
        outputs: literal_outputs(template),
    };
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
    let subnets = facts.lookups.iter().flat_map(|it| &it.subnets).filter(|it| record.resolved.subnets.contains(&it.id));
    let zones = Vec::from_iter(subnets.map(|subnet| subnet.zone.clone()).collect::<BTreeSet<_>>());
    let scaling_group =
        Some(AutoScalingGroup { name: name.into(), min, max, desired: min, zones, ..AutoScalingGroup::default() });
    facts.revisions.push(Revision {
        stack,
        deployed,
        scaling_group,
        managed,
        available_release: None,
        image_expires: None,
    });
}

fn update(facts: &mut Facts, id: &str, template: &str) {
    for stack in facts.role_stacks.iter_mut().filter(|stack| stack.id == id) {
        stack.outputs.retain(|name, _| name == ROLE_ARN);
        stack.outputs.extend(literal_outputs(template));
    }
    if let Some(revision) = facts.revisions.iter_mut().find(|revision| revision.stack.id == id)
        && let Ok(deployed) = Deployed::read(template)
    {
        (revision.deployed, revision.stack.status) = (Arc::new(deployed), Status("UPDATE_COMPLETE".into()));
    }
}

fn delete(facts: &mut Facts, id: &str) {
    facts.role_stacks.retain(|stack| stack.id != id);
    let gone: Vec<_> = facts.revisions.extract_if(.., |revision| revision.stack.id == id).collect();
    shut_down(facts, &gone.iter().flat_map(Revision::instances).map(|instance| instance.id.clone()).collect());
}

fn empty(
    facts: &mut Facts,
    id: &str,
    template: &str,
    tags: &BTreeMap<String, String>,
    physical_ids: &BTreeMap<String, String>,
) {
    let Some(Revision { stack, deployed, .. }) = facts.revisions.iter().find(|it| it.stack.id == id).cloned() else {
        return;
    };
    let template: Value = serde_json::from_str(template).unwrap_or_default();
    let outputs = template["Outputs"].as_object().into_iter().flatten().filter_map(|(name, output)| {
        let value = match output["Value"]["Ref"].as_str() {
            Some(logical_id) => physical_ids.get(logical_id)?.clone(),
            None if name == ROLE_ARN => deployed.record.resolved.role.to_string(),
            None => stack.outputs.get(name)?.clone(),
        };
        Some((name.clone(), value))
    });
    let outputs = outputs.collect();
    delete(facts, id);
    facts.role_stacks.push(Stack { tags: tags.clone(), outputs, ..stack });
}

fn literal_outputs(template: &str) -> BTreeMap<String, String> {
    let template: Value = serde_json::from_str(template).unwrap_or_default();
    let outputs = template["Outputs"].as_object().into_iter().flatten();
    outputs.filter_map(|(name, output)| Some((name.clone(), output["Value"].as_str()?.into()))).collect()
}

fn change(facts: &mut Facts, scaling_group: &str, change: impl FnMut(&mut AutoScalingGroup)) {
    scaling_groups(facts).filter(|live| live.name == scaling_group).for_each(change);
}

fn scaling_groups(facts: &mut Facts) -> impl Iterator<Item = &mut AutoScalingGroup> {
    facts.revisions.iter_mut().flat_map(|revision| &mut revision.scaling_group)
}
