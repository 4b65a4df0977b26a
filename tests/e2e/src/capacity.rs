use std::collections::BTreeSet;
use std::pin::pin;

use futures::future::FusedFuture;
use futures::{FutureExt, StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{WatchEvent, WatchParams};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

/// The fewest objects that were ever in service at once, from a watch that misses no change.
pub struct LowWater {
    stop: oneshot::Sender<()>,
    task: JoinHandle<usize>,
}

impl LowWater {
    /// A group's nodes that are Ready and not cordoned.
    pub async fn of_nodes(client: kube::Client, group: &str) -> Self {
        Self::of(Api::<Node>::all(client), format!("eks.drover.dev/nodegroup={group}"), |node| {
            let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
            conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
                && node.spec.as_ref().is_some_and(|spec| spec.unschedulable != Some(true))
        })
        .await
    }

    /// An app's pods that are Ready and not terminating.
    pub async fn of_pods(client: kube::Client, app: &str) -> Self {
        Self::of(Api::<Pod>::all(client), format!("app={app}"), crate::pods::is_serving).await
    }

    async fn of<K>(api: Api<K>, selector: String, serves: fn(&K) -> bool) -> Self
    where
        K: Resource + Clone + DeserializeOwned + std::fmt::Debug + Send + Sync + 'static,
    {
        let list = api.list(&kube::api::ListParams::default().labels(&selector)).await.unwrap();
        let mut serving: BTreeSet<_> = list.iter().filter(|object| serves(object)).map(ResourceExt::name_any).collect();
        let mut version = list.metadata.resource_version.unwrap();
        let (stop, stopped) = oneshot::channel();
        let task = tokio::spawn(async move {
            let mut lowest = serving.len();
            let mut stopped = stopped.map(drop).fuse();
            // The API server ends each watch after five minutes.
            while !stopped.is_terminated() {
                let events = api.watch(&WatchParams::default().labels(&selector), &version).await.unwrap();
                let mut events = pin!(events.take_until(&mut stopped));
                while let Some(event) = events.try_next().await.unwrap() {
                    let (object, exists) = match event {
                        WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, true),
                        WatchEvent::Deleted(object) => (object, false),
                        WatchEvent::Bookmark(_) => continue,
                        WatchEvent::Error(status) => panic!("{status}"),
                    };
                    if exists && serves(&object) {
                        serving.insert(object.name_any());
                    } else {
                        serving.remove(&object.name_any());
                    }
                    (lowest, version) = (lowest.min(serving.len()), object.resource_version().unwrap());
                }
            }
            lowest
        });
        Self { stop, task }
    }

    pub async fn lowest(self) -> usize {
        _ = self.stop.send(());
        self.task.await.unwrap()
    }
}
