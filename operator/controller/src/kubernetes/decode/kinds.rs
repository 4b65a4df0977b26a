//! What may be left out of each kind of object.

use drover_crds::limits::{self, Limit};
use drover_crds::{IdentityMapping, NodeGroup, WorkloadCluster};
use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet, StatefulSet};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{ConfigMap, Node, PersistentVolume, PersistentVolumeClaim, Pod, Service};
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use kube::api::{DynamicObject, ObjectMeta};
use kube::core::PartialObjectMeta;
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub trait Decode: Clone + DeserializeOwned {
    const RULES: Rules = Rules::FOREIGN;
}

pub struct Rules {
    pub limits: &'static [Limit],
    /// Fields that no decision rests on. An object that decodes without them is as good as whole.
    pub unused: &'static [&'static str],
    /// Likewise, once it is being deleted.
    pub unused_by_deletion: &'static [&'static str],
    /// The least that decodes.
    pub blank: &'static str,
}

impl Rules {
    /// Whatever its size, an object decodes whole or not at all.
    pub const WHOLE: Self = Self { limits: &[], ..Self::FOREIGN };
    const FOREIGN: Self = Self { limits: limits::FOREIGN, unused: &[], unused_by_deletion: &[], blank: "{}" };
    const OWN: Self =
        Self { limits: limits::RESOURCE, unused: &["metadata.labels", "metadata.ownerReferences"], ..Self::FOREIGN };
}

impl Decode for WorkloadCluster {
    const RULES: Rules =
        Rules { blank: r#"{"metadata":{},"spec":{"region":"","allowedNamespaces":[]}}"#, ..Rules::OWN };
}

impl Decode for IdentityMapping {
    const RULES: Rules = Rules { blank: r#"{"metadata":{},"spec":{"cluster":""}}"#, ..Rules::OWN };
}

impl Decode for NodeGroup {
    const RULES: Rules = Rules {
        limits: limits::NODE_GROUP,
        // These only shape new stacks.
        unused_by_deletion: &[
            "spec.kubeletExtraConfig",
            "spec.bottlerocket.settings",
            "spec.iam.attachPolicy",
            "spec.instanceSelector",
            "spec.preBootstrapCommands",
        ],
        blank: r#"{"metadata":{},"spec":{"cluster":"","type":"SelfManaged"}}"#,
        ..Rules::OWN
    };
}

impl Decode for Node {
    const RULES: Rules = Rules { unused: &["status.images"], ..Rules::FOREIGN };
}

impl Decode for Pod {
    const RULES: Rules = Rules {
        unused: &[
            "spec.containers.args",
            "spec.containers.command",
            "spec.containers.env",
            "spec.containers.ports",
            "spec.containers.volumeMounts",
            "spec.initContainers.args",
            "spec.initContainers.command",
            "spec.initContainers.env",
            "spec.initContainers.volumeMounts",
            "spec.ephemeralContainers",
        ],
        ..Rules::FOREIGN
    };
}

const POD_OWNER: Rules =
    Rules { unused: &["spec.template.spec.containers", "spec.template.spec.initContainers"], ..Rules::FOREIGN };

impl Decode for Deployment {}

impl Decode for ReplicaSet {
    const RULES: Rules = POD_OWNER;
}

impl Decode for StatefulSet {
    const RULES: Rules = POD_OWNER;
}

/// Few ConfigMaps and Leases are read, and they are written back, so they may lose nothing.
impl Decode for ConfigMap {
    const RULES: Rules = Rules::WHOLE;
}

impl Decode for Lease {
    const RULES: Rules = Rules::WHOLE;
}

impl Decode for PartialObjectMeta<Node> {
    const RULES: Rules = Rules::WHOLE;
}

impl Decode for DynamicObject {}
impl Decode for PersistentVolume {}
impl Decode for PersistentVolumeClaim {}
impl Decode for PodDisruptionBudget {}
impl Decode for Service {}

/// An object of any kind, of which only the metadata was asked for.
#[derive(Clone, Deserialize)]
pub struct Head {
    #[serde(default)]
    pub metadata: ObjectMeta,
}

impl Decode for Head {}
