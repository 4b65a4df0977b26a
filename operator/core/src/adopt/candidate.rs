//! What is read of an eksctl node group.

use std::collections::BTreeMap;

use drover_crds::Taint;
use serde_json::Value;

use super::Template;
use super::template::{PROFILE, items};
use crate::access::Arn;
use crate::access::usage::name_in;
use crate::ec2::{LaunchTemplate, Subnet};
use crate::iam::role::Profile;
use crate::report::Report;
use crate::revision::{AutoScalingGroup, Hook, ManagedGroup};
use crate::stack::Stack;

/// The facts that only a group with an eksctl stack ever needs.
#[derive(Clone, Debug, Default)]
pub struct Reads {
    /// Of the stack in `spec.adopt`.
    pub candidate: Option<StackObservation>,
    /// By the id of a stack without nodes: what uses its profile, security groups, placement group or exports.
    /// Each is written as a `usage::User` is, such as `stack NAME` or `instance ID`.
    pub borrowers: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Debug)]
pub enum StackObservation {
    Missing,
    /// It cannot be adopted, or not yet.
    Unfit(Report),
    Found(Box<Candidate>),
}

/// A stack, and all that it takes to describe its nodes.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub stack: Stack,
    pub template: Template,
    /// Physical ids, by logical id.
    pub resources: BTreeMap<String, String>,
    /// Of the stacks that it imports from, by `stack::Output`.
    pub exports: BTreeMap<String, String>,
    pub scaling_group: AutoScalingGroup,
    pub managed: Option<ManagedGroup>,
    pub live: Live,
    /// `None` if they may not be read.
    pub hooks: Option<Vec<Hook>>,
    /// A self-managed group's.
    pub profile: Option<Profile>,
    /// The version that the group launches from now.
    pub launch_template: Option<LaunchTemplate>,
    /// `None` if the image is deregistered, or EKS chooses it.
    pub image_name: Option<String>,
    /// The release of that name, if SSM says that it is this very image.
    pub image_release: Option<String>,
    pub available_release: Option<String>,
    /// Every subnet in the cluster's VPC.
    pub subnets: Vec<Subnet>,
}

/// What the group's own service says, since eksctl and people change it behind CloudFormation's back.
#[derive(Clone, Debug, Default)]
pub struct Live {
    pub subnets: Vec<String>,
    pub launch_template: Option<drover_crds::LaunchTemplate>,
    pub target_groups: Vec<String>,
    pub load_balancers: Vec<String>,

    // A managed group's.
    pub role: Option<Arn>,
    pub ami_type: Option<String>,
    pub version: Option<String>,
    pub release_version: Option<String>,
    pub labels: BTreeMap<String, String>,
    pub taints: Vec<Taint>,
}

impl Template {
    /// The name of the Auto Scaling group or managed group, whose physical id is `cluster/name`.
    pub fn group_name<'a>(&self, resources: &'a BTreeMap<String, String>) -> Option<&'a str> {
        resources.get(self.group_id()).map(|id| name_in(id))
    }
}

impl Candidate {
    pub fn profile_name(&self) -> Option<&str> {
        self.template.given_profile().or(self.resources.get(PROFILE).map(String::as_str)).map(name_in)
    }

    pub fn image_id(&self) -> Option<&str> {
        let live = self.launch_template.as_ref().and_then(|template| template.image_id.as_deref());
        live.or(self.template.image_id())
    }

    /// A literal, a resource of the stack or an import.
    pub(super) fn resolve(&self, value: &Value) -> Option<String> {
        let own = || self.resources.get(value["Ref"].as_str()?);
        let imported = || self.exports.get(value["Fn::ImportValue"].as_str()?);
        value.as_str().map(String::from).or_else(|| own().or_else(imported).cloned())
    }

    pub(super) fn templated_subnets(&self) -> Option<Vec<String>> {
        let subnets = self.template.subnets();
        if let Some(split) = subnets.get("Fn::Split") {
            return Some(self.resolve(&split[1])?.split(',').map(String::from).collect());
        }
        items(subnets).iter().map(|subnet| self.resolve(subnet)).collect()
    }
}
