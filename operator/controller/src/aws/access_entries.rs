//! A cluster's access entries, each with its policies and its principal.

use std::collections::BTreeMap;

use drover_core::access::entries::{
    AccessEntry, Entries, EntryObservation, EntrySpec, EntryType, EntryWrite, Existence, Policies,
};
use drover_core::access::{Arn, Key, Ledger};
use drover_core::cluster::Cluster;

use super::account::Account;
use super::descriptions::EntryDescription;
use super::error::{Result, unless_denied};

impl Account {
    /// Asks IAM and EKS about a principal. `listed` is how a listing spelled it: a role that was made again at another
    /// path has left its entry under the old one.
    pub async fn observe_entry(
        &self,
        cluster: &str,
        principal: &Arn,
        listed: Option<&str>,
    ) -> Result<EntryObservation> {
        let existence = self.existence(principal).await?;
        let own = if let Existence::Found { arn, .. } = &existence { arn.to_string() } else { principal.to_string() };
        let mut entry = self.access_entry(cluster, &own).await?;
        if let Some(listed) = listed
            && entry.is_none()
            && listed != own
        {
            entry = self.access_entry(cluster, listed).await?;
        }
        Ok(EntryObservation { entry, existence })
    }

    /// The same for what is only reported, which can do without IAM. EKS is asked only if the principal `is_listed`.
    pub async fn inspect_entry(&self, cluster: &str, principal: &str, is_listed: bool) -> Result<EntryObservation> {
        let existence = match principal.parse::<Arn>() {
            Ok(arn) => self.existence_unless_denied(&arn).await?,
            Err(_) => Existence::Unknown,
        };
        let entry = if is_listed { self.access_entry(cluster, principal).await? } else { None };
        Ok(EntryObservation { entry, existence })
    }

    /// A listing, with an observation of each of these principals. `None` if the cluster has no entries.
    pub async fn entries_of(&self, cluster: &Cluster, principals: &[Arn]) -> Result<Option<Entries>> {
        if !cluster.has_access_entries() {
            return Ok(None);
        }
        let mut entries = Entries::default();
        entries.absorb_listing(self.list_access_entries(&cluster.name).await?);
        for principal in principals {
            let key = principal.key();
            let observation = self.observe_entry(&cluster.name, principal, entries.spelling(&key)).await?;
            entries.absorb_observation(key, observation);
        }
        Ok(Some(entries))
    }

    /// A role that rests on aws-auth alone is left out if IAM lets nobody look at its entry.
    pub(crate) async fn observe_node_roles(
        &self,
        cluster: &Cluster,
        ledger: &Ledger,
        roles: &[Arn],
    ) -> Result<BTreeMap<Key, EntryObservation>> {
        let mut observations = BTreeMap::new();
        if !cluster.has_access_entries() {
            return Ok(observations);
        }
        for role in roles {
            let has_entry = ledger.grants.get(&role.key()).is_some_and(|grant| grant.entry.is_some());
            let observation = self.observe_entry(&cluster.name, role, None).await;
            let is_needed = has_entry || !cluster.reads_aws_auth();
            let observation = if is_needed { Some(observation?) } else { unless_denied(observation)? };
            observations.extend(observation.map(|observation| (role.key(), observation)));
        }
        Ok(observations)
    }

    /// Sends one principal's writes in order, and stops at the first that fails.
    pub async fn write_entry(&self, cluster: &str, writes: &[EntryWrite]) -> Result<()> {
        for (sent, write) in writes.iter().enumerate() {
            let Err(error) = self.write_access_entry(cluster, write).await else { continue };
            if !error.is_transient()
                && let Some(undo) = writes[..sent].iter().find_map(EntryWrite::undo)
            {
                self.write_access_entry(cluster, &undo).await?;
            }
            return Err(error);
        }
        Ok(())
    }

    async fn access_entry(&self, cluster: &str, principal: &str) -> Result<Option<AccessEntry>> {
        let Some(EntryDescription { principal: spelling, type_, identity, created }) =
            self.describe_access_entry(cluster, principal).await?
        else {
            return Ok(None);
        };
        let policies = match type_ {
            EntryType::Ec2(_) => Policies::new(),
            _ => self.list_access_policies(cluster, principal).await?,
        };
        Ok(Some(AccessEntry { principal: spelling, spec: EntrySpec::described(type_, identity, policies), created }))
    }
}
