//! What a preview assumes of AWS besides: whatever is under way succeeds, and every instance is a Ready node at once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use drover_core::group::{Action, AutoScalingGroup, Facts, Instance, Node, NodeHealth, Revision, effect};
use drover_core::stack::{Phase, Stack, Status};
use drover_crds::{DrainStatus, keys};

/// Ends whatever CloudFormation, EKS and Auto Scaling are in the middle of, and forgets any back-off.
pub fn settle(facts: &mut Facts) {
    facts.role_stacks.retain_mut(|stack| finish(stack, false));
    facts.revisions.retain_mut(|revision| finish(&mut revision.stack, revision.scaling_group.is_some()));
    for revision in &mut facts.revisions {
        if let Some(group) = &mut revision.managed {
            group.is_updating = false;
            group.issues.clear();
        }
    }
    let adopted = effect::to_adopt(facts);
    let staying =
        facts.revisions.iter().chain(&adopted).flat_map(|it| &it.scaling_group).flat_map(AutoScalingGroup::active);
    let staying: BTreeSet<_> = staying.map(|instance| instance.id.clone()).collect();
    facts.nodes.retain(|node| staying.contains(&node.instance_id));
    for scaling_group in facts.revisions.iter_mut().flat_map(|revision| &mut revision.scaling_group) {
        scaling_group.instances.retain(|instance| !instance.is_leaving);
    }
    if let Some(status) = &mut Arc::make_mut(&mut facts.group).status {
        (status.pending_stack, status.failure, status.unanswered_call) = (None, None, None);
        status.drain = DrainStatus::default();
    }
    (facts.is_nudged, facts.rolling_ahead) = (true, Some(Vec::new()));
}

/// Returns whether the stack is still there. One that is far from made is left to be made again.
fn finish(stack: &mut Stack, is_nearly_made: bool) -> bool {
    match stack.status.phase() {
        Phase::Creating if !is_nearly_made => return false,
        Phase::RollingBack | Phase::Deleting | Phase::Deleted => return false,
        Phase::Creating | Phase::Updating | Phase::UpdateUndone => stack.status = Status("UPDATE_COMPLETE".into()),
        _ => {}
    }
    true
}

pub fn carry_out(facts: &mut Facts, action: &Action, physical_ids: &BTreeMap<String, String>) {
    effect::apply(facts, action, physical_ids);
    effect::shut_down(facts, &action.terminated().iter().cloned().collect());
    launch(facts);
}

/// Takes away a revision that has been rolled off.
pub fn retire(facts: &mut Facts, old: &Revision, physical_ids: &BTreeMap<String, String>) {
    let id = old.stack.id.clone();
    let action = match old.template_without_nodes() {
        Ok(template) if old.is_adopted() => {
            Action::EmptyStack { id, template, tags: old.tags_without_nodes(&facts.id) }
        }
        _ => Action::DeleteStack { id },
    };
    effect::apply(facts, &action, physical_ids);
}

/// Terminates instances, which lowers the size.
pub fn terminate(facts: &mut Facts, instance_ids: &BTreeSet<String>) {
    effect::apply(facts, &Action::Terminate { instance_ids: instance_ids.iter().cloned().collect() }, &BTreeMap::new());
    effect::shut_down(facts, instance_ids);
}

/// Fills every empty place with an instance and its Ready node.
pub fn launch(facts: &mut Facts) {
    let mut launched = Vec::new();
    effect::launch(facts, |_, scaling_group| {
        let id = format!("{}/{}", scaling_group.name, scaling_group.instances.len());
        launched.push(node_on(&id));
        Instance { id, ..Instance::default() }
    });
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

/// Makes a node as good as a new one, and takes back any request to replace it.
pub fn renew(facts: &mut Facts, instance_id: &str) {
    for node in facts.nodes.iter_mut().filter(|node| node.instance_id == instance_id).map(Arc::make_mut) {
        (node.registered, node.fault, node.health) = (None, None, NodeHealth::Ready);
    }
    let group = Arc::make_mut(&mut facts.group);
    group.metadata.annotations.get_or_insert_default().remove(keys::REPLACE);
    group.status.iter_mut().for_each(|status| status.replacement.nodes.clear());
}

fn node_on(instance: &str) -> Arc<Node> {
    Arc::new(Node { name: instance.into(), instance_id: instance.into(), health: NodeHealth::Ready, ..Node::default() })
}
