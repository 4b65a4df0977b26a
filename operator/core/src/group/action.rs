use std::collections::BTreeMap;
use std::fmt;

use crate::text::some_of;
use crate::workload::Pod;

/// One change to the world. Sizes are absolute and stacks are named by id, so doing one twice is harmless.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    CreateStack {
        name: String,
        template: String,
        tags: BTreeMap<String, String>,
    },
    UpdateStack {
        id: String,
        template: String,
    },
    DeleteStack {
        id: String,
    },
    /// The update that makes an eksctl stack a revision. If it fails it is not rolled back.
    AdoptStack {
        id: String,
        template: String,
        tags: BTreeMap<String, String>,
    },
    /// The update that takes the group out of an adopted stack, and leaves the rest as a role stack.
    EmptyStack {
        id: String,
        template: String,
        tags: BTreeMap<String, String>,
    },
    /// eksctl turns termination protection on.
    UnprotectAndDeleteStack {
        id: String,
    },
    /// Without `desired`, the size stays the autoscaler's.
    Resize {
        scaler: Scaler,
        min: u32,
        max: u32,
        desired: Option<u32>,
    },
    SuspendProcesses {
        scaling_group: String,
        processes: Vec<String>,
    },
    ResumeProcesses {
        scaling_group: String,
        processes: Vec<String>,
    },
    TagScalingGroup {
        scaling_group: String,
        set: BTreeMap<String, String>,
        remove: Vec<String>,
    },
    /// The cause is for each pod's event.
    Evict {
        pods: Vec<Pod>,
        cause: String,
    },
    /// Terminates drained instances in turn, and lowers the size with each. It may stop after any.
    Terminate {
        instance_ids: Vec<String>,
    },
    /// Terminates one drained instance and keeps its place, which Auto Scaling fills in the emptiest zone.
    Replace {
        instance_id: String,
    },
    /// Puts `rollout-paused` on the resource. No status may be stored first: it would pass for a resume.
    Pause,
    RemoveFinalizer,
}

impl Action {
    /// The instances that it ends.
    pub fn terminated(&self) -> &[String] {
        match self {
            Self::Terminate { instance_ids } => instance_ids,
            Self::Replace { instance_id } => std::slice::from_ref(instance_id),
            _ => &[],
        }
    }

    pub(super) fn changes_aws(&self) -> bool {
        !matches!(self, Self::Evict { .. })
    }
}

/// For the logs, which never hold a template: it has the user data.
impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CreateStack { name, .. } => write!(f, "create stack {name}"),
            Self::UpdateStack { id, .. } => write!(f, "update stack {id}"),
            Self::DeleteStack { id } => write!(f, "delete stack {id}"),
            Self::AdoptStack { id, .. } => write!(f, "adopt stack {id}"),
            Self::EmptyStack { id, .. } => write!(f, "empty stack {id}"),
            Self::UnprotectAndDeleteStack { id } => write!(f, "unprotect and delete stack {id}"),
            Self::Resize { min, max, desired: None, .. } => write!(f, "bound to {min}-{max}"),
            Self::Resize { min, max, desired: Some(desired), .. } => write!(f, "resize to {desired} in {min}-{max}"),
            Self::SuspendProcesses { processes, .. } => write!(f, "suspend {}", processes.join(", ")),
            Self::ResumeProcesses { processes, .. } => write!(f, "resume {}", processes.join(", ")),
            Self::TagScalingGroup { scaling_group, .. } => write!(f, "tag {scaling_group}"),
            Self::Evict { pods, .. } => write!(f, "evict {}", some_of(pods)),
            Self::Terminate { instance_ids } => write!(f, "terminate {}", instance_ids.join(" ")),
            Self::Replace { instance_id } => write!(f, "replace {instance_id}"),
            Self::Pause => f.write_str("pause"),
            Self::RemoveFinalizer => f.write_str("remove the finalizer"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scaler {
    ScalingGroup(String),
    ManagedGroup(String),
}
