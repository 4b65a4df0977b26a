use std::fmt::Debug;

use drover_crds::{
    IdentityMapping, IdentityMappingStatus, NodeGroup, NodeGroupStatus, Progress, WorkloadCluster,
    WorkloadClusterStatus, keys,
};
use kube::{Api, Client, Resource, ResourceExt};
use serde::Serialize;

use crate::kubernetes::Decode;

/// One of Drover's three kinds.
pub trait Kind: Resource<DynamicType = ()> + Clone + Debug + Decode + Send + Sync + 'static {
    type Status: Clone + Default + PartialEq + Serialize + Send + Sync;

    fn api(&self, client: &Client) -> Api<Self>;
    /// The name of its WorkloadCluster.
    fn cluster(&self) -> &str;
    fn status(&self) -> Self::Status;
    fn progress(status: &mut Self::Status) -> &mut Progress;
}

macro_rules! status_of {
    ($status:ty) => {
        type Status = $status;

        fn status(&self) -> $status {
            self.status.clone().unwrap_or_default()
        }

        fn progress(status: &mut $status) -> &mut Progress {
            &mut status.progress
        }
    };
}

impl Kind for WorkloadCluster {
    status_of!(WorkloadClusterStatus);

    fn api(&self, client: &Client) -> Api<Self> {
        Api::all(client.clone())
    }

    fn cluster(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }
}

impl Kind for NodeGroup {
    status_of!(NodeGroupStatus);

    fn api(&self, client: &Client) -> Api<Self> {
        Api::namespaced(client.clone(), &self.namespace().unwrap_or_default())
    }

    fn cluster(&self) -> &str {
        &self.spec.cluster
    }
}

impl Kind for IdentityMapping {
    status_of!(IdentityMappingStatus);

    fn api(&self, client: &Client) -> Api<Self> {
        Api::namespaced(client.clone(), &self.namespace().unwrap_or_default())
    }

    fn cluster(&self) -> &str {
        &self.spec.cluster
    }
}

/// The reconcile-now annotation's value.
pub fn nudge<K: Kind>(object: &K) -> Option<&String> {
    object.annotations().get(keys::RECONCILE_NOW)
}

/// Leaves out what would only fill the cache.
pub fn trim<K: Kind>(object: &mut K) {
    object.annotations_mut().retain(|key, _| key.starts_with(keys::PREFIX));
    let metadata = object.meta_mut();
    (metadata.managed_fields, metadata.labels, metadata.owner_references) = (None, None, None);
}
