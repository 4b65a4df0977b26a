//! The user, the autoscaler and bad luck.

use drover_core::group::{Action, AutoScalingGroup};
use drover_core::stack::Phase;
use drover_crds::{GroupType, NodeGroupSpec, keys};
use serde_json::json;

use super::cloud::Event;
use super::{MAX_SIZE, MIN_SIZE, Simulation};
use crate::support::iam;

impl Simulation {
    pub fn disturb(&mut self, original: &NodeGroupSpec) {
        match self.dice.below(100) {
            0 => self.edit_for_new_nodes(),
            1 => self.revert(original),
            2 => self.edit_size(),
            3..=4 => self.lose_status(),
            5 => self.hold(),
            6..=10 => {
                self.world.annotate(keys::ROLLOUT_PAUSED, None);
                self.world.facts.windows.clear();
            }
            11..=15 => self.scale_up(),
            16..=19 => self.scale_down(),
            20 => self.interrupt_instance(),
            _ => {}
        }
    }

    pub fn edit_for_new_nodes(&mut self) {
        let spec = &self.world.facts.group.spec;
        let edits = [
            json!({"volumeSize": spec.volume.size.unwrap_or(80) + 1}),
            json!({"volumeSize": spec.volume.size.unwrap_or(80) + 1, "labels": {"tick": self.tick.to_string()}}),
            json!({"type": if spec.type_ == GroupType::Managed { "SelfManaged" } else { "Managed" }}),
            json!({"iam": (!spec.supplies_role()).then(|| json!({"instanceRoleARN": iam("role/other")}))}),
        ];
        let edit = self.dice.pick(&edits).unwrap();
        self.note(format_args!("edit {edit}"));
        self.world.edit(edit);
    }

    fn revert(&mut self, original: &NodeGroupSpec) {
        self.note("revert");
        let spec = &mut self.world.group().spec;
        *spec = NodeGroupSpec { desired_capacity: spec.desired_capacity, ..original.clone() };
        self.world.edit(json!({}));
    }

    fn edit_size(&mut self) {
        let size = self.dice.pick(&[MIN_SIZE, 3, MAX_SIZE]);
        if self.world.facts.revisions.len() > 1 && size != self.world.facts.group.spec.desired_capacity {
            self.world.edit(json!({"desiredCapacity": size}));
            self.change_size(size.unwrap());
            self.note("scale by hand");
        }
    }

    fn hold(&mut self) {
        self.note("hold");
        if self.dice.one_in(2) {
            self.world.annotate(keys::ROLLOUT_PAUSED, Some("true"));
        } else {
            self.world.facts.windows = serde_json::from_value(json!([{"start": "03:00", "duration": "1h"}])).unwrap();
        }
    }

    /// As in a restore from Git. The size survives exactly if it is on record and AWS's total bears it out.
    fn lose_status(&mut self) {
        let (facts, total, (surge, unavailable)) = (&self.world.facts, self.total(), self.budget());
        let settled = facts.target().filter(|target| target.stack.status.phase() == Phase::Settled);
        let record = settled.map(|target| &target.deployed.record);
        let is_on_record = record.is_some_and(|record| {
            record.roll_size == Some(self.size) && record.settings.desired_capacity == facts.group.spec.desired_capacity
        });
        let staying = facts.revisions.iter().filter(|revision| revision.stack.status.phase() != Phase::Deleting);
        let survives = match staying.count() {
            1 => {
                total == self.size
                    && self.is_desired_capacity_recorded()
                    && (is_on_record || facts.revisions.len() == 1)
            }
            _ => is_on_record && total <= self.size + surge && total + unavailable >= self.size,
        };
        if !survives || self.has_unseen_change || self.is_eks_busy() {
            self.slack = MAX_SIZE;
        }
        self.has_unseen_change = true;
        self.world.group().status = None;
        self.note("lose the status");
    }

    /// As when EC2 takes back a spot instance: the size stays.
    fn interrupt_instance(&mut self) {
        let ids: Vec<_> =
            self.world.scaling_groups().flat_map(AutoScalingGroup::active).map(|it| it.id.clone()).collect();
        let Some(id) = self.dice.pick(&ids) else { return };
        let instances = &mut self.world.revision(&id).scaling_group.as_mut().unwrap().instances;
        instances.iter_mut().filter(|it| it.id == id).for_each(|it| it.is_leaving = true);
        self.note(format_args!("EC2 ends {id}"));
        self.later(Event::Ended(id));
    }

    fn scale_up(&mut self) {
        let Some(revision) = self.revision_to_scale() else { return };
        // Below the group's size, it is only asking for a node that the roll has taken away.
        let size = self.size + u32::from(self.total() >= self.size);
        let live = self.world.scaling_group_of(revision);
        if live.desired < live.max {
            live.desired += 1;
            self.change_size(size);
            self.note(format_args!("autoscaler grows revision {revision}"));
        }
    }

    fn scale_down(&mut self) {
        let Some(revision) = self.revision_to_scale() else { return };
        let live = self.world.scaling_group_of(revision).clone();
        let nodes = self.ready_nodes().filter(|node| !node.annotations.contains_key(keys::NO_SCALE_DOWN));
        let ids = nodes.map(|node| node.instance_id.clone()).filter(|id| live.active().any(|it| it.id == *id));
        let ids: Vec<_> = ids.collect();
        if let Some(instance_id) = self.dice.pick(&ids).filter(|_| live.desired > live.min) {
            self.world.carry_out(&Action::Terminate { instance_id: instance_id.clone() });
            self.later(Event::Ended(instance_id));
            self.change_size(self.size - 1);
            self.note(format_args!("autoscaler shrinks revision {revision}"));
        }
    }

    /// Not one with a size or bounds on their way, which AWS would put over the autoscaler's whatever Drover did.
    fn revision_to_scale(&mut self) -> Option<usize> {
        let index = self.dice.below(self.world.facts.revisions.len());
        let revision = &self.world.facts.revisions[index];
        let is_steady = revision.stack.status.phase() == Phase::Settled
            && revision.managed.as_ref().is_none_or(|group| !group.is_updating);
        Some(index).filter(|_| is_steady && (self.rollout().is_some() || self.is_desired_capacity_recorded()))
    }

    fn is_desired_capacity_recorded(&self) -> bool {
        self.world.record().settings.desired_capacity == self.world.facts.group.spec.desired_capacity
    }

    fn change_size(&mut self, size: u32) {
        let is_request_open = self.rollout().is_some_and(|it| it.accounted_size != self.world.status().size);
        if self.has_unseen_change {
            self.slack = MAX_SIZE;
        } else if is_request_open {
            self.slack += 1;
        }
        (self.size, self.has_unseen_change) = (size.clamp(MIN_SIZE, MAX_SIZE), true);
    }
}
