//! The simulation's API server against the real one: the same seeded requests must have the same outcomes.

use std::collections::BTreeMap;
use std::pin::pin;

use drover_e2e::{NAMESPACE, World};
use drover_sandbox::Options;
use drover_sim::api_server::{ApiServer, Request};
use fastrand::Rng;
use futures::{AsyncBufReadExt, StreamExt};
use jiff::Timestamp;
use kube::Client;
use serde_json::{Value, json};

const MERGE: &str = "application/merge-patch+json";
const JSON_PATCH: &str = "application/json-patch+json";
const APPLY: &str = "application/apply-patch+yaml";
const SEEDS: u64 = 6;
const REQUESTS: usize = 80;

/// The fields that Drover reads back, by JSON pointer.
const COMPARED: [&str; 10] = [
    "/data",
    "/metadata/annotations",
    "/metadata/finalizers",
    "/metadata/labels",
    "/spec/username",
    "/spec/taints",
    "/spec/unschedulable",
    "/status/observedGeneration",
    "/status/disruptionsAllowed",
    "/status/phase",
];

#[tokio::test]
async fn the_simulated_api_server_answers_as_the_real_one_does() {
    let world = World::installed(Options::default()).await;
    let mut both = Both { client: world.management(), simulated: ApiServer::default(), seen: BTreeMap::new() };
    for seed in 0..SEEDS {
        let (dice, name) = (&mut Rng::with_seed(seed), format!("object-{seed}"));
        for (collection, invent) in [
            (format!("/api/v1/namespaces/{NAMESPACE}/configmaps"), config_map as fn(&mut Rng) -> Call),
            (format!("/apis/eks.drover.dev/v1alpha1/namespaces/{NAMESPACE}/identitymappings"), mapping),
            ("/api/v1/nodes".into(), node),
        ] {
            let (version, logged) = (both.version_of(&collection).await, both.simulated.changes.len());
            for _ in 0..REQUESTS {
                both.send(&collection, &name, &invent(dice)).await;
            }
            let mut simulated: Vec<_> =
                both.simulated.changes[logged..].iter().map(|it| event(it.type_, &it.object)).collect();
            simulated.dedup_by(|later, earlier| repeats(later, earlier));
            assert_eq!(both.watch(&collection, &name, &version, simulated.len()).await, simulated, "{collection}");
        }
        both.evict(dice, &name).await;
    }
    world.finish().await;
}

fn content(object: &Value) -> Value {
    let generation = (object["kind"] == "IdentityMapping").then(|| &object["metadata"]["generation"]);
    json!([
        COMPARED.map(|pointer| object.pointer(pointer)),
        generation,
        object["metadata"]["deletionTimestamp"].is_string()
    ])
}

/// A watch's event: its type, and the object's [`content`] unless it has gone.
type Event = (String, Value);

fn event(type_: &str, object: &Value) -> Event {
    (type_.into(), if type_ == "DELETED" { Value::Null } else { content(object) })
}

/// The real server also makes a version when only its record of who manages which field changes.
fn repeats((type_, content): &Event, (_, before): &Event) -> bool {
    type_ == "MODIFIED" && content == before
}

/// In the body, `$name` stands for the object's name. `$version` and `$uid` stand for those that each server gave last,
/// and `$oldVersion` for the one before.
#[derive(Debug)]
struct Call {
    method: &'static str,
    content_type: &'static str,
    /// What follows the object's name in the path. `None` addresses the collection.
    suffix: Option<&'static str>,
    body: Value,
}

impl Call {
    fn new(method: &'static str, suffix: Option<&'static str>, body: Value) -> Self {
        Self { method, content_type: "application/json", suffix, body }
    }

    fn create(object: Value) -> Self {
        Self::new("POST", None, merged(object, &json!({"metadata": {"name": "$name"}})))
    }

    fn patch(content_type: &'static str, suffix: &'static str, body: Value) -> Self {
        Self { content_type, ..Self::new("PATCH", Some(suffix), body) }
    }

    fn to_request(&self, collection: &str, name: &str, seen: &Seen) -> http::Request<Vec<u8>> {
        let mut body = self.body.to_string().replace("$name", name).replace("$uid", &seen.uid);
        body = body.replace("$version", &seen.version).replace("$oldVersion", &seen.old_version);
        let uri = self.suffix.map_or_else(|| collection.into(), |suffix| format!("{collection}/{name}{suffix}"));
        let request = http::Request::builder().method(self.method).uri(uri).header("content-type", self.content_type);
        request.body(if self.body.is_null() { Vec::new() } else { body.into() }).unwrap()
    }
}

fn merged(mut object: Value, changes: &Value) -> Value {
    json_patch::merge(&mut object, changes);
    object
}

fn precondition(dice: &mut Rng) -> &'static str {
    if dice.u8(..4) == 0 { "$oldVersion" } else { "$version" }
}

fn config_map(dice: &mut Rng) -> Call {
    let mut data = json!({});
    for key in ["mapRoles", "mapUsers"].into_iter().filter(|_| dice.bool()).collect::<Vec<_>>() {
        data[key] = dice.u8(..2).to_string().into();
    }
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "$name"}, "data": data});
    let version = json!({"metadata": {"resourceVersion": precondition(dice)}});
    match dice.u8(..10) {
        0 => Call::new("DELETE", Some(""), Value::Null),
        1..=2 => Call::create(object),
        3 => Call::new("PUT", Some(""), merged(object, &version)),
        4 => Call::patch(MERGE, "", json!({"data": data})),
        5 => Call::patch(
            MERGE,
            "",
            merged(version, &json!({"metadata": {"annotations": {"a": dice.bool().to_string()}}})),
        ),
        6 => {
            let test = json!({"op": "test", "path": "/data", "value": {"mapRoles": "0"}});
            Call::patch(JSON_PATCH, "", json!([test, {"op": "add", "path": "/data", "value": {"mapRoles": "1"}}]))
        }
        _ => {
            let object = merged(merged(object, &version), &json!({"metadata": {"uid": "$uid"}}));
            Call::patch(APPLY, "?fieldManager=drover&force=true", object)
        }
    }
}

fn mapping(dice: &mut Rng) -> Call {
    let (version, username) = (precondition(dice), ["ada", "bo"][dice.usize(..2)]);
    let status = json!({"observedGeneration": dice.u8(1..3)});
    match dice.u8(..10) {
        0 => Call::new("DELETE", Some(""), Value::Null),
        1..=2 => {
            let spec = json!({"cluster": "dev", "arn": "arn:aws:iam::111122223333:role/a", "username": username});
            Call::create(json!({"apiVersion": "eks.drover.dev/v1alpha1", "kind": "IdentityMapping", "spec": spec}))
        }
        3..=4 => Call::patch(MERGE, "", json!({"spec": {"username": username}, "status": status})),
        5..=7 => {
            let finalizers = Vec::from_iter(dice.bool().then_some("eks.drover.dev/finalizer"));
            Call::patch(MERGE, "", json!({"metadata": {"resourceVersion": version, "finalizers": finalizers}}))
        }
        8 => Call::patch(MERGE, "/status", json!({"metadata": {"resourceVersion": version}, "status": status})),
        _ => {
            let condition = json!({"op": "replace", "path": "/metadata/resourceVersion", "value": version});
            Call::patch(JSON_PATCH, "/status", json!([condition, {"op": "add", "path": "/status", "value": status}]))
        }
    }
}

fn node(dice: &mut Rng) -> Call {
    let metadata = json!({"resourceVersion": precondition(dice), "labels": {"tier": dice.bool().then_some("a")}});
    let taints = Vec::from_iter(dice.bool().then(|| json!({"key": "a", "effect": "NoSchedule"})));
    match dice.u8(..10) {
        0 => Call::new("DELETE", Some(""), Value::Null),
        1..=2 => Call::create(json!({"apiVersion": "v1", "kind": "Node", "spec": {"providerID": "aws:///a/i-1"}})),
        3..=5 => Call::patch(MERGE, "", json!({"metadata": metadata, "spec": {"taints": taints}})),
        _ => Call::patch(MERGE, "", json!({"metadata": metadata, "spec": {"unschedulable": dice.bool()}})),
    }
}

/// What one server last said of an object.
#[derive(Clone)]
struct Seen {
    uid: String,
    version: String,
    old_version: String,
    content: Value,
}

impl Default for Seen {
    fn default() -> Self {
        Self { uid: "none".into(), version: "999999999".into(), old_version: "999999999".into(), content: Value::Null }
    }
}

struct Both {
    client: Client,
    simulated: ApiServer,
    /// By the object's path: of the real server, and then of the simulated one.
    seen: BTreeMap<String, [Seen; 2]>,
}

impl Both {
    /// Compares the HTTP status, and the object as each server then has it.
    async fn send(&mut self, collection: &str, name: &str, call: &Call) {
        let mut seen = self.seen.remove(&format!("{collection}/{name}")).unwrap_or_default();
        let refusals = self.ask(collection, name, call, &seen).await.map(Result::err);
        assert_eq!(refusals[0], refusals[1], "{collection}/{name}: {call:?}");

        let objects = self.ask(collection, name, &Call::new("GET", Some(""), Value::Null), &seen).await;
        let [real, simulated] = [0, 1].map(|side| {
            let (object, seen) = (objects[side].as_ref().ok()?, &mut seen[side]);
            let metadata = |field: &str| object["metadata"][field].as_str().unwrap().to_owned();
            if metadata("resourceVersion") == seen.version {
                assert_eq!(content(object), seen.content, "{call:?} made no new version");
            } else {
                seen.old_version = std::mem::replace(&mut seen.version, metadata("resourceVersion"));
                (seen.uid, seen.content) = (metadata("uid"), content(object));
            }
            Some(content(object))
        });
        assert_eq!(real, simulated, "{collection}/{name}: {call:?}");
        self.seen.insert(format!("{collection}/{name}"), seen);
    }

    async fn ask(&mut self, collection: &str, name: &str, call: &Call, seen: &[Seen; 2]) -> [Result<Value, u16>; 2] {
        let real =
            self.client.request(call.to_request(collection, name, &seen[0])).await.map_err(|error| match error {
                kube::Error::Api(status) => status.code,
                other => panic!("{other}"),
            });
        let (head, body) = call.to_request(collection, name, &seen[1]).into_parts();
        let simulated = self.simulated.handle(&Request::parse(&head, &body), Timestamp::now());
        [real, simulated.map(|object| Value::clone(&object)).map_err(|(code, _)| code)]
    }

    /// Pods that are ready or not, under a PodDisruptionBudget that allows some evictions or none.
    async fn evict(&mut self, dice: &mut Rng, app: &str) {
        let pods = format!("/api/v1/namespaces/{NAMESPACE}/pods");
        let budgets = format!("/apis/policy/v1/namespaces/{NAMESPACE}/poddisruptionbudgets");
        let spec = json!({"minAvailable": 1, "selector": {"matchLabels": {"app": app}}});
        let budget = json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "spec": spec});
        self.prepare(&budgets, app, budget, &json!({})).await;
        for name in (0..8).map(|number| format!("{app}-{number}")) {
            let spec = json!({"nodeName": "a", "containers": [{"name": "a", "image": "a"}]});
            let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"labels": {"app": app}}, "spec": spec});
            let ready = json!({"type": "Ready", "status": if dice.bool() { "True" } else { "False" }});
            let phase = ["Running", "Running", "Running", "Pending"][dice.usize(..4)];
            self.prepare(&pods, &name, pod, &json!({"phase": phase, "conditions": [ready]})).await;
            let status = json!({
                "observedGeneration": 1,
                "desiredHealthy": 1,
                "currentHealthy": dice.u8(..3),
                "disruptionsAllowed": dice.u8(..2),
                "expectedPods": 2,
            });
            self.send(&budgets, app, &Call::patch(MERGE, "/status", json!({"status": status}))).await;
            let options = json!({"preconditions": {"uid": "$uid"}});
            let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}, "deleteOptions": options});
            for _ in 0..2 {
                self.send(&pods, &name, &Call::new("POST", Some("/eviction"), eviction.clone())).await;
            }
            let budget = self.ask(&budgets, app, &Call::new("GET", Some(""), Value::Null), &Default::default()).await;
            let [real, simulated] = budget.map(|budget| budget.unwrap()["status"]["disruptionsAllowed"].take());
            assert_eq!(real, simulated, "{name}: {status}");
            self.seen.remove(&format!("{budgets}/{app}"));
        }
    }

    /// The real server gives a new object defaults, so the two are alike only once they have a status.
    async fn prepare(&mut self, collection: &str, name: &str, object: Value, status: &Value) {
        assert!(self.ask(collection, name, &Call::create(object), &Default::default()).await.iter().all(Result::is_ok));
        if *status != json!({}) {
            self.send(collection, name, &Call::patch(MERGE, "/status", json!({"status": status}))).await;
        }
    }

    async fn version_of(&self, collection: &str) -> String {
        let list: Value = self.client.request(http::Request::get(collection).body(Vec::new()).unwrap()).await.unwrap();
        list["metadata"]["resourceVersion"].as_str().unwrap().into()
    }

    /// The first events since the version.
    async fn watch(&self, collection: &str, name: &str, version: &str, count: usize) -> Vec<Event> {
        let uri = format!("{collection}?watch=true&resourceVersion={version}&fieldSelector=metadata.name%3D{name}");
        let request = http::Request::get(format!("{uri}&timeoutSeconds=60")).body(Vec::new()).unwrap();
        let (mut lines, mut events) = (pin!(self.client.request_stream(request).await.unwrap().lines()), Vec::new());
        while events.len() < count
            && let Some(line) = lines.next().await
        {
            let line: Value = serde_json::from_str(&line.unwrap()).unwrap();
            events.push(event(line["type"].as_str().unwrap(), &line["object"]));
            events.dedup_by(|later, earlier| repeats(later, earlier));
        }
        events
    }
}
