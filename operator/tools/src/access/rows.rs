//! What each backend gives each principal.

use std::collections::BTreeSet;

use drover_core::access::entries::{EntrySpec, Policies};
use drover_core::access::overview::Overview;
use drover_core::access::{Grant, Identity, Key, audit};
use jiff::Timestamp;
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Backend {
    AwsAuth,
    AccessEntry,
}

/// What one backend gives a principal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Access {
    pub backend: Backend,
    pub username: String,
    pub groups: Vec<String>,
    /// The namespaces of each access policy, by its ARN. An empty set means the whole cluster.
    pub policies: Policies,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    /// An ARN, or an account.
    pub principal: String,
    #[serde(flatten)]
    pub access: Access,
    pub claimed_by: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Timestamp>,
    /// Why this has no effect, if it has none.
    pub shadowed_by: Option<String>,
}

impl Access {
    pub(super) fn by_aws_auth(Identity { username, groups }: Identity) -> Self {
        Self { backend: Backend::AwsAuth, username, groups, policies: Policies::new() }
    }

    pub(super) fn by_entry(EntrySpec { identity, policies, .. }: EntrySpec) -> Self {
        Self { backend: Backend::AccessEntry, username: identity.username, groups: identity.groups, policies }
    }
}

/// Every entry of either backend that names a possible caller, by principal, the one in effect first.
pub fn rows(overview: &Overview) -> Vec<Row> {
    let mut keys = audit::callers(&overview.aws_auth);
    keys.extend(overview.observations.keys().cloned());
    let mut rows: Vec<_> = keys.iter().flat_map(|key| rows_of(overview, key)).collect();
    rows.extend(audit::accounts(&overview.aws_auth).into_iter().map(|account| Row {
        access: Access::by_aws_auth(Identity::default()),
        claimed_by: claimants_of(overview, &Key::of(&account)),
        expires_at: expiry_of(overview, &Key::of(&account)),
        shadowed_by: (!overview.reads_aws_auth).then(|| "API mode".into()),
        principal: account,
    }));
    rows
}

fn rows_of(overview: &Overview, key: &Key) -> Vec<Row> {
    let row = |principal: &str, access, shadowed_by: Option<&str>| Row {
        principal: principal.into(),
        access,
        claimed_by: claimants_of(overview, key),
        expires_at: expiry_of(overview, key),
        shadowed_by: shadowed_by.map(Into::into),
    };
    let is_live = overview.live_entry(key).is_some();
    let mut rows = Vec::new();
    if let Some(entry) = overview.observations.get(key).and_then(|observation| observation.entry.as_ref()) {
        let dead = (!is_live).then_some("the deletion of its role or user");
        rows.push(row(&entry.principal, Access::by_entry(entry.spec.clone()), dead));
    }
    let answers = audit::distinct_answers(&overview.aws_auth, key);
    let mut shown = BTreeSet::new();
    for (_, entry) in overview.aws_auth.roles.entries_of(key).rev().chain(overview.aws_auth.users.entries_of(key).rev())
    {
        let Identity { username, groups } = &entry.identity;
        let shadowed_by = match answers.iter().any(|answer| answer.means(&entry.identity)) {
            _ if !overview.reads_aws_auth => Some("API mode"),
            _ if is_live => Some("its access entry"),
            false => Some("another entry in aws-auth"),
            true => None,
        };
        if shown.insert((username, BTreeSet::from_iter(groups))) {
            rows.push(row(&entry.principal, Access::by_aws_auth(entry.identity.clone()), shadowed_by));
        }
    }
    rows.sort_by_key(|row| row.shadowed_by.is_some());
    rows
}

pub(super) fn claimants_of(overview: &Overview, key: &Key) -> Vec<String> {
    overview.ledger.grants.get(key).into_iter().flat_map(Grant::all_claimants).map(ToString::to_string).collect()
}

pub(super) fn expiry_of(overview: &Overview, key: &Key) -> Option<Timestamp> {
    overview.ledger.grants.get(key)?.expires_at
}
