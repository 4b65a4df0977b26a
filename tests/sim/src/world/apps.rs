//! Pods, their controllers and a simple scheduler.
//!
//! The cluster is full: a node that takes pods gets a Job's at once. Applications run on the group [`App::GROUP`].

use std::collections::{BTreeMap, BTreeSet};

use drover_core::report::stored;
use drover_crds::keys;
use serde_json::{Value, json};

use super::cloud::ZONES;
use super::events::{Effect, Event};
use super::machines::Pod;
use super::state::World;
use crate::api_server::Path;
use crate::history::{App, Breakage, Flaw};

const VOLUME_ZONE: &str = ZONES[1];
/// A crashing pod's back-off is soon too long to matter.
const MOST_RESTARTS: u32 = 5;
/// A flaky pod never starts. After this long its owner deletes it.
const FLAKE_SECONDS: i64 = 300;

fn path(resource: &str, name: &str) -> Path {
    Path::new(resource, "apps", name)
}

/// Its name, its controller's kind and how many replicas that wants.
fn controller_of(app: Option<App>) -> (String, &'static str, usize) {
    match app {
        None => ("batch".into(), "Job", 0),
        Some(App::Web) => ("web".into(), "ReplicaSet", 2),
        Some(App::Database) => ("db".into(), "StatefulSet", 1),
        Some(App::Service(number, replicas)) => (format!("service{number}"), "ReplicaSet", replicas.into()),
    }
}

impl World {
    pub(super) fn deploy(&mut self, app: App) {
        let (name, kind, replicas) = controller_of(Some(app));
        let name = name.as_str();
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": {}});
        self.workload.put(path(&format!("{}s", kind.to_lowercase()), name), &json!({"spec": spec}), self.now);
        if app == App::Database {
            let in_zone = json!({"key": "topology.kubernetes.io/zone", "operator": "In", "values": [VOLUME_ZONE]});
            let affinity = json!({"required": {"nodeSelectorTerms": [{"matchExpressions": [in_zone]}]}});
            self.workload.put(
                Path::new("persistentvolumes", "", name),
                &json!({"spec": {"nodeAffinity": affinity}}),
                self.now,
            );
            self.workload.put(path("persistentvolumeclaims", name), &json!({"spec": {"volumeName": name}}), self.now);
        }
        self.apps.insert(app);
    }

    pub(super) fn run_workloads(&mut self) {
        let jobs = self.pods.values().filter(|pod| pod.app.is_none());
        let busy: BTreeSet<_> = jobs.filter_map(|pod| Some(&pod.node.as_ref()?.0)).collect();
        let idle = self.machines.iter().filter(|(id, machine)| machine.takes_pods() && !busy.contains(id));
        for node in idle.map(|(id, _)| id.clone()).collect::<Vec<_>>() {
            let (name, now) = (format!("batch-{}", self.next_serial()), self.now);
            self.put_pod(name, Pod { app: None, node: Some((node, now)), ready_since: Some(now), ..Pod::default() });
        }
        // A StatefulSet's pod has one name, so its successor waits for it to be gone.
        let counted = self.pods.values().filter(|pod| pod.app == Some(App::Database) || !pod.is_stopping);
        let replicas = tally(counted.filter_map(|pod| pod.app));
        for app in self.apps.clone() {
            self.replicate(app, replicas.get(&app).copied().unwrap_or_default());
        }
        self.schedule();
        let is_blocked = self.now < self.evictions_blocked_until;
        self.put_budget(None, 0, if is_blocked { 0 } else { 100 });
        if self.apps.contains(&App::Web) {
            let ready = self.pods.values().filter(|pod| pod.app == Some(App::Web) && pod.is_ready()).count();
            self.put_budget(Some(App::Web), ready, ready.saturating_sub(1));
        }
    }

    fn replicate(&mut self, app: App, existing: usize) {
        let (name, _, replicas) = controller_of(Some(app));
        for _ in existing..replicas {
            let name = format!("{name}-{}", if app == App::Database { 0 } else { self.next_serial() });
            let is_flaky = self.flakiness.as_mut().is_some_and(|(percent, dice)| dice.u8(..100) < *percent);
            if is_flaky {
                self.later(FLAKE_SECONDS, Event::FlakeIsDeleted(name.clone()));
            }
            self.put_pod(name, Pod { app: Some(app), is_flaky, ..Pod::default() });
        }
    }

    /// Each pod goes to the emptiest node, and to one with a taint only if there is no other.
    fn schedule(&mut self) {
        let pending = self.pods.iter().filter(|(_, pod)| pod.node.is_none());
        let pending: Vec<_> = pending.map(|(name, pod)| (name.clone(), pod.clone())).collect();
        if pending.is_empty() {
            return;
        }
        let loads = tally(self.pods.values().filter_map(|pod| Some(&pod.node.as_ref()?.0)));
        let open = self.machines.iter().filter(|(_, machine)| machine.group == App::GROUP && machine.takes_pods());
        let ranked = open.map(|(id, machine)| {
            let is_avoided = machine.node.iter().any(|node| !node.taints.is_empty());
            (is_avoided, loads.get(id).copied().unwrap_or_default(), id.clone(), machine.zone == VOLUME_ZONE)
        });
        let mut ranked: BTreeSet<_> = ranked.collect();
        for (name, pod) in pending {
            let best = ranked.iter().find(|(.., has_volume)| *has_volume || pod.app != Some(App::Database)).cloned();
            let Some((is_avoided, load, node, has_volume)) = best.and_then(|best| ranked.take(&best)) else { continue };
            ranked.insert((is_avoided, load + 1, node.clone(), has_volume));
            self.later(5, Event::PodRuns(name.clone()));
            self.put_pod(name, Pod { node: Some((node, self.now)), ..pod });
        }
    }

    pub(super) fn run_pod(&mut self, name: &str) {
        let Some(mut pod) = self.pods.get(name).filter(|pod| !pod.is_stopping).cloned() else { return };
        let Some((node, _)) = &pod.node else { return };
        let is_broken = pod.is_flaky || pod.app.is_some_and(|app| self.broken_apps.contains(&app));
        if self.machines[node].flaw != Some(Flaw::CrashesPods) && !is_broken {
            pod.ready_since.get_or_insert(self.now);
        } else if pod.restarts < MOST_RESTARTS {
            pod.restarts += 1;
            self.later(10, Event::PodRuns(name.into()));
        }
        self.put_pod(name.into(), pod);
    }

    pub(super) fn break_app(&mut self, app: App, breakage: Breakage, minutes: u8) {
        self.broken_apps.insert(app);
        self.note(Effect::AppsFail);
        if minutes > 0 {
            self.later(i64::from(minutes) * 60, Event::AppIsFixed(app));
        }
        for (name, pod) in self.pods_of(app).into_iter().filter(|_| breakage == Breakage::AllPodsFail) {
            self.later(0, Event::PodRuns(name.clone()));
            self.put_pod(name, Pod { ready_since: None, ..pod });
        }
    }

    /// Each pod recovers when its back-off ends.
    pub(super) fn fix_app(&mut self, app: App) {
        self.broken_apps.remove(&app);
        for (name, _) in self.pods_of(app) {
            self.later(10, Event::PodRuns(name));
        }
    }

    fn pods_of(&self, app: App) -> Vec<(String, Pod)> {
        self.pods
            .iter()
            .filter(|(_, pod)| pod.app == Some(app))
            .map(|(name, pod)| (name.clone(), pod.clone()))
            .collect()
    }

    /// The API server has let an eviction through.
    pub(super) fn absorb_eviction(&mut self, name: &str) {
        let pod = self.pods.get_mut(name).unwrap();
        self.evictions += usize::from(pod.app.is_some());
        if pod.node.is_none() {
            self.remove_pod(name);
        } else if !std::mem::replace(&mut pod.is_stopping, true) {
            self.later(1, Event::PodStopped(name.into()));
        }
    }

    pub(super) fn remove_pod(&mut self, name: &str) {
        self.pods.remove(name);
        self.workload.remove(&path("pods", name), self.now);
    }

    fn put_pod(&mut self, name: String, pod: Pod) {
        self.workload.put(path("pods", &name), &manifest(&pod), self.now);
        self.pods.insert(name, pod);
    }

    fn put_budget(&mut self, app: Option<App>, healthy: usize, allowed: usize) {
        let (name, ..) = controller_of(app);
        let path = path("poddisruptionbudgets", &name);
        let status = self.workload.get(&path).map(|budget| &budget["status"]);
        if status.is_none_or(|status| status["currentHealthy"] != healthy || status["disruptionsAllowed"] != allowed) {
            let budget = json!({
                "spec": {"selector": {"matchLabels": {"app": name}}},
                "status": {"currentHealthy": healthy, "desiredHealthy": 1, "disruptionsAllowed": allowed, "expectedPods": 2},
            });
            self.workload.put(path, &budget, self.now);
        }
    }
}

fn tally<T: Ord>(items: impl Iterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts
}

fn manifest(pod: &Pod) -> Value {
    let (name, kind, _) = controller_of(pod.app);
    let api_version = if pod.app.is_some() { "apps/v1" } else { "batch/v1" };
    let owner = json!({"apiVersion": api_version, "kind": kind, "name": name, "uid": name, "controller": true});
    let condition = match (&pod.node, pod.ready_since) {
        (None, _) => json!({"type": "PodScheduled", "status": "False", "message": "no node is available"}),
        (Some(_), None) => json!({"type": "Ready", "status": "False"}),
        (Some(_), Some(since)) => json!({"type": "Ready", "status": "True", "lastTransitionTime": stored(since)}),
    };
    let container = json!({
        "name": name,
        "ready": pod.ready_since.is_some(),
        "restartCount": pod.restarts,
        "state": (pod.restarts > 0 && pod.ready_since.is_none()).then(|| json!({"waiting": {"reason": "CrashLoopBackOff"}})).unwrap_or(json!({})),
    });
    let volume = json!({"name": name, "persistentVolumeClaim": {"claimName": name}});
    json!({
        "metadata": {"labels": {"app": name}, "ownerReferences": [owner]},
        "spec": {
            "containers": [{"name": name}],
            "nodeName": pod.node.as_ref().map(|(node, _)| node),
            "nodeSelector": pod.app.map(|_| json!({keys::NODE_GROUP: App::GROUP})),
            "volumes": (pod.app == Some(App::Database)).then_some([volume]),
        },
        "status": {
            "phase": if pod.ready_since.is_some() || pod.restarts > 0 { "Running" } else { "Pending" },
            "conditions": [condition],
            "containerStatuses": [container],
        },
    })
}
