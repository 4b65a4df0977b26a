//! What must hold of each change to a stack, a size or a Node.

use drover_core::group::{AutoScalingGroup, NodeHealth};
use drover_core::stack::Phase;
use jiff::SignedDuration;

use super::check::Check;
use super::judge::Judge;
use crate::history::{App, Canary, Name, Trouble};
use crate::world::{
    CloudStack, ENTRY_DELAY, Grounds, Machine, Recipe, SOAK_SECONDS, View, ZONES, surge_and_unavailable,
};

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
        if cloud
            .revisions_of(*group)
            .filter(|(_, other)| {
                other.recipe == nodes.recipe && other.trusts_new_authority == nodes.trusts_new_authority
            })
            .count()
            > 1
        {
            self.fail(Check::CreatesSecondStack, name);
        }
        if self.record.intents[group].given_up.as_ref() == Some(&nodes.recipe) && cloud.revisions_of(*group).count() > 1
        {
            self.fail(Check::RetriesVerdict, name);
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
            let recipe = stack.nodes.as_ref().map(|nodes| nodes.recipe.clone());
            if recipe.as_ref().is_some_and(|recipe| recipe.flaw().is_some()) || self.record.do_apps_fail {
                self.record.intents.get_mut(&stack.group).unwrap().given_up = recipe;
            } else {
                self.fail(Check::ReplacesGoodNodes, format!("{name} is deleted"));
            }
        }
    }

    /// `machine` is as it was.
    pub(super) fn judge_termination(&mut self, id: &str, machine: &Machine, grounds: &Grounds) {
        self.judge_drained(id, machine, grounds);
        if machine.is_interrupted {
            return;
        }
        self.judge_suspension(machine.group, grounds);
        self.judge_repair(id, machine);
        let stack = &self.world.cloud.stacks[&machine.stack];
        let left = stack.scaling_group().into_iter().flat_map(AutoScalingGroup::active).count();
        // A rollback that failing applications have brought about is counted, and not blamed.
        let is_given_up = self.record.do_apps_fail && self.record.rolled_back.contains(&machine.group);
        let is_good = machine.flaw.is_none() && !is_given_up;
        let is_due = !machine.troubles.is_empty() || machine.node.iter().all(|node| node.fault.is_some());
        if is_good
            && !(is_due && self.record.troubled.contains(&machine.group))
            && left < self.least_size(machine.group)
            && self.is_wanted(stack, grounds)
        {
            self.fail(Check::ReplacesGoodNodes, format!("{id} is terminated"));
        }
        if is_good && machine.working_node().is_some() && machine.busy_since.is_none() {
            self.judge_capacity(machine.group, true, grounds);
        }
    }

    /// A dead node's pods cannot be stopped.
    pub(super) fn judge_drained(&mut self, id: &str, machine: &Machine, grounds: &Grounds) {
        let is_lost = machine.is_interrupted && machine.node.iter().all(|node| !node.is_ready());
        if machine.busy_since.is_some_and(|since| since < grounds.began) && !is_lost {
            self.fail(Check::TerminatesUndrainedNode, id);
        }
    }

    /// A storm, or a lost grant, costs at most one node that is sound in itself.
    fn judge_repair(&mut self, id: &str, machine: &Machine) {
        let status = self.resources.get(&machine.group).and_then(|object| object.group()?.status.as_ref());
        let mut due = status.iter().filter(|status| status.rollout.is_none()).flat_map(|it| &it.replacement.nodes);
        let is_repair = due.any(|node| node.instance_id == id && node.cause.is_fault());
        let has_served = machine.node.iter().any(|node| node.health != NodeHealth::Starting);
        if is_repair && has_served && machine.troubles.is_empty() && !self.record.repaired_in_vain.insert(machine.group)
        {
            self.fail(Check::EndsNodesInStorm, id);
        }
    }

    pub(super) fn judge_notice(&mut self, id: &str, machine: &Machine) {
        let is_ready = machine.node.iter().any(|node| node.is_ready()) && !self.storms.contains_key(&machine.group);
        if machine.busy_since.is_some() && is_ready && self.is_looked_after(machine.group) && !self.record.was_hindered
        {
            self.fail(Check::IgnoresNotice, id);
        }
    }

    /// No fault in a history lasts as long as a hook.
    pub(super) fn judge_expiry(&mut self, id: &str, machine: &Machine) {
        let is_eks = self.cloud.stacks[&machine.stack].nodes.iter().all(|nodes| nodes.managed.is_some());
        if self.is_looked_after(machine.group) && !(is_eks && (machine.is_interrupted || self.has_orphaned)) {
            self.fail(Check::LeavesInHook, id);
        }
    }

    fn is_looked_after(&self, group: Name) -> bool {
        self.resources.contains_key(&group) && !self.record.abandoned.contains(&group)
    }

    pub(super) fn judge_cordon(&mut self, id: &str, grounds: &Grounds) {
        let machine = &self.world.machines[id];
        if self.is_ending(id) && self.record.watch_lagged.is_some() {
            return;
        }
        self.judge_suspension(machine.group, grounds);
        if machine.flaw.is_none() && machine.working_node().is_some() {
            self.judge_capacity(machine.group, false, grounds);
        }
    }

    fn judge_capacity(&mut self, group: Name, counts_cordoned: bool, grounds: &Grounds) {
        let nodes = self.machines.values().filter(|machine| machine.group == group).filter_map(Machine::working_node);
        let left = nodes.filter(|node| counts_cordoned || !node.is_cordoned).count();
        let (size, unavailable) = (self.least_size(group), surge_and_unavailable(group).1 as usize);
        // Trading a single node for another costs nothing, even if a third is dead.
        let is_dead = |it: &&Machine| {
            it.group == group && !it.is_leaving && (it.is_locked_out || it.troubles.contains(&Trouble::DeletedNode))
        };
        let is_trade = self.cloud.revisions_of(group).count() == 1 && self.record.troubled.contains(&group);
        let dead = self.machines.values().filter(is_dead).filter(|_| is_trade).count();
        if left + unavailable.max(dead) < size && self.record.intents[&group].since < grounds.began {
            self.fail(Check::TakesTooManyNodes, format!("{group} has {left} of {size}"));
        }
    }

    pub(super) fn judge_growth(&mut self, group: Name) {
        let staying = self.cloud.revisions_of(group).filter(|(stack, _)| stack.phase() != Phase::Deleting);
        let total: u32 = staying.filter_map(|(stack, _)| stack.scaling_group()).map(|live| live.desired).sum();
        let size = *self.record.intents[&group].sizes.last().unwrap();
        // It may take a node in each other zone to reach a volume's, or two where the old node counts in its zone.
        let has_volume = group == App::GROUP && self.apps.contains(&App::Database);
        let each = if self.record.troubled.contains(&group) { 2 } else { 1 };
        let for_zones = if has_volume { each * (ZONES.len() - 1) } else { 0 };
        // The old revision gets back the room of nodes on which pods crash, and then those are cordoned.
        let status = self.resources.get(&group).and_then(|object| object.group()?.status.as_ref());
        let rejecting = status.filter(|it| it.drain.failure.as_ref().is_some_and(|failure| failure.rejects_revision));
        let newest = rejecting.and_then(|status| status.revisions.last()).map(|revision| &revision.stack_name);
        let own = self.machines.values().filter(|machine| machine.group == group && !machine.is_leaving);
        let rejected =
            own.filter(|it| it.node.iter().any(|node| node.is_rejected() || newest == Some(&it.stack))).count();
        if total as usize > (size + surge_and_unavailable(group).0) as usize + for_zones.max(rejected) {
            self.fail(Check::SurgesTooFar, format!("{group} has {total} for {size}"));
        }
    }

    /// A second new node needs the soak and the approval, once pods run on the first.
    pub(super) fn judge_canary(&mut self, group: Name) {
        let intent = &self.record.intents[&group];
        let Some((spec, canary)) = intent.group().and_then(|spec| Some((spec, spec.canary?))) else { return };
        let revisions: Vec<_> = self.world.cloud.revisions_of(group).collect();
        let Some((stack, _)) = revisions.iter().find(|(_, nodes)| nodes.recipe == Recipe::of_spec(spec)) else {
            return;
        };
        let is_on_it = |node: &String| self.machines[node].stack == stack.stack.name;
        let arrivals = self.pods.values().filter(|pod| pod.app.is_some()).filter_map(|pod| pod.node.as_ref());
        let Some(first) = arrivals.filter(|(node, _)| is_on_it(node)).map(|(_, since)| *since).min() else { return };
        let has_passed =
            self.now.duration_since(first).as_secs() >= SOAK_SECONDS && (canary == Canary::Soaks || intent.is_approved);
        let has_grown = revisions.len() > 1 && stack.scaling_group().is_some_and(|live| live.desired > 1);
        if has_grown && !has_passed && !self.record.do_apps_fail && spec.flaw.is_none() {
            self.fail(Check::OutrunsCanary, &stack.stack.name);
        }
    }

    pub(super) fn least_size(&self, group: Name) -> usize {
        *self.record.intents[&group].sizes.first().unwrap() as usize
    }

    /// Whether the revision is what the user asks for, and was when the operator looked.
    fn is_wanted(&self, stack: &CloudStack, grounds: &Grounds) -> bool {
        let intent = &self.record.intents[&stack.group];
        let recipe = stack.nodes.as_ref().map(|nodes| nodes.recipe.clone());
        let is_cut_off = self.cloud.new_authority.is_some() && stack.nodes.iter().any(|it| !it.trusts_new_authority);
        !is_cut_off && intent.is_in_git && intent.since < grounds.began && recipe == intent.group().map(Recipe::of_spec)
    }
}
