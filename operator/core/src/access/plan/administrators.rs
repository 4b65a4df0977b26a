//! Who else could administer the cluster: members of `system:masters`, and holders of EKS's cluster-admin policy.
//!
//! Nothing shows the creator of a cluster in `CONFIG_MAP` mode, nor what RBAC gives other groups, so they never count.

use super::Merge;
use crate::access::entries::{EntryRecord, Existence, Look};
use crate::access::{Arn, Grant, Key, audit};

/// One administrator is enough, so a cluster's principals are read only this many at a time.
const READS_AT_ONCE: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Other {
    Found,
    Nobody,
    /// A read or a grant that may show one is under way.
    Unknown,
}

/// What is known of one principal.
enum Rank {
    Administrator,
    Other,
    /// Drover is making it one.
    Designate,
    NeedsLook(Arn),
    NeedsLookup(Arn),
}

impl Merge<'_> {
    /// Whether the principal is an administrator, and would not be once this grant is revoked or in effect.
    pub fn ends_administration(&self, key: &Key, grant: &Grant) -> bool {
        let is_released = self.is_released(key, grant);
        if (!is_released && grant.terms().administer()) || self.existence(key) == Some(&Existence::Missing) {
            return false;
        }
        let has_begun = grant.only_entry && grant.entry.as_ref().is_some_and(EntryRecord::is_leaving);
        let changes_entry = grant.entry.is_some() || (!is_released && self.wants_entry(&grant.policies, false));
        match self.live_entry(key, Some(grant)) {
            _ if has_begun => false,
            Some(entry) => changes_entry && entry.terms.administer(),
            None if changes_entry && self.eks.entries.is_some_and(|entries| !entries.knows(key)) => {
                self.inputs.ledger.grants.get(key).is_some_and(|stored| stored.terms().administer())
            }
            None => self.is_in_masters(key),
        }
    }

    /// Looks for an administrator who stays one, and asks for the reads that may show one.
    pub fn other_administrator(&mut self) -> Other {
        let listed = self.eks.entries.and_then(|entries| entries.listed.as_ref());
        if self.eks.entries.is_some() && listed.is_none() {
            return Other::Unknown;
        }
        let mut keys = audit::callers(&self.aws_auth);
        keys.extend(listed.into_iter().flat_map(|listed| listed.keys()).chain(self.grants.keys()).cloned());
        let mut ranks: Vec<_> = keys.into_iter().map(|key| (self.rank(&key), key)).collect();
        if ranks.iter().any(|(rank, _)| matches!(rank, Rank::Administrator)) {
            return Other::Found;
        }
        self.keep_sightings();
        ranks.retain(|(rank, _)| !matches!(rank, Rank::Other));
        let outcome = if ranks.is_empty() && self.deferred.is_empty() { Other::Nobody } else { Other::Unknown };
        ranks.sort_by_key(|(_, key)| !self.grants.contains_key(key) && !self.is_in_masters(key));
        for (rank, key) in ranks.into_iter().take(READS_AT_ONCE) {
            match rank {
                Rank::NeedsLook(arn) => {
                    self.watch_stranger(arn);
                    self.plan.looks.insert(key);
                }
                Rank::NeedsLookup(arn) => _ = self.plan.lookups.insert(arn),
                Rank::Administrator | Rank::Other | Rank::Designate => {}
            }
        }
        outcome
    }

    /// Has the access entries that were read so far remembered for another pass.
    pub fn keep_sightings(&mut self) {
        let sightings = self.eks.entries.into_iter().flat_map(|entries| entries.sightings.values());
        for arn in sightings.filter_map(|sighting| sighting.entry.as_ref()?.principal.parse().ok()) {
            self.watch_stranger(arn);
        }
    }

    pub fn watch_stranger(&mut self, arn: Arn) {
        self.plan.watched.entry(arn.key()).or_insert(Look { arn, is_direct: false, is_for_nodes: false });
    }

    fn rank(&self, key: &Key) -> Rank {
        let grant = self.grants.get(key);
        let is_nobody = self.inputs.operator.is_some_and(|operator| operator.key() == *key)
            || key.as_str().contains(":role/awsservicerolefor")
            || self.existence(key) == Some(&Existence::Missing);
        if is_nobody || grant.is_some_and(|grant| !grant.terms().administer() || self.is_released(key, grant)) {
            return Rank::Other;
        }
        if let Some(entries) = self.eks.entries.filter(|entries| !entries.knows(key)) {
            return entries.spelling(key).and_then(|text| text.parse().ok()).map_or(Rank::Other, Rank::NeedsLook);
        }
        let record = grant.and_then(|grant| grant.entry.as_ref());
        let not_yet = if self.served.contains_key(key) && !self.is_stuck(key) { Rank::Designate } else { Rank::Other };
        match self.live_entry(key, grant) {
            Some(entry) if entry.terms.administer() && record.is_none_or(EntryRecord::is_effective) => {
                Rank::Administrator
            }
            Some(_) if record.is_none() => Rank::Other,
            None if self.is_in_masters(key) => self.rank_in_iam(key),
            _ => not_yet,
        }
    }

    /// aws-auth keeps the name of a role that is long gone.
    fn rank_in_iam(&self, key: &Key) -> Rank {
        match self.aws_auth.answers(key).first().and_then(|entry| entry.principal.parse().ok()) {
            Some(arn) if self.existence(key).is_none() => Rank::NeedsLookup(arn),
            _ => Rank::Administrator,
        }
    }

    fn is_stuck(&self, key: &Key) -> bool {
        self.eks.entries.is_some_and(|entries| entries.is_refused(key))
    }

    fn is_in_masters(&self, key: &Key) -> bool {
        let answers = self.aws_auth.answers(key);
        !answers.is_empty() && answers.iter().all(|it| it.identity.is_in_masters() && !it.identity.is_any_node())
    }
}
