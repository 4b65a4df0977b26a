//! One EKS cluster, and what EKS, Karpenter and people do to it.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use serde_json::json;

use crate::authenticator::{self, token};
use crate::aws::ec2::{Launch, SubnetKind};
use crate::aws::eks::{self, NodeGroupSpec, NodeGroupStatus};
use crate::aws::iam::Role;
use crate::aws::{Cause, Tags};
use crate::workload::Workload;
use crate::world::{World, wait_until};
use crate::{AwsAuthRevision, HeldWrite, Identity, KUBERNETES_VERSION, nodes};

/// An EKS cluster of a [`Sandbox`](crate::Sandbox).
#[derive(Clone)]
pub struct ClusterHandle {
    pub(super) world: Arc<World>,
    pub(super) workload: Arc<Workload>,
}

/// The ids of the subnets around a cluster. Each list has one subnet in each of three zones.
#[derive(Clone, Debug)]
pub struct Subnets {
    pub private: Vec<String>,
    pub public: Vec<String>,
    /// A subnet of another VPC, from which no node can join.
    pub other_vpc: String,
}

impl ClusterHandle {
    pub fn name(&self) -> &str {
        &self.workload.name
    }

    pub fn arn(&self) -> String {
        self.workload.scope.arn("eks", &format!("cluster/{}", self.name()))
    }

    /// The user who created the cluster: an administrator of it and of its account.
    pub fn creator_arn(&self) -> String {
        self.workload.scope.creator()
    }

    /// An administrator, who needs no mapping and is not cut off by [`set_reachable`](Self::set_reachable).
    pub fn client(&self) -> kube::Client {
        self.workload.server.admin.clone()
    }

    /// The kubeconfig of [`client`](Self::client).
    pub fn kubeconfig(&self) -> &Path {
        &self.workload.server.admin_kubeconfig
    }

    pub fn subnets(&self) -> Subnets {
        let network = &self.workload.cluster.network;
        Subnets {
            private: network.subnet_ids(SubnetKind::Private),
            public: network.subnet_ids(SubnetKind::Public),
            other_vpc: network.subnet_ids(SubnetKind::OtherVpc).concat(),
        }
    }

    /// The cluster security group, which a node needs in order to reach the API server.
    pub fn security_group(&self) -> &str {
        &self.workload.cluster.security_group
    }

    /// The image that SSM recommends for x86 nodes of this cluster.
    pub fn image_id(&self) -> Result<String> {
        let cloud = self.world.cloud();
        let image = cloud.images.release(&self.workload.scope, KUBERNETES_VERSION, "AL2023_x86_64_STANDARD", None);
        Ok(image.context("no image is published")?.id)
    }

    /// User data with which such an image joins, given these kubelet flags. A launch template wants it in base64.
    pub fn user_data(&self, kubelet_flags: &[&str]) -> String {
        let flags: Vec<_> = kubelet_flags.iter().map(ToString::to_string).collect();
        nodes::node_config(&self.workload.cluster, &flags)
    }

    /// Makes a role with the node policies in this cluster's account, and returns its ARN.
    pub fn create_role(&self, name_with_path: &str) -> Result<String> {
        Ok(self.world.cloud().iam.add_role(Role::for_nodes(&self.workload.scope, name_with_path)?)?)
    }

    /// Every revision of aws-auth so far, oldest first, with none skipped.
    pub async fn aws_auth_history(&self) -> Result<Vec<AwsAuthRevision>> {
        self.catch_up().await?;
        Ok(self.workload.aws_auth.history())
    }

    /// Who this caller is to the cluster now, or `None` if it cannot sign in.
    ///
    /// For a session (`arn:aws:sts::…:assumed-role/ROLE/SESSION`) templates are filled in. For a role or a user they
    /// stay as they are written.
    pub async fn identity_of(&self, caller_arn: &str) -> Result<Option<Identity>> {
        self.catch_up().await?;
        Ok(authenticator::identify(&self.world, &self.workload, caller_arn, None))
    }

    /// Holds the operator's next create or update of aws-auth, after its read and before it is stored.
    pub fn hold_next_aws_auth_write(&self) -> HeldWrite {
        self.workload.aws_auth.hold_next_write()
    }

    /// A bearer token, signed now, of a user or of a session `by-hand` of a role.
    pub fn token_for(&self, principal_arn: &str) -> Result<String> {
        let credentials = self.world.cloud().iam.issue(principal_arn, "by-hand", false, None)?;
        Ok(token::mint(&credentials, &self.workload.scope, self.name(), Timestamp::now()))
    }

    /// A client that always sends this one token.
    pub async fn client_with_token(&self, token: &str) -> Result<kube::Client> {
        self.workload.server.client_with_token(token).await
    }

    /// Creates a Fargate profile, and returns once EKS has appended Fargate's entry for the role to aws-auth.
    pub async fn create_fargate_profile(&self, name: &str, role_arn: &str) -> Result<()> {
        let (world, workload) = (self.world.clone(), self.workload.clone());
        let (name, role_arn) = (name.to_owned(), role_arn.to_owned());
        self.world.run(async move { eks::create_fargate_profile(&world, &workload, &name, &role_arn).await }).await
    }

    /// Creates someone else's managed group, of `size` nodes, and returns once it is active.
    pub async fn create_managed_group(&self, name: &str, role_arn: &str, size: u32) -> Result<()> {
        let spec = NodeGroupSpec::parse(&json!({
            "ClusterName": self.name(),
            "NodeRole": role_arn,
            "Subnets": self.subnets().private,
            "ScalingConfig": {"MinSize": 0, "MaxSize": size.max(1), "DesiredSize": size},
        }))?;
        self.world.cloud().create_node_group(&self.workload.scope, name, spec, Tags::new())?;
        self.settle(name, NodeGroupStatus::Creating).await
    }

    /// Deletes a managed group, and returns once it is gone and EKS has unmapped its role, if no other one uses it.
    pub async fn delete_managed_group(&self, name: &str) -> Result<()> {
        self.world.cloud().node_group_mut(&self.workload.scope, self.name(), name)?.begin_deletion(Cause::other());
        self.settle(name, NodeGroupStatus::Deleting).await
    }

    /// Launches an instance outside any group and tagged for the cluster, as Karpenter does, and returns its id.
    /// It joins once its role is mapped.
    pub fn launch_instance(&self, profile_arn: &str) -> Result<String> {
        let launch = Launch {
            image_id: Some(self.image_id()?),
            instance_type: Some("m6i.large".into()),
            profile: Some(profile_arn.into()),
            user_data: self.user_data(&["--node-labels=karpenter.sh/nodepool=default"]).into_bytes(),
            security_groups: vec![self.security_group().into()],
            ..Launch::default()
        };
        let tags = Tags::from([
            (format!("kubernetes.io/cluster/{}", self.name()), "owned".into()),
            ("eks:eks-cluster-name".into(), self.name().into()),
            ("karpenter.sh/nodepool".into(), "default".into()),
        ]);
        let subnet = self.subnets().private.pop().context("the cluster has no private subnet")?;
        Ok(self.world.cloud().launch_instance(&self.workload.scope, &launch, &subnet, tags, None)?)
    }

    /// Starts to terminate any instance, undrained. An Auto Scaling group replaces it.
    pub fn terminate(&self, instance_id: &str) -> Result<()> {
        let mut cloud = self.world.cloud();
        let instance = cloud.instances.get_mut(instance_id);
        instance.with_context(|| format!("no instance has the id {instance_id}"))?.terminate(Cause::other());
        Ok(())
    }

    /// Upgrades the control plane, as far as EKS's API is concerned.
    pub fn upgrade(&self, version: &str) -> Result<()> {
        *self.world.cloud().cluster(&self.workload.scope, self.name())?.version.lock() = version.into();
        Ok(())
    }

    /// Cuts or restores the network path to the endpoint that `DescribeCluster` gives. Open connections break.
    /// Nodes, EKS itself and [`client`](Self::client) take another path.
    pub fn set_reachable(&self, reachable: bool) {
        self.workload.gate.set_open(reachable);
    }

    /// Deletes the cluster with its managed groups and Fargate profiles, and stops its API server. Stacks stay.
    pub async fn delete(&self) -> Result<()> {
        self.catch_up().await?;
        self.world.cloud().delete_cluster(self.name());
        self.workload.stop();
        Ok(())
    }

    async fn catch_up(&self) -> Result<()> {
        let workload = self.workload.clone();
        self.world.run(async move { workload.catch_up().await }).await
    }

    /// Waits for a managed group to leave a passing status, and fails if it has failed.
    async fn settle(&self, name: &str, passing: NodeGroupStatus) -> Result<()> {
        let state = || {
            let mut cloud = self.world.cloud();
            let group = cloud.node_group_mut(&self.workload.scope, self.name(), name).ok()?;
            Some((group.status, group.issue.clone()))
        };
        let settled = || async { Ok(state().is_none_or(|(status, _)| status != passing)) };
        wait_until(&format!("managed group {name}"), settled).await?;
        match state() {
            Some((NodeGroupStatus::CreateFailed | NodeGroupStatus::DeleteFailed, issue)) => {
                bail!("managed group {name} failed: {issue:?}")
            }
            _ => Ok(()),
        }
    }
}
