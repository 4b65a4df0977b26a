//! A revision as AWS has it: its stack, and the group and the instances that run from that.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use drover_crds::{GroupType, Release};
use jiff::{SignedDuration, Timestamp};

use crate::by_instance::{ByInstance, OfInstance};
use crate::saturating::count;
use crate::stack::Stack;
use crate::stack::template::Deployed;

/// The health issues by which EKS passes on a refusal of EC2's.
const LAUNCH_ISSUES: [&str; 3] = ["AsgInstanceLaunchFailures:", "InstanceLimitExceeded:", "InsufficientFreeAddresses:"];

#[derive(Clone, Debug)]
pub struct Revision {
    pub stack: Stack,
    pub deployed: Arc<Deployed>,
    pub scaling_group: Option<AutoScalingGroup>,
    pub managed: Option<ManagedGroup>,
    /// The release that AWS recommends for its version and architecture.
    pub available_release: Option<String>,
    /// When AWS withdraws its image, as it does those of Windows.
    pub image_expires: Option<Timestamp>,
}

/// An Auto Scaling group: a self-managed revision's own, or the one that EKS keeps under a managed one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AutoScalingGroup {
    pub name: String,
    pub min: u32,
    pub max: u32,
    pub desired: u32,
    pub instances: ByInstance<Instance>,
    /// Where it launches.
    pub zones: Vec<String>,
    pub suspended: BTreeSet<String>,
    /// All but AWS's own.
    pub tags: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instance {
    pub id: String,
    pub zone: String,
    /// It no longer counts towards the size.
    pub is_leaving: bool,
    /// It is leaving, and runs on until its group's termination hooks are completed.
    pub is_in_hook: bool,
}

/// A lifecycle hook of an Auto Scaling group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hook {
    pub name: String,
    pub is_for_termination: bool,
}

impl Hook {
    pub const OF_DROVER: &str = "drover-drain";
    /// How long Drover's holds an instance, and so how late a termination is if Drover is not there.
    pub const TIMEOUT: SignedDuration = SignedDuration::from_mins(15);
    pub const TERMINATION_OF_EKS: &str = "Terminate-LC-Hook";
    /// EKS gives a managed group both.
    pub const OF_EKS: [&str; 2] = ["Launch-LC-Hook", Self::TERMINATION_OF_EKS];
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ManagedGroup {
    pub scaling_group: Option<String>,
    pub is_updating: bool,
    /// EKS's health issues, each as `code: message`.
    pub issues: Vec<String>,
}

impl OfInstance for Instance {
    fn instance_id(&self) -> &str {
        &self.id
    }
}

impl AutoScalingGroup {
    pub fn active(&self) -> impl Iterator<Item = &Instance> {
        self.instances.iter().filter(|instance| !instance.is_leaving)
    }
}

impl Revision {
    /// The name of its Auto Scaling group if it is self-managed, and otherwise of its managed group.
    pub fn group_name(&self) -> &str {
        self.deployed.record.adopted.as_ref().map_or(&self.stack.name, |adopted| &adopted.group_name)
    }

    /// The health issues that say something of the present.
    pub fn issues(&self) -> Vec<&str> {
        self.all_issues().filter(|issue| !self.lingers(issue)).collect()
    }

    /// EKS keeps the issue of a refused launch until the group next grows, even when no instance is missing.
    pub fn lingering_issues(&self) -> Vec<&str> {
        self.all_issues().filter(|issue| self.lingers(issue)).collect()
    }

    /// A `DEGRADED` group does, unless it only lacks instances or a path to its cluster.
    pub fn refuses_updates(&self) -> bool {
        self.all_issues().any(|issue| !is_launch_issue(issue) && !issue.starts_with("ClusterUnreachable:"))
    }

    fn all_issues(&self) -> impl Iterator<Item = &str> {
        self.managed.iter().flat_map(|group| &group.issues).map(String::as_str)
    }

    fn lingers(&self, issue: &str) -> bool {
        is_launch_issue(issue) && self.scaling_group.as_ref().is_some_and(|live| count(live.active()) >= live.desired)
    }

    /// The release that AWS recommends, if that is later than its own.
    pub fn recommended(&self) -> Option<Release> {
        let record = &self.deployed.record;
        let latest = self.available_release.as_ref().filter(|latest| record.resolved.image.is_older_than(latest))?;
        Some(Release { release_version: latest.clone(), ..record.release() })
    }

    pub fn is_self_managed(&self) -> bool {
        self.deployed.record.type_ == GroupType::SelfManaged
    }

    pub fn is_adopted(&self) -> bool {
        self.deployed.record.adopted.is_some()
    }

    pub fn instance(&self, id: &str) -> Option<&Instance> {
        self.scaling_group.as_ref()?.instances.on(id).next()
    }

    pub fn instances(&self) -> impl Iterator<Item = &Instance> {
        self.scaling_group.iter().flat_map(|scaling_group| &scaling_group.instances)
    }
}

pub fn is_launch_issue(issue: &str) -> bool {
    LAUNCH_ISSUES.iter().any(|code| issue.starts_with(code))
}
