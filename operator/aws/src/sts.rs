use std::fmt::Display;
use std::time::{Duration, SystemTime};

use aws_config::SdkConfig;
use aws_credential_types::provider::ProvideCredentials;
use aws_sdk_sts::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use aws_sigv4::http_request::{SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign};
use aws_sigv4::sign::v4::SigningParams;
use drover_controller::aws::{CallerIdentity, Error, ErrorKind, Result};
use tower::BoxError;

use crate::action::Action;
use crate::call::Caller;
use crate::error::{incomplete, of_credentials};

const ACTION: Action = Action::GetCallerIdentity;

pub async fn caller_identity(config: &SdkConfig, caller: &Caller) -> Result<CallerIdentity> {
    let client = aws_sdk_sts::Client::new(config);
    let identity = caller.call(ACTION, || client.get_caller_identity().send()).await?;
    let (account, arn) = identity.account.zip(identity.arn).ok_or_else(|| incomplete(ACTION))?;
    Ok(CallerIdentity { account, arn })
}

/// A signed `GetCallerIdentity` URL that proves who we are to one cluster, and when its credentials expire.
pub async fn presign_identity(config: &SdkConfig, cluster: &str) -> Result<(String, Option<SystemTime>)> {
    let unusable = |cause: &dyn Display| Error::new(ACTION.name(), ErrorKind::Credentials, cause);
    let provider = config.credentials_provider().ok_or_else(|| unusable(&"there is no credentials provider"))?;
    let credentials = provider.provide_credentials().await.map_err(|error| of_credentials(ACTION, &error))?;
    let expiry = credentials.expiry();
    let region = config.region().map(ToString::to_string).unwrap_or_default();

    let presign = async {
        // The authenticator calls this URL, so it is AWS's own whatever endpoint Drover is configured with.
        let params = Params::builder().region(&region).build()?;
        let endpoint = DefaultResolver::new().resolve_endpoint(&params).await?;
        let mut url = url::Url::parse(&format!("{}/?Action=GetCallerIdentity&Version=2011-06-15", endpoint.url()))?;

        let mut settings = SigningSettings::default();
        settings.signature_location = SignatureLocation::QueryParams;
        settings.expires_in = Some(Duration::from_mins(1));
        let identity = credentials.into();
        let params = SigningParams::builder().identity(&identity).region(&region).name("sts");
        let params = params.time(SystemTime::now()).settings(settings).build()?.into();
        let headers = [("x-k8s-aws-id", cluster)].into_iter();
        let request = SignableRequest::new("GET", url.as_str(), headers, SignableBody::empty())?;
        let (instructions, _) = sign(request, &params)?.into_parts();
        url.query_pairs_mut().extend_pairs(instructions.params());
        Ok::<_, BoxError>(url.into())
    };
    Ok((presign.await.map_err(|error| unusable(&error))?, expiry))
}
