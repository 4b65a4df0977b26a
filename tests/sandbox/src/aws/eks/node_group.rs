//! The life of a managed node group, on top of an Auto Scaling group.

use std::time::Instant;

use jiff::Timestamp;
use serde_json::json;

use super::access::AccessEntry;
use super::health::HealthIssue;
use super::user_data::check_mergeable;
use super::{NodeGroupSpec, Scaling, in_use, not_found};
use crate::Breakage;
use crate::aws::autoscaling::{EKS_HOOK, Hook, ScalingGroup, Size};
use crate::aws::ec2::{Family, Launch};
use crate::aws::error::require;
use crate::aws::{AwsError, Cause, Cloud, Result, Scope, Tags, arn, new_uuid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeGroupStatus {
    Creating,
    Active,
    Updating,
    Degraded,
    Deleting,
    CreateFailed,
    DeleteFailed,
}

impl NodeGroupStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Creating => "CREATING",
            Self::Active => "ACTIVE",
            Self::Updating => "UPDATING",
            Self::Degraded => "DEGRADED",
            Self::Deleting => "DELETING",
            Self::CreateFailed => "CREATE_FAILED",
            Self::DeleteFailed => "DELETE_FAILED",
        }
    }
}

pub struct NodeGroup {
    pub name: String,
    pub arn: String,
    pub scope: Scope,
    pub spec: NodeGroupSpec,
    pub tags: Tags,
    pub status: NodeGroupStatus,
    pub issue: Option<HealthIssue>,
    pub scaling_group: Option<String>,
    pub created: Timestamp,
    pub(super) launch: Launch,
    /// Whether EKS has mapped the role for this group, and has yet to let go of it.
    pub is_mapped: bool,
    /// Whether its role has lost its access to the cluster.
    pub is_locked_out: bool,
    family: Option<Family>,
    /// The cluster's bundle when the group was created, which EKS gives all its nodes.
    authority: String,
    /// Each update's id and request token.
    pub(super) updates: Vec<(String, Option<String>)>,
    /// As EKS last set it. The live desired size is the Auto Scaling group's.
    size: Size,
    /// The issue of the last refused launch, which stays until the group next grows beyond this size.
    lingering: Option<(HealthIssue, u32)>,
    since: Instant,
    deleted_by: Option<Cause>,
}

impl NodeGroup {
    pub fn size(&self, cloud: &Cloud) -> Size {
        self.scaling_group(cloud).map_or(self.size, |group| Size { desired: group.size.desired, ..self.size })
    }

    /// What EKS grants its role.
    pub fn access_entry(&self) -> AccessEntry {
        // It cannot tell that a custom image is Windows.
        let kind = self.family.map_or("EC2_LINUX", Family::entry_type);
        AccessEntry::of_type(&self.spec.role_arn, kind)
    }

    pub fn begin_deletion(&mut self, cause: Cause) {
        self.deleted_by = Some(cause);
        self.enter(NodeGroupStatus::Deleting, None);
    }

    pub fn enter(&mut self, status: NodeGroupStatus, issue: Option<HealthIssue>) {
        (self.status, self.issue, self.since) = (status, issue, Instant::now());
    }

    pub(super) fn scaling_group_mut<'a>(&self, cloud: &'a mut Cloud) -> Option<&'a mut ScalingGroup> {
        cloud.scaling_group_mut(&self.scope, self.scaling_group.as_ref()?).ok()
    }

    pub(super) fn delete_profile(&self, cloud: &mut Cloud) {
        cloud.iam.profiles.retain(|arn, _| self.launch.profile.as_ref() != Some(arn));
    }

    pub(super) fn scaling_group<'a>(&self, cloud: &'a Cloud) -> Option<&'a ScalingGroup> {
        cloud.scaling_group(&self.scope, self.scaling_group.as_ref()?).ok()
    }

    pub(super) fn trouble(&self, cloud: &Cloud) -> Option<HealthIssue> {
        if self.is_locked_out {
            let message = "Your worker nodes do not have access to the cluster. Verify if the node instance role is \
                           present and correctly configured in the aws-auth ConfigMap.";
            return Some(HealthIssue { code: "AccessDenied", message: message.into() });
        }
        let own = self.scaling_group(cloud)?;
        let caused = cloud.faults.strike_world(|breakage| match breakage {
            Breakage::HealthIssue { group, code, message } if own.name.contains(group) => {
                Some(HealthIssue { code, message: message.clone() })
            }
            _ => None,
        });
        caused.or_else(|| self.lingering.as_ref().map(|(issue, _)| issue.clone()))
    }

    fn note_launches(&mut self, cloud: &Cloud) {
        let Some(own) = self.scaling_group(cloud) else { return };
        let issue = match (&own.launch_failure, self.lingering.take()) {
            (Some((failure, _)), _) => Some(HealthIssue::of_launch(failure)),
            (None, Some((issue, size))) if own.size.desired <= size => Some(issue),
            (None, _) => None,
        };
        self.lingering = issue.map(|issue| (issue, own.size.desired));
    }

    /// Returns whether the group still exists.
    fn advance(&mut self, cloud: &mut Cloud) -> bool {
        match (self.status, self.deleted_by) {
            (NodeGroupStatus::Creating, _) if self.is_mapped => self.advance_creation(cloud),
            (NodeGroupStatus::Active | NodeGroupStatus::Degraded, _) => {
                self.note_launches(cloud);
                self.issue = self.trouble(cloud);
                self.status = if self.issue.is_some() { NodeGroupStatus::Degraded } else { NodeGroupStatus::Active };
            }
            (NodeGroupStatus::Updating, _) => {
                let has_rolled = self.scaling_group(cloud).is_none_or(|group| group.rolled_by.is_none());
                if has_rolled && self.since.elapsed() >= cloud.timings.stack_step {
                    self.enter(NodeGroupStatus::Active, None);
                }
            }
            (NodeGroupStatus::Deleting, Some(cause)) => match self.scaling_group_mut(cloud) {
                Some(group) => {
                    group.hooks.remove(EKS_HOOK);
                    group.begin_deletion(cause);
                }
                None if self.is_mapped => self.scaling_group = None,
                None => {
                    self.delete_profile(cloud);
                    return false;
                }
            },
            _ => {}
        }
        true
    }

    fn advance_creation(&mut self, cloud: &mut Cloud) {
        let Some(group) = self.scaling_group(cloud) else { return self.create_scaling_group(cloud) };
        let failure = |code, message: &str| Some(HealthIssue { code, message: message.into() });
        let merged = self.family.map(|family| check_mergeable(family, &self.launch.user_data));
        let issue = if let Some(Err(error)) = merged {
            failure("Ec2LaunchTemplateInvalidConfiguration", &error.to_string())
        } else if let Some(failure) = group.lasting_failure(cloud) {
            Some(HealthIssue::of_launch(failure))
        } else if group.is_settled(cloud) && group.instances(cloud).all(|instance| instance.has_been_ready) {
            return self.enter(NodeGroupStatus::Active, None);
        } else if group.instances(cloud).any(|instance| instance.console.is_empty()) {
            // The wait for nodes begins once they have booted, however long a test makes that take.
            self.since = Instant::now();
            return;
        } else if self.since.elapsed() >= cloud.timings.managed_join {
            let have_joined = group.instances(cloud).all(|instance| instance.joined.is_some());
            let what = if have_joined { "Unhealthy nodes in" } else { "Instances failed to join" };
            failure("NodeCreationFailure", &format!("{what} the kubernetes cluster"))
        } else {
            return;
        };
        self.enter(NodeGroupStatus::CreateFailed, issue);
    }

    fn create_scaling_group(&mut self, cloud: &mut Cloud) {
        let (name, cluster) = (format!("eks-{}-{}", self.name, arn::name(&self.arn)), &self.spec.cluster);
        let mut group =
            ScalingGroup::new(&self.scope, &name, self.size, self.launch.clone(), self.spec.subnets.clone());
        group.tags = Tags::from([
            ("eks:cluster-name".into(), cluster.clone()),
            ("eks:nodegroup-name".into(), self.name.clone()),
            ("k8s.io/cluster-autoscaler/enabled".into(), "true".into()),
            (format!("k8s.io/cluster-autoscaler/{cluster}"), "owned".into()),
            (format!("kubernetes.io/cluster/{cluster}"), "owned".into()),
        ]);
        (group.mix, group.hooks) = (self.spec.mix(), [Hook::of_eks()].into());
        if self.spec.capacity_type == "SPOT" {
            group.options = json!({"CapacityRebalance": true});
        }
        cloud.add_scaling_group(group);
        self.scaling_group = Some(name);
    }
}

impl Cloud {
    pub fn node_group(&self, scope: &Scope, cluster: &str, name: &str) -> Result<&NodeGroup> {
        Ok(&self.node_groups[self.node_group_index(scope, cluster, name)?])
    }

    pub fn node_group_mut(&mut self, scope: &Scope, cluster: &str, name: &str) -> Result<&mut NodeGroup> {
        let index = self.node_group_index(scope, cluster, name)?;
        Ok(&mut self.node_groups[index])
    }

    /// Returns the group's ARN.
    pub fn create_node_group(&mut self, scope: &Scope, name: &str, spec: NodeGroupSpec, tags: Tags) -> Result<String> {
        let is_name = name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        require!(is_name && name.len() <= 63, "The name {name} must be up to 63 letters, digits, - and _");
        let cluster = self.cluster(scope, &spec.cluster)?;
        if self.node_group(scope, &spec.cluster, name).is_ok() {
            return Err(in_use(format!("NodeGroup already exists with name {name} and cluster name {}", spec.cluster)));
        }
        let (quota, siblings) = (self.managed_group_quota(), self.node_groups.iter());
        if siblings.filter(|it| it.scope == *scope && it.spec.cluster == spec.cluster).count() >= quota {
            let message = format!("A cluster can have at most {quota} managed node groups.");
            return Err(AwsError::new(400, "ResourceLimitExceededException", message));
        }
        let role = self.iam.roles.get(&spec.role_arn).filter(|role| arn::account(&role.arn) == scope.account);
        require!(role.is_some(), "The provided nodeRole {} is invalid, or cannot be found.", spec.role_arn);
        let service = scope.ec2_principal();
        require!(role.is_some_and(|role| role.trusts_service(&service)), "The nodeRole does not trust {service}");
        spec.check_version(cluster)?;
        let authority = cluster.certificate_authority();
        let (size, mut launch, id) =
            (spec.scaling.initial()?, spec.launch(self, cluster, name, &authority)?, new_uuid());
        launch.profile = Some(self.iam.create_profile_of(&format!("eks-{id}"), &spec.role_arn)?);
        let family = launch.image_id.as_ref().and_then(|id| self.images.find(scope, id)).map(|image| image.family);
        let is_official = launch.eks_user_data.is_some();
        let arn = scope.arn("eks", &format!("nodegroup/{}/{name}/{id}", spec.cluster));
        self.node_groups.push(NodeGroup {
            name: name.into(),
            arn: arn.clone(),
            scope: scope.clone(),
            spec,
            tags,
            status: NodeGroupStatus::Creating,
            issue: None,
            scaling_group: None,
            created: Timestamp::now(),
            launch,
            is_mapped: false,
            is_locked_out: false,
            family: family.filter(|_| is_official),
            authority,
            updates: Vec::new(),
            size,
            lingering: None,
            since: Instant::now(),
            deleted_by: None,
        });
        Ok(arn)
    }

    /// Gives a group a new spec and resizes it. Labels and taints reach only the nodes that launch later.
    pub(in crate::aws) fn update_node_group(
        &mut self,
        (scope, name): (&Scope, &str),
        spec: NodeGroupSpec,
        scaling: Scaling,
        cause: Cause,
    ) -> Result<()> {
        spec.check()?;
        let group = self.node_group(scope, &spec.cluster, name)?;
        let is_degraded = group.status == NodeGroupStatus::Degraded;
        if group.status != NodeGroupStatus::Active
            && !(is_degraded && group.issue.as_ref().is_some_and(HealthIssue::allows_updates))
        {
            return Err(in_use(format!("Nodegroup cannot be updated as it is currently {}", group.status.name())));
        }
        let size = scaling.applied_to(group.size(self))?;
        let old = &group.spec;
        let rolls = (&spec.template, &spec.version, &spec.release_version)
            != (&old.template, &old.version, &old.release_version);
        // Only a version update moves a group to the newest image.
        let image = group.launch.image_id.as_ref().and_then(|id| self.images.find(scope, id));
        let kept =
            image.filter(|_| !rolls && group.launch.eks_user_data.is_some()).map(|image| image.release_version());
        let resolved = NodeGroupSpec { release_version: kept.or(spec.release_version.clone()), ..spec.clone() };
        if spec.version != group.spec.version {
            spec.check_version(self.cluster(scope, &spec.cluster)?)?;
        }
        let launch = resolved.launch(self, self.cluster(scope, &spec.cluster)?, name, &group.authority)?;
        let launch = Launch { profile: group.launch.profile.clone(), ..launch };
        let shape = |launch: &Launch| (launch.source.as_ref().map(|it| it.id.clone()), launch.eks_user_data.is_some());
        require!(
            shape(&launch) == shape(&group.launch),
            "The launch template, and whether it sets an image, cannot change."
        );

        let scaling_group = self.scaling_group_mut(scope, &group.scaling_group.clone().unwrap_or_default())?;
        scaling_group.resize(size, cause)?;
        scaling_group.launch = launch.clone();
        scaling_group.rolled_by = rolls.then_some(cause);
        let group = self.node_group_mut(scope, &spec.cluster, name)?;
        (group.spec, group.launch, group.size) = (spec, launch, size);
        group.enter(NodeGroupStatus::Updating, None);
        Ok(())
    }

    /// Does at once what EKS does about roles in a cluster, for a world that has no API server.
    pub fn assume_roles_mapped(&mut self) {
        for group in &mut self.node_groups {
            group.is_mapped = group.status != NodeGroupStatus::Deleting || group.scaling_group.is_some();
        }
    }

    pub(in crate::aws) fn advance_node_groups(&mut self) {
        let mut groups = std::mem::take(&mut self.node_groups);
        groups.retain_mut(|group| group.advance(self));
        self.node_groups = groups;
    }

    fn node_group_index(&self, scope: &Scope, cluster: &str, name: &str) -> Result<usize> {
        self.cluster(scope, cluster)?;
        let index = self.node_groups.iter().position(|group| group.spec.cluster == cluster && group.name == name);
        index.ok_or_else(|| not_found(format!("No node group found for name: {name}.")))
    }
}
