//! List and watch. kube's watcher decodes a page at once, so one bad object would stop it for good.

use std::io::ErrorKind;
use std::time::Duration;

use futures::{AsyncBufReadExt, StreamExt};
use kube::api::{ListParams, WatchParams};
use kube::runtime::watcher::Event;
use kube::{Api, Error, Resource, Result};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::timeout;

use super::client::status_code;
use super::decode::{Decode, decode};
use super::objects;
use crate::backoff::Backoff;

/// The API server is asked to end a watch after 290 seconds, so a longer silence is a dead connection.
const SILENCE: Duration = Duration::from_secs(295);

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "type")]
    type_: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: Version,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    resource_version: String,
}

/// Watches for ever, passing on each event or failure.
pub async fn watch<K: Resource + Decode>(api: Api<K>, params: ListParams, mut handle: impl FnMut(Result<Event<K>>)) {
    let mut backoff = Backoff::default();
    // Where to go on from. Without one, everything is listed again.
    let mut version = None;
    loop {
        match follow(&api, &params, &mut version, |event| handle(Ok(event))).await {
            Ok(()) => backoff.reset(),
            Err(error) if status_code(&error) == Some(410) => version = None,
            Err(error) => handle(Err(error)),
        }
        backoff.wait(Duration::from_secs(5)).await;
    }
}

/// Lists if need be, and watches until the connection ends.
async fn follow<K: Resource + Decode>(
    api: &Api<K>,
    params: &ListParams,
    version: &mut Option<String>,
    mut handle: impl FnMut(Event<K>),
) -> Result<()> {
    if version.is_none() {
        handle(Event::Init);
        *version = Some(objects::for_each(api, params.clone(), |object| handle(Event::InitApply(object))).await?);
        handle(Event::InitDone);
    }
    let (label_selector, field_selector) = (params.label_selector.clone(), params.field_selector.clone());
    let params = WatchParams { label_selector, field_selector, ..WatchParams::default() };
    let request = objects::requests(api).watch(&params, version.as_deref().unwrap_or_default());
    let Ok(body) = timeout(SILENCE, objects::stream(api, request)).await else { return Ok(()) };
    let mut lines = body?.lines();
    while let Ok(Some(line)) = timeout(SILENCE, lines.next()).await {
        let line = match line {
            Err(error) if matches!(error.kind(), ErrorKind::TimedOut | ErrorKind::UnexpectedEof) => break,
            line => line.map_err(Error::ReadEvents)?,
        };
        match absorb(&line, &mut handle) {
            Ok(Some(reached)) => *version = Some(reached),
            // The connection ended in the middle of the line.
            Err(error) if error.is_eof() => break,
            // An event may have been missed.
            missed => {
                *version = None;
                return missed.map(drop).map_err(Error::SerdeError);
            }
        }
    }
    Ok(())
}

/// Returns the resource version that the line brings the watch to, or `None` if the watch cannot go on from here.
fn absorb<K: Decode>(line: &str, handle: &mut impl FnMut(Event<K>)) -> serde_json::Result<Option<String>> {
    let Line { type_, object } = serde_json::from_str(line)?;
    match type_ {
        "ADDED" | "MODIFIED" => handle(Event::Apply(decode(object.get())?)),
        "DELETED" => handle(Event::Delete(decode(object.get())?)),
        "BOOKMARK" => {}
        _ => return Ok(None),
    }
    Ok(Some(serde_json::from_str::<Versioned>(object.get())?.metadata.resource_version))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use http::{Request, Response};
    use k8s_openapi::api::core::v1::Node;
    use kube::client::Body;
    use kube::{Client, ResourceExt};
    use parking_lot::Mutex;
    use serde_json::json;
    use tokio::sync::mpsc::unbounded_channel;
    use tower::{BoxError, service_fn};

    use super::*;

    #[tokio::test]
    async fn a_watch_goes_on_from_its_last_event_and_lists_again_when_that_has_expired() {
        let node = |name: &str, version: &str| json!({"metadata": {"name": name, "resourceVersion": version}});
        let line = |type_: &str, object| format!("{}\n", json!({"type": type_, "object": object}));
        let bad = json!({"metadata": {"name": "bad", "resourceVersion": "2"}, "spec": {"taints": 1}});
        let answers = [
            ("limit=100", 200, json!({"metadata": {"continue": "more"}, "items": [bad]}).to_string()),
            (
                "continue=more",
                200,
                json!({"metadata": {"resourceVersion": "1"}, "items": [node("a", "1")]}).to_string(),
            ),
            ("resourceVersion=1", 200, line("MODIFIED", bad) + &line("BOOKMARK", node("", "3")) + r#"{"type":"AD"#),
            ("resourceVersion=3", 500, String::new()),
            ("resourceVersion=3", 200, line("DELETED", node("a", "4")) + &line("ERROR", json!({"code": 410}))),
            ("limit=100", 200, json!({"metadata": {"resourceVersion": "9"}, "items": null}).to_string()),
        ];
        let answers = Arc::new(Mutex::new(answers.into_iter()));
        let server = service_fn(move |request: Request<Body>| {
            let answer = answers.lock().next();
            async move {
                let Some((query, status, body)) = answer else { return std::future::pending().await };
                assert!(request.uri().query().unwrap().contains(query), "{} lacks {query}", request.uri());
                Ok::<_, BoxError>(Response::builder().status(status).body(Body::from(body.into_bytes()))?)
            }
        });
        let (sender, mut events) = unbounded_channel();
        let api = Api::<Node>::all(Client::new(server, "default"));
        tokio::spawn(watch(api, ListParams::default(), move |event| _ = sender.send(event)));

        for expected in "init,list bad,list a,done,apply bad,error,delete a,init,done".split(',') {
            let event = match events.recv().await.unwrap() {
                Ok(Event::Init) => "init".into(),
                Ok(Event::InitApply(node)) => format!("list {}", node.name_any()),
                Ok(Event::InitDone) => "done".into(),
                Ok(Event::Apply(node)) => format!("apply {}", node.name_any()),
                Ok(Event::Delete(node)) => format!("delete {}", node.name_any()),
                Err(_) => "error".into(),
            };
            assert_eq!(event, expected);
        }
    }
}
