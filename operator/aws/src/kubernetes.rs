//! Signing in to a workload cluster's API server.

use std::sync::Arc;
use std::time::Duration;

use aws_config::SdkConfig;
use base64::prelude::{BASE64_STANDARD, Engine};
use drover_controller::workload::NAMESPACE;
use drover_core::cluster::Cluster;
use http::header::AUTHORIZATION;
use http::{Request, Response, StatusCode};
use kube::client::Body;
use kube::{Client, Config};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tower::{BoxError, service_fn};

use crate::token::Tokens;

/// A client that signs in afresh as often as it needs to, so no wait can outlast it.
pub fn connect(cluster: &Cluster, sdk: SdkConfig) -> Result<Client, BoxError> {
    let authorities = BASE64_STANDARD.decode(&cluster.certificate_authority)?;
    let authorities =
        CertificateDer::pem_slice_iter(&authorities).map(|certificate| Ok::<_, BoxError>(certificate?.to_vec()));
    let mut config = Config::new(cluster.endpoint.parse()?);
    config.root_cert = Some(authorities.collect::<Result<_, _>>()?);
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
