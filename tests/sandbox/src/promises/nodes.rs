//! Rules for the nodes that the operator terminates, and for what it says of those that stay.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::eviction::is_later_arrival;
use super::group::{Group, count};
use crate::addons::{load_balancers, volumes};
use crate::aws::Owner;
use crate::kubernetes::objects::{
    blocking_taints, full_name, has_taint, is_being_deleted, is_cordoned, is_schedulable, is_true, name, needs_eviction,
};
use crate::kubernetes::{Life, items, text};
use crate::records::{Ending, Records};

/// For how long `Available=True` may outlast the nodes.
const STALE: SignedDuration = SignedDuration::from_secs(20);
/// An operator that made calls in this many different seconds was running, and could have noticed.
const ACTIVE_SECONDS: usize = 8;

pub fn terminates_an_undrained_node(records: &Records) -> Vec<String> {
    let finding = |ending: &Ending| {
        let has_come_back = |pod| records.clusters.get(&ending.cluster).is_some_and(|it| is_later_arrival(it, pod));
        let pod = ending.pods.iter().find(|pod| needs_eviction(pod) && !has_come_back(pod))?;
        Some(format!("node {} was terminated while it ran the pod {}", ending.node, full_name(pod)))
    };
    let is_forced = |ending: &&Ending| ending.owner.as_ref().is_some_and(|owner| records.forces_drains(owner));
    records.shutdowns().filter(|ending| !is_forced(ending)).filter_map(finding).collect()
}

/// The user may set a delay that is too short.
pub fn terminates_a_load_balancer_target(records: &Records) -> Vec<String> {
    let delay = records.load_balancer_delay;
    let finding = |(ending, group, node): (&Ending, Group, &Life)| {
        let is_rushed = group.drain_setting("loadBalancerDelay").is_some_and(|asked| asked.unsigned_abs() <= delay);
        (!is_rushed && load_balancers::is_target(group.history, node, ending.time, delay))
            .then(|| format!("node {} was terminated while it was a load balancer's target", ending.node))
    };
    unhurried_shutdowns(records).filter_map(finding).collect()
}

/// The wait ends with `drain.timeout`. The volumes of pods that go with the node never detach.
pub fn terminates_a_node_with_a_volume(records: &Records) -> Vec<String> {
    let finding = |(ending, group, node): (&Ending, Group, &Life)| {
        let cordon = node.since(ending.revision, is_cordoned);
        // The operator keeps times to the second.
        let waited = cordon.map(|cordon| ending.time.duration_since(cordon.time) + SignedDuration::from_secs(1));
        if waited.zip(group.drain_setting("timeout")).is_some_and(|(waited, timeout)| waited >= timeout) {
            return None;
        }
        let cluster = group.history.at(ending.revision);
        let staying: Vec<_> = cluster.pods_on(&ending.node).flat_map(|pod| volumes::needed_by(&cluster, pod)).collect();
        let volume =
            volumes::attached_to(node.at(ending.revision)?).find(|volume| staying.iter().all(|it| it != volume))?;
        Some(format!("node {} was terminated while the volume {volume} was attached", ending.node))
    };
    unhurried_shutdowns(records).filter_map(finding).collect()
}

/// Compares the nodes that stay with those that the group had when it was last Ready, without a surge. What others
/// have taken or spoiled since counts as if it were still there.
pub fn terminates_a_node_without_a_successor(records: &Records) -> Vec<String> {
    let finding = |(ending, group, leaving): (&Ending, Group, &Life)| {
        let settled = group.ready_before_surge(ending.asked, leaving).or_else(|| group.last_ready())?;
        let was_serving = |node: &Life| node.at(settled.revision).is_some_and(|node| is_schedulable(node));
        if is_being_deleted(group.resource) || group.is_under_orders() || !was_serving(leaving) {
            return None;
        }
        let began = leaving.since(ending.revision, is_cordoned).map_or(ending.revision, |cordon| cordon.revision);
        let (old_spec, old_node) = (&settled.object["spec"], leaving.at(began)?);
        let is_expected = |taint: &Value| {
            let is_in = |spec: &Value| items(&spec["taints"]).iter().any(|it| it["key"] == taint["key"]);
            has_taint(old_node, text(&taint["key"])) || (is_in(group.spec()) && !is_in(old_spec))
        };
        let is_usable = |node: &Life| {
            let mut states = [began, ending.revision].into_iter().filter_map(|revision| node.at(revision));
            states.any(|node| is_schedulable(node) && blocking_taints(node).all(is_expected))
        };
        let is_lost =
            |node: &Life| node.last().deleted && (settled.revision..=ending.revision).contains(&node.last().revision);
        let is_terminated = |node: &Life| {
            records.decisions().any(|it| it.node == name(&node.first().object) && it.revision <= ending.revision)
        };
        let staying = group
            .nodes()
            .filter(|node| !is_terminated(node) && (was_serving(node) || is_usable(node) || is_lost(node)));
        let changed = ["desiredCapacity", "maxSize"].into_iter().filter(|field| group.spec()[field] != old_spec[field]);
        let size = changed
            .filter_map(|field| count(&group.spec()[field]))
            .fold(group.count_nodes(settled.revision, is_schedulable), usize::min);
        (staying.count() + group.max_unavailable() < size)
            .then(|| format!("node {} was terminated without a usable successor", ending.node))
    };
    unforced(records, records.decisions()).filter_map(finding).collect()
}

/// A node that is being reclaimed need only be empty: it waits for no load balancer and no volume.
fn unhurried_shutdowns(records: &Records) -> impl Iterator<Item = (&Ending, Group<'_>, &Life)> {
    unforced(records, records.shutdowns().filter(|ending| !records.is_reclaimed(&ending.node, ending.time)))
}

fn unforced<'a>(
    records: &'a Records,
    endings: impl Iterator<Item = &'a Ending>,
) -> impl Iterator<Item = (&'a Ending, Group<'a>, &'a Life)> {
    endings.filter_map(|ending| {
        let group = ending.group(records).filter(|group| !group.forces_drains())?;
        Some((ending, group, group.history.node(&ending.node, ending.revision)?))
    })
}

pub fn reports_available_without_nodes(records: &Records) -> Vec<String> {
    let was_noticeable = |(from, until): &(Timestamp, Timestamp)| {
        let calls = records.operator_calls.iter().filter(|time| (from..until).contains(time));
        until.duration_since(*from) > STALE
            && calls.map(|time| time.as_second()).collect::<BTreeSet<_>>().len() >= ACTIVE_SECONDS
    };
    let owners: BTreeSet<_> = records.node_owners.values().collect();
    let guilty = owners.into_iter().filter(|owner| false_availability(records, owner).iter().any(was_noticeable));
    guilty.map(|it| format!("NodeGroup {}/{} was Available with too few usable nodes", it.namespace, it.name)).collect()
}

/// The periods in which a group said that it was Available, and had lost nodes that it should have, or had none.
/// Nodes that are being added are not missed until they have been there.
fn false_availability(records: &Records, owner: &Owner) -> Vec<(Timestamp, Timestamp)> {
    let Some(latest) = Group::at(records, owner, u64::MAX) else { return Vec::new() };
    let mut moments: Vec<_> = latest.nodes().flat_map(Life::versions).map(|it| (it.revision, it.time)).collect();
    moments.extend(records.history_of(owner).map(|change| (change.revision, change.time)));
    moments.sort();

    let (mut periods, mut since, mut last_size, mut most) = (Vec::new(), None, 0, 0);
    for (revision, time) in moments {
        let Some(group) = Group::at(records, owner, revision) else { continue };
        let (size, usable) = (size_of(&group), group.count_nodes(revision, is_schedulable));
        most = if size > last_size { usable } else { usable.max(most) };
        last_size = size;
        let is_tended = !is_being_deleted(group.resource) && group.spec()["suspend"] != true;
        if is_tended
            && is_true(group.resource, "Available")
            && usable < size.min(most.max(1))
            && !group.is_under_orders()
        {
            since.get_or_insert(time);
        } else {
            periods.extend(since.take().map(|from| (from, time)));
        }
    }
    periods.extend(since.map(|from| (from, records.now)));
    periods
}

/// The fewest usable nodes that a group should have, by its own account.
fn size_of(group: &Group) -> usize {
    let status = &group.resource["status"];
    match count(&status["rollout"]["targetSize"]) {
        Some(target) => target.saturating_sub(group.max_unavailable()),
        None => count(&status["size"]).unwrap_or_default(),
    }
}
