//! The operator's evictions, and what became of each pod's application.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::Timestamp;
use serde_json::Value;

use super::group::{Group, count};
use crate::KubernetesWrite;
use crate::kubernetes::objects::{
    HOSTNAME, controller, is_being_deleted, is_cordoned, is_crashing, is_ready, is_serving, is_unschedulable, name,
    namespace, node_of, uid,
};
use crate::kubernetes::{History, Kind, Life, Version, text, tolerates_cordon};
use crate::records::Records;

/// A pod that the operator has evicted from a node of a NodeGroup.
pub struct Eviction<'a> {
    /// The pod and its node, just before.
    pub pod: &'a Value,
    pub node: &'a Value,
    /// The pod's first version on its way out.
    pub effect: &'a Version,
    /// When the API server received each request that it granted.
    pub requests: Vec<Timestamp>,
    pub group: Group<'a>,
    /// Whether the node was going anyway, so that the pod could not have stayed.
    pub is_reclaimed: bool,
}

impl<'a> Eviction<'a> {
    /// In the order in which they took effect.
    pub fn all(records: &'a Records) -> Vec<Self> {
        let mut by_pod = BTreeMap::new();
        for write in records.writes.iter().filter(|it| it.subresource.as_deref() == Some("eviction") && it.succeeded())
        {
            let Some(history) = write.cluster.as_ref().and_then(|cluster| records.clusters.get(cluster)) else {
                continue;
            };
            if let Some(life) = target_of(history, write) {
                by_pod.entry(uid(&life.first().object)).or_insert((history, life, Vec::new())).2.push(write.time);
            }
        }
        let eviction = |(history, life, requests): (&'a History, &'a Life, _)| {
            let effect = life.versions().iter().find(|it| it.deleted || is_being_deleted(&it.object))?;
            let before = effect.revision - 1;
            let pod = life.at(before)?;
            let node = history.node(node_of(pod), before)?.at(before)?;
            let group = Group::at(records, records.node_owners.get(name(node))?, before)?;
            let is_reclaimed = records.is_reclaimed(name(node), effect.time);
            Some(Self { pod, node, effect, requests, group, is_reclaimed })
        };
        let mut all: Vec<_> = by_pod.into_values().filter_map(eviction).collect();
        all.sort_by_key(|eviction| eviction.effect.revision);
        all
    }

    /// The last revision at which the pod was untouched.
    pub fn before(&self) -> u64 {
        self.effect.revision - 1
    }

    /// Whether the operator must see the pod's replacement arrive.
    pub fn is_awaited(&self) -> bool {
        is_serving(self.pod)
            && is_ready(self.node)
            && !self.is_reclaimed
            && !self.group.forces_drains()
            && !self.group.is_under_orders()
    }

    /// What the eviction cost the application, if the operator answers for that.
    pub fn shortfall(&self) -> Option<Shortfall<'a>> {
        if !self.is_awaited() || self.group.allows_stranding() || is_pinned(self.pod) {
            return None;
        }
        let application = Application::of(self.group.history, self.pod)?;
        let (start, ready_before) = (self.effect.revision, application.count(self.before(), is_serving));
        let has_recovered = |at| application.count(at, is_serving) >= ready_before.min(application.replicas(at));
        let changes = application.pods.iter().chain(&application.controllers).flat_map(|life| life.versions());
        let recoveries = changes.filter(|it| it.revision >= start && has_recovered(it.revision));
        let recovery = recoveries.min_by_key(|version| version.revision);
        let end = recovery.map(|it| it.revision).into_iter().chain(self.group.next_edit()).min().unwrap_or(u64::MAX);
        Some(Shortfall { application, revisions: start..end, recovered: recovery.map(|version| version.time) })
    }
}

/// The pod that a request named. A StatefulSet's pods share a name, so without a uid the time decides.
pub fn target_of<'a>(history: &'a History, write: &KubernetesWrite) -> Option<&'a Life> {
    let options = write.request.get("deleteOptions").unwrap_or(&write.request);
    if let Some(uid) = options["preconditions"]["uid"].as_str() {
        return history.life(Kind::Pod, uid);
    }
    let could_be = |life: &&Life| {
        let Version { object, deleted, time, .. } = life.last();
        (Some(namespace(object)), name(object)) == (write.namespace.as_deref(), &write.name)
            && (!deleted || *time >= write.time)
    };
    history.lives(Kind::Pod).filter(could_be).min_by_key(|life| life.first().revision)
}

/// Whether the pod asks for its host by name, so that no other could take it.
fn is_pinned(pod: &Value) -> bool {
    let required =
        pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"].to_string();
    !pod["spec"]["nodeSelector"][HOSTNAME].is_null() || required.contains(node_of(pod))
}

/// Whether a pod came to its node despite a cordon, as its replacement would too.
pub fn is_later_arrival(history: &History, pod: &Value) -> bool {
    let arrival = || {
        let bound = history.life(Kind::Pod, uid(pod))?.versions().iter().find(|it| !node_of(&it.object).is_empty())?;
        history.node(node_of(pod), bound.revision)?.at(bound.revision)
    };
    controller(pod).is_some() && tolerates_cordon(pod) && arrival().is_some_and(|node| is_cordoned(node))
}

/// A Deployment, a StatefulSet or a lone ReplicaSet.
pub struct Application<'a> {
    /// Such as `Deployment default/web`.
    pub title: String,
    pub pods: Vec<&'a Life>,
    controllers: Vec<&'a Life>,
}

impl<'a> Application<'a> {
    pub fn of(history: &'a History, pod: &Value) -> Option<Self> {
        let reference = controller(pod)?;
        let kind = match text(&reference["kind"]) {
            "ReplicaSet" => Kind::ReplicaSet,
            "StatefulSet" => Kind::StatefulSet,
            _ => return None,
        };
        let top = controller(&history.life(kind, text(&reference["uid"]))?.first().object).unwrap_or(reference);
        let is_owned_by =
            |life: &Life, owner: &Value| controller(&life.first().object).is_some_and(|it| it["uid"] == *owner);
        let uid_of = |life: &'a Life| &life.first().object["metadata"]["uid"];
        let controllers: Vec<_> =
            history.lives(kind).filter(|it| *uid_of(it) == top["uid"] || is_owned_by(it, &top["uid"])).collect();
        let pods =
            history.lives(Kind::Pod).filter(|pod| controllers.iter().any(|it| is_owned_by(pod, uid_of(it)))).collect();
        let title = format!("{} {}/{}", text(&top["kind"]), namespace(pod), text(&top["name"]));
        Some(Self { title, pods, controllers })
    }

    /// How many pods it wanted at a revision.
    pub fn replicas(&self, revision: u64) -> usize {
        self.controllers.iter().filter_map(|life| count(&life.at(revision)?["spec"]["replicas"])).sum()
    }

    /// How many of its pods pass a test at a revision.
    pub fn count(&self, revision: u64, test: fn(&Value) -> bool) -> usize {
        self.pods.iter().filter_map(|life| life.at(revision)).filter(|pod| test(pod)).count()
    }
}

/// The time after an eviction for which an application has fewer Ready pods than it had, and than it wants.
pub struct Shortfall<'a> {
    pub application: Application<'a>,
    /// They end early when the user edits the group, which lets the operator go on.
    pub revisions: Range<u64>,
    pub recovered: Option<Timestamp>,
}

impl Shortfall<'_> {
    pub fn has_unschedulable_pod(&self, revision: u64) -> bool {
        self.has_more(revision, is_unschedulable)
    }

    /// Whether a replacement is unschedulable or crashing, and not merely starting.
    pub fn is_stuck(&self, revision: u64) -> bool {
        self.has_more(revision, |pod| is_unschedulable(pod) || is_crashing(pod))
    }

    /// Some pods are always broken, so only what got worse counts.
    fn has_more(&self, revision: u64, test: fn(&Value) -> bool) -> bool {
        self.revisions.contains(&revision)
            && self.application.count(revision, test) > self.application.count(self.revisions.start - 1, test)
    }
}
