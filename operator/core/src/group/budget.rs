//! `maxSurge` and `maxUnavailable`, in nodes.

use drover_crds::{Amount, NodeGroupSpec};

/// How far a roll may stray from the group's size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Budget {
    pub surge: u32,
    pub unavailable: u32,
}

impl Budget {
    pub fn of(spec: &NodeGroupSpec, size: u32) -> Self {
        let rollout = spec.rollout.clone().unwrap_or_default();
        let surge = rollout.max_surge.unwrap_or(Amount::Count(1)).hundredths_of(size).div_ceil(100);
        let unavailable = rollout.max_unavailable.map_or(0, |amount| amount.hundredths_of(size) / 100);
        Self { surge, unavailable: unavailable.max((surge == 0).into()) }
    }
}
