//! What a managed group is asked to be, and EKS's rules for it.

use serde_json::{Value, json};

use super::Cluster;
use crate::aws::autoscaling::Size;
use crate::aws::ec2::TemplateChoice;
use crate::aws::error::require;
use crate::aws::{AwsError, Fields, Result, Tags, fields};
use crate::kubernetes::{Taint, is_label_key, is_label_value};

const PROPERTIES: &[&str] = &[
    "AmiType",
    "CapacityType",
    "ClusterName",
    "DiskSize",
    "InstanceTypes",
    "Labels",
    "LaunchTemplate",
    "NodeRepairConfig",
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
const CAPACITY_TYPES: &[&str] = &["ON_DEMAND", "SPOT", "CAPACITY_BLOCK"];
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
    /// As the API shows it. It has no effect.
    pub update_config: Value,
    /// Likewise.
    pub repair_config: Value,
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
            capacity_type: input.choice("CapacityType", CAPACITY_TYPES)?.unwrap_or_else(|| "ON_DEMAND".into()),
            ami_type: input.text("AmiType")?,
            disk_gib: input.number("DiskSize")?,
            version: input.text("Version")?,
            release_version: input.text("ReleaseVersion")?,
            update_config: update_config(input)?,
            repair_config: repair_config(input)?,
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
            require!(key.len() <= 63 && is_label_key(key), "The label key {key} is invalid, or over 63 characters");
            require!(!value.is_empty() && is_label_value(value), "The value of the label {key} is empty or invalid");
        }
        require!(self.taints.len() <= 50, "At most 50 taints are allowed");
        require!(self.instance_types.len() <= 20, "At most 20 instance types are allowed");
        let is_allowed = |c: char| c.is_alphanumeric() || " _.:/=+-@".contains(c);
        for (key, value) in &self.tags {
            require!(
                key.chars().chain(value.chars()).all(is_allowed),
                "The tag {key} has a character that EKS refuses"
            );
        }
        fields::check_tags(&self.tags)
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
}

/// One of a number and a percentage, or neither.
fn count_or_share(config: Fields, count: &str, share: &str, most: u32) -> Result<(Option<u32>, Option<u32>)> {
    let (number, percentage) = (config.number(count)?, config.number(share)?);
    require!(number.is_none() || percentage.is_none(), "Give {count} or {share}, not both");
    require!(number.is_none_or(|it| (1..=most).contains(&it)), "{count} is out of range");
    require!(percentage.is_none_or(|it| (1..=100).contains(&it)), "{share} must be from 1 to 100");
    Ok((number, percentage))
}

fn update_config(input: Fields) -> Result<Value> {
    let config = input.object("UpdateConfig", &["MaxUnavailable", "MaxUnavailablePercentage", "UpdateStrategy"])?;
    let (count, share) = count_or_share(config, "MaxUnavailable", "MaxUnavailablePercentage", 100)?;
    Ok(json!({
        "maxUnavailable": count.or(share.is_none().then_some(1)),
        "maxUnavailablePercentage": share,
        "updateStrategy": config.choice("UpdateStrategy", &["DEFAULT", "MINIMAL"])?,
    }))
}

fn repair_config(input: Fields) -> Result<Value> {
    let unhealthy = ["MaxUnhealthyNodeThresholdCount", "MaxUnhealthyNodeThresholdPercentage"];
    let parallel = ["MaxParallelNodesRepairedCount", "MaxParallelNodesRepairedPercentage"];
    let config =
        input.object("NodeRepairConfig", &[unhealthy, parallel, ["Enabled", "NodeRepairConfigOverrides"]].concat())?;
    let known = ["NodeMonitoringCondition", "NodeUnhealthyReason", "MinRepairWaitTimeMins", "RepairAction"];
    for rule in config.objects("NodeRepairConfigOverrides", &known)? {
        rule.choice("RepairAction", &["Replace", "Reboot", "NoAction"])?;
        require!(rule.number("MinRepairWaitTimeMins")? != Some(0), "MinRepairWaitTimeMins must be at least 1");
    }
    let unhealthy = count_or_share(config, unhealthy[0], unhealthy[1], u32::MAX)?;
    let parallel = count_or_share(config, parallel[0], parallel[1], u32::MAX)?;
    let described = json!({
        "enabled": config.flag("Enabled")?,
        "maxUnhealthyNodeThresholdCount": unhealthy.0,
        "maxUnhealthyNodeThresholdPercentage": unhealthy.1,
        "maxParallelNodesRepairedCount": parallel.0,
        "maxParallelNodesRepairedPercentage": parallel.1,
    });
    Ok(if input.has("NodeRepairConfig") { described } else { Value::Null })
}

pub(super) fn parse_taints(input: Fields, name: &str, keys: [&str; 3]) -> Result<Vec<Taint>> {
    let taint = |taint: Fields| {
        let (key, value) = (taint.required(keys[0])?, taint.text(keys[1])?.unwrap_or_default());
        require!(key.len() <= 63 && is_label_key(&key), "The taint key {key} is invalid, or over 63 characters");
        require!(is_label_value(&value), "The value of the taint {key} is invalid");
        let given = taint.required(keys[2])?;
        let effect = EFFECTS.iter().find(|(spelling, _)| *spelling == given);
        let (_, effect) = effect.ok_or_else(|| AwsError::invalid(format!("{given} is not a valid taint effect")))?;
        Ok(Taint { key, value, effect: (*effect).into() })
    };
    input.objects(name, &keys)?.into_iter().map(taint).collect()
}
