//! eksctl's part: the stacks that it makes for a cluster and its node groups.

mod self_managed;
mod templates;
mod user_data;

use std::collections::BTreeMap;

pub use self::templates::{Blueprint, cluster_template};
use crate::aws::Tags;

/// The first to protect its stacks against termination.
const VERSION: &str = "0.218.0";

/// A node group as eksctl's configuration describes it.
#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent switches, as in eksctl")]
pub struct EksctlGroup {
    pub name: String,
    pub is_managed: bool,
    /// As for [`Eks::image_of`](crate::Eks::image_of). To EKS, Ubuntu is a custom image.
    pub ami_type: String,
    pub instance_types: Vec<String>,
    pub spot: bool,
    pub min: u32,
    pub size: u32,
    pub max: u32,
    pub volume_size: u32,
    pub private_networking: bool,
    pub labels: BTreeMap<String, String>,
    /// Each as `key=value:Effect`.
    pub taints: Vec<String>,
    pub tags: BTreeMap<String, String>,
    pub pre_bootstrap_commands: Vec<String>,
    pub max_pods: Option<u32>,
    /// Without it or a profile, the stack has a role of its own.
    pub role_arn: Option<String>,
    pub profile_arn: Option<String>,
    /// Those to attach besides eksctl's own.
    pub security_groups: Vec<String>,
    /// Older releases import the subnets from the cluster's stack.
    pub imports_subnets: bool,
}

impl EksctlGroup {
    /// Two `m5.large` of Amazon Linux 2023 in the public subnets, within 1 and 4.
    pub fn self_managed(name: &str) -> Self {
        Self {
            name: name.into(),
            is_managed: false,
            ami_type: "AL2023_x86_64_STANDARD".into(),
            instance_types: vec!["m5.large".into()],
            spot: false,
            min: 1,
            size: 2,
            max: 4,
            volume_size: 80,
            private_networking: false,
            labels: BTreeMap::new(),
            taints: Vec::new(),
            tags: BTreeMap::new(),
            pre_bootstrap_commands: Vec::new(),
            max_pods: None,
            role_arn: None,
            profile_arn: None,
            security_groups: Vec::new(),
            imports_subnets: false,
        }
    }

    /// The same as a managed group.
    pub fn managed(name: &str) -> Self {
        Self { is_managed: true, ..Self::self_managed(name) }
    }

    pub(crate) fn stack_tags(&self, cluster: &str) -> Tags {
        let older = (!self.is_managed).then(|| ("eksctl.io/v1alpha2/nodegroup-name".into(), self.name.clone()));
        cluster_tags(cluster).into_iter().chain(self.own_tags()).chain(older).collect()
    }

    /// The user's, and those that name the group.
    fn own_tags(&self) -> Tags {
        let kind = if self.is_managed { "managed" } else { "unmanaged" };
        self.tags
            .clone()
            .into_iter()
            .chain(prefixed([("nodegroup-name", &self.name), ("nodegroup-type", kind)]))
            .collect()
    }
}

pub fn cluster_stack(cluster: &str) -> String {
    format!("eksctl-{cluster}-cluster")
}

pub fn group_stack(cluster: &str, group: &str) -> String {
    format!("eksctl-{cluster}-nodegroup-{group}")
}

pub fn cluster_tags(cluster: &str) -> Tags {
    let mut tags = prefixed([("cluster-name", cluster), ("eksctl-version", VERSION)]);
    tags.insert("eksctl.cluster.k8s.io/v1alpha1/cluster-name".into(), cluster.into());
    tags
}

fn prefixed(pairs: [(&str, &str); 2]) -> Tags {
    pairs.map(|(key, value)| (format!("alpha.eksctl.io/{key}"), value.to_owned())).into()
}
