//! A cluster's access entries and their policies.

use std::collections::{BTreeMap, BTreeSet};

use aws_sdk_eks::types::{AccessScope, AccessScopeType, AssociatedAccessPolicy};
use drover_core::access::entries::{AccessEntry, Entries, EntryType, EntryWrite, Existence, Policies, Sighting, Terms};
use drover_core::access::{Arn, Identity, Key, Ledger};
use drover_core::cluster::Cluster;

use super::error::OrAbsent;
use super::principals::timestamp;
use super::{Account, Error, ErrorKind};

const NOT_FOUND: &str = "ResourceNotFoundException";

impl Account {
    /// The principals that have an entry.
    pub async fn list_entries(&self, cluster: &str) -> Result<Vec<String>, Error> {
        let pages = self.caller.pages(
            "eks:ListAccessEntries",
            |token| self.eks.list_access_entries().cluster_name(cluster).set_next_token(token).send(),
            |page| (page.access_entries.unwrap_or_default(), page.next_token),
        );
        pages.await
    }

    /// Asks IAM and EKS about a principal. `listed` is how a listing spelled it: a role that was made again at another
    /// path has left its entry under the old one.
    pub async fn sighting(&self, cluster: &str, principal: &Arn, listed: Option<&str>) -> Result<Sighting, Error> {
        let existence = self.existence(principal).await?;
        let own = if let Existence::Found { arn, .. } = &existence { arn.to_string() } else { principal.to_string() };
        let mut entry = self.access_entry(cluster, &own).await?;
        if let Some(listed) = listed.filter(|listed| entry.is_none() && *listed != own) {
            entry = self.access_entry(cluster, listed).await?;
        }
        Ok(Sighting { entry, existence })
    }

    /// A sighting that only describes, and so can do without IAM. EKS is asked only if the principal `is_listed`.
    pub async fn glance(&self, cluster: &str, principal: &str, is_listed: bool) -> Result<Sighting, Error> {
        let existence = match principal.parse::<Arn>() {
            Ok(arn) => self.existence_unless_denied(&arn).await?,
            Err(_) => Existence::Unknown,
        };
        let entry = if is_listed { self.access_entry(cluster, principal).await? } else { None };
        Ok(Sighting { entry, existence })
    }

    /// A listing, with a sighting of each of these principals. `None` if the cluster has no entries.
    pub async fn entries_of(&self, cluster: &Cluster, principals: &[Arn]) -> Result<Option<Entries>, Error> {
        if !cluster.has_access_entries() {
            return Ok(None);
        }
        let mut entries = Entries::default();
        entries.absorb_listing(self.list_entries(&cluster.name).await?);
        for principal in principals {
            let key = principal.key();
            let sighting = self.sighting(&cluster.name, principal, entries.spelling(&key)).await?;
            entries.absorb_sighting(key, sighting);
        }
        Ok(Some(entries))
    }

    /// What a `Standing` needs. A role that rests on aws-auth alone is left out if IAM lets nobody look at its entry.
    pub async fn role_sightings(
        &self,
        cluster: &Cluster,
        ledger: &Ledger,
        roles: &[Arn],
    ) -> Result<BTreeMap<Key, Sighting>, Error> {
        let mut sightings = BTreeMap::new();
        for role in roles.iter().filter(|_| cluster.has_access_entries()) {
            let has_entry = ledger.grants.get(&role.key()).is_some_and(|grant| grant.entry.is_some());
            let sighting = self.sighting(&cluster.name, role, None).await;
            let is_needed = has_entry || !cluster.reads_aws_auth();
            let sighting = if is_needed { Some(sighting?) } else { unless_denied(sighting)? };
            sightings.extend(sighting.map(|sighting| (role.key(), sighting)));
        }
        Ok(sightings)
    }

    /// Sends one principal's writes in order, and stops at the first that fails.
    pub async fn write_entry(&self, cluster: &str, writes: &[EntryWrite]) -> Result<(), Error> {
        for (sent, write) in writes.iter().enumerate() {
            let Err(error) = self.send_entry_write(cluster, write).await else { continue };
            if let Some(undo) = writes[..sent].iter().find_map(EntryWrite::undo).filter(|_| !error.is_transient()) {
                self.send_entry_write(cluster, &undo).await?;
            }
            return Err(error);
        }
        Ok(())
    }

    async fn access_entry(&self, cluster: &str, principal: &str) -> Result<Option<AccessEntry>, Error> {
        const ACTION: &str = "eks:DescribeAccessEntry";
        let send = || self.eks.describe_access_entry().cluster_name(cluster).principal_arn(principal).send();
        let Some(answer) = self.caller.call(ACTION, send).await.absent_on(NOT_FOUND)? else { return Ok(None) };
        let incomplete = || Error::incomplete(ACTION);
        let entry = answer.access_entry.ok_or_else(incomplete)?;
        let type_ = EntryType::from(entry.r#type().ok_or_else(incomplete)?);
        let policies = match type_ {
            EntryType::Ec2(_) => Policies::new(),
            _ => self.entry_policies(cluster, principal).await?,
        };
        let (username, groups) = (entry.username.unwrap_or_default(), entry.kubernetes_groups.unwrap_or_default());
        Ok(Some(AccessEntry {
            principal: entry.principal_arn.ok_or_else(incomplete)?,
            terms: Terms::described(type_, Identity { username, groups }, policies),
            created: entry.created_at.and_then(timestamp).ok_or_else(incomplete)?,
        }))
    }

    async fn entry_policies(&self, cluster: &str, principal: &str) -> Result<Policies, Error> {
        const ACTION: &str = "eks:ListAssociatedAccessPolicies";
        let request = self.eks.list_associated_access_policies().cluster_name(cluster).principal_arn(principal);
        let pages = self.caller.pages(
            ACTION,
            |token| request.clone().set_next_token(token).send(),
            |page| (page.associated_access_policies.unwrap_or_default(), page.next_token),
        );
        let policies: Option<Policies> = pages.await?.into_iter().map(to_policy).collect();
        policies.ok_or_else(|| Error::incomplete(ACTION))
    }

    async fn send_entry_write(&self, cluster: &str, write: &EntryWrite) -> Result<(), Error> {
        let (eks, caller) = (&self.eks, &self.caller);
        match write {
            EntryWrite::Create { principal, type_, identity } => {
                let request = (eks.create_access_entry().cluster_name(cluster).principal_arn(principal))
                    .r#type(type_.as_str())
                    .set_username(identity.as_ref().map(|it| it.username.clone()))
                    .set_kubernetes_groups(identity.as_ref().map(|it| it.groups.clone()));
                caller.call("eks:CreateAccessEntry", || request.clone().send()).await.map(drop)
            }
            EntryWrite::Update { principal, identity } => {
                let request = (eks.update_access_entry().cluster_name(cluster).principal_arn(principal))
                    .username(&identity.username)
                    .set_kubernetes_groups(Some(identity.groups.clone()));
                caller.call("eks:UpdateAccessEntry", || request.clone().send()).await.map(drop)
            }
            EntryWrite::Associate { principal, policy, namespaces } => {
                let request = eks.associate_access_policy().cluster_name(cluster).principal_arn(principal);
                let request = request.policy_arn(policy).access_scope(to_scope(namespaces));
                caller.call("eks:AssociateAccessPolicy", || request.clone().send()).await.map(drop)
            }
            EntryWrite::Disassociate { principal, policy } => {
                let request = eks.disassociate_access_policy().cluster_name(cluster).principal_arn(principal);
                let send = || request.clone().policy_arn(policy).send();
                caller.call("eks:DisassociateAccessPolicy", send).await.absent_on(NOT_FOUND).map(drop)
            }
            EntryWrite::Delete { principal } => {
                let send = || eks.delete_access_entry().cluster_name(cluster).principal_arn(principal).send();
                caller.call("eks:DeleteAccessEntry", send).await.absent_on(NOT_FOUND).map(drop)
            }
        }
    }
}

/// For what is merely reported. `None` means unknown.
pub fn unless_denied<T>(outcome: Result<T, Error>) -> Result<Option<T>, Error> {
    match outcome {
        Err(error) if error.kind == ErrorKind::Denied => Ok(None),
        outcome => outcome.map(Some),
    }
}

fn to_policy(policy: AssociatedAccessPolicy) -> Option<(String, BTreeSet<String>)> {
    Some((policy.policy_arn?, policy.access_scope?.namespaces.into_iter().flatten().collect()))
}

fn to_scope(namespaces: &BTreeSet<String>) -> AccessScope {
    let scope = AccessScope::builder();
    if namespaces.is_empty() {
        return scope.r#type(AccessScopeType::Cluster).build();
    }
    scope.r#type(AccessScopeType::Namespace).set_namespaces(Some(namespaces.iter().cloned().collect())).build()
}
