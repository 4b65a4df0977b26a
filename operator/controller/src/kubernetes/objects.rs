//! The requests that return objects. Unlike `Api`'s own, they [`decode`] each object separately.

use std::io;

use futures::AsyncBufRead;
use kube::api::{GetParams, ListParams, ObjectMeta, Patch, PatchParams};
use kube::core::Request;
use kube::{Api, Error, Resource, Result};
use serde::Serialize;
use serde_json::Value;

use super::client::{Streamed, patch_params, post_params};
use super::decode::{Decode, Head, decode};
use super::page;

const PAGE: u32 = 100;

type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

pub async fn get<K: Resource + Decode>(api: &Api<K>, name: &str) -> Result<K> {
    one(api, requests(api).get(name, &GetParams::default())).await
}

pub async fn get_opt<K: Resource + Decode>(api: &Api<K>, name: &str) -> Result<Option<K>> {
    if_found(get(api, name).await)
}

pub async fn get_metadata_opt<K: Resource + Clone>(api: &Api<K>, name: &str) -> Result<Option<ObjectMeta>> {
    let head = one::<_, Head>(api, requests(api).get_metadata(name, &GetParams::default())).await;
    if_found(head.map(|head| head.metadata))
}

pub async fn patch<K: Resource + Decode>(
    api: &Api<K>,
    name: &str,
    params: &PatchParams,
    patch: &Patch<impl Serialize>,
) -> Result<K> {
    one(api, requests(api).patch(name, params, patch)).await
}

pub async fn patch_status<K: Resource + Decode>(api: &Api<K>, name: &str, patch: &Patch<Value>) -> Result<K> {
    one(api, requests(api).patch_subresource("status", name, &patch_params(), patch)).await
}

pub async fn replace<K: Resource + Decode + Serialize>(api: &Api<K>, name: &str, object: &K) -> Result<K> {
    let body = serde_json::to_vec(object).map_err(Error::SerdeError)?;
    one(api, requests(api).replace(name, &post_params(), body)).await
}

/// Every match, read from storage and not from any cache.
pub async fn list<K: Resource + Decode, T>(
    api: &Api<K>,
    params: ListParams,
    keep: impl Fn(K) -> Option<T>,
) -> Result<Vec<T>> {
    let mut kept = Vec::new();
    for_each(api, params, |object| kept.extend(keep(object))).await?;
    Ok(kept)
}

/// The same, for a view of each object that has only some of its fields.
pub async fn list_as<K: Resource + Clone, T: Decode>(api: &Api<K>, params: ListParams) -> Result<Vec<T>> {
    let mut views = Vec::new();
    for_each(api, params, |view| views.push(view)).await?;
    Ok(views)
}

/// Returns the list's resource version.
pub(super) async fn for_each<K: Resource + Clone, T: Decode>(
    api: &Api<K>,
    params: ListParams,
    mut handle: impl FnMut(T),
) -> Result<String> {
    let mut params = params.limit(PAGE);
    loop {
        let body = stream(api, requests(api).list(&params)).await?;
        let metadata = page::read(body, |item| decode(item).map(&mut handle)).await.map_err(unread)?;
        params.continue_token = metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(metadata.resource_version.unwrap_or_default());
        }
    }
}

pub(super) fn requests<K: Resource>(api: &Api<K>) -> Request {
    Request::new(api.resource_url())
}

pub(super) async fn stream<K: Resource + Clone>(
    api: &Api<K>,
    request: Built,
) -> Result<impl AsyncBufRead + Unpin + use<K>> {
    let mut request = request.map_err(Error::BuildRequest)?;
    request.extensions_mut().insert(Streamed);
    Ok(Box::pin(client_of(api).request_stream(request).await?))
}

async fn one<K: Resource + Clone, T: Decode>(api: &Api<K>, request: Built) -> Result<T> {
    let text = client_of(api).request_text(request.map_err(Error::BuildRequest)?).await?;
    decode(&text).map_err(Error::SerdeError)
}

fn client_of<K: Resource + Clone>(api: &Api<K>) -> kube::Client {
    api.clone().into_client()
}

fn if_found<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(Error::Api(status)) if status.is_not_found() => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn unread(error: io::Error) -> Error {
    error.downcast().map_or_else(Error::ReadEvents, Error::SerdeError)
}
