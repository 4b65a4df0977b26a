//! The rules for applications and for the nodes that they run on.

use std::time::Duration;

use jiff::SignedDuration;
use serde_json::{Value, json};

use super::{P5, P8, P9, Story, owner};
use crate::KubernetesWrite;
use crate::aws::ec2::TerminationStage::{self, Decision, Release, Whole};
use crate::kubernetes::objects::node_of;
use crate::kubernetes::{Change, History, Kind};
use crate::records::{Ending, Resize};

const EXCLUDED: &str = "node.kubernetes.io/exclude-from-external-load-balancers";

fn merge(into: &mut Value, changes: &Value) {
    match changes.as_object() {
        Some(fields) => fields.iter().for_each(|(key, value)| merge(&mut into[key], value)),
        None => *into = changes.clone(),
    }
}

fn conditions(kind: &str, status: &str) -> Value {
    json!({"status": {"conditions": [{"type": kind, "status": status}]}})
}

fn ready() -> Value {
    let conditions =
        ["Ready", "Available"].map(|kind| json!({"type": kind, "status": "True", "observedGeneration": 1}));
    json!({"status": {"observedGeneration": 1, "size": 3, "conditions": conditions}})
}

fn rolling() -> Value {
    json!({"status": {"rollout": {"targetSize": 3}, "conditions": []}})
}

fn confirmed() -> Value {
    json!({"metadata": {"annotations": {"eks.drover.dev/confirm-delete": "true"}}})
}

fn deleted() -> Value {
    json!({"metadata": {"deletionTimestamp": "now"}})
}

fn drain(settings: &Value) -> Value {
    json!({"spec": {"drain": settings}})
}

fn unschedulable() -> Value {
    json!({"status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}})
}

fn crashing() -> Value {
    let container = json!({"state": {"waiting": {"reason": "CrashLoopBackOff"}}});
    json!({"spec": {"nodeName": "new"}, "status": {"conditions": [], "containerStatuses": [container]}})
}

impl Story {
    /// A group that was Ready with the nodes `a`, `b` and `c`, and has begun to roll, with these changes.
    fn of_a_roll(changes: &Value) -> Self {
        let mut story = Self::new().resource("NodeGroup", json!({})).node("a").node("b").node("c");
        story.records.load_balancer_delay = Duration::from_secs(1);
        story.edit(&ready()).wait(10).edit(&rolling()).edit(changes)
    }

    /// The same with the node `new`, and a ReplicaSet with a pod on each of these nodes: `web-0` and so on.
    fn of_web(changes: &Value, nodes: &[&str]) -> Self {
        let story = Self::of_a_roll(changes).node("new").scale(nodes.len());
        nodes.iter().enumerate().fold(story, |story, (number, node)| story.pod(&format!("web-{number}"), node)).wait(10)
    }

    fn history(&mut self) -> &mut History {
        self.records.clusters.entry("dev".into()).or_default()
    }

    fn wait(mut self, seconds: u64) -> Self {
        self.revision += seconds * 1000;
        self
    }

    fn edit(self, changes: &Value) -> Self {
        let mut group = self.records.history_of(&owner()).next_back().unwrap().object.clone();
        merge(&mut group, changes);
        self.resource("NodeGroup", group)
    }

    /// Creates or changes an object of the workload cluster. Its uid is its name.
    fn put(self, kind: Kind, name: &str, changes: &Value) -> Self {
        self.change(kind, name, changes, false)
    }

    fn change(mut self, kind: Kind, name: &str, changes: &Value, deleted: bool) -> Self {
        self.revision += 1;
        let fresh = json!({"metadata": {"namespace": "default", "name": name, "uid": name}});
        let mut object = self.history().life(kind, name).map_or(fresh, |life| Value::clone(&life.last().object));
        merge(&mut object, changes);
        let change = Change { revision: self.revision, time: self.now(), deleted, object };
        self.history().record(kind, change);
        self
    }

    fn node(mut self, name: &str) -> Self {
        self.records.node_owners.insert(name.into(), owner());
        let mut node = json!({"status": {"allocatable": {"pods": "10"}}});
        merge(&mut node, &conditions("Ready", "True"));
        self.put(Kind::Node, name, &node)
    }

    fn cordon(self, node: &str) -> Self {
        self.put(Kind::Node, node, &json!({"spec": {"unschedulable": true}}))
    }

    fn kill(self, node: &str) -> Self {
        self.put(Kind::Node, node, &conditions("Ready", "Unknown"))
    }

    fn scale(self, replicas: usize) -> Self {
        self.put(Kind::ReplicaSet, "web", &json!({"spec": {"replicas": replicas}}))
    }

    /// A new pod of the ReplicaSet.
    fn replica(self, name: &str, changes: &Value) -> Self {
        let reference = json!({"kind": "ReplicaSet", "name": "web", "uid": "web", "controller": true});
        self.put(Kind::Pod, name, &json!({"metadata": {"ownerReferences": [reference]}})).put(Kind::Pod, name, changes)
    }

    fn pod(self, name: &str, node: &str) -> Self {
        self.replica(name, &json!({"spec": {"nodeName": node}})).put(Kind::Pod, name, &conditions("Ready", "True"))
    }

    /// The pod is left terminating.
    fn begins_to_evict(mut self, pod: &str) -> Self {
        let write = KubernetesWrite {
            time: self.now(),
            cluster: Some("dev".into()),
            subresource: Some("eviction".into()),
            namespace: Some("default".into()),
            name: pod.into(),
            code: 201,
            ..KubernetesWrite::default()
        };
        self.records.writes.push(write);
        self.put(Kind::Pod, pod, &deleted())
    }

    fn evicts(self, pod: &str) -> Self {
        self.begins_to_evict(pod).change(Kind::Pod, pod, &json!({}), true)
    }

    fn deletes(mut self, pod: &str) -> Self {
        let write = KubernetesWrite {
            time: self.now(),
            cluster: Some("dev".into()),
            verb: "delete".into(),
            resource: "pods".into(),
            namespace: Some("default".into()),
            name: pod.into(),
            code: 200,
            ..KubernetesWrite::default()
        };
        self.records.writes.push(write);
        self.change(Kind::Pod, pod, &json!({}), true)
    }

    /// The node gets a Spot notice, or someone else puts it in a hook.
    fn reclaim(mut self, node: &str) -> Self {
        self = self.wait(1);
        self.records.reclaimed.insert(node.into(), self.now());
        self
    }

    fn resizes(mut self, from: usize, to: usize) -> Self {
        self = self.wait(1);
        self.records.resizes.push(Resize { owner: owner(), time: self.now(), from, to });
        self
    }

    fn terminates(self, node: &str) -> Self {
        self.reaches(Whole, node).change(Kind::Node, node, &json!({}), true)
    }

    fn reaches(mut self, stage: TerminationStage, node: &str) -> Self {
        let pods =
            self.history().current(Kind::Pod).filter(|pod| node_of(pod) == node).map(|pod| Value::clone(pod)).collect();
        let (revision, time) = (self.revision, self.now());
        let ending = Ending {
            cluster: "dev".into(),
            node: node.into(),
            owner: Some(owner()),
            stage,
            asked: time,
            revision,
            time,
            pods,
        };
        self.records.endings.push(ending);
        self
    }
}

#[test]
fn a_node_leaves_its_load_balancers_before_it_is_terminated() {
    let balanced = |changes: &Value| {
        let service = json!({"spec": {"type": "LoadBalancer"}});
        Story::of_a_roll(changes).node("new").put(Kind::Service, "web", &service).wait(10).cordon("a")
    };
    let excluded = || balanced(&json!({})).put(Kind::Node, "a", &json!({"metadata": {"labels": {EXCLUDED: ""}}}));
    balanced(&json!({})).wait(60).terminates("a").breaks(&[P9]);
    excluded().terminates("a").breaks(&[P9]);
    excluded().wait(2).terminates("a").breaks(&[]);
    balanced(&drain(&json!({"loadBalancerDelay": "0s"}))).terminates("a").breaks(&[]);
    balanced(&json!({})).put(Kind::Service, "web", &json!({"spec": {"type": "ClusterIP"}})).terminates("a").breaks(&[]);
}

#[test]
fn volumes_detach_before_their_node_is_terminated() {
    let attached = |volumes: Value| json!({"status": {"volumesAttached": volumes}});
    let drained = |settings: Value| {
        let story = Story::of_a_roll(&drain(&settings)).node("new").cordon("a");
        story.put(Kind::Node, "a", &attached(json!([{"name": "data"}]))).wait(10)
    };
    drained(json!({"timeout": "30m"})).terminates("a").breaks(&[P5]);
    drained(json!({"timeout": "30m"})).put(Kind::Node, "a", &attached(json!([]))).terminates("a").breaks(&[]);
    drained(json!({"timeout": "5s"})).terminates("a").breaks(&[]);
    drained(json!({"onTimeout": "Force"})).terminates("a").breaks(&[]);
}

#[test]
fn a_node_is_terminated_only_for_a_usable_successor() {
    let roll = || Story::of_a_roll(&json!({}));
    let taints = json!({"spec": {"taints": [{"key": "agent-not-ready", "effect": "NoSchedule"}]}});
    roll().terminates("a").breaks(&[P5]);
    roll().node("new").terminates("a").breaks(&[]);
    roll().node("new").terminates("a").terminates("b").breaks(&[P5]);
    roll().node("new").cordon("new").terminates("a").breaks(&[P5]);
    roll().node("new").put(Kind::Node, "new", &taints).terminates("a").breaks(&[P5]);
    // The edit asked for the taint.
    roll().edit(&taints).node("new").put(Kind::Node, "new", &taints).terminates("a").breaks(&[]);
    // An autoscaler has taken a node, and the group is the smaller for it.
    roll().change(Kind::Node, "c", &json!({}), true).node("new").terminates("a").breaks(&[]);

    let without_surge = || Story::of_a_roll(&json!({"spec": {"rollout": {"maxSurge": 0, "maxUnavailable": 1}}}));
    without_surge().terminates("a").breaks(&[]);
    without_surge().terminates("a").terminates("b").breaks(&[P5]);
    let lowered = || Story::of_a_roll(&json!({"spec": {"desiredCapacity": 2}})).terminates("a");
    lowered().breaks(&[]);
    lowered().terminates("b").breaks(&[P5]);
}

#[test]
fn a_pod_is_evicted_once() {
    let evicted = || Story::of_web(&json!({}), &["a"]).begins_to_evict("web-0");
    evicted().wait(5).begins_to_evict("web-0").breaks(&[P9]);
    // A request that was on its way when the operator died.
    evicted().begins_to_evict("web-0").breaks(&[]);
}

#[test]
fn a_pod_that_comes_back_to_a_cordoned_node_goes_with_it() {
    let tolerant = json!({"spec": {"tolerations": [{"operator": "Exists"}]}});
    let arrives = |story: Story, pod: &str| story.pod(pod, "a").put(Kind::Pod, pod, &tolerant);
    let back = || arrives(Story::of_web(&json!({}), &["a"]).cordon("a").evicts("web-0"), "web-1");
    back().terminates("a").breaks(&[]);
    arrives(back().evicts("web-1"), "web-2").evicts("web-2").breaks(&[P9]);
    Story::of_web(&json!({}), &["a"]).put(Kind::Pod, "web-0", &tolerant).cordon("a").terminates("a").breaks(&[P5]);
}

#[test]
fn a_pod_that_nothing_would_make_again_or_that_asks_to_stay_is_not_evicted() {
    let with = |group: &Value, pod: &Value| Story::of_web(group, &["a"]).put(Kind::Pod, "web-0", pod);
    let (nothing, bare) = (json!({}), json!({"metadata": {"ownerReferences": []}}));
    let undisturbed = |value: &str| {
        let annotations = json!({"karpenter.sh/do-not-disrupt": value});
        json!({"metadata": {"annotations": annotations}, "status": {"startTime": "1970-01-01T00:00:00Z"}})
    };
    with(&nothing, &bare).evicts("web-0").breaks(&[P9]);
    with(&nothing, &undisturbed("true")).evicts("web-0").breaks(&[P9]);
    with(&nothing, &undisturbed("1h")).evicts("web-0").breaks(&[P9]);
    with(&nothing, &undisturbed("5s")).evicts("web-0").breaks(&[]);
    with(&nothing, &bare).kill("a").evicts("web-0").breaks(&[]);
    with(&drain(&json!({"onTimeout": "Force"})), &bare).evicts("web-0").breaks(&[]);
    with(&deleted(), &bare).evicts("web-0").breaks(&[P9]);
    with(&deleted(), &bare).edit(&confirmed()).evicts("web-0").breaks(&[]);
}

#[test]
fn an_application_of_several_replicas_keeps_one_ready() {
    let halved = |changes: &Value| Story::of_web(changes, &["a", "a"]).cordon("a").evicts("web-0");
    let nothing = json!({});
    halved(&nothing).evicts("web-1").breaks(&[P9]);
    halved(&nothing).pod("web-2", "new").evicts("web-1").breaks(&[]);
    halved(&nothing).scale(1).evicts("web-1").breaks(&[]);
    halved(&nothing).kill("a").evicts("web-1").breaks(&[]);
    halved(&json!({"spec": {"desiredCapacity": 1}})).evicts("web-1").breaks(&[]);
    // No other node fits it.
    let choosy = json!({"spec": {"nodeSelector": {"pool": "old"}}});
    halved(&nothing).put(Kind::Pod, "web-1", &choosy).evicts("web-1").breaks(&[]);
    let budget = json!({"spec": {"selector": {"matchExpressions": []}}});
    halved(&nothing).put(Kind::DisruptionBudget, "web", &budget).evicts("web-1").breaks(&[]);

    let other_failed = || Story::of_web(&nothing, &["a", "b"]).put(Kind::Pod, "web-1", &conditions("Ready", "False"));
    other_failed().evicts("web-0").breaks(&[]);
    other_failed().wait(5).evicts("web-0").breaks(&[P9]);
}

#[test]
fn a_change_that_does_not_work_costs_one_batch() {
    let stuck =
        |changes: &Value, how: &Value| Story::of_web(changes, &["a", "b", "c"]).evicts("web-0").replica("web-3", how);
    let nothing = json!({});
    stuck(&nothing, &unschedulable()).breaks(&[]);
    stuck(&nothing, &unschedulable()).evicts("web-1").breaks(&[P9]);
    stuck(&nothing, &crashing()).evicts("web-1").breaks(&[P9]);
    stuck(&json!({"spec": {"rollout": {"maxSurge": 0}}}), &crashing()).evicts("web-1").breaks(&[P9]);
    stuck(&deleted(), &unschedulable()).evicts("web-1").breaks(&[P9]);

    stuck(&nothing, &unschedulable()).pod("web-3", "new").evicts("web-1").breaks(&[]);
    stuck(&nothing, &unschedulable()).scale(2).evicts("web-1").breaks(&[]);
    stuck(&nothing, &crashing()).edit(&json!({"spec": {"version": "1.34"}})).evicts("web-1").breaks(&[]);
    stuck(&nothing, &crashing()).kill("b").evicts("web-1").breaks(&[]);
    let lawful = [
        json!({"spec": {"rollout": {"maxSurge": "50%"}}}),
        json!({"spec": {"desiredCapacity": 1}}),
        json!({"spec": {"maxSize": 1}}),
        drain(&json!({"allowStranding": true})),
        drain(&json!({"onTimeout": "Force"})),
    ];
    for changes in lawful {
        stuck(&changes, &unschedulable()).evicts("web-1").breaks(&[]);
    }
    let mut cluster = confirmed();
    cluster["metadata"]["name"] = "dev".into();
    stuck(&deleted(), &unschedulable()).resource("WorkloadCluster", cluster).evicts("web-1").breaks(&[]);
}

#[test]
fn an_emptied_node_is_kept_until_its_pods_are_scheduled() {
    let emptied = |group: &Value, pod: &Value| {
        Story::of_web(group, &["a"]).put(Kind::Pod, "web-0", pod).evicts("web-0").replica("web-1", &unschedulable())
    };
    let nothing = json!({});
    emptied(&nothing, &nothing).terminates("a").breaks(&[P9]);
    emptied(&deleted(), &nothing).terminates("a").breaks(&[P9]);
    emptied(&deleted(), &nothing).edit(&confirmed()).terminates("a").breaks(&[]);
    emptied(&nothing, &nothing).pod("web-1", "new").terminates("a").breaks(&[]);
    emptied(&json!({"spec": {"rollout": {"maxSurge": 0}}}), &nothing).terminates("a").breaks(&[]);
    let spread = json!({"spec": {"topologySpreadConstraints": [{"whenUnsatisfiable": "DoNotSchedule"}]}});
    emptied(&nothing, &spread).terminates("a").breaks(&[]);
    emptied(&nothing, &json!({"spec": {"nodeSelector": {"kubernetes.io/hostname": "a"}}})).terminates("a").breaks(&[]);
}

#[test]
fn a_group_that_has_stranded_an_application_is_not_ready() {
    let said_ready =
        |changes: &Value| Story::of_web(changes, &["a"]).evicts("web-0").replica("web-1", &crashing()).edit(&ready());
    said_ready(&json!({})).breaks(&[P8]);
    said_ready(&json!({})).pod("web-1", "new").breaks(&[]);
    said_ready(&drain(&json!({"allowStranding": true}))).breaks(&[]);
    said_ready(&json!({"spec": {"desiredCapacity": 1}})).breaks(&[]);
}

#[test]
fn a_group_that_has_lost_nodes_is_not_available() {
    let lost = || Story::of_a_roll(&json!({})).edit(&ready()).kill("a");
    let watched = |mut story: Story| {
        story.records.operator_calls = (0..60).map(|second| story.now() + SignedDuration::from_secs(second)).collect();
        story
    };
    watched(lost()).breaks(&[P8]);
    watched(lost().node("a").cordon("a")).breaks(&[P8]);
    // The operator was not running.
    lost().breaks(&[]);
    watched(lost()).wait(10).node("new").breaks(&[]);
    watched(lost()).wait(10).edit(&json!({"status": {"conditions": []}})).breaks(&[]);
    watched(lost().edit(&json!({"spec": {"suspend": true}}))).breaks(&[]);
    // An autoscaler's nodes are on their way.
    watched(lost().node("a").edit(&json!({"status": {"size": 5}}))).breaks(&[]);
}

#[test]
fn under_the_operators_hook_a_node_must_be_drained_when_that_is_completed() {
    let hooked = || Story::of_web(&json!({}), &["a"]).reaches(Decision, "a");
    hooked().breaks(&[]);
    hooked().reaches(Release, "a").breaks(&[P5]);
    hooked().evicts("web-0").reaches(Release, "a").breaks(&[]);
    hooked().deletes("web-0").breaks(&[P5]);
    // The group has lost the node whether or not the hook is ever completed.
    Story::of_a_roll(&json!({})).reaches(Decision, "a").breaks(&[P5]);
}

#[test]
fn a_reclaimed_node_need_only_be_empty() {
    let service = json!({"spec": {"type": "LoadBalancer"}});
    let running = || {
        let story = Story::of_a_roll(&json!({})).put(Kind::Service, "web", &service);
        story.scale(3).pod("web-0", "a").pod("web-1", "a").pod("web-2", "b").wait(10)
    };
    let reclaimed = || running().reclaim("a").reaches(Decision, "a").cordon("a");
    let emptied = || reclaimed().evicts("web-0").replica("web-3", &unschedulable()).deletes("web-1");
    emptied().reaches(Release, "a").breaks(&[]);
    emptied().terminates("a").breaks(&[]);
    reclaimed().evicts("web-0").reaches(Release, "a").breaks(&[P5]);
    running().reclaim("a").terminates("a").breaks(&[P5]);
    reclaimed().put(Kind::Pod, "web-0", &json!({"metadata": {"ownerReferences": []}})).evicts("web-0").breaks(&[]);
    // It excuses nothing that came before, and nothing on another node.
    running().deletes("web-0").reclaim("a").breaks(&[P5]);
    reclaimed().deletes("web-2").breaks(&[P5]);
    Story::of_a_roll(&json!({})).reclaim("a").terminates("a").terminates("b").breaks(&[P5]);
}

#[test]
fn a_surge_within_one_revision_is_neither_the_groups_size_nor_drift() {
    let surged = || {
        let story = Story::new().resource("NodeGroup", json!({"spec": {"maxSize": 3}})).node("a").node("b").node("c");
        story.scale(1).pod("web-0", "b").edit(&ready()).resizes(3, 4)
    };
    surged().node("new").edit(&ready()).cordon("a").terminates("a").breaks(&[]);
    surged().cordon("a").edit(&ready()).terminates("a").breaks(&[P5]);
    surged().node("new").cordon("b").evicts("web-0").replica("web-1", &unschedulable()).terminates("b").breaks(&[P9]);
    surged().node("new").terminates("a").resizes(4, 3).edit(&ready()).terminates("c").breaks(&[P5]);
}
