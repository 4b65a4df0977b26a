//! Turns at rolling, by `maxConcurrentRollouts`.

use std::collections::BTreeSet;

use drover_core::fleet::name_of;
use drover_crds::NodeGroup;
use drover_crds::condition::AVAILABLE;
use kube::ResourceExt;
use parking_lot::Mutex;

use crate::management::Stores;

/// The groups that have been given a turn, by UID. Their statuses say so too, but only after a write and a watch.
#[derive(Default)]
pub struct Slots(Mutex<BTreeSet<Option<String>>>);

impl Slots {
    /// Gives the group its turn, or names those that it must wait for.
    pub fn take(&self, stores: &Stores, group: &NodeGroup) -> Vec<String> {
        let mut taken = self.0.lock();
        let fleet = stores.fleet_of(group);
        let limit = fleet.cluster(&group.spec.cluster).and_then(|it| it.spec.max_concurrent_rollouts).unwrap_or(1);
        let others = fleet.groups_of(&group.spec.cluster);
        let rolling: Vec<_> = others.filter(|other| taken.contains(&other.uid()) || has_turn(other)).collect();
        if rolling.len() < limit as usize {
            taken.insert(group.uid());
            return Vec::new();
        }
        let mut names: Vec<_> = rolling.into_iter().map(name_of).collect();
        names.sort();
        names
    }

    /// After each reconcile.
    pub fn give_back_if_unused(&self, group: &NodeGroup) {
        if !has_turn(group) {
            self.0.lock().remove(&group.uid());
        }
    }
}

/// One that has given its turn up counts again while it lacks nodes.
fn has_turn(group: &NodeGroup) -> bool {
    let Some(status) = &group.status else { return false };
    status.rollout.as_ref().is_some_and(|rollout| !rollout.gave_up_turn || !status.progress.is_true(AVAILABLE))
}
