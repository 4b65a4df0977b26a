//! One answer is not proof. AWS's reads lag, and one can show an earlier moment than the one before it.
//!
//! So an answer is believed at once only if it *follows* from the last that was: it shows what Drover has since asked
//! for, and otherwise only what cannot be undone, such as a launch or a stack's progress. Anything else has to be said
//! twice, further apart than a read can lag. An answer that may only have lagged behind the last change does not count
//! as one of the two, or a single wrong one could second it.

use std::time::{Duration, Instant};

use jiff::SignedDuration;

use super::action::{Action, Scaler};
use super::stacks::GroupStacks;
use crate::revision::{AutoScalingGroup, Instance, Revision};
use crate::stack::{Phase, Stack, Status};

/// How soon to look again for the effect of a request.
const UNTIL_SHOWN: Duration = Duration::from_millis(250);

/// What is believed of one group's stacks.
#[derive(Clone, Debug)]
pub struct StaleReadFilter {
    /// The most that a read is taken to lag, but for a single one.
    lag: Duration,
    belief: Option<Belief>,
    doubt: Option<Doubt>,
}

#[derive(Clone, Debug)]
struct Belief {
    stacks: GroupStacks,
    /// What AWS has accepted since, and has yet to show.
    request: Option<Action>,
    /// When an Auto Scaling group last changed in it, or was asked to.
    changed_at: Instant,
    /// When the last read that bore it out began.
    read_at: Instant,
}

/// An answer that awaits a second.
#[derive(Clone, Debug)]
struct Doubt {
    answer: GroupStacks,
    since: Instant,
    kind: DoubtKind,
    /// It was given too soon after a change to count.
    may_lag: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum DoubtKind {
    /// Nothing came before it.
    First,
    /// It lacks only the effect of the request, as the latest did, which came at this time.
    Early(Instant),
    Contradicting,
}

impl StaleReadFilter {
    pub fn new(lag: Duration) -> Self {
        Self { lag, belief: None, doubt: None }
    }

    /// What to decide from: what is believed, or else the only answer that there is.
    pub fn stacks(&self) -> Option<&GroupStacks> {
        self.answers().next()
    }

    /// What is believed, and then what is in doubt.
    pub fn answers(&self) -> impl DoubleEndedIterator<Item = &GroupStacks> {
        self.belief.iter().map(|belief| &belief.stacks).chain(self.doubt.iter().map(|doubt| &doubt.answer))
    }

    /// Takes the answer of a read that `began` then, and has ended `now`.
    pub fn absorb(&mut self, answer: GroupStacks, began: Instant, now: Instant) {
        let Some(doubt) = self.doubt.take() else { return self.weigh(answer, began, now) };
        let is_expected = self.belief.as_ref().is_some_and(|belief| belief.expects(&answer));
        let is_late_enough = began >= doubt.since + self.lag;
        let may_lag = self.may_lag(began) || (self.belief.is_none() && doubt.may_lag && !is_late_enough);
        if is_late_enough {
            if is_expected || !follows(&doubt.answer, &answer) {
                self.weigh(answer, began, now);
                self.doubt.iter_mut().for_each(|doubt| doubt.kind = DoubtKind::Contradicting);
            } else if doubt.may_lag {
                let since = self.belief.as_ref().map_or(doubt.since, |belief| belief.changed_at.max(doubt.since));
                self.doubt = Some(Doubt { answer, since, kind: DoubtKind::Contradicting, may_lag });
            } else {
                self.belief = Some(Belief { stacks: answer, request: None, changed_at: doubt.since, read_at: began });
            }
        } else if matches!(doubt.kind, DoubtKind::Early(_)) && is_expected {
            self.weigh(answer, began, now);
        } else if follows(&doubt.answer, &answer) {
            let kind = if let DoubtKind::Early(_) = doubt.kind { DoubtKind::Early(now) } else { doubt.kind };
            self.doubt = Some(Doubt { answer, kind, may_lag, ..doubt });
        } else {
            self.doubt = Some(Doubt { answer, since: now, kind: DoubtKind::Contradicting, may_lag });
        }
    }

    /// Puts the templates of a direct read in the place of those that were only recalled. If it is of other versions of
    /// the stacks, nothing that came before is kept.
    pub fn complete_from(&mut self, read: &GroupStacks) {
        let beliefs = self.belief.iter_mut().map(|belief| &mut belief.stacks);
        let answers = beliefs.chain(self.doubt.iter_mut().map(|doubt| &mut doubt.answer));
        let mut recalled = answers.flat_map(|answer| &mut answer.revisions).filter(|it| it.deployed.is_recalled());
        let is_complete = recalled.all(|revision| {
            let same = read.revisions.iter().find(|it| it.stack == revision.stack);
            same.map(|it| revision.deployed = it.deployed.clone()).is_some()
        });
        if !is_complete {
            *self = Self::new(self.lag);
        }
    }

    /// A group that is new has nothing to be wrong about.
    pub fn believe_if_empty(&mut self) {
        if let Some(Doubt { answer, since, .. }) =
            self.doubt.take_if(|it| it.kind == DoubtKind::First && it.answer.all().next().is_none())
        {
            self.belief = Some(Belief { stacks: answer, request: None, changed_at: since, read_at: since });
        }
    }

    /// AWS has accepted this.
    pub fn expect(&mut self, action: &Action, now: Instant) {
        if let Some(belief) = &mut self.belief {
            (belief.request, belief.changed_at) = (Some(action.clone()), now);
        }
    }

    /// A request may or may not have taken effect, so neither answer would be a surprise.
    pub fn unsettle(&mut self, now: Instant) {
        if let Some(belief) = self.belief.take() {
            self.doubt =
                Some(Doubt { answer: belief.stacks, since: now, kind: DoubtKind::Contradicting, may_lag: true });
        }
    }

    /// When another read could settle what is in doubt. Until it has, nothing may be done that needs a direct read.
    pub fn doubted_until(&self) -> Option<Instant> {
        self.doubt.as_ref().map(|doubt| match doubt.kind {
            // The longer it has taken, the less it is worth asking.
            DoubtKind::Early(last) => (last + (last - doubt.since).max(UNTIL_SHOWN)).min(doubt.since + self.lag),
            DoubtKind::First | DoubtKind::Contradicting => doubt.since + self.lag,
        })
    }

    /// When that read is due even if nothing is to be done, since what is reported may be out of date.
    pub fn reread_at(&self) -> Option<Instant> {
        self.doubted_until().filter(|_| self.doubt.as_ref().is_some_and(|doubt| doubt.kind != DoubtKind::First))
    }

    /// When another read could allow a decision that needs a direct read, if it may not be acted on yet.
    pub fn holds_until(&self, action: Option<&Action>) -> Option<Instant> {
        self.doubted_until().or_else(|| self.unsteady_until(action?))
    }

    /// Auto Scaling picks its own victims when a size falls or a stack goes, so those need two answers that list the
    /// same instances.
    fn unsteady_until(&self, action: &Action) -> Option<Instant> {
        let belief = self.belief.as_ref()?;
        let is_by_number = belief.stacks.revisions.iter().any(|revision| match (action, &revision.scaling_group) {
            (Action::Resize { scaler, max, desired, .. }, Some(live)) => {
                is_scaled_by(revision, scaler) && desired.unwrap_or(*max) < live.desired
            }
            (
                Action::DeleteStack { id } | Action::UnprotectAndDeleteStack { id } | Action::EmptyStack { id, .. },
                Some(_),
            ) => *id == revision.stack.id,
            _ => false,
        });
        let steady_at = belief.changed_at + self.lag;
        (is_by_number && belief.read_at < steady_at).then_some(steady_at)
    }

    fn weigh(&mut self, answer: GroupStacks, began: Instant, now: Instant) {
        let kind = match &mut self.belief {
            None => DoubtKind::First,
            Some(belief) if belief.expects(&answer) => return belief.advance(answer, None, began, now),
            Some(belief) if !follows(&belief.stacks, &answer) => DoubtKind::Contradicting,
            // EKS says that it is still at it.
            Some(belief) if answer.revisions.iter().flat_map(|it| &it.managed).any(|group| group.is_updating) => {
                let request = belief.request.take();
                return belief.advance(answer, request, began, now);
            }
            Some(_) => DoubtKind::Early(now),
        };
        self.doubt = Some(Doubt { answer, since: now, kind, may_lag: self.may_lag(began) });
    }

    fn may_lag(&self, began: Instant) -> bool {
        self.belief.as_ref().is_some_and(|belief| began < belief.changed_at + self.lag)
    }
}

impl Belief {
    fn expects(&self, answer: &GroupStacks) -> bool {
        match &self.request {
            None => follows(&self.stacks, answer),
            Some(Action::CreateStack { name, .. }) => {
                follows(&self.stacks, answer) && answer.all().any(|stack| stack.name == *name)
            }
            Some(action) => after(&self.stacks, action).is_some_and(|expected| follows(&expected, answer)),
        }
    }

    fn advance(&mut self, stacks: GroupStacks, request: Option<Action>, began: Instant, now: Instant) {
        let groups =
            |stacks: &GroupStacks| stacks.revisions.iter().map(|it| it.scaling_group.clone()).collect::<Vec<_>>();
        let changed_at = if groups(&stacks) == groups(&self.stacks) { self.changed_at } else { now };
        *self = Self { stacks, request, changed_at, read_at: began };
    }
}

/// The least that shows once the action has taken effect. `None` if that cannot be told, as for an adoption.
fn after(stacks: &GroupStacks, action: &Action) -> Option<GroupStacks> {
    let mut stacks = stacks.clone();
    let GroupStacks { role_stacks, revisions } = &mut stacks;
    match action {
        Action::UpdateStack { id, .. } | Action::AdoptStack { id, .. } | Action::EmptyStack { id, .. } => {
            let stack =
                role_stacks.iter_mut().chain(revisions.iter_mut().map(|it| &mut it.stack)).find(|it| it.id == *id)?;
            stack.updated = Some(stack.updated.unwrap_or_default() + SignedDuration::from_nanos(1));
        }
        Action::DeleteStack { id } | Action::UnprotectAndDeleteStack { id } => {
            let stack =
                role_stacks.iter_mut().chain(revisions.iter_mut().map(|it| &mut it.stack)).find(|it| it.id == *id)?;
            stack.status = Status("DELETE_IN_PROGRESS".into());
        }
        Action::Resize { scaler, min, max, desired } => {
            let live = revisions.iter_mut().find(|it| is_scaled_by(it, scaler))?.scaling_group.as_mut()?;
            (live.min, live.max, live.desired) = (*min, *max, desired.unwrap_or(live.desired));
        }
        Action::SuspendProcesses { scaling_group, processes } => {
            group_where(revisions, |it| it.name == *scaling_group)?.suspended.extend(processes.iter().cloned());
        }
        Action::ResumeProcesses { scaling_group, processes } => {
            group_where(revisions, |it| it.name == *scaling_group)?.suspended.retain(|it| !processes.contains(it));
        }
        Action::Terminate { .. } | Action::Replace { .. } => {
            for id in action.terminated() {
                let live = group_where(revisions, |it| it.instances.iter().any(|it| it.id == *id))?;
                live.desired = live.desired.saturating_sub(matches!(action, Action::Terminate { .. }).into());
                live.instances.iter_mut().find(|it| it.id == *id)?.is_leaving = true;
            }
        }
        Action::TagScalingGroup { scaling_group, set, remove } => {
            let tags = &mut group_where(revisions, |it| it.name == *scaling_group)?.tags;
            tags.retain(|key, _| !remove.contains(key));
            tags.extend(set.clone());
        }
        Action::CreateStack { .. } | Action::Evict { .. } | Action::Pause | Action::RemoveFinalizer => {}
    }
    Some(stacks)
}

fn group_where(
    revisions: &mut [Revision],
    matches: impl Fn(&AutoScalingGroup) -> bool,
) -> Option<&mut AutoScalingGroup> {
    revisions.iter_mut().flat_map(|revision| &mut revision.scaling_group).find(|live| matches(live))
}

fn is_scaled_by(revision: &Revision, scaler: &Scaler) -> bool {
    match scaler {
        Scaler::ScalingGroup(name) => revision.scaling_group.as_ref().is_some_and(|live| live.name == *name),
        Scaler::ManagedGroup(name) => revision.group_name() == name,
    }
}

/// Whether `new` can only be of the same moment as `old`, or of a later one.
fn follows(old: &GroupStacks, new: &GroupStacks) -> bool {
    let stack_stays = |old: &Stack| match new.all().find(|new| new.id == old.id) {
        Some(new) => (new.updated, progress(new)) >= (old.updated, progress(old)),
        None => old.status.phase() == Phase::Deleting,
    };
    let group_follows = |new: &Revision| match old.revisions.iter().find(|old| old.stack.id == new.stack.id) {
        Some(old) => revision_follows(old, new),
        None => new.stack.status.phase() == Phase::Creating,
    };
    old.all().all(stack_stays) && new.revisions.iter().all(group_follows)
}

/// How far the stack has come since its last update began.
fn progress(stack: &Stack) -> u8 {
    match stack.status.phase() {
        Phase::Creating => 0,
        Phase::RollingBack | Phase::Updating => 1,
        Phase::CreateFailed | Phase::Settled | Phase::UpdateUndone | Phase::Stuck(_) => 2,
        Phase::Deleting | Phase::Deleted => 3,
        Phase::DeleteFailed => 4,
    }
}

fn revision_follows(old: &Revision, new: &Revision) -> bool {
    let (was, is) = (old.stack.status.phase(), new.stack.status.phase());
    match (&old.scaling_group, &new.scaling_group) {
        (Some(old), Some(new)) => {
            let stays = |old: &Instance| match new.instances.on(&old.id).next() {
                Some(new) => new.is_leaving || !old.is_leaving,
                None => old.is_leaving,
            };
            (old.min, old.max, old.desired, &old.suspended) == (new.min, new.max, new.desired, &new.suspended)
                && old.tags == new.tags
                && old.instances.iter().all(stays)
        }
        (None, Some(_)) => was == Phase::Creating,
        (Some(old), None) => {
            matches!(is, Phase::RollingBack | Phase::Deleting) && old.desired == 0 && old.instances.is_empty()
        }
        // A stack that has been made has its group.
        (None, None) => !(was == Phase::Creating && is == Phase::Settled),
    }
}
