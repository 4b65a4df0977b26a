//! Drover's termination hook. It is added by a call and not by the template, so that gaining it updates no stack.

use jiff::{SignedDuration, Timestamp};

use super::Call;
use crate::group::{Facts, Hook, Hooks, Instance, Revision};
use crate::precheck::AsDependent;
use crate::saturating::later;
use crate::stack::Phase;

/// No listing shows hooks, so each group's are read this seldom.
const LASTS: SignedDuration = SignedDuration::from_hours(6);
/// And this often while something depends on them.
const LASTS_IN_USE: SignedDuration = SignedDuration::from_secs(30);

/// The call that brings a revision's hooks up to date. `is_in_use` if one of its instances is ending.
pub fn upkeep(facts: &Facts, revision: &Revision, is_in_use: bool) -> Option<Call> {
    let scaling_group = revision.scaling_group.as_ref().filter(|_| revision.is_self_managed())?.name.clone();
    let (dependent, phase) = (facts.group.dependent(), revision.stack.status.phase());
    let is_orphaned = dependent.is_deleted() && dependent.orphans;
    let is_serving = !dependent.is_deleted() && (!phase.is_in_progress() || phase == Phase::Updating);
    let Some(hooks) = facts.hooks_of(revision) else {
        // After a restart the status stands for a while, or each group would cost a call at once.
        let is_unknown = facts.termination_hook(revision).is_none();
        let is_due = is_unknown || facts.is_nudged || facts.now >= later(facts.watched_since, LASTS);
        return (is_orphaned || is_in_use || (is_serving && is_due)).then_some(Call::ReadHooks { scaling_group });
    };
    // Someone else's hook is theirs to watch.
    let is_needed = is_orphaned || (is_in_use && hooks.foreign().is_none()) || may_pass(hooks);
    if facts.now >= later(hooks.read_at, if is_needed { LASTS_IN_USE } else { LASTS }) {
        Some(Call::ReadHooks { scaling_group })
    } else if hooks.refusal.is_some() {
        None
    } else if hooks.has_own() {
        // Removing it releases whatever it holds.
        ((is_orphaned && !is_in_use) || hooks.foreign().is_some()).then_some(Call::RemoveHook { scaling_group })
    } else {
        (is_serving && hooks.names.is_empty()).then_some(Call::AddHook { scaling_group })
    }
}

/// When to try again after a refusal that was not IAM's.
pub fn retry_at(facts: &Facts, revision: &Revision) -> Option<Timestamp> {
    let refused = facts.hooks_of(revision).filter(|hooks| revision.is_self_managed() && may_pass(hooks))?;
    Some(later(refused.read_at, LASTS_IN_USE))
}

fn may_pass(hooks: &Hooks) -> bool {
    hooks.refusal.as_ref().is_some_and(|refusal| refusal.message.is_some())
}

/// Whether the revision may be about to gain the hook.
pub fn awaits_hook(facts: &Facts, revision: &Revision) -> bool {
    let is_open = facts.hooks_of(revision).is_none_or(|hooks| hooks.refusal.is_none());
    facts.hooks.is_some() && revision.is_self_managed() && facts.termination_hook(revision).is_none() && is_open
}

/// Whether an orphan may still have the hook, which would make each of its terminations late.
pub fn awaits_removal(facts: &Facts, revision: &Revision) -> bool {
    let may_have_hook = facts.hooks_of(revision).is_none_or(|hooks| hooks.has_own() && hooks.refusal.is_none());
    facts.hooks.is_some() && revision.is_self_managed() && may_have_hook
}

pub fn is_surely_there(facts: &Facts, revision: &Revision) -> bool {
    facts.hooks_of(revision).is_some_and(|hooks| hooks.has_own() && facts.now < later(hooks.read_at, LASTS_IN_USE))
}

/// On a managed group, EKS's hook would hold an instance that Drover has drained for half an hour.
pub fn release(facts: &Facts, revision: &Revision, instance: &Instance) -> Option<Call> {
    let hook = if revision.is_self_managed() { Hook::OF_DROVER } else { Hook::TERMINATION_OF_EKS };
    let scaling_group = revision.scaling_group.as_ref()?.name.clone();
    let is_someone_elses = revision.is_self_managed() && !facts.is_watching(revision);
    (!is_someone_elses).then(|| Call::Release { scaling_group, hook, instance_id: instance.id.clone() })
}
