//! The history of a cluster's aws-auth: a watch gives every revision, and an admission webhook says who wrote it.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Mappings;
use crate::aws::arn;
use crate::aws::eks::access::RoleUse;
use crate::kubernetes::{Change, Feed, Rest, string_map};
use crate::wait::PATIENCE;
use crate::{Identity, Writer};

/// aws-auth as one write left it.
#[derive(Clone, Debug)]
pub struct AwsAuthRevision {
    /// The resource version. All API servers of a sandbox share one sequence.
    pub revision: u64,
    pub uid: String,
    pub writer: Writer,
    /// The write deleted the ConfigMap, so there is no data.
    pub deleted: bool,
    pub data: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub time: Timestamp,
    pub(crate) mappings: Arc<Mappings>,
    /// The IAM principal that wrote it.
    pub(crate) principal: Option<String>,
    /// What used node roles both before the operator's write and after it.
    pub(crate) role_uses: Vec<RoleUse>,
}

impl AwsAuthRevision {
    /// What this revision maps a role, a user or a session to, with templates left as they are written.
    pub fn identity_of(&self, caller_arn: &str) -> Option<Identity> {
        self.mappings.identity_of(&arn::canonical(caller_arn))
    }

    /// Whether this revision lets EC2 instances with this role sign in under their own names.
    pub fn authorises_nodes(&self, role_arn: &str) -> bool {
        self.identity_of(role_arn).is_some_and(|identity| identity.is_ec2_node())
    }
}

/// A hold on the operator's next write of aws-auth. Dropping it releases the write.
pub struct HeldWrite {
    arrived: CancellationToken,
    _release: DropGuard,
}

impl HeldWrite {
    /// Waits until the write is being held. The API server fails it if it is not released within 30 seconds.
    pub async fn arrived(&self) -> Result<()> {
        tokio::time::timeout(PATIENCE, self.arrived.cancelled()).await.context("the operator did not write aws-auth")
    }

    /// Lets the write go on, to conflict with whatever was written meanwhile.
    pub fn release(self) {
        drop(self);
    }
}

/// A write that passed admission. It may yet lose a race and never be stored.
pub struct Attempt {
    /// The resource version that it replaces.
    pub base: Option<u64>,
    /// Null for a deletion.
    pub object: Value,
    pub writer: Writer,
    pub principal: Option<String>,
    pub role_uses: Vec<RoleUse>,
}

impl Attempt {
    fn became(&self, change: &Change, base: Option<u64>) -> bool {
        let same = |pointer| self.object.pointer(pointer) == change.object.pointer(pointer);
        self.base == base
            && if change.deleted {
                self.object.is_null()
            } else {
                ["/data", "/metadata/annotations", "/metadata/labels", "/metadata/managedFields"].into_iter().all(same)
            }
    }
}

struct Hold {
    arrived: CancellationToken,
    released: CancellationToken,
}

pub struct AwsAuthLog {
    pub feed: Feed,
    revisions: Mutex<Vec<AwsAuthRevision>>,
    attempts: Mutex<Vec<Attempt>>,
    hold: Mutex<Option<Hold>>,
}

impl AwsAuthLog {
    pub fn new(rest: Rest) -> Self {
        let feed = Feed::new(rest, "/api/v1/namespaces/kube-system/configmaps", "metadata.name%3Daws-auth");
        Self { feed, revisions: Mutex::default(), attempts: Mutex::default(), hold: Mutex::default() }
    }

    pub fn history(&self) -> Vec<AwsAuthRevision> {
        self.revisions.lock().clone()
    }

    /// What the authenticator answers from. It keeps no last good copy.
    pub fn mappings(&self) -> Arc<Mappings> {
        self.revisions.lock().last().map(|revision| revision.mappings.clone()).unwrap_or_default()
    }

    pub fn hold_next_write(&self) -> HeldWrite {
        let (arrived, released) = (CancellationToken::new(), CancellationToken::new());
        *self.hold.lock() = Some(Hold { arrived: arrived.clone(), released: released.clone() });
        HeldWrite { arrived, _release: released.drop_guard() }
    }

    pub async fn admit(&self, attempt: Attempt) {
        let hold = self.hold.lock().take_if(|_| attempt.writer == Writer::Operator && !attempt.object.is_null());
        if let Some(hold) = hold {
            hold.arrived.cancel();
            hold.released.cancelled().await;
        }
        self.attempts.lock().push(attempt);
    }

    pub fn record(&self, change: &Change, role_uses_now: &[RoleUse]) {
        let base = self.revisions.lock().last().filter(|last| !last.deleted).map(|last| last.revision);
        let attempt = {
            let mut attempts = self.attempts.lock();
            let stored = attempts.iter().position(|attempt| attempt.became(change, base));
            let stored = stored.map(|index| attempts.remove(index));
            attempts.retain(|attempt| attempt.base.is_none_or(|base| base >= change.revision));
            stored
        };
        let (writer, principal, mut role_uses) = match attempt {
            Some(attempt) => (attempt.writer, attempt.principal, attempt.role_uses),
            None => (Writer::Other("unknown".into()), None, Vec::new()),
        };
        role_uses.retain(|earlier| role_uses_now.contains(earlier));
        let data = if change.deleted { BTreeMap::new() } else { string_map(&change.object["data"]) };
        let revision = AwsAuthRevision {
            revision: change.revision,
            uid: change.uid().to_owned(),
            writer,
            deleted: change.deleted,
            mappings: Arc::new(Mappings::parse(&data)),
            data,
            annotations: string_map(&change.object["metadata"]["annotations"]),
            time: Timestamp::now(),
            principal,
            role_uses,
        };
        self.revisions.lock().push(revision);
    }
}
