//! EKS: clusters, managed node groups and Fargate profiles.

pub mod access;
mod api;
mod authorities;
mod fargate;
mod health;
mod launch;
mod node_group;
mod parameters;
mod permissions;
mod role_uses;
mod spec;
pub mod user_data;

use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;

pub use self::api::{ACTIONS, route};
use self::authorities::Authorities;
pub use self::authorities::RotationStep;
pub use self::fargate::FargateProfile;
pub use self::health::HealthIssue;
pub use self::node_group::{NodeGroup, NodeGroupStatus};
use self::spec::Scaling;
pub use self::spec::{EFFECTS, NodeGroupSpec};
use super::ec2::{Direction, Network, Peer, Rule, SecurityGroup, SubnetKind};
use super::iam::{Policy, Role, aws_policy};
use super::{AwsError, Cause, Cloud, Result, Scope};
use crate::ClusterOptions;
use crate::kubernetes::SERVICE_CIDR;

const SERVICE_IPV6_CIDR: &str = "fd00:10:96::/108";

pub struct Cluster {
    pub name: String,
    pub scope: Scope,
    pub endpoint: String,
    pub authorities: Mutex<Authorities>,
    /// What EKS reports and holds node groups to. The API server itself stays as it is.
    pub version: Mutex<String>,
    pub network: Network,
    pub security_group: String,
    pub role_arn: String,
    pub is_ipv6: bool,
    pub endpoint_access: Mutex<EndpointAccess>,
    pub access: Mutex<access::AccessHistory>,
    /// Who signs in without aws-auth while there are no access entries, as the creator does.
    pub guests: Mutex<Vec<access::AccessEntry>>,
    created: Timestamp,
}

/// Who can reach the API server.
#[derive(Clone)]
pub struct EndpointAccess {
    pub is_private: bool,
    /// With none, there is no public endpoint.
    pub public_cidrs: Vec<String>,
    /// The control plane's further security groups.
    pub security_groups: Vec<String>,
    /// Where its network interfaces are.
    pub subnets: Vec<String>,
}

impl Cluster {
    pub fn arn(&self) -> String {
        self.scope.arn("eks", &format!("cluster/{}", self.name))
    }

    /// The bundle of its certificate authorities now, in base64.
    pub fn certificate_authority(&self) -> String {
        self.authorities.lock().bundle()
    }

    /// Whether one of the certificate authorities with these ids has signed the API server's certificate.
    pub fn is_trusted_by(&self, ids: &[String]) -> bool {
        let authorities = self.authorities.lock();
        ids.iter().any(|id| id == authorities.signer_id())
    }

    pub fn service_cidr(&self) -> &'static str {
        if self.is_ipv6 { SERVICE_IPV6_CIDR } else { SERVICE_CIDR }
    }

    /// The address of its DNS service.
    pub fn dns_address(&self) -> String {
        dns_address(self.service_cidr())
    }

    /// The rule by which all that has the cluster security group can reach all else that has it.
    pub fn own_rule(&self) -> Rule {
        Rule::everything(Direction::Ingress, Peer::Group(self.security_group.clone()))
    }

    /// The tag by which instances and security groups belong to it.
    pub fn tag_key(&self) -> String {
        format!("kubernetes.io/cluster/{}", self.name)
    }
}

impl Cloud {
    pub fn create_cluster(
        &mut self,
        options: &ClusterOptions,
        endpoint: String,
        authority_pem: String,
    ) -> Result<Arc<Cluster>> {
        let (name, scope) = (options.name.clone(), Scope::new(&options.account, &options.region));
        self.iam.ensure_creator(&scope)?;
        let mut role = Role::new(&scope, &format!("{name}-cluster"), Policy::trusting("eks.amazonaws.com", None)?)?;
        role.managed.insert(aws_policy(scope.partition(), "AmazonEKSClusterPolicy"));
        let network = self.create_network(&scope, &name, options.ipv6);
        let mut group = SecurityGroup::new(
            &scope,
            &network.vpc_id,
            &format!("eks-cluster-sg-{name}"),
            "EKS created security group",
        );
        let endpoint_access = EndpointAccess {
            is_private: true,
            public_cidrs: vec!["0.0.0.0/0".into()],
            security_groups: Vec::new(),
            subnets: [SubnetKind::Public, SubnetKind::Private].map(|kind| network.subnet_ids(kind)).concat(),
        };
        let cluster = Cluster {
            network,
            name,
            scope,
            endpoint,
            authorities: Mutex::new(Authorities::new(authority_pem)),
            version: Mutex::new(crate::KUBERNETES_VERSION.into()),
            security_group: group.id.clone(),
            role_arn: self.iam.add_role(role)?,
            is_ipv6: options.ipv6,
            endpoint_access: Mutex::new(endpoint_access),
            access: Mutex::default(),
            guests: Mutex::default(),
            created: Timestamp::now(),
        };
        group.tags.insert(cluster.tag_key(), "owned".into());
        group.tags.insert("aws:eks:cluster-name".into(), cluster.name.clone());
        group.rules.push(cluster.own_rule());
        self.add_security_group(group)?;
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
                scaling_group.force_deletion(Cause::other());
            }
            group.delete_profile(self);
        }
    }
}

/// The tenth address of a range of services.
pub fn dns_address(cidr: &str) -> String {
    let network = cidr.split('/').next().unwrap_or_default();
    network.rsplit_once('.').map_or_else(|| format!("{network}a"), |(first_three, _)| format!("{first_three}.10"))
}

fn not_found(message: String) -> AwsError {
    AwsError::new(404, "ResourceNotFoundException", message)
}

fn in_use(message: String) -> AwsError {
    AwsError::new(409, "ResourceInUseException", message)
}
