//! A cluster as AWS knows it: all that needs no API server.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::Aws;
use crate::aws::ec2::{Direction, Image, Instance, Launch, SecurityGroup, SubnetKind};
use crate::aws::eks::access::Author;
use crate::aws::eks::{Cluster, user_data};
use crate::aws::iam::Role;
use crate::aws::{Cause, Tags};
use crate::wait::wait_until;
use crate::{AccessEntry, AuthMode};

/// The AWS side of an EKS cluster. A [`ClusterHandle`](crate::ClusterHandle) has all its methods.
#[derive(Clone)]
pub struct Eks {
    pub(super) aws: Aws,
    pub(super) cluster: Arc<Cluster>,
}

/// The ids of the subnets around a cluster. Each list has one subnet in each of three zones.
#[derive(Clone, Debug)]
pub struct Subnets {
    pub private: Vec<String>,
    pub public: Vec<String>,
    /// A subnet of another VPC, from which no node can join.
    pub other_vpc: String,
}

impl Eks {
    pub fn name(&self) -> &str {
        &self.cluster.name
    }

    pub fn arn(&self) -> String {
        self.cluster.arn()
    }

    /// The user who created the cluster: an administrator of it and of its account.
    pub fn creator_arn(&self) -> String {
        self.cluster.scope.creator()
    }

    pub fn subnets(&self) -> Subnets {
        let network = &self.cluster.network;
        Subnets {
            private: network.subnet_ids(SubnetKind::Private),
            public: network.subnet_ids(SubnetKind::Public),
            other_vpc: network.subnet_ids(SubnetKind::OtherVpc).concat(),
        }
    }

    /// The cluster security group, which a node needs in order to reach the API server.
    pub fn security_group(&self) -> &str {
        &self.cluster.security_group
    }

    /// The role of the control plane.
    pub fn role_arn(&self) -> String {
        self.cluster.role_arn.clone()
    }

    /// Makes a private subnet in the cluster's VPC, in the zone with this letter. The cluster does not list it.
    pub fn create_subnet(&self, zone: char) -> String {
        self.aws.cloud().add_subnet(&self.cluster.network, zone, SubnetKind::Private)
    }

    /// Makes a security group in the cluster's VPC that lets nothing in and everything out, and returns its id.
    pub fn create_security_group(&self, name: &str) -> Result<String> {
        let group = SecurityGroup::new(&self.cluster.scope, &self.cluster.network.vpc_id, name, name);
        Ok(self.aws.cloud().add_security_group(group)?)
    }

    /// Revokes or restores the rule by which the cluster security group admits itself.
    pub fn set_cluster_group_open(&self, is_open: bool) -> Result<()> {
        let (mut cloud, rule) = (self.aws.cloud(), self.cluster.own_rule());
        cloud.revoke_rule(self.security_group(), &rule);
        if is_open {
            cloud.authorize_rule(&self.cluster.scope, self.security_group(), rule)?;
        }
        Ok(())
    }

    /// Sets how nodes can reach the API server. Without ranges there is no public endpoint. NAT gateways have
    /// addresses in 198.51.100.0/24, and instances in 203.0.113.0/24. The operator's path stays as it is.
    pub fn set_endpoint_access(&self, is_private: bool, public_cidrs: &[&str]) {
        let mut access = self.cluster.endpoint_access.lock();
        access.is_private = is_private;
        access.public_cidrs = public_cidrs.iter().map(ToString::to_string).collect();
    }

    /// The image that SSM recommends for x86 nodes of this cluster.
    pub fn image_id(&self) -> Result<String> {
        self.image_of("AL2023_x86_64_STANDARD")
    }

    /// The release of that image, as `releaseVersion` takes it.
    pub fn recommended_release(&self) -> Result<String> {
        Ok(self.image("AL2023_x86_64_STANDARD")?.release_version())
    }

    /// The newest image for the cluster's version, by EKS's AMI type or by a name like `UBUNTU_PRO_24.04_ARM_64`.
    pub fn image_of(&self, ami_type: &str) -> Result<String> {
        Ok(self.image(ami_type)?.id)
    }

    /// Makes an image of the account's own, which boots as one of this type does, and returns its id.
    pub fn create_custom_image(&self, ami_type: &str) -> Result<String> {
        let original = self.image(ami_type)?;
        Ok(self.aws.cloud().images.copy(&self.cluster.scope, &original))
    }

    pub(super) fn image(&self, ami_type: &str) -> Result<Image> {
        let version = self.cluster.version.lock().clone();
        let image = self.aws.cloud().images.release(&self.cluster.scope, &version, ami_type, None);
        image.with_context(|| format!("no image of the type {ami_type} is published for {version}"))
    }

    /// User data with which Amazon Linux 2023 joins, given these kubelet flags. A launch template wants it in base64.
    pub fn user_data(&self, kubelet_flags: &[&str]) -> String {
        let flags: Vec<_> = kubelet_flags.iter().map(ToString::to_string).collect();
        user_data::node_config(&self.cluster, &self.cluster.certificate_authority(), &flags, None)
    }

    /// Makes a role with the node policies in this cluster's account, and returns its ARN.
    pub fn create_role(&self, name_with_path: &str) -> Result<String> {
        Ok(self.aws.cloud().iam.add_role(Role::for_nodes(&self.cluster.scope, name_with_path)?)?)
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
        Ok(self.aws.cloud().launch_instance(&self.cluster.scope, &launch, &subnet, tags, None)?)
    }

    /// Starts to terminate any instance in EC2, undrained and past any hook. An Auto Scaling group replaces it.
    pub fn terminate(&self, instance_id: &str) -> Result<()> {
        let mut cloud = self.aws.cloud();
        let instance = cloud.instances.get_mut(instance_id);
        instance.with_context(|| format!("no instance has the id {instance_id}"))?.terminate(Cause::other());
        Ok(())
    }

    /// Sets the control plane's version, as far as EKS's API is concerned. An earlier one stands for an older cluster.
    pub fn upgrade(&self, version: &str) -> Result<()> {
        *self.aws.cloud().cluster(&self.cluster.scope, self.name())?.version.lock() = version.into();
        Ok(())
    }

    /// The version that EKS reports.
    pub fn version(&self) -> String {
        self.cluster.version.lock().clone()
    }

    /// The nodes whose pods cannot exchange DNS and other traffic with those of every other node, by their security groups.
    pub fn cut_off_nodes(&self) -> Vec<String> {
        let cloud = self.aws.cloud();
        let is_node =
            |it: &&Instance| it.is_up() && it.joined.is_some() && it.subnet.vpc_id == self.cluster.network.vpc_id;
        let nodes: Vec<_> = cloud.instances.values().filter(is_node).collect();
        let reaches = |from: &Instance, to: &Instance| {
            let (own, theirs) = (&from.launch.security_groups, &to.launch.security_groups);
            [53, 8080].into_iter().all(|port| {
                cloud.lets_pass(own, Direction::Egress, port, (to.address, theirs))
                    && cloud.lets_pass(theirs, Direction::Ingress, port, (from.address, own))
            })
        };
        let is_cut_off = |node: &Instance| nodes.iter().any(|other| other.id != node.id && !reaches(node, other));
        nodes.iter().filter(|node| is_cut_off(node)).map(|node| node.dns_name.clone()).collect()
    }

    pub fn auth_mode(&self) -> AuthMode {
        self.cluster.auth_mode()
    }

    /// Moves to a later mode at once, through every step. The first step makes EKS's own entries.
    pub fn set_auth_mode(&self, mode: AuthMode) -> Result<()> {
        let (from, to) = (self.auth_mode() as usize, mode as usize);
        ensure!(from <= to, "a cluster cannot go back to {}", mode.name());
        let cloud = self.aws.cloud();
        Ok(AuthMode::ALL[from + 1..=to].iter().try_for_each(|step| cloud.switch_mode(&self.cluster, *step))?)
    }

    /// Creates an access entry as someone else, or changes the principal's entry to match. EKS's rules apply, and the
    /// authenticator follows after [`Timings::access_entry`](crate::Timings::access_entry).
    pub fn put_access_entry(&self, entry: AccessEntry) -> Result<()> {
        let (cloud, author) = (self.aws.cloud(), Author::of(Cause::other(), None));
        match self.cluster.entry(&entry.principal_arn) {
            Ok(stored) => {
                ensure!(stored.entry.kind == entry.kind, "an entry's type cannot change; delete it first");
                cloud.change_entry(&self.cluster, &stored.entry.principal_arn, author, |_| Ok(entry))?
            }
            Err(_) => cloud.create_entry(&self.cluster, entry, None, author)?,
        };
        Ok(())
    }

    /// Admits a principal at once, and leaves aws-auth alone. In `CONFIG_MAP` mode it signs in as the creator does, by a
    /// hidden grant that becomes this entry at the first switch. EKS has such a grant for the creator only.
    pub fn admit_beside_aws_auth(&self, entry: AccessEntry) {
        if self.cluster.auth_mode().reads_access_entries() {
            self.aws.cloud().ensure_entry(&self.cluster, entry);
        } else {
            self.cluster.guests.lock().push(entry);
        }
    }

    /// Deletes an access entry as someone else.
    pub fn delete_access_entry(&self, principal_arn: &str) -> Result<()> {
        Ok(self.aws.cloud().delete_entry(&self.cluster, principal_arn, Author::of(Cause::other(), None))?)
    }

    /// The entries that the API lists, whether or not they are in effect yet.
    pub fn access_entries(&self) -> Vec<AccessEntry> {
        let history = self.cluster.access.lock();
        history.all_stored().map(|it| AccessEntry { is_stale: it.unbound.is_some(), ..it.entry.clone() }).collect()
    }

    /// The entry of exactly this ARN.
    pub fn access_entry(&self, principal_arn: &str) -> Option<AccessEntry> {
        self.access_entries().into_iter().find(|entry| entry.principal_arn == principal_arn)
    }

    /// Waits until every change of an entry so far is in effect.
    pub async fn access_entries_in_effect(&self) -> Result<()> {
        wait_until("access entries to take effect", || async { Ok(self.cluster.access.lock().is_settled()) }).await
    }
}
