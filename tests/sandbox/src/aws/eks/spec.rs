//! What a managed group is asked to be, and EKS's rules for it.

use serde_json::Value;

use super::Cluster;
use crate::aws::autoscaling::Size;
use crate::aws::ec2::{Launch, TemplateChoice};
use crate::aws::error::require;
use crate::aws::{AwsError, Cloud, Fields, Result, Tags, fields};
use crate::nodes::{self, Taint};

const PROPERTIES: &[&str] = &[
    "AmiType",
    "CapacityType",
    "ClusterName",
    "DiskSize",
    "InstanceTypes",
    "Labels",
    "LaunchTemplate",
    "NodeRole",
    "NodegroupName",
    "ReleaseVersion",
    "ScalingConfig",
    "Subnets",
    "Tags",
    "Taints",
    "UpdateConfig",
    "Version",
];
/// As EKS spells them, and as Kubernetes does.
pub const EFFECTS: [(&str, &str); 3] =
    [("NO_SCHEDULE", "NoSchedule"), ("NO_EXECUTE", "NoExecute"), ("PREFER_NO_SCHEDULE", "PreferNoSchedule")];

#[derive(Clone, Debug, PartialEq)]
pub struct NodeGroupSpec {
    pub cluster: String,
    pub role_arn: String,
    pub subnets: Vec<String>,
    pub scaling: Scaling,
    pub labels: Tags,
    pub taints: Vec<Taint>,
    pub tags: Tags,
    pub template: Option<TemplateChoice>,
    pub instance_types: Vec<String>,
    pub capacity_type: String,
    pub ami_type: Option<String>,
    pub disk_gib: Option<u32>,
    pub version: Option<String>,
    pub release_version: Option<String>,
}

/// A scaling configuration, any part of which an update may leave out.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Scaling {
    min: Option<u32>,
    max: Option<u32>,
    desired: Option<u32>,
}

impl Scaling {
    pub(in crate::aws) fn parse(input: Fields, name: &str, keys: [&str; 3]) -> Result<Self> {
        let config = input.object(name, &keys)?;
        Ok(Self { min: config.number(keys[0])?, max: config.number(keys[1])?, desired: config.number(keys[2])? })
    }

    pub fn initial(self) -> Result<Size> {
        let is_whole = self.min.is_some() && self.max.is_some() && self.desired.is_some();
        require!(is_whole || self == Self::default(), "The minimum, maximum and desired sizes go together.");
        self.applied_to(Size { min: 1, max: 2, desired: 2 })
    }

    /// Unlike Auto Scaling, EKS does not clamp the desired size to new bounds.
    pub fn applied_to(self, size: Size) -> Result<Size> {
        let (min, max) = (self.min.unwrap_or(size.min), self.max.unwrap_or(size.max));
        let desired = self.desired.unwrap_or(size.desired);
        require!((1..=450).contains(&max), "maxSize must be from 1 to 450, not {max}");
        require!(min <= desired, "Minimum capacity {min} can't be greater than desired size {desired}");
        require!(desired <= max, "Desired capacity {desired} can't be greater than max size {max}");
        Ok(Size { min, max, desired })
    }
}

impl NodeGroupSpec {
    /// Reads the properties of an `AWS::EKS::Nodegroup`.
    pub fn parse(properties: &Value) -> Result<Self> {
        let input = Fields::new(properties).only(PROPERTIES)?;
        let update = input.object("UpdateConfig", &["MaxUnavailable", "MaxUnavailablePercentage"])?;
        let limits = [update.number("MaxUnavailable")?, update.number("MaxUnavailablePercentage")?];
        require!(limits.contains(&None), "UpdateConfig takes a number or a percentage, not both");
        require!(limits.iter().flatten().all(|limit| (1..=100).contains(limit)), "UpdateConfig takes 1 to 100");
        let template = input.object("LaunchTemplate", &["Id", "Name", "Version"])?;
        let template = TemplateChoice {
            id: template.text("Id")?,
            name: template.text("Name")?,
            version: template.number("Version")?,
        };
        let spec = Self {
            cluster: input.required("ClusterName")?,
            role_arn: input.required("NodeRole")?,
            subnets: input.texts("Subnets")?,
            scaling: Scaling::parse(input, "ScalingConfig", ["MinSize", "MaxSize", "DesiredSize"])?,
            labels: input.map("Labels")?,
            taints: parse_taints(input, "Taints", ["Key", "Value", "Effect"])?,
            tags: input.map("Tags")?,
            template: input.has("LaunchTemplate").then_some(template),
            instance_types: input.texts("InstanceTypes")?,
            capacity_type: input.choice("CapacityType", &["ON_DEMAND", "SPOT"])?.unwrap_or_else(|| "ON_DEMAND".into()),
            ami_type: input.text("AmiType")?,
            disk_gib: input.number("DiskSize")?,
            version: input.text("Version")?,
            release_version: input.text("ReleaseVersion")?,
        };
        spec.check()?;
        Ok(spec)
    }

    /// A label that a kubelet may not set, such as `node-role.kubernetes.io/db`, passes here and stops the nodes.
    pub(super) fn check(&self) -> Result<()> {
        for (key, value) in &self.labels {
            let is_reserved = ["kubernetes.io/", "k8s.io/", "eks.amazonaws.com/"].iter().any(|it| key.starts_with(it));
            require!(
                !is_reserved,
                "Label cannot start with reserved prefixes [kubernetes.io/, k8s.io/, eks.amazonaws.com/]"
            );
            require!(
                key.len() <= 63 && nodes::is_label_key(key),
                "The label key {key} is invalid, or over 63 characters"
            );
            require!(
                !value.is_empty() && nodes::is_label_value(value),
                "The value of the label {key} is empty or invalid"
            );
        }
        require!(self.taints.len() <= 50, "At most 50 taints are allowed");
        require!(self.instance_types.len() <= 20, "At most 20 instance types are allowed");
        fields::check_tags(&self.tags)
    }

    /// The user's launch template with all that EKS adds to it, except for the instance profile.
    pub(super) fn launch(&self, cloud: &Cloud, cluster: &Cluster, name: &str) -> Result<Launch> {
        let template = self.template.as_ref().map(|choice| cloud.template_launch(&cluster.scope, choice));
        let mut launch = template.transpose()?.unwrap_or_default();
        require!(launch.profile.is_none(), "Launch template must not specify an IAM instance profile.");
        require!(
            self.template.is_none() || self.disk_gib.is_none(),
            "Disk size must be specified within the launch template."
        );
        require!(
            launch.instance_type.is_none() || self.instance_types.is_empty(),
            "Cannot specify instance types in launch template and API request."
        );
        launch.root_gib = launch.root_gib.or(self.disk_gib);
        launch
            .instance_type
            .get_or_insert_with(|| self.instance_types.first().map_or("t3.medium", String::as_str).into());
        if launch.security_groups.is_empty() {
            launch.security_groups.push(cluster.security_group.clone());
        }
        if launch.image_id.is_some() {
            require!(
                self.ami_type.as_deref().is_none_or(|kind| kind == "CUSTOM")
                    && self.version.is_none()
                    && self.release_version.is_none(),
                "An AMI type, a version or a release version cannot go with an image id in the launch template."
            );
        } else {
            let image_id = self.image_id(cloud, cluster)?;
            launch.eks_user_data = Some(nodes::node_config(cluster, &self.kubelet_flags(name, &image_id, &launch)));
            launch.image_id = Some(image_id);
        }
        for subnet in &self.subnets {
            let is_in_vpc = cloud.subnet(&cluster.scope, subnet)?.vpc_id == cluster.network.vpc_id;
            require!(is_in_vpc, "Subnets specified must belong to the VPC: {}", cluster.network.vpc_id);
        }
        cloud.check_launch(&cluster.scope, &launch, &self.subnets)?;
        for kind in &self.instance_types {
            let launch = Launch { instance_type: Some(kind.clone()), ..launch.clone() };
            cloud.check_launch(&cluster.scope, &launch, &self.subnets)?;
        }
        Ok(launch)
    }

    /// A group keeps its version when the control plane moves on, but can only be made at, or moved to, the cluster's.
    pub fn check_version(&self, cluster: &Cluster) -> Result<()> {
        let own = cluster.version.lock().clone();
        require!(
            self.version.as_ref().is_none_or(|version| *version == own),
            "Nodegroup Kubernetes version should be equal to {own}"
        );
        Ok(())
    }

    fn image_id(&self, cloud: &Cloud, cluster: &Cluster) -> Result<String> {
        let version = &self.version.clone().unwrap_or_else(|| cluster.version.lock().clone());
        let (kind, release) =
            (self.ami_type.as_deref().unwrap_or("AL2023_x86_64_STANDARD"), self.release_version.as_deref());
        let image = cloud.images.release(&cluster.scope, version, kind, release).map(|image| image.id);
        let release = release.unwrap_or("latest");
        image.ok_or_else(|| {
            AwsError::invalid(format!("Release {release} of {kind} is not valid for version {version}."))
        })
    }

    fn kubelet_flags(&self, name: &str, image_id: &str, launch: &Launch) -> Vec<String> {
        let mut own = vec![
            format!("nodegroup={name}"),
            format!("nodegroup-image={image_id}"),
            format!("capacityType={}", self.capacity_type),
        ];
        if let Some(source) = &launch.source {
            own.push(format!("sourceLaunchTemplateId={}", source.id));
            own.push(format!("sourceLaunchTemplateVersion={}", source.version));
        }
        let own = own.iter().map(|label| format!("eks.amazonaws.com/{label}"));
        let labels: Vec<_> = own.chain(self.labels.iter().map(|(key, value)| format!("{key}={value}"))).collect();
        let taints: Vec<_> = self.taints.iter().map(ToString::to_string).collect();
        vec![format!("--node-labels={}", labels.join(",")), format!("--register-with-taints={}", taints.join(","))]
    }
}

pub(super) fn parse_taints(input: Fields, name: &str, keys: [&str; 3]) -> Result<Vec<Taint>> {
    let taint = |taint: Fields| {
        let (key, value) = (taint.required(keys[0])?, taint.text(keys[1])?.unwrap_or_default());
        require!(key.len() <= 63 && nodes::is_label_key(&key), "The taint key {key} is invalid, or over 63 characters");
        require!(nodes::is_label_value(&value), "The value of the taint {key} is invalid");
        let given = taint.required(keys[2])?;
        let effect = EFFECTS.iter().find(|(spelling, _)| *spelling == given);
        let (_, effect) = effect.ok_or_else(|| AwsError::invalid(format!("{given} is not a valid taint effect")))?;
        Ok(Taint { key, value, effect: (*effect).into() })
    };
    input.objects(name, &keys)?.into_iter().map(taint).collect()
}
