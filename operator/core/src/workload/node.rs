use std::collections::BTreeMap;

use drover_crds::keys;
use jiff::Timestamp;
use k8s_openapi::api::core::v1 as k8s;

use super::Resources;
use crate::by_instance::OfInstance;

/// The taints with which cluster-autoscaler and Karpenter mark a node that they are removing.
const REMOVAL_TAINTS: [&str; 2] = ["ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"];

/// The conditions of EKS's monitoring agent, which are bad when `False`.
const BAD_WHEN_FALSE: [&str; 5] =
    ["AcceleratedHardwareReady", "ContainerRuntimeReady", "KernelReady", "NetworkingReady", "StorageReady"];
/// Those of node-problem-detector, which are bad when `True`.
const BAD_WHEN_TRUE: [&str; 7] = [
    "CorruptDockerOverlay2",
    "FrequentContainerdRestart",
    "FrequentDockerRestart",
    "FrequentKubeletRestart",
    "FrequentUnregisterNetDevice",
    "KernelDeadlock",
    "ReadonlyFilesystem",
];

/// The little of a Node that matters here; thousands are kept in memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Node {
    pub name: String,
    pub instance_id: String,
    pub registered: Option<Timestamp>,
    pub health: NodeHealth,
    /// That it is not Ready, or else its oldest bad condition.
    pub fault: Option<NodeFault>,
    pub is_cordoned: bool,
    /// `None` until its kubelet has said.
    pub allocatable: Option<Resources>,
    pub attached_volumes: usize,
    /// A volume that no pod uses is still attached, so no other node can have it yet.
    pub is_detaching: bool,
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<k8s::Taint>,
    /// Only those that Drover sets or obeys.
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NodeFault {
    pub condition: &'static str,
    pub since: Timestamp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeHealth {
    /// It was Ready, or has stopped reporting.
    Lost,
    /// It has not been Ready yet.
    #[default]
    Starting,
    Ready,
}

impl From<k8s::Node> for Node {
    fn from(node: k8s::Node) -> Self {
        let (health, fault) = (NodeHealth::of(&node), NodeFault::of(&node));
        let spec = node.spec.unwrap_or_default();
        let mut annotations = node.metadata.annotations.unwrap_or_default();
        annotations.retain(|key, _| {
            key.starts_with(keys::PREFIX) || [keys::NO_SCALE_DOWN, keys::DO_NOT_DISRUPT].contains(&key.as_str())
        });
        let status = node.status.unwrap_or_default();
        let (attached, in_use) =
            (status.volumes_attached.unwrap_or_default(), status.volumes_in_use.unwrap_or_default());
        Self {
            name: node.metadata.name.unwrap_or_default(),
            instance_id: spec.provider_id.as_deref().and_then(|id| id.rsplit('/').next()).unwrap_or_default().into(),
            registered: node.metadata.creation_timestamp.map(|time| time.0),
            health,
            fault,
            is_cordoned: spec.unschedulable.unwrap_or(false),
            allocatable: status.allocatable.as_ref().map(Resources::from),
            attached_volumes: attached.len(),
            is_detaching: attached.iter().any(|volume| !in_use.contains(&volume.name)),
            labels: node.metadata.labels.unwrap_or_default(),
            taints: spec.taints.unwrap_or_default(),
            annotations,
        }
    }
}

impl OfInstance for Node {
    fn instance_id(&self) -> &str {
        &self.instance_id
    }
}

impl Node {
    /// The namespace and name in its labels.
    pub fn group(&self) -> Option<(&str, &str)> {
        Some((self.labels.get(keys::NAMESPACE)?, self.labels.get(keys::NODE_GROUP)?))
    }

    pub fn zone(&self) -> Option<&str> {
        self.labels.get("topology.kubernetes.io/zone").map(String::as_str)
    }

    pub fn is_ready(&self) -> bool {
        self.health == NodeHealth::Ready
    }

    /// Whether the scheduler would put a pod there now, its taints aside.
    pub fn takes_pods(&self) -> bool {
        self.is_ready() && !self.is_cordoned && !self.is_being_scaled_down() && self.unreadable().is_none()
    }

    /// Why a part of it is unknown.
    pub fn unreadable(&self) -> Option<&str> {
        self.annotations.get(keys::UNREADABLE).map(String::as_str)
    }

    pub fn offers_gpus(&self) -> bool {
        self.allocatable.as_ref().is_some_and(Resources::has_gpus)
    }

    pub fn draining_since(&self) -> Option<Timestamp> {
        self.time(keys::DRAINING_SINCE)
    }

    pub fn ends_at(&self) -> Option<Timestamp> {
        self.time(keys::ENDS_AT)
    }

    pub fn usable_since(&self) -> Option<Timestamp> {
        self.time(keys::USABLE_SINCE)
    }

    pub fn is_rejected(&self) -> bool {
        self.annotations.contains_key(keys::REJECTED)
    }

    /// Whether it would be cordoned even if Drover were not draining it.
    pub fn is_set_aside(&self) -> bool {
        if self.draining_since().is_some() {
            self.annotations.contains_key(keys::WAS_CORDONED)
        } else {
            self.is_cordoned
        }
    }

    pub fn is_being_scaled_down(&self) -> bool {
        self.taints.iter().any(|taint| REMOVAL_TAINTS.contains(&taint.key.as_str()))
    }

    /// The taints that keep pods off it. That of a cordon follows [`Self::is_cordoned`] late, so it is left out.
    pub fn blocking_taints(&self) -> impl Iterator<Item = &k8s::Taint> {
        self.taints.iter().filter(|taint| taint.effect != "PreferNoSchedule" && taint.key != super::pod::CORDON_TAINT)
    }

    /// Whether it has been uncordoned, and the cordon's taint still keeps pods off it.
    pub fn is_reopening(&self) -> bool {
        !self.is_cordoned && self.taints.iter().any(|taint| taint.key == super::pod::CORDON_TAINT)
    }

    pub fn startup_taint(&self) -> Option<&k8s::Taint> {
        self.blocking_taints().find(|taint| is_startup_taint(&taint.key))
    }

    /// Whether it cannot run pods, by no choice of a person's.
    pub fn is_broken(&self) -> bool {
        !self.is_ready() || self.is_rejected() || self.startup_taint().is_some()
    }

    /// Whether it counts towards its group's capacity. It still does while Drover drains it.
    pub fn is_usable(&self) -> bool {
        !self.is_broken() && !self.is_set_aside()
    }

    fn time(&self, annotation: &str) -> Option<Timestamp> {
        self.annotations.get(annotation)?.parse().ok()
    }
}

impl NodeFault {
    fn of(node: &k8s::Node) -> Option<Self> {
        let registered = node.metadata.creation_timestamp.as_ref();
        let faults = node.status.as_ref()?.conditions.iter().flatten().filter_map(|condition| {
            let bad: &[&str] = match (condition.type_.as_str(), condition.status.as_str()) {
                ("Ready", "True") => &[],
                ("Ready", _) => &["Ready"],
                (_, "False") => &BAD_WHEN_FALSE,
                (_, "True") => &BAD_WHEN_TRUE,
                _ => &[],
            };
            // A node's clock can be wrong by years.
            let since = condition.last_transition_time.as_ref().max(registered)?.0;
            Some(Self { condition: bad.iter().find(|name| **name == condition.type_)?, since })
        });
        faults.min_by_key(|fault| (fault.condition != "Ready", fault.since))
    }
}

impl NodeHealth {
    fn of(node: &k8s::Node) -> Self {
        let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let Some(ready) = conditions.find(|condition| condition.type_ == "Ready") else { return Self::Starting };
        let times = ready.last_transition_time.as_ref().zip(node.metadata.creation_timestamp.as_ref());
        let is_as_registered =
            times.is_none_or(|(changed, created)| changed.0.duration_since(created.0).as_secs() <= 1);
        match ready.status.as_str() {
            "True" => Self::Ready,
            "False" if is_as_registered => Self::Starting,
            _ => Self::Lost,
        }
    }
}

/// Whether an agent removes this taint once the node is fit for use, as Cilium does `node.cilium.io/agent-not-ready`.
pub fn is_startup_taint(key: &str) -> bool {
    const SIGNS: [&str; 7] =
        ["notready", "unready", "startuptaint", "ignoretaint", "uninitialized", "unregistered", "readiness.k8s.io/"];
    let key = key.to_lowercase().replace(['-', '_'], "");
    SIGNS.iter().any(|sign| key.contains(sign))
}

/// Kubernetes, EKS and each CSI driver have a label of their own for it.
pub fn is_zone_label(key: &str) -> bool {
    key.ends_with("/zone") || key.ends_with("/zone-id")
}

/// As kubectl writes it.
pub fn taint_text(taint: &k8s::Taint) -> String {
    let value = taint.value.as_ref().filter(|value| !value.is_empty()).map(|value| format!("={value}"));
    format!("{}{}:{}", taint.key, value.unwrap_or_default(), taint.effect)
}
