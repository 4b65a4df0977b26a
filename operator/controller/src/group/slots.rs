//! Turns at rolling, by `maxConcurrentRollouts`.

use std::collections::BTreeSet;

use drover_crds::NodeGroup;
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
        let limit =
            stores.cluster(&group.spec.cluster).and_then(|cluster| cluster.spec.max_concurrent_rollouts).unwrap_or(1);
        let rolling = stores.groups.matching(|other| {
            let is_rolling =
                taken.contains(&other.uid()) || other.status.as_ref().is_some_and(|status| status.rollout.is_some());
            is_rolling && other.spec.cluster == group.spec.cluster && other.uid() != group.uid()
        });
        if rolling.len() < limit as usize {
            taken.insert(group.uid());
            return Vec::new();
        }
        let mut names: Vec<_> = rolling
            .iter()
            .map(|other| format!("{}/{}", other.namespace().unwrap_or_default(), other.name_any()))
            .collect();
        names.sort();
        names
    }

    pub fn give_back(&self, group: &NodeGroup) {
        self.0.lock().remove(&group.uid());
    }
}
