//! Layers around a client, and reading its errors.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use http::{Method, Request, Response};
use kube::Client;
use kube::api::{PatchParams, PostParams};
use kube::client::Body;
use tokio::sync::Semaphore;
use tower::{BoxError, service_fn};

use crate::lease_guard::LeaseGuard;

pub const FIELD_MANAGER: &str = "drover";

/// How long an API server may take to answer.
pub(super) const RESPONSE_TIMEOUT: Duration = Duration::from_secs(20);
/// More than the mappings' reconciles can take, so that they never hold up an access pass.
const IN_FLIGHT: usize = 32;

pub fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() }
}

pub fn post_params() -> PostParams {
    PostParams { field_manager: Some(FIELD_MANAGER.into()), ..PostParams::default() }
}

/// A client whose requests time out, and whose writes are sent only while the guard is open.
pub fn guarded(client: Client, guard: LeaseGuard) -> Client {
    let namespace = client.default_namespace().to_owned();
    let send = move |request: Request<Body>| {
        let (client, guard) = (client.clone(), guard.clone());
        async move {
            if request.method() != Method::GET {
                guard.check()?;
            }
            Ok::<_, BoxError>(tokio::time::timeout(RESPONSE_TIMEOUT, answer(&client, request)).await??)
        }
    };
    Client::new(service_fn(send), namespace)
}

/// A client with few requests in flight. Each takes a connection, and a restart reconciles every resource at once.
pub fn queued(client: Client) -> Client {
    let (namespace, slots) = (client.default_namespace().to_owned(), Arc::new(Semaphore::new(IN_FLIGHT)));
    let send = move |request: Request<Body>| {
        let (client, slots) = (client.clone(), slots.clone());
        async move {
            let _slot = tokio::time::timeout(RESPONSE_TIMEOUT, slots.acquire()).await??;
            Ok::<_, BoxError>(Box::pin(client.send(request)).await?)
        }
    };
    Client::new(service_fn(send), namespace)
}

/// The answers in order, or the first error.
pub async fn several_at_once<T, E>(requests: Vec<impl Future<Output = Result<T, E>>>) -> Result<Vec<T>, E> {
    stream::iter(requests).buffered(IN_FLIGHT / 2).try_collect().await
}

/// Marks a request whose answer is read as it arrives, with timeouts of its own.
#[derive(Clone)]
pub(super) struct Streamed;

/// The whole answer, so that a connection that dies half-way hangs nothing; of a list or watch, only its start.
async fn answer(client: &Client, request: Request<Body>) -> kube::Result<Response<Body>> {
    let is_streamed = request.extensions().get::<Streamed>().is_some();
    let (head, body) = client.send(request).await?.into_parts();
    Ok(Response::from_parts(head, if is_streamed { body } else { body.collect_bytes().await?.into() }))
}

pub fn status_code(error: &kube::Error) -> Option<u16> {
    if let kube::Error::Api(status) = error { Some(status.code) } else { None }
}

/// The API server's own message, or else the innermost cause.
pub fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => causes(other).last().map(ToString::to_string).unwrap_or_default(),
    }
}

pub fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use futures::future::try_join_all;

    use super::*;

    #[tokio::test]
    async fn a_burst_of_requests_is_sent_a_few_at_a_time() {
        let (open, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
        let server = service_fn({
            let (open, most) = (open.clone(), most.clone());
            move |_: Request<Body>| {
                let (open, most) = (open.clone(), most.clone());
                async move {
                    most.fetch_max(open.fetch_add(1, Ordering::SeqCst) + 1, Ordering::SeqCst);
                    tokio::time::sleep(Duration::from_millis(5)).await;
                    open.fetch_sub(1, Ordering::SeqCst);
                    Ok::<_, BoxError>(Response::new(Body::empty()))
                }
            }
        });
        let client = queued(Client::new(server, "default"));
        try_join_all((0..500).map(|_| client.send(Request::new(Body::empty())))).await.unwrap();
        assert!((2..=IN_FLIGHT).contains(&most.load(Ordering::SeqCst)), "{most:?}");
    }
}
