use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{DeletionPolicy, NodeType, Progress, rules};

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "eks.drover.dev",
    version = "v1alpha1",
    kind = "IdentityMapping",
    doc = "Lets an IAM role, user or account sign in to a workload cluster.",
    namespaced,
    shortname = "idm",
    category = "drover",
    status = "IdentityMappingStatus",
    derive = "PartialEq",
    printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.cluster"),
    printcolumn(name = "Username", type_ = "string", json_path = ".spec.username"),
    printcolumn(name = "ARN", type_ = "string", json_path = ".spec.arn", priority = 1),
    printcolumn(name = "Permission set", type_ = "string", json_path = ".spec.permissionSet", priority = 1),
    printcolumn(name = "Expires", type_ = "string", json_path = ".spec.expiresAt", priority = 1)
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::identity_mapping()))]
pub struct IdentityMappingSpec {
    /// The name of a WorkloadCluster. Immutable.
    #[schemars(with = "rules::ClusterRef")]
    pub cluster: String,
    /// An IAM role or user. Write it with its path; Drover writes the form that matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::PrincipalArn>")]
    pub arn: Option<String>,
    /// The name of an IAM Identity Center permission set, instead of `arn`. Drover finds its role in the cluster's
    /// account, and follows when that is made again with another suffix.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::PermissionSetName>")]
    pub permission_set: Option<String>,
    /// An AWS account, instead of `arn`. Its callers sign in under their own ARNs, with no groups.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::AccountId>")]
    pub account: Option<String>,
    /// The Kubernetes username, which may hold templates such as `{{SessionName}}`. Defaults to the ARN.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::Username>")]
    pub username: Option<String>,
    /// The Kubernetes groups.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::GroupName>", length(max = 64))]
    pub groups: Vec<String>,
    /// EKS access policies, which add to what RBAC allows. They need an access entry, which is made wherever the
    /// cluster's authentication mode has them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 20), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["policyARN"]))]
    pub access_policies: Vec<AccessPolicy>,
    /// Maps the role of nodes that Drover does not make, such as Karpenter's. It may be shared with node groups.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node_type: Option<NodeType>,
    /// When the grant ends, such as `2027-01-05T18:00:00Z`, even if the mapping is suspended, held or gone by then.
    /// Until then it takes the place of a permanent mapping of the same principal.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::Moment>")]
    pub expires_at: Option<Time>,
    /// Takes over a grant that someone else has made: the mapping may replace it, and deleting the mapping revokes it.
    /// It covers a principal that the mapping no longer names only if it was set while the mapping did.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub adopt: bool,
    /// `Delete`, the default, revokes the grant with the resource; `Orphan` leaves it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_policy: Option<DeletionPolicy>,
    /// Keeps the grant as it is. Edits and deletion wait until it is resumed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AccessPolicy {
    /// Such as `arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy`.
    #[serde(rename = "policyARN")]
    #[schemars(with = "rules::AccessPolicyArn")]
    pub policy_arn: String,
    /// Where the policy applies.
    pub access_scope: AccessScope,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = rules::access_scope()))]
pub struct AccessScope {
    /// `cluster` or `namespace`.
    #[serde(rename = "type")]
    pub type_: AccessScopeType,
    /// For the type `namespace`: their names, which may hold `*`, as in `dev-*`. They need not exist.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::NamespacePattern>", length(max = 64))]
    pub namespaces: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AccessScopeType {
    Cluster,
    Namespace,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct IdentityMappingStatus {
    #[serde(flatten)]
    pub progress: Progress,
}
