//! What a revision remembers of itself. It is kept in the template, so it outlives the management cluster.

use std::collections::{BTreeMap, BTreeSet};

use drover_crds::{AmiFamily, CanaryProgress, GroupOptions, GroupType, NodeGroupSpec, Release, Taint, Verdict};
use serde::{Deserialize, Serialize};

use super::{Image, Shape, Tags};
use crate::iam::arn::Arn;
use crate::text::short_hash;

/// eksctl's default.
const DEFAULT_SIZE: u32 = 2;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    #[serde(rename = "type")]
    pub type_: GroupType,
    pub shape: Shape,
    /// Higher than that of every revision that the group had when this one was made.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sequence: u32,
    /// While it replaces others: the group's size, in case the status is lost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub roll_size: Option<u32>,
    /// The group's rolls are paused, in case the resource is lost.
    #[serde(default, skip_serializing_if = "is_default")]
    pub paused: bool,
    /// Likewise, the rollback that this revision has survived.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    /// Likewise, how far it has got as a canary.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub canary: Option<CanaryProgress>,
    pub resolved: Resolved,
    pub settings: Settings,
    /// Label keys that it once had. A node that was booting just then still joins with them.
    pub former_labels: BTreeSet<String>,
    /// Likewise, taints.
    pub former_taints: BTreeSet<Taint>,
    /// Taints that it has had throughout, and that every node has therefore booted with.
    pub constant_taints: BTreeSet<Taint>,
    /// A digest of each of its `preBootstrapCommands`. Version 1 lacks them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub commands: Vec<String>,
    /// Keys of the tags that have been set, changed or removed since it was made.
    #[serde(default, skip_serializing_if = "is_default")]
    pub edited_tags: BTreeSet<String>,
    /// Another way to choose subnets than its shape's, which was found to give the same ones.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub same_network: Option<Shape>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub origin: Option<Origin>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adopted: Option<Adopted>,
}

/// The eksctl stack that the group began with. Every later revision inherits this.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Origin {
    pub stack_name: String,
    /// Those of eksctl's own that the spec left out. Workloads select on them.
    pub labels: BTreeMap<String, String>,
}

/// This very revision is eksctl's stack.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Adopted {
    /// Of its Auto Scaling group or managed group.
    pub group_name: String,
    /// If the spec named no role: a digest of its policies. eksctl's role is never edited, so others need new nodes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policies: Option<String>,
    /// A digest of the spec's SSH key and sources, since eksctl's template has only a name for the key.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ssh: Option<String>,
}

/// What was looked up once, when the revision was made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Resolved {
    pub role: Arn,
    /// Without one, a self-managed revision makes its own.
    pub profile: Option<Arn>,
    pub image: Image,
    pub subnets: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_gpus: bool,
    /// Those of the cluster's other nodes, if they take the place of the cluster security group.
    #[serde(default, skip_serializing_if = "is_default")]
    pub security_groups: Vec<String>,
    /// For Windows: how many pods a node has addresses for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pod_addresses: Option<u32>,
}

/// What changes in place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub min_size: u32,
    pub max_size: u32,
    /// The group's own, from which a revision's depart during a roll. Version 1 lacks them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bounds: Option<Bounds>,
    /// The `desiredCapacity` last applied; the live size may have moved since.
    pub desired_capacity: Option<u32>,
    pub labels: BTreeMap<String, String>,
    pub taints: BTreeSet<Taint>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub options: GroupOptions,
    /// Version 1 lacks them: they are those that the revision was made with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tags: Option<Tags>,
}

/// The fewest and the most nodes that a group may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bounds {
    pub min: u32,
    pub max: u32,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Settings {
    /// Fills in missing bounds as eksctl does for a new group. One that exists keeps its own, which `decide` has
    /// written into the spec by now.
    pub fn of(spec: &NodeGroupSpec) -> Self {
        let min_size =
            spec.min_size.or(spec.desired_capacity).unwrap_or(DEFAULT_SIZE.min(spec.max_size.unwrap_or(u32::MAX)));
        let lowest_max = min_size.max((spec.type_ == GroupType::Managed).into());
        let max_size = spec.max_size.or(spec.desired_capacity).unwrap_or_default().max(lowest_max);
        Self {
            min_size,
            max_size,
            bounds: Some(Bounds { min: min_size, max: max_size }),
            desired_capacity: spec.desired_capacity,
            labels: spec.labels.clone(),
            taints: spec.taints.iter().cloned().collect(),
            options: spec.options.clone(),
            tags: Some(Tags::of(spec)),
        }
    }
}

impl Record {
    /// A revision is made empty and then grown. A creation that gets only some of its instances is rolled back, with the
    /// nodes that have joined meanwhile and their pods.
    pub fn new(spec: &NodeGroupSpec, resolved: Resolved) -> Self {
        let settings = Settings { min_size: 0, desired_capacity: None, ..Settings::of(spec) };
        Self {
            type_: spec.type_,
            shape: Shape::of(spec),
            sequence: 0,
            roll_size: None,
            paused: false,
            verdict: None,
            canary: None,
            resolved,
            former_labels: BTreeSet::new(),
            former_taints: BTreeSet::new(),
            constant_taints: settings.taints.clone(),
            commands: spec.boot.pre_bootstrap_commands.iter().map(|command| short_hash(command)).collect(),
            edited_tags: BTreeSet::new(),
            same_network: None,
            origin: None,
            adopted: None,
            settings,
        }
    }

    /// The same revision, for a roll that keeps the group at `size`.
    pub fn for_roll(self, spec: &NodeGroupSpec, sequence: u32, size: u32) -> Self {
        Self { sequence, roll_size: Some(size), settings: Settings { min_size: 0, ..Settings::of(spec) }, ..self }
    }

    pub fn family(&self) -> AmiFamily {
        self.shape.family()
    }

    pub fn release(&self) -> Release {
        self.resolved.image.release_of(self.family())
    }

    /// Whether there is nothing in these settings to apply. What version 1 did not store is no reason for an update.
    pub fn has_settings(&self, settings: &Settings) -> bool {
        let bounds = self.settings.bounds.or(settings.bounds);
        settings.tags.as_ref().is_none_or(|tags| self.has_tags(tags))
            && *settings == Settings { bounds, tags: settings.tags.clone(), ..self.settings.clone() }
    }

    pub fn has_tags(&self, tags: &Tags) -> bool {
        self.settings.tags.as_ref().map_or_else(|| tags.are_in(&self.shape), |own| own == tags)
    }

    /// Whether a spec of this shape is known to choose the revision's subnets.
    pub fn has_network_of(&self, shape: &Shape) -> bool {
        self.same_network.iter().chain([&self.shape]).any(|own| own.has_network_of(shape))
    }

    /// EKS would replace the nodes for a new version of a managed group's. eksctl's is not Drover's to change.
    pub fn can_change_launch_template(&self) -> bool {
        self.type_ == GroupType::SelfManaged && self.adopted.is_none()
    }

    pub fn with_settings(&self, settings: Settings) -> Self {
        // Bounded, so that years of edits cannot outgrow the template. The latest are the ones that matter.
        fn former<'a, T: Ord + Clone + 'a>(all: impl Iterator<Item = &'a T>) -> BTreeSet<T> {
            all.take(100).cloned().collect()
        }
        let labels = self.settings.labels.keys().chain(&self.former_labels);
        let taints = self.settings.taints.iter().chain(&self.former_taints);
        Self {
            former_labels: former(labels.filter(|key| !settings.labels.contains_key(*key))),
            former_taints: former(taints.filter(|taint| !settings.taints.contains(taint))),
            constant_taints: &self.constant_taints & &settings.taints,
            settings,
            ..self.clone()
        }
    }
}
