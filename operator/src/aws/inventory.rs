//! What was last seen of each group in AWS, by a sweep or by a direct read. It lets an idle group cost no calls.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use drover_core::group::{Capacity, Revision};
use drover_core::stack::template::Deployed;
use drover_core::stack::{GroupId, Stack};
use parking_lot::Mutex;

/// No sweep shows a managed group's health, so it is read again after this long.
const HEALTH_LASTS: Duration = Duration::from_hours(1);
const HEALTH_LASTS_WHILE_AWAITED: Duration = Duration::from_secs(30);

/// A group's stacks.
#[derive(Clone, Debug, Default)]
pub struct Holdings {
    pub role_stacks: Vec<Stack>,
    pub revisions: Vec<Revision>,
}

#[derive(Default)]
struct Entry {
    /// The last direct read, and when it began.
    read: Option<(Holdings, Instant)>,
    /// A sweep has since seen something that only another direct read can settle.
    is_stale: bool,
    /// Stacks with the group's tags that a sweep has seen and no direct read has.
    discovered: Vec<String>,
    is_awaited: bool,
}

#[derive(Default)]
pub struct Inventory(Mutex<HashMap<GroupId, Entry>>);

impl Inventory {
    /// The holdings, unless they are known to be out of date.
    pub fn cached(&self, id: &GroupId) -> Option<Holdings> {
        let entries = self.0.lock();
        entries.get(id).filter(|entry| !entry.is_stale)?.read.as_ref().map(|(holdings, _)| holdings.clone())
    }

    /// The names of every stack seen with the group's tags, and the last holdings however old.
    pub fn leads(&self, id: &GroupId) -> (Vec<String>, Holdings) {
        let entries = self.0.lock();
        let Some(entry) = entries.get(id) else { return Default::default() };
        let holdings = entry.read.as_ref().map(|(holdings, _)| holdings.clone()).unwrap_or_default();
        (holdings.stacks().map(|stack| stack.name.clone()).chain(entry.discovered.iter().cloned()).collect(), holdings)
    }

    /// Stores a direct read of the stacks with these names.
    pub fn record(&self, id: &GroupId, names: &[String], holdings: Holdings, began: Instant) {
        let mut entries = self.0.lock();
        let entry = entries.entry(id.clone()).or_default();
        entry.discovered.retain(|name| !names.contains(name));
        entry.is_stale = !entry.discovered.is_empty();
        entry.read = Some((holdings, began));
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
            !entry.discovered.is_empty() || entry.read.iter().any(|(holdings, _)| holdings.stacks().next().is_some())
        };
        self.0.lock().iter().filter(|(_, entry)| has_stack(entry)).map(|(id, _)| id.clone()).collect()
    }

    pub fn has_scaling_groups(&self) -> bool {
        let entries = self.0.lock();
        entries.values().flat_map(|entry| &entry.read).any(|(holdings, _)| !holdings.revisions.is_empty())
    }

    /// Takes in a sweep, and returns the groups that it shows to have changed.
    pub fn absorb(&self, stacks: Vec<Stack>, capacities: Vec<Capacity>, began: Instant) -> Vec<GroupId> {
        let capacities: HashMap<_, _> =
            capacities.into_iter().map(|capacity| (capacity.name.clone(), capacity)).collect();
        let mut by_group = HashMap::<GroupId, BTreeMap<String, Stack>>::new();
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
            let swept = by_group.remove(id).unwrap_or_default();
            if entry.absorb(&swept, &capacities, began) {
                changed.push(id.clone());
            }
            !swept.is_empty() || entry.read.is_some() || entry.is_stale
        });
        changed
    }
}

impl Entry {
    fn absorb(
        &mut self,
        stacks: &BTreeMap<String, Stack>,
        capacities: &HashMap<String, Capacity>,
        began: Instant,
    ) -> bool {
        let is_known = |name: &String| {
            self.read.iter().flat_map(|(holdings, _)| holdings.stacks()).any(|stack| stack.name == *name)
        };
        let new: Vec<_> =
            stacks.keys().filter(|name| !is_known(name) && !self.discovered.contains(name)).cloned().collect();
        let was_stale = self.is_stale;
        self.is_stale |= !new.is_empty();
        self.discovered.extend(new);
        let mut has_changed = false;
        if let Some((holdings, read_at)) = self.read.as_mut().filter(|(_, read_at)| *read_at < began) {
            let health_lasts = if self.is_awaited { HEALTH_LASTS_WHILE_AWAITED } else { HEALTH_LASTS };
            self.is_stale |=
                began - *read_at > health_lasts && holdings.revisions.iter().any(|revision| revision.managed.is_some());
            // Pages can shift under a sweep, so what it lacks is only in doubt, not gone.
            self.is_stale |= holdings.stacks().any(|stack| stacks.get(&stack.name) != Some(stack));
            for revision in &mut holdings.revisions {
                match (&mut revision.capacity, &revision.managed) {
                    (Some(known), _) => match capacities.get(&known.name) {
                        Some(swept) if swept != known => (*known, has_changed) = (swept.clone(), true),
                        Some(_) => {}
                        None => self.is_stale = true,
                    },
                    (None, None) => self.is_stale |= capacities.contains_key(revision.group_name()),
                    (None, Some(_)) => {}
                }
            }
        }
        has_changed || (self.is_stale && !was_stale)
    }
}

impl Holdings {
    fn stacks(&self) -> impl Iterator<Item = &Stack> {
        self.role_stacks.iter().chain(self.revisions.iter().map(|revision| &revision.stack))
    }

    /// The template that was read for this very version of the stack.
    pub fn deployed(&self, stack: &Stack) -> Option<Arc<Deployed>> {
        self.revisions.iter().find(|revision| revision.stack == *stack).map(|revision| revision.deployed.clone())
    }
}
