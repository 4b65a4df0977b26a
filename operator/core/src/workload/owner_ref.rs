//! How a pod names its controller.

use std::fmt;

/// A pod's controller.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OwnerRef {
    pub kind: OwnerKind,
    pub namespace: String,
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum OwnerKind {
    ReplicaSet,
    StatefulSet,
    DaemonSet,
    Job,
    /// The pod is the mirror of a static one.
    Node,
    /// A controller whose ways Drover does not know.
    Other,
}

impl OwnerKind {
    pub fn of(api_version: &str, kind: &str) -> Self {
        match (api_version, kind) {
            ("apps/v1", "ReplicaSet") => Self::ReplicaSet,
            ("apps/v1", "StatefulSet") => Self::StatefulSet,
            (_, "DaemonSet") => Self::DaemonSet,
            ("batch/v1", "Job") => Self::Job,
            ("v1", "Node") => Self::Node,
            _ => Self::Other,
        }
    }

    /// Whether it keeps a known number of pods running, so that their arrival can be awaited.
    pub fn has_replicas(self) -> bool {
        matches!(self, Self::ReplicaSet | Self::StatefulSet)
    }
}

impl fmt::Display for OwnerRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {}/{}", self.kind, self.namespace, self.name)
    }
}
