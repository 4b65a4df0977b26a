use std::collections::BTreeSet;

use async_trait::async_trait;
use aws_sdk_eks::types::{AccessScope, AccessScopeType, NodegroupScalingConfig};
use drover_controller::aws::{ClusterDescription, Eks, EntryDescription, Result, Sizes};
use drover_core::access::entries::{EntryWrite, Policies};
use drover_core::adopt::Live;
use drover_core::authority::Authority;
use drover_core::group::ManagedGroup;
use jiff::Timestamp;

use super::answers::{to_authority, to_description, to_entry, to_live, to_managed_group, to_policy};
use crate::action::Action;
use crate::convert::{signed, timestamp};
use crate::error::{OrAbsent, incomplete};
use crate::sdk::Sdk;

const NOT_FOUND: &str = "ResourceNotFoundException";

#[async_trait]
impl Eks for Sdk {
    async fn describe_cluster(&self, name: &str) -> Result<Option<ClusterDescription>> {
        const ACTION: Action = Action::DescribeCluster;
        let described = self.caller.call(ACTION, || self.eks.describe_cluster().name(name).send()).await;
        let Some(described) = described.absent_on(NOT_FOUND)? else { return Ok(None) };
        described.cluster.and_then(to_description).ok_or_else(|| incomplete(ACTION)).map(Some)
    }

    async fn list_authorities(&self, cluster: &str) -> Result<Vec<Authority>> {
        let pages = self.caller.pages(
            Action::ListCertificateAuthorities,
            |token| self.eks.list_certificate_authorities().cluster_name(cluster).set_next_token(token).send(),
            |page| {
                (page.certificate_authorities.into_iter().flatten().filter_map(to_authority).collect(), page.next_token)
            },
        );
        pages.await
    }

    async fn describe_activation(&self, cluster: &str, id: &str) -> Result<Option<Timestamp>> {
        let send =
            || self.eks.describe_certificate_authority().cluster_name(cluster).certificate_authority_id(id).send();
        let described = self.caller.call(Action::DescribeCertificateAuthority, send).await?.certificate_authority;
        Ok(described.and_then(|it| timestamp(it.scheduled_events?.first_auto_activation?)))
    }

    async fn list_managed_groups(&self, cluster: &str) -> Result<Vec<String>> {
        let pages = self.caller.pages(
            Action::ListNodegroups,
            |token| self.eks.list_nodegroups().cluster_name(cluster).set_next_token(token).send(),
            |page| (page.nodegroups.unwrap_or_default(), page.next_token),
        );
        Ok(pages.await.absent_on(NOT_FOUND)?.unwrap_or_default())
    }

    async fn describe_managed_group(&self, cluster: &str, name: &str) -> Result<Option<(ManagedGroup, Live)>> {
        const ACTION: Action = Action::DescribeNodegroup;
        let send = || self.eks.describe_nodegroup().cluster_name(cluster).nodegroup_name(name).send();
        let Some(described) = self.caller.call(ACTION, send).await.absent_on(NOT_FOUND)? else { return Ok(None) };
        let group = described.nodegroup.ok_or_else(|| incomplete(ACTION))?;
        Ok(Some((to_managed_group(group.clone()), to_live(group))))
    }

    async fn list_access_entries(&self, cluster: &str) -> Result<Vec<String>> {
        let pages = self.caller.pages(
            Action::ListAccessEntries,
            |token| self.eks.list_access_entries().cluster_name(cluster).set_next_token(token).send(),
            |page| (page.access_entries.unwrap_or_default(), page.next_token),
        );
        pages.await
    }

    async fn describe_access_entry(&self, cluster: &str, principal: &str) -> Result<Option<EntryDescription>> {
        const ACTION: Action = Action::DescribeAccessEntry;
        let send = || self.eks.describe_access_entry().cluster_name(cluster).principal_arn(principal).send();
        let Some(answer) = self.caller.call(ACTION, send).await.absent_on(NOT_FOUND)? else { return Ok(None) };
        answer.access_entry.and_then(to_entry).ok_or_else(|| incomplete(ACTION)).map(Some)
    }

    async fn list_access_policies(&self, cluster: &str, principal: &str) -> Result<Policies> {
        const ACTION: Action = Action::ListAssociatedAccessPolicies;
        let request = self.eks.list_associated_access_policies().cluster_name(cluster).principal_arn(principal);
        let pages = self.caller.pages(
            ACTION,
            |token| request.clone().set_next_token(token).send(),
            |page| (page.associated_access_policies.unwrap_or_default(), page.next_token),
        );
        let policies: Option<Policies> = pages.await?.into_iter().map(to_policy).collect();
        policies.ok_or_else(|| incomplete(ACTION))
    }

    async fn resize_managed_group(&self, cluster: &str, name: &str, Sizes { min, max, desired }: Sizes) -> Result<()> {
        let sizes = NodegroupScalingConfig::builder().min_size(signed(min)).max_size(signed(max));
        let request = self.eks.update_nodegroup_config().cluster_name(cluster).nodegroup_name(name);
        let request = request.scaling_config(sizes.set_desired_size(desired.map(signed)).build());
        self.caller.call(Action::UpdateNodegroupConfig, || request.clone().send()).await.map(drop)
    }

    async fn write_access_entry(&self, cluster: &str, write: &EntryWrite) -> Result<()> {
        let (eks, caller) = (&self.eks, &self.caller);
        match write {
            EntryWrite::Create { principal, type_, identity } => {
                let request = (eks.create_access_entry().cluster_name(cluster).principal_arn(principal))
                    .r#type(type_.as_str())
                    .set_username(identity.as_ref().map(|it| it.username.clone()))
                    .set_kubernetes_groups(identity.as_ref().map(|it| it.groups.clone()));
                caller.call(Action::CreateAccessEntry, || request.clone().send()).await.map(drop)
            }
            EntryWrite::Update { principal, identity } => {
                let request = (eks.update_access_entry().cluster_name(cluster).principal_arn(principal))
                    .username(&identity.username)
                    .set_kubernetes_groups(Some(identity.groups.clone()));
                caller.call(Action::UpdateAccessEntry, || request.clone().send()).await.map(drop)
            }
            EntryWrite::Associate { principal, policy, namespaces } => {
                let request = eks.associate_access_policy().cluster_name(cluster).principal_arn(principal);
                let request = request.policy_arn(policy).access_scope(to_scope(namespaces));
                caller.call(Action::AssociateAccessPolicy, || request.clone().send()).await.map(drop)
            }
            EntryWrite::Disassociate { principal, policy } => {
                let request = eks.disassociate_access_policy().cluster_name(cluster).principal_arn(principal);
                let send = || request.clone().policy_arn(policy).send();
                caller.call(Action::DisassociateAccessPolicy, send).await.absent_on(NOT_FOUND).map(drop)
            }
            EntryWrite::Delete { principal } => {
                let send = || eks.delete_access_entry().cluster_name(cluster).principal_arn(principal).send();
                caller.call(Action::DeleteAccessEntry, send).await.absent_on(NOT_FOUND).map(drop)
            }
        }
    }
}

fn to_scope(namespaces: &BTreeSet<String>) -> AccessScope {
    let scope = AccessScope::builder();
    if namespaces.is_empty() {
        return scope.r#type(AccessScopeType::Cluster).build();
    }
    scope.r#type(AccessScopeType::Namespace).set_namespaces(Some(namespaces.iter().cloned().collect())).build()
}
