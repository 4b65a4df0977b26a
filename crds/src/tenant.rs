//! A namespace that may use a cluster within limits.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Tenant {
    /// The namespace. For `shop`, usernames begin with `shop:`, and the keys of labels, tags and a taint with `shop/`.
    #[schemars(with = "rules::TenantNamespace")]
    pub namespace: String,
    /// The most that its groups' `maxSize` may add up to. Defaults to 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 0, max = 100_000))]
    pub max_nodes: Option<u32>,
    /// The instance types that its groups may use. Each may hold `*`, as in `m7*`. Defaults to none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::InstanceTypePattern>", length(max = 32))]
    pub instance_types: Vec<String>,
    /// The roles that its groups may name in `iam.instanceRoleARN`. Otherwise Drover makes each group's role.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::TenantRoleArn>", length(max = 16))]
    pub node_roles: Vec<String>,
    /// The Kubernetes groups that its mappings may give. Each may end in `*`, as in `shop:*`. Defaults to none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::GroupPattern>", length(max = 32))]
    pub groups: Vec<String>,
}
