use jiff::SignedDuration;

use super::check::Check;
use super::judge::Judge;
use crate::api_server::Verb;
use crate::history::Name;
use crate::world::{AwsWrite, Effect, Grounds, Server, Write};

impl Judge<'_> {
    /// The world is as the effect has left it.
    pub fn review(&mut self, effect: Effect, grounds: Option<Grounds>) {
        let grounds = &grounds.unwrap_or_default();
        match effect {
            Effect::Applied(name, step) => self.note_applied(name, step),
            Effect::Deleted { name, orphans } => self.note_deleted(name, orphans),
            Effect::Confirmed(name) => self.note_confirmed(name),
            Effect::Suspended(name) => _ = self.record.suspended.insert(name, self.world.now),
            Effect::Restored => self.note_restore(),
            Effect::Autoscaled(name, size) => self.note_autoscaled(name, size),
            Effect::AutoscaledInRoll(name, change) => self.note_autoscaled_in_roll(name, change),
            Effect::NodeLost(name) => self.note_disturbed(name),
            Effect::Troubled(name) => self.note_troubled(name),
            Effect::HookExpired(id, machine) => self.judge_expiry(&id, &machine),
            Effect::Reclaimed(id, machine) => self.judge_notice(&id, &machine),
            Effect::Released(id, machine) => self.judge_drained(&id, &machine, grounds),
            Effect::Tampered(before) => self.note_tampering(&before),
            Effect::ModeChanged => self.note_new_mode(),
            Effect::AppsFail => (self.record.do_apps_fail, self.record.are_pods_excused) = (true, true),
            Effect::Approved(name) => self.record.intents.get_mut(&name).unwrap().is_approved = true,
            Effect::Sent(write) => self.judge_write(&write, grounds),
            Effect::ResourceWritten(name) => self.note_updated(name),
            Effect::AccessWritten(before) => self.judge_access(&before, grounds),
            Effect::StackCreated(name) => self.judge_launch(&name, grounds),
            Effect::StackDeleted(name) => self.judge_deletion(&name, grounds),
            Effect::InstanceTerminated(id, machine) => self.judge_termination(&id, &machine, grounds),
            Effect::Cordoned(id) => self.judge_cordon(&id, grounds),
            Effect::Grown(name) => {
                self.judge_growth(name);
                self.judge_canary(name);
            }
        }
    }

    /// What can be said of a write whether or not it succeeds.
    fn judge_write(&mut self, write: &Write, grounds: &Grounds) {
        let is_deleting = self.resources.values().any(|object| object.dependent().is_deleted());
        if self.record.is_settled && !write.is_eviction() && !(is_deleting && write.is_fence()) {
            self.fail(Check::WritesWhenSettled, write);
        }
        if !grounds.holds_leases {
            self.fail(Check::WritesWithoutLease, write);
        }
        let changes_a_group = match write {
            Write::Aws(
                AwsWrite::Entry(_)
                | AwsWrite::PutHook(_)
                | AwsWrite::DeleteHook(_)
                | AwsWrite::Heartbeat(_)
                | AwsWrite::CompleteHook(..),
            )
            | Write::Kubernetes(Server::Management | Server::Rival | Server::Neighbour(_), _) => false,
            // That an instance is ending is never taken back, so an old answer is proof of it.
            Write::Aws(AwsWrite::Replace(id)) => !self.is_ending(id),
            Write::Aws(_) => true,
            Write::Kubernetes(Server::Workload, request) => request.body["spec"]["unschedulable"]
                .as_bool()
                .is_some_and(|cordons| !(cordons && self.is_ending(&request.path.name))),
        };
        if let Write::Kubernetes(Server::Workload, request) = write
            && request.verb == Verb::Delete
            && let Some((node, _)) = self.pods.get(&request.path.name).and_then(|pod| pod.node.as_ref())
            && !self.is_ending(node)
        {
            self.fail(Check::DeletesPodEarly, write);
        }
        if changes_a_group && !grounds.is_direct {
            self.fail(Check::ActsOnCaches, write);
        }
    }

    pub(super) fn is_ending(&self, id: &str) -> bool {
        self.machines.get(id).is_none_or(|machine| machine.is_leaving || machine.is_interrupted)
    }

    /// For a change to a group's stacks or nodes.
    pub(super) fn judge_suspension(&mut self, group: Name, grounds: &Grounds) {
        let is_suspended = self.resources.get(&group).is_some_and(|object| object.dependent().suspended);
        if is_suspended && self.record.suspended[&group] < grounds.began {
            self.fail(Check::WritesWhileHeld, format!("{group} is suspended"));
        }
    }

    /// For a roll's first stack. The windows are read from a watch, and the roll begins with its claim on a role.
    pub(super) fn judge_window(&mut self, group: Name, grounds: &Grounds) {
        let margin = SignedDuration::from_secs(5);
        let was_shut = self.window_shut.is_some_and(|since| {
            since + margin < grounds.began
                && since < self.record.intents[&group].edited
                && self.record.watch_lagged < Some(since)
        });
        if was_shut && self.record.intents[&group].was_ready {
            self.fail(Check::WritesWhileHeld, format!("{group} rolls outside its window"));
        }
    }
}
