//! One kind's objects, as its watch has shown them.

use std::collections::BTreeMap;
use std::sync::Arc;

use kube::api::ListParams;
use kube::runtime::watcher::Event;
use kube::{Api, Client, ResourceExt};
use parking_lot::RwLock;
use tokio::sync::SetOnce;
use tokio::time::Instant;

use super::kind::{Kind, trim};
use super::queue::{ObjectKey, WorkQueue};
use crate::kubernetes::{self, describe};

pub struct Cache<K> {
    objects: RwLock<Objects<K>>,
    loaded: SetOnce<()>,
    /// One for each reconciler of the kind. A standby has none.
    queues: RwLock<Vec<Arc<WorkQueue>>>,
}

impl<K> Default for Cache<K> {
    fn default() -> Self {
        Self { objects: RwLock::default(), loaded: SetOnce::new(), queues: RwLock::default() }
    }
}

impl<K: Kind> Cache<K> {
    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<K>> {
        self.objects.read().by_key.get(&(namespace.into(), name.into())).cloned()
    }

    pub fn all(&self) -> Vec<Arc<K>> {
        self.matching(|_| true)
    }

    pub fn matching(&self, matches: impl Fn(&K) -> bool) -> Vec<Arc<K>> {
        self.objects.read().by_key.values().filter(|object| matches(object)).cloned().collect()
    }

    pub fn of_cluster(&self, name: &str) -> Vec<Arc<K>> {
        self.objects.read().of_cluster(name).cloned().collect()
    }

    /// Has the object reconciled, if there is one.
    pub fn wake(&self, namespace: &str, name: &str) {
        let key = (namespace.into(), name.into());
        if self.objects.read().by_key.contains_key(&key) {
            self.enqueue(&key);
        }
    }

    pub fn wake_where(&self, matches: impl Fn(&K) -> bool) {
        for object in self.matching(matches) {
            self.enqueue(&key_of(&*object));
        }
    }

    /// A queue that begins with every object, and gets each that changes or is woken.
    pub fn subscribe(&self) -> Arc<WorkQueue> {
        let queue = Arc::<WorkQueue>::default();
        self.queues.write().push(queue.clone());
        self.objects.read().by_key.keys().for_each(|key| queue.add(key.clone(), Instant::now()));
        queue
    }

    fn enqueue(&self, key: &ObjectKey) {
        self.queues.read().iter().for_each(|queue| queue.add(key.clone(), Instant::now()));
    }

    pub(super) async fn loaded(&self) {
        self.loaded.wait().await;
    }

    /// Keeps the cache, and tells `changed` of each object as it was and as it is.
    pub(super) async fn follow(&self, client: Client, changed: impl Fn(Option<&K>, Option<&K>)) {
        let mut listing = Objects::default();
        let trimmed = |mut object: K| {
            trim(&mut object);
            Arc::new(object)
        };
        kubernetes::watch(Api::<K>::all(client), ListParams::default(), |event| match event {
            Ok(Event::Init) => listing = Objects::default(),
            Ok(Event::InitApply(object)) => _ = listing.insert(trimmed(object)),
            Ok(Event::InitDone) => {
                let old = std::mem::replace(&mut *self.objects.write(), std::mem::take(&mut listing));
                _ = self.loaded.set(());
                self.wake_where(|_| true);
                old.by_key.values().chain(&self.all()).for_each(|object| changed(None, Some(object)));
            }
            Ok(Event::Apply(object)) => {
                let (key, new) = (key_of(&object), trimmed(object));
                let old = self.objects.write().insert(new.clone());
                self.enqueue(&key);
                changed(old.as_deref(), Some(&new));
            }
            Ok(Event::Delete(object)) => {
                let old = self.objects.write().remove(&key_of(&object));
                changed(old.as_deref(), None);
            }
            Err(error) => {
                let hint = "are the CRDs installed, and may Drover list them?";
                tracing::warn!(kind = %K::kind(&()), error = describe(&error), hint, "cannot watch");
            }
        })
        .await;
    }
}

/// With an index, so that no reconcile looks through the whole fleet.
struct Objects<K> {
    by_key: BTreeMap<ObjectKey, Arc<K>>,
    by_cluster: BTreeMap<String, BTreeMap<ObjectKey, Arc<K>>>,
}

impl<K> Default for Objects<K> {
    fn default() -> Self {
        Self { by_key: BTreeMap::new(), by_cluster: BTreeMap::new() }
    }
}

impl<K: Kind> Objects<K> {
    fn of_cluster(&self, name: &str) -> impl Iterator<Item = &Arc<K>> {
        self.by_cluster.get(name).into_iter().flat_map(BTreeMap::values)
    }

    /// Returns the object that it replaces.
    fn insert(&mut self, object: Arc<K>) -> Option<Arc<K>> {
        let key = key_of(&*object);
        let old = self.remove(&key);
        self.by_cluster.entry(object.cluster().into()).or_default().insert(key.clone(), object.clone());
        self.by_key.insert(key, object);
        old
    }

    fn remove(&mut self, key: &ObjectKey) -> Option<Arc<K>> {
        let old = self.by_key.remove(key)?;
        let siblings = self.by_cluster.get_mut(old.cluster())?;
        siblings.remove(key);
        if siblings.is_empty() {
            self.by_cluster.remove(old.cluster());
        }
        Some(old)
    }
}

fn key_of<K: Kind>(object: &K) -> ObjectKey {
    (object.namespace().unwrap_or_default(), object.name_any())
}

#[cfg(test)]
mod tests {
    use drover_crds::NodeGroup;
    use serde_json::json;

    use super::*;

    #[test]
    fn the_index_follows_every_change() {
        let group = |name: &str, cluster: &str| {
            let spec = json!({"cluster": cluster, "type": "Managed"});
            let group = json!({"metadata": {"namespace": "nodes", "name": name}, "spec": spec});
            Arc::new(serde_json::from_value::<NodeGroup>(group).unwrap())
        };
        let names = |objects: &Objects<NodeGroup>| {
            ["dev", "prod"].map(|cluster| objects.of_cluster(cluster).map(|it| it.name_any()).collect::<String>())
        };
        let mut objects = Objects::default();
        for (name, cluster) in [("b", "dev"), ("a", "dev"), ("c", "prod")] {
            assert!(objects.insert(group(name, cluster)).is_none());
        }
        assert_eq!(names(&objects), ["ab", "c"]);

        assert_eq!(objects.insert(group("a", "prod")).unwrap().spec.cluster, "dev");
        assert_eq!(names(&objects), ["b", "ac"]);

        assert!(objects.remove(&("nodes".into(), "b".into())).is_some());
        assert_eq!(names(&objects), ["", "ac"]);
        assert_eq!(objects.by_cluster.len(), 1);
    }
}
