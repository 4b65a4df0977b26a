//! How far each missing node has got. A cause counts only for the nodes that it could be holding up.

use crate::group::{AutoScalingGroup, Facts, Instance, Node, NodeHealth, Revision};
use crate::saturating::count;

#[derive(Debug, Default)]
pub struct Missing<'a> {
    pub unlaunched: u32,
    pub unjoined: Vec<&'a Instance>,
    /// Those of them that had a Node, with this name, and someone has deleted it.
    pub deleted: Vec<(&'a Instance, &'a str)>,
    /// They have registered, and have not been Ready yet.
    pub starting: Vec<&'a Node>,
    pub lost: Vec<&'a Node>,
}

impl<'a> Missing<'a> {
    pub fn of(facts: &'a Facts, revision: &'a Revision) -> Self {
        let live = revision.scaling_group.as_ref();
        let active = || live.into_iter().flat_map(AutoScalingGroup::active);
        let unlaunched = live.map_or(0, |live| live.desired).saturating_sub(count(active()));
        let mut missing = Self { unlaunched, ..Self::default() };
        for instance in active() {
            match facts.node_of(instance) {
                None => {
                    missing.unjoined.push(instance);
                    missing.deleted.extend(facts.deleted_node_of(instance).map(|name| (instance, name)));
                }
                Some(node) if node.health == NodeHealth::Starting => missing.starting.push(node),
                Some(node) if node.health == NodeHealth::Lost => missing.lost.push(node),
                Some(_) => {}
            }
        }
        missing
    }

    pub fn unready(&self) -> impl Iterator<Item = &'a Node> {
        self.starting.iter().chain(&self.lost).copied()
    }

    /// The id of every instance that is not a Ready node.
    pub fn instances(&self) -> impl Iterator<Item = &'a str> {
        self.silent().chain(self.starting.iter().copied().map(|node| node.instance_id.as_str()))
    }

    /// Those that the API server may not be hearing from.
    pub fn silent(&self) -> impl Iterator<Item = &'a str> {
        let lost = self.lost.iter().copied().map(|node| node.instance_id.as_str());
        self.unjoined.iter().copied().map(|instance| instance.id.as_str()).chain(lost)
    }
}
