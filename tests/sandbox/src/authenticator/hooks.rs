//! Workload clusters' webhooks: one reviews tokens, one applies access policies, and one sees each write of aws-auth.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::routing::post;
use axum::{Json, Router};
use axum_server::tls_rustls::RustlsConfig;
use base64::prelude::*;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::history::Attempt;
use super::{Writer, identify, policies, token};
use crate::aws::arn;
use crate::kubernetes::{EKS_USER, KeyedCertificate, OPERATOR_EXTRA, kubeconfig, revision_of, text};
use crate::promises;
use crate::workload::Workload;
use crate::world::{World, wait_until};

/// Marks the dry run that shows whether admission is in force. It is refused, with this as the reason.
const PROBE: &str = "sandbox-probe";

#[derive(Clone)]
pub struct Hooks {
    pub address: SocketAddr,
    /// In PEM.
    pub authority: String,
}

impl Hooks {
    /// The kubeconfigs of the authenticator and the authoriser.
    pub fn configs(&self, cluster: &str) -> [Value; 2] {
        let url = |hook| format!("https://{}/{cluster}/{hook}", self.address);
        ["authenticate", "authorize"].map(|hook| kubeconfig(cluster, &url(hook), &self.authority, &json!({})))
    }

    /// Returns once no write of aws-auth can pass unseen.
    pub async fn install_admission(&self, workload: &Workload) -> Result<()> {
        let configuration = json!({
            "metadata": {"name": "sandbox-aws-auth"},
            "webhooks": [{
                "name": "aws-auth.sandbox.drover.dev",
                "admissionReviewVersions": ["v1"],
                "sideEffects": "NoneOnDryRun",
                "timeoutSeconds": 30,
                "clientConfig": {
                    "url": format!("https://{}/{}/admit", self.address, workload.name),
                    "caBundle": BASE64_STANDARD.encode(&self.authority),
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
}

pub async fn serve(world: &Arc<World>, listener: TcpListener, identity: KeyedCertificate) -> Result<()> {
    let router = Router::new()
        .route("/{cluster}/authenticate", post(authenticate))
        .route("/{cluster}/authorize", post(authorize))
        .route("/{cluster}/admit", post(admit))
        .route("/{cluster}/intercept", post(crate::interception::review))
        // A review holds two copies of a ConfigMap of up to a megabyte, escaped.
        .layer(DefaultBodyLimit::max(16 << 20))
        .with_state(world.clone());
    let tls = RustlsConfig::from_pem(identity.certificate.into_bytes(), identity.key.into_bytes()).await?;
    let server = axum_server::from_tcp_rustls(listener, tls)?;
    let server = server.map(|acceptor| acceptor.acceptor(axum_server::accept::NoDelayAcceptor::new()));
    tokio::spawn(server.serve(router.into_make_service()));
    Ok(())
}

async fn authenticate(
    State(world): State<Arc<World>>,
    Path(cluster): Path<String>,
    Json(review): Json<Value>,
) -> Json<Value> {
    let status = match user_of(&world, &cluster, text(&review["spec"]["token"])) {
        Ok(user) => json!({"authenticated": true, "user": user}),
        Err(error) => {
            tracing::debug!(cluster, "refused a token: {error:#}");
            json!({"authenticated": false, "error": format!("{error:#}")})
        }
    };
    Json(json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "status": status}))
}

fn user_of(world: &World, cluster: &str, token: &str) -> Result<Value> {
    let workload = world.workload(cluster)?;
    let caller = token::verify(token, &world.cloud().iam, &workload.scope, cluster, world.options.token_lifetime)?;
    let identity = identify(world, workload, &caller.arn, Some(&caller.access_key_id));
    let identity = identity.with_context(|| format!("{} is not mapped", caller.arn))?;
    let mut extra = json!({"arn": [&caller.arn], "canonicalArn": [arn::canonical(&caller.arn)]});
    if caller.is_operator {
        extra[OPERATOR_EXTRA] = json!(["true"]);
    }
    let uid = format!("aws-iam-authenticator:{}:{}", arn::account(&caller.arn), caller.principal_id);
    Ok(json!({"username": identity.username, "groups": identity.groups, "uid": uid, "extra": extra}))
}

/// An impersonated user lacks the caller's ARN, and so its policies.
async fn authorize(
    State(world): State<Arc<World>>,
    Path(cluster): Path<String>,
    Json(review): Json<Value>,
) -> Json<Value> {
    let allowed = world.workload(&cluster).is_ok_and(|workload| {
        let history = workload.cluster.access.lock();
        let entry = history.in_effect(text(&review["spec"]["extra"]["arn"][0]), Timestamp::now());
        entry.is_some_and(|entry| policies::allows(entry, &review["spec"]))
    });
    Json(
        json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "status": {"allowed": allowed}}),
    )
}

async fn admit(State(world): State<Arc<World>>, Path(cluster): Path<String>, Json(review): Json<Value>) -> Json<Value> {
    let request = &review["request"];
    let mut response = json!({"uid": request["uid"], "allowed": true});
    if request["dryRun"] == true {
        if !request["object"]["data"][PROBE].is_null() {
            response = json!({"uid": request["uid"], "allowed": false, "status": {"message": PROBE}});
        }
    } else if let Ok(workload) = world.workload(&cluster) {
        let writer = writer_of(request);
        let role_uses = match writer {
            Writer::Operator => promises::role_uses(&world.cloud(), &workload.cluster),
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
