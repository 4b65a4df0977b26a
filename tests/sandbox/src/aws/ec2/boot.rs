//! The record of how an instance booted.

use std::collections::BTreeMap;

use serde_json::Value;

/// What an instance's user data came to.
#[derive(Clone, Debug, PartialEq)]
pub struct Boot {
    /// `Amazon Linux 2023`, `Amazon Linux 2`, `Bottlerocket`, `Ubuntu` or `Windows`.
    pub system: &'static str,
    /// Those that the kubelet was given.
    pub labels: BTreeMap<String, String>,
    /// Each as `key=value:Effect`.
    pub taints: Vec<String>,
    pub kubelet_flags: Vec<String>,
    /// The part of the `KubeletConfiguration` that user data and the bootstrap have set.
    pub kubelet_config: Value,
    pub max_pods: u64,
    pub cluster_dns: Vec<String>,
    /// The scripts in the launch template's user data, decoded.
    pub scripts: Vec<String>,
    /// The simple commands that ran, as words after expansion.
    pub commands: Vec<Vec<String>>,
    /// Bottlerocket's, merged with EKS's.
    pub settings: Value,
}
