//! The way of every request: rate limiter, the lease's guard, retries, metrics.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use aws_smithy_runtime_api::client::orchestrator::HttpResponse;
use aws_smithy_runtime_api::client::result::SdkError;
use aws_smithy_types::error::metadata::ProvideErrorMetadata;
use drover_controller::aws::{Error, ErrorKind};
use drover_controller::backoff::Backoff;
use drover_controller::lease_guard::LeaseGuard;
use drover_controller::metrics;
use governor::{DefaultDirectRateLimiter, Quota, RateLimiter};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};

use crate::action::Action;
use crate::error::of_sdk;

const ATTEMPTS_WHEN_THROTTLED: u32 = 6;
const ATTEMPTS_WHEN_UNANSWERED: u32 = 3;
/// A write that has waited longer for its turn rests on old facts, and a successor would not know to wait it out.
const WRITE_KEEPS: Duration = Duration::from_secs(45);

/// The lock is fair, so callers go in the order in which they came.
type Limiter = tokio::sync::Mutex<DefaultDirectRateLimiter>;
type Scope = (String, String, &'static str);

/// One rate limiter for each account, region and service, as AWS's own limits are.
#[derive(Clone)]
pub struct Limiters {
    quota: Quota,
    all: Arc<Mutex<HashMap<Scope, Arc<Limiter>>>>,
}

impl Limiters {
    pub fn new(calls_per_second: NonZeroU32) -> Self {
        Self { quota: Quota::per_second(calls_per_second), all: Arc::default() }
    }

    pub fn caller(&self, account: &str, region: &str, guard: LeaseGuard) -> Caller {
        Caller { limiters: self.clone(), account: account.into(), region: region.into(), guard }
    }

    async fn wait(&self, scope: Scope) {
        let new = || Arc::new(Limiter::new(RateLimiter::direct(self.quota)));
        let limiter = self.all.lock().entry(scope).or_insert_with(new).clone();
        limiter.lock().await.until_ready().await;
    }
}

pub struct Caller {
    limiters: Limiters,
    account: String,
    region: String,
    guard: LeaseGuard,
}

impl Caller {
    /// Sends a request, again if it was throttled. Only a read is repeated after no answer: a write may have landed.
    pub async fn call<T, E, F>(&self, action: Action, send: impl Fn() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        let (service, operation) = action.name().split_once(':').unwrap_or_default();
        let is_read = action.is_read();
        let mut backoff = Backoff::default();
        let (mut attempts, deadline) = (0, Instant::now() + WRITE_KEEPS);
        loop {
            let turn = self.limiters.wait((self.account.clone(), self.region.clone(), service));
            if is_read {
                turn.await;
            } else {
                let late = "too many calls are waiting under --aws-rate";
                timeout_at(deadline, turn).await.map_err(|_| Error::new(action.name(), ErrorKind::Throttled, late))?;
                self.guard.check().map_err(|doubt| Error::new(action.name(), ErrorKind::Unknown, doubt))?;
            }
            // The SDK's futures are tens of kilobytes, and would make every caller's as large.
            let outcome = Box::pin(send()).await.map_err(|error| of_sdk(action, &error));
            attempts += 1;
            let (result, allowed) = match outcome.as_ref().map_err(|error| error.kind) {
                Ok(_) => ("ok", 1),
                Err(ErrorKind::Throttled) => ("throttled", ATTEMPTS_WHEN_THROTTLED),
                Err(ErrorKind::Denied | ErrorKind::Credentials) => ("denied", 1),
                Err(ErrorKind::Refused) => ("refused", 1),
                Err(ErrorKind::Unknown) => ("error", if is_read { ATTEMPTS_WHEN_UNANSWERED } else { 1 }),
            };
            metrics::AWS_REQUESTS.with_label_values(&[service, operation, result]).inc();
            tracing::debug!(action = action.name(), result, "called AWS");
            if attempts >= allowed {
                return outcome;
            }
            drop(outcome);
            backoff.wait(Duration::from_secs(3)).await;
        }
    }

    /// Every page or an error, never some pages. `split` gives a page's items and the token of the next.
    pub async fn pages<T, E, F, I>(
        &self,
        action: Action,
        send: impl Fn(Option<String>) -> F,
        split: impl Fn(T) -> (Vec<I>, Option<String>),
    ) -> Result<Vec<I>, Error>
    where
        F: Future<Output = Result<T, SdkError<E, HttpResponse>>>,
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        let (mut all, mut token) = (Vec::new(), None);
        loop {
            let (items, next) = split(self.call(action, || send(token.clone())).await?);
            all.extend(items);
            token = next.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok(all);
            }
        }
    }
}
