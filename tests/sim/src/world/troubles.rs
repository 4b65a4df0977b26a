//! What befalls nodes that have been working: faults, age, Spot, and a new certificate authority.

use drover_core::group::Notice;
use drover_core::report::stored;
use drover_crds::keys;
use jiff::SignedDuration;
use serde_json::json;

use super::events::{Effect, Event};
use super::machines::Machine;
use super::state::World;
use crate::history::{App, Name, Storm, Trouble};

/// Longer than it takes Drover to ask AWS again.
const NOTICED_WITHIN: i64 = 120;

impl World {
    pub(super) fn trouble(&mut self, group: Name, which: u8, trouble: Trouble) {
        let working = self.machines.iter().filter(|(_, it)| it.group == group && it.working_node().is_some());
        let Some(id) = working.cycle().nth(which.into()).map(|(id, _)| id.clone()) else { return };
        match trouble {
            Trouble::DeadKubelet => {}
            Trouble::Marked => self.mark(&id, true),
            Trouble::DeletedNode => {
                self.machines.get_mut(&id).unwrap().node = None;
                self.remove_node(&id);
                self.note(Effect::NodeLost(group));
            }
            Trouble::FailedCheck => self.announce(&id, Notice::FailedCheck { since: self.after(-120) }),
            Trouble::ScheduledEvent => {
                self.announce(&id, Notice::Event { code: "instance-stop".into(), not_before: None });
            }
            Trouble::Old => {
                let born = stored(self.now - SignedDuration::from_hours(720));
                self.put_node(&id, &json!({"metadata": {"creationTimestamp": born}}));
            }
            Trouble::Requested => {
                let asked = self.machines.iter().filter(|(_, machine)| machine.troubles.contains(&trouble));
                let ids: Vec<_> = asked.map(|(id, _)| id.as_str()).chain([id.as_str()]).collect();
                self.edit(group, json!({"metadata": {"annotations": {keys::REPLACE: ids.join(",")}}}));
            }
        }
        self.machines.get_mut(&id).unwrap().troubles.insert(trouble);
        self.stay_awake_until(self.after(NOTICED_WITHIN));
        self.note(Effect::Troubled(group));
    }

    pub(super) fn mark(&mut self, id: &str, is_bad: bool) {
        if self.machines.get(id).is_some_and(|machine| machine.node.is_some()) {
            self.set_condition(id, "KernelDeadlock", if is_bad { "True" } else { "False" });
        }
    }

    pub(super) fn begin_storm(&mut self, group: Name, storm: Storm, minutes: u8) {
        if self.storms.contains_key(&group) {
            return;
        }
        self.storms.insert(group, storm);
        let ids: Vec<_> = self.machines.iter().filter(|(_, it)| it.group == group).map(|(id, _)| id.clone()).collect();
        for (id, seconds) in ids.into_iter().zip((0..).step_by(25)).filter(|_| storm == Storm::FalseAlarm) {
            self.later(seconds, Event::Marked(id));
        }
        self.later(i64::from(minutes) * 60, Event::StormEnds(group));
        self.note(Effect::Troubled(group));
    }

    pub(super) fn end_storm(&mut self, group: Name) {
        let is_sound = |machine: &Machine| machine.group == group && !machine.troubles.contains(&Trouble::Marked);
        let ids: Vec<_> = self.machines.iter().filter(|(_, it)| is_sound(it)).map(|(id, _)| id.clone()).collect();
        self.agenda.retain(|(_, event)| !matches!(event, Event::Marked(id) if ids.contains(id)));
        for id in ids {
            self.mark(&id, false);
        }
        self.storms.remove(&group);
        self.stay_awake_until(self.after(NOTICED_WITHIN));
    }

    /// Only the applications' group has Spot, and a managed group's is EKS's to drain.
    pub(super) fn reclaim(&mut self, group: Name) {
        let is_self_managed = |stack: &str| self.cloud.stacks[stack].nodes.iter().all(|nodes| nodes.managed.is_none());
        let Some(id) = self.instance_of(group, |it| group == App::GROUP && is_self_managed(&it.stack)) else {
            return self.interrupt(group);
        };
        self.machines.get_mut(&id).unwrap().is_interrupted = true;
        self.announce(&id, Notice::Spot { ends_at: stored(self.after(120)).0 });
        self.later(120, Event::Reclaimed(id));
        self.note(Effect::NodeLost(group));
    }

    pub(super) fn take_back(&mut self, id: &str) {
        self.note(Effect::Reclaimed(id.into(), self.as_it_is(id)));
        self.remove_instance(id);
    }

    pub(super) fn add_authority(&mut self) {
        let now = self.now;
        self.cloud_mut().new_authority.get_or_insert(now);
        self.stay_awake_until(self.after(NOTICED_WITHIN));
    }

    fn announce(&mut self, id: &str, notice: Notice) {
        self.cloud_mut().notices.insert(id.into(), notice);
    }
}
