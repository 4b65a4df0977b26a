use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{CustomResource, ResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Freeze, MaintenanceWindow, Progress, ReleasePolicy, Tenant, rules};

#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "eks.drover.dev",
    version = "v1alpha1",
    kind = "WorkloadCluster",
    doc = "Points at an existing EKS cluster. Drover never creates or deletes one.",
    shortname = "wc",
    category = "drover",
    status = "WorkloadClusterStatus",
    derive = "PartialEq",
    printcolumn(name = "Region", type_ = "string", json_path = ".spec.region"),
    printcolumn(name = "Version", type_ = "string", json_path = ".status.version"),
    printcolumn(name = "ARN", type_ = "string", json_path = ".status.arn", priority = 1)
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = rules::workload_cluster()))]
pub struct WorkloadClusterSpec {
    /// The cluster's name in EKS. Defaults to `metadata.name`. Immutable.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::EksName>")]
    pub name: Option<String>,
    /// The cluster's AWS region. Immutable.
    #[schemars(with = "rules::Region")]
    pub region: String,
    /// The namespaces that are trusted with this cluster. Whoever can create a resource there can become the cluster's
    /// administrator. Removing a namespace freezes its resources and deletes nothing.
    #[schemars(with = "Vec<rules::NamespaceName>", length(max = 256))]
    pub allowed_namespaces: Vec<String>,
    /// The namespaces that may use this cluster within limits. Tightening one revokes the people's grants that it no
    /// longer allows, and leaves nodes as they are. Removing one freezes its resources.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 128), extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["namespace"]))]
    pub tenants: Vec<Tenant>,
    /// A role to assume for everything concerning this cluster, such as one in another account.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assume_role: Option<AssumeRole>,
    /// A service role for CloudFormation, so that Drover itself needs no right to make IAM or EC2 resources.
    #[serde(rename = "cloudFormationRoleARN", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::RoleArn>")]
    pub cloud_formation_role_arn: Option<String>,
    /// Principals whose access Drover never changes. List the cluster's creator, whom aws-auth does not show.
    #[serde(rename = "protectedARNs", default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(with = "Vec<rules::PrincipalArn>", length(max = 64))]
    pub protected_arns: Vec<String>,
    /// Where grants are written. `Auto`, the default, means aws-auth wherever the cluster reads it, and access entries
    /// otherwise; a node role also gets an entry wherever it can. `Both` adds an access entry to each grant;
    /// `AccessEntries` then takes the grants out of aws-auth.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub access_backend: Option<AccessBackend>,
    /// When nodes may be replaced. Defaults to always. When a window closes, the nodes begun on are finished.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub maintenance_windows: Vec<MaintenanceWindow>,
    /// When no roll may go on, whatever the windows. Repairs, rollbacks and a certificate authority's deadline go ahead.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub freezes: Vec<Freeze>,
    /// Which releases a group with `releaseVersion: Latest` may take. By default, each as soon as AWS recommends it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub releases: Option<ReleasePolicy>,
    /// How many groups may replace their nodes at once. Defaults to 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<i32>", range(min = 1, max = 1000))]
    pub max_concurrent_rollouts: Option<u32>,
    /// Suspends every resource that names this cluster. Grants already made are still restored.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct AssumeRole {
    /// The role's ARN.
    #[schemars(with = "rules::RoleArn")]
    pub arn: String,
    /// The value that the role's trust policy expects as `sts:ExternalId`.
    #[serde(rename = "externalID", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rules::ExternalId>")]
    pub external_id: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AccessBackend {
    #[default]
    Auto,
    Both,
    AccessEntries,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadClusterStatus {
    #[serde(flatten)]
    pub progress: Progress,
    /// The cluster's ARN, recorded when it was first reached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub arn: Option<String>,
    /// The control plane's Kubernetes version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    /// `CONFIG_MAP`, `API_AND_CONFIG_MAP` or `API`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authentication_mode: Option<String>,
    /// The earliest `expiresAt` of the grants that have not ended. If it is in the past, one has outlived its time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_expiry: Option<Time>,
}

impl WorkloadCluster {
    pub fn eks_name(&self) -> String {
        self.spec.name.clone().unwrap_or_else(|| self.name_any())
    }

    pub fn allows(&self, namespace: &str) -> bool {
        self.spec.allowed_namespaces.iter().any(|allowed| allowed == namespace) || self.tenant(namespace).is_some()
    }

    pub fn tenant(&self, namespace: &str) -> Option<&Tenant> {
        self.spec.tenants.iter().find(|tenant| tenant.namespace == namespace)
    }

    /// The names of the WorkloadClusters whose releases it follows.
    pub fn followed(&self) -> &[String] {
        self.spec.releases.as_ref().map_or(&[], |releases| &releases.follow)
    }

    pub fn recorded_arn(&self) -> Option<&str> {
        self.status.as_ref()?.arn.as_deref()
    }
}
