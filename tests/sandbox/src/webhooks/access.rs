//! The webhooks that review tokens and apply access policies.

use std::sync::Arc;

use anyhow::{Context, Result};
use axum::Json;
use axum::extract::{Path, State};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::authenticator::{policies, token};
use crate::aws::arn;
use crate::kubernetes::{OPERATOR_EXTRA, text};
use crate::world::World;

pub async fn authenticate(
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
    let identity = world.identify(workload, &caller.arn, Some(&caller.access_key_id));
    let identity = identity.with_context(|| format!("{} is not mapped", caller.arn))?;
    let mut extra = json!({"arn": [&caller.arn], "canonicalArn": [arn::canonical(&caller.arn)]});
    if caller.is_operator {
        extra[OPERATOR_EXTRA] = json!(["true"]);
    }
    let uid = format!("aws-iam-authenticator:{}:{}", arn::account(&caller.arn), caller.principal_id);
    Ok(json!({"username": identity.username, "groups": identity.groups, "uid": uid, "extra": extra}))
}

/// An impersonated user lacks the caller's ARN, and so its policies.
pub async fn authorize(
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
