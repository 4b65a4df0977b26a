//! What AWS's reads can show.

use std::collections::BTreeMap;
use std::sync::Arc;

use drover_core::access::entries::AccessEntry;
use drover_core::access::{Arn, Key};
use drover_core::group::{AutoScalingGroup, ManagedGroup, Notice};
use drover_core::stack::template::ROLE_ARN;
use drover_core::stack::{Phase, Stack};
use drover_crds::keys;
use jiff::Timestamp;

use super::recipe::Recipe;
use super::resources::EKSCTL_STACK;
use crate::history::{Name, Outsider, Who};

pub const ACCOUNT: &str = "111122223333";
pub const NEW_AUTHORITY: &str = "second";
pub const ZONES: [&str; 2] = ["eu-west-1a", "eu-west-1b"];

#[derive(Clone, Default)]
pub struct Cloud {
    /// By name.
    pub stacks: BTreeMap<String, CloudStack>,
    pub entries: BTreeMap<Key, AccessEntry>,
    pub foreign: Vec<Foreign>,
    /// By instance id.
    pub notices: BTreeMap<String, Notice>,
    /// When the cluster got a second certificate authority.
    pub new_authority: Option<Timestamp>,
}

#[derive(Clone)]
pub struct CloudStack {
    pub stack: Stack,
    /// The group that it belongs to, or that may adopt it.
    pub group: Name,
    pub template: Arc<str>,
    /// Of its last operation.
    pub token: String,
    pub is_protected: bool,
    /// `None` for a role's stack.
    pub nodes: Option<NodeGroup>,
}

/// The Auto Scaling group of a stack, and EKS's managed group if it has one. The two have one name.
#[derive(Clone)]
pub struct NodeGroup {
    pub name: String,
    pub recipe: Recipe,
    pub role: Arn,
    pub labels: BTreeMap<String, String>,
    /// The minimum and maximum in the template.
    pub bounds: (u32, u32),
    pub initial_size: u32,
    /// Drover's. A managed group always has EKS's.
    pub has_hook: bool,
    pub trusts_new_authority: bool,
    /// `None` until it is built, as is the next.
    pub scaling_group: Option<AutoScalingGroup>,
    pub managed: Option<ManagedGroup>,
}

/// Someone else's nodes, while they run.
#[derive(Clone, Debug)]
pub struct Foreign {
    pub outsider: Outsider,
    pub role: Who,
    pub since: Timestamp,
}

impl Foreign {
    pub fn has_ec2_nodes_on(&self, role: &Key) -> bool {
        self.role.key() == *role && self.outsider != Outsider::Fargate
    }
}

impl CloudStack {
    pub fn phase(&self) -> Phase {
        self.stack.status.phase()
    }

    pub fn cluster(&self) -> &str {
        self.stack.tags.get(keys::CLUSTER).map_or("dev", String::as_str)
    }

    pub fn scaling_group(&self) -> Option<&AutoScalingGroup> {
        self.nodes.as_ref()?.scaling_group.as_ref()
    }

    /// The role that it makes.
    pub fn role(&self) -> Option<Arn> {
        self.stack.outputs.get(ROLE_ARN)?.parse().ok()
    }

    /// Whether Drover has made or adopted it.
    pub fn is_drovers(&self) -> bool {
        self.stack.owner().is_some()
    }
}

impl Cloud {
    /// Drover's stacks with nodes.
    pub fn revisions(&self) -> impl Iterator<Item = (&CloudStack, &NodeGroup)> {
        self.stacks.values().filter(|stack| stack.is_drovers()).filter_map(|stack| Some((stack, stack.nodes.as_ref()?)))
    }

    pub fn revisions_of(&self, group: Name) -> impl Iterator<Item = (&CloudStack, &NodeGroup)> {
        self.revisions().filter(move |(stack, _)| stack.group == group)
    }

    pub fn node_groups(&self) -> impl Iterator<Item = &NodeGroup> {
        self.stacks.values().flat_map(|stack| &stack.nodes)
    }

    pub fn scaling_groups(&self) -> impl Iterator<Item = &AutoScalingGroup> {
        self.stacks.values().filter_map(CloudStack::scaling_group)
    }

    /// By name or by id.
    pub fn stack(&self, key: &str) -> Option<&CloudStack> {
        self.stacks.get(name_in(key)).filter(|it| it.stack.name == key || it.stack.id == key)
    }

    pub fn stack_mut(&mut self, key: &str) -> Option<&mut CloudStack> {
        self.stacks.get_mut(name_in(key)).filter(|it| it.stack.name == key || it.stack.id == key)
    }

    pub fn node_group(&self, name: &str) -> Option<&NodeGroup> {
        self.stacks.get(self.stack_of(name))?.nodes.as_ref().filter(|group| group.name == name)
    }

    pub fn node_group_mut(&mut self, name: &str) -> Option<&mut NodeGroup> {
        self.stacks.get_mut(self.stack_of(name))?.nodes.as_mut().filter(|group| group.name == name)
    }

    /// Only eksctl's group lacks its stack's name.
    fn stack_of<'a>(&self, group: &'a str) -> &'a str {
        if self.stacks.contains_key(group) { group } else { EKSCTL_STACK }
    }

    pub fn scaling_group_mut(&mut self, name: &str) -> Result<&mut AutoScalingGroup, &'static str> {
        self.node_group_mut(name).and_then(|group| group.scaling_group.as_mut()).ok_or("there is no such group")
    }

    /// The ARN of the role or user, with its path, if it exists.
    pub fn principal(&self, matches: impl Fn(&Arn) -> bool) -> Option<Arn> {
        let made = self.stacks.values().filter_map(CloudStack::role);
        Who::ALL.into_iter().map(Who::arn).chain(made).find(matches)
    }

    pub fn principal_named(&self, name: &str, is_role: bool) -> Option<Arn> {
        let may_make = |it: &&CloudStack| it.stack.outputs.get(ROLE_ARN).is_some_and(|arn| arn.ends_with(name));
        let made = self.stacks.values().filter(may_make).filter_map(CloudStack::role);
        Who::ALL.into_iter().map(Who::arn).chain(made).find(|arn| arn.name() == name && arn.is_role() == is_role)
    }
}

/// A stack's id is its name and a serial number.
fn name_in(key: &str) -> &str {
    key.split_once('/').map_or(key, |(name, _)| name)
}
