//! Who else could administer the cluster: members of `system:masters`, and holders of EKS's cluster-admin policy.
//!
//! Nothing shows the creator of a cluster in `CONFIG_MAP` mode, nor what RBAC gives other groups, so they never count.
//! Nor does a grant that expires.

use super::Merge;
use crate::access::entries::{EntryRecord, Existence, Look};
use crate::access::{Arn, Claimant, Grant, Key, Standing, audit};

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
        if (!is_released && grant.spec().administer()) || self.existence(key) == Some(&Existence::Missing) {
            return false;
        }
        let has_begun = grant.only_entry && grant.entry.as_ref().is_some_and(EntryRecord::is_leaving);
        let changes_entry = grant.entry.is_some() || (!is_released && self.wants_entry(&grant.policies, false));
        match self.live_entry(key, Some(grant)) {
            _ if has_begun => false,
            Some(entry) => changes_entry && entry.spec.administer(),
            None if changes_entry && self.eks.entries.is_some_and(|entries| !entries.knows(key)) => {
                self.inputs.ledger.grants.get(key).is_some_and(|stored| stored.spec().administer())
            }
            None => self.is_in_masters(key),
        }
    }

    /// Looks for an administrator who stays one, and asks for the reads that may show one. `leaving` are the mappings
    /// of those who would no longer be.
    pub fn other_administrator(&mut self, leaving: &[&Claimant]) -> Other {
        let listed = self.eks.entries.and_then(|entries| entries.listed.as_ref());
        if self.eks.entries.is_some() && listed.is_none() {
            return Other::Unknown;
        }
        let mut keys = audit::callers(&self.aws_auth);
        keys.extend(listed.into_iter().flat_map(|listed| listed.keys()).chain(self.grants.keys()).cloned());
        let mut ranks: Vec<_> = keys.into_iter().map(|key| (self.rank(&key, leaving), key)).collect();
        if let Some((_, key)) = ranks.iter().find(|(rank, _)| matches!(rank, Rank::Administrator)) {
            self.plan.other_administrator = self.spelling_in_effect(key);
            return Other::Found;
        }
        self.keep_observations();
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
    pub fn keep_observations(&mut self) {
        let observations = self.eks.entries.into_iter().flat_map(|entries| entries.observations.values());
        for arn in observations.filter_map(|observation| observation.entry.as_ref()?.principal.parse().ok()) {
            self.watch_stranger(arn);
        }
    }

    pub fn watch_stranger(&mut self, arn: Arn) {
        self.plan.watched.entry(arn.key()).or_insert(Look { arn, is_direct: false, is_for_nodes: false });
    }

    fn rank(&self, key: &Key, leaving: &[&Claimant]) -> Rank {
        let grant = self.grants.get(key);
        let is_nobody = self.inputs.operator.is_some_and(|operator| operator.key() == *key)
            || key.as_str().contains(":role/awsservicerolefor")
            || self.existence(key) == Some(&Existence::Missing);
        let is_for_good = |grant: &Grant| {
            let stays = |it: Standing| it.spec().administer() && !self.releases(&it.claimant, key);
            grant.spec().administer()
                && grant.lasting().is_some_and(stays)
                && !leaving.iter().any(|it| is_under(it, grant))
        };
        if is_nobody || grant.is_some_and(|grant| !is_for_good(grant)) {
            return Rank::Other;
        }
        if let Some(entries) = self.eks.entries.filter(|entries| !entries.knows(key)) {
            return entries.spelling(key).and_then(|text| text.parse().ok()).map_or(Rank::Other, Rank::NeedsLook);
        }
        let record = grant.and_then(|grant| grant.entry.as_ref());
        let not_yet = if self.served.contains_key(key) && !self.is_stuck(key) { Rank::Designate } else { Rank::Other };
        match self.live_entry(key, grant) {
            Some(entry) if entry.spec.administer() && record.is_none_or(EntryRecord::is_effective) => {
                Rank::Administrator
            }
            Some(_) if record.is_none() => Rank::Other,
            None if self.is_in_masters(key) => self.rank_in_iam(key, leaving),
            _ => not_yet,
        }
    }

    /// aws-auth keeps the name of a role that is long gone, and takes one that never was.
    fn rank_in_iam(&self, key: &Key, leaving: &[&Claimant]) -> Rank {
        let is_successor = |grant: &Grant| leaving.iter().any(|claimant| grant.claimants.contains(claimant));
        match (self.spelling_in_effect(key), self.existence(key)) {
            (Some(arn), None) => Rank::NeedsLookup(arn),
            // A typo in the account's id looks just like this.
            (_, Some(Existence::Unknown)) if self.grants.get(key).is_some_and(is_successor) => Rank::Other,
            _ => Rank::Administrator,
        }
    }

    fn spelling_in_effect(&self, key: &Key) -> Option<Arn> {
        match self.live_entry(key, self.grants.get(key)) {
            Some(entry) => entry.principal.parse().ok(),
            None => self.aws_auth.answers(key).first()?.principal.parse().ok(),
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

fn is_under(claimant: &Claimant, grant: &Grant) -> bool {
    grant.standing.as_ref().is_some_and(|standing| standing.claimant == *claimant)
}
