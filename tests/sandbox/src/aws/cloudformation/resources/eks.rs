//! `AWS::EKS::Nodegroup`.

use super::{Definition, Physical, ResourceType, Work};
use crate::aws::eks::{NodeGroup, NodeGroupSpec, NodeGroupStatus};
use crate::aws::error::require;
use crate::aws::iam::Access;
use crate::aws::{AwsError, Cloud, Result, Scope, Tags};

pub struct Nodegroup;

impl ResourceType for Nodegroup {
    fn name(&self) -> &'static str {
        "AWS::EKS::Nodegroup"
    }

    fn attributes(&self) -> &'static [&'static str] {
        &["Arn", "ClusterName", "Id", "NodegroupName"]
    }

    fn create_only(&self) -> &'static [&'static str] {
        &["AmiType", "CapacityType", "ClusterName", "DiskSize", "InstanceTypes", "NodeRole", "NodegroupName", "Subnets"]
    }

    fn create(&self, work: &mut Work) -> Result<Physical> {
        let (spec, name) = (NodeGroupSpec::parse(&work.definition.properties)?, work.name("NodegroupName", 63)?);
        let (cluster, mut tags) = (spec.cluster.clone(), work.tags(spec.tags.clone()));
        let id = format!("{cluster}/{name}");
        work.need(
            &["eks:CreateNodegroup", "eks:TagResource"],
            &work.scope.arn("eks", &format!("cluster/{cluster}")),
            &tags,
        )?;
        work.need(&["eks:DescribeNodegroup"], &work.scope.arn("eks", &format!("nodegroup/{id}/*")), &tags)?;
        work.need(&["iam:GetRole", "iam:ListAttachedRolePolicies"], &spec.role_arn, &Tags::new())?;
        work.need(&["ec2:DescribeSubnets"], "*", &Tags::new())?;
        work.need_access(Access::pass_role(&spec.role_arn, "eks.amazonaws.com"))?;
        if let Some(choice) = &spec.template {
            work.need_to_launch(&work.cloud.template_launch(work.scope, choice)?)?;
        }
        tags.extend(work.system_tags());
        let arn = work.cloud.create_node_group(work.scope, &name, spec, tags)?;
        Ok(Physical::new(&id, [("Arn", &arn), ("ClusterName", &cluster), ("Id", &id), ("NodegroupName", &name)]))
    }

    /// Whether an update of other properties applies a templated `DesiredSize` again is unconfirmed: so here it does.
    fn update(&self, work: &mut Work, physical: &mut Physical, before: &Definition) -> Result<()> {
        let (old, new) =
            (NodeGroupSpec::parse(&before.properties)?, NodeGroupSpec::parse(&work.definition.properties)?);
        let NodeGroupSpec { template, version, release_version, .. } = new.clone();
        let with_new_version = NodeGroupSpec { template, version, release_version, ..old.clone() };
        let is_version_update = with_new_version != old;
        require!(
            !is_version_update || (with_new_version == new && before.stack_tags == work.definition.stack_tags),
            "Version and ReleaseVersion updates cannot be combined with other updates"
        );
        let group = find(work.cloud, work.scope, &physical.id)?;
        let action = if is_version_update { "eks:UpdateNodegroupVersion" } else { "eks:UpdateNodegroupConfig" };
        work.need(&[action, "eks:DescribeUpdate"], &group.arn, &group.tags)?;
        let (cluster, name, scaling) = (new.cluster.clone(), group.name.clone(), new.scaling);
        let tags = work.tags(new.tags.clone()).into_iter().chain(work.system_tags()).collect();
        work.cloud.update_node_group((work.scope, &name), new, scaling, work.stack.order.cause)?;
        work.cloud.node_group_mut(work.scope, &cluster, &name)?.tags = tags;
        Ok(())
    }

    fn delete(&self, work: &mut Work, physical: &Physical) -> Result<()> {
        let Ok(group) = find(work.cloud, work.scope, &physical.id) else { return Ok(()) };
        work.need(&["eks:DeleteNodegroup", "eks:DescribeNodegroup"], &group.arn, &group.tags)?;
        let (cluster, name) = (group.spec.cluster.clone(), group.name.clone());
        work.cloud.node_group_mut(work.scope, &cluster, &name)?.begin_deletion(work.stack.order.cause);
        Ok(())
    }

    fn is_stable(&self, work: &Work, physical: &Physical) -> Result<bool> {
        let group = find(work.cloud, work.scope, &physical.id)?;
        ensure_not_failed(group)?;
        Ok(matches!(group.status, NodeGroupStatus::Active | NodeGroupStatus::Degraded))
    }

    fn is_gone(&self, work: &Work, physical: &Physical) -> Result<bool> {
        find(work.cloud, work.scope, &physical.id).map_or(Ok(true), |group| ensure_not_failed(group).map(|()| false))
    }

    fn launches_instances(&self) -> bool {
        true
    }

    fn scaling_group(&self, cloud: &Cloud, scope: &Scope, physical_id: &str) -> Option<String> {
        find(cloud, scope, physical_id).ok()?.scaling_group.clone()
    }
}

fn find<'a>(cloud: &'a Cloud, scope: &Scope, physical_id: &str) -> Result<&'a NodeGroup> {
    let (cluster, name) = physical_id.split_once('/').unwrap_or_default();
    cloud.node_group(scope, cluster, name)
}

fn ensure_not_failed(group: &NodeGroup) -> Result<()> {
    match (group.status, &group.issue) {
        (NodeGroupStatus::CreateFailed | NodeGroupStatus::DeleteFailed, Some(issue)) => {
            let message = format!("[Issue(Code={}, Message={})]", issue.code, issue.message);
            Err(AwsError::new(400, "GeneralServiceException", message))
        }
        _ => Ok(()),
    }
}
