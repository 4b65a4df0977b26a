//! Access entries and authentication modes.

pub(in crate::aws) mod api;
mod entry;
mod history;

use std::time::Duration;

use jiff::Timestamp;

pub use self::entry::{AccessEntry, CLUSTER_ADMIN, STANDARD, policy_arn};
pub use self::history::{AccessHistory, Author, EntryChange, RoleUse, StoredEntry};
use super::{Cluster, in_use, not_found};
use crate::aws::error::require;
use crate::aws::{AwsError, Cause, Cloud, Result, arn, new_uuid};
use crate::{AuthMode, Writer};

const QUOTA: usize = 3000;

/// A change of a cluster's mode through the API.
pub struct ModeUpdate {
    id: String,
    cluster: String,
    mode: AuthMode,
    due: Timestamp,
    is_done: bool,
}

impl Author {
    pub fn eks() -> Self {
        Self { writer: Writer::Eks, principal: None, revision: 0 }
    }

    pub fn of(cause: Cause, principal: Option<String>) -> Self {
        let other = || Writer::Other(principal.clone().unwrap_or_default());
        let writer = if cause.by_operator { Writer::Operator } else { other() };
        Self { writer, principal, revision: cause.revision }
    }
}

impl Cluster {
    pub fn auth_mode(&self) -> AuthMode {
        self.access.lock().mode_at(Timestamp::now())
    }

    pub fn entry(&self, principal_arn: &str) -> Result<StoredEntry> {
        self.require_entries()?;
        let stored = self.access.lock().stored(principal_arn).cloned();
        stored.ok_or_else(|| not_found("The specified principalArn could not be found.".into()))
    }

    pub fn entry_arn(&self, principal_arn: &str, id: &str) -> String {
        let kind = if arn::is_role(principal_arn) { "role" } else { "user" };
        let (account, name) = (arn::account(principal_arn), arn::name(principal_arn));
        self.scope.arn("eks", &format!("access-entry/{}/{kind}/{account}/{name}/{id}", self.name))
    }

    fn require_entries(&self) -> Result<()> {
        if self.auth_mode().reads_access_entries() {
            return Ok(());
        }
        let message = "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP] to perform \
                       this operation.";
        Err(AwsError::new(400, "InvalidRequestException", message))
    }

    fn check_next_mode(&self, next: AuthMode) -> Result<()> {
        let mode = self.auth_mode();
        require!(
            next as u8 == mode as u8 + 1,
            "Unsupported authentication mode update from {} to {}",
            mode.name(),
            next.name()
        );
        Ok(())
    }
}

impl Cloud {
    pub fn create_entry(
        &self,
        cluster: &Cluster,
        entry: AccessEntry,
        token: Option<String>,
        author: Author,
    ) -> Result<StoredEntry> {
        cluster.require_entries()?;
        entry.check()?;
        self.check_principal(cluster, &entry)?;
        let principal_arn = entry.principal_arn.clone();
        if cluster.entry(&principal_arn).is_ok() {
            return Err(in_use("The specified access entry resource is already in use on this cluster.".into()));
        }
        let is_full = |history: &AccessHistory| history.changes.len() >= QUOTA && history.all_stored().count() >= QUOTA;
        if is_full(&cluster.access.lock()) {
            let message = format!("A cluster can have at most {QUOTA} access entries.");
            return Err(AwsError::new(400, "ResourceLimitExceededException", message));
        }
        let (arn, now) = (cluster.entry_arn(&principal_arn, &new_uuid()), Timestamp::now());
        let unbound = entry.is_stale.then_some(now);
        let stored = StoredEntry { entry, arn, created: now, modified: now, token, unbound };
        self.record_entry(cluster, &principal_arn, Some(stored.clone()), author);
        Ok(stored)
    }

    /// Only a new username or new groups move `modifiedAt`: whether policies and tags do is unconfirmed.
    pub fn change_entry(
        &self,
        cluster: &Cluster,
        principal_arn: &str,
        author: Author,
        change: impl FnOnce(AccessEntry) -> Result<AccessEntry>,
    ) -> Result<StoredEntry> {
        let before = cluster.entry(principal_arn)?;
        let entry = change(before.entry.clone())?;
        entry.check()?;
        let modified = if entry.identity() == before.entry.identity() { before.modified } else { Timestamp::now() };
        let stored = StoredEntry { entry, modified, ..before };
        self.record_entry(cluster, principal_arn, Some(stored.clone()), author);
        Ok(stored)
    }

    pub fn delete_entry(&self, cluster: &Cluster, principal_arn: &str, author: Author) -> Result<()> {
        cluster.entry(principal_arn)?;
        self.record_entry(cluster, principal_arn, None, author);
        Ok(())
    }

    /// Makes one of EKS's own entries, if the cluster takes entries and the principal has none.
    pub fn ensure_entry(&self, cluster: &Cluster, entry: AccessEntry) {
        if let Err(error) = self.create_entry(cluster, entry, None, Author::eks()) {
            tracing::trace!("EKS made no access entry: {error}");
        }
    }

    /// Takes the next step, at once. The first makes entries for the creator, managed groups and Fargate profiles.
    pub fn switch_mode(&self, cluster: &Cluster, mode: AuthMode) -> Result<()> {
        cluster.check_next_mode(mode)?;
        cluster.access.lock().modes.push((Timestamp::now(), mode));
        if mode == AuthMode::ApiAndConfigMap {
            self.admit_creator(cluster);
            for guest in std::mem::take(&mut *cluster.guests.lock()) {
                self.ensure_entry(cluster, guest);
            }
            for group in self.node_groups.iter().filter(|group| group.spec.cluster == cluster.name) {
                self.ensure_entry(cluster, group.access_entry());
            }
            for profile in self.fargate_profiles.iter().filter(|profile| profile.cluster == cluster.name) {
                self.ensure_entry(cluster, AccessEntry::of_type(&profile.role_arn, "FARGATE_LINUX"));
            }
        }
        Ok(())
    }

    /// Deletes a role or a user. Its access entries stay, and admit nobody.
    pub fn delete_principal(&mut self, principal_arn: &str) -> Result<()> {
        self.iam.delete_principal(principal_arn)?;
        self.unbind_entries(principal_arn);
        Ok(())
    }

    pub fn unbind_entries(&self, principal_arn: &str) {
        for cluster in &self.clusters {
            cluster.access.lock().unbind(principal_arn);
        }
    }

    pub(super) fn admit_creator(&self, cluster: &Cluster) {
        self.ensure_entry(cluster, AccessEntry::standard(&cluster.scope.creator()).with_policy(CLUSTER_ADMIN, &[]));
    }

    pub(super) fn is_updating(&self, cluster: &Cluster) -> bool {
        self.mode_updates.iter().any(|update| update.cluster == cluster.name && !update.is_done)
    }

    pub(in crate::aws) fn advance_mode_updates(&mut self) {
        let mut updates = std::mem::take(&mut self.mode_updates);
        for update in updates.iter_mut().filter(|update| !update.is_done && update.due <= Timestamp::now()) {
            update.is_done = true;
            let cluster = self.clusters.iter().find(|cluster| cluster.name == update.cluster);
            // It fails only if a test's handle has switched meanwhile.
            cluster.and_then(|cluster| self.switch_mode(cluster, update.mode).ok());
        }
        self.mode_updates = updates;
    }

    fn check_principal(&self, cluster: &Cluster, entry: &AccessEntry) -> Result<()> {
        let principal = &entry.principal_arn;
        require!(
            !principal.contains(":role/aws-service-role/"),
            "The caller is not allowed to modify access entries with a principalArn value of a Service Linked Role"
        );
        require!(
            self.iam.id_of(principal).is_some() && arn::partition(principal) == cluster.scope.partition(),
            "The specified principalArn is invalid: invalid principal."
        );
        require!(
            entry.kind == STANDARD || (arn::is_role(principal) && arn::account(principal) == cluster.scope.account),
            "An entry of type {} needs a role in the cluster's account.",
            entry.kind
        );
        Ok(())
    }

    fn record_entry(&self, cluster: &Cluster, principal_arn: &str, after: Option<StoredEntry>, author: Author) {
        let delay = if author.writer == Writer::Eks { Duration::ZERO } else { self.timings.access_entry };
        let mut role_uses = Vec::new();
        if author.writer == Writer::Operator {
            role_uses = self.role_uses(cluster);
            role_uses.retain(|role| role.role_arn == principal_arn);
        }
        let (principal_arn, time) = (principal_arn.into(), Timestamp::now());
        let change = EntryChange { principal_arn, after, author, time, effective: time + delay, role_uses };
        cluster.access.lock().push(change);
    }
}
