//! What must hold of each change to a stack, a size or a Node.

use drover_core::group::{AutoScalingGroup, Revision};
use drover_core::stack::{Phase, Stack};
use jiff::SignedDuration;

use super::Check;
use crate::history::Name;
use crate::world::{ENTRY_DELAY, Grounds, Machine, Recipe, View, World, budget_of, owner_of, role_of};

impl World {
    pub fn judge_launch(&mut self, revision: &Revision, grounds: &Grounds) {
        let (stack, role) = (&revision.stack, revision.deployed.record.resolved.role.key());
        let unseen_after = grounds.began - SignedDuration::from_secs(ENTRY_DELAY);
        let is_excused = self.principal(&role).tampered >= Some(unseen_after) || grounds.mode != self.access.mode;
        if !self.access.admits_nodes(&role, View::InEffect) && !is_excused {
            self.fail(Check::LaunchesUnauthorised, format!("{} on {role}", stack.name));
        }
        let recipe = grounds.recipe.clone().unwrap();
        if self.revisions_of(owner_of(stack)).any(|other| self.record.recipes[&other.stack.id] == recipe) {
            self.fail(Check::CreatesSecondStack, &stack.name);
        }
        self.record.recipes.insert(stack.id.clone(), recipe);
    }

    pub fn judge_deletion(&mut self, stack: &Stack, grounds: &Grounds) {
        if role_of(stack).is_some_and(|role| self.has_own_nodes_on(&role.key())) {
            self.fail(Check::DeletesRoleInUse, &stack.name);
        }
        let is_built = self.revisions.get(&stack.name).is_some_and(|revision| revision.scaling_group.is_some());
        if is_built && self.is_wanted(stack, grounds) {
            self.fail(Check::ReplacesGoodNodes, format!("{} is deleted", stack.name));
        }
    }

    /// `machine` is as it was.
    pub fn judge_ending(&mut self, id: &str, machine: &Machine, grounds: &Grounds) {
        if machine.pod.as_ref().is_some_and(|(_, since)| *since < grounds.began) {
            self.fail(Check::EndsUndrainedNode, id);
        }
        let Revision { stack, scaling_group, .. } = &self.revisions[&machine.stack];
        let left = scaling_group.iter().flat_map(AutoScalingGroup::active).count();
        if left < self.least_size(machine.group) && self.is_wanted(stack, grounds) {
            self.fail(Check::ReplacesGoodNodes, format!("{id} is ended"));
        }
        if machine.ready_node().is_some() && machine.pod.is_none() {
            self.judge_capacity(machine.group, true, grounds);
        }
    }

    pub fn judge_cordon(&mut self, id: &str, grounds: &Grounds) {
        if self.machines[id].ready_node().is_some() {
            self.judge_capacity(self.machines[id].group, false, grounds);
        }
    }

    fn judge_capacity(&mut self, group: Name, counts_cordoned: bool, grounds: &Grounds) {
        let nodes = self.machines.values().filter(|machine| machine.group == group).filter_map(Machine::ready_node);
        let left = nodes.filter(|node| counts_cordoned || !node.is_cordoned).count();
        let (size, unavailable) = (self.least_size(group), budget_of(group).1 as usize);
        if left + unavailable < size && self.record.intents[&group].since < grounds.began {
            self.fail(Check::TakesTooManyNodes, format!("{group} has {left} of {size}"));
        }
    }

    pub fn judge_growth(&mut self, group: Name) {
        let staying = self.revisions_of(group).filter(|revision| revision.stack.status.phase() != Phase::Deleting);
        let total: u32 = staying.flat_map(|revision| &revision.scaling_group).map(|live| live.desired).sum();
        let size = *self.record.intents[&group].sizes.last().unwrap();
        if total > size + budget_of(group).0 {
            self.fail(Check::SurgesTooFar, format!("{group} has {total} for {size}"));
        }
    }

    fn least_size(&self, group: Name) -> usize {
        *self.record.intents[&group].sizes.first().unwrap() as usize
    }

    /// Whether the revision is what the user asks for, and was when the operator looked.
    fn is_wanted(&self, stack: &Stack, grounds: &Grounds) -> bool {
        let name = owner_of(stack);
        let group = self.resources.get(&name).and_then(|object| object.group());
        let intent = &self.record.intents[&name];
        intent.is_in_git
            && intent.since < grounds.began
            && group.is_some_and(|group| Recipe::of(&group.spec) == self.record.recipes[&stack.id])
    }
}
