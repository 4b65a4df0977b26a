//! Rules for what the operator's evictions do to applications.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};

use super::eviction::{Application, Eviction, is_later_arrival};
use super::group::reports_ready;
use crate::kubernetes::objects::{
    annotation, controller, full_name, is_cordoned, is_finished, is_ready, is_serving, name, uid,
};
use crate::kubernetes::{Life, hard_spreads, text};
use crate::records::{Records, title};

const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";
/// What happened this shortly before an eviction, the operator may not have seen.
const BLIND_SPOT: SignedDuration = SignedDuration::from_secs(2);
/// For how long pods may be stuck under a group that says that it is Ready.
const PASSING_TROUBLE: SignedDuration = SignedDuration::from_secs(5);

pub fn evicts_a_pod_twice(records: &Records) -> Vec<String> {
    let is_repeated =
        |eviction: &&Eviction| eviction.requests[1..].iter().any(|time| *time > eviction.effect.time + BLIND_SPOT);
    let evictions = Eviction::all(records);
    evictions.iter().filter(is_repeated).map(|it| format!("the pod {} was evicted twice", full_name(it.pod))).collect()
}

/// One round may overlap the cordon. More evictions than the application has replicas are a loop.
pub fn keeps_evicting_later_arrivals(records: &Records) -> Vec<String> {
    let mut counts = BTreeMap::new();
    let finding = |eviction: &Eviction| {
        let application = Application::of(eviction.group.history, eviction.pod)?;
        let (node, title) = (name(eviction.node), &application.title);
        let count = counts.entry(format!("{node} {title}")).or_insert(0);
        *count += 1;
        (*count > application.replicas(eviction.before()))
            .then(|| format!("pods of {title} were evicted from {node} again and again"))
    };
    Eviction::all(records).iter().filter(|it| is_later_arrival(it.group.history, it.pod)).filter_map(finding).collect()
}

pub fn evicts_a_protected_pod(records: &Records) -> Vec<String> {
    let finding = |eviction: &Eviction| {
        let Eviction { pod, node, group, .. } = eviction;
        if is_finished(pod)
            || !is_ready(node)
            || eviction.is_reclaimed
            || group.forces_drains()
            || group.is_deletion_confirmed()
        {
            return None;
        }
        let why = match controller(pod) {
            None => "no controller",
            Some(_) if asks_not_to_be_disrupted(eviction) => DO_NOT_DISRUPT,
            Some(_) => return None,
        };
        Some(format!("the pod {} was evicted, though it has {why}", full_name(pod)))
    };
    Eviction::all(records).iter().filter_map(finding).collect()
}

/// The annotation is `true`, or a duration from the pod's start.
fn asks_not_to_be_disrupted(Eviction { pod, effect, .. }: &Eviction) -> bool {
    let value = annotation(pod, DO_NOT_DISRUPT).unwrap_or_default();
    let until = || {
        let started: Timestamp = text(&pod["status"]["startTime"]).parse().ok()?;
        started.checked_add(value.parse::<SignedDuration>().ok()?).ok()
    };
    value == "true" || until().is_some_and(|until| effect.time < until)
}

/// A PodDisruptionBudget that allows it is the owner's consent.
pub fn evicts_the_last_ready_replica(records: &Records) -> Vec<String> {
    let evictions = Eviction::all(records);
    let finding = |eviction: &Eviction| {
        let Eviction { pod, group, .. } = eviction;
        let (application, before) = (Application::of(group.history, pod)?, eviction.before());
        if application.replicas(before) < 2 || application.count(before, is_serving) > 1 {
            return None;
        }
        let was_just_lost_to_others = |life: &&Life| {
            life.at_time(eviction.effect.time - BLIND_SPOT).is_some_and(|other| is_serving(other))
                && evictions.iter().all(|ours| uid(ours.pod) != uid(&life.first().object))
        };
        let cluster = group.history.at(before);
        if application.pods.iter().any(was_just_lost_to_others) || cluster.disruption_budgets_of(pod).next().is_some() {
            return None;
        }
        let mut others = cluster.nodes.iter().filter(|node| name(node) != name(eviction.node) && !is_cordoned(node));
        let room = name(others.find(|node| cluster.fits(pod, node))?);
        Some(format!("{} was left with no Ready pod, though {room} had room for one", application.title))
    };
    evictions.iter().filter(|eviction| eviction.is_awaited()).filter_map(finding).collect()
}

pub fn drains_on_while_pods_are_stuck(records: &Records) -> Vec<String> {
    let evictions: Vec<_> = Eviction::all(records).into_iter().filter(Eviction::is_awaited).collect();
    let finding = |eviction: &Eviction| {
        let shortfall = eviction.shortfall()?;
        let later =
            evictions.iter().filter(|it| it.group.owner == eviction.group.owner && shortfall.is_stuck(it.before()));
        let nodes: BTreeSet<_> = later.chain([eviction]).map(|it| name(it.node)).collect();
        let (group, application) = (&eviction.group.owner.name, shortfall.application.title);
        (nodes.len() > eviction.group.batch()).then(|| {
            format!("more than one batch of {group} was drained while pods of {application} were Pending or crashing")
        })
    };
    evictions.iter().filter_map(finding).collect()
}

/// Without a surge the node must go first. So must one that counts as a domain of its pod's topology spread.
pub fn terminates_a_node_that_pods_still_need(records: &Records) -> Vec<String> {
    let finding = |eviction: &Eviction| {
        if eviction.group.max_surge() == 0 || hard_spreads(eviction.pod).next().is_some() {
            return None;
        }
        let ending = records.decisions().find(|ending| ending.node == name(eviction.node))?;
        let (shortfall, group) = (eviction.shortfall()?, ending.group(records)?);
        (shortfall.has_unschedulable_pod(ending.revision) && !group.is_under_orders()).then(|| {
            format!(
                "node {} was terminated while a pod of {} had nowhere to go",
                ending.node, shortfall.application.title
            )
        })
    };
    Eviction::all(records).iter().filter_map(finding).collect()
}

pub fn reports_ready_after_stranding(records: &Records) -> Vec<String> {
    let finding = |eviction: &Eviction| {
        let shortfall = eviction.shortfall()?;
        let until = shortfall.recovered.unwrap_or(records.now);
        let report = records.history_of(eviction.group.owner).find(|change| {
            reports_ready(&change.object)
                && change.time + PASSING_TROUBLE < until
                && shortfall.is_stuck(change.revision)
        })?;
        Some(format!("{} was Ready after it had stranded {}", title(&report.object), shortfall.application.title))
    };
    Eviction::all(records).iter().filter(|eviction| eviction.group.max_surge() > 0).filter_map(finding).collect()
}
