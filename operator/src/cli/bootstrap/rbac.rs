//! All that the operator may do in a workload cluster.

use drover_core::access::salvage;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use drover_controller::kubernetes::FIELD_MANAGER;
use drover_controller::workload::config_maps::{self, AWS_AUTH, LEDGER};
use drover_controller::workload::{AUTOSCALER_CONFIG_MAP, CNI_CONFIG_MAP, LEASE, NAMESPACE};

/// The Kubernetes group of the operator's role.
pub const GROUP: &str = "drover:operators";
/// Not the name of the chart's roles: the management cluster may be a workload cluster too.
pub const NAME: &str = "drover:workload";

const RBAC: &str = "rbac.authorization.k8s.io";

pub fn objects() -> [Value; 4] {
    let leases = "coordination.k8s.io";
    let to_drain = json!([
        {"apiGroups": [""], "resources": ["nodes"], "verbs": ["get", "list", "watch", "patch"]},
        // A pod is deleted only when AWS is about to end its node.
        {"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "delete"]},
        {"apiGroups": [""], "resources": ["pods/eviction"], "verbs": ["create"]},
        // To see whether pods have somewhere to go, and that they arrive.
        {"apiGroups": [""], "resources": ["persistentvolumeclaims", "persistentvolumes"], "verbs": ["get"]},
        {"apiGroups": [""], "resources": ["services"], "verbs": ["list"]},
        {"apiGroups": ["apps"], "resources": ["replicasets", "statefulsets"], "verbs": ["get"]},
        {"apiGroups": ["policy"], "resources": ["poddisruptionbudgets"], "verbs": ["list"]},
        {"apiGroups": ["karpenter.sh"], "resources": ["nodepools"], "verbs": ["list"]},
        {"apiGroups": ["events.k8s.io"], "resources": ["events"], "verbs": ["create"]},
    ]);
    let on_config_maps = |names: &[&str], verbs| {
        json!({
            "apiGroups": [""],
            "resources": ["configmaps"],
            "resourceNames": names,
            "verbs": verbs,
        })
    };
    let to_keep_access = json!([
        on_config_maps(&config_maps::ALL, vec!["get", "list", "watch"]),
        on_config_maps(&[AWS_AUTH, LEDGER], vec!["patch"]),
        on_config_maps(&[CNI_CONFIG_MAP, AUTOSCALER_CONFIG_MAP], vec!["get"]),
        on_config_maps(&[LEDGER, salvage::CONFIG_MAP], vec!["update"]),
        {"apiGroups": [leases], "resources": ["leases"], "resourceNames": [LEASE], "verbs": ["get", "update"]},
        // RBAC cannot limit a create to certain names.
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["create"]},
        {"apiGroups": [leases], "resources": ["leases"], "verbs": ["create"]},
    ]);
    let [cluster_role, cluster_binding] = bound("ClusterRole", &json!({"name": NAME}), &to_drain);
    let [role, binding] = bound("Role", &json!({"name": NAME, "namespace": NAMESPACE}), &to_keep_access);
    [cluster_role, cluster_binding, role, binding]
}

/// A role, and its binding to the operator's group.
fn bound(kind: &str, metadata: &Value, rules: &Value) -> [Value; 2] {
    let version = format!("{RBAC}/v1");
    [
        json!({"apiVersion": version, "kind": kind, "metadata": metadata, "rules": rules}),
        json!({
            "apiVersion": version,
            "kind": format!("{kind}Binding"),
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": NAME},
            "subjects": [{"apiGroup": RBAC, "kind": "Group", "name": GROUP}],
        }),
    ]
}

pub fn kind_of(object: &Value) -> &str {
    object["kind"].as_str().unwrap_or_default()
}

/// Where one of the [`objects`] is kept.
pub fn api_of(client: &Client, object: &Value) -> Api<DynamicObject> {
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk(RBAC, "v1", kind_of(object)));
    match object["metadata"]["namespace"].as_str() {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &kind),
        None => Api::all_with(client.clone(), &kind),
    }
}

/// Applies one of the [`objects`], and says what that did.
pub async fn apply(client: &Client, object: &Value) -> kube::Result<&'static str> {
    let api = api_of(client, object);
    let before = api.get_opt(NAME).await?;
    let after = api.patch(NAME, &PatchParams::apply(FIELD_MANAGER).force(), &Patch::Apply(object)).await?;
    Ok(match before {
        None => "created",
        Some(before) if before.resource_version() == after.resource_version() => "unchanged",
        Some(_) => "updated",
    })
}
