//! When replacing nodes is unlikely to help. One unhealthy node is its own fault, and many are more likely the
//! network's, the cluster's or the detector's.

use std::collections::BTreeMap;

use drover_crds::{Amount, NodeGroupSpec, ReplacementStatus};
use jiff::{SignedDuration, Timestamp};

use super::Ailment;
use crate::group::{AutoScalingGroup, Facts, Instance};
use crate::report::stored;
use crate::saturating::{count, later};
use crate::text::some_of;

/// A node that is born this soon after a repair began is its successor, and has failed if it is unhealthy this young.
const PROBATION: SignedDuration = SignedDuration::from_hours(1);
const BY_HAND: &str = "or replace a node with `drover node replace`";

/// Why no node may be replaced, with the remedy.
pub fn check(
    facts: &Facts,
    spec: &NodeGroupSpec,
    ailments: &[Ailment],
    shared_cause: Option<&str>,
    memory: &ReplacementStatus,
) -> Option<String> {
    let faults = || ailments.iter().filter(|it| it.is_unhealthy && it.cause.is_fault());
    let why = if let Some(cause) = shared_cause {
        format!("new nodes would fail too: {cause}")
    } else if let Some(successor) = faults().find(|it| is_failed_successor(facts, it, memory)) {
        format!(
            "the successor of a repaired node has failed too: {}; fix the cause and edit the spec or ask for a \
             reconcile, {BY_HAND}",
            successor.outline(facts)
        )
    } else {
        let served = faults().filter(|it| facts.has_served(it.instance));
        storm(facts, spec, &served.map(|it| (it.instance, it)).collect())?
    };
    Some(format!("no node is replaced, because {why}"))
}

pub fn note_repair(facts: &Facts, memory: &mut ReplacementStatus) {
    memory.repaired_at.take_if(|began| facts.now > later(began.0, PROBATION));
    memory.repaired_at.get_or_insert(stored(facts.now));
}

fn is_failed_successor(facts: &Facts, ailment: &Ailment, memory: &ReplacementStatus) -> bool {
    let born = match facts.node_of(ailment.instance) {
        Some(node) => node.registered,
        None => Some(ailment.since).filter(|_| !facts.has_served(ailment.instance)),
    };
    let is_within = |from: Timestamp, time: Timestamp| from <= time && time <= later(from, PROBATION);
    memory
        .repaired_at
        .as_ref()
        .zip(born)
        .is_some_and(|(began, born)| is_within(began.0, born) && is_within(born, ailment.since))
}

fn storm(facts: &Facts, spec: &NodeGroupSpec, unhealthy: &BTreeMap<&Instance, &Ailment>) -> Option<String> {
    let groups = || facts.revisions.iter().flat_map(|revision| &revision.scaling_group);
    let served = || groups().flat_map(AutoScalingGroup::active).filter(|instance| facts.has_served(instance));
    let size = facts.total_size() - facts.surge_in_place();
    let most = spec.repair.as_ref().and_then(|repair| repair.max_unhealthy.clone());
    let allowed = (most.unwrap_or(Amount::Percentage("20%".into())).hundredths_of(size) / 100).max(1);
    if count(unhealthy) > allowed {
        return Some(format!(
            "{} of {size} nodes are unhealthy, and spec.repair.maxUnhealthy allows {allowed}: {}; look for what they \
             have in common, {BY_HAND}",
            unhealthy.len(),
            some_of(unhealthy.values().map(|it| it.outline(facts)))
        ));
    }
    let is_down = |zone: &&String| {
        let in_zone = || served().filter(|instance| instance.zone == **zone);
        in_zone().count() > 1 && in_zone().all(|instance| unhealthy.contains_key(instance))
    };
    let zone = unhealthy.keys().map(|instance| &instance.zone).find(is_down)?;
    Some(format!("every node in zone {zone} is unhealthy; look at that zone and its subnets, {BY_HAND}"))
}
