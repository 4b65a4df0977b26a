//! What users have said in so many words.

use serde_json::Value;

use crate::kubernetes::objects::{annotation, is_being_deleted, name};
use crate::kubernetes::{Change, text};
use crate::records::{Records, WORKLOAD_CLUSTER};

pub const CONFIRM_DELETE: &str = "eks.drover.dev/confirm-delete";

pub fn confirms(resource: &Value) -> bool {
    annotation(resource, CONFIRM_DELETE) == Some("true")
}

pub fn orphans(resource: &Value) -> bool {
    resource["spec"]["deletionPolicy"] == "Orphan" || annotation(resource, "eks.drover.dev/orphan") == Some("true")
}

impl Records {
    /// Whether a NodeGroup or mapping, or else its WorkloadCluster as it was at a revision, confirms a deletion.
    pub fn is_confirmed(&self, resource: &Value, revision: u64) -> bool {
        confirms(resource) || self.cluster_of(resource, revision).is_some_and(|cluster| confirms(&cluster.object))
    }

    /// The last change by a revision of the WorkloadCluster that a resource names.
    pub fn cluster_of(&self, resource: &Value, revision: u64) -> Option<&Change> {
        self.revisions_of(WORKLOAD_CLUSTER)
            .rfind(|change| change.revision <= revision && resource["spec"]["cluster"] == name(&change.object))
    }

    /// The WorkloadClusters that pointed at an EKS cluster at a revision.
    pub fn pointing_at(&self, cluster: &str, revision: u64) -> impl Iterator<Item = &Value> {
        self.live_at(WORKLOAD_CLUSTER, revision)
            .filter(move |it| it["spec"]["name"].as_str().unwrap_or(text(&it["metadata"]["name"])) == cluster)
    }

    /// Whether a resource's WorkloadCluster was being deleted at a revision.
    pub fn is_cluster_going(&self, resource: &Value, revision: u64) -> bool {
        self.cluster_of(resource, revision).is_some_and(|it| !it.deleted && is_being_deleted(&it.object))
    }
}
