use std::collections::BTreeMap;
use std::fmt;

use drover_crds::keys;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1 as k8s;

use super::{OwnerKind, OwnerRef, Resources};

/// The taint that stands for a cordon.
pub(super) const CORDON_TAINT: &str = "node.kubernetes.io/unschedulable";
const HOSTNAME: &str = "kubernetes.io/hostname";
const CRITICAL: [&str; 2] = ["system-cluster-critical", "system-node-critical"];
/// What a kubelet says of a container that it cannot get to run.
const FAILURES: [&str; 6] = [
    "CrashLoopBackOff",
    "ImagePullBackOff",
    "InvalidImageName",
    "CreateContainerError",
    "CreateContainerConfigError",
    "RunContainerError",
];

#[derive(Clone, Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent facts")]
pub struct Pod {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub labels: BTreeMap<String, String>,
    pub owner: Option<OwnerRef>,
    pub created: Timestamp,
    /// When its grace period ends, if it is terminating.
    pub gone_by: Option<Timestamp>,
    /// How long it may take to stop.
    pub grace: SignedDuration,
    pub finalizers: Vec<String>,
    /// It asks not to be evicted before this.
    pub undisturbed_until: Option<Timestamp>,
    pub is_critical: bool,
    /// Why a part of it is unknown.
    pub unreadable: Option<String>,

    pub node: Option<String>,
    pub is_pending: bool,
    pub is_finished: bool,
    pub is_ready: bool,
    /// When it last became Ready or stopped being so.
    pub ready_changed: Timestamp,
    pub has_restarted: bool,
    pub trouble: Option<Trouble>,

    pub node_selector: BTreeMap<String, String>,
    /// Its required node affinity: any one term will do.
    pub affinity: Vec<k8s::NodeSelectorTerm>,
    pub tolerations: Vec<k8s::Toleration>,
    pub requests: Resources,
    /// Its PersistentVolumeClaims, as `namespace/name`.
    pub claims: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// With the scheduler's message.
    Unschedulable(String),
    /// With the kubelet's reason. Its message is left out, since it can quote the container's output.
    Crashing { reason: String, restarts: i32 },
}

impl From<k8s::Pod> for Pod {
    fn from(k8s::Pod { metadata, spec, status }: k8s::Pod) -> Self {
        let (spec, status) = (spec.unwrap_or_default(), status.unwrap_or_default());
        let (namespace, name) = (metadata.namespace.unwrap_or_default(), metadata.name.unwrap_or_default());
        let annotations = metadata.annotations.unwrap_or_default();
        let created = metadata.creation_timestamp.map_or(Timestamp::UNIX_EPOCH, |time| time.0);
        let started = status.start_time.as_ref().map_or(created, |time| time.0);

        let controller = metadata.owner_references.into_iter().flatten().find(|it| it.controller == Some(true));
        let mut owner = controller.map(|it| (OwnerKind::of(&it.api_version, &it.kind), it.name));
        if annotations.contains_key("kubernetes.io/config.mirror") {
            owner = Some((OwnerKind::Node, spec.node_name.clone().unwrap_or_default()));
        }
        let claims = spec.volumes.iter().flatten().filter_map(|volume| volume.persistent_volume_claim.as_ref());
        let affinity = spec.affinity.as_ref().and_then(|affinity| affinity.node_affinity.as_ref());
        let affinity =
            affinity.and_then(|affinity| affinity.required_during_scheduling_ignored_during_execution.clone());
        Self {
            uid: metadata.uid.unwrap_or_default(),
            labels: metadata.labels.unwrap_or_default(),
            owner: owner.map(|(kind, name)| OwnerRef { kind, namespace: namespace.clone(), name }),
            created,
            gone_by: metadata.deletion_timestamp.map(|time| time.0),
            grace: SignedDuration::from_secs(spec.termination_grace_period_seconds.unwrap_or(30)),
            finalizers: metadata.finalizers.unwrap_or_default(),
            undisturbed_until: annotations
                .get(keys::DO_NOT_DISRUPT)
                .and_then(|value| undisturbed_until(value, started)),
            is_critical: spec.priority_class_name.as_deref().is_some_and(|class| CRITICAL.contains(&class)),
            unreadable: annotations.get(keys::UNREADABLE).cloned(),
            is_pending: status.phase.as_deref() == Some("Pending"),
            is_finished: matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")),
            is_ready: condition(&status, "Ready").is_some_and(|ready| ready.status == "True"),
            ready_changed: condition(&status, "Ready")
                .and_then(|it| it.last_transition_time.as_ref())
                .map_or(created, |time| time.0),
            has_restarted: status.container_statuses.iter().flatten().any(|container| container.restart_count > 0),
            trouble: Trouble::of(&status),
            affinity: affinity.map(|selector| selector.node_selector_terms).unwrap_or_default(),
            requests: Resources::requested_by(&spec),
            claims: claims.map(|claim| format!("{namespace}/{}", claim.claim_name)).collect(),
            node: spec.node_name,
            node_selector: spec.node_selector.unwrap_or_default(),
            tolerations: spec.tolerations.unwrap_or_default(),
            namespace,
            name,
        }
    }
}

impl Pod {
    pub fn is_owned_by(&self, kind: OwnerKind) -> bool {
        self.owner.as_ref().is_some_and(|owner| owner.kind == kind)
    }

    /// Its ReplicaSet or StatefulSet.
    pub fn replicated_by(&self) -> Option<&OwnerRef> {
        self.owner.as_ref().filter(|owner| owner.kind.has_replicas())
    }

    /// Whether it goes with its node, or has finished.
    pub fn is_exempt(&self) -> bool {
        self.is_finished || self.is_owned_by(OwnerKind::DaemonSet) || self.is_owned_by(OwnerKind::Node)
    }

    /// Whether it has neither finished nor been told to stop.
    pub fn is_live(&self) -> bool {
        !self.is_finished && self.gone_by.is_none()
    }

    /// For one that is not Ready.
    pub fn unready_since(&self) -> Timestamp {
        self.ready_changed.max(self.created)
    }

    /// Whether the scheduler says that its topology spread is what keeps it Pending, on some nodes at least.
    pub fn is_held_by_spread(&self) -> bool {
        matches!(&self.trouble, Some(Trouble::Unschedulable(why)) if why.contains("topology spread"))
    }

    /// The one node that it names, as a DaemonSet's pod does.
    pub fn pinned_to(&self) -> Option<&str> {
        fn named(term: &k8s::NodeSelectorTerm) -> Option<&str> {
            let by_label = term.match_expressions.iter().flatten().filter(|it| it.key == HOSTNAME);
            let requirement = term.match_fields.iter().flatten().chain(by_label).find(|it| it.operator == "In")?;
            if let [name] = requirement.values.as_deref()? { Some(name) } else { None }
        }
        let by_affinity = if let [term] = self.affinity.as_slice() { named(term) } else { None };
        by_affinity.or(self.node_selector.get(HOSTNAME).map(String::as_str))
    }

    pub fn tolerates(&self, taint: &k8s::Taint) -> bool {
        self.toleration_of(taint).is_some()
    }

    /// A toleration with `tolerationSeconds` only delays the eviction.
    pub fn is_evicted_by(&self, taint: &k8s::Taint) -> bool {
        self.toleration_of(taint).is_none_or(|toleration| toleration.toleration_seconds.is_some())
    }

    pub fn tolerates_cordon(&self) -> bool {
        self.tolerates(&k8s::Taint { key: CORDON_TAINT.into(), effect: "NoSchedule".into(), ..k8s::Taint::default() })
    }

    fn toleration_of(&self, taint: &k8s::Taint) -> Option<&k8s::Toleration> {
        let is_any_or = |given: Option<&str>, wanted: &str| given.is_none_or(|it| it.is_empty() || it == wanted);
        self.tolerations.iter().find(|it| {
            let has_value = it.operator.as_deref() == Some("Exists")
                || it.value.as_deref().unwrap_or_default() == taint.value.as_deref().unwrap_or_default();
            is_any_or(it.key.as_deref(), &taint.key) && is_any_or(it.effect.as_deref(), &taint.effect) && has_value
        })
    }
}

impl fmt::Display for Pod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

impl Trouble {
    fn of(status: &k8s::PodStatus) -> Option<Self> {
        if let Some(scheduled) = condition(status, "PodScheduled").filter(|it| it.status == "False") {
            return Some(Self::Unschedulable(scheduled.message.clone().unwrap_or_default()));
        }
        let mut containers = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
        containers.find_map(|container| {
            let waiting = container.state.as_ref().and_then(|state| state.waiting.as_ref()?.reason.as_deref());
            // Between two back-offs a crashing container is running or terminated for a moment.
            let is_looping = !container.ready && container.restart_count >= 2;
            let reason = waiting.filter(|reason| FAILURES.contains(reason)).or(is_looping.then_some(FAILURES[0]))?;
            Some(Self::Crashing { reason: reason.into(), restarts: container.restart_count })
        })
    }
}

fn condition<'a>(status: &'a k8s::PodStatus, type_: &str) -> Option<&'a k8s::PodCondition> {
    status.conditions.iter().flatten().find(|condition| condition.type_ == type_)
}

/// The annotation's value is `true`, or a duration from the pod's start.
fn undisturbed_until(value: &str, started: Timestamp) -> Option<Timestamp> {
    if value == "true" {
        return Some(Timestamp::MAX);
    }
    Some(started.checked_add(value.parse::<SignedDuration>().ok()?).unwrap_or(Timestamp::MAX))
}
