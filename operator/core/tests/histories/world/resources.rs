//! The management cluster, and the user.

use std::fmt;
use std::sync::Arc;

use drover_core::precheck::{AsDependent, ClusterDependent};
use drover_core::report::stored;
use drover_crds::condition::READY;
use drover_crds::{
    DeletionPolicy, GroupType, IdentityMapping, IdentityMappingSpec, NodeGroup, NodeGroupSpec, Progress,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::json;

use super::{Event, Refusal, World};
use crate::history::{GroupSpec, MappingSpec, Name, Rights, Service, Step};
use crate::support;

pub const LABEL: &str = "tier";

#[derive(Clone, Debug, PartialEq)]
pub enum Object {
    Group(Arc<NodeGroup>),
    Mapping(Arc<IdentityMapping>),
}

/// What in a spec needs new nodes, worked out apart from Drover.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recipe(GroupType, Option<String>, Option<u32>);

impl Recipe {
    pub fn of(spec: &NodeGroupSpec) -> Self {
        Self(spec.type_, spec.role_arn().map(String::from), spec.volume.size)
    }
}

impl Object {
    fn new(name: Name, step: Step) -> Self {
        match step {
            Step::Group(_, spec) => Self::Group(Arc::new(NodeGroup::new(&name.to_string(), group_spec(name, spec)))),
            Step::Mapping(_, spec) => {
                Self::Mapping(Arc::new(IdentityMapping::new(&name.to_string(), mapping_spec(spec))))
            }
            _ => unreachable!("{step:?} applies nothing"),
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

    pub fn version(&self) -> Option<&String> {
        self.dependent().metadata.resource_version.as_ref()
    }

    pub fn metadata_mut(&mut self) -> &mut ObjectMeta {
        match self {
            Self::Group(group) => &mut Arc::make_mut(group).metadata,
            Self::Mapping(mapping) => &mut Arc::make_mut(mapping).metadata,
        }
    }

    pub fn progress(&self) -> Option<&Progress> {
        match self {
            Self::Group(group) => group.status.as_ref().map(|status| &status.progress),
            Self::Mapping(mapping) => mapping.status.as_ref().map(|status| &status.progress),
        }
    }

    pub fn progress_mut(&mut self) -> &mut Progress {
        match self {
            Self::Group(group) => &mut Arc::make_mut(group).status.get_or_insert_default().progress,
            Self::Mapping(mapping) => &mut Arc::make_mut(mapping).status.get_or_insert_default().progress,
        }
    }

    /// Whether the condition is true of the present spec.
    pub fn is(&self, condition: &str) -> bool {
        self.progress().is_some_and(|progress| progress.holds(condition, self.dependent().metadata.generation))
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

/// A group's `maxSurge` and `maxUnavailable`.
pub fn budget_of(group: Name) -> (u32, u32) {
    match group {
        'a' => (1, 0),
        'b' => (0, 1),
        _ => (2, 1),
    }
}

fn group_spec(name: Name, GroupSpec { managed, role, disk, size, label }: GroupSpec) -> NodeGroupSpec {
    let (surge, unavailable) = budget_of(name);
    support::spec(json!({
        "type": if managed { "Managed" } else { "SelfManaged" },
        "iam": role.map(|role| json!({"instanceRoleARN": role.arn()})),
        "volumeSize": disk,
        "minSize": 1,
        "maxSize": 4,
        "desiredCapacity": size,
        "labels": {LABEL: label.to_string()},
        "rollout": {"maxSurge": surge, "maxUnavailable": unavailable},
    }))
}

fn mapping_spec(MappingSpec { who, rights, adopt }: MappingSpec) -> IdentityMappingSpec {
    let mut spec =
        IdentityMappingSpec { cluster: "dev".into(), arn: Some(who.arn().to_string()), adopt, ..Default::default() };
    if let Rights::Nodes(nodes) = rights {
        spec.node_type = Some(nodes);
    } else {
        let identity = rights.identity();
        (spec.username, spec.groups) = (Some(identity.username), identity.groups);
    }
    if rights == Rights::Policy {
        let policy = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy";
        spec.access_policies =
            serde_json::from_value(json!([{"policyARN": policy, "accessScope": {"type": "cluster"}}])).unwrap();
    }
    spec
}

impl World {
    pub fn apply(&mut self, name: Name, step: Step) {
        let mut object = Object::new(name, step);
        match (self.resources.get(&name).cloned(), &mut object) {
            (Some(old), _) if old.dependent().is_deleted() || self.record.intents[&name].step == step => return,
            (Some(Object::Group(old)), Object::Group(new)) => {
                *new = Arc::new(NodeGroup { spec: new.spec.clone(), ..Arc::unwrap_or_clone(old) });
            }
            (Some(Object::Mapping(old)), Object::Mapping(new)) => {
                *new = Arc::new(IdentityMapping { spec: new.spec.clone(), ..Arc::unwrap_or_clone(old) });
            }
            _ => {
                self.land_late_calls_now();
                let metadata = object.metadata_mut();
                metadata.namespace = Some("platform".into());
                metadata.uid = Some(format!("uid-{}", self.next_serial()));
                metadata.creation_timestamp = Some(stored(self.now));
                object.progress_mut();
            }
        }
        self.note_applied(name, step);
        self.store_generation(name, object);
    }

    /// An orphan's status goes with it, so nothing could wait out its calls. It is not applied again that soon.
    fn land_late_calls_now(&mut self) {
        if !self.record.abandoned.is_empty() {
            let is_late_call =
                |event: &Event| matches!(event, Event::Lands(write, _) if write.service() == Service::Aws);
            for (_, event) in self.agenda.extract_if(.., |(_, event)| is_late_call(event)).collect::<Vec<_>>() {
                self.happen(event);
            }
        }
    }

    pub fn delete(&mut self, name: Name, orphans: bool) {
        let Some(mut object) = self.resources.get(&name).cloned() else { return };
        let policy = (orphans || object.dependent().orphans).then_some(DeletionPolicy::Orphan);
        match &mut object {
            Object::Group(group) => Arc::make_mut(group).spec.deletion_policy = policy,
            Object::Mapping(mapping) => Arc::make_mut(mapping).spec.deletion_policy = policy,
        }
        object.metadata_mut().deletion_timestamp.get_or_insert(stored(self.now));
        self.note_deleted(name, policy.is_some());
        self.store_generation(name, object);
    }

    /// What was being deleted is no longer in Git, so it does not come back.
    pub fn restore(&mut self, mut delay: i64, gap: i64) {
        self.agenda.retain(|(_, event)| !matches!(event, Event::Reapplied(_)));
        self.resources.clear();
        self.note_restore();
        for name in self.record.intents.keys().rev().copied().collect::<Vec<_>>() {
            self.later(delay, Event::Reapplied(name));
            delay += gap;
        }
    }

    pub fn reapply(&mut self, name: Name) {
        if let Some(intent) = self.record.intents.get(&name).filter(|intent| intent.is_in_git) {
            self.apply(name, intent.step);
        }
    }

    /// The operator's write of a status or a finalizer.
    pub fn update(&mut self, name: Name, object: Object) -> Result<(), Refusal> {
        if self.resources.get(&name).and_then(Object::version) != object.version() {
            return Err(Refusal::Conflict);
        }
        let retry_at = object.group().and_then(|group| group.status.as_ref()?.failure.as_ref()?.retry_at.as_ref());
        self.stay_awake_until(retry_at.map_or(self.now, |time| time.0));
        self.note_updated(name, &object);
        self.store(name, object);
        Ok(())
    }

    fn store_generation(&mut self, name: Name, mut object: Object) {
        *object.metadata_mut().generation.get_or_insert(0) += 1;
        self.store(name, object);
    }

    fn store(&mut self, name: Name, mut object: Object) {
        object.metadata_mut().resource_version = Some(self.next_serial().to_string());
        if object.dependent().is_deleted() && !object.dependent().has_finalizer() {
            self.resources.remove(&name);
        } else {
            self.resources.insert(name, object);
        }
        self.changed(Service::Management);
    }
}
