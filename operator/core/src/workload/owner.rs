use super::Pod;

/// A ReplicaSet or StatefulSet, as it is now.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Owner {
    pub replicas: u32,
    /// Its template names a node, so its pods can run nowhere else.
    pub is_pinned: bool,
    pub pods: Vec<Pod>,
}
