//! What access policies allow: EKS's own authoriser, asked when RBAC has no opinion.

use serde_json::Value;

use crate::AccessEntry;
use crate::aws::eks::access::CLUSTER_ADMIN;
use crate::aws::wildcard_match;
use crate::kubernetes::text;

/// API groups with their resources, after Kubernetes's user-facing roles, which the policies resemble.
type Resources = &'static [(&'static str, &'static [&'static str])];

const WORKLOADS: Resources = &[
    ("", &["configmaps", "endpoints", "events", "persistentvolumeclaims", "pods", "replicationcontrollers"]),
    ("", &["serviceaccounts", "services"]),
    ("apps", &["daemonsets", "deployments", "replicasets", "statefulsets"]),
    ("autoscaling", &["horizontalpodautoscalers"]),
    ("batch", &["cronjobs", "jobs"]),
    ("networking.k8s.io", &["ingresses", "networkpolicies"]),
    ("policy", &["poddisruptionbudgets"]),
];
const READ_ONLY: Resources =
    &[("", &["bindings", "limitranges", "namespaces", "resourcequotas"]), ("apps", &["controllerrevisions"])];
const SECRETS: Resources = &[("", &["secrets"])];
const RBAC: Resources = &[("rbac.authorization.k8s.io", &["rolebindings", "roles"])];

/// Whether an entry's policies allow what the spec of a `SubjectAccessReview` asks.
pub fn allows(entry: &AccessEntry, review: &Value) -> bool {
    let request = &review["resourceAttributes"];
    let namespace = text(&request["namespace"]);
    entry.policies.iter().any(|(name, namespaces)| {
        let is_in_scope = namespaces.is_empty()
            || (!namespace.is_empty() && namespaces.iter().any(|pattern| wildcard_match(pattern, namespace)));
        is_in_scope && (name == CLUSTER_ADMIN || (request.is_object() && permits(name, request)))
    })
}

fn permits(policy: &str, request: &Value) -> bool {
    let (verb, subresource) = (text(&request["verb"]), text(&request["subresource"]));
    let is_among = |resources: Resources| {
        let (group, resource) = (text(&request["group"]), text(&request["resource"]));
        resources.iter().any(|(own, names)| *own == group && names.contains(&resource))
    };
    let reads = ["get", "list", "watch"].contains(&verb);
    let writes = ["create", "update", "patch", "delete", "deletecollection"].contains(&verb);
    let views =
        reads && (is_among(WORKLOADS) || is_among(READ_ONLY)) && ["", "log", "scale", "status"].contains(&subresource);
    let edits = views || ((reads || writes) && (is_among(WORKLOADS) || is_among(SECRETS)) && subresource != "status");
    match policy {
        "AmazonEKSAdminViewPolicy" => reads,
        "AmazonEKSViewPolicy" => views,
        "AmazonEKSEditPolicy" => edits,
        "AmazonEKSAdminPolicy" => edits || ((reads || writes) && is_among(RBAC)),
        _ => false,
    }
}
