//! A watch that skips nothing: it replays a collection from the first revision, whenever it comes to exist.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use anyhow::Result;
use futures::TryStreamExt;
use jiff::Timestamp;
use kube::api::WatchEvent;
use parking_lot::Mutex;
use serde_json::Value;

use super::{Rest, items, revision_of, text};
use crate::wait::wait_until;

/// An object as one write left it, or as it was when it was deleted.
#[derive(Clone, Debug)]
pub struct Change {
    pub revision: u64,
    /// When the watch delivered it.
    pub time: Timestamp,
    pub deleted: bool,
    pub object: Value,
}

impl Change {
    pub fn uid(&self) -> &str {
        text(&self.object["metadata"]["uid"])
    }
}

pub struct Feed {
    rest: Rest,
    url: String,
    seen: Mutex<Seen>,
}

struct Seen {
    latest: u64,
    /// The revisions of the objects that exist, by uid.
    live: HashMap<String, u64>,
}

impl Feed {
    pub fn new(rest: Rest, collection: &str, field_selector: &str) -> Self {
        let seen = Mutex::new(Seen { latest: 1, live: HashMap::new() });
        Self { rest, url: format!("{collection}?fieldSelector={field_selector}"), seen }
    }

    /// Hands over every change, in order, for ever.
    pub async fn follow(&self, mut on_change: impl FnMut(Change)) {
        loop {
            if let Err(error) = self.watch(&mut on_change).await {
                tracing::trace!(url = self.url, "watch failed: {error:#}");
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
    }

    /// Waits until every change made before this call has been handed over.
    pub async fn catch_up(&self) -> Result<()> {
        let Some(list) = self.rest.get(&self.url).await? else { return Ok(()) };
        let listed_at = revision_of(&list).unwrap_or_default();
        let newest = items(&list["items"]).iter().filter_map(revision_of).max().unwrap_or_default();
        let uids: HashSet<_> = items(&list["items"]).iter().map(|item| text(&item["metadata"]["uid"])).collect();
        wait_until(&self.url, || async {
            let seen = self.seen.lock();
            let has_seen_deletions = seen.live.iter().all(|(uid, at)| *at > listed_at || uids.contains(uid.as_str()));
            Ok(seen.latest >= newest && has_seen_deletions)
        })
        .await
    }

    async fn watch(&self, on_change: &mut impl FnMut(Change)) -> Result<()> {
        let url = format!("{}&watch=true&resourceVersion={}", self.url, self.seen.lock().latest);
        let mut events = std::pin::pin!(self.rest.watch(&url).await?);
        while let Some(event) = events.try_next().await? {
            let (object, deleted) = match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, false),
                WatchEvent::Deleted(object) => (object, true),
                WatchEvent::Bookmark(_) => continue,
                WatchEvent::Error(status) => return Err(status.into()),
            };
            let Some(revision) = revision_of(&object) else { continue };
            let change = Change { revision, time: Timestamp::now(), deleted, object };
            let uid = change.uid().to_owned();
            on_change(change);
            let mut seen = self.seen.lock();
            seen.latest = revision;
            if deleted {
                seen.live.remove(&uid);
            } else {
                seen.live.insert(uid, revision);
            }
        }
        Ok(())
    }
}
