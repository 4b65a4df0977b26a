//! What was last seen of each group in AWS, by a resync or by a direct read. It lets an idle group cost no calls.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;
use std::time::Duration;

use drover_core::group::{AutoScalingGroup, GroupStacks, Hooks, ManagedGroup, Revision, StaleReadFilter};
use drover_core::stack::template::Deployed;
use drover_core::stack::{GroupId, Stack};
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::account::Account;
use super::error::Result;
use super::listing::{Listing, ScalingGroups};
use crate::clock::Clock;

/// No resync shows a managed group's health, so it is read again within this long, and whenever a node is missing.
const HEALTH_LASTS: Duration = Duration::from_hours(6);
const HEALTH_LASTS_WHILE_AWAITED: Duration = Duration::from_secs(30);

struct Entry {
    filter: StaleReadFilter,
    /// When the last direct read began.
    read_at: Option<Instant>,
    /// A resync has since seen something that only another direct read can settle.
    is_stale: bool,
    /// Stacks with the group's tags that a resync has seen and no direct read has.
    discovered: Vec<String>,
    /// What the last resync showed, until the group is first read.
    listing: Option<Box<Listing>>,
    is_awaited: bool,
    /// The last request to reconcile.
    nudge: Option<String>,
    /// The id and template of the revision that this process made last, which saves asking for it.
    created: Option<(String, Arc<Deployed>)>,
    health_due: Option<Instant>,
    /// By the name of the Auto Scaling group.
    hooks: BTreeMap<String, Hooks>,
}

/// A managed group whose health has not been read for long, and what it was then.
pub struct HealthCheck {
    pub id: GroupId,
    pub name: String,
    pub last: ManagedGroup,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Awaited {
    /// Or pods. AWS has done what it was asked, and the cluster tells the rest.
    Nodes,
    /// To be launched, or to end.
    Instances,
    Stacks,
}

pub struct Inventory {
    entries: Mutex<BTreeMap<GroupId, Entry>>,
    read_lag: Duration,
    clock: Clock,
}

impl Inventory {
    pub fn new(read_lag: Duration, clock: Clock) -> Self {
        Self { entries: Mutex::default(), read_lag, clock }
    }

    /// For a command, which lists the region's stacks once.
    pub async fn of(account: &Account) -> Result<Self> {
        let inventory = Self::new(Duration::ZERO, Clock::System);
        inventory.absorb(account.list_stacks(|stack| stack.owner().is_some()).await?, Vec::new(), Instant::now());
        Ok(inventory)
    }

    /// The stacks, unless they are known to be out of date.
    pub fn cached(&self, id: &GroupId) -> Option<GroupStacks> {
        let is_due = |entry: &Entry| entry.filter.reread_at().is_some_and(|due| due <= Instant::now().into_std());
        self.entries.lock().get(id).filter(|entry| !entry.is_stale && !is_due(entry))?.filter.stacks().cloned()
    }

    pub fn take_listing(&self, id: &GroupId) -> Option<Box<Listing>> {
        self.entries.lock().get_mut(id)?.listing.take()
    }

    /// The last answer, whether or not it is believed.
    pub fn latest(&self, id: &GroupId) -> Option<GroupStacks> {
        self.entries.lock().get(id)?.filter.answers().next_back().cloned()
    }

    pub fn hooks(&self, id: &GroupId) -> BTreeMap<String, Hooks> {
        self.entries.lock().get(id).map(|entry| entry.hooks.clone()).unwrap_or_default()
    }

    pub fn note_hooks(&self, id: &GroupId, scaling_group: &str, hooks: Hooks) {
        let mut entries = self.entries.lock();
        let Some(entry) = entries.get_mut(id) else { return };
        let known = entry.revisions().flat_map(|revision| &revision.scaling_group);
        let known: Vec<_> = known.map(|live| live.name.clone()).collect();
        entry.hooks.retain(|name, _| known.contains(name));
        entry.hooks.insert(scaling_group.into(), hooks);
    }

    /// The ids of the instances of those self-managed revisions.
    pub fn instances_where(&self, matches: impl Fn(&Revision) -> bool) -> BTreeSet<String> {
        let entries = self.entries.lock();
        let revisions = entries.values().flat_map(Entry::revisions).filter(|it| it.is_self_managed() && matches(it));
        revisions.flat_map(Revision::instances).map(|instance| instance.id.clone()).collect()
    }

    pub fn groups_where(&self, matches: impl Fn(&[Revision]) -> bool) -> Vec<GroupId> {
        let is_meant = |entry: &Entry| entry.filter.answers().any(|answer| matches(&answer.revisions));
        self.entries.lock().iter().filter(|(_, entry)| is_meant(entry)).map(|(id, _)| id.clone()).collect()
    }

    /// Asks or tells the group's filter of stale reads.
    pub fn with_filter<T>(&self, id: &GroupId, visit: impl FnOnce(&mut StaleReadFilter) -> T) -> T {
        self.with_entry(id, |entry| visit(&mut entry.filter))
    }

    fn with_entry<T>(&self, id: &GroupId, visit: impl FnOnce(&mut Entry) -> T) -> T {
        visit(self.entries.lock().entry(id.clone()).or_insert_with(|| Entry::new(self.read_lag)))
    }

    /// The names of every stack seen with the group's tags.
    pub fn leads(&self, id: &GroupId) -> Vec<String> {
        let entries = self.entries.lock();
        let Some(entry) = entries.get(id) else { return Vec::new() };
        entry.stacks().map(|stack| &stack.name).chain(&entry.discovered).cloned().collect()
    }

    /// The template of this very version of the stack, if it is known.
    pub fn deployed(&self, id: &GroupId, stack: &Stack) -> Option<Arc<Deployed>> {
        let entries = self.entries.lock();
        let entry = entries.get(id)?;
        let is_untouched = |stack_id: &String| *stack_id == stack.id && stack.updated.is_none();
        let created = entry.created.iter().filter(|(stack_id, _)| is_untouched(stack_id)).map(|(_, deployed)| deployed);
        let read = entry.revisions().filter(|read| read.stack == *stack || is_untouched(&read.stack.id));
        read.map(|revision| &revision.deployed).chain(created).find(|it| !it.is_recalled()).cloned()
    }

    pub fn note_created(&self, id: &GroupId, stack_id: String, template: &str) {
        // A role's stack has no record.
        if let Ok(deployed) = Deployed::read(template) {
            self.with_entry(id, |entry| entry.created = Some((stack_id, Arc::new(deployed))));
        }
    }

    /// The managed groups whose turn has come.
    pub fn take_health_checks(&self, now: Instant) -> Vec<HealthCheck> {
        let mut checks = Vec::new();
        for (id, entry) in
            self.entries.lock().iter_mut().filter(|(_, entry)| entry.health_due.is_some_and(|due| due <= now))
        {
            entry.health_due = Some(self.next_health_check(id));
            checks.extend(entry.filter.stacks().into_iter().flat_map(|known| &known.revisions).filter_map(
                |revision| {
                    Some(HealthCheck {
                        id: id.clone(),
                        name: revision.group_name().into(),
                        last: revision.managed.clone()?,
                    })
                },
            ));
        }
        checks
    }

    /// Each group has its own times of day, so that a fleet is not checked at once and a restart puts off no check.
    fn next_health_check(&self, id: &GroupId) -> Instant {
        let own = BuildHasherDefault::<DefaultHasher>::default().hash_one(id) >> 1;
        let since_last = (own + self.clock.now().as_second().unsigned_abs()) % HEALTH_LASTS.as_secs();
        Instant::now() + Duration::from_secs(HEALTH_LASTS.as_secs() - since_last)
    }

    /// Stores a read of the stacks with these names.
    pub fn record(&self, id: &GroupId, names: &[String], answer: GroupStacks, began: Instant) {
        self.with_entry(id, |entry| {
            entry.discovered.retain(|name| !names.contains(name));
            entry.is_stale = !entry.discovered.is_empty();
            entry.created.take_if(|(stack_id, _)| answer.all().any(|stack| stack.id == *stack_id));
            entry.filter.complete_from(&answer);
            entry.filter.absorb(answer, began.into_std(), Instant::now().into_std());
            (entry.read_at, entry.listing) = (Some(began), None);
            entry.health_due.get_or_insert_with(|| self.next_health_check(id));
        });
    }

    /// Whoever asks for a reconcile may just have changed something, which the next answer may not show yet.
    pub fn note_nudge(&self, id: &GroupId, nudge: &str) {
        self.with_entry(id, |entry| {
            if entry.nudge.replace(nudge.into()).is_none_or(|last| last != nudge) {
                entry.filter.unsettle(Instant::now().into_std());
                entry.hooks.values_mut().for_each(|hooks| hooks.read_at = Timestamp::MIN);
            }
        });
    }

    /// After a write of our own.
    pub fn invalidate(&self, id: &GroupId) {
        self.with_entry(id, |entry| entry.is_stale = true);
    }

    /// Marks every group that has a revision as out of date, and returns them.
    pub fn invalidate_all(&self) -> Vec<GroupId> {
        self.invalidate_where(|entry| entry.read_at.is_some())
    }

    /// Likewise, those that wait for AWS.
    pub fn invalidate_awaited(&self) -> Vec<GroupId> {
        self.invalidate_where(|entry| entry.is_awaited)
    }

    fn invalidate_where(&self, matches: impl Fn(&Entry) -> bool) -> Vec<GroupId> {
        let mut invalidated = Vec::new();
        for (id, entry) in self.entries.lock().iter_mut().filter(|(_, entry)| matches(entry)) {
            entry.is_stale = true;
            invalidated.push(id.clone());
        }
        invalidated
    }

    /// Says whether the group is waiting for something to happen in AWS. Returns whether it has just begun to.
    pub fn set_awaited(&self, id: &GroupId, is_awaited: bool) -> bool {
        self.entries
            .lock()
            .get_mut(id)
            .is_some_and(|entry| !std::mem::replace(&mut entry.is_awaited, is_awaited) && is_awaited)
    }

    /// Whether a group's first answer awaits a second, which only a resync gives.
    pub fn has_first_answers(&self) -> bool {
        let is_first = |filter: &StaleReadFilter| filter.doubted_until().is_some() && filter.reread_at().is_none();
        self.entries.lock().values().any(|entry| is_first(&entry.filter))
    }

    /// The most that any group waits for.
    pub fn awaited(&self) -> Option<Awaited> {
        self.entries.lock().values().filter(|entry| entry.is_awaited).map(Entry::awaited).max()
    }

    pub fn forget(&self, id: &GroupId) {
        self.entries.lock().remove(id);
    }

    /// Every group that has a stack, whether or not there is a resource for it.
    pub fn groups(&self) -> Vec<GroupId> {
        let has_stack = |entry: &Entry| !entry.discovered.is_empty() || entry.stacks().next().is_some();
        self.entries.lock().iter().filter(|(_, entry)| has_stack(entry)).map(|(id, _)| id.clone()).collect()
    }

    /// Takes in a resync, and returns the groups that it shows to have changed.
    pub fn absorb(&self, stacks: Vec<Stack>, scaling_groups: Vec<AutoScalingGroup>, began: Instant) -> Vec<GroupId> {
        let scaling_groups = ScalingGroups::new(scaling_groups);
        let mut by_group = BTreeMap::<GroupId, BTreeMap<String, Stack>>::new();
        for stack in stacks {
            if let Some((id, _)) = stack.owner() {
                by_group.entry(id).or_default().insert(stack.name.clone(), stack);
            }
        }
        let mut entries = self.entries.lock();
        for id in by_group.keys() {
            entries.entry(id.clone()).or_insert_with(|| Entry::new(self.read_lag));
        }
        let mut changed = Vec::new();
        entries.retain(|id, entry| {
            let listed = by_group.remove(id).unwrap_or_default();
            if entry.absorb(&id.cluster, Some(&listed), &scaling_groups, began) {
                changed.push(id.clone());
            }
            let is_kept = !listed.is_empty() || entry.read_at.is_some() || entry.is_stale;
            if entry.read_at.is_none() {
                entry.listing = Listing::of(&id.cluster, listed, &scaling_groups, began).map(Box::new);
            }
            is_kept
        });
        changed
    }

    /// Likewise, a listing of the Auto Scaling groups alone. It is no second answer about a stack.
    pub fn absorb_scaling_groups(&self, scaling_groups: Vec<AutoScalingGroup>, began: Instant) -> Vec<GroupId> {
        let (scaling_groups, mut entries) = (ScalingGroups::new(scaling_groups), self.entries.lock());
        let believed = entries.iter_mut().filter(|(_, entry)| entry.filter.doubted_until().is_none());
        let changed =
            believed.filter_map(|(id, entry)| entry.absorb(&id.cluster, None, &scaling_groups, began).then_some(id));
        changed.cloned().collect()
    }
}

impl Entry {
    fn new(read_lag: Duration) -> Self {
        Self {
            filter: StaleReadFilter::new(read_lag),
            read_at: None,
            is_stale: false,
            discovered: Vec::new(),
            listing: None,
            is_awaited: false,
            nudge: None,
            created: None,
            health_due: None,
            hooks: BTreeMap::new(),
        }
    }

    /// Those that are believed to exist, and those that an answer in doubt has shown.
    fn stacks(&self) -> impl Iterator<Item = &Stack> {
        self.filter.answers().flat_map(GroupStacks::all)
    }

    fn revisions(&self) -> impl Iterator<Item = &Revision> {
        self.filter.answers().flat_map(|answer| &answer.revisions)
    }

    fn awaited(&self) -> Awaited {
        let is_met = |live: &AutoScalingGroup| {
            live.instances.len() == live.desired as usize && live.active().count() == live.instances.len()
        };
        let is_building = self.created.is_some() || self.stacks().any(|stack| stack.status.phase().is_in_progress());
        if is_building || self.revisions().next().is_none() {
            Awaited::Stacks
        } else if self.is_stale || !self.revisions().flat_map(|revision| &revision.scaling_group).all(is_met) {
            Awaited::Instances
        } else {
            Awaited::Nodes
        }
    }

    /// Returns whether the group has to be looked at.
    fn absorb(
        &mut self,
        cluster: &str,
        stacks: Option<&BTreeMap<String, Stack>>,
        scaling_groups: &ScalingGroups,
        began: Instant,
    ) -> bool {
        let is_known = |name: &String| self.stacks().any(|it| it.name == *name) || self.discovered.contains(name);
        let new: Vec<_> = stacks.into_iter().flat_map(BTreeMap::keys).filter(|name| !is_known(name)).cloned().collect();
        // A read that is under way does not ask for the new ones, so it will leave the group stale.
        let will_be_read = self.is_stale && new.is_empty();
        self.is_stale |= !new.is_empty();
        self.discovered.extend(new);
        let (read_at, last) = (self.read_at.filter(|read_at| *read_at < began), self.filter.answers().next_back());
        let Some((read_at, mut answer)) = read_at.zip(last.cloned()) else { return self.is_stale && !will_be_read };

        let is_managed = answer.revisions.iter().any(|revision| revision.managed.is_some());
        self.is_stale |= is_managed && self.is_awaited && began - read_at > HEALTH_LASTS_WHILE_AWAITED;
        // Pages can shift under a resync, so what it lacks is only in doubt, not gone.
        self.is_stale |= stacks.is_some_and(|listed| answer.all().any(|stack| listed.get(&stack.name) != Some(stack)));
        let mut has_changed = false;
        for revision in &mut answer.revisions {
            match &mut revision.scaling_group {
                Some(known) => match scaling_groups.named(&known.name) {
                    Some(listed) if listed != known => (*known, has_changed) = (listed.clone(), true),
                    Some(_) => {}
                    None => self.is_stale = true,
                },
                // A new stack's status does not change when its group comes.
                None => self.is_stale |= scaling_groups.of(cluster, revision.group_name()).is_some(),
            }
        }
        if self.is_stale {
            return !will_be_read;
        }
        let doubt = self.filter.reread_at();
        self.filter.absorb(answer, began.into_std(), Instant::now().into_std());
        has_changed || self.filter.reread_at() != doubt
    }
}

#[cfg(test)]
mod tests {
    use drover_core::stack::{Kind, Status};

    use super::*;

    #[test]
    fn a_stack_that_is_discovered_during_a_read_wakes_its_group_once() {
        let id = GroupId { cluster: "dev".into(), namespace: "platform".into(), name: "a".into() };
        let stack = Stack {
            id: "role/1".into(),
            name: "role".into(),
            status: Status("CREATE_COMPLETE".into()),
            created: Timestamp::UNIX_EPOCH,
            updated: None,
            tags: id.tags(Kind::Role),
            outputs: BTreeMap::new(),
        };
        let inventory = Inventory::new(Duration::ZERO, Clock::System);
        let resync = || inventory.absorb(vec![stack.clone()], Vec::new(), Instant::now());
        inventory.invalidate(&id);
        let (names, began) = (inventory.leads(&id), Instant::now());
        assert_eq!(resync(), std::slice::from_ref(&id));
        inventory.record(&id, &names, GroupStacks::default(), began);
        assert!(inventory.cached(&id).is_none() && resync().is_empty());
    }
}
