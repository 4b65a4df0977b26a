//! The webhook that sees each write of aws-auth, and who makes it.

use std::sync::Arc;

use anyhow::Result;
use axum::Json;
use axum::extract::{Path, State};
use base64::prelude::*;
use serde_json::{Value, json};

use crate::Writer;
use crate::authenticator::Attempt;
use crate::kubernetes::{EKS_USER, Hooks, OPERATOR_EXTRA, revision_of, text};
use crate::wait::wait_until;
use crate::workload::Workload;
use crate::world::World;

/// Marks the dry run that shows whether admission is in force. It is refused, with this as the reason.
const PROBE: &str = "sandbox-probe";

/// Returns once no write of aws-auth can pass unseen.
pub async fn install_admission(hooks: &Hooks, workload: &Workload) -> Result<()> {
    let configuration = json!({
        "metadata": {"name": "sandbox-aws-auth"},
        "webhooks": [{
            "name": "aws-auth.sandbox.drover.dev",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "NoneOnDryRun",
            "timeoutSeconds": 30,
            "clientConfig": {
                "url": format!("https://{}/{}/admit", hooks.address, workload.name),
                "caBundle": BASE64_STANDARD.encode(&hooks.authority),
            },
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["*"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "kube-system"}},
            "matchConditions": [{
                "name": "aws-auth",
                "expression": "(object == null ? oldObject : object).metadata.name == 'aws-auth'",
            }],
        }],
    });
    let rest = &workload.server.rest;
    rest.create("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", &configuration).await?;
    let probe = json!({"metadata": {"name": "aws-auth"}, "data": {PROBE: ""}});
    wait_until("the admission webhook", || async {
        let answer = rest.create("/api/v1/namespaces/kube-system/configmaps?dryRun=All", &probe).await;
        Ok(answer.is_err_and(|error| error.to_string().contains(PROBE)))
    })
    .await
}

pub async fn admit(
    State(world): State<Arc<World>>,
    Path(cluster): Path<String>,
    Json(review): Json<Value>,
) -> Json<Value> {
    let request = &review["request"];
    let mut response = json!({"uid": request["uid"], "allowed": true});
    if request["dryRun"] == true {
        if !request["object"]["data"][PROBE].is_null() {
            response = json!({"uid": request["uid"], "allowed": false, "status": {"message": PROBE}});
        }
    } else if let Ok(workload) = world.workload(&cluster) {
        let writer = writer_of(request);
        let role_uses = match writer {
            Writer::Operator => world.cloud().role_uses(&workload.cluster),
            Writer::Eks | Writer::Other(_) => Vec::new(),
        };
        let attempt = Attempt {
            base: revision_of(&request["oldObject"]),
            object: request["object"].clone(),
            writer,
            principal: request["userInfo"]["extra"]["canonicalArn"][0].as_str().map(Into::into),
            role_uses,
        };
        workload.aws_auth.admit(attempt).await;
    }
    Json(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
}

fn writer_of(request: &Value) -> Writer {
    let user = &request["userInfo"];
    let is_kubectl = text(&request["options"]["fieldManager"]).starts_with("kubectl");
    match text(&user["username"]) {
        EKS_USER => Writer::Eks,
        _ if !user["extra"][OPERATOR_EXTRA].is_null() && !is_kubectl => Writer::Operator,
        username => Writer::Other(username.to_owned()),
    }
}
