//! The watches and the poller. Each delivers what it read a turn or more ago, and only the latest of several changes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use drover_core::group::Revision;
use drover_core::stack::Stack;
use drover_crds::condition::STALLED;
use drover_crds::{AccessBackend, WorkloadCluster};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{Outcome, Task, give_way};
use crate::history::{Actor, GROUPS, Mode, Name, Service};
use crate::support::workload_cluster;
use crate::world::{Object, World, owner_of};

pub const SWEEP_PAUSE: SignedDuration = SignedDuration::from_secs(10);

pub static CLUSTER: LazyLock<WorkloadCluster> = LazyLock::new(|| workload_cluster(json!({})));

#[derive(Clone)]
pub struct Stores {
    pub resources: BTreeMap<Name, Object>,
    pub backend: AccessBackend,
    pub mode: Mode,
}

#[derive(Clone, Default)]
pub struct Holdings {
    pub role_stacks: Vec<Stack>,
    pub revisions: Vec<Revision>,
}

/// A group's entry in the inventory.
#[derive(Clone, Default)]
pub struct Known {
    /// The last direct read, and when it began.
    pub read: Option<(Arc<Holdings>, Timestamp)>,
    pub is_stale: bool,
    /// Stacks that a sweep has seen and no direct read has.
    pub discovered: BTreeSet<String>,
}

impl Stores {
    pub fn of(world: &World) -> Self {
        Self { resources: world.resources.clone(), backend: world.backend, mode: world.access.mode }
    }
}

impl Holdings {
    pub fn stacks(&self) -> impl Iterator<Item = &Stack> {
        self.role_stacks.iter().chain(self.revisions.iter().map(|revision| &revision.stack))
    }
}

impl Task<'_> {
    pub async fn watch_resources(&self) -> Outcome {
        let new = self.read(Service::Management, Stores::of).await?;
        give_way().await;
        // What the access pass acts on.
        let request = |object: &Object| {
            let dependent = object.dependent();
            let claims = object.group().and_then(|group| group.status.as_ref()?.claims.clone());
            let is_stalled = object.group().and(object.progress()).is_some_and(|it| it.condition(STALLED).is_some());
            (
                dependent.metadata.uid.clone(),
                dependent.metadata.generation,
                dependent.has_finalizer(),
                claims,
                is_stalled,
            )
        };
        let now = self.now();
        self.memory(|memory| {
            let old = memory.stores.replace(new.clone());
            if old.as_ref().is_none_or(|old| (old.backend, old.mode) != (new.backend, new.mode)) {
                memory.wake(Actor::AccessPass, now);
                memory.wake_dependents(now);
            }
            let old = old.map(|old| old.resources).unwrap_or_default();
            for name in old.keys().chain(new.resources.keys()) {
                let (old, new) = (old.get(name), new.resources.get(name));
                if old.and_then(Object::version) != new.and_then(Object::version) {
                    memory.wake(Actor::ClusterDependent(*name), now);
                    if old.map(request) != new.map(request) {
                        memory.wake(Actor::AccessPass, now);
                    }
                }
            }
        });
        Ok(None)
    }

    pub async fn watch_nodes(&self) -> Outcome {
        let list =
            |world: &World| world.machines.values().filter_map(|machine| machine.node.clone()).collect::<Vec<_>>();
        let new = self.read(Service::Nodes, list).await?;
        give_way().await;
        let now = self.now();
        self.memory(|memory| {
            let old = memory.nodes.replace(new.clone()).unwrap_or_else(|| {
                memory.wake(Actor::AccessPass, now);
                Vec::new()
            });
            for node in old.iter().chain(&new).filter(|node| !(old.contains(node) && new.contains(node))) {
                memory.wake(Actor::ClusterDependent(node.group().unwrap().1.parse().unwrap()), now);
            }
        });
        Ok(None)
    }

    /// The real poller sweeps all the time. This one rests while nothing changes.
    pub async fn cascade(&self) -> Outcome {
        let stacks = self.read(Service::Aws, |world| world.stacks().cloned().collect::<Vec<_>>()).await?;
        let list =
            |world: &World| world.revisions.values().filter_map(|it| it.scaling_group.clone()).collect::<Vec<_>>();
        let scaling_groups = self.read(Service::Aws, list).await?;
        let (began, now) = (self.grounds.began, self.now());
        self.memory(|memory| {
            if memory.inventory.is_none() {
                memory.wake_dependents(now);
            }
            for group in GROUPS {
                let known = memory.inventory.get_or_insert_default().entry(group).or_default();
                let (was_stale, mut has_changed) = (known.is_stale, false);
                for stack in stacks.iter().filter(|stack| owner_of(stack) == group) {
                    let is_read = known.read.iter().flat_map(|(read, _)| read.stacks()).any(|it| it.name == stack.name);
                    known.is_stale |= !is_read && known.discovered.insert(stack.name.clone());
                }
                if let Some((holdings, _)) = known.read.as_mut().filter(|(_, read_at)| *read_at < began) {
                    known.is_stale |= holdings.stacks().any(|stack| !stacks.contains(stack));
                    for index in 0..holdings.revisions.len() {
                        let revision = &holdings.revisions[index];
                        let swept = scaling_groups.iter().find(|live| live.name == revision.stack.name);
                        known.is_stale |= swept.is_some() != revision.scaling_group.is_some();
                        if swept.zip(revision.scaling_group.as_ref()).is_some_and(|(swept, read)| swept != read) {
                            Arc::make_mut(holdings).revisions[index].scaling_group = swept.cloned();
                            has_changed = true;
                        }
                    }
                }
                if has_changed || (known.is_stale && !was_stale) {
                    memory.wake(Actor::ClusterDependent(group), now);
                }
            }
        });
        Ok(None)
    }
}
