use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use drover_core::cluster::Cluster;
use drover_core::report::Report;
use drover_crds::Reason;
use http::header::AUTHORIZATION;
use http::{Request, Response, StatusCode};
use kube::client::Body;
use kube::{Client, Config};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use tower::{BoxError, service_fn};

use super::token::Tokens;
use crate::aws::{self, Account};
use crate::kubernetes::{causes, describe, status_code};

/// A client that signs in afresh as often as it needs to, so no wait can outlast it.
pub fn connect(cluster: &Cluster, account: Arc<Account>) -> Result<Client, BoxError> {
    let authorities = BASE64_STANDARD.decode(&cluster.certificate_authority)?;
    let authorities =
        CertificateDer::pem_slice_iter(&authorities).map(|certificate| Ok::<_, BoxError>(certificate?.to_vec()));
    let mut config = Config::new(cluster.endpoint.parse()?);
    config.root_cert = Some(authorities.collect::<Result<_, _>>()?);
    config.connect_timeout = Some(Duration::from_secs(5));
    // It would retry an eviction that a budget refuses, for minutes.
    config.default_retry = false;

    let (client, tokens) = (Client::try_from(config)?, Arc::new(Tokens::new(account, cluster.name.clone())));
    let send = move |request| send(client.clone(), tokens.clone(), request);
    Ok(Client::new(service_fn(send), super::NAMESPACE))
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

/// An admission policy can answer 403 too, and `drover bootstrap` is no remedy for that.
pub fn is_rbac_denial(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 403 && status.message.contains("\" cannot "))
}

/// Tells credentials, network, 401 and 403 apart, each with its remedy.
pub fn diagnose(error: &kube::Error, cluster: &Cluster, caller_arn: &str) -> Report {
    if let Some(error) = causes(error).find_map(|cause| cause.downcast_ref::<aws::Error>()) {
        return error.report();
    }
    let (name, cause) = (&cluster.name, describe(error));
    let role = drover_core::access::Arn::of_caller(caller_arn).map_or_else(|| caller_arn.into(), |arn| arn.to_string());
    let remedy = format!(
        "as its administrator, run `drover bootstrap --cluster {name} --region {} --role-arn {role}`",
        cluster.region()
    );
    match status_code(error) {
        Some(401) => {
            Report::stalled(Reason::ClusterUnauthorized, format!("cluster {name} does not know {role} (401); {remedy}"))
        }
        Some(403) if !is_rbac_denial(error) => Report::stalled(
            Reason::ClusterForbidden,
            format!("cluster {name} refuses a request of Drover's (403: {cause}); exempt Drover from that policy"),
        ),
        Some(403) => {
            Report::stalled(Reason::ClusterForbidden, format!("cluster {name} denies Drover (403: {cause}); {remedy}"))
        }
        Some(_) => {
            Report::waiting(Reason::KubernetesError, format!("cluster {name} failed a request: {cause}; trying again"))
        }
        None => Report::waiting(
            Reason::ClusterUnreachable,
            format!(
                "cluster {name} does not answer at {} ({cause}); check Drover's route to it, its security groups and \
                 its endpoint access",
                cluster.endpoint
            ),
        ),
    }
}
