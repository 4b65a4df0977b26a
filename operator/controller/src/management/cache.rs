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
    objects: RwLock<BTreeMap<ObjectKey, Arc<K>>>,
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
        self.objects.read().get(&(namespace.into(), name.into())).cloned()
    }

    pub fn all(&self) -> Vec<Arc<K>> {
        self.matching(|_| true)
    }

    pub fn matching(&self, matches: impl Fn(&K) -> bool) -> Vec<Arc<K>> {
        self.objects.read().values().filter(|object| matches(object)).cloned().collect()
    }

    /// Has the object reconciled, if there is one.
    pub fn wake(&self, namespace: &str, name: &str) {
        let key = (namespace.into(), name.into());
        if self.objects.read().contains_key(&key) {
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
        self.objects.read().keys().for_each(|key| queue.add(key.clone(), Instant::now()));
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
        let mut listing = BTreeMap::new();
        let trimmed = |mut object: K| {
            trim(&mut object);
            Arc::new(object)
        };
        kubernetes::watch(Api::<K>::all(client), ListParams::default(), |event| match event {
            Ok(Event::Init) => listing.clear(),
            Ok(Event::InitApply(object)) => _ = listing.insert(key_of(&object), trimmed(object)),
            Ok(Event::InitDone) => {
                let old = std::mem::replace(&mut *self.objects.write(), std::mem::take(&mut listing));
                _ = self.loaded.set(());
                self.wake_where(|_| true);
                old.values().chain(&self.all()).for_each(|object| changed(None, Some(object)));
            }
            Ok(Event::Apply(object)) => {
                let (key, new) = (key_of(&object), trimmed(object));
                let old = self.objects.write().insert(key.clone(), new.clone());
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

fn key_of<K: Kind>(object: &K) -> ObjectKey {
    (object.namespace().unwrap_or_default(), object.name_any())
}
