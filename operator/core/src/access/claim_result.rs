//! The access reconciler's answer to one resource.

use std::collections::{BTreeMap, BTreeSet};

use drover_crds::{Finding, Reason};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::{Claimant, Key, Principal, findings};
use crate::report::Report;

pub type ClaimResults = BTreeMap<Claimant, ClaimResult>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClaimResult {
    pub uid: String,
    pub generation: i64,
    /// For each principal claimed: in effect, or why not.
    pub claims: BTreeMap<Key, Result<(), Report>>,
    /// Set once the resource was seen leaving: the ledger no longer names it, or why it still does.
    pub release: Option<Result<(), Report>>,
    /// Why what it takes away, by its deletion or by an edit, has not gone.
    pub held: Option<Report>,
    /// Whom a mapping names, once that is known.
    pub principal: Option<Principal>,
    /// What a mapping is to say in place of its claim's answer: it has expired, has no role yet, or lies under another.
    pub report: Option<Report>,
    /// Whether IAM has a mapping's role or user, if IAM has said.
    pub principal_exists: Option<bool>,
    pub findings: Vec<Finding>,
    /// An access entry that may override one of its grants has yet to be read, as after a restart.
    pub has_unread_entry: bool,
}

impl ClaimResult {
    /// Whether it answers this very object, and not a predecessor of the same name.
    pub fn is_about(&self, metadata: &ObjectMeta) -> bool {
        metadata.uid.as_ref() == Some(&self.uid)
    }

    /// What the status is to have in place of the `reported` findings.
    pub fn findings_after(&self, reported: &[Finding]) -> Vec<Finding> {
        let unchecked = reported.iter().filter(|finding| self.has_unread_entry && findings::needs_aws(finding));
        let all: BTreeSet<_> = self.findings.iter().chain(unchecked).collect();
        all.into_iter().cloned().collect()
    }

    pub fn on_claim(&self, key: &Key) -> Result<(), Report> {
        self.claims.get(key).cloned().unwrap_or_else(|| Err(awaited(key)))
    }

    pub fn on_release(&self) -> Result<(), Report> {
        let waiting = || Err(Report::waiting(Reason::ReleasingAccess, "waiting for its access to be released"));
        self.release.clone().unwrap_or_else(waiting)
    }
}

pub fn awaited(key: &Key) -> Report {
    Report::waiting(Reason::WaitingForAccess, format!("waiting for {key} to be granted access"))
}
