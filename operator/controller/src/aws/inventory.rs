//! What was last seen of each group in AWS, by a resync or by a direct read. It lets an idle group cost no calls.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use drover_core::group::{Capacity, GroupStacks, ManagedGroup, Revision};
use drover_core::stack::template::Deployed;
use drover_core::stack::{GroupId, Stack};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::account::Account;
use super::error::Result;

/// No resync shows a managed group's health, so it is read again within this long, and whenever a node is missing.
const HEALTH_LASTS: Duration = Duration::from_hours(6);
const HEALTH_LASTS_WHILE_AWAITED: Duration = Duration::from_secs(30);

#[derive(Default)]
struct Entry {
    /// The last direct read, and when it began.
    read: Option<(GroupStacks, Instant)>,
    /// A resync has since seen something that only another direct read can settle.
    is_stale: bool,
    /// Stacks with the group's tags that a resync has seen and no direct read has.
    discovered: Vec<String>,
    is_awaited: bool,
    /// The id and template of the revision that this process made last, which saves asking for it.
    created: Option<(String, Arc<Deployed>)>,
    health_due: Option<Instant>,
}

/// A managed group whose health has not been read for long, and what it was then.
pub struct HealthCheck {
    pub id: GroupId,
    pub name: String,
    pub last: ManagedGroup,
}

#[derive(Default)]
pub struct Inventory(Mutex<BTreeMap<GroupId, Entry>>);

impl Inventory {
    /// For a command, which lists the region's stacks once.
    pub async fn of(account: &Account) -> Result<Self> {
        let inventory = Self::default();
        inventory.absorb(account.list_stacks(|stack| stack.owner().is_some()).await?, Vec::new(), Instant::now());
        Ok(inventory)
    }

    /// The stacks, unless they are known to be out of date.
    pub fn cached(&self, id: &GroupId) -> Option<GroupStacks> {
        let entries = self.0.lock();
        entries.get(id).filter(|entry| !entry.is_stale)?.read.as_ref().map(|(known, _)| known.clone())
    }

    /// The names of every stack seen with the group's tags.
    pub fn leads(&self, id: &GroupId) -> Vec<String> {
        let entries = self.0.lock();
        let Some(entry) = entries.get(id) else { return Vec::new() };
        let read = entry.stacks().into_iter().flat_map(GroupStacks::all).map(|stack| &stack.name);
        read.chain(&entry.discovered).cloned().collect()
    }

    /// The template of this very version of the stack, if it is known.
    pub fn deployed(&self, id: &GroupId, stack: &Stack) -> Option<Arc<Deployed>> {
        let entries = self.0.lock();
        let entry = entries.get(id)?;
        let is_untouched = |stack_id: &String| *stack_id == stack.id && stack.updated.is_none();
        let created = entry.created.iter().filter(|(stack_id, _)| is_untouched(stack_id)).map(|(_, deployed)| deployed);
        let read = entry.revisions().filter(|read| read.stack == *stack || is_untouched(&read.stack.id));
        read.map(|revision| &revision.deployed).chain(created).next().cloned()
    }

    pub fn note_created(&self, id: &GroupId, stack_id: String, template: &str) {
        // A role's stack has no record.
        if let Ok(deployed) = Deployed::read(template) {
            self.0.lock().entry(id.clone()).or_default().created = Some((stack_id, Arc::new(deployed)));
        }
    }

    /// The managed groups whose turn has come.
    pub fn take_health_checks(&self, now: Instant) -> Vec<HealthCheck> {
        let mut checks = Vec::new();
        for (id, entry) in self.0.lock().iter_mut().filter(|(_, entry)| entry.health_due.is_some_and(|due| due <= now))
        {
            entry.health_due = Some(now + HEALTH_LASTS);
            checks.extend(entry.revisions().filter_map(|revision| {
                Some(HealthCheck {
                    id: id.clone(),
                    name: revision.group_name().into(),
                    last: revision.managed.clone()?,
                })
            }));
        }
        checks
    }

    /// Stores a direct read of the stacks with these names.
    pub fn record(&self, id: &GroupId, names: &[String], known: GroupStacks, began: Instant) {
        let mut entries = self.0.lock();
        let entry = entries.entry(id.clone()).or_default();
        entry.discovered.retain(|name| !names.contains(name));
        entry.is_stale = !entry.discovered.is_empty();
        entry.created.take_if(|(stack_id, _)| known.all().any(|stack| stack.id == *stack_id));
        entry.read = Some((known, began));
        // At random, so that a fleet that was read at once is not checked at once.
        entry.health_due.get_or_insert_with(|| began + HEALTH_LASTS.mul_f64(fastrand::f64()));
    }

    /// After a write of our own.
    pub fn invalidate(&self, id: &GroupId) {
        self.0.lock().entry(id.clone()).or_default().is_stale = true;
    }

    /// Marks every group that has a revision as out of date, and returns them.
    pub fn invalidate_all(&self) -> Vec<GroupId> {
        let mut entries = self.0.lock();
        let read = entries.iter_mut().filter(|(_, entry)| entry.read.is_some());
        read.map(|(id, entry)| {
            entry.is_stale = true;
            id.clone()
        })
        .collect()
    }

    /// Says whether the group is waiting for something to happen in AWS. Returns whether it has just begun to.
    pub fn set_awaited(&self, id: &GroupId, is_awaited: bool) -> bool {
        self.0
            .lock()
            .get_mut(id)
            .is_some_and(|entry| !std::mem::replace(&mut entry.is_awaited, is_awaited) && is_awaited)
    }

    pub fn is_anything_awaited(&self) -> bool {
        self.0.lock().values().any(|entry| entry.is_awaited)
    }

    pub fn forget(&self, id: &GroupId) {
        self.0.lock().remove(id);
    }

    /// Every group that has a stack, whether or not there is a resource for it.
    pub fn groups(&self) -> Vec<GroupId> {
        let has_stack = |entry: &Entry| {
            !entry.discovered.is_empty() || entry.stacks().is_some_and(|known| known.all().next().is_some())
        };
        self.0.lock().iter().filter(|(_, entry)| has_stack(entry)).map(|(id, _)| id.clone()).collect()
    }

    pub fn has_scaling_groups(&self) -> bool {
        self.0.lock().values().flat_map(Entry::revisions).next().is_some()
    }

    /// Takes in a resync, and returns the groups that it shows to have changed.
    pub fn absorb(&self, stacks: Vec<Stack>, capacities: Vec<Capacity>, began: Instant) -> Vec<GroupId> {
        let capacities: BTreeMap<_, _> =
            capacities.into_iter().map(|capacity| (capacity.name.clone(), capacity)).collect();
        let mut by_group = BTreeMap::<GroupId, BTreeMap<String, Stack>>::new();
        for stack in stacks {
            if let Some((id, _)) = stack.owner() {
                by_group.entry(id).or_default().insert(stack.name.clone(), stack);
            }
        }
        let mut entries = self.0.lock();
        for id in by_group.keys() {
            entries.entry(id.clone()).or_default();
        }
        let mut changed = Vec::new();
        entries.retain(|id, entry| {
            let listed = by_group.remove(id).unwrap_or_default();
            if entry.absorb(&id.cluster, &listed, &capacities, began) {
                changed.push(id.clone());
            }
            !listed.is_empty() || entry.read.is_some() || entry.is_stale
        });
        changed
    }
}

impl Entry {
    fn stacks(&self) -> Option<&GroupStacks> {
        self.read.as_ref().map(|(known, _)| known)
    }

    fn revisions(&self) -> impl Iterator<Item = &Revision> {
        self.stacks().into_iter().flat_map(|known| &known.revisions)
    }

    fn absorb(
        &mut self,
        cluster: &str,
        stacks: &BTreeMap<String, Stack>,
        capacities: &BTreeMap<String, Capacity>,
        began: Instant,
    ) -> bool {
        let is_known = |name: &String| self.stacks().into_iter().flat_map(GroupStacks::all).any(|it| it.name == *name);
        let new: Vec<_> =
            stacks.keys().filter(|name| !is_known(name) && !self.discovered.contains(name)).cloned().collect();
        let was_stale = self.is_stale;
        self.is_stale |= !new.is_empty();
        self.discovered.extend(new);
        let mut has_changed = false;
        if let Some((known, read_at)) = self.read.as_mut().filter(|(_, read_at)| *read_at < began) {
            let is_managed = known.revisions.iter().any(|revision| revision.managed.is_some());
            self.is_stale |= is_managed && self.is_awaited && began - *read_at > HEALTH_LASTS_WHILE_AWAITED;
            // Pages can shift under a resync, so what it lacks is only in doubt, not gone.
            self.is_stale |= known.all().any(|stack| stacks.get(&stack.name) != Some(stack));
            for revision in &mut known.revisions {
                match &mut revision.capacity {
                    Some(known) => match capacities.get(&known.name) {
                        Some(listed) if listed != known => (*known, has_changed) = (listed.clone(), true),
                        Some(_) => {}
                        None => self.is_stale = true,
                    },
                    // A new stack's status does not change when its group comes.
                    None => self.is_stale |= capacities.values().any(|listed| revision.runs_on(cluster, listed)),
                }
            }
        }
        has_changed || (self.is_stale && !was_stale)
    }
}
