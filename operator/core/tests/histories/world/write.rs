//! The operator's writes, and how the world takes them.

use std::fmt;
use std::sync::Arc;

use drover_core::access::entries::EntryWrite;
use drover_core::group::{Action, Node, NodePatch};
use drover_core::workload::Pod;

use super::{ConfigMap, Grounds, MapName, Object, Refusal, World};
use crate::history::{Name, Service};

/// Those to Kubernetes carry what was read, as a precondition.
#[derive(Clone, Debug)]
pub enum Write {
    Resource(Name, Object),
    ConfigMap(MapName, ConfigMap),
    Entry(EntryWrite),
    Node(Arc<Node>, NodePatch),
    Evict(Box<Pod>),
    /// With the beginning of its request token.
    Aws(Action, String),
}

impl Write {
    pub fn service(&self) -> Service {
        match self {
            Self::Resource(..) => Service::Management,
            Self::ConfigMap(..) | Self::Entry(_) => Service::Access,
            Self::Node(..) | Self::Evict(_) => Service::Nodes,
            Self::Aws(..) => Service::Aws,
        }
    }
}

impl fmt::Display for Write {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Resource(name, object) => write!(f, "{name}: {object}"),
            Self::ConfigMap(MapName::Ledger, map) => write!(f, "ledger: {}", map.data["grants"].replace('\n', " ")),
            Self::ConfigMap(name, map) => write!(f, "{name:?}: {:?}", map.data),
            Self::Entry(write) => write!(f, "{write:?}"),
            Self::Node(_, patch) => write!(f, "patch {}: cordon {:?}", patch.name, patch.cordon),
            Self::Evict(pod) => write!(f, "evict {pod}"),
            Self::Aws(action, _) => action.fmt(f),
        }
    }
}

impl World {
    pub fn land(&mut self, write: Write, grounds: &Grounds) -> Result<(), Refusal> {
        self.tell(|| format!("Drover: {write}"));
        self.judge_write(&write, grounds);
        let outcome = match write {
            Write::Resource(name, object) => self.update(name, object),
            Write::ConfigMap(name, map) => self.changing_access(grounds, |world| world.replace(name, map)),
            Write::Entry(write) => self.changing_access(grounds, |world| world.write_entry(write)),
            Write::Node(seen, patch) => self.patch_node(&seen, &patch, grounds),
            Write::Evict(pod) => self.evict(&pod),
            Write::Aws(action, token) => self.request(action, token, grounds),
        };
        if let Err(refusal) = outcome {
            self.tell(|| format!("refused: {refusal:?}"));
        }
        self.react();
        outcome
    }

    fn changing_access(
        &mut self,
        grounds: &Grounds,
        change: impl FnOnce(&mut Self) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let before = self.access.clone();
        change(self)?;
        self.judge_access(&before, grounds);
        Ok(())
    }
}
