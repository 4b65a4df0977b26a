//! A thin Kubernetes client over JSON, with which many kubelets can share one pool of connections.

use anyhow::Result;
use futures::{AsyncBufReadExt, Stream, StreamExt};
use http::Method;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use kube::api::WatchEvent;
use serde_json::{Value, json};

use super::objects::taints;
use super::shallow;

const JSON: &str = "application/json";

#[derive(Clone)]
pub struct Rest {
    client: kube::Client,
    token: Option<String>,
}

impl Rest {
    pub fn new(client: kube::Client) -> Self {
        Self { client, token: None }
    }

    pub fn with_token(&self, token: String) -> Self {
        Self { client: self.client.clone(), token: Some(token) }
    }

    pub async fn answers(&self, path: &str) -> bool {
        let Ok(request) = self.request(Method::GET, path, JSON, None) else { return false };
        self.client.request_text(request).await.is_ok()
    }

    /// The object or list, or `None` if there is none.
    pub async fn get(&self, path: &str) -> Result<Option<Value>> {
        match self.send(Method::GET, path, JSON, None).await {
            Err(error) if has_code(&error, 404) => Ok(None),
            answer => answer.map(Some),
        }
    }

    pub async fn pods_on(&self, node: &str) -> Result<Vec<Value>> {
        let list = self.get(&format!("/api/v1/pods?fieldSelector=spec.nodeName%3D{node}")).await?;
        Ok(super::items(&list.unwrap_or_default()["items"]).to_vec())
    }

    /// Gives a node the taint of this key with this effect, or takes it off. A node that is gone needs neither.
    pub async fn set_taint(&self, node: &str, key: &str, effect: Option<&str>) -> Result<()> {
        self.replace_taints(node, &[key], effect.map(|effect| json!({"key": key, "effect": effect}))).await
    }

    /// Takes the taints of these keys off a node, and puts this one on, in one write.
    pub async fn replace_taints(&self, node: &str, keys: &[&str], taint: Option<Value>) -> Result<()> {
        let path = format!("/api/v1/nodes/{node}");
        loop {
            let Some(node) = self.get(&path).await? else { return Ok(()) };
            let kept = taints(&node).iter().filter(|taint| keys.iter().all(|key| taint["key"] != *key));
            let changes = json!({
                "metadata": {"resourceVersion": node["metadata"]["resourceVersion"]},
                "spec": {"taints": kept.chain(&taint).collect::<Vec<_>>()},
            });
            match self.patch(&path, &changes).await {
                Err(error) if has_code(&error, 409) => {}
                patched => return patched.map(drop),
            }
        }
    }

    pub async fn create(&self, path: &str, object: &Value) -> Result<Value> {
        self.send(Method::POST, path, JSON, Some(object)).await
    }

    pub async fn replace(&self, path: &str, object: &Value) -> Result<Value> {
        self.send(Method::PUT, path, JSON, Some(object)).await
    }

    pub async fn patch(&self, path: &str, changes: &Value) -> Result<Value> {
        self.send(Method::PATCH, path, "application/strategic-merge-patch+json", Some(changes)).await
    }

    /// Succeeds too if there is nothing to delete.
    pub async fn delete(&self, path: &str, options: &Value) -> Result<()> {
        match self.send(Method::DELETE, path, JSON, Some(options)).await {
            Err(error) if !has_code(&error, 404) => Err(error),
            _ => Ok(()),
        }
    }

    pub async fn watch(&self, path: &str) -> Result<impl Stream<Item = Result<WatchEvent<Value>>> + use<>> {
        let body = self.client.request_stream(self.request(Method::GET, path, JSON, None)?).await?;
        Ok(body.lines().map(|line| Ok(shallow::decode(&line?)?)))
    }

    async fn send(&self, method: Method, path: &str, content_type: &str, body: Option<&Value>) -> Result<Value> {
        Ok(shallow::decode(&self.client.request_text(self.request(method, path, content_type, body)?).await?)?)
    }

    fn request(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: Option<&Value>,
    ) -> Result<http::Request<Vec<u8>>> {
        let mut request = http::Request::builder().method(method).uri(path).header(CONTENT_TYPE, content_type);
        if let Some(token) = &self.token {
            request = request.header(AUTHORIZATION, format!("Bearer {token}"));
        }
        Ok(request.body(body.map(|body| body.to_string().into_bytes()).unwrap_or_default())?)
    }
}

/// Whether the API server answered with this HTTP status.
pub fn has_code(error: &anyhow::Error, code: u16) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if status.code == code)
}
