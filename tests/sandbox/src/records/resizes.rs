//! The operator's changes of desired sizes, which tell a surge from the size that a group should have.

use jiff::Timestamp;

use super::{Recorder, Records, Resize};
use crate::aws::{Cloud, Owner};

/// One instance that the operator has added to a desired size.
#[derive(Clone, Copy)]
pub struct Surge {
    pub since: Timestamp,
    /// The desired size with it.
    pub size: usize,
}

/// In the order of the groups, which no call changes.
pub fn desired_sizes(cloud: &Cloud) -> Vec<usize> {
    cloud.scaling_groups.iter().map(|group| group.size.desired as usize).collect()
}

impl Recorder {
    /// Notes how a call has changed the [`desired_sizes`] from before it.
    pub fn witness_resizes(&self, cloud: &Cloud, before: Vec<usize>) {
        for (group, from) in cloud.scaling_groups.iter().zip(before) {
            let to = group.size.desired as usize;
            if to != from
                && let Some(owner) = Owner::of(&group.tags).or_else(|| owner_by_stack(cloud, &group.name))
            {
                self.resizes.lock().push(Resize { owner, time: Timestamp::now(), from, to });
            }
        }
    }
}

/// The owner of the stack that has an Auto Scaling group.
pub fn owner_by_stack(cloud: &Cloud, scaling_group: &String) -> Option<Owner> {
    Owner::of(&cloud.stacks.iter().find(|stack| stack.scaling_groups(cloud).contains(scaling_group))?.tags)
}

impl Records {
    /// What the operator had added to a NodeGroup by a time, and not taken away again, oldest first.
    pub fn surges_at(&self, owner: &Owner, time: Timestamp) -> Vec<Surge> {
        let mut surges = Vec::new();
        for resize in self.resizes.iter().filter(|resize| resize.owner == *owner && resize.time <= time) {
            surges.extend((resize.from..resize.to).map(|size| Surge { since: resize.time, size: size + 1 }));
            surges.truncate(surges.len().saturating_sub(resize.from.saturating_sub(resize.to)));
        }
        surges
    }
}
