//! Nodes that do not exist yet.

use std::collections::BTreeMap;

use drover_crds::condition::{AVAILABLE, READY};
use drover_crds::{GroupType, NodeGroup, NodeType, Taint, keys};
use k8s_openapi::api::core::v1 as k8s;
use kube::ResourceExt;
use serde::Deserialize;

use super::{Node, NodeHealth, is_startup_taint};

/// The labels that a node gets from where and on what it is launched. A key that ends in a slash stands for all under it.
const OF_THE_INSTANCE: [&str; 8] = [
    "kubernetes.io/arch",
    "kubernetes.io/hostname",
    "beta.kubernetes.io/",
    "node.kubernetes.io/instance-type",
    "topology.kubernetes.io/",
    "topology.k8s.aws/",
    "topology.ebs.csi.aws.com/",
    "failure-domain.beta.kubernetes.io/",
];
const OS: &str = "kubernetes.io/os";

/// A node that could be launched, as far as it is known beforehand.
#[derive(Clone, Debug, PartialEq)]
pub struct Prospect {
    pub(super) node: Node,
    /// The labels that it may or may not get.
    pub(super) undecided: Vec<String>,
}

/// The `spec.template` of a Karpenter NodePool.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolTemplate {
    metadata: PoolMetadata,
    spec: PoolSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolMetadata {
    labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PoolSpec {
    taints: Vec<k8s::Taint>,
    requirements: Vec<k8s::NodeSelectorRequirement>,
}

impl Prospect {
    pub fn new(node: Node, undecided: Vec<String>) -> Self {
        Self { node, undecided }
    }

    /// The namespace and name of the NodeGroup that it would be in.
    pub fn group(&self) -> Option<(&str, &str)> {
        self.node.group()
    }

    /// A node of this group, if it works and cluster-autoscaler has room to add one.
    pub fn of_growing(group: &NodeGroup) -> Option<Self> {
        let status = group.status.as_ref()?;
        let works = status.progress.is_true(READY) || (status.rollout.is_some() && status.progress.is_true(AVAILABLE));
        let has_room = group.spec.max_size.is_some_and(|max| status.size < max);
        (works && has_room && group.metadata.deletion_timestamp.is_none()).then(|| Self::of_group(group))
    }

    /// A node of this group, by its spec alone.
    pub fn of_group(group: &NodeGroup) -> Self {
        let mut labels = group.spec.labels.clone();
        labels.insert(keys::NAMESPACE.into(), group.namespace().unwrap_or_default());
        labels.insert(keys::NODE_GROUP.into(), group.name_any());
        let is_windows = group.spec.family().node_type() == NodeType::Windows;
        labels.insert(OS.into(), if is_windows { "windows" } else { "linux" }.into());
        // Not EKS's name of the group, which no pod can know beforehand.
        let of_eks = (group.spec.type_ == GroupType::Managed).then(|| "eks.amazonaws.com/capacityType".into());
        let lasting = group.spec.taints.iter().filter(|taint| !is_startup_taint(&taint.key));
        Self::anywhere(labels, lasting.map(Taint::on_node).collect(), of_eks)
    }

    /// A node of this Karpenter NodePool, unless its spec cannot be read.
    pub fn of_node_pool(name: &str, pool: &serde_json::Value) -> Option<Self> {
        let PoolTemplate { metadata, spec } = PoolTemplate::deserialize(pool.pointer("/spec/template")?).ok()?;
        let mut labels = metadata.labels;
        labels.insert("karpenter.sh/nodepool".into(), name.into());
        let mut undecided = Vec::from([OS, "karpenter.sh/", "karpenter.k8s.aws/"].map(String::from));
        for requirement in spec.requirements {
            match (requirement.operator.as_str(), requirement.values.as_deref()) {
                ("In", Some([only])) => _ = labels.insert(requirement.key, only.clone()),
                _ => undecided.push(requirement.key),
            }
        }
        Some(Self::anywhere(labels, spec.taints, undecided))
    }

    fn anywhere(
        labels: BTreeMap<String, String>,
        taints: Vec<k8s::Taint>,
        more: impl IntoIterator<Item = String>,
    ) -> Self {
        let node = Node { health: NodeHealth::Ready, labels, taints, ..Node::default() };
        Self { node, undecided: OF_THE_INSTANCE.map(String::from).into_iter().chain(more).collect() }
    }
}
