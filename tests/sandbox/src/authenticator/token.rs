//! Bearer tokens: presigned calls of `GetCallerIdentity`.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::*;
use jiff::Timestamp;
use url::Url;

use crate::Credentials;
use crate::aws::Scope;
use crate::aws::iam::{Caller, Iam};
use crate::aws::sigv4::{self, Message, Signature};

const PREFIX: &str = "k8s-aws-v1.";
const CLUSTER_HEADER: &str = "x-k8s-aws-id";
const PARAMETERS: [&str; 9] = [
    "Action",
    "Version",
    "X-Amz-Algorithm",
    "X-Amz-Credential",
    "X-Amz-Date",
    "X-Amz-Expires",
    "X-Amz-Security-Token",
    "X-Amz-Signature",
    "X-Amz-SignedHeaders",
];

pub fn mint(credentials: &Credentials, scope: &Scope, cluster: &str, now: Timestamp) -> String {
    let host = format!("sts.{}.{}", scope.region, scope.url_suffix());
    let query = [("Action", "GetCallerIdentity"), ("Version", "2011-06-15"), ("X-Amz-Expires", "60")];
    let message = message(&host, cluster, query.map(|(name, value)| (name.into(), value.into())).into());
    let query = sigv4::presign(message, credentials, &scope.region, "sts", now);
    format!("{PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(format!("https://{host}/?{query}")))
}

/// Makes the authenticator's checks, and then those of STS.
pub fn verify(token: &str, iam: &Iam, scope: &Scope, cluster: &str, lifetime: Duration) -> Result<Caller> {
    ensure!(token.len() <= 4096, "the token is too large");
    let encoded = token.strip_prefix(PREFIX).context("the token lacks its prefix")?;
    let url = Url::parse(std::str::from_utf8(&BASE64_URL_SAFE_NO_PAD.decode(encoded)?)?)?;
    ensure!(url.scheme() == "https" && url.port().is_none() && url.path() == "/", "{url} is not a call to STS");
    let host = url.host_str().unwrap_or_default();
    let region = sts_region(host, scope).with_context(|| format!("{host} is not STS in this partition"))?;

    let query: Vec<_> = url.query_pairs().into_owned().collect();
    let named: BTreeMap<_, _> = query.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
    ensure!(named.len() == query.len(), "a parameter is repeated");
    ensure!(named.keys().all(|name| PARAMETERS.contains(name)), "a parameter is not allowed");
    ensure!(named.get("Action") == Some(&"GetCallerIdentity"), "the action is not GetCallerIdentity");
    ensure!(named.get("Version") == Some(&"2011-06-15"), "the version is not 2011-06-15");
    let expires = named.get("X-Amz-Expires").and_then(|seconds| seconds.parse::<u32>().ok());
    ensure!(expires.is_some_and(|seconds| seconds <= 900), "X-Amz-Expires is not within 0 and 900");

    let signature = Signature::from_query(&named)?;
    ensure!(signature.signed_headers.iter().any(|name| name == CLUSTER_HEADER), "{CLUSTER_HEADER} is not signed");
    ensure!(signature.service == "sts" && signature.region == region, "the signature's scope is not that of {host}");
    ensure!(Timestamp::now() <= signature.time.checked_add(lifetime)?, "the token has expired");
    Ok(iam.authenticate(&signature, &message(host, cluster, query))?)
}

fn message(host: &str, cluster: &str, query: Vec<(String, String)>) -> Message<'static> {
    let headers = [("host".into(), host.into()), (CLUSTER_HEADER.into(), cluster.into())].into();
    Message { method: "GET", path: "/", query, headers, body: b"" }
}

fn sts_region<'a>(host: &'a str, scope: &Scope) -> Option<&'a str> {
    let region = match host {
        "sts.amazonaws.com" => "us-east-1",
        _ => host.strip_prefix("sts.")?.strip_suffix(scope.url_suffix())?.strip_suffix('.')?,
    };
    (!region.contains('.') && Scope::new(&scope.account, region).partition() == scope.partition()).then_some(region)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIFETIME: Duration = Duration::from_mins(15);

    fn verdict(cluster: &str, region: &str, age: Duration, session: Option<Duration>) -> Result<String, String> {
        let scope = Scope::new("111122223333", "eu-west-1");
        let mut iam = Iam::default();
        let user = iam.create_user(&scope, "staff/mei", Vec::new()).unwrap();
        let credentials = iam.issue(&user, "", false, session).unwrap();
        let token = mint(&credentials, &Scope::new(&scope.account, region), cluster, Timestamp::now() - age);
        verify(&token, &iam, &scope, "dev", LIFETIME).map(|caller| caller.arn).map_err(|error| error.to_string())
    }

    #[test]
    fn a_token_outlasts_its_own_expires_parameter_but_not_its_lifetime() {
        let user = "arn:aws:iam::111122223333:user/staff/mei";
        assert_eq!(verdict("dev", "us-east-2", Duration::from_mins(10), None).unwrap(), user);
        assert_eq!(verdict("dev", "us-east-2", Duration::from_mins(16), None).unwrap_err(), "the token has expired");
    }

    #[test]
    fn a_token_dies_with_its_credentials() {
        assert!(
            verdict("dev", "eu-west-1", Duration::ZERO, Some(Duration::ZERO)).unwrap_err().contains("ExpiredToken")
        );
    }

    #[test]
    fn a_token_serves_one_cluster_and_one_partition() {
        assert!(verdict("prod", "eu-west-1", Duration::ZERO, None).unwrap_err().contains("SignatureDoesNotMatch"));
        assert!(verdict("dev", "cn-north-1", Duration::ZERO, None).unwrap_err().contains("not STS in this partition"));
    }
}
