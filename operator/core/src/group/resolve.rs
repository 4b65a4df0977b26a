//! Checking a spec against what AWS has, before any stack exists.

use drover_crds::{GroupType, NodeGroupSpec, Reason};

use super::target::{ImageChoice, date_of};
use crate::access::Arn;
use crate::cluster::Cluster;
use crate::report::Report;
use crate::stack::{Image, Record, Shape};

/// AWS's answers about what a spec names. `None` means that AWS said there is no such thing.
#[derive(Clone, Debug, Default)]
pub struct Lookups {
    pub architecture: Option<Architecture>,
    pub has_gpus: bool,
    pub image_id: Option<String>,
    pub release_version: Option<String>,
    /// Every subnet in the cluster's VPC.
    pub subnets: Vec<Subnet>,
    /// The role of that name, with its real path.
    pub role: Option<Arn>,
    pub profile: Option<Profile>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Architecture {
    X86,
    Arm,
    /// Such as a Mac's.
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subnet {
    pub id: String,
    /// It has a route to an internet gateway.
    pub is_public: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    pub arn: Arn,
    pub role: Option<Arn>,
}

pub(super) struct Found {
    pub role: Option<Arn>,
    pub profile: Option<Arn>,
    pub image: Image,
    pub subnets: Vec<String>,
    pub has_gpus: bool,
}

impl Architecture {
    pub fn of(image: &Image) -> Self {
        if Self::Arm.names().is_some_and(|(_, ami_type)| ami_type == image.ami_type) { Self::Arm } else { Self::X86 }
    }

    /// The SSM folder that holds `image_id` and `release_version`.
    pub fn image_parameters(
        self,
        ImageChoice { kubernetes_version: version, release }: &ImageChoice,
    ) -> Option<String> {
        let (folder, _) = self.names()?;
        let pinned = release
            .as_deref()
            .map(|release| format!("amazon-eks-node-al2023-{folder}-standard-{version}-v{}", date_of(release)));
        let release = pinned.as_deref().unwrap_or("recommended");
        Some(format!("/aws/service/eks/optimized-ami/{version}/amazon-linux-2023/{folder}/standard/{release}"))
    }

    fn names(self) -> Option<(&'static str, &'static str)> {
        match self {
            Self::X86 => Some(("x86_64", "AL2023_x86_64_STANDARD")),
            Self::Arm => Some(("arm64", "AL2023_ARM_64_STANDARD")),
            Self::Other => None,
        }
    }
}

/// What the spec has not changed is inherited from `base`.
pub(super) fn resolve(
    spec: &NodeGroupSpec,
    cluster: &Cluster,
    lookups: &Lookups,
    choice: &ImageChoice,
    base: Option<&Record>,
) -> Result<Found, Report> {
    if cluster.service_cidr.contains(':') {
        return Err(Report::stalled(
            Reason::InvalidSpec,
            "spec.cluster uses IPv6, and Drover makes nodes for IPv4 clusters only",
        ));
    }
    let profile = lookups.profile.as_ref().filter(|_| spec.type_ == GroupType::SelfManaged);
    Ok(Found {
        image: image(spec, lookups, choice, base)?,
        subnets: match base.filter(|base| base.shape.has_network_of(&Shape::of(spec))) {
            Some(base) => base.resolved.subnets.clone(),
            None => subnets(spec, cluster, &lookups.subnets)?,
        },
        has_gpus: lookups.has_gpus,
        role: supplied_role(spec, cluster, lookups)?,
        profile: profile.map(|profile| profile.arn.clone()),
    })
}

fn image(
    spec: &NodeGroupSpec,
    lookups: &Lookups,
    choice: &ImageChoice,
    base: Option<&Record>,
) -> Result<Image, Report> {
    let (instance_type, version) = (spec.instance_type(), &choice.kubernetes_version);
    let architecture = lookups.architecture.ok_or_else(|| {
        let message = format!("the cluster's region has no instance type {instance_type}; correct spec.instanceType");
        Report::stalled(Reason::InstanceTypeNotFound, message)
    })?;
    let ami_type = architecture.names().map(|(_, ami_type)| ami_type);
    let is_chosen = |image: &Image| {
        Some(&*image.ami_type) == ami_type
            && choice.release.as_ref().is_none_or(|release| *release == image.release_version)
    };
    let published = || {
        Some(Image {
            id: lookups.image_id.clone()?,
            ami_type: ami_type?.into(),
            kubernetes_version: version.clone(),
            release_version: lookups.release_version.clone()?,
        })
    };
    // The image that the nodes run stays good even if AWS no longer lists it.
    let inherited =
        base.map(|base| base.resolved.image.clone()).filter(|image| choice.release.is_some() && is_chosen(image));
    inherited.or_else(|| published().filter(is_chosen)).ok_or_else(|| {
        let release = choice.release.as_ref().unwrap_or(version);
        let message = format!(
            "AWS publishes no Amazon Linux 2023 image of Kubernetes {release} for {instance_type}; correct \
             spec.version, spec.releaseVersion or spec.instanceType"
        );
        Report::stalled(Reason::ImageNotFound, message)
    })
}

fn subnets(spec: &NodeGroupSpec, cluster: &Cluster, in_vpc: &[Subnet]) -> Result<Vec<String>, Report> {
    let refuse = |message: String| Err(Report::stalled(Reason::SubnetNotFound, message));
    let kind = |private: bool| if private { "private" } else { "public" };
    for id in &spec.subnets {
        match (in_vpc.iter().find(|subnet| subnet.id == *id), spec.private_networking) {
            (None, _) => {
                return refuse(format!(
                    "the cluster's VPC {} has no subnet {id}; correct spec.subnets",
                    cluster.vpc_id
                ));
            }
            (Some(subnet), Some(private)) if subnet.is_public == private => {
                return refuse(format!(
                    "subnet {id} is not {}; correct spec.subnets or spec.privateNetworking",
                    kind(private)
                ));
            }
            _ => {}
        }
    }
    let of_cluster = || in_vpc.iter().filter(|subnet| cluster.subnet_ids.contains(&subnet.id));
    let private = spec.private_networking.unwrap_or_else(|| of_cluster().any(|subnet| !subnet.is_public));
    let mut ids = spec.subnets.clone();
    if ids.is_empty() {
        ids.extend(of_cluster().filter(|subnet| subnet.is_public != private).map(|subnet| subnet.id.clone()));
    }
    ids.sort();
    ids.dedup();
    if ids.is_empty() {
        return refuse(format!(
            "the cluster has no {} subnet; set spec.subnets, or change spec.privateNetworking",
            kind(private)
        ));
    }
    Ok(ids)
}

fn supplied_role(spec: &NodeGroupSpec, cluster: &Cluster, lookups: &Lookups) -> Result<Option<Arn>, Report> {
    let refuse = |field: &str, cause: String| {
        Report::stalled(Reason::RoleNotFound, format!("{cause}; correct spec.iam.{field}"))
    };
    // IAM looks things up by name, and would answer with a namesake in the wrong account.
    let exists = |field: &str, written: &str, found: Option<&Arn>| {
        let account = cluster.account();
        match (written.parse::<Arn>(), found) {
            (Err(error), _) => Err(refuse(field, error.to_string())),
            (Ok(arn), _) if arn.account() != account => {
                Err(refuse(field, format!("{arn} is not in the cluster's account, {account}")))
            }
            (Ok(arn), None) => Err(refuse(field, format!("{arn} does not exist"))),
            (Ok(_), Some(found)) => Ok(found.clone()),
        }
    };
    let role = spec.role_arn().map(|written| exists("instanceRoleARN", written, lookups.role.as_ref())).transpose()?;
    let Some(written) = spec.profile_arn() else { return Ok(role) };
    let profile = exists("instanceProfileARN", written, lookups.profile.as_ref().map(|profile| &profile.arn))?;
    match (lookups.profile.as_ref().and_then(|profile| profile.role.clone()), role) {
        (None, _) => Err(refuse("instanceProfileARN", format!("{profile} holds no role"))),
        (Some(held), Some(named)) if held.key() != named.key() => {
            Err(refuse("instanceRoleARN", format!("{profile} holds {held}, not {named}")))
        }
        (held, _) => Ok(held),
    }
}
