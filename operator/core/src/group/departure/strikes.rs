//! Whether pods fail because of the revision on trial.
//!
//! An owner whose pod fails on a new node and then recovers on an old one scores a strike. Once proves nothing: the pod
//! may be flaky, or its database may have been down. So the move is tried again, until it works or the strikes outnumber
//! the owner's Ready pods on new nodes by [`CONVICTION`].

use std::collections::BTreeMap;

use drover_crds::{ArrivalFailure, DrainStatus};

use super::arrival::{Arrival, Arrivals};
use crate::group::Facts;
use crate::saturating::count;
use crate::workload::{Node, Pod, Read, Trouble};

/// If one start in 20 fails by chance, one owner in 8,000 gets so far.
const CONVICTION: u32 = 3;

fn is_on(pod: &Pod, nodes: &[&Node]) -> bool {
    nodes.iter().any(|node| pod.node.as_ref() == Some(&node.name))
}

pub(super) fn ready_on(arrival: &Arrival, nodes: &[&Node]) -> u32 {
    count(arrival.newcomers.iter().chain(&arrival.veterans).filter(|pod| pod.is_ready && is_on(pod, nodes)))
}

/// What each owner scores if it now recovers. Where several pods fail and none works, that counts twice: still not
/// enough by itself, since they may all have lacked the same thing for a while.
pub(super) fn at_stake(arrivals: &Arrivals, hopeless: &Pod, new: &[&Node]) -> BTreeMap<String, u32> {
    let failing = |arrival: &Arrival| {
        let is_failing = |pod: &&&Pod| **pod == hopeless || matches!(pod.trouble, Some(Trouble::Crashing { .. }));
        count(arrival.newcomers.iter().filter(|pod| is_on(pod, new)).filter(is_failing))
    };
    let is_rout =
        arrivals.all.iter().map(failing).sum::<u32>() > 1 && arrivals.all.iter().all(|it| ready_on(it, new) == 0);
    let suspects = arrivals.short().filter(|arrival| failing(arrival) > 0);
    suspects.map(|arrival| (arrival.owner.to_string(), 1 + u32::from(is_rout))).collect()
}

/// An owner whose pods crash on old nodes too says nothing about the new ones.
pub(super) fn excuse_broken(arrivals: &Arrivals, new: &[&Node], failure: &mut ArrivalFailure) {
    let crashes_elsewhere = |pod: &&Pod| matches!(pod.trouble, Some(Trouble::Crashing { .. })) && !is_on(pod, new);
    for arrival in arrivals.all.iter().filter(|arrival| arrival.newcomers.iter().any(crashes_elsewhere)) {
        failure.strikes.remove(&arrival.owner.to_string());
    }
}

/// Once every pod that was sent back runs. Returns the owner, if there is one that proves a regression.
pub(super) fn score(
    arrivals: &Arrivals,
    new: &[&Node],
    failure: &ArrivalFailure,
    memory: &mut DrainStatus,
) -> Option<String> {
    let mut convicting = None;
    for arrival in &arrivals.all {
        let owner = arrival.owner.to_string();
        // One that has only been scaled down, as in a Deployment's own rollout, has not recovered.
        let has_recovered = arrival.newcomers.iter().any(|pod| pod.is_ready && !is_on(pod, new));
        if let Some(stake) = failure.strikes.get(&owner).filter(|_| has_recovered) {
            let strikes = memory.strikes.entry(owner.clone()).or_default();
            *strikes += stake;
            if *strikes >= CONVICTION + ready_on(arrival, new) {
                convicting.get_or_insert(owner);
            }
        }
    }
    convicting
}

/// Whether moving the pod tells a trial anything.
pub(super) fn can_prove(pod: &Pod, memory: &DrainStatus) -> bool {
    pod.replicated_by()
        .is_some_and(|owner| memory.strikes.is_empty() || memory.strikes.contains_key(&owner.to_string()))
}

/// Whether an owner with strikes still has pods to move, and none that runs on a new node.
pub fn has_open_suspect(facts: &Facts, memory: &DrainStatus, new: &[&Node], old: &[&Node]) -> Result<bool, Read> {
    if memory.strikes.is_empty() {
        return Ok(false);
    }
    facts.workloads.require_pods(new.iter().chain(old).copied())?;
    let runs_on = |owner: &String, nodes: &[&Node]| {
        let mut pods = nodes.iter().flat_map(|node| facts.workloads.pods_on(node).unwrap_or_default());
        pods.any(|pod| pod.is_ready && pod.is_live() && pod.replicated_by().is_some_and(|it| it.to_string() == *owner))
    };
    Ok(memory.strikes.keys().any(|owner| runs_on(owner, old) && !runs_on(owner, new)))
}
