//! The resource types, each a handler that acts with the permissions of the stack's principal.

mod access_entry;
mod autoscaling;
mod ec2;
mod eks;
mod iam;
mod security_group;
mod wait_condition;

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::Value;

use super::order::Order;
use crate::aws::ec2::{Direction, Launch};
use crate::aws::iam::Access;
use crate::aws::{AwsError, Cloud, Fields, Result, Scope, Tags, random_capitals};

pub const ROLE: &str = "AWS::IAM::Role";

const TYPES: [&dyn ResourceType; 12] = [
    &iam::Role,
    &iam::InstanceProfile,
    &ec2::LaunchTemplate,
    &ec2::KeyPair,
    &ec2::PlacementGroup,
    &security_group::SecurityGroup,
    &security_group::LoneRule(Direction::Ingress),
    &security_group::LoneRule(Direction::Egress),
    &autoscaling::Group,
    &eks::Nodegroup,
    &access_entry::AccessEntry,
    &wait_condition::Handle,
];

pub fn named(name: &str) -> Result<&'static dyn ResourceType> {
    let kind = TYPES.into_iter().find(|kind| kind.name() == name);
    kind.ok_or_else(|| AwsError::invalid(format!("Unrecognized, or not simulated, resource types: [{name}]")))
}

pub trait ResourceType: Sync {
    fn name(&self) -> &'static str;

    /// What `Fn::GetAtt` can get.
    fn attributes(&self) -> &'static [&'static str];

    /// The properties whose change makes a new resource, before the old one is deleted.
    fn create_only(&self) -> &'static [&'static str];

    fn create(&self, work: &mut Work) -> Result<Physical>;

    fn update(&self, work: &mut Work, physical: &mut Physical, before: &Definition) -> Result<()>;

    /// Succeeds too if someone else has deleted the resource.
    fn delete(&self, work: &mut Work, physical: &Physical) -> Result<()>;

    /// Whether a create or update has come to its end.
    fn is_stable(&self, _: &Work, _: &Physical) -> Result<bool> {
        Ok(true)
    }

    fn is_gone(&self, _: &Work, _: &Physical) -> Result<bool> {
        Ok(true)
    }

    fn launches_instances(&self) -> bool {
        false
    }

    /// The name of the Auto Scaling group that launches them.
    fn scaling_group(&self, _: &Cloud, _: &Scope, _physical_id: &str) -> Option<String> {
        None
    }
}

#[derive(Clone)]
pub struct Resource {
    pub logical_id: String,
    pub kind: &'static dyn ResourceType,
    /// `None` if its creation failed before it came to exist.
    pub physical: Option<Physical>,
    pub definition: Definition,
    pub status: &'static str,
    pub reason: Option<String>,
    pub time: Timestamp,
}

/// What a template says about a resource, evaluated.
#[derive(Clone, Default)]
pub struct Definition {
    pub properties: Value,
    pub metadata: Value,
    pub stack_tags: Tags,
    pub rolls_on_update: bool,
    pub is_retained: bool,
}

impl Definition {
    /// Policies alone make no update.
    pub(super) fn differs_from(&self, other: &Self) -> bool {
        (&self.properties, &self.metadata, &self.stack_tags) != (&other.properties, &other.metadata, &other.stack_tags)
    }
}

#[derive(Clone)]
pub struct Physical {
    /// What `Ref` gives.
    pub id: String,
    pub attributes: BTreeMap<&'static str, String>,
}

impl Physical {
    fn new<const N: usize>(id: &str, attributes: [(&'static str, &str); N]) -> Self {
        Self { id: id.into(), attributes: attributes.map(|(name, value)| (name, value.to_owned())).into() }
    }

    pub fn get(&self, attribute: Option<&str>) -> Option<&str> {
        attribute.map_or(Some(&self.id), |name| self.attributes.get(name)).map(String::as_str)
    }

    fn arn(&self) -> &str {
        self.get(Some("Arn")).unwrap_or_default()
    }
}

/// What the work on a resource sees of its stack.
pub struct StackView<'a> {
    pub id: &'a str,
    pub name: &'a str,
    pub scope: &'a Scope,
    pub order: &'a Order,
    pub has_service_role: bool,
    pub resources: &'a [Resource],
}

/// The work on one resource.
pub struct Work<'a> {
    cloud: &'a mut Cloud,
    stack: StackView<'a>,
    scope: &'a Scope,
    logical_id: &'a str,
    definition: &'a Definition,
}

impl<'a> Work<'a> {
    pub fn new(cloud: &'a mut Cloud, stack: StackView<'a>, logical_id: &'a str, definition: &'a Definition) -> Self {
        Self { cloud, scope: stack.scope, stack, logical_id, definition }
    }

    fn properties(&self, known: &[&str]) -> Result<Fields<'a>> {
        Fields::new(&self.definition.properties).only(known)
    }

    /// The name that this property gives, or else one that CloudFormation makes up. Where that would be too long,
    /// the stack's name is cut short and the logical id is kept.
    fn name(&self, property: &str, longest: usize) -> Result<String> {
        let invent = || {
            let suffix = format!("-{:.room$}-{}", self.logical_id, random_capitals(12), room = (longest - 14) / 2);
            format!("{:.room$}{suffix}", self.stack.name, room = longest - suffix.len())
        };
        Ok(Fields::new(&self.definition.properties).text(property)?.unwrap_or_else(invent))
    }

    fn take_reserved_id(&mut self) -> Option<String> {
        self.cloud.reserved_ids.remove(&(self.stack.name.into(), self.logical_id.into()))
    }

    /// A taggable resource's own tags, over the stack's.
    fn tags(&self, own: Tags) -> Tags {
        self.definition.stack_tags.clone().into_iter().chain(own).collect()
    }

    fn system_tags(&self) -> Tags {
        [("stack-name", self.stack.name), ("stack-id", self.stack.id), ("logical-id", self.logical_id)]
            .map(|(key, value)| (format!("aws:cloudformation:{key}"), value.to_owned()))
            .into()
    }

    /// Needs these actions on a resource that has, or is getting, these tags.
    fn need(&self, actions: &[&str], resource: &str, tags: &Tags) -> Result<()> {
        let access = |action| Access::new(action, resource).with_request_tags(tags).with_resource_tags(tags);
        actions.iter().try_for_each(|action| self.need_access(access(action)))
    }

    /// Needs an action of EC2's that makes a resource. Its tags are in the request, and not yet on it.
    fn need_to_create(&self, action: &str, resource: &str, tags: &Tags) -> Result<()> {
        let access = |action: &str| Access::new(action, resource).with_request_tags(tags);
        self.need_access(access(&format!("ec2:{action}")))?;
        if tags.is_empty() {
            Ok(())
        } else {
            self.need_access(access("ec2:CreateTags").with("ec2:CreateAction", action))
        }
    }

    fn need_access(&self, access: Access) -> Result<()> {
        let access = if self.stack.has_service_role { access } else { access.forwarded() };
        let access = access.with("aws:RequestedRegion", &self.scope.region);
        self.stack.order.principal.as_ref().map_or(Ok(()), |principal| self.cloud.iam.authorize(principal, &access))
    }

    /// Whoever hands a launch template to a group must be allowed to launch from it.
    fn need_to_launch(&self, launch: &Launch) -> Result<()> {
        for kind in ["instance", "network-interface", "volume"] {
            self.need_to_create("RunInstances", &self.scope.arn("ec2", &format!("{kind}/*")), &launch.tags)?;
        }
        let profile = launch.profile.as_ref().and_then(|profile| self.cloud.iam.find_profile(self.scope, profile));
        let role = profile.and_then(|profile| profile.role_arn.as_ref());
        role.map_or(Ok(()), |role| self.need_access(Access::pass_role(role, &self.scope.ec2_principal())))
    }
}
