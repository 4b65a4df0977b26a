//! What a kubelet does with its pods. They run no containers, but start, crash, complete and stop as if they did.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::lifecycle;
use crate::Timings;
use crate::addons::volumes;
use crate::kubernetes::objects::{is_being_deleted, is_finished, namespace, node_of, uid};
use crate::kubernetes::{Snapshot, items, text};

/// Before a crashed container's first restart. It doubles with each.
const BACK_OFF: Duration = Duration::from_secs(1);

pub enum Step {
    PatchStatus(Value),
    Remove,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Stage {
    Starting,
    Running,
    Crashed { restarts: u32 },
    Stopping,
}

pub struct Runtime {
    /// Whether the node's image makes the pods outside kube-system crash.
    crashes_pods: bool,
    /// When each pod was first seen at each stage, by uid.
    seen: HashMap<(String, Stage), Instant>,
}

impl Runtime {
    pub fn new(crashes_pods: bool) -> Self {
        Self { crashes_pods, seen: HashMap::new() }
    }

    /// What is due for a pod of this node. `cluster` is asked only about a pod with volumes.
    pub fn step(&mut self, pod: &Value, timings: &Timings, cluster: impl FnOnce() -> Snapshot) -> Option<Step> {
        if is_being_deleted(pod) {
            let has_stopped = pod["metadata"]["deletionGracePeriodSeconds"] == 0;
            return (!has_stopped && self.time_at(pod, Stage::Stopping) >= timings.pod_stop).then_some(Step::Remove);
        }
        if is_finished(pod) {
            return None;
        }
        let status = if pod["status"]["phase"] == "Pending" {
            let has_volumes = items(&pod["spec"]["volumes"]).is_empty() || has_its_volumes(&cluster(), pod);
            (has_volumes && self.time_at(pod, Stage::Starting) >= timings.pod_start).then(|| self.started(pod))
        } else if lifecycle::was_on_lost_node(pod) {
            Some(self.started(pod))
        } else if self.crashes(pod) {
            let restarts = pod["status"]["containerStatuses"][0]["restartCount"].as_u64()?.try_into().ok()?;
            let back_off = BACK_OFF * 2_u32.saturating_pow(restarts);
            (self.time_at(pod, Stage::Crashed { restarts }) >= back_off).then(|| crashing(pod, restarts + 1))
        } else {
            (self.time_at(pod, Stage::Running) >= run_time(pod)?).then(|| exited(pod, 0))
        };
        status.map(Step::PatchStatus)
    }

    fn started(&self, pod: &Value) -> Value {
        if !self.crashes(pod) {
            let container = json!({"ready": true, "started": true, "state": {"running": {"startedAt": now()}}});
            status(pod, "Running", None, &container)
        } else if pod["spec"]["restartPolicy"] == "Never" {
            exited(pod, 1)
        } else {
            crashing(pod, 1)
        }
    }

    fn crashes(&self, pod: &Value) -> bool {
        self.crashes_pods && namespace(pod) != "kube-system"
    }

    fn time_at(&mut self, pod: &Value, stage: Stage) -> Duration {
        self.seen.entry((uid(pod).into(), stage)).or_insert_with(Instant::now).elapsed()
    }
}

fn has_its_volumes(cluster: &Snapshot, pod: &Value) -> bool {
    let Some(node) = cluster.node(node_of(pod)) else { return false };
    volumes::needed_by(cluster, pod).iter().all(|needed| volumes::attached_to(node).any(|attached| attached == needed))
}

/// A pod that is not restarted, and whose command is `sleep SECONDS`, completes. Any other runs for ever.
fn run_time(pod: &Value) -> Option<Duration> {
    let command = &pod["spec"]["containers"][0]["command"];
    if pod["spec"]["restartPolicy"] == "Always" || command[0] != "sleep" {
        return None;
    }
    Duration::try_from_secs_f64(text(&command[1]).parse().ok()?).ok()
}

fn crashing(pod: &Value, restarts: u32) -> Value {
    let waiting = json!({"reason": "CrashLoopBackOff", "message": "back-off restarting failed container"});
    let container = json!({"restartCount": restarts, "state": {"waiting": waiting}, "lastState": terminated(1)});
    status(pod, "Running", Some("ContainersNotReady"), &container)
}

fn exited(pod: &Value, code: u8) -> Value {
    let (phase, reason) = if code == 0 { ("Succeeded", "PodCompleted") } else { ("Failed", "PodFailed") };
    status(pod, phase, Some(reason), &json!({"state": terminated(code)}))
}

fn terminated(code: u8) -> Value {
    let reason = if code == 0 { "Completed" } else { "Error" };
    json!({"terminated": {"exitCode": code, "reason": reason, "finishedAt": now()}})
}

/// A patch that gives each container these fields. The pod is Ready unless there is a reason why not.
fn status(pod: &Value, phase: &str, unready: Option<&str>, fields: &Value) -> Value {
    let condition = |kind: &str, unready: Option<&str>| {
        let status = if unready.is_some() { "False" } else { "True" };
        json!({"type": kind, "status": status, "reason": unready, "lastTransitionTime": now()})
    };
    let conditions =
        [condition("Initialized", None), condition("ContainersReady", unready), condition("Ready", unready)];
    let status_of = |container: &Value| {
        let (name, image) = (&container["name"], &container["image"]);
        let mut status =
            json!({"name": name, "image": image, "imageID": "", "ready": false, "started": false, "restartCount": 0});
        for (field, value) in fields.as_object().into_iter().flatten() {
            status[field] = value.clone();
        }
        status
    };
    let containers: Value = items(&pod["spec"]["containers"]).iter().map(status_of).collect();
    let started = pod["status"]["startTime"].as_str().map_or_else(now, Into::into);
    json!({
        // The preconditions keep a stale view from reviving a pod that has finished.
        "metadata": {"uid": uid(pod), "resourceVersion": pod["metadata"]["resourceVersion"]},
        "status": {"phase": phase, "startTime": started, "conditions": conditions, "containerStatuses": containers},
    })
}

fn now() -> String {
    format!("{:.0}", Timestamp::now())
}
