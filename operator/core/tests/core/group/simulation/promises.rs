//! What must hold at every step, and at the end.

use std::sync::Arc;

use drover_core::group::{Action, AutoScalingGroup, Node, NodeHealth, NodePatch, Scaler};
use drover_core::stack::Resolved;
use drover_crds::{Amount, RolloutStatus, keys};
use serde_json::json;

use super::{MAX_SIZE, MIN_SIZE, Simulation};
use crate::support::world::{Did, World, ZONE};

impl Simulation {
    pub fn rollout(&self) -> Option<&RolloutStatus> {
        self.world.facts.group.status.as_ref()?.rollout.as_ref()
    }

    pub fn total(&self) -> u32 {
        self.world.scaling_groups().map(|it| it.desired).sum()
    }

    pub fn is_eks_busy(&self) -> bool {
        self.world.facts.revisions.iter().flat_map(|revision| &revision.managed).any(|group| group.is_updating)
    }

    pub fn ready_nodes(&self) -> impl Iterator<Item = &Arc<Node>> {
        let is_active = |id: &str| self.world.scaling_groups().flat_map(AutoScalingGroup::active).any(|it| it.id == id);
        let nodes = self.world.facts.nodes.iter();
        nodes.filter(move |node| node.health == NodeHealth::Ready && is_active(&node.instance_id))
    }

    /// The surge and how many may be unavailable.
    pub fn budget(&self) -> (u32, u32) {
        let rollout = self.world.facts.group.spec.rollout.clone().unwrap();
        let nodes = |amount, round_up| match amount {
            Amount::Count(count) => count,
            Amount::Percentage(text) => (text.replace('%', "").parse::<u32>().unwrap() * self.size + round_up) / 100,
        };
        let surge = rollout.max_surge.map_or(1, |amount| nodes(amount, 99));
        let unavailable = rollout.max_unavailable.map_or(0, |amount| nodes(amount, 0));
        (surge, if surge == 0 { unavailable.max(1) } else { unavailable })
    }

    fn is_held(&self) -> bool {
        let facts = &self.world.facts;
        !facts.windows.is_empty()
            || facts.group.metadata.annotations.iter().any(|it| it.contains_key(keys::ROLLOUT_PAUSED))
    }

    pub fn check_size(&mut self) {
        let size = match self.rollout() {
            _ if self.is_eks_busy() => return,
            Some(rollout) => rollout.target_size,
            // Until it is recorded, a new `desiredCapacity` is being applied.
            None => match self.world.facts.group.spec.desired_capacity {
                Some(asked) if self.world.record().settings.desired_capacity != Some(asked) => asked,
                _ => self.total().clamp(MIN_SIZE, MAX_SIZE),
            },
        };
        assert!(size.abs_diff(self.size) <= self.slack, "the size is {}, and Drover made it {size}", self.size);
        (self.size, self.slack, self.has_unseen_change) = (size, 0, false);
    }

    pub fn check_cordons(&self, patches: &[NodePatch]) {
        let is_new = |node: &Node| patches.iter().any(|patch| patch.name == node.name && patch.cordon == Some(true));
        if self.ready_nodes().any(|node| is_new(node)) {
            let open = self.ready_nodes().filter(|node| !node.is_cordoned).count();
            let unavailable = if self.is_held() { 0 } else { self.budget().1 };
            assert!(open + unavailable as usize >= self.size as usize, "only {open} Ready nodes take pods");
        }
    }

    pub fn check_action(&self, action: &Action, was_rolling: bool) {
        let (facts, (surge, unavailable)) = (&self.world.facts, self.budget());
        match action {
            Action::Terminate { instance_id } => {
                let Some(node) = facts.nodes.iter().find(|node| node.instance_id == *instance_id) else { return };
                assert!(node.is_cordoned && self.world.pods.get(&node.name).is_none_or(Vec::is_empty), "not drained");
                let left = self.ready_nodes().filter(|other| other.name != node.name).count();
                let is_enough = left + unavailable as usize >= self.size as usize;
                assert!(node.health != NodeHealth::Ready || is_enough, "only {left} Ready nodes are left");
            }
            Action::Resize {
                scaler: Scaler::ScalingGroup(name) | Scaler::ManagedGroup(name),
                desired: Some(desired),
                ..
            } => {
                let live = self.world.scaling_groups().find(|it| it.name == *name).unwrap();
                if *desired > live.desired && facts.revisions.len() > 1 {
                    let leaving = self.world.scaling_groups().flat_map(|it| &it.instances).filter(|it| it.is_leaving);
                    let instances = (self.total() + desired - live.desired) as usize + leaving.count();
                    let allowed = self.size + if self.is_held() { 0 } else { surge };
                    assert!(instances <= allowed as usize, "there would be {instances} instances");
                }
            }
            Action::DeleteStack { id } => {
                for revision in &facts.revisions {
                    assert!(revision.stack.id != *id || revision.instances().next().is_none(), "it has instances");
                    let role = revision.deployed.record.resolved.role.to_string();
                    let mut holders =
                        facts.role_stacks.iter().filter(|stack| stack.outputs.values().any(|it| *it == role));
                    assert!(holders.all(|stack| stack.id != *id), "its role is in use");
                }
            }
            Action::CreateStack { .. } => {
                assert!(was_rolling || facts.revisions.len() > 1 || !self.is_held(), "a roll began while held");
            }
            _ => {}
        }
    }

    pub fn check_end(&mut self) {
        let mut spec = json!(self.world.facts.group.spec);
        // An absent `iam` must be a null, or `World::new` supplies a role.
        spec["iam"] = json!(self.world.facts.group.spec.iam);
        // Its default applies only to a new group.
        spec["disablePodIMDS"] = json!(self.world.record().shape.sets("disablePodIMDS"));
        let (mut fresh, world) = (World::ready(spec), &mut self.world);
        let stacks = |world: &World| {
            let stacks = world.facts.revisions.iter().map(|revision| &revision.stack).chain(&world.facts.role_stacks);
            stacks.map(|stack| stack.name.clone()).collect::<Vec<_>>()
        };
        assert_eq!(stacks(world), stacks(&fresh));
        assert_eq!(world.sizes(), [MIN_SIZE, self.size, MAX_SIZE]);
        assert_eq!(world.scaling_group().tags, fresh.scaling_group().tags);
        assert!(!world.scaling_group().suspended.contains("Launch"));

        let (record, expected) = (world.record(), fresh.record());
        assert_eq!((&record.settings, record.roll_size), (&expected.settings, None));
        // A role that Drover makes has a random name.
        assert_eq!(record.resolved, Resolved { role: record.resolved.role.clone(), ..expected.resolved.clone() });
        assert_eq!(world.access.ledger.grants.keys().collect::<Vec<_>>(), [&record.resolved.role.key()]);

        assert_eq!(world.facts.nodes.len(), self.size as usize);
        for node in &world.facts.nodes {
            let like = &fresh.facts.nodes[0];
            let mut labels = node.labels.clone();
            labels.insert(ZONE.into(), like.labels[ZONE].clone());
            assert_eq!((&labels, &node.annotations, &node.taints), (&like.labels, &like.annotations, &like.taints));
            assert!(!node.is_cordoned);
        }

        world.wait(86_400);
        let again = world.decide();
        assert_eq!((&again.status, again.did().as_str(), again.node_patches.len()), (world.status(), "nothing", 0));
    }
}
