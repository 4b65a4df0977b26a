//! `AWS::EKS::AccessEntry`.

use std::sync::Arc;

use super::{Definition, Physical, ResourceType, Work};
use crate::aws::eks::Cluster;
use crate::aws::eks::access::{self, Author, STANDARD};
use crate::aws::iam::Access;
use crate::aws::{Fields, Result};

const PROPERTIES: &[&str] =
    &["AccessPolicies", "ClusterName", "KubernetesGroups", "PrincipalArn", "Tags", "Type", "Username"];

pub struct AccessEntry;

impl AccessEntry {
    fn build(work: &Work) -> Result<access::AccessEntry> {
        let properties = work.properties(PROPERTIES)?;
        let kind = properties.text("Type")?.unwrap_or_else(|| STANDARD.into());
        let entry = access::AccessEntry::of_type(&properties.required("PrincipalArn")?, &kind);
        let mut entry = entry.named(properties.text("Username")?, properties.texts("KubernetesGroups")?)?;
        entry.tags = work.tags(properties.tags("Tags")?);
        for policy in properties.objects("AccessPolicies", &["PolicyArn", "AccessScope"])? {
            let keys = ["PolicyArn", "AccessScope", "Type", "Namespaces"];
            entry.policies.extend([access::api::parse_policy(work.scope, policy, keys)?]);
        }
        Ok(entry)
    }

    fn cluster(work: &Work) -> Result<Arc<Cluster>> {
        work.cloud.cluster(work.scope, &work.properties(PROPERTIES)?.required("ClusterName")?).cloned()
    }

    fn author(work: &Work) -> Author {
        Author::of(work.stack.order.cause, work.stack.order.principal.clone())
    }
}

impl ResourceType for AccessEntry {
    fn name(&self) -> &'static str {
        "AWS::EKS::AccessEntry"
    }

    fn attributes(&self) -> &'static [&'static str] {
        &["AccessEntryArn"]
    }

    fn create_only(&self) -> &'static [&'static str] {
        &["ClusterName", "PrincipalArn", "Type"]
    }

    fn create(&self, work: &mut Work) -> Result<Physical> {
        let (cluster, entry) = (Self::cluster(work)?, Self::build(work)?);
        let arn = cluster.entry_arn(&entry.principal_arn, "*");
        work.need(&["eks:CreateAccessEntry", "eks:TagResource"], &cluster.arn(), &entry.tags)?;
        work.need(&["eks:DescribeAccessEntry", "eks:ListAssociatedAccessPolicies"], &arn, &entry.tags)?;
        if !entry.policies.is_empty() {
            work.need(&["eks:AssociateAccessPolicy"], &arn, &entry.tags)?;
        }
        Access::pass_to_entry(&entry.principal_arn, &entry.kind).map_or(Ok(()), |access| work.need_access(access))?;
        let stored = work.cloud.create_entry(&cluster, entry, None, Self::author(work))?;
        let id = format!("{}|{}", stored.entry.principal_arn, cluster.name);
        Ok(Physical::new(&id, [("AccessEntryArn", &stored.arn)]))
    }

    fn update(&self, work: &mut Work, _: &mut Physical, before: &Definition) -> Result<()> {
        let (cluster, mut entry) = (Self::cluster(work)?, Self::build(work)?);
        let live = cluster.entry(&entry.principal_arn)?;
        let mut actions = vec!["eks:DescribeAccessEntry", "eks:ListAssociatedAccessPolicies", "eks:TagResource"];
        if entry.identity() != live.entry.identity() {
            actions.push("eks:UpdateAccessEntry");
        }
        if entry.policies != live.entry.policies {
            actions.extend(["eks:AssociateAccessPolicy", "eks:DisassociateAccessPolicy"]);
        }
        work.need(&actions, &live.arn, &entry.tags)?;
        // Tags that the stack never set stay.
        let own = Fields::new(&before.properties).tags("Tags")?;
        let others = live
            .entry
            .tags
            .into_iter()
            .filter(|(key, _)| !own.contains_key(key) && !before.stack_tags.contains_key(key));
        entry.tags = others.chain(entry.tags).collect();
        work.cloud.change_entry(&cluster, &live.entry.principal_arn, Self::author(work), |_| Ok(entry)).map(drop)
    }

    fn delete(&self, work: &mut Work, physical: &Physical) -> Result<()> {
        let (principal, _) = physical.id.split_once('|').unwrap_or_default();
        let Ok(cluster) = Self::cluster(work) else { return Ok(()) };
        let Ok(live) = cluster.entry(principal) else { return Ok(()) };
        work.need(&["eks:DeleteAccessEntry", "eks:DescribeAccessEntry"], &live.arn, &live.entry.tags)?;
        work.cloud.delete_entry(&cluster, principal, Self::author(work))
    }
}
