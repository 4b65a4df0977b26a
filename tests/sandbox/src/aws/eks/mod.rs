//! EKS: clusters, managed node groups and Fargate profiles.

pub mod access;
mod api;
mod node_group;
mod node_roles;
mod permissions;
mod spec;

use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;

pub use self::api::{ACTIONS, route};
pub use self::node_group::{NodeGroup, NodeGroupStatus};
pub use self::node_roles::{create_fargate_profile, manage_node_roles};
pub use self::spec::NodeGroupSpec;
use self::spec::Scaling;
use super::ec2::{Network, SecurityGroup};
use super::{AwsError, Cause, Cloud, Result, Scope, Tags, new_id};
use crate::ClusterOptions;

pub struct Cluster {
    pub name: String,
    pub scope: Scope,
    pub endpoint: String,
    /// In base64.
    pub certificate_authority: String,
    /// What EKS reports and holds node groups to. The API server itself stays as it is.
    pub version: Mutex<String>,
    pub network: Network,
    pub security_group: String,
    pub access: Mutex<access::AccessHistory>,
    created: Timestamp,
}

impl Cluster {
    pub fn arn(&self) -> String {
        self.scope.arn("eks", &format!("cluster/{}", self.name))
    }

    /// The tag by which instances and security groups belong to it.
    pub fn tag_key(&self) -> String {
        format!("kubernetes.io/cluster/{}", self.name)
    }
}

pub struct FargateProfile {
    cluster: String,
    name: String,
    arn: String,
    role_arn: String,
    created: Timestamp,
    /// It is active once EKS has put its role in aws-auth.
    is_mapped: bool,
}

impl Cloud {
    pub fn create_cluster(
        &mut self,
        options: &ClusterOptions,
        endpoint: String,
        authority: String,
    ) -> Result<Arc<Cluster>> {
        let (name, scope) = (options.name.clone(), Scope::new(&options.account, &options.region));
        self.iam.ensure_creator(&scope)?;
        let cluster = Cluster {
            network: self.create_network(&scope),
            name,
            scope,
            endpoint,
            certificate_authority: authority,
            version: Mutex::new(crate::KUBERNETES_VERSION.into()),
            security_group: new_id("sg"),
            access: Mutex::default(),
            created: Timestamp::now(),
        };
        self.add_security_group(SecurityGroup {
            id: cluster.security_group.clone(),
            scope: cluster.scope.clone(),
            vpc_id: cluster.network.vpc_id.clone(),
            name: format!("eks-cluster-sg-{}", cluster.name),
            description: "EKS created security group".into(),
            tags: Tags::from([(cluster.tag_key(), "owned".into())]),
        })?;
        cluster.access.lock().modes.push((cluster.created, options.auth_mode));
        self.admit_creator(&cluster);
        let cluster = Arc::new(cluster);
        self.clusters.push(cluster.clone());
        Ok(cluster)
    }

    pub fn cluster(&self, scope: &Scope, name: &str) -> Result<&Arc<Cluster>> {
        let cluster = self.clusters.iter().find(|cluster| cluster.name == name && cluster.scope == *scope);
        cluster.ok_or_else(|| not_found(format!("No cluster found for name: {name}.")))
    }

    pub fn delete_cluster(&mut self, name: &str) {
        self.clusters.retain(|cluster| cluster.name != name);
        self.fargate_profiles.retain(|profile| profile.cluster != name);
        let groups: Vec<_> = self.node_groups.extract_if(.., |group| group.spec.cluster == name).collect();
        for group in groups {
            if let Some(scaling_group) = group.scaling_group_mut(self) {
                scaling_group.begin_deletion(Cause::other());
            }
            group.delete_profile(self);
        }
    }
}

fn not_found(message: String) -> AwsError {
    AwsError::new(404, "ResourceNotFoundException", message)
}

fn in_use(message: String) -> AwsError {
    AwsError::new(409, "ResourceInUseException", message)
}
