//! The tags that cluster-autoscaler goes by.

/// What they begin with.
pub const AUTOSCALER_TAGS: &str = "k8s.io/cluster-autoscaler/";

/// Those by which it finds a group.
pub fn discovery_tags(cluster: &str) -> [(String, String); 2] {
    [("enabled", "true"), (cluster, "owned")].map(|(key, value)| (format!("{AUTOSCALER_TAGS}{key}"), value.into()))
}
