//! Who can sign in to a cluster, and why: both backends and the ledger, read whole.

mod explain;
mod preflight;

use std::collections::{BTreeMap, BTreeSet};

use drover_crds::{Finding, Severity};
use serde::Serialize;

pub use self::explain::Explanation;
pub use self::preflight::{Effect, Loss};
use super::entries::{AccessEntry, Existence, Policies, Sighting, Terms};
use super::{Arn, AwsAuth, Identity, Key, Ledger, Principal, audit, findings};

#[derive(Clone, Debug)]
pub struct Overview {
    pub aws_auth: AwsAuth,
    pub reads_aws_auth: bool,
    pub has_entries: bool,
    /// Of every principal that has an entry, and of any other that IAM was asked about.
    pub sightings: BTreeMap<Key, Sighting>,
    pub ledger: Ledger,
    /// The cluster's.
    pub account: String,
}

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
    /// Why this has no effect, if it has none.
    pub shadowed_by: Option<String>,
}

impl Access {
    fn by_aws_auth(Identity { username, groups }: Identity) -> Self {
        Self { backend: Backend::AwsAuth, username, groups, policies: Policies::new() }
    }

    fn by_entry(Terms { identity, policies, .. }: Terms) -> Self {
        Self { backend: Backend::AccessEntry, username: identity.username, groups: identity.groups, policies }
    }
}

impl Overview {
    /// Every entry of either backend that names a possible caller, by principal, the one in effect first.
    pub fn rows(&self) -> Vec<Row> {
        let mut keys = audit::callers(&self.aws_auth);
        keys.extend(self.sightings.keys().cloned());
        let mut rows: Vec<_> = keys.iter().flat_map(|key| self.rows_of(key)).collect();
        rows.extend(audit::accounts(&self.aws_auth).into_iter().map(|account| Row {
            access: Access::by_aws_auth(Identity::default()),
            claimed_by: self.claimants_of(&Key::of(&account)),
            shadowed_by: (!self.reads_aws_auth).then(|| "API mode".into()),
            principal: account,
        }));
        rows
    }

    /// What each role and user that can sign in gets, by whichever backend.
    pub fn mappings(&self) -> Vec<audit::Mapping> {
        let mapped = audit::mappings(&self.aws_auth).into_iter().filter(|_| self.reads_aws_auth);
        let mut all: BTreeMap<_, _> = mapped.map(|mapping| (mapping.arn.clone(), mapping)).collect();
        for (key, entry) in self.sightings.keys().filter_map(|key| Some((key, self.live_entry(key)?))) {
            let Identity { username, groups } = entry.terms.identity.clone();
            let (username, groups, policies) = (Some(username), Some(groups), entry.terms.policies.clone());
            let mapping = audit::Mapping { arn: key.to_string(), username, groups, one_of: Vec::new(), policies };
            all.insert(key.to_string(), mapping);
        }
        all.into_values().collect()
    }

    /// What is wrong with aws-auth, as far as it matters in this cluster.
    pub fn findings_in_aws_auth(&self) -> Vec<audit::Finding> {
        let is_for_nodes = |key: &Key| self.live_entry(key).is_some_and(|entry| entry.terms.identity.is_any_node());
        let has_node_entry = self.sightings.keys().any(is_for_nodes);
        let mut found = audit::findings(&self.aws_auth);
        found.retain(|found| self.reads_aws_auth && !(has_node_entry && found.code == audit::Code::NoNodeMapping));
        found
    }

    /// What only a live cluster shows: principals that are gone, and entries that override or admit nobody.
    pub fn findings(&self) -> Vec<Finding> {
        let mut found: Vec<_> = self.ledger.grants.values().filter_map(findings::of_retention).collect();
        for (key, sighting) in &self.sightings {
            let Some(entry) = &sighting.entry else { continue };
            let principal = &entry.principal;
            let mapped = self.aws_auth.answers(key).first().map(|it| &it.identity).filter(|_| self.reads_aws_auth);
            if self.live_entry(key).is_none() {
                found.push(findings::of_stale_entry(principal));
            } else if let Some(mapped) = mapped.filter(|mapped| !self.grants_the_same(entry, mapped)) {
                let message = format!(
                    "{principal} is in aws-auth as {mapped}, but its access entry overrides that, as {}; remove one",
                    entry.terms
                );
                found.push(Finding { severity: Severity::Error, code: "grant-shadowed".into(), message });
            }
        }
        let is_missing =
            |arn: &Arn| self.sightings.get(&arn.key()).is_some_and(|it| it.existence == Existence::Missing);
        let mapped = audit::principals_in(&self.aws_auth, &self.account).into_iter().filter(|_| self.reads_aws_auth);
        found.extend(mapped.filter(is_missing).map(|arn| findings::of_missing_principal(&arn)));
        found
    }

    fn rows_of(&self, key: &Key) -> Vec<Row> {
        let row = |principal: &str, access, shadowed_by: Option<&str>| Row {
            principal: principal.into(),
            access,
            claimed_by: self.claimants_of(key),
            shadowed_by: shadowed_by.map(Into::into),
        };
        let is_live = self.live_entry(key).is_some();
        let mut rows = Vec::new();
        if let Some(entry) = self.sightings.get(key).and_then(|sighting| sighting.entry.as_ref()) {
            let dead = (!is_live).then_some("the deletion of its role or user");
            rows.push(row(&entry.principal, Access::by_entry(entry.terms.clone()), dead));
        }
        let answers = audit::distinct_answers(&self.aws_auth, key);
        let mut shown = BTreeSet::new();
        for (_, entry) in self.aws_auth.roles.entries_of(key).rev().chain(self.aws_auth.users.entries_of(key).rev()) {
            let Identity { username, groups } = &entry.identity;
            let shadowed_by = match answers.iter().any(|answer| answer.means(&entry.identity)) {
                _ if !self.reads_aws_auth => Some("API mode"),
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

    fn live_entry(&self, key: &Key) -> Option<&AccessEntry> {
        self.sightings.get(key)?.live_entry(self.ledger.grants.get(key).and_then(|grant| grant.entry.as_ref()))
    }

    fn grants_the_same(&self, entry: &AccessEntry, mapped: &Identity) -> bool {
        let Ok(arn) = entry.principal.parse::<Arn>() else { return false };
        let equivalent = Terms::equivalent_to(&Principal::from(&arn), mapped, &Policies::new(), &self.account);
        // Which groups EKS shows for Fargate and hybrid nodes is undocumented.
        let is_same_nodes =
            mapped.is_any_node() && !mapped.is_ec2_node() && entry.terms.identity.username == mapped.username;
        is_same_nodes || equivalent.is_ok_and(|terms| entry.terms.fulfil(&terms, &arn))
    }

    fn claimants_of(&self, key: &Key) -> Vec<String> {
        self.ledger.grants.get(key).into_iter().flat_map(|grant| &grant.claimants).map(ToString::to_string).collect()
    }
}
