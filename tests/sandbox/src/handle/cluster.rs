//! One EKS cluster, and what EKS, Karpenter and people do to it.

use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::Eks;
use crate::addons::autoscaler;
use crate::addons::load_balancers::is_target;
use crate::authenticator::{self, token};
use crate::aws::eks::{NodeGroupSpec, NodeGroupStatus};
use crate::aws::{Cause, Tags};
use crate::kubernetes::{Kind, objects};
use crate::wait::wait_until;
use crate::workload::Workload;
use crate::world::World;
use crate::{
    AutoscalerHandle, AutoscalerTimings, AwsAuthRevision, Grant, HeldWrite, Identity, RotationStep, node_roles,
};

/// An EKS cluster of a [`Sandbox`](crate::Sandbox).
#[derive(Clone)]
pub struct ClusterHandle {
    pub(super) world: Arc<World>,
    pub(super) workload: Arc<Workload>,
    pub(super) eks: Eks,
}

impl Deref for ClusterHandle {
    type Target = Eks;

    fn deref(&self) -> &Eks {
        &self.eks
    }
}

impl ClusterHandle {
    /// An administrator, who needs no mapping and is not cut off by [`set_reachable`](Self::set_reachable).
    pub fn client(&self) -> kube::Client {
        self.workload.server.admin.clone()
    }

    /// The kubeconfig of [`client`](Self::client).
    pub fn kubeconfig(&self) -> &Path {
        &self.workload.server.admin_kubeconfig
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
        Ok(self.grant_of(caller_arn).await?.map(|grant| grant.identity))
    }

    /// [`identity_of`](Self::identity_of) with the access policies, and the backend that decided. Neither is cached.
    pub async fn grant_of(&self, caller_arn: &str) -> Result<Option<Grant>> {
        self.catch_up().await?;
        let aws_auth = self.workload.aws_auth.mappings();
        Ok(authenticator::grant_of(&self.world.cloud(), &self.workload.cluster, &aws_auth, caller_arn, None))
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
        self.world
            .run(async move { node_roles::create_fargate_profile(&world, &workload, &name, &role_arn).await })
            .await
    }

    /// Creates someone else's managed group, of `size` nodes, and returns once it is active.
    pub async fn create_managed_group(&self, name: &str, role_arn: &str, size: u32) -> Result<()> {
        self.create_group_of(name, role_arn, size, json!({})).await
    }

    /// The same, with further `properties`.
    pub(super) async fn create_group_of(
        &self,
        name: &str,
        role_arn: &str,
        size: u32,
        mut properties: Value,
    ) -> Result<()> {
        properties["ClusterName"] = json!(self.name());
        properties["NodeRole"] = json!(role_arn);
        properties["Subnets"] = json!(self.subnets().private);
        properties["ScalingConfig"] = json!({"MinSize": 0, "MaxSize": size.max(1), "DesiredSize": size});
        let spec = NodeGroupSpec::parse(&properties)?;
        self.world.cloud().create_node_group(&self.workload.scope, name, spec, Tags::new())?;
        self.settle(name, NodeGroupStatus::Creating).await
    }

    /// Deletes a managed group, and returns once it is gone and EKS has unmapped its role, if no other one uses it.
    pub async fn delete_managed_group(&self, name: &str) -> Result<()> {
        self.world.cloud().node_group_mut(&self.workload.scope, self.name(), name)?.begin_deletion(Cause::other());
        self.settle(name, NodeGroupStatus::Deleting).await
    }

    /// Turns on addresses for Windows pods, and gives the cluster's role the policy for that.
    pub async fn prepare_for_windows(&self) -> Result<()> {
        self.eks.aws.attach_policy(&self.role_arn(), "AmazonEKSVPCResourceController")?;
        let rest = self.workload.server.rest.clone();
        let map = json!({"metadata": {"name": "amazon-vpc-cni"}, "data": {"enable-windows-ipam": "true"}});
        self.world
            .run(async move { rest.create("/api/v1/namespaces/kube-system/configmaps", &map).await.map(drop) })
            .await
    }

    /// Runs cluster-autoscaler in the cluster. It needs the sandbox's `pods` option.
    pub async fn start_autoscaler(&self, timings: AutoscalerTimings) -> Result<AutoscalerHandle> {
        self.world.run(autoscaler::start(self.world.clone(), self.workload.clone(), timings)).await
    }

    /// The names of the nodes to which the Services of type LoadBalancer send traffic now.
    pub fn load_balancer_targets(&self) -> Vec<String> {
        let (history, delay) = (self.workload.mirror.history(), self.world.options.timings.load_balancer);
        let targets = history.lives(Kind::Node).filter(|node| is_target(&history, node, Timestamp::now(), delay));
        targets.map(|node| objects::name(&node.last().object).to_owned()).collect()
    }

    /// Cuts or restores the network path to the endpoint that `DescribeCluster` gives. Open connections break.
    /// Nodes, EKS itself and [`client`](Self::client) take another path.
    pub fn set_reachable(&self, reachable: bool) {
        self.workload.gate.set_open(reachable);
    }

    /// Takes the next step of a rotation of the certificate authority, and returns it once it is in effect.
    /// `activation_in` is how far ahead [`RotationStep::Distribute`] schedules the activation, which only the next call
    /// brings about. [`client`](Self::client) and [`kubeconfig`](Self::kubeconfig) keep working.
    pub async fn rotate_authority(&self, activation_in: Duration) -> Result<RotationStep> {
        let workload = self.workload.clone();
        self.world.run(async move { workload.rotate_authority(activation_in).await }).await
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
