//! Every version of a workload cluster's Nodes, pods and what they depend on.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use futures::future::{join_all, try_join_all};
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

use super::objects::name;
use super::{Change, Feed, Rest, Snapshot};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Node,
    Pod,
    Service,
    Claim,
    Volume,
    ReplicaSet,
    StatefulSet,
    DisruptionBudget,
}

const COLLECTIONS: [(Kind, &str); 8] = [
    (Kind::Node, "/api/v1/nodes"),
    (Kind::Pod, "/api/v1/pods"),
    (Kind::Service, "/api/v1/services"),
    (Kind::Claim, "/api/v1/persistentvolumeclaims"),
    (Kind::Volume, "/api/v1/persistentvolumes"),
    (Kind::ReplicaSet, "/apis/apps/v1/replicasets"),
    (Kind::StatefulSet, "/apis/apps/v1/statefulsets"),
    (Kind::DisruptionBudget, "/apis/policy/v1/poddisruptionbudgets"),
];

/// An object as one write left it.
#[derive(Clone, Debug)]
pub struct Version {
    pub revision: u64,
    /// When the watch delivered it.
    pub time: Timestamp,
    pub deleted: bool,
    pub object: Arc<Value>,
}

/// The versions of one object, oldest first. There is at least one.
#[derive(Clone, Debug)]
pub struct Life(Vec<Version>);

impl Life {
    pub fn versions(&self) -> &[Version] {
        &self.0
    }

    pub fn first(&self) -> &Version {
        &self.0[0]
    }

    pub fn last(&self) -> &Version {
        &self.0[self.0.len() - 1]
    }

    /// The object at a revision, if it existed then.
    pub fn at(&self, revision: u64) -> Option<&Arc<Value>> {
        existing(self.until(revision).last()?)
    }

    pub fn at_time(&self, time: Timestamp) -> Option<&Arc<Value>> {
        existing(self.0.iter().rfind(|version| version.time <= time)?)
    }

    /// The version since which something has been true of the object, if it is true at this revision.
    pub fn since(&self, revision: u64, holds: impl Fn(&Value) -> bool) -> Option<&Version> {
        self.until(revision).iter().rev().take_while(|version| holds(&version.object)).last()
    }

    fn until(&self, revision: u64) -> &[Version] {
        &self.0[..self.0.partition_point(|version| version.revision <= revision)]
    }
}

fn existing(version: &Version) -> Option<&Arc<Value>> {
    (!version.deleted).then_some(&version.object)
}

#[derive(Clone, Debug, Default)]
pub struct History {
    /// For each kind, by uid.
    lives: [BTreeMap<String, Life>; COLLECTIONS.len()],
}

impl History {
    pub fn record(&mut self, kind: Kind, change: Change) {
        let uid = change.uid().to_owned();
        let Change { revision, time, deleted, mut object } = change;
        object["metadata"]["managedFields"].take();
        let version = Version { revision, time, deleted, object: Arc::new(object) };
        self.lives[kind as usize].entry(uid).or_insert(Life(Vec::new())).0.push(version);
    }

    pub fn lives(&self, kind: Kind) -> impl Iterator<Item = &Life> {
        self.lives[kind as usize].values()
    }

    pub fn life(&self, kind: Kind, uid: &str) -> Option<&Life> {
        self.lives[kind as usize].get(uid)
    }

    /// The Node that had this name at a revision.
    pub fn node(&self, node_name: &str, revision: u64) -> Option<&Life> {
        self.lives(Kind::Node).find(|life| life.at(revision).is_some_and(|node| name(node) == node_name))
    }

    /// The objects of a kind that exist now.
    pub fn current(&self, kind: Kind) -> impl Iterator<Item = &Arc<Value>> {
        self.lives(kind).filter_map(|life| existing(life.last()))
    }

    pub fn at(&self, revision: u64) -> Snapshot {
        let all = |kind| self.lives(kind).filter_map(|life| life.at(revision)).cloned().collect();
        Snapshot {
            nodes: all(Kind::Node),
            pods: all(Kind::Pod),
            claims: all(Kind::Claim),
            volumes: all(Kind::Volume),
            disruption_budgets: all(Kind::DisruptionBudget),
        }
    }
}

/// Keeps a cluster's [`History`]. One set of watches serves all kubelets, add-ons and promise checks.
pub struct Mirror {
    feeds: [(Kind, Feed); COLLECTIONS.len()],
    history: Mutex<History>,
}

impl Mirror {
    pub fn new(rest: &Rest) -> Self {
        let feeds = COLLECTIONS.map(|(kind, path)| (kind, Feed::new(rest.clone(), path, "")));
        Self { feeds, history: Mutex::default() }
    }

    pub async fn follow(&self) {
        join_all(self.feeds.iter().map(|(kind, feed)| feed.follow(|change| self.history().record(*kind, change))))
            .await;
    }

    /// Waits until the history has every write that has been answered.
    pub async fn catch_up(&self) -> Result<()> {
        try_join_all(self.feeds.iter().map(|(_, feed)| feed.catch_up())).await.map(drop)
    }

    pub fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock()
    }

    pub fn now(&self) -> Snapshot {
        self.history().at(u64::MAX)
    }
}
