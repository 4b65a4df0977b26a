//! Drover's resources, as the user writes them and as the checks read them.

use std::fmt;
use std::sync::Arc;

use drover_core::precheck::{AsDependent, ClusterDependent};
use drover_crds::condition::{READY, STALLED};
use drover_crds::{IdentityMapping, NodeGroup, Progress};
use serde::Deserialize;
use serde_json::{Value, json};

use super::recipe::Recipe;
use crate::api_server::Path;
use crate::history::{App, Canary, GROUPS, GroupSpec, MappingSpec, Name, Rights, Step, Who};

pub const LABEL: &str = "tier";
pub const SOAK_SECONDS: i64 = 300;
pub const EKSCTL_STACK: &str = "eksctl-dev-nodegroup-old";

/// A group's `maxSurge` and `maxUnavailable`.
pub fn surge_and_unavailable(group: Name) -> (u32, u32) {
    match group {
        'a' => (1, 0),
        'b' => (0, 1),
        _ => (2, 1),
    }
}

pub fn path(name: Name) -> Path {
    Path::new(if GROUPS.contains(&name) { "nodegroups" } else { "identitymappings" }, "platform", &name.to_string())
}

/// A merge patch that makes the resource what the step asks for.
pub fn manifest(step: Step) -> Value {
    let (kind, spec) = match step {
        Step::Group(name, spec) => ("NodeGroup", group_spec(name, spec)),
        Step::Mapping(_, spec) => ("IdentityMapping", mapping_spec(spec)),
        _ => unreachable!("{step:?} applies nothing"),
    };
    json!({"apiVersion": "eks.drover.dev/v1alpha1", "kind": kind, "spec": spec})
}

fn group_spec(name: Name, spec: GroupSpec) -> Value {
    let (surge, unavailable) = surge_and_unavailable(name);
    let canary =
        spec.canary.map(|it| json!({"soak": format!("{SOAK_SECONDS}s"), "approve": it == Canary::NeedsApproval}));
    json!({
        "cluster": "dev",
        "type": if spec.managed { "Managed" } else { "SelfManaged" },
        "adopt": spec.adopts.then(|| json!({"stackName": EKSCTL_STACK})),
        "iam": spec.role.map(|role| json!({"instanceRoleARN": role.arn()})),
        "volumeSize": Recipe::of_spec(spec).disk,
        "minSize": 1,
        "maxSize": 4,
        "desiredCapacity": spec.size,
        "labels": {LABEL: spec.label.to_string()},
        "rollout": {"maxSurge": surge, "maxUnavailable": unavailable, "joinTimeout": "2m", "canary": canary},
        "spot": (name == App::GROUP).then_some(true),
        "repair": spec.repairs.then(|| json!({"after": "1m"})),
        "maxNodeAge": "720h",
        "drain": {"rescheduleTimeout": "1m"},
    })
}

fn mapping_spec(MappingSpec { who, rights, adopt, .. }: MappingSpec) -> Value {
    let node_type = if let Rights::Nodes(nodes) = rights { Some(nodes) } else { None };
    let person = node_type.is_none().then(|| rights.identity());
    let policy = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy";
    json!({
        "cluster": "dev",
        "arn": Who::arn(who),
        "adopt": adopt,
        "nodeType": node_type,
        "username": person.as_ref().map(|person| &person.username),
        "groups": person.as_ref().map(|person| &person.groups),
        "accessPolicies": (rights == Rights::Policy).then(|| json!([{"policyARN": policy, "accessScope": {"type": "cluster"}}])),
    })
}

#[derive(Clone, Debug, PartialEq)]
pub enum Object {
    Group(Arc<NodeGroup>),
    Mapping(Arc<IdentityMapping>),
}

impl Object {
    pub fn decode(stored: &Value) -> Self {
        if stored["kind"] == "NodeGroup" {
            Self::Group(Arc::new(NodeGroup::deserialize(stored).unwrap()))
        } else {
            Self::Mapping(Arc::new(IdentityMapping::deserialize(stored).unwrap()))
        }
    }

    pub fn dependent(&self) -> ClusterDependent<'_> {
        match self {
            Self::Group(group) => group.dependent(),
            Self::Mapping(mapping) => mapping.dependent(),
        }
    }

    pub fn group(&self) -> Option<&Arc<NodeGroup>> {
        if let Self::Group(group) = self { Some(group) } else { None }
    }

    pub fn progress(&self) -> Option<&Progress> {
        match self {
            Self::Group(group) => group.status.as_ref().map(|status| &status.progress),
            Self::Mapping(mapping) => mapping.status.as_ref().map(|status| &status.progress),
        }
    }

    /// Whether the condition is true of the present spec.
    pub fn is(&self, condition: &str) -> bool {
        self.progress().is_some_and(|progress| progress.holds(condition, self.dependent().metadata.generation))
    }

    /// That of `Ready`.
    pub fn reason(&self) -> &str {
        self.progress().and_then(|progress| progress.condition(READY)).map_or("", |ready| &ready.reason)
    }

    pub fn is_settled(&self) -> bool {
        self.is(READY) || self.is(STALLED)
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(ready) = self.progress().and_then(|progress| progress.condition(READY)) {
            write!(f, "{} ({})", ready.reason, ready.message)?;
        }
        if let Some(status) = self.group().and_then(|group| group.status.as_ref()) {
            let claims = status.claims.as_ref().map(|claims| claims.iter().map(|it| &it.role_arn).collect::<Vec<_>>());
            let sizes = status.rollout.as_ref().map(|it| (it.target_size, it.accounted_size));
            write!(f, ", claims {claims:?}, size {}, roll {sizes:?}", status.size)?;
        }
        f.write_str(if self.dependent().has_finalizer() { "" } else { ", no finalizer" })
    }
}
