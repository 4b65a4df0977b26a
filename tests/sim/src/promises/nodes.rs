//! What must hold of each change to a stack, a size or a Node.

use drover_core::group::AutoScalingGroup;
use drover_core::stack::Phase;
use jiff::SignedDuration;

use super::check::Check;
use super::judge::Judge;
use crate::history::{App, Name};
use crate::world::{CloudStack, ENTRY_DELAY, Grounds, Machine, Recipe, View, ZONES, surge_and_unavailable};

impl Judge<'_> {
    pub(super) fn judge_launch(&mut self, name: &str, grounds: &Grounds) {
        let cloud = &self.world.cloud;
        let CloudStack { group, nodes, .. } = &cloud.stacks[name];
        self.judge_suspension(*group, grounds);
        let Some(nodes) = nodes else { return };
        let (role, unseen_after) = (nodes.role.key(), grounds.began - SignedDuration::from_secs(ENTRY_DELAY));
        let is_excused = self.principal(&role).tampered >= Some(unseen_after) || grounds.mode != self.access.mode;
        if !self.access.admits_nodes(&role, View::InEffect) && !is_excused {
            self.fail(Check::LaunchesUnauthorised, format!("{name} on {role}"));
        }
        if cloud.revisions_of(*group).filter(|(_, other)| other.recipe == nodes.recipe).count() > 1 {
            self.fail(Check::CreatesSecondStack, name);
        }
        if cloud.revisions_of(*group).count() > 1 {
            self.judge_window(*group, grounds);
        }
    }

    pub(super) fn judge_deletion(&mut self, name: &str, grounds: &Grounds) {
        let stack = &self.world.cloud.stacks[name];
        self.judge_suspension(stack.group, grounds);
        if stack.role().is_some_and(|role| self.has_stack_on(&role.key())) {
            self.fail(Check::DeletesRoleInUse, name);
        }
        if stack.stack.is_eksctls() && !self.record.confirmed.contains(&stack.group) {
            self.fail(Check::DestroysUnasked, name);
        }
        if stack.scaling_group().is_some() && self.is_wanted(stack, grounds) {
            self.fail(Check::ReplacesGoodNodes, format!("{name} is deleted"));
        }
    }

    /// `machine` is as it was.
    pub(super) fn judge_termination(&mut self, id: &str, machine: &Machine, grounds: &Grounds) {
        self.judge_suspension(machine.group, grounds);
        // If AWS has taken the drained instance since Drover looked, the lower size costs another.
        let is_crossed = self.record.interrupted.get(&machine.group).is_some_and(|time| *time >= grounds.began);
        if machine.busy_since.is_some_and(|since| since < grounds.began) && !is_crossed {
            self.fail(Check::TerminatesUndrainedNode, id);
        }
        let stack = &self.world.cloud.stacks[&machine.stack];
        let left = stack.scaling_group().into_iter().flat_map(AutoScalingGroup::active).count();
        let is_good = machine.flaw.is_none();
        if is_good && left < self.least_size(machine.group) && self.is_wanted(stack, grounds) {
            self.fail(Check::ReplacesGoodNodes, format!("{id} is terminated"));
        }
        if is_good && machine.working_node().is_some() && machine.busy_since.is_none() {
            self.judge_capacity(machine.group, true, grounds);
        }
    }

    pub(super) fn judge_cordon(&mut self, id: &str, grounds: &Grounds) {
        let machine = &self.world.machines[id];
        self.judge_suspension(machine.group, grounds);
        if machine.flaw.is_none() && machine.working_node().is_some() {
            self.judge_capacity(machine.group, false, grounds);
        }
    }

    fn judge_capacity(&mut self, group: Name, counts_cordoned: bool, grounds: &Grounds) {
        let nodes = self.machines.values().filter(|machine| machine.group == group).filter_map(Machine::working_node);
        let left = nodes.filter(|node| counts_cordoned || !node.is_cordoned).count();
        let (size, unavailable) = (self.least_size(group), surge_and_unavailable(group).1 as usize);
        if left + unavailable < size && self.record.intents[&group].since < grounds.began {
            self.fail(Check::TakesTooManyNodes, format!("{group} has {left} of {size}"));
        }
    }

    pub(super) fn judge_growth(&mut self, group: Name) {
        let staying = self.cloud.revisions_of(group).filter(|(stack, _)| stack.phase() != Phase::Deleting);
        let total: u32 = staying.filter_map(|(stack, _)| stack.scaling_group()).map(|live| live.desired).sum();
        let size = *self.record.intents[&group].sizes.last().unwrap();
        // It may take a node in each other zone to reach a volume's.
        let has_volume = group == App::GROUP && self.apps.contains(&App::Database);
        let for_zones = if has_volume { ZONES.len() - 1 } else { 0 };
        if total as usize > (size + surge_and_unavailable(group).0) as usize + for_zones {
            self.fail(Check::SurgesTooFar, format!("{group} has {total} for {size}"));
        }
    }

    pub(super) fn least_size(&self, group: Name) -> usize {
        *self.record.intents[&group].sizes.first().unwrap() as usize
    }

    /// Whether the revision is what the user asks for, and was when the operator looked.
    fn is_wanted(&self, stack: &CloudStack, grounds: &Grounds) -> bool {
        let intent = &self.record.intents[&stack.group];
        let recipe = stack.nodes.as_ref().map(|nodes| nodes.recipe.clone());
        intent.is_in_git && intent.since < grounds.began && recipe == intent.group().map(Recipe::of_spec)
    }
}
