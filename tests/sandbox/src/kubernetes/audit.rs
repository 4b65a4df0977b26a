//! The operator's writes, from an API server's audit log.

use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{ADMINISTRATOR, EKS_USER, OPERATOR_EXTRA, OPERATOR_USER, items, text};

/// A request by the operator to change something in Kubernetes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct KubernetesWrite {
    pub time: Timestamp,
    /// The EKS cluster, or `None` for the management cluster.
    pub cluster: Option<String>,
    /// As the API server knows the writer.
    pub username: String,
    /// `create`, `update`, `patch`, `delete` or `deletecollection`.
    pub verb: String,
    /// Plural, such as `leases` or `nodegroups`.
    pub resource: String,
    /// Such as `status` or `eviction`.
    pub subresource: Option<String>,
    pub namespace: Option<String>,
    pub name: String,
    /// The HTTP status of the answer.
    pub code: u16,
    /// The body of the request, for Drover's own kinds, for pods and for evictions.
    pub request: Value,
}

impl KubernetesWrite {
    pub fn succeeded(&self) -> bool {
        (200..300).contains(&self.code)
    }
}

pub fn policy() -> Value {
    let verbs = ["create", "update", "patch", "delete", "deletecollection"];
    let with_bodies = json!([{"group": "eks.drover.dev"}, {"group": "", "resources": ["pods", "pods/eviction"]}]);
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [
            {"level": "None", "users": [ADMINISTRATOR, EKS_USER, "system:apiserver"]},
            {"level": "None", "userGroups": ["system:nodes"]},
            // Questions, which are asked with a POST.
            {"level": "None", "resources": [{"group": "authentication.k8s.io"}, {"group": "authorization.k8s.io"}]},
            {"level": "Request", "verbs": verbs, "resources": with_bodies},
            {"level": "Metadata", "verbs": verbs},
        ],
    })
}

pub fn read(log: &Path, cluster: Option<&str>) -> Result<Vec<KubernetesWrite>> {
    let lines = std::fs::read(log).with_context(|| format!("reading {}", log.display()))?;
    // The last line may be half written.
    let events = lines.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
    Ok(events.filter(is_by_operator).map(|event| write(&event, cluster)).collect())
}

fn is_by_operator(event: &Value) -> bool {
    let user = text(&event["user"]["username"]);
    let agent = text(&event["userAgent"]).to_lowercase();
    let has_its_credentials = user == OPERATOR_USER
        || user.starts_with("system:serviceaccount:")
        || !event["user"]["extra"][OPERATOR_EXTRA].is_null();
    let is_dry_run = text(&event["requestURI"]).contains("dryRun=All")
        || !items(&event["requestObject"]["deleteOptions"]["dryRun"]).is_empty();
    has_its_credentials && !is_dry_run && !["kubectl", "helm"].iter().any(|tool| agent.starts_with(tool))
}

fn write(event: &Value, cluster: Option<&str>) -> KubernetesWrite {
    let object = &event["objectRef"];
    KubernetesWrite {
        time: text(&event["requestReceivedTimestamp"]).parse().unwrap_or_default(),
        cluster: cluster.map(Into::into),
        username: text(&event["user"]["username"]).into(),
        verb: text(&event["verb"]).into(),
        resource: text(&object["resource"]).into(),
        subresource: object["subresource"].as_str().map(Into::into),
        namespace: object["namespace"].as_str().map(Into::into),
        name: text(&object["name"]).into(),
        code: event["responseStatus"]["code"].as_u64().and_then(|code| code.try_into().ok()).unwrap_or_default(),
        request: event["requestObject"].clone(),
    }
}
