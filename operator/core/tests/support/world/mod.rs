//! One group and just enough of AWS and Kubernetes to carry out its decisions. Here a test sets the scene and reads it.

mod actions;
mod apps;
mod reconciles;

use std::collections::BTreeMap;
use std::sync::Arc;

use drover_core::access::GrantSnapshot;
use drover_core::access::usage::RoleUsage;
use drover_core::adopt::StackObservation;
use drover_core::group::diagnosis::Evidence;
use drover_core::group::resolve::Lookups;
use drover_core::group::{AutoScalingGroup, Facts, ManagedGroup, Node, Revision, RoleRights};
use drover_core::stack::{Record, Status};
use drover_core::workload::{OwnerKind, OwnerRef, Pod};
use drover_crds::{NodeGroup, NodeGroupStatus};
use jiff::SignedDuration;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::{Value, json};

pub use self::apps::{Apps, other_node};
pub use self::reconciles::Did;
use super::{at, cluster, group_id, iam, lookups, merged, node_group, spec, workload_cluster};

pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const OWN_ROLE: &str = "role/made-by-drover";
/// The one that it makes while the first is still there.
pub const SECOND_ROLE: &str = "role/made-next";

pub struct World {
    pub facts: Facts,
    pub lookups: Lookups,
    pub access: GrantSnapshot,
    pub role_usage: RoleUsage,
    pub evidence: Evidence,
    /// By node name.
    pub pods: BTreeMap<String, Vec<Pod>>,
    pub apps: Apps,
    /// What AWS has published, oldest first.
    pub releases: Vec<&'static str>,
    pub rolling_ahead: Vec<String>,
    /// The stack that `spec.adopt` names, until it is adopted.
    pub candidate: StackObservation,
    pub borrowers: Vec<String>,
    /// Of every role.
    pub role_rights: RoleRights,
    /// Of the adopted stack's resources, by logical id.
    pub physical_ids: BTreeMap<String, String>,
    /// Every one that CloudFormation has been given.
    pub templates: Vec<String>,
    /// The last stack operation's.
    token: String,
    launched: usize,
}

/// A Job's, so that nothing is asked but that it is evicted.
pub fn pod(name: &str) -> Pod {
    let owner = Some(OwnerRef { kind: OwnerKind::Job, namespace: "apps".into(), name: name.into() });
    Pod { namespace: "apps".into(), name: name.into(), owner, ..Pod::default() }
}

impl World {
    /// A new group on the supplied role `nodes`, unless the patch to its spec says otherwise.
    pub fn new(patch: Value) -> Self {
        let fields = merged(json!({"iam": {"instanceRoleARN": iam("role/nodes")}}), patch);
        let group = node_group(json!({"spec": fields}));
        let lookups = lookups();
        let facts = Facts {
            watched_since: at(-3600),
            first_retry: SignedDuration::from_secs(30),
            settle_time: SignedDuration::from_secs(30),
            ..Facts::new(Arc::new(group), group_id(), Some(Arc::new(cluster())), at(0))
        };
        let (access, role_usage, evidence, pods, rolling_ahead) = Default::default();
        let releases =
            vec!["1.30.9-20260101", "1.31.7-20260101", "1.33.5-20260101", "1.34.1-20260101", "1.35.0-20260101"];
        Self {
            facts,
            lookups,
            access,
            role_usage,
            evidence,
            pods,
            apps: Apps::default(),
            releases,
            rolling_ahead,
            candidate: StackObservation::Missing,
            borrowers: Vec::new(),
            role_rights: RoleRights::default(),
            physical_ids: BTreeMap::new(),
            templates: Vec::new(),
            token: String::new(),
            launched: 0,
        }
    }

    /// Its role is authorised, and the next step creates its revision.
    pub fn authorised(patch: Value) -> Self {
        let mut world = Self::new(patch);
        world.step();
        world.access_pass();
        world
    }

    /// Its nodes are `node-1` on instance `i-1`, and so on.
    pub fn ready(patch: Value) -> Self {
        let mut world = Self::new(patch);
        world.run();
        assert!(world.decide().report.is_ready());
        world
    }

    /// Three old nodes in 1-9, and a roll whose first request for new ones has just been carried out.
    pub fn surging(patch: Value) -> Self {
        let mut world = Self::ready(merged(json!({"minSize": 1, "desiredCapacity": 3, "maxSize": 9}), patch));
        world.edit(json!({"volumeSize": 100}));
        while world.scaling_groups().nth(1).is_none_or(|new| new.desired == 0) {
            world.run_to("resize");
        }
        world
    }

    /// Like [`Self::surging`], but the new revision is not on trial.
    pub fn surging_past_trial(patch: Value) -> Self {
        let mut world = Self::surging(patch);
        let proven = Some(world.facts.revisions[1].stack.name.clone());
        world.group().status.as_mut().unwrap().rollout.as_mut().unwrap().proven_stack = proven;
        while world.step().action.is_some() {}
        world
    }

    /// The size that the roll is to end with.
    pub fn target_size(&self) -> u32 {
        self.status().rollout.as_ref().unwrap().target_size
    }

    pub fn node_names(&self) -> Vec<&str> {
        self.facts.nodes.iter().map(|node| node.name.as_str()).collect()
    }

    pub fn group(&mut self) -> &mut NodeGroup {
        Arc::make_mut(&mut self.facts.group)
    }

    pub fn status(&self) -> &NodeGroupStatus {
        self.facts.group.status.as_ref().unwrap()
    }

    pub fn edit(&mut self, patch: Value) {
        let group = self.group();
        group.spec = spec(merged(json!(group.spec), patch));
        group.metadata.generation = group.metadata.generation.map(|generation| generation + 1);
    }

    pub fn annotate(&mut self, key: &str, value: Option<&str>) {
        let annotations = self.group().metadata.annotations.get_or_insert_default();
        annotations.remove(key);
        annotations.extend(value.map(|value| (key.into(), value.into())));
    }

    /// As a restore from Git leaves it.
    pub fn restore(&mut self) {
        let group = self.group();
        (group.status, group.metadata.annotations, group.metadata.generation) = (None, None, Some(1));
    }

    pub fn edit_cluster(&mut self, spec: Value) {
        self.facts.fleet.clusters.retain(|cluster| cluster.metadata.name.as_deref() != Some("dev"));
        self.facts.fleet.clusters.push(Arc::new(workload_cluster(Value::from_iter([("spec", spec)]))));
    }

    /// As `drover rollout now`, `approve` or `abort` does.
    pub fn order(&mut self, key: &str) {
        let id = self.status().due_roll.as_ref().unwrap().id.clone();
        self.annotate(key, Some(&id));
    }

    pub fn upgrade_control_plane(&mut self, version: &str) {
        Arc::make_mut(self.facts.cluster.as_mut().unwrap()).version = version.into();
    }

    pub fn delete(&mut self) {
        self.edit(json!({}));
        self.group().metadata.deletion_timestamp = Some(Time(self.facts.now));
    }

    pub fn wait(&mut self, seconds: i64) {
        self.facts.now += SignedDuration::from_secs(seconds);
    }

    pub fn stack_is(&mut self, status: &str) {
        self.facts.revisions[0].stack.status = Status(status.into());
    }

    pub fn record(&self) -> &Record {
        &self.facts.revisions[0].deployed.record
    }

    pub fn scaling_group(&mut self) -> &mut AutoScalingGroup {
        self.scaling_group_of(0)
    }

    /// Revisions are numbered from the oldest.
    pub fn scaling_group_of(&mut self, revision: usize) -> &mut AutoScalingGroup {
        self.facts.revisions[revision].scaling_group.as_mut().unwrap()
    }

    pub fn scaling_groups(&self) -> impl Iterator<Item = &AutoScalingGroup> {
        self.facts.revisions.iter().flat_map(|revision| &revision.scaling_group)
    }

    /// The revision that has this name or id, or this instance.
    pub fn revision(&mut self, key: &str) -> &mut Revision {
        let has_key = |revision: &&mut Revision| {
            [revision.group_name(), &revision.stack.id].contains(&key) || revision.instances().any(|it| it.id == key)
        };
        self.facts.revisions.iter_mut().find(has_key).unwrap()
    }

    pub fn managed(&mut self) -> &mut ManagedGroup {
        self.facts.revisions[0].managed.as_mut().unwrap()
    }

    /// The minimum, the size and the maximum.
    pub fn sizes(&mut self) -> [u32; 3] {
        let scaling_group = self.scaling_group();
        [scaling_group.min, scaling_group.desired, scaling_group.max]
    }

    pub fn node(&mut self, name: &str) -> &mut Node {
        Arc::make_mut(self.facts.nodes.iter_mut().find(|node| node.name == name).unwrap())
    }

    pub fn cordoned(&self) -> Vec<&str> {
        self.facts.nodes.iter().filter(|node| node.is_cordoned).map(|node| node.name.as_str()).collect()
    }
}
