//! A cluster's access: both backends and the ledger, read whole.

use std::collections::BTreeMap;

use drover_crds::{Finding, Severity};

use super::entries::{AccessEntry, EntryObservation, EntrySpec, Existence, Policies};
use super::{Arn, AwsAuth, Identity, Key, Ledger, Principal, audit, findings};

#[derive(Clone, Debug)]
pub struct Overview {
    pub aws_auth: AwsAuth,
    pub reads_aws_auth: bool,
    pub has_entries: bool,
    /// Of every principal that has an entry, and of any other that IAM was asked about.
    pub observations: BTreeMap<Key, EntryObservation>,
    pub ledger: Ledger,
    /// The cluster's.
    pub account: String,
}

impl Overview {
    /// What only a live cluster shows: principals that are gone, and entries that override or admit nobody.
    pub fn findings(&self) -> Vec<Finding> {
        let mut found: Vec<_> = self.ledger.grants.values().filter_map(findings::of_retention).collect();
        for (key, observation) in &self.observations {
            let Some(entry) = &observation.entry else { continue };
            let principal = &entry.principal;
            let mapped = self.aws_auth.answers(key).first().map(|it| &it.identity).filter(|_| self.reads_aws_auth);
            if self.live_entry(key).is_none() {
                found.push(findings::of_stale_entry(principal));
            } else if let Some(mapped) = mapped.filter(|mapped| !self.grants_the_same(entry, mapped)) {
                let message = format!(
                    "{principal} is in aws-auth as {mapped}, but its access entry overrides that, as {}; remove one",
                    entry.spec
                );
                found.push(Finding { severity: Severity::Error, code: "grant-shadowed".into(), message });
            }
        }
        let is_missing =
            |arn: &Arn| self.observations.get(&arn.key()).is_some_and(|it| it.existence == Existence::Missing);
        let mapped = audit::principals_in(&self.aws_auth, &self.account).into_iter().filter(|_| self.reads_aws_auth);
        found.extend(mapped.filter(is_missing).map(|arn| findings::of_missing_principal(&arn)));
        found
    }

    /// The principal's access entry, if that admits it.
    pub fn live_entry(&self, key: &Key) -> Option<&AccessEntry> {
        self.observations.get(key)?.live_entry(self.ledger.grants.get(key).and_then(|grant| grant.entry.as_ref()))
    }

    /// Whether an access entry gives what aws-auth does.
    pub fn grants_the_same(&self, entry: &AccessEntry, mapped: &Identity) -> bool {
        let Ok(arn) = entry.principal.parse::<Arn>() else { return false };
        let equivalent = EntrySpec::equivalent_to(&Principal::from(&arn), mapped, &Policies::new(), &self.account);
        // Which groups EKS shows for Fargate and hybrid nodes is undocumented.
        let is_same_nodes =
            mapped.is_any_node() && !mapped.is_ec2_node() && entry.spec.identity.username == mapped.username;
        is_same_nodes || equivalent.is_ok_and(|spec| entry.spec.fulfil(&spec, &arn))
    }
}
