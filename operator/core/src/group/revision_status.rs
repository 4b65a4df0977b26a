//! A revision as the status shows it.

use drover_crds::{NodeState, NodeStatus, RevisionStatus};

use super::{AutoScalingGroup, Facts, Instance, NodeHealth, Revision};
use crate::saturating::count;

pub(super) fn describe(facts: &Facts, revision: &Revision) -> RevisionStatus {
    let Revision { stack, deployed, scaling_group, .. } = revision;
    let image = &deployed.record.resolved.image;
    let joined = scaling_group.iter().flat_map(AutoScalingGroup::active).filter_map(|instance| facts.node_of(instance));
    let mut nodes: Vec<_> = revision.instances().map(|instance| describe_instance(facts, instance)).collect();
    // The order is total, so that the same facts never rewrite the status.
    nodes.sort_by(|a, b| (a.state, &a.name).cmp(&(b.state, &b.name)));
    nodes.truncate(RevisionStatus::MAX_NODES);
    RevisionStatus {
        stack_name: stack.name.clone(),
        stack_status: stack.status.to_string(),
        version: image.kubernetes_version.clone(),
        release_version: image.release_version.clone(),
        size: scaling_group.as_ref().map_or(0, |scaling_group| scaling_group.desired),
        ready_nodes: count(joined.filter(|node| node.health == NodeHealth::Ready)),
        termination_hook: facts.termination_hook(revision).map(String::from),
        nodes,
    }
}

fn describe_instance(facts: &Facts, instance: &Instance) -> NodeStatus {
    let (node, deleted) = (facts.node_of(instance), facts.deleted_node_of(instance));
    let state = match node.map(|node| node.health) {
        _ if instance.is_leaving => NodeState::Leaving,
        _ if node.is_some_and(|node| node.draining_since().is_some()) => NodeState::Draining,
        None if deleted.is_some() => NodeState::NotReady,
        None | Some(NodeHealth::Starting) => NodeState::Starting,
        Some(NodeHealth::Lost) => NodeState::NotReady,
        Some(NodeHealth::Ready) => NodeState::Ready,
    };
    let name = node.map(|node| node.name.as_str()).or(deleted);
    NodeStatus {
        name: name.unwrap_or(&instance.id).into(),
        instance_id: name.map(|_| instance.id.clone()),
        zone: instance.zone.clone(),
        state,
    }
}
