//! A `kube::Client` of an in-memory API server, with watches that lag.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt, stream};
use http::Response;
use http_body::Frame;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use jiff::Timestamp;
use kube::Client;
use serde_json::{Value, json};
use tokio::time::sleep;
use tower::{BoxError, service_fn};

use super::journal::Journal;
use super::process::{Failure, Process};
use crate::api_server::{Answer, Change, Request, Verb, status};
use crate::history::Actor;
use crate::world::{Server, Write};

type Body = UnsyncBoxBody<Bytes, Infallible>;

/// As the client asks.
const WATCH_LASTS: Duration = Duration::from_secs(290);

pub fn client(process: Arc<Process>, server: Server) -> Client {
    let send = move |request: http::Request<kube::client::Body>| {
        let process = process.clone();
        async move {
            let (head, body) = request.into_parts();
            respond(process, server, Request::parse(&head, &body.collect_bytes().await?)).await
        }
    };
    Client::new(service_fn(send), "default")
}

async fn respond(process: Arc<Process>, server: Server, request: Request) -> Result<Response<Body>, BoxError> {
    let service = server.service(&request);
    let answer = match (request.verb, request.path.resource.as_str()) {
        (Verb::Watch(version), _) => match process.pass(service, |_, _| ()).await {
            Ok(()) => {
                let lines = watch(process, server, request, version).map(|line| Ok(Frame::data(line)));
                return Ok(Response::new(StreamBody::new(lines).boxed_unsync()));
            }
            Err(failure) => Err(failure),
        },
        (_, "leases" | "events") => {
            process
                .pass(service, |state, journal| {
                    let now = state.world.now;
                    let answer = state.world.server_mut(server).handle(&request, now);
                    if answer.is_ok()
                        && request.is_write()
                        && server == Server::Workload
                        && request.path.resource == "leases"
                    {
                        journal.in_charge_since.get_or_insert(now);
                    }
                    answer
                })
                .await
        }
        _ if request.is_write() => process.write(Write::Kubernetes(server, request)).await,
        _ => {
            process
                .read(service, actor_of(&request), |state, journal| {
                    let now = state.world.now;
                    note_read(&request, journal, now);
                    state.world.server_mut(server).handle(&request, now)
                })
                .await
        }
    };
    let answer: Answer = match answer {
        Ok(answer) => answer,
        Err(Failure::Throttled) => Err((503, "the server is overloaded".into())),
        Err(Failure::NoAnswer) => return Err("connection reset".into()),
    };
    let _stopwatch = process.stage.meter.time_the_world();
    let (code, body) = match answer {
        Ok(object) => (200, serde_json::to_vec(&*object)?),
        Err((code, message)) => (code, serde_json::to_vec(&status(code, &message))?),
    };
    Ok(Response::builder().status(code).body(Full::from(body).boxed_unsync())?)
}

fn actor_of(request: &Request) -> Option<Actor> {
    match (request.path.resource.as_str(), request.verb) {
        ("configmaps", Verb::Get) => Some(Actor::AccessPass),
        ("nodegroups", Verb::GetMetadata) => request.path.name.parse().ok().map(Actor::Group),
        _ => None,
    }
}

fn note_read(request: &Request, journal: &mut Journal, now: Timestamp) {
    match (request.path.resource.as_str(), request.verb) {
        // Only a pass reads this one.
        ("configmaps", Verb::Get) if request.path.name.ends_with("-salvage") => journal.note_pass(now),
        ("nodegroups", Verb::GetMetadata) => journal.task(now).group_read = Some(now),
        ("nodes", Verb::List) => journal.task(now).has_listed_nodes = true,
        _ => {}
    }
}

/// One line for each change after the version. A watch that has been held back for long has expired.
fn watch(process: Arc<Process>, server: Server, request: Request, version: u64) -> impl Stream<Item = Bytes> + Send {
    let actor = match request.path.resource.as_str() {
        "nodes" => Some(Actor::NodeWatch),
        "configmaps" => None,
        _ => Some(Actor::ResourceWatch),
    };
    let request = Arc::new(request);
    let lines = stream::unfold(version, move |version| {
        let (process, request) = (process.clone(), request.clone());
        async move {
            let change = next_change(&process, server, &request, version).await;
            let hold = process.stage.with(|state| actor.map(|actor| state.faults.hold_of(actor, state.world.now)));
            match hold.unwrap_or_default() {
                Duration::ZERO if change.time < process.stage.clock.now() => {}
                Duration::ZERO => process.travel().await,
                hold => {
                    sleep(hold).await;
                    if hold > Duration::from_mins(1) {
                        return Some((line("ERROR", &status(410, "too old resource version")), version));
                    }
                }
            }
            if change.path.name == "aws-auth" {
                process.journal.lock().saw_deletion = change.type_ == "DELETED";
            }
            Some((line(change.type_, &change.object), change.version))
        }
    });
    lines.take_until(sleep(WATCH_LASTS))
}

async fn next_change(process: &Process, server: Server, request: &Request, mut version: u64) -> Change {
    loop {
        let news = pin!(process.stage.changed[&server].notified());
        let next = process.stage.with(|state| {
            let changes = &state.world.server(server).changes;
            let later = &changes[changes.partition_point(|change| change.version <= version)..];
            version = later.last().map_or(version, |change| change.version);
            later.iter().find(|change| request.selects(&change.path, &change.object)).cloned()
        });
        match next {
            Some(change) => return change,
            None => news.await,
        }
    }
}

fn line(type_: &str, object: &Value) -> Bytes {
    format!("{{\"type\":{},\"object\":{object}}}\n", json!(type_)).into()
}
