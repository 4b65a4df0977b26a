//! The bearer token: a presigned STS URL, made afresh before it or its credentials expire.

use std::time::{Duration, SystemTime};

use aws_config::SdkConfig;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use drover_controller::aws::{self, ErrorKind};
use http::HeaderValue;
use tokio::sync::Mutex;

use crate::action::Action;
use crate::sts::presign_identity;

const LIFETIME: Duration = Duration::from_mins(15);
/// The rest allows for clocks that disagree.
const REUSE_FOR: Duration = Duration::from_mins(9);
const EXPIRY_MARGIN: Duration = Duration::from_mins(1);
/// A cluster that refuses every token must not cause an `AssumeRole` for every request.
const REUSE_AT_LEAST: Duration = Duration::from_secs(1);

pub struct Tokens {
    config: SdkConfig,
    cluster: String,
    current: Mutex<Option<Token>>,
}

struct Token {
    header: HeaderValue,
    signed_at: SystemTime,
    credentials_expire_at: Option<SystemTime>,
}

impl Token {
    /// By the wall clock, which unlike the monotonic one keeps going while a machine is suspended.
    fn is_usable(&self, now: SystemTime, was_refused: bool) -> bool {
        let Ok(age) = now.duration_since(self.signed_at) else { return false };
        let is_expiring = self.credentials_expire_at.is_some_and(|expiry| expiry <= now + EXPIRY_MARGIN);
        age < if was_refused || is_expiring { REUSE_AT_LEAST } else { REUSE_FOR }
    }

    /// Replacing it early leaves some minutes in which STS may be down.
    fn may_still_work(&self, now: SystemTime) -> bool {
        now < self.signed_at + LIFETIME && self.credentials_expire_at.is_none_or(|expiry| now < expiry)
    }
}

impl Tokens {
    pub fn new(config: SdkConfig, cluster: String) -> Self {
        Self { config, cluster, current: Mutex::default() }
    }

    /// An `Authorization` header, and if possible another than the one that was `refused`.
    pub async fn header(&self, refused: Option<&HeaderValue>) -> Result<HeaderValue, aws::Error> {
        let mut current = self.current.lock().await;
        let now = SystemTime::now();
        if let Some(token) = current.as_ref().filter(|token| token.is_usable(now, refused == Some(&token.header))) {
            return Ok(token.header.clone());
        }
        let (url, credentials_expire_at) = match presign_identity(&self.config, &self.cluster).await {
            Ok(signed) => signed,
            Err(error) => {
                let old = current.as_ref().filter(|token| refused.is_none() && token.may_still_work(now));
                return old.map(|token| token.header.clone()).ok_or(error);
            }
        };
        let header = HeaderValue::try_from(format!("Bearer k8s-aws-v1.{}", BASE64_URL_SAFE_NO_PAD.encode(url)));
        let mut header =
            header.map_err(|error| aws::Error::new(Action::GetCallerIdentity.name(), ErrorKind::Credentials, error))?;
        header.set_sensitive(true);
        Ok(current.insert(Token { header, signed_at: now, credentials_expire_at }).header.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_replaced_before_it_or_its_credentials_expire() {
        let at = |second| SystemTime::UNIX_EPOCH + Duration::from_secs(second);
        for (now, credentials_expire_at, was_refused, is_usable) in [
            (1500, None, false, true),
            (1600, None, false, false),
            (1100, Some(1200), false, true),
            (1150, Some(1200), false, false),
            (1002, None, true, false),
            (1000, None, true, true),
            (999, None, false, false),
        ] {
            let credentials_expire_at = credentials_expire_at.map(at);
            let token = Token { header: HeaderValue::from_static(""), signed_at: at(1000), credentials_expire_at };
            assert_eq!(token.is_usable(at(now), was_refused), is_usable, "at {now}");
        }
    }
}
