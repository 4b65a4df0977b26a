//! An instance's way out: the decision to terminate it, the hooks that hold it, and its shutdown.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::{Instance, InstanceState, LifecycleAction, TerminationStage};
use crate::aws::Cause;

impl Instance {
    /// Terminates it in EC2, where no hook can hold it.
    pub fn terminate(&mut self, cause: Cause) {
        self.terminate_after(BTreeMap::new(), cause);
        self.actions.clear();
        self.shut_down_unless_held();
    }

    /// Terminates it once these actions are complete. Nothing changes if it is terminating already.
    pub fn terminate_after(&mut self, actions: BTreeMap<String, LifecycleAction>, cause: Cause) {
        if !self.is_up() {
            return;
        }
        let is_split = actions.values().any(|action| action.is_operators);
        self.unwitnessed.push((if is_split { TerminationStage::Decision } else { TerminationStage::Whole }, cause));
        (self.ended_by, self.has_met_hooks, self.actions) = (Some(cause), !actions.is_empty(), actions);
        if self.has_met_hooks && !cause.by_operator {
            self.reclaimed.get_or_insert(cause.at);
        }
        self.shut_down_unless_held();
    }

    /// Completes one hook's action if it has one, and with `abandons` all the others too.
    pub fn complete_action(&mut self, hook: &str, abandons: bool, cause: Cause) {
        let Some(action) = self.actions.remove(hook) else { return };
        let skipped = if abandons { std::mem::take(&mut self.actions) } else { BTreeMap::new() };
        let ends_operators_hold = action.is_operators || skipped.values().any(|action| action.is_operators);
        // What the operator terminates into someone else's hook has been judged at that call.
        if ends_operators_hold || self.ended_by.is_some_and(|decision| !decision.by_operator) {
            self.unwitnessed.push((TerminationStage::Release, cause));
        }
        self.shut_down_unless_held();
    }

    /// Acts on the deadlines that have passed. Whoever terminated the instance answers for a hook that times out.
    pub fn meet_deadlines(&mut self) {
        if self.spot_notice.is_some_and(|notice| notice.deadline <= Timestamp::now()) {
            self.terminate(Cause::other());
        }
        if let Some((hook, action)) = self.actions.iter().find(|(_, action)| action.has_timed_out()) {
            let cause = self.ended_by.filter(|_| self.reclaimed.is_none()).unwrap_or_else(Cause::other);
            self.complete_action(&hook.clone(), action.abandons, cause);
        }
    }

    pub fn finish_terminating(&mut self) {
        (self.state, self.terminated) = (InstanceState::Terminated, Some(Timestamp::now()));
    }

    fn shut_down_unless_held(&mut self) {
        if self.is_powered() && self.actions.is_empty() {
            self.state = InstanceState::ShuttingDown;
        }
    }
}
