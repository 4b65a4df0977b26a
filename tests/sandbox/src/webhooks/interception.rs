//! The webhook that hands each of the operator's writes to a test.

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Json;
use axum::extract::{Path, State};
use base64::prelude::*;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::PendingWrite;
use crate::kubernetes::{Hooks, OPERATOR_EXTRA, OPERATOR_USER, Rest, revision_of, text};
use crate::wait::wait_until;
use crate::world::World;

const MANAGEMENT: &str = "management";
/// Names the dry run that shows whether the webhook is in force. It is refused, with this as the reason.
const PROBE: &str = "sandbox-interception-probe";

pub async fn intercept_writes(world: Arc<World>) -> Result<mpsc::UnboundedReceiver<PendingWrite>> {
    let (test, writes) = mpsc::unbounded_channel();
    if world.interception.connect(test) {
        install(&world.hooks, MANAGEMENT, &world.management.server.rest).await?;
        for workload in &world.workloads {
            install(&world.hooks, &workload.name, &workload.server.rest).await?;
        }
    }
    Ok(writes)
}

async fn install(hooks: &Hooks, cluster: &str, rest: &Rest) -> Result<()> {
    let is_of_interest = format!(
        "request.name == '{PROBE}' || (!(request.resource.resource in ['leases', 'events']) && \
         (request.userInfo.username == '{OPERATOR_USER}' || \
         request.userInfo.username.startsWith('system:serviceaccount:') || \
         (has(request.userInfo.extra) && '{OPERATOR_EXTRA}' in request.userInfo.extra)))"
    );
    let configuration = json!({
        "metadata": {"name": "sandbox-interception"},
        "webhooks": [{
            "name": "interception.sandbox.drover.dev",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "NoneOnDryRun",
            "timeoutSeconds": 30,
            "clientConfig": {
                "url": format!("https://{}/{cluster}/intercept", hooks.address),
                "caBundle": BASE64_STANDARD.encode(&hooks.authority),
            },
            "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*/*"], "operations": ["*"]}],
            "matchConditions": [{"name": "by-the-operator", "expression": format!("has(request.name) && ({is_of_interest})")}],
        }],
    });
    rest.create("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", &configuration).await?;
    let probe = json!({"metadata": {"name": PROBE}});
    wait_until("the intercepting webhook", || async {
        let answer = rest.create("/api/v1/namespaces/default/configmaps?dryRun=All", &probe).await;
        Ok(answer.is_err_and(|error| error.to_string().contains(PROBE)))
    })
    .await
}

pub async fn review(
    State(world): State<Arc<World>>,
    Path(cluster): Path<String>,
    Json(review): Json<Value>,
) -> Json<Value> {
    let request = &review["request"];
    let is_probe = request["name"] == PROBE;
    let allowed = !is_probe && admit(&world, &cluster, request).await.is_ok();
    let message = if is_probe { PROBE } else { "the test has refused this write" };
    let response = json!({"uid": request["uid"], "allowed": allowed, "status": {"message": message}});
    Json(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
}

async fn admit(world: &World, cluster: &str, request: &Value) -> Result<()> {
    let server = if cluster == MANAGEMENT { &world.management.server } else { &world.workload(cluster)?.server };
    let (rest, path) = (server.rest.clone(), path_of(request));
    let before = revision_of(&request["oldObject"]);
    let before = if request["subResource"] == "eviction" { revision_at(&rest, &path).await? } else { before };
    let receipt = world.interception.ask(describe(request)).await.context("refused")?;
    // Admission never learns the outcome, so it is read from the object.
    tokio::spawn(async move {
        let is_over = || async { Ok(receipt.is_closed() || revision_at(&rest, &path).await? != before) };
        _ = wait_until("the write", is_over).await;
    });
    Ok(())
}

async fn revision_at(rest: &Rest, path: &str) -> Result<Option<u64>> {
    Ok(rest.get(path).await?.as_ref().and_then(revision_of))
}

fn describe(request: &Value) -> String {
    let (operation, resource) = (text(&request["operation"]), text(&request["resource"]["resource"]));
    match text(&request["subResource"]) {
        "" if resource == "configmaps" => format!("{operation} {resource} {}", text(&request["name"])),
        "" => format!("{operation} {resource}"),
        part => format!("{operation} {resource}/{part}"),
    }
}

fn path_of(request: &Value) -> String {
    let [group, version, resource] = ["group", "version", "resource"].map(|field| text(&request["resource"][field]));
    let api = if group.is_empty() { format!("/api/{version}") } else { format!("/apis/{group}/{version}") };
    let namespace = request["namespace"].as_str().map(|name| format!("/namespaces/{name}")).unwrap_or_default();
    format!("{api}{namespace}/{resource}/{}", text(&request["name"]))
}
