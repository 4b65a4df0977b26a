//! A resource in the making, which remembers where in the file each of its fields came from.

use std::collections::BTreeMap;

use drover_crds::validation::{API_VERSION, Kind, Path, Schema, Step, Type, Violation};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::coercion::Coercion;
use super::essential::is_essential;
use super::field::Field;
use super::log::Log;
use crate::document::admit;

/// Leaving out a field may show another to be wrong, but not for long.
const MAX_ROUNDS: usize = 8;

pub struct Draft<'a> {
    kind: Kind,
    resource: Value,
    origin: Field<'a>,
    origins: BTreeMap<Path, Field<'a>>,
}

/// Its methods take a key of `spec`, or several with dots between, such as `ssh.allow`.
impl<'a> Draft<'a> {
    pub fn new(kind: Kind, name: &str, namespace: Option<&str>, origin: &Field<'a>) -> Self {
        let metadata = json!({"name": name, "namespace": namespace});
        let resource = json!({"apiVersion": API_VERSION, "kind": kind.name(), "metadata": metadata, "spec": {}});
        Self { kind, resource, origin: origin.clone(), origins: BTreeMap::new() }
    }

    /// Null if it is absent.
    pub fn get(&self, keys: &str) -> &Value {
        keys.split('.').fold(&self.resource["spec"], |value, key| &value[key])
    }

    pub fn has(&self, keys: &str) -> bool {
        !self.get(keys).is_null()
    }

    /// None if something on the way is not a map, which validation will report.
    pub fn slot(&mut self, keys: &str) -> Option<&mut Value> {
        keys.split('.').try_fold(&mut self.resource["spec"], |value, key| {
            (value.is_object() || value.is_null()).then(|| &mut value[key])
        })
    }

    pub fn set(&mut self, keys: &str, value: impl Into<Value>) {
        if let Some(slot) = self.slot(keys) {
            *slot = value.into();
        }
    }

    pub fn default(&mut self, keys: &str, value: impl Into<Value>) {
        if !self.has(keys) {
            self.set(keys, value);
        }
    }

    pub fn take(&mut self, keys: &str) -> Value {
        if self.has(keys) { self.slot(keys).map(Value::take).unwrap_or_default() } else { Value::Null }
    }

    /// Leaves out a field that has no effect in eksctl, and says why.
    pub fn discard(&mut self, keys: &str, why: &str, log: &mut Log) {
        if self.has(keys) {
            log.note(&self.origin_of(keys), format!("not carried over, since {why}"));
            self.remove(&path_of(keys));
        }
    }

    /// The file's value for a field, with the field's type.
    pub fn read(&mut self, key: &str, field: &Field<'a>, log: &mut Log) -> Value {
        let path = Path::of(&["spec", key]);
        let schema = self.schema_at(&path);
        Coercion { log, origins: &mut self.origins }.value(field, schema, &path)
    }

    pub fn carry(&mut self, key: &str, field: &Field<'a>, log: &mut Log) {
        let value = self.read(key, field, log);
        self.set(key, value);
    }

    pub fn trace(&mut self, path: Path, field: &Field<'a>) {
        self.origins.insert(path, field.clone());
    }

    pub fn origin_of(&self, keys: &str) -> Field<'a> {
        self.origin_at(&path_of(keys))
    }

    /// The resource, or each field that is at fault and why.
    pub fn admit<K: DeserializeOwned>(&self) -> Result<K, Vec<(Field<'a>, String)>> {
        match admit(self.kind, self.resource.clone()) {
            Ok(resource) => serde_json::from_value(resource).map_err(|it| vec![(self.origin.clone(), it.to_string())]),
            Err(violations) => Err(violations.into_iter().map(|it| (self.origin_at(&it.path), it.message)).collect()),
        }
    }

    /// All or nothing, for a grant: without one of its fields it might allow more.
    pub fn admit_or_lose<K: DeserializeOwned>(&self, log: &mut Log) -> Option<K> {
        let admitted = self.admit();
        for (field, message) in admitted.as_ref().err().into_iter().flatten() {
            self.lose_whole(field, message, log);
        }
        admitted.ok()
    }

    fn lose_whole(&self, field: &Field, message: &str, log: &mut Log) {
        log.lose(field, format!("{message} (this {} is left out)", self.kind));
    }

    /// Leaves out the fields that would be refused. The whole resource goes if one is essential, or that does not help.
    pub fn admit_partly<K: DeserializeOwned>(&mut self, log: &mut Log) -> Option<K> {
        for _ in 0..MAX_ROUNDS {
            let faults = match admit(self.kind, self.resource.clone()) {
                Ok(resource) => {
                    self.resource = resource;
                    if let Ok(resource) = K::deserialize(&self.resource) {
                        return Some(resource);
                    }
                    break;
                }
                Err(violations) => violations.into_iter().flat_map(|it| self.narrow(it)).collect::<Vec<_>>(),
            };
            let removable = faults.iter().filter_map(|fault| Some((self.removable(&fault.path)?, fault)));
            let removals: BTreeMap<_, _> = removable.rev().collect();
            if removals.is_empty() {
                break;
            }
            let essential: Vec<_> = removals.iter().filter(|(path, _)| is_essential(&self.resource, path)).collect();
            if !essential.is_empty() {
                for (_, fault) in essential {
                    self.lose_whole(&self.origin_at(&fault.path), &fault.message, log);
                }
                return None;
            }
            for (path, fault) in &removals {
                let origin = self.origin_at(&fault.path);
                let what = if *path == fault.path { "it".into() } else { self.origin_at(path).path.to_string() };
                log.lose(&origin, format!("{} ({what} is not carried over)", fault.message));
            }
            // From the back, so that a list's other items keep their indices meanwhile.
            removals.keys().rev().for_each(|path| self.remove(path));
        }
        self.admit_or_lose(log)
    }

    /// A rule on the keys of labels or tags names the whole map. Trying each entry alone shows which is at fault.
    fn narrow(&self, violation: Violation) -> Vec<Violation> {
        let [_, Step::Key(name)] = violation.path.0.as_slice() else { return vec![violation] };
        let is_free_map = self.schema_at(&violation.path).values().is_some_and(|it| it.type_() == Type::Text);
        let entries = self.get(name).as_object().filter(|entries| is_free_map && entries.len() <= 100);
        let is_at_fault = |(key, value): &(&String, &Value)| {
            let mut probe = self.resource.clone();
            probe["spec"] = json!({"cluster": self.get("cluster"), "type": self.get("type"), name: {*key: value}});
            self.kind.admit(probe).is_err_and(|violations| violations.contains(&violation))
        };
        let at_fault = entries.into_iter().flatten().filter(is_at_fault);
        let narrowed: Vec<_> =
            at_fault.map(|(key, _)| Violation { path: violation.path.key(key), ..violation.clone() }).collect();
        if narrowed.is_empty() { vec![violation] } else { narrowed }
    }

    /// The smallest part around the path that the resource can do without.
    fn removable(&self, path: &Path) -> Option<Path> {
        path.ancestors().take_while(|path| path.0.len() > 1).find(|path| match path.split_last() {
            Some((parent, Step::Key(key))) => !self.schema_at(&parent).requires(key),
            _ => true,
        })
    }

    fn remove(&mut self, path: &Path) {
        let Some((parent, last)) = path.split_last() else { return };
        let container = parent.0.iter().try_fold(&mut self.resource, |value, step| match step {
            Step::Key(key) => value.get_mut(key),
            Step::Index(index) => value.get_mut(index),
        });
        let is_emptied = match (container, last) {
            (Some(Value::Object(fields)), Step::Key(key)) => fields.remove(key).is_some() && fields.is_empty(),
            (Some(Value::Array(items)), Step::Index(index)) if *index < items.len() => {
                items.remove(*index);
                // The later items have moved, so only the list as a whole can still be pointed at.
                self.origins.retain(|path, _| !path.0.starts_with(&parent.0) || *path == parent);
                items.is_empty()
            }
            _ => false,
        };
        if is_emptied {
            self.remove(&parent);
        }
    }

    fn schema_at(&self, path: &Path) -> Schema {
        path.0.iter().fold(self.kind.schema(), |schema, step| match step {
            Step::Key(key) => schema.child(key).unwrap_or(Schema::ANY),
            Step::Index(_) => schema.items(),
        })
    }

    pub fn origin_at(&self, path: &Path) -> Field<'a> {
        path.ancestors().find_map(|path| self.origins.get(&path)).unwrap_or(&self.origin).clone()
    }
}

fn path_of(keys: &str) -> Path {
    Path::of(&["spec"].into_iter().chain(keys.split('.')).collect::<Vec<_>>())
}
