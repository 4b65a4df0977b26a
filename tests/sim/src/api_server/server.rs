use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::request::{Path, Request, Verb};
use super::{apply, eviction};

/// Their status is written only as a subresource, and their generation counts changes to their spec.
const CUSTOM: [&str; 3] = ["workloadclusters", "nodegroups", "identitymappings"];
const WATCHED: [&str; 5] = ["workloadclusters", "nodegroups", "identitymappings", "nodes", "configmaps"];
/// What pods are listed by.
const INDEXED: [&str; 2] = ["/spec/nodeName", "/metadata/labels/app"];

/// The object, or the HTTP status of a refusal with its message.
pub type Answer = Result<Arc<Value>, (u16, String)>;

#[derive(Clone, Default)]
pub struct ApiServer {
    objects: BTreeMap<Path, Arc<Value>>,
    /// By a pointer of [`INDEXED`] and the text that is there.
    pods: BTreeMap<(String, String), BTreeSet<Path>>,
    version: u64,
    /// A new resource's status is a default, which its first update stores even if that changes nothing else.
    unstored_defaults: BTreeSet<Path>,
    /// Oldest first.
    pub changes: Vec<Change>,
}

#[derive(Clone)]
pub struct Change {
    pub version: u64,
    pub time: Timestamp,
    /// `ADDED`, `MODIFIED` or `DELETED`.
    pub type_: &'static str,
    pub path: Path,
    pub object: Arc<Value>,
}

/// The body of a refusal.
pub fn status(code: u16, message: &str) -> Value {
    let reason = match code {
        404 => "NotFound",
        409 => "Conflict",
        410 => "Expired",
        _ => "",
    };
    json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "reason": reason, "message": message})
}

impl ApiServer {
    /// An empty one whose versions and UIDs are all new.
    pub fn successor(&self) -> Self {
        Self { version: self.version + 1, ..Self::default() }
    }

    pub fn get(&self, path: &Path) -> Option<&Arc<Value>> {
        self.objects.get(path)
    }

    pub fn all<'a>(&'a self, resource: &'a str) -> impl Iterator<Item = (&'a Path, &'a Arc<Value>)> {
        self.objects.range(Path::new(resource, "", "")..).take_while(move |(path, _)| path.resource == resource)
    }

    pub fn handle(&mut self, request: &Request, now: Timestamp) -> Answer {
        let (path, body) = (&request.path, &request.body);
        match (request.verb, path.resource.as_str()) {
            (_, "nodepools") => return Err((404, "the server could not find the requested resource".into())),
            (_, "events") => return Ok(Arc::new(body.clone())),
            (Verb::List, _) => return Ok(Arc::new(self.list(request))),
            (Verb::Create, _) if request.subresource.is_empty() => {
                let name = body["metadata"]["name"].as_str().unwrap_or_default().into();
                return self.create(Path { name, ..path.clone() }, body.clone(), now);
            }
            (Verb::Apply, _) if !self.objects.contains_key(path) && body["metadata"]["uid"].is_null() => {
                return self.create(path.clone(), apply::applied(&json!({}), request), now);
            }
            (Verb::Apply, _) if !self.objects.contains_key(path) => return Err((409, "uid mismatch".into())),
            _ => {}
        }
        let stored = self.objects.get(path).cloned().ok_or_else(|| (404, format!("{} not found", path.name)))?;
        let mut new = Value::clone(&stored);
        match request.verb {
            Verb::Get => return Ok(stored),
            Verb::GetMetadata => return Ok(Arc::new(json!({"metadata": stored["metadata"]}))),
            Verb::Delete => return Ok(self.delete(path, stored, now)),
            Verb::Create => return self.evict(request, stored, now),
            Verb::Replace => new.clone_from(body),
            Verb::MergePatch => json_patch::merge(&mut new, body),
            Verb::JsonPatch => {
                let operations: json_patch::Patch = serde_json::from_value(body.clone()).unwrap();
                json_patch::patch(&mut new, &operations).map_err(|error| (422, error.to_string()))?;
            }
            Verb::Apply => new = apply::applied(&stored, request),
            Verb::List | Verb::Watch(_) => unreachable!("{request} names no object"),
        }
        self.update(request, &stored, new, now)
    }

    /// As a kubelet or a controller writes: spec and status at once, and without a precondition.
    pub fn put(&mut self, path: Path, changes: &Value, now: Timestamp) {
        let Some(stored) = self.objects.get(&path).cloned() else {
            let mut object = json!({});
            json_patch::merge(&mut object, changes);
            self.insert_new(path, object, now);
            return;
        };
        let mut new = Value::clone(&stored);
        json_patch::merge(&mut new, changes);
        apply::disown_changed_keys(&stored, &mut new);
        if new != *stored {
            self.store(path, new, "MODIFIED", now);
        }
    }

    /// At once, whatever holds it.
    pub fn remove(&mut self, path: &Path, now: Timestamp) {
        if let Some(last) = self.objects.get(path) {
            self.store(path.clone(), Value::clone(last), "DELETED", now);
        }
    }

    fn list(&self, request: &Request) -> Value {
        let term = request.selector.iter().find(|(pointer, _)| INDEXED.contains(&pointer.as_str()));
        let candidates: Vec<_> = match term.filter(|_| request.path.resource == "pods") {
            Some(term) => self.pods.get(term).into_iter().flatten().map(|path| (path, &self.objects[path])).collect(),
            None => self.all(&request.path.resource).collect(),
        };
        let items = candidates.into_iter().filter(|(path, object)| request.selects(path, object));
        let items: Vec<&Value> = items.map(|(_, object)| &**object).collect();
        json!({"metadata": {"resourceVersion": self.version.to_string()}, "items": items})
    }

    fn create(&mut self, path: Path, mut object: Value, now: Timestamp) -> Answer {
        if self.objects.contains_key(&path) {
            return Err((409, format!("{} already exists", path.name)));
        }
        if CUSTOM.contains(&path.resource.as_str()) {
            object["status"] = json!({"observedGeneration": -1});
            self.unstored_defaults.insert(path.clone());
        }
        Ok(self.insert_new(path, object, now))
    }

    fn insert_new(&mut self, path: Path, mut object: Value, now: Timestamp) -> Arc<Value> {
        let metadata = &mut object["metadata"];
        metadata["name"] = json!(path.name);
        metadata["uid"] = json!(format!("uid-{}", self.version));
        metadata["creationTimestamp"] = in_seconds(now);
        if !path.namespace.is_empty() {
            metadata["namespace"] = json!(path.namespace);
        }
        if CUSTOM.contains(&path.resource.as_str()) {
            metadata["generation"] = json!(1);
        }
        self.store(path, object, "ADDED", now)
    }

    fn update(&mut self, request: &Request, stored: &Arc<Value>, mut new: Value, now: Timestamp) -> Answer {
        let (old, path) = (&stored["metadata"], request.path.clone());
        let differs = |field: &str| !new["metadata"][field].is_null() && new["metadata"][field] != old[field];
        if differs("resourceVersion") {
            return Err((409, "the object has been modified".into()));
        }
        if differs("uid") {
            return Err((if request.verb == Verb::Replace { 409 } else { 422 }, "metadata.uid is immutable".into()));
        }
        let has_new_finalizer = finalizers(&new).iter().any(|it| !finalizers(stored).contains(it));
        if request.subresource == "status" {
            let status = new["status"].take();
            new = Value::clone(stored);
            new["status"] = status;
        } else if has_new_finalizer && is_deleted(stored) {
            return Err((422, "no new finalizers can be added if the object is being deleted".into()));
        } else if let Some(status) = stored.get("status") {
            new["status"] = status.clone();
        }
        for field in ["uid", "resourceVersion", "creationTimestamp", "deletionTimestamp", "generation", "namespace"] {
            new["metadata"][field] = old[field].clone();
        }
        if request.verb != Verb::Apply {
            apply::disown_changed_keys(stored, &mut new);
        }
        drop_empty_fields(&mut new, &path);
        if new["spec"] != stored["spec"] {
            next_generation(&mut new);
        }
        let stores_defaults = self.unstored_defaults.remove(&path);
        Ok(match new {
            _ if new == **stored && !stores_defaults => stored.clone(),
            _ if is_deleted(&new) && finalizers(&new).is_empty() && path.resource != "pods" => {
                self.store(path, new, "DELETED", now)
            }
            _ => self.store(path, new, "MODIFIED", now),
        })
    }

    /// A finalizer holds an object, and its kubelet holds a pod.
    fn delete(&mut self, path: &Path, stored: Arc<Value>, now: Timestamp) -> Arc<Value> {
        let mut object = Value::clone(&stored);
        let is_running = stored["spec"]["nodeName"].is_string();
        if finalizers(&stored).is_empty() && !is_running {
            return self.store(path.clone(), object, "DELETED", now);
        }
        if is_deleted(&stored) {
            return stored;
        }
        let grace = jiff::SignedDuration::from_secs(if is_running { 30 } else { 0 });
        object["metadata"]["deletionTimestamp"] = in_seconds(now + grace);
        next_generation(&mut object);
        self.store(path.clone(), object, "MODIFIED", now)
    }

    fn evict(&mut self, request: &Request, pod: Arc<Value>, now: Timestamp) -> Answer {
        let budgets = self.all("poddisruptionbudgets").filter(|(path, _)| path.namespace == request.path.namespace);
        if let Some((path, patch)) = eviction::admit(&pod, &request.body, budgets)? {
            self.put(path, &patch, now);
        }
        self.delete(&request.path, pod, now);
        Ok(Arc::new(json!({"kind": "Status", "apiVersion": "v1", "status": "Success", "code": 201})))
    }

    fn store(&mut self, path: Path, mut object: Value, type_: &'static str, time: Timestamp) -> Arc<Value> {
        self.version += 1;
        object["metadata"]["resourceVersion"] = json!(self.version.to_string());
        drop_empty_fields(&mut object, &path);
        let object = Arc::new(object);
        if WATCHED.contains(&path.resource.as_str()) {
            self.changes.push(Change {
                version: self.version,
                time,
                type_,
                path: path.clone(),
                object: object.clone(),
            });
        }
        for term in self.objects.remove(&path).iter().flat_map(|old| terms(&path, old)) {
            self.pods.entry(term).or_default().remove(&path);
        }
        if type_ != "DELETED" {
            for term in terms(&path, &object) {
                self.pods.entry(term).or_default().insert(path.clone());
            }
            self.objects.insert(path, object.clone());
        }
        object
    }
}

fn terms(path: &Path, object: &Value) -> Vec<(String, String)> {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default().into();
    INDEXED.into_iter().filter(|_| path.resource == "pods").map(|pointer| (pointer.into(), text(pointer))).collect()
}

/// Go leaves these out of metadata, and out of the built-in kinds.
fn drop_empty_fields(object: &mut Value, path: &Path) {
    let prune = |value: &mut Value| {
        if let Some(fields) = value.as_object_mut() {
            fields.retain(|_, it| ![Value::Null, json!(false), json!([]), json!({})].contains(it));
        }
    };
    prune(&mut object["metadata"]);
    match path.resource.as_str() {
        "nodes" => prune(&mut object["spec"]),
        "configmaps" => prune(object),
        _ => {}
    }
}

fn finalizers(object: &Value) -> &[Value] {
    object["metadata"]["finalizers"].as_array().map_or(&[], Vec::as_slice)
}

fn is_deleted(object: &Value) -> bool {
    object["metadata"]["deletionTimestamp"].is_string()
}

fn next_generation(object: &mut Value) {
    if let Some(generation) = object["metadata"]["generation"].as_i64() {
        object["metadata"]["generation"] = json!(generation + 1);
    }
}

fn in_seconds(time: Timestamp) -> Value {
    json!(Timestamp::from_second(time.as_second()).unwrap())
}
