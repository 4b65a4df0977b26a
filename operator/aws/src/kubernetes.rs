//! Signing in to a workload cluster's API server.

use std::sync::Arc;
use std::time::Duration;

use aws_config::SdkConfig;
use drover_controller::workload::NAMESPACE;
use drover_core::cluster::Cluster;
use http::header::AUTHORIZATION;
use http::{Request, Response, StatusCode};
use kube::client::Body;
use kube::config::KubeConfigOptions;
use kube::{Client, Config};
use serde_json::json;
use tower::{BoxError, service_fn};

use crate::token::Tokens;

/// A client that signs in afresh as often as it needs to, so no wait can outlast it.
pub async fn connect(cluster: &Cluster, sdk: SdkConfig) -> Result<Client, BoxError> {
    // As a kubeconfig, so that HTTPS_PROXY and NO_PROXY apply as they do for kubectl.
    let server = json!({"server": cluster.endpoint, "certificate-authority-data": cluster.certificate_authority});
    let kubeconfig = json!({
        "clusters": [{"name": "eks", "cluster": server}],
        "contexts": [{"name": "eks", "context": {"cluster": "eks"}}],
        "current-context": "eks",
    });
    let mut config =
        Config::from_custom_kubeconfig(serde_json::from_value(kubeconfig)?, &KubeConfigOptions::default()).await?;
    config.connect_timeout = Some(Duration::from_secs(5));
    // It would retry an eviction that a budget refuses, for minutes.
    config.default_retry = false;

    let (client, tokens) = (Client::try_from(config)?, Arc::new(Tokens::new(sdk, cluster.name.clone())));
    let send = move |request| send(client.clone(), tokens.clone(), request);
    Ok(Client::new(service_fn(send), NAMESPACE))
}

/// A 401 is tried once more with a new token, in case the old one died early.
async fn send(client: Client, tokens: Arc<Tokens>, request: Request<Body>) -> Result<Response<Body>, BoxError> {
    let (mut head, body) = request.into_parts();
    let token = tokens.header(None).await?;
    head.headers.insert(AUTHORIZATION, token.clone());
    let spare_body = body.try_clone();
    let response = client.send(Request::from_parts(head.clone(), body)).await?;
    let Some(body) = spare_body.filter(|_| response.status() == StatusCode::UNAUTHORIZED) else { return Ok(response) };
    head.headers.insert(AUTHORIZATION, tokens.header(Some(&token)).await?);
    Ok(client.send(Request::from_parts(head, body)).await?)
}
