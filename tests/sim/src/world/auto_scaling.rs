//! Auto Scaling, EKS's managed groups over it, and those who resize them: cluster-autoscaler and AWS itself.

use std::collections::BTreeSet;

use drover_controller::aws::Sizes;
use drover_core::group::{AutoScalingGroup, Instance};
use drover_core::stack::Phase;
use drover_crds::condition::READY;
use drover_crds::keys;
use serde_json::json;

use super::cloud::{CloudStack, NodeGroup};
use super::events::{Effect, Event};
use super::machines::{BootStage, Machine};
use super::state::World;
use super::write::Server;
use crate::history::Name;

impl World {
    /// EKS accepts an update, and carries it out a little later.
    pub(super) fn begin_resize(&mut self, name: String, sizes: Sizes) -> Result<(), &'static str> {
        let size = sizes.desired.unwrap_or(self.cloud_mut().scaling_group_mut(&name)?.desired);
        let group = self.cloud.node_group_mut(&name).and_then(|group| group.managed.as_mut()).unwrap();
        if group.is_updating || !(sizes.min..=sizes.max).contains(&size) {
            return Err("EKS takes one update at a time, with bounds that hold the size");
        }
        group.is_updating = true;
        self.later(2, Event::Resized(name, sizes, self.cause.unwrap()));
        Ok(())
    }

    pub(super) fn finish_resize(&mut self, name: &str, sizes: Sizes) {
        if let Some(group) = self.cloud_mut().node_group_mut(name).and_then(|group| group.managed.as_mut()) {
            group.is_updating = false;
            _ = self.resize(name, sizes);
        }
    }

    /// Auto Scaling terminates the oldest instances, drained or not.
    pub(super) fn resize(&mut self, name: &str, Sizes { min, max, desired }: Sizes) -> Result<(), &'static str> {
        let live = self.cloud_mut().scaling_group_mut(name)?;
        if desired.is_some_and(|desired| !(min..=max).contains(&desired)) {
            return Err("the bounds exclude the size");
        }
        let old = live.desired;
        (live.min, live.max, live.desired) = (min, max, desired.unwrap_or(old).clamp(min, max));
        let (has_grown, excess) = (live.desired > old, live.active().count().saturating_sub(live.desired as usize));
        for id in live.active().take(excess).map(|instance| instance.id.clone()).collect::<Vec<_>>() {
            self.terminate(&id, false);
        }
        if has_grown && self.cause.is_some() {
            let has_it = |it: &&CloudStack| it.scaling_group().is_some_and(|live| live.name == name);
            let stack = self.cloud.stack(name).or_else(|| self.cloud.stacks.values().find(has_it));
            self.note(Effect::Grown(stack.unwrap().group));
        }
        Ok(())
    }

    /// An instance that is already terminating lowers the size again.
    pub(super) fn terminate_and_shrink(&mut self, id: &str) -> Result<(), &'static str> {
        let Machine { scaling_group, is_leaving, is_interrupted, .. } =
            self.machines.get(id).ok_or("there is no such instance")?.clone();
        let nodes = self.cloud_mut().node_group_mut(&scaling_group).ok_or("there is no such group")?;
        let (is_drained_anyway, live) =
            (nodes.has_hook || nodes.managed.is_some(), nodes.scaling_group.as_ref().unwrap());
        if live.desired <= live.min {
            return Err("the size would be below the minimum");
        }
        let sizes = Sizes { min: live.min, max: live.max, desired: Some(live.desired - 1) };
        if !is_leaving {
            self.terminate(id, true);
        }
        // If it has crossed AWS's own termination, the next victim is AWS's too, and is judged as it leaves its hook.
        let cause = self.cause.take_if(|_| is_leaving && is_interrupted && is_drained_anyway);
        let resized = self.resize(&scaling_group, sizes);
        self.cause = self.cause.or(cause);
        resized
    }

    pub(super) fn terminate_and_keep(&mut self, id: &str) -> Result<(), &'static str> {
        let Machine { is_leaving, is_interrupted, scaling_group, .. } =
            self.machines.get(id).ok_or("there is no such instance")?.clone();
        if !is_leaving {
            let is_held = self.cloud.node_groups().any(|nodes| nodes.name == scaling_group && nodes.has_hook);
            let cause = self.cause.take_if(|_| is_interrupted && is_held);
            self.terminate(id, true);
            self.cause = self.cause.or(cause);
        }
        Ok(())
    }

    /// EKS's hook holds an instance that is terminated by id. Otherwise EKS drains it, which takes no time here.
    pub(super) fn terminate(&mut self, id: &str, is_by_id: bool) {
        let before = self.as_it_is(id);
        let machine = self.machines.get_mut(id).unwrap();
        machine.is_leaving = true;
        machine.is_interrupted |= self.cause.is_none();
        let nodes = self.cloud_mut().node_group_mut(&before.scaling_group).unwrap();
        let hook = if nodes.managed.is_some() { is_by_id.then_some(1800) } else { nodes.has_hook.then_some(900) };
        let instances = &mut nodes.scaling_group.as_mut().unwrap().instances;
        let instance = instances.iter_mut().find(|instance| instance.id == id).unwrap();
        (instance.is_leaving, instance.is_in_hook) = (true, hook.is_some());
        match hook {
            Some(seconds) => self.later(seconds, Event::HookExpires(id.into())),
            None => self.later(20, Event::Terminated(id.into())),
        }
        if self.cause.is_some() {
            self.note(Effect::InstanceTerminated(id.into(), before));
        }
    }

    pub(super) fn set_hook(&mut self, name: &str, has_hook: bool) -> Result<(), &'static str> {
        let nodes =
            self.cloud_mut().node_group_mut(name).filter(|it| it.managed.is_none()).ok_or("there is no such group")?;
        nodes.has_hook = has_hook;
        let held = nodes.scaling_group.iter().flat_map(|live| &live.instances).filter(|it| it.is_in_hook && !has_hook);
        for id in held.map(|instance| instance.id.clone()).collect::<Vec<_>>() {
            self.shut_down(&id);
        }
        Ok(())
    }

    pub(super) fn complete_hook(&mut self, hook: &str, id: &str) {
        let holds = |nodes: &&NodeGroup| {
            nodes.scaling_group.iter().flat_map(|it| &it.instances).any(|it| it.id == id && it.is_in_hook)
        };
        let holder = self.cloud.node_groups().find(holds);
        if holder.is_some_and(|it| hook == if it.managed.is_some() { "Terminate-LC-Hook" } else { "drover-drain" }) {
            self.note(Effect::Released(id.into(), self.as_it_is(id)));
            self.shut_down(id);
        }
    }

    pub(super) fn record_heartbeat(&mut self, id: String) {
        let is_its = |(_, event): &mut (_, Event)| matches!(event, Event::HookExpires(other) if *other == id);
        if self.agenda.extract_if(.., is_its).count() > 0 {
            self.later(900, Event::HookExpires(id));
        }
    }

    /// It leaves its hook.
    pub(super) fn shut_down(&mut self, id: &str) {
        self.agenda.retain(|(_, event)| !matches!(event, Event::HookExpires(other) if other == id));
        let scaling_group = self.machines[id].scaling_group.clone();
        if let Ok(live) = self.cloud_mut().scaling_group_mut(&scaling_group) {
            live.instances.iter_mut().filter(|it| it.id == id).for_each(|instance| instance.is_in_hook = false);
        }
        self.later(20, Event::Terminated(id.into()));
    }

    pub(super) fn as_it_is(&self, id: &str) -> Box<Machine> {
        let pods = self.pods.values().filter(|pod| pod.is_on(id));
        let busy_since = pods.filter_map(|pod| Some(pod.node.as_ref()?.1)).min();
        Box::new(Machine { busy_since, ..self.machines[id].clone() })
    }

    pub(super) fn launch_missing_instances(&mut self) {
        let is_short = |live: &AutoScalingGroup| {
            live.active().count() < live.desired as usize && !live.suspended.contains("Launch")
        };
        let short = self.cloud.stacks.iter().filter(|(_, stack)| stack.scaling_group().is_some_and(is_short));
        for name in short.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            while self.cloud.stacks[&name].scaling_group().is_some_and(is_short) {
                self.launch(name.clone());
            }
        }
    }

    /// In the zone where the group has fewest.
    fn launch(&mut self, stack_name: String) {
        let id = format!("i-{:03}", self.next_serial());
        let stack = self.cloud_mut().stack_mut(&stack_name).unwrap();
        let (server, nodes) = (Server::of_cluster(stack.cluster()), stack.nodes.as_mut().unwrap());
        let live = nodes.scaling_group.as_mut().unwrap();
        let zone = live.zones.iter().min_by_key(|zone| live.active().filter(|it| it.zone == **zone).count());
        let zone = zone.unwrap().clone();
        live.instances.push(Instance { id: id.clone(), zone: zone.clone(), ..Instance::default() });
        let mut labels = nodes.labels.clone();
        labels.extend(stack.stack.owner().into_iter().flat_map(|(group, _)| group.labels()));
        if server != Server::Workload {
            return self.join_neighbour(server, &id, &zone, labels);
        }
        let machine = Machine {
            group: stack.group,
            stack: stack_name,
            scaling_group: nodes.name.clone(),
            zone,
            role: nodes.role.key(),
            flaw: nodes.recipe.flaw(),
            labels,
            stage: BootStage::Booting,
            is_leaving: false,
            is_interrupted: false,
            troubles: BTreeSet::new(),
            is_locked_out: false,
            node: None,
            busy_since: None,
        };
        self.machines.insert(id.clone(), machine);
        self.later(50, Event::Booted(id));
    }

    /// Only while the group is at rest.
    pub(super) fn autoscale(&mut self, group: Name, size: u32) {
        let is_ready = self.resources.get(&group).is_some_and(|object| object.is(READY));
        let [(stack, nodes)] = self.cloud.revisions_of(group).collect::<Vec<_>>()[..] else { return };
        if self.has_write_in_flight() || !is_ready || stack.phase() != Phase::Settled {
            return;
        }
        let AutoScalingGroup { name, min, max, .. } = nodes.scaling_group.clone().unwrap();
        self.resize(&name, Sizes { min, max, desired: Some(size) }).unwrap();
        self.note(Effect::Autoscaled(group, size));
    }

    /// In a roll, the autoscaler asks for one more node of whichever revision has room.
    pub(super) fn scale_up(&mut self, group: Name) {
        let revisions = self.cloud.revisions_of(group).filter(|(stack, _)| stack.phase() != Phase::Deleting);
        let with_room = revisions.filter_map(|(stack, _)| stack.scaling_group()).find(|live| live.desired < live.max);
        if let Some(AutoScalingGroup { name, min, max, desired, .. }) = with_room.cloned()
            && self.is_autoscalable_roll(group)
        {
            self.resize(&name, Sizes { min, max, desired: Some(desired + 1) }).unwrap();
            self.note(Effect::AutoscaledInRoll(group, 1));
        }
    }

    /// In a roll, it removes a node that it finds unneeded, and that is not shielded from it.
    pub(super) fn scale_down(&mut self, group: Name) {
        let is_removable = |machine: &Machine| {
            machine.takes_pods() && machine.node.iter().all(|node| !node.annotations.contains_key(keys::NO_SCALE_DOWN))
        };
        if let Some(id) = self.instance_of(group, is_removable)
            && self.is_autoscalable_roll(group)
            && self.terminate_and_shrink(&id).is_ok()
        {
            // It has drained the node first.
            self.put_node(&id, &json!({"spec": {"unschedulable": true}}));
            self.remove_pods_on(&id);
            self.note(Effect::AutoscaledInRoll(group, -1));
        }
    }

    /// In a roll, it gives up on an instance that has booted and never joined.
    pub(super) fn reap(&mut self, group: Name) {
        if let Some(id) =
            self.instance_of(group, |it| it.flaw.is_some() && it.stage == BootStage::Booted && it.node.is_none())
            && self.is_autoscalable_roll(group)
        {
            _ = self.terminate_and_shrink(&id);
        }
    }

    pub(super) fn interrupt(&mut self, group: Name) {
        if let Some(id) = self.instance_of(group, |_| true) {
            self.terminate(&id, false);
            self.note(Effect::NodeLost(group));
        }
    }

    pub(super) fn instance_of(&self, group: Name, matches: impl Fn(&Machine) -> bool) -> Option<String> {
        let is_meant = |machine: &Machine| {
            machine.group == group && !machine.is_leaving && !machine.is_interrupted && matches(machine)
        };
        self.machines.iter().find(|(_, machine)| is_meant(machine)).map(|(id, _)| id.clone())
    }

    fn is_autoscalable_roll(&self, group: Name) -> bool {
        let status = self.resources.get(&group).and_then(|object| object.group()?.status.as_ref());
        let is_rolling =
            status.is_some_and(|status| status.rollout.is_some()) && self.cloud.revisions_of(group).count() > 1;
        let is_replacing = status.is_some_and(|status| status.replacement.size.is_some());
        (is_rolling || is_replacing) && !self.has_write_in_flight()
    }

    /// No call to AWS has a precondition, so such a write would undo the autoscaler's.
    fn has_write_in_flight(&self) -> bool {
        self.agenda.iter().any(|(_, event)| matches!(event, Event::Lands(..) | Event::Updated(..) | Event::Resized(..)))
    }
}
